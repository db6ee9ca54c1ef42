"""Round cuts between a column's numbers. Ranges end on these, so that no end is the value of a few people."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pettk.api import Bools, Column, Floats, Intervals, Ints, Table

HALVINGS = 5
"""So many times over, a band is cut near its median. After that it is cut wherever is roundest."""
_FINEST = 256
"""A band with less than one part in this many, both of the people and of the column's range, is not cut."""
_PARTS_OF_A_DAY = (1, 4, 24, 96, 1440, 86_400)


@dataclass(frozen=True, eq=False)
class Scale:
    """A numeric column's distinct values, rising, and who holds them."""

    column: Column
    values: Floats
    common: Bools
    """Which values at least `few` people hold. Only these may be shown."""
    below: Floats
    """For each value, and last for all, how many people lie below it. A person's several values count one in all."""
    few: int

    @classmethod
    def of(cls, table: Table, j: int) -> "Scale":
        present = ~np.isnan(table.values[:, j])
        values, ranks, holders = np.unique(table.values[present, j], return_inverse=True, return_counts=True)
        shares: Floats | Ints = holders
        if table.people is not None:
            persons, ranks = np.unique([table.people[present], ranks], axis=1)
            _, person, held = np.unique(persons, return_inverse=True, return_counts=True)
            holders, shares = np.bincount(ranks), np.bincount(ranks, 1 / held[person])
        below = np.append(0.0, np.cumsum(shares))
        return cls(table.columns[j], values, holders >= table.rare_below, below, table.rare_below)

    def halvings(self) -> Iterator[Floats]:
        """Ever more cuts, each list with those before it. Every band keeps at least `few` people."""
        bands, starts, depth = [(0, len(self.values))], list[int](), 0
        while found := [(low, at, high) for low, high in bands if (at := self._cut(low, high, depth))]:
            starts = sorted([*starts, *(at for _, at, _ in found)])
            yield self._gaps[0][np.array(starts) - 1]
            bands, depth = [band for low, at, high in found for band in ((low, at), (at, high))], depth + 1

    def bands(self, cuts: Floats | Sequence[float], ends: tuple[float, float]) -> Intervals:
        """Bands that each run from a cut up to the next. Missing is a band of its own, the last."""
        cuts = np.unique(np.array(cuts, dtype=self.values.dtype))
        low = np.array([ends[0], *cuts, np.nan], dtype=cuts.dtype)
        high = np.array([*_just_below(cuts, self.column.decimals), ends[1], np.nan], dtype=cuts.dtype)
        # A value with more decimals than its column states must still lie in its band.
        np.fmax.at(high, np.searchsorted(cuts, self.values, side="right"), self.values)
        return Intervals(low, np.maximum(high, low), np.arange(len(low)) == len(cuts) + 1)

    def finest(self) -> Intervals:
        """The narrowest bands, and missing last. Where a band's first or last value is common, it ends there."""
        if self.common.all():
            exact = np.append(self.values, self.values.dtype.type(np.nan))
            return Intervals(exact, exact, np.isnan(exact))
        *_, cuts = [self.values[:0], *self.halvings()]
        bands = self.bands(cuts, self.ends())
        starts = np.searchsorted(self.values, bands.low[:-1])
        for ends, at in ((bands.low, starts), (bands.high, np.append(starts[1:], len(self.values)) - 1)):
            np.copyto(ends[:-1], self.values[at], where=self.common[at])
        return bands

    def ends(self) -> tuple[float, float]:
        """Round numbers a little beyond the lowest and the highest value, but not beyond 0, 1 or declared bounds."""
        lowest, highest = self.values[[0, -1]].astype(np.float64)
        slack = max((highest - lowest or abs(highest)) / 20, self._step)
        low, high = self._roundest(
            np.array([lowest - slack, self._past(-1, 1)]), np.array([self._past(0, -1), highest + slack])
        )[0]
        form, limits = self.column.date_format or "", [0.0, 1.0, *self.column.bounds * self.column.declared]
        if form:
            # A time of day ends before midnight.
            limits.append(1 - 1 / 86_400)
        if "%y" in form:
            # One more year of two digits could be read in another century.
            years = np.floor([lowest, highest]).astype("datetime64[D]").astype("datetime64[Y]") + np.arange(2)
            limits += (years.astype("datetime64[D]").astype(np.float64) - [0, self._step or 1 / 86_400]).tolist()
        return (
            max([low, *(limit for limit in limits if limit <= lowest)]),
            min([high, *(limit for limit in limits if limit >= highest)]),
        )

    def _cut(self, low: int, high: int, depth: int) -> int:
        """The place of the first value above the band's cut, or 0 if it is not to be cut."""
        people = self.below[high] - self.below[low]
        if people < 2 * self.few - 1e-6:
            return 0
        width, extent = (float(self.values[b]) - float(self.values[a]) for a, b in ((low, high - 1), (0, -1)))
        below = self.below[low + 1 : high] - self.below[low]
        allowed = np.flatnonzero(np.minimum(below, people - below) >= self.few - 1e-6)
        if not len(allowed) or (people * _FINEST < self.below[-1] and width * _FINEST < extent):
            return 0
        offsets = np.abs(below[allowed] / people - 0.5)
        near = offsets <= max(0.1 if depth < HALVINGS else 0.5, offsets.min()) + 1e-9
        return low + 1 + int(allowed[near][(self._gaps[1][low + allowed[near]] + offsets[near]).argmin()])

    @cached_property
    def _gaps(self) -> tuple[Floats, Floats]:
        """The roundest cut between each two neighbours, and its rank in roundness.

        Where there is room, neither the cut nor the end of the band below it is a rare value.
        """
        under, over = np.arange(len(self.values) - 1), np.arange(1, len(self.values))
        upper = self.values[over].astype(np.float64)
        low = np.maximum(self._past(under, 1) + self._step, np.nextafter(self.values[under], np.inf))
        high = self._past(over, -1)
        room = low <= high + self._step / 2
        cuts, ranks = self._roundest(np.where(room, low, upper), np.where(room, high, upper))
        cuts = cuts.astype(self.values.dtype).clip(np.nextafter(self.values[under], np.inf), self.values[over])
        return cuts, ranks + 2.5 * ~room

    @property
    def _step(self) -> float:
        return 0.0 if self.column.decimals is None else 10.0**-self.column.decimals

    def _past(self, at: Ints | int, sign: int) -> Floats:
        """The values there if they are common, and otherwise the next ones up or down that the column could hold."""
        values = self.values[at]
        moved = values.astype(np.float64) + sign * self._step if self._step else np.nextafter(values, sign * np.inf)
        return np.where(self.common[at], values, moved).astype(np.float64)

    def _roundest(self, low: Floats, high: Floats) -> tuple[Floats, Ints]:
        """In each stretch the roundest number, of those the nearest to the middle; and its rank, 0 for the roundest."""
        found, ranks, slack = high.copy(), np.zeros(len(high), dtype=np.int64), self._step / 4
        waiting = np.arange(len(high))
        with np.errstate(all="ignore"):
            for rounded in self._roundings(float(np.abs([low, high]).max())):
                nearest = rounded(low[waiting] / 2 + high[waiting] / 2)
                fits = (low[waiting] - slack <= nearest) & (nearest <= high[waiting] + slack)
                found[waiting[fits]], waiting = nearest[fits] + 0.0, waiting[~fits]
                if not len(waiting):
                    break
                ranks[waiting] += 1
        return found, ranks

    def _roundings(self, size: float) -> Iterator[Callable[[Floats], Floats]]:
        """From coarse to fine: to years, months and parts of a day, or to tens and fives of each power of ten."""
        if self.column.date_format:
            yield from (partial(_to_calendar, unit=unit, days=days) for unit, days in (("Y", 366), ("M", 31)))
            yield from (partial(_to_parts, parts=parts, digits=0) for parts in _PARTS_OF_A_DAY)
            return
        top, places = math.ceil(math.log10(size or 1)) + 1, self.column.decimals
        for digits in range(-top, 17 - top if places is None else places + 1):
            yield from (partial(_to_parts, parts=parts, digits=digits) for parts in (1, 2)[: 1 + (digits != places)])


def band_of(values: Floats, bands: Intervals) -> Ints:
    """The band that each value lies in, where the last band is for missing."""
    return np.where(np.isnan(values), len(bands.low) - 1, np.searchsorted(bands.low[1:-1], values, side="right"))


def _to_parts(values: Floats, parts: int, digits: int) -> Floats:
    return (values * parts).round(digits) / parts


def _to_calendar(values: Floats, unit: str, days: int) -> Floats:
    """The nearest first day of a year or a month."""
    moved = (values + days / 2).astype(np.int64).astype("datetime64[D]")
    return moved.astype(f"datetime64[{unit}]").astype("datetime64[D]").astype(np.float64)


def _just_below(cuts: Floats, decimals: int | None) -> Floats:
    """Each band's upper end: 39 below a cut at 40 for whole numbers. For any numbers, the cut itself is shown."""
    if decimals is None:
        return cuts
    # The slack allows for a cut such as 0.3, which float32 holds as a little more.
    scaled = cuts.astype(np.float64) * 10.0**decimals
    nearest = np.round(scaled)
    return (np.where(np.isclose(scaled, nearest, rtol=2e-7, atol=0), nearest, np.ceil(scaled)) - 1) / 10.0**decimals
