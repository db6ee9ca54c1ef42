"""The kinds of rule. Each says which rows break it, and can be written in words and in the schema's language."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pettk.api import Bools, Floats, Rule, Table
from pettk_plugins.rules.cells import NamedColumns, codes_of, last_digit
from pettk_plugins.rules.expressions import (
    Expression,
    Term,
    evaluated,
    named,
    names_in,
    number_text,
    text_of,
    value_of,
)

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHOWN = 4


@dataclass(frozen=True, kw_only=True)
class RowRule(Rule):
    """A rule that each row keeps or breaks by itself."""

    doubt: float = field(default=0.0, compare=False)
    """From 0 to 1, how far its support falls short. A rule in doubt is not listed, and is kept by chance."""

    @property
    def dependent(self) -> str | None:
        """The column, last among its `names`, that is made from the others, if there is one."""
        return None

    def derive(self, data: NamedColumns) -> Floats:
        """The cells of `dependent`, with NaN where the other columns do not tell."""
        raise NotImplementedError

    def broken(self, data: NamedColumns) -> Bools:
        return np.zeros(len(data), dtype=bool)

    def broken_in(self, table: Table) -> Bools:
        exact = [cells.exact for name, cells in table.generalized.items() if name in self.names]
        return np.logical_and.reduce([self.broken(NamedColumns.of(table, self.names or None)), *exact])


@dataclass(frozen=True, kw_only=True)
class Order(RowRule):
    later: Expression
    earlier: Expression
    strict: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return names_in(Term("+", (self.earlier, self.later)))

    @property
    def text(self) -> str:
        if isinstance(self.later, float):
            return f"{text_of(self.earlier)} {'<' if self.strict else '<='} {text_of(self.later)}"
        return f"{text_of(self.later)} {'>' if self.strict else '>='} {text_of(self.earlier)}"

    @property
    def words(self) -> str:
        later, earlier = (side if isinstance(side, str) else text_of(side) for side in (self.later, self.earlier))
        if isinstance(self.later, float):
            return f"{earlier} is {'always below' if self.strict else 'never above'} {later}"
        return f"{later} is {'always above' if self.strict else 'never below'} {earlier}"

    def broken(self, data: NamedColumns) -> Bools:
        later, earlier = value_of(self.later, data), value_of(self.earlier, data)
        slack = 1e-12 * np.abs(later)
        return later <= earlier + slack if self.strict else later < earlier - slack


@dataclass(frozen=True, kw_only=True)
class Formula(RowRule):
    """A column is a function of others, as far as their last digits tell."""

    name: str
    expression: Expression

    @property
    def names(self) -> tuple[str, ...]:
        return *names_in(self.expression), self.name

    @property
    def text(self) -> str:
        return f"{named(self.name)} == {text_of(self.expression)}"

    @property
    def words(self) -> str:
        return f"{named(self.name)} is {text_of(self.expression)}"

    @property
    def dependent(self) -> str:
        return self.name

    def derive(self, data: NamedColumns) -> Floats:
        return data.cells(self.name, value_of(self.expression, data))

    def broken(self, data: NamedColumns) -> Bools:
        (value, error), cells = evaluated(self.expression, data), data.numbers(self.name)
        return np.abs(value - cells) > error + last_digit(data.columns[self.name]) / 2 + 1e-9 * np.abs(cells)


@dataclass(frozen=True, kw_only=True)
class Near(RowRule):
    """A column is about a function of others. What is left over is a ratio for a product, and else a difference."""

    name: str
    expression: Expression
    within: float | None = None
    """The most that may be left over, as a share of a product. Without it, no row breaks the rule."""

    @property
    def ratio(self) -> bool:
        return isinstance(self.expression, Term) and self.expression.operator in ("*", "^")

    @property
    def names(self) -> tuple[str, ...]:
        return *names_in(self.expression), self.name

    @property
    def text(self) -> str:
        limit = f" within {(self.within or 0) * 100:g}%" if self.ratio else f" within {number_text(self.within or 0)}"
        return f"{named(self.name)} ~ {text_of(self.expression)}" + limit * (self.within is not None)

    @property
    def words(self) -> str:
        return self.text.replace(" ~ ", " is about ", 1)

    @property
    def dependent(self) -> str:
        return self.name

    def left_over(self, data: NamedColumns) -> Floats:
        about, cells = value_of(self.expression, data), data.values[self.name]
        return cells / np.where(about == 0, np.nan, about) if self.ratio else cells - about

    def plus(self, left_over: Floats, data: NamedColumns) -> Floats:
        about = value_of(self.expression, data)
        return data.cells(self.name, about * left_over if self.ratio else about + left_over)

    def broken(self, data: NamedColumns) -> Bools:
        if self.within is None:
            return super().broken(data)
        about = value_of(self.expression, data)
        most = self.within * (np.abs(about) if self.ratio else 1) + last_digit(data.columns[self.name]) / 2
        return np.abs(data.values[self.name] - about) > most * (1 + 1e-9)


@dataclass(frozen=True, kw_only=True)
class Steps(RowRule):
    """A number lies on a grid."""

    name: str
    step: float
    start: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def text(self) -> str:
        start = f" from {number_text(self.start)}" * bool(self.start)
        return f"{named(self.name)} in steps of {number_text(self.step)}{start}"

    @property
    def words(self) -> str:
        return self.text.replace(" in steps of ", " goes in steps of ", 1)

    def nearest(self, cells: Floats) -> Floats:
        return (((cells - self.start) / self.step).round() * self.step + self.start).round(10)

    def broken(self, data: NamedColumns) -> Bools:
        cells = data.values[self.name]
        return np.abs(cells - self.nearest(cells)) > 1e-3 * self.step


@dataclass(frozen=True, kw_only=True)
class Months(Steps):
    """A date is the first of a month or, from a `start` of -1, the last."""

    step: float = 31.0

    @property
    def text(self) -> str:
        return f"{named(self.name)} in steps of 1 month" + " from -1" * bool(self.start)

    @property
    def words(self) -> str:
        return f"{self.name} is always the {'last' if self.start else 'first'} of a month"

    def nearest(self, cells: Floats) -> Floats:
        months = (
            (np.nan_to_num(cells) - self.start + 15).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
        )
        return np.where(np.isnan(cells), np.nan, months.astype("datetime64[D]").astype(np.int64) + self.start)


@dataclass(frozen=True, kw_only=True)
class Ranges(RowRule):
    """A number has a range of its own for each value of another column. The ranges are no part of the rule."""

    name: str
    by: str

    @property
    def names(self) -> tuple[str, ...]:
        return self.by, self.name

    @property
    def text(self) -> str:
        return f"{named(self.name)} by {named(self.by)}"

    @property
    def words(self) -> str:
        return f"{self.name} has a range of its own for each {self.by}"

    @property
    def dependent(self) -> str:
        return self.name


@dataclass(frozen=True, kw_only=True)
class Fixed(RowRule):
    """Each category of `child` goes with one value of `parent`."""

    writable = False
    parent: str
    child: str
    pairs: tuple[tuple[str, str | float], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.child, self.parent

    @property
    def text(self) -> str:
        return f"{named(self.child)} fixes {named(self.parent)}"

    @property
    def words(self) -> str:
        return f"each {self.child} has one {self.parent}"

    @property
    def dependent(self) -> str:
        return self.parent

    def derive(self, data: NamedColumns) -> Floats:
        codes = {category: float(code) for code, category in enumerate(data.columns[self.parent].categories)}
        pairs = {key: codes.get(value, math.nan) if isinstance(value, str) else value for key, value in self.pairs}
        parents = np.array([*(pairs.get(key, math.nan) for key in data.columns[self.child].categories), math.nan])
        return parents[codes_of(data.values[self.child])]

    def broken(self, data: NamedColumns) -> Bools:
        return np.abs(self.derive(data) - data.values[self.parent]) > 1e-9


@dataclass(frozen=True)
class Condition:
    """A test of one cell. With no `values`, it asks whether the cell is missing."""

    name: str
    operator: str
    """"in" or "not in"; or a comparison with one number, which no missing cell passes."""
    values: tuple[str | float, ...] = ()
    shown: str | None = field(default=None, compare=False)
    """How the number is written, if it is a date."""

    @property
    def opposite(self) -> "Condition":
        return replace(self, operator=_OPPOSITE[self.operator])

    def holds(self, data: NamedColumns) -> Bools:
        cells, column = data.values[self.name], data.columns[self.name]
        if self.operator in _COMPARISONS:
            return _COMPARISONS[self.operator](cells, self.values[0])
        codes = [code for code, category in enumerate(column.categories) if category in self.values]
        wanted = self.values if column.numeric else codes
        if not self.values:
            found = np.isnan(cells)
        else:
            found = cells == wanted[0] if len(wanted) == 1 else np.isin(cells, wanted)
        return found == (self.operator == "in")

    @property
    def text(self) -> str:
        spelt = [
            json.dumps(one, ensure_ascii=False) if isinstance(one, str) else number_text(one) for one in self.values
        ]
        if not spelt:
            return f"{named(self.name)} is {'' if self.operator == 'in' else 'not '}missing"
        if len(spelt) > 1:
            return f"{named(self.name)} {self.operator} [{', '.join(spelt)}]"
        sign = {"in": "==", "not in": "!="}.get(self.operator, self.operator)
        return f"{named(self.name)} {sign} {json.dumps(self.shown) if self.shown else spelt[0]}"

    @property
    def words(self) -> str:
        spelt = [repr(one) if isinstance(one, str) else self.shown or number_text(one) for one in self.values]
        spelt[_SHOWN:] = [f"{len(spelt) - _SHOWN} more"] * (len(spelt) > _SHOWN)
        return f"{self.name} {_IN_WORDS[self.operator]} {' or '.join(spelt) or 'missing'}"


_COMPARISONS: dict[str, Any] = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_OPPOSITE = {"in": "not in", "not in": "in", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_IN_WORDS = {"in": "is", "not in": "is not", "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least"}


@dataclass(frozen=True, kw_only=True)
class Implication(RowRule):
    when: Condition
    then: Condition

    @property
    def names(self) -> tuple[str, ...]:
        return self.when.name, self.then.name

    @property
    def text(self) -> str:
        return f"if {self.when.text} then {self.then.text}"

    @property
    def words(self) -> str:
        return f"where {self.when.words}, {self.then.words}"

    def broken(self, data: NamedColumns) -> Bools:
        return self.when.holds(data) & self.then.opposite.holds(data)


@dataclass(frozen=True, kw_only=True)
class Hours(RowRule):
    """A time of day lies from one whole hour to another, which may be past midnight."""

    name: str
    start: int
    end: int

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def text(self) -> str:
        return f"hour of {named(self.name)} from {self.start} to {self.end}"

    @property
    def words(self) -> str:
        return f"{self.name} lies between {self.start:02}:00 and {self.end:02}:00"

    @property
    def length(self) -> int:
        return (self.end - self.start) % 24

    def broken(self, data: NamedColumns) -> Bools:
        return (data.values[self.name] * 24 - self.start + 1e-6) % 24 > self.length + 2e-6


@dataclass(frozen=True, kw_only=True)
class Weekdays(RowRule):
    name: str
    days: tuple[int, ...]
    """From Monday, which is 0."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def text(self) -> str:
        return f"weekday of {named(self.name)} in {json.dumps([WEEKDAYS[day] for day in self.days])}"

    @property
    def words(self) -> str:
        return f"{self.name} is never on a {' or '.join(WEEKDAYS[day] for day in range(7) if day not in self.days)}"

    def broken(self, data: NamedColumns) -> Bools:
        cells = data.values[self.name]
        return ~np.isnan(cells) & ~np.isin(weekday(cells), self.days)


@dataclass(frozen=True, kw_only=True)
class Off(RowRule):
    """No rule itself: it switches off the found rules of this text, or on this column, or with "all" every one."""

    what: str

    @property
    def names(self) -> tuple[str, ...]:
        return ()

    @property
    def text(self) -> str:
        return f"off: {self.what}"

    def covers(self, rule: RowRule) -> bool:
        """The terms of a formula may stand in any order."""
        return self.what in ("all", *map(named, rule.names)) or sorted(self.what.split()) == sorted(rule.text.split())


def weekday(days: Floats) -> Floats:
    """Day 0 was a Thursday."""
    return (np.floor(days) + 3) % 7
