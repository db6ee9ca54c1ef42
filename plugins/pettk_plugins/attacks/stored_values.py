"""What a model stores of single people: their values, the cuts between them, their rows and their categories."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pettk.api import Bools, Floats, Ints
from pettk_plugins.attacks.binning import levels_of
from pettk_plugins.attacks.views import Stored, View

_FEW = 16
"""What more candidates than this share says next to nothing of any of them."""
_FARTHEST_PAIR, _MOST_PAIRS = 24, 200_000
_MOST_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class _Levels:
    """The distinct values of some columns, each column's in rising order."""

    values: Floats
    column: Ints
    holders: Ints
    of_cell: Ints
    """Columns x rows: each cell's level, or -1 where it is missing."""
    slack: Floats
    """For each level, how far single precision may have moved it."""

    @classmethod
    def of(cls, cells: Floats, *, scaled: bool) -> Self:
        values, starts, levels = levels_of(cells.T)
        kept, column = np.isfinite(values), np.repeat(np.arange(cells.shape[1]), np.diff(starts))
        values, holders = values[kept].astype(np.float64), np.bincount(levels.ravel())[kept]
        of_cell = np.where(kept, kept.cumsum() - 1, -1).take(levels)
        return cls(values, column[kept], holders, of_cell, 1.5e-7 * (np.abs(values) + 0.1 * scaled))

    def by_row(self, weights: Floats) -> Floats:
        """Each row's sum of its levels' weights, which their holders share."""
        return np.append(weights / self.holders, 0)[self.of_cell].sum(axis=0)


def _pool(arrays: Iterable[Floats]) -> Floats:
    from pandas import unique

    pool = np.sort(unique(np.concatenate([np.zeros(0), *(array.ravel() for array in arrays)])))
    return pool[np.isfinite(pool)]


def _places(pool: Floats, values: Floats, slack: Floats) -> tuple[Bools, Ints]:
    """Which values the sorted pool has, and where."""
    places = np.searchsorted(pool, values - slack)
    return np.append(pool, np.inf)[places] <= values + slack, places


def values_and_cuts(stored: Stored) -> Floats:
    """3 x rows: a column's statistic equals the row's value; any stored number does; a cut lies midway to the next."""
    signals = np.zeros((3, len(stored.rows)))
    floats = [array for array in stored.contents.numbers.values() if array.dtype.kind == "f"]
    cuts = _pool(array for array in floats if array.ndim < 2)
    pool = _pool([cuts, *(array for array in floats if array.ndim >= 2)])
    for view in (*stored.raw, *stored.scaled):
        # A column of few values has no rare one, or hardly any.
        sample = np.sort(view.cells[:256], axis=0)
        varied = np.flatnonzero((np.diff(sample, axis=0) > 0).sum(axis=0) > 1)[:_MOST_COLUMNS]
        if not len(varied):
            continue
        levels = _Levels.of(view.cells[:, varied], scaled=view.scaled)
        if not view.scaled:
            signals[0] += levels.by_row(_statistics(stored, view, varied, levels))
        signals[1] += levels.by_row(_places(pool, levels.values, levels.slack)[0].astype(np.float64))
        if view.scaled or not stored.encoded:
            signals[2] += levels.by_row(_cuts(cuts, levels))
    return signals


def _statistics(stored: Stored, view: View, varied: Ints, levels: _Levels) -> Floats:
    """By level: 1 where its column's entry in a vector equals it, or the sum or the difference of two entries does.

    Where that is one of a column's last few values, it is taken for an end, and those beyond it get -1.
    """
    vectors = [row for _, matrix in stored.matrices(view) if len(matrix) <= _FEW for row in matrix]
    sizes = list(np.abs(vectors))
    for first, second in stored.pairs(view):
        vectors += [first + second, first - second]
        sizes += [np.abs(first) + np.abs(second)] * 2
    found = np.zeros(len(levels.values))
    bounds = np.searchsorted(levels.column, np.arange(len(varied) + 1))
    for j, start, stop in zip(varied, bounds[:-1], bounds[1:], strict=True):
        values = levels.values[start:stop]
        entries, size = (np.array([vector[j] for vector in part]) for part in (vectors, sizes))
        hit, places = _places(values, entries, 1.5e-7 * size)
        for place in np.unique(places[hit]) + start:
            if levels.holders[start:place].sum() < _FEW:
                found[start:place] -= levels.holders[start:place] * (found[start:place] == 0)
            elif levels.holders[place + 1 : stop].sum() < _FEW:
                found[place + 1 : stop] -= levels.holders[place + 1 : stop] * (found[place + 1 : stop] == 0)
            found[place] = 1
    return found


def _cuts(pool: Floats, levels: _Levels) -> Floats:
    """By level: how surely it is one of the two values that a stored number lies midway between.

    A tree cuts midway between two members. Where several pairs have that middle, they share it, the nearest most.
    """
    count = len(levels.values)
    pairs, met = [], np.zeros(len(pool), dtype=bool)
    for step in range(1, min(_FARTHEST_PAIR, max(_MOST_PAIRS // max(count, 1), 3), count - 1) + 1):
        low = np.flatnonzero(levels.column[:-step] == levels.column[step:])
        middles = (levels.values[low] + levels.values[low + step]) / 2
        hit, places = _places(pool, middles, np.maximum(levels.slack[low], levels.slack[low + step]))
        pairs.append(np.stack([low[hit], low[hit] + step, places[hit]]))
        met[places[hit]] = True
        if step > 2 and np.count_nonzero(met) < step + 2:
            break
    low, high, places = np.concatenate([np.empty((3, 0), np.int64), *pairs], axis=1)
    odds = 1.0 / (high - low) ** 2
    share = odds / np.bincount(places, odds)[places]
    doubt = np.log1p(-0.9 * share)
    return -np.expm1(np.bincount(low, doubt, count) + np.bincount(high, doubt, count))


def whole_rows(stored: Stored) -> Floats:
    """1 for a row that a stored matrix holds, less where other candidates equal it."""
    found = np.zeros(len(stored.rows))
    for view in stored.views:
        for _, matrix in stored.matrices(view):
            if len(matrix) <= _FEW or matrix.shape[1] < 2:
                continue
            # Equal rows have equal lengths along any one direction.
            cells = np.nan_to_num(view.cells)
            spread = cells[:256].std(axis=0)
            direction = np.random.default_rng(0).normal(size=len(spread)) / np.where(spread > 0, spread, 1)
            keys, slack = cells @ direction, 1e-7 * np.abs(cells) @ np.abs(direction)
            held, every = np.sort(np.nan_to_num(matrix) @ direction), np.sort(keys)
            copies, alike = (
                np.searchsorted(part, keys + slack, "right") - np.searchsorted(part, keys - slack)
                for part in (held, every)
            )
            found = np.maximum(found, np.minimum(copies / np.maximum(alike, 1), 1))
    return found


def categories(stored: Stored) -> Floats:
    """Higher where the model lists a rare category of the row, or flags its rare missing cell; lower where not."""
    rows, found = stored.rows, np.zeros(len(stored.rows))
    lists = {frozenset(labels) for labels in stored.contents.labels.values()}
    codes = [
        (one.categories, values) for one, values in zip(rows.columns, rows.values.T, strict=True) if not one.numeric
    ]
    for words, values in [*codes, (rows.classes, rows.labels)]:
        known = np.flatnonzero(values >= 0)
        holders = np.bincount(own := values[known].astype(np.int64), minlength=len(words))
        if lists and (holders[own] <= _FEW).any():
            listed = max(sorted(lists, key=sorted), key=lambda one: len(one & {*words}) / len(one | {*words}))
            if (shown := np.array([word in listed for word in words])).any():
                found[known] += np.where(shown, 1 / np.maximum(holders, 1) ** 2, -1)[own]
    missing = np.isnan(rows.features.values)
    for flags in stored.contents.numbers.values():
        if flags.dtype == bool and flags.shape == missing.shape[1:]:
            found += missing @ np.where(flags, 1 / np.maximum(missing.sum(axis=0), 1) ** 2, -1)
    return found
