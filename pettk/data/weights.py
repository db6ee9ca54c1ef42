"""The column that says how many people each row stands for."""

from dataclasses import replace

import numpy as np

from pettk.base import InputError, Table
from pettk.data.raw import counted


def with_weight(table: Table, name: str) -> Table:
    """Raise `InputError` unless every row has a weight that can be used."""
    if name == table.target:
        raise InputError(f"column {name!r} is the target, so it cannot be the --weight too")
    column, cells = table.columns[j := table.index(name)], table.values[:, j]
    if not column.numeric or column.date_format:
        raise InputError(f"the weight {name!r} does not hold numbers; give --weight a column of positive numbers")
    for what, rows in (("missing", np.isnan(cells)), ("negative", cells < 0)):
        if count := int(rows.sum()):
            raise InputError(
                f"the weight {name!r} is {what} in {counted(count, 'row')}; give each row a weight of 0 or more, "
                "or leave those rows out"
            )
    if not cells.any():
        raise InputError(f"the weight {name!r} is 0 in every row; give --weight another column")
    if not {*table.names} - {name, table.target}:
        raise InputError(f"no column but the weight {name!r} is left to learn from; set fewer aside")
    return replace(table, weight=name)
