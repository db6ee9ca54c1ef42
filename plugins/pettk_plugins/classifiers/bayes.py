"""Naive Bayes on numbers and categories together."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Ints, Model, Predictor, Table, param

_BLOCK = 8192


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Model):
    """Naive Bayes: a Gaussian for each number, and smoothed counts for each category.

    A Gaussian on one-hot columns, the usual shortcut, would make the baseline weak and so flatter every PET. So would
    scikit-learn's smoothing of 1e-9, under which a column that is constant in one class outvotes all the others.
    """

    name = "naive-bayes"
    title = "a naive Bayes classifier"
    effort = (0.004, 0.002)
    tags = frozenset({"naive-bayes"})
    requires = ("sklearn.naive_bayes",)

    smoothing: float = param(0.01, "Added to each variance, as a share of the column's variance, roughly.", above=0)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        from scipy.special import softmax
        from sklearn.naive_bayes import GaussianNB

        encoder = Encoder.fit(table)
        encoded = encoder.transform(table)
        numbers = len(encoder.centre)
        present, sizes = np.unique(table.labels, return_counts=True)
        varying = np.flatnonzero(np.ptp(encoded[:, :numbers], axis=0) > 0)
        # scikit-learn's smoothing is a share of the largest variance, and the encoder's scales are only rough.
        gaussians = GaussianNB(var_smoothing=self.smoothing / max(encoded[:, varying].var(axis=0), default=1.0))
        if len(varying):
            gaussians.fit(encoded[:, varying], table.labels)
        counts = np.stack([encoded[table.labels == label, numbers:].sum(axis=0, dtype=np.float64) for label in present])
        weights, offsets = _log_likelihoods(encoder, numbers, counts, sizes)

        def predict(rows: Table) -> Floats:
            probabilities = np.zeros((len(rows), len(rows.classes)))
            for start in range(0, len(rows), _BLOCK):
                block = encoder.transform(rows.take(np.arange(start, min(start + _BLOCK, len(rows))))).astype(
                    np.float64
                )
                scores = block[:, numbers:] @ weights.T + offsets
                scores += gaussians.predict_joint_log_proba(block[:, varying]) if len(varying) else np.log(sizes)
                probabilities[start : start + _BLOCK, present] = softmax(scores, axis=1)
            return probabilities

        return predict


def _log_likelihoods(encoder: Encoder, numbers: int, counts: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """With Laplace smoothing, for the flags of missing numbers and the one-hot blocks: a linear map by class."""
    weights = np.zeros_like(counts)
    flags = min((block.start for block in encoder.blocks.values()), default=encoder.width) - numbers
    missing = (counts[:, :flags] + 1) / (sizes[:, None] + 2)
    weights[:, :flags] = np.log(missing / (1 - missing))
    for block in encoder.blocks.values():
        span = slice(block.start - numbers, block.stop - numbers)
        weights[:, span] = np.log((counts[:, span] + 1) / (counts[:, span] + 1).sum(axis=1, keepdims=True))
    return weights, np.log(1 - missing).sum(axis=1)
