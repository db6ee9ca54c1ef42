"""A random forest: trees on bootstrap samples, and their mean.

It follows scikit-learn's defaults and gives the same results in all but the random draws. A comparison fits a hundred
forests, and scikit-learn's own would be its largest cost.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Graph, Ints, Table, compiled
from pettk_plugins.classifiers.growing import LEAF, Grower, Tree

_AT_ONCE = 512
"""How many rows go down a tree together."""


@dataclass(frozen=True, eq=False)
class Bagged:
    """The predictor: the mean of the trees, times `weights`, plus `bias`."""

    encoder: Encoder
    trees: list[Tree]
    weights: Floats
    bias: Floats

    def __call__(self, rows: Table) -> Floats:
        features = self.encoder.transform(rows)
        total, room = np.zeros((len(rows), len(self.weights))), np.empty((2, _AT_ONCE), dtype=np.uint32)
        for tree in self.trees:
            _add_leaves(features, tree.features, tree.cuts, tree.children, tree.values, total, room)
        return total / len(self.trees) @ self.weights + self.bias

    def onnx(self, graph: Graph) -> str:
        parts = [_onnx_attributes(tree, number) for number, tree in enumerate(self.trees)]
        means = graph.op(
            "TreeEnsembleRegressor",
            graph.cast(self.encoder.onnx(graph), np.float32),
            domain="ai.onnx.ml",
            n_targets=len(self.weights),
            aggregate_function="AVERAGE",
            **{name: np.concatenate([part[name] for part in parts]).tolist() for name in parts[0]},
        )
        return graph.affine(graph.cast(means, np.float64), self.weights, self.bias)


def grow(table: Table, rng: Generator, *, trees: int, depth: int | None, leaf: int) -> Bagged:
    """A regression tries every feature at each split, and a classification the square root of their number."""
    encoder, rows = Encoder.fit(table), len(table)
    outputs, amounts, weights, bias = _amounts(table) if table.task == "regression" else _indicators(table)
    grower = Grower(encoder.transform(table), outputs, amounts, len(weights))
    tried = encoder.width if table.task == "regression" else int(encoder.width**0.5)
    samples = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(trees))
    grown = [grower.grow(sample, rng, tried=tried, depth=depth, leaf=leaf) for sample in samples]
    return Bagged(encoder, grown, weights, bias)


def _amounts(table: Table) -> tuple[Ints, Floats, Floats, Floats]:
    """Standardised, since a sum of squares loses a small variance beside a large mean."""
    truth = table.truth.astype(np.float64)
    centre, scale = truth.mean(keepdims=True), truth.std() or 1.0
    return np.zeros_like(table.labels), (truth - centre) / scale, np.array([[scale]]), centre


def _indicators(table: Table) -> tuple[Ints, Floats, Floats, Floats]:
    """One for each class, or of two classes only the second's."""
    every = np.eye(len(table.classes))
    if len(every) == 2:
        return np.zeros_like(table.labels), table.labels.astype(np.float64), np.array([[-1.0, 1.0]]), every[0]
    return table.labels, np.ones(len(table)), every, np.zeros(len(every))


@compiled(reads="float32[:,:] int32[:] float32[:] int32[:] float64[:,:]", writes="float64[:,:] uint32[:,:]")
def _add_leaves(
    rows: Floats, features: Ints, cuts: Floats, children: Ints, values: Floats, total: Floats, room: Ints
) -> None:
    """Add each row's leaf to `total`. Many rows take a step at a time, so the processor need not guess their ways."""
    going, nodes = room[0], room[1]
    for start in range(0, len(rows), _AT_ONCE):
        block = rows[start : start + _AT_ONCE]
        for row in range(len(block)):
            going[row], nodes[row] = row, 0
        count = len(block) * (features[0] != LEAF)
        while count:
            still = np.uint32(0)
            for place in range(count):
                one = going[place]
                node = nodes[one]
                node = np.uint32(children[node] + (block[one, np.uint32(features[node])] > cuts[node]))
                going[still], nodes[one] = one, node
                still = np.uint32(still + (features[node] != LEAF))
            count = still
        for row in range(len(block)):
            for output in range(total.shape[1]):
                total[start + row, output] += values[children[nodes[row]], output]


def _onnx_attributes(tree: Tree, number: int) -> dict[str, Ints | Floats]:
    splits, leaves = tree.features != LEAF, np.flatnonzero(tree.features == LEAF)
    outputs = tree.values.shape[1]
    return {
        "nodes_treeids": np.full(len(splits), number),
        "nodes_nodeids": np.arange(len(splits)),
        "nodes_modes": np.where(splits, "BRANCH_LEQ", "LEAF"),
        "nodes_featureids": tree.features * splits,
        "nodes_values": tree.cuts,
        "nodes_truenodeids": tree.children * splits,
        "nodes_falsenodeids": (tree.children + 1) * splits,
        "target_treeids": np.full(tree.values.size, number),
        "target_nodeids": np.repeat(leaves, outputs),
        "target_ids": np.tile(np.arange(outputs), len(leaves)),
        "target_weights": tree.values[tree.children[leaves]].ravel(),
    }
