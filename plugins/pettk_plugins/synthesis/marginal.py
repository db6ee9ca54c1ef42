"""What a synthesizer may know of one column: the values that many people share, and a smooth curve for the others."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from pettk.api import Bools, Column, Floats, Ints
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights
from pettk_plugins.synthesis.smoothing import Quantiles

_POINT_MASS = 10
"""The fewest people behind a point mass in a column of many values. A few share a precise value by chance."""
_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Marginal:
    """A column's distribution. Whatever is released of the column is drawn from it."""

    kept: Floats
    """The categories or point masses, rising, with NaN last if cells may be missing."""
    shares: Floats
    """Of each kept value, and last of all other numbers."""
    rest: Quantiles | None
    decimals: int | None

    @classmethod
    def fit(cls, column: Column, cells: Floats, weighting: PersonWeights, rng: Generator) -> tuple["Marginal", Floats]:
        """The distribution; and the real cells as it allows them, with those of too few people blanked or redrawn."""
        cells = cells.astype(np.float64)
        values, codes = np.unique(cells, return_inverse=True)
        people = weighting.holders(codes)
        step = 0.0 if column.decimals is None else 10.0**-column.decimals
        common = _point_masses(values, people, step, len(weighting)) if column.numeric else people >= FEW
        others = ~common[codes] & ~np.isnan(cells)
        rest = None
        if column.numeric and len(behind := weighting.take(others)) >= FEW:
            rest = Quantiles.fit(cells[others], step, behind, rng, values[common].tolist())
        else:
            # Rare values count as missing. If too few people then have a missing cell, those cells are redrawn below.
            cells[others], others = np.nan, np.zeros_like(others)
        missing = np.isnan(cells)
        allowed = ~missing | missing.all() | (len(weighting.take(missing)) >= FEW)
        kept = np.unique(cells[allowed & ~others])
        levels = np.searchsorted(kept, values)[codes]
        levels[missing], levels[others] = len(kept) - 1, len(kept)
        marginal = cls(kept, weighting.take(allowed).shares(levels[allowed], len(kept) + 1), rest, column.decimals)
        if not allowed.all():
            cells[~allowed] = marginal.draw(int((~allowed).sum()), rng)
        return marginal, cells

    def draw(self, count: int, rng: Generator) -> Floats:
        """Independent draws."""
        levels = rng.choice(len(self.shares), count, p=self.shares)
        values = np.append(self.kept, np.nan)[levels]
        if self.rest is not None:
            others = levels == len(self.kept)
            drawn = self.rest.draw(int(others.sum()), rng)
            values[others] = drawn if self.decimals is None else drawn.round(self.decimals)
        return values


def _point_masses(values: Floats, people: Ints, step: float, everyone: int) -> Bools:
    """Which of a numeric column's distinct values are released as they are.

    On a short scale, those that are not rare. Otherwise those that stand out from their neighbours, such as 0 for
    "none" or a round sum: to keep the count of every age would tell much and add nothing.
    """
    present = ~np.isnan(values)
    numbers, counts = values[present], people[present]
    if len(numbers) <= np.clip(everyone // 50, 10, 24):
        return people >= FEW
    width = 2 * _NEIGHBOURS + 1
    window = (np.arange(len(numbers)) - _NEIGHBOURS).clip(0, len(numbers) - width)[common := counts >= _POINT_MASS]
    gap = (numbers[window + width - 1] - numbers[window]) / (width - 1)
    expected = np.median(sliding_window_view(counts, width)[window], axis=1) * step / gap
    common[common.copy()] = counts[common] >= _POINT_MASS + 2.5 * expected
    return np.append(common, np.zeros(len(values) - len(numbers), dtype=bool))
