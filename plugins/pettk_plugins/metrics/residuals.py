"""How far a regression's predictions are from the truth."""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import Floats, Predictions, UtilityMetric


@dataclass(frozen=True, kw_only=True)
class Residual(UtilityMetric):
    tasks = frozenset({"regression"})
    default = True

    def measure(self, predictions: Predictions) -> float:
        return float(self.measure_resamples(predictions, np.ones((1, len(predictions.labels))))[0])


@dataclass(frozen=True, kw_only=True)
class R2(Residual):
    """The share of the target's variance that the model explains; guessing the mean gets 0."""

    name = "r2"
    title = "share of variation explained"
    headline = True
    limits = (-math.inf, 1.0)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        centred = predictions.labels - predictions.labels.mean(dtype=np.float64)
        squares = _mean(centred.astype(np.float64) ** 2, weights)
        variance = squares - _mean(centred, weights) ** 2
        return 1 - _mean(_errors(predictions) ** 2, weights) / np.where(variance > 1e-9 * squares, variance, np.nan)


@dataclass(frozen=True, kw_only=True)
class RMSE(Residual):
    """The root of the mean squared error, in the target's units."""

    name = "rmse"
    title = "typical error"
    better = "lower"
    limits = (0.0, math.inf)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        return np.sqrt(_mean(_errors(predictions) ** 2, weights))


@dataclass(frozen=True, kw_only=True)
class MAE(Residual):
    """The mean absolute error, in the target's units."""

    name = "mae"
    title = "average error"
    better = "lower"
    limits = (0.0, math.inf)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        return _mean(np.abs(_errors(predictions)), weights)


def _errors(predictions: Predictions) -> Floats:
    return predictions.predicted.astype(np.float64) - predictions.labels


def _mean(values: Floats, weights: Floats) -> Floats:
    totals = weights.sum(axis=1, dtype=np.float64)
    return weights @ values.astype(np.float64) / np.where(totals > 0, totals, np.nan)
