"""How well an attack tells members from held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import AttackMetric, Floats, Guesses


@dataclass(frozen=True, kw_only=True)
class _Weighted(AttackMetric):
    """A metric that is defined on all resamples at once."""

    limits = (0.0, 1.0)
    default = True

    def measure(self, guesses: Guesses) -> float:
        return float(self.measure_resamples(guesses, np.ones((1, len(guesses.members))))[0])


@dataclass(frozen=True, kw_only=True)
class AttackAUC(_Weighted):
    """The chance that a member outscores a held-out row; 0.5 is guessing."""

    name = "attack-auc"
    chance = 0.5

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        return guesses.auc(weights)


@dataclass(frozen=True, kw_only=True)
class Advantage(_Weighted):
    """TPR less FPR; 0 is guessing and 1 is certainty (Yeom et al. 2018).

    For an attack on an attribute, it is how much more often the guess is right for members than for held-out rows.
    """

    name = "advantage"
    headline = True
    chance = 0.0
    limits = (-1.0, 1.0)

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        tpr, fpr = guesses.rates(weights)
        return tpr - fpr


@dataclass(frozen=True, kw_only=True)
class TruePositiveRate(_Weighted):
    """The share of members that the attack flags, or guesses right."""

    name = "tpr"

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        return guesses.rates(weights)[0]


@dataclass(frozen=True, kw_only=True)
class FalsePositiveRate(_Weighted):
    """The share of held-out rows that the attack flags, or guesses right."""

    name = "fpr"
    better = "higher"

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        return guesses.rates(weights)[1]


@dataclass(frozen=True, kw_only=True)
class TPRAtLowFPR(_Weighted):
    """The share of members found at 1% false alarms; 0.01 is guessing (Carlini et al. 2022).

    With fewer than 99 held-out rows it is the share that outscore them all, which errs on the high side.
    """

    name = "tpr-at-1pct-fpr"
    chance = 0.01

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        return guesses.tpr_at(0.01, weights)


@dataclass(frozen=True, kw_only=True)
class EpsilonLowerBound(AttackMetric):
    """The least ε that could explain the attack's success (after Steinke et al. 2023).

    It is for one row replaced, and the mean of one bound a round. The bounds of all rounds, attacks and DP cells hold
    together with 95% confidence. A low figure proves nothing; one above a claimed ε proves a fault.
    """

    name = "epsilon-lower-bound"
    limits = (0.0, math.inf)
    resampled = False

    def measure(self, guesses: Guesses) -> float:
        return guesses.epsilon_bound()
