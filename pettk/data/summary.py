"""A table as results describe it."""

from dataclasses import dataclass, field

import numpy as np

from pettk.base import Column, Table
from pettk.data.pictures import Pooled

GROUP = "names the groups"
"""Why the column that says whose row it is, is no feature. Stored records hold this."""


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


def kind_of(column: Column) -> str:
    return "date" if column.date_format else "duration" if column.duration else column.kind
