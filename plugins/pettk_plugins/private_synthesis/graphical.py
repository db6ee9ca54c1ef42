"""The graphical model that explains noisy marginals and assumes as little else as it can. It is post-processing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from string import ascii_letters
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints
from pettk_plugins.private_synthesis.counts import TINY, draw_given, nearest_counts
from pettk_plugins.private_synthesis.curator import Marginal, cells_of
from pettk_plugins.private_synthesis.junction import JunctionTree
from pettk_plugins.private_synthesis.sweeping import NONE, Step, View, sweep

Key = TypeVar("Key")

_FAINT = 0.3
"""A signal that the noise hides is taken to be this large, as a share of the least that could be seen."""
_LEAST_SLACK = 0.03
"""In deviations of the noise. With none, counts that no distribution has would drive θ without bound."""


@dataclass(frozen=True, eq=False)
class Conditionals:
    """A fitted model, as a way to draw rows."""

    sizes: list[int]
    steps: list[tuple[int, Marginal, Floats]]
    """In order: a variable, those that it depends on, and its counts in each of their cells."""

    def sample(self, rows: int, rng: Generator) -> list[Ints]:
        """Each variable's levels in this many rows."""
        codes: list[Ints] = [np.zeros(rows, dtype=np.int32)] * len(self.sizes)
        for variable, given, counts in self.steps:
            codes[variable] = draw_given(cells_of(codes, self.sizes, given), counts, rng)
        return codes


class GraphicalModel:
    """The product of the variables' own distributions and of exp(θ), with a table θ for each measured marginal.

    The fit makes each cell's count equal to its measured count less slack x θ. That is the distribution nearest to
    independence in relative entropy, under a squared penalty for missing a count. More slack trusts a count less.
    """

    def __init__(self, margins: Sequence[Floats], sigmas: Sequence[float], rows: float) -> None:
        self.rows, self.sizes = rows, [len(margin) for margin in margins]
        self.fitted: dict[Marginal, Floats] = {}
        """The model's counts in each measured marginal."""
        self._potentials: dict[Marginal, Floats] = {}
        self._slacks: dict[Marginal, float] = {}
        self._interactions: dict[Marginal, tuple[Floats, float]] = {}
        self._tables: dict[int, Floats] = {}
        self._floors = [0.05 * min(sigma, rows / len(margin)) for margin, sigma in zip(margins, sigmas, strict=True)]
        self._bases = [(margin + floor) / rows for margin, floor in zip(margins, self._floors, strict=True)]
        for variable, (margin, sigma) in enumerate(zip(margins, sigmas, strict=True)):
            self._record((variable,), margin, sigma)
            self._potentials[variable,], self._slacks[variable,] = np.zeros(len(margin)), self._floors[variable] / 5
            self.fitted[variable,] = margin
        self.tree = self.tree_with()

    def cells(self, marginal: Marginal) -> int:
        return math.prod(self.sizes[variable] for variable in marginal)

    def tree_with(self, *marginals: Marginal) -> JunctionTree:
        """The junction tree that it would have with these marginals too."""
        return JunctionTree.of([*self._potentials, *marginals], self.sizes)

    def add(self, marginal: Marginal, noisy: Floats, sigma: float, expected: Floats) -> None:
        """Take in a measurement, and trust it as far as it departs from the `expected` counts by more than noise.

        A triple's pairs are judged apart from it, since they often hold a signal where its single cells hold none.
        """
        self._record(marginal, noisy, sigma)
        expected, pairs = expected + TINY, {}
        if len(marginal) > 2:
            for axis in range(3):
                seen, before = noisy.sum(axis=axis), expected.sum(axis=axis)
                pair = marginal[:axis] + marginal[axis + 1 :]
                slack = self._trust(pair, seen, sigma * math.sqrt(noisy.shape[axis]), before)
                pairs[axis] = np.maximum(before + (seen - before) * before / (before + slack), before / 100)
        for axis, counts in [*pairs.items()] * 3:
            expected = expected * np.expand_dims(counts / expected.sum(axis=axis), axis)
        self._trust(marginal, noisy, sigma, expected)

    def _trust(self, marginal: Marginal, noisy: Floats, sigma: float, expected: Floats) -> float:
        """The slack that this measurement earns: the noise's variance over the signal's for each expected row."""
        free = math.prod(size - 1 for size in noisy.shape)
        signal = np.square(_centred(noisy - expected)).sum() - sigma**2 * free
        # With the margins fixed, a common level departs only as far as the others do the opposite way. Weighing it by
        # its own size would credit a rare class with almost none of the signal.
        room = expected
        for variable in marginal:
            others = np.maximum(1 - self._bases[variable], 1e-3)
            room = room * others.reshape(self._aligned((variable,), marginal))
        slack = max(room.sum() / max(signal / sigma**2, _FAINT * math.sqrt(free)), _LEAST_SLACK * sigma)
        self._potentials.setdefault(marginal, np.zeros(noisy.shape))
        self._slacks[marginal] = 1 / (1 / slack + 1 / self._slacks.get(marginal, math.inf))
        return slack

    def fit(self, sweeps: int) -> None:
        """Iterative proportional fitting along a tour of the junction tree, from where the last fit ended."""
        self.tree = tree = self.tree_with()
        held: dict[int, list[Marginal]] = {variable: [] for variable in tree.cliques}
        for marginal, home in zip(self._potentials, tree.homes(self._potentials), strict=True):
            held[home].insert(0, marginal)
        parents, extents = tree.parents(), self._laid_out(tree.cliques)
        tables = np.ones(sum(map(self.cells, tree.cliques.values())))
        self._tables = {v: tables[extents[v]].reshape(self._aligned(own, own)) for v, own in tree.cliques.items()}
        self._collect(held, parents)

        # The measured marginals' cells come first, and then those of each child's separator.
        separators = {child: tree.separator(child) for child in parents}
        marginals: dict[Marginal | int, Marginal] = {marginal: marginal for marginal in self._potentials}
        marginals.update(separators.items())
        spans = self._laid_out(marginals)

        def view(variable: int, marginal: Marginal) -> View:
            kept = [other in marginal for other in tree.cliques[variable]]
            return View(extents[variable].start, self._tables[variable].shape, kept)

        def meeting(variable: int) -> list[Step]:
            return [Step(own := view(variable, one), own, spans[one], self._slacks[one]) for one in held[variable]]

        visited = [next(reversed(tree.cliques))]
        steps = meeting(visited[0])
        for source, goal in tree.tour():
            child = goal if parents.get(goal) == source else source
            steps.append(Step(view(source, separators[child]), view(goal, separators[child]), spans[child]))
            if child == goal:
                visited.append(goal)
                steps += meeting(goal)

        targets = np.concatenate([self._consistent(marginal).ravel() for marginal in self._potentials])
        potentials = np.concatenate([own.ravel() for own in self._potentials.values()])
        fitted = np.ones(sum(map(self.cells, marginals.values())))
        sweep(steps, sweeps, targets, tables, potentials, fitted)
        for marginal in (marginal for variable in visited for marginal in held[variable]):
            shape = self._potentials[marginal].shape
            self._potentials[marginal] = potentials[spans[marginal]].reshape(shape)
            self.fitted[marginal] = fitted[spans[marginal]].reshape(shape)

    def _laid_out(self, marginals: Mapping[Key, Marginal]) -> dict[Key, slice]:
        """Where each one's cells lie when they follow each other in one buffer."""
        ends = pairwise(accumulate(map(self.cells, marginals.values()), initial=0))
        return {key: slice(*span) for key, span in zip(marginals, ends, strict=True)}

    def conditionals(self) -> Conditionals:
        steps = []
        for variable, clique in reversed(self.tree.cliques.items()):
            counts = np.moveaxis(self._tables[variable], clique.index(variable), -1).reshape(-1, self.sizes[variable])
            steps.append((variable, self.tree.separator(variable), counts))
        return Conditionals(self.sizes, steps)

    def _record(self, marginal: Marginal, noisy: Floats, sigma: float) -> None:
        """Measurements that share variables share interactions, and each is averaged by the inverse of its variance."""
        for part in _parts(marginal):
            counts = noisy.sum(axis=tuple(axis for axis, variable in enumerate(marginal) if variable not in part))
            weight = counts.size / noisy.size / sigma**2
            total, weights = self._interactions.get(part, (np.zeros(counts.shape), 0.0))
            self._interactions[part] = total + weight * _centred(counts), weights + weight

    def _consistent(self, marginal: Marginal) -> Floats:
        """The least-squares estimate of a marginal from all measurements, which agrees with every other's."""
        shape = [self.sizes[variable] for variable in marginal]
        counts = np.full(shape, self.rows / self.cells(marginal))
        for part in _parts(marginal):
            total, weights = self._interactions[part]
            counts += total.reshape(self._aligned(part, marginal)) * (total.size / counts.size / weights)
        return counts if len(marginal) > 1 else nearest_counts(counts, self.rows) + self._floors[marginal[0]]

    def _collect(self, held: dict[int, list[Marginal]], parents: dict[int, int]) -> None:
        """Make each clique's table its variable's distribution given the separator, and the root's its counts."""
        for variable in self.tree.cliques:
            self._multiply(variable, (variable,), self._bases[variable])
            for marginal in held[variable]:
                self._multiply(variable, marginal, np.exp(self._potentials[marginal]))
            message = self._sum(variable, separator := self.tree.separator(variable)) + NONE
            self._multiply(variable, separator, (1 if variable in parents else self.rows) / message)
            if variable in parents:
                self._multiply(parents[variable], separator, message)
                self._tables[parents[variable]] /= self._tables[parents[variable]].max()

    def _sum(self, variable: int, marginal: Marginal) -> Floats:
        clique = self.tree.cliques[variable]
        kept = "".join(ascii_letters[clique.index(other)] for other in marginal)
        return np.einsum(f"{ascii_letters[: len(clique)]}->{kept}", self._tables[variable])

    def _multiply(self, variable: int, marginal: Marginal, factor: Floats) -> None:
        self._tables[variable] *= factor.reshape(self._aligned(marginal, self.tree.cliques[variable]))

    def _aligned(self, part: Marginal, whole: Marginal) -> list[int]:
        return [self.sizes[variable] if variable in part else 1 for variable in whole]


def _parts(marginal: Marginal) -> Iterator[Marginal]:
    return (part for size in range(1, len(marginal) + 1) for part in combinations(marginal, size))


def _centred(counts: Floats) -> Floats:
    for axis in range(counts.ndim):
        counts = counts - counts.sum(axis=axis, keepdims=True) / counts.shape[axis]
    return counts
