"""The area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Predictions
from pettk_plugins.metrics.confusion import Weighted, defined_mean, ratio


@dataclass(frozen=True, kw_only=True)
class AUC(Weighted):
    """How often a positive row outscores a negative one; a guess gets 0.5.

    For many classes, the mean of each class against the rest. It needs no threshold, so it ranks classifiers.
    """

    name = "auc"
    headline = True

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        labels, probabilities = predictions.labels, predictions.probabilities
        classes = np.unique(labels) if predictions.positive is None else [predictions.positive]
        by_row = np.ascontiguousarray(weights.T)
        return defined_mean(np.column_stack([_area(probabilities[:, c], labels == c, by_row) for c in classes]))


def _area(scores: Floats, positive: Bools, weights: Floats) -> Floats:
    """The Mann-Whitney statistic for weights of rows x resamples, with ties counted as half."""
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.zeros((len(negatives) + 1, weights.shape[1]), dtype=weights.dtype)
    np.cumsum(weights[negatives], axis=0, out=below[1:])
    beaten, tied = (below[np.searchsorted(scores[negatives], scores[positive], side)] for side in ("left", "right"))
    counts = weights[positive].astype(np.float64)
    return ratio((counts * (beaten + tied)).sum(axis=0) / 2, counts.sum(axis=0) * below[-1])


def placements(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of `others` below it, with ties counted as half. Their mean is the AUC."""
    ordered, order = np.sort(others), np.argsort(scores)
    shares = np.empty(len(scores))
    shares[order] = np.searchsorted(ordered, scores[order], "left") + np.searchsorted(ordered, scores[order], "right")
    return shares / (2 * len(ordered))
