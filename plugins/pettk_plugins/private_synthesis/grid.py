"""A column's domain cut into cells. It is made from the domain alone, and reads no row."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Ints

_ENDS_FROM = 16
"""With this many bins, the bounds get cells of their own: values pile up at a zero or at a cap."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell i holds the values from `lows[i]` to `highs[i]`. If `nullable`, a last cell holds the missing ones."""

    lows: Floats
    highs: Floats
    nullable: bool
    ordered: bool
    step: float
    """The distance between possible values, or 0 where any is possible."""

    @classmethod
    def of(cls, column: Column, bins: int) -> "Grid":
        if not column.numeric:
            codes = np.arange(len(column.categories), dtype=np.float64)
            return cls(codes, codes, column.nullable or not len(codes), ordered=False, step=1.0)
        low, high = column.bounds
        step = 0.0 if column.decimals is None else 10.0**-column.decimals
        if step and np.ceil(round(low / step, 6)) <= np.floor(round(high / step, 6)):
            first, last = np.ceil(round(low / step, 6)), np.floor(round(high / step, 6))
            starts = np.floor(np.linspace(first, last + 1, bins + 1)[:-1])
            starts = np.unique(np.append(starts, [min(first + 1, last), last] if bins >= _ENDS_FROM else []))
            return cls(starts * step, np.append(starts[1:] - 1, last) * step, column.nullable, True, step)
        starts = np.linspace(low, high, bins + 1)[:-1]
        starts = np.unique(np.append(starts, [np.nextafter(low, high), high] if bins >= _ENDS_FROM else []))
        return cls(starts, np.append(np.nextafter(starts[1:], low), high), column.nullable, ordered=True, step=0.0)

    def __len__(self) -> int:
        return len(self.lows) + self.nullable

    def encode(self, values: Floats) -> Ints:
        """Each value's cell. What lies outside the domain goes to the nearest cell, or if missing to the last."""
        cells = np.searchsorted(self.lows - self.step / 2, values, side="right") - 1
        return np.where(np.isnan(values), len(self) - 1, cells.clip(0, max(len(self.lows) - 1, 0))).astype(np.int32)

    def decode(self, cells: Ints, rng: Generator) -> Floats:
        """A value drawn evenly from each cell."""
        lows, highs = np.append(self.lows, np.nan)[cells], np.append(self.highs, np.nan)[cells]
        offsets = rng.random(len(cells)) * (highs - lows + self.step)
        values = np.minimum(lows + (np.floor(offsets / self.step) * self.step if self.step else offsets), highs)
        return values.round(round(-np.log10(self.step))) if self.step else values
