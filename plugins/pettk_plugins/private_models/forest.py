"""A forest of random trees whose leaves choose their labels privately."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Graph, Ints, Predictor, Table, param
from pettk_kernels.exact import falls_within, scale_for
from pettk_plugins.private_models.learner import PrivateLearner

# A tree gains little from more ε than this, so the rest is better spent on showing each row to more trees.
_TREE_EPSILON = 2.0


@dataclass(frozen=True, kw_only=True)
class PrivateForest(PrivateLearner):
    """Random trees whose leaves pick a label by an exponential mechanism (Fletcher and Islam 2017).

    Splits are drawn within the columns' bounds without looking at a row, so some loss remains at any ε. Below ε = 4
    each row goes to one tree; above, to several, which share ε. This is DPM2 of Selvarathnam et al. 2023.
    """

    name = "dp:forest"
    title = "a private random forest"
    tag = "forest"
    default_model = "forest"
    exact = True

    trees: int = param(16, "The number of trees.", at_least=1, at_most=1000)
    depth: int | None = param(
        None, "The depth of each tree. By default it follows the rows that a tree sees.", at_least=1, at_most=16
    )

    def shows_count(self) -> bool:
        return self.depth is None

    def learn(self, table: Table, rng: Generator) -> Predictor:
        encoder = Encoder.from_domain(table.features.columns)
        rows, classes = encoder.transform(table), len(table.classes)
        people, owners = np.unique(table.persons, return_inverse=True)
        row_epsilon = self.epsilon / self.most_rows(table)
        copies = min(max(int(row_epsilon / _TREE_EPSILON), 1), self.trees)
        depth = self.depth or _depth(len(people) * copies / self.trees)
        # The model shows its cuts, so they come from a stream that says nothing of the one that draws the noise.
        public = np.random.default_rng(int.from_bytes(hashlib.sha256(rng.bytes(32)).digest()))
        turns = rng.permutation(len(people))[owners]
        trees = []
        for number in range(self.trees):
            splits = _random_splits(encoder, depth, public)
            own = np.flatnonzero((turns + number) % self.trees < copies)
            cells = splits.leaves(rows, own) * classes + table.labels[own]
            counts = np.bincount(cells, minlength=2**depth * classes).reshape(-1, classes)
            trees.append((splits, _choose(counts, row_epsilon / copies, rng)))
        return ForestPredictor(encoder, classes, tuple(trees))


@dataclass(frozen=True, eq=False)
class Splits:
    """A full binary tree, in which the children of node i are 2i and 2i + 1 and the root is 1."""

    features: Ints
    thresholds: Floats

    def leaves(self, rows: Floats, which: Ints) -> Ints:
        nodes = np.ones(len(which), dtype=np.int64)
        for _ in range(len(self.features).bit_length() - 1 if rows.shape[1] else 0):
            nodes = 2 * nodes + (rows[which, self.features[nodes]] > self.thresholds[nodes])
        return nodes % len(self.features)


@dataclass(frozen=True, eq=False)
class ForestPredictor:
    encoder: Encoder
    classes: int
    trees: tuple[tuple[Splits, Ints], ...]
    """Each tree's splits and its leaves' labels."""

    def __call__(self, rows: Table) -> Floats:
        encoded, every = self.encoder.transform(rows), np.arange(len(rows))
        votes = np.zeros((len(rows), self.classes))
        for splits, labels in self.trees:
            votes[every, labels[splits.leaves(encoded, every)]] += 1
        return votes / len(self.trees)

    def onnx(self, graph: Graph) -> str:
        """All trees descend together, as rows x trees. ONNX's own tree operators would round the cuts."""
        encoded, size = self.encoder.onnx(graph), len(self.trees[0][1])
        features = np.concatenate([splits.features for splits, _ in self.trees]).astype(np.int32)
        thresholds = np.concatenate([splits.thresholds for splits, _ in self.trees])
        starts = np.arange(len(self.trees)) * size
        depth = size.bit_length() - 1
        shape = graph.op("Concat", graph.op("Shape", encoded, end=1), [len(self.trees)], axis=0)
        features_of, thresholds_of = graph.op("Identity", features), graph.op("Identity", thresholds)
        nodes = graph.op("Expand", 1, shape)
        for _ in range(depth):
            places = graph.op("Add", nodes, starts)
            values = graph.op("GatherElements", encoded, graph.op("Gather", features_of, places), axis=1)
            right = graph.op("Greater", values, graph.op("Gather", thresholds_of, places))
            nodes = graph.op("Add", graph.op("Mul", nodes, 2), graph.cast(right, np.int64))
        labels = np.concatenate([labels for _, labels in self.trees]).astype(np.int32)
        chosen = graph.op("Gather", labels, graph.op("Add", nodes, starts - size))
        return graph.op("ReduceMean", graph.op("Gather", np.eye(self.classes), chosen), [1], keepdims=0)


def _depth(rows: float) -> int:
    """About eight leaves a row, since random cuts leave most leaves where no row lies."""
    return min(round(math.log2(max(rows, 2))) + 3, 12)


def _random_splits(encoder: Encoder, depth: int, rng: Generator) -> Splits:
    """Each node cuts a random column, anywhere in what its ancestors have left of that column's range."""
    if not encoder.width:
        return Splits(np.zeros(2**depth, dtype=np.int64), np.zeros(2**depth))
    weights = np.ones(encoder.width)
    for block in encoder.blocks.values():
        weights[block] /= max(block.stop - block.start, 1)
    features = rng.choice(encoder.width, 2**depth, p=weights / weights.sum())
    thresholds = np.zeros(2**depth)
    for level in range(depth):
        nodes = np.arange(2**level, 2 ** (level + 1))
        low, high = np.where(features[nodes] < len(encoder.centre), -1.0, 0.0), np.ones(len(nodes))
        for up in range(1, level + 1):
            ancestors, right = nodes >> up, (nodes >> (up - 1)) % 2 == 1
            same, cuts = features[ancestors] == features[nodes], thresholds[ancestors]
            low = np.where(same & right, np.maximum(low, cuts), low)
            high = np.where(same & ~right, np.minimum(high, cuts), high)
        thresholds[nodes] = rng.uniform(low, high)
    return Splits(features, thresholds)


def _choose(counts: Ints, epsilon: float, rng: Generator) -> Ints:
    """A label for each leaf, by permute-and-flip (McKenna and Sheldon 2020) on its counts of the classes.

    Replacing a row is one removal and one addition. Each moves one count by 1, and is given half of ε. To flip
    every class's coin, and choose evenly among those that come up, is the same as to try them in a random order.
    """
    # For an empty leaf the mechanism is a uniform draw.
    labels = rng.integers(counts.shape[1], size=len(counts))
    filled = counts.any(axis=1)
    gaps = counts[filled].max(axis=1, keepdims=True) - counts[filled]
    heads = falls_within(gaps, 1 / Fraction(float(scale_for(2, epsilon))), rng).cumsum(axis=1)
    labels[filled] = (heads > rng.integers(heads[:, -1:])).argmax(axis=1)
    return labels
