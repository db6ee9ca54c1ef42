"""Measured cells to those that a run reports: set against their baselines, and in the terms of the user's file."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pettk.base import Component, Draws, Ints, Metric, RecipientMetric, RelativeMetric, UtilityMetric, objective
from pettk.components.attempts import Outcome, attempt
from pettk.components.specs import result_name
from pettk.data.loading import Loaded
from pettk.protocol.plan import PlannedCell
from pettk.protocol.settings import DEFAULT_MAX_RISK
from pettk.results.records import Cell, RunSummary
from pettk.results.subgroups import Yardstick, compared, group_alerts
from pettk.run.cache.versions import installed_versions
from pettk.run.measuring import unmeasured
from pettk.run.task import Context
from pettk.run.utility import whole_weights


def assemble(finished: Sequence[tuple[PlannedCell, Outcome]], loaded: Loaded, yardstick: Yardstick) -> list[Cell]:
    cells = [(planned, outcome.value if outcome.ok else unmeasured(planned, outcome)) for planned, outcome in finished]
    baselines = {planned.model.spec: cell for planned, cell in cells if cell.baseline}
    assembled = []
    for planned, cell in cells:
        baseline = baselines.get(planned.model.spec)
        cell = as_read(_compared(planned, cell, baseline), loaded.row_numbers)
        assembled.append(with_group_alerts(cell, baseline, planned.metrics, yardstick))
    return assembled


def with_group_alerts(cell: Cell, baseline: Cell | None, metrics: Sequence[Metric], yardstick: Yardstick) -> Cell:
    signs = {result_name(metric, metrics): 1.0 if metric.better == "higher" else -1.0 for metric in metrics}
    groups = compared(cell.subgroups, baseline.subgroups if baseline and not cell.baseline else {}, signs)
    alerts = group_alerts(groups, cell.draws, baseline.draws if baseline else {}, yardstick)
    return replace(cell, subgroups=groups, warnings=tuple(alerts))


def majority_figures(context: Context, metrics: Sequence[Metric]) -> dict[str, float]:
    """The utility of a guess: the class frequencies or the mean for every row, or a table with no information.

    A mean over the classes is higher where a round's test rows lack one, so it is then taken round by round, as for a
    cell. Otherwise a cell that has learnt nothing would seem to beat it.
    """
    table, rounds = context.table, context.rounds
    aim, counts = objective(table), whole_weights(table)
    tests, best = [table.truth.repeat(counts * ~members) for members in rounds.members], aim.constant(table)
    if all(len(np.unique(table.labels[~members])) == len(np.unique(table.labels)) for members in rounds.members):
        tests = [table.truth.repeat(counts)]
    guesses = [aim.predictions(at, np.broadcast_to(best, (len(at), len(best))), context.positive) for at in tests]

    def measure(metric: UtilityMetric) -> float:
        return Draws.collect(np.c_[[metric.measure(guess) for guess in guesses]], rounds.pairs, len(table)).value

    found: dict[Metric, Outcome] = {
        m: attempt(measure, m) for m in metrics if isinstance(m, UtilityMetric) and not m.gap
    }
    found |= {m: Outcome(m.chance) for m in metrics if isinstance(m, RecipientMetric) and m.chance is not None}
    return {result_name(m, metrics): float(o.value) for m, o in found.items() if o.ok and math.isfinite(o.value)}


def as_read(cell: Cell, row_numbers: Ints) -> Cell:
    """With rows numbered as in the source, where those without a label still count."""
    changes: dict[str, Any] = {}
    for side in ("model_exposure", "table_exposure"):
        if exposure := getattr(cell, side):
            numbers = tuple(int(row_numbers[row]) for row in exposure.most_exposed)
            changes[side] = replace(exposure, most_exposed=numbers)
    return replace(cell, **changes)


def _compared(planned: PlannedCell, cell: Cell, baseline: Cell | None) -> Cell:
    """With the metrics that set it against the same model without a PET, round by round."""
    if cell.status != "ok":
        return cell
    utility, draws, skipped, errors = dict(cell.utility), dict(cell.draws), dict(cell.skipped), dict(cell.errors)
    for metric in planned.metrics:
        if isinstance(metric, RelativeMetric):
            name, base = (result_name(one, planned.metrics) for one in (metric, metric.of()))
            paired = Outcome(status="incompatible", reason=f"{base} was not measured both here and for the baseline")
            if baseline and base in baseline.draws and base in draws:
                paired = attempt(draws[base].combine, baseline.draws[base], metric.compare)
            if paired.ok and (estimate := paired.value.estimate(metric.limits)):
                utility[name], draws[name] = estimate, paired.value
            else:
                skipped[name] = paired.reason or paired.value.why_no_estimate
                errors |= {name: skipped[name]} if paired.status == "failed" else {}
    order = [result_name(metric, planned.metrics) for metric in planned.metrics]
    apart = [name for name, metric in zip(order, planned.metrics, strict=True) if getattr(metric, "outsider", None)]
    linkage = {name: utility.pop(name) for name in apart if name in utility}
    utility = {name: utility[name] for name in order if name in utility}
    return replace(cell, utility=utility, linkage=linkage, draws=draws, skipped=skipped, errors=errors)


def yardstick(metrics: Sequence[Metric], headline: Metric | None, max_risk: float | None, cells: int) -> Yardstick:
    watched = [metric for metric in metrics if metric == headline or getattr(metric, "watched", False) is True]
    signs = {result_name(metric, metrics): 1.0 if metric.better == "higher" else -1.0 for metric in watched}
    return Yardstick(metrics=signs, max_risk=DEFAULT_MAX_RISK if max_risk is None else max_risk, cells=cells)


def summarized(
    context: Context,
    metrics: Sequence[Metric],
    headline: Metric | None,
    usefulness: Metric | None,
    used: Iterable[type[Component]],
) -> RunSummary:
    """How the cells were measured, and what their figures are read against."""
    named = {result_name(metric, metrics): metric for metric in metrics}
    weak = {name: metric.weak for name, metric in named.items() if isinstance(metric, RecipientMetric)}
    return RunSummary(
        seed=context.rounds.seed,
        repeats=len(context.rounds),
        train_fraction=float(context.train_fraction),
        positive=None if context.positive is None else context.table.classes[context.positive],
        task=context.table.task,
        headline=result_name(headline, metrics) if headline else None,
        usefulness=result_name(usefulness, metrics) if usefulness else None,
        better={name: metric.better for name, metric in named.items()},
        unitless=tuple(name for name, metric in named.items() if metric.limits[1] == 1),
        watched=tuple(yardstick(metrics, headline, None, 1).metrics),
        weak={name: level for name, level in weak.items() if level is not None},
        findings={name: words for name in weak if (words := getattr(named[name], "finding", None))},
        unfit={name: level for name in weak if (level := getattr(named[name], "unfit", None)) is not None},
        checked=tuple(name for name in weak if getattr(named[name], "checked", False)),
        decisive=tuple(name for name in weak if getattr(named[name], "decisive", False)),
        limited=tuple(name for name, metric in named.items() if getattr(metric, "outsider", None) == "limited"),
        majority=majority_figures(context, metrics),
        date=datetime.date.today().isoformat(),
        versions=installed_versions(used),
    )
