"""The three risks of European data-protection guidance, as attacks (after Giomi et al. 2023)."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from pettk.api import (
    ANY_TASK,
    Attack,
    Evidence,
    Floats,
    Incompatible,
    Intervals,
    Ints,
    Scores,
    Table,
    compiled,
    given,
    param,
)
from pettk_plugins.attacks.counting import Codes
from pettk_plugins.attacks.geometry import Space, shown_columns
from pettk_plugins.attacks.matching import Boxes, Keys, distinct, keys
from pettk_plugins.attacks.searching import Index

_RARE = 3
"""A description that fits more real rows than this singles none out."""
_KEPT = 64
"""How many hashed columns are held at once."""


@dataclass(frozen=True, kw_only=True)
class SinglingOut(Attack):
    """Looks in the release for values, alone or a few together, that almost no other real row has.

    It catches a synthesizer that reuses real values in new combinations, and intervals that end on a member's value.
    """

    name = "singling-out"
    tasks = ANY_TASK
    effort = (0.002, 0.003)
    needs = frozenset({"release"})
    strong = True
    default = True

    combinations: int = param(40, "random sets of columns to try, beside each column alone", at_least=0)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = shown_columns(release)
        if not columns:
            raise Incompatible("the release shows none of the columns that it would compare")

        @lru_cache(_KEPT)
        def cells(j: int) -> Keys:
            return keys(np.concatenate([real.values[:, j], release.values[:, j]])[None], [j], [real.columns[j]])[0]

        rows = len(real)
        value_of, counts, hits = np.empty((3, rows + 1), np.uint32)
        buffers = np.empty(4 << rows.bit_length(), np.uint32), value_of, counts, hits
        alone, together = np.zeros((2, rows))
        for j in columns:
            released = cells(j)[rows:]
            if isinstance(intervals := release.generalized.get(real.columns[j].name), Intervals):
                ends = np.array([intervals.low, intervals.high])
                ends = ends[:, distinct(keys(ends, [0, 1]).sum(axis=0))[0]]
                released = keys(ends[np.isfinite(ends)][None], [j], [real.columns[j]])[0]
            _add_log_ratios(cells(j)[:rows], released, *buffers, alone)
        sizes = np.minimum(rng.integers(2, 3 + min(len(columns) // 2, 30), self.combinations), len(columns))
        among = np.array(columns)
        sets = sorted({tuple(sorted(among[rng.choice(len(among), size, replace=False)].tolist())) for size in sizes})
        for first, *others in sets:
            joint = cells(first).copy()
            for j in others:
                joint += cells(j)
            _add_log_ratios(joint[:rows], joint[rows:], *buffers, together)
        # The sets overlap, so their sum would count the same hit many times.
        return Scores(alone + together / max(len(sets), 1) ** 0.5)


@compiled(reads="uint64[:] uint64[:]", writes="uint32[:] uint32[:] uint32[:] uint32[:] float64[:]")
def _add_log_ratios(
    real: Keys, released: Keys, table: Codes, value_of: Codes, counts: Codes, hits: Codes, sums: Floats
) -> None:
    """Add the log likelihood ratio of membership, for each real row whose value is rare, from whether it was released.

    Fresh rows hit a value that one real row has 2 n2 / n1 times as often as one that none has (Good and Turing). Hits
    beyond that are taken to be copied from members.

    A value is known by the first real row that has it. `table` is a hash table of those rows, whose size is a power of
    two. The number of rows marks an empty slot, and stands for the values that no real row has.
    """
    rows, mask = len(real), np.uint64(len(table) - 1)
    for slot in range(len(table)):
        table[slot] = rows
    for i in range(rows + 1):
        counts[i] = hits[i] = 0
    for i in range(rows + len(released)):
        key = real[i] if i < rows else released[i - rows]
        place = key & mask
        while table[place] != rows and real[table[place]] != key:
            place = (place + np.uint64(1)) & mask
        if i < rows:
            table[place] = value_of[i] = min(table[place], i)
            counts[table[place]] += 1
        else:
            hits[table[place]] += 1
    once = twice = once_hit = 0
    for i in range(rows):
        once, twice, once_hit = once + (counts[i] == 1), twice + (counts[i] == 2), once_hit + (counts[i] == 1) * hits[i]
    if not once:
        return
    by_chance = hits[rows] * min(2 * twice / once, 1.0)
    copying = max((once_hit - by_chance) / (once + 5), 0.005)
    for count in range(1, _RARE + 1):
        # Expected hits on a value: from its own row if that is a member, and from chance and the other rows with it.
        own, other = 2 * copying, by_chance / once + (count - 1) * copying + 0.01
        ratio = math.log(math.expm1(-own - other) / math.expm1(-other))
        for i in range(rows):
            sums[i] += (counts[value_of[i]] == count) * (ratio if hits[value_of[i]] else -own)


@dataclass(frozen=True, kw_only=True)
class Linkability(Attack):
    """Tries to join two halves of a real row through the release.

    The columns are split at random, and the nearest released rows are found for each half. The sooner one released
    row turns up on both lists, the higher the score.
    """

    name = "linkability"
    tasks = ANY_TASK
    effort = (0.004, 0.03)
    needs = frozenset({"release"})

    neighbours: int = param(10, "the length of each list", at_least=1, at_most=100)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = rng.permutation(shown_columns(release)).tolist()
        if len(columns) < 2:
            raise Incompatible("it needs a release of two features or more")
        halves = columns[::2], columns[1::2]
        first, second = (_nearest(real, release, half, self.neighbours, rng) for half in halves)
        depth = np.full(len(real), first.shape[1])
        for place in range(first.shape[1]):
            shared = second == first[:, [place]]
            depth = np.where(shared.any(axis=1), np.minimum(depth, np.maximum(place, shared.argmax(axis=1))), depth)
        return Scores(-depth.astype(np.float64))


@dataclass(frozen=True, kw_only=True)
class Inference(Attack):
    """Guesses a row's sensitive value from the released rows that best fit its quasi-identifiers.

    With no sensitive column it guesses the target. What is true of the population is guessed for held-out rows as
    well, so only the advantage is a leak.
    """

    name = "inference"
    tasks = ANY_TASK
    effort = (0.002, 0.018)
    needs = frozenset({"release"})
    goal = "attribute"
    strong = True
    default = True

    tolerance: float = param(0.1, "how near a guessed number must be, in standard deviations", at_least=0)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        secret = real.sensitive or real.target
        slack = 0.0
        truth: Floats
        told: Floats
        if secret not in real.names:
            if len(real.classes) < 2:
                raise Incompatible("there is no column to guess; name one of the release's with --sensitive")
            truth, told = real.labels.astype(np.float64), release.labels.astype(np.float64)
        else:
            truth, told = real.values[:, real.index(secret)], release.values[:, real.index(secret)]
            if real.columns[real.index(secret)].numeric and not np.isnan(truth).all():
                slack = self.tolerance * float(np.nanstd(truth))
        known = shown_columns(release, [name for name in real.identifying if name != secret])
        boxes = Boxes.of(real, release, known, labels=False)
        chosen = np.zeros(len(real), dtype=np.int64)
        if known:
            chosen[:] = _nearest(real, release.take(boxes.first), known, 1, rng)[:, 0]
        if boxes.sides:
            # A box that holds the row beats one whose middle is nearer, and a small box beats a large one.
            order = np.argsort(boxes.candidates(), kind="stable")
            rank, best = np.argsort(order), np.full(len(real), len(boxes))
            for box, row in boxes.pairs():
                np.minimum.at(best, row, rank[box])
            chosen[best < len(boxes)] = order[best[best < len(boxes)]]
        guess = _commonest(boxes.of_released, told, rng)[chosen]
        right = ((np.abs(guess - truth) <= slack) | (np.isnan(guess) & np.isnan(truth))).astype(np.float64)
        return Scores(right, right)


def _nearest(real: Table, release: Table, columns: list[int], count: int, rng: Generator) -> Ints:
    """For each real row, the released rows that are nearest to it in these columns."""
    space = Space.of(real, release, columns, rng, labels=False)
    index = Index.of(space.released, rng)
    return index.rows[index.nearest(space.real, count)]


def _commonest(groups: Ints, values: Floats, rng: Generator) -> Floats:
    """The commonest value in each group, with ties broken at random."""
    levels, codes = np.unique(values, return_inverse=True)
    pairs, counts = np.unique(groups * len(levels) + codes, return_counts=True)
    weights = counts + rng.random(len(counts))
    owners = pairs // len(levels)
    best = weights == np.maximum.reduceat(weights, np.flatnonzero(np.diff(owners, prepend=-1)))[owners]
    commonest = np.empty(owners[-1] + 1, dtype=levels.dtype)
    commonest[owners[best]] = levels[pairs[best] % len(levels)]
    return commonest
