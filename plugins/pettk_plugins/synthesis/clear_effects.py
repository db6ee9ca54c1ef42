"""The features whose effect on a class is clear, at their real size.

A model that predicts well flattens every effect, and more so on few rows. Scaling all its log-odds back up would
strengthen the chance effects too. Here only the clear ones are restored, to what a plain regression gives.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from pettk.api import Floats, Ints
from pettk_plugins.synthesis.cart_additive import selected
from pettk_plugins.synthesis.person_weights import PersonWeights

_MOST_CLASSES = 10
_RIDGE = 0.1
_STEPS = 10


@dataclass(frozen=True, eq=False)
class ClearEffects:
    """A logistic regression of one class against the rest."""

    label: int
    features: Ints
    slopes: Floats
    spread: float
    """The deviation of its log-odds over the real rows."""

    def restored(self, features: Floats, chances: Floats) -> Floats:
        """`chances`, tilted so that the same regression on labels drawn from them has these slopes."""
        own, count = chances[:, self.label].clip(1e-9, 1 - 1e-9), len(features)
        x, ones = np.column_stack([features[:, self.features], np.ones(count)]), np.ones(count)
        scores = x[:, :-1] @ self.slopes
        # Made rows that lie further apart than the real ones must not make the classes easier to tell apart.
        scores *= min(self.spread / (scores.std() + 1e-9), 1)
        wanted = expit(scores - scores.mean() + _regress(x[:, -1:], own, scores - scores.mean(), ones))
        tilted = expit(logit(own) + x @ _regress(x, wanted, logit(own), ones))
        chances = chances * ((1 - tilted) / (1 - own))[:, None]
        chances[:, self.label] = tilted
        return chances / chances.sum(axis=1, keepdims=True)


def clear_effects(features: Floats, labels: Ints, weighting: PersonWeights) -> tuple[ClearEffects, ...]:
    """For the commonest classes; of two, for the second."""
    people, found = len(weighting), []
    centred = features - weighting.mass @ features / people
    products = (centred.T * weighting.mass) @ centred + np.eye(features.shape[1])
    needed = 2 * math.log(max(features.shape[1], 12)) * weighting.smoothing**0.5
    commonest = np.argsort(-np.bincount(labels))[:_MOST_CLASSES].tolist()
    for label in commonest if len(commonest) > 2 else [1]:
        share = weighting.mass @ (truth := labels == label) / people
        scores = (weighting.mass * (truth - share)) @ centred / (share * (1 - share)) ** 0.5
        if chosen := selected(scores, products, needed):
            x = np.column_stack([centred[:, chosen], np.ones(len(labels))])
            slopes = _regress(x, truth * 1.0, np.zeros(len(labels)), weighting.weights * people / len(labels))
            spread = math.sqrt(np.cov(x @ slopes, aweights=weighting.weights))
            found.append(ClearEffects(label, np.array(chosen), slopes[:-1], spread))
    return tuple(found)


def _regress(x: Floats, answers: Floats, offset: Floats, weights: Floats) -> Floats:
    slopes = np.zeros(x.shape[1])
    for _ in range(_STEPS):
        chances = expit(offset + x @ slopes)
        curvature = (x.T * (weights * chances * (1 - chances))) @ x + _RIDGE * np.eye(len(slopes))
        step = np.linalg.solve(curvature, (weights * (answers - chances)) @ x - _RIDGE * slopes)
        slopes += step / max(np.abs(step).max(), 1)
    return slopes
