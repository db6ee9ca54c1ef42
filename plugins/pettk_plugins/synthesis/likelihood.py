"""The attack that unlimited sampling allows: learning the synthesizer itself again from its rows."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Incompatible, Ints, Scores, Table, given
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights

_STRICTNESS = 2.0
"""As `smoothing`. The splits that are sought are plain among so many rows, and chance ones would blur them."""
_FLOORS = (0.002, 0.02, 0.2)
"""Added to a chance before its logarithm is taken. The least makes most of what the synthesizer never gives."""


@dataclass(frozen=True, kw_only=True)
class Likelihood(Attack):
    """Grows CART's chain of trees on a release of many times the table, and asks how likely each real row is under it.

    So many rows give away the synthesizer's own probabilities, as its saved file does. Those are higher for members.
    """

    name = "release-likelihood"
    tasks = ANY_TASK
    effort = (0.3, 0.1)
    requires = ("scipy",)
    needs = frozenset({"release", "references"})
    for_large_releases = True

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        from pettk_plugins.synthesis.cart_additive import shifted
        from pettk_plugins.synthesis.cart_trees import Chain

        real, made = evidence.rows, given(evidence.release)
        if made.generalized or len(made) < 2 * FEW:
            raise Incompatible("it needs a release of exact cells, and more than a few rows")
        chain = Chain.fit(made, 0, 8, PersonWeights(np.arange(len(made)), np.ones(len(made)), _STRICTNESS), rng)
        codes = [*(_bins(one.pool, one.starts, real, j) for j, one in enumerate(chain.variables)), real.labels]
        bins, signals = np.array(codes, dtype=np.int32), np.zeros((len(real), len(_FLOORS)))
        for k, trees in chain.trees.items():
            sums = [(one.scales, one.sums(bins)) for one in chain.additive[k]]
            for at, ((low, middle, high), tree) in enumerate(zip(chain.variables[k].questions, trees, strict=True)):
                asked = np.flatnonzero((low <= bins[k]) & (bins[k] < high))
                yes, starts = tree.chances(bins, asked), chain.variables[k].starts
                for scales, own in sums:
                    yes = shifted(yes, scales[at] * own[asked]) if at in scales else yes
                share = (starts[high] - starts[middle]) / (starts[high] - starts[low])
                # Against the chance with no other column known, so that it does not matter where the bins fall.
                found, usual = (np.where(bins[k, asked] >= middle, one, 1 - one)[:, None] for one in (yes, share))
                signals[asked] += np.log((found + _FLOORS) / (usual + _FLOORS))
        return Scores(signals[:, 1], signals=signals)


def _bins(pool: Floats, starts: Ints, real: Table, j: int) -> Ints:
    """Each real cell's bin: that of the pool's value at or below it."""
    order = np.argsort(pool, kind="stable")
    places = order[(np.searchsorted(pool[order], real.values[:, j], side="right") - 1).clip(0)]
    return np.searchsorted(starts, places, side="right") - 1
