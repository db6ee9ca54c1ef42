"""The check for models."""

from dataclasses import replace

import numpy as np
from numpy.random import default_rng

from pettk.base import Model
from pettk.base.seeds import fingerprint
from pettk.base.table import TaskName
from pettk.components.predicting import predict
from pettk.testing.components import awkward_splits, check_declaration, expect, handling, tasks_of
from pettk.testing.tables import example_table, generalized


def check_model(model: Model) -> None:
    """Valid predictions on awkward and generalised tables, the same for the same seed, one row at a time.

    It is checked in every task that it declares.
    """
    check_declaration(model)
    for task in tasks_of(model):
        check_learner(model, task)
        table = example_table(60, task=task)
        cases = {"generalised cells": generalized(table)}
        if task == "regression":
            cases["a constant target"] = replace(
                table, values=np.where(np.array(table.names) == table.target, 7, table.values)
            )
        else:
            cases["one class"] = replace(table, labels=np.full_like(table.labels, table.labels.max()))
        for case, train in cases.items():
            with handling(model, case):
                predict(model.fit(train, default_rng(0)), table)
        if model.stack_key(table) is not None:
            with handling(model, "another shape than the rest of its stack"):
                trains = (table, table.take(np.flatnonzero(table.values[:, 3] == 0)).narrowed())
                predictors = type(model).fit_many([(model, train, default_rng(0)) for train in trains])
                expect(len([predict(one, table) for one in predictors]) == 2, model, "must give one predictor a job")


def check_learner(model: Model, task: TaskName) -> None:
    """What also holds for the model that a PET adapts."""
    table, rows = example_table(120, task=task), example_table(40, seed=1, task=task)
    before = fingerprint(table), fingerprint(rows)
    predictor = model.fit(table, default_rng(0))
    first, again = predict(predictor, rows), predict(model.fit(table, default_rng(0)), rows)
    expect(np.array_equal(first, again), model, "must take all its randomness from `rng`")
    alone = predict(predictor, rows.take(np.arange(5)).narrowed())
    expect(np.allclose(first[:5], alone, atol=1e-4), model, "predicts a row differently in other company")
    expect(before == (fingerprint(table), fingerprint(rows)), model, "changed a table that it was given")
    for case, awkward, members in awkward_splits(task):
        with handling(model, case):
            predict(model.fit(awkward.take(members).narrowed(), default_rng(0)), awkward)
    if task == "classification":
        with handling(model, "a class that has no row"):
            gapped = replace(table, labels=table.labels * 2, classes=("a", "b", "c"))
            predict(model.fit(gapped, default_rng(0)), gapped)
