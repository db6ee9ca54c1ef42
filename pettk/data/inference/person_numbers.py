"""Whether a feature behaves like the number of a person who has several rows, whatever it is called."""

import numpy as np

from pettk.base import Table

_FEWEST_PEOPLE = 20
_MOST_ROWS_EACH = 50
_MOST_COLUMNS = 40
_MOST_ROWS = 50_000


def person_warnings(table: Table) -> list[str]:
    candidates = [
        j
        for j, column in enumerate(table.columns)
        if column.name != table.target
        and not column.date_format
        and (column.bounds[1] - column.bounds[0] if column.integer else len(column.categories)) >= _FEWEST_PEOPLE - 1
    ]
    return [
        f"column {table.names[j]!r} repeats as a person's number would; if it is one, give it as --group, or it is "
        "released as a feature and one person's rows count as different people's"
        for j in candidates[:_MOST_COLUMNS]
        if _marks_people(table, j)
    ]


def _marks_people(table: Table, j: int) -> bool:
    rows = np.flatnonzero(~np.isnan(table.values[:, j]))
    rows = rows[np.argsort(table.values[rows, j], kind="stable")][:_MOST_ROWS]
    distinct, sizes = np.unique(table.values[rows, j], return_counts=True)
    if (sizes > 1).sum() < _FEWEST_PEOPLE or sizes[sizes > 1].sum() < 0.6 * len(rows):
        return False
    if np.median(sizes) > _MOST_ROWS_EACH or sizes.max() > 0.2 * len(rows):
        return False
    keys = np.repeat(np.arange(len(sizes)), sizes)
    others = np.nan_to_num(np.delete(table.values[rows, :_MOST_COLUMNS], np.s_[j : j + 1], axis=1), nan=np.inf)
    pairs = float((sizes * (sizes - 1)).sum())
    fixed = counters = 0
    for values in others.T:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        together = np.unique(keys * len(counts) + codes, return_counts=True)[1]
        agree, by_chance = (together * (together - 1)).sum() / pairs, float(np.square(counts / len(rows)).sum())
        # A birth date or a sex is the same in all of a person's rows, and a visit's number in no two of them.
        fixed += by_chance < 0.8 and agree >= 0.98
        counters += agree == 0 and by_chance * pairs > 40
    # A town fixes its region too, so among few values it takes two such columns.
    return bool(counters or fixed >= (1 if len(distinct) >= 50 else 2))
