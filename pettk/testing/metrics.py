"""The check for metrics."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import default_rng

from pettk.base import (
    AttackMetric,
    Floats,
    Guesses,
    Metric,
    Predictions,
    RecipientMetric,
    RelativeMetric,
    Release,
    ReleaseMetric,
    Samples,
    Table,
    UtilityMetric,
)
from pettk.base.predictions import PredictedNumbers
from pettk.base.seeds import fingerprint
from pettk.base.table import TaskName
from pettk.testing.components import awkward_splits, check_declaration, expect, handling, tasks_of
from pettk.testing.tables import example_table, generalized, suiting


def check_metric(metric: Metric) -> None:
    """Values within its limits, a direction that matches `better`, and resamples that agree with single values.

    It is checked in every task that it declares.
    """
    check_declaration(metric)
    if isinstance(metric, UtilityMetric):
        for task in tasks_of(metric):
            for good, poor in _predictions(task):
                _check_resamples(metric, poor, len(poor.labels))
                if not metric.gap:
                    _check_direction(metric, metric.measure(good), metric.measure(poor))
    elif isinstance(metric, AttackMetric):
        members = np.arange(400) % 2 == 0
        scores = default_rng(0).normal(size=len(members)) + members
        _check_resamples(metric, Guesses(members, scores, (scores > 0.5).astype(float)), len(members))
    elif isinstance(metric, RelativeMetric):
        check_metric(metric.of())
        good, poor = metric.compare(np.array([0.8, 0.6]), np.array([0.8, 0.8]))[
            :: 1 if metric.of.better == "higher" else -1
        ]
        _check_direction(metric, good, poor)
    elif isinstance(metric, ReleaseMetric):
        for task in tasks_of(metric):
            _check_on_releases(metric, task)
    elif isinstance(metric, RecipientMetric):
        for task in tasks_of(metric):
            _check_for_recipients(metric, task)
    else:
        expect(
            False, metric, "must subclass UtilityMetric, RelativeMetric, ReleaseMetric, RecipientMetric or AttackMetric"
        )


def _predictions(task: TaskName) -> Iterator[tuple[Predictions, Predictions]]:
    """Good predictions and poor ones of the same rows."""
    rng = default_rng(0)
    if task == "regression":
        truth, noise = rng.normal(50, 10, 120), rng.normal(size=(120, 1))
        yield PredictedNumbers(truth, truth[:, None] + noise, None), PredictedNumbers(truth, 50 + 10 * noise, None)
    elif task == "classification":
        for classes, positive in ((2, 1), (4, None)):
            labels, guess = np.arange(120) % classes, rng.dirichlet(np.ones(classes), 120)
            good = 0.6 * np.eye(classes)[labels] + 0.4 * guess
            yield Predictions(labels, good, positive), Predictions(labels, guess, positive)


def _check_limits(metric: Metric, value: float) -> None:
    low, high = metric.limits
    expect(np.isnan(value) or low - 1e-9 <= value <= high + 1e-9, metric, f"gave {value}, outside its `limits`")


def _check_direction(metric: Metric, good: float, poor: float) -> None:
    _check_limits(metric, good)
    right = good > poor if metric.better == "higher" else good < poor
    expect(right, metric, f"says that {metric.better} is better, and gives {good:.3g} for good and {poor:.3g} for poor")


def _check_resamples(metric: UtilityMetric | AttackMetric, sample: Any, rows: int) -> None:
    counts = default_rng(0).poisson(size=(3, rows))
    counts[0] = 1
    singly = [metric.measure(sample.take(np.repeat(np.arange(rows), drawn))) for drawn in counts]
    _check_limits(metric, singly[0])
    together = metric.measure_resamples(sample, counts.astype(np.float32))
    expect(
        np.allclose(singly, together, atol=1e-5), metric, "gives other values in `measure_resamples` than in `measure`"
    )


def _check_on_releases(metric: ReleaseMetric, task: TaskName) -> None:
    train, other = example_table(120, task=task), example_table(120, seed=1, task=task)
    first, again = (metric.measure(train, Release(other, np.arange(120)), default_rng(0)) for _ in range(2))
    _check_limits(metric, first)
    expect(np.array_equal(first, again, equal_nan=True), metric, "must take all its randomness from `rng`")
    for case, table, members in awkward_splits(task):
        with handling(metric, case):
            rows = table.take(members).narrowed()
            _check_limits(metric, metric.measure(rows, Release(rows, np.arange(len(rows))), default_rng(0)))


def _check_for_recipients(metric: RecipientMetric, task: TaskName) -> None:
    train, holdout, other = (example_table(200, seed=seed, task=task) for seed in range(3))
    good, again = (_judged(metric, train, other, holdout) for _ in range(2))
    expect(np.array_equal(good, again, equal_nan=True), metric, "must take all its randomness from `rng` and the seed")
    rng = default_rng(0)
    scrambled = np.where(other.numeric, 1.5, 1) * rng.permuted(other.values, axis=0)
    poor = _judged(metric, train, other.with_rows(scrambled, rng.permutation(other.labels)), holdout)[0]
    # A metric may be blind to this damage, but it must not reward it.
    if not np.isnan(good[0] - poor) and good[0] != poor:
        _check_direction(metric, good[0], poor)
    for case, release in {
        "generalised cells": generalized(train),
        "one released row": other.take(np.arange(1)),
    }.items():
        with handling(metric, case):
            _judged(metric, train, release, holdout)
    for case, table, members in awkward_splits(task):
        with handling(metric, case):
            _judged(metric, table.take(members), table.take(members), table.take(~members))


def _judged(metric: RecipientMetric, train: Table, release: Table, holdout: Table) -> Floats:
    weights = default_rng(0).poisson(size=(4, len(holdout))).astype(np.float32)
    weights[0] = 1
    train, release, holdout = (suiting(metric, table) for table in (train, replace(release, people=None), holdout))
    samples = Samples(train=train, release=release, holdout=holdout, weights=weights, seed=0)
    before = [fingerprint(table) for table in (train, release, holdout)]
    values = metric.judge(samples, default_rng(0)).values
    expect(np.shape(values) == (len(weights),), metric, "must give one value for each resample")
    expect(
        before == [fingerprint(table) for table in (train, release, holdout)],
        metric,
        "changed a table that it was given",
    )
    _check_limits(metric, values[0])
    return values
