"""One column given others: CART's trees, and where people are few, a linear trend below them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pettk.api import Column, Floats, Ints, Table
from pettk_plugins.synthesis.cart_growing import Grower, Tree
from pettk_plugins.synthesis.cart_trees import _Variable as Variable
from pettk_plugins.synthesis.person_weights import PersonWeights

_MOST_PREDICTORS = 20
_MOST_CATEGORIES = 96
_SAMPLE = 4000
_SHARES = ndtr(np.linspace(-2.7, 2.7, 47))
_MOST_TERMS = 10

NUMBER = Column(name="", kind="numeric")
WHOLE = Column(name="", kind="numeric", decimals=0)
FLAG = Column(name="", kind="categorical", categories=("no", "yes"))


class Feature(NamedTuple):
    column: Column
    values: Floats


Key: TypeAlias = tuple[str, str]
"""Where a feature comes from, such as "previous" or "above", and its name."""
Known: TypeAlias = dict[Key, Feature]

_TREND: Key = ("trend", "")


def taken(known: Known, rows: Ints) -> Known:
    return {key: Feature(column, values[rows]) for key, (column, values) in known.items()}


@dataclass(frozen=True, eq=False)
class _Bins:
    """A predictor's cuts, or its commonest categories. The last bin is for a missing cell."""

    points: Floats
    ordered: bool

    @classmethod
    def fit(cls, column: Column, cells: Floats) -> Self:
        present = cells[~np.isnan(cells)]
        distinct, counts = np.unique(present, return_counts=True)
        if not column.numeric:
            return cls(np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]), False)
        if len(distinct) > len(_SHARES):
            return cls(np.unique(np.sort(present)[(_SHARES * len(present)).astype(np.int64)]), True)
        return cls(distinct[1:], True)

    def __len__(self) -> int:
        return len(self.points) + 2

    def of(self, cells: Floats) -> Ints:
        codes = np.searchsorted(self.points, cells, side="right")
        if not self.ordered:
            codes[np.append(np.nan, self.points)[codes] != cells] = 0
        codes[np.isnan(cells)] = len(self) - 1
        return codes


@dataclass(frozen=True, eq=False)
class _Term:
    """A number as its normal score, or whether a category is `points[0]`."""

    key: Key
    points: Floats
    scores: Floats | None = None

    @classmethod
    def all_of(cls, key: Key, feature: Feature) -> list["_Term"]:
        distinct, counts = np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
        if len(distinct) < 2:
            return []
        if not feature.column.numeric:
            return [cls(key, distinct[[at]]) for at in np.argsort(-counts, kind="stable")[: min(len(counts) - 1, 3)]]
        return [cls(key, distinct, ndtri((counts.cumsum() - counts / 2) / counts.sum()).clip(-2.7, 2.7))]

    def of(self, cells: Floats) -> Floats:
        if self.scores is None:
            return (cells == self.points[0]) * 1.0
        return np.nan_to_num(np.interp(cells, self.points, self.scores))


@dataclass(frozen=True, eq=False)
class _Trend:
    """A regression of a column's normal scores. Trees need many people to follow a close relation; this does not."""

    pool: Floats
    """The column's smooth distribution, rising, from which every value is still taken."""
    terms: list[_Term]
    slopes: Floats
    close: bool
    """Whether the trees model only what it leaves. If not, it is one more predictor for them."""

    @classmethod
    def fit(
        cls, pool: Floats, cells: Floats, known: Known, weighting: PersonWeights, rng: Generator
    ) -> tuple[Self, Floats] | None:
        """With the residuals. Terms enter one by one, on the evidence that a tree's split needs, counted in people."""
        pool = pool[~np.isnan(pool)]
        counts = np.unique(pool, return_counts=True)[1]
        if len(counts) < 2 or np.isnan(cells).all():
            return None
        low, high = np.searchsorted(pool, cells), np.searchsorted(pool, cells, side="right")
        scores = ndtri((low + rng.random(len(cells)) * (high - low) + 0.5) / (len(pool) + 1)).clip(-3, 3)
        rows = rng.permutation(np.flatnonzero(~np.isnan(cells)))[: 5 * _SAMPLE]
        sample, behind = taken(known, rows), weighting.take(rows)
        terms = [term for key, feature in sample.items() for term in _Term.all_of(key, feature)]
        root = np.sqrt(behind.weights)
        design = np.column_stack([root, *(root * term.of(sample[term.key].values) for term in terms)])
        people, price = len(behind), weighting.smoothing**0.5 * (2 + 2 * np.log(max(len(terms), 1)))
        rest, left, chosen, total = design.copy(), root * scores[rows], [0], 0.0
        while True:
            unit = rest[:, chosen[-1]] / np.linalg.norm(rest[:, chosen[-1]])
            rest, left = rest - np.outer(unit, unit @ rest), left - unit * (unit @ left)
            total = total or float(left @ left)
            gains = (left @ rest) ** 2 / (np.square(rest).sum(axis=0) + 1e-3 * len(rows)) / (left @ left + 1e-12)
            if len(chosen) > _MOST_TERMS or -people * np.log1p(-gains.max()) <= price:
                break
            chosen.append(int(gains.argmax()))
        # Among many people the trees follow a looser relation better, with its steps and common values.
        needed = np.clip(0.3 + 0.15 * np.log2(len(weighting) / 500), 0.3, 0.85)
        close = len(counts) >= 10 and counts.max() <= len(pool) / 4 and 1 - left @ left / (total + 1e-12) >= needed
        if not close and len(chosen) < 3:
            return None
        slopes = np.linalg.lstsq(design[:, chosen], root * scores[rows])[0]
        trend = cls(pool, [terms[at - 1] for at in chosen[1:]], slopes, bool(close))
        return trend, np.where(np.isnan(cells), np.nan, scores - trend.expected(known, np.arange(len(cells))))

    def expected(self, known: Known, rows: Ints) -> Floats:
        parts = [np.ones(len(rows)), *(term.of(known[term.key].values[rows]) for term in self.terms)]
        return self.slopes @ np.array(parts)

    def values(self, scores: Floats) -> Floats:
        places = (ndtr(np.nan_to_num(scores)) * len(self.pool)).astype(np.int64).clip(0, len(self.pool) - 1)
        return np.where(np.isnan(scores), np.nan, self.pool[places])


@dataclass(frozen=True)
class Learner:
    leaf_size: int
    rng: Generator

    def variable(self, column: Column, cells: Floats, weighting: PersonWeights) -> tuple[Variable, Ints]:
        return Variable.fit(Table(columns=(column,), values=cells[:, None]), 0, len(cells), weighting, self.rng)

    def fit(self, column: Column, cells: Floats, known: Known, weighting: PersonWeights) -> "Conditional":
        variable, codes = self.variable(column, cells, weighting)
        if not variable.questions:
            return Conditional(variable, {}, [])
        bins, trend = self._predictors(codes, known), None
        if column.numeric and bins:
            found = _Trend.fit(variable.pool, cells, {key: known[key] for key in bins}, weighting, self.rng)
            if found:
                trend = found[0]
                if trend.close:
                    variable, codes = self.variable(NUMBER, found[1], weighting)
                    # The pool lacks the tips of the tails. A mean that this moved would add up over a history.
                    variable = replace(variable, pool=variable.pool - np.nanmean(variable.pool))
                known = {**known, _TREND: Feature(NUMBER, trend.expected(known, np.arange(len(cells))))}
                bins[_TREND] = _Bins.fit(*known[_TREND])
        # The grower lets its first predictor split at a lower price, so that one is blank.
        real = np.column_stack([0 * codes, *(one.of(known[key].values) for key, one in bins.items())])
        sizes, ordered = np.array([1, *map(len, bins.values())]), np.array([False, *(b.ordered for b in bins.values())])
        grower, trees = Grower(real, np.arange(len(sizes)), sizes, ordered, weighting, self.leaf_size), []
        for low, middle, high in variable.questions:
            start, cut, end = variable.starts[[low, middle, high]]
            rows = np.flatnonzero((low <= codes) & (codes < high))
            trees.append(grower.tree(codes >= middle, rows, otherwise=(end - cut) / (end - start)))
        return Conditional(variable, bins, trees, trend)

    def _predictors(self, codes: Ints, known: Known) -> dict[Key, _Bins]:
        """Those that say most of the column, by Pearson's statistic on a sample of the rows."""
        rows = self.rng.permutation(len(codes))[:_SAMPLE]
        own = codes[rows] * min(16, codes.max() + 1) // (codes.max() + 1)
        bins, merit = {}, {}
        for key, (column, values) in known.items():
            bins[key] = one = _Bins.fit(column, values[rows])
            counts = np.bincount(one.of(values[rows]) * 16 + own, minlength=16 * len(one)).reshape(-1, 16)
            counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
            if len(counts) > 1:
                statistic = len(rows) * ((counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1)
                freedom = (len(counts) - 1) * (counts.shape[1] - 1)
                merit[key] = (statistic - freedom) / np.sqrt(freedom + 1)
        return {key: bins[key] for key in sorted(merit, key=merit.__getitem__, reverse=True)[:_MOST_PREDICTORS]}


@dataclass(frozen=True, eq=False)
class Conditional:
    variable: Variable
    bins: dict[Key, _Bins]
    trees: list[Tree]
    trend: _Trend | None = None

    @property
    def least(self) -> float:
        """The lowest value that it can draw."""
        return float(np.fmin.reduce(self.trend.pool if self.trend else self.variable.pool))

    def draw(self, known: Known, rows: Ints, rng: Generator) -> Floats:
        """A value for each of these rows of `known`."""
        expected = self.trend.expected(known, rows) if self.trend else np.zeros(len(rows))
        made = np.zeros((len(self.bins) + 1, len(rows)), dtype=np.int32)
        for codes, (key, bins) in zip(made[1:], self.bins.items(), strict=True):
            codes[:] = bins.of(expected if key == _TREND else known[key].values[rows])
        own, starts = np.zeros(len(rows), dtype=np.int64), self.variable.starts
        for (low, middle, _), tree in zip(self.variable.questions, self.trees, strict=True):
            if len(asked := np.flatnonzero(own == low)):
                own[asked[rng.random(len(asked)) < tree.chances(made, asked)]] = middle
        values = self.variable.pool[rng.integers(starts[own], starts[own + 1])]
        return self.trend.values(expected + values) if self.trend and self.trend.close else values
