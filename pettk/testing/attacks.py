"""The check for attacks."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from pettk.base import (
    Attack,
    Bools,
    Evidence,
    Predictor,
    References,
    Scores,
    Table,
    fit_estimator,
    standardized,
)
from pettk.base.table import TaskName
from pettk.components.predicting import predict
from pettk.protocol.rounds import Rounds, duplicates
from pettk.risk.attacking import restored, score_round
from pettk.risk.calibration import calibrated
from pettk.testing.components import awkward_splits, check_declaration, expect, handling, tasks_of
from pettk.testing.tables import example_table, generalized, suiting


def check_attack(attack: Attack) -> None:
    """Scores on awkward tables, the same for the same seed; some power against a leak, and none without one.

    It is checked in every task that it declares.
    """
    check_declaration(attack)
    for task in tasks_of(attack):
        expect(task != "none" or attack.surface == "table", attack, "attacks a model, so it needs a target")
        _check_power(attack, task)
        for case, awkward, inside in awkward_splits(task):
            with handling(attack, case):
                _scores(attack, awkward, inside, awkward.take(inside))
        if "release" in attack.needs:
            table, members = example_table(120, task=task), np.arange(120) % 2 == 0
            with handling(attack, "generalised cells"):
                _scores(attack, table, members, generalized(table).take(members))


def _check_power(attack: Attack, task: TaskName) -> None:
    table, rng = example_table(400, task=task), default_rng(0)
    values = table.values.copy()
    if task == "regression":
        values[:, table.index(table.target)] = rng.permutation(table.truth)
    # The outcome is noise, so that a model can only learn it by heart.
    noisy = table.with_rows(values, rng.integers(len(table.classes), size=len(table)))
    noisy = replace(noisy, sensitive="city") if task == "none" else noisy
    members = default_rng(1).permutation(len(table)) % 2 == 0
    leak, again = (_scores(attack, noisy, members, noisy.take(members)) for _ in range(2))
    expect(np.array_equal(leak.values, again.values, equal_nan=True), attack, "must take all its randomness from `rng`")
    expect(_area(leak, members) > 0.52, attack, "does not score members higher, even where they were learnt by heart")
    unrelated = _area(_scores(attack, noisy, members, example_table(200, seed=2, task=task)), members)
    expect(abs(unrelated - 0.5) < 0.12, attack, f"has an AUC of {unrelated:.2f} where nothing depends on the members")


def _scores(attack: Attack, table: Table, members: Bools, train: Table) -> Scores:
    """Against a model that learns `train` by heart, or a release that copies it."""
    table, train = suiting(attack, table, 1), suiting(attack, train, 1)
    rng = default_rng(0)
    halves = np.array([rng.permutation(len(table)) % 2 == 0 for _ in range(4)])
    halves = np.vstack([halves, ~halves])
    if attack.surface == "table" or "contents" in attack.needs:
        scores = _read(attack, table, members, train)
        if not attack.calibrates:
            return scores
        others = [_read(attack, table, half, table.take(half)) for half in halves[::4]]
        rounds = Rounds(np.vstack([members, halves[::4]]), np.array([0, 1, 1]), np.arange(len(table)), 0)
        return calibrated(attack, [scores, *others], rounds)[0]
    model, references = _memorize(train, rng), None
    if "references" in attack.needs:
        references = References(np.array([_memorize(table.take(half), rng)(table) for half in halves]), halves)
    return score_round(
        attack,
        table,
        members,
        rng,
        predictions=model(table),
        references=references,
        queries=model,
        refits=_memorize,
    )


def _read(attack: Attack, table: Table, members: Bools, train: Table) -> Scores:
    """An attack that joins others gets one signal that says whether a row is in `train`, and one of noise."""
    if "contents" in attack.needs:
        model = _memorize(train, rng := default_rng(0))
        parts: dict[str, Any] = {"predictions": model(table), "queries": model, "contents": model, "refits": _memorize}
        return score_round(attack, table, members, rng, **parts)
    if "signals" not in attack.needs:
        return score_round(attack, table, members, default_rng(0), release=train.narrowed())
    equal = duplicates(table.with_rows(np.r_[table.values, train.values], np.r_[table.labels, train.labels]))
    seen = np.isin(equal[: len(table)], equal[len(table) :])
    signals = standardized(np.c_[seen, default_rng(members.nonzero()[0]).normal(size=len(table))])
    scores = attack.score(Evidence(rows=table, signals=signals), default_rng(0))
    return restored(attack, scores, np.arange(len(table)), len(table))


def _memorize(train: Table, rng: Generator) -> Predictor:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    kind = ExtraTreesRegressor if train.task == "regression" else ExtraTreesClassifier
    trees = kind(8, random_state=int(rng.integers(2**31)))
    return partial(predict, fit_estimator(trees, train.narrowed()))


def _area(scores: Scores, members: Bools) -> float:
    inside, outside = (part[~np.isnan(part)] for part in (scores.values[members], scores.values[~members]))
    return float((inside[:, None] > outside).mean() + (inside[:, None] == outside).mean() / 2)
