"""Synthesis by sequential trees."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import Ints, Table, param
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Smoothed, as_table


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

    def _synthesize(self, train: Table, labels: Ints, weighting: PersonWeights, rng: Generator) -> Table:
        from pettk_plugins.synthesis.cart_trees import draw_rows

        return as_table(train, draw_rows(train, labels, self.leaf_size, weighting, rng), labels)
