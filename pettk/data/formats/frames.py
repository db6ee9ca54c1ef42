"""DataFrames, and Parquet by way of them."""

from dataclasses import replace
from decimal import Decimal
from typing import IO, Any

import numpy as np
import pandas as pd

from pettk.base import Floats, InputError
from pettk.data.limits import check_bytes, check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words, distinct_names


def read_parquet(stream: IO[bytes], name: str, options: TableOptions) -> Raw:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream)
        about = file.metadata
        check_shape(about.num_rows, about.num_columns, name, options)
        check_bytes(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)), name, options)
        frame = file.read(use_threads=False).to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a sound Parquet file ({type(error).__name__}); export it again") from None
    if named := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(named)
    raw = read_frame(frame, name, options)
    return replace(raw, lines=raw.lines + 1)


def read_frame(frame: Any, name: str, options: TableOptions) -> Raw:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"the data is a path or a pandas DataFrame, not {type(frame).__name__}")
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
        codes, distinct = pd.factorize(series)
        objects = distinct.tolist()
    except (TypeError, NotImplementedError):
        codes, objects = np.where(series.isna(), -1, np.arange(len(series))), series.tolist()
    if kind == "M" and all(
        moment.tzinfo is None and moment == pd.Timestamp(moment).normalize() for moment in map(pd.Timestamp, objects)
    ):
        objects = [pd.Timestamp(moment).date() for moment in objects]
    # The last word is where pandas' code for a missing cell, -1, lands.
    words = Words.of_objects([*(float(cell) if isinstance(cell, Decimal) else cell for cell in objects), None])
    return replace(words.take(codes), nominal=isinstance(series.dtype, pd.CategoricalDtype))


def _as_written(values: Floats) -> Floats:
    """float32's 0.1 as 0.1, where the whole column has a few decimal places."""
    for places in range(5):
        if all(np.array_equal(part.round(places).astype(np.float32), part, True) for part in (values[:64], values)):
            return values.round(places)
    return values
