"""What a release is told of a real regression: its coefficients, with noise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, InputError, Table
from pettk_kernels.exact import discrete_gaussian
from pettk_plugins.analyses.design import Design, Rows
from pettk_plugins.analyses.formula import Formula, refusal
from pettk_plugins.analyses.glm import Fit, mean_of, variance_of

_ROUNDS = ((0.12, 0.08, 1), (0, 0.12, 1), (0.11, 0.19, 1), (0, 0.19, 1 / 2), (0, 0.19, 1 / 3))
"""Under DP, for each Newton step: the shares of the budget for the information and for the score, and its length.
The last three steps are averaged, so their noise is that of their shares together."""
_GRID = 2**14
"""A row adds whole numbers to a private sum, whose length is at most this."""
_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class Target:
    design: Design
    coefficients: Floats
    covariance: Floats
    """Of `coefficients` about the population's: the real rows' sampling error, and the noise."""


def perturbed(formula: Formula, real: Table, noise: Floats, variance: float) -> Target:
    """The fit under random weights, to first order. Each row's `noise` is its person's, and has this `variance`."""
    design = Design.of(formula, real)
    fit = Fit.of(design.family, rows := design.rows(real))
    coefficients = fit.coefficients + noise[rows.places] @ fit.influence()
    return Target(design, coefficients, fit.covariance() + variance * fit.sandwich())


def private(formula: Formula, real: Table, release: Table, rho: float, rng: Generator) -> Target:
    """Newton's method with noisy sums, in ρ-zCDP for one row of `real` added or removed.

    The DP release is public, so it gives the design, the starting point and every bound for nothing. A row far out
    in its terms gets less weight, which unlike clipping its score biases no coefficient (Mallows' weights).
    """
    design = Design.of(formula, release)
    family, made, rows = design.family, design.rows(release), design.rows(real)
    start = Fit.of(family, made)
    whitening = np.linalg.cholesky(start.inverse * len(made.y))
    unit = float(release.weights[made.places].mean())
    sizes = release.weights[made.places] / unit, real.weights[rows.places] / unit
    reach = float(np.quantile(sizes[0] * np.linalg.norm(made.x @ whitening, axis=1), 0.9))
    most = 1.0 if family == "logistic" else float(np.quantile(np.abs(made.y - start.mean), 0.999)) + 1e-12

    def parts(side: Rows, size: Floats, coefficients: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The whitened regressors, each row's weight, its variance and its residual."""
        x, mean = side.x @ whitening, mean_of(family, side.x @ coefficients + side.offset)
        weights = np.minimum(size, reach / (np.linalg.norm(x, axis=1) + 1e-12))
        return x, weights, variance_of(family, mean), (side.y - mean).clip(-most, most)

    coefficients, inverse, spread = start.coefficients, start.inverse, start.inverse
    for for_information, for_score, length in _ROUNDS:
        x, weights, variance, residuals = parts(rows, sizes[1], coefficients)
        if for_information:
            public, own, varied, _ = parts(made, sizes[0], coefficients)
            bound = float(np.quantile(own * varied * np.square(public).sum(axis=1), 0.98))
            measured, sigma = _information(x * np.sqrt(weights * variance)[:, None], bound, rho * for_information, rng)
            expected = (public.T * (own * varied)) @ public
            if np.trace(measured) < 4 * sigma * math.sqrt(len(measured)):
                raise refusal(formula.text, "the rows are too few for this ε; give a larger ε, or fewer terms")
            information = _denoised(measured, expected, sigma)
            inverse = np.linalg.inv(information)
            spread = information * (own**2 * varied).dot(np.square(public).sum(axis=1)) / np.trace(expected)
        score, _ = _noisy_sum(x * (weights * residuals)[:, None], reach * most, rho * for_score, rng)
        step = length * whitening @ inverse @ score
        # Far from the fit, a whole step of a curved model can overshoot.
        far = 0 if family == "linear" else np.sqrt(np.square(made.x @ step).mean()) / 1.5
        coefficients = coefficients + step / max(far, 1)
    noise = (reach * most) ** 2 / (2 * rho * sum(share for _, share, _ in _ROUNDS[2:]))
    left = made.y.var() - (made.x @ coefficients).var()
    dispersion = max(left, 0.1 * start.dispersion) if family == "linear" else max(start.dispersion, 1)
    inner = inverse @ (dispersion * spread + noise * np.eye(len(inverse))) @ inverse
    return Target(design, coefficients, whitening @ inner @ whitening.T)


def _noisy_sum(vectors: Floats, bound: float, rho: float, rng: Generator) -> tuple[Floats, float]:
    """The sum of the rows, each cut to the length `bound`; and the deviation of its noise."""
    return _with_noise(_whole_sum(vectors, bound), bound, rho, rng)


def _whole_sum(vectors: Floats, bound: float) -> Floats:
    with np.errstate(all="ignore"):
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), bound) * (1 + 1e-9)
        return np.trunc(np.nan_to_num(vectors / lengths, nan=0, posinf=0, neginf=0) * _GRID).sum(axis=0)


def _with_noise(total: Floats, bound: float, rho: float, rng: Generator) -> tuple[Floats, float]:
    sigma = _GRID / math.sqrt(2 * rho) * (1 + 1e-9)
    if sigma >= 2**30:
        raise InputError("ε is too small to keep an analysis; give a larger one")
    return (total + discrete_gaussian(sigma, total.shape, rng)) * bound / _GRID, sigma * bound / _GRID


def _information(x: Floats, bound: float, rho: float, rng: Generator) -> tuple[Floats, float]:
    """The noisy sum of each row's product with itself. A pair off the diagonal is measured once."""
    first, second = np.triu_indices(x.shape[1])
    stretch, total = np.where(first == second, 1, math.sqrt(2)), np.zeros(len(first))
    for start in range(0, len(x), _CHUNK):
        chunk = x[start : start + _CHUNK]
        total += _whole_sum(chunk[:, first] * chunk[:, second] * stretch, bound)
    noisy, sigma = _with_noise(total, bound, rho, rng)
    matrix = np.empty((x.shape[1], x.shape[1]))
    matrix[first, second] = matrix[second, first] = noisy / stretch
    return matrix, sigma


def _denoised(measured: Floats, expected: Floats, sigma: float) -> Floats:
    """The release's information at the measured size, plus the differences that stand out from the noise."""
    expected = expected * np.trace(measured) / np.trace(expected)
    gaps, axes = np.linalg.eigh(measured - expected)
    gaps *= np.maximum(1 - 2 * len(gaps) * sigma**2 / (gaps**2 + 1e-300), 0) ** 0.5
    sizes, axes = np.linalg.eigh(expected + (axes * gaps) @ axes.T)
    return (axes * np.maximum(sizes, min(sigma, sizes.mean() / 2))) @ axes.T
