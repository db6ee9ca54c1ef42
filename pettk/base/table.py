"""The one form in which data reaches a plugin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pettk.base.arrays import Bools, Floats, Ints
from pettk.base.errors import InputError, suggest

TaskName: TypeAlias = Literal["classification", "regression", "none"]

ONE_CLASS = ("all",)
"""The classes of a table whose target, if it has one, is a number."""

Role: TypeAlias = Literal["target", "person", "time", "weight", "quasi-identifier", "sensitive"]

_ROLE_FIELDS = ("person", "time", "weight", "quasi_identifiers", "sensitive")

UNKNOWN = -1
"""The code of a category that its column does not list. It appears only in rows that are scored or predicted."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Column:
    """A feature. Its name, kind and format are public; its domain is public only if `declared`."""

    name: str
    kind: Literal["numeric", "categorical"]
    bounds: tuple[float, float] = (0.0, 0.0)
    """Numeric: the lowest and highest value. Values may lie outside declared bounds; a DP method clips them."""
    categories: tuple[str, ...] = ()
    """Categorical: a cell holds an index into these."""
    nullable: bool = False
    """Whether a cell may be missing. Part of the domain."""
    declared: bool = False
    """Whether the user stated the domain. A DP PET gets only such columns, or those that were found privately."""
    decimals: int | None = None
    """Numeric: the decimal places that values have; 0 for integers, None for any."""
    date_format: str | None = None
    """For dates, held as days since 1970: the strftime format in which they are written."""
    hierarchy: Mapping[str, tuple[str, ...]] | None = None
    """Categorical: the user's generalisations of each category, finest first."""
    bands: tuple[tuple[float, ...], ...] | None = None
    """Numeric: the user's generalisations, finest first; each level is its rising cut points."""
    ordered: bool = field(default=False, repr=False)
    """Categorical: whether the categories are the steps of a scale, in their order."""
    separator: str | None = field(default=None, repr=False)
    """Categorical: what stands between the answers, if a cell can hold several."""
    duration: str | None = field(default=None, repr=False)
    """For durations, held as seconds: how they are written, such as "%H:%M:%S"."""
    missing_codes: tuple[str, ...] = field(default=(), repr=False)
    """How the source says that a value is missing, such as "-9" or "N"; "" is an empty cell. Each such cell is NaN."""

    def __repr__(self) -> str:
        # Stored fingerprints hash this text, so a newer field shows only where it is set.
        shown = (one.name for one in fields(self) if one.repr or getattr(self, one.name) != one.default)
        return f"Column({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def numeric(self) -> bool:
        return self.kind == "numeric"

    @property
    def integer(self) -> bool:
        return self.numeric and self.decimals == 0


@dataclass(frozen=True)
class Intervals:
    """Generalised numbers: row i lies in [low[i], high[i]], or is missing if `missing[i]`.

    `*` is (-inf, inf) with `missing`. A cell that can only be missing has NaN at both ends.
    """

    low: Floats
    high: Floats
    missing: Bools

    def take(self, rows: Ints | Bools) -> "Intervals":
        return Intervals(self.low[rows], self.high[rows], self.missing[rows])

    @property
    def exact(self) -> Bools:
        """Which cells are one value, or can only be missing."""
        return np.isnan(self.low) | ((self.low == self.high) & ~self.missing)

    def points(self) -> Floats:
        """Midpoints; the finite end of a half-open interval; NaN for `*`."""
        low = np.where(np.isfinite(self.low), self.low, self.high)
        high = np.where(np.isfinite(self.high), self.high, low)
        return np.where(np.isfinite(low), low / 2 + high / 2, np.nan)


@dataclass(frozen=True)
class Sets:
    """Generalised categories: row i is a category j with `holds[i, j]`, or is missing if `missing[i]`.

    `*` holds every category, with `missing`.
    """

    holds: Bools
    missing: Bools

    def take(self, rows: Ints | Bools) -> "Sets":
        return Sets(self.holds[rows], self.missing[rows])

    @property
    def exact(self) -> Bools:
        """Which cells are one category, or can only be missing."""
        return self.holds.sum(axis=1) + self.missing == 1

    def points(self) -> Floats:
        """The code where a set is one category, and NaN elsewhere."""
        single = (self.holds.sum(axis=1) == 1) & ~self.missing
        return np.where(single, self.holds @ np.arange(self.holds.shape[1]), np.nan)


@dataclass(frozen=True, eq=False)
class Linked:
    """A table whose rows belong to the rows of another, as visits do to patients."""

    name: str
    table: "Table"
    parents: Ints | None
    """For each of its rows, the row that it belongs to. None for a table that everyone shares, such as the doctors."""

    def under(self, rows: Ints, count: int) -> "Linked":
        """What belongs to these of the `count` rows above it, in their order."""
        if self.parents is None:
            return self
        sizes = np.bincount(self.parents, minlength=count)
        parents = np.repeat(np.arange(len(rows)), sizes[rows])
        shifts = sizes.cumsum()[rows] - sizes[rows].cumsum()
        kept = np.argsort(self.parents, kind="stable")[np.arange(len(parents)) + shifts[parents]]
        return Linked(self.name, self.table.take(kept), parents)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Table:
    """Columns of numbers and categories, some of which have `roles`. Its arrays are read-only; `replace` makes a copy.

    Two roles are held apart from `values`, as numbers from 0: a classification's target in `labels`, and whose each
    row is in `people`. In a regression, or with no target, `labels` puts every row in one class.
    """

    columns: tuple[Column, ...]
    values: Floats
    """Rows x columns: numbers and category codes, NaN where missing. Wide tables are float32: keep the dtype."""
    labels: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Each row's index into `classes`. A class may have no row."""
    classes: tuple[str, ...] = ONE_CLASS
    target: str = ""
    """The column to predict, if any. In a regression it is one of the numeric `columns`."""
    generalized: Mapping[str, Intervals | Sets] = field(default_factory=dict)
    """By column name, cells that are intervals, sets or `*`. `values` then holds their `points()`."""
    quasi_identifiers: tuple[str, ...] | None = None
    """The features that an outsider may know, if the user named them. See `identifying`."""
    sensitive: str | None = None
    """The feature, or the target, that the user named as sensitive."""
    people: Ints | None = None
    """Whose each row is, as a number. A release has people only if its PET `links_rows`."""
    person: str | None = None
    """The name of the column that says whose each row is."""
    secrets: Floats | None = None
    """For a PET with a key, in `protect`: a number from 0 to 1 that the key gives each row. No release may keep it."""
    time: str | None = None
    """The numeric column that puts a person's rows in order."""
    weight: str | None = None
    """The numeric column that says how many people each row stands for. No model reads it."""
    classes_declared: bool = True
    """False if the list of classes was read from the rows."""
    rare_below: int = 5
    """What fewer people hold is kept from every PET without DP."""
    rules: tuple[Any, ...] = ()
    """What the user's schema declares of every row, such as that one column is the sum of two others."""
    analyses: tuple[str, ...] = ()
    """The formulas of the regressions that the user wants a release to keep."""
    linked: tuple[Linked, ...] = ()
    """The tables below this one, which may have others below them. Each row of the top table is then one person."""

    def __post_init__(self) -> None:
        if not len(self.labels) and self.classes == ONE_CLASS:
            object.__setattr__(self, "labels", np.zeros(len(self.values), dtype=np.int64))
        if self.values.shape != (len(self.labels), len(self.columns)):
            raise ValueError(
                f"values of shape {self.values.shape} do not fit {len(self)} labels and {len(self.columns)} columns"
            )

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows, {len(self.columns)} features, target {self.target!r})"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def numeric(self) -> Bools:
        """Which columns are numeric."""
        return np.array([column.numeric for column in self.columns], dtype=bool)

    @property
    def declared(self) -> bool:
        """Whether the classes and every column's domain are public."""
        return self.classes_declared and all(column.declared for column in self.columns)

    @property
    def task(self) -> TaskName:
        """What a model would predict: a class, a number, or nothing."""
        return "none" if not self.target else "regression" if self.target in self.names else "classification"

    @property
    def features(self) -> "Table":
        """What a model may read: the table without the columns of a regression's target and of the weight."""
        names = [name for name in self.names if name not in (self.target, self.weight)]
        return self if len(names) == len(self.columns) else self.select(names)

    @property
    def roles(self) -> dict[Role, tuple[str, ...]]:
        """The columns that have each role."""
        single: dict[Role, str | None] = {
            "target": self.target,
            "person": self.person,
            "time": self.time,
            "weight": self.weight,
            "sensitive": self.sensitive,
        }
        return {role: (name,) for role, name in single.items() if name} | {"quasi-identifier": self.identifying}

    @property
    def truth(self) -> NDArray[Any]:
        """What a model should predict for each row: its label, or the value of a regression's target."""
        return self.values[:, self.index(self.target)] if self.task == "regression" else self.labels

    @property
    def persons(self) -> Ints:
        """`people`, or else a number of its own for each row."""
        return np.arange(len(self)) if self.people is None else self.people

    @property
    def has_histories(self) -> bool:
        """Whether a person can have several rows, in this table or in linked ones."""
        return self.people is not None or bool(self.linked)

    @property
    def weights(self) -> Floats:
        """Each row's sampling weight, or 1 if the table has none."""
        return self.values[:, self.index(self.weight)].astype(np.float64) if self.weight else np.ones(len(self))

    @property
    def identifying(self) -> tuple[str, ...]:
        """The quasi-identifiers: those that the user named, or else every feature but the sensitive one."""
        if self.quasi_identifiers is not None:
            return self.quasi_identifiers
        return tuple(name for name in self.names if name not in (self.sensitive, self.target))

    def index(self, name: str) -> int:
        """The position of the feature `name`."""
        if name not in self.names:
            raise InputError(f"column {name!r} is not among the features; {suggest(name, self.names)}")
        return self.names.index(name)

    def holders(self, codes: Floats | Ints, size: int) -> Ints:
        """For each code from 0 to `size` - 1, how many people have it in some row."""
        known = codes >= 0
        held = codes[known].astype(np.int64)
        if self.people is not None:
            pairs = np.sort(self.people[known].astype(np.int64) * size + held)
            held = pairs[np.diff(pairs, prepend=pairs[:1] - 1) > 0] % max(size, 1)
        return np.bincount(held, minlength=size)

    def take(self, rows: Ints | Bools) -> "Table":
        """These rows and what is linked to them, with the columns as they are."""
        rows = np.arange(len(self))[rows]
        generalized = {name: cells.take(rows) for name, cells in self.generalized.items()}
        people = None if self.people is None else self.people[rows]
        linked = tuple(link.under(rows, len(self)) for link in self.linked)
        values = self.values.take(rows, axis=0) if self.values.flags.c_contiguous else self.values[rows]
        labels = self.labels[rows]
        taken = replace(self, values=values, labels=labels, generalized=generalized, people=people, linked=linked)
        return taken if self.secrets is None else replace(taken, secrets=self.secrets[rows])

    def select(self, names: Sequence[str]) -> "Table":
        """These columns, in this order."""
        position = {name: j for j, name in enumerate(self.names)}
        kept = [position[name] for name in names]
        generalized = {name: cells for name, cells in self.generalized.items() if name in names}
        columns = tuple(self.columns[j] for j in kept)
        return replace(self, columns=columns, values=self.values[:, kept], generalized=generalized)

    def at_most(self, rows_per_person: int, rng: Generator) -> Ints:
        """The numbers of the rows that are left when each person keeps at most this many, chosen at random."""
        if self.people is None:
            return np.arange(len(self))
        order = np.lexsort((rng.random(len(self)), self.people))
        place = np.arange(len(self)) - np.searchsorted(self.people[order], self.people[order])
        return np.sort(order[place < rows_per_person])

    def with_roles_of(self, other: "Table") -> "Table":
        """With the columns that `other` names for each role but the target."""
        return replace(self, **{name: getattr(other, name) for name in _ROLE_FIELDS})

    def with_rows(self, values: Floats, labels: Ints | None = None, people: Ints | None = None) -> "Table":
        """Other rows under the same columns: what a synthesizer or a noise mechanism returns."""
        values = np.asarray(values, dtype=self.values.dtype)
        labels = np.asarray(() if labels is None else labels, dtype=np.int64)
        return replace(self, values=values, labels=labels, generalized={}, people=people, linked=())

    def generalize(self, cells: Mapping[str, Intervals | Sets]) -> "Table":
        """The same rows with these columns' cells made intervals or sets. The exact values are gone from the result."""
        values = self.values.copy()
        for name, column in cells.items():
            values[:, self.index(name)] = column.points()
        return replace(self, values=values, generalized={**self.generalized, **cells})

    def with_target_column(self) -> "Table":
        """With a classification's target as a last, categorical column, for code that treats all columns alike."""
        if self.task != "classification":
            return self
        column = Column(name=self.target, kind="categorical", categories=self.classes, declared=self.classes_declared)
        values = np.column_stack([self.values, self.labels.astype(self.values.dtype)])
        labels = np.zeros_like(self.labels)
        return replace(
            self, columns=(*self.columns, column), values=values, labels=labels, classes=ONE_CLASS, target=""
        )

    def from_target_column(self, target: str) -> "Table":
        """The way back from `with_target_column`. No cell of the target may be missing."""
        if self.target == target:
            return self
        column, codes = self.columns[j := self.index(target)], self.values[:, j]
        rest = self.select([name for name in self.names if name != target])
        return replace(
            rest,
            target=target,
            labels=codes.astype(np.int64),
            classes=column.categories,
            classes_declared=column.declared,
        )

    def narrowed(self) -> "Table":
        """With each undeclared domain read from these rows alone, so that it says nothing of any other row."""
        lows = np.fmin.reduce(self.values, axis=0, initial=np.inf)
        highs = np.fmax.reduce(self.values, axis=0, initial=-np.inf)
        missing = np.asarray(np.isnan(self.values).any(axis=0))
        columns = []
        for j, column in enumerate(self.columns):
            if not column.declared and column.name not in self.generalized:
                column = replace(column, nullable=bool(missing[j]))
                if column.numeric:
                    bounds = (float(lows[j]), float(highs[j])) if lows[j] <= highs[j] else (0.0, 0.0)
                    column = replace(column, bounds=bounds)
                else:
                    codes = np.flatnonzero(np.bincount(self.values[:, j][self.values[:, j] >= 0].astype(np.int64)))
                    column = replace(column, categories=tuple(column.categories[code] for code in codes))
            columns.append(column)
        return self.recoded(columns)

    def recoded(self, columns: Sequence[Column]) -> "Table":
        """The same cells under `columns`: the same features, whose lists of categories may differ.

        Categories are matched by their text. One that its new column lacks becomes `UNKNOWN`.
        """
        if tuple(column.name for column in columns) != self.names:
            raise ValueError("the two tables do not have the same features in the same order")
        values, generalized = self.values, dict(self.generalized)
        for j, (old, new) in enumerate(zip(self.columns, columns, strict=True)):
            if old.categories == new.categories:
                continue
            if values is self.values:
                values = values.copy()
            position = {category: code for code, category in enumerate(new.categories)}
            # The last entry is where UNKNOWN, as an index, lands.
            codes = np.array([*(position.get(category, UNKNOWN) for category in old.categories), UNKNOWN])
            own = values[:, j]
            present = ~np.isnan(own)
            own[present] = codes[own[present].astype(np.int64)]
            if isinstance(cells := generalized.get(old.name), Sets):
                holds = np.zeros((len(self), len(new.categories)), dtype=bool)
                kept = np.flatnonzero(codes != UNKNOWN)
                holds[:, codes[kept]] = cells.holds[:, kept]
                generalized[old.name] = Sets(holds, cells.missing)
        return replace(self, columns=tuple(columns), values=values, generalized=generalized)
