"""`pettk.private_model`: one PET and one model on the whole table, as a classifier to use or hand over."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from pettk.base import PET, Floats, InputError, Table
from pettk.base.pickling import pickled, unpickled
from pettk.base.seeds import secure_generator
from pettk.components.attempts import describe_error
from pettk.components.predicting import predict
from pettk.components.specs import resolve_one
from pettk.data.formats.opening import read_source
from pettk.data.inference.columns import read_like
from pettk.data.inference.conventions import Conventions
from pettk.data.options import TableOptions
from pettk.data.raw import clean
from pettk.data.spelling.categories import codes_of
from pettk.data.writing import typed_categories
from pettk.protocol.choices import default_model, resolve_models
from pettk.protocol.releases import make_releases
from pettk.protocol.whole import load_whole, published


class PrivateClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier whose training is protected by a PET. It takes rows as the source had them.

    Once fitted it has `classes_`, `feature_names_in_` and `guarantee_`. Each fit spends the privacy budget anew.
    """

    def __init__(self, pet: Any, model: Any = None, table_options: dict[str, Any] | None = None) -> None:
        self.pet = pet
        self.model = model
        self.table_options = table_options

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a DataFrame or a file. The labels are `y`, or else the target column of `X`."""
        options = TableOptions.of(self.table_options or {})
        pet: PET = resolve_one("pets", self.pet)
        if pet.baseline:
            raise InputError(f"{pet.name} protects nothing, so the model would not be private; choose another PET")
        model = default_model(pet) if self.model is None else resolve_one("models", resolve_models(self.model))
        adapted = pet.adapt(model)
        if y is not None:
            options = replace(options, target=options.target or str(getattr(y, "name", None) or "target"))
            X = pd.DataFrame(X).assign(**{options.target or "": np.asarray(y)})
        loaded = load_whole(X, options)
        table = loaded.table
        pet.check(table)
        self.guarantee_ = published(pet.guarantee(table, model), loaded)
        for warning in loaded.summary.warnings:
            warnings.warn(warning, stacklevel=2)
        release = make_releases(pet, [(table, secure_generator())])[0].table
        self._predictor = adapted.fit(release, secure_generator())
        # Copies, since an empty view would keep the rows alive.
        self._empty = release.with_rows(release.values[:0].copy(), release.labels[:0].copy())
        # One new row cannot show, as the whole table did, that its 1.500 is over a thousand.
        decimal = "," if loaded.style.mark == "," else loaded.options.decimal
        self._options = replace(loaded.options, schema=None, decimal=decimal)
        self.classes_ = np.asarray(typed_categories(table.classes))
        self.feature_names_in_ = np.array(table.names, dtype=object)
        self.n_features_in_ = len(table.names)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_`. Columns are found by name, and others are ignored."""
        rows = self._rows(X)
        return predict(self._predictor, rows)

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with `y` matched to the classes as the target was."""
        best = self.predict_proba(X).argmax(axis=1)
        truth = codes_of([clean(str(label)) for label in y], self._empty.classes)
        return float(np.average(best == truth, weights=sample_weight))

    def _rows(self, X: Any) -> Table:
        if not hasattr(self, "_empty"):
            raise NotFittedError("this classifier is not fitted; call fit first")
        if isinstance(X, np.ndarray):
            if X.ndim != 2 or X.shape[1] != self.n_features_in_:
                raise InputError(f"an array of rows needs the {self.n_features_in_} columns of feature_names_in_")
            X = pd.DataFrame(X, columns=self.feature_names_in_)
        raw = read_source(X, self._options, self._empty.names)
        source = Conventions(raw, self._options)
        columns = [read_like(column, raw.cells(raw.require(column.name)), source) for column in self._empty.columns]
        for warning in source.warnings:
            warnings.warn(warning, stacklevel=3)
        return self._empty.with_rows(np.column_stack(columns), np.zeros(len(raw), dtype=np.int64))

    # A predictor is usually a closure, which pickle and joblib cannot store by themselves.
    def __getstate__(self) -> dict[str, Any]:
        return {"stored": pickled(self.__dict__)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpickled(state["stored"]))


def private_model(
    data: Any, *, pet: Any, target: str | None = None, model: Any = None, **table_options: Any
) -> PrivateClassifier:
    """Train `model` under `pet` on the whole table, with noise from the operating system's entropy.

    `data` and the table options are those of `evaluate`. `model` is a spec or a scikit-learn classifier; by default it
    is the PET's own. The result has `predict`, `predict_proba`, `score`, `classes_` and `guarantee_`.
    """
    return PrivateClassifier(pet, model, {"target": target, **table_options}).fit(data)


def load_model(path: str | os.PathLike[str]) -> PrivateClassifier:
    """Open a private model that this or any earlier release pickled.

    Opening a pickle can run any code that its maker put there, so open only files from a source that you trust.
    """
    try:
        model = unpickled(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        raise InputError(f"{path} is not a pickled private model ({describe_error(error)})") from None
    if not isinstance(model, PrivateClassifier):
        raise InputError(f"{path} holds a {type(model).__name__}, not a private model")
    return model
