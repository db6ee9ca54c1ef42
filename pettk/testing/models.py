"""The check for models."""

from dataclasses import replace

import numpy as np
from numpy.random import default_rng

from pettk.base import Intervals, Model, Sets, Table
from pettk.base.seeds import fingerprint
from pettk.components.predicting import predict
from pettk.testing.components import awkward_splits, check_declaration, expect, handling
from pettk.testing.tables import example_table


def check_model(model: Model) -> None:
    """Valid probabilities on awkward and generalised tables, the same for the same seed, one row at a time."""
    check_declaration(model)
    check_learner(model)
    table = example_table(60)
    cases = {
        "generalised cells": _generalized(table),
        "one class": replace(table, labels=np.ones_like(table.labels)),
    }
    for case, train in cases.items():
        with handling(model, case):
            predict(model.fit(train, default_rng(0)), table)
    if model.stack_key(table) is not None:
        with handling(model, "another shape than the rest of its stack"):
            trains = (table, table.take(np.flatnonzero(table.values[:, 3] == 0)).narrowed())
            predictors = type(model).fit_many([(model, train, default_rng(0)) for train in trains])
            expect(len([predict(one, table) for one in predictors]) == 2, model, "must give one predictor a job")


def check_learner(model: Model) -> None:
    """What also holds for the model that a PET adapts."""
    table, rows = example_table(120), example_table(40, seed=1)
    before = fingerprint(table), fingerprint(rows)
    predictor = model.fit(table, default_rng(0))
    first, again = predict(predictor, rows), predict(model.fit(table, default_rng(0)), rows)
    expect(np.array_equal(first, again), model, "must take all its randomness from `rng`")
    alone = predict(predictor, rows.take(np.arange(5)).narrowed())
    expect(np.allclose(first[:5], alone, atol=1e-4), model, "predicts a row differently in other company")
    expect(before == (fingerprint(table), fingerprint(rows)), model, "changed a table that it was given")
    for case, awkward, members in awkward_splits():
        with handling(model, case):
            predict(model.fit(awkward.take(members).narrowed(), default_rng(0)), awkward)
    with handling(model, "a class that has no row"):
        gapped = replace(table, labels=table.labels * 2, classes=("a", "b", "c"))
        predict(model.fit(gapped, default_rng(0)), gapped)


def _generalized(table: Table) -> Table:
    decade, star = table.values[:, 0] // 10 * 10, np.arange(len(table)) % 9 == 0
    holds = (table.values[:, [3]] // 2 == np.arange(len(table.columns[3].categories)) // 2) | star[:, None]
    ages = Intervals(np.where(star, -np.inf, decade), np.where(star, np.inf, decade + 9), star)
    return table.generalize({table.names[0]: ages, table.names[3]: Sets(holds, star | ~holds.any(axis=1))})
