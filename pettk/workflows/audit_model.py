"""The attacks on a model that the user has already trained."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.random import Generator

from pettk.base import (
    Attack,
    AttackMetric,
    Bools,
    Floats,
    Guarantee,
    InputError,
    References,
    Table,
    UtilityMetric,
    suggest,
)
from pettk.base.options import taking
from pettk.base.seeds import generator
from pettk.components.attempts import attempt, describe_error
from pettk.components.estimator import seeded_clone
from pettk.components.predicting import predict
from pettk.components.specs import flagged, resolve
from pettk.data.audit import AuditTables, load_sides
from pettk.data.options import TableOptions
from pettk.data.outputs import arranged, check_order, read_predictions
from pettk.protocol.rounds import make_rounds
from pettk.protocol.settings import AuditSettings
from pettk.report.audit import Audit
from pettk.report.results import Results
from pettk.results.records import Cell
from pettk.risk.attacking import attack_round
from pettk.risk.calibration import calibrated_alone
from pettk.run.auditing import AuditRun, overlap
from pettk.run.measuring import gathered
from pettk.run.task import Context
from pettk.workflows.private_model import PrivateEstimator

_EACH_SIDE = 4
"""Reference models that each row should be in, and out of."""
_MOST_REFERENCES = 32


_Model: TypeAlias = tuple[Floats, Any]
"""Its outputs for every row, and what its file would store, or None."""


@taking(AuditSettings, beside=TableOptions)
def audit_model(
    fitted: Any,
    train: Any,
    holdout: Any,
    *,
    target: str | None = None,
    refit: Callable[[pd.DataFrame, pd.Series], Any] | None = None,
    references: int | None = None,
    settings: AuditSettings,
    **table_options: Any,
) -> Audit:
    """Attack a fitted model, given the rows that it was trained on and rows of the same table that it never saw.

    `fitted` is a scikit-learn classifier, regressor or Pipeline, or a function from a DataFrame of features to
    probabilities (classes in sorted order) or numbers. `train` and `holdout` are DataFrames that hold `target`, or
    pairs (X, y). Reference models are clones of `fitted`, or whatever `refit(X, y)` returns, which is how
    a torch model or a function gets them. `references` is their number: by default 8, or more for an uneven split.
    """
    target = target or ("target" if isinstance(train, tuple) else None)
    if target is None:
        raise InputError("name the column that the model predicts in `target`")
    frames = [_frame(side, target, fitted) for side in (train, holdout)]
    options = TableOptions(target=target, **table_options)
    if hasattr(fitted, "get_params"):
        options = replace(options, task=_task(fitted))
    tables, labelled = load_sides(frames[0], frames[1], options)
    table, rows = tables.table, pd.concat(frames, ignore_index=True).iloc[labelled]
    X, y = _features(fitted, rows, target, options), rows[target]

    def outputs(model: Any) -> Floats:
        try:
            found = (getattr(model, "predict_proba", None) or getattr(model, "predict", None) or model)(X)
        except Exception as error:
            raise InputError(f"the model cannot predict from these columns: {describe_error(error)}") from None
        classes = getattr(model, "classes_", None)
        if classes is not None and not hasattr(model, "predict_proba"):
            found = np.asarray(found)[:, None] == np.asarray(classes)
        return arranged(found, None if classes is None else list(classes), table, "the model")

    def retrained(members: Bools, rng: Generator) -> _Model:
        model = (refit or seeded_clone(fitted, rng, reseed=True).fit)(X[members], y[members])
        return outputs(model), _stored(model)

    clonable = refit or hasattr(fitted, "get_params")
    name = type(fitted).__name__ if hasattr(fitted, "get_params") else "the model"
    claim = (
        fitted.guarantee_ if isinstance(fitted, PrivateEstimator) and fitted.guarantee_.kind == "dp" else Guarantee()
    )
    model = outputs(fitted), _stored(fitted)
    return _audit(name, model, tables, retrained if clonable else None, references, settings, claim)


@taking(AuditSettings, beside=TableOptions)
def audit_predictions(
    train: Any, holdout: Any, predictions: Any, *, settings: AuditSettings, **table_options: Any
) -> Audit:
    """Attack a model of any framework through its outputs: one row for each training row, then each held-out row."""
    options = TableOptions(**table_options)
    tables, labelled = load_sides(train, holdout, options)
    if tables.table.task == "none":
        raise InputError("name the column that the model predicts in --target")
    model = read_predictions(predictions, tables.table, labelled, options), None
    return _audit("the model", model, tables, None, None, settings, Guarantee(), predictions)


def _audit(
    name: str,
    model: _Model,
    tables: AuditTables,
    retrained: Callable[[Bools, Generator], _Model] | None,
    count: int | None,
    settings: AuditSettings,
    claim: Guarantee,
    source: Any = None,
) -> Audit:
    (outputs, stored), table, members, warnings = model, tables.table, tables.members, []
    metrics = [m for flag in ("default", "always", "headline") for m in flagged("metrics", flag, table.task)]
    metrics = [metric for metric in dict.fromkeys(metrics) if isinstance(metric, AttackMetric | UtilityMetric)]
    run = AuditRun(tables, settings, metrics)
    if problem := overlap(tables):
        raise InputError(problem)
    check_order(outputs, table, members, "the predictions")
    if retrained is None:
        stand_in = flagged("models", "default", table.task)[0]
        warnings.append(
            f"the reference models are stand-ins ({stand_in.name}) and not trained as this model was, so this is the "
            "weaker test and the true risk may be higher; pettk.audit_model in Python runs the stronger one"
        )

        def retrained(members: Bools, rng: Generator) -> _Model:
            return predict(stand_in.fit(table.take(members).narrowed(), rng), table), None

    attacks, context = _attacks(settings.attacks, table), run.context
    seed = int(generator(settings.seed, "references").integers(2**31))
    splits = _splits(context, count, seed)[: None if any("references" in one.needs for one in attacks) else 0]
    # Each reference model is read as soon as it is trained, so that only one is in memory.
    readers, answers, read, sides = [attack for attack in attacks if attack.calibrates], [], [], [members]
    for at, side in enumerate(splits):
        answer, contents = retrained(side, generator(seed, at))
        answers.append(answer)
        if contents is not None:
            rng = partial(context.rng, "audit", len(sides))
            read.append(attack_round(readers, table, side, rng, predictions=answer, contents=contents))
            sides.append(side)
    parts = {"predictions": outputs, "contents": stored, "references": References(np.array(answers), splits)}
    scores = attack_round(attacks, table, members, partial(context.rng, "audit", 0), **parts)
    rounds = replace(context.rounds, members=np.stack(sides), pairs=np.arange(len(sides)))
    for attack in readers:
        each = gathered(one[attack] for one in (scores, *read))
        scores[attack] = attempt(calibrated_alone, attack, each.value, rounds) if each.ok else each
    named = Cell(pet=name, pet_params={}, model=name, model_params={}, status="ok", guarantee=claim)
    record = run.record(run.cell(named, attacks, scores, outputs=outputs), warnings, source)
    return Audit(results=Results(**vars(record)), rows=run.rows)


def _splits(context: Context, count: int | None, seed: int) -> Bools:
    """References x rows: the members of each reference model."""
    # A split of about one half is taken as one, since halves come in complementary pairs.
    share = 0.5 if abs(context.train_fraction - 0.5) < 0.03 else context.train_fraction
    if count is None:
        count = min(math.ceil(_EACH_SIDE / min(share, 1 - share)), _MOST_REFERENCES)
    elif not isinstance(count, int) or count < 2:
        raise InputError(f"`references` is a whole number from 2 up, not {count!r}")
    table = context.table
    return make_rounds(table, repeats=count, train_fraction=share, seed=seed, groups=table.people).members


def _stored(model: Any) -> Any:
    """What a function can reach, such as the user's own rows, is not what its model's file would hold."""
    if inspect.isroutine(model) or isinstance(model, partial):
        return None
    # A private model pickles as one string of bytes.
    return vars(model) if isinstance(model, PrivateEstimator) else model


def _attacks(given: Any, table: Table) -> list[Attack]:
    def on_outputs(attack: Attack) -> bool:
        return attack.needs <= {"predictions", "contents", "references", "auxiliary"} and table.task in attack.tasks

    if given is None:
        return list(filter(on_outputs, flagged("attacks", "default")))
    chosen: list[Attack] = resolve("attacks", given)
    if others := [attack.name for attack in chosen if not on_outputs(attack)]:
        raise InputError(f"{others[0]} cannot work from this model's outputs alone; use `pettk evaluate` for it")
    return chosen


def _frame(side: Any, target: str, fitted: Any) -> pd.DataFrame:
    if isinstance(side, tuple) and len(side) == 2:
        names = None if isinstance(side[0], pd.DataFrame) else getattr(fitted, "feature_names_in_", None)
        return pd.DataFrame(side[0], columns=names).assign(**{target: np.asarray(side[1])})
    if not isinstance(side, pd.DataFrame):
        raise InputError("give the training and held-out rows as the model takes them: DataFrames, or pairs (X, y)")
    if target not in side.columns:
        raise InputError(f"column {target!r} is not among the rows' columns; {suggest(target, map(str, side.columns))}")
    return side


def _task(fitted: Any) -> Literal["classification", "regression"]:
    from sklearn.base import is_classifier, is_regressor
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if isinstance(fitted, type) or not (is_classifier(fitted) or is_regressor(fitted)):
        raise InputError(f"{fitted!r} is neither a scikit-learn classifier nor a regressor")
    try:
        check_is_fitted(fitted)
    except NotFittedError:
        raise InputError(f"the {type(fitted).__name__} is not fitted; fit it on the training rows first") from None
    return "classification" if is_classifier(fitted) else "regression"


def _features(fitted: Any, rows: pd.DataFrame, target: str, options: TableOptions) -> Any:
    """The columns that the model was fitted on, in its order and form."""
    if (names := getattr(fitted, "feature_names_in_", None)) is not None:
        if absent := [name for name in names if name not in rows.columns]:
            raise InputError(f"the model was fitted on the column {absent[0]!r}, which the rows lack")
        return rows[list(names)]
    features = rows.drop(columns=[target, *filter(None, [options.group, *(options.drop or ())])])
    if (count := getattr(fitted, "n_features_in_", None)) is None:
        return features
    if count != features.shape[1]:
        raise InputError(
            f"the model was fitted on {count} columns, and the rows have {features.shape[1]} beside the target"
        )
    return features.to_numpy()
