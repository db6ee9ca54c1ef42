"""A user's own scikit-learn classifier as a model."""

import inspect
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from pettk.base import InputError, Model, Predictor, Table, fit_estimator
from pettk.base.jsonable import plain_parameter


@dataclass(frozen=True, kw_only=True)
class Estimator(Model):
    """It is cloned for each fit, and seeded from the run where its `random_state` is None."""

    requires = ("sklearn",)
    estimator: Any

    def __post_init__(self) -> None:
        from sklearn.base import is_classifier

        if inspect.isclass(self.estimator) or not is_classifier(self.estimator):
            raise InputError(f"{self.estimator!r} is not an instance of a scikit-learn classifier")

    @property
    def name(self) -> str:  # type: ignore[override]
        return type(self.estimator).__name__

    @property
    def params(self) -> dict[str, Any]:
        return {key: plain_parameter(value) for key, value in sorted(self.estimator.get_params().items())}

    @property
    def label(self) -> str:
        return " ".join(repr(self.estimator).split())

    def fit(self, table: Table, rng: Generator) -> Predictor:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        unseeded = [key for key, value in self.params.items() if key.endswith("random_state") and value is None]
        return fit_estimator(estimator.set_params(**{key: int(rng.integers(2**31)) for key in unseeded}), table)
