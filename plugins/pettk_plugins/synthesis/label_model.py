"""How likely each class is for a row, calibrated on real rows that the estimate had not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from pettk.api import Floats, Ints, Trees
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights

_FOLDS = 3
_TREES = 32
_ROWS_A_TREE = 1500
_PENALTY = 0.1
_DOUBT = 0.04
"""Probability spread over the classes before taking logarithms, since a forest's 0 is not a certainty."""


@dataclass(frozen=True, eq=False)
class LabelModel:
    """A forest and a logistic regression, whose log-probabilities are weighed by their out-of-fold fit."""

    forest: Trees
    slopes: Floats
    weights: Floats

    @classmethod
    def fit(
        cls, features: Floats, labels: Ints, weighting: PersonWeights, rng: Generator
    ) -> tuple["LabelModel", Floats]:
        """The model, and the rows' logits from learners that had not seen them. `labels` skips no code."""
        rows_a_person, classes = len(labels) / len(weighting), labels.max() + 1
        forest, out_of_bag = _forest(features, labels, weighting, rng)
        folds = rng.permutation(weighting.persons.max() + 1)[weighting.persons] % _FOLDS
        out_of_fold = np.zeros((len(labels), classes))
        for fold in np.unique(folds):
            held = folds == fold
            seen, codes = np.unique(labels[~held], return_inverse=True)
            slopes = _regress(features[~held], codes, weighting.weights[~held] / rows_a_person)
            out_of_fold[np.ix_(held, seen)] = _chances(slopes, features[held])
        slopes = _regress(features, labels, weighting.weights / rows_a_person)
        unseen = _logs([out_of_bag, out_of_fold])
        weights = _weigh(unseen, labels)
        return cls(forest, slopes, weights), unseen @ weights

    def logits(self, features: Floats) -> Floats:
        """Rows x classes, up to a constant for each class."""
        return _logs([self.forest.predict(features), _chances(self.slopes, features)]) @ self.weights


def normalized(logits: Floats) -> tuple[Floats, Floats]:
    """The softmax of classes x rows, and the logarithm of what each row was divided by."""
    highest = logits.max(axis=0)
    powers = np.exp(logits - highest)
    totals = powers.sum(axis=0)
    return powers / totals, highest + np.log(totals)


def _forest(features: Floats, labels: Ints, weighting: PersonWeights, rng: Generator) -> tuple[Trees, Floats]:
    """The forest, and each row's probabilities from the trees that did not draw it. With none, they are all 0."""
    rows, width = features.shape
    samples = rng.multinomial(min(rows, _ROWS_A_TREE), weighting.weights / weighting.weights.sum(), size=_TREES)
    tried = int(np.ceil(min(width / 3, 2 * width**0.5)))
    leaf = int(np.ceil(FEW * rows / len(weighting) * weighting.smoothing**0.5))
    forest = Trees.grow(features, labels, samples, rng, classes=labels.max() + 1, tried=tried, leaf=leaf)
    left_out = (samples == 0)[..., None]
    votes = sum(own * chances for own, chances in zip(left_out, forest.each(features), strict=True))
    return forest, votes / np.maximum(left_out.sum(axis=0), 1)


def _regress(features: Floats, labels: Ints, weights: Floats) -> Floats:
    """A penalised logistic regression: each class's slopes, and last its intercept. Of two, the first has none."""
    classes, total = labels.max() + 1, weights.sum()
    rows = np.column_stack([features, np.ones(len(labels), dtype=np.float32)])
    truth, shares = np.arange(classes)[:, None] == labels, weights / total
    slopes, logits = np.zeros((classes, rows.shape[1])), np.zeros(truth.shape)
    free, ridge = slice(int(classes == 2), None), np.append(np.full(features.shape[1], 1 / (_PENALTY * total)), 0)

    def loss(flat: Floats) -> tuple[float, Floats]:
        own = flat.reshape(-1, rows.shape[1])
        logits[free] = own.astype(np.float32) @ rows.T
        chances, totals = normalized(logits)
        gradient = ((chances[free] - truth[free]) * shares).astype(np.float32) @ rows + ridge * own
        return shares @ (totals - (truth * logits).sum(axis=0)) + (ridge * own**2).sum() / 2, gradient.ravel()

    # One that has not converged, or that has few rows for its classes, earns a low weight.
    options = {"maxiter": 100, "gtol": 1e-3, "ftol": 1e-14}
    found = minimize(loss, slopes[free].ravel(), jac=True, method="L-BFGS-B", options=options)
    slopes[free] = found.x.reshape(-1, rows.shape[1])
    return slopes


def _chances(slopes: Floats, features: Floats) -> Floats:
    return normalized(slopes[:, :-1].astype(np.float32) @ features.T + slopes[:, -1:])[0].T


def _logs(probabilities: list[Floats]) -> Floats:
    stacked = np.stack(probabilities, axis=-1)
    return np.log(stacked + _DOUBT / stacked.shape[1])


def _weigh(logs: Floats, labels: Ints) -> Floats:
    """The non-negative weights of least log-loss, drawn gently towards the plain average."""
    _, classes, count = logs.shape
    truth, by_class = np.arange(classes)[:, None] == labels, np.ascontiguousarray(logs.T).reshape(count, -1)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = parameters[:count], parameters[count:]
        logits = (weights @ by_class).reshape(truth.shape) + intercepts[:, None]
        (chances, totals), distance = normalized(logits), weights - 1 / count
        errors = chances - truth
        gradient = np.append(by_class @ errors.ravel() + 4 * distance, errors.sum(axis=1))
        return 2 * distance @ distance + totals.sum() - (truth * logits).sum(), gradient

    start = np.append(np.full(count, 1 / count), np.zeros(classes))
    bounds = [(0, None)] * count + [(None, None)] * classes
    return minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x[:count]
