"""The additive noise of least mean size for one number under pure ε-DP."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bounds, Budget, Floats, Ints, Mechanism
from pettk_kernels.exact import LARGEST, SPARE, geometric, scale_for, symmetric
from pettk_plugins.mechanisms.grid import Grid, steps_for


@dataclass(frozen=True, kw_only=True)
class Staircase(Mechanism):
    """Noise whose density falls in steps, for pure ε-DP (Geng and Viswanath 2014).

    The columns share ε equally, since even a small shift can cross a step in every column. It is smaller than Laplace
    noise where a column's share is above about 1, and the same below. This is the paper's discrete form, drawn exactly.
    """

    name = "staircase"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        scale = float(scale_for(1, domain.share(budget.epsilon)))
        steps, higher, chance = stair(scale)

        def sizes(_: Ints | slice, count: int) -> Floats:
            along = np.where(
                rng.random(count) < chance,
                rng.integers(higher, max(steps, higher + 1), count),
                rng.integers(higher, size=count),
            )
            return np.minimum(geometric(scale, count, rng) * steps + along, LARGEST)

        grid = Grid(domain, np.where(domain.widths > 0, float(steps), 0.0))
        return grid.shifted(values, symmetric(sizes, values.shape, rng))


def stair(scale: float) -> tuple[int, int, float]:
    """For ε = 1 / `scale`: the grid steps in a stair, those in its higher part, and the chance of its lower part.

    Each stair is exactly exp(-ε) times as likely as the one before. That is ε-DP as long as the probabilities never
    rise, so the lower part's chance is rounded up, but not beyond its share of the steps.
    """
    root = math.exp(-min(0.5 / scale, 300))
    steps = int(steps_for(root * max(scale, 1)))
    # The paper's best width for the higher part is 1 / (1 + exp(ε / 2)) of the stair.
    higher = max(round(steps * root / (1 + root)), 1)
    lower = (steps - higher) * root**2
    return steps, higher, min(lower / (higher + lower) * (1 + 16 * SPARE), 1 - higher / steps)
