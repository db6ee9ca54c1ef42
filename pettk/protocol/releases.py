"""A release as its recipient will get it, and beside the real rows."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.base import UNKNOWN, Component, Incompatible, Ints, Release, Table
from pettk.data.spelling.dates import EPOCH, to_moment


def check_form(maker: Component, names: tuple[str, ...], release: Release, classes: object = None) -> None:
    """Raise an error unless this could be a release with these columns, and with the `classes` if they are given."""
    if not isinstance(release, Release):
        raise TypeError(f"{maker.name} returned a {type(release).__name__}, not a Release")
    table = release.table
    if table.names != names or classes not in (None, table.classes):
        raise ValueError(f"{maker.name} did not give back the columns and the classes that it was given")
    if not len(table):
        raise Incompatible(f"{maker.name} released no rows")
    if np.isinf(table.values).any() or table.labels.min() < 0 or table.labels.max() >= len(table.classes):
        raise ValueError(f"{maker.name} released an infinite value or a label that is no class")
    if table.task == "regression" and np.isnan(table.truth).any():
        raise ValueError(f"{maker.name} released a row with no value for the target")
    if table.people is not None and len(table.people) != len(table):
        raise ValueError(f"{maker.name} did not give one person for each released row")
    if release.sources is not None and len(release.sources) != len(table):
        raise ValueError(f"{maker.name} did not give one source for each released row")


def as_written(table: Table) -> Table:
    """With each number and date rounded as a file will show it."""
    values = table.values.copy()
    for j, column in enumerate(table.columns):
        if not column.numeric or column.name in table.generalized:
            continue
        if column.decimals is not None:
            values[:, j] = values[:, j].astype(np.float64).round(column.decimals)
        if form := column.date_format:
            present = ~np.isnan(values[:, j])
            days, places = np.unique(values[present, j], return_inverse=True)
            shown = [(to_moment(day, form) - EPOCH).total_seconds() / 86400 for day in days.tolist()]
            values[present, j] = np.array(shown)[places]
    return replace(table, values=values)


def renumbered(people: Ints | None, rng: Generator) -> Ints | None:
    """Numbers from 0 in a random order, since a PET's own may follow the real people's."""
    if people is None:
        return None
    distinct, places = np.unique(people, return_inverse=True)
    return rng.permutation(len(distinct))[places]


def in_classes_of(real: Table, release: Release) -> Release:
    """With the real table's list of classes. Rows of a class that it lacks, which noise can invent, are left out."""
    table = release.table
    if table.classes == real.classes:
        return release
    labels = np.array([real.classes.index(name) if name in real.classes else UNKNOWN for name in table.classes])
    known = labels[table.labels] != UNKNOWN
    table = replace(table, labels=labels[table.labels], classes=real.classes).take(known)
    return replace(release, table=table, sources=None if release.sources is None else release.sources[known])
