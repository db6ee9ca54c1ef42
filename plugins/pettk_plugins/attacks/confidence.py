"""Attacks that read only how sure the model is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from pettk.api import PREDICTION, Attack, Evidence, Floats, Ints, Need, Scores, Table, given, objective, param


def of_label(probabilities: Floats, labels: Ints) -> Floats:
    """The probability of each row's own class, from (references x) rows x classes."""
    return probabilities[..., np.arange(len(labels)), labels].astype(np.float64)


def random_rows(like: Table, count: int, rng: Generator) -> Table:
    """Rows drawn uniformly from the columns' domains."""
    values = np.full((count, len(like.columns)), np.nan, dtype=like.values.dtype)
    for j, column in enumerate(like.columns):
        low, high = column.bounds
        if column.integer:
            values[:, j] = np.floor(rng.uniform(low, high + 1, count))
        elif column.numeric:
            values[:, j] = rng.uniform(low, high, count)
        elif column.categories:
            values[:, j] = rng.integers(len(column.categories), size=count)
    return like.with_rows(values, rng.integers(len(like.classes), size=count))


@dataclass(frozen=True, kw_only=True)
class MaxPosterior(Attack):
    """Calls a row a member if the model is sure of it (Salem et al. 2019, adversary 3).

    It needs neither the row's label nor any other data. It is weak: a low figure is no evidence of privacy.
    """

    name = "max-posterior"
    effort = (0.0004, 0.0006)
    default = True

    threshold: Literal["fitted", "random-inputs"] = param(
        "fitted", "the best threshold on other rows, or the paper's, from the model's answers to random inputs"
    )
    top: float = param(0.1, "with random-inputs: the share of them that pass the threshold", above=0, below=1)

    @property
    def needs(self) -> frozenset[Need]:  # type: ignore[override]
        return frozenset({"predictions"} if self.threshold == "fitted" else {"predictions", "queries"})

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        confidence = given(evidence.predictions).max(axis=1)
        if self.threshold == "fitted":
            return Scores(confidence)
        on_noise = given(evidence.queries)(random_rows(evidence.rows, 1000, rng)).max(axis=1)
        return Scores(confidence, (confidence >= np.quantile(on_noise, 1 - self.top)).astype(np.float64))


@dataclass(frozen=True, kw_only=True)
class Loss(Attack):
    """Calls a row a member if the model's loss on it is low (Yeom et al. 2018).

    The loss is the cross-entropy, or in a regression the squared error. It cannot tell a member from a row that is
    merely easy, so a low figure is no evidence of privacy.
    """

    name = "loss"
    effort = (0.0004, 0.0006)
    tasks = PREDICTION
    default = True

    threshold: Literal["fitted", "training-loss"] = param(
        "fitted", "the best threshold on other rows, or the paper's, the model's mean loss on its members"
    )

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        loss = objective(evidence.rows).losses(evidence.rows.truth, given(evidence.predictions))
        if self.threshold == "fitted":
            return Scores(-loss)
        return Scores(-loss, (loss <= given(evidence.training_loss)).astype(np.float64))
