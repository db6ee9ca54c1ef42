"""A Table that is ready, such as a data set's, under the user's options and schema."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pettk.base import UNKNOWN, InputError, Table
from pettk.base.tasks import IN_WORDS
from pettk.data.raw import clean
from pettk.data.schema import SET_ASIDE, Declaration, Schema
from pettk.data.spelling.categories import codes_of
from pettk.data.summary import kind_of


def as_declared(table: Table, schema: Schema, warnings: list[str]) -> tuple[Table, dict[str, str]]:
    """With its declared classes and domains; and the columns that are to be set aside, with why."""
    options = schema.options
    if options.target not in (None, table.target):
        raise InputError(f"this table's target is {table.target!r}, not {options.target!r}; leave --target out")
    if options.bins is not None:
        raise InputError("this table already has classes; leave --bins out")
    if options.task not in (None, table.task):
        raise InputError(f"this table is {IN_WORDS[table.task]}; leave --task out")
    if options.classes is not None:
        table = _with_classes(table, tuple(map(clean, options.classes)))
    dropped = dict.fromkeys(options.drop or (), SET_ASIDE["ignore"])
    for name, declared in schema.columns.items():
        if declared.kind in SET_ASIDE:
            dropped[name] = SET_ASIDE[declared.kind]
        elif name in table.names or name != table.target:
            table = _declared_in(table, name, declared, warnings)
    return table, dropped


def without(table: Table, names: Collection[str]) -> Table:
    """Without these columns and their roles."""
    gone = set(map(table.index, names))
    if gone and len(gone) == len(table.columns):
        raise InputError("no column is left to learn from; set fewer aside")
    known = tuple(name for name in table.quasi_identifiers or () if name not in names)
    rest = table.select([name for name in table.names if name not in names]) if gone else table
    return replace(
        rest, quasi_identifiers=known or None, sensitive=None if table.sensitive in names else table.sensitive
    )


def _with_classes(table: Table, classes: tuple[str, ...]) -> Table:
    if table.task != "classification":
        raise InputError(f"this table is {IN_WORDS[table.task]}; leave --classes out")
    labels = codes_of(table.classes, classes).astype(np.int64)[table.labels]
    if (labels == UNKNOWN).any():
        raise InputError(f"the target {table.target!r} has a class that --classes does not list; add it")
    return replace(table, labels=labels, classes=classes, classes_declared=True)


def _declared_in(table: Table, name: str, declared: Declaration, warnings: list[str]) -> Table:
    j = table.index(name)
    column = table.columns[j]
    if declared.kind not in (None, kind_of(column)):
        raise InputError(f"column {name!r} is {kind_of(column)} in this table, and a schema cannot change that")
    if declared.categories is not None:
        codes = codes_of(column.categories, declared.categories)
        if (codes == UNKNOWN).any():
            raise InputError(f"column {name!r} has categories that the schema does not list; add them")
        values = table.values.copy()
        present = ~np.isnan(values[:, j])
        values[present, j] = codes[values[present, j].astype(np.int64)]
        table, column = replace(table, values=values), replace(column, categories=declared.categories)
    column = declared.applied(column, table.values[:, j], warnings)
    return replace(table, columns=(*table.columns[:j], column, *table.columns[j + 1 :]))
