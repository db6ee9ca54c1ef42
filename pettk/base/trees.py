"""Decision trees on samples of a matrix's rows, and their mean: a random forest, for any plugin that needs one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Floats, Ints
from pettk.base.compiled import compiled
from pettk.base.growing import LEAF, Grower, Tree
from pettk.base.portable import Graph

_AT_ONCE = 512
"""How many rows go down a tree together."""


@dataclass(frozen=True, eq=False)
class Trees:
    """A random forest on a matrix of finite features. It predicts rows x classes, or in a regression rows x 1."""

    _trees: list[Tree]
    _weights: Floats
    _bias: Floats

    @classmethod
    def grow(
        cls,
        features: Floats,
        truth: Floats | Ints,
        samples: Iterable[Ints],
        rng: Generator,
        *,
        classes: int | None,
        tried: int,
        depth: int | None = None,
        leaf: int = 1,
    ) -> Self:
        """A tree for each sample, which says how often each row is drawn. `classes` is None in a regression.

        Each split is the best on `tried` random features, and leaves `leaf` drawn rows on either side.
        """
        outputs, amounts, weights, bias = _amounts(truth) if classes is None else _indicators(truth, classes)
        grower = Grower(np.asarray(features, dtype=np.float32), outputs, amounts, len(weights))
        return cls([grower.grow(sample, rng, tried=tried, depth=depth, leaf=leaf) for sample in samples], weights, bias)

    def predict(self, features: Floats) -> Floats:
        """The mean of the trees."""
        return self._mean(self._trees, features)

    def each(self, features: Floats) -> Iterator[Floats]:
        """Each tree's own prediction, in the order of the samples."""
        return (self._mean([tree], features) for tree in self._trees)

    def onnx(self, graph: Graph, features: str) -> str:
        """Add `predict` to the graph."""
        parts = [_onnx_attributes(tree, number) for number, tree in enumerate(self._trees)]
        means = graph.op(
            "TreeEnsembleRegressor",
            graph.cast(features, np.float32),
            domain="ai.onnx.ml",
            n_targets=len(self._weights),
            aggregate_function="AVERAGE",
            **{name: np.concatenate([part[name] for part in parts]).tolist() for name in parts[0]},
        )
        return graph.affine(graph.cast(means, np.float64), self._weights, self._bias)

    def _mean(self, trees: list[Tree], features: Floats) -> Floats:
        features = np.ascontiguousarray(features, dtype=np.float32)
        total, room = np.zeros((len(features), len(self._weights))), np.empty((2, _AT_ONCE), dtype=np.uint32)
        for tree in trees:
            _add_leaves(features, tree.features, tree.cuts, tree.children, tree.values, total, room)
        return total / len(trees) @ self._weights + self._bias


def _amounts(truth: Floats | Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """Standardised, since a sum of squares loses a small variance beside a large mean."""
    numbers = truth.astype(np.float64)
    centre, scale = numbers.mean(keepdims=True), numbers.std() or 1.0
    return np.zeros(len(truth), dtype=np.int64), (numbers - centre) / scale, np.array([[scale]]), centre


def _indicators(truth: Floats | Ints, classes: int) -> tuple[Ints, Floats, Floats, Floats]:
    """One for each class, or of two classes only the second's."""
    labels, every = truth.astype(np.int64), np.eye(classes)
    if classes == 2:
        return np.zeros_like(labels), labels.astype(np.float64), np.array([[-1.0, 1.0]]), every[0]
    return labels, np.ones(len(labels)), every, np.zeros(classes)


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
