"""The training rows, the release and the held-out rows as three matrices, cut to a size that is cheap to judge."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Incompatible, Ints, Samples, Table
from pettk_plugins.metrics.imputation import Quantiles, imputer

T = TypeVar("T")

MOST_ROWS = 10_000
_KEPT_ROUNDS = 16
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
    imputers: Mapping[int, Quantiles]
    seed: int
    """The same for every release of a round."""

    @classmethod
    def of(
        cls,
        samples: Samples,
        rng: Generator,
        *,
        columns: int,
        real_rows: int = MOST_ROWS,
        released: int = MOST_ROWS,
        weighted: bool = True,
    ) -> "Sides":
        """With at most so many columns and rows. Every release of a round meets the same columns and real rows.

        If the table has a sampling weight, that is no column. Each side's rows are drawn by it, unless not `weighted`.
        """
        if not len(samples.release) or not len(samples.holdout):
            raise Incompatible("the release has no rows" if len(samples.holdout) else "no row is held out")
        shared, whole = np.random.default_rng(samples.seed), samples.train
        others = [j for j, name in enumerate(whole.names) if name not in (whole.target, whole.weight)]
        kept = [others[j] for j in _some(len(others), columns - bool(whole.target), shared)]
        kept += [whole.index(whole.target)] if whole.task == "regression" else []
        held = _some(len(samples.holdout), real_rows, shared)
        trained = _some(len(whole), real_rows, shared)
        made = _some(len(samples.release), released, rng)
        if drawn_by_weight := bool(weighted and whole.weight):
            start, release = shared.random(), samples.release.with_roles_of(whole)
            held, trained = _by_weight(samples.holdout, held, start), _by_weight(whole, trained, start)
            made = _by_weight(release, made, start)
        chosen, generalized = tuple(whole.columns[j] for j in kept), samples.release.generalized
        cut = drawn_by_weight or len(made) < len(samples.release)
        imputers = {
            j: imputer(cells.take(made) if cut else cells, column)
            for j, column in enumerate(chosen)
            if (cells := generalized.get(column.name)) is not None
        }
        drawn = _matrix(samples.release, made, kept)
        for j, quantiles in imputers.items():
            drawn[:, j] = quantiles(rng.random(len(drawn))).astype(whole.values.dtype)
        label = Column(name=whole.target, kind="categorical", categories=whole.classes)
        return cls(
            columns=(*chosen, label) if whole.task == "classification" else chosen,
            train=_matrix(whole, trained, kept),
            release=drawn,
            holdout=_matrix(samples.holdout, held, kept),
            weights=samples.weights[:, held]
            if drawn_by_weight or len(held) < len(samples.holdout)
            else samples.weights,
            train_persons=whole.persons[trained],
            holdout_persons=samples.holdout.persons[held],
            imputers=imputers,
            seed=samples.seed,
        )

    def once(self, work: "Callable[[Sides], T]") -> T:
        """The result of `work`, which must not read the release. The other releases of the round get the same one."""
        # The resamples are far larger than the rows, and one irregular sum of each tells them apart.
        resamples = self.moved(np.sin(np.arange(1, len(self.holdout) + 1)))
        arrays = (self.train.T, self.holdout.T, resamples, self.train_persons, self.holdout_persons)
        key = (
            self.seed,
            *((column.name, column.kind, column.categories) for column in self.columns),
            *((array.shape, hash(array.tobytes())) for array in arrays),
        )
        kept = _results_of(work)(key)
        if not kept:
            kept.append(work(self))
        return kept[0]

    def moved(self, influence: Floats) -> Floats:
        """How far each resample moves a figure, from how far a second copy of each held-out row would move it."""
        totals = (self.weights @ influence.astype(self.weights.dtype)).astype(np.float64)
        return totals - totals[0]

    def possible(self, j: int) -> Floats:
        """Equally likely versions x rows of a released column. A mean over them is an expectation, free of noise."""
        if j not in self.imputers:
            return self.release[None, :, j]
        return self.imputers[j](_LEVELS[:, None])


@cache
def _results_of(work: Callable[[Sides], Any]) -> Callable[[Hashable], list[Any]]:
    """A place for its result in each of the latest rounds. The keys hold no rows, so that these can be let go."""
    return lru_cache(_KEPT_ROUNDS)(lambda key: [])


def commonest(codes: Floats) -> Floats:
    """The categories in these cells, the commonest first. NaN is one of them."""
    levels, counts = np.unique(codes, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")]


def holds(codes: Floats, category: float) -> Floats:
    """1 for each cell of this category, which may be NaN, and 0 for the others."""
    return (np.isnan(codes) if np.isnan(category) else codes == category).astype(np.float64)


@dataclass(frozen=True)
class Halves:
    """A column as yes or no: whether a number is above the real median, or a category is the commonest real one."""

    numeric: bool
    value: float
    """The least number that counts as above, or the category."""

    @classmethod
    def of(cls, real: Floats, column: Column) -> "Halves":
        if not column.numeric:
            return cls(False, commonest(real)[0])
        present = real[~np.isnan(real)]
        middle = float(np.median(present)) if len(present) else np.nan
        return cls(True, np.nextafter(middle, np.inf) if (present > middle).any() else middle)

    def __call__(self, cells: Floats) -> Floats:
        """1 or 0 for each cell, and NaN for a missing number."""
        return np.where(np.isnan(cells), np.nan, cells >= self.value) if self.numeric else holds(cells, self.value)


def _some(count: int, most: int, rng: Generator) -> Ints:
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def _by_weight(table: Table, rows: Ints, start: float) -> Ints:
    """As many rows, by systematic sampling. They are sorted first, so that a shuffled copy gives the same ones."""
    rows = rows[np.lexsort([table.labels[rows], *table.values[rows].T])]
    totals = np.nan_to_num(table.weights[rows]).clip(0).cumsum()
    if not totals[-1]:
        return rows
    return rows[np.searchsorted(totals, (np.arange(len(rows)) + start) / len(rows) * totals[-1])]


def _matrix(table: Table, rows: Ints, columns: list[int]) -> Floats:
    """With the cells of each column side by side in memory."""
    whole = not table.weight and len(rows) == len(table) and columns == list(range(len(table.columns)))
    matrix = np.empty((len(rows), len(columns) + (table.task == "classification")), order="F")
    matrix[:, : len(columns)] = table.values if whole else table.values[rows[:, None], columns]
    matrix[:, len(columns) :] = table.labels[rows, None]
    return matrix
