"""A Table back to the user's own columns and formats, as a DataFrame."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pettk.api import Column, Description, Floats, Intervals, Sets, Table
from pettk.api.cells import Style, as_number, coder, is_clock, number_text, to_moment, typed_categories, write_date
from pettk_plugins.kinds.durations import write_duration
from pettk_plugins.kinds.generalized import named_groups, write_interval, write_set
from pettk_plugins.kinds.missing_codes import spelled_codes


def to_frame(table: Table, style: Style, text: bool) -> pd.DataFrame:
    series, flat = {}, _flat(table)
    for j, column in enumerate(flat.columns):
        said, values = style.descriptions.get(column.name, Description()), flat.values[:, j]
        codes = spelled_codes(column, values) if column.missing_codes else None
        if column.name in table.generalized and not (cells := table.generalized[column.name]).exact.all():
            series[column.name] = _or_codes(_generalized(column, cells, style, text), codes)
        elif text or (said.dtype or "").startswith(("text", "string")):
            words = pd.Series(_or_codes(_spelled(column, values, style), codes), dtype=object)
            series[column.name] = words if text or said.dtype == "text" else words.astype(said.dtype)
        else:
            series[column.name] = _typed(column, values, codes, said)
    keys = [table.person] if table.person in series else []
    return pd.DataFrame({name: series[name] for name in dict.fromkeys((*keys, *(style.order or series)))})


def _flat(table: Table) -> Table:
    """With the classes as a column, and likewise the people, numbered from 1, if the release carries them."""
    flat = table.with_target_column()
    if table.person is None or table.people is None:
        return flat
    keys = Column(name=table.person, kind="numeric", decimals=0)
    return replace(flat, columns=(*flat.columns, keys), values=np.column_stack([flat.values, table.people + 1.0]))


def _each(values: Any, write: Callable[[Any], Any]) -> Any:
    """`write` of each value, called once for each distinct one. None where a value is missing."""
    codes, distinct = pd.factorize(values)
    return np.array([*map(write, distinct), None], dtype=object)[codes]


def _or_codes(cells: Any, codes: Any) -> Any:
    return cells if codes is None else np.where(pd.isna(cells), codes, cells)


def _rounded(column: Column, values: Floats, said: Description) -> Floats:
    if column.decimals is not None:
        with np.errstate(over="ignore"):
            rounded = values.astype(np.float64).round(column.decimals) + 0.0
        values = np.where(np.isinf(rounded), values, rounded)
    single = (said.dtype or "").lower() == "float32" and not (np.abs(values) > 1e38).any()
    return values.astype(np.float32) if single else values


def _spelled(column: Column, values: Floats, style: Style) -> Any:
    if not column.numeric:
        return _each(values, lambda code: column.categories[int(code)])
    said = style.descriptions.get(column.name, Description())
    point = f"{style.mark}0" * bool(column.integer and said.dtype == "float64" and style.delimiter)
    return _each(_rounded(column, values, said), partial(_written, column, style, True, point=point))


def _written(column: Column, style: Style, text: bool, value: Any, point: str = "") -> str:
    if column.duration:
        return write_duration(float(value), column.duration)
    if form := column.date_format:
        if not (form.endswith("Z") and (zone := style.descriptions.get(column.name, Description()).zone)):
            return write_date(float(value), form)
        moment = pd.Timestamp(to_moment(float(value), form), tz="UTC").tz_convert(zone)
        offset = moment.strftime("%z")
        return f"{moment.strftime(form[:-1])}{offset[:3]}:{offset[3:5]}"
    # By way of its own shortest text, so that a float32 gains no digits.
    number = number_text(float(str(value)))
    if column.integer and abs(value) < 1e20:
        number = format(Decimal(number).to_integral_value(), "f")
    before, after = style.affixes.get(column.name, ("", ""))
    return before + (number.replace(".", style.mark) if text else number) + point + after


def _typed(column: Column, values: Floats, codes: Any, said: Description) -> Any:
    """With the source's dtype if the cells fit it, and otherwise with the one that the column's kind suggests."""
    if codes is not None:
        # Only a format that can declare them missing again may hold the codes that the source declared.
        codes = np.where(pd.Series(codes).isin(said.missing), None, codes)
        if pd.isna(codes).all():
            codes = None
    if not column.numeric:
        return _categories(column, _or_codes(_spelled(column, values, Style()), codes), said)
    values = _rounded(column, values, said)
    if codes is not None and not (column.date_format or column.duration):
        numbers = _each(codes, as_number).astype(np.float64)
        values, codes = np.where(np.isnan(values), numbers, values), np.where(np.isnan(numbers), codes, None)
    cells = _cast(_measures(column, values, said), said.dtype)
    return cells if codes is None or pd.isna(codes).all() else _or_codes(cells.to_numpy(object, na_value=None), codes)


def _measures(column: Column, values: Floats, said: Description) -> pd.Series:
    if column.duration and not (np.abs(values) > 9e9).any():
        return pd.Series(pd.to_timedelta(values.astype(np.float64), "s").round("us"))
    if form := column.date_format:
        if is_clock(form) or (said.dtype == "date" and "%M" not in form):
            part = "time" if is_clock(form) else "date"
            return pd.Series(_each(values, lambda days: getattr(to_moment(days, form), part)()), dtype=object)
        moments = pd.Series(_each(values, lambda days: to_moment(days, form)), dtype="datetime64[us]")
        return (
            moments.dt.tz_localize("UTC").dt.tz_convert(said.zone or "UTC") if form.endswith(("Z", "UTC")) else moments
        )
    if said.dtype == "decimal":
        return pd.Series(_each(values, lambda value: Decimal(number_text(float(str(value))))), dtype=object)
    whole = column.integer and not (np.abs(values) >= 2**63).any() and not (values % 1 > 0).any()
    return _whole(column, pd.Series(values).astype("Int64")) if whole else pd.Series(values)


def _categories(column: Column, words: Any, said: Description) -> Any:
    listed = tuple(dict.fromkeys((*column.categories, *pd.unique(words[pd.notna(words)]))))
    if said.dtype == "category":
        # A labelled code is shown as its label, and any other level as the source held it.
        known = [word for word in said.codes if word not in said.missing]
        levels, place = [word if said.labels else said.codes[word] for word in known], coder(known)
        level = {word: levels[int(place(word))] if place(word) >= 0 else word for word in listed}
        return pd.Categorical(_each(words, level.get), list(dict.fromkeys((*levels, *level.values()))), said.ordered)
    typed = dict(zip(listed, typed_categories(listed), strict=True))
    cells = pd.Series(_each(words, typed.get), dtype=object)
    if listed and not isinstance(typed[listed[0]], str):
        cells = _whole(column, cells.astype("boolean" if isinstance(typed[listed[0]], bool) else "Int64"))
    elif (said.dtype or "").lower().startswith("float") and not any(math.isnan(as_number(word)) for word in listed):
        cells = cells.astype(np.float64)
    return _cast(cells, said.dtype)


def _whole(column: Column, cells: pd.Series) -> pd.Series:
    """A type that can be missing wherever the column can be, whether or not one of these cells is."""
    return cells if column.nullable or cells.isna().any() else cells.astype(cells.dtype.numpy_dtype)


def _cast(cells: pd.Series, dtype: str | None) -> pd.Series:
    """In this dtype, or in its like that can be missing, unless that would change a cell."""
    if dtype in (None, "date", "decimal", "category") or cells.dtype == object:
        return cells
    assert dtype is not None
    nullable = "boolean" if dtype == "bool" else dtype.replace("uint", "UInt").replace("int", "Int")
    for name in (dtype, nullable):
        with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
            wanted = pd.api.types.pandas_dtype(name)
            if wanted.kind == cells.dtype.kind in "Mm" and isinstance(wanted, np.dtype):
                cast = cells.dt.as_unit(np.datetime_data(wanted)[0])
            elif wanted.kind == cells.dtype.kind or {wanted.kind, cells.dtype.kind} <= {*"iuf"}:
                cast = cells.astype(wanted)
            else:
                continue
            if cast.isna().equals(cells.isna()) and (wanted.kind == "f" or (cast.dropna() == cells.dropna()).all()):
                return cast
    return cells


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
