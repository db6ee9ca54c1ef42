"""Which real rows equal a released row, or lie within its intervals and sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from pettk.api import Bools, Column, Floats, Intervals, Ints, Sets, Table, compiled

Keys = NDArray[np.uint64]

_PAIRS = 1 << 18
_CELLS = 1 << 16
"""About the most cells to hash at a time."""
_FAR = 0.1
"""A number that lies this share of a release's range beyond it may be a member's that was pulled in."""


def keys(values: Floats | Ints | Bools, salts: Sequence[int] | Ints, columns: Sequence[Column] = ()) -> Keys:
    """Columns x rows: 64-bit hashes of cells. Their sum over columns stands for a row.

    Numbers are first rounded as the real values of their `columns` are, if those are given.
    """
    scales = [10.0**one.decimals if one.numeric and one.decimals is not None else 0 for one in columns]
    hashes = np.empty(values.shape, dtype=np.uint64)
    _hash(np.asarray(values, np.float64), np.asarray(salts), np.array(scales or [0] * len(values), np.float64), hashes)
    return hashes


@compiled(reads="float64[:,:] int64[:] float64[:]", writes="uint64[:,:]")
def _hash(values: Floats, salts: Ints, scales: Floats, hashes: Keys) -> None:
    """The SplitMix64 finaliser of each value's bits, with one pattern for every NaN and one for 0 and -0."""
    for j in range(len(values)):
        salt, scale = np.uint64(salts[j] + 1) * np.uint64(0x9E3779B97F4A7C15), scales[j]
        for i in range(values.shape[1]):
            value = np.rint(values[j, i] * scale) / scale if scale else values[j, i]
            bits = np.float64(value).view(np.uint64) if value else np.uint64(0)
            bits = salt + (bits if value == value else np.uint64(0x7FF8000000000000))
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            hashes[j, i] = bits ^ (bits >> np.uint64(31))


def row_keys(table: Table, columns: Sequence[int], *, labels: bool) -> Keys:
    """Equal for rows that are equal in these columns."""
    total, step = keys(table.labels[None] * labels, [-1])[0], max(_CELLS // len(table), 1)
    for start in range(0, len(columns), step):
        part = list(columns[start : start + step])
        total += keys(table.values.T[part], part, [table.columns[j] for j in part]).sum(axis=0)
    return total


def generalized_keys(release: Table, columns: Sequence[int]) -> Keys:
    """Equal for rows that have the same intervals and sets in these columns."""
    total = np.zeros(len(release), dtype=np.uint64)
    for j in columns:
        if (cells := release.generalized.get(release.columns[j].name)) is not None:
            parts = (cells.low, cells.high) if isinstance(cells, Intervals) else np.packbits(cells.holds, axis=1).T
            salts = np.arange(1, len(parts) + 2) * len(release.columns) + j
            total += keys(np.array([cells.missing, *parts]), salts).sum(axis=0)
    return total


def distinct(hashes: Keys) -> tuple[Ints, Ints]:
    """The first row with each key, in the order of the keys, and each row's place in that list."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    new = np.append(True, ordered[1:] != ordered[:-1])
    places = np.empty_like(order)
    places[order] = np.cumsum(new) - 1
    return np.minimum.reduceat(order, np.flatnonzero(new)), places


def distinct_released(release: Table, columns: Sequence[int]) -> tuple[Ints, Ints]:
    """As `distinct`, for a generalised release, whose rows come in groups. Other releases' rows are all kept."""
    if not release.generalized:
        return np.arange(len(release)), np.arange(len(release))
    hashes = generalized_keys(release, columns) + keys(release.labels[None], [-1])[0]
    for j in columns:
        hashes += keys(release.values[None, :, j], [j])[0]
    return distinct(hashes)


def blanked_alike(real: Table, release: Table) -> Table:
    """The real rows with what the release never shows taken out, as it is taken out of the members' rows.

    So a member still matches its released row if its rare category was blanked, its lone gap was filled in with the
    usual value, or its outlying number was pulled in.
    """
    values = real.values.copy()
    for column, own, shown in zip(real.columns, values.T, release.values.T, strict=True):
        cells = release.generalized.get(column.name)
        blanks = np.isnan(shown).any() if cells is None else cells.missing.any()
        if column.numeric:
            ends = np.array([cells.low, cells.high]) if isinstance(cells, Intervals) else shown
            low, high = float(np.fmin.reduce(ends, axis=None)), float(np.fmax.reduce(ends, axis=None))
            if np.isnan(low):
                own[:] = np.nan
            elif np.isfinite(high - low):
                np.copyto(own, own.clip(low, high), where=np.abs(own - own.clip(low, high)) > _FAR * (high - low))
        else:
            shown = np.flatnonzero(cells.holds.any(axis=0)).astype(values.dtype) if isinstance(cells, Sets) else shown
            own[~np.isin(own, shown)] = np.nan
        # Only a few members' gaps are filled, and about as many other people have one.
        gaps = np.isnan(own)
        if not blanks and not gaps.all() and 0 < len(np.unique(real.persons[gaps])) < 4 * real.rare_below:
            found, counts = np.unique(own[~gaps], return_counts=True)
            own[gaps] = np.quantile(own[~gaps], 0.5, method="lower") if column.numeric else found[counts.argmax()]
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
            holds = np.column_stack([cells.holds, cells.missing])
            codes = np.fmin(values, absent).astype(np.int64)
            low, high = holds.argmax(axis=1), absent - holds[:, ::-1].argmax(axis=1)
            return cls(codes, low, high, cells.missing, absent, holds, np.empty((len(holds), 0), dtype=np.int64))
        levels, codes = np.unique(values, return_inverse=True)
        levels, limits = levels[~np.isnan(levels)], np.array([cells.low, cells.high], dtype=values.dtype)
        left, right = np.searchsorted(levels, limits, "left"), np.searchsorted(levels, limits, "right")
        ends = np.where(right > left, left, np.where(np.isfinite(limits), -1, -2)).T
        # Small integers are quicker to compare.
        codes, low, high = (
            part.astype(np.min_scalar_type(-1 - len(levels))) for part in (codes, left[0], right[1] - 1)
        )
        return cls(codes, low, high, cells.missing, len(levels), None, ends)

    def contains(self, boxes: Ints, rows: Ints) -> Bools:
        """Rows x boxes."""
        codes = self.codes[rows]
        if self.holds is not None:
            return self.holds[boxes].T.take(codes, axis=0)
        inside = (self.low[boxes] <= codes[:, None]) & (codes[:, None] <= self.high[boxes])
        inside[codes == self.absent] = self.missing[boxes]
        return inside

    def marks(self, boxes: Ints, rows: Ints) -> Iterator[tuple[Bools, tuple[Ints, ...]]]:
        """The ways in which boxes may have been drawn tightly round their rows, the tightest first.

        Each gives, as boxes x marks, what a box must have got from one of its rows; and of these pairs of a box and a
        row within it, those in which the row is on a mark, and that mark.
        """
        if self.holds is not None:
            yield self.holds, (np.arange(len(rows)), self.codes[rows])
            return
        yield self.ends != -2, np.nonzero(self.ends[boxes] == self.codes[rows, None])
        # Ends that were moved out to cuts still have a row between them and the column's next cut.
        cuts = np.union1d(self.low, self.high.astype(np.int64) + 1)
        outer = np.searchsorted(cuts, np.column_stack([self.low, self.high]), "right")
        claims = (self.ends != -2) & (outer[:, :1] < outer[:, 1:])
        stretches = np.searchsorted(cuts, self.codes[rows, None], "right")
        yield claims, np.nonzero(claims[boxes] & (outer[boxes] == stretches))


@dataclass(frozen=True, eq=False)
class Boxes:
    """The distinct released rows, each the set of real rows that it could stand for."""

    first: Ints
    """For each box, its first released row."""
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
    _kept: list[tuple[Ints, Ints]] = field(default_factory=list)

    @classmethod
    def of(cls, real: Table, release: Table, columns: Sequence[int], *, labels: bool) -> "Boxes":
        names = release.names
        wide = {j: release.generalized[names[j]] for j in columns if names[j] in release.generalized}
        plain = [j for j in columns if j not in wide]
        real_keys, released_keys = (row_keys(table, plain, labels=labels) for table in (real, release))
        shapes = generalized_keys(release, list(wide))
        first, of_released = distinct(released_keys + shapes)
        numbers = distinct(np.concatenate([released_keys[first], real_keys]))[1].astype(np.int32)
        wide = {j: cells.take(first) for j, cells in wide.items()}
        sides = [Side.of(real.values[:, j], cells) for j, cells in wide.items()]
        exact_share = 1 - sum((~cells.exact for cells in wide.values()), np.zeros(len(first))) / max(len(columns), 1)
        groups = distinct(shapes[first])[1]
        return cls(first, of_released, groups, exact_share, sides, numbers[: len(first)], numbers[len(first) :])

    def __len__(self) -> int:
        return len(self.box_keys)

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """In blocks, every box with every real row that lies within it. If few, they are kept for next time."""
        if self._kept:
            yield from self._kept
            return
        found, count = [], 0
        for pairs in self._search():
            if (count := count + len(pairs[0])) <= _PAIRS:
                found.append(pairs)
            yield pairs
        if count <= _PAIRS:
            self._kept[:] = found

    def _search(self) -> Iterator[tuple[Ints, Ints]]:
        if not self.sides:
            box = np.full(len(self) + len(self.real_keys), -1)
            box[self.box_keys] = np.arange(len(self))
            rows = np.flatnonzero(box[self.real_keys] >= 0)
            yield box[self.real_keys[rows]], rows
            return
        for near, among in self._regions():
            for boxes in np.array_split(near, -(-len(near) * len(among) // _PAIRS)):
                inside = self.real_keys[among, None] == self.box_keys[boxes]
                for side in self.sides:
                    inside &= side.contains(boxes, among)
                row, box = np.divmod(np.flatnonzero(inside), len(boxes))
                yield boxes[box], among[row]

    def _regions(self) -> Iterator[tuple[Ints, Ints]]:
        """Cut the rows as a k-d tree does, and send each box to the sides that it reaches."""
        codes = np.array([self.real_keys, *(side.codes for side in self.sides)], dtype=np.int32)
        low = np.array([self.box_keys, *(side.low for side in self.sides)], dtype=np.int32)
        highs = (np.where(side.missing, side.absent, side.high) for side in self.sides)
        high = np.array([self.box_keys, *highs], dtype=np.int32)
        pending: list[tuple[Ints, Ints]] = [(np.arange(len(self)), np.arange(codes.shape[1]))]
        while pending:
            boxes, rows = pending.pop()
            if (work := len(boxes) * len(rows)) > _PAIRS:
                own = codes.take(rows, axis=1)
                cuts = own.mean(axis=1, keepdims=True).astype(np.int32)
                below, lower, upper = own <= cuts, low.take(boxes, axis=1) <= cuts, high.take(boxes, axis=1) > cuts
                fewer = below.sum(axis=1)
                left = fewer * lower.sum(axis=1) + (len(rows) - fewer) * upper.sum(axis=1)
                if left[j := left.argmin()] < 0.9 * work:
                    pending += [(boxes[lower[j]], rows[below[j]]), (boxes[upper[j]], rows[~below[j]])]
                    continue
            if work:
                yield boxes, rows

    def candidates(self) -> Ints:
        """For each box, how many real rows lie within it."""
        counts = np.zeros(len(self), dtype=np.int64)
        for boxes, _ in self.pairs():
            np.add.at(counts, boxes, 1)
        return counts
