"""Private bins for a numeric column: count the rows, cut finer where they lie, and count again.

Every cut comes from the column's scale and from earlier noisy counts.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints
from pettk_plugins.private_synthesis.counts import TINY, nearest_counts
from pettk_plugins.private_synthesis.curator import Curator
from pettk_plugins.private_synthesis.scale import Scale

SHORT = 16
"""A scale of up to this many ticks, such as a rating, always has a bin for each."""
_MOST_PIECES = 32
_FINEST_SHARE = 1 / 200
_FEW_ROWS = 4.0
"""However small the noise is, bins are cut as if it were this large, so that none closes in on a single row."""
_SPREADS = np.array([[0.1], [0.3], [1.0]])
_ODDS = np.array([[0.3], [0.35], [0.25], [0.1]])
"""A piece of a bin is expected to miss its share by one of `_SPREADS` or, least often, to hold a pile of rows."""


@dataclass(frozen=True, eq=False)
class Bins:
    """Bin i holds about `counts[i]` rows, from tick `edges[i]` up to but not including `edges[i + 1]`."""

    scale: Scale
    edges: Ints
    counts: Floats
    variances: Floats

    @classmethod
    def measure(cls, curator: Curator, variable: int, scale: Scale, rows: float, rho: float) -> "Bins":
        signal = rows / max(curator.sigma(rho), _FEW_ROWS)
        if scale.length <= max(SHORT, min(signal / 4, 128)):
            edges: Ints = np.arange(scale.first, scale.last + 2 + scale.nullable)
            counts = nearest_counts(_count(curator, variable, scale, edges, rho), rows)
            return cls(scale, edges, counts, np.full(len(counts), curator.sigma(rho) ** 2))
        levels = 2 if scale.length <= 128 else 2 + (signal > 50) + (signal > 150)
        sigma = curator.sigma(rho / levels)
        edges = np.array([scale.first, scale.last + 1, scale.last + 2][: 2 + scale.nullable])
        counts = rows * np.array([0.9, 0.1] if scale.nullable else [1.0])
        bins = cls(scale, edges, counts, np.array([0, rows**2 / 4])[: len(counts)])
        for level in range(levels):
            edges = bins._cuts(max(sigma, _FEW_ROWS), first=level == 0)
            bins = bins._refined(edges, _count(curator, variable, scale, edges, rho / levels), sigma)
            bins = bins._without_sparse(1.5 * max(sigma, _FEW_ROWS))
        return bins

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.edges)

    def locate(self, ticks: Ints) -> Ints:
        return np.searchsorted(self.edges, ticks, side="right") - 1

    def draw(self, bins: Ints, rng: Generator) -> Ints:
        """A tick from each of these bins."""
        offsets = _quantile(rng.random(len(bins)), self._tilts[bins]) * self.widths[bins]
        return self.edges[bins] + np.minimum(offsets.astype(np.int64), self.widths[bins] - 1)

    @cached_property
    def _tilts(self) -> Floats:
        """How many times its mean density each bin has at its low end.

        A bin beside a far denser one is taken for that one's tail. A single tick is a point mass and has no tail.
        """
        spread = np.flatnonzero(self.widths > 1)
        densities = self.counts[spread] / self.widths[spread]
        rises = densities[1:] / densities[:-1]
        tilts = np.ones(len(self.counts))
        tilts[spread[1:]] *= np.maximum(0.5 / rises, 1)
        tilts[spread[:-1]] /= np.maximum(0.5 * rises, 1)
        return tilts

    def _cuts(self, sigma: float, *, first: bool) -> Ints:
        """The present edges, and more within each bin that has the rows for them."""
        scale, piece = self.scale, max(sigma * (4 if first else 2), self.counts.sum() * _FINEST_SHARE)
        cuts = [self.edges, np.array([scale.first + 1, scale.last])]
        for i in np.flatnonzero((self.widths > 1) & (first | (self.counts > 3 * sigma))):
            low, high, width = int(self.edges[i]), int(self.edges[i + 1]), int(self.widths[i])
            pieces = int(np.clip(self.counts[i] / piece, 2, _MOST_PIECES))
            inside = [*(low + np.rint(width * _quantile(np.arange(1, pieces) / pieces, self._tilts[i])))]
            # Skewed values crowd towards a bound or towards zero, and piles lie on round numbers.
            steps = np.array([16]) if first else np.array([8, 64, 512])
            for anchor in {scale.first, scale.last, 0}:
                if low - 1 <= anchor <= high:
                    inside += [*(anchor + width // steps), *(anchor - width // steps)]
            if low <= 0 < high or not first:
                roundest = _roundest(low, high)
                inside += [roundest, roundest + 1]
            if not (first or scale.places) and high >= 1000:
                nines = 10 ** (len(str(high)) - 1) - 1  # Codes such as 999 and 99999.
                inside += [nines, nines + 1]
            cuts.append(np.clip(inside, low, high).astype(np.int64))
        return np.unique(np.concatenate(cuts))

    def _refined(self, edges: Ints, noisy: Floats, sigma: float) -> "Bins":
        """The posterior counts in finer bins, where the prior spreads each present bin over its pieces."""
        parents = self.locate(edges[:-1])
        low, high = ((ends - self.edges[parents]) / self.widths[parents] for ends in (edges[:-1], edges[1:]))
        shares = _quantile(high, 1 / self._tilts[parents]) - _quantile(low, 1 / self._tilts[parents])
        prior, split = self.counts[parents] * shares, np.bincount(parents)[parents] > 1
        doubts = np.vstack([_SPREADS * prior, self.counts[parents] / 2]) ** 2 * split + self.variances[parents] * shares
        surprise = (noisy - prior) ** 2 / (doubts + sigma**2) + np.log(doubts + sigma**2)
        likelihoods, odds = np.exp((surprise.min(axis=0) - surprise) / 2), _ODDS
        for _ in range(5):
            weights = odds * likelihoods / (odds * likelihoods).sum(axis=0)
            odds = weights[:, split].sum(axis=1, keepdims=True) + 8 * _ODDS
        gains = doubts / (doubts + sigma**2)
        means = prior + gains * (noisy - prior)
        mean = (weights * means).sum(axis=0)
        variances = (weights * (gains * sigma**2 + (means - mean) ** 2)).sum(axis=0) + TINY
        # What the total is short of or over goes to the bins that are least certain.
        mean = np.maximum(mean, 0.01 * np.minimum(prior, sigma))
        mean = np.maximum(mean + (self.counts.sum() - mean.sum()) * variances / variances.sum(), 0.1 * mean) + TINY
        return Bins(self.scale, edges, mean * self.counts.sum() / mean.sum(), variances)

    def _without_sparse(self, least: float) -> "Bins":
        """With each run of bins under `least` rows joined, so that an empty stretch carries one bin's noise."""
        starts, scale = self.edges[:-1], self.scale
        sparse = (self.counts < least) & (starts > scale.first) & (starts < scale.last)
        return self._joined(np.flatnonzero(~(sparse & np.append(False, sparse[:-1]))))

    def _joined(self, starts: Ints) -> "Bins":
        counts, variances = (np.add.reduceat(values, starts) for values in (self.counts, self.variances))
        return replace(self, edges=np.append(self.edges[starts], self.edges[-1]), counts=counts, variances=variances)


def _count(curator: Curator, variable: int, scale: Scale, edges: Ints, rho: float) -> Floats:
    curator.recode(variable, lambda values: np.searchsorted(edges, scale.ticks(values), "right") - 1, len(edges) - 1)
    return curator.measure((variable,), rho)


def _quantile(shares: Floats, tilts: Floats) -> Floats:
    """Quantiles on [0, 1] of a density that starts at `tilts` and falls as an inverse square. 1 / tilt inverts it."""
    return shares / (shares + tilts * (1 - shares))


def _roundest(low: int, high: int) -> int:
    """A tick from `low` up to `high` that ends in the most zeros."""
    if low <= 0 < high:
        return 0
    return next(tick for power in range(15, -1, -1) if (tick := -(-low // 10**power) * 10**power) < high)
