"""A DP guarantee, set against what the attacks reached."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pettk.base import Guarantee, Guesses
from pettk.base.guarantee import for_group
from pettk.protocol.rounds import Rounds
from pettk.risk.records import DPCheck


@dataclass(frozen=True, kw_only=True)
class EpsilonTest:
    """Shares one 5% chance of a false bound among all the DP cells of a run, and their rounds and attacks.

    Rounds share their rows, so each gives a bound of its own. Half of the chance goes to the highest of these, and
    half to the one that half of the rounds reach, which Markov's inequality makes the sharper for a steady leak.
    """

    claim: tuple[float, float] | None
    """The (ε, δ) for one whole row or person replaced, if the guarantee gives one."""
    group: int
    """The most units of the guarantee that change sides together: the rows of one person, if it counts rows."""
    cells: int
    rounds: int
    attacks: int

    @classmethod
    def of(cls, guarantee: Guarantee, rounds: Rounds, cells: int, attacks: int) -> "EpsilonTest":
        whole = guarantee.kind == "dp" and not guarantee.partial
        return cls(
            claim=guarantee.for_replaced_row() if whole else None,
            group=int(np.bincount(rounds.clusters).max()) if rounds.grouped and guarantee.unit == "row" else 1,
            cells=max(cells, 1),
            rounds=len(rounds),
            attacks=max(attacks, 1),
        )

    def _for_group(self) -> tuple[float, float]:
        """Group privacy: what the claim gives for the rows that change sides together."""
        return for_group(*(self.claim or (0.0, 0.0)), self.group)

    def allotted(self, guesses: Guesses, shares: int | None = None) -> Guesses:
        """With their part of the 5%. By default it is such that the bounds of all rounds hold together."""
        level = 0.025 / self.cells / (shares or self.rounds)
        if not (delta := self._for_group()[1]):
            return replace(guesses, error_rate=level / self.attacks)
        # ε may fail for 2δ of the rows on average, the same ones for every attack; Markov's inequality bounds them.
        return replace(guesses, error_rate=level / 2 / self.attacks, excused=min(1.0, 2 * delta / (level / 2)))

    def check(self, guesses: Sequence[Sequence[Guesses]]) -> DPCheck | None:
        """From attacks x rounds of guesses at membership."""
        if self.claim is None:
            return None
        bound = None
        if guesses:
            shares = min(2, self.rounds)
            loose = np.array([[self.allotted(part, shares).epsilon_bound() for part in parts] for parts in guesses])
            steady = np.sort(loose.max(axis=0))[self.rounds // 2]
            # A round's own bound is the stricter, so it can only be the higher where the loose one is.
            own = [self.allotted(guesses[a][r]).epsilon_bound() for a, r in np.argwhere(loose > steady)]
            bound = float(max([steady, *own])) / self.group
        epsilon, delta = self._for_group()
        return DPCheck(
            advantage_ceiling=delta + (1 - delta) * math.tanh(epsilon / 2),
            epsilon_claimed=self.claim[0],
            epsilon_lower_bound=bound,
            violated=bound is not None and bound > self.claim[0],
        )
