"""Gaussian noise, by the classic bound and by the exact one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from pettk.api import Bounds, Budget, Floats, Mechanism, Shape
from pettk_plugins.mechanisms.exact import discrete_gaussian
from pettk_plugins.mechanisms.grid import Grid


@dataclass(frozen=True, kw_only=True)
class Gaussian(Mechanism):
    """Gaussian noise by the classic formula, for (ε, δ)-DP (Dwork and Roth 2014).

    σ = Δ sqrt(2 ln(1.25 / δ)) / ε, where Δ is the L2 distance between the two farthest rows. The formula is proven
    only up to ε = 1 and adds too little noise from about ε = 8. The guarantee then states the larger ε that holds.
    """

    name = "gaussian"
    exact_sampler = True
    needs_delta = True
    requires = ("scipy",)

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        return _noised(values, domain, classic_sigma(budget), rng)

    def spent(self, domain: Bounds, budget: Budget) -> Budget:
        return Budget(max(budget.epsilon, exact_epsilon(classic_sigma(budget), budget.delta)), budget.delta)

    def sample(self, scale: float, shape: Shape, rng: Generator) -> Floats:
        noise = rng.standard_normal(shape)
        noise *= scale
        return noise


@dataclass(frozen=True, kw_only=True)
class AnalyticGaussian(Mechanism):
    """The least Gaussian noise that gives (ε, δ)-DP, at any ε (Balle and Wang 2018)."""

    name = "analytic-gaussian"
    exact_sampler = True
    needs_delta = True
    requires = ("scipy",)

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        return _noised(values, domain, exact_sigma(budget), rng)


def _noised(values: Floats, domain: Bounds, sigma: float, rng: Generator) -> Floats:
    grid = Grid.over(domain, domain.l2_diameter * sigma)
    noise = discrete_gaussian(discrete_sigma(float(np.linalg.norm(grid.steps)) * sigma), values.shape, rng)
    return grid.shifted(values, noise)


def discrete_sigma(sigma: float) -> float:
    """The σ of a discrete Gaussian that is as private as a continuous one of `sigma` steps.

    The two do not have the same δ at the same σ. But take continuous noise, and round each result y to a whole number
    k with probability in proportion to exp(-(k - y)² / 2r²). By Poisson summation, the sum of these weights is the same
    for every y to within a factor of 1 ± 3 exp(-2π²r²), so k is a discrete Gaussian with σ² + r² to within that factor.
    At r = 8 it is 1 ± 1e-548. A millionth more noise pays for that, and for the rounding errors in solving for σ.
    """
    return math.hypot(sigma * (1 + 1e-6), 8)


def classic_sigma(budget: Budget) -> float:
    """The textbook σ for a sensitivity of 1."""
    return math.sqrt(2 * (math.log(1.25) - math.log(budget.delta))) / budget.epsilon


@lru_cache(maxsize=256)
def exact_sigma(budget: Budget) -> float:
    """The least σ that gives `budget` for a sensitivity of 1."""
    return _least(lambda sigma: _log_delta(budget.epsilon, sigma) <= math.log(budget.delta))


@lru_cache(maxsize=256)
def exact_epsilon(sigma: float, delta: float) -> float:
    """The least ε that `sigma` gives at `delta` for a sensitivity of 1."""
    return _least(lambda epsilon: _log_delta(epsilon, sigma) <= math.log(delta))


def _log_delta(epsilon: float, sigma: float) -> float:
    """Balle and Wang's theorem 8: δ = Φ(a) - exp(ε) Φ(b), with a and b = ±1 / 2σ - εσ."""
    from scipy.special import erfcx, log_ndtr

    a, b = 0.5 / sigma - epsilon * sigma, -0.5 / sigma - epsilon * sigma
    if b == -math.inf:
        return -math.inf
    # Since ε - b² / 2 = -a² / 2, the ratio of the two terms needs no exponential, and nothing overflows or cancels.
    ratio = float(erfcx(-b / math.sqrt(2))) / float(erfcx(-a / math.sqrt(2)))
    return float(log_ndtr(a)) + math.log(max(1 - ratio, math.ulp(1.0)))


def _least(enough: Callable[[float], bool]) -> float:
    """The least positive number that is `enough`. Bisection of its logarithm keeps the answer on the safe side."""
    low, high = -700.0, 700.0
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (low, middle) if enough(math.exp(middle)) else (middle, high)
    return math.exp(high)
