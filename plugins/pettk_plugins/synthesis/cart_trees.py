"""The chain of trees behind `synthetic:cart`.

A column's values are halved again and again into bins. Each halving is a yes-or-no question, which a tree on the
earlier columns answers with a probability. A tree splits only on evidence that chance seldom gives: a chance
pattern is of no use to the recipient, and is just what tells members from other people.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from pettk.api import Bools, Floats, Ints, Table
from pettk_plugins.synthesis.crowd import Crowd
from pettk_plugins.synthesis.marginal import Marginal

_MOST_PREDICTORS = 32
_MOST_DEPTH = 32
_NUMBER_HALVINGS = 5
_CATEGORY_HALVINGS = 10
_PEOPLE_A_BIN = 12
_EVIDENCE = 2.0
"""The likelihood-ratio statistic that a split needs, beyond a price of twice the logarithm of the choices."""


@dataclass(frozen=True, eq=False)
class _Variable:
    """A column in bins, which are runs of a sorted pool of draws from its marginal."""

    codes: Ints
    """Each real row's bin."""
    pool: Floats
    starts: Ints
    """Where each bin starts in the pool, and last where the pool ends."""
    questions: list[tuple[int, int, int]]
    """Of bins `low` up to `high`, is it one from `middle` on? A question comes after the one that leads to it."""
    ordered: bool

    @classmethod
    def fit(cls, table: Table, j: int, rows: int, crowd: Crowd, rng: Generator) -> "_Variable":
        marginal, cells = Marginal.fit(table.columns[j], table.values[:, j], crowd, rng)
        pool = marginal.draw(2 * max(rows, len(table), 1000), rng)
        keys, real = np.nan_to_num(pool, nan=np.inf), np.nan_to_num(cells, nan=np.inf)
        if not (ordered := table.columns[j].numeric):
            by_share = np.argsort(np.argsort(-marginal.shares[:-1])).astype(np.float64)
            keys, real = (by_share[np.searchsorted(marginal.kept, part)] for part in (pool, cells))
        order = np.argsort(keys)
        keys = keys[order]
        least = _PEOPLE_A_BIN * len(pool) / len(crowd) if marginal.rest else 0
        cuts = _halve(keys, 0, len(keys), _NUMBER_HALVINGS if marginal.rest else _CATEGORY_HALVINGS, least)
        starts = np.array([0, *sorted(middle for _, middle, _ in cuts), len(keys)])
        questions = [(low, middle, high) for low, middle, high in np.searchsorted(starts, cuts).reshape(-1, 3).tolist()]
        return cls(np.searchsorted(keys[starts[1:-1]], real, side="right"), pool[order], starts, questions, ordered)

    def values(self, bins: Ints, rng: Generator) -> Floats:
        """A value from each of these bins. A bin's pool is used up before any of it is used again."""
        values = np.empty(len(bins))
        for code in np.unique(bins):
            rows = np.flatnonzero(bins == code)
            values[rows] = np.resize(rng.permutation(self.pool[self.starts[code] : self.starts[code + 1]]), len(rows))
        return values


def _halve(keys: Floats, low: int, high: int, depth: int, least: float) -> list[tuple[int, int, int]]:
    """Cuts of sorted `keys[low:high]` into halves, and of those in turn. Missing cells are cut off first."""
    if keys[low] == keys[high - 1]:
        return []
    if np.isinf(keys[high - 1]):
        middle = int(np.searchsorted(keys, np.inf))
        return [(low, middle, high), *_halve(keys, low, middle, depth, least)]
    centre = (low + high) // 2
    ends = (int(np.searchsorted(keys, keys[centre], side)) for side in ("left", "right"))
    middle = min((end for end in ends if low < end < high), key=lambda end: abs(end - centre))
    if not depth or high - low < 2 * least:
        return []
    return [
        (low, middle, high),
        *_halve(keys, low, middle, depth - 1, least),
        *_halve(keys, middle, high, depth - 1, least),
    ]


def draw_rows(train: Table, labels: Ints, leaf_size: int, crowd: Crowd, rng: Generator) -> Floats:
    """A row for each label."""
    variables = [_Variable.fit(train, j, len(labels), crowd, rng) for j in range(len(train.columns))]
    real = np.column_stack([*(variable.codes for variable in variables), train.labels]).astype(np.int32)
    sizes = np.array([*(len(variable.starts) - 1 for variable in variables), len(train.classes)])
    ordered = np.array([*(variable.ordered for variable in variables), False])
    made = np.zeros((len(labels), real.shape[1]), dtype=np.int32)
    made[:, -1] = labels
    likeness = _likeness(real, rng)
    lead = train.index(train.target) if train.task == "regression" else -1
    # What says most about the target goes first, while the trees have little else to split on.
    order = np.argsort(-likeness[lead, :-1], kind="stable")
    for position, k in enumerate(order):
        earlier = order[:position]
        predictors = [-1, *earlier[np.argsort(-likeness[k, earlier], kind="stable")[:_MOST_PREDICTORS]]]
        trees = _Trees(
            real[:, predictors], made[:, predictors], sizes[predictors], ordered[predictors], crowd, leaf_size
        )
        for low, middle, high in variables[k].questions:
            known, asked = np.flatnonzero((low <= real[:, k]) & (real[:, k] < high)), np.flatnonzero(made[:, k] == low)
            start, cut, end = variables[k].starts[[low, middle, high]]
            chances = trees.chances(real[:, k] >= middle, known, asked) if len(known) else (end - cut) / (end - start)
            made[asked[rng.random(len(asked)) < chances], k] = middle
    return np.column_stack([variable.values(made[:, k], rng) for k, variable in enumerate(variables)])


def _likeness(real: Ints, rng: Generator) -> Floats:
    """The size of the correlation between each two variables, on a sample of the rows."""
    sample = real[rng.permutation(len(real))[:5000]].astype(np.float32)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-9
    return np.abs(sample.T @ sample)


class _Trees:
    """Classification trees on one set of binned predictors, of which the first is the label.

    The predictors' bins are numbered in one sequence, so that one count serves every split of a node.
    """

    def __init__(self, real: Ints, made: Ints, sizes: Ints, ordered: Bools, crowd: Crowd, leaf_size: int) -> None:
        starts = np.cumsum(sizes) - sizes
        self._real, self._made = real + starts, made + starts
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._starts, self._ordered = starts[self._owners], ordered[self._owners]
        self._weights, self._mass, self._leaf_size = crowd.weights, crowd.mass, leaf_size
        self._one_row_each = len(crowd) == len(real)
        # Among many people, a chance split says less of any one of them.
        self._strictness = crowd.smoothing**0.5 * np.clip((500 / len(crowd)) ** 0.15, 0.65, 1)
        self._price_of_predictor = np.where(self._owners, 2 * np.log(len(sizes)), 0)

    def chances(self, answers: Bools, known: Ints, asked: Ints) -> Floats:
        """The chance of a yes for each `asked` made row, from a tree grown on the `known` real rows' answers."""
        chances = np.empty(len(asked))
        nodes = [(known, np.arange(len(asked)), 0)]
        while nodes:
            rows, places, depth = nodes.pop()
            if not len(places):
                continue
            split = self._split(rows, answers[rows]) if depth < _MOST_DEPTH else None
            if split is None:
                chances[places] = self._weights[rows] @ answers[rows] / self._weights[rows].sum()
                continue
            predictor, goes_left = split
            real, made = goes_left[self._real[rows, predictor]], goes_left[self._made[asked[places], predictor]]
            nodes += [(rows[real], places[made], depth + 1), (rows[~real], places[~made], depth + 1)]
        return chances

    def _split(self, rows: Ints, answers: Bools) -> tuple[int, Bools] | None:
        """The predictor and the bins that go left in the best split, if its evidence is enough. Counts are people."""
        mass = self._mass[rows]
        everyone, all_yes = mass.sum(), mass @ answers
        if everyone < 2 * self._leaf_size or answers.all() or not answers.any():
            return None
        weights = None if self._one_row_each else np.repeat(mass, self._real.shape[1])
        cells = (2 * self._real[rows] + answers[:, None]).ravel()
        no, yes = np.bincount(cells, weights, 2 * len(self._owners)).reshape(-1, 2).T
        people = no + yes
        # Categories are lined up by their rate (Breiman et al. 1984), but one of few people is not placed by theirs.
        placed = people >= self._leaf_size
        rates = np.where(placed, yes / np.maximum(people, 1), all_yes / everyone)
        order = np.lexsort((np.where(self._ordered, 0, rates), self._owners))
        left, left_yes, left_bins = (self._running(part[order]) for part in (people, yes, placed))
        bins = np.bincount(self._owners, placed)[self._owners]
        gain = _fit(left_yes, left) + _fit(all_yes - left_yes, everyone - left) - _fit(all_yes, everyone)
        subsets = gammaln(bins + 1) - gammaln(left_bins + 1) - gammaln(bins - left_bins + 1)
        price = self._price_of_predictor + 2 * np.where(self._ordered, np.log(np.maximum(bins - 1, 1)), subsets)
        evidence = 2 * gain - self._strictness * (_EVIDENCE + price)
        allowed = (np.minimum(left, everyone - left) >= self._leaf_size - 1e-6) & (people[order] > 0)
        best = np.where(allowed, evidence, 0).argmax()
        if not allowed[best] or evidence[best] <= 0:
            return None
        goes_left = np.zeros(len(order), dtype=bool)
        goes_left[order[self._starts[best] : best + 1]] = True
        return self._owners[best], goes_left

    def _running(self, counts: Floats | Ints | Bools) -> Floats:
        """Running totals that start again with each predictor."""
        totals = np.cumsum(counts, dtype=np.float64)
        return totals - (totals - counts)[self._starts]


def _fit(yes: Floats, people: Floats) -> Floats:
    """The binomial log-likelihood at its maximum."""
    yes, no = np.maximum(yes, 0), np.maximum(people - yes, 0)
    return xlogy(yes, yes) + xlogy(no, no) - xlogy(yes + no, yes + no)
