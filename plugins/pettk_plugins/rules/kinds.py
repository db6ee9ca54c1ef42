"""The kinds of rule. Each says which rows break it, and can be written in words and in the schema's language."""

import json
import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pettk.api import UNKNOWN, Bools, Column, Floats, Ints, Rule, Table

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHOWN = 4


@dataclass(eq=False)
class NamedColumns:
    """A table's cells by column name, with the classes as one more column."""

    columns: dict[str, Column]
    values: dict[str, Floats]

    @classmethod
    def of(cls, table: Table, only: Container[str] | None = None) -> Self:
        table = table.select([name for name in table.names if only is None or name in only]).with_target_column()
        return cls(
            dict(zip(table.names, table.columns, strict=True)),
            dict(zip(table.names, table.values.T.astype(np.float64, order="C"), strict=True)),
        )

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def take(self, rows: Ints, names: Iterable[str]) -> "NamedColumns":
        return NamedColumns(self.columns, {name: self.values[name][rows] for name in names})

    def to_table(self, like: Table) -> Table:
        labels = self.values[like.target] if like.task == "classification" else np.zeros(len(self))
        return like.with_rows(np.column_stack([self.values[name] for name in like.names]), labels.astype(np.int64))


@dataclass(frozen=True, kw_only=True)
class RowRule(Rule):
    """A rule that each row keeps or breaks by itself."""

    @property
    def derived(self) -> str | None:
        """The column that `derive` works out from the others, if there is one."""
        return None

    def derive(self, data: NamedColumns) -> Floats:
        """NaN where the other columns do not tell."""
        raise NotImplementedError

    def broken(self, data: NamedColumns) -> Bools:
        return np.zeros(len(data), dtype=bool)

    def broken_in(self, table: Table) -> Bools:
        exact = [cells.exact for name, cells in table.generalized.items() if name in self.names]
        return np.logical_and.reduce([self.broken(NamedColumns.of(table, self.names or None)), *exact])


@dataclass(frozen=True, kw_only=True)
class Order(RowRule):
    later: str
    earlier: str
    strict: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.earlier, self.later

    @property
    def text(self) -> str:
        return f"{named(self.later)} {'>' if self.strict else '>='} {named(self.earlier)}"

    @property
    def words(self) -> str:
        return f"{self.later} is {'always above' if self.strict else 'never below'} {self.earlier}"

    def broken(self, data: NamedColumns) -> Bools:
        later, earlier = data.values[self.later], data.values[self.earlier]
        return later <= earlier if self.strict else later < earlier


@dataclass(frozen=True, kw_only=True)
class Sum(RowRule):
    total: str
    terms: tuple[tuple[int, str], ...]
    """Each with its sign."""
    constant: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return (*(name for _, name in self.terms), self.total)

    @property
    def text(self) -> str:
        parts = [(sign, named(name)) for sign, name in sorted(self.terms, key=lambda term: -term[0])]
        parts += [(1 if self.constant > 0 else -1, number_text(abs(self.constant)))] * bool(self.constant)
        return f"{named(self.total)} == " + " ".join(f"{'+-'[sign < 0]} {part}" for sign, part in parts).removeprefix(
            "+ "
        )

    @property
    def words(self) -> str:
        return self.text.replace(" == ", " is ", 1)

    @property
    def derived(self) -> str:
        return self.total

    def derive(self, data: NamedColumns) -> Floats:
        total = self.constant + np.sum([sign * data.values[name] for sign, name in self.terms], axis=0)
        places = data.columns[self.total].decimals
        return total if places is None else total.round(places)

    def broken(self, data: NamedColumns) -> Bools:
        # Terms that were each rounded may miss their rounded total by half a last digit each. Whole numbers are counts.
        places = [data.columns[name].decimals for name in self.names]
        size = np.sum([np.abs(data.values[name]) for name in self.names], axis=0)
        slack = sum(0.5 * 10.0**-digits for digits in places if digits) + 1e-9 * size
        return np.abs(self.derive(data) - data.values[self.total]) > slack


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
    def derived(self) -> str:
        return self.parent

    def derive(self, data: NamedColumns) -> Floats:
        codes = {category: float(code) for code, category in enumerate(data.columns[self.parent].categories)}
        pairs = {key: codes.get(value, math.nan) if isinstance(value, str) else value for key, value in self.pairs}
        parents = np.array([*(pairs.get(key, math.nan) for key in data.columns[self.child].categories), math.nan])
        return parents[np.nan_to_num(data.values[self.child], nan=UNKNOWN).astype(np.int64)]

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
        return self.what in ("all", rule.text, *map(named, rule.names))


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def weekday(days: Floats) -> Floats:
    """Day 0 was a Thursday."""
    return (np.floor(days) + 3) % 7


def named(name: str) -> str:
    """A column's name as a rule writes it: in backticks, unless it is one word that the language does not use."""
    return name if name.isidentifier() and name not in KEYWORDS else "`" + name.replace("`", "``") + "`"


KEYWORDS = frozenset({"if", "then", "is", "not", "in", "missing", "fixes", "of", "from", "to", "off", "all"})
