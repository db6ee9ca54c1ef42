"""The splits that every cell of a run shares, and the resamples behind every interval."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pettk.base import Bools, Floats, InputError, Ints, Table
from pettk.base.seeds import generator


@dataclass(frozen=True, eq=False)
class Rounds:
    """Which rows are members in each round, and which rounds and rows depend on each other."""

    members: Bools
    """Rounds x rows."""
    pairs: Ints
    """For each round, a number that it shares with its complement and with no other round."""
    clusters: Ints
    """For each row, a number from 0 that it shares with its duplicates and with its group."""
    seed: int
    grouped: bool = False
    """Whether the clusters are groups, which change sides whole. Duplicates change sides one by one."""

    def __len__(self) -> int:
        return len(self.members)

    def first(self, count: int) -> "Rounds":
        """They are those of a run that has no more."""
        return replace(self, members=self.members[:count], pairs=self.pairs[:count])

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.members.tobytes() + self.pairs.tobytes() + self.clusters.tobytes()).hexdigest()

    @cached_property
    def tested(self) -> Ints:
        """One row of each cluster that is held out in some round: the independent evidence for utility."""
        rows = np.flatnonzero(~self.members.all(axis=0))
        return rows[np.unique(self.clusters[rows], return_index=True)[1]]

    def draws_among(self, rows: Bools) -> int:
        """How many independent draws of a side these rows hold: one for each row, or for each group."""
        return len(np.unique(self.clusters[rows])) if self.grouped else int(rows.sum())

    def references(self, index: int) -> Ints:
        """The rounds that may shadow this one. Its complement would give every row's membership away."""
        return np.flatnonzero(self.pairs != self.pairs[index])

    def weights(self) -> Floats:
        """Resamples x rows: how often each row is drawn. The first resample is the table itself.

        Every cell gets the same resamples, which pairs their differences. Large tables get fewer.
        """
        return self._weights

    @cached_property
    def _weights(self) -> Floats:
        rows, clusters = len(self.clusters), int(self.clusters.max()) + 1
        resamples = int(np.clip(1_000_000 // rows, 50, 200))
        rng = generator(self.seed, "resamples")
        counts = np.ones((resamples + 1, clusters), dtype=np.float32)
        for resample in counts[1:]:
            resample[:] = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)
        weights = counts[:, self.clusters]
        weights.flags.writeable = False
        return weights


def make_rounds(table: Table, *, repeats: int, train_fraction: float, seed: int, groups: Ints | None = None) -> Rounds:
    """Stratified splits. At one half they come in complementary pairs; otherwise each row is a member about as often.

    Rows with the same number in `groups` stay on one side.
    """
    units = np.arange(len(table)) if groups is None else np.unique(groups, return_inverse=True)[1]
    strata = strata_of(table.labels, units)
    if len(strata) < 2:
        raise InputError("all rows are in one group, so they cannot be split; name another column in --group")
    paired = train_fraction == 0.5
    chosen = np.zeros((repeats, len(strata)), dtype=bool)
    for index in range(repeats):
        if paired and index % 2:
            chosen[index] = ~chosen[index - 1]
        else:
            chosen[index] = _choose(strata, chosen[:index].sum(axis=0), train_fraction, generator(seed, "split", index))
    if not (chosen.any(axis=1) & ~chosen.all(axis=1)).all():
        raise InputError(f"--train-fraction {train_fraction:g} leaves one side of the split with no rows")
    pairs = np.arange(repeats) // 2 if paired else np.arange(repeats)
    return Rounds(chosen[:, units], pairs, _clusters(duplicates(table), units), seed, len(strata) < len(table))


def duplicates(table: Table) -> Ints:
    """For each row, a number from 0 that it shares with the rows equal to it, label included."""
    seen: dict[tuple[bytes, int], int] = {}
    numbers = np.empty(len(table), dtype=np.int64)
    for start in range(0, len(table), 4096):
        block = table.values[start : start + 4096]
        # Adding 0 folds -0 into 0, and `where` gives every NaN one bit pattern.
        block = np.ascontiguousarray(np.where(np.isnan(block), np.nan, block + 0))
        for offset, (row, label) in enumerate(zip(block, table.labels[start : start + 4096].tolist(), strict=True)):
            key = (hashlib.blake2b(row.data, digest_size=16).digest(), label)
            numbers[start + offset] = seen.setdefault(key, len(seen))
    return numbers


def strata_of(labels: Ints, units: Ints) -> Ints:
    """Each unit's stratum: the rarest class among its rows."""
    rank = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(units.max() + 1, len(rank))
    np.minimum.at(strata, units, rank[labels])
    return strata


def _choose(strata: Ints, times_chosen: Ints, fraction: float, rng: np.random.Generator) -> Bools:
    """A share of each stratum, from the units chosen least so far. Rounding errors carry over to the next stratum."""
    chosen = np.zeros(len(strata), dtype=bool)
    owed = rng.random()
    for stratum in np.unique(strata):
        units = np.flatnonzero(strata == stratum)
        owed += fraction * len(units)
        count = int(np.clip(int(owed), 1, len(units) - 1)) if len(units) > 1 else int(owed >= 1)
        owed -= count
        chosen[units[np.lexsort((rng.random(len(units)), times_chosen[units]))[:count]]] = True
    return chosen


def _clusters(copies: Ints, units: Ints) -> Ints:
    """Groups where there are any, else duplicates. Joining the two could chain the whole table into one cluster."""
    return copies if units.max() + 1 == len(units) else units
