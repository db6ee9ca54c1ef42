"""A table's cells by column name, as rules read and write them."""

import math
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from pettk.api import UNKNOWN, Column, Floats, Ints, Table

_FLAGS = dict.fromkeys(("no", "n", "false", "nein", "non"), 0.0) | dict.fromkeys(
    ("yes", "y", "true", "ja", "oui", "si", "sí"), 1.0
)


@dataclass(eq=False)
class NamedColumns:
    """With the classes as one more column."""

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

    def take(self, rows: Ints | slice, names: Iterable[str] | None = None) -> "NamedColumns":
        names = self.values if names is None else names
        return NamedColumns(self.columns, {name: self.values[name][rows] for name in names})

    def numbers(self, name: str) -> Floats:
        """The cells of a column that is `countable`."""
        cells, column = self.values[name], self.columns[name]
        if column.numeric:
            return cells
        return np.array([*_numbers(column.categories), math.nan])[codes_of(cells)]

    def cells(self, name: str, numbers: Floats) -> Floats:
        """The way back from `numbers`, to the column's last digit. A number that is no category is missing."""
        column = self.columns[name]
        if column.numeric:
            return numbers if column.decimals is None else numbers.round(column.decimals)
        same = np.abs(numbers[:, None] - np.array([*_numbers(column.categories), math.nan])) < 1e-6
        return np.where(same.any(axis=1), same.argmax(axis=1), np.nan)

    def to_table(self, like: Table, columns: Iterable[Column]) -> Table:
        """With the people and the roles of `like`, whose classes are not among `columns`."""
        columns = tuple(columns)
        labels = self.values[like.target].astype(np.int64) if like.task == "classification" else like.labels
        values = np.column_stack([self.values[column.name] for column in columns])
        return replace(like, columns=columns, values=values, labels=labels)


def countable(column: Column) -> bool:
    """Whether a formula can read it: it holds numbers or dates, or categories that are numbers or yes and no."""
    if column.numeric:
        return True
    numbers = _numbers(column.categories)
    return not np.isnan(numbers).any() and len({*numbers}) == len(numbers) > 0


def codes_of(cells: Floats) -> Ints:
    """A missing category is -1."""
    return np.where(np.isnan(cells), UNKNOWN, cells).astype(np.int64)


def last_digit(column: Column) -> float:
    """The step between its values, or 0 if they may be any."""
    return 1.0 if not column.numeric else 0.0 if column.decimals is None else 10.0**-column.decimals


@lru_cache(maxsize=1024)
def _numbers(categories: tuple[str, ...]) -> tuple[float, ...]:
    return tuple(
        float(word) if re.fullmatch(r"-?\d{1,9}(\.0)?", word) else _FLAGS.get(word.lower(), math.nan)
        for word in categories
    )
