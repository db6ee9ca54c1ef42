"""Uniqueness, the matches in a population, and the attacker who knows only the quasi-identifiers."""

import json

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import InputError, Release, read_table
from pettk_plugins.anonymization.masking import Swap
from pettk_plugins.anonymization.suppress import Suppress
from pettk_plugins.reidentification.linkage import Reidentified, SensitiveGained, SensitiveGuessed

KEYS = ["age", "sex", "job", "town"]


def population(rows, seed=0):
    rng = np.random.default_rng(seed)
    age, sex = rng.triangular(18, 30, 90, rows).astype(int), rng.integers(2, size=rows)
    columns = {
        "age": age,
        "sex": np.array(["f", "m"])[sex],
        "job": [f"job {chr(97 + code)}" for code in (rng.geometric(0.3, rows) + age // 15 + 3 * sex) % 16],
        "town": [f"town {chr(97 + code)}" for code in rng.geometric(0.25, rows) % 12],
        "pulse": rng.normal(70, 9, rows).round(2),
    }
    return pd.DataFrame(columns).assign(ill=np.where(rng.random(rows) < age / 100, "yes", "no"))


def sharing(rows, keys):
    return rows.groupby(keys)["pulse"].transform("size")


def test_unique_rows_and_what_each_column_adds(cli, tmp_path):
    (rows := population(1500)).to_csv(tmp_path / "t.csv", index=False)
    words = ["inspect", tmp_path / "t.csv", "--quasi-identifiers", ",".join(KEYS)]
    found = json.loads(cli(*words, "--format", "json")[1])["reidentification"]
    assert found["unique_rows"] == found["expected"] == (sharing(rows, KEYS) == 1).sum()
    assert found["rows_under_k"] == (sharing(rows, KEYS) < 5).sum()
    assert found["by_column"] == {name: (sharing(rows, [*{*KEYS} - {name}]) == 1).sum() for name in KEYS}
    assert f"{found['unique_rows']:,} are unique" in cli(*words)[1]
    assert pettk.inspect(rows).reidentification is None
    audit = pettk.audit(rows[:700], rows[700:], rows[:700], quasi_identifiers=KEYS, attacks="nearest-record")
    assert audit.to_dict()["reidentification"]["unique_rows"] == (sharing(rows[:700], KEYS) == 1).sum()


@pytest.mark.parametrize("shares", [(0.1, 0.1), (0.03, 0.03), (0.04, 0.2)], ids=str)
def test_the_expected_matches_are_those_in_the_population(shares):
    everyone = population(round(3000 / min(shares)))
    chance = everyone["sex"].map(dict(zip("fm", shares, strict=True)))
    sample = everyone.assign(weight=1 / chance)[np.random.default_rng(1).random(len(everyone)) < chance]
    found = pettk.inspect(sample, quasi_identifiers=KEYS, weight="weight").reidentification
    for keys, expected in ((KEYS, found.expected), (["age", "job", "town"], found.by_column["sex"])):
        truth = (1 / sharing(everyone, keys))[sample.index][sharing(sample, keys) == 1].sum()
        assert expected == pytest.approx(truth, rel=0.2)


def test_a_census_has_no_one_else_to_be_mistaken_for():
    found = pettk.inspect(population(500).assign(w=1), quasi_identifiers=KEYS, weight="w").reidentification
    assert found.expected == found.unique_rows


def test_a_household_is_found_through_any_of_its_rows():
    rows = population(900).assign(home=np.arange(900) // 3)
    alone = rows.groupby(["age", "town"])["home"].transform("nunique") == 1
    found = pettk.inspect(rows, quasi_identifiers="age,town", group="home").reidentification
    assert (found.unique_rows, found.people, found.unique_people) == (alone.sum(), 300, rows["home"][alone].nunique())
    weighted = pettk.inspect(rows.assign(w=10), quasi_identifiers="age,town", group="home", weight="w")
    assert 0.8 < weighted.reidentification.expected_people / weighted.reidentification.expected < 1


def test_the_weaker_attacker_finds_what_counting_says():
    rows, rng = population(400), np.random.default_rng(0)
    table = read_table(rows, target="ill", quasi_identifiers=KEYS)
    same = Release(table, np.arange(400))
    assert Reidentified().measure(table, same, rng) == pytest.approx((1 / sharing(rows, KEYS)).mean())
    assert SensitiveGuessed().measure(table, same, rng) > (sharing(rows, KEYS) == 1).mean()
    assert SensitiveGained().measure(table, same, rng) > 0.3
    assert 0.05 < Reidentified().measure(table, Suppress(k=5).release(table, rng), rng) <= 1 / 5
    assert Reidentified().measure(table, Release(table, rng.permutation(400)), rng) < 0.05


def test_it_does_as_well_as_the_nearest_row_where_numbers_were_moved():
    rng = np.random.default_rng(0)
    table = read_table(pd.DataFrame(rng.lognormal(size=(400, 3)), columns=[*"abc"]), quasi_identifiers="a,b,c")
    release = Swap(window=0.1).release(table, rng)
    real, shown = (one.values.argsort(axis=0).argsort(axis=0) for one in (table, release.table))
    nearest = (np.abs(real[:, None] - shown).sum(axis=2).argmin(axis=1) == np.arange(400)).mean()
    assert Reidentified().measure(table, release, rng) > 0.9 * nearest > 0.2


def test_the_weaker_attacker_decides_only_by_name_and_its_assumption_goes_with_the_evidence(tmp_path):
    rows, roles = population(800), {"target": "ill", "quasi_identifiers": "age,sex,town"}
    run = {"pets": ["anonymize:suppress k=2,20", "anonymize:pram"], "models": "naive-bayes", "repeats": 8, "jobs": 1}
    strong = pettk.evaluate(rows, share="table", **roles, **run)
    weak = pettk.evaluate(rows, attacker="quasi-identifiers", **roles, **run)
    assert strong.recommendation.cell is None
    assert [cell.risk for cell in strong.cells] == [cell.risk for cell in weak.cells]
    assert [cell.linkage for cell in strong.cells] == [cell.linkage for cell in weak.cells]
    chosen = weak.cells[weak.recommendation.cell]
    assert (chosen.pet_params["k"], chosen.risk.value > 0.8, "reidentified" in chosen.utility) == (20, True, False)
    assert weak.recommendation.rules[1][0] == "linkage"
    assert "its reidentified" in weak.recommendation.objections(1)[0]
    assumption = "knows more of a person than"
    for name, results in (("strong", strong), ("weak", weak)):
        results.save(tmp_path / name)
        page = (tmp_path / name / "report.html").read_text(encoding="utf-8").partition("Name and signature")[0]
        assert ("picks their row" in page, assumption in page) == (True, results is weak)
    given = {"pet": "anonymize:suppress k=20", **roles}
    assert assumption in str(pettk.protect(rows, evidence=tmp_path / "weak/results.json", **given).warnings)
    with pytest.raises(InputError, match="is ruled out"):
        pettk.protect(rows, evidence=tmp_path / "strong/results.json", **given)
    with pytest.raises(InputError, match="quasi-identifiers, its reidentified"):
        pettk.protect(rows, evidence=tmp_path / "weak/results.json", **given | {"pet": "anonymize:suppress k=2"})


def test_the_weaker_attacker_needs_named_columns_and_a_table():
    for options in ({}, {"quasi_identifiers": "age", "share": "model"}):
        with pytest.raises(InputError, match="name them, and leave out --share model"):
            pettk.evaluate(population(100), target="ill", attacker="quasi-identifiers", **options)
    with pytest.raises(InputError, match="a search goes by the strongest attacker"):
        pettk.search(population(100), quasi_identifiers="age", attacker="quasi-identifiers")
