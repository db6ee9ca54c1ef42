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
