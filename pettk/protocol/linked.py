"""A recipe's steps on the tables below the top one, and the order in which histories are handed over."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.base import PET, Budget, Floats, Guarantee, Incompatible, InputError, Ints, Linked, Prepared, Step, Table
from pettk.protocol.releases import as_written


def check_takes(pet: PET, guarantee: Guarantee, table: Table) -> None:
    if table.linked and guarantee.kind == "dp":
        raise Incompatible(
            f"{pet.name} has a DP guarantee for one table only; give it one table, or choose another PET"
        )
    if table.linked and not pet.takes_linked:
        raise Incompatible(f"{pet.name} protects one table, and these are linked; give it one, or choose another PET")


class Below:
    """What the steps have prepared of each linked table."""

    def __init__(self, steps: Sequence[Step], rng: Generator) -> None:
        self._steps, self._rng = [step for step in steps if step.each_table], rng
        self.prepared: dict[str, list[tuple[Step, Prepared]]] = {}

    def prepare(self, table: Table, pet: PET, guarantee: Guarantee) -> Table:
        def one(name: str, rows: Table) -> Table:
            done = self.prepared[name] = []
            if len(np.unique(rows.persons)) < rows.rare_below:
                return replace(rows, values=np.full(rows.values.shape, np.nan))
            for step in self._steps * bool(rows.columns):
                done.append((step, step.prepare(rows, pet, guarantee, Budget(0.0), self._rng)))
                rows = done[-1][1].table
            return rows

        return _changed(table, np.arange(len(table)), one)

    def finish(self, release: Table, train: Table, pet: PET) -> Table:
        """With the real tables' columns and codes."""
        if [*(real := tables_below(train))] != [*tables_below(release)]:
            raise InputError(f"{pet.name} makes no linked tables in this way; use `pettk protect`, or give one table")

        def one(name: str, rows: Table) -> Table:
            for step, prepared in reversed(self.prepared[name] * bool(len(rows))):
                rows = step.finish(rows, step.settle(rows, prepared, self._rng), self._rng)
            return replace(as_written(rows).recoded(real[name].columns), time=real[name].time, rules=())

        return _changed(release, np.arange(len(release)), one)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(f"{name}: {note}" for name, done in self.prepared.items() for _, one in done for note in one.notes)


def tables_below(table: Table) -> dict[str, Table]:
    """Each linked table at any depth, with its people and with nothing linked."""
    found: dict[str, Table] = {}
    _changed(table, np.arange(len(table)), found.setdefault)
    return found


def _changed(table: Table, owners: Ints, change: Callable[[str, Table], Table]) -> Table:
    """With `change` made to each table below, which it gets with its people and with nothing linked."""
    links = []
    for link in table.linked:
        people = link.table.persons if link.parents is None else np.unique(owners[link.parents], return_inverse=True)[1]
        rows = change(link.name, replace(link.table, people=people, linked=()))
        if len(rows) != len(people):
            raise ValueError(f"a step for each table changed the number of rows in {link.name}")
        rows = replace(rows, people=link.table.people, linked=link.table.linked)
        links.append(replace(link, table=_changed(rows, people, change)))
    return replace(table, linked=tuple(links)) if links else table


def with_links_of(table: Table, before: Table) -> Table:
    """A step that makes new rows need not know of histories, as long as it keeps the rows in place."""
    if table.has_histories or not before.has_histories or len(table) != len(before):
        return table
    return replace(table, people=before.people, linked=before.linked)


def in_order(table: Table, owners: Ints | None, rng: Generator) -> Ints:
    """The rows at random, but each owner's together and in the order of time."""
    keys: list[Floats] = [rng.random(len(table))]
    if owners is None:
        return np.argsort(keys[0])
    if table.time in table.names:
        keys.append(table.values[:, table.index(table.time)])
        order = np.lexsort([*keys, owners])
        within = np.diff(owners[order]) == 0
        # Rows of one time follow a column that never falls, such as the number of the visit.
        for cells in table.values.T[table.numeric] if (np.diff(keys[1][order])[within] == 0).any() else ():
            if not (np.diff(cells[np.lexsort([cells, keys[-1], owners])])[within] < 0).any():
                keys.insert(1, cells)
    return np.lexsort([*keys, owners])


def ordered_below(table: Table, rng: Generator) -> Table:
    """With each linked table `in_order`."""
    links = []
    for link in table.linked:
        order = in_order(link.table, link.parents, rng)
        parents = None if link.parents is None else link.parents[order]
        links.append(Linked(link.name, ordered_below(link.table.take(order), rng), parents))
    return replace(table, linked=tuple(links))
