"""A random forest: trees on bootstrap samples, and their mean.

It follows scikit-learn's defaults and gives the same results in all but the random draws. A comparison fits a hundred
forests, and scikit-learn's own would be its largest cost.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Graph, Table, Trees


@dataclass(frozen=True, eq=False)
class Bagged:
    """The predictor."""

    encoder: Encoder
    trees: Trees

    def __call__(self, rows: Table) -> Floats:
        return self.trees.predict(self.encoder.transform(rows))

    def onnx(self, graph: Graph) -> str:
        return self.trees.onnx(graph, self.encoder.onnx(graph))


def grow(table: Table, rng: Generator, *, trees: int, depth: int | None, leaf: int) -> Bagged:
    """A regression tries every feature at each split, and a classification the square root of their number."""
    encoder, rows = Encoder.fit(table), len(table)
    classes, tried = (
        (None, encoder.width) if table.task == "regression" else (len(table.classes), int(encoder.width**0.5))
    )
    samples = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(trees))
    features = encoder.transform(table)
    return Bagged(
        encoder, Trees.grow(features, table.truth, samples, rng, classes=classes, tried=tried, depth=depth, leaf=leaf)
    )
