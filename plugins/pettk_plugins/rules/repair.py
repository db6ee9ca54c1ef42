"""Synthetic rows that break a rule, repaired from the release alone: post-processing, which costs no ε."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Ints, Table
from pettk_plugins.rules.kinds import Hours, Implication, NamedColumns, Order, RowRule, Weekdays, weekday

_TRIES = 24
_FROM_THE_BROKEN = 8
"""The first values tried come from the other broken rows, which keeps each column's distribution as it was."""


def repaired(release: Table, rules: Sequence[RowRule], rng: Generator) -> Table:
    """Column by column, a cell that conflicts with those before it is derived or redrawn."""
    if not any(rule.broken_in(release).any() for rule in rules):
        return release
    data, done = NamedColumns.of(release), set[str]()
    for name in _in_order(rules, data, release.target):
        done.add(name)
        active = [rule for rule in rules if name in rule.names and done.issuperset(rule.names)]
        for rule in active:
            if rule.derived == name:
                data.values[name] = np.where(rule.broken(data), rule.derive(data), data.values[name])
            elif isinstance(rule, Hours | Weekdays):
                _into_calendar(data, rule, rng)
        _redraw(data, name, active, release.labels, rng)
    table = data.to_table(release)
    # Rules can contradict each other for a row. It then gives way to another row.
    broken = _broken(data, rules)
    rows = np.arange(len(table))
    if not broken.all():
        rows[broken] = rng.choice(rows[~broken], broken.sum())
    return table.take(rows)


def _in_order(rules: Sequence[RowRule], data: NamedColumns, target: str) -> list[str]:
    """The target first, then the columns that most rules speak of; a derived column after its sources."""
    mentions = Counter(name for rule in rules for name in rule.names)
    waiting = sorted(mentions, key=lambda name: (name != target, not data.columns[name].numeric, -mentions[name]))
    after = [(rule.names[-1], rule.names[:-1]) for rule in rules if rule.derived or isinstance(rule, Order)]
    order: list[str] = []
    while waiting:
        blocked = {name for name, sources in after if {*sources} & {*waiting}}
        order.append(next((name for name in waiting if name not in blocked), waiting[0]))
        waiting.remove(order[-1])
    return order


def _broken(data: NamedColumns, rules: Sequence[RowRule]) -> Bools:
    return np.logical_or.reduce([np.zeros(len(data), dtype=bool), *(rule.broken(data) for rule in rules)])


def _into_calendar(data: NamedColumns, rule: Hours | Weekdays, rng: Generator) -> None:
    """A time is drawn from the rows that keep the rule. A weekday moves within its week."""
    cells, broken = data.values[rule.name], rule.broken(data)
    if isinstance(rule, Weekdays):
        cells[broken] += rng.choice(rule.days, broken.sum()) - weekday(cells[broken])
    else:
        good = cells[~broken & ~np.isnan(cells)] % 1
        times = good if len(good) else (rule.start + rng.random(len(cells)) * rule.length) % 24 / 24
        cells[broken] = np.floor(cells[broken]) + rng.choice(times, broken.sum())


def _redraw(data: NamedColumns, name: str, rules: Sequence[RowRule], labels: Ints, rng: Generator) -> None:
    """A category takes the first value that fits. A number takes the nearest of several, so that it moves little."""
    cells, column = data.values[name], data.columns[name]
    rows = np.flatnonzero(_broken(data, rules))
    if not len(rows):
        return
    trial = data.take(rows, {other for rule in rules for other in rule.names})
    distance = np.full(len(rows), np.inf)
    chosen = cells[rows]
    for attempt, values in enumerate(_offers(data, name, rows, rules, labels, rng)):
        if attempt >= _FROM_THE_BROKEN and np.isfinite(distance).all():
            break
        trial.values[name] = values
        moved = np.nan_to_num(np.abs(values - cells[rows]), nan=1e300) if column.numeric else np.zeros(len(rows))
        better = ~_broken(trial, rules) & (moved < distance if attempt < _FROM_THE_BROKEN else np.isinf(distance))
        chosen[better], distance[better] = values[better], moved[better]
    cells[rows] = chosen


def _offers(
    data: NamedColumns, name: str, rows: Ints, rules: Sequence[RowRule], labels: Ints, rng: Generator
) -> Iterator[Floats]:
    """Values for these rows: from each other, from rows of their class, from any row, and last from the rules."""
    cells, column = data.values[name], data.columns[name]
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
            yield data.values[other][rows] + sign * step * rule.strict
        elif isinstance(rule, Implication) and column.numeric:
            limits = [float(value) for part in (rule.when, rule.then) if part.name == name for value in part.values]
            yield from (np.full(len(rows), limit + shift) for limit in limits for shift in (0, step, -step))
    for value in [*rng.permutation(len(column.categories)).tolist(), *[math.nan] * column.nullable]:
        yield np.full(len(rows), float(value))
