import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pettk

STORED = Path(__file__).parent / "stored" / "schema-format-1.toml"


def test_format_1_opens(read, people):
    loaded = read(people.to_csv(index=False, sep=";", decimal=","), target=None, schema=STORED)
    table = loaded.table
    age, weight, admitted, city, smoker = table.columns
    assert table.declared
    assert (age.bounds, age.bands, age.nullable) == ((0, 120), ((30, 50, 70), (50,)), False)
    assert (weight.bounds, admitted.bounds) == ((20, 250.5), (18262, 21914))
    assert (city.categories[3], city.hierarchy["Lyon"]) == ("Oslo", ("Europe",))
    assert (smoker.categories, smoker.nullable) == (("False", "True"), True)
    assert (table.classes, table.identifying, table.sensitive) == (("yes", "no"), ("age", "city"), "smoker")
    assert [table.classes[label] for label in table.labels] == people.y.tolist()
    assert table.take(table.labels == 0).narrowed().columns == table.columns
    assert len(set(table.people)) == 120


def test_a_written_schema_declares_nothing_until_it_is_edited(read, assert_same, people, tmp_path):
    people = people.rename(columns={"city": 'the "city".\x1b 城'})
    path = tmp_path / "s.toml"
    pettk.inspect(people, target="y").write_schema(path)
    assert_same(read(people, target=None, schema=path).table, read(people).table)
    assert not any(column.declared for column in read(people, schema=path).table.columns)
    path.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", path.read_text("utf-8")), "utf-8")
    table = read(people, schema=path).table
    assert table.declared
    np.testing.assert_array_equal(table.values, read(people).table.values)


def test_proposed_domains_are_round_and_show_no_few_people(read, tmp_path):
    rng, rows = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 85, rows),
            "pay": rng.lognormal(10.5, 0.4, rows).round(),
            "change": rng.normal(0, 0.002, rows),
            "flag": rng.integers(2, size=rows),
            "seen": pd.Timestamp("2021-03-17") + pd.to_timedelta(rng.integers(500, size=rows), "D"),
            "job": rng.choice(["nurse", "clerk"], rows).astype(object),
            "y": rng.choice(["no", "yes"], rows).astype(object),
        }
    )
    frame.loc[:1, ["pay", "seen", "job", "y"]] = 9_876_543, pd.Timestamp("1931-05-06"), "astronaut", "transplant"
    text = pettk.inspect(frame, target="y").to_schema()
    assert not re.search("astronaut|transplant|193", text)
    (tmp_path / "s.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    table = read(frame, schema=tmp_path / "s.toml").table
    assert (table.declared, len(table), table.classes) == (True, rows - 2, ("no", "yes"))
    bounds = [column.bounds for column in table.columns[:5]]
    assert bounds == [(10, 90), (0, 100_000), (-0.006, 0.006), (0, 1), (18659, 19236)]


def test_cuts_of_bins_are_round_and_nobodys_value(read):
    pay = np.random.default_rng(0).lognormal(10.5, 0.4, 900).round()
    loaded = read(pd.DataFrame({"x": np.arange(900) % 7, "y": pay}), bins=3)
    assert all(cut % 500 == 0 and cut not in pay for cut in loaded.cuts)
    assert all(abs(count - 300) <= 30 for count in loaded.summary.classes.values())
    mostly_zero = pd.DataFrame({"x": np.arange(900) % 7, "y": np.r_[9_876_543, np.zeros(899)]})
    with pytest.raises(pettk.InputError, match="finds no cut"):
        read(mostly_zero, bins=2)


def test_a_schema_stores_classes_and_no_group_and_flags_override_them(read, people, tmp_path):
    pettk.inspect(people, target="y", classes="yes,no,maybe", no_group=True).write_schema(path := tmp_path / "s.toml")
    loaded = read(people, schema=path)
    assert (loaded.table.classes, loaded.options.no_group) == (("yes", "no", "maybe"), True)
    assert read(people, schema=path, group="patient_id").table.people is not None


@pytest.mark.parametrize("lines", ['f = ["a", "b"]\nm = ["a"]', 'f = ["a", ""]\nm = ["a", "b"]', 'f = ["a"]'])
def test_a_gap_in_a_hierarchy_is_named(read, lines, tmp_path):
    (tmp_path / "s.toml").write_text(f"[columns.sex.hierarchy]\n{lines}")
    with pytest.raises(pettk.InputError, match="has a gap"):
        read("sex,y\n" + "f,0\nm,1\n" * 9, schema=tmp_path / "s.toml")


def test_a_declared_schema_survives_being_written_again(read, assert_same, people, tmp_path):
    pettk.inspect(people, schema=STORED).write_schema(tmp_path / "s.toml")
    assert_same(read(people, schema=tmp_path / "s.toml").table, read(people, schema=STORED).table)


def test_declared_categories_keep_na_and_letter_case(column, tmp_path):
    (tmp_path / "s.toml").write_text("[columns.x]\ncategories = ['Aa', 'aa', 'NA']")
    assert column(["Aa", "aa", "NA"] * 9, schema=tmp_path / "s.toml")[1:] == (["Aa", "aa", "NA"] * 9, "")


def test_values_outside_declared_bounds_are_counted(read, people, tmp_path):
    (tmp_path / "s.toml").write_text("[columns.age]\nbounds = [0, 50]")
    assert f"{(people.age > 50).sum()} values outside" in read(people, schema=tmp_path / "s.toml").summary.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "upgrade pettk"),
        ("target = ", "not TOML"),
        ("sensitiv = 'age'", "did you mean 'sensitive'"),
        ("columns = 3", "section"),
        ("[columns.agee]", "did you mean 'age'"),
        ("[columns.age]\nbound = [0, 1]", "did you mean 'bounds'"),
        ("[columns.age]\nkind = 'number'", "did you mean 'numeric'"),
        ("[columns.age]\nbounds = [9, 1]", "lowest, highest"),
        ("[columns.age]\nbounds = [0, inf]", "finite"),
        ("[columns.age]\nbands = [[50, 30]]", "rising"),
        ("[columns.weight]\nbounds = [0, 300]", "nullable = true"),
        ("[columns.city]\nkind = 'numeric'", "holds no number"),
        ("[columns.city]\ncategories = ['Lyon']", "outside the schema's categories"),
        ("[columns.city]\nhierarchy.Lyon = ['Europe']", "lacks 'São Paulo'"),
    ],
)
def test_a_bad_schema_is_named(read, people, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(pettk.InputError, match=message):
        read(people, schema=tmp_path / "s.toml")


def test_inspect(cli, people, tmp_path):
    path, schema = tmp_path / "p.csv", tmp_path / "p.toml"
    people.rename(columns={"age": "[red]age\x1b"}).to_csv(path, index=False)
    status, out, _ = cli("inspect", path, "--write-schema", schema)
    assert status == 0
    assert all(part in out for part in (r"[red]age\x1b", "10.0%", "00501", "identifier"))
    assert cli("inspect", path, "--write-schema", schema)[0] == 2
    found = json.loads(cli("inspect", path, "--target", "y", "--format", "json")[1])
    assert (found["format"], found["data"]["rows"], found["data"]["dropped"]["name"]) == (1, 120, "identifier")
    assert found["features"]["admitted"]["range"] == [str(people.admitted.min()), str(people.admitted.max())]
    assert "did you mean 'p.csv'" in cli("inspect", tmp_path / "pp.csv")[2]
