"""The search for the level of each quasi-identifier at which the least information is lost.

Columns are taken in turn, and those not yet taken stand at `*`, so every step of the search is a whole release. A
further column can only split groups; so once k and l alone suppress too many rows, nothing below needs a look.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Ints
from pettk_plugins.anonymization.criteria import Criteria, numbered
from pettk_plugins.anonymization.hierarchies import ByRow, Hierarchy, Level

EXACT_LATTICE = 20_000
"""Up to this many combinations of levels, every one that could meet k and l is tried."""


@dataclass(frozen=True, eq=False)
class Choice:
    """A level for some columns, with `*` for the rest."""

    levels: dict[str, Level]
    groups: Ints
    sizes: Ints
    retained: Floats
    """For each row, 1 less the penalty, summed over the columns."""
    passed: Bools
    """Which groups meet k and l. The others are suppressed."""
    released: int
    """The rows in those groups."""
    worth: float
    """What they retain."""


class Search:
    """Finds the choice that retains most, with at least `fewest` rows released."""

    def __init__(self, hierarchies: Sequence[Hierarchy], criteria: Criteria, fewest: int) -> None:
        self.hierarchies, self.criteria, self.fewest = hierarchies, criteria, fewest
        self.everyone = np.arange(len(criteria.sensitive.ranks))
        count = len(self.everyone)
        together = np.zeros(count, dtype=np.int64)
        self.best = Choice({}, together, np.array([count]), np.zeros(count), np.array([True]), count, 0.0)
        self.best_rows: Ints = self.everyone
        self.best_worth = 0.0

    def run(self) -> tuple[Choice, Ints]:
        """The best choice found, and the rows that it releases."""
        if math.prod(len(hierarchy.levels) + 1 for hierarchy in self.hierarchies) <= EXACT_LATTICE:
            self._exhaust(self.best, 0)
        else:
            root = self.best
            self._beam(root, self.hierarchies)
            self._beam(root, self.hierarchies[::-1])
        return self.best, self.best_rows

    def _exhaust(self, choice: Choice, start: int) -> None:
        for index in range(start, len(self.hierarchies)):
            if choice.worth + choice.released * (len(self.hierarchies) - index) <= self.best_worth:
                return
            for finer in self._extend(choice, self.hierarchies[index], self.hierarchies[index].by_row()):
                if finer.worth > self.best_worth:
                    self._consider(finer)
                self._exhaust(finer, index + 1)

    def _beam(self, root: Choice, hierarchies: Sequence[Hierarchy]) -> None:
        """As for a knapsack: of the choices that have spent alike, only the one that retains most is carried on.

        A choice spends the number of groups that the rows can fill, and its share of the suppression limit.
        """
        count = len(self.everyone)
        grades = min(max(600 // len(hierarchies), 4), 16)
        grade = math.log(max(count / self.criteria.k, 2)) / grades
        carried = {(-1, 0): root}
        for hierarchy in hierarchies:
            levels = list(hierarchy.by_row())
            for choice in list(carried.values()):
                for finer in self._extend(choice, hierarchy, levels):
                    suppressed = 4 * (count - finer.released) // (count - self.fewest + 1)
                    spent = int(math.log(len(finer.sizes)) / grade), suppressed
                    if (spent not in carried or finer.worth > carried[spent].worth) and self._consider(finer):
                        carried[spent] = finer

    def _extend(self, choice: Choice, hierarchy: Hierarchy, levels: Iterable[ByRow]) -> Iterator[Choice]:
        """`choice` with one more column, at each of its `levels` at which k and l leave enough rows."""
        for level, codes, gains in levels:
            keys = choice.groups * level.size
            keys += codes
            groups, sizes = numbered(keys, len(choice.sizes) * level.size)
            passed = self.criteria.populous(self.everyone, groups, sizes)
            if (released := int(sizes @ passed)) >= self.fewest:
                retained = choice.retained + gains
                worth = float((retained if released == len(groups) else retained[passed.take(groups)]).sum())
                yield Choice(
                    {**choice.levels, hierarchy.column.name: level}, groups, sizes, retained, passed, released, worth
                )
            elif hierarchy.nested:
                return

    def _consider(self, choice: Choice) -> bool:
        """Whether it also meets t within the suppression limit. If so, it may be the new best."""
        if self.criteria.t is None and choice.worth <= self.best_worth:
            return True
        rows = self.criteria.kept(choice.groups, np.flatnonzero(choice.passed[choice.groups]), self.fewest)
        if rows is not None and (worth := float(choice.retained[rows].sum())) > self.best_worth:
            self.best, self.best_rows, self.best_worth = choice, rows, worth
        return rows is not None
