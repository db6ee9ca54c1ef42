"""DataFrames to columns of raw cells."""

from collections import Counter
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pettk.base import Floats, InputError
from pettk.base.format import Description
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words, distinct_names

_OBJECTS = {str: "text", np.str_: "text", date: "date", Decimal: "decimal"}
_WHOLE = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]


def as_pandas(data: Any) -> Any:
    """A polars or Arrow table, with its whole numbers whole. Anything else is left as it is."""
    if isinstance(data, pd.DataFrame) or not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")):
        return data
    import pyarrow as pa

    whole = {pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name) for name in _WHOLE}
    return pa.table(data).to_pandas(types_mapper=whole.get)


def read_frame(frame: Any, name: str, options: TableOptions, *, typed: bool = True) -> Raw:
    if not isinstance(frame := as_pandas(frame), pd.DataFrame):
        raise InputError(f"the data is a path, a DataFrame or an Arrow table, not {type(frame).__name__}")
    check_shape(len(frame), len(frame.columns), name, options)
    header = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.columns]
    names, warnings = distinct_names(header, name, options.target)
    # pandas would copy the descriptions into each column that is asked for.
    given, frame = frame.attrs.get(Description, {}), pd.DataFrame(frame, copy=False)
    descriptions = {
        name: _described(frame.iloc[:, j], given.get(key, Description()))
        for j, (name, key) in enumerate(zip(names, frame.columns, strict=True))
        if typed
    }
    return Raw(
        name=name,
        names=names,
        column=lambda j: _cells(frame.iloc[:, j]),
        lines=np.arange(len(frame)),
        unit="row",
        warnings=tuple(warnings),
        descriptions=descriptions,
    )


def _described(series: Any, said: Description) -> Description:
    """With what the dtype says, where the format has said nothing."""
    dtype: Any = series.dtype
    if isinstance(dtype, pd.CategoricalDtype) and not said.codes:
        levels = dtype.categories.tolist()
        words = Words.of_objects(levels)
        pairs = zip((words.words[code] for code in words.codes), levels, strict=True)
        codes = {word: level if isinstance(level, int | float) else word for word, level in pairs}
        said = replace(said, codes=codes, ordered=bool(dtype.ordered))
    elif isinstance(dtype, pd.DatetimeTZDtype):
        said, dtype = replace(said, zone=str(dtype.tz)), f"datetime64[{dtype.unit}]"
    elif isinstance(dtype, pd.StringDtype):
        dtype = f"string[{dtype.storage}]"
    elif dtype == np.dtype(object):
        kinds = Counter(map(type, series.dropna().iloc[:200]))
        dtype = _OBJECTS.get(max(kinds, key=kinds.__getitem__, default=object))
    return replace(said, dtype=said.dtype or (None if dtype is None else str(dtype)))


def _cells(series: Any) -> Cells:
    kind = series.dtype.kind
    if kind == "m":
        return Numbers(series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
    if kind in "iuf":
        values = series.to_numpy(np.float64, na_value=np.nan)
        if kind == "f":
            return Numbers(_as_written(values) if series.dtype.itemsize == 4 else values)
        if not (np.abs(values) >= 2**53).any():
            return Numbers(values)
    try:
        # Among strings alone, pandas compares only as far as a NUL. One cell of another type stops that.
        codes, distinct = pd.factorize(np.append(series, [None]) if series.dtype == object else series)
        codes, objects = codes[: len(series)], distinct.tolist()
    except (TypeError, NotImplementedError):
        codes, objects = np.where(series.isna(), -1, np.arange(len(series))), series.tolist()
    if kind == "M":
        moments = map(pd.Timestamp, objects)
        objects = [one.date() if one.tzinfo is None and one == one.normalize() else one for one in moments]
    # The last word is where pandas' code for a missing cell, -1, lands.
    words = Words.of_objects([*(float(cell) if isinstance(cell, Decimal) else cell for cell in objects), None])
    return replace(words.take(codes), nominal=isinstance(series.dtype, pd.CategoricalDtype))


def _as_written(values: Floats) -> Floats:
    """float32's 0.1 as 0.1. Each cell gets the fewest decimal places, up to four, that give it back."""
    written = values
    for places in range(4, -1, -1):
        written = np.where((short := values.round(places)).astype(np.float32) == values, short, written)
    return written
