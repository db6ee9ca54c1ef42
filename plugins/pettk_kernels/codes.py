"""Whole numbers that are codes, of which a synthesizer must invent none."""

import numpy as np

from pettk.base import Table

_FEW_CODES = 25


def codes_in(table: Table, j: int) -> tuple[float, ...]:
    """The values that many people hold, if the column is one of codes."""
    column = table.columns[j]
    if not column.integer or column.date_format or column.duration or column.bounds[1] - column.bounds[0] <= 1:
        return ()
    distinct, places = np.unique(table.values[:, j], return_inverse=True)
    holders = table.holders(np.where(np.isnan(table.values[:, j]), -1, places), len(distinct))
    common, distinct = distinct[holders >= table.rare_below].astype(np.float64), distinct[holders > 0]
    if len(common) < 2 or np.ptp(distinct) + 1 == len(distinct):
        return ()
    # The share of people with a value of their own is the chance that one more has a new value (Good 1953).
    recur = np.count_nonzero(holders == 1) < 0.05 * (holders.sum() - holders.max())
    spaced = len(distinct) <= _FEW_CODES or np.median(np.diff(distinct)) > 1
    short = np.ptp(distinct) <= 1.5 * np.ptp(common) or len(distinct) <= _FEW_CODES
    return tuple(common.tolist()) if recur and spaced and short else ()
