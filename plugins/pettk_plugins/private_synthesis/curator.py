"""The only code that reads the rows: noisy counts and private choices, paid for in zero-concentrated DP (zCDP)."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints
from pettk_kernels.exact import discrete_gaussian, exponential_choice

Marginal = tuple[int, ...]
"""The variables that are counted together, in rising order."""

_SLACK = 1e-9
"""The share of the budget that is held back to cover the rounding of its sums."""
_MOST_SIGMA = 2**30
_MOST_CACHED = 4096
_PARTS = 16
"""A score is a whole number of these parts of a row."""


class Curator:
    """Holds the rows, and refuses to spend more than `rho` on them.

    Neighbouring tables differ by up to `contribution` rows, all added or all removed.
    """

    def __init__(self, variables: Sequence[Floats | Ints], contribution: int, rho: float, rng: Generator) -> None:
        self._variables, self._contribution, self._rng = variables, contribution, rng
        self._codes = [np.zeros(len(values), dtype=np.uint8) for values in variables]
        self._sizes = [1] * len(variables)
        self._histograms: dict[Marginal, Ints] = {}
        self._slack = rho * _SLACK
        self.left = rho - 2 * self._slack
        """The budget that is not yet spent."""

    def sigma(self, rho: float) -> float:
        """The deviation of the noise in a histogram that costs `rho`."""
        return self._contribution * math.sqrt(0.5 / rho)

    def recode(self, variable: int, encode: Callable[[Floats], Ints], size: int) -> None:
        """From now on, count this variable by these codes. A value's code must depend on no other row."""
        codes = encode(self._variables[variable].astype(np.float64))
        self._codes[variable], self._sizes[variable] = codes.astype(np.min_scalar_type(size)), size
        self._histograms.clear()

    def measure(self, marginal: Marginal, rho: float) -> Floats:
        """A histogram through the discrete Gaussian mechanism."""
        self._spend(rho)
        counts, sigma = self._histogram(marginal), self.sigma(rho)
        if sigma >= _MOST_SIGMA:
            counts, sigma = np.zeros_like(counts), _MOST_SIGMA  # No count would show through, so none is used.
        return counts + discrete_gaussian(sigma, counts.shape, self._rng)

    def contest(self, estimates: Iterable[tuple[Marginal, Floats]], tolls: Floats, weights: Ints) -> "Contest":
        """Score each marginal: its weight x (the L1 error of its estimate, less its toll)."""
        errors = [
            np.abs(_PARTS * self._histogram(marginal) - np.rint(_PARTS * estimate).astype(np.int64)).sum()
            for marginal, estimate in estimates
        ]
        scores = weights * (np.array(errors, dtype=np.int64) - np.rint(_PARTS * tolls).astype(np.int64))
        return Contest(self, scores, _PARTS * self._contribution * int(weights.max()))

    def _histogram(self, marginal: Marginal) -> Ints:
        if marginal in self._histograms:
            return self._histograms[marginal]
        counts = histogram(self._codes, self._sizes, marginal)
        if counts.size <= _MOST_CACHED:
            self._histograms[marginal] = counts
        return counts

    def _spend(self, rho: float) -> None:
        self.left -= rho
        if self.left < -self._slack:
            raise RuntimeError("the privacy budget is overspent")


class Contest:
    """Secret scores, from which the exponential mechanism picks winners at the curator's cost."""

    def __init__(self, curator: Curator, scores: Ints, sensitivity: int) -> None:
        self._curator, self._scores, self._sensitivity = curator, scores, sensitivity

    def choose(self, entrants: Ints, rho: float) -> int:
        """One of the `entrants`. At ε, the exponential mechanism is ε²/8-zCDP (Cesar and Rogers 2021)."""
        self._curator._spend(rho)
        rate = Fraction(math.sqrt(8 * rho)) / (2 * self._sensitivity)
        return int(entrants[exponential_choice(self._scores[entrants], rate, self._curator._rng)])


def histogram(codes: Sequence[Ints], sizes: Sequence[int], marginal: Marginal) -> Ints:
    """The number of rows in each cell of a marginal, from each variable's codes."""
    shape = [sizes[variable] for variable in marginal]
    return np.bincount(cells_of(codes, sizes, marginal), minlength=math.prod(shape)).reshape(shape)


def cells_of(codes: Sequence[Ints], sizes: Sequence[int], marginal: Marginal) -> Ints:
    """Each row's cell in the flattened marginal."""
    cells = np.zeros(len(codes[0]), dtype=np.int32)
    for variable in marginal:
        cells *= sizes[variable]
        cells += codes[variable]
    return cells
