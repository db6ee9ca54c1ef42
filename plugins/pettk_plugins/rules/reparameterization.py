"""A table in other columns, in which a synthesizer cannot break its rules, and the way back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pettk.api import UNKNOWN, Column, Floats, Table
from pettk_plugins.rules.kinds import WEEKDAYS, Fixed, NamedColumns, Order, RowRule, Weekdays, weekday

Undo: TypeAlias = Callable[[NamedColumns], None]


def reparameterized(table: Table, rules: Sequence[RowRule], *, look: bool) -> tuple[Table, Callable[[Table], Table]]:
    """Leave out what is derived, put the gap in place of the later of two dates, and take timestamps apart.

    It gives the table to learn from, and a function that puts a release of it in the real columns.
    Without `look` no choice depends on a row, and each new column's domain follows from the old ones'.
    """
    if not rules and not any(column.date_format for column in table.columns):
        return table, lambda release: release
    data = NamedColumns.of(table)
    undos: list[Undo] = []

    def changeable(name: str) -> bool:
        return name != table.target and name in data.columns and name not in changed

    changed: set[str] = set()
    for rule in rules:
        # Where a source can be missing, the derived column says more than its sources do.
        whole = all(name in data.columns and not data.columns[name].nullable for name in rule.names)
        if rule.derived and changeable(rule.derived) and whole and _covers(rule, data):
            undos.append(_leave_out(data, rule))
    orders = [rule for rule in rules if isinstance(rule, Order) and {*rule.names} <= data.columns.keys()]
    orders = [order for order in orders if changeable(order.later) and _suits_a_gap(data, order, look)]
    if look:
        orders.sort(key=lambda order: -_looseness(data, order))
    anchored = {order.later: order for order in orders}
    # The last of a chain of dates goes first, while the one before it is still a date. A circle is left as it is.
    while last := [name for name in anchored if all(order.earlier != name for order in anchored.values())]:
        undos.append(_as_gap(data, anchored.pop(last[0])))
        changed.add(last[0])
    for name, column in list(data.columns.items()):
        if changeable(name) and "%d" in (column.date_format or "") and _has_calendar(data, column, rules, look):
            undos.append(_take_apart(data, column))
    if not undos:
        return table, lambda release: release
    columns = [column for name, column in data.columns.items() if name != table.target or name in table.names]
    values = np.column_stack([data.values[column.name] for column in columns])
    other = replace(table, columns=tuple(columns), values=values, quasi_identifiers=None, sensitive=None, rules=())
    other = other.narrowed()

    def restore(release: Table) -> Table:
        made = NamedColumns.of(release.recoded(other.columns))
        for undo in reversed(undos):
            undo(made)
        like = replace(table, columns=tuple(made.columns[name] for name in table.names))
        return made.to_table(like).recoded(table.columns)

    return other, restore


def _covers(rule: RowRule, data: NamedColumns) -> bool:
    """Whether it gives a value for every row that could be made."""
    return not isinstance(rule, Fixed) or {*data.columns[rule.child].categories} <= {key for key, _ in rule.pairs}


def _leave_out(data: NamedColumns, rule: RowRule) -> Undo:
    name = str(rule.derived)
    column, _ = data.columns.pop(name), data.values.pop(name)

    def restore(made: NamedColumns) -> None:
        made.columns[name] = column
        made.values[name] = rule.derive(made)

    return restore


def _looseness(data: NamedColumns, order: Order) -> float:
    """The spread of the gap, as a share of that of the steadier column."""
    later, earlier = data.values[order.later], data.values[order.earlier]
    if np.isnan(later - earlier).all():
        return math.inf
    return float(np.nanstd(later - earlier) / max(float(np.nanstd([later, earlier], axis=1).min()), 1e-12))


def _suits_a_gap(data: NamedColumns, order: Order, look: bool) -> bool:
    """A gap would lose the later value where the earlier is missing, and would smear a value that many rows share."""
    later, earlier = data.columns[order.later], data.columns[order.earlier]
    if not look:
        return bool(later.date_format) and not earlier.nullable
    cells = data.values[order.later]
    present = cells[~np.isnan(cells)]
    if not len(present) or (np.isnan(data.values[order.earlier]) & ~np.isnan(cells)).any():
        return False
    shared = np.unique(present, return_counts=True)[1].max() > max(0.1 * len(present), 5)
    return not shared and _looseness(data, order) < (1 if later.date_format else 0.25)


def _as_gap(data: NamedColumns, order: Order) -> Undo:
    name, later, earlier = order.later, data.columns[order.later], data.columns[order.earlier]
    places = None if later.decimals is None or earlier.decimals is None else max(later.decimals, earlier.decimals)
    least = order.strict * (10.0**-places if places is not None else 1 / 1440 if later.date_format else 1e-9)
    data.values[name] = np.maximum(data.values[name] - data.values[order.earlier], least)
    data.columns[name] = Column(
        name=name,
        kind="numeric",
        bounds=(least, max(later.bounds[1] - earlier.bounds[0], least)),
        nullable=later.nullable,
        declared=later.declared and earlier.declared,
        decimals=places,
    )

    def restore(made: NamedColumns) -> None:
        cells = made.values[order.earlier] + np.maximum(made.values[name], least)
        made.columns[name], made.values[name] = later, _within(later, cells)

    return restore


def _has_calendar(data: NamedColumns, column: Column, rules: Sequence[RowRule], look: bool) -> bool:
    """Whether it has a time of day, or weekdays that are far from equally common."""
    if not column.integer or any(isinstance(rule, Weekdays) and rule.name == column.name for rule in rules):
        return True
    if not look:
        return False
    days = weekday(data.values[column.name])
    counts = np.bincount(days[~np.isnan(days)].astype(np.int64), minlength=7)
    # Pearson's statistic passes 28 by chance once in ten thousand times.
    return bool(np.square(counts - counts.mean()).sum() > 28 * counts.mean())


def _take_apart(data: NamedColumns, column: Column) -> Undo:
    """Into the week, the weekday and the minute of the day."""
    name, cells = column.name, data.values[column.name]
    day, time = f"{name}\n(weekday)", f"{name}\n(time)"  # No column of a file has a line break in its name.
    like: dict[str, Any] = {"nullable": column.nullable, "declared": column.declared}
    low, high = (float((math.floor(end) + 3) // 7) for end in column.bounds)
    data.columns[name] = Column(name=name, kind="numeric", bounds=(low, high), decimals=0, **like)
    data.columns[day] = Column(name=day, kind="categorical", categories=WEEKDAYS, **like)
    data.values |= {name: (np.floor(cells) + 3) // 7, day: weekday(cells)}
    if not column.integer:
        data.columns[time] = Column(name=time, kind="numeric", bounds=(0, 1439.99), decimals=2, **like)
        data.values[time] = (cells % 1 * 1440).round(2)

    def restore(made: NamedColumns) -> None:
        codes = [*(WEEKDAYS.index(word) for word in made.columns[day].categories), np.nan]
        days = _filled(np.array(codes)[np.nan_to_num(made.values[day], nan=UNKNOWN).astype(np.int64)])
        minutes = _filled(made.values[time]).clip(0, 1439) if time in made.values else 0
        made.columns[name] = column
        made.values[name] = _within(column, made.values[name].round() * 7 - 3 + days + minutes / 1440)

    return restore


def _filled(cells: Floats) -> Floats:
    """The week says whether a date is missing. A part that is missing beside it takes another row's value."""
    present = cells[~np.isnan(cells)]
    return np.where(np.isnan(cells), np.resize(present, len(cells)), cells)


def _within(column: Column, cells: Floats) -> Floats:
    cells = cells if column.decimals is None else cells.round(column.decimals)
    return cells.clip(*column.bounds) if column.declared else cells
