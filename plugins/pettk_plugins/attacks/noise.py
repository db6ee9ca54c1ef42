"""The likelihood of a released row, if it is a real row with differentially private noise in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pettk.api import Floats, Ints, Table

_MOST_COLUMNS = 48
"""With more, each cell's noise is so wide that its shape hardly matters."""
_WIDER = 1.1
"""A release is taken to be noisy if its numbers typically have this many times the real variance."""
_BUDGETS = np.geomspace(0.25, 64, 17, dtype=np.float32)
_SAMPLE = 64


@dataclass(frozen=True, eq=False)
class Noise:
    """Laplace noise on each number in proportion to its range, and randomized response on each category and label.

    All cells have the same ε, so the negative log likelihood is ε times Gower's distance.
    """

    numbers: tuple[Floats, Floats]
    """Columns x rows, real and released, in units of each column's range."""
    codes: tuple[Ints, Ints]
    epsilon: float = 1.0

    @classmethod
    def fit(cls, real: Table, release: Table, columns: Sequence[int]) -> Self | None:
        """With the ε that makes the release likeliest, or None if the release shows no sign of such noise."""
        if release.generalized or len(columns) > _MOST_COLUMNS:
            return None
        first, second = (table.values[:, columns].T for table in (real, release))
        low, high = np.fmin.reduce(first, axis=1, keepdims=True), np.fmax.reduce(first, axis=1, keepdims=True)
        numeric = real.numeric[columns]
        noised = numeric & (high > low)[:, 0] & ~np.isnan(second).all(axis=1)
        own, shown = (((part[noised] - low[noised]) / (high - low)[noised]).astype("f4") for part in (first, second))
        if not len(own) or np.median(np.nanvar(shown, axis=1) / np.nanvar(own, axis=1)) < _WIDER:
            return None
        gapped = numeric & np.isnan(first).any(axis=1)
        codes = [
            np.vstack([np.nan_to_num(part[~numeric], nan=-2), np.isnan(part[gapped]), table.labels]).astype(np.int32)
            for part, table in ((first, real), (second, release))
        ]
        noise = cls((np.nan_to_num(own, nan=0.5), shown), (codes[0], codes[1]))
        sample = np.arange(min(_SAMPLE, len(release)))
        distances = noise.costs(sample, np.arange(len(real)))
        least = distances.min(axis=1, keepdims=True)
        distances -= least
        others = np.array([len(np.unique(column)) - 1 for column in codes[0]])
        present = (~np.isnan(shown[:, sample])).sum(axis=0).mean()

        def likelihood(epsilon: float) -> float:
            fit = np.log(np.exp(np.maximum(-epsilon * distances, -40)).sum(axis=1)) - epsilon * least[:, 0]
            return float(fit.mean() + present * np.log(epsilon) - np.log1p(others * np.exp(-epsilon)).sum())

        return replace(noise, epsilon=float(max(_BUDGETS, key=likelihood)))

    def costs(self, released: Ints, real: Ints) -> Floats:
        """Released x real rows: the negative log likelihood, less a constant."""
        changed = np.zeros((len(released), len(real)), dtype=np.uint8)
        for own, shown in zip(*self.codes, strict=True):
            changed += shown[released, None] != own[real]
        costs, gap = changed.astype(np.float32), np.empty(changed.shape, dtype=np.float32)
        for own, shown in zip(*self.numbers, strict=True):
            np.abs(np.subtract(shown[released, None], own[real], out=gap), out=gap)
            gap[np.isnan(shown[released])] = 0
            costs += gap
        costs *= self.epsilon
        return costs
