"""Membership from counts: a member adds one to every cell that it falls in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Ints, Scores, given, param, standardized
from pettk_plugins.attacks.binning import Axis, Cells, axes_of, classes_of, excess

_REACHES = (0, 2, 8, 32)
"""One-way bins are centred on a row's value, and take in this many real rows to each side."""
_WIDEST, _BLOCKS = 256, 4
"""Columns are paired within blocks of at most this many cells, and there are at most this many blocks."""
_AT_ONCE, _BATCH = 8192, 1 << 16
"""The most rows to expand to indicators, and about the most cells of triples to count, at a time."""


@dataclass(frozen=True, kw_only=True)
class Marginals(Attack):
    """Counts the released rows in each real row's one-, two- and three-way cells (after Golob et al. 2024).

    A row scores high where its cells hold a larger share of the release than of the real rows. It tries several bin
    widths, with and without the label. It finds a release that keeps real counts or quantiles, though it copies no row.
    """

    name = "marginals"
    tasks = ANY_TASK
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    triples: int = param(80, "the most sets of three columns to count", at_least=0)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        axes, classes = axes_of(real, release, rng), classes_of(real, release)
        families = [_one_way(axes, classes)]
        if len(axes) > 1:
            families += [_two_way([axis.cut(*sizes) for axis in axes], classes) for sizes in ((3, 3), (8, 24))]
        if len(axes) > 2 and self.triples:
            families.append(_three_way([axis.cut(4, 8) for axis in axes], classes, self.triples))
        signals = np.concatenate(families, axis=1)[: 1 + (classes.size > 1)].reshape(-1, len(real)).T
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _one_way(axes: Sequence[Axis], classes: Cells) -> Floats:
    """Without and with the label x (categories, then each reach) x rows."""
    sums = np.zeros((2, 1 + len(_REACHES), len(classes.real)))
    for axis in axes:
        for total, (levels, counts, released) in zip(sums, _tallies(axis, classes), strict=False):
            if not axis.ordered:
                total[0] += excess(counts, released)[levels]
                continue
            real_below, released_below = (np.r_[0, np.cumsum(part)] for part in (counts, released))
            middles = real_below[1:] - counts / 2
            for row, reach in zip(total[1:], _REACHES, strict=True):
                low, high = (
                    np.searchsorted(middles, middles - reach),
                    np.searchsorted(middles, middles + reach, "right"),
                )
                row += excess(real_below[high] - real_below[low], released_below[high] - released_below[low])[levels]
    return sums


def _tallies(axis: Axis, classes: Cells) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Each real row's level, and the real and the released count at each level; then the same within each class."""
    size, shown = len(axis.counts), axis.released >= 0
    scale = len(axis.real) / len(axis.released)
    yield axis.real, axis.counts, np.bincount(axis.nearest[shown], minlength=size) * scale
    if classes.size > 1:
        # The classes lie far apart, so that a released number goes to the nearest real one of its own class.
        keys, levels, counts = np.unique(classes.real * 3 * size + axis.real, return_inverse=True, return_counts=True)
        released = (classes.released * 3 * size + axis.released)[shown]
        nearest = np.searchsorted((keys[1:] + keys[:-1]) / 2, released)
        near = np.abs(keys[nearest] - released) <= size * axis.ordered
        yield levels, counts, np.bincount(nearest[near], minlength=len(keys)) * scale


def _two_way(columns: Sequence[Cells], classes: Cells) -> Floats:
    """Without and with the label x 1 x rows. One product of indicators counts all the pairs of a block."""
    sums = np.zeros((2, 1, len(classes.real)))
    scale = len(classes.real) / len(classes.released)
    block_of = np.cumsum([cells.size for cells in columns]) // _WIDEST
    for block in np.unique(block_of)[:_BLOCKS]:
        chosen = [cells for cells, number in zip(columns, block_of, strict=True) if number == block]
        owners = np.repeat(np.arange(len(chosen)), [cells.size for cells in chosen])
        starts, apart = np.searchsorted(owners, np.arange(len(chosen))), owners[:, None] != owners
        real = np.column_stack([cells.real for cells in chosen]) + starts
        released = np.column_stack([cells.released for cells in chosen]) + starts
        overall = np.zeros((2, len(owners), len(owners)), dtype=np.float32)
        for label in range(classes.size):
            own = classes.real == label
            counts = _pairs(real[own], len(owners)), _pairs(released[classes.released == label], len(owners)) * scale
            overall += counts
            if classes.size > 1:
                sums[1, 0, own] += _summed(real[own], excess(*counts) * apart)
        sums[0, 0] += _summed(real, excess(*overall) * apart)
    return sums


def _indicators(cells: Ints, width: int) -> Iterator[Floats]:
    for start in range(0, max(len(cells), 1), _AT_ONCE):
        part = cells[start : start + _AT_ONCE]
        ones = np.zeros((len(part), width), dtype=np.float32)
        np.put_along_axis(ones, part, 1, axis=1)
        yield ones


def _pairs(cells: Ints, width: int) -> Floats:
    return np.add.reduce([ones.T @ ones for ones in _indicators(cells, width)])


def _summed(cells: Ints, by_pair: Floats) -> Floats:
    return np.concatenate([np.einsum("ij,ij->i", ones @ by_pair, ones) for ones in _indicators(cells, len(by_pair))])


def _three_way(columns: Sequence[Cells], classes: Cells, most: int) -> Floats:
    """Without and with the label x 1 x rows. The triples are the same in every round, so that rounds compare."""
    fixed = np.random.default_rng(0)
    if comb(len(columns), 3) <= 20 * most:
        triples = fixed.permutation(list(combinations(range(len(columns)), 3)))[:most]
    else:
        triples = np.array([fixed.choice(len(columns), 3, replace=False) for _ in range(most)])
    size, rows = max(cells.size for cells in columns), len(classes.real)
    codes = np.array([np.r_[cells.real, cells.released] for cells in columns], dtype=np.int16)
    labels, whole = np.r_[classes.real, classes.released] * size**3, classes.size * size**3
    sums = np.zeros((2, 1, rows))
    for batch in np.array_split(triples, min(-(-len(triples) * (len(labels) + whole) // _BATCH), len(triples))):
        first, second, third = codes[batch.T]
        cells = ((first * size + second) * size + third) + labels + whole * np.arange(len(batch))[:, None]
        real, released = (
            np.bincount(part.ravel(), minlength=whole * len(batch)).reshape(len(batch), classes.size, -1).astype("f4")
            for part in (cells[:, :rows], cells[:, rows:])
        )
        released *= rows / len(classes.released)
        overall = excess(real.sum(axis=1), released.sum(axis=1)).repeat(classes.size, axis=0)
        for total, by_cell in zip(sums, (overall, excess(real, released)), strict=True):
            total[0] += by_cell.take(cells[:, :rows]).sum(axis=0)
    return sums
