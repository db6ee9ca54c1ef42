"""Numbers on a public grid, so that their last bits tell nothing of the rows (Mironov 2012)."""

import math

import numpy as np

from pettk.base import Floats
from pettk_kernels.exact import LARGEST


def whole_steps(values: Floats, steps: float) -> Floats:
    """Each value as a whole number of steps, `steps` to the unit. Rounding towards 0 makes no row longer.

    Sums of such numbers are exact in double precision, so one row moves them by no more than the proofs assume.
    """
    return np.trunc(values * steps)


def moved(sums: Floats, noise: Floats) -> Floats:
    """Whole numbers with whole noise. The result depends on their sum alone, even in its sign at 0."""
    return np.clip(sums + noise, -LARGEST / 2, LARGEST / 2) + 0.0


def rounded(weights: Floats, most: float) -> Floats:
    """To the nearest multiple of a power of two, the largest that is no more than `most`."""
    step = 2.0 ** math.floor(math.log2(most))
    return np.rint(weights / step) * step + 0.0
