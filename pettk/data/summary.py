"""A table as results describe it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pettk.base import Column, Table
from pettk.components.registry import registry
from pettk.data.pictures import Pooled

GROUP = "names the groups"
"""Why the column that says whose row it is, is no feature. Stored records hold this."""


@dataclass(frozen=True, kw_only=True)
class Reidentification:
    """How far the named quasi-identifiers single out the real rows, before any protection."""

    rows: int
    unique_rows: int
    """The rows whose quasi-identifiers no other person in the table has."""
    expected: float
    """How many of those an attacker would match to the right person in the population."""
    weighted: bool
    """If not, the table is taken to be the whole population, and `expected` is `unique_rows`."""
    k: int
    rows_under_k: int
    """The rows whose quasi-identifiers fewer than `k` people have."""
    by_column: dict[str, float]
    """`expected` if that column were left out. The next two are likewise for `unique_rows` and `rows_under_k`."""
    unique_by_column: dict[str, int]
    under_k_by_column: dict[str, int]
    people: int | None = None
    unique_people: int | None = None
    """With `--group`, the people or households who have a unique row."""
    expected_people: float | None = None
    """How many of those would be matched through at least one row."""


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """The table of a run, with none of its rows."""

    rows: int
    target: str | None
    classes: dict[str, int]
    """The rows in each class. Empty unless the task is a classification."""
    columns: dict[str, str]
    """The kind of each feature."""
    dropped: dict[str, str] = field(default_factory=dict)
    """The columns that were set aside, with why."""
    name: str | None = None
    fingerprint: str | None = None
    warnings: tuple[str, ...] = ()
    quasi_identifiers: tuple[str, ...] | None = None
    sensitive: str | None = None
    people: int | None = None
    """How many there are, if a column says whose each row is."""
    person_candidates: tuple[str, ...] = ()
    """Columns that may say whose row it is, where the user named none and none clearly does."""
    pooled: Pooled | None = None
    reidentification: Reidentification | None = None
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each linked table: its `role`, `rows`, `key`, `links`, `time` and `columns`, and what it is `under`."""

    @property
    def majority_accuracy(self) -> float:
        return max(self.classes.values(), default=self.rows) / self.rows


def summary_of(table: Table, dropped: dict[str, str], name: str | None, warnings: list[str]) -> DataSummary:
    counts = np.bincount(table.labels, minlength=len(table.classes)).tolist()
    return DataSummary(
        rows=len(table),
        target=table.target or None,
        classes=dict(zip(table.classes, counts, strict=True)) if table.task == "classification" else {},
        columns={column.name: kind_of(column) for column in table.columns if column.name != table.target},
        dropped=dropped,
        name=name,
        warnings=tuple(dict.fromkeys(warnings)),
        quasi_identifiers=table.quasi_identifiers,
        sensitive=table.sensitive,
        people=None if table.people is None else len(np.unique(table.people)),
    )


def reidentification_of(table: Table) -> Reidentification | None:
    """None unless the user named the quasi-identifiers."""
    return None if table.quasi_identifiers is None else registry().ask("pettk_reidentification", table=table)


def kind_of(column: Column) -> str:
    return "date" if column.date_format else "duration" if column.duration else column.kind
