"""k-anonymity by generalising whole columns and suppressing rows."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Intervals, Ints, Sets, Table, param
from pettk_plugins.anonymization.base import Anonymizer
from pettk_plugins.anonymization.criteria import Criteria
from pettk_plugins.anonymization.hierarchies import Hierarchy, check_hierarchy
from pettk_plugins.anonymization.lattice import Search


@dataclass(frozen=True, kw_only=True)
class Generalize(Anonymizer):
    """k-anonymity by hierarchies and suppression.

    Full-domain generalisation (Sweeney 2002), as in Razi et al. 2025. Each quasi-identifier is raised to one level of
    its hierarchy, the schema's or an automatic one, and the rows whose group still fails k, l or t are left out. The
    levels are chosen to lose the least information. It suits a few quasi-identifiers: of many, most become `*`.
    """

    name = "anonymize:generalize"
    title = "coarsening values until rows look alike"
    effort = (0.06, 0.03)
    panel = ({"k": 5},)

    suppression: float = param(0.05, "The largest share of the rows that may be left out.", at_least=0, below=1)

    def check(self, table: Table) -> None:
        super().check(table)
        for j in map(table.index, table.identifying):
            check_hierarchy(table.columns[j], table.values[:, j])

    def _anonymize(self, train: Table, criteria: Criteria) -> tuple[Ints, dict[str, Intervals | Sets], int]:
        hierarchies = [Hierarchy.of(train, j, self.k) for j in map(train.index, train.identifying)]
        # A constant column tells no rows apart, so it stays as it is.
        hierarchies = [hierarchy for hierarchy in hierarchies if hierarchy.levels[-1].size > 1]
        fewest = max(len(train) - int(self.suppression * len(train) + 1e-9), 1)
        choice, rows = Search(hierarchies, criteria, fewest).run()
        cells = {
            hierarchy.column.name: hierarchy.cells(choice.levels.get(hierarchy.column.name), rows, train.values.dtype)
            for hierarchy in hierarchies
        }
        changed = {name: column for name, column in cells.items() if column is not None}
        return rows, changed, len(np.unique(choice.groups[rows]))
