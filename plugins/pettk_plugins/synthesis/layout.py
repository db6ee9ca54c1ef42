"""Tables to the numbers and categories that a GAN learns, and a GAN's output back to rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from pettk.api import Floats, Ints, Table
from pettk_plugins.synthesis.marginal import Marginal
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.quotas import assign, ranks

_LARGE_MASS = 0.1
"""A point mass with this share of the rows is a level of its own. Smaller ones are placed by rank, like any number."""


@dataclass(frozen=True, eq=False)
class Coding:
    """A column as one of `levels` or else, if it has other `numbers`, as a last level and a number."""

    marginal: Marginal
    levels: Floats

    @classmethod
    def of(cls, marginal: Marginal) -> "Coding":
        own = (marginal.rest is None) | np.isnan(marginal.kept) | (marginal.shares[:-1] >= _LARGE_MASS)
        return cls(marginal, marginal.kept[own])

    @property
    def numbers(self) -> bool:
        return self.marginal.rest is not None

    @property
    def size(self) -> int:
        return len(self.levels) + self.numbers

    def codes(self, cells: Floats) -> Ints:
        places = np.searchsorted(self.levels, cells)
        found = np.append(self.levels, np.inf)[places]
        return np.where((found == cells) | (np.isnan(found) & np.isnan(cells)), places, len(self.levels))


@dataclass(frozen=True, eq=False)
class Layout:
    """The real rows as `numbers`, which are normal scores, and as a code for each block of two or more levels."""

    numbers: Floats
    """0 where a cell is one of its column's levels."""
    codes: Ints
    shares: list[Floats]
    """For each block, of each of its levels."""
    gates: Ints
    """For each number, where the level that says it is there stands among all blocks' levels; -1 if it always is."""
    owners: Ints
    """The column of each number, and then of each level."""
    codings: list[Coding]

    @classmethod
    def fit(cls, table: Table, weighting: PersonWeights, rng: Generator) -> "Layout":
        numbers, codes, shares, gates, codings = [], [], [], [], []
        number_owners: list[int] = []
        level_owners: list[int] = []
        for j, column in enumerate(table.columns):
            marginal, cells = Marginal.fit(column, table.values[:, j], weighting, rng)
            codings.append(coding := Coding.of(marginal))
            code = coding.codes(cells)
            if coding.size > 1:
                codes.append(code)
                shares.append(weighting.shares(code, coding.size))
                level_owners += [j] * coding.size
            if coding.numbers:
                present, scores = code == len(coding.levels), np.zeros(len(table), dtype=np.float32)
                scores[present] = ndtri((ranks(cells[present], rng) + 0.5) / present.sum())
                numbers.append(scores)
                number_owners.append(j)
                gates.append(len(level_owners) - 1 if coding.size > 1 else -1)
        return cls(
            np.ascontiguousarray(np.array(numbers, dtype=np.float32).reshape(-1, len(table)).T),
            np.ascontiguousarray(np.array(codes, dtype=np.int32).reshape(-1, len(table)).T),
            shares,
            np.array(gates, dtype=np.int64),
            np.array(number_owners + level_owners, dtype=np.int64),
            codings,
        )


def decode(codings: Sequence[Coding], numbers: Floats, scores: Floats, rng: Generator) -> Floats:
    """Rows from generated numbers and, side by side, each block's scores for its levels.

    The values are drawn from each column's marginal. The generator decides only which row gets which.
    """
    values = np.empty((len(numbers), len(codings)))
    generated, start = iter(numbers.T), 0
    for j, coding in enumerate(codings):
        drawn = coding.marginal.draw(len(values), rng)
        wanted = coding.codes(drawn)
        codes = np.zeros_like(wanted)
        if coding.size > 1:
            own = scores[:, start : (start := start + coding.size)]
            codes = assign(own, np.bincount(wanted, minlength=coding.size))
        values[:, j] = np.append(coding.levels, np.nan)[codes]
        if coding.numbers:
            rows = codes == len(coding.levels)
            values[rows, j] = np.sort(drawn[wanted == len(coding.levels)])[ranks(next(generated)[rows], rng)]
    return values
