"""Several signs of membership for each row, joined into one score."""

import numpy as np

from pettk.base.arrays import Bools, Floats

_FARTHEST = 4.0
"""In standard deviations. A few wild rows must not decide a signal's weight."""
_RIDGE = 10.0
"""Divided by the root of the number of examples, since fewer of them call for more even weights."""


def standardized(signals: Floats) -> Floats:
    """Rows x signals, each with mean 0 and variance 1, or 0 throughout if it is constant."""
    scaled = np.array(np.reshape(signals, (len(signals), -1)), dtype=np.float64, order="F")
    finite = np.where(np.isfinite(scaled), scaled, 0)
    np.clip(scaled, finite.min(axis=0) - 1, finite.max(axis=0) + 1, out=scaled)
    for _ in range(2):
        scaled -= scaled.mean(axis=0)
        scaled /= np.maximum(scaled.std(axis=0), 1e-9)
        np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)
    return scaled.astype(np.float32, order="C")


def weigh(signals: Floats, examples: Floats, members: Bools, usual: Floats | None = None) -> Floats:
    """For each row, the weighted sum of its signals that best tells members from other rows (Fisher 1936).

    `signals` is rows x signals, standardized, each higher for "member". `examples` holds the same signals for cases
    whose membership is known, and `members` says which of those are members. No weight is negative. `usual` is what
    each row's signals are on average, member or not; the part of the signals that it predicts is taken out first.
    """
    from scipy.optimize import nnls

    if members.all() or not members.any():
        return signals.mean(axis=1, dtype=np.float64)
    contrast = np.where(members, 1 / members.sum(), -1 / (~members).sum()).ravel()
    shift = contrast @ examples.reshape(len(contrast), -1)
    rest = signals.astype(np.float64)
    if usual is not None:
        usual = usual - usual.mean(axis=0)
        rest -= usual * np.clip((rest * usual).sum(axis=0) / np.maximum(np.square(usual).sum(axis=0), 1e-9), 0, 1)
    covariance = rest.T @ rest / len(rest)
    ridge = _RIDGE / np.sqrt(len(contrast)) * (np.diag(covariance) + 0.01)
    root = np.linalg.cholesky(covariance + np.diag(ridge))
    weights = nnls(root.T, np.linalg.solve(root, shift))[0]
    return rest @ (weights if weights.any() else np.ones(len(shift)))
