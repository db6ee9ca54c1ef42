"""The area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Guesses, Ints, Predictions, compiled
from pettk_plugins.metrics.confusion import Weighted, defined_mean


@dataclass(frozen=True, kw_only=True)
class AUC(Weighted):
    """How often a positive row outscores a negative one; a guess gets 0.5.

    For many classes, the mean of each class against the rest. It needs no threshold, so it ranks classifiers.
    """

    name = "auc"
    title = "prediction score"
    headline = True

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        labels, probabilities = predictions.labels, predictions.probabilities
        classes = np.unique(labels) if predictions.positive is None else [predictions.positive]
        # Ranking one class against the rest is what an attack does with members.
        rankings = (Guesses(labels == c, probabilities[:, c], np.zeros(len(labels))) for c in classes)
        return defined_mean(np.column_stack([ranking.auc(weights) for ranking in rankings]))


def placements(scores: Floats, truth: Floats | Bools) -> Floats:
    """For each row, the share of the other class that it is ranked rightly against, with ties counted as half.

    All three are targets x rows, and the scores are float32. A row whose truth is neither 0 nor 1 gets 0. The mean over
    either class is the AUC.
    """
    shares = np.zeros(scores.shape)
    _place(scores, np.argsort(scores), truth, shares)
    return shares


@compiled(reads="float32[:,:] int64[:,:] float32[:,:]", writes="float64[:,:]")
def _place(scores: Floats, order: Ints, truth: Floats | Bools, shares: Floats) -> None:
    """Walk up through the runs of equal scores, and count the rows of each class that lie below."""
    rows = scores.shape[1]
    for target in range(len(scores)):
        positives = negatives = 0
        for row in range(rows):
            positives += truth[target, row] == 1
            negatives += truth[target, row] == 0
        start = yes_below = no_below = yes_tied = no_tied = 0
        for place in range(rows):
            row = order[target, place]
            yes_tied += truth[target, row] == 1
            no_tied += truth[target, row] == 0
            if place + 1 < rows and scores[target, order[target, place + 1]] == scores[target, row]:
                continue
            wins, losses = (no_below + no_tied / 2) / negatives, (yes_below + yes_tied / 2) / positives
            for tied in range(start, place + 1):
                row = order[target, tied]
                shares[target, row] = wins if truth[target, row] == 1 else 1 - losses if truth[target, row] == 0 else 0
            start, yes_below, no_below = place + 1, yes_below + yes_tied, no_below + no_tied
            yes_tied = no_tied = 0
