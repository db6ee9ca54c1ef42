"""A Table back to the user's own columns and formats, as a DataFrame."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pettk.api import Column, Floats, Intervals, Sets, Table
from pettk.api.cells import Style, is_clock, number_text, to_moment, typed_categories, write_date
from pettk_plugins.kinds.generalized import named_groups, write_interval, write_set


def to_frame(table: Table, style: Style, text: bool) -> pd.DataFrame:
    series, flat = {}, _flat(table)
    for j, column in enumerate(flat.columns):
        if column.name in table.generalized and not table.generalized[column.name].exact.all():
            series[column.name] = _generalized(column, table.generalized[column.name], style, text)
        else:
            series[column.name] = _plain(column, flat.values[:, j], style, text)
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


def _plain(column: Column, values: Floats, style: Style, text: bool) -> Any:
    if not column.numeric:
        categories = column.categories if text else typed_categories(column.categories)
        cells = _each(values, lambda code: categories[int(code)])
        if categories and isinstance(categories[0], bool):
            return _typed(column, pd.array(cells, dtype="boolean"))
        return (
            _typed(column, pd.array(cells, dtype="Int64")) if categories and isinstance(categories[0], int) else cells
        )
    if column.decimals is not None:
        values = values.astype(np.float64).round(column.decimals) + 0.0
    if text or column.name in style.affixes:
        return _each(values, partial(_written, column, style, text))
    if form := column.date_format:
        if is_clock(form):
            return _each(values, lambda days: to_moment(days, form).time())
        moments = pd.Series(_each(values, lambda days: to_moment(days, form)), dtype="datetime64[us]")
        return moments.dt.tz_localize("UTC") if form.endswith(("Z", "UTC")) else moments
    # The domain decides the type, so that one large value does not; only a value that no integer holds can.
    whole = column.integer and max(map(abs, column.bounds)) < 2**53 and not (np.abs(values) >= 2**63).any()
    return _typed(column, pd.array(values, dtype="Int64")) if whole else values


def _typed(column: Column, cells: Any) -> Any:
    """A type that can be missing wherever the column can be, whether or not one of these cells is."""
    return cells if column.nullable or cells.isna().any() else cells.to_numpy(cells.dtype.numpy_dtype)


def _written(column: Column, style: Style, text: bool, value: Any) -> str:
    if column.date_format:
        return write_date(float(value), column.date_format)
    # By way of its own shortest text, so that a float32 gains no digits.
    number = number_text(float(str(value)))
    if column.integer and abs(value) < 1e20:
        number = format(Decimal(number).to_integral_value(), "f")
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
