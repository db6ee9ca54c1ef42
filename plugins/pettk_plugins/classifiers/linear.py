"""Logistic and linear regression."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import Model, Predictor, Table, fit_estimator, param


@dataclass(frozen=True, kw_only=True)
class Logistic(Model):
    """Multinomial logistic regression with an L2 penalty, on standardised features."""

    name = "logistic"
    title = "logistic regression"
    effort = (0.006, 0.016)
    tags = frozenset({"logistic"})
    requires = ("sklearn.linear_model",)
    portable = True
    also_tried = True

    c: float = param(1.0, "The inverse of the L2 penalty; a smaller one overfits less.", above=0)
    iterations: int = param(300, "The most L-BFGS steps.", at_least=1)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return fit_estimator(LogisticRegression(C=self.c, max_iter=self.iterations), table)


@dataclass(frozen=True, kw_only=True)
class Linear(Model):
    """Linear regression with an L2 penalty, on standardised features."""

    name = "linear"
    title = "linear regression"
    effort = (0.006, 0.006)
    tags = frozenset({"linear"})
    tasks = frozenset({"regression"})
    requires = ("sklearn.linear_model",)
    portable = True
    also_tried = True

    l2: float = param(1.0, "The L2 penalty; a larger one overfits less.", above=0)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        from sklearn.linear_model import Ridge

        # Ridge works in the features' float32, which would round away the variation of a target far from 0.
        ridge, centre = Ridge(alpha=self.l2), np.mean(table.truth, dtype=np.float64)
        shift = centre * (np.array(table.names) == table.target)
        predictor = fit_estimator(ridge, replace(table, values=table.values - shift.astype(table.values.dtype)))
        ridge.intercept_ += centre
        return predictor
