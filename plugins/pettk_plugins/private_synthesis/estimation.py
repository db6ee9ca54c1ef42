"""From noisy histograms to consistent ones, and from those to rows. All of it is post-processing."""

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints

_TINY = 1e-9


def nearest_counts(noisy: Floats, total: float) -> Floats:
    """The non-negative counts that sum to `total` and are nearest to `noisy`. Clipping would inflate empty cells."""
    falling = np.sort(noisy, axis=None)[::-1]
    level = np.max((np.cumsum(falling) - total) / np.arange(1, noisy.size + 1))
    return np.maximum(noisy - level, 0) + _TINY


def joint(noisy: Floats, sigma: float, first: Floats, second: Floats) -> Floats:
    """Strata x levels x levels with the margins `first` and `second` (each strata x levels), near to `noisy`.

    It departs from independence only as far as the departures stand out of the noise.
    """
    prior = independent(first, second)
    departure = noisy - prior
    signal = max(np.square(departure).sum() - sigma**2 * noisy.size, 0) * prior / prior.sum()
    counts = np.maximum(prior + departure * signal / (signal + sigma**2), 1e-4 * prior)
    for _ in range(30):
        counts *= (first / counts.sum(axis=2))[:, :, None]
        counts *= (second / counts.sum(axis=1))[:, None, :]
    return counts


def independent(first: Floats, second: Floats) -> Floats:
    """The counts of two variables that are independent within each stratum."""
    return first[:, :, None] * (second / second.sum(axis=1, keepdims=True))[:, None, :]


def groups_of(counts: Floats, least: float, *, ordered: bool, nullable: bool) -> Ints:
    """Each cell's group. Numbers merge with their neighbours, and rare categories with each other, up to `least`."""
    if not ordered:
        return np.unique(np.where(counts >= least, np.arange(len(counts)), -1), return_inverse=True)[1]
    groups, group, held = np.empty(len(counts), dtype=np.int64), 0, 0.0
    for cell, count in enumerate(counts):
        if held >= least or (nullable and 0 < cell == len(counts) - 1):
            group, held = group + 1, 0.0
        groups[cell], held = group, held + count
    return groups


def merged(counts: Floats, groups: Ints) -> Floats:
    """`counts`, summed by group along the last axis."""
    return np.apply_along_axis(lambda row: np.bincount(groups, row), -1, counts)


def draw_given(conditions: Ints, counts: Floats, rng: Generator) -> Ints:
    """For each row, a level in proportion to `counts[condition]`, by systematic sampling within each condition."""
    sizes = np.bincount(conditions, minlength=len(counts))
    ranks = np.argsort(np.lexsort((rng.random(len(conditions)), conditions)))
    place = ranks - (np.cumsum(sizes) - sizes)[conditions]
    shares = (place + rng.random(len(counts))[conditions]) / sizes[conditions]
    ends = np.cumsum(counts / counts.sum(axis=1, keepdims=True), axis=1) + np.arange(len(counts))[:, None]
    found = np.searchsorted(ends.ravel(), conditions + shares, side="right") - conditions * counts.shape[1]
    return found.clip(0, counts.shape[1] - 1)
