"""From noisy counts to usable ones, and from those to rows. All of it is post-processing."""

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints

TINY = 1e-9


def nearest_counts(noisy: Floats, total: float) -> Floats:
    """The positive counts that sum to `total` and are nearest to `noisy`. Clipping would inflate empty cells."""
    falling = np.sort(noisy, axis=None)[::-1]
    level = np.max((np.cumsum(falling) - total) / np.arange(1, noisy.size + 1))
    return np.maximum(noisy - level, 0) + TINY


def bands_of(counts: Floats, least: float, most: int, *, ordered: bool, nullable: bool) -> Ints:
    """Each cell's band. There are at most `most` bands, and nearly all hold `least` rows or more.

    Numbers join their neighbours, and rare categories join each other. Missing numbers stay apart.
    """
    while True:
        if ordered:
            bands = _runs(counts[: len(counts) - nullable], least)
            bands = np.append(bands, [bands[-1] + 1] * nullable).astype(np.int64)
        else:
            bands = np.unique(np.where(counts >= least, np.arange(len(counts)), -1), return_inverse=True)[1]
        if bands.max() < most:
            return bands
        least *= 1.1


def _runs(counts: Floats, least: float) -> Ints:
    bands, band, held = np.empty(len(counts), dtype=np.int64), 0, 0.0
    for cell, (count, rest) in enumerate(zip(counts, np.cumsum(counts[::-1])[::-1], strict=True)):
        if (held >= least and rest >= least / 3) or (count >= least and held >= least / 3):
            band, held = band + 1, 0.0
        bands[cell], held = band, held + count
    return bands


def draw_given(conditions: Ints, counts: Floats, rng: Generator) -> Ints:
    """For each row, a level in proportion to `counts[condition]`, by systematic sampling within each condition.

    Independent draws would add a second sampling error to the one that the real rows already carry.
    """
    shuffled = rng.permutation(len(conditions))
    order = shuffled[np.argsort(conditions[shuffled].astype(np.min_scalar_type(len(counts))), kind="stable")]
    sizes = np.bincount(conditions, minlength=len(counts))
    ends = np.cumsum(counts + 1e-300, axis=1)
    ends = np.floor(ends / ends[:, -1:] * sizes[:, None] + rng.random((len(counts), 1))).astype(np.int64)
    takers = np.diff(np.minimum(ends, sizes[:, None]), axis=1, prepend=0)
    levels = np.empty(len(conditions), dtype=np.int32)
    levels[order] = np.repeat(np.tile(np.arange(counts.shape[1]), len(counts)), takers.ravel())
    return levels
