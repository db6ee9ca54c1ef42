"""Synthesis by sequential trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Release, Table, param
from pettk_plugins.synthesis.likelihood import read
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights
from pettk_plugins.synthesis.synthesizer import Fitted, Sampler, Smoothed

_POOL = 10_000
"""A saved synthesizer has a pool of values for at least so many rows."""


@dataclass(frozen=True, kw_only=True)
class CART(Smoothed):
    """Sequential trees (Reiter 2005), pruned and smoothed.

    After the label, each column is drawn by trees on the columns before it. The trees keep only splits that chance
    seldom gives, and pick a bin of the column; the value comes from a smooth curve, not from a real row.

    Where people have several rows, in one table or in linked ones, it makes whole people: their own columns, their
    number of rows, and then each row from those before it.
    """

    name = "synthetic:cart"
    title = "synthesis by decision trees"
    effort = (0.024, 0.026)
    requires = ("scipy",)
    links_rows = takes_linked = True
    panel = ({}, {"smoothing": 5.0})

    leaf_size: int = param(8, "The fewest people in a leaf.", at_least=2)

    def release(self, train: Table, rng: Generator) -> Release:
        if not train.has_histories:
            return super().release(train, rng)
        if not train.linked and np.count_nonzero(np.bincount(train.persons) > 1) < FEW:
            rows = super().release(train, rng).table
            return Release(replace(rows, people=np.arange(len(rows))))
        from pettk_plugins.synthesis.conditional import Learner
        from pettk_plugins.synthesis.histories import synthetic_people

        return Release(synthetic_people(train, self.rows, self._weigh(train, rng)[0], Learner(self.leaf_size, rng)))

    def sampler(self, train: Table, rng: Generator) -> Fitted:
        return replace(self, rows=_POOL).fit(train, rng)

    def signals(self, sampler: Any, rows: Table, rng: Generator) -> Floats:
        return read(sampler, rows, rng)

    def _learn(self, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        from pettk_plugins.synthesis.cart_trees import Chain

        return Chain.fit(train, self.rows or len(train), self.leaf_size, weighting, rng)
