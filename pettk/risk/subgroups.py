"""The risk of each subgroup, and what the most exposed people have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pettk.base import Bools, Draws, Scores, Table
from pettk.data.partitions import FEWEST, Partition
from pettk.protocol.rounds import Rounds
from pettk.risk.crossfit import Decided, decide, merits
from pettk.risk.people import People
from pettk.risk.records import Risk

_MOST_EXPOSED = 100
_MOST_TRAITS = 3


class GroupRisk:
    """From the scores of the attacks that did best on everyone."""

    def __init__(self, table: Table, rounds: Rounds, scores: Mapping[str, Sequence[Scores]]) -> None:
        self._people = People(table, rounds)
        scale = self._scale = self._people.scale
        self._scores = {name: self._people.pooled(found, membership=True) for name, found in scores.items()}
        self._decided = {name: decide(found, scale.rounds.members, scale.folds) for name, found in self._scores.items()}

    def among(self, rows: Bools) -> tuple[Risk, Draws] | None:
        """The attacker may use the threshold that suits everyone, or one that is chosen for this group."""
        scale, inside = self._scale, rows[self._people.first_rows]
        members = scale.rounds.members
        if not (members & inside).any(axis=1).all() or not (~members & inside).any(axis=1).all():
            return None
        ways = {}
        for name, decided in self._decided.items():
            decisions = np.where(inside, decided.decisions, np.nan)
            ways[name] = Decided(decided.places, decisions, decisions, merits(decisions, members, scale.folds))
            ways[f"{name} "] = decide(self._scores[name], members, scale.folds, inside)
        found = scale.highest_advantage(ways)
        return found and (replace(found[0], attack=found[0].attack.strip()), found[1])

    def traits(self, attack: str, partitions: Sequence[Partition]) -> list[tuple[str, str, float, float]]:
        """The column, the group, and its share of the most exposed and of everyone, where the first is far higher."""
        from scipy.special import bdtrc

        first_rows = self._people.first_rows
        count = min(_MOST_EXPOSED, len(first_rows) // 10)
        exposed = first_rows[list(self._scale.most_exposed(self._decided, attack, count))]
        if len(exposed) < FEWEST:
            return []
        tests, found = sum(len(one.names) for one in partitions), []
        for one in partitions:
            for name, rows in one.masks():
                hits, usual = int(rows[exposed].sum()), float(rows[first_rows].mean())
                chance = float(bdtrc(hits - 1, len(exposed), usual)) if hits else 1.0
                if chance < 0.01 / tests and hits >= max(0.25, 1.5 * usual) * len(exposed):
                    found.append((chance, (one.column.name, name, round(hits / len(exposed), 2), round(usual, 3))))
        return [trait for _, trait in sorted(found)[:_MOST_TRAITS]]
