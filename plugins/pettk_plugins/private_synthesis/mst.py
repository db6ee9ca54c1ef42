"""MST: a spanning tree of noisy marginals."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, param
from pettk_plugins.private_synthesis.curator import Curator, Marginal
from pettk_plugins.private_synthesis.graphical import GraphicalModel
from pettk_plugins.private_synthesis.synthesizer import PrivateSynthesizer

_WITH_TARGET, _CHOICE = 0.5, 0.2
"""The share of the budget for each column against the target, and of the rest for choosing the tree."""
_MOST_PAIRS = 4000


@dataclass(frozen=True, kw_only=True)
class MST(PrivateSynthesizer):
    """(ε, δ)-DP rows from a tree of noisy marginals (McKenna, Miklau and Sheldon 2021).

    It measures each column, privately picks a spanning tree of pairs of columns, measures those, and samples along
    the tree. Bins come from the columns' bounds and from noisy counts, and the number of rows is noisy too.
    """

    name = "synthetic:mst"
    title = "private synthesis from pairs of columns"
    effort = (0.08, 0.012)
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    favour_target: bool = param(True, "Put the target in every marginal. If off, it is a column like the others.")

    def _relate(self, curator: Curator, model: GraphicalModel, target: int | None, rng: Generator) -> None:
        varied = [variable for variable, size in enumerate(model.sizes) if size > 1]
        hub = (target,) if self.favour_target and target is not None and target in varied else ()
        nodes = [variable for variable in varied if variable not in hub]
        if hub and nodes:
            rho = curator.left * (_WITH_TARGET if len(nodes) > 1 else 1) / len(nodes)
            for node in nodes:
                _measure(curator, model, (node, *hub), (), rho)
            model.fit(3)
        if len(nodes) > 1:
            for_choice, rho = (curator.left * share / (len(nodes) - 1) for share in (_CHOICE, 1 - _CHOICE))
            for pair in _spanning_tree(curator, model, nodes, hub, for_choice, curator.sigma(rho)):
                _measure(curator, model, pair, hub, rho)


def _measure(curator: Curator, model: GraphicalModel, pair: Marginal, hub: Marginal, rho: float) -> None:
    marginal = tuple(sorted(pair + hub))
    model.add(marginal, curator.measure(marginal, rho), curator.sigma(rho), _independent(model, pair, hub))


def _independent(model: GraphicalModel, pair: Marginal, hub: Marginal) -> Floats:
    """The counts of the pair and the hub, if the pair is independent given the hub."""
    marginal = sorted(pair + hub)
    first, second = (
        model.fitted[tuple(sorted((own, *hub)))].reshape([1 if v == other else model.sizes[v] for v in marginal])
        for own, other in (pair, pair[::-1])
    )
    return first * second / second.sum(axis=marginal.index(pair[1]), keepdims=True)


def _spanning_tree(
    curator: Curator, model: GraphicalModel, nodes: list[int], hub: Marginal, rho: float, sigma: float
) -> list[Marginal]:
    """Kruskal's algorithm through the exponential mechanism, for the pairs that are furthest from independent."""
    # In a wide table, a column is paired only with those that stand near it.
    reach = max(_MOST_PAIRS // len(nodes), 1)
    pairs = [(first, second) for i, second in enumerate(nodes) for first in nodes[max(i - reach, 0) : i]]
    estimates = ((tuple(sorted(pair + hub)), _independent(model, pair, hub)) for pair in pairs)
    # The toll is half the mean size of the noise that measuring the pair would bring.
    tolls = np.array([model.cells(pair + hub) for pair in pairs]) * sigma / math.sqrt(2 * math.pi)
    contest = curator.contest(estimates, tolls, np.ones(len(pairs), dtype=np.int64))
    ends, part = np.array(pairs).T, np.arange(len(model.sizes))
    tree: list[Marginal] = []
    while len(joining := np.flatnonzero(part[ends[0]] != part[ends[1]])):
        first, second = pairs[contest.choose(joining, rho)]
        part[part == part[second]] = part[first]
        tree.append((first, second))
    return tree
