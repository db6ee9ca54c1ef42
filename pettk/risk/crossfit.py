"""Thresholds, and the best of several attacks, chosen on rows other than those that they are judged on.

The rows fall into nine folds, and each fold takes its choices from the next four. No two folds learn from each other,
so their errors are uncorrelated and resampling the rows gives the right variance; with ordinary cross-validation it
would be up to twice too small.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pettk.base import Bools, Floats, Ints, Scores
from pettk.base.guesses import ranks
from pettk.base.seeds import generator
from pettk.protocol.rounds import Rounds

FOLDS = 9
TEACHERS = np.isin((np.arange(FOLDS) - np.arange(FOLDS)[:, None]) % FOLDS, (1, 2, 3, 4)).astype(np.float64)
"""Folds x folds: 1 where the first learns from the second."""
_STEPS = 1000


def make_folds(rounds: Rounds) -> Ints:
    """Each row's fold, the same in every cell. Duplicates and groups stay together."""
    return (generator(rounds.seed, "folds").permutation(int(rounds.clusters.max()) + 1) % FOLDS)[rounds.clusters]


@dataclass(frozen=True, eq=False)
class Decided:
    """One attack over all rounds. The arrays are rounds x rows, NaN where a row was not scored."""

    places: Floats
    """The scores as ranks within their round, since their scale may change from round to round."""
    decisions: Floats
    hindsight: Floats
    """The decisions at the threshold that is best on these very rows. They serve upper bounds only."""
    merit: Floats
    """For each fold, the advantage on the folds that it learns from."""


def decide(scores: Sequence[Scores], members: Bools, folds: Ints, among: Bools | None = None) -> Decided:
    """An attack's own decisions, or else cross-fitted ones, for all rows or for those marked in `among`."""
    places = np.stack([part.values for part in scores]).astype(np.float64)
    scored = ~np.isnan(places) if among is None else ~np.isnan(places) & among
    for row, kept in zip(places, scored, strict=True):
        row[kept], row[~kept] = ranks(row[kept]), np.nan
    own = [part.decisions for part in scores if part.decisions is not None]
    if len(own) == len(scores):
        decisions = np.where(scored, np.stack(own), np.nan)
        return Decided(places, decisions, decisions, merits(decisions, members, folds))

    steps = np.where(scored, places * _STEPS, 0).astype(np.int64)
    cells = ((folds * 2 + members) * _STEPS + steps)[scored]
    counts = np.bincount(cells, minlength=FOLDS * 2 * _STEPS).reshape(FOLDS, 2 * _STEPS)
    # One choice for each fold, and a last one from all the rows.
    taught = (np.vstack([TEACHERS, np.ones(FOLDS)]) @ counts).reshape(-1, 2, _STEPS)
    passing = taught[..., ::-1].cumsum(axis=2)[..., ::-1]
    rates = passing / np.maximum(passing[..., :1], 1)
    gains = (rates[:, 1] - rates[:, 0]) * (passing[..., :1] > 0).all(axis=1)
    # Members that score clearly lower leak too, as when a filter removes the released rows that lie near them.
    noise = np.sqrt(len(scores) * (1 / np.maximum(passing[..., 0], 1)).sum(axis=1))
    flipped = -gains.min(axis=1) > gains.max(axis=1) + 1.5 * noise
    gains[flipped] *= -1
    cuts = np.array([_middle_of_best(gain) for gain in gains])
    decisions = np.where(scored, (steps >= cuts[folds]) != flipped[folds], np.nan)
    hindsight = np.where(scored, (steps >= cuts[-1]) != flipped[-1], np.nan)
    return Decided(places, decisions, hindsight, gains.max(axis=1)[:FOLDS])


def merits(decisions: Floats, members: Bools, folds: Ints) -> Floats:
    """For each fold, the advantage of `decisions` on the folds that it learns from."""

    def rate(side: Bools) -> Floats:
        side = side & ~np.isnan(decisions)
        hits = TEACHERS @ np.bincount(folds, np.where(side, decisions, 0).sum(axis=0), FOLDS)
        return hits / np.maximum(TEACHERS @ np.bincount(folds, side.sum(axis=0), FOLDS), 1)

    return rate(members) - rate(~members)


def best_of(decisions: Sequence[Floats], merit: Sequence[Floats], folds: Ints) -> Floats:
    """For each row, the decisions of whichever attack did best on the folds that its own fold learns from."""
    choice = np.argmax(merit, axis=0)[folds]
    mixed = decisions[0].copy()
    for index, part in enumerate(decisions):
        mixed[:, choice == index] = part[:, choice == index]
    return mixed


def _middle_of_best(gains: Floats) -> int:
    best = np.flatnonzero(gains >= gains.max() - 1e-12)
    return int(best[len(best) // 2])
