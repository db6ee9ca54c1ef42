"""Membership from a release's weighted shares."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Incompatible, Scores, Table, given
from pettk_plugins.weights.margins import cuts_of, groups_of


@dataclass(frozen=True, kw_only=True)
class WeightedMarginals(Attack):
    """Sees whether the release's weighted shares lean towards a row's own values, and more so for a heavy row.

    Calibrated weights carry each column's real shares more exactly than the rows' counts do. It runs with --weight.
    """

    name = "weighted-marginals"
    tasks = ANY_TASK
    effort = (0.002, 0.002)
    needs = frozenset({"release", "references"})
    default = True

    def suits(self, table: Table) -> bool:
        return table.weight is not None

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, made = evidence.rows.with_target_column(), given(evidence.release).with_target_column()
        if real.weight is None:
            raise Incompatible("the table has no --weight")
        own, released = real.weights, np.nan_to_num(made.values[:, made.index(real.weight)]).clip(0)
        lean = np.zeros(len(real))
        for j, column in enumerate(real.columns):
            if column.name != real.weight and column.name not in made.generalized:
                groups = groups_of(real.values[:, j], cuts := cuts_of(column, made.values[:, j]))
                shares = np.bincount(groups, own, len(cuts) + 2) / own.sum()
                shown = np.bincount(groups_of(made.values[:, j], cuts), released, len(shares)) / (released.sum() or 1)
                excess = np.divide(shown - shares, shares, out=np.zeros(len(shares)), where=shares * shown > 0)
                lean += excess.clip(-1, 1)[groups]
        # The log likelihood ratio of a Gaussian sum is linear in what the row adds to it.
        scores = (lean - np.average(lean, weights=own)) * own / own.mean()
        return Scores(scores, signals=scores[:, None])
