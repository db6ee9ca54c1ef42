"""Boosted trees for many yes-or-no targets at once (Friedman 2001, with the Newton steps of Chen and Guestrin 2016).

A run fits a model for every column of every release, and on small tables a library's cost for each tree is nearly
all of the time. Here every split is a yes-or-no question that is answered once for all rows, so one matrix product
scores every split of every node of every target.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Column, Floats, Ints

_TREES = 12
_DEPTH = 4
_RATE = 0.3
_PENALTY = 2.0
_QUESTIONS = 180
_ROWS_A_TREE = 2500
_FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Questions:
    """Question i asks whether column `owners[i]` lies in [low[i], high[i]], or is missing where these are NaN."""

    owners: Ints
    low: Floats
    high: Floats

    @classmethod
    def about(cls, rows: Floats, columns: Sequence[Column]) -> "Questions":
        """Cuts of the numbers, and the common values of any column. A wide table gets fewer for each column."""
        most = int(np.clip(_QUESTIONS // len(columns), 6, 32))
        asked = []
        for j, column in enumerate(columns):
            levels, counts = np.unique(rows[:, j], return_counts=True)
            ranks = np.argsort(-counts, kind="stable")
            if column.numeric:
                present = ~np.isnan(levels)
                asked += [(j, -np.inf, edge) for edge in _edges(levels[present], counts[present], most)]
                # Values that stand out from their neighbours, such as 0 or 40 hours a week, and missing cells.
                spikes = ranks[counts[ranks] >= max(3 * np.median(counts), _FEWEST_ROWS)][: most // 2]
                singled = np.union1d(spikes, np.flatnonzero(~present))
            else:
                singled = ranks[counts[ranks] >= min(_FEWEST_ROWS, len(rows) // 20)][
                    : 1 if len(levels) == 2 else 2 * most
                ]
            asked += [(j, level, level) for level in levels[singled]]
        owners, low, high = np.array(asked or [(0, np.nan, np.nan)]).T
        return cls(owners.astype(np.int64), low, high)

    def answers(self, rows: Floats) -> Bools:
        """Questions x rows."""
        answers = np.empty((len(self.owners), len(rows)), dtype=bool)
        for j in np.unique(self.owners):
            own, cells = self.owners == j, rows[:, j]
            low, high = self.low[own, None], self.high[own, None]
            answers[own] = ((low <= cells) & (cells <= high)) | (np.isnan(low) & np.isnan(cells))
        return answers


def _edges(levels: Floats, counts: Ints, cuts: int) -> Floats:
    """Half by rows and half by distinct values, so that the tail of a column that is mostly 0 is cut too."""
    between = levels[:-1] / 2 + levels[1:] / 2
    if len(between) <= cuts:
        return between
    shares = np.arange(1, cuts // 2 + 1) / (cuts // 2 + 1)
    by_row = np.searchsorted(np.cumsum(counts), shares * counts.sum())
    by_value = ((shares - shares[0] / 2) * len(levels)).astype(np.int64)
    return between[np.unique(np.clip(np.concatenate([by_row, by_value]), 0, len(between) - 1))]


def boost(train: Bools, targets: Floats, test: Bools, allowed: Bools) -> Floats:
    """Each target's log-odds for the test rows.

    `train` and `test` are questions x rows, and `allowed` is targets x questions. `targets` is targets x training
    rows, each a probability, or NaN for a row that this target does not learn from.
    """
    count, rows = targets.shape
    # The trees take turns at interleaved blocks of a long table, as in stochastic boosting.
    turns = np.arange(rows) % -(-rows // _ROWS_A_TREE)
    order, ends = np.argsort(turns, kind="stable"), np.cumsum(np.bincount(turns))
    targets = targets[:, order]
    known, truth = (~np.isnan(targets)).astype(np.float32), np.nan_to_num(targets).astype(np.float32)
    prior = (truth.sum(axis=1) + 0.5) / (known.sum(axis=1) + 1)
    # The last question is true of every row, which gives each node's totals and lets a node go unsplit.
    answers = np.ones((len(train) + 1, rows + test.shape[1]), dtype=bool)
    answers[:-1, :rows], answers[:-1, rows:] = train.take(order, axis=1), test
    blocks = [slice(start, end) for start, end in itertools.pairwise([0, *ends])]
    matrices = [np.ascontiguousarray(answers[:, block].T).astype(np.float32) for block in blocks]
    barred = np.where(np.column_stack([allowed, np.ones(count, dtype=bool)]), 0, -np.inf).astype(np.float32)[:, None]
    scores = np.repeat(np.log(prior / (1 - prior))[:, None], answers.shape[1], axis=1)
    for block, matrix in itertools.islice(itertools.cycle(zip(blocks, matrices, strict=True)), _TREES):
        chance = 0.5 + 0.5 * np.tanh(scores[:, block] / 2)
        slopes = np.stack([truth[:, block] - chance, chance * (1 - chance)]) * known[:, block]
        scores += _RATE * _tree(slopes, matrix, answers, block, barred)
    return scores[:, rows:]


def _tree(slopes: Floats, matrix: Floats, answers: Bools, block: slice, barred: Floats) -> Floats:
    """A tree for each target, from a block's gradients and curvatures: its value for every row."""
    _, count, rows = slopes.shape
    inside = np.ones((count, 1, answers.shape[1]), dtype=bool)
    sums = (slopes.reshape(-1, rows) @ matrix).reshape(2, count, 1, -1)
    for level in range(_DEPTH):
        rest = sums[..., -1:] - sums
        worth = sums[0] ** 2 / (sums[1] + _PENALTY) + rest[0] ** 2 / (rest[1] + _PENALTY) + barred
        best = worth.argmax(axis=2)
        yes = inside & answers[best]
        inside = np.concatenate([yes, inside ^ yes], axis=1)
        if level < _DEPTH - 1:
            part = ((slopes[:, :, None] * yes[..., block].astype(np.float32)).reshape(-1, rows) @ matrix).reshape(
                sums.shape
            )
            sums = np.concatenate([part, sums - part], axis=2)
    leaves = np.concatenate([np.take_along_axis(side, best[None, ..., None], 3)[..., 0] for side in (sums, rest)], 2)
    return np.einsum("tl,tlr->tr", leaves[0] / (leaves[1] + _PENALTY), inside)
