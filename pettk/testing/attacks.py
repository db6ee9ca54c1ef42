"""The check for attacks."""

from functools import partial

import numpy as np
from numpy.random import Generator, default_rng

from pettk.base import (
    Attack,
    Bools,
    Evidence,
    Floats,
    Ints,
    Predictor,
    References,
    Scores,
    Table,
    fit_estimator,
    standardized,
)
from pettk.components.predicting import predict
from pettk.protocol.rounds import duplicates
from pettk.risk.evidence import restored, score_round
from pettk.testing.components import awkward_splits, check_declaration, expect, handling
from pettk.testing.tables import example_table


def check_attack(attack: Attack) -> None:
    """Scores on awkward tables, the same for the same seed; some power against a leak, and none without one."""
    check_declaration(attack)
    table = example_table(400)
    noisy = table.with_rows(table.values, default_rng(0).integers(2, size=len(table)))
    members = default_rng(1).permutation(len(table)) % 2 == 0
    leak, again = (_scores(attack, noisy, members, noisy.take(members)) for _ in range(2))
    expect(np.array_equal(leak.values, again.values, equal_nan=True), attack, "must take all its randomness from `rng`")
    expect(_area(leak, members) > 0.52, attack, "does not score members higher, even where they were learnt by heart")
    unrelated = _area(_scores(attack, noisy, members, example_table(200, seed=2)), members)
    expect(abs(unrelated - 0.5) < 0.12, attack, f"has an AUC of {unrelated:.2f} where nothing depends on the members")
    for case, awkward, inside in awkward_splits():
        with handling(attack, case):
            _scores(attack, awkward, inside, awkward.take(inside))


def _scores(attack: Attack, table: Table, members: Bools, train: Table) -> Scores:
    """Against a model that learns `train` by heart, or a release that copies it."""
    rng = default_rng(0)
    if "signals" in attack.needs:
        return _joined(attack, table, members, train)
    if attack.surface == "table":
        return score_round(attack, table, members, rng, release=train.narrowed())
    model, references = _memorize(train, rng), None
    if "references" in attack.needs:
        halves = np.array([rng.permutation(len(table)) % 2 == 0 for _ in range(4)])
        halves = np.vstack([halves, ~halves])
        references = References(np.array([_memorize(table.take(half), rng)(table) for half in halves]), halves)
    return score_round(
        attack,
        table,
        members,
        rng,
        predictions=model(table),
        references=references,
        queries=model if "queries" in attack.needs else None,
        refits=_memorize if "refits" in attack.needs else None,
    )


def _joined(attack: Attack, table: Table, members: Bools, train: Table) -> Scores:
    """For an attack that joins others: with one signal that says whether a row is in `train`, and one of noise."""
    seen = np.isin(*np.split(duplicates(table.with_rows(*_stacked(table, train))), [len(table)]))
    signals = standardized(np.c_[seen, default_rng(3).normal(size=len(table))])
    scores = attack.score(Evidence(rows=table, signals=signals), default_rng(0))
    return restored(attack, scores, np.arange(len(table)), len(table))


def _stacked(first: Table, second: Table) -> tuple[Floats, Ints]:
    return np.r_[first.values, second.values], np.r_[first.labels, second.labels]


def _memorize(train: Table, rng: Generator) -> Predictor:
    from sklearn.ensemble import ExtraTreesClassifier

    trees = ExtraTreesClassifier(8, random_state=int(rng.integers(2**31)))
    return partial(predict, fit_estimator(trees, train.narrowed()))


def _area(scores: Scores, members: Bools) -> float:
    inside, outside = (part[~np.isnan(part)] for part in (scores.values[members], scores.values[~members]))
    return float((inside[:, None] > outside).mean() + (inside[:, None] == outside).mean() / 2)
