"""Noise on a table's cells, as an allocation lays it out."""

import math

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Ints, Mechanism, Table
from pettk_plugins.perturbation.allocation import Allocation, Group, choices

_BLOCK_CELLS = 2**16


def contributions(table: Table, rows: int, rng: Generator) -> Ints:
    """The numbers of exactly `rows` rows of each person, person by person, so that no one's true count shows.

    Whoever has more gives a random choice of them, and whoever has fewer gives their rows again in turn.
    """
    if table.people is None:
        return np.arange(len(table))
    chosen = table.at_most(rows, rng)
    chosen = chosen[np.argsort(table.people[chosen], kind="stable")]
    _, starts, counts = np.unique(table.people[chosen], return_index=True, return_counts=True)
    return rng.permutation(chosen[starts[:, None] + np.arange(rows) % counts[:, None]]).ravel()


def perturb(table: Table, mechanism: Mechanism, allocation: Allocation, rng: Generator, *, clip: bool) -> Table:
    """`table` with every cell made anew from the public domain and the mechanisms' outputs.

    Each person's rows stand together, as `contributions` gives them.
    """
    # A column with one possible value keeps this value, so a cell outside the domain cannot pass through.
    values = np.empty_like(table.values)
    values[:] = [_only_value(column) for column in table.columns]
    values[:, allocation.kept] = table.values[:, allocation.kept]
    for group in allocation.groups:
        _randomize(table, group, mechanism, values, rng, clip=clip)
    for j, epsilon in allocation.responses.items():
        column, cells = table.columns[j], table.values[:, j]
        if column.numeric:
            values[Mechanism.respond(np.isnan(cells).astype(float), 2, epsilon, rng) == 1, j] = np.nan
        else:
            values[:, j] = _cells(Mechanism.respond(_codes(cells, column, rng), choices(column), epsilon, rng), column)
    if allocation.label is None:
        return table.with_rows(values, table.labels)
    target = Column(name=table.target, kind="categorical", categories=table.classes)
    labels = Mechanism.respond(_codes(table.labels.astype(float), target, rng), choices(target), allocation.label, rng)
    return table.with_rows(values, labels.astype(np.int64))


def _randomize(table: Table, group: Group, mechanism: Mechanism, out: Floats, rng: Generator, *, clip: bool) -> None:
    columns = [table.columns[j] for j in group.columns]
    width = len(group.domain.high)
    top = group.domain.high[: len(columns)]
    low, high = np.array([c.bounds if c.numeric else (0, last) for c, last in zip(columns, top, strict=True)]).T
    step = (high - low) / top
    categorical = [(i, column) for i, column in enumerate(columns) if not column.numeric]
    # Dates stay within their bounds, since a noisy one could fall outside any calendar.
    clipped = np.array([clip or column.date_format is not None for column in columns])
    largest = float(np.finfo(out.dtype).max)
    floor, ceiling = np.where(clipped, low, -largest), np.where(clipped, high, largest)
    rounded = np.array([column.numeric and column.decimals is not None for column in columns])
    power = np.array([10.0 ** (column.decimals or 0) for column in columns])

    size = max(1, _BLOCK_CELLS // width) * (width // len(columns))
    for start in range(0, len(table), size):
        rows = slice(start, start + size)
        block: Floats = table.values[rows].take(group.columns, axis=1).astype(np.float64, copy=False)
        for i, column in categorical:
            block[:, i] = _codes(block[:, i], column, rng)
        block = np.clip((block - low) / step, 0, top)
        # A missing number is noised as the midpoint; whether it shows as missing is decided apart.
        np.copyto(block, top / 2, where=np.isnan(block))
        if mechanism.takes != "numbers":
            np.rint(block, out=block)
        answers = mechanism.randomize(block.reshape(-1, width), group.domain, group.budget, rng)
        noisy = low + step * answers.reshape(block.shape)
        if rounded.any():
            # Adding 0 turns -0.0 into 0.0, whose sign would tell what the rounding hid.
            noisy = np.where(rounded, np.rint(noisy * power) / power + 0.0, noisy)
        np.clip(noisy, floor, ceiling, out=noisy)
        for i, column in categorical:
            noisy[:, i] = _cells(noisy[:, i], column)
        out[rows, group.columns] = noisy


def _only_value(column: Column) -> float:
    if column.numeric:
        return column.bounds[0]
    return 0.0 if column.categories else math.nan


def _codes(cells: Floats, column: Column, rng: Generator) -> Floats:
    """Cells as codes, with "missing" last. One that the domain lacks becomes a code drawn at random."""
    codes = np.where(np.isnan(cells), len(column.categories), cells).astype(np.float64)
    return np.where((codes < 0) | (codes >= choices(column)), rng.integers(choices(column), size=len(codes)), codes)


def _cells(codes: Floats, column: Column) -> Floats:
    codes = np.clip(np.rint(codes), 0, choices(column) - 1)
    return np.where(codes == len(column.categories), np.nan, codes)
