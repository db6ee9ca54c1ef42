"""Linear, logistic and Poisson regressions, by iteratively reweighted least squares."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Floats
from pettk_plugins.analyses.design import Rows

_PRIOR = 0.01
"""The precision of a prior on each standardised slope. It keeps finite that of a small group with no event."""
_STEPS = 40


def mean_of(family: str, predictor: Floats) -> Floats:
    if family == "linear":
        return predictor
    return 0.5 + 0.5 * np.tanh(predictor / 2) if family == "logistic" else np.exp(predictor.clip(max=50))


def variance_of(family: str, mean: Floats) -> Floats:
    """Up to the dispersion."""
    if family == "linear":
        return np.ones_like(mean)
    return np.maximum(mean * (1 - mean) if family == "logistic" else mean, 1e-12)


@dataclass(frozen=True, eq=False)
class Fit:
    family: str
    rows: Rows
    coefficients: Floats
    inverse: Floats
    """Of the information, at a dispersion of 1."""
    converged: bool

    @classmethod
    def of(cls, family: str, rows: Rows, *, prior: float = _PRIOR) -> "Fit":
        x, y = rows.x, rows.y
        penalty = np.diag(np.where((x == 1).all(axis=0) | (family == "linear"), 0, prior) + 1e-9)
        mean = (y + (0.5 if family == "logistic" else y.mean() + 1e-9)) / 2
        link = mean if family == "linear" else np.log(mean / (1 - mean) if family == "logistic" else mean)
        coefficients: Floats = np.zeros(x.shape[1])
        moved = np.inf
        for step in range(_STEPS):
            variance = variance_of(family, mean)
            inverse = np.linalg.inv((x.T * (rows.weights * variance)) @ x + penalty)
            change = inverse @ (x.T @ (rows.weights * (variance * (link - rows.offset) + y - mean))) - coefficients
            moved = float(np.abs(change).max()) if family != "linear" else 0.0
            coefficients = coefficients + change / (max(moved / 5, 1) if step else 1)
            link = x @ coefficients + rows.offset
            mean = np.asarray(mean_of(family, link))
            if moved < 1e-6:
                break
        return cls(family, rows, coefficients, inverse, moved < 1e-3)

    @property
    def mean(self) -> Floats:
        return mean_of(self.family, self.rows.x @ self.coefficients + self.rows.offset)

    @property
    def dispersion(self) -> float:
        if self.family == "logistic":
            return 1.0
        mean, (count, width) = self.mean, self.rows.x.shape
        return float(self.rows.weights @ ((self.rows.y - mean) ** 2 / variance_of(self.family, mean))) / max(
            count - width, 1
        )

    def influence(self) -> Floats:
        """Rows x coefficients: how far a second copy of the row would move each."""
        return (self.rows.x * (self.rows.weights * (self.rows.y - self.mean))[:, None]) @ self.inverse

    def sandwich(self) -> Floats:
        """The covariance of the coefficients, whatever the model, with each person as one unit."""
        moves = self.influence()
        if self.rows.people is not None:
            persons = np.unique(self.rows.people, return_inverse=True)[1]
            moves = np.column_stack([np.bincount(persons, column) for column in moves.T])
        return moves.T @ moves

    def covariance(self) -> Floats:
        """As an analyst of these rows would work it out."""
        plain = not self.rows.weighted and self.rows.people is None
        return self.dispersion * self.inverse if plain else self.sandwich()


def errors(covariance: Floats, to_units: Floats) -> Floats:
    """The standard errors in the columns' own units."""
    return np.sqrt(np.abs(((to_units @ covariance) * to_units).sum(axis=1)))
