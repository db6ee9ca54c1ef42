"""How likely each class is for a row, calibrated on real rows that the estimate had not seen."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pettk.api import Floats, Ints
from pettk_plugins.synthesis.crowd import FEW, Crowd

_FOLDS = 3
_TREES = 32
_ROWS_A_TREE = 1500
_PENALTY = 0.1
_DOUBT = 0.04
"""Probability spread over the classes before taking logarithms, since a forest's 0 is not a certainty."""


@dataclass(frozen=True, eq=False)
class LabelModel:
    """A forest and a logistic regression, whose log-probabilities are weighed by their out-of-fold fit."""

    learners: list[Any]
    weights: Floats
    unseen: Floats
    """The logits of the real rows, each from learners that were not fitted on it."""
    optimism: float
    """How many times further the regression sets the classes apart in its own rows than in unseen ones."""

    @classmethod
    def fit(cls, features: Floats, labels: Ints, crowd: Crowd, rng: Generator) -> "LabelModel":
        """`labels` holds every code from 0 to its highest, which is at least 1."""
        width, rows = features.shape[1], min(len(labels), _ROWS_A_TREE)
        rows_a_person = len(labels) / len(crowd)
        forest = RandomForestClassifier(
            _TREES,
            min_samples_leaf=int(np.ceil(FEW * rows_a_person * crowd.smoothing**0.5)),
            max_features=int(np.ceil(min(width / 3, 2 * width**0.5))),
            max_samples=rows,
            oob_score=True,
            random_state=int(rng.integers(2**32)),
        )
        linear = LogisticRegression(C=_PENALTY / rows_a_person, tol=1e-3)
        folds = rng.permutation(crowd.persons.max() + 1)[crowd.persons] % _FOLDS
        with warnings.catch_warnings():
            # A learner that has not converged, or that has few rows for its classes, earns a low weight below.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes|Some inputs do not have OOB scores")
            unseen = [
                forest.fit(features, labels, crowd.weights).oob_decision_function_,
                _out_of_fold(linear, features, labels, crowd.weights, folds),
            ]
            learners = [forest, linear.fit(features, labels, crowd.weights)]
        weights = _weigh(_logs(unseen), labels)
        truth = np.eye(labels.max() + 1)[labels]
        own, other = np.tensordot(truth - truth.mean(axis=0), _logs([linear.predict_proba(features), unseen[1]]))
        return cls(learners, weights, _logs(unseen) @ weights, float(own / other) if other > 0 else 1.0)

    def logits(self, features: Floats) -> Floats:
        """Rows x classes, up to a constant for each class."""
        return _logs([learner.predict_proba(features) for learner in self.learners]) @ self.weights


def _logs(probabilities: list[Floats]) -> Floats:
    stacked = np.stack(probabilities, axis=-1)
    return np.log(stacked + _DOUBT / stacked.shape[1])


def _out_of_fold(learner: Any, features: Floats, labels: Ints, weights: Floats, folds: Ints) -> Floats:
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for fold in np.unique(folds):
        held = folds == fold
        if len(seen := np.unique(labels[~held])) > 1:
            learner.fit(features[~held], labels[~held], weights[~held])
        probabilities[np.ix_(held, seen)] = learner.predict_proba(features[held]) if len(seen) > 1 else 1
    return probabilities


def _weigh(logs: Floats, labels: Ints) -> Floats:
    """The non-negative weights of least log-loss, drawn gently towards the plain average."""
    _, classes, count = logs.shape
    truth = np.eye(classes)[labels]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = parameters[:count], parameters[count:]
        fitted = log_softmax(logs @ weights + intercepts, axis=1)
        errors, distance = np.exp(fitted) - truth, weights - 1 / count
        gradient = np.append(np.tensordot(errors, logs) + 4 * distance, errors.sum(axis=0))
        return 2 * distance @ distance - (truth * fitted).sum(), gradient

    start = np.append(np.full(count, 1 / count), np.zeros(classes))
    bounds = [(0, None)] * count + [(None, None)] * classes
    return minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x[:count]
