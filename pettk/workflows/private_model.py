"""`pettk.private_model`: one PET and one model on the whole table, as an estimator to use or hand over."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from pettk.base import PET, Floats, Guarantee, Incompatible, InputError, Model, Predictor, Table
from pettk.base.pickling import pickled, unpickled
from pettk.base.seeds import secure_generator
from pettk.base.table import TaskName
from pettk.base.tasks import why_not
from pettk.components.predicting import predict
from pettk.components.specs import resolve_one
from pettk.data.formats.opening import read_source
from pettk.data.inference.columns import read_like
from pettk.data.inference.conventions import Conventions
from pettk.data.loading import Loaded
from pettk.data.onnx_model import About, OnnxPredictor, to_onnx
from pettk.data.options import TableOptions
from pettk.data.raw import clean
from pettk.data.spelling.categories import codes_of
from pettk.data.writing import typed_categories
from pettk.protocol.choices import default_model, resolve_models
from pettk.protocol.releases import make_releases
from pettk.protocol.settings import Handover
from pettk.protocol.whole import prepare, published
from pettk.results.output import Output
from pettk.results.statement import statement

_PICKLES = (".pickle", ".pkl")
_SPELLING = ("decimal", "date_order", "missing")


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """A PET and a model that suit a table. Making one spends no budget."""

    pet: PET
    """As the user gave it. `used` has what is left of its ε once the domains have been found."""
    used: PET
    model: Model
    adapted: Model
    loaded: Loaded
    guarantee: Guarantee

    @classmethod
    def of(cls, data: Any, pet: Any, model: Any, options: TableOptions, find_domain: float | None = None) -> Self:
        chosen: PET = resolve_one("pets", pet)
        loaded, used = prepare(data, options, chosen, Handover(find_domain=find_domain).find_domain)
        table = loaded.table
        if table.task == "none":
            raise InputError("a model needs a column to predict; name it as the target")
        learner = default_model(used, table.task) if model is None else resolve_one("models", resolve_models(model))
        if reason := why_not(learner, table.task):
            raise InputError(f"{reason}; choose another model or another target")
        adapted = used.adapt(learner)
        # Under any PET a model holds its columns' categories and its classes, and most hold bounds or means.
        guarantee = published(used.guarantee(table, learner), loaded)
        guarantee = guarantee if table.declared else guarantee.with_caveats("bounds-from-data")
        return cls(pet=chosen, used=used, model=learner, adapted=adapted, loaded=loaded, guarantee=guarantee)

    def export(self, path: Path) -> None:
        """Train, and write the ONNX file alone. A model that has no ONNX form is refused before any training."""
        if not self.adapted.portable:
            raise InputError(
                f"{self.model.name} cannot be saved as ONNX; choose another --model, "
                "or train it with pettk.private_model in Python and save it as .pickle"
            )
        path.write_bytes(_sort(self.loaded.table)(self.pet, self.model)._train(self)._onnx(self.pet))

    def rows(self) -> Table:
        """What the model learns from. A model may store these, so their order and bounds must tell no more."""
        rows = make_releases(self.used, [(self.loaded.table, secure_generator())])[0].table
        rows = replace(rows.take(secure_generator().permutation(len(rows))), rules=())
        if not self.used.changes_data():
            return rows
        # A generalised column keeps its real bounds in a release, so it is narrowed by its midpoints.
        points = replace(rows, generalized={}).narrowed().columns
        kept = [not column.numeric and column.name in rows.generalized for column in rows.columns]
        return rows.recoded([old if keep else new for old, new, keep in zip(rows.columns, points, kept, strict=True)])


class PrivateEstimator(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator whose training is protected by a PET. It takes rows as the source had them.

    Once fitted it has `feature_names_in_` and `guarantee_`. Each fit spends the privacy budget anew.
    """

    _task: ClassVar[TaskName]
    find_domain: float | None = None
    """For the pickles that were made before it was a parameter."""

    def __init__(
        self, pet: Any, model: Any = None, table_options: dict[str, Any] | None = None, find_domain: float | None = None
    ) -> None:
        self.pet = pet
        self.model = model
        self.table_options = table_options
        self.find_domain = find_domain

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a DataFrame or a file. The target is `y`, or else the target column of `X`."""
        options = TableOptions.of({**(self.table_options or {}), "task": self._task})
        if y is not None:
            options = replace(options, target=options.target or str(getattr(y, "name", None) or "target"))
            X = pd.DataFrame(X).assign(**{options.target or "": np.asarray(y)})
        training = Training.of(X, self.pet, self.model, options, self.find_domain)
        for warning in training.loaded.summary.warnings:
            warnings.warn(warning, stacklevel=2)
        return self._train(training)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to an `.onnx` or a `.pickle` file, and its guarantee to `path` + ".json".

        ONNX Runtime alone can predict from an `.onnx` file. `pettk.load_model` opens either.
        """
        out = Path(path).expanduser()
        self._require_fit()
        if not is_onnx(out) and out.suffix.lower() not in _PICKLES:
            raise InputError(f"cannot tell what to write to {out.name}; end the name in .onnx or .pickle")
        pet: PET = resolve_one("pets", self.pet)
        content = self._onnx(pet) if is_onnx(out) else pickled(self)
        output = Output(out, Handover(overwrite=True), inputs=[])
        output.write(lambda file: file.write_bytes(content), partial(statement, pet, self.guarantee_, self._empty))

    def _onnx(self, pet: PET) -> bytes:
        about = About(
            format=1,
            pet=pet.label,
            guarantee=self.guarantee_,
            columns=self._empty.columns,
            classes=self._empty.classes,
            target=self._empty.target,
            reading={name: getattr(self._options, name) for name in _SPELLING},
        )
        try:
            return to_onnx(self._predictor, about)
        except Incompatible as error:
            model = default_model(pet, self._task) if self.model is None else resolve_models(self.model)[0]
            raise InputError(f"{model.name} cannot be saved as ONNX: {error}; save it as .pickle") from None

    def _train(self, training: Training) -> Self:
        rows, loaded = training.rows(), training.loaded
        # One new row cannot show, as the whole table did, that its 1.500 is over a thousand.
        style = loaded.public_style() if training.guarantee.kind == "dp" else loaded.style
        decimal = "," if style.mark == "," else loaded.options.decimal
        return self._hold(
            training.adapted.fit(rows, secure_generator()),
            # Copies, since an empty view would keep the rows alive.
            rows.with_rows(rows.values[:0].copy(), rows.labels[:0].copy()),
            training.guarantee,
            replace(loaded.options, schema=None, decimal=decimal),
        )

    def _hold(self, predictor: Predictor, empty: Table, guarantee: Guarantee, options: TableOptions) -> Self:
        self._predictor, self._empty, self.guarantee_, self._options = predictor, empty, guarantee, options
        self.feature_names_in_ = np.array(empty.features.names, dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def _require_fit(self) -> None:
        if not hasattr(self, "_empty"):
            raise NotFittedError("this model is not fitted; call fit first")

    def _outputs(self, X: Any) -> Floats:
        self._require_fit()
        if isinstance(X, np.ndarray):
            if X.ndim != 2 or X.shape[1] != self.n_features_in_:
                raise InputError(f"an array of rows needs the {self.n_features_in_} columns of feature_names_in_")
            X = pd.DataFrame(X, columns=self.feature_names_in_)
        features = self._empty.features
        raw = read_source(X, self._options, features.names)
        source = Conventions(raw, self._options)
        values = np.full((len(raw), len(self._empty.columns)), np.nan)
        for column in features.columns:
            values[:, self._empty.index(column.name)] = read_like(column, raw.cells(raw.require(column.name)), source)
        for warning in source.warnings:
            warnings.warn(warning, stacklevel=3)
        return predict(self._predictor, self._empty.with_rows(values, np.zeros(len(raw), dtype=np.int64)))

    # A predictor may be a closure, which pickle and joblib cannot store by themselves.
    def __getstate__(self) -> dict[str, Any]:
        return {"stored": pickled(self.__dict__)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpickled(state["stored"]))


class PrivateClassifier(ClassifierMixin, PrivateEstimator):  # type: ignore[misc]
    """A private model of classes, which it lists in `classes_`."""

    _task = "classification"

    @property
    def classes_(self) -> Any:
        return np.asarray(typed_categories(self._empty.classes))

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_`. Columns are found by name, and others are ignored."""
        return self._outputs(X)

    def predict(self, X: Any) -> Any:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with `y` matched to the classes as the target was."""
        best = self._outputs(X).argmax(axis=1)
        truth = codes_of([clean(str(label)) for label in y], self._empty.classes)
        return float(np.average(best == truth, weights=sample_weight))


class PrivateRegressor(RegressorMixin, PrivateEstimator):  # type: ignore[misc]
    """A private model of a number. Its `score` is R²."""

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        """One number a row. Columns are found by name, and others are ignored."""
        return self._outputs(X)[:, 0]


def private_model(
    data: Any,
    *,
    pet: Any,
    target: str | None = None,
    model: Any = None,
    find_domain: float | None = None,
    **table_options: Any,
) -> PrivateClassifier | PrivateRegressor:
    """Train `model` under `pet` on the whole table, with noise from a cryptographic generator.

    `data` and the table options are those of `evaluate`. `model` is a spec or a scikit-learn estimator; by default it
    is the PET's own. `find_domain` is the share of ε to spend on finding the bounds and categories that no schema
    declares. The result is a scikit-learn classifier or regressor that also has `guarantee_` and `save`.
    """
    options = {"target": target, **table_options}
    training = Training.of(data, pet, model, TableOptions.of(options), find_domain)
    for warning in training.loaded.summary.warnings:
        warnings.warn(warning, stacklevel=2)
    return _sort(training.loaded.table)(pet, model, options, find_domain)._train(training)


def restored(predictor: OnnxPredictor) -> PrivateClassifier | PrivateRegressor:
    """The estimator that an ONNX file was saved from."""
    about = predictor.about()
    options = TableOptions.of({name: about.reading.get(name) for name in _SPELLING})
    empty = about.empty()
    return _sort(empty)(about.pet)._hold(predictor, empty, about.guarantee, options)


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _sort(table: Table) -> type[PrivateClassifier | PrivateRegressor]:
    return PrivateRegressor if table.task == "regression" else PrivateClassifier
