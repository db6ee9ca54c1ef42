"""Categories that few people hold. One can be a name or a remark, and shows that its holder is in the table."""

from dataclasses import replace

import numpy as np

from pettk.api import UNKNOWN, Table


def without_rare(table: Table, *, spare_declared: bool) -> tuple[Table, int]:
    """With those categories gone from the columns and their cells missing, and the number of such cells.

    A threshold on true counts is not DP, so a DP method passes `spare_declared`. For its other columns it already has
    the caveat that the categories were read from the rows.
    """
    columns = list(table.columns)
    for j, column in enumerate(columns):
        if not column.numeric and not (spare_declared and column.declared):
            holders = table.holders(table.values[:, j], len(column.categories))
            rare = holders < table.rare_below
            if holders[rare].any():
                kept = tuple(category for category, gone in zip(column.categories, rare, strict=True) if not gone)
                columns[j] = replace(column, categories=kept, nullable=True)
    changed = np.array([new is not old for new, old in zip(columns, table.columns, strict=True)], dtype=bool)
    if not changed.any():
        return table, 0
    recoded = table.recoded(columns)
    blanked = (recoded.values == UNKNOWN) & changed
    return replace(recoded, values=np.where(blanked, np.nan, recoded.values)), int(blanked.sum())
