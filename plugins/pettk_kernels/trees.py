"""Decision trees on samples of a matrix's rows, and their mean: a random forest, for any plugin that needs one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from pettk.base import Floats, Ints, TargetScale
from pettk_kernels.graph import Graph
from pettk_kernels.growing import LEAF, Grower, Tree

_CACHED = 2_000_000
"""About the most values that stay in a processor's cache."""


@dataclass(frozen=True, eq=False)
class Trees:
    """A random forest on a matrix of finite features. It predicts rows x classes, or in a regression rows x 1."""

    _trees: list[Tree]
    _width: int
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
        features = np.asarray(features, dtype=np.float32)
        if not 0 < len(truth) == len(features) or not (np.isfinite(features).all() and np.isfinite(truth).all()):
            raise ValueError("trees need at least one row, a truth for each row, and finite numbers throughout")
        if classes is not None and not 0 <= truth.min() <= truth.max() < classes:
            raise ValueError(f"the labels must lie between 0 and {classes - 1}")
        outputs, amounts, weights, bias = _amounts(truth) if classes is None else _indicators(truth, classes)
        order = _alike_together(features)
        grower = Grower(features[order], outputs[order], amounts[order], len(weights), max(leaf, 1))
        trees = [grower.grow(np.asarray(sample)[order], rng, tried=tried, depth=depth) for sample in samples]
        return cls(trees, features.shape[1], weights, bias)

    def predict(self, features: Floats) -> Floats:
        """The mean of the trees."""
        return next(self._means([self._trees], features))

    def each(self, features: Floats) -> Iterator[Floats]:
        """Each tree's own prediction, in the order of the samples."""
        return self._means(([tree] for tree in self._trees), features)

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

    def _means(self, groups: Iterable[list[Tree]], features: Floats) -> Iterator[Floats]:
        if features.shape[1:] != (self._width,):
            raise ValueError(
                f"the trees were grown on {self._width} features, and these have the shape {features.shape}"
            )
        order = _alike_together(features)
        columns = np.ascontiguousarray(features[order].T, dtype=np.float32)
        for trees in groups:
            total = np.zeros((len(features), len(self._weights)))
            for tree in trees:
                tree.add_to(total, columns)
            total[order] = total.copy()
            yield total / len(trees) @ self._weights + self._bias


def _alike_together(features: Floats) -> Ints | slice:
    """An order of a large matrix's rows in which those of one node lie near each other in memory."""
    if features.size <= _CACHED:
        return slice(None)
    above = features > features.mean(axis=0)
    evenest = np.argsort(np.abs(above.mean(axis=0) - 0.5))[:64]
    return np.lexsort(np.packbits(above.take(evenest, axis=1), axis=1).T[::-1])


def _amounts(truth: Floats | Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """Roughly standardised, since a sum of squares loses a small variance beside a large mean."""
    numbers = truth.astype(np.float64)
    target = TargetScale.of(numbers)
    centre, scale = np.array([target.centre]), target.scale or 1.0
    return np.zeros(len(truth), dtype=np.int64), (numbers - centre) / scale, np.array([[scale]]), centre


def _indicators(truth: Floats | Ints, classes: int) -> tuple[Ints, Floats, Floats, Floats]:
    """One for each class, or of two classes only the second's."""
    labels, every = truth.astype(np.int64), np.eye(classes)
    if classes == 2:
        return np.zeros_like(labels), labels.astype(np.float64), np.array([[-1.0, 1.0]]), every[0]
    return labels, np.ones(len(labels)), every, np.zeros(classes)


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
