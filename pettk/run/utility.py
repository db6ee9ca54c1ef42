"""A model's outputs in every round, to the figures of a utility metric."""

from collections.abc import Sequence

import numpy as np

from pettk.base import Bools, Draws, Floats, Incompatible, Ints, Metric, Table, UtilityMetric, objective
from pettk.run.fitting import Tested
from pettk.run.task import Context


def real_tests(
    context: Context, outputs: Sequence[Floats], among: Bools | None = None, *, members: bool = False
) -> list[Tested]:
    """Each round's outputs for its held-out rows, or for its members; and only for those `among` a subgroup."""
    tests = []
    for side, output in zip(context.rounds.members, outputs, strict=True):
        rows = np.flatnonzero(side == members if among is None else (side == members) & among)
        tests.append(Tested(labels=context.table.truth[rows], probabilities=output[rows], rows=rows))
    return tests


def whole_weights(table: Table) -> Ints:
    """Metrics take whole counts. Rounding the running total keeps the share of every large set of rows."""
    totals = np.cumsum(table.weights)
    return np.diff(np.rint((4 if table.weight else 1) * len(totals) * totals / totals[-1]), prepend=0).astype(np.int64)


def measured(context: Context, metric: UtilityMetric, tests: Sequence[Tested], positive: int | None) -> Floats:
    """Rounds x resamples."""
    weights, kind = context.rounds.weights(), objective(context.table).predictions
    values = np.full((len(tests), len(weights)), np.nan)
    if context.table.weight:
        weights = weights * whole_weights(context.table).astype(weights.dtype)
    for row, test in zip(values, tests, strict=True):
        if len(test.rows):
            row[:] = metric.measure_resamples(
                kind(test.labels, test.probabilities, positive), weights.T.take(test.rows, axis=0).T
            )
    return values


def utility(
    context: Context, metric: UtilityMetric, outputs: Sequence[Floats], released: Sequence[Tested] = ()
) -> Draws:
    """On the `released` test rows if there are any, and else on the real ones."""
    tests = released if released and not metric.gap else real_tests(context, outputs)
    values = measured(context, metric, tests, context.positive)
    if metric.gap:
        values = measured(context, metric, real_tests(context, outputs, members=True), context.positive) - values
    return collected(context, metric, values)


def collected(context: Context, metric: Metric, values: Floats, among: Bools | None = None) -> Draws:
    """Raise `Incompatible` where the values give no estimate."""
    rounds = context.rounds
    truth = context.table.truth[rounds.tested if among is None else rounds.tested[among[rounds.tested]]]
    rows = metric.support(truth, context.positive) if isinstance(metric, UtilityMetric) else len(truth)
    draws = Draws.collect(values, rounds.pairs, max(round(rows), 1))
    if draws.estimate(metric.limits) is None:
        raise Incompatible(draws.why_no_estimate)
    return draws
