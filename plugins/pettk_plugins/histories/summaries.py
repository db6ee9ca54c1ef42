"""A person in a fixed number of figures, and cells on scales that the real rows set."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Incompatible, Ints, Table
from pettk_kernels.histories import Level, levels

BINS = 10
_MOST_CATEGORIES = 8
_MOST_OUTLINED = 6


def paired(real: Table, release: Table, ties: Generator | bool) -> tuple[list[Level], list[Level]]:
    if not real.has_histories:
        raise Incompatible("each person has one row; give --group or --subject if they have more")
    if not release.has_histories:
        raise Incompatible("the released rows are unrelated: nothing says which are one person's")
    return levels(real, ties), levels(release, ties)


def binned(column: Column, cells: Floats, real: Floats) -> Ints:
    """From 0 to `BINS`, which is for a missing cell: the tenths of the real numbers, or the commonest categories."""
    distinct, counts = np.unique(real[~np.isnan(real)], return_counts=True)
    if column.numeric:
        tenths = np.searchsorted(counts.cumsum(), np.arange(1, BINS) * counts.sum() / BINS)
        codes = np.searchsorted(distinct[:-1] if len(distinct) <= BINS else np.unique(distinct[tenths]), cells)
    else:
        codes = np.full(len(cells), BINS - 1)
        for code, value in enumerate(distinct[np.argsort(-counts, kind="stable")[: BINS - 1]]):
            codes[cells == value] = code
    return np.where(np.isnan(cells), BINS, codes)


def ranked(cells: Floats, real: Floats) -> Floats:
    """A number's place among the real ones, from 0 to 1, and -0.5 if it is missing. Noise moves it smoothly."""
    distinct, counts = np.unique(real[~np.isnan(real)], return_counts=True)
    if not len(distinct):
        return np.zeros(len(cells))
    places = np.interp(cells, distinct, (counts.cumsum() - counts / 2) / counts.sum())
    return np.where(np.isnan(cells), -0.5, places)


def as_numbers(column: Column, cells: Floats, real: Floats) -> Iterator[Floats]:
    """A number as it is, and a category as an indicator for each common one."""
    if column.numeric:
        yield cells.astype(np.float64)
        return
    distinct, counts = np.unique(real[~np.isnan(real)], return_counts=True)
    most = 1 if len(distinct) == 2 and counts.sum() == len(real) else _MOST_CATEGORIES
    yield from ((cells == value) * 1.0 for value in distinct[np.argsort(-counts, kind="stable")[:most]])


def mean_by(owners: Ints, cells: Floats, people: int) -> Floats:
    held = np.bincount(owners, ~np.isnan(cells), people)
    return np.bincount(owners, np.nan_to_num(cells), people) / np.where(held > 0, held, np.nan)


def summary(own: Sequence[Level], real: Sequence[Level], *, ends: bool) -> Floats:
    """People x figures: their own columns, and in each table their number of rows and each column's mean.

    With `ends`, also each number's first, last, least and greatest value; without, the number of distinct values.
    """
    people, parts = len(own[0]), []
    for level, like in zip(own, real, strict=True):
        owners = level.owners
        if level.above >= 0:
            parts.append(np.bincount(owners, minlength=people) * 1.0)
        for column, cells, known in zip(like.table.columns, level.table.values.T, like.table.values.T, strict=True):
            # Rounded, or the mean of equal numbers would tell how many they were.
            parts += [mean_by(owners, numbers, people).round(9) for numbers in as_numbers(column, cells, known)]
            if level.above < 0:
                continue
            if not ends:
                codes = np.unique(cells, return_inverse=True)[1]
                parts.append(np.bincount(np.unique(codes * people + owners) % people, minlength=people) * 1.0)
            elif column.numeric and not like.constant[like.table.index(column.name)]:
                first, last, least, most = np.full((4, people), np.nan)
                first[owners[::-1]], last[owners] = cells[::-1], cells
                np.fmin.at(least, owners, cells)
                np.fmax.at(most, owners, cells)
                parts += [least, most] if column.name == like.table.time else [first, last, least, most]
    return np.column_stack(parts) if parts else np.zeros((people, 1))


def outline(table: Table) -> Table:
    """A row for each person, with what a report draws: their number of rows, and how their numbers change."""
    found, columns = levels(table, True), {}
    people = len(found[0])
    for level in found[1:]:
        where = level.name and f" in {level.name}"
        columns[f"a person's rows{where}"] = np.bincount(level.owners, minlength=people) * 1.0
        numeric = [j for j, column in enumerate(level.table.columns) if column.numeric and level.table.time]
        for j in numeric[:_MOST_OUTLINED]:
            cells, rows = level.table.values[:, j], level.later
            name = f"a person's mean step in {level.table.names[j]}{where}"
            columns[name] = mean_by(level.owners[rows], cells[rows] - cells[rows - 1], people)
    listed = (Column(name=name, kind="numeric", decimals=0 if "'s rows" in name else None) for name in columns)
    return Table(columns=tuple(listed), values=np.array([*columns.values()]).reshape(len(columns), people).T)
