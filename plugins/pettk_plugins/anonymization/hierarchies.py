"""The levels at which one quasi-identifier can be released: the user's, or made from the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import TypeAlias

import numpy as np

from pettk.api import Column, Floats, InputError, Intervals, Ints, Sets, Table
from pettk_plugins.anonymization.cuts import HALVINGS, Scale, band_of
from pettk_plugins.anonymization.loss import penalties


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
    """A column's levels below `*`, coarsest first. The last leaves the values as they are, if k allows."""

    column: Column
    ranks: Ints
    """Each row's index into the distinct values."""
    levels: tuple[Level, ...]

    @classmethod
    def of(cls, table: Table, j: int, k: int) -> "Hierarchy":
        column = table.columns[j]
        distinct, ranks, counts = np.unique(table.values[:, j], return_inverse=True, return_counts=True)

        def level(codes: Ints, cells: Intervals | Sets) -> Level:
            return Level(codes, len(cells.missing), 1 - penalties(column, distinct, cells)[codes], cells)

        finest = Level(np.arange(len(distinct)), len(distinct), np.ones(len(distinct)), None)
        if column.numeric:
            scale = Scale.of(table, j)
            coarser = [level(band_of(distinct, bands), bands) for bands in _banded(scale)]
            if k < scale.few and not scale.common.all():
                # A group this small could show a number that few people hold.
                finest = level(band_of(distinct, bands := scale.finest()), bands)
        else:
            coarser = [level(codes, cells) for codes, cells in _pooled(column, distinct, counts)]
        # A level that joins no values loses information and hides nothing; one that joins them all is `*`.
        useful = [one for one in coarser if 1 < np.count_nonzero(np.bincount(one.codes)) < len(distinct)]
        return cls(column, ranks.astype(np.int32), (*reversed(useful), finest))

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
    found = _neighbours(size) if column.ordered else _rare_pools(size, codes, counts)
    for pools in _named_pools(column) if column.hierarchy is not None else found:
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


def _neighbours(size: int) -> Iterator[Ints]:
    """The steps of a scale in twos, in fours and so on. Missing stays apart."""
    for halvings in range(1, max(size - 1, 0).bit_length()):
        steps = np.arange(size) >> halvings
        yield np.append(steps, steps[-1] + 1)


def _rare_pools(size: int, codes: Ints, counts: Ints) -> Iterator[Ints]:
    common = codes[np.argsort(-counts, kind="stable")]
    kept = len(common)
    while kept := kept // 2:
        pools = np.full(size + 1, kept)
        pools[common[:kept]] = np.arange(kept)
        yield pools


def _banded(scale: Scale) -> Iterator[Intervals]:
    """The user's bands, or up to 32, 16, 8, 4 and 2. The outermost end on the declared bounds, or on round numbers."""
    if len(scale.values) < 2:
        return
    column, (low, high) = scale.column, scale.ends()
    if column.declared:
        low = column.bounds[0] if column.bounds[0] <= scale.values[0] else low
        high = column.bounds[1] if column.bounds[1] >= scale.values[-1] else high
    levels = column.bands if column.bands is not None else list(islice(scale.halvings(), HALVINGS))[::-1]
    yield from (scale.bands(cuts, (low, high)) for cuts in levels)
