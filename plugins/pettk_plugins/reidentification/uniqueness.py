"""The rows that their quasi-identifiers single out, and the columns that cause it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pettk.api import Floats, Ints, Reidentification, Table
from pettk_plugins.reidentification.population import combined, match_chances

_MOST_COLUMNS = 20
"""Leaving out one of more columns than this changes little, and each takes a model of its own."""


def reidentification(table: Table) -> Reidentification:
    names = table.identifying
    codes = np.array([np.unique(table.values[:, table.index(name)], return_inverse=True)[1] for name in names])
    numeric = [table.columns[table.index(name)].numeric for name in names]
    whole = _Cells.of(table, codes, numeric)
    without = {
        name: _Cells.of(table, np.delete(codes, line, axis=0), numeric[:line] + numeric[line + 1 :])
        for line, name in enumerate(names if len(names) <= _MOST_COLUMNS else ())
    }
    return Reidentification(
        rows=len(table),
        unique_rows=whole.under(2),
        k=(k := max(table.rare_below, 2)),
        rows_under_k=whole.under(k),
        weighted=table.weight is not None,
        expected=whole.expected,
        by_column={name: cells.expected for name, cells in without.items()},
        unique_by_column={name: cells.under(2) for name, cells in without.items()},
        under_k_by_column={name: cells.under(k) for name, cells in without.items()},
        **({} if table.people is None else whole.of_people(table.people)),
    )


@dataclass(frozen=True, eq=False)
class _Cells:
    """The combinations of values that occur."""

    cells: Ints
    """Each row's."""
    counts: Ints
    """The people who have each."""
    chances: Floats
    """For each, the chance that its one person is the one whom an attacker picks from the population; else 0."""

    @classmethod
    def of(cls, table: Table, codes: Ints, numeric: list[bool]) -> "_Cells":
        cells = combined(codes)
        firsts = np.unique(cells, return_index=True)[1]
        counts = table.holders(cells, len(firsts))
        chances = (alone := counts == 1).astype(np.float64)
        if table.weight and alone.any():
            weights = np.bincount(cells, table.weights) / np.bincount(cells)
            chances[alone] = match_chances(codes[:, firsts], numeric, counts, weights[alone])
        return cls(cells, counts, chances)

    def under(self, k: int) -> int:
        return int((self.counts[self.cells] < k).sum())

    @property
    def expected(self) -> float:
        return round(float(self.chances[self.cells].sum()), 1)

    def of_people(self, people: Ints) -> dict[str, Any]:
        """A person, or a household, is found through any of their rows (Hundepool et al. 2012)."""
        whose, cells = np.divmod(np.unique(people * len(self.counts) + self.cells), len(self.counts))
        missed = np.ones(people.max() + 1)
        np.multiply.at(missed, whose, 1 - self.chances[cells])
        return {
            "people": len(np.unique(whose)),
            "unique_people": len(np.unique(whose[self.counts[cells] == 1])),
            "expected_people": round(float((1 - missed).sum()), 1),
        }
