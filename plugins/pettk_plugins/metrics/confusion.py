"""Metrics of the predicted class, from the confusion counts of every resample at once."""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Ints, Predictions, RelativeMetric, UtilityMetric


@dataclass(frozen=True, eq=False)
class Counts:
    """Each is resamples x classes."""

    hits: Floats
    actual: Floats
    predicted: Floats

    @property
    def total(self) -> Floats:
        return self.actual.sum(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class Weighted(UtilityMetric):
    """A metric that is defined on weighted rows."""

    limits = (0.0, 1.0)
    default = True

    def support(self, labels: Ints, positive: int | None) -> float:
        """A mean over the classes is as uncertain as one share of this many rows."""
        sizes = np.unique(labels, return_counts=True)[1]
        return float(len(sizes) ** 2 / (1 / sizes).sum())

    def measure(self, predictions: Predictions) -> float:
        return float(self.measure_resamples(predictions, np.ones((1, len(predictions.labels))))[0])

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PerClass(Weighted):
    """The positive class's value; without one, the mean over the classes that the test rows have."""

    def support(self, labels: Ints, positive: int | None) -> float:
        return super().support(labels, None) if positive is None else float(np.sum(labels == positive))

    def by_class(self, counts: Counts) -> Floats:
        raise NotImplementedError

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        counts = _count(predictions, weights)
        values = np.where(counts.actual > 0, self.by_class(counts), np.nan)
        return defined_mean(values) if predictions.positive is None else values[:, predictions.positive]


@dataclass(frozen=True, kw_only=True)
class Accuracy(Weighted):
    """The share of test rows that are classed rightly."""

    name = "accuracy"
    title = "share of right answers"

    def support(self, labels: Ints, positive: int | None) -> float:
        return len(labels)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        right = predictions.predicted == predictions.labels
        totals = _totals(weights, np.array([right, ~right]))
        return ratio(totals[:, 0], totals.sum(axis=1))


@dataclass(frozen=True, kw_only=True)
class AccuracyLoss(RelativeMetric):
    """The share of the baseline's accuracy that is lost.

    1 - accuracy / accuracy of the same model without a PET (Selvarathnam et al. 2023, equation 8).
    """

    name = "accuracy-loss"
    title = "share of right answers lost"
    of = Accuracy
    better = "lower"
    limits = (-math.inf, 1.0)
    default = True

    def compare(self, protected: Floats, baseline: Floats) -> Floats:
        return 1 - ratio(protected, baseline)


@dataclass(frozen=True, kw_only=True)
class TrainTestGap(Accuracy):
    """Accuracy on members less that on held-out rows: overfitting."""

    name = "train-test-gap"
    title = "advantage on its own training rows"
    gap = True
    better = "lower"
    limits = (-1.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class BalancedAccuracy(Weighted):
    """The mean recall of the classes; a guess gets 1/classes."""

    name = "balanced-accuracy"
    title = "average share of each class found"
    always = True

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        counts = _count(predictions, weights)
        several = (counts.actual > 0).sum(axis=1) > 1
        return np.where(several, defined_mean(ratio(counts.hits, counts.actual)), np.nan)


@dataclass(frozen=True, kw_only=True)
class Precision(PerClass):
    """The share of rows called positive that are positive.

    It is 0 for a class that is never predicted.
    """

    name = "precision"
    title = "share of flagged cases that are true"

    def by_class(self, counts: Counts) -> Floats:
        return np.nan_to_num(ratio(counts.hits, counts.predicted))


@dataclass(frozen=True, kw_only=True)
class Recall(PerClass):
    """The share of positive rows that are found."""

    name = "recall"
    title = "share of true cases found"
    watched = True

    def by_class(self, counts: Counts) -> Floats:
        return ratio(counts.hits, counts.actual)


@dataclass(frozen=True, kw_only=True)
class Specificity(PerClass):
    """The share of negative rows that are called negative."""

    name = "specificity"
    title = "share of negative cases cleared"

    def support(self, labels: Ints, positive: int | None) -> float:
        return super().support(labels, None) if positive is None else float(np.sum(labels != positive))

    def by_class(self, counts: Counts) -> Floats:
        return 1 - ratio(counts.predicted - counts.hits, counts.total - counts.actual)


@dataclass(frozen=True, kw_only=True)
class F1(PerClass):
    """The harmonic mean of precision and recall."""

    name = "f1"
    title = "score for finding true cases"

    def by_class(self, counts: Counts) -> Floats:
        return ratio(2 * counts.hits, counts.actual + counts.predicted)


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where `whole` is 0."""
    return part / np.where(whole > 0, whole, np.nan)


def defined_mean(values: Floats) -> Floats:
    """The mean of each row, over the values that are not NaN."""
    return ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1, dtype=np.float64))


def _count(predictions: Predictions, weights: Floats) -> Counts:
    classes, labels, predicted = predictions.probabilities.shape[1], predictions.labels, predictions.predicted
    codes = np.array([np.where(labels == predicted, labels, -1), labels, predicted])
    totals = _totals(weights, (codes[:, None] == np.arange(classes)[:, None]).reshape(3 * classes, len(labels)))
    return Counts(totals[:, :classes], totals[:, classes : 2 * classes], totals[:, 2 * classes :])


def _totals(weights: Floats, kinds: Bools) -> Floats:
    """Resamples x kinds, from kinds x rows."""
    return (kinds.astype(weights.dtype) @ weights.T).T.astype(np.float64, order="C")
