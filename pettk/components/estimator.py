"""A user's own scikit-learn estimator as a model, and the stand-in where there is no model."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.base import UNKNOWN, InputError, Model, Predictor, Table, fit_estimator, objective
from pettk.base.jsonable import plain_parameter
from pettk.base.table import TaskName

NO_MODEL = "none"


@dataclass(frozen=True, kw_only=True)
class Estimator(Model):
    """It is cloned for each fit, and seeded from the run where its `random_state` is None."""

    requires = ("sklearn",)
    estimator: Any

    def __post_init__(self) -> None:
        from sklearn.base import is_classifier, is_regressor

        if inspect.isclass(self.estimator) or not (is_classifier(self.estimator) or is_regressor(self.estimator)):
            raise InputError(f"{self.estimator!r} is not an instance of a scikit-learn classifier or regressor")

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def tasks(self) -> frozenset[TaskName]:  # type: ignore[override]
        from sklearn.base import is_classifier

        return frozenset({"classification" if is_classifier(self.estimator) else "regression"})

    @property
    def params(self) -> dict[str, Any]:
        return {key: plain_parameter(value) for key, value in sorted(self.estimator.get_params().items())}

    @property
    def label(self) -> str:
        return " ".join(repr(self.estimator).split())

    def fit(self, table: Table, rng: Generator) -> Predictor:
        estimator = seeded_clone(self.estimator, rng)
        if not _selects_by_name(estimator):
            return fit_estimator(estimator, table)
        predict = objective(table).fit(estimator, _frame(table), table)
        return lambda rows: predict(_frame(rows))


def seeded_clone(estimator: Any, rng: Generator, *, reseed: bool = False) -> Any:
    """An unfitted copy, seeded from `rng` wherever its `random_state` is None, or with `reseed` everywhere."""
    from sklearn.base import clone

    params = sorted(estimator.get_params().items())
    unseeded = [key for key, value in params if key.endswith("random_state") and (reseed or value is None)]
    return clone(estimator).set_params(**{key: int(rng.integers(2**31)) for key in unseeded})


def _selects_by_name(estimator: Any) -> bool:
    """Whether it encodes the columns itself, and so needs them as the source has them."""
    from sklearn.compose import ColumnTransformer

    parts = [part for part in estimator.get_params().values() if isinstance(part, ColumnTransformer)]
    chosen = (columns for part in parts for _, _, columns in part.transformers)
    return any(callable(one) or any(isinstance(name, str) for name in np.atleast_1d(one)) for one in chosen)


def _frame(table: Table) -> Any:
    """Categories are text, dates are days since 1970, and a missing cell is NaN."""
    import pandas as pd

    table, cells = table.features, {}
    for column, values in zip(table.columns, table.values.T, strict=True):
        words = np.array([*column.categories, np.nan], dtype=object)
        cells[column.name] = values if column.numeric else words[np.nan_to_num(values, nan=UNKNOWN).astype(int)]
    return pd.DataFrame(cells)


@dataclass(frozen=True, kw_only=True)
class NoModel(Model):
    """What a cell has for a model where there is no target."""

    name = NO_MODEL
    tasks = frozenset({"none"})

    def fit(self, table: Table, rng: Generator) -> Predictor:
        return lambda rows: np.ones((len(rows), 1))
