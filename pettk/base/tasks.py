"""What differs between predicting a class and predicting a number."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pettk.base.arrays import Floats
from pettk.base.component import Component
from pettk.base.predictions import PredictedNumbers, Predictions
from pettk.base.table import Table, TaskName

ANY_TASK: frozenset[TaskName] = frozenset({"classification", "regression", "none"})
"""The `tasks` of a component that publishes, attacks or measures a table."""
PREDICTION: frozenset[TaskName] = frozenset({"classification", "regression"})
"""The `tasks` of a component that trains, attacks or measures a model of either sort."""

IN_WORDS: dict[TaskName, str] = {
    "classification": "a classification",
    "regression": "a regression",
    "none": "a table with no target",
}


class Objective:
    """A classifier's: its outputs are rows x classes of probabilities. `objective(table)` gives the right one."""

    predictions: type[Predictions] = Predictions

    def constant(self, table: Table) -> Floats:
        """The one row of outputs that is best for a model that reads no feature."""
        return np.bincount(table.labels, minlength=len(table.classes)) / len(table)

    def losses(self, truth: NDArray[Any], outputs: Floats) -> Floats:
        """Each row's loss: the cross-entropy, or the squared error."""
        return -np.log(np.maximum(outputs[np.arange(len(truth)), truth], 1e-12), dtype=np.float64)

    def blinded(self, table: Table) -> Table:
        """The rows with nothing in them that tells the truth."""
        return replace(table, labels=np.zeros_like(table.labels))

    def check(self, outputs: Floats, table: Table) -> None:
        """Raise ValueError unless a model could give these outputs for these rows."""
        if outputs.shape != (len(table), len(table.classes)):
            raise ValueError(f"the model gave an array of shape {outputs.shape}, not one of rows x classes")
        if not (outputs >= 0).all() or not np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
            raise ValueError("the model gave probabilities that are NaN, are negative or do not sum to 1")

    def fit(self, estimator: Any, features: Any, table: Table) -> Callable[[Any], Floats]:
        """Fit a scikit-learn estimator on the `features` of the table's rows. The result takes features alike."""
        present, classes = np.unique(table.labels), len(table.classes)
        if len(present) > 1:
            estimator.fit(features, table.labels)

        def predict(rows: Any) -> Floats:
            probabilities = np.zeros((len(rows), classes))
            if len(present) == 1:
                probabilities[:, present] = 1
            elif hasattr(estimator, "predict_proba"):
                probabilities[:, present] = estimator.predict_proba(rows)
            else:
                probabilities[np.arange(len(rows)), estimator.predict(rows)] = 1
            return probabilities

        return predict


class _Regression(Objective):
    """Its outputs are rows x 1 of predicted numbers."""

    predictions = PredictedNumbers

    def constant(self, table: Table) -> Floats:
        return np.nanmean(table.truth, keepdims=True, dtype=np.float64)

    def losses(self, truth: NDArray[Any], outputs: Floats) -> Floats:
        return np.square(outputs[:, 0] - truth, dtype=np.float64)

    def blinded(self, table: Table) -> Table:
        return replace(table, values=np.where(np.array(table.names) == table.target, np.nan, table.values))

    def check(self, outputs: Floats, table: Table) -> None:
        if outputs.shape != (len(table), 1) or not np.isfinite(outputs).all():
            raise ValueError("the model did not give rows x 1 finite numbers")

    def fit(self, estimator: Any, features: Any, table: Table) -> Callable[[Any], Floats]:
        estimator.fit(features, table.truth.astype(np.float64))
        return lambda rows: np.asarray(estimator.predict(rows), dtype=np.float64).reshape(-1, 1)


def objective(table: Table) -> Objective:
    """What a model of this table outputs, and how that is judged."""
    return _Regression() if table.task == "regression" else Objective()


def why_not(component: Component, task: TaskName) -> str | None:
    """The reason to skip a component that does not serve this task."""
    return None if task in component.tasks else f"{component.name} does not serve {IN_WORDS[task]}"
