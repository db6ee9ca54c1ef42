"""How faithful a release is to the rows that it was made from."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Floats, Incompatible, Ints, Release, ReleaseMetric, Table, fit_estimator, param

_MOST_COLUMNS = 100
_MOST_ROWS = 5000
_BINS = 5
_CATEGORIES = 12
_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class ColumnShapes(ReleaseMetric):
    """How alike each column's distribution is, from 0 to 1.

    It is 1 less the mean distance over the columns and the target: Kolmogorov-Smirnov for numbers, with missing cells
    ranked last, and total variation for categories.
    """

    name = "column-shapes"
    title = "likeness of single columns"
    tasks = ANY_TASK
    limits = (0.0, 1.0)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        distances = []
        for real, made, numeric in _columns(train, release):
            levels, codes = np.unique(np.concatenate([real, made]), return_inverse=True)
            first, second = (np.bincount(c, minlength=len(levels)) / len(c) for c in np.split(codes, [len(real)]))
            distances.append(np.abs(np.cumsum(first - second)).max() if numeric else np.abs(first - second).sum() / 2)
        return max(1 - float(np.mean(distances)), 0.0)


@dataclass(frozen=True, kw_only=True)
class PairwiseDependence(ReleaseMetric):
    """How much of the dependence between pairs of columns is kept, from 0 to 1.

    With numbers in quintiles, each cell of each pair's table departs from independence by some amount. This is the
    share of those departures that the release and the real rows have in common. Of a wide table, 100 columns are drawn.
    """

    name = "pairwise-dependence"
    title = "share of dependence kept"
    tasks = ANY_TASK
    limits = (0.0, 1.0)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        *features, target = _columns(train, release)
        drawn = [features[j] for j in rng.permutation(len(features))[:_MOST_COLUMNS]]
        codes = np.column_stack([_coarse(*column) for column in (*drawn, target)])
        sizes = codes.max(axis=0) + 1
        real, made = (_departures(part, sizes) for part in np.split(codes, [len(train)]))
        total = np.abs(real).sum() + np.abs(made).sum()
        return max(1 - float(np.abs(real - made).sum() / total), 0.0) if total > 1e-9 else math.nan


@dataclass(frozen=True, kw_only=True)
class Exaggeration(ReleaseMetric):
    """Cross-validated AUC within the release, less that within the real rows.

    Above 0, the release makes the classes look easier to tell apart than they are; below 0, harder. Both sides use a
    forest, five folds, and the same number of rows, 5000 at most.
    """

    name = "exaggeration"
    title = "overstatement of predictive power"
    requires = ("sklearn",)
    better = "lower"
    limits = (-1.0, 1.0)

    trees: int = param(100, "The number of trees in the forest.", at_least=1)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        rows, seed = min(len(train), len(release.table), _MOST_ROWS), int(rng.integers(2**32))
        return _auc_within(release.table, rows, self.trees, seed) - _auc_within(train, rows, self.trees, seed)


@dataclass(frozen=True, kw_only=True)
class ClassOverlap(Exaggeration):
    """How far cross-validated AUC within the release is from that within the real rows.

    It is the size of `exaggeration`, whichever its sign. At 0, the classes overlap as the real ones do.
    """

    name = "class-overlap"
    title = "error in predictive power"
    limits = (0.0, 1.0)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        return abs(super().measure(train, release, rng))


def _columns(train: Table, release: Release) -> list[tuple[Floats, Floats, bool]]:
    """For each feature and then any target: the real cells, the released cells, and whether they are numbers."""
    if release.table.generalized:
        name = next(iter(release.table.generalized))
        raise Incompatible(f"column {name!r} holds intervals or sets, which information-loss measures")
    if not len(release.table):
        raise Incompatible("the release has no rows")
    real, made = train.with_target_column(), release.table.recoded(train.columns).with_target_column()
    order = np.argsort(np.array(real.names) == train.target, kind="stable")
    return [(real.values[:, j], made.values[:, j], real.columns[j].numeric) for j in order]


def _coarse(real: Floats, made: Floats, numeric: bool) -> Ints:
    """Codes for the real cells and then the released ones: a quintile, or a common category, another, or missing."""
    cells, present = np.concatenate([real, made]), real[~np.isnan(real)]
    levels, counts = np.unique(present, return_counts=True)
    if not numeric:
        codes = np.where(np.isin(cells, levels[np.argsort(-counts, kind="stable")[:_CATEGORIES]]), cells, -1)
    elif len(levels) > _BINS:
        codes = np.searchsorted(np.quantile(present, np.arange(1, _BINS) / _BINS), cells)
    else:
        codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, cells)
    return np.unique(np.where(np.isnan(cells), np.nan, codes), return_inverse=True)[1]


def _departures(codes: Ints, sizes: Ints) -> Floats:
    """P(a, b) - P(a) P(b) for each two levels of different columns."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    together = np.zeros((len(owners), len(owners)))
    for start in range(0, len(codes), _MOST_ROWS):
        block = codes[start : start + _MOST_ROWS] + np.cumsum(sizes) - sizes
        one_hots = np.zeros((len(block), len(owners)), dtype=np.float32)
        np.put_along_axis(one_hots, block, 1, axis=1)
        together += one_hots.T @ one_hots
    together /= len(codes)
    return (together - np.outer(together.diagonal(), together.diagonal()))[owners[:, None] < owners]


def _auc_within(table: Table, rows: int, trees: int, seed: int) -> float:
    """A forest's out-of-fold AUC on `rows` of the table, averaged over the classes with a row for every fold."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(seed)
    table = table.take(rng.permutation(len(table))[:rows])
    scored = np.flatnonzero(np.bincount(table.labels) >= _FOLDS)
    if len(scored) < 2:
        return math.nan
    folds = np.argsort(np.lexsort((rng.random(len(table)), table.labels))) % _FOLDS
    probabilities = np.empty((rows, len(table.classes)))
    for fold in range(_FOLDS):
        predict = fit_estimator(RandomForestClassifier(trees, random_state=seed), table.take(folds != fold))
        probabilities[folds == fold] = predict(table.take(folds == fold))
    return float(np.mean([roc_auc_score(table.labels == label, probabilities[:, label]) for label in scored]))
