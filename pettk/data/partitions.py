"""A column's rows in groups that are large enough to be spoken of in a report."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pettk.base import Bools, Column, Floats, Ints, Table
from pettk.data.spelling.dates import is_clock, write_date

FEWEST = 20
"""No group of fewer people is named or counted."""
OTHER, ABSENT = "(other)", "(missing)"


@dataclass(frozen=True, eq=False)
class Partition:
    column: Column
    names: tuple[str, ...]
    codes: Ints
    """Each row's group; -1 where its group, and the pool of such groups, are too small."""
    cuts: Floats
    """For numbers: where each band starts, from the second on."""
    groups: Ints
    """The group of each band or category, then of an unknown category, and of a missing cell."""

    def place(self, values: Floats) -> Ints:
        """The groups of other rows."""
        return self.groups[_slots(self.column, self.cuts, values)]

    def masks(self) -> Iterator[tuple[str, Bools]]:
        return ((name, self.codes == code) for code, name in enumerate(self.names))


def partition(table: Table, name: str, *, most: int, bands: int = 4) -> Partition:
    """At most `most` groups by this column or by the target's classes. Numbers are cut at round values."""
    if name in table.names:
        column, values = table.columns[table.index(name)], table.values[:, table.index(name)]
    else:
        column, values = Column(name=name, kind="categorical", categories=table.classes), table.labels * 1.0
    cuts, labels = _bands(column, values, bands) if column.numeric else (np.zeros(0), list(column.categories))
    labels += [OTHER, ABSENT]
    slots = _slots(column, cuts, values)
    people = table.holders(slots, len(labels))
    named = [
        slot for slot in np.argsort(-people, kind="stable")[:most] if people[slot] >= FEWEST and labels[slot] != OTHER
    ]
    groups = np.full(len(labels), -1)
    groups[sorted(named)] = np.arange(len(named))
    names = [labels[slot] for slot in sorted(named)]
    if len(np.unique(table.persons[groups[slots] < 0])) >= FEWEST:
        groups[groups < 0] = len(names)
        names.append(OTHER)
    return Partition(column, tuple(names), groups[slots], cuts, groups)


def _slots(column: Column, cuts: Floats, values: Floats) -> Ints:
    size = len(cuts) + 1 if column.numeric else len(column.categories)
    slots = np.searchsorted(cuts, values, side="right") if column.numeric else np.where(values < 0, size, values)
    return np.where(np.isnan(values), size + 1, slots).astype(np.int64)


def _bands(column: Column, values: Floats, bands: int) -> tuple[Floats, list[str]]:
    present = values[~np.isnan(values)].astype(np.float64)
    distinct, counts = np.unique(present, return_counts=True)

    def spelt(value: float) -> str:
        if column.date_format:
            return write_date(value, "%H:%M" if is_clock(column.date_format) else "%Y-%m-%d")
        return f"{value:.10g}"

    if not len(present):
        return distinct, ["any"]
    if len(distinct) <= 2 * bands and not column.bands:
        return distinct[1:], list(map(spelt, distinct))
    # A value that many rows share, such as 0, would swallow the other cuts.
    rest = present[present != distinct[counts.argmax()]] if counts.max() > len(present) / 2 else present
    low, high = np.quantile(rest, [0.1, 0.9]) if len(rest) else (0, 0)
    whole = column.integer or (column.date_format and not is_clock(column.date_format))
    step = max(10.0 ** math.floor(math.log10(max((high - low) / bands, 1e-12))), 1 if whole else 0)
    shares = np.arange(rest is present, min(bands, max(len(rest) // (2 * FEWEST), 1)))
    wanted = np.round(np.quantile(rest, shares / (shares.max(initial=0) + 1)) / step) * step if len(rest) else rest
    cuts = np.unique(column.bands[0] if column.bands else np.round(wanted, 12))
    cuts = cuts[(cuts > distinct[0]) & (cuts <= distinct[-1])]
    ends = list(map(spelt, cuts))
    if not ends:
        return cuts, ["any"]
    return cuts, [
        f"under {ends[0]}",
        *(f"{a} to under {b}" for a, b in itertools.pairwise(ends)),
        f"{ends[-1]} or more",
    ]
