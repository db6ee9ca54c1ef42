"""The attack on a model's file."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import PREDICTION, Attack, Evidence, Scores, given, standardized
from pettk_plugins.attacks.likelihood import own_fit
from pettk_plugins.attacks.stored_sums import moments, weights
from pettk_plugins.attacks.stored_values import categories, values_and_cuts, whole_rows
from pettk_plugins.attacks.views import Stored


@dataclass(frozen=True, kw_only=True)
class Parameters(Attack):
    """Reads every number and label that the model's file holds.

    It looks for a candidate's own values, rows and categories, and for a tree's cuts between them. It solves for the
    members that give the stored means, spreads and linear weights (Dwork et al. 2015). Each of these signs, and how
    well the weights fit the row, is then set against the reference models'.
    """

    name = "parameters"
    tasks = PREDICTION
    effort = (0.006, 0.006)
    needs = frozenset({"contents", "predictions", "references"})
    strong = True
    default = True

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        stored, outputs = Stored(given(evidence.contents), evidence.rows), given(evidence.predictions)
        single = [values_and_cuts(stored), whole_rows(stored), categories(stored)]
        summed = [moments(stored), weights(stored, outputs), own_fit(outputs, evidence.rows)]
        signals = np.vstack([*single, *summed]).T
        return Scores(standardized(signals).mean(axis=1), signals=signals)
