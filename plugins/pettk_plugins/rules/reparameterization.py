"""A table in other columns, in which a synthesizer cannot break its rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Table
from pettk_kernels.codes import codes_in
from pettk_plugins.rules.cells import NamedColumns, last_digit
from pettk_plugins.rules.codings import Calendar, Coding, Composition, Derived, Relative, Scale, part
from pettk_plugins.rules.expressions import Term
from pettk_plugins.rules.kinds import WEEKDAYS, Fixed, Formula, Near, Off, Order, Ranges, RowRule, Weekdays, weekday
from pettk_plugins.rules.places import placed, stretches
from pettk_plugins.rules.support import STRAYS, can_make

_MANY_VALUES = 24
_MANY_ITEMS = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is needed to turn a synthesizer's rows into the table's. No bound in it was read from the rows."""

    columns: tuple[Column, ...]
    drawn: tuple[Column, ...]
    """The columns that the synthesizer gets."""
    compositions: tuple[Composition, ...]
    scales: tuple[Scale, ...]
    codings: tuple[Coding, ...]
    rules: tuple[RowRule, ...]


def reparameterized(
    table: Table, rules: Sequence[RowRule], rng: Generator, *, look: bool, intact: bool = False
) -> tuple[Table, Plan]:
    """The table to learn from, and the way back.

    Without `look` no choice depends on a row, and each new column's domain follows from the old ones'.
    If it must stay `intact`, it is the table as it is, and derived columns are overwritten afterwards.
    """
    planner = _Planner(table, rules, look, rng)
    if intact:
        planner.roles |= {*planner.real.columns}
        for rule in (rule for rule in rules if isinstance(rule, Formula | Fixed)):
            planner.derive(rule)
    else:
        planner.run()
    drawn = [column for name, column in planner.drawn.columns.items() if name != table.target or name in table.names]
    codings, compositions = tuple(planner.codings.values()), tuple(planner.compositions)
    plan = Plan(
        _unbounded(table.columns), _unbounded(drawn), compositions, tuple(planner.scales), codings, tuple(planner.rules)
    )
    if intact or not (codings or compositions):
        return table, plan
    other = replace(planner.drawn.to_table(table, drawn), quasi_identifiers=None, sensitive=None, rules=())
    return other.narrowed(), plan


def parts_of(rule: RowRule, data: NamedColumns, *, look: bool = True) -> float | None:
    """The number that a rule's columns add up to, if it says that and none of them can be negative."""
    if not isinstance(rule, Formula) or not isinstance(rule.expression, Term) or rule.expression.operator != "+":
        return None
    terms = {Term("-", (name,)) for name in rule.names[:-1]}
    rest = [operand for operand in rule.expression.operands if operand not in terms]
    whole = len(rule.expression.operands) == len(rule.names) and len(rest) == 1 and isinstance(rest[0], float)
    if not whole or any(
        np.mean(data.values[name] < 0) > STRAYS if look else data.columns[name].bounds[0] < 0 for name in rule.names
    ):
        return None
    return rest[0] if isinstance(rest[0], float) and rest[0] > 0 else None


def _unbounded(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(column if column.declared else replace(column, bounds=(0.0, 0.0)) for column in columns)


class _Planner:
    """Each column gets at most one coding, from the first of `run`'s steps that has one for it."""

    def __init__(self, table: Table, rules: Sequence[RowRule], look: bool, rng: Generator) -> None:
        self.table, self.rules, self.look, self.rng = table, list(rules), look, rng
        self.real = NamedColumns.of(table)
        self.drawn = NamedColumns(dict(self.real.columns), dict(self.real.values))
        self.codings: dict[str, Coding] = {}
        self.compositions: list[Composition] = []
        self.scales: list[Scale] = []
        self.sources: dict[str, tuple[str, ...]] = {}
        # A synthesizer may read these for what they are.
        self.roles = {table.target, table.time, table.weight}

    def run(self) -> None:
        rules = sorted(self.rules, key=lambda rule: rule.doubt)
        exact: list[RowRule] = [rule for rule in rules if isinstance(rule, Formula | Fixed)]
        for rule in exact:
            others = {other.dependent for other in exact if other is not rule}
            if others & {*rule.names} or not self.compose(rule):
                self.derive(rule)
        for rule in rules:
            if isinstance(rule, Near) and (self.look or rule.within):
                reach = rule.within or math.inf
                self.relate(rule, rule.ratio - reach, rule.ratio + reach)
            elif isinstance(rule, Formula) and rule.name in self.codings:
                self.from_age(rule)
        self.gaps([rule for rule in rules if isinstance(rule, Order)])
        for rule in rules:
            if isinstance(rule, Ranges) and self.look and self.free(rule.name, rule.by):
                self.place(rule.name, rule.by, self.real.values[rule.by])
        off = [rule for rule in self.table.rules if isinstance(rule, Off)]
        for name, column in self.real.columns.items():
            if not column.numeric or not self.free(name):
                continue
            if "%d" in (column.date_format or "") and name not in self.roles and self.has_calendar(column):
                self.take_apart(column)
            elif self.look and not any(switch.covers(Ranges(name=name, by=name)) for switch in off):
                cells = self.real.values[name]
                if len(np.unique(cells)) > _MANY_VALUES:
                    self.place(name, None, stretches(cells, self.table.persons, last_digit(column), self.rng))
        self.fill_anchors()
        for coding in self.codings.values() if self.look else ():
            if isinstance(coding, Derived) and isinstance(coding.rule, Formula) and len(coding.sources) >= _MANY_ITEMS:
                column = self.real.columns[coding.name]
                plain = all(name not in self.sources and name not in self.roles for name in coding.sources)
                if plain and column.numeric and len(np.unique(self.real.values[coding.name])) > 3:
                    self.scales.append(scale := Scale(coding.rule))
                    self.put(
                        scale.total, self.real.values[coding.name], column, decimals=column.decimals, declared=False
                    )

    def free(self, name: str, *sources: str) -> bool:
        return name not in (self.table.time, self.table.weight) and can_make(name, sources, self.sources)

    def use(self, coding: Coding) -> None:
        self.codings[coding.name], self.sources[coding.name] = coding, coding.sources
        column = self.real.columns[coding.name]
        if column.declared and column.numeric and isinstance(coding, Derived):
            low, high = map(float, column.bounds)
            self.rules += [Order(later=coding.name, earlier=low), Order(later=high, earlier=coding.name)]

    def put(self, name: str, cells: Floats, like: Column, **fields: Any) -> None:
        kind: Any = "categorical" if "categories" in fields else "numeric"
        fields = {"nullable": like.nullable, "declared": like.declared} | fields
        self.drawn.columns[name], self.drawn.values[name] = Column(name=name, kind=kind, **fields), cells

    def drop(self, name: str) -> None:
        del self.drawn.columns[name], self.drawn.values[name]

    def compose(self, rule: RowRule) -> bool:
        total, columns = parts_of(rule, self.real, look=self.look), [self.real.columns[name] for name in rule.names]
        classes = self.table.task == "classification" and self.table.target in rule.names
        if total is None or classes or not all(map(self.free, rule.names)):
            return False
        cells = np.array([self.real.numbers(name) for name in rule.names])
        missing = np.isnan(cells)
        together = self.look and (missing.any(axis=0) == missing.all(axis=0)).all()
        nullable = any(column.nullable for column in columns)
        flags = total == 1 and all(last_digit(column) == 1 for column in columns) and not self.roles & {*rule.names}
        self.compositions.append(group := Composition(rule.names, total, bool(flags and (together or not nullable))))
        self.sources |= dict.fromkeys(rule.names, ())
        if group.one_hot:
            # A row with no flag set, or several, counts for any one of them.
            which = (np.nan_to_num(cells) + self.rng.random(cells.shape) / 2).argmax(axis=0)
            which = np.where(missing.any(axis=0), np.nan, which)
            declared = all(column.declared for column in columns)
            self.put(group.which, which, columns[0], categories=rule.names, declared=declared)
            for name in rule.names:
                self.drop(name)
        return True

    def derive(self, rule: RowRule) -> None:
        name, columns = str(rule.dependent), self.real.columns
        if not can_make(name, rule.names[:-1], self.sources):
            return
        if self.look:
            differ = np.isnan(rule.derive(self.real)) != np.isnan(self.real.values[name])
            told = int(differ.sum()) <= self.rng.uniform(0, min(10, len(differ) / 50))
        else:
            told = not any(columns[other].nullable for other in rule.names)
            if isinstance(rule, Fixed):
                told &= {*columns[rule.child].categories} <= {key for key, _ in rule.pairs}
        drawn = not told or name in self.roles or len(self.drawn.columns) <= 1 + (self.table.task == "classification")
        self.use(Derived(name, rule, drawn))
        if not drawn:
            self.drop(name)

    def relate(self, rule: Near, least: float, most: float) -> None:
        """What is left over takes the column's place. It is unknown where a source is missing."""
        name, columns = rule.name, [self.real.columns[name] for name in rule.names]
        if not self.free(name, *rule.names[:-1]) or (not self.look and any(one.nullable for one in columns[:-1])):
            return
        left = rule.left_over(self.real).clip(least, most)
        unknown = np.isnan(left) & ~np.isnan(self.real.values[name])
        if not self.look or name in self.roles:
            if self.look and unknown.mean() > 0.1:
                return
            left[unknown] = np.clip(float(rule.ratio), least, most)
        elif np.isnan(left).all():
            return
        elif unknown.any():
            self.mask(name)
        places = [column.decimals if column.numeric else 0 for column in columns]
        decimals = None if None in places or rule.ratio else max(digits or 0 for digits in places)
        declared = not self.look and all(column.declared for column in columns)
        bounds = (least, most) if declared else (0.0, 0.0)
        self.put(name, left, columns[-1], bounds=bounds, decimals=decimals, declared=declared)
        self.use(Relative(name, rule, least, most))

    def mask(self, name: str) -> None:
        """Whether the cell is missing becomes a column of its own."""
        missing = np.isnan(self.real.values[name]).astype(np.float64)
        self.put(part(name, "missing"), missing, self.real.columns[name], categories=("no", "yes"), nullable=False)

    def from_age(self, rule: Formula) -> None:
        """The date of birth is drawn as the time before the other date, so that the ages stay as they are."""
        columns = [self.real.columns[name] for name in rule.names]
        ages = isinstance(rule.expression, Term) and rule.expression.operator in ("years", "floor")
        if ages and len(columns) == 3 and columns[0].date_format and columns[1].date_format:
            first, last = columns[:2] if getattr(rule.expression, "operator", "") == "years" else columns[1::-1]
            low, high = columns[2].bounds if columns[2].declared else (-math.inf, math.inf)
            if self.look or columns[2].declared:
                self.relate(Near(name=first.name, expression=last.name), -(high + 1) * 365.25 + 2, -low * 365.25 - 1)

    def gaps(self, orders: Sequence[Order]) -> None:
        """The later of two is drawn as its distance from the earlier that it follows most closely."""
        pairs = [
            (self.looseness(order.later, order.earlier), order.later, order.earlier, order.strict)
            for order in orders
            if isinstance(order.later, str) and isinstance(order.earlier, str) and order.later not in self.roles
        ]
        for looseness, name, anchor, strict in sorted(pairs, key=lambda pair: pair[0]):
            later, earlier = self.real.columns[name], self.real.columns[anchor]
            if later.numeric and looseness < (1 if later.date_format else 0.25) * self.rng.uniform(0.9, 1.1):
                step = min(last_digit(later), last_digit(earlier)) or (1 / 1440 if later.date_format else 1e-9)
                most = math.inf if self.look else max(later.bounds[1] - earlier.bounds[0], strict * step)
                self.relate(Near(name=name, expression=anchor), strict * step, most)

    def looseness(self, name: str, anchor: str) -> float:
        """The spread of the gap, as a share of that of the steadier column. A gap would smear a common value."""
        if not self.look:
            return 0 if self.real.columns[name].date_format else math.inf
        later, earlier = self.real.values[name], self.real.values[anchor]
        present = later[~np.isnan(later)]
        if np.count_nonzero(~np.isnan(later - earlier)) < max(len(present) / 4, 2):
            return math.inf
        if np.unique(present, return_counts=True)[1].max() > max(0.1 * len(present), 5) * self.rng.uniform(1, 1.5):
            return math.inf
        return float(np.nanstd(later - earlier) / max(float(np.nanstd([later, earlier], axis=1).min()), 1e-12))

    def fill_anchors(self) -> None:
        """Where the first of a chain of dates is missing, a later one says about when it was."""
        for name, coding in list(self.codings.items()) if self.look else ():
            root: Any = coding
            while isinstance(root, Relative) and isinstance(root.rule.expression, str):
                root = self.codings.get(root.rule.expression, root.rule.expression)
            if not isinstance(root, str) or root not in self.drawn.values or not self.real.columns[root].numeric:
                continue
            cells, gaps = self.drawn.values[root], self.real.values[name] - self.real.values[root]
            lost = np.isnan(cells) & ~np.isnan(self.real.values[name])
            if lost.any() and not np.isnan(gaps).all() and root not in self.sources:
                self.mask(root)
                guess = self.real.cells(root, self.real.values[name] - np.nanmedian(gaps))
                self.drawn.values[root] = np.where(lost, guess, cells)

    def place(self, name: str, by: str | None, keys: Floats | None) -> None:
        cells, column = self.real.values[name], self.real.columns[name]
        # A curve through codes would invent new ones.
        if keys is not None and len(codes_in(self.table, self.table.index(name))) > _MANY_VALUES:
            return
        if keys is None or not (
            found := placed(name, by, cells, keys, self.table.persons, last_digit(column), self.rng)
        ):
            return
        self.put(name, found[1], column, declared=False)
        if by is None:
            categories = tuple(map(str, range(int(np.nanmax(keys)) + 1)))
            self.put(found[0].parts[1], keys, column, categories=categories, declared=False)
        self.use(found[0])

    def has_calendar(self, column: Column) -> bool:
        """Whether it has a time of day, or weekdays that are far from equally common."""
        if not column.integer or any(isinstance(rule, Weekdays) and rule.name == column.name for rule in self.rules):
            return True
        if not self.look:
            return False
        days = weekday(self.real.values[column.name])
        counts = np.bincount(days[~np.isnan(days)].astype(np.int64), minlength=7)
        # Pearson's statistic passes 28 by chance once in ten thousand times.
        return bool(np.square(counts - counts.mean()).sum() > self.rng.uniform(24, 36) * counts.mean())

    def take_apart(self, column: Column) -> None:
        coding, cells = Calendar(column.name, not column.integer), self.real.values[column.name]
        weeks = tuple(float((math.floor(end) + 3) // 7) for end in column.bounds)
        self.put(column.name, (np.floor(cells) + 3) // 7, column, bounds=weeks, decimals=0)
        self.put(coding.parts[1], weekday(cells), column, categories=WEEKDAYS)
        if coding.timed:
            self.put(coding.parts[2], (cells % 1 * 1440).round(2), column, bounds=(0, 1439.99), decimals=2)
        self.use(coding)
