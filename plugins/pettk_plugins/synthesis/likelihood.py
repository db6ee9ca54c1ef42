"""How likely a synthesizer makes each real row, as its saved file shows, or as unlimited sampling does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Incompatible, Ints, Scores, Table, given
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights

if TYPE_CHECKING:
    from pettk_plugins.synthesis.cart_trees import Chain
    from pettk_plugins.synthesis.synthesizer import Fitted

_DRAWN = 10_000
_AROUND = 12
"""A curve is compared with the real rows over so many of them on either side of a cell."""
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
        signals = _under_chain(_learnt_again(given(evidence.release), rng), evidence.rows)
        return Scores(signals[:, 1], signals=signals)


def read(fitted: "Fitted", real: Table, rng: Generator) -> Floats:
    """Rows x signals from the trees or the label model that a saved synthesizer holds, and from its columns' curves.

    A generator's weights give no likelihood, so a chain is learnt from its rows.
    """
    from scipy.special import log_softmax

    from pettk_plugins.synthesis.cart_trees import Chain

    learnt: Any = fitted.sampler
    chain = learnt if isinstance(learnt, Chain) else _learnt_again(fitted.sample(_DRAWN, rng), rng)
    curves = sum(_under_curve(np.sort(one.pool), real.values[:, j]) for j, one in enumerate(chain.variables))
    fits = np.zeros(len(real))
    if hasattr(learnt, "model"):
        logs = log_softmax(learnt.model.logits(learnt.encoder.transform(real).clip(-4, 4)), axis=1)
        fits = (logs * (real.labels[:, None] == learnt.classes)).sum(axis=1)
    return np.column_stack([_under_chain(chain, real), curves, fits])


def _learnt_again(made: Table, rng: Generator) -> "Chain":
    from pettk_plugins.synthesis.cart_trees import Chain

    if made.generalized or len(made) < 2 * FEW:
        raise Incompatible("it needs a release of exact cells, and more than a few rows")
    return Chain.fit(made, 0, 8, PersonWeights(np.arange(len(made)), np.ones(len(made)), _STRICTNESS), rng)


def _under_chain(chain: "Chain", real: Table) -> Floats:
    """Each row's log likelihood at each of the floors."""
    from pettk_plugins.synthesis.cart_additive import shifted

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
    return signals


def _under_curve(pool: Floats, cells: Floats) -> Floats:
    """Rows x 3: the sorted pool's share around each cell against the real share, and how it reaches out to the cell."""
    real, places = np.sort(cells), np.searchsorted(np.sort(cells), cells)
    low, high = (real[(places + shift).clip(0, len(real) - 1)] for shift in (-_AROUND, _AROUND))
    made, usual = ((one.searchsorted(high, "right") - one.searchsorted(low)) / len(one) for one in (pool, real))
    beyond = np.minimum(pool.searchsorted(cells, "right"), len(pool) - pool.searchsorted(cells)) / len(pool)
    return np.column_stack([np.log((made + 0.005) / (usual + 0.005)), beyond > 0, np.log(beyond + 0.01)])


def _bins(pool: Floats, starts: Ints, real: Table, j: int) -> Ints:
    """Each real cell's bin: that of the pool's value at or below it."""
    order = np.argsort(pool, kind="stable")
    places = order[(np.searchsorted(pool[order], real.values[:, j], side="right") - 1).clip(0)]
    return np.searchsorted(starts, places, side="right") - 1
