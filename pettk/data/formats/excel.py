"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

import openpyxl

from pettk.base import InputError, PettkError, suggest
from pettk.data.formats.layout import HEAD, Grid, Row, blank, find_layout
from pettk.data.limits import check_bytes, check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Raw, Words, fold


def read_excel(stream: IO[bytes], name: str, options: TableOptions, known: set[str]) -> Raw:
    try:
        check_bytes(sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()), name, options)
        # openpyxl warns of styles and extensions that do not touch the values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            rows = []
            for row in _rows(_choose(book.worksheets, name, options)):
                rows.append(row)
                check_shape(len(rows), len(row[1]), name, options)
    except (PettkError, MemoryError):
        raise
    # A damaged workbook can fail in the zip, XML or cell layer, each with errors of its own.
    except Exception as error:
        raise InputError(f"{name} is not a sound .xlsx workbook ({type(error).__name__}); save it again") from None
    rows = _padded(rows, name, options)
    grid = Grid(name, "row", find_layout(rows[:HEAD], options.header, known, name), options)
    body = list(grid.body(rows))
    return grid.raw(lambda j: Words.of_objects(cells[j] for cells in body))


def _rows(sheet: Any) -> Iterator[Row]:
    # The size that a sheet states for itself is often wrong.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_value(cell) for cell in row]
        while cells and cells[-1] == "":
            cells.pop()
        if not blank(cells):
            yield number, cells


def _padded(rows: list[Row], name: str, options: TableOptions) -> list[Row]:
    width = max((len(cells) for _, cells in rows), default=0)
    check_shape(len(rows), width, name, options)
    return [(number, [*cells, *[""] * (width - len(cells))]) for number, cells in rows]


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


def _choose(sheets: list[Any], name: str, options: TableOptions) -> Any:
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(options.sheet):
                return sheet
        raise InputError(f"{name} has no sheet {options.sheet!r}; {suggest(options.sheet, titles)}")
    if len(sheets) == 1:
        return sheets[0]
    ranks = [_rank(sheet, name, options) for sheet in sheets]
    best = [sheet for sheet, rank in zip(sheets, ranks, strict=True) if rank == max(ranks)]
    if len(best) == 1:
        return best[0]
    listed = ", ".join(repr(sheet.title) for sheet in best)
    if options.target is not None and not max(ranks)[1]:
        raise InputError(
            f"no sheet of {name} has a column {options.target!r}; check --target, or give --sheet: {listed}"
        )
    raise InputError(f"several sheets of {name} could be the table; choose with --sheet: {listed}")


def _rank(sheet: Any, name: str, options: TableOptions) -> tuple[bool, bool, bool, bool]:
    """Best is the target in the header; a codebook has it too, but further down."""
    head = _padded(list(islice(_rows(sheet), 30)), name, options)
    if len(head) < 2 or len(head[0][1]) < 2:
        return False, False, False, False
    target = fold(options.target or "\0")
    header = find_layout(head, None, set(), name).header or []
    anywhere = any(fold(str(cell)) == target for _, cells in head for cell in cells)
    return target in map(fold, header), anywhere, True, sheet.sheet_state == "visible"
