"""The private queries from which domains are found, and their accounting in zero-concentrated DP (zCDP).

Each query reads one row of each person. Its cost may depend on earlier answers, since the sum has a fixed limit
(Feldman and Zrnic 2021). All draws are exact, so no floating-point artefact can reach an answer.
"""

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints
from pettk_kernels.exact import discrete_gaussian, exponential_choice

_SLACK = 1e-9
"""The share of a budget that is held back to cover the rounding of its sums."""
_PARTS = 16
"""A score is a whole number of these parts of a person."""
_MOST_NOISE = 2.0**30
_LEAST_NOISE = 0.25


class Queries:
    """Answers with noise, and refuses to spend more than `rho`.

    If `replaced`, a neighbour has one person's row replaced, which takes from one count and adds to another.
    Otherwise it has one added or removed.
    """

    def __init__(self, rho: float, chance: float, rng: Generator, *, replaced: bool) -> None:
        self._moved, self._chance, self._slack, self.rng = 1 + replaced, chance, rho * _SLACK, rng
        self.left = rho - 2 * self._slack

    def sigma(self, rho: float) -> float:
        """The deviation of the noise in a histogram that costs `rho`."""
        return max(math.sqrt(self._moved / (2 * rho)), _LEAST_NOISE)

    def scale(self, rho: float) -> float:
        """The lead in score that makes a candidate e times as likely, in a choice that costs `rho`."""
        return max(self._moved / math.sqrt(8 * rho), _LEAST_NOISE)

    def threshold(self, rho: float) -> int:
        """A noisy count that one person's reaches with no more than the `chance` given at the start.

        A discrete Gaussian reaches m no more often than a continuous one reaches m - 1 (Canonne, Kamath and Steinke
        2020).
        """
        return math.ceil(2 - self.sigma(rho) * NormalDist().inv_cdf(self._chance))

    def histogram(self, counts: Ints, rho: float) -> Floats:
        """Counts with discrete Gaussian noise. No one may be in two of them."""
        self._spend(rho)
        if self.sigma(rho) >= _MOST_NOISE:
            return np.zeros(len(counts))  # No count would show through, so none is used.
        return counts + discrete_gaussian(self.sigma(rho), counts.shape, self.rng)

    def choose(self, counts: Ints, tolls: Floats, rho: float) -> int:
        """A candidate with many people and a low toll, by the exponential mechanism. The tolls must be public.

        A person adds 0 or 1 to each count. So the change in the scores spans 1, or 2 if they are replaced, and the
        choice is (span / scale)² / 8-zCDP (Cesar and Rogers 2021).
        """
        self._spend(rho)
        scale = self.scale(rho)
        if scale >= _MOST_NOISE:
            return int(np.argmin(tolls))
        scores = _PARTS * counts - np.rint(_PARTS * tolls).astype(np.int64)
        return exponential_choice(scores, 1 / (_PARTS * Fraction(scale)), self.rng)

    def _spend(self, rho: float) -> None:
        self.left -= rho
        if self.left < -self._slack:
            raise RuntimeError("the privacy budget is overspent")


def alarm(count: int, quiet: float, loud: float, delta: float, rng: Generator) -> bool:
    """A test of whether `count`, which one person changes by at most 1, is above 0. At 0 it never sounds.

    Each step of the count lowers the chance of silence by a factor of at most exp(`quiet`), and raises that of an
    alarm by a factor of at most exp(`loud`), each give or take `delta`. Half of that covers the rounding of floats.
    """
    chance, rise, fall = 0.0, math.exp(min(loud, 5)), math.exp(-min(quiet, 5))
    for _ in range(count):
        if (chance := min(rise * chance + delta / 2, 1 - fall * (1 - chance))) > 1 - 1e-4:
            break
    return bool(rng.random() < chance)
