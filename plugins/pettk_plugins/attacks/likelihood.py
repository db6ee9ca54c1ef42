"""Attacks that set the model's answer for a row against those of models trained with and without that row."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from pettk.api import PREDICTION, Attack, Evidence, Floats, Incompatible, Ints, Scores, Table, given, param
from pettk_plugins.attacks.confidence import of_label

_PRIOR_WEIGHT = 6
"""How many references the pooled variance counts for, beside a row's own."""
_SMALL_RESIDUAL = 0.05
"""In standard deviations of the target: the residual that RMIA takes for a probability of one half."""


def _too_few(references: int, fewest: int) -> Incompatible:
    if references < fewest:
        return Incompatible(
            f"it needs {fewest} other rounds as references and has {references}; use --repeats {fewest + 2} or more"
        )
    return Incompatible(
        f"its {references} reference rounds do not have each row both in and out of training; "
        "raise --repeats, or bring --train-fraction nearer to 0.5"
    )


def _log_odds(probabilities: Floats, labels: Ints) -> Floats:
    """Of each row's own class. The other classes are summed, which keeps precision where 1 - p would lose it."""
    wrong = labels[:, None] != np.arange(probabilities.shape[-1])
    both = np.stack([of_label(probabilities, labels), (probabilities * wrong) @ np.ones(wrong.shape[1])])
    # A vote of 0 among 100 trees is a little below 0.01, not infinitely far below it.
    floor = max(float(np.where(both > 0, both, 1).min(initial=1.0)) / 2, 1e-30)
    return np.log(both[0] + floor) - np.log(both[1] + floor)


def _fits(outputs: Floats, rows: Table) -> Floats:
    """Rounds x rows, higher where a model fits a row better: the log odds, or in a regression the residual.

    The first round is the one attacked. A residual keeps its sign, which makes it nearly Gaussian, and is turned so
    that the other rounds' mean is negative.
    """
    if rows.task != "regression":
        return _log_odds(outputs, rows.labels)
    residuals = _residuals(outputs, rows)
    return residuals * np.where(residuals[1:].mean(axis=0) > 0, -1, 1)


def _residuals(outputs: Floats, rows: Table) -> Floats:
    """In standard deviations of the target."""
    truth = rows.truth.astype(np.float64)
    return (outputs[..., 0] - truth) / (truth.std() or 1)


def _likelihoods(outputs: Floats, rows: Table) -> Floats:
    """The probability of each row's label. In a regression, a figure from 0 to 1 that falls as its residual grows."""
    if rows.task != "regression":
        return of_label(outputs, rows.labels)
    return 1 / (1 + np.abs(_residuals(outputs, rows)) / _SMALL_RESIDUAL)


def own_fit(outputs: Floats, rows: Table) -> Floats:
    """2 x rows, from one model alone and higher where it fits a row better: on an open scale, and from 0 to 1."""
    fit = -np.abs(_residuals(outputs, rows)) if rows.task == "regression" else _log_odds(outputs, rows.labels)
    # A model that gives one answer to all fits no row better than another; its classes' shares are no sign.
    return np.stack([fit, _likelihoods(outputs, rows)]) * np.ptp(outputs, axis=0).any()


class _Windows(NamedTuple):
    """For each row, the tenth of the rows that are nearest to it in some level, as a range of `order`."""

    order: Ints
    low: Ints
    high: Ints

    @classmethod
    def of(cls, level: Floats) -> Self:
        order, reach = np.argsort(level), max(len(level) // 20, 12)
        ordered, (low, high) = level[order], np.empty((2, len(level)), dtype=np.int64)
        low[order] = np.maximum(np.searchsorted(ordered, ordered, "left") - reach, 0)
        high[order] = np.minimum(np.searchsorted(ordered, ordered, "right") + reach, len(level))
        return cls(order, low, high)

    def mean(self, values: Floats) -> Floats:
        sums = np.append(0, np.cumsum(values[self.order]))
        return (sums[self.high] - sums[self.low]) / (self.high - self.low)


@dataclass(frozen=True, kw_only=True)
class LiRA(Attack):
    """The likelihood-ratio attack (Carlini et al. 2022).

    It fits one Gaussian to a row's log odds, or its residual, under the reference models that were trained with it,
    and one to those without. The references are the other rounds of the same cell, so the PET is shadowed too. It needs
    6 rounds.
    """

    name = "lira"
    tasks = PREDICTION
    effort = (0.001, 0.002)
    needs = frozenset({"predictions", "references"})
    strong = True
    default = True

    mode: Literal["online", "offline"] = param("online", "offline uses only the references trained without the row")
    variance: Literal["auto", "pooled"] = param(
        "auto", "pooled is one variance for all rows; auto pools among rows of like odds, less so as references grow"
    )

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        references, rows = given(evidence.references), evidence.rows
        count = len(references.members)
        if count < 4:
            raise _too_few(count, 4)
        odds = _fits(np.concatenate([given(evidence.predictions)[None], references.probabilities]), rows)
        signals = _likelihoods(given(evidence.predictions), rows)[:, None]
        seen, (inside, outside) = odds[0], references.balanced(odds[1:], rng)
        if self.mode == "offline":
            if len(outside) < 2:
                raise _too_few(count, 4)
            mean = outside.mean(axis=0)
            return Scores((seen - mean) / np.sqrt(self._variance(outside, _Windows.of(mean))), signals=signals)
        if min(len(inside), len(outside)) < 1 or max(len(inside), len(outside)) < 2:
            raise _too_few(count, 4)
        means = np.stack([inside.mean(axis=0), outside.mean(axis=0)])
        alike = _Windows.of(means.mean(axis=0))
        sides = (inside if len(inside) > 1 else outside, outside if len(outside) > 1 else inside)
        variances = np.stack([self._variance(side, alike) for side in sides])
        errors = variances / np.array([[len(inside)], [len(outside)]])
        if self.variance == "auto":
            # Empirical Bayes: the part of a row's shift that is only the noise of few references is taken back.
            shift, noise = means[0] - means[1], errors.sum(axis=0)
            unusual = shift - alike.mean(shift)
            real = np.maximum(alike.mean(np.square(unusual) - noise), 0)
            means += np.array([[-1], [1]]) * errors * unusual / (real + noise)
        variances += errors
        within, without = np.square(seen - means) / variances + np.log(variances)
        return Scores((without - within) / 2, signals=signals)

    def _variance(self, odds: Floats, alike: _Windows) -> Floats:
        own = odds.var(axis=0, ddof=1) + 1e-12
        if self.variance == "pooled":
            return np.full(len(own), own.mean())
        weight = (len(odds) - 1) / (len(odds) - 1 + _PRIOR_WEIGHT)
        return weight * own + (1 - weight) * np.maximum(alike.mean(own), 1e-12)


@dataclass(frozen=True, kw_only=True)
class RMIA(Attack):
    """The robust membership attack, which needs few references (Zarifzadeh et al. 2024).

    A row's ratio is the probability that the model gives its label over the mean that the references give it. Its
    score is the share of the other rows whose ratio it exceeds by the factor `gamma`. In a regression, a small residual
    stands for a high probability. It needs 4 rounds.
    """

    name = "rmia"
    tasks = PREDICTION
    effort = (0.0006, 0.001)
    needs = frozenset({"predictions", "references"})
    strong = True
    default = True

    mode: Literal["online", "offline"] = param("online", "offline uses only the references trained without the row")
    gamma: float = param(1.0, "the factor by which a row's ratio must exceed another's", at_least=1)
    a: float = param(0.3, "offline: a member's probability is taken as a x p + 1 - a", at_least=0, at_most=1)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        references, rows = given(evidence.references), evidence.rows
        count = len(references.members)
        if count < 2:
            raise _too_few(count, 2)
        inside, outside = references.balanced(_likelihoods(references.probabilities, rows), rng)
        if not len(outside) or (self.mode == "online" and not len(inside)):
            raise _too_few(count, 2)
        without = outside.mean(axis=0)
        within = inside.mean(axis=0) if self.mode == "online" else self.a * without + 1 - self.a
        seen = _likelihoods(given(evidence.predictions), rows)
        ratio = (seen + 1e-12) / ((within + without) / 2 + 1e-12)
        order, exceeded = np.argsort(ratio), np.empty(len(ratio))
        exceeded[order] = np.searchsorted(ratio[order], ratio[order] / self.gamma)
        return Scores(exceeded / len(ratio), signals=seen[:, None])
