"""Excel workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pettk.api import Column, Description, Destination, Format, InputError, Sheet, Source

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
        from openpyxl.reader.excel import ExcelReader

        from pettk_plugins.formats.worksheets import sheet_of

        if source.stream.read(4) == _OLD_OR_LOCKED:
            raise InputError(f"{source.name} is an old or password-protected Excel workbook; save it as a plain .xlsx")
        source.check_size(unpacked=sum(entry.file_size for entry in zipfile.ZipFile(source.stream).infolist()))
        reader = ExcelReader(source.stream, read_only=True, data_only=True, keep_links=False)
        reader.read()
        parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        return [sheet_of(one, partial(reader.archive.read, parts[one.title]), source) for one in reader.wb.worksheets]

    def check(self, names: Sequence[str], rows: int) -> None:
        if rows > _MOST_ROWS:
            raise InputError(f"an Excel sheet holds {_MOST_ROWS:,} rows, not {rows:,}; write .csv or .parquet")

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        import pandas as pd
        from openpyxl import Workbook

        values, formats = [], []
        for name, cells in frame.items():
            if any(isinstance(value, str) and len(value) > _MOST_CHARACTERS for value in cells.unique()):
                raise InputError(f"column {name!r} has a cell that is too long for Excel; write .csv or .parquet")
            column, said = destination.columns.get(name), destination.descriptions.get(name, Description())
            if cells.dtype.kind == "M":
                cells = pd.to_datetime(cells, utc=True).dt.tz_localize(None)
                cells = cells.dt.date if column and "%M" not in (column.date_format or "") else cells
            elif cells.dtype.kind == "f" and cells.dtype.itemsize == 4:
                cells = cells.astype("float32").astype(str).astype("float64")
            values.append(cells.astype(object).where(cells.notna(), None))
            formats.append(_format(column, said) if column else None)
        own = [said.native[self.name] for said in destination.descriptions.values() if self.name in said.native]
        book = Workbook(write_only=True)
        sheet = book.create_sheet(own[0]["sheet"] if own else "data")
        try:
            sheet.append([_cell(sheet, name, None) for name in frame.columns])
            for row in zip(*values, strict=True):
                sheet.append([_cell(sheet, value, shown) for value, shown in zip(row, formats, strict=True)])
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


def _format(column: Column, said: Description) -> str | None:
    """The source's number format, or one that shows the column's unit."""
    if own := said.native.get(Excel.name, {}).get("format"):
        return own
    if not (said.unit and column.numeric):
        return None
    before, after = (part and f'"{part}"' for part in said.unit.replace('"', "").partition("#")[::2])
    places = "General" if column.decimals is None else f"0.{'0' * column.decimals}".rstrip(".")
    return before + places + after


def _cell(sheet: Any, value: Any, shown: str | None) -> Any:
    from openpyxl.cell import WriteOnlyCell

    # Excel has no date before 1900, and miscounts the days of that year.
    if isinstance(value, datetime.date) and value.year <= 1900:
        value = value.isoformat()
    if shown and isinstance(value, str) and value.isdecimal() and len(value) < 16 and not shown.strip("0"):
        value = int(value)
    if isinstance(value, str):
        written = WriteOnlyCell(sheet, re.sub(_NOT_XML, "\ufffd", value))
        # openpyxl would otherwise store text that starts with = as a formula.
        written.data_type = "s"
    elif shown and value is not None:
        written = WriteOnlyCell(sheet, value)
        written.number_format = shown
    else:
        return value
    return written
