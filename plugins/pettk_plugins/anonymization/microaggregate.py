"""Microaggregation: k-anonymity by giving each group of near rows its mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Dial, Floats, Guarantee, Incompatible, InputError, Ints, Model, Release, Table, param
from pettk_plugins.anonymization.base import check_k
from pettk_plugins.anonymization.masking import Masking

_BLOCK = 3000
"""MDAV takes time in the square of the rows, so a larger table is first cut into blocks of at most this many."""


@dataclass(frozen=True, kw_only=True)
class Microaggregate(Masking):
    """k-anonymity by replacing the quasi-identifiers of k near rows with their mean.

    MDAV (Domingo-Ferrer and Torra 2005). The row farthest from the centre is grouped with its nearest, then the row
    farthest from that one, and so on. Numbers get their group's mean, so a column's mean is kept and its spread
    shrinks. Categories get their group's commonest.
    """

    name = "anonymize:microaggregate"
    title = "averaging similar rows"
    dial = Dial("k", "higher", (2, 500))
    promise = "k-anonymity"
    effort = (0.01, 0.05)
    works_on = "numbers"

    k: int = param(5, "The fewest rows, or with --group people, that share their quasi-identifiers.", at_least=1)

    def check(self, table: Table) -> None:
        check_k(self.name, self.k, table)
        super().check(table)

    def masks(self, column: Column) -> bool:
        return column.numeric

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        caveats = ("quasi-identifiers-only", "no-formal-bound")
        return Guarantee(
            kind="k-anonymity", k=self.k, caveats=caveats, unit="row" if train.people is None else "person"
        )

    def release(self, train: Table, rng: Generator) -> Release:
        try:
            self.check(train)
        except InputError as error:
            # The whole table may have passed, and one round's share of it not.
            raise Incompatible(str(error)) from None
        positions, values = [train.index(name) for name in train.identifying], train.values.copy()
        space, groups = _Space.of(train, positions), np.empty(len(train), dtype=np.int64)
        found = [group for block in space.blocks(self.k) for group in block.mdav(self.k)]
        groups[np.concatenate(found)] = np.repeat(np.arange(len(found)), list(map(len, found)))
        for j in positions:
            column = train.columns[j]
            centres = _means(values[:, j], groups, column) if column.numeric else _modes(values[:, j], groups, rng)
            values[:, j] = centres[groups]
        return Release(replace(train, values=values), np.arange(len(train)), {"groups": float(len(found))})


@dataclass(frozen=True, eq=False)
class _Space:
    """Some rows. Two random ones are as far apart in each column of `numbers` as two categories of `codes` are."""

    rows: Ints
    people: Ints
    numbers: Floats
    codes: Ints

    @classmethod
    def of(cls, table: Table, positions: list[int]) -> "_Space":
        numbers, codes = [], []
        for j in positions:
            cells = table.values[:, j].astype(np.float64)
            missing = np.isnan(cells)
            if table.columns[j].numeric and not missing.all():
                numbers.append(np.nan_to_num((cells - np.nanmean(cells)) / (np.nanstd(cells) or 1)) / np.sqrt(2))
            if not table.columns[j].numeric or missing.any():
                codes.append(np.unique(missing if table.columns[j].numeric else cells, return_inverse=True)[1])
        shape = -1, len(table)
        return cls(
            np.arange(len(table)), table.persons, np.reshape(numbers, shape), np.reshape(codes, shape).astype(int)
        )

    def take(self, at: Ints) -> "_Space":
        return _Space(self.rows[at], self.people[at], self.numbers[:, at], self.codes[:, at])

    def blocks(self, k: int) -> Iterator["_Space"]:
        """Halves, cut where the rows spread most."""
        if len(self.rows) > max(_BLOCK, 8 * k):
            lines = [*self.numbers, *((line == np.bincount(line).argmax()) / np.sqrt(2) for line in self.codes)]
            order = np.lexsort(sorted(lines, key=np.var))
            halves = [self.take(half) for half in np.array_split(order, 2)]
            if all(len(np.unique(half.people)) >= k for half in halves):
                yield from (block for half in halves for block in half.blocks(k))
                return
        yield self

    def mdav(self, k: int) -> list[Ints]:
        """The rows of each group. Each has k people, and the last from k to 2k - 1."""
        rest = replace(self, people=np.unique(self.people, return_inverse=True)[1])
        groups, left, away = [], np.bincount(rest.people), None
        while np.count_nonzero(left) >= 2 * k:
            seed = int((rest.from_centre() if away is None else away).argmax())
            distances = rest.distances(rest.numbers[:, seed], rest.codes[:, seed])
            group = rest.nearest(distances, k)
            groups.append(rest.rows[group])
            np.subtract.at(left, rest.people[group], 1)
            others = np.delete(np.arange(len(rest.rows)), group)
            rest, away = rest.take(others), distances[others] if away is None else None
        return [*groups, rest.rows]

    def distances(self, numbers: Floats, codes: Ints) -> Floats:
        return np.square(self.numbers - numbers[:, None]).sum(axis=0) + (self.codes != codes[:, None]).sum(axis=0)

    def from_centre(self) -> Floats:
        return self.distances(self.numbers.mean(axis=1), np.array([np.bincount(line).argmax() for line in self.codes]))

    def nearest(self, distances: Floats, k: int) -> Ints:
        """The nearest rows that hold k people."""
        near = np.argpartition(distances, k - 1)[:k]
        if len(set(self.people[near].tolist())) == k:
            return near
        order = np.argsort(distances, kind="stable")
        return order[: np.sort(np.unique(self.people[order], return_index=True)[1])[k - 1] + 1]


def _means(cells: Floats, groups: Ints, column: Column) -> Floats:
    """Missing where most of a group is. What rounding takes from one group goes to the next, so the total is kept."""
    present = np.bincount(groups, ~np.isnan(cells))
    filled, sizes = 2 * present > np.bincount(groups), np.bincount(groups)
    means = np.where(filled, np.bincount(groups, np.nan_to_num(cells)) / np.maximum(present, 1), np.nan)
    if column.decimals is None:
        return means
    scaled, carried = means * 10.0**column.decimals, 0.0
    for group in np.flatnonzero(filled & ~np.isclose(scaled, scaled.round(), rtol=0, atol=1e-6)).tolist():
        below = np.floor(scaled[group])
        rounded = below + (scaled[group] - below + carried / sizes[group] >= 0.5)
        carried, scaled[group] = carried + (scaled[group] - rounded) * sizes[group], rounded
    return scaled.round() / 10.0**column.decimals


def _modes(cells: Floats, groups: Ints, rng: Generator) -> Floats:
    """Each group's commonest cell; of several, one at random."""
    distinct, codes = np.unique(cells, return_inverse=True)
    pairs, counts = np.unique(groups * len(distinct) + codes, return_counts=True)
    pairs = pairs[np.lexsort((rng.random(len(pairs)), -counts))]
    return distinct[pairs[np.unique(pairs // len(distinct), return_index=True)[1]] % len(distinct)]
