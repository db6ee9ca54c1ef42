"""The only part of MST that reads the rows: noisy counts and private choices, paid for in zero-concentrated DP."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints

Pair = tuple[int, int]


def rho_for(epsilon: float, delta: float) -> float:
    """A ρ for which ρ-zCDP implies (ε, δ)-DP (Canonne, Kamath and Steinke 2020).

    The bound holds at every Rényi order, so searching a grid of them can only err on the safe side.
    """
    excess = np.logspace(-6, 18, 4800)
    orders = 1 + excess
    return float(np.max((epsilon + (math.log(delta) + np.log1p(excess)) / excess + np.log1p(1 / excess)) / orders))


def gaussian_sigma(rho: float) -> float:
    """The noise that makes a histogram ρ-zCDP, where one row added or removed changes one count by 1."""
    return math.sqrt(0.5 / rho)


class Curator:
    """Holds the rows as cells of a public grid, and refuses to spend more than `rho` on them.

    A histogram has the stratum as its first axis.
    """

    def __init__(self, strata: Ints, count: int, rho: float, rng: Generator) -> None:
        self._strata, self._count, self._left, self._rng = strata, count, rho * (1 + 1e-9), rng
        self._codes: list[Ints] = []
        self._sizes: list[int] = []

    def add(self, codes: Ints, size: int) -> None:
        """Take in the next variable. Each row's code depends on that row and on what is public, and no more."""
        self._codes.append(codes)
        self._sizes.append(size)

    def merge(self, variable: int, groups: Ints) -> None:
        """From now on, count this variable's levels by their `groups`."""
        self._codes[variable] = groups.astype(np.int32)[self._codes[variable]]
        self._sizes[variable] = int(groups.max()) + 1

    def measure(self, variables: Sequence[int], rho: float, pooled: bool = False) -> Floats:
        """A histogram through the Gaussian mechanism; if `pooled`, of all strata together."""
        self._spend(rho)
        counts = self._histogram(variables).sum(axis=0) if pooled else self._histogram(variables)
        return counts + self._rng.normal(scale=gaussian_sigma(rho), size=counts.shape)

    def spanning_tree(
        self, pairs: Sequence[Pair], estimate: Callable[[Pair], Floats], toll: float, rho: float
    ) -> list[Pair]:
        """Kruskal's algorithm through the exponential mechanism, for the pairs that `estimate` gets most wrong.

        A pair's score is its L1 error, less `toll` for each of its cells; one row changes it by at most 1.
        """
        scores = np.empty(len(pairs))
        for number, pair in enumerate(pairs):
            counts = self._histogram(pair)
            scores[number] = np.abs(counts - estimate(pair)).sum() - toll * counts.size
        ends, part = np.array(pairs).T, np.arange(len(self._codes))
        tree = []
        for _ in range(len(part) - 1):
            joining = np.flatnonzero(part[ends[0]] != part[ends[1]])
            first, second = pairs[joining[self.choose(scores[joining], rho / (len(part) - 1))]]
            part[part == part[second]] = part[first]
            tree.append((first, second))
        return tree

    def choose(self, scores: Floats, rho: float) -> int:
        """The exponential mechanism on scores of sensitivity 1. At ε it is ε²/8-zCDP (Cesar and Rogers 2021)."""
        self._spend(rho)
        return int(np.argmax(math.sqrt(8 * rho) / 2 * scores + self._rng.gumbel(size=len(scores))))

    def _histogram(self, variables: Sequence[int]) -> Ints:
        shape = (self._count, *(self._sizes[variable] for variable in variables))
        cells = np.ravel_multi_index((self._strata, *(self._codes[variable] for variable in variables)), shape)
        return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)

    def _spend(self, rho: float) -> None:
        self._left -= rho
        if self._left < 0:
            raise RuntimeError("the privacy budget is overspent")
