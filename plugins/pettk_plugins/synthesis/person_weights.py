"""The people behind the training rows: how few are too few, and the random weight that each one gets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Ints, Table

FEW = 5
"""A value that fewer people hold is never released, and no published number rests on fewer."""

VARIANCE = 0.5
"""Of a person's weight, at a `smoothing` of 1. It adds that many times a statistic's own sampling variance."""


@dataclass(frozen=True, eq=False)
class PersonWeights:
    """Every share and mean is taken under `weights`, as in a Bayesian bootstrap (Rubin 1981).

    So the real counts stay hidden however many rows are released, and the noise falls as the people get more.
    """

    persons: Ints
    """Each row's person, as a number from 0."""
    weights: Floats
    """For each row, its person's weight. Their mean is about 1."""
    smoothing: float

    @classmethod
    def of(cls, table: Table, smoothing: float, rng: Generator) -> "PersonWeights":
        distinct, persons = np.unique(table.persons, return_inverse=True)
        variance = VARIANCE * smoothing
        return cls(persons, rng.gamma(1 / variance, variance, len(distinct))[persons] + 1e-9, smoothing)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._rows_held))

    @cached_property
    def _rows_held(self) -> Ints:
        return np.bincount(self.persons)

    @property
    def inflation(self) -> float:
        """The variance of a weighted mean, as a multiple of that of a plain one."""
        return 1 + VARIANCE * self.smoothing

    @cached_property
    def mass(self) -> Floats:
        """Each row's share of its person, so that a sum over rows counts people."""
        return 1 / self._rows_held[self.persons]

    def take(self, rows: Ints | Bools) -> "PersonWeights":
        return PersonWeights(self.persons[rows], self.weights[rows], self.smoothing)

    def shares(self, codes: Ints, levels: int) -> Floats:
        """The weighted share of the rows that have each code."""
        totals = np.bincount(codes, self.weights, levels)
        return totals / totals.sum()

    def holders(self, codes: Ints) -> Ints:
        """How many people have each code in at least one of their rows."""
        if len(self) == len(codes):
            return np.bincount(codes)
        span = len(self._rows_held)
        pairs = np.sort(codes * span + self.persons)
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // span)
