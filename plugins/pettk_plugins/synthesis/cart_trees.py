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
from pettk_plugins.synthesis.cart_additive import Additive, Asked, Corrector, normal_scores, regressors, shifted
from pettk_plugins.synthesis.cart_growing import Grower, Tree
from pettk_plugins.synthesis.marginal import Marginal
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Sampler, as_table

_MOST_PREDICTORS = 32
_NUMBER_HALVINGS = 5
_CATEGORY_HALVINGS = 10
_PEOPLE_A_BIN = 12
_CORRECTED_QUESTIONS = 6
"""Of a column of categories, so many questions get slopes: those that are asked of most rows."""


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

    @property
    def missing(self) -> bool:
        """Whether it is a number whose last bin holds missing cells, and is not its only one."""
        return self.ordered and len(self.starts) > 2 and bool(np.isnan(self.pool[-1]))

    def sharing(self) -> list[dict[int, float]]:
        """The groups of questions that share their slopes, with the multiple of those that each question gets.

        If a number's normal score moves, the log-odds of a halving move by that times the distance between its halves.
        """
        counts = np.diff(self.starts)
        if not self.ordered:
            asked = [self.starts[high] - self.starts[low] for low, _, high in self.questions]
            return [{int(at): 1.0} for at in np.argsort(np.negative(asked), kind="stable")[:_CORRECTED_QUESTIONS]]
        counts = counts[: len(counts) - self.missing]
        sums = np.append(0, np.cumsum(counts * normal_scores(counts)))
        halvings = {
            at: float(np.diff(np.diff(sums[list(ends)]) / np.diff(self.starts[list(ends)]))[0])
            for at, ends in enumerate(self.questions)
            if at or not self.missing
        }
        return [{0: 1.0}] * self.missing + [halvings] * bool(halvings)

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
    additive: dict[int, list[Additive]]
    """By column, what is added to the log-odds of its trees."""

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
        additive: dict[int, list[Additive]] = {k: [] for k in trees}
        by_variable, tables = np.ascontiguousarray(real.T), _regressors(variables, real, sizes, weighting)
        for position, k in enumerate(trees):
            earlier = order[:position]
            predictors = np.append(label, earlier[np.argsort(-likeness[k, earlier], kind="stable")[:_MOST_PREDICTORS]])
            grower, asked = Grower(real, predictors, sizes, ordered, weighting, leaf_size), []
            for low, middle, high in variables[k].questions:
                start, cut, end = variables[k].starts[[low, middle, high]]
                known = np.flatnonzero((low <= codes[k]) & (codes[k] < high))
                trees[k].append(grower.tree(codes[k] >= middle, known, otherwise=(end - cut) / (end - start)))
                asked.append(Asked(known, codes[k][known] >= middle, trees[k][-1]))
            corrector = Corrector(
                by_variable, {j: tables[j] for j in predictors.tolist()}, weighting, grower.strictness
            )
            for scales in variables[k].sharing():
                found, corrected = corrector.correct(asked, scales)
                additive[k] += [found] if found else []
                trees[k] = [corrected.get(at, tree) for at, tree in enumerate(trees[k])]
        return cls(variables, trees, additive)

    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        made = np.zeros((len(self.variables) + 1, len(labels)), dtype=np.int32)
        made[-1] = labels
        for k, trees in self.trees.items():
            sums = [(one.scales, one.sums(made)) for one in self.additive[k]]
            # A row stays in the first bin that is still open to it, until a yes moves it on.
            for at, ((low, middle, _), tree) in enumerate(zip(self.variables[k].questions, trees, strict=True)):
                asked = np.flatnonzero(made[k] == low)
                chances = tree.chances(made, asked)
                for scales, own in sums:
                    chances = shifted(chances, scales[at] * own[asked]) if at in scales else chances
                made[k, asked[rng.random(len(asked)) < chances]] = middle
        values = [variable.values(bins, rng) for variable, bins in zip(self.variables, made[:-1], strict=True)]
        return as_table(like, np.column_stack(values), labels)


def _regressors(variables: tuple[_Variable, ...], real: Ints, sizes: Ints, weighting: PersonWeights) -> list[Floats]:
    """Those of each variable, and last of the label."""
    people = [np.bincount(codes, weighting.mass, size) for codes, size in zip(real.T, sizes, strict=True)]
    tables = [
        regressors(np.diff(one.starts), own, ordered=one.ordered, missing=one.missing)
        for one, own in zip(variables, people, strict=False)
    ]
    return [*tables, regressors(people[-1], people[-1], ordered=False, missing=False)]


def _likeness(real: Ints, rng: Generator) -> Floats:
    """The size of the correlation between each two variables, on a sample of the rows."""
    sample = real[rng.permutation(len(real))[:5000]].astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-9
    return np.abs(sample.T @ sample)
