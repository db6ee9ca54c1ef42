"""The levels at which one quasi-identifier can be released: the user's, or made from the rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from pettk.api import Column, Floats, InputError, Intervals, Ints, Sets
from pettk_plugins.anonymization.loss import penalties

_HALVINGS = 5


@dataclass(frozen=True, eq=False)
class Level:
    """One way to release a column. Both arrays run over the column's distinct values."""

    codes: Ints
    """Values with one code become one cell. Codes are below `size`."""
    size: int
    retained: Floats
    """1 less the penalty."""
    cells: Intervals | Sets | None
    """By code; None where values stay as they are."""


ByRow: TypeAlias = tuple[Level, Ints, Floats]
"""A level, with each row's code in it and what each row retains."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A column's levels below `*`, coarsest first. The last leaves the values as they are."""

    column: Column
    ranks: Ints
    """Each row's index into the distinct values."""
    levels: tuple[Level, ...]

    @classmethod
    def of(cls, column: Column, values: Floats) -> "Hierarchy":
        distinct, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
        coarser = _banded(column, values, distinct) if column.numeric else _pooled(column, distinct, counts)
        levels = [Level(np.arange(len(distinct)), len(distinct), np.ones(len(distinct)), None)]
        for codes, cells in coarser:
            # A level that joins no values loses information and hides nothing; one that joins them all is `*`.
            if 1 < np.count_nonzero(np.bincount(codes)) < len(distinct):
                levels.append(Level(codes, len(cells.missing), 1 - penalties(column, distinct, cells)[codes], cells))
        return cls(column, ranks.astype(np.int32), tuple(reversed(levels)))

    @cached_property
    def nested(self) -> bool:
        """Whether each level only splits the cells of the one before. The user's levels need not."""
        return all(
            len(np.unique(fine.codes * coarse.size + coarse.codes)) == len(np.unique(fine.codes))
            for coarse, fine in pairwise(self.levels)
        )

    def by_row(self) -> Iterator[ByRow]:
        return ((level, level.codes[self.ranks], level.retained[self.ranks]) for level in self.levels)

    def cells(self, level: Level | None, rows: Ints, dtype: np.dtype[np.floating]) -> Intervals | Sets | None:
        """These rows at that level, or as `*` if there is none. None where they stay as they are."""
        if level is not None:
            return None if level.cells is None else level.cells.take(level.codes[self.ranks[rows]])
        missing = np.ones(len(rows), dtype=bool)
        if self.column.numeric:
            return Intervals(np.full(len(rows), -np.inf, dtype), np.full(len(rows), np.inf, dtype), missing)
        return Sets(np.ones((len(rows), len(self.column.categories)), dtype=bool), missing)


def check_hierarchy(column: Column, values: Floats) -> None:
    """Raise `InputError` if the user's hierarchy has a gap: no line for a row's category, or a level with no name."""
    if column.numeric or column.hierarchy is None:
        return
    present = [column.categories[int(code)] for code in np.unique(values[values >= 0])]
    if lacking := [category for category in present if not column.hierarchy.get(category)]:
        more = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
        raise InputError(
            f"the hierarchy of column {column.name!r} lacks {lacking[0]!r}{more}; fill that gap in the schema"
        )
    for category in present:
        if blank := [level for level, name in enumerate(column.hierarchy[category], 1) if not name.strip()]:
            raise InputError(
                f"the hierarchy of column {column.name!r} has a gap at level {blank[0]} of {category!r}; "
                "name a group there, or repeat the one before"
            )


def _pooled(column: Column, distinct: Floats, counts: Ints) -> Iterator[tuple[Ints, Sets]]:
    """Categories joined as the user's hierarchy says, or else the rarer half of them pooled, again and again."""
    size = len(column.categories)
    # Missing is one more category, the last.
    codes = np.where(np.isnan(distinct), size, distinct).astype(np.int64)
    for pools in _named_pools(column) if column.hierarchy is not None else _rare_pools(size, codes, counts):
        holds = np.zeros((pools.max() + 1, size + 1), dtype=bool)
        holds[pools, np.arange(size + 1)] = True
        holds[:, size] &= size in codes or column.nullable
        yield pools[codes], Sets(holds[:, :size], holds[:, size])


def _named_pools(column: Column) -> Iterator[Ints]:
    """A path that is shorter than the others stays at its last name. Missing stays apart."""
    paths = [(column.hierarchy or {}).get(category, ()) for category in column.categories]
    for depth in range(max(map(len, paths), default=0)):
        names = [path[min(depth, len(path) - 1)] if path else code for code, path in enumerate(paths)]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        yield np.array([*(numbers[name] for name in names), len(numbers)])


def _rare_pools(size: int, codes: Ints, counts: Ints) -> Iterator[Ints]:
    common = codes[np.argsort(-counts, kind="stable")]
    kept = len(common)
    while kept := kept // 2:
        pools = np.full(size + 1, kept)
        pools[common[:kept]] = np.arange(kept)
        yield pools


def _banded(column: Column, values: Floats, distinct: Floats) -> Iterator[tuple[Ints, Intervals]]:
    """Numbers in bands that each run from a cut point up to the next. Missing is a band of its own, the last."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present) or present[0] == present[-1]:
        return
    dtype = values.dtype
    lowest, highest = _ends(column, float(present[0]), float(present[-1]))
    for points in column.bands if column.bands is not None else _median_cuts(present):
        cuts = np.unique(np.array(points, dtype=dtype))
        bands = np.searchsorted(cuts, distinct, side="right")
        codes = np.where(np.isnan(distinct), len(cuts) + 1, bands)
        low = np.array([lowest, *cuts, np.nan], dtype=dtype)
        high = np.array([*_just_below(cuts, column.decimals), highest, np.nan], dtype=dtype)
        # A value with more decimals than its column states must still lie in its band.
        np.fmax.at(high, codes, distinct)
        yield codes, Intervals(low, np.maximum(high, low), np.arange(len(low)) == len(cuts) + 1)


def _just_below(cuts: Floats, decimals: int | None) -> Floats:
    """Each band's upper end: 39 below a cut at 40 for whole numbers. For any numbers, the cut itself is shown."""
    if decimals is None:
        return cuts
    # The slack allows for a cut such as 0.3, which float32 holds as a little more.
    scaled = cuts.astype(np.float64) * 10.0**decimals
    nearest = np.round(scaled)
    return (np.where(np.isclose(scaled, nearest, rtol=2e-7, atol=0), nearest, np.ceil(scaled)) - 1) / 10.0**decimals


def _ends(column: Column, lowest: float, highest: float) -> tuple[float, float]:
    """Round numbers, or the declared bounds, so that the outer bands do not show the extreme rows' own values."""
    slack = (highest - lowest) / 10
    low, high = _roundest(lowest - slack, lowest), _roundest(highest, highest + slack)
    if column.declared:
        declared_low, declared_high = column.bounds
        return declared_low if declared_low <= lowest else low, declared_high if declared_high >= highest else high
    return low, high


def _median_cuts(ordered: Floats) -> list[Sequence[float]]:
    """Nested cut points for up to 32, 16, 8, 4 and 2 bands: each band is cut at a round number near its median."""
    levels: list[Sequence[float]] = []
    cuts: list[float] = []
    for _ in range(_HALVINGS):
        edges = [0, *np.searchsorted(ordered, np.array(cuts, dtype=ordered.dtype)), len(ordered)]
        bands = [ordered[start:end] for start, end in pairwise(edges)]
        more = [_middle(band) for band in bands if len(band) and band[0] < band[-1]]
        if not more:
            break
        cuts = sorted([*cuts, *more])
        levels.insert(0, cuts)
    return levels


def _middle(band: Floats) -> float:
    """The roundest number that leaves from 40% to 60% of the band below it, or as near to half as ties allow."""
    gaps = np.flatnonzero(band[1:] != band[:-1]) + 1
    offsets = np.abs(gaps / len(band) - 0.5)
    near = gaps[offsets <= max(0.1, offsets.min())]
    return _roundest(float(np.nextafter(band[near[0] - 1], band.dtype.type(np.inf))), float(band[near[-1]]))


def _roundest(low: float, high: float) -> float:
    """The number in [low, high] with the fewest digits, and of those the nearest to the middle."""
    if low <= 0 <= high:
        return 0.0
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-top, 17 - top):
        fives = round(low + high, digits) / 2
        for candidate in (round(low / 2 + high / 2, digits), fives):
            if low <= candidate <= high:
                return candidate
    return high
