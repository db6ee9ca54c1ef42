"""Each column on its own: its cells, their noisy counts, and the wider bands by which it is related to others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Ints
from pettk_plugins.private_synthesis.bins import SHORT, Bins
from pettk_plugins.private_synthesis.counts import bands_of, draw_given, nearest_counts
from pettk_plugins.private_synthesis.curator import Curator
from pettk_plugins.private_synthesis.rounding import Rounding, round_steps
from pettk_plugins.private_synthesis.scale import Scale

_ROUNDING = 0.2
"""The share of a numeric column's budget that goes on how round its values are."""
_MOST_NUMBER_BANDS, _MOST_CATEGORY_BANDS = 12, 100


@dataclass(frozen=True, eq=False)
class Shape(ABC):
    """A column's cells, with an estimate of the rows in each and of that estimate's variance."""

    column: Column
    counts: Floats
    variances: Floats

    @abstractmethod
    def encode(self, values: Floats) -> Ints:
        """Each value's cell."""

    @abstractmethod
    def decode(self, cells: Ints, rng: Generator) -> Floats:
        """A value from each cell."""

    def bands(self, least: float, most: int | None = None) -> Ints:
        ordered = self.column.numeric
        usual = _MOST_NUMBER_BANDS if ordered and len(self.counts) > SHORT + 1 else _MOST_CATEGORY_BANDS
        return bands_of(self.counts, least, most or usual, ordered=ordered, nullable=self.column.nullable)

    def coder(self, bands: Ints) -> Callable[[Floats], Ints]:
        """The function from values to their bands."""
        return lambda values: bands[self.encode(values)]

    def draw(self, bands: Ints, drawn: Ints, rng: Generator) -> Floats:
        """A value from each of the bands `drawn`."""
        inside = np.arange(bands.max() + 1)[:, None] == bands
        return self.decode(draw_given(drawn, self.counts * inside, rng), rng)


def measure_shapes(curator: Curator, columns: Sequence[Column], rows: float, rho: float) -> list[Shape]:
    """Longer scales get more of `rho`, since their bins have to be found first."""
    lengths = [Scale.of(column).length if column.numeric else 1 for column in columns]
    weights = np.searchsorted([SHORT, 128], lengths) * 1.5 + 1
    return [
        (_Numbers if column.numeric else _Categories).measure(curator, variable, column, rows, float(share))
        for variable, (column, share) in enumerate(zip(columns, rho * weights / weights.sum(), strict=True))
    ]


@dataclass(frozen=True, eq=False)
class _Categories(Shape):
    """A cell for each category, and a last one for missing values if there may be any."""

    @classmethod
    def measure(cls, curator: Curator, variable: int, column: Column, rows: float, rho: float) -> Shape:
        size = max(len(column.categories) + column.nullable, 1)
        variances = np.full(size, curator.sigma(rho) ** 2)
        curator.recode(variable, cls(column, np.zeros(size), variances).encode, size)
        return cls(column, nearest_counts(curator.measure((variable,), rho), rows), variances)

    def encode(self, values: Floats) -> Ints:
        known = values.clip(0, max(len(self.column.categories) - 1, 0))
        return np.where(np.isnan(values), len(self.counts) - 1, known).astype(np.int64)

    def decode(self, cells: Ints, rng: Generator) -> Floats:
        return np.where(cells < len(self.column.categories), cells, np.nan)


@dataclass(frozen=True, eq=False)
class _Numbers(Shape):
    bins: Bins
    rounding: Rounding | None
    low: int
    high: int
    """The lowest and highest tick that may be released."""

    @classmethod
    def measure(cls, curator: Curator, variable: int, column: Column, rows: float, rho: float) -> Shape:
        scale = Scale.of(column)
        steps = round_steps(column, scale) if scale.length > SHORT else []
        bins = Bins.measure(curator, variable, scale, rows, rho * (1 - _ROUNDING if steps else 1))
        low, high = scale.first, scale.last
        if not column.declared and scale.length > 2:
            # These bounds are somebody's own values, so they are released only if many rows share them.
            low, high = bins.common_range()
            bins = bins.within(low, high)
        rounding = Rounding.measure(curator, variable, bins, steps, rho * _ROUNDING) if steps else None
        return cls(column, bins.counts, bins.variances, bins, rounding, low, high)

    def encode(self, values: Floats) -> Ints:
        return self.bins.locate(self.bins.scale.ticks(values))

    def decode(self, cells: Ints, rng: Generator) -> Floats:
        scale, drawn = self.bins.scale, self.bins.draw(cells, rng)
        ticks = np.where(drawn > scale.last, drawn, drawn.clip(self.low, self.high))
        if self.rounding:
            ticks = self.rounding.apply(ticks, cells, self.bins, (self.low, self.high), rng)
        return scale.values(ticks).clip(*self.column.bounds)
