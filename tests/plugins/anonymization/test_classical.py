"""Suppression, microaggregation, PRAM, swapping and capping, each checked on the written file with pandas alone."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import PettkError, read_table
from pettk_plugins.anonymization.masking import Pram
from pettk_plugins.anonymization.microaggregate import Microaggregate
from pettk_plugins.anonymization.suppress import Suppress

KEYS = ["age", "income", "sex", "town"]


def people(rows=600, seed=0):
    """`mark` is released as it is, so it tells which real row a released one is."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 60, rows)
    columns = {
        "age": age,
        "income": (20_000 + 500 * age + rng.uniform(-8000, 8000, rows)).round(2),
        "sex": rng.choice(["f", "m"], rows),
        "town": rng.choice(["Ayr", "Bath", "Cork", "Diss"], rows, p=[0.6, 0.25, 0.1, 0.05]),
        "ill": rng.choice(["no", "flu", "gout"], rows),
    }
    return pd.DataFrame(columns).assign(mark=np.arange(rows) + 0.5)


@pytest.fixture
def written(tmp_path):
    def write(real, pet, keys=KEYS, **options):
        pettk.protect(real, pet=pet, out=tmp_path / "out.csv", overwrite=True, quasi_identifiers=keys, **options)
        return pd.read_csv(tmp_path / "out.csv").sort_values("mark", ignore_index=True)

    return write


def test_suppression_only_blanks_key_cells_and_leaves_k_identical_rows(written):
    real, keys = people(), ["age", "sex", "town"]
    made = written(real, "anonymize:suppress k=4", keys)
    assert made.groupby(keys).size().min() >= 4
    blank = made[keys] == "*"
    assert (blank | (made[keys].astype(str) == real[keys].astype(str))).all(axis=None)
    assert made.drop(columns=keys).equals(real.drop(columns=keys))
    unsafe = real.groupby(keys)["mark"].transform("size") < 4
    # Each such row needs one blank at least.
    assert unsafe.sum() <= blank.to_numpy().sum() <= 1.15 * unsafe.sum()


def test_one_odd_row_costs_k_cells_and_no_more(written):
    real = people(60).assign(sex="f", town=["Ayr"] * 30 + ["Bath"] * 30)
    real.loc[[0, *range(30, 60)], "sex"] = "m"
    assert (written(real, "anonymize:suppress k=5", ["sex", "town"]) == "*").to_numpy().sum() == 5


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), k=st.integers(2, 9), l=st.sampled_from([None, 2]), t=st.sampled_from([None, 0.3]))
def test_any_table_reaches_k_l_and_t(reached, seed, k, l, t):
    rng = np.random.default_rng(seed)
    real = people(int(rng.integers(20, 120)), seed)
    real.loc[rng.random(len(real)) < 0.2, "age"] = np.nan
    table = read_table(real, target="ill", quasi_identifiers=KEYS)
    found = reached(Suppress(k=k, l=l, t=t).release(table, rng).table)
    assert (found[0] >= k, found[1] >= (l or 1), found[2] <= (t or 1)) == (True, True, True)
    assert reached(Microaggregate(k=k).release(table, rng).table)[0] >= k


@pytest.mark.parametrize("pet", ["anonymize:suppress", "anonymize:microaggregate"])
def test_k_counts_people(written, pet):
    real = people(100).loc[np.arange(600) // 6].reset_index(names="who").assign(mark=np.arange(600) + 0.5)
    made = written(real, pet, group="who")
    assert made.assign(who=real["who"]).groupby(KEYS)["who"].nunique().min() >= 5


def test_microaggregation_gives_each_group_its_mean_and_keeps_the_totals(written):
    real = people()
    made = written(real, "anonymize:microaggregate k=5", ["age", "income"])
    groups = real.groupby([made["age"], made["income"]])
    assert set(groups.size()) <= set(range(5, 10))
    assert np.allclose(groups["income"].transform("mean"), made["income"], atol=0.01, rtol=0)
    assert abs(made["age"].sum() - real["age"].sum()) <= 5
    assert made["income"].std() > 0.98 * real["income"].std()
    assert made[["sex", "town", "ill"]].equals(real[["sex", "town", "ill"]])


def test_mdav_finds_clusters_in_one_block_and_in_several():
    for clusters in (40, 1280):
        rng = np.random.default_rng(0)
        centres = np.repeat(np.arange(clusters) * 100.0, 5)
        table = read_table(pd.DataFrame({"height": rng.permutation(centres + rng.random(len(centres)))}))
        assert np.abs(Microaggregate(k=5).release(table, rng).table.values - table.values).max() < 1


def test_pram_changes_its_share_of_cells_and_keeps_the_expected_counts(written):
    real = people(3000)
    made = written(real, "anonymize:pram share=0.5")
    shares = real["town"].value_counts(normalize=True)
    assert (made["town"] != real["town"]).mean() == pytest.approx(0.5 * (1 - (shares**2).sum()), abs=0.05)
    assert made[["age", "income", "ill"]].equals(real[["age", "income", "ill"]])
    table, rng = read_table(real, quasi_identifiers=["town"]), np.random.default_rng(0)
    counts = [
        np.bincount(one.values[:, 3].astype(int)) for one in (Pram().release(table, rng).table for _ in range(200))
    ]
    assert np.allclose(np.mean(counts, axis=0), real["town"].value_counts().sort_index(), atol=4)


def test_pram_gives_all_of_a_persons_rows_the_same_draw(written):
    real = people(100).loc[np.arange(600) // 6].reset_index(names="who").assign(mark=np.arange(600) + 0.5)
    assert written(real, "anonymize:pram share=1", group="who").groupby(real["who"])["town"].nunique().max() == 1


def test_swapping_keeps_every_value_and_moves_none_past_the_window(written):
    real = people()
    real.loc[:19, "income"] = np.nan
    made = written(real, "anonymize:swap window=0.05")
    for name in ("age", "income"):
        assert np.array_equal(np.sort(made[name]), np.sort(real[name]), equal_nan=True)
    moved = (made["income"].rank() - real["income"].rank()).abs()
    assert (moved.max() <= 0.05 * 580, moved.mean() > 10, (moved == 0).sum() < 10) == (True, True, True)
    assert made["income"].isna().equals(real["income"].isna())
    assert made[["sex", "town"]].equals(real[["sex", "town"]])


def test_capping_pools_each_tail_at_a_round_limit_that_the_side_file_states(written, tmp_path):
    real = people().assign(mark=np.arange(600) + 0.5)
    made = written(real, "anonymize:pram", steps="cap column=income share=0.05")
    limits = json.loads((tmp_path / "out.csv.json").read_text())["capped"]["income"]
    assert made["income"].equals(real["income"].clip(limits["low"], limits["high"]))
    assert all(30 <= (made["income"] == end).sum() <= 60 and end % 1000 == 0 for end in limits.values())
    assert written(real, "anonymize:pram", steps="cap column=age high=55")["age"].equals(real["age"].clip(upper=55))


def test_capping_keeps_a_flag_and_a_count_apart_from_their_zeros():
    real = people().assign(flag=np.arange(600) < 8, visits=np.maximum(np.arange(600) - 590, 0)).astype({"flag": int})
    made = pettk.protect(real, pet="anonymize:pram", quasi_identifiers="town", steps="cap").to_frame()
    assert (made["flag"].sum(), (made["visits"] > 0).sum(), made["visits"].max() < 9) == (8, 9, True)


@pytest.mark.parametrize("pet", ["anonymize:pram", "anonymize:swap", "anonymize:pseudonymize", "anonymize:safe-harbor"])
def test_a_real_row_gets_no_diagnosis_that_is_not_its_own(written, pet):
    real = people()
    real.loc[0, "ill"] = None
    assert written(real, pet, sensitive="ill")["ill"].fillna("").equals(real["ill"].fillna(""))


@pytest.mark.parametrize(
    ("pet", "options", "message"),
    [
        ("anonymize:suppress k=601", {}, "k=601 cannot be met by 600 rows"),
        ("anonymize:microaggregate k=601", {}, "k=601 cannot be met by 600 rows"),
        ("anonymize:microaggregate", {"quasi_identifiers": "sex,town"}, "works on numbers, and no quasi-identifier"),
        ("anonymize:swap", {"quasi_identifiers": "sex,town"}, "works on numbers, and no quasi-identifier"),
        ("anonymize:pram", {"quasi_identifiers": "age"}, "works on categories, and no quasi-identifier"),
        ("anonymize:pram", {"steps": "cap column=town"}, "cap works on numbers, and column 'town' holds none"),
        ("anonymize:pram", {"steps": "cap high=3"}, "limits for one column"),
        ("input:laplace", {"steps": "cap"}, "--step cap does not apply"),
    ],
)
def test_bad_input_is_refused(pet, options, message):
    with pytest.raises(PettkError, match=message):
        pettk.protect(people(), pet=pet, **options)
