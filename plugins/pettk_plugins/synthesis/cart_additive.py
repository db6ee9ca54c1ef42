"""The additive effects that a column's trees have pruned away.

A tree must find a modest effect anew in each node of each question, and so finds it in none. Here one slope for each
earlier column serves all the leaves and all the halvings of a number, so that the evidence of all rows adds up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit, ndtri

from pettk.api import Bools, Floats, Ints
from pettk_plugins.synthesis.cart_growing import Tree
from pettk_plugins.synthesis.person_weights import PersonWeights

_MOST_LEVELS = 6
_FEWEST_PEOPLE = 20
"""Behind a level that gets a slope."""
_MOST_SLOPES = 12
_LEAST_GAIN = 2.0
"""The score statistic that a slope needs, beyond a price of twice the logarithm of the choices."""
_STEPS = 3
_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Additive:
    """What is added to the log-odds of some of a column's questions."""

    scales: dict[int, float]
    """By question, the multiple of the sum that it gets."""
    effects: dict[int, Floats]
    """By earlier variable, what each of its bins adds to the sum."""

    def sums(self, made: Ints) -> Floats:
        """`made` is variables x rows."""
        return np.sum([effect[made[variable]] for variable, effect in self.effects.items()], axis=0)


def shifted(chances: Floats, shifts: Floats) -> Floats:
    """A chance of 0 or 1 stays, so what a tree rules out is still ruled out."""
    return expit(logit(chances) + shifts)


def normal_scores(counts: Ints | Floats) -> Floats:
    """Of the middle of each of these consecutive bins."""
    return ndtri((np.cumsum(counts) - counts / 2) / counts.sum())


def regressors(counts: Ints | Floats, people: Ints | Floats, *, ordered: bool, missing: bool) -> Floats:
    """Regressors x bins: a number's normal score and whether it is `missing`, or whether a common level is held."""
    if ordered:
        scores = np.append(normal_scores(counts[: len(counts) - missing]), [0.0] * missing)
        gap = np.arange(len(counts)) == len(counts) - 1
        return np.array([scores, gap] if missing and people[-1] >= _FEWEST_PEOPLE else [scores])
    common = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_LEVELS]
    enough = (people[common] >= _FEWEST_PEOPLE) & (people.sum() - people[common] >= _FEWEST_PEOPLE)
    return (common[enough, None] == np.arange(len(counts))).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Asked:
    """One question's real rows."""

    rows: Ints
    answers: Bools
    tree: Tree


class Corrector:
    """Fits slopes on one column's predictors, beside an intercept for each leaf."""

    def __init__(self, real: Ints, tables: dict[int, Floats], weighting: PersonWeights, strictness: float) -> None:
        """`real` is variables x rows, and `tables` has the `regressors` of each predictor."""
        self._real, self._weighting = real, weighting
        self._tables = [(variable, row) for variable, table in tables.items() for row in table]
        self._x = np.vstack([table.take(real[variable], axis=1) for variable, table in tables.items()]).T.copy()
        self._needed = strictness * (_LEAST_GAIN + 2 * math.log(max(len(self._tables), 3)))

    def correct(self, asked: Sequence[Asked], scales: dict[int, float]) -> tuple[Additive | None, dict[int, Tree]]:
        """The slopes that the questions in `scales` share, if any is clear; and their trees with new leaves."""
        parts = [asked[question] for question in scales]
        firsts = np.cumsum([0, *(len(one.tree.rates) for one in parts)])
        rows, answers = np.concatenate([one.rows for one in parts]), np.concatenate([one.answers for one in parts])
        if not self._tables or not len(rows):
            return None, {}
        leaves = np.concatenate(
            [at + one.tree.leaves(self._real, one.rows) for at, one in zip(firsts, parts, strict=False)]
        )
        scale = np.repeat(list(scales.values()), [len(one.rows) for one in parts])
        size = int(firsts[-1])

        def newton(x: Floats, weights: Floats, chances: Floats) -> tuple[Floats, Floats, Floats]:
            """The score and the information of the slopes, and each leaf's mean of the regressors."""
            variances, residuals = weights * chances * (1 - chances), weights * (answers - chances)
            totals = np.bincount(leaves, variances, size) + 1e-9
            sums = csr_array((scale * variances, (leaves, rows)), shape=(size, len(x))) @ x
            means = sums / totals[:, None]
            score = np.bincount(rows, scale * residuals, len(x)) @ x - np.bincount(leaves, residuals, size) @ means
            information = (x.T * np.bincount(rows, scale**2 * variances, len(x))) @ x - sums.T @ means
            return score, information + _RIDGE * np.eye(len(score)), means

        mass, weights = self._weighting.mass[rows], self._weighting.weights[rows]
        plain = np.bincount(leaves, mass * answers, size) / (np.bincount(leaves, mass, size) + 1e-300)
        if not (chosen := selected(*newton(self._x, mass, plain[leaves])[:2], self._needed)):
            return None, {}
        x, slopes = self._x[:, chosen], np.zeros(len(chosen))
        intercepts = logit(np.concatenate([one.tree.rates for one in parts]).clip(0, 1))
        for step in range(_STEPS + 2):
            chances = expit(intercepts[leaves] + scale * (x @ slopes)[rows])
            gaps = np.bincount(leaves, weights * (answers - chances), size)
            intercepts += (gaps / (np.bincount(leaves, weights * chances * (1 - chances), size) + 1e-6)).clip(-2, 2)
            if step < _STEPS:
                score, information, means = newton(x, weights, chances)
                change = np.linalg.solve(information, score - _RIDGE * slopes)
                slopes, intercepts = slopes + change, intercepts - means @ change
        effects: dict[int, Floats] = {}
        for (variable, table), slope in zip((self._tables[at] for at in chosen), slopes, strict=True):
            effects[variable] = effects.get(variable, 0) + slope * table
        rates = np.split(expit(intercepts), firsts[1:-1])
        trees = {
            question: replace(asked[question].tree, rates=own) for question, own in zip(scales, rates, strict=True)
        }
        return Additive(scales, effects), trees


def selected(score: Floats, information: Floats, needed: float) -> list[int]:
    """Forward selection by the score test."""
    chosen: list[int] = []
    while len(chosen) < _MOST_SLOPES:
        merit = score**2 / np.maximum(information.diagonal(), _RIDGE)
        if merit[best := int(merit.argmax())] <= needed:
            break
        chosen.append(best)
        shares = information[best] / information[best, best]
        score, information = score - shares * score[best], information - np.outer(shares, information[best])
    return chosen
