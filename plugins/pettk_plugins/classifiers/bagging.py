"""A random forest grown tree by tree, without the checks that scikit-learn's repeats for each tree.

On a small table those checks take most of the time. A classifier's trees are regression trees on 0/1 indicators of the
classes: their squared error is proportional to the Gini impurity, so they make the same splits, and their leaves hold
the class shares.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Graph, Table

MOST_CLASSES = 6
"""Indicators cost time for each class. With more than this, scikit-learn's own forest is faster."""
_FEW_CELLS = 4000


@dataclass(frozen=True, eq=False)
class Bagged:
    """The predictor: the mean of the trees, times `weights`, plus `bias`."""

    encoder: Encoder
    trees: list[Any]
    weights: Floats
    bias: Floats

    def __call__(self, rows: Table) -> Floats:
        features = self.encoder.transform(rows)
        total = np.zeros((len(rows), len(self.weights)))
        for tree in self.trees:
            total += tree.tree_.value[:, :, 0].take(tree.tree_.apply(features), axis=0)
        return total / len(self.trees) @ self.weights + self.bias

    def onnx(self, graph: Graph) -> str:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(len(self.trees))
        forest.estimators_, forest.n_features_in_, forest.n_outputs_ = self.trees, self.encoder.width, len(self.weights)
        means = graph.op("Reshape", graph.estimator(forest, self.encoder.onnx(graph)), [-1, len(self.weights)])
        return graph.affine(means, self.weights, self.bias)


def grow(table: Table, rng: Generator, *, trees: int, depth: int | None, leaf: int) -> Bagged:
    """As scikit-learn's defaults: a bootstrap sample for each tree, and for a class √features tried at each split."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    encoder = Encoder.fit(table)
    features = encoder.transform(table)
    rows, width = features.shape
    targets, weights, bias = _amounts(table) if table.task == "regression" else _indicators(table)
    tried = width if table.task == "regression" else int(width**0.5)
    # Checking weights costs more than growing a small tree. Repeated rows do as well, unless leaves count them.
    repeat = leaf == 1 and rows * tried <= _FEW_CELLS
    state, grown = np.random.RandomState(rng.integers(2**31)), []
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for _ in range(trees):
            drawn = rng.integers(rows, size=rows)
            sample = (
                (features[drawn], targets[drawn]) if repeat else (features, targets, np.bincount(drawn, minlength=rows))
            )
            tree = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf, max_features=tried, random_state=state)
            grown.append(tree.fit(*sample, check_input=False))
    return Bagged(encoder, grown, weights, bias)


def _amounts(table: Table) -> tuple[Floats, Floats, Floats]:
    """Standardised, since a tree takes a variance under 1e-16 for none, and loses a small one beside a large mean."""
    truth = table.truth.astype(np.float64)[:, None]
    centre, scale = truth.mean(axis=0), truth.std() or 1.0
    return (truth - centre) / scale, np.array([[scale]]), centre


def _indicators(table: Table) -> tuple[Floats, Floats, Floats]:
    """One for each class, or of two classes only the second's."""
    every = np.eye(len(table.classes))
    if len(every) == 2:
        return every[table.labels, 1:], np.array([[-1.0, 1.0]]), every[0]
    return every[table.labels], every, np.zeros(len(every))
