"""A table in other columns, in which a synthesizer cannot break its rules, and the way back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pettk.base import UNKNOWN, Column, Floats, Table
from pettk.data.rules.kinds import WEEKDAYS, Fixed, Order, Rule, Sheet, Weekdays, weekday

Step: TypeAlias = Callable[[Sheet], None]


@dataclass(frozen=True, eq=False)
class Recast:
    source: Table
    table: Table
    """What the synthesizer learns from."""
    steps: Sequence[Step] = ()
    """Each undoes one change, in the order in which they were made."""

    def restore(self, release: Table) -> Table:
        """A release of `table`, in the columns of `source`."""
        if not self.steps:
            return release
        sheet = Sheet.of(release.recoded(self.table.columns))
        for step in reversed(self.steps):
            step(sheet)
        like = replace(self.source, columns=tuple(sheet.columns[name] for name in self.source.names))
        return sheet.to_table(like).recoded(self.source.columns)


def recast(table: Table, rules: Sequence[Rule], *, look: bool) -> Recast:
    """Leave out what is derived, put the gap in place of the later of two dates, and take timestamps apart.

    Without `look` no choice depends on a row, and each new column's domain follows from the old ones'.
    """
    if not rules and not any(column.date_format for column in table.columns):
        return Recast(table, table)
    sheet = Sheet.of(table)
    steps: list[Step] = []

    def changeable(name: str) -> bool:
        return name != table.target and name in sheet.columns and name not in changed

    changed: set[str] = set()
    for rule in rules:
        # Where a source can be missing, the derived column says more than its sources do.
        whole = all(name in sheet.columns and not sheet.columns[name].nullable for name in rule.names)
        if rule.derived and changeable(rule.derived) and whole and _covers(rule, sheet):
            steps.append(_leave_out(sheet, rule))
    orders = [rule for rule in rules if isinstance(rule, Order) and {*rule.names} <= sheet.columns.keys()]
    orders = [order for order in orders if changeable(order.later) and _suits_a_gap(sheet, order, look)]
    if look:
        orders.sort(key=lambda order: -_looseness(sheet, order))
    anchored = {order.later: order for order in orders}
    # The last of a chain of dates goes first, while the one before it is still a date. A circle is left as it is.
    while last := [name for name in anchored if all(order.earlier != name for order in anchored.values())]:
        steps.append(_as_gap(sheet, anchored.pop(last[0])))
        changed.add(last[0])
    for name, column in list(sheet.columns.items()):
        if changeable(name) and "%d" in (column.date_format or "") and _has_calendar(sheet, column, rules, look):
            steps.append(_take_apart(sheet, column))
    if not steps:
        return Recast(table, table)
    columns = [column for name, column in sheet.columns.items() if name != table.target or name in table.names]
    values = np.column_stack([sheet.values[column.name] for column in columns])
    recast = replace(table, columns=tuple(columns), values=values, quasi_identifiers=None, sensitive=None, rules=())
    return Recast(table, recast.narrowed(), steps)


def _covers(rule: Rule, sheet: Sheet) -> bool:
    """Whether it gives a value for every row that could be made."""
    return not isinstance(rule, Fixed) or {*sheet.columns[rule.child].categories} <= {key for key, _ in rule.pairs}


def _leave_out(sheet: Sheet, rule: Rule) -> Step:
    name = str(rule.derived)
    column, _ = sheet.columns.pop(name), sheet.values.pop(name)

    def restore(made: Sheet) -> None:
        made.columns[name] = column
        made.values[name] = rule.derive(made)

    return restore


def _looseness(sheet: Sheet, order: Order) -> float:
    """The spread of the gap, as a share of that of the steadier column."""
    later, earlier = sheet.values[order.later], sheet.values[order.earlier]
    if np.isnan(later - earlier).all():
        return math.inf
    return float(np.nanstd(later - earlier) / max(float(np.nanstd([later, earlier], axis=1).min()), 1e-12))


def _suits_a_gap(sheet: Sheet, order: Order, look: bool) -> bool:
    """A gap would lose the later value where the earlier is missing, and would smear a value that many rows share."""
    later, earlier = sheet.columns[order.later], sheet.columns[order.earlier]
    if not look:
        return bool(later.date_format) and not earlier.nullable
    cells = sheet.values[order.later]
    present = cells[~np.isnan(cells)]
    if not len(present) or (np.isnan(sheet.values[order.earlier]) & ~np.isnan(cells)).any():
        return False
    shared = np.unique(present, return_counts=True)[1].max() > max(0.1 * len(present), 5)
    return not shared and _looseness(sheet, order) < (1 if later.date_format else 0.25)


def _as_gap(sheet: Sheet, order: Order) -> Step:
    name, later, earlier = order.later, sheet.columns[order.later], sheet.columns[order.earlier]
    places = None if later.decimals is None or earlier.decimals is None else max(later.decimals, earlier.decimals)
    least = order.strict * (10.0**-places if places is not None else 1 / 1440 if later.date_format else 1e-9)
    sheet.values[name] = np.maximum(sheet.values[name] - sheet.values[order.earlier], least)
    sheet.columns[name] = Column(
        name=name,
        kind="numeric",
        bounds=(least, max(later.bounds[1] - earlier.bounds[0], least)),
        nullable=later.nullable,
        declared=later.declared and earlier.declared,
        decimals=places,
    )

    def restore(made: Sheet) -> None:
        cells = made.values[order.earlier] + np.maximum(made.values[name], least)
        made.columns[name], made.values[name] = later, _within(later, cells)

    return restore


def _has_calendar(sheet: Sheet, column: Column, rules: Sequence[Rule], look: bool) -> bool:
    """Whether it has a time of day, or weekdays that are far from equally common."""
    if not column.integer or any(isinstance(rule, Weekdays) and rule.name == column.name for rule in rules):
        return True
    if not look:
        return False
    days = weekday(sheet.values[column.name])
    counts = np.bincount(days[~np.isnan(days)].astype(np.int64), minlength=7)
    # Pearson's statistic passes 28 by chance once in ten thousand times.
    return bool(np.square(counts - counts.mean()).sum() > 28 * counts.mean())


def _take_apart(sheet: Sheet, column: Column) -> Step:
    """Into the week, the weekday and the minute of the day."""
    name, cells = column.name, sheet.values[column.name]
    day, time = f"{name}\n(weekday)", f"{name}\n(time)"  # No column of a file has a line break in its name.
    like: dict[str, Any] = {"nullable": column.nullable, "declared": column.declared}
    low, high = (float((math.floor(end) + 3) // 7) for end in column.bounds)
    sheet.columns[name] = Column(name=name, kind="numeric", bounds=(low, high), decimals=0, **like)
    sheet.columns[day] = Column(name=day, kind="categorical", categories=WEEKDAYS, **like)
    sheet.values |= {name: (np.floor(cells) + 3) // 7, day: weekday(cells)}
    if not column.integer:
        sheet.columns[time] = Column(name=time, kind="numeric", bounds=(0, 1439.99), decimals=2, **like)
        sheet.values[time] = (cells % 1 * 1440).round(2)

    def restore(made: Sheet) -> None:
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
