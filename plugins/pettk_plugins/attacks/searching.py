"""The search for near points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pettk.api import Bools, Floats, Ints, compiled
from pettk_plugins.attacks.geometry import take_in_place

Runs: TypeAlias = NDArray[np.uint64]
"""Runs x 4. A run compares one query with neighbouring rows of the base. It holds the query, the first of those rows,
their number, and where their costs start."""

_COMPARED = 4000
"""About the most rows that a query is compared with."""
_CELL = 250
_MOST_CELLS = 1000
_BLOCK, _BATCH = 1 << 17, 1 << 21
"""About the most comparisons in one matrix product, which then stays in the processor's cache, and in one batch."""
_RARE = 0.004
"""An axis is rare if a query and a row are both off zero on it in less than this share of the pairs."""
_STRETCH = 64

_Blocks: TypeAlias = Sequence[tuple[int, Ints]]
"""Cells, each with some queries that meet it."""


def every_pair(queries: int, rows: int) -> Runs:
    """The runs whose costs are a matrix of queries x rows."""
    return (np.arange(queries)[:, None] * [1, 0, 0, rows] + [0, 0, rows, 0]).astype(np.uint64)


@dataclass(frozen=True, eq=False)
class Index:
    """Points to search among, in cells.

    A small base is one cell, and is searched exhaustively. A large one is cut into k-means cells, and each query meets
    only the nearest cells (an inverted file). That keeps the work linear, and seldom loses a near row.
    """

    points: Floats
    """One cell after another."""
    rows: Ints
    """Where each of `points` was in the base."""
    sizes: Ints
    centres: Floats

    @classmethod
    def of(cls, base: Floats, rng: Generator) -> "Index":
        """To spare a copy, this puts `base` out of order."""
        if len(base) <= _COMPARED:
            return cls(base, np.arange(len(base)), np.array([len(base)]), base[:1])
        centres, cell_of = _cells(base, rng)
        rows = np.argsort(cell_of, kind="stable")
        return cls(take_in_place(base, rows), rows, np.bincount(cell_of), centres)

    def batches(self, queries: Floats) -> Iterator[tuple[Runs, Floats]]:
        """Runs with their costs, which are squared distances less a constant for each query.

        All the comparisons of one query are in one batch. The next batch writes over the costs.
        """
        if len(self.sizes) == 1:
            return self._compared(queries, self._by_cell(queries))
        return self._compared(queries, self._by_query(queries))

    def nearest(self, queries: Floats, count: int) -> Ints:
        """For each query, up to `count` nearest of `points`, nearest first."""
        found = np.zeros((len(queries), min(count, len(self.points))), dtype=np.int64)
        least = np.full(found.shape, np.inf, dtype=np.float32)
        for runs, costs in self._compared(queries, self._by_cell(queries)):
            _keep_least(runs, costs, found, least)
        return found

    def _by_cell(self, queries: Floats) -> Iterator[_Blocks]:
        """One block at a time. Each query meets its own cell first, so that few later rows are nearer."""
        own, probed = self._probes(queries)
        for first in (True, False):
            for cell, size in enumerate(self.sizes.tolist()):
                meets = (probed[cell // 8] & (1 << cell % 8)) > 0
                asking = np.flatnonzero(own == cell if first else meets & (own != cell))
                step = max(_BLOCK // size, min(queries.shape[1] // 4, _BATCH // size), 1)
                yield from ([(cell, asking[start : start + step])] for start in range(0, len(asking), step))

    def _by_query(self, queries: Floats) -> Iterator[_Blocks]:
        """All the blocks of some queries that lie near each other, and so meet many of the same cells."""
        own, probed = self._probes(queries)
        order, step = np.argsort(own, kind="stable"), max(_BATCH // (_COMPARED + int(self.sizes.max())), 1)
        for asking in np.split(order, np.arange(step, len(order), step)):
            meets = np.unpackbits(probed.take(asking, axis=1), axis=0, bitorder="little").view(bool)
            yield [(cell, asking[meets[cell]]) for cell in np.flatnonzero(meets.any(axis=1)).tolist()]

    def _probes(self, queries: Floats) -> tuple[Ints, NDArray[np.uint8]]:
        """Each query's nearest cell, and as bits, cells x queries: its nearest cells, until they hold enough rows."""
        cells, number = len(self.sizes), (1 << _MOST_CELLS.bit_length()) - 1
        own, probed = np.zeros(len(queries), dtype=np.int16), np.ones(((cells + 7) // 8, len(queries)), dtype=np.uint8)
        for start in range(0, len(queries) if cells > 1 else 0, 1024):
            part = slice(start, start + 1024)
            costs = _to_centres(queries[part], self.centres)
            # Each cost carries its cell's number in its last bits, since to sort is much quicker than to argsort.
            bits = costs.view(np.int32)
            bits &= ~number
            bits |= np.arange(cells, dtype=np.int32)
            ordered = np.sort(costs, axis=1)
            order = ordered.view(np.int32) & number
            last = (self.sizes.take(order[:, :-1]).cumsum(axis=1) < _COMPARED).sum(axis=1, keepdims=True)
            own[part], near = order[:, 0], costs <= np.take_along_axis(ordered, last, axis=1)
            probed[:, part] = np.packbits(near, axis=1, bitorder="little").T
        return own, probed

    def _compared(self, queries: Floats, plan: Iterator[_Blocks]) -> Iterator[tuple[Runs, Floats]]:
        """The costs come from a matrix product on the common axes, and from lists of the rows on each rare one."""
        rare = _share_off_zero(queries) * _share_off_zero(self.points) < _RARE
        # Where very many axes are common, to copy them would take much memory and spare little time.
        wide = np.count_nonzero(~rare) > max(96, len(rare) // 3)
        lengths, firsts = np.einsum("ij,ij->i", self.points, self.points), np.cumsum(self.sizes) - self.sizes
        sources, cells = queries, [part.T for part in np.split(self.points, firsts[1:])]
        if not wide:
            sources = np.column_stack([-2 * queries.compress(~rare, axis=1), np.ones(len(queries), dtype=np.float32)])
            by_cell = zip(cells, np.split(lengths, firsts[1:]), strict=True)
            cells = [np.vstack([part[~rare], squared]) for part, squared in by_cell]
        lists = None
        if not wide and rare.any():
            lists = *_listed(queries, rare), *_listed(self.points, rare, np.repeat(np.arange(len(cells)), self.sizes))
        template = np.column_stack([np.zeros_like(firsts), firsts, self.sizes, np.zeros_like(firsts)])
        buffer = np.empty(0, dtype=np.float32)
        for blocks in plan:
            cell_of = np.repeat([cell for cell, _ in blocks], [len(asking) for _, asking in blocks])
            runs = template.take(cell_of, axis=0)
            ends = runs[:, 2].cumsum()
            runs[:, 0], runs[:, 3] = np.concatenate([asking for _, asking in blocks]), ends - runs[:, 2]
            if len(buffer) < ends[-1]:
                buffer = np.empty(ends[-1] * 9 // 8, dtype=np.float32)
            start = 0
            for cell, asking in blocks:
                costs = buffer[start : start + len(asking) * cells[cell].shape[1]].reshape(len(asking), -1)
                np.matmul(sources.take(asking, axis=0), cells[cell], out=costs)
                if wide:
                    costs *= -2
                    costs += lengths[firsts[cell] :][: costs.shape[1]]
                start += costs.size
            if lists:
                _add_rare(runs.view(np.uint64), cell_of * np.count_nonzero(rare), *lists, buffer)
            yield runs.view(np.uint64), buffer[:start]


def _share_off_zero(points: Floats) -> Floats:
    return (points[:: len(points) // 128 + 1] != 0).mean(axis=0)


def _listed(points: Floats, rare: Bools, cell_of: Ints | None = None) -> tuple[Ints, Ints, Floats]:
    """The entries on the rare axes that are not zero, as lists: where each list starts, the places, and the values.

    There is a list of axes for each row, or if the rows are in cells, a list of rows for each cell and axis.
    """
    rows, axes = np.divmod(np.flatnonzero((points != 0) & rare), len(rare))
    values, axes, count = points.take(rows * len(rare) + axes), (np.cumsum(rare) - 1)[axes], int(rare.sum())
    if cell_of is None:
        return np.searchsorted(rows, np.arange(len(points) + 1)), axes, values
    lists = cell_of[rows] * count + axes
    order = np.argsort(lists)
    return np.searchsorted(lists[order], np.arange((cell_of[-1] + 1) * count + 1)), rows[order], values[order]


@compiled(reads="uint64[:,:] int64[:] int64[:] int64[:] float32[:] int64[:] int64[:] float32[:]", writes="float32[:]")
def _add_rare(
    runs: Runs,
    first_list: Ints,
    query_starts: Ints,
    query_axes: Ints,
    query_values: Floats,
    list_starts: Ints,
    list_rows: Ints,
    list_values: Floats,
    costs: Floats,
) -> None:
    """To the costs on the common axes, add those on the rare ones. `first_list` is that of each run's cell."""
    for run in range(len(runs)):
        query, first, start = runs[run, 0], runs[run, 1], runs[run, 3]
        for entry in range(query_starts[query], query_starts[np.int64(query) + 1]):
            listed, doubled = first_list[run] + query_axes[entry], np.float32(-2 * query_values[entry])
            for i in range(np.uint64(list_starts[listed]), np.uint64(list_starts[listed + 1])):
                costs[start + np.uint64(list_rows[i]) - first] += doubled * list_values[i]


def _to_centres(points: Floats, centres: Floats) -> Floats:
    costs = points @ (-2 * centres.T)
    costs += np.einsum("ij,ij->i", centres, centres)
    return costs


def _closest(points: Floats, centres: Floats) -> Ints:
    parts = np.array_split(points, -(-len(points) // 1024))
    return np.concatenate([_to_centres(part, centres).argmin(axis=1) for part in parts]).astype(np.int16)


def _cells(points: Floats, rng: Generator) -> tuple[Floats, Ints]:
    """A few steps of k-means: the centres, none of them empty, and each point's."""
    from scipy.sparse import csc_array

    centres = points[rng.choice(len(points), min(len(points) // _CELL, _MOST_CELLS), replace=False)]
    for _ in range(3):
        closest = _closest(points, centres)
        sizes = np.bincount(closest)
        inside = csc_array((np.ones(len(points), np.float32), closest, np.arange(len(points) + 1)))
        centres = (inside @ points)[sizes > 0] / sizes[sizes > 0, None].astype(np.float32)
    return centres, (np.cumsum(sizes > 0) - 1).astype(np.int16)[closest]


@compiled(reads="uint64[:,:] float32[:]", writes="int64[:,:] float32[:,:]")
def _keep_least(runs: Runs, costs: Floats, found: Ints, least: Floats) -> None:
    """Keep each query's least costs in rising order. Most stretches of a run hold none, which is quick to see."""
    last = least.shape[1] - 1
    for run in range(len(runs)):
        query, first, size, start = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        for low in range(np.uint64(0), size, np.uint64(_STRETCH)):
            worst, better, high = least[query, last], False, min(low + np.uint64(_STRETCH), size)
            for i in range(low, high):
                better |= costs[start + i] < worst
            for i in range(low, high if better else low):
                cost = costs[start + i]
                if cost < worst:
                    place = last
                    while place and least[query, place - 1] > cost:
                        least[query, place], found[query, place] = least[query, place - 1], found[query, place - 1]
                        place -= 1
                    least[query, place], found[query, place] = cost, first + i
                    worst = least[query, last]


def measured(queries: Floats, base: Floats, found: Ints) -> tuple[Ints, Floats]:
    """`found` in its exact order, and the distances. The search is too coarse to tell a copy from a near one."""
    distances = np.empty(found.shape)
    step = max(_BLOCK // (found.shape[1] * queries.shape[1]), 1)
    for start in range(0, len(queries), step):
        differences = base.take(found[start : start + step], axis=0)
        differences -= queries[start : start + step, None]
        distances[start : start + step] = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences))
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)
