"""Which groups of rows meet k-anonymity, l-diversity and t-closeness."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pettk.api import Bools, Floats, Ints, Table

# A group at exactly t could be read as just over it by a reader who sums in another order.
_MARGIN = 1e-9


def numbered(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Keys below `size` renumbered from 0 in their order, and how often each occurs."""
    if size > 16 * len(keys) + 1024:
        return np.unique(keys, return_inverse=True, return_counts=True)[1:]
    counts = np.bincount(keys, minlength=size)
    used = (counts > 0).nonzero()[0]
    numbers = np.empty(size, dtype=np.int64)
    numbers[used] = np.arange(len(used))
    return numbers[keys], counts[used]


@dataclass(frozen=True, eq=False)
class Sensitive:
    """The sensitive column, as each row's rank among its distinct values. Missing ranks last."""

    name: str
    ranks: Ints
    missing: Bools
    ordered: bool

    @classmethod
    def of(cls, table: Table) -> "Sensitive":
        values: Floats
        name = table.sensitive or table.target
        if name in table.names:
            j = table.index(name)
            values, ordered = table.values[:, j], table.columns[j].numeric
        else:
            values, ordered = table.labels.astype(np.float64), False
        return cls(name, np.unique(values, return_inverse=True)[1], np.isnan(values), ordered)

    def take(self, rows: Ints) -> "Sensitive":
        """The column of a release that holds only these rows, ranked anew."""
        return replace(self, ranks=numbered(self.ranks[rows], len(self.shares))[0], missing=self.missing[rows])

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.ranks) / len(self.ranks)

    @cached_property
    def _cumulative(self) -> tuple[Floats, Floats]:
        """The distribution function, and its running sum from 0."""
        below = np.cumsum(self.shares)
        return below, np.concatenate([[0], np.cumsum(below)])

    def _tally(self, rows: Ints, groups: Ints, count: int) -> tuple[Ints, Ints, Ints]:
        """Each (group, rank) that occurs, in order, with its number of rows."""
        size = len(self.shares)
        keys = groups * size + self.ranks[rows]
        if count * size > 16 * len(keys) + 1024:
            used, counts = np.unique(keys, return_counts=True)
        else:
            counts = np.bincount(keys)
            used = np.flatnonzero(counts)
            counts = counts[used]
        return used // size, used % size, counts

    def diversity(self, rows: Ints, groups: Ints, sizes: Ints) -> Ints:
        """How many distinct values each group has. Missing is no value."""
        present = ~self.missing[rows]
        return np.bincount(self._tally(rows[present], groups[present], len(sizes))[0], minlength=len(sizes))

    def diversity_among(self, rows: Ints, groups: Ints, sizes: Ints, people: Ints) -> Ints:
        """How many distinct values each group has when each person may stand for only one: a largest matching."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        present = ~self.missing[rows]
        rows, groups = rows[present], groups[present]
        if not len(rows):
            return np.zeros(len(sizes), dtype=np.int64)
        values, value = np.unique(groups * len(self.shares) + self.ranks[rows], return_inverse=True)
        holder = np.unique(groups * len(people) + people[rows], return_inverse=True)[1]
        holds = coo_array((np.ones(len(rows), dtype=bool), (value, holder))).tocsr()
        matched = maximum_bipartite_matching(holds, perm_type="column") >= 0
        return np.bincount(values[matched] // len(self.shares), minlength=len(sizes))

    def distance(self, rows: Ints, groups: Ints, sizes: Ints) -> Floats:
        """The earth mover's distance from each group to the whole column (Li, Li and Venkatasubramanian 2007)."""
        group, rank, counts = self._tally(rows, groups, len(sizes))
        if not self.ordered:
            surplus = np.maximum(counts / sizes[group] - self.shares[rank], 0)
            return np.asarray(np.bincount(group, surplus), dtype=np.float64)
        # A group's distribution function is flat from one of its values to the next, and the column's crosses it at
        # most once there, so the sum of their gaps needs no table of groups by values.
        below, summed = self._cumulative
        level = (np.cumsum(counts) - (np.cumsum(sizes) - sizes)[group]) / sizes[group]
        last = np.append(group[1:] != group[:-1], True)
        end = np.where(last, len(below), np.roll(rank, -1))
        crossing = np.clip(np.searchsorted(below, level), rank, end)
        gaps = level * (2 * crossing - rank - end) + summed[rank] + summed[end] - 2 * summed[crossing]
        return (np.bincount(group, gaps) + summed[rank[np.roll(last, 1)]]) / max(len(below) - 1, 1)


@dataclass(frozen=True, eq=False)
class Criteria:
    """k, l and t for one table. `rows[i]` is in group `groups[i]`, and no group is empty."""

    k: int
    l: int | None
    t: float | None
    sensitive: Sensitive
    people: Ints | None = None
    """Whose each row is, numbered from 0 with no gaps. With these, k and l count people."""

    @classmethod
    def of(cls, table: Table, k: int, l: int | None, t: float | None) -> "Criteria":
        people = None if table.people is None else np.unique(table.people, return_inverse=True)[1]
        return cls(k, l, t, Sensitive.of(table), people)

    def headcounts(self, rows: Ints, groups: Ints, sizes: Ints) -> Ints:
        """What k counts in each group: its people, or else its rows."""
        if self.people is None:
            return sizes
        seats = np.sort(groups * len(self.people) + self.people[rows])
        return np.bincount(seats[np.diff(seats, prepend=-1) > 0] // len(self.people), minlength=len(sizes))

    def diversity(self, rows: Ints, groups: Ints, sizes: Ints) -> Ints:
        """What l counts in each group: its distinct sensitive values, each from a person of its own."""
        if self.people is None:
            return self.sensitive.diversity(rows, groups, sizes)
        return self.sensitive.diversity_among(rows, groups, sizes, self.people)

    def reach(self, rows: Ints, keys: NDArray[np.integer]) -> tuple[int, int]:
        """The fewest rows that hold k people, from the start and from the end, when `rows` are sorted by `keys`."""
        if self.people is None:
            return self.k, self.k
        people = self.people[rows[np.argsort(keys)]]
        firsts = (np.sort(np.unique(side, return_index=True)[1]) for side in (people, people[::-1]))
        below, above = (int(first[self.k - 1]) + 1 for first in firsts)
        return below, above

    def populous(self, rows: Ints, groups: Ints, sizes: Ints) -> Bools:
        """Which groups meet k and l. No part of a group that fails these can meet them."""
        passed = self.headcounts(rows, groups, sizes) >= self.k
        return passed if self.l is None else passed & (self.diversity(rows, groups, sizes) >= self.l)

    def close(self, rows: Ints, groups: Ints, sizes: Ints) -> Bools:
        """Which groups meet t."""
        if self.t is None:
            return np.ones(len(sizes), dtype=bool)
        return (self.sensitive.distance(rows, groups, sizes) <= self.t - _MARGIN) | (sizes == len(self.sensitive.ranks))

    def kept(self, groups: Ints, rows: Ints, fewest: int) -> Ints | None:
        """Those of `rows` that are left once every group meets t, or None if fewer than `fewest` are.

        Suppressing a group moves the distribution that the others must be close to, so this repeats until none fails.
        """
        while len(rows) >= fewest:
            if self.t is None:
                return rows
            own, sizes = numbered(groups[rows], len(groups))
            passed = replace(self, sensitive=self.sensitive.take(rows)).close(np.arange(len(rows)), own, sizes)
            if passed.all():
                return rows
            rows = rows[passed[own]]
        return None
