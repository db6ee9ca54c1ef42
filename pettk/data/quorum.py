"""How many people it takes to decide something about a whole column.

A release shows its columns' kinds and formats, and a guarantee takes them as public. So no few people may decide them.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from pettk.base import Bools, Floats, Ints

MANY = 5
CLEAR = 0.7
"""A larger share than this is a clear majority."""

_Choice = TypeVar("_Choice")


class Quorum:
    """How many people it takes to decide how a column is read: five, or over a tenth of a table of under fifty.

    A row that `people` assigns to no one counts as a person.
    """

    MANY = MANY

    def __init__(self, rows: int, people: Ints | None = None) -> None:
        if people is not None:
            people = np.where(people < 0, people.max(initial=0) + 1 + np.arange(rows), people)
        self._people = people
        self._rows = min(MANY, rows // 10 + 1)
        self.size = self._rows if people is None else min(MANY, len(np.unique(people)) // 10 + 1)

    def reached(self, rows: Bools) -> bool:
        """Whether these rows are enough to decide. `rows` may cover just the top of the table."""
        if np.count_nonzero(rows) < self._rows:
            return False
        return self._people is None or len(np.unique(self._people[: len(rows)][rows])) >= self.size

    def winner(self, votes: Mapping[_Choice, Bools]) -> _Choice | None:
        """The choice whose rows are enough to decide, and a clear majority of those that vote."""
        total = sum(map(np.count_nonzero, votes.values()))
        return next((key for key, rows in votes.items() if rows.sum() > CLEAR * total and self.reached(rows)), None)

    def holders(self, codes: Ints, size: int) -> Ints:
        """For each code below `size`, how many people have it in some row."""
        if self._people is not None:
            codes = np.unique(self._people.astype(np.int64) * size + codes) % size
        return np.bincount(codes, minlength=size)

    def usual(self, values: Floats) -> Floats:
        """The distinct values, without as many of the rarest as are together too few to decide."""
        distinct, codes = np.unique(values, return_inverse=True)
        holders = np.where(np.isnan(distinct), 0, self.holders(codes, len(distinct)))
        order = np.argsort(holders, kind="stable")
        return distinct[np.sort(order[np.cumsum(holders[order]) >= self.size])]

    def ends(self, values: Floats) -> tuple[float, float]:
        """The lowest and highest value once the few people at each end are left out; NaN if none is left."""
        rows = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        ends = []
        for order in (rows, rows[::-1]):
            if self._people is not None:
                order = order[np.sort(np.unique(self._people[order], return_index=True)[1])]
            ends.append(float(values[order[self.size - 1]]) if len(order) >= self.size else np.nan)
        return min(ends), max(ends)
