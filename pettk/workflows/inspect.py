"""`pettk.inspect`: how a table is read."""

from typing import Any

import numpy as np

from pettk.base import Column, Floats
from pettk.data.linked import load_linked, several, single
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.data.rules import rules_of
from pettk.data.spelling.dates import is_clock, write_date
from pettk.data.summary import kind_of, reidentification_of
from pettk.report.inspection import Inspection, Seen


def inspect(data: Any, *, target: str | None = None, **table_options: Any) -> Inspection:
    """Read a file or a DataFrame as `evaluate` would, and say what was found. The target is optional."""
    options = TableOptions.of({"target": target, **table_options})
    if database := several(data):
        loaded = load_linked(database, options, guess=True)
    else:
        loaded = load_table(single(data, options), options, varied_target=False)
    table = loaded.table
    features = {column.name: _seen(column, table.values[:, j]) for j, column in enumerate(table.columns)}
    rules = tuple(
        {
            "text": rule.text,
            "words": rule.words,
            "declared": rule in table.rules,
            "broken_by": int(rule.broken_in(table).sum()),
        }
        for rule in rules_of(table)
    )
    found = reidentification_of(table)
    return Inspection(data=loaded.summary, features=features, rules=rules, reidentification=found, _loaded=loaded)


def _seen(column: Column, values: Floats) -> Seen:
    present = values[~np.isnan(values)]
    ends: Any = None
    if column.numeric and len(present):
        ends = float(str(present.min())), float(str(present.max()))
        if column.date_format:
            form = "%Y-%m-%d" if column.integer else "%Y-%m-%d %H:%M:%S"
            form = "%H:%M:%S" if is_clock(column.date_format) else form
            ends = tuple(write_date(end, form) for end in ends)
    return Seen(
        kind=kind_of(column),
        missing=1 - len(present) / len(values),
        declared=column.declared,
        range=ends,
        categories=None if column.numeric else column.categories,
    )
