"""Several signs of membership for each row, joined into one score."""

from collections.abc import Callable

import numpy as np

from pettk.base.arrays import Bools, Floats
from pettk.base.compiled import compiled

_FARTHEST = 4.0
"""In standard deviations. A few wild rows must not decide a signal's weight."""
_RIDGE = 10.0
"""Divided by the root of the number of examples, since fewer of them call for more even weights."""


def standardized(signals: Floats) -> Floats:
    """Rows x signals, each with mean 0 and variance 1, or 0 throughout if it is constant."""
    scaled = np.array(np.reshape(signals, (len(signals), -1)).T, dtype=np.float64, order="C")
    if not np.isfinite(scaled).all():
        finite = np.where(np.isfinite(scaled), scaled, 0)
        np.clip(scaled, finite.min(axis=1, keepdims=True) - 1, finite.max(axis=1, keepdims=True) + 1, out=scaled)
    _standardize(scaled)
    return scaled.T.astype(np.float32, order="C")


@compiled(reads="", writes="float64[:,:]")
def _standardize(signals: Floats) -> None:
    """Twice, since the wild rows that the first turn draws in have inflated its spread."""
    rows = signals.shape[1]
    for turn in range(2 * len(signals)):
        signal, total, squares = signals[turn // 2], 0.0, 0.0
        for row in range(rows):
            total += signal[row]
        for row in range(rows):
            signal[row] -= total / rows
            squares += signal[row] * signal[row]
        factor = 1 / max((squares / rows) ** 0.5, 1e-9)
        for row in range(rows):
            value = signal[row] * factor
            signal[row] = _FARTHEST if value > _FARTHEST else -_FARTHEST if value < -_FARTHEST else value


def weigh(signals: Floats, examples: Floats, members: Bools, usual: Floats | None = None) -> Floats:
    """For each row, the weighted sum of its signals that best tells members from other rows (Fisher 1936).

    `signals` is rows x signals, standardized, each higher for "member". `examples` holds the same signals for cases
    whose membership is known, and `members` says which of those are members. No weight is negative. `usual` is what
    each row's signals are on average, member or not; the part of the signals that it predicts is taken out first.
    """
    return weighing(signals, usual)(examples, members)


def weighing(signals: Floats, usual: Floats | None = None) -> Callable[[Floats, Bools], Floats]:
    """`weigh`, for any examples and their members."""
    from scipy.optimize import nnls

    rest = signals.astype(np.float64)
    if usual is not None:
        usual = usual.astype(np.float64)
        usual -= np.full(len(usual), 1 / len(usual)) @ usual
        slopes = np.einsum("ij,ij->j", rest, usual) / np.maximum(np.einsum("ij,ij->j", usual, usual), 1e-9)
        rest -= np.multiply(usual, np.clip(slopes, 0, 1), out=usual)
    covariance = rest.T @ rest / len(rest)

    def weighed(examples: Floats, members: Bools) -> Floats:
        if members.all() or not members.any():
            return signals.mean(axis=1, dtype=np.float64)
        contrast = np.where(members, 1 / members.sum(), -1 / (~members).sum()).ravel()
        shift = contrast.astype(examples.dtype) @ examples.reshape(len(contrast), -1)
        ridge = _RIDGE / np.sqrt(len(contrast)) * (np.diag(covariance) + 0.01)
        root = np.linalg.cholesky(covariance + np.diag(ridge))
        weights = nnls(root.T, np.linalg.solve(root, shift))[0]
        return rest @ (weights if weights.any() else np.ones(len(shift)))

    return weighed
