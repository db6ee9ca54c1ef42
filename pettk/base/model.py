"""Models: a table in, predictions out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

from numpy.random import Generator

from pettk.base.arrays import Floats
from pettk.base.component import Component
from pettk.base.encoding import Encoder
from pettk.base.table import Table
from pettk.base.tasks import objective

Predictor: TypeAlias = Callable[[Table], Floats]
"""Rows x `table.classes`, each row summing to 1, or in a regression rows x 1. It never sees the truth."""


@dataclass(frozen=True, kw_only=True)
class Model(Component):
    """A classifier or regressor. A PET asks for what it offers, by its tags or base class, never for its name."""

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
    """Fit a scikit-learn classifier or regressor on `table`, through an encoder that is fitted on the same table."""
    encoder = Encoder.fit(table)
    predict = objective(table).fit(estimator, encoder.transform(table), table)
    return lambda rows: predict(encoder.transform(rows))
