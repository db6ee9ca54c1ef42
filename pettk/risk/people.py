"""Where rows belong to people, risk is for a person: the scores of each person's rows are pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pettk.base import Bools, Floats, Ints, Scores, Table
from pettk.base.guesses import ranks
from pettk.protocol.rounds import Rounds, duplicates, strata_of
from pettk.risk.calibration import Taught
from pettk.risk.copies import equal_rows
from pettk.risk.crossfit import best_of, merits
from pettk.risk.scale import Scale


def one_round(table: Table, members: Bools, seed: int) -> Rounds:
    """A split that the user made. A person who has rows on both sides counts once on each."""
    people = np.unique(2 * table.persons + members, return_inverse=True)[1]
    grouped = bool(people.max() + 1 < len(table))
    return Rounds(members[None], np.zeros(1, dtype=np.int64), people if grouped else duplicates(table), seed, grouped)


@dataclass(frozen=True, eq=False)
class People:
    """Those whose membership is guessed: the groups of `rounds`, or with no groups its rows."""

    table: Table
    rounds: Rounds

    @cached_property
    def first_rows(self) -> Ints:
        return np.unique(self._of_row, return_index=True)[1]

    @cached_property
    def scale(self) -> Scale:
        rounds, labels, count = self.rounds, self.table.labels, len(self.first_rows)
        if not rounds.grouped:
            return Scale(rounds, labels)
        # As in the splits, a person's stratum is the rarest class among their rows.
        strata = strata_of(labels, self._of_row)
        return Scale(Rounds(rounds.members[:, self.first_rows], rounds.pairs, np.arange(count), rounds.seed), strata)

    @cached_property
    def unique(self) -> Bools:
        """Who has a row that nobody else has."""
        copies = equal_rows(self.table, self.rounds)
        holders = np.bincount(np.unique(copies * len(copies) + self._of_row) // len(copies))
        return np.bincount(self._of_row, holders[copies] == 1) > 0

    def pooled(self, scores: Sequence[Scores], *, membership: bool) -> Sequence[Scores]:
        """An attack's scores for each person in every round.

        The mean of a person's rows is best where all were used, and the highest where a PET kept only one. Each fold
        takes whichever does better on the folds that it learns from.
        """
        if not self.rounds.grouped:
            return scores
        if all(part.decisions is not None for part in scores):
            shares = [self._mean(np.asarray(part.decisions)) for part in scores]
            votes = [(np.sign(share - 0.5) + 1) / 2 for share in shares] if membership else shares
            return [Scores(self._mean(part.values), vote) for part, vote in zip(scores, votes, strict=True)]
        ways = list(np.stack([self._both_ways(part.values) for part in scores], axis=1))
        members, folds = self.scale.rounds.members, self.scale.folds
        chosen = best_of(ways, [merits(way, members, folds) for way in ways], folds)
        blind = (self._both_ways(part.blind if isinstance(part, Taught) else part.values) for part in scores)
        return [Taught(values, blind=both.mean(axis=0)) for values, both in zip(chosen, blind, strict=True)]

    @property
    def _of_row(self) -> Ints:
        return self.rounds.clusters if self.rounds.grouped else np.arange(len(self.table))

    def _mean(self, values: Floats) -> Floats:
        scored = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.bincount(self._of_row, np.where(scored, values, 0)) / np.bincount(self._of_row, scored)

    def _both_ways(self, values: Floats) -> Floats:
        """Each person's rank by the mean of their rows' normal scores, and by the highest."""
        from scipy.special import ndtri

        normal, highest = ndtri(_ranked(values)), np.full(len(self.first_rows), np.nan)
        np.fmax.at(highest, self._of_row, normal)
        return np.stack([_ranked(self._mean(normal).round(9)), _ranked(highest)])


def _ranked(values: Floats) -> Floats:
    places, scored = np.full(len(values), np.nan), ~np.isnan(values)
    places[scored] = ranks(values[scored])
    return places
