"""The three risks of European data-protection guidance, as attacks (after Giomi et al. 2023)."""

from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Incompatible, Intervals, Ints, Scores, given, param
from pettk_plugins.attacks.geometry import Space, nearest, shown_columns
from pettk_plugins.attacks.matching import Boxes, Keys, keys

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
            return keys(np.r_[real.values[:, j], release.values[:, j]], j, real.columns[j])

        alone = np.zeros(len(real))
        for j in columns:
            own, released = np.split(cells(j), [len(real)])
            if isinstance(intervals := release.generalized.get(real.columns[j].name), Intervals):
                ends = np.unique(np.c_[intervals.low, intervals.high], axis=0).ravel()
                released = keys(ends[np.isfinite(ends)], j, real.columns[j])
            alone += _evidence(own, released)
        sizes = np.minimum(rng.integers(2, 3 + min(len(columns) // 2, 30), self.combinations), len(columns))
        sets = sorted({tuple(sorted(rng.choice(columns, size, replace=False).tolist())) for size in sizes})
        together = [_evidence(*np.split(reduce(np.add, map(cells, chosen)), [len(real)])) for chosen in sets]
        # The sets overlap, so their sum would count the same evidence many times.
        return Scores(alone + np.sum(together, axis=0) / max(len(sets), 1) ** 0.5)


def _evidence(real: Keys, released: Keys) -> Floats:
    """The log likelihood ratio of membership, for each real row whose value is rare, from whether it was released.

    Fresh rows hit a value that one real row has 2 n2 / n1 times as often as one that none has (Good and Turing). Hits
    beyond that are taken to be copied from members.
    """
    values, value_of, counts = np.unique(real, return_inverse=True, return_counts=True)
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    if not once:
        return np.zeros(len(real))
    released = np.sort(released)
    place = np.minimum(np.searchsorted(values, released), len(values) - 1)
    hits = np.bincount(place[values[place] == released], minlength=len(values))
    by_chance = (len(released) - hits.sum()) * min(2 * twice / once, 1)
    copying = max((hits[counts == 1].sum() - by_chance) / (once + 5), 0.005)
    # Expected hits on a value: from its own row if that is a member, and from chance and the other rows that have it.
    own, other = 2 * copying, by_chance / once + np.arange(_RARE) * copying + 0.01
    ratios = np.log(np.expm1(-own - other) / np.expm1(-other))
    return (np.where(hits > 0, ratios[np.minimum(counts, _RARE) - 1], -own) * (counts <= _RARE))[value_of]


@dataclass(frozen=True, kw_only=True)
class Linkability(Attack):
    """Tries to join two halves of a real row through the release.

    The columns are split at random, and the nearest released rows are found for each half. The sooner one released
    row turns up on both lists, the higher the score.
    """

    name = "linkability"
    tasks = ANY_TASK
    needs = frozenset({"release"})

    neighbours: int = param(10, "the length of each list", at_least=1, at_most=100)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = rng.permutation(shown_columns(release)).tolist()
        if len(columns) < 2:
            raise Incompatible("it needs a release of two features or more")
        spaces = (Space.of(real, release, half, rng, labels=False) for half in (columns[::2], columns[1::2]))
        first, second = (nearest(space.real, space.released, self.neighbours, rng)[0] for space in spaces)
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
        first = np.unique(boxes.of_released, return_index=True)[1]
        chosen = np.zeros(len(real), dtype=np.int64)
        if known:
            space = Space.of(real, release.take(first), known, rng, labels=False)
            chosen[:] = nearest(space.real, space.released, 1, rng)[0][:, 0]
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


def _commonest(groups: Ints, values: Floats, rng: Generator) -> Floats:
    """The commonest value in each group, with ties broken at random."""
    distinct, codes = np.unique(values, return_inverse=True)
    pairs, counts = np.unique(groups * len(distinct) + codes, return_counts=True)
    pairs = pairs[np.argsort(-counts - rng.random(len(counts)))]
    return distinct[pairs[np.unique(pairs // len(distinct), return_index=True)[1]] % len(distinct)]
