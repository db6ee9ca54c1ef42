"""Naive Bayes from noisy counts and sums."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Encoder, Floats, Graph, Predictor, Table
from pettk_kernels.exact import discrete_laplace, scale_for
from pettk_kernels.grid import moved, whole_steps
from pettk_plugins.private_models.learner import PrivateLearner
from pettk_plugins.private_models.softmax import softmax

# A row adds at most 1, in L1, to each statistic of its class. Replacing it takes that from one class and adds to one.
_SENSITIVITY = 2.0
_STEPS = 2.0**20
_COUNT_SHARE = 0.1
_SUM_SHARE = 2 / 3
# How far a class is expected to lie from the pooled mean or frequency, and from the pooled variance.
_MEAN_SPREAD = 0.2
_VARIANCE_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Noisy:
    """A statistic for each class, with Laplace noise of this standard deviation."""

    values: Floats
    deviation: float


@dataclass(frozen=True, eq=False)
class Statistics:
    """All that is read from the rows. Numbers x are scaled to [-1, 1], and a missing one adds to neither sum."""

    counts: Noisy
    sums: Noisy
    squares: Noisy
    """Sums of 2x² - 1, which fills [-1, 1] and so needs half the noise that x² would."""
    tallies: Noisy
    """Counts of each missing number and of each category, as `Encoder` lays them out."""


@dataclass(frozen=True, kw_only=True)
class PrivateNaiveBayes(PrivateLearner):
    """Naive Bayes with Laplace noise on its counts, means and variances (Vaidya et al. 2013).

    Numbers are Gaussian and categories are counted. The noisier a class's estimate is, the more it is drawn to that of
    all classes together. This is DPM3 of Selvarathnam et al. 2023.
    """

    name = "dp:naive-bayes"
    title = "a private naive Bayes classifier"
    effort = (0.006, 0.004)
    tag = "naive-bayes"
    default_model = "naive-bayes"
    exact = True
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    def learn(self, table: Table, rng: Generator) -> Predictor:
        encoder = Encoder.from_domain(table.features.columns)
        return _estimate(encoder, self.measure(encoder, table, rng))

    def measure(self, encoder: Encoder, table: Table, rng: Generator) -> Statistics:
        """Each column, and each flag for a missing number, has an equal share of what the class counts leave of ε."""
        numbers, nullable = len(encoder.centre), _nullable(encoder)
        sums = np.zeros((len(table.classes), encoder.width))
        squares = np.zeros((len(table.classes), numbers))
        for label in np.unique(table.labels):
            rows = encoder.transform(table.take(table.labels == label))
            sums[label] = whole_steps(rows, _STEPS).sum(axis=0, dtype=np.float64)
            squares[label] = whole_steps(2 * np.square(rows[:, :numbers]) - 1, _STEPS).sum(axis=0, dtype=np.float64)
        # The encoder puts a missing number at 0, where it has just added -1.
        squares[:, nullable] += sums[:, numbers : numbers + nullable.sum()]
        parts = len(encoder.columns) + int(nullable.sum())
        epsilon = self.epsilon / self.most_rows(table)
        share = epsilon * (1 - _COUNT_SHARE) / max(parts, 1)
        counts = np.bincount(table.labels, minlength=len(table.classes)) * _STEPS
        return Statistics(
            counts=_noisy(counts[:, None], epsilon * _COUNT_SHARE, rng),
            sums=_noisy(sums[:, :numbers], share * _SUM_SHARE, rng),
            squares=_noisy(squares, share * (1 - _SUM_SHARE), rng),
            tallies=_noisy(sums[:, numbers:], share, rng),
        )


@dataclass(frozen=True, eq=False)
class BayesPredictor:
    encoder: Encoder
    log_priors: Floats
    means: Floats
    variances: Floats
    log_odds: Floats
    """Classes x flags and categories: what each adds to the log-likelihood of a row that has it."""

    def __call__(self, rows: Table) -> Floats:
        constant, linear, quadratic = self._coefficients()
        encoded = self.encoder.transform(rows).astype(np.float64)
        logits = constant + encoded @ linear
        return softmax(logits + np.square(encoded, out=encoded) @ quadratic)

    def onnx(self, graph: Graph) -> str:
        constant, linear, quadratic = self._coefficients()
        encoded = self.encoder.onnx(graph)
        squares = graph.op("MatMul", graph.op("Mul", encoded, encoded), quadratic)
        return graph.op("Softmax", graph.op("Add", graph.affine(encoded, linear, constant), squares), axis=1)

    def _coefficients(self) -> tuple[Floats, Floats, Floats]:
        """The logits as a polynomial in the encoded row."""
        numbers, nullable = self.means.shape[1], _nullable(self.encoder)
        constants = -(self.means**2 / self.variances + np.log(self.variances)) / 2
        linear = np.hstack([self.means / self.variances, self.log_odds])
        # A missing number is encoded as 0, which leaves only its constant to be taken out.
        linear[:, numbers : numbers + nullable.sum()] -= constants[:, nullable]
        quadratic = np.hstack([-0.5 / self.variances, np.zeros_like(self.log_odds)])
        return self.log_priors + constants.sum(axis=1), linear.T, quadratic.T


def _nullable(encoder: Encoder) -> Bools:
    return np.array([column.nullable for column in encoder.columns if column.numeric], dtype=bool)


def _noisy(steps: Floats, epsilon: float, rng: Generator) -> Noisy:
    """Sums that were taken in whole steps, with discrete Laplace noise, and back in the rows' units."""
    noise = discrete_laplace(scale_for(_SENSITIVITY * _STEPS, epsilon), steps.shape, rng)
    return Noisy(moved(steps, noise) / _STEPS, float(np.sqrt(2) * _SENSITIVITY / epsilon))


def _estimate(encoder: Encoder, statistics: Statistics) -> BayesPredictor:
    """Post-processing: this sees no row."""
    counts = np.maximum(statistics.counts.values, 0) + 0.5
    nullable, tallies = _nullable(encoder), statistics.tallies
    flags = int(nullable.sum())

    # A frequency is never taken to be smaller than the noise could have hidden.
    least = np.minimum((tallies.deviation / 2 + 0.5) / counts.sum(), 0.5)
    frequencies = np.clip(_shrunk(tallies, counts, _MEAN_SPREAD), 0, 1) + least
    missing, log_odds = frequencies[:, :flags] / (1 + 2 * least), np.log(frequencies)
    log_odds[:, :flags] = np.log(missing) - np.log1p(-missing)
    log_priors = np.log(counts[:, 0]) + np.log1p(-missing).sum(axis=1)
    for block in encoder.blocks.values():
        own = slice(block.start - len(nullable), block.stop - len(nullable))
        if own.stop > own.start:
            log_odds[:, own] -= np.log(frequencies[:, own].sum(axis=1, keepdims=True))

    present = np.repeat(counts, len(nullable), axis=1)
    present[:, nullable] = np.maximum(present[:, nullable] * (1 - missing), 0.5)
    means = np.clip(_shrunk(statistics.sums, present, _MEAN_SPREAD), -1, 1)
    deviation = statistics.squares.deviation / 2
    scatter = Noisy((statistics.squares.values + present) / 2 - present * means**2, deviation)
    hidden = deviation * np.sqrt(len(counts)) / present.sum(axis=0)
    variances = np.clip(_shrunk(scatter, present, _VARIANCE_SPREAD), 0, 1) + np.minimum(hidden, 1) + 1e-4
    return BayesPredictor(encoder, log_priors, means, variances, log_odds)


def _shrunk(totals: Noisy, counts: Floats, spread: float) -> Floats:
    """Totals over counts: the posterior mean, if classes lie about `spread` from their pooled value."""
    pooled = totals.values.sum(axis=0) / counts.sum(axis=0)
    weight = (totals.deviation / spread) ** 2
    return (counts * totals.values + weight * pooled) / (counts**2 + weight)
