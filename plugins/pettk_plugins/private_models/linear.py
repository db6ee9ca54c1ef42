"""Linear regression from noisy sufficient statistics.

Three Gaussian queries are made, each on rows that were clipped by what the earlier ones gave: the columns' means, their
spreads, and the sums of products of the standardised columns. Standardising first matters because bounds are usually
far wider than the values, and noise that is set by the bounds alone would drown the products.

A Gaussian query whose noise is sensitivity / μ is μ-GDP, and such queries compose exactly: their μ² add up (Dong, Roth
and Su 2022). So (ε, δ) is turned into one μ, and each query takes a share of μ². The sums are taken in whole steps,
and their noise is a discrete Gaussian that is as private as the continuous one.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Budget, Encoder, Floats, Graph, Predictor, Table, TargetScale, param
from pettk_kernels.delta import check_delta, default_delta
from pettk_kernels.exact import discrete_gaussian
from pettk_kernels.gaussian import discrete_sigma, exact_sigma
from pettk_kernels.grid import moved, rounded, whole_steps
from pettk_plugins.private_models.learner import PrivateLearner

_SHARES = {"count": 0.01, "mean": 0.08, "spread": 0.03, "means": 0.08, "spreads": 0.05, "gram": 0.25, "moments": 0.5}
# What is expected, before any row is seen, of a column that fills [-1, 1]: its mean's distance from 0, and its spread.
_MEAN_PRIOR, _SPREAD_PRIOR = 0.4, 0.4
# A normal distribution's standard deviation over its mean absolute deviation.
_TO_DEVIATION = math.sqrt(math.pi / 2)
# A factor has this many steps, and a term of a sum their square. Sums of up to 2**27 rows are then exact.
_STEPS = 2.0**12


@dataclass(frozen=True, kw_only=True)
class PrivateLinear(PrivateLearner):
    """Linear regression from sums of products with Gaussian noise (after Wang 2018).

    A quarter of the budget finds the columns' means and spreads, so that wide bounds cost little. The ridge penalty
    follows the noise.
    """

    name = "dp:linear"
    title = "private linear regression"
    effort = (0.006, 0.006)
    tag = "linear"
    default_model = "linear"
    exact = True
    tasks = frozenset({"regression"})
    requires = ("scipy",)
    promise = "(ε, δ)-DP for the model"
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    delta: float | None = param(
        None, "δ, below 1 / rows; by default the lower of 1e-5 and 0.1 / rows.", at_least=1e-100, below=1
    )

    def check(self, table: Table) -> None:
        check_delta(self.name, self.delta, table)

    def spent_delta(self, table: Table) -> float:
        return self.delta or default_delta(table)

    def shows_count(self) -> bool:
        return self.delta is None

    def learn(self, table: Table, rng: Generator) -> Predictor:
        encoder, target = Encoder.from_domain(table.features.columns), TargetScale.from_domain(table)
        queries = Queries(1 / exact_sigma(Budget(self.epsilon, self.spent_delta(table))) / self.most_rows(table), rng)
        weights = _regress(encoder, encoder.transform(table).astype(np.float64), target.transform(table), queries)
        return LinearRegressor(encoder, rounded(weights[:, None], _STEPS**-2), target)


@dataclass(frozen=True, eq=False)
class LinearRegressor:
    encoder: Encoder
    weights: Floats
    """The encoded columns and the intercept x 1."""
    target: TargetScale

    def __call__(self, rows: Table) -> Floats:
        return self.target.restore(self.encoder.transform(rows) @ self.weights[:-1] + self.weights[-1])

    def onnx(self, graph: Graph) -> str:
        return self.target.onnx(graph, graph.affine(self.encoder.onnx(graph), self.weights[:-1], self.weights[-1]))


@dataclass(frozen=True)
class Queries:
    """The only way by which anything of the rows reaches the model. Each name in `_SHARES` is asked once."""

    mu: float
    rng: Generator

    def ask(self, name: str, steps: Floats, sensitivity: float, unit: float = 1.0) -> tuple[Floats, float]:
        """A noisy sum and its noise's deviation, from the true sum in whole steps, `_STEPS`² to the `unit`.

        One row replaced, added or removed moves the sum by `sensitivity` units in L2.
        """
        sigma = discrete_sigma(sensitivity * _STEPS**2 / (self.mu * math.sqrt(_SHARES[name])))
        step = unit / _STEPS**2
        return moved(steps, discrete_gaussian(sigma, steps.shape, self.rng)) * step, sigma * step

    def sums(self, name: str, rows: Floats, sensitivity: float) -> tuple[Floats, float]:
        """`ask` for the sum of each column, whose values lie in [-1, 1]."""
        return self.ask(name, whole_steps(rows, _STEPS**2).sum(axis=0), sensitivity)


def _regress(encoder: Encoder, rows: Floats, truth: Floats, queries: Queries) -> Floats:
    """Weights for the encoded columns, and last the intercept. Numbers and the target lie in [-1, 1]."""
    numbers = len(encoder.centre)
    noisy, deviation = queries.sums("count", np.ones((len(rows), 1)), 1)
    count = max(float(noisy[0]), deviation, 1)
    mean, spread = _standards(truth[:, None], 1, 2, count, queries, "mean", "spread")
    # A number and its flag move by at most 2 together, and a one-hot block by √2.
    diameter = math.sqrt(4 * numbers + 2 * len(encoder.blocks))
    means, spreads = _standards(rows, numbers, diameter, count, queries, "means", "spreads")
    standard = np.column_stack([(rows - means) / spreads, np.ones(len(rows))])
    width = standard.shape[1]

    # Long rows are weighted down, which leaves a linear relation as it is. The more precise the sums, the fewer are.
    usual = math.sqrt(1 + numbers + float((means * (1 - means) / spreads**2)[numbers:].sum()))
    precision = count * queries.mu / width
    radius, reach = usual * max(precision / 100, 1) ** 0.25, 1.5 * max(precision / 20, 1) ** 0.25
    weights = radius / np.maximum(np.linalg.norm(standard, axis=1), radius)
    standard *= weights[:, None]
    response = np.clip(weights * (truth - mean) / spread, -reach, reach)
    standard, response = whole_steps(standard, _STEPS / radius), whole_steps(response, _STEPS / reach)
    gram, gram_noise = queries.ask("gram", standard.T @ standard, math.sqrt(2), radius**2)
    moments, moment_noise = queries.ask("moments", standard.T @ response, 2, radius * reach)

    slopes = _solve((gram + gram.T) / 2, gram_noise / math.sqrt(2), moments, moment_noise, usual) * spread
    slopes[:-1] /= spreads
    slopes[-1] += mean[0] - slopes[:-1] @ means
    return slopes


def _standards(
    rows: Floats, numbers: int, diameter: float, count: float, queries: Queries, first: str, second: str
) -> tuple[Floats, Floats]:
    """Each column's mean and spread. The first `numbers` columns lie in [-1, 1], and the others are 0 or 1."""
    sums, noise = queries.sums(first, rows, diameter)
    means = np.clip(sums / count / (1 + (noise / count / _MEAN_PRIOR) ** 2), -1, 1)
    means[numbers:] = np.maximum(means[numbers:], 0)
    distances = np.minimum(np.abs(rows[:, :numbers] - means[:numbers]), 1)
    sums, noise = queries.sums(second, distances, math.sqrt(numbers))
    doubt = (noise / count / (_SPREAD_PRIOR / 2)) ** 2
    found = (_TO_DEVIATION * sums / count + doubt * _SPREAD_PRIOR) / (1 + doubt)
    spreads = np.ones(len(means))
    spreads[:numbers] = np.clip(found, max(min(2 * noise / count, _SPREAD_PRIOR), 1e-6), 1)
    return means, spreads


def _solve(gram: Floats, gram_noise: float, moments: Floats, moment_noise: float, usual: float) -> Floats:
    """Post-processing: ridge regression, with a penalty that keeps either noise from dominating any direction."""
    values, vectors = np.linalg.eigh(gram)
    values = np.maximum(values, 0)
    # The Gram matrix's noise has eigenvalues up to 2√width times its deviation. Along a direction with eigenvalue e,
    # the second term gives the posterior mean for weights that explain about half of the target's variance.
    floor = 2 * math.sqrt(len(gram)) * gram_noise
    penalty = 1 + floor**2 / (values + floor) + moment_noise**2 * 2 * usual**2 / (values + floor)
    return vectors @ (vectors.T @ moments / (values + penalty))
