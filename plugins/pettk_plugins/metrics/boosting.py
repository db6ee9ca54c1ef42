"""Boosted trees for yes-or-no targets (Friedman 2001, with the Newton steps of Chen and Guestrin 2016).

A run fits models for every column of every release, and on small tables a library's cost for each tree is nearly all
of the time. These trees grow from histograms, one leaf at a time, in one compiled loop.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from pettk.api import Bools, Floats, Ints, compiled
from pettk_plugins.metrics.questions import Questions


@dataclass(frozen=True, kw_only=True)
class Booster:
    trees: int
    leaves: int
    """At most 255."""
    depth: int
    rate: float
    penalty: float
    """What is added to the curvature of each leaf, to shrink its value."""
    lightest: float = 0.0
    """The curvature that a leaf must exceed. A row has at most a quarter."""

    def log_odds(
        self, questions: Questions, train: Ints, targets: Floats, test: Ints, allowed: Bools, turns: int = 1
    ) -> Floats:
        """Targets x test rows.

        `train` and `test` are bins, as columns x rows, and `allowed` is targets x questions. `targets` is targets x
        training rows, each a probability, or NaN for a row that this target does not learn from. With several `turns`,
        the trees take turns at so many interleaved blocks of rows, as in stochastic boosting. The order of the rows
        within a block has no effect.
        """
        rows = train.shape[1]
        parts = [train[:, turn::turns] for turn in range(turns)]
        bins = np.hstack([*parts, test])
        known = ~np.isnan(targets)
        truth = np.where(known, targets, 0).astype(np.float32)
        prior = (truth.sum(axis=1, dtype=np.float64) + 0.5) / (known.sum(axis=1) + 1)
        scores = np.repeat(np.log(prior / (1 - prior)).astype(np.float32)[:, None], bins.shape[1], axis=1)
        blocks = [
            (
                sum(earlier.shape[1] for earlier in parts[:turn]),
                np.ascontiguousarray(part.T),
                truth[:, turn::turns].copy(),
                known[:, turn::turns].astype(np.float32),
            )
            for turn, part in enumerate(parts)
        ]
        asked = (questions.owners, questions.starts, questions.stops, allowed)
        settings = (self.depth, self.rate, self.penalty, self.lightest)
        room = (
            np.empty(bins.shape[1], dtype=np.uint8),
            np.empty(rows, dtype=np.int64),
            np.empty(rows, dtype=np.uint32),
            np.empty(questions.bins.firsts[-1] + 1, dtype=np.int64),
            np.empty((self.leaves, len(questions.owners)), dtype=np.int64),
            np.empty(len(questions.owners), dtype=np.float32),
            *np.empty((3, self.leaves), dtype=np.int64),
            *np.empty((2, self.leaves), dtype=np.float32),
        )
        for first, block, answers, weights in itertools.islice(itertools.cycle(blocks), self.trees):
            chance = 0.5 + 0.5 * np.tanh(0.5 * scores[:, first : first + len(block)])
            gradients, curvatures = (answers - chance) * weights, chance * (1 - chance) * weights
            _add_trees(bins, block, first, gradients, curvatures, *asked, *settings, scores, *room)
        return scores[:, rows:]


def _unpack(slope: int) -> tuple[np.float32, np.float32]:
    """The gradient and the curvature. A slope holds them in fixed point, as the upper and lower half of one integer.

    So one addition sums both, and no sum depends on the order of the rows.
    """
    return np.float32(np.int32(slope >> 32)), np.float32(np.int32(slope))


def _accumulate(block: Ints, slopes: Ints, leaf_of: Ints, leaf: int, members: Ints, below: Ints) -> None:
    """For each bin, sum the slopes of this leaf's rows in all the bins below it."""
    size = 0
    for row in range(len(block)):
        members[np.uint64(size)] = row
        size += leaf_of[row] == leaf
    for place in range(len(below)):
        below[place] = 0
    for place in range(size):
        member = members[place]
        slope = slopes[member]
        for j in range(block.shape[1]):
            below[block[member, j]] += slope
    total = 0
    for place in range(len(below)):
        below[place], total = total, total + below[place]


def _choose(sums: Ints, total: int, allowed: Bools, ridge: Any, floor: Any, worth: Floats) -> tuple[int, Any]:
    """A leaf's best question and its gain, from the slopes of its rows that say yes to each question, and of all."""
    for question in range(len(sums)):
        (yes, yes_weight), (no, no_weight) = _unpack(sums[question]), _unpack(total - sums[question])
        fit = yes * yes / (yes_weight + ridge) + no * no / (no_weight + ridge)
        worth[question] = fit if allowed[question] & (yes_weight > floor) & (no_weight > floor) else np.float32(0)
    gradient, weight = _unpack(total)
    highest = unsplit = gradient * gradient / (weight + ridge)
    best = 0
    for question in range(len(sums)):
        if worth[question] > highest:
            highest, best = worth[question], question
    return best, highest - unsplit


@compiled(
    reads="uint16[:,:] uint16[:,:] int64 float32[:,:] float32[:,:] int64[:] uint16[:] uint16[:] bool[:,:] "
    "int64 float64 float64 float64",
    writes="float32[:,:] uint8[:] int64[:] uint32[:] int64[:] int64[:,:] float32[:] int64[:] int64[:] int64[:] "
    "float32[:] float32[:]",
    calls=[_unpack, _accumulate, _choose],
)
def _add_trees(
    bins: Ints,
    block: Ints,
    first: int,
    gradients: Floats,
    curvatures: Floats,
    owners: Ints,
    starts: Ints,
    stops: Ints,
    allowed: Bools,
    deepest: int,
    rate: float,
    penalty: float,
    lightest: float,
    scores: Floats,
    leaf_of: Ints,
    slopes: Ints,
    members: Ints,
    below: Ints,
    sums: Ints,
    worth: Floats,
    totals: Ints,
    depths: Ints,
    best: Ints,
    gains: Floats,
    values: Floats,
) -> None:
    """Grow a tree for each target on a block of rows, and add its values to the `scores` of all rows.

    `block` is rows x columns, and repeats the part of `bins` that starts at row `first`. What follows `scores` is room
    to work in.
    """
    unit = np.float32(2**30 / len(block))
    ridge, floor = np.float32(penalty * unit), np.float32(lightest * unit)
    for target in range(len(scores)):
        total = 0
        for row in range(len(block)):
            gradient, curvature = np.int32(gradients[target, row] * unit), np.int32(curvatures[target, row] * unit)
            slopes[row] = (np.int64(gradient) << 32) + curvature
            total += slopes[row]
        for row in range(len(leaf_of)):
            leaf_of[row] = 0
        totals[0], depths[0], grown = total, 0, 0
        for new in range(len(totals)):
            # After the root, split the leaf that gains most. Its lighter side becomes the new leaf.
            old = 0
            for leaf in range(new):
                if gains[leaf] > gains[old]:
                    old = leaf
            if new:
                if gains[old] <= 0:
                    break
                question = best[old]
                yes, no = sums[old, question], totals[old] - sums[old, question]
                answer = _unpack(yes)[1] <= _unpack(no)[1]
                column, start, stop = bins[owners[question]], starts[question], stops[question]
                source, goal = np.uint8(old), np.uint8(new)
                for row in range(len(leaf_of)):
                    moves = (leaf_of[row] == source) & (((start <= column[row]) & (column[row] < stop)) == answer)
                    leaf_of[row] = goal if moves else leaf_of[row]
                totals[new], totals[old] = (yes, no) if answer else (no, yes)
                depths[old] = depths[new] = depths[old] + 1
            grown, gains[old], gains[new] = new + 1, 0, 0
            if depths[new] == deepest:
                continue
            # Only the new leaf's rows are counted, and the old leaf keeps the rest.
            _accumulate(block, slopes, leaf_of[first:], new, members, below)
            for question in range(len(owners)):
                yes = below[stops[question]] - below[starts[question]]
                sums[old, question] -= yes
                sums[new, question] = yes
            for side in range(2 if new else 1):
                leaf = old if side else new
                best[leaf], gains[leaf] = _choose(sums[leaf], totals[leaf], allowed[target], ridge, floor, worth)
        for leaf in range(grown):
            pull, weight = _unpack(totals[leaf])
            values[leaf] = rate * pull / (weight + ridge)
        for row in range(len(leaf_of)):
            scores[target, row] += values[leaf_of[row]]
