"""The check for mechanisms."""

import math

import numpy as np
from numpy.random import default_rng

from pettk.base import Bounds, Budget, Floats, Mechanism
from pettk.testing.components import check_declaration, expect

_DRAWS = 100_000


def check_mechanism(mechanism: Mechanism) -> None:
    """Shapes, seeds and clipping, and a statistical audit of the (ε, δ) that it says it spends.

    The audit can show a guarantee false, as it does for noise of half the scale. Passing it is no proof.
    """
    check_declaration(mechanism)
    expect(mechanism.randomizes() or mechanism.samples(), mechanism, "defines neither `randomize` nor `sample`")
    if mechanism.samples():
        first, again, other = (mechanism.sample(2.0, (40, 3), default_rng(seed)) for seed in (0, 0, 1))
        expect(first.shape == (40, 3) and np.isfinite(first).all(), mechanism, "must sample finite noise of `shape`")
        expect(np.array_equal(first, again), mechanism, "must take all its randomness from `rng`")
        expect(not np.array_equal(first, other), mechanism, "samples the same noise under any seed")
    if mechanism.randomizes():
        for columns in (1, 4):
            _check_randomize(mechanism, Bounds(np.zeros(columns), np.full(columns, 1.0 if columns > 1 else 3.0)))


def _check_randomize(mechanism: Mechanism, domain: Bounds) -> None:
    budget = Budget(1.0, 0.01 if mechanism.needs_delta else 0.0)

    def randomized(row: Floats, rows: int, seed: int) -> Floats:
        values = np.tile(row, (rows, 1))
        noisy = mechanism.randomize(values, domain, budget, default_rng(seed))
        expect(
            noisy.shape == values.shape and np.isfinite(noisy).all(), mechanism, "must return one finite value a cell"
        )
        expect((values == row).all(), mechanism, "changed the values that it was given")
        return noisy

    edge = randomized(domain.high, 50, 0)
    expect(np.array_equal(edge, randomized(domain.high, 50, 0)), mechanism, "must take all its randomness from `rng`")
    expect(np.array_equal(edge, randomized(domain.high + 100, 50, 0)), mechanism, "must clip values to the domain")
    spent = mechanism.spent(domain, budget)
    low, high = (randomized(row, _DRAWS, seed).sum(axis=1) for seed, row in enumerate((domain.low, domain.high)))
    shown = max(_epsilon_shown(high, low, spent.delta), _epsilon_shown(-low, -high, spent.delta))
    expect(shown <= spent.epsilon, mechanism, f"claims ε = {spent.epsilon:.3g}, and its output shows ε >= {shown:.3g}")


def _epsilon_shown(first: Floats, second: Floats, delta: float) -> float:
    """A lower bound from events "at least t", with Clopper-Pearson limits that fail once in a million."""
    from scipy.special import betaincinv

    best = 0.0
    for threshold in np.quantile(second, [0.5, 0.75, 0.9, 0.97, 0.99, 0.999, 1], method="higher"):
        for event in (np.greater, np.greater_equal):
            hits, alarms = int(event(first, threshold).sum()), int(event(second, threshold).sum())
            if hits and alarms < _DRAWS:
                least = betaincinv(hits, _DRAWS - hits + 1, 1e-8) - delta
                most = betaincinv(alarms + 1, _DRAWS - alarms, 1 - 1e-8)
                best = max(best, math.log(least / most) if least > 0 else 0.0)
    return best
