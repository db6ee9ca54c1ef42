"""PETs that change some quasi-identifier cells of the real rows: post-randomisation and rank swapping."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, PET, Column, Dial, Floats, Guarantee, Incompatible, Ints, Model, Release, Table, param

_TRIES = 8
_CODES = 12


@dataclass(frozen=True, kw_only=True)
class Masking(PET):
    """A subclass says which kind of column it `masks`, and how."""

    publishes = keeps_rows = True
    tasks = ANY_TASK
    effort = (0.002, 0.01)
    works_on: ClassVar[str]

    def masks(self, column: Column) -> bool:
        raise NotImplementedError

    def masked(self, table: Table) -> list[int]:
        """A weight is masked only if it is named, since each row would then stand for other people."""
        names = [name for name in table.identifying if table.quasi_identifiers or name != table.weight]
        return [j for j in map(table.index, names) if self.masks(table.columns[j])]

    def check(self, table: Table) -> None:
        if not self.masked(table):
            raise Incompatible(
                f"{self.name} works on {self.works_on}, and no quasi-identifier holds any; name such a column in "
                "--quasi-identifiers, or choose anonymize:suppress, which takes every kind"
            )

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(
            note=f"These are real people's rows. Only {self.works_on} in the quasi-identifiers were changed, and every "
            "other cell is as it was."
        )

    def release(self, train: Table, rng: Generator) -> Release:
        values, changed = train.values.copy(), 0
        for j in self.masked(train):
            rows = np.flatnonzero(~np.isnan(values[:, j]))
            if len(rows):
                values[rows, j] = self.mask(values[rows, j], train.persons[rows], rng)
                changed += int((values[rows, j] != train.values[rows, j]).sum())
        return Release(replace(train, values=values), np.arange(len(train)), {"cells-changed": float(changed)})

    def mask(self, cells: Floats, people: Ints, rng: Generator) -> Floats:
        """New cells for those of a column that are not missing."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Pram(Masking):
    """Changes categories at random, and keeps their expected counts.

    Invariant post-randomisation (Gouweleeuw, Kooiman, Willenborg and de Wolf 1998). With the probability `share`, a
    cell of a categorical quasi-identifier is drawn anew from its column's own distribution. Its relation to any other
    column shrinks by that share, which a recipient can undo. It is not DP, since the distribution is the rows' own.
    """

    name = "anonymize:pram"
    title = "changing categories at random"
    dial = Dial("share", "higher", (0.02, 1))
    works_on = "categories"

    share: float = param(0.2, "The probability that a cell is drawn anew.", above=0, at_most=1)

    def masks(self, column: Column) -> bool:
        """A few whole numbers, such as 1 and 2 for a sex, are codes."""
        return not column.numeric or (column.integer and column.bounds[1] - column.bounds[0] < _CODES)

    def mask(self, cells: Floats, people: Ints, rng: Generator) -> Floats:
        # One draw for each person's value, or the commonest of their rows would give it back.
        distinct, codes = np.unique(cells, return_inverse=True)
        draws = np.unique(people * len(distinct) + codes, return_inverse=True)[1]
        count = int(draws.max()) + 1
        return np.where((rng.random(count) < self.share)[draws], rng.choice(cells, count)[draws], cells)


@dataclass(frozen=True, kw_only=True)
class Swap(Masking):
    """Swaps each number with that of a row near it in rank.

    Rank swapping (Moore 1996). Each numeric quasi-identifier is sorted, and from the lowest up, each value changes
    places with a random later one that is at most `window` of the rows away. Every column keeps exactly its values, and
    relations between columns weaken a little.
    """

    name = "anonymize:swap"
    title = "swapping numbers between rows"
    dial = Dial("window", "higher", (0.005, 1))
    works_on = "numbers"

    window: float = param(0.05, "The farthest that a value moves, as a share of the rows.", above=0, at_most=1)

    def masks(self, column: Column) -> bool:
        return column.numeric

    def mask(self, cells: Floats, people: Ints, rng: Generator) -> Floats:
        order, size = np.lexsort((rng.random(len(cells)), cells)), len(cells)
        reach, partners = max(int(self.window * size), 1), list(range(size))
        for rank, draws in enumerate(rng.random((size, _TRIES)).tolist()):
            room = min(reach, size - 1 - rank)
            if partners[rank] != rank or not room:
                continue
            # A draw that lands on a value already swapped is made again. Few are free only at the very end.
            tried = (rank + 1 + int(draw * room) for draw in draws)
            other = next((at for at in tried if partners[at] == at), None)
            other = other or next((at for at in range(rank + room, rank, -1) if partners[at] == at), rank)
            partners[rank], partners[other] = other, rank
        swapped = np.empty_like(cells)
        swapped[order] = cells[order[partners]]
        return swapped
