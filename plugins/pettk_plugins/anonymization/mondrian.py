"""Multidimensional k-anonymity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pettk.api import Column, Floats, Intervals, Ints, Sets, Table
from pettk_plugins.anonymization.base import Anonymizer
from pettk_plugins.anonymization.criteria import Criteria
from pettk_plugins.anonymization.cuts import Scale, band_of

# Where l or t forbids the cut at the median, these are tried in turn, as shares of the rows.
_CUTS = np.array([1 / 2, 1 / 3, 2 / 3])


@dataclass(frozen=True, kw_only=True)
class Mondrian(Anonymizer):
    """k-anonymity by cutting the rows into boxes.

    Mondrian (LeFevre, DeWitt and Ramakrishnan 2006). The rows are cut in two on their widest quasi-identifier, as near
    its median as k, l and t allow, until no cut is left. Each row then shows its group's range of numbers and set of
    categories. A range ends on round cuts between values, or on a value that many hold. No row is suppressed, and
    hierarchies are not used.
    """

    name = "anonymize:mondrian"
    title = "blurring similar rows into ranges"
    effort = (0.006, 0.008)
    panel = ({"k": 5}, {"k": 25})

    def _anonymize(self, train: Table, criteria: Criteria) -> tuple[Ints, dict[str, Intervals | Sets], int]:
        positions = [train.index(name) for name in train.identifying]
        bands = {j: Scale.of(train, j).finest() for j in positions if train.columns[j].numeric}
        keys = {j: band_of(train.values[:, j], bands[j]) if j in bands else train.values[:, j] for j in positions}
        scales = {j for j in positions if train.columns[j].ordered}
        parts = list(_Space(keys, bands, scales).partition(criteria))
        order, sizes = np.concatenate(parts), np.array([len(part) for part in parts])
        groups = np.empty(len(train), dtype=np.int64)
        groups[order] = np.repeat(np.arange(len(parts)), sizes)
        cells = {
            train.columns[j].name: (
                _ranges(bands[j], keys[j][order], sizes)
                if j in bands
                else _sets(train.columns[j], keys[j][order], sizes)
            ).take(groups)
            for j in positions
        }
        return np.arange(len(train)), cells, len(parts)


class _Space:
    """The quasi-identifiers as ranks, one line of `ranks` a column. Ranks run on from one column to the next."""

    def __init__(self, keys: Mapping[int, NDArray[Any]], bands: Mapping[int, Intervals], scales: set[int]) -> None:
        """By column, each row's category, or which of the column's `bands` it is in. `scales` are ordered."""
        self.ranks = np.empty((len(keys), len(next(iter(keys.values())))), dtype=np.int32)
        self.categorical = np.flatnonzero([j not in bands for j in keys])
        places, start = [], 0
        for line, j in zip(self.ranks, keys, strict=True):
            distinct, ranks, counts = np.unique(keys[j], return_inverse=True, return_counts=True)
            if j in bands:
                places.append(_places(bands[j].points()[distinct]))
            else:
                # By falling frequency, so that a cut leaves common categories exact and pools the rare ones.
                ranks = ranks if j in scales else np.argsort(np.argsort(-counts, kind="stable"))[ranks]
                places.append(np.zeros(len(distinct)))
            line[:] = ranks + start
            start += len(distinct)
        self.places = np.concatenate(places)
        self.steps = np.array([1 / max(len(places[line]) - 1, 1) for line in self.categorical])

    def partition(self, criteria: Criteria) -> Iterator[Ints]:
        pending: list[Ints] = [np.arange(self.ranks.shape[1])]
        while pending:
            rows = pending.pop()
            halves = self._cut(rows, criteria) if len(rows) >= 2 * criteria.k else None
            if halves is None:
                yield rows
            else:
                pending += halves

    def _cut(self, rows: Ints, criteria: Criteria) -> tuple[Ints, Ints] | None:
        k, size = criteria.k, len(rows)
        block = self.ranks.take(rows, axis=1)
        ordered = np.sort(block, axis=1)
        changes = ordered[:, 1:] != ordered[:, :-1]
        widths = self.places[ordered[:, -1]] - self.places[ordered[:, 0]]
        widths[self.categorical] = changes[self.categorical].sum(axis=1) * self.steps
        # A cut lies between two different values, with k rows or more on each side, and then k people or more.
        lines = np.flatnonzero(ordered[:, k - 1] < ordered[:, size - k])
        for line in lines[np.argsort(-widths[lines], kind="stable")]:
            below, above = criteria.reach(rows, block[line])
            allowed = np.flatnonzero(changes[line, below - 1 : size - above]) + below
            if not len(allowed):
                continue
            nearest = allowed[np.abs(allowed - size * _CUTS[:, None]).argmin(axis=1)]
            for cut in dict.fromkeys(nearest.tolist()):
                upper = block[line] >= ordered[line, cut]
                if criteria.l is not None or criteria.t is not None:
                    sides = rows, upper.astype(np.int64), np.array([cut, size - cut])
                    if not (criteria.populous(*sides).all() and criteria.close(*sides).all()):
                        continue
                return rows[upper], rows[~upper]
        return None


def _places(distinct: Floats) -> Floats:
    """Sorted distinct numbers on a scale from 0 to 1, with missing one step past the highest."""
    present = distinct[~np.isnan(distinct)].astype(np.float64)
    places = (present - present[0]) / np.ptp(present) if len(present) > 1 else np.zeros(len(present))
    return np.append(places, [1 + 1 / len(distinct)] * (len(distinct) - len(present)))


def _ranges(bands: Intervals, codes: Ints, sizes: Ints) -> Intervals:
    """One cell for each run of `sizes` bands."""
    starts, own = np.cumsum(sizes) - sizes, bands.take(codes)
    low, high = np.fmin.reduceat(own.low, starts), np.fmax.reduceat(own.high, starts)
    return Intervals(low, high, np.logical_or.reduceat(own.missing, starts))


def _sets(column: Column, codes: NDArray[Any], sizes: Ints) -> Sets:
    """One cell for each run of `sizes` codes. On a scale it holds every step from the lowest to the highest."""
    categories = len(column.categories)
    holds = np.zeros((len(sizes), categories + 1), dtype=bool)
    holds[np.repeat(np.arange(len(sizes)), sizes), np.nan_to_num(codes, nan=categories).astype(np.int64)] = True
    steps = holds[:, :-1]
    if column.ordered:
        steps = np.logical_or.accumulate(steps, axis=1) & np.logical_or.accumulate(steps[:, ::-1], axis=1)[:, ::-1]
    return Sets(steps, holds[:, -1])
