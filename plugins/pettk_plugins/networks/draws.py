"""What a run draws at random while it trains, many steps at a time."""

import math

import numpy as np
from numpy.random import SFC64, Generator

from pettk.api import Bools, Floats, Ints, Shape

NO_ROW = -1
"""Fills a Poisson batch up to the size of the largest."""

_CACHE_BLOCK = 2**16


class Draws:
    """One run's randomness, from fast streams that `rng` seeds.

    A guarantee rests on the batches and the noise being `secret`. They are then drawn from `rng` itself, which is
    cryptographic for a model that is handed over.
    """

    def __init__(self, rows: int, batch: int, rng: Generator, *, secret: bool = False) -> None:
        self._rows, self._batch = rows, batch
        self._waiting: Ints = np.empty(0, dtype=np.int64)
        self.weights, self.noise, self._batches, self._units = (
            Generator(SFC64(seed)) for seed in rng.integers(2**63, size=(4, 3))
        )
        if secret:
            self.noise = self._batches = rng

    def shuffled(self, steps: int) -> Ints:
        """Steps x batch row numbers. Epochs are shuffled and laid end to end, so that every batch is full."""
        wanted = steps * self._batch
        if len(self._waiting) < wanted:
            epochs = [self._batches.permutation(self._rows) for _ in range(len(self._waiting), wanted, self._rows)]
            self._waiting = np.concatenate([self._waiting, *epochs])
        taken, self._waiting = self._waiting[:wanted], self._waiting[wanted:]
        return taken.reshape(steps, self._batch)

    def poisson(self, steps: int) -> Ints:
        """Steps x the largest batch. Each row joins each step on its own, with probability batch / rows."""
        trials = steps * self._rows
        count = self._batches.binomial(trials, self._batch / self._rows)
        step, row = np.divmod(np.sort(self._batches.choice(trials, count, replace=False, shuffle=False)), self._rows)
        place = np.arange(count) - np.searchsorted(step, step)
        batches = np.full((steps, place.max(initial=0) + 1), NO_ROW)
        batches[step, place] = row
        return batches

    def one_row_each(self, people: Ints, owned: Ints) -> Ints:
        """Batches of people as batches of rows. Person i's `owned[i]` rows follow those of person i - 1."""
        rows = np.cumsum(owned)[people] - 1 - self._batches.integers(owned[people])
        return np.where(people == NO_ROW, NO_ROW, rows)

    def kept(self, shape: tuple[int, int, int], rate: float) -> Bools:
        """Which units survive dropout. The rate is met to within 1 / 65536."""
        count = shape[0] * shape[1] * shape[2]
        bits = self._units.bit_generator.random_raw(-(-count // 4)).view(np.uint16)
        return (bits[:count] >= int(rate * 2**16)).reshape(shape)


def gaussian(deviation: float, shape: Shape, rng: Generator) -> Floats:
    """Normal noise in float32, by Box and Muller's transform on whole arrays.

    numpy's own sampler would take as long as the rest of a DP-SGD step, and torch's keeps only 32 bits of its seed.
    """
    import torch

    count = math.prod(shape)
    noise = np.empty(count + count % 2, dtype=np.float32)
    for start in range(0, count, _CACHE_BLOCK):
        block = noise[start : start + _CACHE_BLOCK]
        block[:] = rng.integers(2**64, size=len(block) // 2, dtype=np.uint64).view(np.uint32)
        # Without AVX-512, torch's logarithm and sine take half the time of numpy's.
        radius, angle = torch.from_numpy(block).view(2, -1)
        radius.add_(0.5).mul_(2.0**-32).log_().mul_(-2 * deviation**2).sqrt_()
        cosines = angle.mul_(2 * math.pi * 2.0**-32).cos()
        angle.sin_().mul_(radius)
        radius.mul_(cosines)
    return noise[:count].reshape(shape)
