"""A number's range within each group, told by no one person, and the gaps that make groups of a column by itself."""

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
_WIDE = 4.0


def placed(
    name: str, by: str | None, cells: Floats, keys: Floats, persons: Ints, rng: Generator
) -> tuple[Placed, Floats] | None:
    """The coding, and each cell's rank in its group. A small group borrows the range that its middle is nearest to."""
    ranks, middles, curves = np.full(len(cells), np.nan), {}, {}
    present = np.flatnonzero(~np.isnan(cells))
    keys = np.where(np.isnan(keys), np.inf, keys)
    order = present[np.lexsort((rng.random(len(present)), cells[present], keys[present]))]
    for rows in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1) if len(order) else ():
        ranks[rows] = (np.arange(len(rows)) + rng.random(len(rows))) / len(rows)
        if np.isfinite(key := float(keys[rows[0]])):
            _, places, held = np.unique(persons[rows], return_inverse=True, return_counts=True)
            middles[key] = cells[rows[len(rows) // 2]] if len(held) >= _FEW else np.nan
            if len(held) >= _SMALLEST + rng.uniform(-4, 4):
                curves[key] = _curve(cells[rows], 1 / held[places], rng)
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


def _curve(cells: Floats, mass: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Quantiles of rising cells, each of which is some `mass` of a person.

    The outer two lie a random number of people inside the real ends, so that one person more or less does not show.
    """
    places, people = np.cumsum(mass) - mass / 2, round(mass.sum())
    ends = 2 + _FEW / 2 + rng.exponential(min(_DEPTH, people / 8), 2)
    low, high = ndtri(np.minimum(ends / people, 0.45))
    shares = ndtr(np.linspace(low, -high, min(2 + people // _PEOPLE_A_KNOT, _MOST_KNOTS)))
    # The inner ones move as they would in another sample.
    moved = shares + rng.normal(size=len(shares)) * np.sqrt(shares * (1 - shares) / people)
    moved[[0, -1]] = shares[[0, -1]]
    around = np.sort(moved.clip(*shares[[0, -1]]))[:, None] * people + np.arange(_FEW) - _FEW // 2
    values, say = np.interp(around, places, cells), rng.uniform(0.5, 1.5, around.shape)
    knots = np.maximum.accumulate(np.average(values, axis=1, weights=say))
    return np.concatenate([[0], shares[1:-1], [1]]), knots


def stretches(cells: Floats, persons: Ints, step: float, rng: Generator) -> Floats | None:
    """Which stretch between gaps each cell lies in, if there is a gap.

    A gap is far wider than the people on either side of it are spread. A random few may lie within it.
    """
    present = np.flatnonzero(~np.isnan(cells))
    values = np.sort(cells[present[np.unique(persons[present], return_index=True)[1]]])
    inside, side = int(rng.integers(1, 9)), max(_SIDE, len(values) // 100) + int(rng.integers(6))
    starts = np.arange(side, len(values) - side - inside)
    widths = values[starts + inside] - values[starts]
    below, above = values[starts] - values[starts - side], values[starts + inside + side] - values[starts + inside]
    if not len(starts):
        return None
    # A value that many share has no neighbours to be drawn among, and synthesizers keep it as it is.
    distinct = np.cumsum(np.diff(values, prepend=values[0]) > 0)
    varied = (distinct[starts] > 2) & (distinct[-1] - distinct[starts + inside] > 2)
    least = _WIDE * rng.uniform(0.75, 1.25) * np.maximum(np.maximum(below, above), 2 * step)
    wide = starts[varied & (widths > least) & (widths > 0.02 * (values[starts + inside] - values[side]))]
    if not len(wide):
        return None
    runs = np.split(wide, np.flatnonzero(np.diff(wide) > inside) + 1)
    at = [run[0] + np.diff(values[run[0] : run[-1] + inside + 1]).argmax() for run in runs]
    return np.where(np.isnan(cells), np.nan, np.searchsorted(values[at], cells))
