"""The scale, on made-up scores whose true advantage is known."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import ndtr

from pettk.api import Attack, Guarantee, Scores
from pettk.components.specs import resolve
from pettk.protocol.rounds import Rounds, make_rounds
from pettk.risk.assess import assess
from pettk.risk.copies import LEVEL, find_copies
from pettk.testing.tables import example_table

TABLE = example_table(400)
ROUNDS = make_rounds(TABLE, repeats=8, train_fraction=0.5, seed=0)


def attack(name, need="predictions", **flags):
    fields = {"name": name, "needs": frozenset({need}), **flags}
    return dataclass(frozen=True, kw_only=True)(type("Made", (Attack,), fields))()


MODEL, RELEASE = attack("on-model", strong=True), attack("on-table", "release")


def shifted(shift, rng, rounds=ROUNDS):
    return [Scores(rng.normal(size=len(members)) + shift * members) for members in rounds.members]


def best_advantage(shift):
    return 2 * ndtr(shift / 2) - 1


def run(scores, table=TABLE, rounds=ROUNDS, metrics=(), **settings):
    defaults = {"guarantee": Guarantee(), "publishes": False, "share": None, "dp_cells": 1, "most_exposed": 0}
    return assess(table, rounds, scores, metrics=resolve("metrics", metrics), **defaults | settings)


def dp(epsilon, delta=0.0, neighbours="replace", **rest):
    return Guarantee(kind="dp", epsilon=epsilon, delta=delta, neighbours=neighbours, **rest)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_choosing_among_many_useless_attacks_inflates_nothing(rng):
    attacks = [attack(f"noise-{number}") for number in range(10)]
    found = [run({one: shifted(0, rng) for one in attacks}) for _ in range(20)]
    assert abs(np.mean([one.draws["risk"].value for one in found])) < 0.012
    assert sum(one.risk.low > 0 for one in found) <= 1
    assert all(0 <= one.risk.low <= one.risk.value < one.risk.high for one in found)


def test_risk_never_passes_the_best_attack_and_keeps_its_interval(rng):
    for _ in range(15):
        found = run({attack(f"equal-{number}"): shifted(0.5, rng) for number in range(3)}, metrics="advantage")
        mixed = found.draws["risk"].estimate()
        assert found.risk.value <= found.attacks[found.risk.attack]["advantage"].value + 1e-6
        assert found.risk.value - found.risk.low == pytest.approx(mixed.value - mixed.low)


@pytest.mark.parametrize("shift", [0.15, 1.0])
def test_the_interval_covers_the_best_attack_at_its_best_threshold(rng, shift):
    decoys = [attack(f"noise-{number}") for number in range(4)]
    risks = [run({MODEL: shifted(shift, rng)} | {one: shifted(0, rng) for one in decoys}).risk for _ in range(20)]
    assert all(risk.high >= best_advantage(shift) for risk in risks)
    assert sum(risk.low > best_advantage(shift) for risk in risks) <= 1
    assert np.mean([risk.value for risk in risks]) == pytest.approx(best_advantage(shift) - 0.015, abs=0.03)


def test_one_round_gets_intervals_that_cover_chance(rng):
    rounds = Rounds(ROUNDS.members[:1], ROUNDS.pairs[:1], ROUNDS.clusters, 0)
    found = [run({MODEL: shifted(0, rng, rounds)}, rounds=rounds, metrics="advantage") for _ in range(150)]
    figures = [one.attacks["on-model"]["advantage"] for one in found]
    assert np.mean([figure.low <= 0 <= figure.high for figure in figures]) >= 0.91


def test_members_that_score_lower_are_a_leak_too(rng):
    assert run({MODEL: shifted(-1, rng)}).risk.value == pytest.approx(best_advantage(1), abs=0.06)


def test_scores_may_change_scale_from_round_to_round(rng):
    scores = [Scores(part.values * 10**index + index) for index, part in enumerate(shifted(2, rng))]
    assert run({MODEL: scores}).risk.value == pytest.approx(best_advantage(2), abs=0.05)


def test_risk_is_the_higher_side_unless_only_the_model_is_shared(rng):
    scores = {MODEL: shifted(0.5, rng), RELEASE: shifted(2, rng)}
    both, model = run(scores, publishes=True), run(scores, publishes=True, share="model")
    assert (both.risk, both.risk.attack) == (both.table_risk, "on-table")
    assert model.risk == model.model_risk
    assert (both.model_exposure.strong, both.table_exposure.strong) == (True, False)


def test_what_was_not_attacked_is_unknown(rng):
    assert run({}).risk is None
    assert run({MODEL: shifted(1, rng)}, publishes=True).risk is None
    assert run({MODEL: shifted(1, rng)}, publishes=True, share="model").risk is not None
    assert run({RELEASE: shifted(1, rng)}, publishes=True, share="model").risk is None
    guessed = [Scores(1.0 * members, 1.0 * members) for members in ROUNDS.members]
    found = run({attack("guess", goal="attribute", strong=True): guessed})
    assert (found.risk, found.model_exposure.strong, found.model_exposure.inference.value) == (None, False, 1)


def test_the_few_who_are_exposed_show_beside_the_average(rng):
    exposed = np.arange(400) < 40
    scores = {MODEL: shifted(0.6, rng), attack("tail"): shifted(9 * exposed, rng)}
    found = run(scores, most_exposed=10)
    assert found.risk.attack == "on-model"
    tail = found.model_exposure.tpr_at_1pct_fpr
    assert (tail.attack, tail.value) == ("tail", pytest.approx(0.11, abs=0.02))
    assert len(found.model_exposure.most_exposed) == 10
    assert exposed[list(found.model_exposure.most_exposed)].sum() >= 8
    curve = found.roc["tail"]
    assert np.interp(0.01, curve.fpr, curve.tpr) == pytest.approx(tail.value, abs=0.01)


def test_duplicates_do_not_hide_the_risk_of_unique_rows(rng):
    table = TABLE.take(np.r_[np.arange(100), np.repeat(np.arange(100, 130), 10)])
    rounds = make_rounds(table, repeats=8, train_fraction=0.5, seed=0)
    found = run({MODEL: shifted(9 * (np.arange(400) < 100), rng, rounds)}, table, rounds)
    assert found.risk.value < 0.35
    assert found.model_exposure.unique_rows.value > 0.9


def test_a_false_epsilon_is_flagged_and_a_true_one_is_not(rng):
    def answers(epsilon):
        keep = 1 / (1 + np.exp(-epsilon / 2))
        return {MODEL: [Scores(1.0 * (members == (rng.random(400) < keep))) for members in ROUNDS.members]}

    assert sum(run(answers(1), guarantee=dp(1)).dp_check.violated for _ in range(30)) <= 1
    assert run(answers(2), guarantee=dp(1)).dp_check.violated
    assert not run(answers(2), guarantee=dp(1, neighbours="add-remove")).dp_check.violated


def test_repeating_a_round_adds_no_evidence_on_epsilon(rng):
    once = Rounds(ROUNDS.members[:1], np.arange(1), ROUNDS.clusters, 0)
    again = Rounds(ROUNDS.members[[0] * 8], np.arange(8), ROUNDS.clusters, 0)
    scores = shifted(1, rng, once)
    single, repeated = (run({MODEL: scores * len(r)}, rounds=r, guarantee=dp(1)).dp_check for r in (once, again))
    assert 0 < repeated.epsilon_lower_bound <= single.epsilon_lower_bound


def test_more_cells_lower_the_bound_but_delta_does_not_void_it(rng):
    scores = {MODEL: shifted(4, rng)}
    few, many = (run(scores, guarantee=dp(0.1, 1e-5), dp_cells=n, metrics="epsilon-lower-bound") for n in (1, 40))
    assert 0.1 < many.dp_check.epsilon_lower_bound < few.dp_check.epsilon_lower_bound
    assert 0 < few.attacks["on-model"]["epsilon-lower-bound"].value <= few.dp_check.epsilon_lower_bound


def test_the_ceiling_follows_the_neighbours_the_caveats_and_the_groups():
    assert run({}, guarantee=dp(1, 0.01)).dp_check.advantage_ceiling == pytest.approx((np.e - 1 + 0.02) / (np.e + 1))
    assert run({}, guarantee=dp(1, neighbours="add-remove")).dp_check.epsilon_claimed == 2
    assert run({}, guarantee=dp(1000, 1e-5, "add-remove")).dp_check.advantage_ceiling == 1
    for caveat in ("labels-unprotected", "epsilon-per-value"):
        assert run({}, guarantee=dp(1, caveats=(caveat,))).dp_check is None
    grouped = make_rounds(TABLE, repeats=2, train_fraction=0.5, seed=0, groups=np.arange(400) // 4)
    assert run({}, rounds=grouped, guarantee=dp(0.25)).dp_check.advantage_ceiling == pytest.approx(np.tanh(0.5))


@pytest.mark.parametrize(("fraction", "size"), [(0.5, 1), (0.9, 1), (0.1, 1), (0.5, 10)])
def test_chance_matches_are_called_copies_no_more_often_than_the_level(rng, fraction, size):
    groups = np.arange(400) // size
    rounds = make_rounds(TABLE, repeats=1, train_fraction=fraction, seed=0, groups=groups)
    gaps = np.maximum(rng.uniform(-0.1, 3, (400, 1, 400)), 0)[..., groups]
    assert np.mean([find_copies(one, rounds, TABLE).significant for one in gaps]) <= LEVEL


def test_a_few_rows_that_are_copied_in_every_round_are_found(rng):
    gaps = np.where(ROUNDS.members & (np.arange(400) < 4), 0.02, np.inf)
    scores = [replace(part, gaps=gap) for part, gap in zip(shifted(0, rng), gaps, strict=True)]
    exposure = run({RELEASE: scores}, publishes=True).table_exposure
    assert (exposure.copies_rows, exposure.copied_rows) == (True, 2)
    assert run({RELEASE: shifted(0, rng)}, publishes=True).table_exposure.copies_rows is None


VISITS = make_rounds(TABLE, repeats=8, train_fraction=0.5, seed=0, groups=np.arange(400) // 4)


def test_risk_is_for_a_person_whose_rows_add_up(rng):
    found = run({MODEL: shifted(0.5, rng, VISITS)}, rounds=VISITS)
    assert found.risk.value == pytest.approx(best_advantage(0.5 * 4**0.5), abs=0.08)


def test_one_exposed_row_exposes_its_person(rng):
    found = run({MODEL: shifted(9 * (np.arange(400) % 4 == 2), rng, VISITS)}, rounds=VISITS, most_exposed=3)
    assert found.risk.value > 0.97
    assert [row % 4 for row in found.model_exposure.most_exposed] == [0, 0, 0]


def test_pooling_inflates_nothing(rng):
    assert (
        abs(np.mean([run({MODEL: shifted(0, rng, VISITS)}, rounds=VISITS).draws["risk"].value for _ in range(12)]))
        < 0.025
    )


def test_an_epsilon_for_a_person_is_held_to_that(rng):
    scores = {MODEL: shifted(2, rng, VISITS)}
    for_rows, for_people = (
        run(scores, rounds=VISITS, guarantee=dp(1, unit=unit)).dp_check for unit in ("row", "person")
    )
    assert (for_rows.violated, for_people.violated) == (False, True)
    assert for_people.advantage_ceiling == pytest.approx(np.tanh(0.5))


def test_where_few_rows_are_possible_only_a_copy_is_called_copying(rng):
    equal = rng.zipf(1.3, 400) % 500
    table = example_table(500).take(equal)
    rounds = make_rounds(table, repeats=8, train_fraction=0.5, seed=0)

    def exposure(released):
        gaps = [np.where(np.isin(equal, released(equal[members])), 0, np.inf) for members in rounds.members]
        scores = [Scores(1.0 * (gap == 0), gaps=gap) for gap in gaps]
        return run({RELEASE: scores}, table, rounds, publishes=True).table_exposure

    faithful = exposure(lambda rows: np.r_[rng.choice(rows, 50), rng.zipf(1.3, 150) % 500])
    assert faithful.copies_p_value < LEVEL
    assert (faithful.copies_rows, faithful.matches_expected) == (False, True)
    assert exposure(lambda rows: rows).copies_rows
    assert exposure(lambda rows: np.r_[rows, rng.zipf(1.3, 150) % 500]).copies_rows
