"""Membership from counts: a member adds one to every cell that it falls in."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations
from math import comb

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Ints, Scores, param, standardized
from pettk_plugins.attacks.binning import Axes, Binned, ranked
from pettk_plugins.attacks.counting import Cells, excess, summed_excess

_REACHES = (2, 8, 32)
"""One-way bins are centred on a row's value, and take in this many real rows to each side."""
_PAIRED = ((3, 3), (8, 24))
"""The most bins and categories of a column in the coarse and in the fine two-way counts."""
_WIDEST, _BLOCKS = 256, 4
"""Columns are paired within blocks of at most this many cells, and there are at most this many blocks."""


@dataclass(frozen=True, kw_only=True)
class Marginals(Attack):
    """Counts the released rows in each real row's one-, two- and three-way cells (after Golob et al. 2024).

    A row scores high where its cells hold a larger share of the release than of the real rows. It tries several bin
    widths, with and without the label. It finds a release that keeps real counts or quantiles, though it copies no row.
    """

    name = "marginals"
    tasks = ANY_TASK
    effort = (0.004, 0.006)
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    triples: int = param(80, "the most sets of three columns to count", at_least=0)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, binned = evidence.rows, Binned.of(evidence)
        classes = binned.classes
        families = [reduce(np.add, (_one_way(axes, classes) for axes in binned.parts))]
        # Every round must give the same signals, however many columns its own release happens to show.
        nothing = np.zeros((2, 1, len(real)))
        if len(real.columns) > 1:
            families += [_two_way(binned.cut(*sizes), classes) if len(binned) > 1 else nothing for sizes in _PAIRED]
        if len(real.columns) > 2 and self.triples:
            families.append(_three_way(binned, self.triples) if len(binned) > 2 else nothing)
        signals = np.concatenate(families, axis=1)[: 1 + (len(real.classes) > 1)].reshape(-1, len(real)).T
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _one_way(axes: Axes, classes: Cells) -> Floats:
    """Without and with the label x (categories, single numbers, then each reach) x rows."""
    sums = np.zeros((2, 2 + len(_REACHES), classes.rows))
    sums[0] = _in_bins(axes.real, axes.counts, axes.released_counts * classes.scale, axes)
    if classes.sizes[0] > 1:
        # The classes lie far apart, so that a released number goes to the nearest real one of its own class.
        sizes = np.diff(axes.starts)[:, None]
        offsets = 3.0 * sizes * classes.codes
        released = offsets[:, classes.rows :] + axes.released
        keys, starts, levels, places = ranked(offsets[:, : classes.rows] + axes.real - axes.starts[:-1, None], released)
        nearest = np.ceil(places - 0.5).astype(np.int64) + starts[:-1, None]
        near = (np.abs(keys[nearest] - released) <= sizes * axes.ordered[:, None]) & (axes.released >= 0)
        shown = np.bincount(nearest[near], minlength=len(keys)) * classes.scale
        sums[1] = _in_bins(levels, np.bincount(levels.ravel()), shown, axes)
    return sums


def _in_bins(levels: Ints, real: Ints, released: Floats, axes: Axes) -> list[Floats]:
    """Each row's excess, summed over the categories, over the numbers, and over bins of each reach round them."""
    numbers, alone = levels[axes.ordered], excess(real, released)
    sums = [alone[levels[~axes.ordered]].sum(axis=0), alone[numbers].sum(axis=0)]
    real_below, released_below = (np.append(0, np.cumsum(part)) for part in (real, released))
    # Each column holds all the rows, and a space after it keeps its bins out of the next.
    middles = real_below[1:] - real / 2 + real_below[:-1] // levels.shape[1] * max(_REACHES)
    for reach in _REACHES:
        low, high = np.searchsorted(middles, middles - reach), np.searchsorted(middles, middles + reach, "right")
        by_level = excess(real_below[high] - real_below[low], released_below[high] - released_below[low])
        sums.append(by_level[numbers].sum(axis=0))
    return sums


def _two_way(cells: Cells, classes: Cells) -> Floats:
    """Without and with the label x 1 x rows. Each pair counts for both of its columns."""
    block_of = np.cumsum(cells.sizes) // _WIDEST
    block_of = block_of[: np.searchsorted(block_of, _BLOCKS)]
    pairs = np.argwhere(np.triu(block_of[:, None] == block_of, 1))
    return 2 * summed_excess(cells, pairs, classes)[:, None]


def _three_way(binned: Binned, most: int) -> Floats:
    """Without and with the label x 1 x rows."""
    return summed_excess(binned.cut(4, 8), _triples(len(binned), most), binned.classes)[:, None]


@lru_cache(maxsize=8)
def _triples(columns: int, most: int) -> Ints:
    """They are the same in every round, so that rounds compare."""
    fixed = np.random.default_rng(0)
    if comb(columns, 3) <= 20 * most:
        return fixed.permutation(list(combinations(range(columns), 3)))[:most]
    return np.array([fixed.choice(columns, 3, replace=False) for _ in range(most)])
