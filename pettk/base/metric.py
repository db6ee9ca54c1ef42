"""Metrics: predictions, attack scores or two tables in, a number out."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Floats, Ints
from pettk.base.component import Component
from pettk.base.guesses import Guesses
from pettk.base.pet import Release
from pettk.base.table import Table


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's output on the test rows of one round."""

    labels: Ints
    probabilities: Floats
    positive: int | None
    """The positive class; None where there are many classes and the user named none, so metrics macro-average."""

    @property
    def predicted(self) -> Ints:
        return self.probabilities.argmax(axis=1)

    def take(self, rows: Ints) -> "Predictions":
        return Predictions(self.labels[rows], self.probabilities[rows], self.positive)


@dataclass(frozen=True, kw_only=True)
class Metric(Component):
    """Subclass one of the four sorts below. Return NaN where the metric is undefined: that round is left out."""

    kind = "metrics"
    better: ClassVar[Literal["higher", "lower"]] = "higher"
    limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The range of its values, which its interval keeps to."""
    default: ClassVar[bool] = False
    """Whether it is measured where the user names no metric."""


def _repeated(weights: Floats) -> list[Ints]:
    return [np.repeat(np.arange(len(counts)), counts.astype(np.int64)) for counts in weights]


@dataclass(frozen=True, kw_only=True)
class UtilityMetric(Metric):
    """How good a model's predictions are."""

    gap: ClassVar[bool] = False
    """Whether to report its value on the members less its value on the held-out rows."""
    headline: ClassVar[bool] = False
    """Whether the recommendation ranks cells by it, if higher is better. The headline is measured in every run."""

    def measure(self, predictions: Predictions) -> float:
        raise NotImplementedError

    def support(self, labels: Ints, positive: int | None) -> float:
        """How many of these rows it rests on. A perfect score on few rows gets a wide interval."""
        return len(labels)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        """One value for each row of `weights`, which counts how often each test row is drawn. Override for speed."""
        return np.array([self.measure(predictions.take(rows)) if len(rows) else np.nan for rows in _repeated(weights)])


@dataclass(frozen=True, kw_only=True)
class RelativeMetric(Metric):
    """A utility metric set against its value for the same model without a PET."""

    of: ClassVar[type[UtilityMetric]]

    def compare(self, protected: Floats, baseline: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ReleaseMetric(Metric):
    """How near a release is to the training rows. Raise `Incompatible` where it does not apply."""

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class AttackMetric(Metric):
    """How well an attack tells members from held-out rows."""

    better: ClassVar[Literal["higher", "lower"]] = "lower"
    resampled: ClassVar[bool] = True
    """Whether it has a meaning on resampled rows. If not, its interval comes from the rounds alone."""
    headline: ClassVar[bool] = False
    """Whether it is the one that is shown where there is room for one figure an attack."""
    chance: ClassVar[float | None] = None
    """What guessing scores."""

    def measure(self, guesses: Guesses) -> float:
        raise NotImplementedError

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        """One value for each row of `weights`, which counts how often each row is drawn. Override for speed."""
        return np.array([self.measure(guesses.take(rows)) if len(rows) else np.nan for rows in _repeated(weights)])
