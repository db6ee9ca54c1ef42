"""A smooth distribution for a column's numbers, drawn through a few knots that are each a mean over several people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pettk.api import Bools, Floats
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights

_MOST_SLICES = 96
_FIRST_KNOTS = (0.0, 0.12, 0.5, 0.88, 1.0)
"""The shares of the rows near which a column always has a knot."""
_LONGEST_CUT = 0.12
_TOLERANCE = 2.5
"""How many standard errors the curve may miss a slice by, before that slice becomes a knot."""
_TAIL = 0.85
_LONG, _STILL_LONG = 0.7, 0.4
"""A tail is long if its logarithm rises by this much for each unit of normal score, as a lognormal's does by its σ;
and by the second figure in its outer half. One that flattens out may have a limit, which a curve would pass."""
_CONVEX = 1.4
_FEWEST_FOR_A_TAIL = 60
"""People, at the worth that their random weights leave them. Among fewer, those weights decide the tail's slope."""
_LIMITS = (1.0, 100.0)
"""Values that stay below one of these may be shares or percentages, so their tail does too."""


@dataclass(frozen=True)
class Tail:
    """A lognormal curve that carries on a long tail, in which a few people hold much of the total.

    It is fitted without the outermost people, so its values are not theirs, and may lie beyond theirs.
    """

    start: float
    """The share of the values that lie before it."""
    level: float
    slope: float
    last: float
    """The outermost share of the curve, which is pulled in."""

    @classmethod
    def fit(cls, shares: Floats, means: Floats, end: float, people: int, masses: Sequence[float]) -> "Tail | None":
        """For the upper end of these slices, of which the release may show those up to the share `end`."""
        # The outermost slice has lost its extremes.
        used = np.flatnonzero((shares[:-1] >= _TAIL) & (means[:-1] > 0))
        if len(used) < 3 or means[np.searchsorted(shares, _TAIL) - 1] <= 0:
            return None
        scores, logs, say = ndtri(shares[used]), np.log(means[used]), np.sqrt(np.sqrt(1 - shares[used]))
        slope, level = np.polyfit(scores, logs, 1, w=say)
        half, outermost, middle = len(used) // 2, ndtri(shares[-1]), np.interp(0.5, shares, means)
        onward = (math.log(means[-1]) - logs[half]) / (outermost - scores[half])
        # Near 0 any tail is steep in logarithms, so it must also outrun a normal one.
        bends = (means[-1] - middle) / outermost > _CONVEX * (means[used[0]] - middle) / scores[0]
        if slope < _LONG or onward < _STILL_LONG or not bends:
            return None
        start, last = max(min(2 * end - 1, shares[used[-1]]), _TAIL), 0.2 / people
        for limit in (limit for limit in (*_LIMITS, *masses) if means[-1] <= limit):
            last = max(last, 2 * ndtr((level - math.log(limit)) / slope))
        return cls(start, level, slope, last) if last < 1 - start else None

    def values(self, shares: Floats) -> Floats:
        """The outermost are spread over the inner half of the `last` share, so that they do not pile up."""
        beyond = np.maximum(1 - shares, (self.last + 1 - shares) / 2)
        return np.exp(self.level - self.slope * ndtri(beyond))


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Values as a piecewise linear function of their normal score. It ends inside the real range, or in a `Tail`."""

    scores: Floats
    knots: Floats
    logarithmic: bool
    """Whether the knots are logarithms of values, which suits a long upper tail."""
    ends: tuple[float, float]
    """The shares between which values are drawn. A release's extremes would otherwise give the outer knots away."""
    tails: tuple[Tail | None, Tail | None] = (None, None)
    """Of the values' negatives, and of the values."""

    @classmethod
    def fit(
        cls, values: Floats, step: float, weighting: PersonWeights, rng: Generator, masses: Sequence[float] = ()
    ) -> "Quantiles":
        """`values` are those of at least `FEW` people, and are multiples of `step` unless that is 0.

        A tail stops at any of the column's point `masses` that lies beyond it, which may be a top code.
        """
        shares, means = _slices(values + step * rng.uniform(-0.499, 0.499, len(values)), weighting, rng)
        scores, people = ndtri(shares), len(weighting) / weighting.inflation
        logarithmic = bool(means[0] > 0 and _bend(scores, np.log(means)) < _bend(scores, means))
        knots = np.log(means) if logarithmic else means
        kept = _needed(shares, knots, _TOLERANCE / people**0.5)
        tails = np.array([shares[0], 1 - shares[-1]])
        tails = np.maximum(tails, np.minimum(tails * (1 + weighting.smoothing * rng.exponential(size=2)), _LONGEST_CUT))
        lower = upper = None
        if people >= _FEWEST_FOR_A_TAIL:
            lower = Tail.fit(1 - shares[::-1], -means[::-1], 1 - tails[0], len(weighting), [-mass for mass in masses])
            upper = Tail.fit(shares, means, 1 - tails[1], len(weighting), masses)
        if not logarithmic:
            # Between few knots, a straight line would lie far above a long tail, and raise its total.
            kept |= (upper is not None) & (shares > 0.5) & _spaced(scores)
            kept |= (lower is not None) & (shares < 0.5) & _spaced(scores)
        return cls(scores[kept], knots[kept], logarithmic, (tails[0], max(1 - tails[1], tails[0])), (lower, upper))

    def draw(self, count: int, rng: Generator) -> Floats:
        # The rows beyond an end are spread just inside it, so that they do not pile up on it.
        low, high = self.ends
        inner = min(2 * low, (low + high) / 2), max(2 * high - 1, (low + high) / 2)
        shares = np.interp(drawn := rng.random(count), [0, *inner, 1], [low, *inner, high])
        values = np.interp(ndtri(shares), self.scores, self.knots)
        values = np.exp(values) if self.logarithmic else values
        for tail, sign, own in zip(self.tails, (-1, 1), (1 - drawn, drawn), strict=True):
            if tail is not None:
                values[own > tail.start] = sign * tail.values(own[own > tail.start])
        return values


def _spaced(scores: Floats) -> Bools:
    """The first of these rising scores in each half of a unit."""
    return np.diff(np.floor(2 * scores), prepend=-np.inf) > 0


def _slices(values: Floats, weighting: PersonWeights, rng: Generator) -> tuple[Floats, Floats]:
    """The sorted values in slices of at least `FEW` people, finest in the tails: each one's middle share and mean."""
    order = np.argsort(values)
    values, mass, weights = values[order], weighting.mass[order], weighting.weights[order]
    people = round(mass.sum())
    place = np.cumsum(mass) - mass / 2
    # One outlier would carry the mean of an outer slice with it.
    pulled_in = min(people // FEW, 2)
    values = values.clip(*values[np.searchsorted(place, [pulled_in, people - pulled_in]) - np.array([0, 1])])
    units = people // FEW
    reach = -ndtri(0.5 / units)
    edges = np.unique(np.rint(ndtr(np.linspace(-reach, reach, _MOST_SLICES)) * units).clip(1, units))
    slices = np.searchsorted(edges * people / units, place)
    # A slice's mean gives its people nearly equal say, but not so equal that a sum of real values could be matched.
    say = mass * rng.uniform(0.5, 1.5, len(values))
    means = np.bincount(slices, say * values) / np.bincount(slices, say)
    totals = np.bincount(slices, weights) / weights.sum()
    return (np.cumsum(totals) - totals / 2).clip(0.5 / people, 1 - 0.5 / people), np.maximum.accumulate(means)


def _bend(scores: Floats, knots: Floats) -> float:
    """How far the knots are from a straight line in the scores."""
    return 1 - float(np.corrcoef(scores, knots)[0, 1]) if np.ptp(knots) > 0 and np.ptp(scores) > 0 else 0.0


def _needed(shares: Floats, knots: Floats, tolerance: float) -> Bools:
    """The first knots, and then each that the curve through those misses by more than chance explains."""
    kept = np.zeros(len(knots), dtype=bool)
    kept[np.abs(shares - np.array(_FIRST_KNOTS)[:, None]).argmin(axis=1)] = kept[[0, -1]] = True
    while True:
        drawn = ndtr(np.interp(knots, knots[kept], ndtri(shares[kept])))
        below = np.maximum.accumulate(np.where(kept, shares, 0))
        above = np.minimum.accumulate(np.where(kept, shares, 1)[::-1])[::-1]
        # Between two knots, an empirical distribution function varies as a Brownian bridge does.
        spread = np.sqrt((shares - below) * (above - shares) / (above - below + 1e-12))
        misses = np.where(kept, 0, np.abs(drawn - shares) / (spread + tolerance / 2))
        if misses.max() <= tolerance:
            return kept
        kept[misses.argmax()] = True
