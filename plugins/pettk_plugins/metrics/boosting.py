"""Boosted trees for many yes-or-no targets at once (Friedman 2001, with the Newton steps of Chen and Guestrin 2016).

A run fits a model for every column of every release, and on small tables a library's cost for each tree is nearly
all of the time. Here every split is a yes-or-no question that is answered once for all rows, so one matrix product
scores every split of every node of every target.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Column, Floats, Ints
from pettk_plugins.metrics.sides import commonest

_PENALTY = 2.0
_MOST_CATEGORIES = 32


@dataclass(frozen=True, eq=False)
class Questions:
    """Question i asks whether column `owners[i]` lies in [low[i], high[i]], or is missing where these are NaN."""

    owners: Ints
    low: Floats
    high: Floats

    @classmethod
    def about(cls, rows: Floats, columns: Sequence[Column], budget: int) -> "Questions":
        """Cuts at quantiles of the numbers, about `budget` in all, and one question for each common category."""
        cuts = int(np.clip(budget // max(sum(column.numeric for column in columns), 1), 4, 128))
        asked = []
        for j, column in enumerate(columns):
            cells = rows[:, j]
            if column.numeric:
                missing = np.isnan(cells)
                asked += [(j, -np.inf, edge) for edge in _edges(cells[~missing], cuts)]
                asked += [(j, np.nan, np.nan)] * bool(missing.any())
            else:
                levels = commonest(cells)
                asked += [(j, level, level) for level in levels[: 1 if len(levels) == 2 else _MOST_CATEGORIES]]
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


def _edges(numbers: Floats, cuts: int) -> Floats:
    """Half by rows and half by distinct values, so that the tail of a column that is mostly 0 is cut too."""
    levels, counts = np.unique(numbers, return_counts=True)
    between = levels[:-1] / 2 + levels[1:] / 2
    if len(between) <= cuts:
        return between
    shares = np.arange(1, cuts // 2 + 1) / (cuts // 2 + 1)
    by_row = np.searchsorted(np.cumsum(counts), shares * len(numbers))
    below_spikes = np.flatnonzero(counts * cuts > 2 * len(numbers)) - 1
    by_value = ((shares - shares[0] / 2) * len(levels)).astype(np.int64)
    return between[np.unique(np.clip(np.concatenate([by_row, below_spikes, by_value]), 0, len(between) - 1))]


def boost(
    train: Bools, targets: Floats, test: Bools, allowed: Bools, *, trees: int, depth: int, rate: float
) -> tuple[Floats, Floats]:
    """Each target's log-odds for the test rows, and how much each question lowered its loss.

    `train` and `test` are questions x rows, and `allowed` is targets x questions. `targets` is targets x training
    rows, each a probability, or NaN for a row that this target does not learn from.
    """
    count, rows = targets.shape
    known, truth = (~np.isnan(targets)).astype(np.float32), np.nan_to_num(targets).astype(np.float32)
    prior = (truth.sum(axis=1) + 0.5) / (known.sum(axis=1) + 1)
    answers = np.hstack([train, test])
    # The last question is true of every row, which gives each node's totals and lets a node go unsplit.
    answers = np.vstack([answers, np.ones_like(answers[:1])])
    matrix = np.ascontiguousarray(answers[:, :rows].T, dtype=np.float32)
    barred = np.where(np.column_stack([allowed, np.ones(count, dtype=bool)]), 0, -np.inf).astype(np.float32)[:, None]
    scores = np.repeat(np.log(prior / (1 - prior))[:, None], answers.shape[1], axis=1)
    gains = np.zeros((count, len(answers)))
    for _ in range(trees):
        chance = 0.5 + 0.5 * np.tanh(scores[:, :rows] / 2)
        slopes = np.stack([(truth - chance) * known, chance * (1 - chance) * known])
        scores += np.float32(rate) * _tree(slopes, matrix, answers, barred, depth, gains)
    return scores[:, rows:], gains[:, :-1]


def _tree(slopes: Floats, matrix: Floats, answers: Bools, barred: Floats, depth: int, gains: Floats) -> Floats:
    """One tree for each target, from gradients and curvatures: its value for every row. It adds to `gains`."""
    _, count, rows = slopes.shape
    each = np.arange(count)[:, None]
    inside = np.ones((count, 1, answers.shape[1]), dtype=bool)
    sums = (slopes.reshape(-1, rows) @ matrix).reshape(2, count, 1, -1)
    for level in range(depth):
        rest = sums[..., -1:] - sums
        worth = sums[0] ** 2 / (sums[1] + _PENALTY) + rest[0] ** 2 / (rest[1] + _PENALTY) + barred
        best = worth.argmax(axis=2)
        np.add.at(gains, (each, best), worth.max(axis=2) - worth[..., -1])
        yes = inside & answers[best]
        inside = np.concatenate([yes, inside ^ yes], axis=1)
        if level < depth - 1:
            part = ((slopes[:, :, None] * yes[..., :rows]).reshape(-1, rows) @ matrix).reshape(sums.shape)
            sums = np.concatenate([part, sums - part], axis=2)
    leaves = np.concatenate([np.take_along_axis(side, best[None, ..., None], 3)[..., 0] for side in (sums, rest)], 2)
    return np.einsum("tl,tlr->tr", leaves[0] / (leaves[1] + _PENALTY), inside)
