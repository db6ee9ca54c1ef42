"""The check for metrics."""

from typing import Any

import numpy as np
from numpy.random import default_rng

from pettk.base import (
    AttackMetric,
    Guesses,
    Metric,
    Predictions,
    RelativeMetric,
    Release,
    ReleaseMetric,
    UtilityMetric,
)
from pettk.testing.components import awkward_splits, check_declaration, expect, handling
from pettk.testing.tables import example_table


def check_metric(metric: Metric) -> None:
    """Values within its limits, a direction that matches `better`, and resamples that agree with single values."""
    check_declaration(metric)
    rng = default_rng(0)
    if isinstance(metric, UtilityMetric):
        for classes, positive in ((2, 1), (4, None)):
            labels, guess = np.arange(120) % classes, rng.dirichlet(np.ones(classes), 120)
            good, poor = (
                Predictions(labels, p, positive) for p in (0.6 * np.eye(classes)[labels] + 0.4 * guess, guess)
            )
            _check_resamples(metric, poor, len(labels))
            if not metric.gap:
                _check_direction(metric, metric.measure(good), metric.measure(poor))
    elif isinstance(metric, AttackMetric):
        members = np.arange(400) % 2 == 0
        scores = rng.normal(size=len(members)) + members
        _check_resamples(metric, Guesses(members, scores, (scores > 0.5).astype(float)), len(members))
    elif isinstance(metric, RelativeMetric):
        check_metric(metric.of())
        good, poor = metric.compare(np.array([0.8, 0.6]), np.array([0.8, 0.8]))[
            :: 1 if metric.of.better == "higher" else -1
        ]
        _check_direction(metric, good, poor)
    elif isinstance(metric, ReleaseMetric):
        _check_on_releases(metric)
    else:
        expect(False, metric, "must subclass UtilityMetric, RelativeMetric, ReleaseMetric or AttackMetric")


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


def _check_on_releases(metric: ReleaseMetric) -> None:
    train, other = example_table(120), example_table(120, seed=1)
    first, again = (metric.measure(train, Release(other, np.arange(120)), default_rng(0)) for _ in range(2))
    _check_limits(metric, first)
    expect(first == again, metric, "must take all its randomness from `rng`")
    for case, table, members in awkward_splits():
        with handling(metric, case):
            rows = table.take(members).narrowed()
            _check_limits(metric, metric.measure(rows, Release(rows, np.arange(len(rows))), default_rng(0)))
