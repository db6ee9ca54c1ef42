"""The chain of trees behind `synthetic:cart`.

A column's values are halved again and again into bins. Each halving is a yes-or-no question, which a tree on the
earlier columns answers with a probability. A tree splits only on evidence that chance seldom gives: a chance
pattern is of no use to the recipient, and is just what tells members from other people.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints, Table
from pettk_plugins.synthesis.cart_growing import Grower, Tree
from pettk_plugins.synthesis.marginal import Marginal
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Sampler, as_table

_MOST_PREDICTORS = 32
_NUMBER_HALVINGS = 5
_CATEGORY_HALVINGS = 10
_PEOPLE_A_BIN = 12


@dataclass(frozen=True, eq=False)
class _Variable:
    """A column in bins, which are runs of a sorted pool of draws from its marginal."""

    pool: Floats
    starts: Ints
    """Where each bin starts in the pool, and last where the pool ends."""
    questions: list[tuple[int, int, int]]
    """Of bins `low` up to `high`, is it one from `middle` on? A question comes after the one that leads to it."""
    ordered: bool

    @classmethod
    def fit(cls, table: Table, j: int, rows: int, weighting: PersonWeights, rng: Generator) -> tuple["_Variable", Ints]:
        """The variable, with a pool that is ample for so many `rows`; and each real row's bin."""
        marginal, cells = Marginal.fit(table.columns[j], table.values[:, j], weighting, rng)
        pool = marginal.draw(2 * max(rows, len(table), 1000), rng)
        if ordered := table.columns[j].numeric:
            pool.sort()
            keys, real = np.fmin(pool, np.inf), np.fmin(cells, np.inf)
        else:
            commonest = np.argsort(-marginal.shares[:-1])
            place = np.argsort(commonest)
            drawn = np.bincount(np.searchsorted(marginal.kept, pool), minlength=len(place))[commonest]
            keys, pool = (
                np.repeat(np.arange(len(place), dtype=np.float64), drawn),
                np.repeat(marginal.kept[commonest], drawn),
            )
            real = place[np.searchsorted(marginal.kept, cells)]
        least = _PEOPLE_A_BIN * len(pool) / len(weighting) if marginal.rest else 0
        cuts = _halve(keys, 0, len(keys), _NUMBER_HALVINGS if marginal.rest else _CATEGORY_HALVINGS, least)
        starts = np.array([0, *sorted(middle for _, middle, _ in cuts), len(keys)])
        questions = [(low, middle, high) for low, middle, high in np.searchsorted(starts, cuts).reshape(-1, 3).tolist()]
        return cls(pool, starts, questions, ordered), np.searchsorted(keys[starts[1:-1]], real, side="right")

    def values(self, bins: Ints, rng: Generator) -> Floats:
        """A value from each of these bins. A bin's pool is used up before any of it is used again."""
        values = np.empty(len(bins))
        order = np.argsort(bins.astype(np.min_scalar_type(len(self.starts))), kind="stable")
        for code, (first, last) in enumerate(pairwise([0, *np.bincount(bins).cumsum().tolist()])):
            if first < last:
                shuffled = rng.permutation(self.pool[self.starts[code] : self.starts[code + 1]])
                values[order[first:last]] = shuffled.take(np.arange(last - first), mode="wrap")
        return values


def _halve(keys: Floats, low: int, high: int, depth: int, least: float) -> list[tuple[int, int, int]]:
    """Cuts of sorted `keys[low:high]` into halves, and of those in turn. Missing cells are cut off first."""
    if keys[low] == keys[high - 1]:
        return []
    if keys[high - 1] == np.inf:
        middle = int(np.searchsorted(keys, np.inf))
        return [(low, middle, high), *_halve(keys, low, middle, depth, least)]
    if not depth or high - low < 2 * least:
        return []
    centre = (low + high) // 2
    ends = (int(keys.searchsorted(keys[centre], side)) for side in ("left", "right"))
    middle = min((end for end in ends if low < end < high), key=lambda end: abs(end - centre))
    return [
        (low, middle, high),
        *_halve(keys, low, middle, depth - 1, least),
        *_halve(keys, middle, high, depth - 1, least),
    ]


@dataclass(frozen=True, eq=False)
class Chain(Sampler):
    """The label is one more variable, after the columns."""

    variables: tuple[_Variable, ...]
    trees: dict[int, list[Tree]]
    """By column, in the order in which they are drawn: a tree for each of its questions."""

    @classmethod
    def fit(cls, train: Table, rows: int, leaf_size: int, weighting: PersonWeights, rng: Generator) -> "Chain":
        label = len(train.columns)
        variables, codes = zip(*(_Variable.fit(train, j, rows, weighting, rng) for j in range(label)), strict=True)
        real = np.column_stack([*codes, train.labels]).astype(np.int32)
        sizes = np.array([*(len(variable.starts) - 1 for variable in variables), len(train.classes)])
        ordered = np.array([*(variable.ordered for variable in variables), False])
        likeness = _likeness(real, rng)
        lead = train.index(train.target) if train.task == "regression" else label
        # What says most about the target goes first, while the trees have little else to split on.
        order = np.argsort(-likeness[lead, :-1], kind="stable")
        trees: dict[int, list[Tree]] = {k: [] for k in order.tolist()}
        for position, k in enumerate(trees):
            earlier = order[:position]
            predictors = np.append(label, earlier[np.argsort(-likeness[k, earlier], kind="stable")[:_MOST_PREDICTORS]])
            grower = Grower(real, predictors, sizes, ordered, weighting, leaf_size)
            for low, middle, high in variables[k].questions:
                start, cut, end = variables[k].starts[[low, middle, high]]
                known = np.flatnonzero((low <= codes[k]) & (codes[k] < high))
                trees[k].append(grower.tree(codes[k] >= middle, known, otherwise=(end - cut) / (end - start)))
        return cls(variables, trees)

    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        made = np.zeros((len(self.variables) + 1, len(labels)), dtype=np.int32)
        made[-1] = labels
        for k, trees in self.trees.items():
            # A row stays in the first bin that is still open to it, until a yes moves it on.
            for (low, middle, _), tree in zip(self.variables[k].questions, trees, strict=True):
                asked = np.flatnonzero(made[k] == low)
                made[k, asked[rng.random(len(asked)) < tree.chances(made, asked)]] = middle
        values = [variable.values(bins, rng) for variable, bins in zip(self.variables, made[:-1], strict=True)]
        return as_table(like, np.column_stack(values), labels)


def _likeness(real: Ints, rng: Generator) -> Floats:
    """The size of the correlation between each two variables, on a sample of the rows."""
    sample = real[rng.permutation(len(real))[:5000]].astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-9
    return np.abs(sample.T @ sample)
