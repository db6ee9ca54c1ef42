"""A long table and linked tables in one form: the people, and levels of rows below them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from pettk.base import Bools, Floats, Ints, Table

_FEW = 5
_LEVELS = 24


@dataclass(frozen=True, eq=False)
class Level:
    """One table's rows, in the order of the rows that they belong to, and then of time."""

    name: str
    table: Table
    """With a classification's target as a column, and nothing linked."""
    above: int
    """The place of the level above in the list, or -1 for the people."""
    parents: Ints
    owners: Ints
    """Each row's person, as a row of the first level."""

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def positions(self) -> Ints:
        """How many rows of the same parent come before each."""
        return np.arange(len(self)) - np.searchsorted(self.parents, self.parents)

    @cached_property
    def later(self) -> Ints:
        """The rows that follow another row of their parent."""
        return np.flatnonzero(self.positions > 0)

    @cached_property
    def constant(self) -> Bools:
        """Which columns stay the same among a parent's rows, but for slips in a few people's."""
        owners, values = self.owners[self.later], self.table.values
        allowed = min(_FEW - 1, 0.05 * len(np.unique(owners)))
        changed = (~same(cells[self.later], cells[self.later - 1]) for cells in values.T)
        return np.array([len(np.unique(owners[rows])) <= allowed for rows in changed], dtype=bool)


def same(first: Floats, second: Floats) -> Bools:
    return (first == second) | (np.isnan(first) & np.isnan(second))


def tied(table: Table) -> dict[str, bool]:
    """The columns whose cells cannot change without regard to a person's other rows, each with whether it is constant.

    They are the time, constants, what never falls or never rises, and what has a value that lasts or that ends a
    history. In the top one of linked tables they are the dates, from which those below count.
    """
    if table.people is None:
        return {column.name: True for column in table.columns if column.date_format and table.linked}
    level, found = levels(table)[1], {}
    for column, cells, constant in zip(level.table.columns, level.table.values.T, level.constant, strict=True):
        before, after, distinct = cells[level.later - 1], cells[level.later], np.unique(cells)
        steady = column.numeric and min((after < before).sum(), (after > before).sum()) <= 0.01 * len(after)
        common = [value for value in distinct[:_LEVELS] if (cells == value).sum() >= _FEW] * (len(distinct) <= _LEVELS)
        if constant or steady or column.name == table.time or any((after[before == v] == v).all() for v in common):
            found[column.name] = bool(constant)
    return found


def person_of(table: Table) -> Ints:
    """For each row of the table, its row in the first of its `levels`."""
    return np.unique(table.persons, return_inverse=True)[1]


def levels(table: Table, ties: Generator | bool = False) -> list[Level]:
    """The people first, and each level after the one above it. A long table's people have no column of their own.

    Rows of the same time keep their order, unless `ties` shuffles them or is True, which sorts them by their cells.
    """
    found: list[Level] = []

    def add(name: str, rows: Table, above: int, parents: Ints) -> None:
        flat = replace(rows, linked=(), people=None).with_target_column()
        keys = [ties.random(len(flat))] if isinstance(ties, Generator) else [*flat.values.T[::-1]] * ties
        time = [flat.values[:, flat.index(flat.time)]] if flat.time and flat.time in flat.names else []
        order = np.lexsort([*keys, *time, parents]) if above >= 0 else parents
        owners = found[above].owners[parents[order]] if above >= 0 else parents
        found.append(Level(name, flat.take(order), above, parents[order], owners))
        own, place = len(found) - 1, np.argsort(order)
        for link in rows.linked:
            if link.parents is not None:
                add(link.name, link.table, own, place[link.parents])

    if table.linked:
        add("", table, -1, np.arange(len(table)))
    else:
        people = person_of(table)
        count = int(people.max(initial=-1)) + 1
        add("", Table(columns=(), values=np.empty((count, 0))), -1, np.arange(count))
        add("", table, 0, people)
    return found
