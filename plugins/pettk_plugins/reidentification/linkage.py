"""The attacker who knows a person's quasi-identifiers, and that the person is in the table.

They take the released row that is likeliest to be that person's (Fellegi and Sunter 1969). They know the method, so how
far it moves each column is learnt from the true pairs. Of equally likely rows they take one at random. Where the
release says whose each row is, they know all of the person's rows, and look for them together.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Floats, Incompatible, Intervals, Ints, Release, ReleaseMetric, Sets, Table
from pettk_plugins.reidentification.intervals import date_gaps
from pettk_plugins.reidentification.population import combined

_TARGETS = 500
"""The people who are looked for in a round."""
_MOST_DATES = 6
_MOST_ROWS = 5
"""Of a person's other rows, how many are looked for."""
_TINY = 1e-12

Likelihood: TypeAlias = Callable[[int], Floats]
"""From a real row, to the log-likelihood of its value under each distinct released cell of one column."""


@dataclass(frozen=True, kw_only=True)
class Linkage(ReleaseMetric):
    tasks = ANY_TASK
    always = True
    better = "lower"
    limits = (0.0, 1.0)
    effort = (0.01, 0.01)
    figure: ClassVar[int]

    def suits(self, table: Table) -> bool:
        return table.quasi_identifiers is not None and bool(not self.figure or table.sensitive or table.target)

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        if release.sources is None:
            raise Incompatible("the released rows do not stand for real ones")
        if self.figure and not (train.sensitive or train.target):
            return np.nan
        if release not in _LINKED:
            _LINKED[release] = _link(train, release.table.recoded(train.columns), release.sources)
        return _LINKED[release][self.figure]


_LINKED: WeakKeyDictionary[Release, tuple[float, float, float]] = WeakKeyDictionary()
"""The three metrics share one search of a release."""


@dataclass(frozen=True, kw_only=True)
class Reidentified(Linkage):
    """The share of people whose own row is picked by someone who knows only their quasi-identifiers.

    That attacker knows that the person is in the table. Under k-anonymity, with one row a person, it is at most 1 / k.
    """

    name = "reidentified"
    title = "share of people whose row is found"
    outsider = "limited"
    figure = 0


@dataclass(frozen=True, kw_only=True)
class SensitiveGuessed(Linkage):
    """How often someone who knows only the quasi-identifiers guesses the sensitive value from the rows that fit best.

    The sensitive column is --sensitive, or else the target. A number is guessed if its tenth of the column is.
    """

    name = "sensitive-guessed"
    title = "share of sensitive values guessed"
    outsider = "shown"
    figure = 1


@dataclass(frozen=True, kw_only=True)
class SensitiveGained(Linkage):
    """How much more often that guess is right than it would be if the person's own rows were not in the release."""

    name = "sensitive-gained"
    title = "gain in guessing a sensitive value"
    outsider = "limited"
    limits = (-1.0, 1.0)
    figure = 2


def _link(train: Table, release: Table, sources: Ints) -> tuple[float, float, float]:
    cells, likelihoods = zip(*_columns(train, release, sources), strict=True)
    # Rows that look alike are scored once.
    groups = combined(np.array(cells))
    firsts = np.unique(groups, return_index=True)[1]
    shown, owners = [cell[firsts] for cell in cells], train.persons[sources]
    truth, values = _sensitive(train, release)
    # The same people for every release of these rows, by one row each.
    rng = np.random.default_rng(len(train))
    found = []

    def fit(row: int) -> Floats:
        return sum((one(row)[at] for one, at in zip(likelihoods, shown, strict=True)), np.zeros(1))[groups]

    for row in rng.permutation(train.at_most(1, rng))[:_TARGETS].tolist():
        scores, own = fit(row), owners == train.persons[row]
        if release.people is not None:
            for other in np.setdiff1d(np.flatnonzero(train.persons == train.persons[row]), row)[:_MOST_ROWS].tolist():
                best = np.full(release.people.max() + 1, -np.inf)
                np.maximum.at(best, release.people, fit(other))
                scores += best[release.people]
        picked, instead = _best(scores), _best(np.where(own, -np.inf, scores))
        found.append((own[picked].mean(), _right(values[picked], truth[row]), _right(values[instead], truth[row])))
    linked, guessed, anyway = np.mean(found, axis=0).tolist()
    return linked, guessed, guessed - anyway


def _best(scores: Floats) -> Ints:
    return np.flatnonzero(scores >= scores.max() - 1e-9)


def _right(values: Ints, truth: int) -> float:
    """The chance that the commonest of these is the truth."""
    counts = np.bincount(values, minlength=truth + 1)
    return float((counts[truth] == counts.max()) / (counts == counts.max()).sum())


def _sensitive(train: Table, release: Table) -> tuple[Ints, Ints]:
    """A code for each real and each released row's sensitive value."""
    if (name := train.sensitive or train.target) not in train.names:
        return train.labels, release.labels
    j = train.index(name)
    both, real = np.r_[train.values[:, j], release.values[:, j]], train.values[~np.isnan(train.values[:, j]), j]
    if train.columns[j].numeric and len(np.unique(real)) > 10:
        edges = np.quantile(real, np.arange(1, 10) / 10)
        both = np.where(np.isnan(both), -1, np.searchsorted(edges, both) + np.searchsorted(edges, both, "right"))
    codes = np.unique(both, return_inverse=True)[1]
    return codes[: len(train)], codes[len(train) :]


def _columns(train: Table, release: Table, sources: Ints) -> Iterator[tuple[Ints, Likelihood]]:
    dates = []
    for name in train.identifying:
        j, cells = train.index(name), release.generalized.get(name)
        column, real, shown = train.columns[j], train.values[:, j].astype(np.float64), release.values[:, j]
        if not column.numeric:
            yield _categories(real, shown, cells if isinstance(cells, Sets) else None, len(column.categories), sources)
        else:
            yield _numbers(real, cells if isinstance(cells, Intervals) else _exact(shown), sources)
            dates += [j] * bool(column.date_format and cells is None)
    if linked := release.people is not None:
        real, shown = (np.bincount(table.persons)[table.persons].astype(np.float64) for table in (train, release))
        yield _numbers(real, _exact(shown), sources)
    # One shift of all of a person's dates leaves the time between them as it was.
    gaps = (date_gaps(table, dates[:_MOST_DATES], linked=linked) for table in (train, release))
    for real, shown in zip(*gaps, strict=True):
        if np.nan_to_num(real).any():
            yield _numbers(real, _exact(shown), sources)


def _exact(values: Floats) -> Intervals:
    return Intervals(values, values, np.isnan(values))


def _categories(real: Floats, shown: Floats, sets: Sets | None, size: int, sources: Ints) -> tuple[Ints, Likelihood]:
    """A cell holds the real value, which is then as likely as it is common; or it was changed, and says nothing."""
    codes = np.nan_to_num(real, nan=size).astype(np.int64)
    if sets:
        held = np.c_[sets.holds, sets.missing]
        _, firsts, cells = np.unique(np.packbits(held, axis=1), axis=0, return_index=True, return_inverse=True)
        holds = held[firsts]
    else:
        distinct, cells = np.unique(np.nan_to_num(shown, nan=size), return_inverse=True)
        holds = distinct[:, None] == np.arange(size + 1)
    mass = np.maximum(holds @ np.bincount(codes, minlength=size + 1) / len(codes), _TINY)
    changed = 1 - holds[cells.ravel(), codes[sources]].mean()
    return cells.ravel(), lambda row: np.log((1 - changed) * holds[:, codes[row]] / mass + changed + _TINY)


def _numbers(real: Floats, shown: Intervals, sources: Ints) -> tuple[Ints, Likelihood]:
    """A cell holds the real value, or lies off it by a Laplace distance in rank or in size, whichever fits better."""
    cells = combined(np.array([np.unique(part, return_inverse=True)[1] for part in vars(shown).values()]))
    one, missing = shown.take(np.unique(cells, return_index=True)[1]), np.isnan(real)
    ordered, share = np.sort(real[~missing]), 1 / len(real)
    below, upto = np.searchsorted(ordered, one.low), np.searchsorted(ordered, one.high, "right")
    mass = np.maximum(np.where(np.isnan(one.low), 0, upto - below) + one.missing * missing.sum(), 0.5) * share

    def off(rows: Ints | int, at: Ints | slice, scale: Callable[[Floats], Floats]) -> Floats:
        """0 inside a cell, and NaN where only one of the two is missing."""
        gaps = np.maximum(
            np.maximum(scale(one.low[at]) - scale(real[rows]), scale(real[rows]) - scale(one.high[at])), 0
        )
        return np.where(missing[rows], np.where(one.missing[at], 0, np.nan), gaps)

    distinct, counts = np.unique(ordered, return_counts=True)
    ranks, spread = (np.cumsum(counts) - counts / 2) * share, float(np.ptp(distinct)) if len(distinct) > 1 else 1.0
    scales: list[Callable[[Floats], Floats]] = [lambda values: values / spread]
    if len(distinct) > 1:
        scales.append(lambda values: np.interp(values, distinct, ranks) + values / spread * 1e-6)
    fits = []
    for scale in scales:
        gaps = off(sources, cells, scale)
        moved = gaps[gaps > 0]
        width = float(moved.mean()) if len(moved) else 1.0
        # The share of all people who lie so near, on average: the smaller, the more the distance tells.
        sorted_real = scale(ordered)
        near = np.searchsorted(sorted_real, sorted_real + width) - np.searchsorted(sorted_real, sorted_real - width)
        fits.append((float(np.log(near * share).mean()) if len(near) else 0.0, width, scale, gaps))
    _, width, scale, gaps = min(fits, key=lambda fit: fit[0])
    inside, lost = float(np.mean(gaps == 0)), float(np.isnan(gaps).mean())
    low, high, placed = scale(one.low), scale(one.high), scale(real)
    around = np.searchsorted(scale(ordered), high + width) - np.searchsorted(scale(ordered), low - width)
    near_mass = np.maximum(around, 1) * share

    def likelihood(row: int) -> Floats:
        gap = np.where(one.missing, 0, np.nan) if missing[row] else np.maximum(low - placed[row], placed[row] - high)
        moved = (1 - inside - lost) * np.exp(-np.maximum(gap, 0) / width) / near_mass
        return np.log(inside * (gap <= 0) / mass + np.nan_to_num(moved) + lost + _TINY)

    return cells, likelihood
