"""DataFrames to columns of raw cells."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pettk.base import Floats, InputError
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words, distinct_names

_WHOLE = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]


def as_pandas(data: Any) -> Any:
    """A polars or Arrow table, with its whole numbers whole. Anything else is left as it is."""
    if isinstance(data, pd.DataFrame) or not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")):
        return data
    import pyarrow as pa

    whole = {pa.from_numpy_dtype(name.lower()): pd.api.types.pandas_dtype(name) for name in _WHOLE}
    return pa.table(data).to_pandas(types_mapper=whole.get)


def read_frame(frame: Any, name: str, options: TableOptions) -> Raw:
    if not isinstance(frame := as_pandas(frame), pd.DataFrame):
        raise InputError(f"the data is a path, a DataFrame or an Arrow table, not {type(frame).__name__}")
    check_shape(len(frame), len(frame.columns), name, options)
    header = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.columns]
    names, warnings = distinct_names(header, name, options.target)
    return Raw(
        name=name,
        names=names,
        column=lambda j: _cells(frame.iloc[:, j]),
        lines=np.arange(len(frame)),
        unit="row",
        warnings=tuple(warnings),
    )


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
