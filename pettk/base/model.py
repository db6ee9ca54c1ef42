"""Models: a table in, class probabilities out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Floats
from pettk.base.component import Component
from pettk.base.encoding import Encoder
from pettk.base.table import Table

Predictor: TypeAlias = Callable[[Table], Floats]
"""Rows x `table.classes`, each row summing to 1. It must not read the labels of the rows that it is given."""


@dataclass(frozen=True, kw_only=True)
class Model(Component):
    """A classifier. A PET asks for what it offers, by its tags or its base class, and never for its name."""

    kind = "models"
    tags: ClassVar[frozenset[str]] = frozenset()
    """What it is, such as "forest", "logistic" or "naive-bayes", for PETs that bring a private learner of that sort."""
    default: ClassVar[bool] = False
    """Whether it is used where neither the user nor the PET names a model."""

    def fit(self, table: Table, rng: Generator) -> Predictor:
        """Learn from `table` alone, with all randomness from `rng`."""
        raise NotImplementedError

    def stack_key(self, table: Table) -> Hashable | None:
        """Models of one class whose keys are equal, and not None, go to `fit_many` together. Read only the shape."""
        return None

    @classmethod
    def fit_many(cls, jobs: Sequence[tuple[Self, Table, Generator]]) -> list[Predictor]:
        """Fit several runs at once. They share no state; their tables may differ in rows and in categories."""
        return [model.fit(table, rng) for model, table, rng in jobs]


def fit_estimator(estimator: Any, table: Table) -> Predictor:
    """Fit a scikit-learn classifier on `table`, through an encoder that is fitted on the same table."""
    present = np.unique(table.labels)
    classes = len(table.classes)
    encoder = Encoder.fit(table)
    if len(present) > 1:
        estimator.fit(encoder.transform(table), table.labels)

    def predict(rows: Table) -> Floats:
        probabilities = np.zeros((len(rows), classes))
        if len(present) == 1:
            probabilities[:, present] = 1
        elif hasattr(estimator, "predict_proba"):
            probabilities[:, present] = estimator.predict_proba(encoder.transform(rows))
        else:
            probabilities[np.arange(len(rows)), estimator.predict(encoder.transform(rows))] = 1
        return probabilities

    return predict
