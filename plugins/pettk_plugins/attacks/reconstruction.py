"""Membership as the solution of a system of equations: which real rows add up to the release?"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Scores, compiled, given, param, standardized
from pettk_plugins.attacks.binning import Binned
from pettk_plugins.attacks.counting import Cells, Codes
from pettk_plugins.attacks.group_means import from_group_means

_WIDEST_PRODUCTS = 48
"""The most coordinates whose products are matched."""
_RIDGE = 1.0
"""How hard the weights are pulled towards equal ones, as a number of columns."""
_COUNTED = 64
"""The most columns whose counts are matched."""


@dataclass(frozen=True, kw_only=True)
class Reconstruction(Attack):
    """Solves for the weights on the real rows that best give the release's statistics (after Annamalai et al. 2024).

    The statistics are counts in bins, means and correlations, and after microaggregation each group's means. Members
    need high weights, and other rows low ones. Unlike `marginals`, it allows for a count that other rows explain.
    """

    name = "reconstruction"
    tasks = ANY_TASK
    effort = (0.004, 0.006)
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    steps: int = param(20, "steps of the solver", at_least=1)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, binned = evidence.rows, Binned.of(evidence)
        classes = binned.classes
        systems = [binned.cut(max(len(real) // rows, 2), len(real), _COUNTED) for rows in (3, 24)]
        found = [_from_counts(cells, self.steps) for cells in systems]
        if len(real.classes) > 1:
            found += [_from_counts(_by_class(cells, classes), self.steps) for cells in systems]
        found += _from_moments(binned.coordinates, classes)
        found += from_group_means(real, given(evidence.release), rng)
        signals = np.column_stack(found)
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _by_class(cells: Cells, classes: Cells) -> Cells:
    """Each cell split by the label. Where that makes more cells than rows, those that hold no row get no number."""
    sizes = cells.sizes * classes.sizes
    codes = np.empty_like(cells.codes)
    for j, column in enumerate(cells.codes):
        split = column * classes.sizes + classes.codes[0]
        if sizes[j] > len(split):
            used, split = np.unique(split, return_inverse=True)
            sizes[j] = len(used)
        codes[j] = split
    return Cells(codes, sizes, cells.rows)


def _from_counts(cells: Cells, steps: int) -> Floats:
    """Least squares on the counts, each divided by the root of the real count, as their errors are."""
    ends = np.cumsum(cells.sizes)
    places = cells.codes + (ends - cells.sizes).astype(np.uint32)[:, None]
    own = places[:, : cells.rows].copy()
    real, released = (np.bincount(part.ravel(), minlength=ends[-1]) for part in (own, places[:, cells.rows :]))
    # A member's weight, if the release has a row for each member. It is never taken for less than at a half split.
    highest = max(cells.scale, 2.0)
    # No choice of members gives a cell more than this, so the rest of its count is the release's own doing.
    wanted = np.minimum(released * cells.scale, highest * real)
    weights = np.ones((3, cells.rows), dtype=np.float32)
    totals = np.array([real, real], dtype=np.float32)
    _solve(own, own.T, wanted, 1 / np.maximum(real, 1), highest, steps, *totals, *weights)
    return weights[-1]


@compiled(
    reads="uint32[:,:] uint32[:,:] float32[:] float32[:] float32 int64",
    writes="float32[:] float32[:] float32[:] float32[:] float32[:]",
)
def _solve(
    by_column: Codes,
    by_row: Codes,
    wanted: Floats,
    precision: Floats,
    highest: float,
    steps: int,
    totals: Floats,
    errors: Floats,
    weights: Floats,
    ahead: Floats,
    free: Floats,
) -> None:
    """Accelerated projected gradient descent (Beck and Teboulle 2009) from equal weights, which stops early.

    The rows' cells come in two layouts, one quick to read by and one quick to add by. `totals` holds each cell's weight
    at the point `ahead`. The result is `free`, the last point before it is held to its bounds, so that rows at a bound
    do not tie.
    """
    rows, columns = by_row.shape
    step = np.float32(1 / (columns + _RIDGE))
    for number in range(steps):
        momentum = np.float32(number / (number + 3))
        for cell in range(len(totals)):
            errors[cell] = step * (totals[cell] - wanted[cell]) * precision[cell]
            totals[cell] = 0
        for i in range(rows):
            free[i] = ahead[i] - step * np.float32(_RIDGE) * (ahead[i] - np.float32(1))
        for j in range(columns):
            for i in range(rows):
                free[i] -= errors[by_column[j, i]]
        for i in range(rows):
            weight = min(max(free[i], np.float32(0)), highest)
            point = weight + momentum * (weight - weights[i])
            weights[i], ahead[i] = weight, point
            for j in range(columns):
                totals[by_row[i, j]] += point


def _from_moments(points: Floats, classes: Cells) -> list[Floats]:
    """The weights that match the means, the means within each class, and the means of products.

    The coordinates are made uncorrelated first, so that one step nearly solves each of these.
    """
    rows, labels = classes.rows, classes.codes[0]
    real, released = points[:, :rows], points[:, rows:]
    variances, directions = np.linalg.eigh(real @ real.T / rows)
    whitening = (directions / np.sqrt(np.maximum(variances, 0) + 0.05)).T[::-1].copy()
    found = [whitening @ released.mean(axis=1) @ whitening @ real]
    if classes.sizes[0] > 1:
        by_class = np.zeros(rows)
        for label in np.intersect1d(labels[:rows], labels[rows:]):
            inside = labels == label
            own, shown = (side.astype(np.float32) / int(side.sum()) for side in (inside[:rows], inside[rows:]))
            along = whitening @ (released @ shown - real @ own) @ whitening @ real
            by_class += (along - along @ own) * inside[:rows]
        found.append(by_class)
    points = whitening[:_WIDEST_PRODUCTS] @ points
    # Far rows are drawn in, since their products would outweigh all the others.
    points /= np.sqrt(np.einsum("ij,ij->j", points, points) / len(points) + 1)
    real, released = points[:, :rows], points[:, rows:]
    error = released @ released.T / released.shape[1] - real @ real.T / rows
    error -= np.eye(len(error), dtype=error.dtype) * error.trace() / len(error)
    return [*found, np.einsum("ij,ij->j", error @ real, real)]
