"""Synthetic rows that break a rule, mended from the release alone. So this is post-processing, and costs no ε."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from pettk.base import Bools, Floats, Ints, Table
from pettk.data.rules.finding import rows_that_break
from pettk.data.rules.kinds import Hours, Implication, Order, Rule, Sheet, Weekdays, weekday

_TRIES = 24
_FROM_THE_BROKEN = 8
"""The first values tried come from the other broken rows, which keeps each column's distribution as it was."""


def mended(release: Table, rules: Sequence[Rule], rng: Generator) -> Table:
    """Column by column, a cell that conflicts with those before it is derived or redrawn."""
    if not any(rows_that_break(rule, release).any() for rule in rules):
        return release
    sheet, done = Sheet.of(release), set[str]()
    for name in _in_order(rules, sheet, release.target):
        done.add(name)
        active = [rule for rule in rules if name in rule.names and done.issuperset(rule.names)]
        for rule in active:
            if rule.derived == name:
                sheet.values[name] = np.where(rule.broken(sheet), rule.derive(sheet), sheet.values[name])
            elif isinstance(rule, Hours | Weekdays):
                _into_calendar(sheet, rule, rng)
        _redraw(sheet, name, active, release.labels, rng)
    table = sheet.to_table(release)
    # Rules can contradict each other for a row. It then gives way to another row.
    broken = _broken(sheet, rules)
    rows = np.arange(len(table))
    if not broken.all():
        rows[broken] = rng.choice(rows[~broken], broken.sum())
    return table.take(rows)


def _in_order(rules: Sequence[Rule], sheet: Sheet, target: str) -> list[str]:
    """The target first, then the columns that most rules speak of; a derived column after its sources."""
    mentions = Counter(name for rule in rules for name in rule.names)
    waiting = sorted(mentions, key=lambda name: (name != target, not sheet.columns[name].numeric, -mentions[name]))
    after = [(rule.names[-1], rule.names[:-1]) for rule in rules if rule.derived or isinstance(rule, Order)]
    order: list[str] = []
    while waiting:
        blocked = {name for name, sources in after if {*sources} & {*waiting}}
        order.append(next((name for name in waiting if name not in blocked), waiting[0]))
        waiting.remove(order[-1])
    return order


def _broken(sheet: Sheet, rules: Sequence[Rule]) -> Bools:
    return np.logical_or.reduce([np.zeros(len(sheet), dtype=bool), *(rule.broken(sheet) for rule in rules)])


def _into_calendar(sheet: Sheet, rule: Hours | Weekdays, rng: Generator) -> None:
    """A time is drawn from the rows that keep the rule. A weekday moves within its week."""
    cells, broken = sheet.values[rule.name], rule.broken(sheet)
    if isinstance(rule, Weekdays):
        cells[broken] += rng.choice(rule.days, broken.sum()) - weekday(cells[broken])
    else:
        good = cells[~broken & ~np.isnan(cells)] % 1
        times = good if len(good) else (rule.start + rng.random(len(cells)) * rule.length) % 24 / 24
        cells[broken] = np.floor(cells[broken]) + rng.choice(times, broken.sum())


def _redraw(sheet: Sheet, name: str, rules: Sequence[Rule], labels: Ints, rng: Generator) -> None:
    """A category takes the first value that fits. A number takes the nearest of several, so that it moves little."""
    cells, column = sheet.values[name], sheet.columns[name]
    rows = np.flatnonzero(_broken(sheet, rules))
    if not len(rows):
        return
    trial = sheet.take(rows, {other for rule in rules for other in rule.names})
    distance = np.full(len(rows), np.inf)
    chosen = cells[rows]
    for attempt, values in enumerate(_offers(sheet, name, rows, rules, labels, rng)):
        if attempt >= _FROM_THE_BROKEN and np.isfinite(distance).all():
            break
        trial.values[name] = values
        moved = np.nan_to_num(np.abs(values - cells[rows]), nan=1e300) if column.numeric else np.zeros(len(rows))
        better = ~_broken(trial, rules) & (moved < distance if attempt < _FROM_THE_BROKEN else np.isinf(distance))
        chosen[better], distance[better] = values[better], moved[better]
    cells[rows] = chosen


def _offers(
    sheet: Sheet, name: str, rows: Ints, rules: Sequence[Rule], labels: Ints, rng: Generator
) -> Iterator[Floats]:
    """Values for these rows: from each other, from rows of their class, from any row, and last from the rules."""
    cells, column = sheet.values[name], sheet.columns[name]
    by_class, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = (np.cumsum(sizes) - sizes)[labels[rows]]
    for attempt in range(_TRIES):
        if attempt < _FROM_THE_BROKEN:
            yield cells[rng.permutation(rows)]
        else:
            yield cells[by_class[starts + rng.integers(sizes[labels[rows]])]]
    yield from (rng.choice(cells, len(rows)) for _ in range(_TRIES))
    step = 10.0 ** -(3 if column.decimals is None else column.decimals)
    for rule in rules:
        if isinstance(rule, Order):
            other, sign = (rule.earlier, 1) if rule.later == name else (rule.later, -1)
            yield sheet.values[other][rows] + sign * step * rule.strict
        elif isinstance(rule, Implication) and column.numeric:
            limits = [float(value) for part in (rule.when, rule.then) if part.name == name for value in part.values]
            yield from (np.full(len(rows), limit + shift) for limit in limits for shift in (0, step, -step))
    for value in [*rng.permutation(len(column.categories)).tolist(), *[math.nan] * column.nullable]:
        yield np.full(len(rows), float(value))
