"""Whom a run measures: a sample of the rows, the subgroups, and the positive class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pettk.base import InputError, Table, suggest
from pettk.base.seeds import generator
from pettk.base.tasks import IN_WORDS
from pettk.data.loading import Loaded
from pettk.data.partitions import FEWEST, Partition, partition
from pettk.data.raw import fold

_MOST_GROUPS = 50


def sampled(loaded: Loaded, rows: int | None, seed: int) -> Loaded:
    """About this many rows, of people chosen at random, with a warning of what that does to the figures."""
    table = loaded.table
    if rows is None or rows >= len(table):
        return loaded
    order = generator(seed, "sample").permutation(int(table.persons.max()) + 1)
    sizes = np.bincount(table.persons)[order]
    kept = np.isin(table.persons, order[: max(int(np.searchsorted(sizes.cumsum(), rows, side="right")), 2)])
    sample = table.take(kept)
    if sample.target and len(np.unique(sample.truth)) < 2:
        raise InputError(f"a sample of {rows} rows has only one value of {table.target!r}; give a larger --sample")
    warning = (
        f"the figures are for a sample of {len(sample):,} of the {len(table):,} rows; the whole table usually "
        "has more utility at the same ε, and less risk except under k-anonymity"
    )
    classes = dict(
        zip(loaded.summary.classes, np.bincount(sample.labels, minlength=len(table.classes)).tolist(), strict=False)
    )
    summary = replace(loaded.summary, rows=len(sample), classes=classes, warnings=(warning, *loaded.summary.warnings))
    return replace(loaded, table=sample, summary=summary, row_numbers=loaded.row_numbers[kept])


def subgroups_by(table: Table, names: Sequence[str]) -> tuple[Partition, ...]:
    columns = [*dict.fromkeys(filter(None, (*table.names, table.target)))]
    found = []
    for name in names:
        alike = [column for column in columns if column == name] or [one for one in columns if fold(one) == fold(name)]
        if len(alike) != 1:
            raise InputError(f"--by {name!r} is no column that can be used; {suggest(name, columns)}")
        found.append(partition(table, alike[0], most=_MOST_GROUPS))
        if not found[-1].names:
            raise InputError(f"--by {name!r}: the table has too few people for a group of {FEWEST}; leave it out")
    return tuple(found)


def positive_class(table: Table, named: object) -> int | None:
    """The class that the user named; else the rarer of two."""
    if named is None:
        return int(np.sum(table.labels == 1) <= np.sum(table.labels == 0)) if len(table.classes) == 2 else None
    if table.task != "classification":
        raise InputError(f"--positive names a class, and this is {IN_WORDS[table.task]}; leave it out")
    name = str(int(named) if isinstance(named, float) and named.is_integer() else named).strip()
    found = [code for code, label in enumerate(table.classes) if label.casefold() == name.casefold()]
    if not found:
        raise InputError(f"--positive {name!r} is not a class of {table.target!r}; {suggest(name, table.classes)}")
    return found[0]
