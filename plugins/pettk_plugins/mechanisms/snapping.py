"""Laplace noise on a grid as coarse as the noise itself."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bounds, Budget, Floats, Mechanism
from pettk_kernels.exact import discrete_laplace, scale_for
from pettk_plugins.mechanisms.grid import Grid, steps_for


@dataclass(frozen=True, kw_only=True)
class Snapping(Mechanism):
    """Laplace noise rounded to a coarse grid and clamped, for pure ε-DP (Mironov 2012).

    The columns share ε equally. The grid is as coarse as the noise, so where a column's share is 2 or less its only
    outputs are the two bounds and their midpoint. The paper's proof needs an exactly rounded logarithm; here the noise
    is drawn exactly on a fine grid instead, and the snapping is post-processing.
    """

    name = "snapping"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        scale = float(scale_for(1, domain.share(budget.epsilon)))
        steps, coarse = steps_for(scale), 2.0 ** math.ceil(math.log2(scale))
        centred = (values - domain.low) / np.where(domain.widths > 0, domain.widths, 1.0) - 0.5
        fine = Grid(Bounds(np.array([-0.5]), np.array([0.5])), np.array([steps]))
        noisy = fine.shifted(centred, discrete_laplace(scale * steps, values.shape, rng))
        return domain.low + (np.clip(np.rint(noisy / coarse) * coarse, -0.5, 0.5) + 0.5) * domain.widths
