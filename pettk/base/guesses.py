"""An attack's output beside the truth, and the figures that follow from the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pettk.base.arrays import Bools, Floats, Ints

_SUREST = (0.03, 0.1, 0.25, 0.5, 1.0)
"""The shares of an attack's surest guesses on which `epsilon_bound` is tried."""


def ranks(scores: Floats) -> Floats:
    """Each score's place among the others, between 0 and 1. Equal scores share their middle place."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(scores))[group]


@dataclass(frozen=True, eq=False)
class Guesses:
    """An attack's scores and decisions on the rows that it scored in one round, beside the truth.

    A method that takes `weights`, resamples x rows, gives one value for each resample: NaN where a side has no row.
    """

    members: Bools
    scores: Floats
    decisions: Floats
    labels: Ints | None = None
    """The rows' classes, by which the split was stratified."""
    error_rate: float = 0.05
    """How often a bound from these guesses may be wrong: their part of the 5% that a run allows."""
    excused: float = 0.0
    """The share of the rows for which the PET's δ may have lifted its ε."""
    _latest: dict[object, tuple[Floats, Any]] = field(default_factory=dict, init=False, repr=False)

    def take(self, rows: Ints) -> "Guesses":
        labels = None if self.labels is None else self.labels[rows]
        return replace(
            self, members=self.members[rows], scores=self.scores[rows], decisions=self.decisions[rows], labels=labels
        )

    def rates(self, weights: Floats) -> tuple[Floats, Floats]:
        """The true-positive and the false-positive rate of the decisions."""
        tpr, fpr = self._once("rates", weights, lambda: self._rates(weights))
        return tpr, fpr

    def _once(self, figure: object, weights: Floats, compute: Callable[[], Any]) -> Floats:
        """Several metrics ask for the same figure on a run's shared resamples, which cannot be written to."""
        if weights.flags.writeable or figure not in self._latest or self._latest[figure][0] is not weights:
            self._latest[figure] = weights, compute()
        return np.copy(self._latest[figure][1])

    def _rates(self, weights: Floats) -> tuple[Floats, Floats]:
        sides = np.stack([self.members, ~self.members])
        sums = (weights @ np.concatenate([sides * self.decisions, sides]).astype(weights.dtype).T).astype(np.float64)
        return _ratio(sums[:, 0], sums[:, 2]), _ratio(sums[:, 1], sums[:, 3])

    def auc(self, weights: Floats) -> Floats:
        """The chance that a member outscores a held-out row, a tie counting half."""
        outside = np.flatnonzero(~self.members)
        outside = outside[np.argsort(self.scores[outside])]
        below = np.zeros((len(outside) + 1, len(weights)), dtype=weights.dtype)
        np.cumsum(weights.T[outside], axis=0, out=below[1:])
        first = np.searchsorted(self.scores[outside], self.scores[self.members], "left")
        last = np.searchsorted(self.scores[outside], self.scores[self.members], "right")
        inside = weights.T[self.members]
        wins = (inside * (below[first] + below[last])).sum(axis=0, dtype=np.float64) / 2
        return _ratio(wins, inside.sum(axis=0, dtype=np.float64) * below[-1])

    def tpr_at(self, fpr: float, weights: Floats) -> Floats:
        """The share of members found at this false-positive rate, with ties broken at random.

        Of n held-out rows, the j-th highest is passed by j / (n + 1) of fresh ones, so the threshold is put at
        j = fpr (n + 1), where chance gives exactly `fpr`. With too few rows for that it is the highest one.
        """
        return self._once(fpr, weights, lambda: self._tpr_at(fpr, weights))

    def _tpr_at(self, fpr: float, weights: Floats) -> Floats:
        inside, outside = (weights @ np.stack([self.members, ~self.members]).astype(weights.dtype).T).T
        if self.members.all():
            return np.full(len(weights), np.nan)
        place = np.clip(fpr * (outside.astype(np.float64) + 1), 1, np.maximum(outside, 1))
        # Only the top of the order matters, unless a resample has drawn very few of the rows there.
        controls = np.sort(self.scores[~self.members])[::-1]
        floor = controls[min(int(2 * place.max()) + 20, len(controls) - 1)]
        if (weights @ ((self.scores >= floor) & ~self.members).astype(weights.dtype) < np.ceil(place)).any():
            floor = controls[-1]
        top = np.flatnonzero(self.scores >= floor)
        top = top[np.argsort(-self.scores[top])]
        starts = np.flatnonzero(np.r_[True, self.scores[top][1:] != self.scores[top][:-1]])
        drawn = weights.T[top]
        false = drawn * ~self.members[top, None]
        true = drawn - false
        if len(starts) < len(top):
            true, false = np.add.reduceat(true, starts), np.add.reduceat(false, starts)
        all_true, all_false = true.cumsum(axis=0), false.cumsum(axis=0)

        def above(count: Floats) -> Floats:
            tie = (all_false >= count).argmax(axis=0), np.arange(len(weights))
            return all_true[tie] - true[tie] * (all_false[tie] + 1 - count) / (false[tie] + 1)

        found = above(np.floor(place)) * (1 - place % 1) + above(np.ceil(place)) * (place % 1)
        return _ratio(found, inside * (outside > 0))

    def epsilon_bound(self) -> float:
        """A lower bound on ε for one row replaced, from this one round (after Steinke, Nasr and Jagielski 2023).

        Each member is paired with a held-out row of its class, and the higher score guesses which is which. Under
        ε-DP the right guesses are at most binomial with odds e^ε, however the guesses depend on each other.
        """
        from scipy.special import betaincinv

        order = np.random.default_rng(0).permutation(len(self.members))
        places, members = ranks(self.scores)[order], self.members[order]
        labels = np.zeros(len(order)) if self.labels is None else self.labels[order]
        differences = [np.empty(0)]
        for label in np.unique(labels):
            inside, outside = places[(labels == label) & members], places[(labels == label) & ~members]
            differences.append(inside[: len(outside)] - outside[: len(inside)])
        margins = np.concatenate(differences)
        excused = int(self.excused * len(margins))
        margins = np.random.default_rng(1).permutation(margins[margins != 0])
        right = np.r_[0, np.cumsum(margins[np.argsort(-np.abs(margins), kind="stable")] > 0)]
        made = np.ceil(np.array(_SUREST) * len(margins)).astype(np.int64)
        hits = right[made] - excused
        made, hits = made[hits > 0], hits[hits > 0]
        share = float(np.max(betaincinv(hits, made - hits + 1, self.error_rate / len(_SUREST)), initial=0.5))
        return float(np.log(share / (1 - share)))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
