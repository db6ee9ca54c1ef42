"""A model's outputs as its user gives them, checked and put in the order of the table's classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pettk.base import Bools, Column, Floats, InputError, Table, suggest
from pettk.data.formats.opening import read_source
from pettk.data.options import TableOptions
from pettk.data.raw import clean, counted
from pettk.data.reader import reader_of
from pettk.data.spelling.categories import codes_of


def read_predictions(source: Any, table: Table, labelled: Bools, options: TableOptions) -> Floats:
    """A file, DataFrame or array with a row for each training row and then for each held-out row."""
    if isinstance(source, np.ndarray):
        import pandas as pd

        source = pd.DataFrame(source.reshape(len(source), -1)).add_prefix("column")
    reading = TableOptions(max_megabytes=options.max_megabytes, max_rows=options.max_rows)
    try:
        raw = read_source(source, reading, table.classes)
    except InputError:
        # One column has no delimiter to find.
        raw = read_source(source, reading := replace(reading, delimiter=","), table.classes)
    if raw.headless and len(raw) == len(labelled) + 1:
        # A header of classes such as 0 and 1 looks like one more row.
        raw = read_source(source, replace(reading, header=int(raw.lines[0])))
    reader = reader_of(raw, reading)
    # pandas and R write their row labels first, under no name.
    names = [name for name in raw.names if name != "column1" or raw.headless or raw.in_memory or len(raw.names) == 1]
    values = np.column_stack([reader.like(Column(name=name, kind="numeric"), raw.cells(name)) for name in names])
    if len(raw) != len(labelled):
        raise InputError(
            f"{raw.name} has {len(raw):,} rows of predictions, and --train and --holdout have {len(labelled):,} "
            "together; give one for each training row, then for each held-out row"
        )
    known = codes_of(names, table.classes)
    if table.task == "classification" and 0 < (known >= 0).sum() < len(names):
        strange = names[int((known < 0).argmax())]
        raise InputError(
            f"{raw.name}: the column {strange!r} is no class of {table.target!r}; {suggest(strange, table.classes)}"
        )
    return arranged(values[labelled], names if (known >= 0).all() else None, table, raw.name)


def arranged(values: Any, classes: Sequence[Any] | None, table: Table, source: str) -> Floats:
    """`classes` says which each column is. Without it they are the table's classes in order, or the last of two."""
    values = np.asarray(values, dtype=np.float64)
    values = values.reshape(len(values), -1)
    if len(values) != len(table) or not np.isfinite(values).all():
        raise InputError(f"{source} must give a finite number, or one for each class, for every row")
    size = len(table.classes)
    if table.task == "regression":
        if values.shape[1] != 1:
            raise InputError(f"{source} has {values.shape[1]} columns, and a regression predicts one number")
        return values
    codes = (
        np.arange(size)[-values.shape[1] :]
        if classes is None
        else codes_of([clean(str(one)) for one in classes], table.classes)
    )
    if len(codes) != values.shape[1] or (classes is None and values.shape[1] not in (size, size == 2)):
        raise InputError(f"{source} has {counted(values.shape[1], 'column')}, and {table.target!r} has {size} classes")
    if classes is not None and (codes < 0).any():
        raise InputError(
            f"{source} predicts the class {classes[int(codes.argmin())]!r}, which no row of {table.target!r} has"
        )
    outputs = np.zeros((len(table), size))
    outputs[:, codes.astype(np.int64)] = values
    if size == 2 and values.shape[1] == 1:
        outputs[:, 1 - int(codes[0])] = 1 - values[:, 0]
    if (outputs < 0).any() or not np.allclose(outputs.sum(axis=1), 1, atol=0.005 * size):
        raise InputError(f"{source} must give probabilities: one column for each of the {size} classes, summing to 1")
    return outputs / outputs.sum(axis=1, keepdims=True)


def check_order(outputs: Floats, table: Table, members: Bools, source: str) -> None:
    """Columns in the wrong order would make a leaking model look safe. On its own training rows that shows clearly."""
    from scipy.optimize import linear_sum_assignment

    if table.task != "classification":
        return
    labels, centred = table.labels[members], outputs[members] - outputs[members].mean(axis=0)
    # How much more than usual each class's rows get in each column, in standard errors.
    lift = np.eye(len(table.classes))[labels].T @ centred / (np.sqrt(len(labels)) * centred.std() + 1e-9)
    _, best = linear_sum_assignment(-lift)
    if lift[np.arange(len(best)), best].sum() - np.trace(lift) > 4 * np.sqrt(len(best)):
        order = ", ".join(repr(table.classes[code]) for code in np.argsort(best))
        raise InputError(
            f"the classes of {source} seem to be in another order, {order}; name each column for its class"
        )
