"""The inner loop of the graphical model's fit: a fixed list of steps, each of which rescales one clique's table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import Floats, Ints, compiled

NONE = 1e-200
"""Added to a count, so that an empty cell can be divided by."""
_MOST_POTENTIAL = 25.0


@dataclass(frozen=True)
class View:
    """A clique's table, which lies from `start` in one buffer, as seen from a marginal of some of its variables."""

    start: int
    shape: Sequence[int]
    kept: Sequence[bool]

    def as_numbers(self, axes: int) -> list[int]:
        """Its start, and then from the last axis on, each axis's size and its stride in the marginal."""
        numbers, stride = [self.start], 1
        for size, kept in zip(reversed(self.shape), reversed(self.kept), strict=True):
            numbers += [size, stride * kept]
            stride *= size if kept else 1
        return numbers + [1, 0] * (axes - len(self.shape))


@dataclass(frozen=True)
class Step:
    """Sum `source` to a marginal, and multiply `goal` by a factor for each of the marginal's cells."""

    source: View
    goal: View
    cells: slice
    """Where the marginal's cells lie in `targets`, `potentials` and `fitted`."""
    slack: float = 0.0
    """With some, the factors meet a measurement. With none, they pass on the change in a separator's counts."""


def sweep(
    steps: Sequence[Step], times: int, targets: Floats, tables: Floats, potentials: Floats, fitted: Floats
) -> None:
    """Take the steps so many times over, changing the last three arrays in place."""
    axes = max(len(view.shape) for step in steps for view in (step.source, step.goal))
    largest = max(math.prod(view.shape) for step in steps for view in (step.source, step.goal))
    views = [(step.source.as_numbers(axes), step.goal.as_numbers(axes)) for step in steps]
    spans = [(step.cells.start, step.cells.stop) for step in steps]
    given = np.array(views), np.array(spans), np.array([step.slack for step in steps]), times, targets
    _sweep(*given, tables, potentials, fitted, np.empty(largest, dtype=np.uint32), np.empty(largest))


def _places(view: Ints, places: Ints) -> int:
    """Fill in, for each cell of a table, its cell in the marginal; and count them."""
    places[0], count = 0, 1
    for axis in range(1, len(view), 2):
        for level in range(1, view[axis]):
            later, shift = places[level * count :], level * view[axis + 1]
            for cell in range(count):
                later[cell] = places[cell] + shift
        count *= view[axis]
    return count


def _omega(z: float) -> float:
    """Wright's ω, the w for which w + log w = z, by the iteration of Fritsch, Shafer and Crowley (1973)."""
    if z < -36:
        return math.exp(z)
    w = math.exp(z) if z < -2 else math.exp(2 * (z - 1) / 3) if z < 1 else z - math.log(z)
    for _ in range(2):
        miss = z - w - math.log(w)
        term = 2 * (1 + w) * (1 + w + 2 * miss / 3)
        w *= 1 + miss / (1 + w) * (term - miss) / (term - 2 * miss)
    return w


@compiled(
    reads="int64[:,:,:] int64[:,:] float64[:] int64 float64[:]",
    writes="float64[:] float64[:] float64[:] uint32[:] float64[:]",
    calls=(_places, _omega),
)
def _sweep(
    views: Ints,
    spans: Ints,
    slacks: Floats,
    times: int,
    targets: Floats,
    tables: Floats,
    potentials: Floats,
    fitted: Floats,
    places: Ints,
    sums: Floats,
) -> None:
    for turn in range(times * len(slacks)):
        step = turn % len(slacks)
        first, last, slack = spans[step, 0], spans[step, 1], slacks[step]
        for at in range(last - first):
            sums[at] = NONE
        table, size = tables[views[step, 0, 0] :], _places(views[step, 0], places)
        for cell in range(size):
            sums[places[cell]] += table[cell]

        for at in range(first, last):
            count = sums[at - first]
            if slack:
                # This solves count x exp(new - old) = target - slack x new.
                old, level = potentials[at], targets[at] / slack
                new = level - _omega(level - old + math.log(count / slack))
                new = _MOST_POTENTIAL if new > _MOST_POTENTIAL else -_MOST_POTENTIAL if new < -_MOST_POTENTIAL else new
                factor = math.exp(new - old)
                potentials[at], fitted[at] = new, count * factor
            else:
                factor, fitted[at] = count / fitted[at], count
            sums[at - first] = factor

        if not slack:
            table, size = tables[views[step, 1, 0] :], _places(views[step, 1], places)
        for cell in range(size):
            table[cell] *= sums[places[cell]]
