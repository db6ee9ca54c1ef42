"""The two ends that every result is read against: no protection, and no learning."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, PET, PREDICTION, Model, Predictor, Table, objective


@dataclass(frozen=True, kw_only=True)
class NoProtection(PET):
    """No protection: the model learns from the real rows. Every run includes it."""

    name = "none"
    baseline = True
    tasks = ANY_TASK


@dataclass(frozen=True, kw_only=True)
class Majority(Model):
    """Ignores the features and predicts the class frequencies, or the mean."""

    name = "majority"
    title = "a constant guess"
    effort = (0.002, 0.002)
    tasks = PREDICTION

    def fit(self, table: Table, rng: Generator) -> Predictor:
        best = objective(table).constant(table)
        return lambda rows: np.tile(best, (len(rows), 1))
