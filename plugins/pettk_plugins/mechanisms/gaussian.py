"""Gaussian noise, by the classic bound and by the exact one."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bounds, Budget, Floats, Mechanism, Shape
from pettk_kernels.exact import discrete_gaussian
from pettk_kernels.gaussian import classic_sigma, discrete_sigma, exact_epsilon, exact_sigma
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
