"""The training rows, the release and the held-out rows as three matrices, cut to a size that is cheap to judge."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Incompatible, Ints, Samples, Table
from pettk_plugins.metrics.spreading import Quantiles, spread

MOST_ROWS = 10_000
_LEVELS = (np.arange(8) + 0.5) / 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Sides:
    """Each matrix is rows x `columns`. A class is one more categorical column, and a target is the last column."""

    columns: tuple[Column, ...]
    train: Floats
    release: Floats
    """With one value drawn from each interval or set."""
    holdout: Floats
    weights: Floats
    """Resamples x the rows of `holdout`."""
    train_persons: Ints
    holdout_persons: Ints
    spreads: Mapping[int, Quantiles]

    @classmethod
    def of(
        cls, samples: Samples, rng: Generator, *, columns: int, real_rows: int = MOST_ROWS, released: int = MOST_ROWS
    ) -> "Sides":
        """With at most so many columns and rows. Every release of a round meets the same columns and real rows."""
        if not len(samples.release) or not len(samples.holdout):
            raise Incompatible("the release has no rows" if len(samples.holdout) else "no row is held out")
        shared, whole = np.random.default_rng(samples.seed), samples.train
        others = [name for name in whole.names if name != whole.target]
        names = [others[j] for j in _some(len(others), columns - bool(whole.target), shared)]
        names += [whole.target] * (whole.task == "regression")
        held = _some(len(samples.holdout), real_rows, shared)
        train = whole.take(_some(len(whole), real_rows, shared)).select(names)
        holdout = samples.holdout.take(held).select(names)
        release = samples.release.take(_some(len(samples.release), released, rng)).select(names)
        spreads = {
            j: spread(release.generalized[column.name], column)
            for j, column in enumerate(train.columns)
            if column.name in release.generalized
        }
        drawn = _matrix(release)
        for j, quantiles in spreads.items():
            drawn[:, j] = quantiles(rng.random(len(drawn))).astype(whole.values.dtype)
        label = Column(name=whole.target, kind="categorical", categories=whole.classes)
        return cls(
            columns=(*train.columns, label) if whole.task == "classification" else train.columns,
            train=_matrix(train),
            release=drawn,
            holdout=_matrix(holdout),
            weights=samples.weights[:, held],
            train_persons=train.persons,
            holdout_persons=holdout.persons,
            spreads=spreads,
        )

    def possible(self, j: int) -> Floats:
        """Equally likely versions x rows of a released column. A mean over them is an expectation, free of noise."""
        if j not in self.spreads:
            return self.release[None, :, j]
        return np.stack([self.spreads[j](np.full(len(self.release), level)) for level in _LEVELS])


def commonest(codes: Floats) -> Floats:
    """The categories in these cells, the commonest first. NaN is one of them."""
    levels, counts = np.unique(codes, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")]


def holds(codes: Floats, category: float) -> Floats:
    """1 for each cell of this category, which may be NaN, and 0 for the others."""
    return (np.isnan(codes) if np.isnan(category) else codes == category).astype(np.float64)


def halved(real: Floats, column: Column, cells: Floats) -> Floats:
    """Whether each of `cells` is above the real median, or is the commonest real category. NaN for no number."""
    if not column.numeric:
        return holds(cells, commonest(real)[0])
    present = real[~np.isnan(real)]
    middle = np.median(present) if len(present) else np.nan
    return np.where(np.isnan(cells), np.nan, cells > middle if (present > middle).any() else cells >= middle)


def _some(count: int, most: int, rng: Generator) -> Ints:
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def _matrix(table: Table) -> Floats:
    labels = [table.labels] if table.task == "classification" else []
    return np.asfortranarray(np.column_stack([table.values, *labels]), dtype=np.float64)
