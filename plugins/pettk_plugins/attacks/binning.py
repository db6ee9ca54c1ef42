"""Each column of the real and the released rows on the scale of the real values, from which bins are cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Incompatible, Intervals, Ints, Sets, Table
from pettk_plugins.attacks.geometry import shown_columns

_MOST_CELLS = 4_000_000
_FEWEST_COLUMNS = 48
"""A table of more cells than the first is read in part, but in no fewer columns than this."""
_WIDEST = 256
"""The most coordinates of a row."""


@dataclass(frozen=True, eq=False)
class Axis:
    """One column. Its distinct real values are its levels, numbered in rising order with "missing" last."""

    real: Ints
    released: Floats
    """Between two levels for a number between their values. -1 is a category, or a gap, that no real row has."""
    counts: Ints
    """How many real rows each level has."""
    ordered: bool
    nullable: bool

    @classmethod
    def of(cls, real: Table, release: Table, j: int, rng: Generator) -> "Axis":
        values, levels, counts = np.unique(real.values[:, j], return_inverse=True, return_counts=True)
        nullable, ordered = bool(np.isnan(values[-1])), real.columns[j].numeric
        present, shown = values[: len(values) - nullable], release.values[:, j]
        released = np.interp(shown, present, np.arange(len(present))) if len(present) else np.full(len(shown), -1.0)
        if not ordered:
            released[np.append(present, np.nan)[np.nan_to_num(released).astype(np.int64)] != shown] = -1
        released[np.isnan(shown)] = len(present) if nullable else -1
        if (cells := release.generalized.get(real.columns[j].name)) is not None:
            released = _drawn(cells, present, counts, released, rng)
        return cls(levels, released, counts, ordered and len(present) > 2, nullable)

    @cached_property
    def nearest(self) -> Ints:
        """Each released row's level."""
        return np.rint(self.released).astype(np.int64)

    @cached_property
    def places(self) -> Floats:
        """For each level, the share of the real rows below its middle."""
        return (np.cumsum(self.counts) - self.counts / 2) / len(self.real)

    def cut(self, bins: int, categories: int) -> "Cells":
        """Numbers in up to `bins` bins of about equal counts; the commonest categories, with the others pooled."""
        if self.ordered and len(self.counts) > bins:
            cells = (self.places * bins).astype(np.int64)
            cells[-1] = bins if self.nullable else cells[-1]
        else:
            cells = np.minimum(np.argsort(np.argsort(-self.counts, kind="stable")), max(bins, categories) - 1)
        cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
        other = int(cells.max()) + 1
        return Cells(cells[self.real], np.append(cells, other)[self.nearest], other + 1)


@dataclass(frozen=True, eq=False)
class Cells:
    """The cell of each real and each released row in a marginal, as numbers below `size`."""

    real: Ints
    released: Ints
    size: int

    def __mul__(self, other: "Cells") -> "Cells":
        return Cells(
            self.real * other.size + other.real, self.released * other.size + other.released, self.size * other.size
        )

    def compact(self) -> "Cells":
        """With the cells that hold no real row made one, if there are more cells than rows."""
        if self.size <= len(self.real):
            return self
        numbers = np.zeros(self.size, dtype=np.int64)
        used = np.unique(self.real)
        numbers[used] = np.arange(1, len(used) + 1)
        return Cells(numbers[self.real], numbers[self.released], len(used) + 1)

    def counts(self) -> tuple[Floats, Floats]:
        """The real rows in each cell, and the released ones, scaled to the same total."""
        released = np.bincount(self.released, minlength=self.size) * (len(self.real) / len(self.released))
        return np.bincount(self.real, minlength=self.size).astype(np.float64), released


def axes_of(real: Table, release: Table, rng: Generator) -> list[Axis]:
    """The columns that vary among the real rows, in an order that is mixed, but the same in every round."""
    columns = np.random.default_rng(0).permutation(shown_columns(release)).tolist()
    axes = (Axis.of(real, release, j, rng) for j in columns[: max(_MOST_CELLS // len(real), _FEWEST_COLUMNS)])
    if not (varied := [axis for axis in axes if len(axis.counts) > 1]):
        raise Incompatible("the release shows none of the columns in which the real rows differ")
    return varied


def classes_of(real: Table, release: Table) -> Cells:
    return Cells(real.labels, release.labels, len(real.classes))


def excess(real: Floats | Ints, released: Floats) -> Floats:
    """How far the released count of a cell passes the real one, between -1/2 and 1. Small cells say the most."""
    return (released - real) / (released + 2 * real + 1e-9)


def coordinates(axes: Sequence[Axis]) -> tuple[Floats, Floats]:
    """The real and the released rows as normal scores of numbers, then as indicators of categories and of gaps."""
    from scipy.special import ndtri

    parts: list[tuple[Floats, Floats]] = []
    for axis in axes:
        if axis.ordered:
            scores = ndtri(axis.places)
            scores[-1] *= not axis.nullable
            parts.append((scores[axis.real], np.interp(axis.released, np.arange(-1, len(scores)), np.r_[0, scores])))
    for axis in axes:
        common = np.argsort(-axis.counts, kind="stable")[1:24]
        levels, nearest = [len(axis.counts) - 1] * axis.nullable if axis.ordered else common, axis.nearest
        parts += [(axis.real == level, nearest == level) for level in levels]
    real, released = (np.array(side, dtype=np.float32).T for side in zip(*parts[:_WIDEST], strict=True))
    centre, spread = real.mean(axis=0), np.maximum(real.std(axis=0), 1e-6)
    return (real - centre) / spread, (released - centre) / spread


def _drawn(cells: Intervals | Sets, present: Floats, counts: Ints, otherwise: Floats, rng: Generator) -> Floats:
    """For each interval or set, the level of a random real row within it, where there is one."""
    below, chance = np.r_[0, np.cumsum(counts)], rng.random(len(otherwise))
    absent = cells.missing * (below[-1] - below[len(present)])
    if isinstance(cells, Sets):
        known = present >= 0
        inside = np.c_[cells.holds[:, present.astype(np.int64) * known] * known * counts[: len(present)], absent]
        through = inside.cumsum(axis=1)
        return np.where(through[:, -1] > 0, (through > chance[:, None] * through[:, -1:]).argmax(axis=1), otherwise)
    first = below[np.searchsorted(present, cells.low.astype(present.dtype), "left")]
    within = below[np.searchsorted(present, cells.high.astype(present.dtype), "right")] - first
    place = chance * (within + absent)
    levels = np.where(place < within, np.searchsorted(below, first + place, "right") - 1, len(present))
    return np.where(within + absent > 0, levels, otherwise)
