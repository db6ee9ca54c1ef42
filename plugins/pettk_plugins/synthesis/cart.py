"""Synthesis by sequential trees."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import Table, param
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Sampler, Smoothed


@dataclass(frozen=True, kw_only=True)
class CART(Smoothed):
    """Sequential trees (Reiter 2005), pruned and smoothed.

    After the label, each column is drawn by trees on the columns before it. The trees keep only splits that chance
    seldom gives, and pick a bin of the column; the value comes from a smooth curve, not from a real row.
    """

    name = "synthetic:cart"
    effort = (0.024, 0.012)
    requires = ("scipy",)
    panel = ({}, {"smoothing": 5.0})

    leaf_size: int = param(8, "The fewest people in a leaf.", at_least=2)

    def _learn(self, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        from pettk_plugins.synthesis.cart_trees import Chain

        return Chain.fit(train, self.rows or len(train), self.leaf_size, weighting, rng)
