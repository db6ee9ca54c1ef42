"""Whether a release copies rows. Any faithful release leans towards its members, so the size of the effect decides."""

from dataclasses import dataclass

import numpy as np

from pettk.base import Bools, Floats, Ints, Table
from pettk.protocol.checks import far_more
from pettk.protocol.rounds import Rounds, duplicates

LEVEL = 0.025
"""How often a release that owes nothing to its members may seem to lean towards them: one side of a 95% interval."""
GAPS = (0.0, 0.04, 0.1, 0.15)
"""The values of `Scores.gaps` up to which a row counts as matched. Each is tested, and they share the level."""
_EXPECTED = 0.02
"""Matches are expected where the release equals this share of the held-out rows that no member equals."""
_ONE_SIDED = 6
"""The factor for rows with no duplicate on the other side. They are the rare ones, where any release leans most."""
_HANDFUL = 5


@dataclass(frozen=True, eq=False)
class Copies:
    """The exact matches, and the near ones too if those are copies."""

    copying: bool
    p_value: float
    matched: Bools
    """Rounds x rows."""
    members: float
    by_chance: float
    """The members matched in a round, and how many the held-out rows' rate would explain."""
    expected: bool
    """Whether so few rows are possible that a release hits real ones without copying them."""
    verbatim: int
    """In all rounds, the exact matches of members that are too unusual for chance; 0 unless far more than chance."""

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL


def equal_rows(table: Table, rounds: Rounds) -> Ints:
    """For each row, a number that it shares with its duplicates."""
    return duplicates(table) if rounds.grouped else rounds.clusters


def find_copies(gaps: Floats, rounds: Rounds, table: Table) -> Copies:
    """Judge rounds x rows of gaps, which are NaN for a row that was not scored."""
    scored, exact, equal = ~np.isnan(gaps), gaps == 0, equal_rows(table, rounds)
    inside, outside = scored & rounds.members, scored & ~rounds.members
    held, used = (np.array([np.bincount(equal, side)[equal] > 0 for side in sides]) for sides in (outside, inside))

    def counts(matched: Bools, own: Bools = inside, other: Bools = outside) -> tuple[float, float]:
        return float((matched & own).sum() / len(gaps)), _share(matched, other) * float(own.sum() / len(gaps))

    def large(matched: Bools) -> bool:
        # A copy of a member also matches its held-out duplicates, but no row that only the held-out side has.
        own, chance = counts(matched, inside & ~held, outside & ~used)
        most = ((inside & ~held).sum() / len(gaps) + chance) / 2
        return far_more(*counts(matched)) or own >= min(_ONE_SIDED * chance, most) + 1

    def tail(matched: Bools) -> float:
        return len(GAPS) * _p_value(matched, scored, rounds)

    tails = [tail(gaps <= gap) for gap in GAPS]
    found = [p_value < LEVEL and large(gaps <= gap) for p_value, gap in zip(tails, GAPS, strict=True)]
    reach = 0.0
    if any(found[1:]):
        near = min((~exact & (gaps <= gap) for gap in GAPS[1:]), key=tail)
        if (near & inside).any() and (not found[0] or (tail(near) < LEVEL and large(near))):
            # Copies scatter round their typical gap. Listing a chance match does less harm than missing a copy.
            reach = float(np.clip(3 * np.median(gaps[near & inside]), GAPS[1], GAPS[-1]))
    twins = np.bincount(equal)[equal] > 1
    unusual = counts(exact & ~twins & _unusual(table))[0] if far_more(*counts(exact)) else 0.0
    verbatim = round(unusual * len(gaps)) if far_more(unusual, counts(exact)[1]) else 0
    # Where real rows do repeat, few held-out rows are a weak sign that chance would not repeat these.
    weight = min(outside.sum() / inside.sum(), 1) if twins.any() else 1
    crowded = (outside & used).sum() >= 0.95 * outside.sum()
    return Copies(
        any(found) or round(verbatim * weight) >= _HANDFUL,
        min(1.0, *tails),
        gaps <= reach,
        *counts(gaps <= reach),
        expected=_share(exact, outside if crowded else outside & ~used) >= _EXPECTED,
        verbatim=verbatim,
    )


def _unusual(table: Table) -> Bools:
    """The rows so unlikely that, were the columns unrelated, a whole table of such rows would have no two alike."""
    found = (np.unique(cells, return_inverse=True, return_counts=True) for cells in table.with_target_column().values.T)
    return np.asarray(sum(np.log(counts[codes] / len(table)) for _, codes, counts in found) < -2 * np.log(len(table)))


def _share(matched: Bools, among: Bools) -> float:
    return float((matched & among).sum() / max(among.sum(), 1))


def _p_value(matched: Bools, scored: Bools, rounds: Rounds) -> float:
    """A one-sided score test that matches are independent of membership.

    Its variance is the larger of two: that under a random split of single rows, which guards against a small control,
    and that seen among clusters, which guards against duplicates and groups that move together.
    """
    from scipy.special import ndtr

    if not matched.any():
        return 1.0
    count = np.maximum(scored.sum(axis=1, keepdims=True), 1)
    member, match = (
        (part - (part & scored).sum(axis=1, keepdims=True) / count) * scored for part in (rounds.members, matched)
    )
    terms = member * match
    random_split = float(((member @ member.T) * (match @ match.T)).sum() / count.mean())
    clustered = sum(
        float(np.square(np.bincount(rounds.clusters, terms[rounds.pairs == pair].sum(axis=0))).sum())
        for pair in np.unique(rounds.pairs)
    )
    variance = max(random_split, clustered)
    return float(ndtr((0.5 - terms.sum()) / np.sqrt(variance))) if variance > 1e-12 else 1.0
