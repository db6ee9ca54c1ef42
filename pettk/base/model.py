"""Models: a table in, predictions out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Floats, Ints
from pettk.base.component import Component
from pettk.base.encoding import Encoder, Operators
from pettk.base.errors import Incompatible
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
    also_tried: ClassVar[bool] = False
    """Whether, where the user names no model, it is tried as well on each released table and on the real rows."""
    portable: ClassVar[bool] = False
    """Whether its predictors are `Portable`, and so can be saved as ONNX. Ask the model that the PET has adapted."""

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
    return _Fitted(encoder, estimator, predict, np.unique(table.labels), len(table.classes))


@dataclass(frozen=True, eq=False)
class _Fitted:
    encoder: Encoder
    estimator: Any
    predict: Callable[[Floats], Floats]
    present: Ints
    """The classes that had rows, which are all that the estimator knows. A regression has one."""
    classes: int

    def __call__(self, rows: Table) -> Floats:
        return self.predict(self.encoder.transform(rows))

    def onnx(self, graph: Operators) -> str:
        if not hasattr(self.estimator, "n_features_in_"):
            raise Incompatible("its training rows were all of one class")
        outputs = graph.estimator(self.estimator, self.encoder.onnx(graph))
        return graph.op("MatMul", outputs, np.eye(self.classes)[self.present])
