"""A mechanism, a step and a metric for pettk."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import (
    Bounds,
    Budget,
    Floats,
    Mechanism,
    Predictions,
    Prepared,
    Shape,
    Step,
    Table,
    UtilityMetric,
    hookimpl,
    param,
)


@dataclass(frozen=True, kw_only=True)
class Sech(Mechanism):
    """Hyperbolic secant noise, for pure ε-DP.

    Its log density has a slope of at most 1 / scale, so the proof for Laplace noise carries over.
    """

    name = "sech"

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        return domain.clip(values) + self.sample(domain.l1_diameter / budget.epsilon, values.shape, rng)

    def sample(self, scale: float, shape: Shape, rng: Generator) -> Floats:
        return scale * np.log(np.tan(np.pi / 2 * (1 - rng.random(shape))))


@dataclass(frozen=True, kw_only=True)
class Significant(Step):
    """Rounds each released number to a few significant digits. Dates and ranges stay as they are."""

    name = "significant"
    keeps_dp = True  # It reads the release alone.

    digits: int = param(2, "The digits to keep.", at_least=1, at_most=15)

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        values = release.values.copy()
        for j, column in enumerate(release.columns):
            if column.numeric and not column.date_format and column.name not in release.generalized:
                values[:, j] = [float(f"{value:.{self.digits}g}") for value in values[:, j]]
        return replace(release, values=values)


@dataclass(frozen=True, kw_only=True)
class Brier(UtilityMetric):
    """The mean squared error of the predicted probabilities (Brier 1950)."""

    name = "brier"
    better = "lower"
    limits = (0.0, 2.0)

    def measure(self, predictions: Predictions) -> float:
        truth = np.eye(predictions.probabilities.shape[1])[predictions.labels]
        return float(np.square(predictions.probabilities - truth).sum(axis=1).mean())


@hookimpl
def pettk_mechanisms() -> list[type[Mechanism]]:
    return [Sech]


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Significant]


@hookimpl
def pettk_metrics() -> list[type[UtilityMetric]]:
    return [Brier]
