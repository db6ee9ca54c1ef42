"""The public grid on which noisy numbers leave. It depends on the domain and the budget, and on no row."""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import Bounds, Floats
from pettk_kernels.exact import LARGEST

_NOISE_BITS = 20
_MOST_BITS = 48


@dataclass(frozen=True, eq=False)
class Grid:
    """Each column's range in a whole number of equal steps, which go on beyond its bounds."""

    domain: Bounds
    steps: Floats
    """By column. This is the sensitivity of a position on the grid, whatever rounding went into finding it."""

    @classmethod
    def over(cls, domain: Bounds, noise: float) -> "Grid":
        """With steps of about one size in all columns: a millionth of `noise`, the size of the noise to come."""
        widest = float(domain.widths.max(initial=0))
        if not widest:
            return cls(domain, domain.widths)
        steps = np.ceil(domain.widths / widest * steps_for(noise / widest))
        return cls(domain, steps)

    def shifted(self, values: Floats, noise: Floats) -> Floats:
        """Each value moved to the nearest point within its bounds, and from there by `noise` whole steps."""
        step = self.domain.widths / np.maximum(self.steps, 1)
        positions = np.subtract(values, self.domain.low, dtype=np.float64)
        positions /= np.where(step > 0, step, 1.0)
        np.clip(np.rint(positions, out=positions), 0, self.steps, out=positions)
        positions += noise
        # Up to this clamp the sum is exact, and all that follows reads only the sum.
        np.clip(positions, -LARGEST / 2, LARGEST / 2, out=positions)
        positions *= step
        # Adding 0 turns -0.0 into 0.0, whose sign could tell which terms made the sum.
        positions += self.domain.low + 0.0
        return positions


def steps_for(noise: float) -> float:
    """The number of steps, a power of two, for a range of 1 and noise of this size."""
    bits = _NOISE_BITS - math.floor(math.log2(max(noise, 2.0**-_MOST_BITS)))
    return 2.0 ** min(max(bits, 0), _MOST_BITS)
