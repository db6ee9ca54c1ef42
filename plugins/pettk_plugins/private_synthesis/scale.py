"""The values that a numeric column can take, as whole numbers of ticks. It comes from the domain and reads no row."""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import Column, Floats, Ints

_DIGITS = 14
"""Ticks have at most one digit more than this, so that a float holds them exactly."""


@dataclass(frozen=True)
class Scale:
    """Tick t stands for t / 10**places, from `first` to `last`. If `nullable`, the next tick is a missing cell."""

    places: int
    first: int
    last: int
    nullable: bool

    @classmethod
    def of(cls, column: Column) -> "Scale":
        low, high = column.bounds
        finest = _DIGITS - math.floor(math.log10(max(abs(low), abs(high), 1e-200)))
        places = finest - 2 if column.decimals is None else min(column.decimals, finest)
        for finer in range(places, finest + 1):
            first, last = math.ceil(round(low * 10.0**finer, 3)), math.floor(round(high * 10.0**finer, 3))
            if first <= last:
                return cls(finer, first, last, column.nullable)
        return cls(places, round(low * 10.0**places), round(high * 10.0**places), column.nullable)

    @property
    def length(self) -> int:
        return self.last - self.first + 1

    def ticks(self, values: Floats) -> Ints:
        """What lies outside the domain goes to the nearest tick, or if it is missing to the highest."""
        with np.errstate(over="ignore"):
            ticks = np.rint(values * 10.0**self.places).clip(self.first, self.last)
        return np.where(np.isnan(values), self.last + self.nullable, ticks).astype(np.int64)

    def values(self, ticks: Ints) -> Floats:
        values = ticks / 10.0**self.places if self.places > 0 else ticks * 10.0**-self.places
        return np.where(ticks > self.last, np.nan, values)
