"""Membership from the parts that a synthesizer is made of: its leaves, its curves and its model of the label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Ints, Scores, given, param, standardized
from pettk_plugins.attacks.binning import Axis, Cells, axes_of, classes_of, coordinates, excess

_MOST_COLUMNS = 32
_MOST_ROWS = 4000
"""The most columns that get a tree, and the most released rows on which the trees and the label's model are fitted."""
_FEWEST = 8
"""The fewest released rows in a leaf."""
_EVIDENCE = 1.0
"""The least fall in Gini impurity, in rows, for which a node is split."""
_TAIL = 6
"""About how many real rows lie beyond the end of a smoothed column."""
_STEPS = 12
_BINS = 16
_HOLDERS = 5
"""How many members must hold a category for it to be released."""


@dataclass(frozen=True, kw_only=True)
class Refit(Attack):
    """Fits to the release what a synthesizer fits to its members, and sees which real rows the fit leans towards.

    It grows a tree for each column and counts rows in the leaves. It reads where each numeric column ends, the shape
    of its curve, and which rare categories appear. And it sets a model of the released labels against one of the real.
    """

    name = "refit"
    tasks = ANY_TASK
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    depth: int = param(4, "the depth of the trees", at_least=1, at_most=6)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        axes, classes = axes_of(real, release, rng), classes_of(real, release)
        columns = [axis.cut(_BINS, _BINS) for axis in axes[:_MOST_COLUMNS]]
        found = [*_from_leaves([*columns, _pooled(classes)], self.depth), *_from_curves(axes, len(real))]
        found.append(_from_rare_categories(axes, len(real)))
        if classes.size > 1:
            found.append(_from_labels(*coordinates(axes), classes))
        signals = np.column_stack(found)
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _pooled(classes: Cells) -> Cells:
    """The eight commonest classes, and one cell for the others."""
    places = np.minimum(np.argsort(np.argsort(-classes.counts()[0], kind="stable")), 8)
    return Cells(places[classes.real], places[classes.released], int(places.max()) + 1)


def _from_leaves(columns: Sequence[Cells], depth: int) -> list[Floats]:
    """Each row's excess of released rows with its value in its leaf, summed over the trees, at each depth.

    All the trees grow at once, a level at a time. A question is whether a column's cell is at most some number.
    """
    size, rows = max(cells.size for cells in columns), len(columns[0].real)
    codes = np.array([np.r_[cells.real, cells.released] for cells in columns])
    asked, cuts = np.array([(j, cut) for j, cells in enumerate(columns) for cut in range(max(cells.size - 1, 1))]).T
    fitted = slice(rows, rows + _MOST_ROWS)
    answers = np.c_[(codes[asked, fitted] <= cuts[:, None]).T, np.ones(len(codes[0, fitted]))].astype(np.float32)
    nodes = np.repeat(np.arange(len(columns))[:, None], codes.shape[1], axis=1)
    found = []
    for level in range(depth):
        count = len(columns) << level
        own = asked == (np.arange(count) >> level)[:, None]
        best, worth = _best_splits((nodes * size + codes)[:, fitted], answers, own, size)
        cut = np.where(worth, cuts[best], size)
        nodes = 2 * nodes + (np.take_along_axis(codes, asked[best][nodes], axis=0) > cut[nodes])
        cells = nodes * size + codes
        real, released = (
            np.bincount(part.ravel(), minlength=2 * count * size).reshape(-1, size) for part in np.hsplit(cells, [rows])
        )
        released = released * (rows / (codes.shape[1] - rows))
        within = excess(real, released) - excess(real.sum(axis=1), released.sum(axis=1))[:, None]
        found.append(within.take(cells[:, :rows]).sum(axis=0))
    return found


def _best_splits(cells: Ints, answers: Floats, barred: Ints, size: int) -> tuple[Ints, Ints]:
    """Each node's best question, and whether it is worth asking. `cells` is trees x rows, of node x `size` + value."""
    from scipy.sparse import csc_array

    trees, rows = cells.shape
    places = np.ones(cells.size, np.float32), cells.T.ravel(), np.arange(rows + 1) * trees
    counts = (csc_array(places, (len(barred) * size, rows)) @ answers).reshape(len(barred), size, -1)
    parts = counts[..., :-1], counts[..., -1:] - counts[..., :-1], counts[..., -1:]
    sizes = [part.sum(axis=1) for part in parts]
    left, right, whole = (np.square(part).sum(axis=1) / np.maximum(n, 1) for part, n in zip(parts, sizes, strict=True))
    gains = (left + right - whole) * (np.minimum(sizes[0], sizes[1]) >= _FEWEST) * ~barred
    return gains.argmax(axis=1), gains.max(axis=1) > _EVIDENCE


def _from_curves(axes: Sequence[Axis], rows: int) -> Floats:
    """Two signals from how far out each numeric column reaches, and one from its spread and skew."""
    from scipy.special import ndtri

    found = np.zeros((3, rows))
    for axis in axes:
        last = len(axis.counts) - 1 - axis.nullable
        shown = axis.released[(axis.released >= 0) & (axis.released <= last)]
        if not axis.ordered or not len(shown):
            continue
        counts, by_level = axis.counts[: last + 1], np.zeros((3, len(axis.counts)))
        total = counts.sum()
        below = np.cumsum(counts) - counts / 2
        released = np.interp(shown, np.arange(last + 1), below)
        for beyond, unreached in ((below, released.min()), (total - below, total - released.max())):
            reach = _TAIL - min(unreached, 2.5 * _TAIL)
            by_level[:2, : last + 1] += reach * np.array([beyond < unreached + 1, np.exp(-beyond / _TAIL)])
        own, others = ndtri(below / total), ndtri(released / total)
        for shape in (lambda z: z * z, lambda z: z * (z * z - 3) / 3**0.5):
            usual = shape(own) @ counts / total
            by_level[2, : last + 1] += (shape(own) - usual) * (shape(others).mean() - usual)
        found += by_level[:, axis.real]
    return found


def _from_rare_categories(axes: Sequence[Axis], rows: int) -> Floats:
    """The log likelihood ratio from whether a row's category appears, if it does so only with enough members."""
    from scipy.special import bdtr

    found = np.zeros(rows)
    for axis in axes:
        if not axis.ordered:
            others = np.clip(axis.counts, _HOLDERS, 8 * _HOLDERS) - 1
            too_few = bdtr(np.array([[_HOLDERS - 2], [_HOLDERS - 1]]), others, 0.5)
            appears = np.bincount(axis.nearest[axis.nearest >= 0], minlength=len(others)) > 0
            as_member, held_out = np.where(appears, 1 - too_few, too_few) + 0.01
            found += (np.log(as_member / held_out) * (axis.counts >= _HOLDERS))[axis.real]
    return found


def _from_labels(real: Floats, released: Floats, classes: Cells) -> Floats:
    """How far the release's logistic regression lies from the real rows' in the direction that each row pulls it."""
    real, released = (np.c_[part.clip(-4, 4), np.ones(len(part), np.float32)] for part in (real, released))
    own, other = (
        _logistic(points[:_MOST_ROWS], labels[:_MOST_ROWS], classes.size)
        for points, labels in ((real, classes.real), (released, classes.released))
    )
    return np.einsum("ij,ij->i", _errors(real @ own, classes.real), real @ (other - own))


def _logistic(points: Floats, labels: Ints, classes: int) -> Floats:
    """A few steps towards a softmax regression, with a fixed bound on its curvature (Böhning 1992)."""
    curvature = points.T @ points / 2 + 0.02 * len(points) * np.eye(points.shape[1], dtype=np.float32)
    step, weights = np.linalg.inv(curvature), np.zeros((points.shape[1], classes), np.float32)
    for _ in range(_STEPS):
        weights += step @ (points.T @ _errors(points @ weights, labels))
    return weights


def _errors(logits: Floats, labels: Ints) -> Floats:
    """Each row's one-hot label, less its probabilities."""
    errors = -np.exp(logits - logits.max(axis=1, keepdims=True))
    errors /= -errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(labels)), labels] += 1
    return errors
