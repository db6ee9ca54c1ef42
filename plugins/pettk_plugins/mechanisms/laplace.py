"""Laplace noise, and its counterpart on the integers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bounds, Budget, Floats, Mechanism, Shape
from pettk_kernels.exact import discrete_laplace, scale_for
from pettk_plugins.mechanisms.grid import Grid


@dataclass(frozen=True, kw_only=True)
class Laplace(Mechanism):
    """Laplace noise, for pure ε-DP (Dwork et al. 2006).

    Its scale is the L1 distance between the two farthest rows, over ε. Rows get the discrete Laplace distribution on a
    grid a million times finer than that scale, drawn exactly (Canonne, Kamath and Steinke 2020).
    """

    name = "laplace"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        grid = Grid.over(domain, domain.l1_diameter / budget.epsilon)
        return grid.shifted(
            values, discrete_laplace(scale_for(math.fsum(grid.steps), budget.epsilon), values.shape, rng)
        )

    def sample(self, scale: float, shape: Shape, rng: Generator) -> Floats:
        # The difference of two exponentials is Laplace, and takes no logarithm to draw.
        noise = rng.standard_exponential(shape)
        noise -= rng.standard_exponential(shape)
        noise *= scale
        return noise


@dataclass(frozen=True, kw_only=True)
class Geometric(Mechanism):
    """Two-sided geometric noise on integers, for pure ε-DP (Ghosh, Roughgarden and Sundararajan 2009).

    The columns share ε equally. A step of z has a probability proportional to exp(-|z| x share / width).
    """

    name = "geometric"
    takes = "integers"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        grid = Grid(domain, np.ceil(domain.widths))
        return grid.shifted(
            values, discrete_laplace(scale_for(grid.steps, domain.share(budget.epsilon)), values.shape, rng)
        )
