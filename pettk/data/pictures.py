"""A table in pooled counts, from which a report draws real against released columns."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.base import Column, Floats, Intervals, Ints, Sets, Table
from pettk.components.registry import registry
from pettk.data.partitions import Partition, partition

_MOST_COLUMNS = 24
_MOST_GROUPS = 8


@dataclass(frozen=True, kw_only=True)
class Pooled:
    """No count is of fewer than 20 real people, so no one's row shows."""

    counts: dict[str, dict[str, int]]
    """By column, the rows in each band or category."""
    dependence: dict[str, dict[str, float]]
    """For each pair of columns, Cramér's V of those groups: 0 if they are independent, 1 if one fixes the other."""


def outline(table: Table) -> list[Partition]:
    """The groups of the target and of the first columns, where there are at least two."""
    names = [*dict.fromkeys(filter(None, (table.target, *table.names)))][:_MOST_COLUMNS]
    return [found for name in names if len((found := partition(table, name, most=_MOST_GROUPS, bands=5)).names) > 1]


def pooled(table: Table, partitions: Sequence[Partition], real: Table | None = None) -> Pooled:
    """`table` has the category codes of the `real` one. An interval or a set counts as one of its values, at random."""
    rng = np.random.default_rng(0)
    codes = {one.column.name: one.place(_points(table, one.column, rng)) for one in partitions}
    counts = {
        one.column.name: {name: int((codes[one.column.name] == code).sum()) for code, name in enumerate(one.names)}
        for one in partitions
    }
    dependence: dict[str, dict[str, float]] = {}
    for first, second in itertools.combinations(codes, 2):
        dependence.setdefault(first, {})[second] = round(_cramers_v(codes[first], codes[second]), 3)
    return Pooled(counts=_of_people(table, table if real is None else real) | counts, dependence=dependence)


def _of_people(table: Table, real: Table) -> dict[str, dict[str, int]]:
    """The people's histories, in groups that the real people set."""
    if not (table.has_histories and real.has_histories):
        return {}
    own, like = (registry().first("pettk_outline_people", table=one) for one in (table, real))
    return {} if like is None else pooled(own, [one for one in outline(like) if one.column.name in own.names]).counts


def _points(table: Table, column: Column, rng: Generator) -> Floats:
    if column.name not in table.names:
        return table.labels * 1.0
    cells = table.generalized.get(column.name)
    if isinstance(cells, Intervals):
        low, high = (np.clip(end, *column.bounds) for end in (cells.low, cells.high))
        drawn = low + rng.random(len(table)) * (high - low + column.integer)
        return np.floor(drawn) if column.integer else drawn
    if isinstance(cells, Sets) and column.categories:
        return np.where(cells.holds.any(axis=1), (cells.holds * rng.random(cells.holds.shape)).argmax(axis=1), np.nan)
    return table.values[:, table.index(column.name)]


def _cramers_v(first: Ints, second: Ints) -> float:
    """With Bergsma's correction, without which a small table would seem to have dependences that it lacks."""
    both, size = (first >= 0) & (second >= 0), _MOST_GROUPS + 1
    counts = np.bincount(first[both] * size + second[both], minlength=size**2).reshape(size, size)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 0.0
    excess = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    by_chance = math.prod(side - 1 for side in counts.shape) / (counts.sum() - 1)
    return math.sqrt(max(excess - by_chance, 0) / (min(counts.shape) - 1))
