"""How much of each real row is left in the released row that stands for it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Floats, Incompatible, Intervals, Ints, Release, ReleaseMetric, Sets, Table, param


@dataclass(frozen=True, kw_only=True)
class InformationLoss(ReleaseMetric):
    """The mean error of a released cell, from 0 (exact) to 1 (useless).

    A number loses its error, or its interval's width, as a share of its column's range, and at most 1. A category
    loses 1 if it changed, and a set the share of the other categories that it holds. A suppressed row loses 1.
    """

    name = "information-loss"
    title = "average error in a value"
    tasks = ANY_TASK
    better = "lower"
    limits = (0.0, 1.0)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        real, released = _aligned(train, release)
        kept = sum(float((1 - _losses(real, released, j)).sum()) for j in range(len(real.columns)))
        return 1 - kept / (max(len(train), len(real)) * len(real.columns))


@dataclass(frozen=True, kw_only=True)
class MutualInformation(ReleaseMetric):
    """The share of a real column's entropy that its released one reveals.

    The mean over the columns of I(real; released) / H(real), less what a shuffled release would reach by chance.
    Numbers are cut into bins of equal size. Less is more private, and less useful.
    """

    name = "mutual-information"
    title = "share of information revealed"
    tasks = ANY_TASK
    better = "lower"
    limits = (0.0, 1.0)
    requires = ("sklearn.metrics",)

    bins: int = param(10, "The most bins for a numeric column.", at_least=2)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        from sklearn.metrics import mutual_info_score

        real, released = _aligned(train, release)
        shares = []
        for j in range(len(real.columns)):
            before, after = self._symbols(real, j), self._symbols(released, j)
            entropy, chance = mutual_info_score(before, before), mutual_info_score(before, rng.permutation(after))
            if entropy - chance > 1e-9:
                shares.append((mutual_info_score(before, after) - chance) / (entropy - chance))
        return max(float(np.mean(shares)), 0.0) if shares else np.nan

    def _symbols(self, table: Table, j: int) -> Ints:
        column, values = table.columns[j], table.values[:, j]
        if isinstance(cells := table.generalized.get(column.name), Sets):
            return np.unique(np.column_stack([cells.holds, cells.missing]), axis=0, return_inverse=True)[1].ravel()
        present = ~np.isnan(values)
        if column.numeric and len(np.unique(values[present])) > self.bins:
            edges = np.quantile(values[present], np.arange(1, self.bins) / self.bins)
            # Both sides of each edge, so that a value which many rows share, such as 0, is a bin of its own.
            binned = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
            return np.where(present, binned, -1)
        return np.unique(values, return_inverse=True)[1]


def _aligned(train: Table, release: Release) -> tuple[Table, Table]:
    if release.sources is None:
        raise Incompatible("the released rows do not stand for real ones")
    return train.take(release.sources), release.table.recoded(train.columns)


def _losses(real: Table, released: Table, j: int) -> Floats:
    column, before, after = real.columns[j], real.values[:, j], released.values[:, j]
    cells = released.generalized.get(column.name)
    if isinstance(cells, Sets):
        size = cells.holds.sum(axis=1) + (cells.missing & column.nullable)
        return np.clip((size - 1) / max(len(column.categories) + column.nullable - 1, 1), 0, 1)
    missing = np.isnan(before) & np.isnan(after)
    low, high = column.bounds
    if isinstance(cells, Intervals):
        width = (np.minimum(cells.high, high) - np.maximum(cells.low, low)) / ((high - low) or 1)
        return np.clip(np.nan_to_num(width), 0, 1)
    error = np.minimum(np.abs(after - before) / (high - low), 1) if column.numeric and high > low else before != after
    return np.where(missing, 0, np.nan_to_num(error.astype(np.float64), nan=1))
