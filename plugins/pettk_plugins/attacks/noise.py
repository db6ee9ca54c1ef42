"""The likelihood of a released row, if it is a real row with noise in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pettk.api import Floats, Ints, Table, compiled
from pettk_plugins.attacks.kernels import to_kernels
from pettk_plugins.attacks.searching import Runs, every_pair

_MOST_COLUMNS = 48
"""With more, each cell's noise is so wide that its shape hardly matters."""
_WIDER = 1.1
"""A release is taken to be noisy if its numbers typically have this many times the real variance."""
_BUDGETS = np.geomspace(0.25, 64, 17, dtype=np.float32)
_SHARES = np.linspace(0.1, 0.9, 9)
_MOST_LEVELS = 12
"""A column of numbers with no more values than this may have been treated as categories."""
_SAMPLE = 64


@dataclass(frozen=True, eq=False)
class Noise:
    """Laplace noise on each number in proportion to its range, and randomized response on each category and label.

    All cells have the same ε, so the negative log likelihood is ε times Gower's distance.
    """

    numbers: tuple[Floats, Floats]
    """Columns x rows, real and released, in units of each column's range."""
    codes: tuple[Floats, Floats]
    prices: Floats
    """Columns x released rows: what it costs, in units of ε, to differ from that category."""
    epsilon: float = 1.0

    @classmethod
    def fit(cls, real: Table, release: Table, columns: Sequence[int]) -> Self | None:
        """With the ε that makes the release likeliest, or None if the release shows no sign of such noise."""
        if release.generalized or len(columns) > _MOST_COLUMNS:
            return None
        first, second = (table.values.T[list(columns)] for table in (real, release))
        low, high = np.fmin.reduce(first, axis=1, keepdims=True), np.fmax.reduce(first, axis=1, keepdims=True)
        numeric = real.numeric[columns]
        noised = numeric & (high > low)[:, 0] & ~np.isnan(second).all(axis=1)
        own, shown = (((part[noised] - low[noised]) / (high - low)[noised]).astype("f4") for part in (first, second))
        if not len(own) or np.median(np.nanvar(shown, axis=1) / np.nanvar(own, axis=1)) < _WIDER:
            return None
        gapped = numeric & np.isnan(first).any(axis=1)
        codes = [
            np.vstack([np.fmax(part[~numeric], -2), np.isnan(part[gapped]), table.labels], dtype=np.float32)
            for part, table in ((first, real), (second, release))
        ]
        noise = cls((np.nan_to_num(own, nan=0.5), shown), (codes[0], codes[1]), np.ones_like(codes[1]))
        sample = min(_SAMPLE, len(release))
        runs, ones = every_pair(sample, len(real)), np.ones(len(real), dtype=np.float32)
        distances = noise.costs(runs, np.empty(sample * len(real), dtype=np.float32))
        others = np.array([len(np.unique(column)) - 1 for column in codes[0]])
        present = (~np.isnan(shown[:, :sample])).sum(axis=0).mean()

        def likelihood(epsilon: float) -> float:
            least, totals = to_kernels(runs, np.float32(epsilon) * distances, ones)
            fit = np.log(totals) - least
            return float(fit.mean() + present * np.log(epsilon) - np.log1p(others * np.exp(-epsilon)).sum())

        return replace(noise, epsilon=float(max(_BUDGETS, key=likelihood)))

    @classmethod
    def redrawn(cls, real: Table, release: Table, columns: Sequence[int]) -> "Noise | None":
        """For a table of categories alone: the likeliest share of its cells was drawn anew from their columns (PRAM).

        A rare category is then seldom drawn by chance, so it counts for more than a common one.
        """
        if release.generalized or len(columns) > _MOST_COLUMNS:
            return None
        if any(real.numeric[j] and len(np.unique(real.values[:, j])) > _MOST_LEVELS for j in columns):
            return None
        own, shown = (
            np.nan_to_num(np.vstack([table.values.T[list(columns)], table.labels], dtype=np.float32), nan=-np.inf)
            for table in (real, release)
        )
        holders = [
            np.searchsorted(a, b, "right") - np.searchsorted(a, b) for a, b in zip(np.sort(own), shown, strict=True)
        ]
        usual, sample = (np.array(holders) + 0.5) / len(real), min(_SAMPLE, len(release))
        runs, ones = every_pair(sample, len(real)), np.ones(len(real), dtype=np.float32)

        def at(share: Floats) -> "Noise":
            prices = np.log1p((1 - share) / (share * usual)).astype(np.float32)
            return cls((own[:0], shown[:0]), (own, shown), prices)

        def likelihood(share: Floats) -> float:
            least, totals = to_kernels(runs, at(share).costs(runs, np.empty(sample * len(real), np.float32)), ones)
            return float((np.log(totals) - least + np.log(1 - share + share * usual[:, :sample]).sum(axis=0)).mean())

        # The label is the last column, and is often left as it is.
        tried = [np.c_[[share] * len(columns) + [label]] for share in _SHARES for label in (share, 0.01)]
        return at(max(tried, key=likelihood))

    def among(self, rows: Ints) -> Self:
        """With these real rows."""
        numbers, codes = ((own.take(rows, axis=1), shown) for own, shown in (self.numbers, self.codes))
        return replace(self, numbers=numbers, codes=codes)

    def costs(self, runs: Runs, out: Floats) -> Floats:
        """For runs of a released row and real ones: the negative log likelihood, less a constant."""
        _gower(runs, *self.numbers, *self.codes, self.prices, self.epsilon, out)
        return out


@compiled(
    reads="uint64[:,:] float32[:,:] float32[:,:] float32[:,:] float32[:,:] float32[:,:] float32", writes="float32[:]"
)
def _gower(
    runs: Runs,
    numbers: Floats,
    shown_numbers: Floats,
    codes: Floats,
    shown_codes: Floats,
    prices: Floats,
    scale: float,
    costs: Floats,
) -> None:
    """Gower's distance times `scale`. A missing released number adds nothing."""
    for run in range(len(runs)):
        query, first, size, start = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for i in range(size):
            costs[start + i] = 0
        for j in range(len(codes)):
            code, price = shown_codes[j, query], scale * prices[j, query]
            for i in range(size):
                costs[start + i] += price if codes[j, first + i] != code else np.float32(0)
        for j in range(len(numbers)):
            number = shown_numbers[j, query]
            if number == number:
                for i in range(size):
                    costs[start + i] += scale * abs(numbers[j, first + i] - number)
