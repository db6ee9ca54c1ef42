"""Each column on its own: its cells, their noisy counts, and the wider bands by which it is related to others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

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
        """The function from values to their bands. A missing value that has no cell counts as the commonest."""
        bands = np.append(bands, bands[np.argmax(self.counts)])
        return lambda values: bands[self.encode(values)]

    def without_faint_blanks(self) -> "Shape":
        """With no cell for missing values unless they stand out of the noise, which would otherwise make up blanks."""
        counts, least = self.counts[:-1], min(3 * np.sqrt(self.variances[-1]), self.counts.sum() / 3)
        if not self.column.nullable or self.counts[-1] >= least:
            return self
        column, counts = replace(self.column, nullable=False), counts * self.counts.sum() / counts.sum()
        return replace(self, column=column, counts=counts, variances=self.variances[:-1])

    def draw(self, bands: Ints, drawn: Ints, rng: Generator) -> Floats:
        """A value from each of the bands `drawn`."""
        inside = np.arange(bands.max() + 1)[:, None] == bands
        return self.decode(draw_given(drawn, self.counts * inside, rng), rng)


def measure_shapes(curator: Curator, columns: Sequence[Column], rows: float, rho: float) -> list[Shape]:
    """Longer scales get more of `rho`, since their bins have to be found first."""
    lengths = [Scale.of(column).length if column.numeric else 1 for column in columns]
    weights = np.searchsorted([SHORT, 128], lengths) * 1.5 + 1
    return [
        (_Numbers if column.numeric else _Categories)
        .measure(curator, variable, column, rows, float(share))
        .without_faint_blanks()
        for variable, (column, share) in enumerate(zip(columns, rho * weights / weights.sum(), strict=True))
    ]


@dataclass(frozen=True, eq=False)
class _Categories(Shape):
    """A cell for each category, and a last one for missing values if there may be any."""

    @classmethod
    def measure(cls, curator: Curator, variable: int, column: Column, rows: float, rho: float) -> Shape:
        size = max(len(column.categories) + column.nullable, 1)
        variances = np.full(size, curator.sigma(rho) ** 2)
        encode = cls(column, np.zeros(size), variances).encode
        curator.recode(variable, lambda values: np.minimum(encode(values), size - 1), size)
        return cls(column, nearest_counts(curator.measure((variable,), rho), rows), variances)

    def encode(self, values: Floats) -> Ints:
        known = values.clip(0, max(len(self.column.categories) - 1, 0))
        return np.where(np.isnan(values), len(self.column.categories), known).astype(np.int64)

    def decode(self, cells: Ints, rng: Generator) -> Floats:
        return np.where(cells < len(self.column.categories), cells, np.nan)


@dataclass(frozen=True, eq=False)
class _Numbers(Shape):
    bins: Bins
    rounding: Rounding | None

    @classmethod
    def measure(cls, curator: Curator, variable: int, column: Column, rows: float, rho: float) -> Shape:
        scale = Scale.of(column)
        steps = round_steps(column, scale) if scale.length > SHORT else []
        bins = Bins.measure(curator, variable, scale, rows, rho * (1 - _ROUNDING if steps else 1))
        rounding = Rounding.measure(curator, variable, bins, steps, rho * _ROUNDING) if steps else None
        return cls(column, bins.counts, bins.variances, bins, rounding)

    def encode(self, values: Floats) -> Ints:
        return self.bins.locate(self.bins.scale.ticks(values))

    def decode(self, cells: Ints, rng: Generator) -> Floats:
        scale, ticks = self.bins.scale, self.bins.draw(cells, rng)
        if self.rounding:
            ticks = self.rounding.apply(ticks, cells, self.bins, (scale.first, scale.last), rng)
        return scale.values(ticks).clip(*self.column.bounds)
