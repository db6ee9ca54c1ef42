"""Imputation within intervals and sets, as a recipient who has only the release can do it.

A generalised cell stands for a distribution over the values that it allows. The distribution starts even, and a few
steps of Turnbull's (1976) iteration move it towards the values that the column's other cells allow. So "0 to 99,999"
mostly means 0 in a column where most cells say 0. No real row is consulted, beyond the column's bounds.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pettk.api import Column, Floats, Intervals, Ints, Sets

Quantiles: TypeAlias = Callable[[Floats], Floats]
"""From a level in [0, 1) for each row to the value of its cell at that level. A random level gives a random draw.

Levels of shape versions x 1 give versions x rows.
"""

# Run to its end, the iteration would pile all the mass on a few points.
_STEPS = 3


def imputer(cells: Intervals | Sets, column: Column) -> Quantiles:
    return _within_sets(cells, column) if isinstance(cells, Sets) else _within_intervals(cells, column)


def _within_sets(cells: Sets, column: Column) -> Quantiles:
    # Many rows have the same set, so each distinct set is worked out once.
    options = np.append(np.arange(cells.holds.shape[1]), np.nan)
    allowed = np.zeros((len(cells.missing), -(-len(options) // 64) * 64), dtype=bool)
    allowed[:, : len(options) - 1], allowed[:, -1] = cells.holds, cells.missing & column.nullable
    examples, numbers = _distinct(np.packbits(allowed).view(np.uint64).reshape(len(allowed), -1).T)
    holds, counts = cells.holds[examples], np.bincount(numbers)
    missing = allowed[examples, -1] | ~holds.any(axis=1)
    sets, members = np.nonzero(np.column_stack([holds, missing]))
    shares = 1 / np.bincount(sets)[sets]
    for _ in range(_STEPS):
        shares = np.asarray(np.bincount(members, shares * counts[sets]), dtype=np.float64)[members]
        shares /= np.bincount(sets, shares)[sets]
    # Each set's shares sum to 1, so those of set i take the running total from i to i + 1.
    total, each = np.cumsum(shares), np.arange(len(examples))
    first, last = np.searchsorted(sets, each), np.searchsorted(sets, each, "right") - 1

    def quantiles(levels: Floats, own: Ints) -> Floats:
        return options[members[total.searchsorted(own + levels).clip(first[own], last[own])]]

    return _by_row(quantiles, numbers)


def _within_intervals(cells: Intervals, column: Column) -> Quantiles:
    absent = np.isnan(cells.low)
    if absent.all():
        return lambda levels: levels + cells.low
    # Many rows have the same interval, so each distinct interval is worked out once.
    examples, numbers = _distinct([cells.missing, cells.high, cells.low])
    cells, absent, counts = cells.take(examples), absent[examples], np.bincount(numbers)
    wide = cells.low < cells.high
    both = np.array([cells.low, cells.high])
    low, high = np.nan_to_num(np.where(wide, both.clip(*column.bounds), both))
    # A rounded value stands for a stretch one unit wide, so that a cell of one value has mass to lend.
    span = float(high[~absent].max() - low[~absent].min()) or 1.0
    unit = span / 1e6 if column.decimals is None else 10.0**-column.decimals
    ends = np.concatenate([low - unit / 2, np.maximum(high + unit / 2, np.nextafter(high, np.inf))])
    knots, places = np.unique(ends, return_inverse=True)
    start, stop = places.reshape(2, -1)
    mass = np.diff(knots)
    for _ in range(_STEPS):
        total = np.append(0, np.cumsum(mass))
        pull = counts * ~absent / np.maximum(total[stop] - total[start], total[-1] * 1e-12)
        cover = np.cumsum(np.bincount(start, pull, len(knots)) - np.bincount(stop, pull, len(knots)))
        mass = mass * np.maximum(cover[:-1], 0)
    total = np.append(0, np.cumsum(mass))
    # A cell that may be missing is so as often as the cells that leave no doubt.
    doubtful = cells.missing & ~absent
    gaps = np.where(doubtful, counts[absent].sum() / max(counts[~doubtful].sum(), 1), absent)

    base, width = total[start], total[stop] - total[start]

    def quantiles(levels: Floats, own: Ints) -> Floats:
        within = (levels - gaps[own]) / np.where(gaps < 1, 1 - gaps, 1)[own]
        values = np.interp(base[own] + within * width[own], total, knots)
        values = values if column.decimals is None else values.round(column.decimals)
        return np.where(levels < gaps[own], np.nan, np.clip(values, low[own], high[own]))

    return _by_row(quantiles, numbers)


def _distinct(keys: Sequence[NDArray[Any]] | NDArray[Any]) -> tuple[Ints, Ints]:
    """One row for each distinct combination of the keys, and for every row the number of its combination."""
    order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
    fresh = np.zeros(len(order), dtype=bool)
    fresh[0] = True
    for key in keys:
        ordered = key[order]
        fresh[1:] |= ordered[1:] != ordered[:-1]
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = np.cumsum(fresh) - 1
    return order[fresh], numbers


def _by_row(quantiles: Callable[[Floats, Ints], Floats], numbers: Ints) -> Quantiles:
    """From the quantiles of distinct cells, and the number of each row's cell."""
    each = np.arange(numbers.max() + 1)
    return lambda levels: (
        quantiles(levels, numbers) if levels.ndim == 1 else quantiles(levels, each).take(numbers, axis=1)
    )
