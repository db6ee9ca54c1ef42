"""Membership from the parts that a synthesizer is made of: its leaves, its curves and its model of the label."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Bools, Evidence, Floats, Ints, Scores, compiled, param, standardized
from pettk_plugins.attacks.binning import Axes, Binned, between
from pettk_plugins.attacks.counting import Cells, Codes, summed_excess

_MOST_COLUMNS = 32
_MOST_ROWS = 4000
"""The most columns that get a tree, and the most released rows on which the trees and the label's model are fitted."""
_FEWEST = 8
"""The fewest released rows in a leaf."""
_LEAST_GAIN = 1.0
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
    effort = (0.006, 0.004)
    needs = frozenset({"release", "references"})
    strong = True
    default = True

    depth: int = param(4, "the depth of the trees", at_least=1, at_most=6)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, binned = evidence.rows, Binned.of(evidence)
        classes = binned.classes
        found = _from_leaves(Cells.joined([binned.cut(_BINS, _BINS, _MOST_COLUMNS), _pooled(classes)]), self.depth)
        found += [*reduce(np.add, map(_from_curves, binned.parts))]
        found.append(reduce(np.add, map(_from_rare_categories, binned.parts)))
        if len(real.classes) > 1:
            found.append(_from_labels(binned.coordinates, classes))
        signals = np.column_stack(found)
        return Scores(standardized(signals).mean(axis=1), signals=signals)


def _pooled(classes: Cells) -> Cells:
    """The eight commonest classes, and one cell for the others."""
    counts = np.bincount(classes.codes[0, : classes.rows], minlength=classes.sizes[0])
    places = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), 8).astype(np.uint32)
    return Cells(places[classes.codes], np.minimum(classes.sizes, 9), classes.rows)


def _from_leaves(columns: Cells, depth: int) -> list[Floats]:
    """Each row's excess of released rows with its value in its leaf, summed over the trees, at each depth.

    All the trees grow at once, a level at a time. A question is whether a column's cell is at most some number.
    """
    trees, starts = len(columns), np.append(0, np.cumsum(columns.sizes))
    # Below the columns, each row's node in each column's tree.
    codes = np.zeros((2 * trees, columns.codes.shape[1]), dtype=np.uint32)
    codes[:trees] = columns.codes
    fitted = (columns.codes[:, columns.rows : columns.rows + _MOST_ROWS].T + starts[:-1]).astype(np.uint32, order="C")
    leaves, (left, below, lower, upper) = np.arange(trees, 2 * trees)[:, None], np.empty((4, starts[-1]), np.int32)
    found = []
    for level in range(depth):
        counts = np.empty((int(columns.sizes.max()) << level, starts[-1]), np.int32)
        splits = np.empty((1 << level, 2), np.int64)
        _grow(columns.codes, starts, columns.rows, fitted, counts, left, below, lower, upper, splits, codes[trees:])
        cells = Cells(codes, np.append(columns.sizes, np.full(trees, 2 << level)), columns.rows)
        found.append(summed_excess(cells, np.hstack([leaves - trees, leaves]))[0] - summed_excess(cells, leaves)[0])
    return found


@compiled(
    reads="uint32[:,:] int64[:] int64 uint32[:,:]",
    writes="int32[:,:] int32[:] int32[:] int32[:] int32[:] int64[:,:] uint32[:,:]",
)
def _grow(
    codes: Codes,
    starts: Ints,
    real: int,
    fitted: Codes,
    counts: Ints,
    left: Ints,
    below: Ints,
    lower: Ints,
    upper: Ints,
    splits: Ints,
    nodes: Codes,
) -> None:
    """Split each node of each column's tree by the question that most lowers Gini impurity, and move the rows down.

    The cells of all columns are numbered in one sequence from `starts`, and each is a question. `fitted` holds them for
    the first released rows, and `counts` for each node and value of a tree. `below` is how many rows say yes, and
    `lower` and `upper` are the sums of the values' squared counts among those that do and those that do not. `left`
    is the same count for one value.
    """
    trees, questions = len(codes), len(left)
    for tree in range(trees):
        values = starts[tree + 1] - starts[tree]
        for group in range(len(splits) * values):
            for question in range(questions):
                counts[group, question] = 0
        for i in range(len(fitted)):
            place = np.uint64(nodes[tree, real + i] * values + codes[tree, real + i])
            for j in range(trees):
                counts[place, fitted[i, j]] += 1
        for node in range(len(splits)):
            rows, squares = 0, 0
            for question in range(questions):
                below[question] = lower[question] = upper[question] = 0
            for value in range(values):
                group = node * values + value
                whole = counts[group, starts[tree] + value]
                if not whole:
                    continue
                rows, squares = rows + whole, squares + whole * whole
                for j in range(trees):
                    running = 0
                    for cell in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                        running += counts[group, cell]
                        left[cell] = running
                for question in range(questions):
                    below[question] += left[question]
                    lower[question] += left[question] * left[question]
                    upper[question] += (whole - left[question]) * (whole - left[question])
            best, splits[node, 0], splits[node, 1] = _LEAST_GAIN + squares / max(rows, 1), 0, questions
            for j in range(trees):
                for question in range(starts[j], starts[j + 1] if j != tree else 0):
                    if _FEWEST <= below[question] <= rows - _FEWEST:
                        purity = lower[question] / below[question] + upper[question] / (rows - below[question])
                        if purity > best:
                            best, splits[node, 0], splits[node, 1] = purity, j, question - starts[j]
        for i in range(nodes.shape[1]):
            at = nodes[tree, i]
            nodes[tree, i] = 2 * at + (codes[np.uint64(splits[at, 0]), i] > splits[at, 1])


def _from_curves(axes: Axes) -> Floats:
    """Two signals from how far out each numeric column reaches, and one from its spread and skew."""
    from scipy.special import ndtri

    shown = (axes.released >= 0) & (axes.released <= (np.diff(axes.starts) - 1 - axes.nullable)[:, None])
    curved = axes.ordered & shown.any(axis=1)
    if not curved.any():
        return np.zeros((3, axes.real.shape[1]))
    present = curved[axes.owners]
    present[axes.gaps] = False
    counts, below = axes.counts[present], axes.below[present]
    owners = (np.cumsum(curved) - 1)[axes.owners[present]]
    totals = np.bincount(owners, counts)
    # The released numbers, one column after another, as how many real rows lie below each.
    sizes = np.count_nonzero(shown, axis=1)[curved]
    starts = np.cumsum(sizes) - sizes
    released = between(axes.below, (axes.released + axes.starts[:-1, None])[shown & curved[:, None]])
    lowest, highest = np.minimum.reduceat(released, starts), np.maximum.reduceat(released, starts)
    found = np.zeros((3, len(counts)))
    for beyond, unreached in ((below, lowest[owners]), (totals[owners] - below, (totals - highest)[owners])):
        reach = _TAIL - np.minimum(unreached, 2.5 * _TAIL)
        found[:2] += reach * np.array([beyond < unreached + 1, np.exp(-beyond / _TAIL)])
    own, others = ndtri(below / totals[owners]), ndtri(released / np.repeat(totals, sizes))
    for shape in (lambda z: z * z, lambda z: z * (z * z - 3) / 3**0.5):
        usual = np.bincount(owners, shape(own) * counts) / totals
        found[2] += (shape(own) - usual[owners]) * (np.add.reduceat(shape(others), starts) / sizes - usual)[owners]
    by_level = np.zeros((3, len(present)))
    by_level[:, present] = found
    return by_level.take(axes.real[curved], axis=1).sum(axis=1)


def _from_rare_categories(axes: Axes) -> Floats:
    """The log likelihood ratio from whether a row's category appears, if it does so only with enough members."""
    from scipy.special import bdtr

    levels = np.flatnonzero(~axes.ordered[axes.owners] & (axes.counts >= _HOLDERS))
    others = np.minimum(axes.counts[levels], 8 * _HOLDERS) - 1
    too_few = bdtr(np.array([[_HOLDERS - 2], [_HOLDERS - 1]]), others, 0.5)
    as_member, held_out = np.where(axes.released_counts[levels] > 0, 1 - too_few, too_few) + 0.01
    by_level = np.zeros(len(axes.counts))
    by_level[levels] = np.log(as_member / held_out)
    return by_level[axes.real[~axes.ordered]].sum(axis=0)


def _from_labels(points: Floats, classes: Cells) -> Floats:
    """How far the release's logistic regression lies from the real rows' in the direction that each row pulls it."""
    rows, wanted = classes.rows, classes.codes == np.arange(classes.sizes[0])[:, None]
    points = np.vstack([points, np.ones(points.shape[1], np.float32)])
    points.clip(-4, 4, out=points)
    own, other = (
        _logistic(points[:, part], wanted[:, part])
        for part in (slice(min(rows, _MOST_ROWS)), slice(rows, rows + _MOST_ROWS))
    )
    real = points[:, :rows]
    return np.einsum("ij,ij->j", _errors(own @ real, wanted[:, :rows]), (other - own) @ real)


def _logistic(points: Floats, wanted: Bools) -> Floats:
    """A few steps towards a softmax regression, with a fixed bound on its curvature (Böhning 1992)."""
    curvature = points @ points.T / 2 + 0.02 * points.shape[1] * np.eye(len(points), dtype=np.float32)
    step, weights = np.linalg.inv(curvature), np.zeros((len(wanted), len(points)), np.float32)
    for _ in range(_STEPS):
        weights += _errors(weights @ points, wanted) @ points.T @ step
    return weights


def _errors(logits: Floats, wanted: Bools) -> Floats:
    """Classes x rows: each row's one-hot label, less its probabilities."""
    logits -= logits.max(axis=0)
    odds = np.exp(logits, out=logits)
    odds /= odds.sum(axis=0)
    return np.subtract(wanted, odds, out=odds)
