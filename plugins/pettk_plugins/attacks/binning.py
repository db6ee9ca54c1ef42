"""The columns of the real and the released rows on the scale of the real values, from which bins are cut.

Arrays here are columns x rows, with the real rows first and then the released ones.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Evidence, Floats, Incompatible, Intervals, Ints, Sets, Table, given
from pettk_plugins.attacks.counting import Cells
from pettk_plugins.attacks.geometry import shown_columns

_MOST_CELLS = 4_000_000
_FEWEST_COLUMNS = 48
"""A table of more cells than the first is read in part, but in no fewer columns than this."""
_MOST_KEPT = 1_000_000
"""The most real and released cells whose bins are kept from one attack to the next."""
_WIDEST = 256
"""The most coordinates of a row."""
_INDICATED = 24
"""How many of a column's commonest categories the coordinates tell apart."""
_AT_ONCE = 1 << 17
"""About the most cells in one `Axes`, which bounds the size of temporary arrays."""
_SAMPLE = 100
"""How many cells show whether a column's values repeat."""


@dataclass(frozen=True, eq=False)
class Axes:
    """Some columns. A column's distinct real values are its levels, in rising order with "missing" last.

    The levels of all the columns are numbered in one sequence.
    """

    real: Ints
    released: Floats
    """Counted from the column's first level, and between two levels for a number between their values. -1 is a
    category, or a gap, that no real row has."""
    counts: Ints
    """How many real rows each level has."""
    starts: Ints
    """Each column's first level, and then the number of levels."""
    ordered: Bools
    nullable: Bools

    @classmethod
    def of(cls, real: Table, release: Table, columns: list[int], rng: Generator) -> "Axes":
        """Those of `columns` that vary among the real rows."""
        own, shown = real.values.T[columns], release.values.T[columns]
        values, starts, levels, released = ranked(own, shown)
        sizes, nullable = np.diff(starts), np.isnan(values[starts[1:] - 1])
        numeric, counts = real.numeric[columns], np.bincount(levels.ravel())
        unknown = ~numeric[:, None] & (values[starts[:-1, None] + released.astype(np.int64)] != shown)
        np.copyto(released, -1, where=unknown)
        np.copyto(released, np.where(nullable, sizes - 1, -1)[:, None], where=np.isnan(shown))
        for place, j in enumerate(columns):
            if (cells := release.generalized.get(real.columns[j].name)) is not None:
                present = values[starts[place] : starts[place + 1] - nullable[place]]
                released[place] = _drawn(
                    cells, present, counts[starts[place] : starts[place + 1]], released[place], rng
                )
        ordered, varied = numeric & (sizes - nullable > 2), sizes > 1
        if not varied.all():
            levels, released = (levels - np.cumsum(~varied)[:, None])[varied], released[varied]
            counts, starts = counts[np.repeat(varied, sizes)], np.append(0, np.cumsum(sizes[varied]))
        return cls(levels, released, counts, starts, ordered[varied], nullable[varied])

    @cached_property
    def owners(self) -> Ints:
        """Each level's column."""
        return np.repeat(np.arange(len(self.real)), np.diff(self.starts))

    @cached_property
    def nearest(self) -> Ints:
        """Each released row's level. Where it has none, the number of levels plus that of the column."""
        levels = np.rint(self.released).astype(np.int64) + self.starts[:-1, None]
        np.copyto(levels, self.starts[-1] + np.arange(len(levels))[:, None], where=self.released < 0)
        return levels

    @property
    def released_counts(self) -> Ints:
        return np.bincount(self.nearest.ravel(), minlength=self.starts[-1])[: self.starts[-1]]

    @cached_property
    def below(self) -> Floats:
        """For each level, how many real rows lie below its middle."""
        return np.cumsum(self.counts) - self.counts / 2 - self.owners * self.real.shape[1]

    @property
    def gaps(self) -> Ints:
        """The levels that stand for "missing"."""
        return self.starts[1:][self.nullable] - 1

    @cached_property
    def ranks(self) -> Ints:
        """Each level's place in its column, with the commonest first."""
        ranks = np.empty_like(self.counts)
        ranks[np.argsort(self.owners * self.real.shape[1] - self.counts, kind="stable")] = np.arange(len(ranks))
        return ranks - self.starts[self.owners]

    def cut(self, bins: int, categories: int) -> Cells:
        """Numbers in up to `bins` bins of about equal counts; the commonest categories, with the others pooled."""
        rows = self.real.shape[1]
        quantiles = (self.below / rows * bins).astype(np.int64)
        quantiles[self.gaps] = bins
        used = np.append(0, np.cumsum(quantiles[1:] != quantiles[:-1]))
        binned = self.ordered & (np.diff(self.starts) > bins)
        pooled = np.minimum(self.ranks, max(bins, categories) - 1)
        cells = np.where(binned[self.owners], used - used[self.starts[self.owners]], pooled)
        other = np.maximum.reduceat(cells, self.starts[:-1]) + 1
        cells = np.concatenate([cells, other]).astype(np.uint32)
        return Cells(np.hstack([cells.take(self.real), cells.take(self.nearest)]), other + 1, rows)


@dataclass(frozen=True, eq=False)
class Binned:
    """The columns that vary among the real rows, in an order that is mixed, but the same in every round."""

    parts: list[Axes]
    classes: Cells
    """The label, as one column."""

    @classmethod
    def of(cls, evidence: Evidence) -> "Binned":
        """For a small table, the attacks on one release share it."""
        if isinstance(found := evidence.shared.get(cls), Binned):
            return found
        real, release = evidence.rows, given(evidence.release)
        # The release is shuffled, so a fixed stream gives each of its rows a random draw.
        fixed = np.random.default_rng(0)
        columns = fixed.permutation(shown_columns(release)).tolist()
        columns, step = columns[: max(_MOST_CELLS // len(real), _FEWEST_COLUMNS)], max(_AT_ONCE // len(real), 1)
        parts = (Axes.of(real, release, columns[start : start + step], fixed) for start in range(0, len(columns), step))
        if not (varied := [axes for axes in parts if len(axes.real)]):
            raise Incompatible("the release shows none of the columns in which the real rows differ")
        labels = np.concatenate([real.labels, release.labels]).astype(np.uint32)
        if labels.max() >= len(real.classes):
            raise ValueError("a row's label is not one of the table's classes")
        found = cls(varied, Cells(labels[None], np.array([len(real.classes)]), len(real)))
        if len(labels) * len(columns) <= _MOST_KEPT:
            evidence.shared[cls] = found
        return found

    def __len__(self) -> int:
        return sum(len(axes.real) for axes in self.parts)

    def cut(self, bins: int, categories: int, most: int | None = None) -> Cells:
        """`Axes.cut` for all the columns, or for the first `most`."""
        cells: list[Cells] = []
        for axes in self.parts:
            if most is None or sum(map(len, cells)) < most:
                cells.append(axes.cut(bins, categories))
        return Cells.joined(cells).take(slice(most))

    @cached_property
    def coordinates(self) -> Floats:
        """Coordinates x rows, standardized: normal scores of numbers, then indicators of categories and of gaps."""
        found: list[Floats] = []
        for block in (kind(axes) for kind in (_normal_scores, _indicators) for axes in self.parts):
            found.append(block[: _WIDEST - sum(map(len, found))])
            if sum(map(len, found)) == _WIDEST:
                break
        points = np.concatenate(found, dtype=np.float32)
        real = points[:, : self.classes.rows]
        points -= real.mean(axis=1, keepdims=True)
        points /= np.maximum(np.sqrt(np.einsum("ij,ij->i", real, real) / real.shape[1]), 1e-6)[:, None]
        return points


def ranked(real: Floats, released: Floats) -> tuple[Floats, Ints, Ints, Floats]:
    """The distinct real values of all the columns, where each column's start, and the place of each row among them.

    A released row's place is counted from its column's start, and lies between two for a number between their values.
    """
    (values, starts, levels), places = levels_of(real), np.zeros(released.shape)
    for j, (first, stop) in enumerate(pairwise(starts.tolist())):
        if count := stop - first - math.isnan(values[stop - 1]):
            places[j] = np.interp(released[j], values[first : first + count], np.arange(count))
    return values, starts, levels, np.fmax(places, 0, out=places)


def levels_of(columns: Floats) -> tuple[Floats, Ints, Ints]:
    """Each column's distinct values in rising order with NaN last, where each column's start, and each cell's place."""
    from pandas import factorize

    values, starts, levels = [], [0], np.empty(columns.shape, dtype=np.int64)
    for column, own in zip(columns, levels, strict=True):
        if len(set(column[:_SAMPLE].tolist())) > 0.9 * _SAMPLE:
            distinct, places = np.unique(column, return_inverse=True)
        else:
            # Where values repeat, it is much quicker to hash the cells and sort only the distinct ones.
            codes, found = factorize(column, use_na_sentinel=False)
            distinct, places = np.unique(found, return_inverse=True)
            places = places[codes]
        np.add(places, starts[-1], out=own)
        values.append(distinct)
        starts.append(starts[-1] + len(distinct))
    return np.concatenate(values), np.array(starts), levels


def _normal_scores(axes: Axes) -> Floats:
    from scipy.special import ndtri

    scores = ndtri(axes.below / axes.real.shape[1])
    scores[axes.gaps] = 0
    released = axes.released[axes.ordered]
    shown = between(scores, released + axes.starts[:-1][axes.ordered, None]) * (released >= 0)
    return np.hstack([scores[axes.real[axes.ordered]], shown], dtype=np.float32)


def _indicators(axes: Axes) -> Floats:
    chosen = ~axes.ordered[axes.owners] & (axes.ranks > 0) & (axes.ranks < _INDICATED)
    chosen[axes.starts[1:][axes.ordered & axes.nullable] - 1] = True
    levels = np.flatnonzero(chosen)
    levels = levels[np.lexsort((axes.ranks[levels], axes.owners[levels]))][:_WIDEST]
    cells = np.hstack([axes.real, axes.nearest], dtype=np.int32)
    return cells[axes.owners[levels]] == levels[:, None].astype(np.int32)


def between(by_level: Floats, places: Floats) -> Floats:
    """`by_level` at places that may lie between two levels."""
    low = places.astype(np.int64)
    return by_level[low] + np.diff(by_level, append=0.0)[low] * (places - low)


def _drawn(cells: Intervals | Sets, present: Floats, counts: Ints, otherwise: Floats, rng: Generator) -> Floats:
    """For each interval or set, the level of a random real row within it, where there is one."""
    below, chance = np.append(0, np.cumsum(counts)), rng.random(len(otherwise))
    absent = cells.missing * (below[-1] - below[len(present)])
    if isinstance(cells, Sets):
        known = present >= 0
        inside = np.vstack([cells.holds.T[present[known].astype(np.int64)], cells.missing]).astype(np.float32)
        inside *= np.append(counts[: len(present)][known], below[-1] - below[len(present)]).astype(np.float32)[:, None]
        for before, row in pairwise(inside):
            row += before
        levels = np.count_nonzero(inside <= chance * inside[-1], axis=0) + np.count_nonzero(~known)
        return np.where(inside[-1] > 0, levels, otherwise)
    first = below[np.searchsorted(present, cells.low.astype(present.dtype), "left")]
    within = below[np.searchsorted(present, cells.high.astype(present.dtype), "right")] - first
    place = chance * (within + absent)
    levels = np.repeat(np.arange(len(counts)), counts).take(first + place.astype(np.int64), mode="clip")
    levels[place >= within] = len(present)
    return np.where(within + absent > 0, levels, otherwise)
