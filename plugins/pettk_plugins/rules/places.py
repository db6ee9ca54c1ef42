"""A number's range within each group, told by no one person, and the gaps that make groups of a column by itself."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pettk.api import Floats, Ints
from pettk_plugins.rules.codings import Placed

_FEW = 5
"""The people behind a knot."""
_SMALLEST = 12
"""The fewest people, give or take, who have a range of their own."""
_DEPTH = 6.0
"""The mean number of people, beyond the outermost two, by whom a range stops short of the real one."""
_PEOPLE_A_KNOT = 25
_MOST_KNOTS = 24
_SIDE = 15
"""The people on either side of a gap who show how dense the column is there."""
_WIDE = 4.5
"""How many times sparser than either side a gap must be."""


def placed(
    name: str, by: str | None, cells: Floats, keys: Floats, persons: Ints, step: float, rng: Generator
) -> tuple[Placed, Floats] | None:
    """The coding, and each cell's rank in its group. A small group borrows the range that its middle is nearest to."""
    ranks, middles, curves = np.full(len(cells), np.nan), {}, {}
    present = np.flatnonzero(~np.isnan(cells))
    keys = np.where(np.isnan(keys), np.inf, keys)
    order = present[np.lexsort((rng.random(len(present)), cells[present], keys[present]))]
    for rows in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1) if len(order) else ():
        ranks[rows] = (np.arange(len(rows)) + rng.random(len(rows))) / len(rows)
        if np.isfinite(key := float(keys[rows[0]])):
            people = _people(persons[rows])
            middles[key] = cells[rows[len(rows) // 2]] if people >= _FEW else np.nan
            if _enough(people, rng):
                curves[key] = _distribution(cells[rows], persons[rows], step, rng)
    if len(curves) < 2:
        return None
    large = list(curves.values())
    centres = np.array([middles[key] for key in curves])
    chosen = {
        key: curves.get(key) or large[np.abs(centres - middle).argmin()]
        for key, middle in middles.items()
        if not np.isnan(middle)
    }
    shares, knots = zip(*chosen.values(), strict=True)
    return Placed(name, by, np.array(list(chosen)), shares, knots), ranks


def _people(persons: Ints) -> int:
    return len(np.unique(persons))


def _enough(people: int, rng: Generator) -> bool:
    return bool(people >= _SMALLEST + rng.uniform(-4, 4))


def _distribution(cells: Floats, persons: Ints, step: float, rng: Generator) -> tuple[Floats, Floats]:
    """Shares and quantiles of rising cells: a step for each value that stands out, such as a code, and curves between.

    Each piece's share is blurred as in another sample, and a piece of too few people is left out.
    """
    values, starts, counts = np.unique(cells, return_index=True, return_counts=True)
    beside = cells.searchsorted(values + 1.5 * step, "right") - cells.searchsorted(values - 1.5 * step) - counts
    common = [
        k
        for k in np.flatnonzero((counts >= _FEW) & (counts > 2.5 * beside)).tolist()
        if _enough(_people(persons[starts[k] : starts[k] + counts[k]]), rng)
    ]
    cuts = np.unique([0, len(cells), *starts[common], *(starts + counts)[common]])
    pieces, total = [], 0.0
    for first, last in pairwise(cuts.tolist()):
        people = _people(persons[first:last])
        if len(cuts) == 2 or first in starts[common] or _enough(people, rng):
            shares, knots = _curve(cells[first:last], persons[first:last], rng)
            size = rng.gamma(2 * people) * (last - first) / people
            pieces.append((total + size * shares, knots))
            total += size
    return np.concatenate([shares for shares, _ in pieces]) / total, np.concatenate([knots for _, knots in pieces])


def _curve(cells: Floats, persons: Ints, rng: Generator) -> tuple[Floats, Floats]:
    """Shares and quantiles of rising cells.

    The outer two lie a random number of people inside the real ends, so that one person more or less does not show.
    """
    _, whose, held = np.unique(persons, return_inverse=True, return_counts=True)
    places, people = np.cumsum(1 / held[whose]) - 0.5 / held[whose], len(held)
    ends = 2 + _FEW / 2 + rng.exponential(min(_DEPTH, people / 8), 2)
    low, high = ndtri(np.minimum(ends / people, 0.45))
    shares = ndtr(np.linspace(low, -high, min(2 + people // _PEOPLE_A_KNOT, _MOST_KNOTS)))
    # The inner ones move as they would in another sample.
    moved = shares + rng.normal(size=len(shares)) * np.sqrt(shares * (1 - shares) / people)
    moved[[0, -1]] = shares[[0, -1]]
    around = np.sort(moved.clip(*shares[[0, -1]]))[:, None] * people + np.arange(_FEW) - _FEW // 2
    values, say = np.interp(around, places, cells), rng.uniform(0.5, 1.5, around.shape)
    knots = np.maximum.accumulate(np.average(values, axis=1, weights=say).clip(cells[0], cells[-1]))
    return np.concatenate([[0], shares[1:-1], [1]]), knots


def stretches(cells: Floats, persons: Ints, step: float, rng: Generator) -> Floats | None:
    """Which stretch between gaps each cell lies in, if there is a gap.

    A gap is far wider than the people on either side of it are spread. A random few, and at least four, may lie in it.
    """
    present = np.flatnonzero(~np.isnan(cells))
    values = np.sort(cells[present[np.unique(persons[present], return_index=True)[1]]])
    inside, side = _FEW + int(rng.integers(8)), max(_SIDE, len(values) // 100) + int(rng.integers(6))
    starts = np.arange(side, len(values) - side - inside)
    widths = values[starts + inside] - values[starts]
    below, above = values[starts] - values[starts - side], values[starts + inside + side] - values[starts + inside]
    if not len(starts):
        return None
    # A value that many share has no neighbours to be drawn among, and synthesizers keep it as it is.
    distinct = np.cumsum(np.diff(values, prepend=values[0]) > 0)
    varied = (distinct[starts] > 2) & (distinct[-1] - distinct[starts + inside] > 2)
    least = max(_WIDE * inside / side, 2.2) * rng.uniform(0.85, 1.15) * np.maximum(np.maximum(below, above), 2 * step)
    wide = starts[varied & (widths > least) & (widths > 0.02 * (values[starts + inside] - values[side]))]
    if not len(wide):
        return None
    runs = np.split(wide, np.flatnonzero(np.diff(wide) > inside) + 1)
    at = [run[0] + np.diff(values[run[0] : run[-1] + inside + 1]).argmax() for run in runs]
    return np.where(np.isnan(cells), np.nan, np.searchsorted(values[at], cells))
