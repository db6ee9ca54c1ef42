"""Intervals and sets, read as a recipient who has only the release can read them.

A generalised cell stands for a distribution over the values that it allows. The distribution starts even, and a few
steps of Turnbull's (1976) iteration move it towards the values that the column's other cells allow. So "0 to 99,999"
mostly means 0 in a column where most cells say 0. No real row is consulted, beyond the column's bounds.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pettk.api import Column, Floats, Intervals, Sets

Quantiles: TypeAlias = Callable[[Floats], Floats]
"""From a level in [0, 1) for each row to the value of its cell at that level. A random level gives a random draw."""

# Run to its end, the iteration would pile all the mass on a few points.
_STEPS = 3


def spread(cells: Intervals | Sets, column: Column) -> Quantiles:
    return _spread_sets(cells, column) if isinstance(cells, Sets) else _spread_intervals(cells, column)


def _spread_sets(cells: Sets, column: Column) -> Quantiles:
    missing = (cells.missing & column.nullable) | ~cells.holds.any(axis=1)
    rows, options = np.nonzero(np.column_stack([cells.holds, missing]))
    values = np.append(np.arange(cells.holds.shape[1]), np.nan)[options]
    shares = 1 / np.bincount(rows)[rows]
    for _ in range(_STEPS):
        shares = np.asarray(np.bincount(options, shares), dtype=np.float64)[options]
        shares /= np.bincount(rows, shares)[rows]
    # Each row's shares sum to 1, so those of row i take the running total from i to i + 1.
    total, numbers = np.cumsum(shares), np.arange(len(missing))
    first, last = np.searchsorted(rows, numbers), np.searchsorted(rows, numbers, "right") - 1
    return lambda levels: values[np.clip(np.searchsorted(total, numbers + levels), first, last)]


def _spread_intervals(cells: Intervals, column: Column) -> Quantiles:
    absent = np.isnan(cells.low)
    if absent.all():
        return lambda levels: np.full(len(levels), np.nan)
    wide = cells.low < cells.high
    low, high = (np.nan_to_num(np.where(wide, np.clip(end, *column.bounds), end)) for end in (cells.low, cells.high))
    # A rounded value stands for a stretch one unit wide, so that a cell of one value has mass to lend.
    span = float(high[~absent].max() - low[~absent].min()) or 1.0
    unit = span / 1e6 if column.decimals is None else 10.0**-column.decimals
    ends = np.concatenate([low - unit / 2, np.maximum(high + unit / 2, np.nextafter(high, np.inf))])
    knots, places = np.unique(ends, return_inverse=True)
    start, stop = np.split(places, 2)
    mass = np.diff(knots)
    for _ in range(_STEPS):
        total = np.append(0, np.cumsum(mass))
        pull = ~absent / np.maximum(total[stop] - total[start], total[-1] * 1e-12)
        cover = np.cumsum(np.bincount(start, pull, len(knots)) - np.bincount(stop, pull, len(knots)))
        mass = mass * np.maximum(cover[:-1], 0)
    total = np.append(0, np.cumsum(mass))
    # A cell that may be missing is so as often as the cells that leave no doubt.
    doubtful = cells.missing & ~absent
    gaps = np.where(doubtful, absent.sum() / max((~doubtful).sum(), 1), absent)

    def quantiles(levels: Floats) -> Floats:
        within = (levels - gaps) / np.where(gaps < 1, 1 - gaps, 1)
        values = np.interp(total[start] + within * (total[stop] - total[start]), total, knots)
        values = values if column.decimals is None else values.round(column.decimals)
        return np.where(levels < gaps, np.nan, np.clip(values, low, high))

    return quantiles
