"""Synthesis by sequential trees."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import ANY_TASK, Release, Table, param
from pettk_plugins.synthesis.synthesizer import Synthesizer, as_table


@dataclass(frozen=True, kw_only=True)
class CART(Synthesizer):
    """Sequential trees (Reiter 2005), with smoothing.

    After the label, each column is drawn from the real rows that share a leaf of a tree on the columns before it.
    Numbers that few rows share are smoothed, and a column's lone extremes are never handed back.
    """

    name = "synthetic:cart"
    requires = ("sklearn",)
    tasks = ANY_TASK
    panel = ({},)

    leaf_size: int = param(8, "The fewest real rows in a leaf. Smaller leaves copy more.", at_least=2)

    def release(self, train: Table, rng: Generator) -> Release:
        from pettk_plugins.synthesis.cart_trees import draw_rows

        labels = self._draw_labels(train, rng)
        return Release(as_table(train, draw_rows(train, labels, self.leaf_size, rng), labels))
