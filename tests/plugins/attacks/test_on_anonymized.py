"""Attacks on what the anonymisers really release."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import Intervals, Sets
from pettk.testing.tables import example_table

TABLE = example_table(600, missing=0)
MEMBERS = np.arange(600) % 2 == 0
TRAIN = TABLE.take(MEMBERS)


@pytest.mark.parametrize("spec", ["marginals", "reconstruction", "refit", "density"])
def test_a_round_gives_the_same_signals_however_many_columns_it_hides(score, spec):
    everything = np.ones(300, dtype=bool)
    stars = [
        (c.name, Intervals(np.full(300, -np.inf), np.full(300, np.inf), everything))
        if c.numeric
        else (c.name, Sets(np.ones((300, len(c.categories)), dtype=bool), everything))
        for c in TABLE.columns
    ]
    releases = [TRAIN.generalize(dict(stars[shown:])) for shown in range(1, 6)]
    assert len({score(spec, TABLE, MEMBERS, release=release).signals.shape for release in releases}) == 1


def test_a_wide_table_whose_rounds_keep_different_columns_is_attacked(rng):
    rows = pd.DataFrame(1 * (rng.random((164, 135)) < 0.5)).add_prefix("x").assign(y=np.arange(164) % 2)
    options = {"attacks": ["marginals"], "metrics": ["accuracy"], "models": ["majority"], "share": "table", "jobs": 1}
    cell = pettk.evaluate(rows, target="y", pets=["anonymize:generalize k=20"], **options).cells[1]
    assert 2 < cell.details["groups"] < 4
    assert "marginals" in cell.attacks


def test_ends_that_were_moved_out_to_cuts_still_point_to_their_members(score):
    # Two rows lie in each stretch between two cuts, and the other box shows where the cuts are.
    values = np.c_[np.tile(np.arange(10) + 0.5, 2), np.arange(20) // 10]
    table = replace(TABLE.select(["score", "smoker"]), values=values, labels=np.zeros(20, dtype=int))
    members = np.isin(np.arange(20), [0, 9, 12, 17])
    cells = Intervals(np.array([0.0, 0, 2, 2]), np.array([10.0, 10, 8, 8]), np.zeros(4, dtype=bool))
    chances = score("exact-match", table, members, release=table.take(members).generalize({"score": cells})).values
    assert chances[:10] == pytest.approx([0.5, 0.5, 0, 0, 0, 0, 0, 0, 0.5, 0.5], abs=0.1)


def test_a_member_is_found_though_its_outlier_was_pulled_in_or_its_gap_filled(score):
    real, released = TABLE.values.copy(), TRAIN.values.copy()
    real[0, 1], released[0, 1] = 1e7, released[:, 1].max()
    real[2, 4], released[1, 4] = np.nan, np.bincount(real[:, 4].astype(int)).argmax()
    found = score("exact-match", replace(TABLE, values=real), MEMBERS, release=replace(TRAIN, values=released))
    assert np.array_equal(found.gaps == 0, MEMBERS)


def risk_of(rows, pet, attack, **options):
    quick = {"attacks": [attack], "metrics": ["column-shapes", "advantage"], "jobs": 1}
    return pettk.evaluate(rows, pets=[pet], **quick, **options).cells[1].risk.value


def amounts(rng, rows=400):
    return pd.DataFrame(rng.normal(50, 10, (rows, 16)).round(2)).add_prefix("x")


def test_the_means_of_small_groups_are_solved_for_their_members(rng):
    rows = amounts(rng).assign(ward=rng.choice([*"abc"], 400))
    rows.loc[rng.random(400) < 0.1, "x0"] = np.nan
    assert risk_of(rows, "anonymize:microaggregate k=5", "reconstruction") > 0.7


def test_group_means_give_away_their_own_members_and_nobody_else(rng):
    rows = amounts(rng, 600).assign(ward=rng.choice([*"abc"], 600))
    known = [f"x{j}" for j in range(16)]
    own, unrelated = (
        pettk.protect(part, pet="anonymize:microaggregate k=3", quasi_identifiers=known).to_frame()
        for part in (rows[:200], rows[400:])
    )
    # The audit is not told which columns were averaged.
    leak, none = (
        pettk.audit(rows[:200], rows[200:400], one, attacks="reconstruction").risk for one in (own, unrelated)
    )
    assert leak.value > 0.8
    assert none.low == 0


def test_a_row_that_fits_a_fuller_released_row_does_not_also_fill_a_blanker_one(score):
    # Two rows fit the exact group of two, so they are its members, and the blank group is left for the other two.
    values = np.array([[1.0, 0], [1, 0], [2, 0], [3, 0], [4, 1], [5, 1], [6, 1], [7, 1]])
    table = replace(TABLE.select(["score", "smoker"]), values=values, labels=np.zeros(8, dtype=int))
    members = np.arange(8) < 6
    low, high = (np.array([1, 1, end, end, end, end]) for end in (-np.inf, np.inf))
    release = table.take(members).generalize({"score": Intervals(low, high, np.isinf(low))})
    chances = score("exact-match", table, members, release=release).values
    assert chances == pytest.approx([1, 1, 1, 1, 0.5, 0.5, 0.5, 0.5], abs=0.06)


def test_redrawn_categories_are_attacked_about_as_well_as_by_one_who_is_told_the_share(rng):
    shares = np.array([0.6, 0.2, 0.1, 0.05, 0.03, 0.02])
    codes = rng.choice(6, (1000, 16), p=shares)
    made = np.where(rng.random((500, 16)) < 0.35, rng.choice(6, (500, 16), p=shares), codes[:500])
    likelihood = (0.65 * (codes[:, None] == made) + 0.35 * shares[made]).prod(axis=2)
    told = (likelihood / likelihood.sum(axis=0)).sum(axis=1)
    train, holdout, release = (pd.DataFrame(np.array([*"abcdef"])[one]) for one in (codes[:500], codes[500:], made))
    found = pettk.audit(*(one.add_prefix("q") for one in (train, holdout, release)), attacks="density")
    assert found.attacks["density"]["attack-auc"].value > (told[:500, None] > told[500:]).mean() - 0.01
