"""The second step of an attack on a release, on made-up signals whose true advantage is known."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import ndtr

from pettk.api import Attack, Guarantee, Scores
from pettk.components.attempts import Outcome
from pettk.components.specs import resolve_one
from pettk.protocol.rounds import make_rounds
from pettk.risk.assess import assess
from pettk.risk.calibration import complete
from pettk.testing.tables import example_table

TABLE = example_table(600)
COMBINED = resolve_one("attacks", "combined")


def attack(name, *needs):
    return dataclass(frozen=True, kw_only=True)(type("Made", (Attack,), {"name": name, "needs": frozenset(needs)}))()


READER, PLAIN = attack("reader", "release", "references"), attack("plain", "release")
ON_MODEL = attack("on-model", "predictions")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def split(repeats=8, fraction=0.5, seed=0):
    return make_rounds(TABLE, repeats=repeats, train_fraction=fraction, seed=seed)


def finish(rounds, signals, *more, with_model=False):
    """`signals` gives each attack rounds x rows x signals."""
    read = {one: Outcome([Scores(part.mean(axis=1), signals=part) for part in parts]) for one, parts in signals.items()}
    return complete(TABLE, rounds, [*signals, *more], read, with_model=with_model)


def measure(rounds, outcome, guarantee=None):
    settings = {"metrics": (), "publishes": True, "share": None, "dp_cells": 1, "most_exposed": 0}
    return assess(TABLE, rounds, {READER: outcome.value}, guarantee=guarantee or Guarantee(), **settings)


def leak(rounds, rng, *shifts):
    return rng.normal(size=(*rounds.members.shape, len(shifts))) + rounds.members[..., None] * np.array(shifts)


@pytest.mark.parametrize(("repeats", "fraction"), [(8, 0.5), (7, 0.5), (8, 0.75), (8, 0.25)])
def test_references_take_out_what_is_usual_for_a_row_and_add_nothing(rng, repeats, fraction):
    rounds = split(repeats, fraction)
    usual, best = rng.normal(0, 5, (600, 1)), 2 * ndtr(1 / 2) - 1
    found = measure(rounds, finish(rounds, {READER: usual + leak(rounds, rng, 1)})[READER]).risk.value
    assert best - 0.12 < found < best
    # How often a row is a member elsewhere hints at this round, and must not show where nothing leaks.
    for noise in (0, 1):
        signals = usual + noise * leak(rounds, rng, 0, 0, 0) + rng.normal(size=(repeats, 1, 1))
        assert measure(rounds, finish(rounds, {READER: signals})[READER]).risk.value < 0.04


@pytest.mark.parametrize("repeats", [1, 2, 3, 8])
def test_weights_find_the_signals_that_count(rng, repeats):
    rounds = split(repeats)
    signals = {PLAIN: leak(rounds, rng, 1, *[0] * 10), READER: leak(rounds, rng, 1, *[0] * 10)}
    joined = measure(rounds, finish(rounds, signals, COMBINED)[COMBINED]).risk
    assert joined.value == pytest.approx(2 * ndtr(2**0.5 / 2) - 1, abs=0.09)


def test_weights_from_other_rows_inflate_neither_the_risk_nor_epsilon(rng):
    found = []
    for seed in range(60):
        rounds = split(1, seed=seed)
        outcome = finish(rounds, {READER: leak(rounds, rng, *[0] * 40)})[READER]
        found.append(measure(rounds, outcome, Guarantee(kind="dp", epsilon=0.0, delta=0.0, neighbours="replace")))
    assert abs(np.mean([one.draws["risk"].value for one in found])) < 0.015
    assert sum(one.risk.low > 0 for one in found) <= 4
    assert sum(one.dp_check.violated for one in found) <= 2


def test_the_model_is_joined_only_on_request(rng):
    rounds = split()
    signals = {PLAIN: leak(rounds, rng, 0), ON_MODEL: leak(rounds, rng, 3)}
    without, both = (measure(rounds, finish(rounds, signals, COMBINED, with_model=w)[COMBINED]) for w in (False, True))
    assert without.risk.value < 0.04 < 0.8 < both.risk.value
    assert finish(rounds, {ON_MODEL: signals[ON_MODEL]}, COMBINED, with_model=True)[COMBINED].status == "incompatible"


def test_scores_with_gaps_are_not_joined_and_infinite_ones_are(rng):
    rounds = split()
    gapped = np.where(rounds.members[..., None], leak(rounds, rng, 0), np.nan)
    found = finish(rounds, {READER: gapped, PLAIN: leak(rounds, rng, 0)}, COMBINED)
    assert "leaves rows unscored" in found[READER].reason
    assert measure(rounds, found[COMBINED]).risk.value < 0.04
    sure = np.where(rounds.members[..., None], np.inf, leak(rounds, rng, 0))
    assert measure(rounds, finish(rounds, {PLAIN: sure}, COMBINED)[COMBINED]).risk.value > 0.97
