"""95% intervals that allow both for the sample of rows and for the randomness of each round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pettk.base.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimate:
    """A measured value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Draws:
    """One figure in each round, and its mean over the rounds in each resample of the rows."""

    rounds: Floats
    resamples: Floats
    """Empty for a figure that cannot be resampled by row."""
    pairs: Ints
    rows: int
    """The number of independent rows behind it."""

    @classmethod
    def collect(cls, measured: Sequence[Floats] | Floats, pairs: Ints, rows: int) -> "Draws":
        """From rounds x resamples, the first resample being the table itself. NaN marks an undefined value."""
        values = np.asarray(measured, dtype=np.float64)
        defined = ~np.isnan(values[:, 1:])
        with np.errstate(invalid="ignore"):
            return cls(values[:, 0], np.where(defined, values[:, 1:], 0).sum(axis=0) / defined.sum(axis=0), pairs, rows)

    @property
    def value(self) -> float:
        """The mean of the rounds in which it is defined. One infinite round leaves none: the rest would flatter."""
        defined = self.rounds[~np.isnan(self.rounds)]
        return float(defined.mean()) if len(defined) and np.isfinite(defined).all() else math.nan

    @property
    def why_no_estimate(self) -> str:
        """The reason to give where `estimate` returns None."""
        if np.isinf(self.rounds).any():
            return "it is infinite in at least one round"
        return "it is undefined on these rows" if math.isnan(self.value) else "its interval needs two rounds or more"

    def combine(self, other: "Draws", how: Callable[[Floats, Floats], Floats]) -> "Draws":
        """A function of two figures from the same run, round by round and resample by resample."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return Draws(how(self.rounds, other.rounds), how(self.resamples, other.resamples), self.pairs, self.rows)

    def __sub__(self, other: "Draws") -> "Draws":
        return self.combine(other, np.subtract)

    def error(self) -> tuple[float, float]:
        """The standard error and its degrees of freedom (Satterthwaite).

        The variance from resampling rows is added to that from resampling pairs of rounds. The second is taken in
        closed form, since a bootstrap of four pairs is far too narrow. With one pair, its two rounds stand in.
        """
        defined = np.isfinite(self.rounds)
        rounds, pairs = self.rounds[defined], self.pairs[defined]
        sizes = np.bincount(pairs)
        means: Floats = np.bincount(pairs, rounds)[sizes > 0] / sizes[sizes > 0]
        if len(means) < 2:
            means = rounds
        resamples = self.resamples[np.isfinite(self.resamples)]
        parts = []
        if len(means) > 1:
            parts.append((float(means.var(ddof=1)) / len(means), len(means) - 1))
        if len(resamples) > 1:
            parts.append((float(resamples.var(ddof=1)), max(min(len(resamples), self.rows) - 1, 1)))
        variance = sum(part for part, _ in parts)
        if variance < 1e-20:
            return (0.0, math.inf) if parts else (math.nan, math.nan)
        return math.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)

    def estimate(self, limits: tuple[float, float] = (-math.inf, math.inf), level: float = 0.95) -> Estimate | None:
        """The mean and its interval, or None where the figure is undefined or nothing shows how it varies."""
        from scipy.special import ndtri, stdtrit

        value = self.value
        error, freedom = self.error() if math.isfinite(value) else (math.nan, math.nan)
        if math.isnan(error):
            return None
        tail = (1 + level) / 2
        quantile = float(stdtrit(freedom, tail) if error else ndtri(tail))
        low, high = value - quantile * error, value + quantile * error
        if limits == (0, 1) and len(self.resamples):
            # Near 0 or 1 a symmetric interval is too short on the inner side, and at them it has no width at all.
            spread = value * (1 - value)
            trials = self.rows if spread <= 0 else spread / error**2 if error else math.inf
            low, high = _wilson(value, trials, quantile)
        value = min(max(value, limits[0]), limits[1])
        return Estimate(value, min(max(low, limits[0]), value), max(min(high, limits[1]), value))


def _wilson(share: float, trials: float, quantile: float) -> tuple[float, float]:
    pull = quantile**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return centre - half, centre + half
