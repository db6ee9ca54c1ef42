"""Excel workbooks."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pettk.base import Destination, Format, InputError, Sheet, Source

if TYPE_CHECKING:
    import pandas as pd

_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_MOST_ROWS, _MOST_CHARACTERS = 1_048_575, 32_767


class Excel(Format):
    """Excel workbooks. Formulas give their stored values."""

    name = "excel"
    suffixes = (".xlsx", ".xlsm")
    signatures = (b"PK\x03\x04", _OLD_OR_LOCKED)
    writes = (".xlsx",)

    def read(self, source: Source) -> list[Sheet]:
        import openpyxl

        if source.stream.read(4) == _OLD_OR_LOCKED:
            raise InputError(f"{source.name} is an old or password-protected Excel workbook; save it as a plain .xlsx")
        source.check_size(unpacked=sum(entry.file_size for entry in zipfile.ZipFile(source.stream).infolist()))
        book = openpyxl.load_workbook(source.stream, read_only=True, data_only=True, keep_links=False)
        return [Sheet(rows=_rows(one), title=one.title, hidden=one.sheet_state != "visible") for one in book.worksheets]

    def check(self, names: Sequence[str], rows: int) -> None:
        if rows > _MOST_ROWS:
            raise InputError(f"an Excel sheet holds {_MOST_ROWS:,} rows, not {rows:,}; write .csv or .parquet")

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        import pandas as pd
        from openpyxl import Workbook
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

        for name in frame.columns:
            if any(isinstance(value, str) and len(value) > _MOST_CHARACTERS for value in frame[name].unique()):
                raise InputError(f"column {name!r} has a cell that is too long for Excel; write .csv or .parquet")
        book = Workbook(write_only=True)
        sheet = book.create_sheet("data")

        def cell(value: Any) -> Any:
            if isinstance(value, str):
                written = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
                # openpyxl would otherwise store text that starts with = as a formula.
                written.data_type = "s"
                return written
            if pd.isna(value):
                return None
            if isinstance(value, datetime.datetime):
                day = value.date() if value.time() == datetime.time() else value.replace(tzinfo=None)
                return day if value.year > 1900 else cell(day.isoformat())
            return value.item() if isinstance(value, np.generic) else value

        sheet.append([cell(name) for name in frame.columns])
        for row in frame.itertuples(index=False, name=None):
            sheet.append([cell(value) for value in row])
        book.save(destination.path)


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    # The size that a sheet states for itself is often wrong.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_value(cell) for cell in row]
        while cells and cells[-1] == "":
            cells.pop()
        yield number, cells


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
