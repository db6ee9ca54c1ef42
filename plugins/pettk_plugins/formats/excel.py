"""Excel workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any

from pettk.api import Destination, Format, InputError, Sheet, Source

if TYPE_CHECKING:
    import pandas as pd

_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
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
        from openpyxl import Workbook

        for name in frame.columns:
            if any(isinstance(value, str) and len(value) > _MOST_CHARACTERS for value in frame[name].unique()):
                raise InputError(f"column {name!r} has a cell that is too long for Excel; write .csv or .parquet")
        days = [name for name, one in destination.columns.items() if one.date_format and "%M" not in one.date_format]
        columns = [(cells.dt.date if name in days else cells) for name, cells in frame.items()]
        values = [cells.astype(object).where(cells.notna(), None) for cells in columns]
        book = Workbook(write_only=True)
        sheet = book.create_sheet("data")
        try:
            for row in chain([frame.columns], zip(*values, strict=True)):
                sheet.append([_cell(sheet, value) for value in row])
            # A zip file that fails to write complains again when it is collected, so it is made in memory.
            book.save(content := io.BytesIO())
        except BaseException as error:
            # So do the two writers of the sheet's temporary file. Each attempt to close the sheet ends one of them.
            for _ in range(2):
                with suppress(Exception):
                    sheet.close()
            if type(error).__module__ == "lxml.etree":
                raise OSError(f"the disk may be full ({error})") from None
            raise
        destination.path.write_bytes(content.getbuffer())


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None)
    # Excel has no date before 1900, and miscounts the days of that year.
    if isinstance(value, datetime.date) and value.year <= 1900:
        value = value.isoformat()
    if not isinstance(value, str):
        return value
    from openpyxl.cell import WriteOnlyCell

    written = WriteOnlyCell(sheet, re.sub(_NOT_XML, "\ufffd", value))
    # openpyxl would otherwise store text that starts with = as a formula.
    written.data_type = "s"
    return written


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
