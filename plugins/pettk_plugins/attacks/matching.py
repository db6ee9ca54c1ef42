"""Which real rows equal a released row, or lie within its intervals and sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pettk.api import Bools, Column, Floats, Intervals, Ints, Sets, Table

Keys = NDArray[np.uint64]

_PAIRS = 1 << 18


def keys(values: Floats | Ints | Bools, salt: int, column: Column | None = None) -> Keys:
    """64-bit hashes of cells, rounded as the column's real values are. Their sum over columns stands for a row."""
    numbers = np.asarray(values, dtype=np.float64)
    if column and column.numeric and column.decimals is not None:
        numbers = numbers.round(column.decimals)
    # Adding 0 folds -0 into 0, and `where` gives every NaN one bit pattern. The rest is the SplitMix64 finaliser.
    bits = np.where(np.isnan(numbers), np.nan, numbers + 0).view(np.uint64)
    bits += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def row_keys(table: Table, columns: Sequence[int], *, labels: bool) -> Keys:
    """Equal for rows that are equal in these columns."""
    total = keys(table.labels * labels, -1)
    for j in columns:
        total += keys(table.values[:, j], j, table.columns[j])
    return total


def blanked_alike(real: Table, release: Table) -> Table:
    """The real rows without the categories that the release never shows, in the columns where it has missing cells.

    A member whose rare category was blanked then still matches its released row.
    """
    values = real.values.copy()
    for j in np.flatnonzero(~real.numeric):
        cells, shown = release.generalized.get(real.columns[j].name), release.values[:, j]
        blanks = np.isnan(shown).any()
        if isinstance(cells, Sets):
            blanks, shown = cells.missing.any(), np.flatnonzero(cells.holds.any(axis=0)).astype(values.dtype)
        if blanks:
            values[~np.isin(values[:, j], shown), j] = np.nan
    return replace(real, values=values)


@dataclass(frozen=True, eq=False)
class Side:
    """One generalised column. Real values are numbered in rising order, and missing comes last."""

    codes: Ints
    """For each real row."""
    low: Ints
    high: Ints
    """For each box, the lowest and the highest code that it holds, missing aside."""
    missing: Bools
    absent: int
    """The code for missing."""
    holds: Bools | None
    """For sets, boxes x codes."""
    ends: Ints
    """For intervals, boxes x 2: the codes of its two ends. -1 is an end that no real row has, -2 an open one."""

    @classmethod
    def of(cls, values: Floats, cells: Intervals | Sets) -> "Side":
        if isinstance(cells, Sets):
            absent = cells.holds.shape[1]
            holds = np.c_[cells.holds, cells.missing]
            codes = np.nan_to_num(values, nan=absent).astype(np.int32)
            low, high = holds.argmax(axis=1), absent - holds[:, ::-1].argmax(axis=1)
            return cls(codes, low, high, cells.missing, absent, holds, np.empty((len(holds), 0), dtype=np.int64))
        distinct = np.unique(values[~np.isnan(values)])
        limits = np.c_[cells.low, cells.high].astype(values.dtype)
        low = np.searchsorted(distinct, limits[:, 0], "left").astype(np.int32)
        high = np.searchsorted(distinct, limits[:, 1], "right").astype(np.int32) - 1
        ends = np.where(np.isin(limits, distinct), np.c_[low, high], np.where(np.isfinite(limits), -1, -2))
        codes = np.searchsorted(distinct, values).astype(np.int32)
        return cls(codes, low, high, cells.missing, len(distinct), None, ends)

    def contains(self, boxes: Ints, rows: Ints) -> Bools:
        """Boxes x rows."""
        codes = self.codes[rows]
        if self.holds is not None:
            return self.holds[boxes][:, codes]
        inside = (self.low[boxes, None] <= codes) & (codes <= self.high[boxes, None])
        inside[:, codes == self.absent] = self.missing[boxes, None]
        return inside

    @property
    def claims(self) -> Bools:
        """Boxes x marks: the values that a box drawn tightly round its rows must have got from one of them."""
        return self.ends != -2 if self.holds is None else self.holds

    def marks(self, boxes: Ints, rows: Ints) -> tuple[Ints, Ints]:
        """Of these pairs of a box and a row within it, those in which the row is on a mark, and that mark."""
        if self.holds is not None:
            return np.arange(len(rows)), self.codes[rows]
        pairs, marks = np.nonzero(self.ends[boxes] == self.codes[rows, None])
        return pairs, marks


@dataclass(frozen=True, eq=False)
class Boxes:
    """The distinct released rows, each the set of real rows that it could stand for."""

    of_released: Ints
    """For each released row, its box."""
    groups: Ints
    """For each box, a number that it shares with the boxes that have the same intervals and sets."""
    exact_share: Floats
    """For each box, the share of its features that are single values."""
    sides: list[Side]
    box_keys: Ints
    real_keys: Ints
    """Numbers that are equal where the columns that are not generalised are."""

    @classmethod
    def of(cls, real: Table, release: Table, columns: Sequence[int], *, labels: bool) -> "Boxes":
        names = release.names
        wide = {j: release.generalized[names[j]] for j in columns if names[j] in release.generalized}
        plain = [j for j in columns if j not in wide]
        real_keys, released_keys = (row_keys(table, plain, labels=labels) for table in (real, release))
        whole, blurred = released_keys.copy(), np.zeros(len(release))
        for j, cells in wide.items():
            parts = (cells.low, cells.high) if isinstance(cells, Intervals) else np.packbits(cells.holds, axis=1).T
            for place, part in enumerate((cells.missing, *parts)):
                whole += keys(part, (place + 1) * len(names) + j)
            blurred += ~cells.exact
        _, first, of_released = np.unique(whole, return_index=True, return_inverse=True)
        numbers = np.unique(np.r_[released_keys[first], real_keys], return_inverse=True)[1]
        sides = [Side.of(real.values[:, j], cells.take(first)) for j, cells in wide.items()]
        exact_share = 1 - blurred[first] / max(len(columns), 1)
        groups = np.unique((whole - released_keys)[first], return_inverse=True)[1]
        return cls(of_released, groups, exact_share, sides, numbers[: len(first)], numbers[len(first) :])

    def __len__(self) -> int:
        return len(self.box_keys)

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """In blocks, every box with every real row that lies within it."""
        if not self.sides:
            box = np.full(len(self) + len(self.real_keys), -1)
            box[self.box_keys] = np.arange(len(self))
            rows = np.flatnonzero(box[self.real_keys] >= 0)
            yield box[self.real_keys[rows]], rows
            return
        for near, among in self._regions():
            for boxes in np.array_split(near, -(-len(near) * len(among) // _PAIRS)):
                inside = self.box_keys[boxes, None] == self.real_keys[among]
                for side in self.sides:
                    inside &= side.contains(boxes, among)
                first, second = np.nonzero(inside)
                yield boxes[first], among[second]

    def _regions(self) -> Iterator[tuple[Ints, Ints]]:
        """Cut the rows as a k-d tree does, and send each box to the sides that it reaches."""
        codes = np.column_stack([self.real_keys, *(side.codes for side in self.sides)])
        low = np.column_stack([self.box_keys, *(side.low for side in self.sides)])
        high = np.column_stack([self.box_keys, *(np.where(s.missing, s.absent, s.high) for s in self.sides)])
        pending: list[tuple[Ints, Ints]] = [(np.arange(len(self)), np.arange(len(codes)))]
        while pending:
            boxes, rows = pending.pop()
            if (work := len(boxes) * len(rows)) > _PAIRS:
                cuts = codes[rows].mean(axis=0)
                below, lower, upper = codes[rows] <= cuts, low[boxes] <= cuts, high[boxes] > cuts
                left = below.sum(axis=0) * lower.sum(axis=0) + (~below).sum(axis=0) * upper.sum(axis=0)
                if left[j := left.argmin()] < 0.9 * work:
                    pending += [(boxes[lower[:, j]], rows[below[:, j]]), (boxes[upper[:, j]], rows[~below[:, j]])]
                    continue
            if work:
                yield boxes, rows

    def candidates(self) -> Ints:
        """For each box, how many real rows lie within it."""
        counts = np.zeros(len(self), dtype=np.int64)
        for boxes, _ in self.pairs():
            np.add.at(counts, boxes, 1)
        return counts
