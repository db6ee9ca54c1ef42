"""AIM: marginals chosen one after another, each where the model so far is most wrong."""

import math
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints, param
from pettk_plugins.private_synthesis.curator import Curator, Marginal, histogram
from pettk_plugins.private_synthesis.graphical import GraphicalModel
from pettk_plugins.private_synthesis.synthesizer import PrivateSynthesizer

_CHOICE = 0.2
"""The share of a step's budget that goes on choosing its marginal."""
_STEPS_A_COLUMN = 3
"""The budget lasts for this many steps a column, or for fewer once it is annealed."""
_MOST_ROUNDS, _MOST_STEPS_A_ROUND = 60, 8
_MOST_REFITS = 6000
"""Rounds x columns."""
_MOST_CANDIDATES, _CANDIDATES_A_ROUND, _MOST_CELLS = 4000, 600, 20_000
_PROBE_CELLS = 300_000
"""Rows x columns of the sample from which the model's marginals are estimated."""
_TOLL = 0.4
"""The share of a measurement's noise that is expected to reach the model, which shrinks the rest away."""
_MOST_WEIGHT = 3


@dataclass(frozen=True, kw_only=True)
class AIM(PrivateSynthesizer):
    """(ε, δ)-DP rows from adaptively chosen marginals (McKenna, Mullins, Sheldon and Miklau 2022).

    Round by round, it privately picks the two or three columns that its model gets most wrong, measures them and
    refits. It keeps more of the relations between columns than `synthetic:mst`, and takes longer.
    """

    name = "synthetic:aim"
    title = "private synthesis from chosen counts"
    effort = (0.6, 0.1)
    reserve = ({"epsilon": 1.0}, {"epsilon": 10.0})

    max_cells: int = param(100_000, "The most cells that marginals may add to the model's tables.", at_least=1)

    def _relate(self, curator: Curator, model: GraphicalModel, target: int | None, rng: Generator) -> None:
        candidates = [one for one in _candidates(model.sizes, target, rng) if model.cells(one) <= _MOST_CELLS]
        if not candidates:
            return
        budget, planned = curator.left, _STEPS_A_COLUMN * len(model.sizes)
        # A wide table takes several steps between two fits, which bounds the time.
        steps = min(math.ceil(planned / _MOST_ROUNDS), _MOST_STEPS_A_ROUND)
        rho, last = budget / min(planned / steps, _MOST_ROUNDS, max(_MOST_REFITS / len(model.sizes), 8)), False
        model.fit(1)
        while not last:
            if last := curator.left < 2 * rho:
                _sharpen(curator, model, target, curator.left / 2)
                rho = curator.left
            # As in the paper, the model may grow only in step with the budget spent.
            cap = sum(model.sizes) + self.max_cells * (1 - (curator.left - rho) / budget)
            shuffled = (candidates[i] for i in rng.permutation(len(candidates)))
            entrants = list(islice((one for one in shuffled if model.tree.has_room(one, cap)), _CANDIDATES_A_ROUND))
            if not entrants or not _round(curator, model, entrants, steps, rho / steps, cap, rng):
                rho *= 4  # Annealing: what was learnt was within the noise, so the noise is halved.


def _round(
    curator: Curator,
    model: GraphicalModel,
    entrants: list[Marginal],
    steps: int,
    rho: float,
    cap: float,
    rng: Generator,
) -> bool:
    """Choose and measure `steps` marginals at `rho` each, and refit. Whether the model moved by more than the noise."""
    sigma = curator.sigma(rho * (1 - _CHOICE))
    probes = max(round(min(_PROBE_CELLS / len(model.sizes), 10 * model.rows)), 2000)
    codes, weight = model.conditionals().sample(probes, rng), model.rows / probes
    estimates = {marginal: histogram(codes, model.sizes, marginal) * weight for marginal in entrants}

    def noise(estimate: Floats, dispersion: float) -> float:
        """The mean L1 error from the noise, and from sampling with a variance of `dispersion` x a cell's count."""
        return math.sqrt(2 / math.pi) * float(np.sqrt((_TOLL * sigma) ** 2 + dispersion * estimate).sum())

    # The real rows are a sample too. Their chance patterns are of no use, and would favour the largest marginals.
    tolls = np.array([noise(estimate, weight + 1) for estimate in estimates.values()])
    weights = _weights(model, entrants)
    contest, waiting, chosen = curator.contest(estimates.items(), tolls, weights), np.arange(len(entrants)), []
    for _ in range(min(steps, len(entrants))):
        winner = contest.choose(waiting, rho * _CHOICE)
        waiting, marginal = waiting[waiting != winner], entrants[winner]
        # Each entrant has room alone, but the round's earlier winners may have taken it.
        if model.tree_with(marginal).cells <= cap:
            model.add(marginal, curator.measure(marginal, rho * (1 - _CHOICE)), sigma, estimates[marginal])
            chosen.append(marginal)
    model.fit(3)
    moved = sum(np.abs(model.fitted[marginal] - estimates[marginal]).sum() for marginal in chosen)
    return moved > sum(noise(estimates[marginal], weight) for marginal in chosen)


def _sharpen(curator: Curator, model: GraphicalModel, target: int | None, rho: float) -> None:
    """Measure again the model's pairs that hold the target. A rare class's errors are too few rows to be chosen."""
    pairs = {marginal: counts for marginal, counts in model.fitted.items() if len(marginal) == 2 and target in marginal}
    for pair, counts in pairs.items():
        model.add(pair, curator.measure(pair, rho / len(pairs)), curator.sigma(rho / len(pairs)), counts)


def _weights(model: GraphicalModel, marginals: list[Marginal]) -> Ints:
    """Whole numbers that weigh each column by the inverse of its Gini impurity.

    A column in which most rows agree can be wrong in few rows at most, and would otherwise never be chosen.
    """
    impurities = [1 - np.square(model.fitted[variable,] / model.rows).sum() for variable in range(len(model.sizes))]
    own = 1 / np.maximum(impurities, 1 / _MOST_WEIGHT)
    return np.array([round(16 * own[list(marginal)].mean()) for marginal in marginals])


def _candidates(sizes: list[int], target: int | None, rng: Generator) -> list[Marginal]:
    """All pairs and triples of the variables that vary. A wide table has those with the target, and a sample."""
    varied = [variable for variable, size in enumerate(sizes) if size > 1]
    found: set[Marginal] = set()
    if target is not None and target in varied:
        found.update((min(variable, target), max(variable, target)) for variable in varied if variable != target)
    for order in (2, 3):
        if math.comb(len(varied), order) <= _MOST_CANDIDATES // 2:
            found.update(combinations(varied, order))
        else:
            drawn = np.sort(rng.choice(varied, (_MOST_CANDIDATES // 2, order)), axis=1)
            found.update(map(tuple, drawn[(np.diff(drawn) > 0).all(axis=1)].tolist()))
    return sorted(found)
