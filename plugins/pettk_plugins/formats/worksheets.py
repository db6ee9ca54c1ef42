"""The cells of one Excel sheet.

openpyxl's quick mode tells of no merged range and no formula, and walks every styled empty cell. So the sheet's XML is
searched for these first.
"""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from openpyxl.utils import column_index_from_string, range_boundaries

from pettk.api import Description, InputError, Sheet, Source

_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)\d+"[^>]*(?<!/)><(?!/)')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)\d+"(?![^>]*t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_SAMPLE = 500
_DTYPES = {str: "text", datetime.timedelta: "timedelta64[ns]"}


def sheet_of(sheet: Any, xml: Callable[[], bytes], source: Source) -> Sheet:
    seen: dict[int, Counter[tuple[type, str]]] = defaultdict(Counter)
    uncalculated: Counter[bytes] = Counter()

    def rows() -> Iterator[tuple[int, list[Any]]]:
        width, merged = _survey(content := xml())
        uncalculated.update(_UNCALCULATED.findall(content))
        del content
        # The size that a sheet states for itself is often wrong.
        sheet.reset_dimensions()
        held: dict[int, tuple[int, Any]] = {}
        for number, row in enumerate(sheet.iter_rows(max_col=width), 1):
            cells = [_value(cell) for cell in row]
            held = {j: one for j, one in held.items() if one[0] >= number}
            held |= {j: (last, cells[j]) for j, last in merged.get(number, ()) if j < len(cells)}
            for j, (_, value) in held.items():
                cells[j : j + 1] = [value]
            for j, cell in enumerate(row if number <= _SAMPLE else ()):
                if cell.value is not None:
                    seen[j][type(cell.value), cell.number_format] += 1
            while cells and cells[-1] == "":
                cells.pop()
            yield number, cells

    def descriptions() -> dict[int, Description]:
        # One or two are a total or a title.
        if letters := [column.decode() for column, count in uncalculated.items() if count > 2]:
            raise InputError(
                f"{source.name}: the formulas in column {', '.join(letters[:5])} have no stored values, as when a "
                "program wrote them; open the workbook in Excel or LibreOffice and save it, or delete the column"
            )
        usual = {j: counts.most_common(1)[0][0] for j, counts in seen.items()}
        return {
            j: Description(
                dtype=_DTYPES.get(kind),
                native={
                    "excel": {"sheet": sheet.title, "format": None if shown == "General" or kind is str else shown}
                },
            )
            for j, (kind, shown) in usual.items()
        }

    return Sheet(rows=rows(), title=sheet.title, hidden=sheet.sheet_state != "visible", descriptions=descriptions)


def _survey(content: bytes) -> tuple[int | None, dict[int, list[tuple[int, int]]]]:
    """How many columns hold anything; and by its first row, the column and last row of each range merged downwards."""
    letters = {match[1] for match in _FILLED.finditer(content)}
    ranges = [range_boundaries(text.decode()) for text in _MERGED.findall(content)]
    across = {top for left, top, right, bottom in ranges if left < right and top == bottom}
    merged = defaultdict(list)
    for left, top, _, bottom in ranges:
        # Beside a name that spans columns, two merged rows are a header's.
        if bottom > top + (top in across):
            merged[top].append((left - 1, bottom))
    return max((column_index_from_string(one.decode()) for one in letters), default=None), merged


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    # A code such as 00501 is often a number that is only shown with its zeros.
    if type(value) is int and value >= 0 and len(shown := cell.number_format) > 2 and not shown.strip("0"):
        return str(value).zfill(len(shown))
    return value
