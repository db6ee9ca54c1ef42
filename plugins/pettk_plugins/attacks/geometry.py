"""Real and released rows as points in one space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Intervals, Ints, Sets, Table

_AT_ONCE = 1 << 18
"""About how many cells of a wide table are copied at a time."""
_STEPS = 12
_WIDEST = 48
"""A column of more categories gets random codes of this width in place of one-hots."""


def shown_columns(release: Table, among: Sequence[str] | None = None) -> list[int]:
    """The features of which the release says anything: those that are not `*` throughout."""

    def hidden(name: str) -> bool:
        cells = release.generalized.get(name)
        if isinstance(cells, Intervals):
            return bool(np.isneginf(cells.low).all() and np.isposinf(cells.high).all())
        return cells is not None and bool(cells.holds.all() and cells.missing.all())

    wanted = set(release.names if among is None else among)
    return [j for j, name in enumerate(release.names) if name in wanted and not hidden(name)]


@dataclass(frozen=True, eq=False)
class Space:
    """Numbers count in standard deviations; another category, or a missing value, lies 1 away."""

    real: Floats
    released: Floats
    owners: Ints
    """For each axis, the number of its part. A part is a number, a column of categories, or a missing flag."""
    discrete: Bools
    """For each part, whether it is not a number."""
    free: int
    """The first axes, those of numbers and of flags. On the others, every real row is equally far from the origin."""

    @classmethod
    def of(cls, real: Table, release: Table, columns: Sequence[int], rng: Generator, *, labels: bool) -> "Space":
        numbers = [j for j in columns if real.columns[j].numeric]
        parts = [_categories(real, release, j, rng) for j in columns if not real.columns[j].numeric]
        if labels:
            codes = _codes(len(real.classes) + 1, rng)
            parts.append((_Coded(codes, real.labels), _Coded(codes, release.labels)))
        flags = sum(bool(np.isnan(real.values[:, j].min())) for j in numbers)
        widths = [1] * (len(numbers) + flags) + [part[0].points.shape[1] for part in parts]
        if not widths:
            raise Incompatible("the release shows none of the columns that it would compare")
        sides = [np.zeros((len(table), sum(widths)), dtype=np.float32) for table in (real, release)]
        place = len(numbers)
        for some in slices(len(real), len(numbers)):
            start, (scaled, flagged) = some.start, _numbers(real, release, numbers[some])
            for side, values, missing in zip(sides, scaled, flagged, strict=True):
                side[:, start : start + len(values)], side[:, place : place + len(missing)] = values.T, missing.T
            place += len(flagged[0])
        for part in parts:
            for side, coded in zip(sides, part, strict=True):
                coded.write(side, place)
            place += part[0].points.shape[1]
        owners, discrete = np.repeat(np.arange(len(widths)), widths), np.arange(len(widths)) >= len(numbers)
        return cls(sides[0], sides[1], owners, discrete, len(numbers) + flags)


def _numbers(real: Table, release: Table, columns: list[int]) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """Columns x rows: the scaled numbers of both tables, and their flags for being missing."""
    first, second = real.values.T[columns], release.values.T[columns]
    absent, hidden = np.isnan(first), np.isnan(second)
    count = np.maximum(len(real) - np.count_nonzero(absent, axis=1), 1)
    first[absent] = 0
    centre = first.sum(axis=1, dtype=np.float64) / count
    for values, missing in ((first, absent), (second, hidden)):
        values -= centre.astype(values.dtype)[:, None]
        values[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->i", first, first, dtype=np.float64) / count)
    low, high = first.min(axis=1), first.max(axis=1)
    # On a scale of many steps, one step is the least that a jitter can do, and must count as little.
    steps = np.array([0 if (places := real.columns[j].decimals) is None else 10.0**-places for j in columns])
    spread = np.maximum(spread, _STEPS * steps * (high - low >= _STEPS * steps))
    spread = np.where(spread > 0, spread, 1).astype(first.dtype)[:, None]
    # How far noise carried a value beyond every real one says nothing more about its row.
    np.clip(second, low[:, None], high[:, None], out=second)
    first /= spread
    second /= spread
    nullable = np.flatnonzero(absent.any(axis=1))
    flags = hidden[nullable].astype(np.float32)
    for row, place in zip(flags, nullable, strict=True):
        if isinstance(cells := release.generalized.get(real.columns[columns[place]].name), Intervals):
            row[:] = np.where(np.isnan(cells.low), 1, cells.missing * absent[place].mean())
    return (first, second), (absent[nullable].astype(np.float32), flags)


class _Coded(NamedTuple):
    """A column of categories as points: row i is `points[chosen[i]]`."""

    points: Floats
    chosen: Ints

    def write(self, zeros: Floats, start: int) -> None:
        """Into the axes from `start` on."""
        if np.count_nonzero(self.points) > np.count_nonzero(values := self.points.sum(axis=1)):
            zeros[:, start : start + self.points.shape[1]] = self.points.take(self.chosen, axis=0)
        else:
            # No point is off zero on more than one axis.
            axes = np.abs(self.points).argmax(axis=1)
            zeros.ravel()[np.arange(start, zeros.size, zeros.shape[1]) + axes[self.chosen]] = values[self.chosen]


def _categories(real: Table, release: Table, j: int, rng: Generator) -> tuple[_Coded, _Coded]:
    """A set is the mean of its categories. The two last codes stand for missing and for unknown."""
    size = len(real.columns[j].categories)
    codes = _codes(size + 2, rng)
    first, second = (np.fmin(table.values[:, j], size).astype(np.int64) for table in (real, release))
    held = np.zeros(size + 2, dtype=bool)
    held[first] = True
    points: Floats
    if isinstance(cells := release.generalized.get(real.columns[j].name), Sets):
        counts = (np.bincount(first[first >= 0], minlength=size + 1) + 1e-3).astype(np.float32)
        holds = np.column_stack([cells.holds, cells.missing]).astype(np.float32)
        points, second = holds @ (counts[:, None] * codes[:-1]), np.arange(len(release))
        points /= np.maximum(holds @ counts, 1e-9)[:, None]
        used = codes[held].any(axis=0) | points.any(axis=0)
    else:
        held[second] = True
        points, used = codes, codes[held].any(axis=0)
    return _Coded(codes[:, used], first), _Coded(points[:, used], second)


def _codes(count: int, rng: Generator) -> Floats:
    codes = np.eye(count) if count <= _WIDEST else rng.choice([-1, 1], (count, _WIDEST)) / np.sqrt(_WIDEST)
    return (codes / np.sqrt(2)).astype(np.float32)


def slices(rows: int, columns: int) -> list[slice]:
    """The columns of a table in parts that are small enough to copy."""
    step = max(_AT_ONCE // rows, 128)
    return [slice(start, start + step) for start in range(0, columns, step)]


def take_in_place(points: Floats, rows: Ints) -> Floats:
    """`points[rows]`, written over the first rows of `points`, so that a wide table is not held twice over."""
    for part in slices(*points.shape):
        points[: len(rows), part] = points[:, part].take(rows, axis=0)
    return points[: len(rows)]
