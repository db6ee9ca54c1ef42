"""How often a column's values are whole or round, measured privately, so that released values are as often."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Ints
from pettk_plugins.private_synthesis.bins import Bins
from pettk_plugins.private_synthesis.counts import bands_of
from pettk_plugins.private_synthesis.curator import Curator
from pettk_plugins.private_synthesis.scale import Scale

_MOST_REGIONS = 12
_PILE = 0.05


def round_steps(column: Column, scale: Scale) -> list[int]:
    """In ticks and rising, the steps that values may keep to: hundredths to thousands, or a timestamp's whole days."""
    places = (0,) if column.date_format else (2, 1, 0, -1, -2, -3)
    steps = [10 ** (scale.places - fewer) for fewer in places if fewer < scale.places]
    return [step for step in steps if step <= scale.length / (1 if step == 10**scale.places else 30)]


@dataclass(frozen=True, eq=False)
class Rounding:
    """A value in bin i that keeps to the step before `steps[j]` is rounded to that step with `chances[i, j]`."""

    steps: list[int]
    chances: Floats

    @classmethod
    def measure(cls, curator: Curator, variable: int, bins: Bins, steps: list[int], rho: float) -> "Rounding":
        """From one histogram of the coarsest step that each value keeps to, by region of the scale."""
        sigma, spread, whole = curator.sigma(rho), bins.widths > 1, 10**bins.scale.places
        # A large pile, such as one of zeros, tells nothing of how round the other values are.
        counted = spread | (bins.counts < _PILE * bins.counts.sum())
        if bins.counts[counted].sum() < 40 * sigma and whole in steps:
            steps = [whole]
        regions = bands_of(bins.counts * counted, 40 * sigma, _MOST_REGIONS, ordered=True, nullable=False)
        shape = (regions[-1] + 1, len(steps) + 1)

        def encode(values: Floats) -> Ints:
            ticks = bins.scale.ticks(values)
            found = bins.locate(ticks)
            cells = regions[found] * shape[1] + sum(ticks % step == 0 for step in steps)
            return np.where(counted[found], cells + 1, 0)

        curator.recode(variable, encode, shape[0] * shape[1] + 1)
        noisy = curator.measure((variable,), rho)[1:].reshape(shape)
        keeping = np.cumsum(noisy[:, ::-1], axis=1)[:, ::-1][:, 1:]
        stopping = np.where(noisy > 2.5 * sigma, noisy, 0)[:, :-1]
        # The rows that stop at the finer step show how many keep to the coarser one by chance.
        by_chance = stopping / (np.array(steps) / [1, *steps[:-1]] - 1)
        clear = keeping - by_chance > 3 * np.sqrt(sigma**2 * np.arange(len(steps), 0, -1) + by_chance + 1)
        # Bins of one tick are not rounded, so those of several must supply all the rows that stop.
        reaching = np.bincount(regions, bins.counts * spread)[:, None] - (np.cumsum(stopping, axis=1) - stopping)
        reaching = np.minimum(reaching, stopping + keeping)
        return cls(steps, (clear * (1 - (stopping + by_chance) / np.maximum(reaching, 1)))[regions])

    def apply(self, ticks: Ints, found: Ints, bins: Bins, limits: tuple[int, int], rng: Generator) -> Ints:
        """`ticks`, which lie in the bins `found`, with some moved to a round number: one in their bin if it has any."""
        low, high, finer = bins.edges[found], bins.edges[found + 1] - 1, 1
        for step, chances in zip(self.steps, self.chances.T, strict=True):
            least, most = -(-limits[0] // step), limits[1] // step
            chosen = (high > low) & (least <= most) & (ticks % finer == 0) & (rng.random(len(ticks)) < chances[found])
            nearest, first, last = (ticks + step // 2) // step, -(-low // step), high // step
            moved = np.where(first <= last, nearest.clip(first, last), nearest).clip(least, most)
            ticks, finer = np.where(chosen, moved * step, ticks), step
        return ticks
