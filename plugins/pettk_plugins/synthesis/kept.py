"""ACTGAN as it is handed over: plain arrays, which hold no more of the real rows than its samples show."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from pettk.api import Floats, Ints, Table
from pettk_plugins.synthesis.layout import Coding, decode
from pettk_plugins.synthesis.synthesizer import Sampler, as_table

_TREES, _LEAF = 16, 8


@dataclass(frozen=True, eq=False)
class Perceptron(Sampler):
    """A generator whose inputs are noise and the label, and whose outputs are numbers and then logits."""

    layers: tuple[tuple[Floats, Floats], ...]
    """Weights and biases, with a leaky ReLU between each two."""
    slope: float
    classes: int
    levels: int
    limit: float
    codings: tuple[Coding, ...]

    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        noise = rng.normal(size=(len(labels), len(self.layers[0][0]) - self.classes))
        outputs = np.hstack([noise, np.eye(self.classes)[labels]])
        for at, (weights, biases) in enumerate(self.layers):
            outputs = (np.maximum(outputs, self.slope * outputs) if at else outputs) @ weights + biases
        numbers, logits = np.split(outputs, [outputs.shape[1] - self.levels], axis=1)
        scores = logits.clip(-self.limit, self.limit) + rng.gumbel(size=logits.shape)
        return as_table(like, decode(self.codings, numbers, scores, rng), labels)


def without_outer_knots(coding: Coding) -> Coding:
    """Its curve cut off where draws end, since the knots beyond are means of the most extreme people."""
    if (rest := coding.marginal.rest) is None:
        return coding
    low, high = ndtri(rest.ends)
    scores = np.array([low, *rest.scores[(low < rest.scores) & (rest.scores < high)], high])
    rest = replace(rest, scores=scores, knots=np.interp(scores, rest.scores, rest.knots))
    return replace(coding, marginal=replace(coding.marginal, rest=rest))


@dataclass(frozen=True, eq=False)
class Student:
    """A label model's logits, learnt again from made rows alone. Its own forest cuts between real people's values."""

    slopes: Floats
    intercepts: Floats
    trees: tuple[tuple[Ints, Floats, Ints, Floats], ...]
    """For each node: its feature, its cut, its two children (-1 at a leaf), and what it adds to the logits."""

    @classmethod
    def fit(cls, features: Floats, logits: Floats, rng: Generator) -> "Student":
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.linear_model import Ridge

        line = Ridge().fit(features.astype(np.float64), logits)
        forest = RandomForestRegressor(
            _TREES, min_samples_leaf=_LEAF, max_features=1 / 3, random_state=int(rng.integers(2**32))
        ).fit(features, logits - line.predict(features))
        grown = [one.tree_ for one in forest.estimators_]
        trees = [
            (tree.feature.clip(0), tree.threshold, np.c_[tree.children_left, tree.children_right], tree.value[..., 0])
            for tree in grown
        ]
        return cls(line.coef_.T, line.intercept_, tuple(trees))

    def logits(self, features: Floats) -> Floats:
        total = features @ self.slopes + self.intercepts
        for columns, cuts, children, values in self.trees:
            nodes = np.zeros(len(features), dtype=np.int64)
            while len(rows := np.flatnonzero(children[nodes].min(axis=1) > nodes)):
                at = nodes[rows]
                nodes[rows] = children[at, (features[rows, columns[at]] > cuts[at]).astype(np.int64)]
            total += values[nodes] / len(self.trees)
        return total
