"""A smooth distribution for a column's numbers, drawn through a few knots that are each a mean over several people."""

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


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Values as a piecewise linear function of their normal score, which ends inside the real range."""

    scores: Floats
    knots: Floats
    logarithmic: bool
    """Whether the knots are logarithms of values, which suits a long upper tail."""
    ends: tuple[float, float]
    """The shares between which values are drawn. A release's extremes would otherwise give the outer knots away."""

    @classmethod
    def fit(cls, values: Floats, step: float, weighting: PersonWeights, rng: Generator) -> "Quantiles":
        """`values` are those of at least `FEW` people, and are multiples of `step` unless that is 0."""
        shares, means = _slices(values + step * rng.uniform(-0.499, 0.499, len(values)), weighting, rng)
        scores, people = ndtri(shares), len(weighting) / weighting.inflation
        logarithmic = bool(means[0] > 0 and _bend(scores, np.log(means)) < _bend(scores, means))
        knots = np.log(means) if logarithmic else means
        kept = _needed(shares, knots, _TOLERANCE / people**0.5)
        tails = np.array([shares[0], 1 - shares[-1]])
        tails = np.maximum(tails, np.minimum(tails * (1 + weighting.smoothing * rng.exponential(size=2)), _LONGEST_CUT))
        return cls(scores[kept], knots[kept], logarithmic, (tails[0], max(1 - tails[1], tails[0])))

    def draw(self, count: int, rng: Generator) -> Floats:
        # The rows beyond an end are spread just inside it, so that they do not pile up on it.
        low, high = self.ends
        inner = min(2 * low, (low + high) / 2), max(2 * high - 1, (low + high) / 2)
        shares = np.interp(rng.random(count), [0, *inner, 1], [low, *inner, high])
        values = np.interp(ndtri(shares), self.scores, self.knots)
        return np.exp(values) if self.logarithmic else values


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
