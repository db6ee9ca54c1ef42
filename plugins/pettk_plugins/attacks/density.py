"""Membership from where released rows crowd."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Need, Scores, Table, given, param
from pettk_plugins.attacks.geometry import Block, Space, searches, shown_columns, take_in_place
from pettk_plugins.attacks.matching import row_keys
from pettk_plugins.attacks.noise import Noise

_STEPS = 3


@dataclass(frozen=True, kw_only=True)
class Density(Attack):
    """Sets the release's density at a row against that of real rows (DOMIAS; van Breugel et al. 2023).

    Both are kernel estimates, with a width for each column that is fitted to the release. By default the real rows
    are those under attack, members or not, and each released row shares one vote among those that could have made it.
    Where the release looks noisy, it also tries the likelihood of Laplace noise and randomized response.
    """

    name = "density"
    tasks = ANY_TASK
    strong = True
    default = True

    reference: Literal["candidates", "auxiliary"] = param(
        "candidates", "whose density to divide by: the rows under attack, or as in the paper, held-out rows set aside"
    )

    @property
    def needs(self) -> frozenset[Need]:  # type: ignore[override]
        return frozenset({"release", "references" if self.reference == "candidates" else "auxiliary"})

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = shown_columns(release)
        if self.reference == "auxiliary":
            over, under = (_log_density(real, table, columns, rng) for table in (release, given(evidence.auxiliary)))
            return Scores(over - under)
        released, candidates = _fit_kernel(Space.of(real, release, columns, rng, labels=True))
        distinct = row_keys(real, columns, labels=True)
        _, first, copy_of, copies = np.unique(distinct, return_index=True, return_inverse=True, return_counts=True)
        candidates = take_in_place(candidates, first)
        noise = Noise.fit(real, release, columns)
        votes, weights = np.zeros((2, len(first))), copies.astype(np.float32)
        for blocks in searches(released, candidates, rng):
            _vote(blocks, votes[0], weights, len(release))
            if noise:
                exact = [Block(asking, among, noise.costs(asking, first[among])) for asking, among, _ in blocks]
                _vote(exact, votes[1], weights, len(release))
        return Scores(votes.sum(axis=0)[copy_of], signals=votes.T[copy_of])


def _vote(blocks: list[Block], votes: Floats, copies: Floats, released: int) -> None:
    """Each released row shares one vote among the real rows, by how likely each is to have made it."""
    least, totals = np.full(released, np.inf, dtype=np.float32), np.zeros(released, dtype=np.float32)
    _to_kernels(blocks, least)
    for asking, among, kernels in blocks:
        totals[asking] += kernels @ copies[among]
    for asking, among, kernels in blocks:
        votes[among] += (1 / totals[asking]) @ kernels


def _to_kernels(blocks: list[Block], least: Floats) -> None:
    """Turn costs into exp(least - cost) in place, where `least` is lowered to each query's lowest cost."""
    for asking, _, costs in blocks:
        least[asking] = np.minimum(least[asking], costs.min(axis=1))
    for asking, _, costs in blocks:
        _exp_below(least[asking], costs)


def _exp_below(least: Floats, costs: Floats) -> Floats:
    np.subtract(least[:, None], costs, out=costs)
    return np.exp(np.maximum(costs, -40, out=costs), out=costs)


def _fit_kernel(space: Space) -> tuple[Floats, Floats]:
    """The released and the real points, stretched in place so that squared distance is a negative log likelihood.

    Each released row is taken as some real row plus noise, whose size in each column is fitted by EM. Under heavy
    noise EM finds a near row where there is none, and then trusts numbers too much and categories too little. So a
    number's noise is at least what the release's wider spread shows, and a category's at most its starting value.
    """
    offset = np.where(space.discrete[space.owners], 0, space.released.mean(axis=0))
    real, sample = space.real, space.released[:192] - offset
    centre, spread = real.mean(axis=0), np.einsum("ij,ij->j", real, real) / len(real)
    wider = np.maximum(space.released.var(axis=0) - (spread - np.square(centre)), 0)

    def by_part(by_axis: Floats) -> Floats:
        return np.bincount(space.owners, by_axis, len(space.discrete)).astype(np.float64)

    def errors(means: Floats, mean_squares: Floats) -> Floats:
        return by_part((np.square(sample) - 2 * sample * means).mean(axis=0) + mean_squares)

    unrelated = errors(centre, spread)
    added = by_part(wider + np.square(offset))
    limits = np.where(space.discrete, 0, 1.5 * added), np.where(space.discrete, unrelated / 4, np.inf)
    weights = _precisions(np.clip(unrelated / 4, *limits), unrelated, space)
    for _ in range(_STEPS):
        costs = (-2 * sample * weights) @ real.T
        costs += np.einsum("ij,ij,j->i", real, real, weights)
        posterior = _exp_below(costs.min(axis=1), costs)
        posterior /= posterior.sum(axis=1, keepdims=True)
        error = errors(posterior @ real, np.einsum("i,ij,ij->j", posterior.mean(axis=0), real, real))
        weights = _precisions(np.clip(error, *limits), unrelated, space)
    released = space.released
    released -= offset
    for points in (released, real):
        points *= np.sqrt(weights)
    return released, real


def _precisions(error: Floats, unrelated: Floats, space: Space) -> Floats:
    """The cost of a unit of squared distance on each axis: Gaussian for numbers, log odds of a change for the rest."""
    changed, by_chance = np.clip(error, 1e-3, 1 - 1e-3), np.clip(unrelated, 1e-3, 1 - 1e-3)
    log_odds = np.log((1 - changed) / changed * by_chance / (1 - by_chance))
    weights = np.where(space.discrete, np.maximum(log_odds, 0.01), 1 / (2 * np.maximum(error, 1e-3)))
    return weights[space.owners].astype(np.float32)


def _log_density(rows: Table, sample: Table, columns: list[int], rng: Generator) -> Floats:
    """A Gaussian kernel estimate from `sample` at `rows`, with Scott's width for as many points as there are rows."""
    space = Space.of(rows, sample, columns, rng, labels=False)
    width = np.float32(np.sqrt(2) * len(rows) ** (-1 / (len(space.discrete) + 4)))
    points, totals = space.real / width, np.zeros(len(rows))
    least = np.full(len(rows), np.inf, dtype=np.float32)
    for blocks in searches(points, space.released / width, rng):
        _to_kernels(blocks, least)
        for asking, _, kernels in blocks:
            totals[asking] += kernels.sum(axis=1)
    return np.log(totals) - least - np.square(points).sum(axis=1)
