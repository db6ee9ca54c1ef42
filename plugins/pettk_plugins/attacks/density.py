"""Membership from where released rows crowd."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Ints, Need, Scores, Table, compiled, given, param
from pettk_plugins.attacks.geometry import Space, shown_columns, slices, take_in_place
from pettk_plugins.attacks.kernels import to_kernels
from pettk_plugins.attacks.matching import distinct, distinct_released, row_keys
from pettk_plugins.attacks.noise import Noise
from pettk_plugins.attacks.searching import Index, Runs, every_pair

_STEPS = 3
_SAMPLE = 192
"""How many released rows the kernel is fitted to."""


@dataclass(frozen=True, kw_only=True)
class Density(Attack):
    """Sets the release's density at a row against that of real rows (DOMIAS; van Breugel et al. 2023).

    Both are kernel estimates, with a width for each column that is fitted to the release. By default the real rows
    are those under attack, members or not, and each released row shares one vote among those that could have made it.
    Where the release looks noisy, it also tries the likelihood of Laplace noise and randomized response; and on a
    table of categories, that of cells which were drawn anew.
    """

    name = "density"
    tasks = ANY_TASK
    effort = (0.004, 0.03)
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
        first, copy_of = distinct(row_keys(real, columns, labels=True))
        index = Index.of(take_in_place(candidates, first), rng)
        shown, group_of = distinct_released(release, columns)
        released = released[shown] if release.generalized else released
        noise = Noise.fit(real, release, columns) or Noise.redrawn(real, release, columns)
        noise = noise and noise.among(first[index.rows])
        voters, copies = np.bincount(group_of), np.bincount(copy_of)[index.rows].astype(np.float32)
        votes = np.zeros((2, len(first)))
        for runs, costs in index.batches(released):
            _vote(runs, costs, voters, copies, votes[0])
            if noise:
                _vote(runs, noise.costs(runs, costs), voters, copies, votes[1])
        votes = votes[:, np.argsort(index.rows)[copy_of]]
        return Scores(votes.sum(axis=0), signals=votes.T)


def _vote(runs: Runs, costs: Floats, voters: Ints, copies: Floats, votes: Floats) -> None:
    """Each released row shares one vote among the real rows, by how likely each is to have made it.

    `voters` and `copies` say how many rows each released and each real point stands for.
    """
    _, totals = to_kernels(runs, costs, copies)
    _add_votes(runs, voters[runs[:, 0]] / totals, costs, votes)


@compiled(reads="uint64[:,:] float32[:] float32[:]", writes="float64[:]")
def _add_votes(runs: Runs, shares: Floats, kernels: Floats, votes: Floats) -> None:
    """Add each run's kernels, times its share, to its rows."""
    for run in range(len(runs)):
        share, first, size, start = shares[run], runs[run, 1], runs[run, 2], runs[run, 3]
        for i in range(size):
            votes[first + i] += share * kernels[start + i]


def _fit_kernel(space: Space) -> tuple[Floats, Floats]:
    """The released and the real points, stretched in place so that squared distance is a negative log likelihood.

    Each released row is taken as some real row plus noise, whose size in each column is fitted by EM. Under heavy
    noise EM finds a near row where there is none, and then trusts numbers too much and categories too little. So a
    number's noise is at least what the release's wider spread shows, and a category's at most its starting value.
    """
    real, released = space.real, space.released
    (centre, spread), (mean, square) = _moments(real), _moments(released)
    offset = np.where(space.discrete[space.owners], 0, mean)
    sample = released[:_SAMPLE] - offset
    sampled = np.square(sample).mean(axis=0)
    wider = np.maximum(square - np.square(mean) - (spread - np.square(centre)), 0)

    def by_part(by_axis: Floats) -> Floats:
        return np.bincount(space.owners, by_axis, len(space.discrete)).astype(np.float64)

    def errors(products: Floats, mean_squares: Floats) -> Floats:
        return by_part(sampled - 2 * products + mean_squares)

    unrelated = errors(sample.mean(axis=0) * centre, spread)
    added = by_part(wider + np.square(offset))
    limits = np.where(space.discrete, 0, 1.5 * added), np.where(space.discrete, unrelated / 4, np.inf)
    weights = _precisions(np.clip(unrelated / 4, *limits), unrelated, space)
    # The sample is zero on the axes of most rare categories, so the products can leave those out.
    used = sample.any(axis=0)
    used |= used.mean() > 0.8
    shown, own = (points if used.all() else points.compress(used, axis=1) for points in (sample, real))
    runs, costs = every_pair(len(sample), len(real)), np.empty((len(sample), len(real)), dtype=np.float32)
    products, squares = np.zeros_like(offset), spread.copy()
    free = [(part, real[:, : space.free][:, part]) for part in slices(len(real), space.free)]
    for _ in range(_STEPS):
        np.matmul(-2 * shown * weights[used], own.T, out=costs)
        costs += sum(np.square(values) @ weights[: space.free][part] for part, values in free)
        shares = 1 / len(sample) / to_kernels(runs, costs.ravel(), np.ones(len(real), dtype=np.float32))[1]
        products[used], posterior = shares @ (shown * (costs @ own)), shares @ costs
        for part, values in free:
            squares[: space.free][part] = posterior @ np.square(values)
        weights = _precisions(np.clip(errors(products, squares), *limits), unrelated, space)
    released -= offset
    for points in (released, real):
        points *= np.sqrt(weights)
    return released, real


def _moments(points: Floats) -> tuple[Floats, Floats]:
    """Each axis's mean, and its mean square."""
    return np.ones(len(points), np.float32) @ points / len(points), np.einsum("ij,ij->j", points, points) / len(points)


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
    points, logs = space.real / width, np.empty(len(rows))
    for runs, costs in Index.of(space.released / width, rng).batches(points):
        least, totals = to_kernels(runs, costs, np.ones(len(sample), dtype=np.float32))
        logs[runs[:, 0]] = np.log(totals) - least
    return logs - np.square(points).sum(axis=1)
