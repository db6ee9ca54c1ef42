"""An attack's output beside the truth, and the figures that follow from the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pettk.base.arrays import Bools, Floats, Ints
from pettk.base.compiled import compiled

_SUREST = (0.03, 0.1, 0.25, 0.5, 1.0)
"""The shares of an attack's surest guesses on which `epsilon_bound` is tried."""


def ranks(scores: Floats) -> Floats:
    """Each score's place among the others, between 0 and 1. Equal scores share their middle place."""
    return _places(*_ties(scores))


def _order(scores: Floats) -> Ints:
    """A stable `argsort`. Radix sorts of the leading bits leave it little to do, which is several times quicker."""
    bits = np.ascontiguousarray(scores + 0.0, dtype=np.float64).view(np.int64)
    rising = bits ^ ((bits >> 63) | np.iinfo(np.int64).min)
    rough = np.lexsort([(rising >> shift).astype(np.uint16) for shift in (32, 48)])
    return rough[np.argsort(scores[rough], kind="stable")]


def _ties(scores: Floats) -> tuple[Ints, Ints]:
    """The rows from the lowest score up, and where in that order each run of equal scores starts or ends."""
    order = _order(scores)
    ordered, edges = scores[order], np.ones(len(order) + 1, dtype=bool)
    edges[1:-1] = ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(edges)


def _places(order: Ints, edges: Ints) -> Floats:
    places = np.empty(len(order))
    places[order] = np.repeat((edges[1:] + edges[:-1]) / 2 / len(order), edges[1:] - edges[:-1])
    return places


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
    _latest: dict[object, tuple[Floats, Floats]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not len(self.members) == len(self.scores) == len(self.decisions):
            raise ValueError("guesses need one score and one decision for each row")

    def take(self, rows: Ints) -> "Guesses":
        labels = None if self.labels is None else self.labels[rows]
        return replace(
            self, members=self.members[rows], scores=self.scores[rows], decisions=self.decisions[rows], labels=labels
        )

    def rates(self, weights: Floats) -> tuple[Floats, Floats]:
        """The true-positive and the false-positive rate of the decisions."""
        rows, hits = self._totals(weights)
        return _ratio(hits[1], rows[1]), _ratio(hits[0], rows[0])

    def auc(self, weights: Floats) -> Floats:
        """The chance that a member outscores a held-out row, a tie counting half."""
        pairs, (wins, below) = self._totals(weights)[0].prod(axis=0), np.zeros((2, len(weights)))
        _count_wins(weights.T, self.members, *self._ties, wins, below)
        return _ratio(wins, pairs)

    def tpr_at(self, fpr: float, weights: Floats) -> Floats:
        """The share of members found at this false-positive rate, with ties broken at random.

        Of n held-out rows, the j-th highest is passed by j / (n + 1) of fresh ones, so the threshold is put at
        j = fpr (n + 1), where chance gives exactly `fpr`. With too few rows for that it is the highest one.
        """

        def compute() -> Floats:
            outside, inside = self._totals(weights)[0]
            place = np.clip(fpr * (outside + 1), 1, np.maximum(outside, 1))
            found, room = np.zeros((2, len(weights))), np.zeros((4, len(weights)))
            nearest = np.array([np.floor(place), np.ceil(place)])
            _count_above(weights.T, self.members, *self._ties, nearest, found, room)
            return _ratio(found[0] + (found[1] - found[0]) * (place % 1), inside * (outside > 0))

        return self._once(fpr, weights, compute)

    def _totals(self, weights: Floats) -> Floats:
        """The rows and then the hits x held-out rows and then members x resamples."""

        def compute() -> Floats:
            totals = np.zeros((2, 2, len(weights)))
            _count_sides(weights.T, self.members, self.decisions, totals)
            return totals

        return self._once("totals", weights, compute)

    def _once(self, figure: object, weights: Floats, compute: Callable[[], Floats]) -> Floats:
        """Several metrics ask for the same figure on a run's shared resamples, which cannot be written to."""
        if weights.shape[1] != len(self.members):
            raise ValueError(f"there are weights for {weights.shape[1]} rows, and guesses for {len(self.members)}")
        if weights.flags.writeable or figure not in self._latest or self._latest[figure][0] is not weights:
            self._latest[figure] = weights, compute()
        return np.copy(self._latest[figure][1])

    @cached_property
    def _ties(self) -> tuple[Ints, Ints]:
        return _ties(self.scores)

    def epsilon_bound(self) -> float:
        """A lower bound on ε for one row replaced, from this one round (after Steinke, Nasr and Jagielski 2023).

        Each member is paired with a held-out row of its class, and the higher score guesses which is which. Under
        ε-DP the right guesses are at most binomial with odds e^ε, however the guesses depend on each other.
        """
        from scipy.special import betaincinv

        order = np.random.default_rng(0).permutation(len(self.members))
        places, members = _places(*self._ties)[order], self.members[order]
        labels = np.zeros(len(order)) if self.labels is None else self.labels[order]
        differences = [np.empty(0)]
        for label in np.unique(labels):
            inside, outside = places[(labels == label) & members], places[(labels == label) & ~members]
            differences.append(inside[: len(outside)] - outside[: len(inside)])
        margins = np.concatenate(differences)
        excused = int(self.excused * len(margins))
        margins = np.random.default_rng(1).permutation(margins[margins != 0])
        right = np.r_[0, np.cumsum(margins[_order(-np.abs(margins))] > 0)]
        made = np.ceil(np.array(_SUREST) * len(margins)).astype(np.int64)
        hits = right[made] - excused
        made, hits = made[hits > 0], hits[hits > 0]
        share = float(np.max(betaincinv(hits, made - hits + 1, self.error_rate / len(_SUREST)), initial=0.5))
        return float(np.log(share / (1 - share)))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


@compiled(reads="float32[:,:] uint8[:] float64[:]", writes="float64[:,:,:]")
def _count_sides(weights: Floats, members: Bools, decisions: Floats, totals: Floats) -> None:
    for row in range(len(members)):
        side, decision = members[row], decisions[row]
        for resample in range(weights.shape[1]):
            totals[0, side, resample] += weights[row, resample]
        for resample in range(weights.shape[1] * (decision != 0)):
            totals[1, side, resample] += decision * weights[row, resample]


@compiled(reads="float32[:,:] bool[:] int64[:] int64[:]", writes="float64[:] float64[:]")
def _count_wins(weights: Floats, members: Bools, order: Ints, edges: Ints, wins: Floats, below: Floats) -> None:
    """Going up the scores. A held-out row that ties with members is passed half before them and half after."""
    for tie in range(len(edges) - 1):
        alone = edges[tie + 1] - edges[tie] == 1
        for turn in range(2 if alone else 3):
            for place in range(edges[tie], edges[tie + 1]):
                row = order[place]
                if members[row] and turn == 1:
                    for resample in range(len(wins)):
                        wins[resample] += weights[row, resample] * below[resample]
                elif not members[row] and turn != 1:
                    for resample in range(len(wins)):
                        below[resample] += weights[row, resample] * (1.0 if alone else 0.5)


@compiled(reads="float32[:,:] uint8[:] int64[:] int64[:] float64[:,:]", writes="float64[:,:] float64[:,:]")
def _count_above(
    weights: Floats, members: Bools, order: Ints, edges: Ints, places: Floats, found: Floats, room: Floats
) -> None:
    """Going down the scores: how many members are expected above the held-out row at each of these places."""
    through, before = room[:2], room[2:]
    for tie in range(len(edges) - 2, -1, -1):
        for place in range(edges[tie], edges[tie + 1]):
            row = order[place]
            for resample in range(weights.shape[1]):
                through[members[row], resample] += weights[row, resample]
        unreached = 0
        for resample in range(weights.shape[1]):
            for k in range(len(places)):
                left, false = places[k, resample] - before[0, resample], through[0, resample] - before[0, resample]
                if 0 < left <= false:
                    true = through[1, resample] - before[1, resample]
                    found[k, resample] = before[1, resample] + true * left / (false + 1)
                unreached += left > false
            before[0, resample], before[1, resample] = through[0, resample], through[1, resample]
        if not unreached:
            break
