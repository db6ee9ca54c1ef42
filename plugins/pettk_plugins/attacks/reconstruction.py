"""Membership as the solution of a system of equations: which real rows add up to the release?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Scores, given, param, standardized
from pettk_plugins.attacks.binning import Cells, axes_of, classes_of, coordinates

_WIDEST_PRODUCTS = 48
"""The most coordinates whose products are matched."""
_RIDGE = 1.0
"""How hard the weights are pulled towards equal ones, as a number of columns."""
_COUNTED = 64
"""The most columns whose counts are matched."""


@dataclass(frozen=True, kw_only=True)
class Reconstruction(Attack):
    """Solves for the weights on the real rows that best give the release's statistics (after Annamalai et al. 2024).

    The statistics are counts in bins, means and correlations. Members need high weights, and other rows low ones.
    Unlike `marginals`, it allows for a count that other rows already explain.
    """

    name = "reconstruction"
    tasks = ANY_TASK
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    steps: int = param(20, "steps of the solver", at_least=1)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        axes, classes = axes_of(real, release, rng), classes_of(real, release)
        counted = axes[:_COUNTED]
        bins = [max(len(real) // rows, 2) for rows in (3, 24)]
        fine, coarse = ([axis.cut(count, len(real)) for axis in counted] for count in bins)
        systems = [fine, coarse]
        if classes.size > 1:
            systems += [[(classes * cells).compact() for cells in system] for system in systems]
        found = [_from_counts(system, self.steps) for system in systems]
        found += _from_moments(*coordinates(axes), classes)
        signals = np.column_stack(found)
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _solve(gradient: Callable[[Floats], Floats], step: Floats | float, rows: int, highest: float, steps: int) -> Floats:
    """Accelerated projected gradient descent (Beck and Teboulle 2009) from equal weights, which stops early.

    The result is the last point before it is held to its bounds, so that rows at a bound do not tie.
    """
    weights: Floats = np.ones(rows, dtype=np.float32)
    ahead = free = weights
    for number in range(steps):
        free = ahead - step * gradient(ahead)
        weights, before = np.clip(free, 0, highest), weights
        ahead = weights + number / (number + 3) * (weights - before)
    return free


def _highest(classes: Cells) -> float:
    """A member's weight, if the release has a row for each member. It is never taken for less than at a half split."""
    return max(len(classes.real) / len(classes.released), 2.0)


def _from_counts(marginals: Sequence[Cells], steps: int) -> Floats:
    """Least squares on the counts, each divided by the root of the real count, as their errors are."""
    from scipy.sparse import csr_array

    rows, width = len(marginals[0].real), len(marginals)
    starts = np.cumsum([0, *(cells.size for cells in marginals)])
    places = (np.column_stack([cells.real for cells in marginals]) + starts[:-1]).ravel()
    real, released = (np.concatenate(part) for part in zip(*(cells.counts() for cells in marginals), strict=True))
    inside = csr_array((np.ones(len(places), np.float32), places, np.arange(rows + 1) * width), (rows, len(real)))
    highest, across = _highest(marginals[0]), inside.T
    # No choice of members gives a cell more than this, so the rest of its count is the release's own doing.
    wanted = np.minimum(released, highest * real).astype(np.float32)
    precision = (1 / np.maximum(real, 1)).astype(np.float32)

    def gradient(weights: Floats) -> Floats:
        return inside @ ((across @ weights - wanted) * precision) + _RIDGE * (weights - 1)

    return _solve(gradient, 1 / (width + _RIDGE), rows, highest, steps)


def _from_moments(real: Floats, released: Floats, classes: Cells) -> list[Floats]:
    """The weights that match the means, the means within each class, and the means of products.

    The coordinates are made uncorrelated first, so that one step nearly solves each of these.
    """
    variances, directions = np.linalg.eigh(real.T @ real / len(real))
    whitening = (directions / np.sqrt(np.maximum(variances, 0) + 0.05))[:, ::-1]
    real, released = real @ whitening, released @ whitening
    found = [real @ released.mean(axis=0)]
    if classes.size > 1:
        by_class = np.zeros(len(real))
        for label in np.intersect1d(classes.real, classes.released):
            own = real[classes.real == label]
            by_class[classes.real == label] = (own - own.mean(axis=0)) @ (
                released[classes.released == label].mean(axis=0) - own.mean(axis=0)
            )
        found.append(by_class)
    real, released = (_directions(part[:, :_WIDEST_PRODUCTS]) for part in (real, released))
    error = released.T @ released / len(released) - real.T @ real / len(real)
    error -= np.eye(len(error), dtype=error.dtype) * error.trace() / len(error)
    return [*found, np.einsum("ij,ij->i", real @ error, real)]


def _directions(points: Floats) -> Floats:
    """With far rows drawn in, since their products would outweigh all the others."""
    return points / np.sqrt(np.square(points).mean(axis=1, keepdims=True) + 1)
