"""Whether a release holds more copies of members than of held-out rows."""

from dataclasses import dataclass

import numpy as np

from pettk.base import Bools, Floats, Ints, Table
from pettk.protocol.rounds import Rounds, duplicates

LEVEL = 0.025
"""How often a release that owes nothing to its members may be said to copy rows: one side of a 95% interval."""
GAPS = (0.0, 0.04, 0.1, 0.15)
"""The values of `Scores.gaps` up to which a row counts as matched. Each is tested, and they share the level."""
_EXPECTED = 0.02
"""Matches are expected where the release equals this share of the held-out rows that no member equals."""
_FAR_MORE = 6


@dataclass(frozen=True, eq=False)
class Copies:
    """The exact matches, and the near ones too if those lean towards members."""

    p_value: float
    matched: Bools
    """Rounds x rows."""
    members: float
    by_chance: float
    """The members matched in a round, and how many the held-out rows' rate would explain."""
    expected: bool
    """Whether so few rows are possible that a release hits real ones without copying them."""
    plain: bool
    """Whether members are matched far more often than even such hits would explain."""

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL

    @property
    def copying(self) -> bool:
        """Any faithful release of a table of few possible rows leans towards its members. That is risk, not copying."""
        return self.significant and (self.plain or not self.expected)

    @property
    def excess(self) -> float:
        return max(self.members - self.by_chance, 0.0)


def equal_rows(table: Table, rounds: Rounds) -> Ints:
    """For each row, a number that it shares with its duplicates."""
    return duplicates(table) if rounds.grouped else rounds.clusters


def find_copies(gaps: Floats, rounds: Rounds, equal: Ints) -> Copies:
    """Test rounds x rows of gaps, which are NaN for a row that was not scored. `equal` is from `equal_rows`."""
    scored = ~np.isnan(gaps)
    inside, outside = scored & rounds.members, scored & ~rounds.members
    tails = [len(GAPS) * _p_value(gaps <= gap, scored, rounds) for gap in GAPS]
    near = [(gaps > 0) & (gaps <= gap) for gap in GAPS[1:]]
    near_tails = [len(near) * _p_value(matched, scored, rounds) for matched in near]
    reach = 0.0
    if min(near_tails) < LEVEL or min(tails) < LEVEL <= tails[0]:
        # Copies scatter round their typical gap. Listing a chance match does less harm than missing a copy.
        typical = gaps[near[int(np.argmin(near_tails))] & inside]
        reach = float(np.clip(3 * np.median(typical), GAPS[1], GAPS[-1])) if len(typical) else 0.0
    matched = gaps <= reach
    by_chance = (matched & outside).sum(axis=1) * inside.sum(axis=1) / np.maximum(outside.sum(axis=1), 1)
    # A copy matches no row that only the held-out side has, and every row that only the members have.
    held, used = (np.array([np.bincount(equal, side)[equal] > 0 for side in sides]) for sides in (outside, inside))
    own, other = _share(matched, inside & ~held), _share(matched, outside & ~used)
    crowded = (outside & used).sum() >= 0.95 * outside.sum()
    return Copies(
        min(1.0, *tails),
        matched,
        float((matched & inside).sum(axis=1).mean()),
        float(by_chance.mean()),
        expected=_share(gaps == 0, outside if crowded else outside & ~used) >= _EXPECTED,
        plain=own > min(_FAR_MORE * other, (1 + other) / 2),
    )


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
