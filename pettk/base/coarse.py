"""What a model may store of its table: statistics that are too coarse to tell of anyone.

A model's file is handed over whole. Exact ends name the people who hold them, exact means and spreads shift with every
member (Dwork et al. 2015), and a listed category shows that someone has it.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Bools, Floats, Ints
from pettk.base.table import Column, Sets, Table

_STEPS = np.array([1.0, 2.0, 5.0, 10.0])
_NOISE, _MOST_NOISE = 4.0, 0.3
"""In standard errors of a mean, and in standard deviations."""


def coarse_scaling(
    numbers: Floats, people: Ints | None, rare_below: int, rng: Generator | None = None
) -> tuple[Floats, Floats, float]:
    """Each column's centre and scale, and the size at which to clip scaled values.

    The few people at either end are first drawn in to the next one, so that no outlier shows. A scale is then rounded
    to 1, 2 or 5 times a power of ten, and a centre to half of its scale. Where the rest have one value, that is the
    centre and the scale is 0. Where too few people have any value, both are 0.
    """
    highs = lows = numbers
    if people is not None and len(people):
        order = np.argsort(people, kind="stable")
        starts = np.unique(people[order], return_index=True)[1]
        highs, lows = np.fmax.reduceat(numbers[order], starts), np.fmin.reduceat(numbers[order], starts)
    few, holders = _fewest(len(highs), rare_below) - 1, (~np.isnan(highs)).sum(axis=0)
    # The largest value that standardising could give, were no one drawn in.
    limit = float(max(2 ** np.ceil(np.log2(max(len(numbers), 1)) / 2), 16))
    centre, scale = np.zeros((2, numbers.shape[1]))
    if not (enough := holders > 3 * few).any():
        return centre, scale, limit
    low, high = np.partition(lows.T, few)[enough, few], -np.partition(-highs.T, few)[enough, few]
    drawn_in = np.clip(numbers[:, enough], low, high)
    drawn_in -= low
    present = ~np.isnan(drawn_in)
    mean = drawn_in.mean(axis=0, where=present, dtype=np.float64)
    drawn_in -= mean.astype(drawn_in.dtype)
    spread = np.sqrt(np.square(drawn_in, dtype=np.float64).mean(axis=0, where=present))
    varies = spread > 4 * np.finfo(drawn_in.dtype).eps * np.abs(low)
    mean, spread = mean + low, np.where(varies, spread, 1.0)
    if rng is not None:
        # Rounding alone would still tell on which side of a step a column falls, where it lies near one.
        noise = rng.normal(size=(2, len(mean))) * np.minimum(_NOISE / np.sqrt(holders[enough]), _MOST_NOISE)
        mean, spread = mean + noise[0] * spread, spread * np.exp(noise[1])
    power = 10 ** np.floor(np.log10(spread))
    step = power * _STEPS[np.abs(np.log(spread / power / _STEPS[:, None])).argmin(axis=0)]
    centre[enough], scale[enough] = np.where(varies, np.round(2 * mean / step) * step / 2, low), step * varies
    return centre, scale, limit


def coarse_columns(table: Table, scaling: tuple[Floats, Floats] | None = None) -> tuple[Column, ...]:
    """The table's columns as a model may store them. `scaling` is the numbers' centres and scales, if already found.

    A declared column stays as it is. Another has bounds three scales from its centre, which values may pass, and lists
    only the categories that are not rare.
    """
    if all(column.declared for column in table.columns):
        return table.columns
    scaling = scaling or coarse_scaling(table.values[:, table.numeric], table.people, table.rare_below)[:2]
    fewest, scalings, columns = _fewest_of(table), zip(*(part.tolist() for part in scaling), strict=True), []
    for j, (column, nullable) in enumerate(zip(table.columns, held_missing(table).tolist(), strict=True)):
        if column.numeric:
            centre, scale = next(scalings)
            coarse = replace(column, bounds=(centre - 3 * scale, centre + 3 * scale), nullable=nullable)
        else:
            cells = table.generalized.get(column.name)
            size = len(column.categories)
            held = cells.holds.sum(axis=0) if isinstance(cells, Sets) else table.holders(table.values[:, j], size)
            common = tuple(column.categories[code] for code in np.flatnonzero((held >= fewest) | (fewest == 1)))
            coarse = replace(column, categories=common, nullable=nullable, hierarchy=None)
        columns.append(column if column.declared else coarse)
    return tuple(columns)


def held_missing(table: Table) -> Bools:
    """The columns in which a missing cell is not rare."""
    missing = np.isnan(table.values)
    for name, cells in table.generalized.items():
        missing[:, table.index(name)] = cells.missing
    held = missing.sum(axis=0)
    for j in np.flatnonzero(held) if table.people is not None else ():
        held[j] = len(np.unique(table.persons[missing[:, j]]))
    return np.asarray(held >= _fewest_of(table))


def _fewest_of(table: Table) -> int:
    return _fewest(len(table) if table.people is None else len(np.unique(table.people)), table.rare_below)


def _fewest(people: int, rare_below: int) -> int:
    """How many people must share something for it not to be rare. What a quarter of the table has never is."""
    return max(min(rare_below, people // 4), 1)
