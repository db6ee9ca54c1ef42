"""A junction tree for a set of marginals, found by eliminating one variable at a time."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pettk_plugins.private_synthesis.curator import Marginal


@dataclass(frozen=True, eq=False)
class JunctionTree:
    """Each variable has a clique: itself, and the variables that it is drawn after and depends on."""

    sizes: Sequence[int]
    cliques: dict[int, Marginal]
    """By variable, in the order of elimination. Rows are drawn in the reverse order."""
    cells: int
    """The size of all cliques together, which sets the time and memory that a model takes."""

    @classmethod
    def of(cls, marginals: Iterable[Marginal], sizes: Sequence[int]) -> "JunctionTree":
        """The variable whose clique has the fewest cells goes first."""
        near = [{variable} for variable in range(len(sizes))]
        for marginal in marginals:
            for variable in marginal:
                near[variable].update(marginal)

        def cost(variable: int) -> int:
            return math.prod(sizes[other] for other in near[variable])

        costs = [cost(variable) for variable in range(len(sizes))]
        waiting = sorted(zip(costs, range(len(sizes)), strict=True))
        cliques: dict[int, Marginal] = {}
        while waiting:
            cells, variable = heapq.heappop(waiting)
            if variable in cliques or cells != costs[variable]:
                continue
            cliques[variable] = tuple(sorted(near[variable]))
            for other in (rest := near[variable] - {variable}):
                costs[other] = costs[other] // sizes[variable] * math.prod(sizes[new] for new in rest - near[other])
                near[other] |= rest
                near[other].remove(variable)
                heapq.heappush(waiting, (costs[other], other))
        return cls(sizes, cliques, sum(costs))

    @cached_property
    def _places(self) -> dict[int, int]:
        return {variable: place for place, variable in enumerate(self.cliques)}

    def has_room(self, marginal: Marginal, cap: float) -> bool:
        """Whether it stays within `cap` cells with this marginal too, if the order of elimination stays as it is."""
        cells, joined = self.cells, set(marginal)
        while cells <= cap:
            variable = min(joined, key=self._places.__getitem__)
            if not (new := joined.difference(clique := self.cliques[variable])):
                return True
            cells += math.prod(self.sizes[v] for v in clique) * (math.prod(self.sizes[v] for v in new) - 1)
            joined = new.union(clique) - {variable}
        return False

    def separator(self, variable: int) -> Marginal:
        """The variables that this one's clique shares with its parent's."""
        return tuple(other for other in self.cliques[variable] if other != variable)

    def homes(self, marginals: Iterable[Marginal]) -> list[int]:
        """For each marginal, the variable whose clique holds it. The empty marginal is at the root."""
        root = next(reversed(self.cliques))
        return [min(marginal, key=self._places.__getitem__, default=root) for marginal in marginals]

    def parents(self) -> dict[int, int]:
        """Each variable's parent in the tree, leaves first. The root has no entry."""
        below = list(self.cliques)[:-1]
        return dict(zip(below, self.homes(map(self.separator, below)), strict=True))

    def tour(self) -> list[tuple[int, int]]:
        """Steps from the root down every edge and back up it."""
        children: dict[int, list[int]] = {variable: [] for variable in self.cliques}
        for child, parent in self.parents().items():
            children[parent].append(child)
        steps, path = [], [next(reversed(self.cliques))]
        while children[path[-1]] or len(path) > 1:
            here = path[-1]
            if children[here]:
                path.append(children[here].pop())
            else:
                path.pop()
            steps.append((here, path[-1]))
        return steps
