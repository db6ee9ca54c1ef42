"""Models of the real rows that say where a cell is all but impossible given the rest of its row. They know no rule.

Each model has limits well beyond what the real rows reach, so that it seldom objects to another real row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Column, Floats, Ints, Trees
from pettk_plugins.rules.regression import Dependence, dependences

_LEAF = 20
_MOST_FEATURES = 16
_MOST_CLASSES = 24
_WITNESSES = 30
"""The fewest rows, unseen by a tree, that must lack a category for it to be impossible in their leaf."""
_NEIGHBOURS = 12
_CLOSE = 0.3
"""The most that a regression may leave of its column's spread."""


class Model(Protocol):
    @property
    def column(self) -> int:
        """The column that it judges."""

    def objects(self, cells: Floats) -> Bools:
        """To which of these rows."""


def models_of(cells: Floats, columns: Sequence[Column], rng: Generator) -> list[Model]:
    """`cells` is rows x columns, in a random order."""
    numeric = np.flatnonzero([column.numeric for column in columns])
    models: list[Model] = [_Gaps.of(cells, j) for j in numeric.tolist() if not columns[j].date_format]
    models += [*_regressions(cells, numeric, logarithms=False), *_regressions(cells, numeric, logarithms=True)]
    return [*models, *_leaves(cells, columns, rng)]


@dataclass(frozen=True, eq=False)
class _Gaps:
    """A number lies far from any real one, where those on either side of it lie close together."""

    column: int
    real: Floats
    least: float
    """What is no gap, however close the real numbers lie."""

    @classmethod
    def of(cls, cells: Floats, column: int) -> "_Gaps":
        """Unless half of the real rows show that the rest keep to their grid, its usual step is no gap."""
        known = cells[~np.isnan(cells[:, column])][:, [column]]
        real, half = np.sort(known[:, 0]), len(known) // 2
        strays = cls(0, np.sort(known[:half, 0]), 0.0).objects(known[half:]).sum()
        return cls(
            column, real, float(np.median(np.diff(np.unique(real)))) if strays > half / 500 and np.ptp(real) else 0.0
        )

    def objects(self, cells: Floats) -> Bools:
        values, real = cells[:, self.column], self.real
        if len(real) < 2 * _NEIGHBOURS:
            return np.zeros(len(cells), dtype=bool)
        above = real.searchsorted(values).clip(_NEIGHBOURS, len(real) - _NEIGHBOURS)
        spans = np.maximum(real[above - 1] - real[above - _NEIGHBOURS], real[above + _NEIGHBOURS - 1] - real[above])
        return np.minimum(values - real[above - 1], real[above] - values) > 1.5 * np.maximum(
            spans, self.least
        ) + 1e-6 * np.abs(values)


@dataclass(frozen=True, eq=False)
class _Regression:
    """A weighted sum of a few numbers, or of their logarithms, lies outside the narrow range of the real rows'."""

    columns: Ints
    weights: Floats
    logarithms: bool
    limits: tuple[float, float]

    @property
    def column(self) -> int:
        return int(self.columns[-1])

    def objects(self, cells: Floats) -> Bools:
        sums = _scaled(cells[:, self.columns], self.logarithms) @ self.weights
        return (sums < self.limits[0]) | (sums > self.limits[1])


def _scaled(cells: Floats, logarithms: bool) -> Floats:
    return np.log(np.abs(np.where(cells == 0, np.nan, cells))) if logarithms else cells


def _regressions(cells: Floats, numeric: Ints, *, logarithms: bool) -> Iterator[_Regression]:
    """Each number on the few that explain it; and on each that it follows closely, for rows that lack the others."""
    scaled, found = _scaled(cells[:, numeric], logarithms), list[tuple[Ints, Floats]]()

    def note(dependence: Dependence) -> int | None:
        found.append((dependence.columns, dependence.weights))
        return int(dependence.columns[-1]) if dependence.error < 0.01 * dependence.spread else None

    dependences(scaled[:2000], note)
    for columns in [columns for columns, _ in found if len(columns) <= 4 and np.isnan(scaled[:, columns]).any()]:
        linked = sorted({j for other, _ in found if len(other) <= 4 and {*other} & {*columns} for j in other})[:6]
        found += [(np.array([j, columns[-1]]), np.array([1.0, -1.0])) for j in linked if j != columns[-1]]
    for columns, weights in found:
        sums = scaled[:, columns] @ weights
        if len(known := np.flatnonzero(~np.isnan(sums))) < 2 * _LEAF:
            continue
        spread, strays = scaled[known, columns[-1]].std(), 1 + len(known) // 200
        low, high = np.sort(sums[known])[[strays, -1 - strays]]
        if sums[known].clip(low, high).std() <= _CLOSE * spread:
            margin = (high - low) * (0.4 + _LEAF / len(known)) + 1e-5 * spread
            yield _Regression(numeric[columns], weights, logarithms, (low - margin, high + margin))


@dataclass(frozen=True, eq=False)
class _Router:
    """Sends rows to the leaves of one tree. Leaves that predict the same are one."""

    features: Ints
    centres: Floats
    lowest: Floats
    """For each feature, what stands for a missing cell: NaN if no real one is missing."""
    tree: Trees
    keys: Floats

    @classmethod
    def grow(
        cls, cells: Floats, features: Ints, truth: Floats | Ints, classes: int | None, rng: Generator
    ) -> "_Router":
        """The tree learns from as many of the first rows as `truth` has."""
        own = cells[:, features]
        centres = np.nan_to_num(np.fmin.reduce(own, axis=0))
        lowest = np.where(np.isnan(own).any(axis=0), -1.0, np.nan)
        own = np.where(np.isnan(own), lowest, own - centres)[: len(truth)]
        leaf, sample = max(_LEAF, len(truth) // 100), np.ones(len(truth), dtype=np.int64)
        tree = Trees.grow(own, truth, [sample], rng, classes=classes, tried=len(features), leaf=leaf)
        return cls(features, centres, lowest, tree, np.unique(_key(tree.predict(own))))

    def leaves(self, cells: Floats) -> Ints:
        """A row that lacks what no real row lacks has no leaf, and gets the number after the last."""
        own = np.where(np.isnan(own := cells[:, self.features]), self.lowest, own - self.centres)
        keys = _key(self.tree.predict(np.nan_to_num(own)))
        leaves = np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, keys)
        return np.where(np.isnan(own).any(axis=1), len(self.keys), leaves)


def _key(predictions: Floats) -> Floats:
    return (predictions @ np.sqrt(np.arange(predictions.shape[1]) + np.pi)).round(9)


@dataclass(frozen=True, eq=False)
class _Range:
    """A number lies far outside the range of the real ones in its leaf."""

    column: int
    router: _Router
    lows: Floats
    highs: Floats

    def objects(self, cells: Floats) -> Bools:
        leaves, values = self.router.leaves(cells), cells[:, self.column]
        return (values < self.lows[leaves]) | (values > self.highs[leaves])


@dataclass(frozen=True, eq=False)
class _Absence:
    """A common value, or a missing cell, stands in a leaf where no real row has it."""

    column: int
    router: _Router
    levels: Floats
    impossible: Bools
    """Leaves x levels, with a last level for all other values."""

    def objects(self, cells: Floats) -> Bools:
        return self.impossible[self.router.leaves(cells), _level(cells[:, self.column], self.levels)]


def _level(values: Floats, levels: Floats) -> Ints:
    same = (values[:, None] == levels) | (np.isnan(values)[:, None] & np.isnan(levels))
    return np.where(same.any(axis=1), same.argmax(axis=1), len(levels))


def _leaves(cells: Floats, columns: Sequence[Column], rng: Generator) -> Iterator[Model]:
    if len(columns) < 2:
        return
    ranks = np.column_stack([np.sort(own).searchsorted(own) for own in cells.T]).astype(np.float64)
    scaled = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
    likeness = np.abs(scaled.T @ scaled)
    for j, column in enumerate(columns):
        order = np.argsort(-likeness[j], kind="stable")
        features, values = order[order != j][:_MOST_FEATURES], cells[:, j]
        levels, counts = np.unique(values, return_counts=True)
        fine = column.numeric and len(levels) > 12
        if fine and (known := ~np.isnan(values)).sum() >= 2 * _LEAF:
            router = _Router.grow(cells[known], features, ranks[known, j], None, rng)
            yield _Range(j, router, *_limits(values[known], router.leaves(cells[known]), len(router.keys)))
        common = (counts >= (0.1 * len(cells) if fine else 5)) | (np.isnan(levels) & (counts >= 5))
        levels = levels[common][np.argsort(-counts[common], kind="stable")[:_MOST_CLASSES]]
        if not len(levels) or counts.max() == len(cells):
            continue
        # A tree makes some leaves pure by luck, so the rows that it has not seen must bear it out.
        truth, half = _level(values, levels), len(cells) // 2
        router = _Router.grow(cells, features, truth[:half], len(levels) + 1, rng)
        leaves, seen = router.leaves(cells), np.zeros((len(router.keys) + 1, len(levels) + 1))
        np.add.at(seen, (leaves, truth), 1)
        witnesses = np.bincount(leaves[half:], minlength=len(seen))[:, None]
        expected = witnesses * seen.sum(axis=0) / len(cells)
        impossible = (seen == 0) & (witnesses >= _WITNESSES) & (expected >= 5)
        impossible[:, -1] &= fine
        if impossible.any():
            yield _Absence(j, router, levels, impossible)


def _limits(values: Floats, leaves: Ints, count: int) -> tuple[Floats, Floats]:
    """Each leaf's range, about doubled. A leaf whose range holds most of the column says nothing."""
    lows, highs, everyone = np.full(count + 1, np.inf), np.full(count + 1, -np.inf), np.sort(values)
    np.minimum.at(lows, leaves, values)
    np.maximum.at(highs, leaves, values)
    sizes = np.bincount(leaves, minlength=count + 1)
    telling = (everyone.searchsorted(highs, "right") - everyone.searchsorted(lows) <= 0.6 * len(values)) & (sizes > 0)
    # A leaf of a single value may lie beside others that a few more rows would have shown.
    margins = np.where(telling, highs - lows, 0) * (0.3 + _LEAF / np.maximum(sizes, 1))
    telling &= (margins > 0) | (sizes >= 2 * _WITNESSES)
    return np.where(telling, lows - margins, -np.inf), np.where(telling, highs + margins, np.inf)
