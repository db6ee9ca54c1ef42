"""Each column in groups, whose weighted shares a release should keep."""

import numpy as np

from pettk.api import Column, Floats, Ints

_BANDS = 10
_SHORT_SCALE = 24


def cuts_of(column: Column, released: Floats) -> Floats:
    """The upper end of each group but the last. They come from released cells, and so tell nothing more."""
    if not column.numeric:
        return np.arange(len(column.categories), dtype=np.float64)
    present = released[~np.isnan(released)].astype(np.float64)
    if len(levels := np.unique(present)) <= _SHORT_SCALE:
        return levels[:-1]
    return np.unique(np.quantile(present, np.arange(1, _BANDS) / _BANDS, method="lower"))


def groups_of(cells: Floats, cuts: Floats) -> Ints:
    """From 0 to len(`cuts`) + 1, which is for missing cells."""
    return np.where(np.isnan(cells), len(cuts) + 1, np.searchsorted(cuts, cells))
