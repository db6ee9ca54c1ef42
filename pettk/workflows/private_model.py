"""`pettk.private_model`: one PET and one model on the whole table, as an estimator to use or hand over."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d

from pettk.base import PET, Floats, Guarantee, Incompatible, InputError, PettkError, Predictor, Table
from pettk.base.options import taking
from pettk.base.pickling import pickled, unpickled
from pettk.base.seeds import secure_generator
from pettk.base.table import TaskName
from pettk.components.predicting import predict
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.data.formats.frames import as_pandas
from pettk.data.formats.opening import read_source
from pettk.data.options import TableOptions
from pettk.data.raw import clean
from pettk.data.reader import reader_of
from pettk.data.schema import read_schema
from pettk.data.spelling.categories import codes_of, typed_categories
from pettk.protocol.choices import default_model, resolve_models
from pettk.protocol.recipe import Made, fit
from pettk.protocol.settings import Handover, ModelHandover
from pettk.results.output import Output
from pettk.results.statement import statement
from pettk.workflows.handover import Job

_PROBES = 1000
_PICKLES = (".pickle", ".pkl")
_SPELLING = ("decimal", "date_order", "missing")


class PrivateEstimator(BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator whose training is protected by a PET. It takes rows as the source had them.

    Once fitted it has `feature_names_in_` and `guarantee_`. Each fit spends the privacy budget anew, and adds an
    entry to `record` if there is one; `total_` is then what the table has spent.
    """

    _task: ClassVar[TaskName]
    # For the pickles that were made before these were parameters.
    find_domain: float | None = None
    steps: Any = None
    record: str | None = None
    total_: dict[str, Any] | None
    n_features_in_: int
    _width: int | None = None
    """How many columns it was fitted on, if they had no names."""
    _text = False
    """Whether `y` was text, which its classes then stay."""

    def __init__(
        self,
        pet: Any,
        model: Any = None,
        table_options: dict[str, Any] | None = None,
        find_domain: float | None = None,
        steps: Any = None,
        record: str | None = None,
    ) -> None:
        self.pet = pet
        self.model = model
        self.table_options = table_options
        self.find_domain = find_domain
        self.steps = steps
        self.record = record

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a DataFrame, an array or a file. The target is `y`, or else the target column of `X`."""
        if not isinstance(self.table_options or {}, Mapping):
            raise InputError(f"table_options is a dict, not {type(self.table_options).__name__}")
        options = read_schema(TableOptions.of({**(self.table_options or {}), "task": self._task})).options
        X, width = _rows(X)
        text = False
        if y is not None:
            options = replace(options, target=options.target or str(getattr(y, "name", None) or "target"))
            X = _with_target(X, y, options)
            text = pd.api.types.infer_dtype(X[options.target]) == "string"
        elif options.target is None:
            raise InputError("fit requires y to be passed, but the target y is None; give y, or name the target")
        settings = ModelHandover(find_domain=self.find_domain, steps=self.steps, record=self.record)
        output = Output(None, Handover(record=self.record), inputs=[X, options.schema])
        self._run(Job.of(X, options, settings, resolve_one("pets", self.pet), self.model, trains=True), output)
        self._width, self._text, self.n_features_in_ = width, text, width or self.n_features_in_
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.non_deterministic = True
        return tags

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to an `.onnx` or a `.pickle` file, and its guarantee to `path` + ".json".

        ONNX Runtime alone can predict from an `.onnx` file. `pettk.load_model` opens either.
        """
        self._require_fit()
        output = Output(path, Handover(overwrite=True), inputs=[])
        out = Path(path).expanduser()
        if not is_onnx(out) and out.suffix.lower() not in _PICKLES:
            raise InputError(f"cannot tell what to write to {out.name}; end the name in .onnx or .pickle")
        pet: PET = resolve_one("pets", self.pet)
        content = self._onnx(pet) if is_onnx(out) else pickled(self._unrecorded())
        output.write(lambda file: file.write_bytes(content), partial(statement, pet, self.guarantee_, self._empty))

    def _unrecorded(self) -> Self:
        """A copy to hand over: the record, and what it shows, are the holder's."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, record=None, total_=None)
        return copy

    def _onnx(self, pet: PET) -> bytes:
        reading = {name: getattr(self._options, name) for name in _SPELLING}
        parts = {"predictor": self._predictor, "empty": self._empty, "guarantee": self.guarantee_, "reading": reading}
        try:
            return bytes(registry().ask("pettk_write_onnx", pet=pet.label, **parts))
        except Incompatible as error:
            model = default_model(pet, self._task) if self.model is None else resolve_models(self.model)[0]
            raise InputError(f"{model.name} cannot be saved as ONNX: {error}; save it as .pickle") from None

    def _run(self, job: Job, output: Output) -> Self:
        made = job.make()
        fitted = _trained(job, made)
        output.enter(partial(job.entry, made))
        self._hold(*fitted).total_ = output.total
        for warning in job.warnings(made):
            warnings.warn(warning, stacklevel=4)
        return self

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
        X, width = _rows(X)
        if width not in (None, self.n_features_in_):
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting {self.n_features_in_} features as "
                "input; give the columns of feature_names_in_"
            )
        if width and not self._width:
            X.columns = self.feature_names_in_
        features = self._empty.features
        raw = read_source(X, self._options, features.names)
        reader = reader_of(raw, self._options)
        values = np.full((len(raw), len(self._empty.columns)), np.nan)
        for column in features.columns:
            values[:, self._empty.index(column.name)] = reader.like(column, raw.cells(raw.require(column.name)))
        for warning in reader.warnings:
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
        return np.asarray(self._empty.classes if self._text else typed_categories(self._empty.classes))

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


@taking(ModelHandover, beside=TableOptions)
def private_model(
    data: Any, *, pet: Any, target: str | None = None, model: Any = None, settings: ModelHandover, **table_options: Any
) -> PrivateClassifier | PrivateRegressor:
    """Train `model` under `pet` on the whole table, with noise from a cryptographic generator.

    `data` and the table options are those of `evaluate`. `model` is a spec or a scikit-learn estimator; by default it
    is the PET's own. The other arguments, and the reasons to refuse, are those of `protect`. The result is a
    scikit-learn classifier or regressor that also has `guarantee_` and `save`.
    """
    options = {"target": target, **table_options}
    output = Output(None, Handover(**settings.given()), inputs=[data, options.get("schema")])
    job = Job.of(data, TableOptions.of(options), settings, resolve_one("pets", pet), model, trains=True)
    estimator = _sort(job.loaded.table)(pet, model, options, settings.find_domain, settings.steps, settings.record)
    return estimator._run(job, output)


def _rows(X: Any) -> tuple[Any, int | None]:
    """As a file or a DataFrame; and for an array, its width. scikit-learn's own checks would quote the rows."""
    if isinstance(X := as_pandas(X), pd.DataFrame | str | os.PathLike):
        return X, None
    if issparse(X):
        raise InputError("sparse input is not supported; give X.toarray()")
    if (rows := np.asarray(X, dtype=object if isinstance(X, list) else None)).ndim != 2:
        raise InputError(f"X ({type(X).__name__}) is not a table. Reshape your data to rows and columns")
    if rows.dtype.kind == "c":
        raise InputError("Complex data not supported; give the real and imaginary parts as columns")
    if not rows.shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required; give some")
    return pd.DataFrame(rows), rows.shape[1]


def _with_target(X: Any, y: Any, options: TableOptions) -> pd.DataFrame:
    cells = np.asarray(y)
    if not isinstance(X, pd.DataFrame) or cells.shape not in ((len(X),), (len(X), 1)):
        raise InputError("y needs one value for each row of X; for a file, name the target in table_options")
    if len(X) == 1:
        raise InputError("X has 1 sample, which no PET can hide; give more rows")
    fractions = cells.dtype.kind == "f" and (np.modf(cells)[0] != 0)[np.isfinite(cells)].any()
    if fractions and options.task == "classification" and not (options.bins or options.classes):
        raise InputError("Unknown label type: y is continuous; use PrivateRegressor, or list the classes")
    return X.assign(**{options.target or "": column_or_1d(cells, warn=True)})


def _trained(job: Job, made: Made) -> tuple[Predictor, Table, Guarantee, TableOptions]:
    """What a fitted estimator holds."""
    if job.recipe.pet.changes_data():
        job.check(made)
    (trained,) = fit([(job.recipe, made, secure_generator())])
    # One new row cannot show, as the whole table did, that its 1.500 is over a thousand.
    decimal = "," if job.style(made).mark == "," else job.loaded.options.decimal
    return trained.predictor, trained.empty, made.guarantee, replace(job.loaded.options, schema=None, decimal=decimal)


def exporter(job: Job, made: Made) -> Callable[[Path], None]:
    """Train the model. The result writes it to an ONNX file, and checks that the file answers as the model does."""
    pet = job.recipe.pet
    model = _sort(made.table)(pet, job.recipe.model)._hold(*_trained(job, made))

    def write(path: Path) -> None:
        path.write_bytes(model._onnx(pet))
        rows = made.table.with_rows(made.table.values[:_PROBES], made.table.labels[:_PROBES])
        rows = rows.recoded(model._empty.columns)
        written, expected = restored(path.read_bytes()), predict(model._predictor, rows)
        alike = np.isclose(predict(written._predictor, rows), expected, rtol=0, atol=1e-3 * np.abs(expected).max())
        if written.guarantee_ != made.guarantee or not alike.all():
            raise PettkError(f"the ONNX file of {job.recipe.model.name} does not read back as the model that was made")

    return write


def restored(content: bytes) -> PrivateClassifier | PrivateRegressor:
    """The estimator that an ONNX file was saved from."""
    predictor, empty, pet, guarantee, reading = registry().ask("pettk_read_onnx", content=content)
    options = TableOptions.of({name: reading.get(name) for name in _SPELLING})
    return _sort(empty)(pet)._hold(predictor, empty, guarantee, options)


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def _sort(table: Table) -> type[PrivateClassifier | PrivateRegressor]:
    return PrivateRegressor if table.task == "regression" else PrivateClassifier
