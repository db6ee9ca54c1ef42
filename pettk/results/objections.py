"""The rules that a cell must meet to be recommended, and why it does not."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from pettk.base import Estimate, listed
from pettk.data.summary import DataSummary
from pettk.protocol.settings import DEFAULT_MAX_RISK, over_epsilon
from pettk.results.records import Cell, Limits, RunSummary

_MAX_TPR = 0.05
_ROUNDING = 1e-9
"""A constant guess has an interval of no width, and the mean of its rounds can round to just above 1 / classes."""
_ALMOST_NOTHING = 0.2
"""A cell must keep this share of the lead that the best baseline has over a guess."""
_LUCK = 0.03
"""The most that is allowed for luck in a figure of two rounds, whose t interval has one degree of freedom."""

Objection: TypeAlias = tuple[str, str]
"""The key of a rule, which results store and docs/report.md lists, and how the cell breaks it."""


def limits_for(max_risk: float | None, require: str | None, max_epsilon: float | None = None) -> Limits:
    """The limits that follow from the user's options. Inference is an advantage too, so it shares `max_risk`."""
    max_risk = DEFAULT_MAX_RISK if max_risk is None else float(max_risk)
    return Limits(
        max_risk=max_risk,
        max_tpr_at_1pct_fpr=max(_MAX_TPR, round(max_risk / 3, 3)),
        max_inference=max_risk,
        require=require,
        max_epsilon=max_epsilon,
    )


def objections(cell: Cell, data: DataSummary, run: RunSummary, limits: Limits) -> tuple[Objection, ...]:
    if cell.status != "ok":
        return (("status", "it failed" if cell.status == "failed" else f"it is {cell.status}"),)
    if cell.screened:
        outdone = run.kind == "evaluate" and not run.stopped
        left = "in two rounds it was less useful, or tied and no safer" if outdone else "it had two rounds only"
        return clear_objections(cell, data, run, limits) or (("screened", left),)
    return (*unwanted(cell, data, run, limits), *unsafe(cell, run, limits), *useless(cell, run))


def clear_objections(cell: Cell, data: DataSummary, run: RunSummary, limits: Limits) -> tuple[Objection, ...]:
    """Those that more rounds would not lift."""
    over = (
        _over(rule, f"{what} is at least", found.value, limit)
        for rule, what, found, limit in _limited(cell, run, limits)
        if max(found.low, found.value - _LUCK) > limit
    )
    return (*unwanted(cell, data, run, limits), *_faults(cell, run), *over, *_unfit(cell, run))


def unwanted(cell: Cell, data: DataSummary, run: RunSummary, limits: Limits) -> Iterator[Objection]:
    """Why the cell is not the sort of thing that the user asked for."""
    if cell.baseline and run.share != "model":
        yield "baseline", "it is the unprotected baseline"
    elif run.share == "table" and not cell.publishes:
        yield "no-table", "it yields no table to publish"
    if limits.require and cell.guarantee.kind != limits.require:
        yield "guarantee", f"it has no {'DP' if limits.require == 'dp' else limits.require} guarantee"
    elif limits.require == "dp" and cell.guarantee.partial:
        yield "guarantee", "its ε does not cover a whole row"
    elif limits.require == "dp" and (cell.guarantee.delta or 0) * data.rows * run.train_fraction >= 1:
        yield "guarantee", "its δ is large enough to let a row be published as it is"
    elif why := over_epsilon(cell.guarantee, limits.max_epsilon):
        yield "epsilon", why


def unsafe(cell: Cell, run: RunSummary, limits: Limits) -> Iterator[Objection]:
    """Why the attacks do not show the cell to be within the limits."""
    yield from _faults(cell, run)
    for rule, what, found, limit in _limited(cell, run, limits):
        if found.high > limit:
            verb, value = ("is", found.value) if found.low > limit else ("could be as high as", found.high)
            yield _over(rule, f"{what} {verb}", value, limit)
    if cell.risk is None:
        yield "unmeasured", "its risk is unknown"
        return
    for side, exposure in () if cell.assumption(run) else cell.exposures(run.share).items():
        # Where only the table is shared, the model is just one more way to attack it.
        needed = side == "table" or run.share != "table"
        if needed and not (exposure and exposure.strong):
            yield "unmeasured", f"no strong attack ran on its {side}"
        elif exposure and side == "table" and exposure.copies_rows is None:
            yield "unmeasured", "its table was not tested for copied rows"
        if side == "table" and cell.guarantee.k and (cell.sample or run.sampled_from):
            yield "sample", "it must be evaluated on all the rows, as a k-anonymous table's risk can rise with size"


def _faults(cell: Cell, run: RunSummary) -> Iterator[Objection]:
    if cell.dp_check and cell.dp_check.violated:
        yield "disproved", "the attacks disprove its DP claim"
    if cell.guarantee.k == 1:
        yield "guarantee", "at k=1 it protects nothing"
    if cell.links_rows and not cell.links_read and run.share != "model" and not cell.assumption(run):
        yield "unmeasured", "its table links a person's rows, and no attack read those links"
    if cell.errors:
        yield "unmeasured", f"{listed(list(cell.errors))} broke on it"
    table = cell.exposures(run.share).get("table")
    if table and table.copies_rows and not cell.assumption(run):
        yield "copies", "its table copies real rows"


def _limited(cell: Cell, run: RunSummary, limits: Limits) -> Iterator[tuple[str, str, Estimate, float]]:
    """Each measured figure that has a limit: the rule, what the figure is, the figure, and the limit."""
    if cell.risk is None:
        return
    if cell.assumption(run):
        for name in run.limited:
            yield "linkage", f"through the quasi-identifiers, its {name}", cell.linkage[name], limits.max_risk
        return
    yield "risk", "its risk", cell.risk, limits.max_risk
    for side, found in cell.exposures(run.share).items():
        if found and (tpr := found.tpr_at_1pct_fpr):
            yield "tpr", f"the share of people who can be picked out from the {side}", tpr, limits.max_tpr_at_1pct_fpr
        if found and found.inference:
            yield "inference", f"the risk that the {side} reveals a hidden value", found.inference, limits.max_inference


def _over(rule: str, what: str, value: float, limit: float) -> Objection:
    """With as many digits as it takes for a figure just over the limit not to read as equal to it."""
    digits = next((digits for digits in range(3, 8) if round(value, digits) > limit), 8)
    figure, most = (f"{value:.{digits - 2}%}", f"{limit * 100:g}%") if rule == "tpr" else (f"{value:.{digits}f}", limit)
    return rule, f"{what} {figure}, where the limit is {most}"


def admitting(cell: Cell, run: RunSummary) -> float:
    """The least limit, in hundredths, under which the attacks do not rule the cell out."""
    lowest = max(math.ceil(cell.risk.high * 100), 1) if cell.risk else 100
    return next((at / 100 for at in range(lowest, 100) if not any(unsafe(cell, run, limits_for(at / 100, None)))), 1)


def too_few_rows(cells: Sequence[Cell], run: RunSummary, limits: Limits) -> bool:
    """Whether no cell is within the limits, and one that may be has an interval that alone takes up most of a limit."""
    figures = [[one[2:] for one in _limited(cell, run, limits)] for cell in cells]
    unsettled = [one for one in figures if all(found.low <= most for found, most in one)]
    wide = any(found.high - found.value > 0.8 * most for one in unsettled for found, most in one)
    return wide and all(any(found.high > most for found, most in one) for one in figures)


def useless(cell: Cell, run: RunSummary) -> Iterator[Objection]:
    """Why the cell is not shown to predict anything about real rows, or its rows make no sense."""
    yield from _unfit(cell, run)
    metric = run.usefulness or run.headline
    if metric not in cell.utility or metric not in run.majority or not cell.figure(run.headline):
        why = cell.skipped.get(metric or "") or cell.skipped.get(run.headline or "")
        yield "no-utility", "its utility is unknown" + f" ({why})" * bool(why)
    else:
        yield from worthless(cell, run)


def _unfit(cell: Cell, run: RunSummary) -> Iterator[Objection]:
    """A DP method keeps only the structure that is declared."""
    for metric, level in run.unfit.items() if cell.guarantee.kind == "dp" and run.share != "model" else ():
        found = cell.utility.get(metric) if cell.publishes else None
        if found and run.oriented(metric, found).high < run.oriented(metric, Estimate(level, level, level)).low:
            where = f", since {listed(cell.remarks[metric])}" if metric in cell.remarks else ""
            yield "unfit", f"its {metric} is {found.value:.2f}{where}"
    if cell.tested_on == "released":
        yield "no-utility", "it was tested on released data, not on real rows"


def worthless(cell: Cell, run: RunSummary) -> Iterator[Objection]:
    """Why what was measured of its utility is too little."""
    metric = run.usefulness or run.headline or ""
    if metric not in cell.utility or metric not in run.majority:
        return
    found, guess = cell.utility[metric], run.majority[metric]
    plain = run.unprotected.get(metric, guess)
    if found.low <= guess + _ROUNDING:
        yield "useless", f"its {metric} could be as low as {found.low:z.3f}, where {run.guess} gets {guess:z.3f}"
    elif found.value - guess < _ALMOST_NOTHING * (plain - guess):
        yield "useless", f"it keeps almost nothing: its {metric} is {found.value:.2f}, against {plain:.2f} unprotected"
