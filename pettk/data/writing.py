"""A Table back to the user's own columns and formats, as a DataFrame or a file."""

import csv
import gzip
import math
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pettk.base import Column, Floats, InputError, Intervals, Sets, Table
from pettk.data.loading import Style
from pettk.data.raw import number_text
from pettk.data.spelling.dates import is_clock, to_moment, write_date
from pettk.data.spelling.generalized import named_groups, write_interval, write_set

SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx")

_FORMULA = re.compile(r"(?![-+]?\d+([.,]\d+)?([eE][-+]?\d+)?( ?[%$€£¥₹])?$)\s*[-=+@]")
_WHOLE = re.compile(r"0|-?[1-9]\d{0,14}")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def check_writable(path: Path, rows: int = 0) -> None:
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"cannot tell what format {path.name} should have; end it in {', '.join(SUFFIXES)}")
    if path.suffix.lower() == ".xlsx" and rows > _EXCEL_ROWS:
        raise InputError(f"an Excel sheet holds {_EXCEL_ROWS:,} rows, not {rows:,}; write .csv or .parquet")


def to_frame(table: Table, style: Style, *, text: bool = False) -> pd.DataFrame:
    """Numbers, dates and truth values with types of their own; or, with `text`, each cell as the source spelt it."""
    target = Column(name=table.target, kind="categorical", categories=table.classes)
    series = {table.target: _plain(target, table.labels * 1.0, style, text)} if table.task == "classification" else {}
    for j, column in enumerate(table.columns):
        cells = table.generalized.get(column.name)
        if cells is None or _all_exact(cells):
            series[column.name] = _plain(column, table.values[:, j], style, text)
        else:
            series[column.name] = _generalized(column, cells, style, text)
    return pd.DataFrame({name: series[name] for name in style.order or filter(None, (*table.names, table.target))})


def write_table(table: Table, style: Style, path: Path) -> None:
    """In the format that the path's suffix names."""
    check_writable(path, len(table))
    name = path.name.lower()
    if name.endswith(".parquet"):
        to_frame(table, style).to_parquet(path, index=False)
    elif name.endswith(".xlsx"):
        _write_excel(to_frame(table, style), path)
    else:
        frame = to_frame(table, style, text=True)
        own = style.delimiter if style.delimiter in (",", ";", "|") else ";" if style.mark == "," else ","
        with (gzip.open if name.endswith(".gz") else open)(path, "wt", encoding="utf-8", newline="") as file:
            writer = csv.writer(
                file, delimiter="\t" if name.endswith((".tsv", ".tsv.gz")) else own, lineterminator="\n"
            )
            writer.writerow(map(_inert, frame.columns))
            columns = [_each(frame[name].fillna("").to_numpy(), _inert) for name in frame.columns]
            writer.writerows(zip(*columns, strict=True))


def typed_categories(categories: tuple[str, ...]) -> tuple[Any, ...]:
    """As whole numbers or truth values, if all of them are."""
    if all(map(_WHOLE.fullmatch, categories)):
        return tuple(map(int, categories))
    return tuple(category == "True" for category in categories) if {*categories} <= {"False", "True"} else categories


def _inert(text: str) -> str:
    """Text that a spreadsheet would run gets the apostrophe that spreadsheets use to mean "this is text"."""
    return f"'{text}" if _FORMULA.match(text) else text


def _each(values: Any, write: Callable[[Any], Any]) -> Any:
    """`write` of each value, called once for each distinct one. None where a value is missing."""
    codes, distinct = pd.factorize(values)
    return np.array([*map(write, distinct), None], dtype=object)[codes]


def _all_exact(cells: Intervals | Sets) -> bool:
    if isinstance(cells, Sets):
        return bool((cells.holds.sum(axis=1) + cells.missing == 1).all())
    return bool((np.isnan(cells.low) | ((cells.low == cells.high) & ~cells.missing)).all())


def _plain(column: Column, values: Floats, style: Style, text: bool) -> Any:
    if not column.numeric:
        categories = column.categories if text else typed_categories(column.categories)
        cells = _each(values, lambda code: categories[int(code)])
        if categories and isinstance(categories[0], bool):
            return pd.array(cells, dtype="boolean") if np.isnan(values).any() else cells.astype(bool)
        return _whole(cells) if categories and isinstance(categories[0], int) else cells
    if column.decimals is not None:
        values = values.astype(np.float64).round(column.decimals) + 0.0
    if text or column.name in style.affixes:
        return _each(values, partial(_written, column, style, text))
    if form := column.date_format:
        if is_clock(form):
            return _each(values, lambda days: to_moment(days, form).time())
        moments = pd.Series(_each(values, lambda days: to_moment(days, form)), dtype="datetime64[us]")
        return moments.dt.tz_localize("UTC") if form.endswith(("Z", "UTC")) else moments
    return _whole(values) if column.integer and not (np.abs(values) >= 2**53).any() else values


def _whole(values: Any) -> Any:
    whole = pd.array(values, dtype="Int64")
    return whole if whole.isna().any() else whole.to_numpy(np.int64)


def _written(column: Column, style: Style, text: bool, value: Any) -> str:
    if column.date_format:
        return write_date(float(value), column.date_format)
    # By way of its own shortest text, so that a float32 gains no digits.
    number = number_text(float(str(value)))
    before, after = style.affixes.get(column.name, ("", ""))
    return before + (number.replace(".", style.mark) if text else number) + after


def _generalized(column: Column, cells: Intervals | Sets, style: Style, text: bool) -> Any:
    if isinstance(cells, Sets):
        keys = np.c_[np.packbits(cells.holds, axis=1), cells.missing]
        groups = named_groups(column)
    else:
        keys = np.nan_to_num(
            np.c_[cells.low, cells.high, cells.missing], nan=math.inf, posinf=math.inf, neginf=-math.inf
        )
    _, rows, codes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if isinstance(cells, Sets):
        words = [write_set(column, cells.holds[i], bool(cells.missing[i]), groups) for i in rows]
    else:
        write, comma = partial(_written, column, style, text), text and style.mark == ","
        words = [write_interval(cells.low[i], cells.high[i], bool(cells.missing[i]), write, comma) for i in rows]
    return np.array([word or None for word in words], dtype=object)[codes.ravel()]


def _write_excel(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    for name in frame.columns:
        if any(isinstance(value, str) and len(value) > _EXCEL_CHARACTERS for value in frame[name].unique()):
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
        if isinstance(value, datetime):
            day = value.date() if value.time() == datetime.min.time() else value.replace(tzinfo=None)
            return day if value.year > 1900 else cell(day.isoformat())
        return value.item() if isinstance(value, np.generic) else value

    sheet.append([cell(name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    book.save(path)
