"""Where the table is in a grid of cells: under which titles, with which header, above which totals."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pettk.base import InputError
from pettk.data.formats.surveys import survey_header
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, clean, counted, distinct_names, fold
from pettk.data.spelling.missing import AMONG_NUMBERS

Row: TypeAlias = tuple[int, Sequence[Any]]
"""A row's number in its file, and its cells. An empty cell is ""."""

HEAD = 200
"""How many rows are looked at to find the header."""

_NUMBER = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ TZ+-]*(e[-+]?\d+)?[%)]?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?|average:?|mean:?")


@dataclass(frozen=True)
class Layout:
    header: Sequence[str] | None
    start: int
    """The number of the first row that can be data."""
    titles: int
    widths: tuple[int, int]
    """The number of cells in the header, and in most rows."""
    depth: int = 1
    """The number of rows that the header takes."""


def blank(cells: Sequence[Any]) -> bool:
    return not any(str(cell).strip() for cell in cells)


def find_layout(head: list[Row], header: int | None, known: set[str], source: str) -> Layout:
    if not head:
        raise InputError(f"{source} has no rows of data")
    rows = [[clean(str(cell)) for cell in cells] for _, cells in head]
    if header is None:
        known = {fold(name) for name in known if not _NUMBER.fullmatch(name)}
        top, named = _find_top(rows, known)
        for first in range(top + 1):
            if survey := survey_header(rows[first:], known, _NUMBER.fullmatch):
                names, depth = survey
                widths = len(names), _usual_width(rows[first + depth :] or rows)
                return Layout(names, head[first + depth - 1][0] + 1, first, widths, depth)
    else:
        numbers = [number for number, _ in head]
        if header and header not in numbers:
            raise InputError(f"--header {header} is empty, or too far down {source}; count from 1, or give 0 for none")
        top, named = numbers.index(header) if header else 0, header > 0
    usual = _usual_width(rows[top + named :] or rows)
    titles = top if header is None else 0
    if named:
        return Layout(rows[top], head[top][0] + 1, titles, (len(rows[top]), usual))
    return Layout(None, head[top][0], titles, (usual, usual))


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
        column = [other[j] for other in below if j < len(other) and fold(other[j]) not in AMONG_NUMBERS]
        if fold(cell) in AMONG_NUMBERS or not column:
            continue
        if sum(bool(_NUMBER.fullmatch(value.lower())) for value in column[:30]) > 0.8 * len(column[:30]):
            if not _NUMBER.fullmatch(cell.lower()) and cell not in column:
                return True
            alike += 1
        elif cell in column:
            alike += 1
        elif len(set(column)) <= len(column) / 2:
            unlike += 1
    return unlike >= alike or (unlike > 0 and _years(row))


def _years(row: list[str]) -> bool:
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    return len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)


def _empty(cells: Cells) -> bool:
    return bool(np.isnan(cells.values).all()) if isinstance(cells, Numbers) else not any(cells.words)


class Grid:
    """Passes on the rows of data, and remembers where each was and what was left out."""

    def __init__(self, source: str, unit: str, layout: Layout, options: TableOptions) -> None:
        self.source, self.unit, self.layout, self.options = source, unit, layout, options
        self.header = list(layout.header or [""] * layout.widths[0])
        self.width = len(self.header)
        self.lines = array("q")
        self.labels: set[str] = set()
        """The first cells of the first rows: where "total" is one of them, it is a category."""
        self.warnings: list[str] = []
        if layout.titles:
            self.warnings.append(
                f"{counted(layout.titles, unit)} above the table in {source} skipped; if that is wrong, give --header"
            )
        if layout.depth > 1:
            self.warnings.append(
                f"{source} was read as a survey export, with {counted(layout.depth, unit)} of header; "
                "if that is wrong, give --header"
            )
        if layout.header is None and options.header is None:
            self.warnings.append(
                f"{source} seems to have no header, so its columns are named column1, column2, ...; "
                "if it has one, give --header"
            )

    def body(self, rows: Iterable[Row]) -> Iterator[Sequence[Any]]:
        last: Row | None = None
        repeats = 0
        # A header of numbers could equal a real row.
        header = self.header if any(cell and not _NUMBER.fullmatch(cell) for cell in self.header) else None
        for number, cells in rows:
            if number < self.layout.start:
                continue
            if len(cells) != self.width:
                cells = self._fitted(number, cells)
            if cells == header:
                repeats += 1
                continue
            if last is not None:
                yield self._kept(last)
            last = number, cells
        if last is not None:
            label = next(fold(str(cell)) for cell in last[1] if str(cell).strip())
            texts = [cell for cell in last[1] if str(cell).strip() and not _NUMBER.fullmatch(str(cell).strip())]
            if _TOTAL.fullmatch(label) and len(texts) == 1 and label not in self.labels:
                self.warnings.append(f"{self.unit} {last[0]} of {self.source} holds totals and was left out")
            else:
                yield self._kept(last)
        if repeats:
            self.warnings.append(f"the header of {self.source} is repeated in {counted(repeats, 'row')}, left out")

    def _kept(self, row: Row) -> Sequence[Any]:
        self.lines.append(row[0])
        if len(self.lines) <= HEAD:
            self.labels.add(fold(str(row[1][0])))
        elif not len(self.lines) % 1024:
            check_shape(len(self.lines), self.width, self.source, self.options)
        return row[1]

    def _fitted(self, number: int, cells: Sequence[Any]) -> list[Any]:
        """A row may differ from the header only by the empty cells that end nearly every row."""
        usual = len(cells) == self.layout.widths[1]
        if not (usual and blank(cells[self.width :]) and blank(self.header[len(cells) :])):
            raise InputError(
                f"{self.source}, {self.unit} {number}: {counted(len(cells), 'cell')} where the table has {self.width}; "
                f"mend that {self.unit}, or check --delimiter and --header"
            )
        return [*cells[: self.width], *[""] * (self.width - len(cells))]

    def raw(self, column: Callable[[int], Cells]) -> Raw:
        """Once the body has been read. Columns with neither a name nor a value are no part of the table."""
        kept = [j for j, name in enumerate(self.header) if name or not _empty(column(j))]
        names, warnings = distinct_names([self.header[j] for j in kept], self.source, self.options.target)
        return Raw(
            name=self.source,
            names=names,
            column=lambda j: column(kept[j]),
            lines=np.asarray(self.lines),
            unit=self.unit,
            headless=self.layout.header is None,
            warnings=(*self.warnings, *warnings),
        )
