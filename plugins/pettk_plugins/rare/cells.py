"""The cells of one column that would show a few people. Each function changes them in place, and counts them."""

from dataclasses import replace

import numpy as np

from pettk.api import Bools, Column, Floats, Table

_GAP = 0.25
"""Outliers lie beyond a gap of this share of the other people's range, or of more where there are few people."""


def blank_categories(cells: Floats, column: Column, table: Table) -> tuple[Column, int]:
    """A category that few people hold can be a name or a remark. It leaves the column's list, too."""
    kept = table.holders(cells, len(column.categories)) >= table.rare_below
    known = cells >= 0
    cells[known] = np.where(kept, np.cumsum(kept) - 1, np.nan)[cells[known].astype(np.int64)]
    categories = tuple(category for category, keep in zip(column.categories, kept, strict=True) if keep)
    return replace(column, categories=categories), int(np.isnan(cells[known]).sum())


def blank_numbers(cells: Floats, table: Table) -> int:
    """A number that only a few people have at all, such as the one settlement, is as rare as a category."""
    present = ~np.isnan(cells)
    if not _few(present, table):
        return 0
    cells[present] = np.nan
    return int(present.sum())


def pull_in(cells: Floats, column: Column, table: Table) -> int:
    """A few people who lie far beyond all others get the mean of the outermost others.

    The column then ranges no wider than without them, as it would if they were put at a fence.
    """
    present, few = ~np.isnan(cells), table.rare_below
    lows = highs = np.sort(cells[present]).astype(np.float64)
    if table.people is not None and present.any():
        order = np.lexsort((cells[present], table.people[present]))
        numbers, starts = cells[present][order], np.unique(table.people[present][order], return_index=True)[1]
        lows, highs = (np.sort(end.reduceat(numbers, starts)).astype(np.float64) for end in (np.minimum, np.maximum))
    pulled = 0
    for sign, outer, inner in ((1, highs[::-1], lows), (-1, -lows, -highs[::-1])):
        if count := _outliers(outer, inner, few):
            beyond = sign * cells > outer[count]
            cells[beyond] = _blend(sign * outer[count : count + few], column)
            pulled += int(beyond.sum())
    return pulled


def fill_gaps(cells: Floats, column: Column, table: Table) -> int:
    """Where only a few people have a missing cell, they get the commonest category or the middle number."""
    missing = np.isnan(cells)
    if not _few(missing, table):
        return 0
    others = np.sort(cells[~missing])
    if column.numeric:
        cells[missing] = _blend(others[max(len(others) - table.rare_below, 0) // 2 :][: table.rare_below], column)
    else:
        cells[missing] = np.bincount(others.astype(np.int64)).argmax()
    return int(missing.sum())


def _few(rows: Bools, table: Table) -> bool:
    """Whether these are the rows of some people, but of too few."""
    return 0 < table.holders(np.where(rows, 0, -1), 1)[0] < table.rare_below


def _outliers(highest: Floats, lowest: Floats, few: int) -> int:
    """How many people lie above a wide gap. Each person's `highest` value is listed falling, and `lowest` rising."""
    people = len(highest)
    most = min(few - 1, (people - 2) // 2)
    if most < 1:
        return 0
    # Outliers at the other end must not make the gap look small.
    ranges = highest[1 : most + 1] - lowest[min(most, people // 4)]
    wide = np.flatnonzero(-np.diff(highest[: most + 1]) > (_GAP + few / people) * np.maximum(ranges, 0))
    return int(wide.max(initial=-1)) + 1


def _blend(numbers: Floats, column: Column) -> float:
    """Their mean, since one person's number would look common if it were handed to several more."""
    mean = float(np.clip(numbers.mean(dtype=np.float64), numbers.min(), numbers.max()))
    return mean if column.decimals is None else round(mean, column.decimals)
