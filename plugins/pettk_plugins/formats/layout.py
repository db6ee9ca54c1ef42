"""Where the table is in a grid of cells: under which titles, and with which header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pettk.api import MISSING_WORDS, InputError, clean, fold
from pettk_plugins.formats.surveys import survey_header

Row: TypeAlias = tuple[int, Sequence[Any]]
"""A row's number in its file, and its cells. An empty cell is ""."""

HEAD = 200
"""How many rows are looked at to find the header."""

NUMBER = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ TZ+-]*(e[-+]?\d+)?[%)]?")
_UNIT = re.compile(
    r"(?i)[(\[].+[)\]]|\w+ ?/ ?\w+.?|[%$€£¥₹]|°[CF]?|[mcdknµμ]?(g|m|l|s|mol|Pa|W|Wh|J|V|A|Hz)[23²³]?|[CFK]"
    r"|mmHg|bpm|kcal"
    r"|lbs?|oz|ft|in|mph|h|hrs?|min|sec|yrs?|usd|eur|gbp|chf|ppm|iu|(year|month|week|day|hour|minute|second|unit)s?"
)


@dataclass(frozen=True)
class Layout:
    header: list[str]
    """Empty cells, if there is none."""
    start: int
    """The number of the first row that can be data."""
    titles: int
    usual_width: int
    """The number of cells in most rows."""
    depth: int
    """The number of rows that the header takes."""


def find_layout(head: list[Row], header: int | None, known: Collection[str], source: str) -> Layout:
    if not head:
        raise InputError(f"{source} has no rows of data")
    rows = [[clean(str(cell)) for cell in cells] for _, cells in head]
    if header is None:
        known = {fold(name) for name in known if not NUMBER.fullmatch(name)}
        top, named = _find_top(rows, known)
        for first in range(top + 1):
            if survey := survey_header(rows[first:], known, NUMBER.fullmatch):
                names, depth = survey
                usual = _usual_width(rows[first + depth :] or rows)
                return Layout(names, head[first + depth - 1][0] + 1, first, usual, depth)
    else:
        numbers = [number for number, _ in head]
        if header and header not in numbers:
            raise InputError(f"--header {header} is empty, or too far down {source}; count from 1, or give 0 for none")
        top, named = numbers.index(header) if header else 0, header > 0
    usual = _usual_width(rows[top + named :] or rows)
    return Layout(rows[top] if named else [""] * usual, head[top][0] + named, top * (header is None), usual, int(named))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _find_top(rows: list[list[str]], known: set[str]) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    width = _usual_width(rows)
    filled = [sum(map(bool, row)) for row in rows]
    fullest = max(count for count, row in zip(filled, rows, strict=True) if len(row) == width)
    full = [i for i, count in enumerate(filled) if count > fullest / 2]
    first = next(i for i in full if len(rows[i]) == width)
    # A title or a row of group names may be as wide as the table; a name that the user gave settles it.
    for i in full:
        near = i <= first + 10 and filled[i] > 1 and len(rows[i]) >= width - 1
        if near and any(fold(cell) in known for cell in rows[i]) and (i <= first or _names(rows[i], rows[i + 1 :])):
            return i, True
    if _names(rows[first], rows[first + 1 :]):
        return first, True
    # Nothing that could be a header or a row is passed over: if it is ragged, it is named.
    top = next(i for i in range(first + 1) if i == first or (filled[i] > 1 and not rows[i][0].startswith("#")))
    return top, top < first and _names(rows[top], rows[first:])


def _names(row: list[str], below: list[list[str]]) -> bool:
    """Whether `row` is unlike the rows below it."""
    if row[:-1] in ([str(j + start) for j in range(len(row) - 1)] for start in (0, 1)) and len(row) > 3:
        return True
    alike = unlike = 0
    for j, cell in enumerate(row):
        column = [other[j] for other in below if j < len(other) and fold(other[j]) not in MISSING_WORDS]
        if fold(cell) in MISSING_WORDS or not column:
            continue
        if sum(bool(NUMBER.fullmatch(value.lower())) for value in column[:30]) > 0.8 * len(column[:30]):
            if not NUMBER.fullmatch(cell.lower()) and cell not in column:
                return True
            alike += 1
        elif cell in column:
            alike += 1
        elif len(set(column)) <= len(column) / 2:
            unlike += 1
    return unlike >= alike or (unlike > 0 and _years(row))


def _years(row: list[str]) -> bool:
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    return len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)


def find_units(rows: list[Sequence[Any]]) -> dict[int, str]:
    """By position, the units in the first of these rows, if it holds those of the numbers below and no data."""
    first, *below = ([clean(str(cell)) for cell in row] for row in rows[:31] or [[]])
    units = {}
    for j, cell in enumerate(first):
        column = [row[j] for row in below if j < len(row) and fold(row[j]) not in MISSING_WORDS]
        if fold(cell) in MISSING_WORDS:
            continue
        if cell in column or NUMBER.fullmatch(cell.lower()) or len(cell) > 24:
            return {}
        if re.match(r"\W*\d+\s", cell):  # An amount, such as "5 mg" or "(30 rows)".
            return {}
        if len(column) > 2 and sum(bool(NUMBER.fullmatch(value.lower())) for value in column) > 0.8 * len(column):
            units[j] = cell.strip("()[]")
    return units if 2 * sum(bool(_UNIT.fullmatch(first[j])) for j in units) >= max(len(units), 1) else {}
