from functools import reduce
from itertools import combinations

import numpy as np
import pytest

from pettk_plugins.private_synthesis.curator import histogram
from pettk_plugins.private_synthesis.graphical import GraphicalModel
from pettk_plugins.private_synthesis.junction import JunctionTree

SIZES = [2, 3, 2, 4, 3, 2]
ROWS = 100_000


def summed(joint, marginal):
    return np.einsum(joint, range(joint.ndim), marginal)


def test_without_noise_it_samples_the_maximum_entropy_distribution_of_a_graph_with_cycles():
    rng = np.random.default_rng(0)
    marginals = [(0, 1), (1, 2), (2, 3), (0, 3), (1, 3, 4)]
    truth = np.ones(SIZES)
    for marginal in marginals:
        truth = truth * rng.lognormal(0, 0.7, [size if v in marginal else 1 for v, size in enumerate(SIZES)])
    truth *= ROWS / truth.sum()
    margins = [summed(truth, (v,)) for v in range(len(SIZES))]
    model = GraphicalModel(margins, [0.1] * len(SIZES), ROWS)
    for marginal in marginals:
        independent = reduce(np.multiply.outer, [margins[v] / ROWS for v in marginal]) * ROWS
        model.add(marginal, summed(truth, marginal), 0.1, independent)
    model.fit(30)
    drawn = histogram(model.conditionals().sample(ROWS, rng), SIZES, tuple(range(len(SIZES))))
    assert np.abs(drawn - truth).sum() / ROWS < 0.04
    for marginal in marginals:
        assert np.abs(summed(drawn, marginal) - summed(truth, marginal)).sum() / ROWS < 0.005


def test_two_measurements_count_by_their_precision():
    model, even = GraphicalModel([np.full(2, 5000.0)] * 2, [1, 1], 10_000), np.full((2, 2), 2500.0)
    for departure, sigma in ((1000, 1), (2000, 2)):
        model.add((0, 1), even + departure * np.array([[1, -1], [-1, 1]]), sigma, even)
    model.fit(5)
    assert model.fitted[0, 1][0, 0] == pytest.approx(2500 + (1000 + 2000 / 4) / 1.25, abs=1)


def test_noise_alone_is_not_taken_for_a_relation():
    model, even = GraphicalModel([np.full(10, 1000.0)] * 2, [1, 1], 10_000), np.full((10, 10), 100.0)
    model.add((0, 1), even + np.random.default_rng(0).normal(0, 30, even.shape), 30, even)
    model.fit(5)
    assert model.fitted[0, 1].std() < 8


@pytest.mark.parametrize("seed", range(10))
def test_each_clique_lies_within_its_parent_and_its_own_variable(seed):
    rng = np.random.default_rng(seed)
    sizes, triples = rng.integers(1, 6, 12).tolist(), list(combinations(range(12), 3))
    marginals = [triples[i] for i in rng.choice(len(triples), seed + 1)]
    tree = JunctionTree.of(marginals, sizes)
    assert all(set(tree.separator(child)) <= set(tree.cliques[parent]) for child, parent in tree.parents().items())
    assert all(set(m) <= set(tree.cliques[home]) for m, home in zip(marginals, tree.homes(marginals), strict=True))
    assert tree.cells == sum(np.prod([sizes[v] for v in clique]) for clique in tree.cliques.values())
    assert len(set(tree.tour())) == 2 * 11
