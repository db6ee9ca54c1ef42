"""What a release keeps of people's histories, judged on people whom its maker never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples, Table, installed
from pettk_kernels.histories import Level, levels, person_of
from pettk_plugins.histories.summaries import BINS, binned, mean_by, paired, summary

_MOST_PEOPLE = 10_000
_MOST_PAIRS = 60
_WORSE = 0.1
"""A distance that exceeds the real training rows' by this much earns a remark."""


@dataclass(frozen=True, eq=False)
class _Sides:
    train: list[Level]
    release: list[Level]
    holdout: list[Level]
    weights: Floats
    """Resamples x held-out people."""

    @classmethod
    def of(cls, samples: Samples) -> "_Sides":
        ties = np.random.default_rng(samples.seed)
        holdout, release = paired(samples.holdout, samples.release, ties)
        if len(holdout) < 2:
            raise Incompatible("no table has rows that belong to a person")
        first = np.unique(person_of(samples.holdout), return_index=True)[1]
        return cls(levels(samples.train, ties), release, holdout, samples.weights[:, first])

    def shares(self, codes: Ints, owners: Ints, size: int) -> Floats:
        """Resamples x codes, for held-out rows."""
        from scipy.sparse import coo_array

        held = coo_array((np.ones(len(codes)), (owners, codes)), shape=(self.weights.shape[1], size))
        counts = self.weights @ held.tocsr()
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)

    def distance(self, codes: Sequence[Ints], owners: Ints) -> tuple[Floats, bool]:
        """The release's total variation distance in each resample, and whether that is far beyond the training rows'.

        `codes` are those of the training, the released and the held-out rows.
        """
        size = (BINS + 1) ** 2
        held = self.shares(codes[2], owners, size)
        real, made = (np.abs(held - _shares(side, size)).sum(axis=1) / 2 for side in codes[:2])
        if not len(codes[1]):
            made = np.ones(len(held))
        # A resample is further from any other rows than the sample is. Only its scatter is wanted.
        made[1:] += made[0] - made[1:].mean() if len(made) > 1 else 0
        return made, bool(made[0] > real[0] + _WORSE)

    def __iter__(self) -> Iterator[list[Level]]:
        return iter((self.train, self.release, self.holdout))


def _shares(codes: Ints, size: int) -> Floats:
    return np.bincount(codes, minlength=size) / max(len(codes), 1)


def _named(level: Level, column: str) -> str:
    return f"{level.name}.{column}" if level.name else column


@dataclass(frozen=True, kw_only=True)
class _OfHistories(RecipientMetric):
    default = True
    limits = (0.0, 1.0)
    requires = ("scipy",)
    effort = (0.005, 0.005)

    def suits(self, table: Table) -> bool:
        return table.has_histories


@dataclass(frozen=True, kw_only=True)
class Lengths(_OfHistories):
    """1 less the Kolmogorov-Smirnov distance of the number of rows for each person, averaged over the tables."""

    name = "lengths"
    title = "likeness in rows per person"
    finding = (
        "Its numbers of rows per person match the real ones by {:.0%}, where a second real sample's match by {:.0%}"
    )
    weak = 0.85

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides, values, remarks = _Sides.of(samples), [], []
        for at, level in enumerate(sides.holdout[1:], 1):
            sizes = [np.bincount(side[at].parents, minlength=len(side[level.above])) for side in sides]
            if not len(sizes[2]):
                continue
            points = np.unique(np.concatenate(sizes))
            real, made, held = (np.searchsorted(points, side) for side in sizes)
            below = sides.shares(held, sides.holdout[level.above].owners, len(points)).cumsum(axis=1)
            own, other = (np.abs(below - _shares(one, len(points)).cumsum()).max(axis=1) for one in (made, real))
            values.append(1 - own)
            if own[0] > other[0] + _WORSE:
                remarks.append(f"the number of rows {f'in {level.name}' if level.name else 'for each person'} is off")
        return Judgement(np.mean(values, axis=0), tuple(remarks))


@dataclass(frozen=True, kw_only=True)
class Transitions(_OfHistories):
    """The total variation distance of (this row, the next) at ten bins, averaged over the columns that change."""

    name = "transitions"
    title = "error in steps from row to row"
    finding = "Counts of steps from one row to the next are off by {:.0%}, where a second real sample is off by {:.0%}"
    better = "lower"
    weak = 0.25

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides, values, remarks = _Sides.of(samples), [], []
        for real, made, held in list(zip(*sides, strict=True))[1:]:
            for j in np.flatnonzero(~real.constant) if len(held.later) else ():
                column, codes = real.table.columns[j], []
                for level in (real, made, held):
                    bins = binned(column, level.table.values[:, j], real.table.values[:, j])
                    codes.append(bins[level.later - 1] * (BINS + 1) + bins[level.later])
                distance, off = sides.distance(codes, held.owners[held.later])
                values.append(distance)
                remarks += [f"{_named(real, column.name)} does not change from row to row as it should"] * off
        if not values:
            raise Incompatible("no column changes between a person's rows")
        return Judgement(np.mean(values, axis=0), tuple(remarks))


@dataclass(frozen=True, kw_only=True)
class Relations(_OfHistories):
    """The total variation distance of pairs of columns from two linked tables, at ten bins.

    It is the mean over the pairs that are most related in the real rows. A table's number of rows counts as a column.
    """

    name = "relations"
    title = "error in counts across tables"
    finding = "Counts across two linked tables are off by {:.0%}, where a second real sample is off by {:.0%}"
    better = "lower"
    weak = 0.25

    def suits(self, table: Table) -> bool:
        return bool(table.linked)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = _Sides.of(samples)
        real, *others = (_by_person(side) for side in sides)
        codes = [{key: binned(*cells, real[key][1]) for key, cells in side.items()} for side in (real, *others)]
        keys = list(real)[: 4 * _MOST_PAIRS]
        pairs = [(a, b) for a in keys for b in keys if a[0] < b[0]]
        strengths = {(a, b): _dependence(codes[0][a], codes[0][b]) for a, b in pairs}
        values, remarks = [], []
        for a, b in sorted(pairs, key=strengths.__getitem__, reverse=True)[: min(len(pairs) // 4 + 1, _MOST_PAIRS)]:
            distance, off = sides.distance([side[a] * (BINS + 1) + side[b] for side in codes], sides.holdout[0].owners)
            values.append(distance)
            remarks += [f"{a[1]} and {b[1]} are not related as they should be"] * off
        if not values:
            raise Incompatible("there are no columns in two linked tables")
        return Judgement(np.mean(values, axis=0), tuple(remarks))


def _by_person(found: Sequence[Level]) -> dict[tuple[int, str], tuple[Column, Floats]]:
    """By level and name: each person's number of rows, mean of a number, or last category."""
    people, columns = len(found[0]), {}
    for at, level in enumerate(found):
        if at:
            sizes = np.bincount(level.owners, minlength=people) * 1.0
            columns[at, f"the number of rows in {level.name}"] = Column(name="", kind="numeric"), sizes
        for column, cells in zip(level.table.columns, level.table.values.T, strict=True):
            values = mean_by(level.owners, cells, people).round(9)
            if not column.numeric:
                values[level.owners] = cells
            columns[at, _named(level, column.name)] = column, values
    return columns


@dataclass(frozen=True, kw_only=True)
class PersonColumns(_OfHistories):
    """The metric that ranks single tables, on a row for each person that sums up all their tables.

    It ranks linked tables, since the subject's own columns may be the least of what they hold.
    """

    name = "person-columns"
    title = "share of predictive power kept"
    finding = "It keeps {:.0%} of the real rows' power to predict one fact about a person from the others"
    headline = True
    precedence = 1
    limits = RecipientMetric.limits
    chance = 0.0
    weak = 0.8
    effort = (0.03, 0.03)

    def suits(self, table: Table) -> bool:
        return bool(table.linked) and not table.analyses

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        if not samples.train.linked:
            raise Incompatible("it needs linked tables")
        kinds = (one for one in installed("metrics") if issubclass(one, RecipientMetric) and one.headline)
        if (metric := next((one for one in kinds if not one.precedence), None)) is None:
            raise Incompatible("no installed metric ranks single tables")
        train, release, holdout = (_flat(side, np.random.default_rng(samples.seed)) for side in _Sides.of(samples))
        sides = {"train": train, "release": release, "holdout": holdout}
        alike: dict[str, Any] = {name: replace(side, columns=train.columns) for name, side in sides.items()}
        return metric().judge(replace(samples, **alike), rng)


def _flat(found: Sequence[Level], rng: Generator) -> Table:
    """Someone with no row in a table gets other people's cells there. Gaps would make each count easy to predict."""
    columns, values = [], []
    for (at, name), (column, cells) in _by_person(found).items():
        absent = np.isnan(cells) & (np.bincount(found[at].owners, minlength=len(cells)) == 0)
        if not absent.all():
            cells[absent] = rng.choice(cells[~absent], absent.sum())
        ends = float(np.fmin.reduce(cells, initial=0)), float(np.fmax.reduce(cells, initial=0))
        columns.append(Column(name=name, kind=column.kind, categories=column.categories, bounds=ends, nullable=True))
        values.append(cells)
    return Table(columns=tuple(columns), values=np.column_stack(values))


def _dependence(first: Ints, second: Ints) -> float:
    """How far two columns are from independence, as a total variation distance."""
    joint = _shares(first[:5000] * (BINS + 1) + second[:5000], (BINS + 1) ** 2).reshape(BINS + 1, -1)
    return float(np.abs(joint - np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum() / 2)


@dataclass(frozen=True, kw_only=True)
class PersonDetection(_OfHistories):
    """The AUC with which boosted trees tell released people from real ones. 0.5 is best.

    They see a person's own columns, numbers of rows, means and numbers of distinct values.
    """

    name = "person-detection"
    title = "ease of telling it from real people"
    finding = "A program tells its people from real ones {:.0%} of the time, and real people from others {:.0%}"
    better = "lower"
    weak = 0.8
    requires = ("sklearn.ensemble",)
    effort = (0.1, 0.02)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        from sklearn.ensemble import HistGradientBoostingClassifier

        sides = _Sides.of(samples)
        count = min(len(sides.holdout[0]), len(sides.release[0]), _MOST_PEOPLE)
        if count < 20:
            raise Incompatible(f"{count} people on one side are too few to learn from")
        chosen = [rng.permutation(len(side[0]))[:count] for side in (sides.holdout, sides.release)]
        figures = [summary(side, sides.train, ends=False) for side in (sides.holdout, sides.release)]
        people = np.vstack([side[rows] for side, rows in zip(figures, chosen, strict=True)])
        people = np.where(np.isnan(people), np.fmin.reduce(people, axis=0, initial=0) - 1, people)
        made, folds, scores = np.arange(2 * count) >= count, np.arange(2 * count) % count % 3, np.empty(2 * count)
        for fold in range(3):
            trees = HistGradientBoostingClassifier(
                max_iter=60, learning_rate=0.15, early_stopping=False, random_state=0
            )
            trees.fit(people[folds != fold], made[folds != fold])
            scores[folds == fold] = trees.decision_function(people[folds == fold])
        released, real = np.sort(scores[made]), scores[~made]
        above = 1 - (np.searchsorted(released, real) + np.searchsorted(released, real, side="right")) / (2 * count)
        weights = sides.weights[:, chosen[0]]
        return Judgement(weights @ above / np.maximum(weights.sum(axis=1), 1e-12))
