"""The yes-or-no questions that a tree may ask of a row, and the bins that answer them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import Floats, Ints, compiled

_FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Bins:
    """Each column cut at its own edges. The bins of all columns are numbered in one series."""

    edges: Floats
    """The upper end of each bin, which belongs to it. A column's last bin, for missing cells, has NaN."""
    firsts: Ints
    """The first bin of each column, and then the number of bins."""

    @classmethod
    def at(cls, cuts: Sequence[Floats]) -> "Bins":
        """From each column's rising cuts."""
        edges = np.concatenate([part for own in cuts for part in (own, (np.inf, np.nan))])
        return cls(edges, np.cumsum([0, *(len(own) + 2 for own in cuts)]))

    def of(self, rows: Floats) -> Ints:
        """Columns x rows: the bin of each cell."""
        bins = np.empty(rows.T.shape, dtype=np.uint16)
        _bisect(rows.T, self.edges, self.firsts, bins)
        return bins


@compiled(reads="float64[:,:] float64[:] int64[:]", writes="uint16[:,:]")
def _bisect(columns: Floats, edges: Floats, firsts: Ints, bins: Ints) -> None:
    """Find the first edge that is not below each cell. A column's cells take each step together, with no branch."""
    for j in range(len(columns)):
        missing = firsts[j + 1] - 1
        for row in range(columns.shape[1]):
            bins[j, row] = missing if np.isnan(columns[j, row]) else firsts[j]
        left = missing - firsts[j]
        while left > 1:
            half = left // 2
            for row in range(columns.shape[1]):
                if not np.isnan(columns[j, row]):
                    bins[j, row] += half * (edges[bins[j, row] + half - 1] < columns[j, row])
            left -= half


@dataclass(frozen=True, eq=False)
class Questions:
    """Question i asks whether the bin of column `owners[i]` is at least `starts[i]` and below `stops[i]`."""

    bins: Bins
    owners: Ints
    starts: Ints
    stops: Ints

    @classmethod
    def about(cls, rows: Floats, numeric: Sequence[bool], most: int, *, either_side: bool = False) -> "Questions":
        """Whether a number is missing, up to `most` cuts of it, and the common values of any column.

        Missing cells go with the values above a cut. With `either_side`, a second question puts them below it.
        """
        cuts, spans = [], []
        for cells, is_number in zip(np.sort(rows.T), numeric, strict=True):
            levels, counts = _tally(cells)
            missing = is_number and bool(np.isnan(levels[-1]))
            ranks = np.argsort(-counts, kind="stable")
            if is_number:
                below = _cuts(levels[: len(levels) - missing], counts[: len(levels) - missing], most)
                # Values that stand out from their neighbours, such as 0 or 40 hours a week.
                usual = (counts[ranks[len(ranks) // 2]] + counts[ranks[(len(ranks) - 1) // 2]]) / 2
                singled = levels[ranks[counts[ranks] >= max(3 * usual, _FEWEST_ROWS)][: most // 2]]
            else:
                common = ranks[counts[ranks] >= min(_FEWEST_ROWS, len(rows) // 20)]
                below, singled = levels[:0], levels[common[: 1 if len(levels) == 2 else 2 * most]]
            values = singled[np.isfinite(singled)]
            edges = np.unique(np.concatenate([below, np.nextafter(values, -np.inf), values]))
            ends, places = edges.searchsorted(below) + 1, edges.searchsorted(singled) + np.isnan(singled)
            own, present = [(np.zeros_like(ends), ends), (places, places + 1)], len(edges) + 1
            if missing:
                own.insert(0, (np.array([present]), np.array([present + 1])))
                own += [(ends, np.full_like(ends, present))] * either_side
            cuts.append(edges)
            spans.append(np.hstack(own))
        bins, owners = Bins.at(cuts), np.repeat(np.arange(len(spans)), [span.shape[1] for span in spans])
        starts, stops = (np.hstack(spans) + bins.firsts[owners]).astype(np.uint16)
        return cls(bins, owners, starts, stops)


def _tally(ordered: Floats) -> tuple[Floats, Ints]:
    """The distinct values of sorted cells, with any NaN last, and how many cells have each."""
    firsts = np.flatnonzero(np.concatenate([[True], (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]), [True]]))
    return ordered[firsts[:-1]], firsts[1:] - firsts[:-1]


def _cuts(levels: Floats, counts: Ints, most: int) -> Floats:
    """Half by rows and half by distinct values, so that the tail of a column that is mostly 0 is cut too.

    The cuts in the widest gaps come first. Of those that split its rows alike, a tree takes the first.
    """
    places = np.arange(len(levels) - 1)
    if len(places) > most:
        shares = np.arange(1, most // 2 + 1) / (most // 2 + 1)
        by_row = np.searchsorted(np.cumsum(counts), shares * counts.sum())
        by_value = ((shares - shares[0] / 2) * len(levels)).astype(np.int64)
        places = np.unique(np.minimum(np.concatenate([by_row, by_value]), len(places) - 1))
    low, high = levels[places] / 2, levels[places + 1] / 2
    return (low + high)[np.argsort(low - high, kind="stable")]
