"""The second step of the attacks on a release or on a model's contents: signals joined, and set against other rounds'.

A signal is read from one round alone. So a score owes nothing to its round's complement, and nothing to its own row's
membership but what the release or the model shows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pettk.base import Attack, Evidence, Floats, Incompatible, References, Scores, Table, standardized
from pettk.base.guesses import ranks
from pettk.base.seeds import generator
from pettk.base.signals import weighing
from pettk.components.attempts import Outcome, attempt
from pettk.protocol.rounds import Rounds
from pettk.risk.attacking import restored, shown
from pettk.risk.crossfit import TEACHERS, best_of, make_folds, merits


@dataclass(frozen=True, eq=False, kw_only=True)
class Taught(Scores):
    """Scores that rest on a choice, such as of weights, that was made on other rows of their own round."""

    blind: Floats
    """The scores without that. A bound on ε holds only for guesses that were told of no member of their round."""


def complete(
    table: Table,
    rounds: Rounds,
    attacks: Sequence[Attack],
    read: Mapping[Any, Outcome],
    *,
    with_model: bool,
    known: Mapping[Attack, Outcome] | None = None,
) -> dict[Attack, Outcome]:
    """Each attack's final scores in every round. `read` has the first scores of all but those that join others."""
    found = {attack: read[attack] for attack in attacks if "signals" not in attack.needs}
    if joiners := [attack for attack in attacks if attack not in found]:
        joined = [attack for attack in found if attack.goal == "membership" and found[attack].ok]
        on_table = [attack for attack in joined if attack.surface == "table"]
        signals = {attack: attempt(_signals, attack, found[attack].value) for attack in joined}
        if not any(signals[attack].ok for attack in on_table):
            nothing = Outcome(status="incompatible", reason="no other attack on the release gave scores to join")
            found |= dict.fromkeys(joiners, nothing)
        else:
            parts = [signals[attack].value for attack in (joined if with_model else on_table) if signals[attack].ok]
            found |= {
                attack: attempt(_join, attack, np.concatenate(parts, axis=2), table, rounds) for attack in joiners
            }
    for attack, first in found.items():
        if first.ok and attack.calibrates:
            found[attack] = (known or {}).get(attack) or attempt(calibrated, attack, first.value, rounds)
    return {attack: found[attack] for attack in attacks}


def _signals(attack: Attack, scores: Sequence[Scores]) -> Floats:
    """Rounds x rows x signals, standardized."""
    if "references" in attack.needs and not attack.calibrates and scores[0].signals is None:
        raise Incompatible("its scores draw on the other rounds")
    signals = [part.values if part.signals is None else part.signals for part in scores]
    # Only held-out rows are set aside as auxiliary, so a gap in the scores would give a row's side away.
    if any(np.isnan(part).any() for part in signals):
        raise Incompatible("it leaves rows unscored, so it cannot use reference rounds")
    if len({part.shape for part in signals}) > 1:
        raise ValueError(f"{attack.name} did not give the same number of signals in every round")
    return np.stack([standardized(part) for part in signals])


def _join(attack: Attack, signals: Floats, table: Table, rounds: Rounds) -> list[Scores]:
    joined = []
    for index, own in enumerate(signals):
        rng = generator(rounds.seed, "join", index, attack.spec)
        order = rng.permutation(len(table))
        scores = attack.score(Evidence(rows=shown(table, order), signals=own.take(order, axis=0)), rng)
        joined.append(restored(attack, scores, order, len(table)))
    return joined


def calibrated(attack: Attack, scores: Sequence[Scores], rounds: Rounds) -> list[Scores]:
    """The scores of each round, set against the other rounds' or, where there are none, weighed on other rows."""
    signals, found = _signals(attack, scores), []
    for index, first in enumerate(scores):
        if len(others := rounds.references(index)):
            rng = generator(rounds.seed, "calibrate", index, attack.spec)
            order = rng.permutation(signals.shape[1])
            references = References(signals[others].take(order, axis=1), rounds.members[others].take(order, axis=1))
            values = attack.calibrate(signals[index].take(order, axis=0), references, rng)
            found.append(replace(restored(attack, Scores(values), order, len(order)), gaps=first.gaps))
        elif signals.shape[2] > 1:
            found.append(Taught(_taught(signals[index], rounds, index), gaps=first.gaps, blind=first.values))
        else:
            found.append(first)
    return found


def calibrated_alone(attack: Attack, scores: Sequence[Scores], rounds: Rounds) -> Scores:
    """The first round's scores, where the others only imitate it and so may lack a leak that it has.

    Each fold takes the weights of the references or those of other folds, whichever do better on its teachers.
    """
    alone = replace(rounds, members=rounds.members[:1], pairs=rounds.pairs[:1])
    (own,) = calibrated(attack, scores[:1], alone)
    if len(rounds) == 1:
        return own
    told, folds = calibrated(attack, scores, rounds)[0], make_folds(alone)
    ways = [ranks(part.values)[None] for part in (told, own)]
    return Taught(best_of(ways, [merits(way, alone.members, folds) for way in ways], folds)[0], blind=told.values)


def _taught(signals: Floats, rounds: Rounds, index: int) -> Floats:
    """Each fold's weights come from the four folds that also give its threshold.

    Those four in turn learn from the other four, so nothing that is known of a fold comes back to it.
    """
    values, folds, weigh = np.empty(len(signals)), make_folds(rounds), weighing(signals)
    for fold in np.flatnonzero(np.bincount(folds)):
        told, own = np.flatnonzero(TEACHERS[fold][folds]), np.flatnonzero(folds == fold)
        weighed = weigh(signals.take(told, axis=0), rounds.members[index, told])
        values[own] = weighed[own] / max(weighed.std(), 1e-12)
    return values
