"""Stata, SPSS and SAS files."""

import datetime
import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import pettk
from pettk import InputError
from pettk.data.writing import write_table

WRITE = {
    "t.dta": pyreadstat.write_dta,
    "t.sav": pyreadstat.write_sav,
    "t.xpt": pyreadstat.write_xport,
    "t.sas7bdat": pyreadstat.write_sas7bdat,
}
READ = {"t.dta": pyreadstat.read_dta, "t.sav": pyreadstat.read_sav}


@pytest.fixture
def saved(tmp_path):
    def save(name, columns, **settings):
        frame = pd.DataFrame(columns)
        WRITE[name](frame if "y" in frame else frame.assign(y=np.arange(len(frame)) % 2), tmp_path / name, **settings)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", WRITE)
def test_it_gives_the_same_table_as_its_csv(read, assert_same, people, saved, name):
    people = people.assign(smoker=people.smoker.astype(str))
    coded, settings = people, {}
    if name in READ:
        coded = people.assign(y=people.y.map({"no": 2, "yes": 1}))
        settings = {"variable_value_labels": {"y": {1: "yes", 2: "no", 3: "never given"}}}
    path = saved(name, coded, **settings)
    for loaded in (read(path), read(gzip.compress(path.read_bytes()), f"{name}.gz")):
        assert_same(loaded.table, read(people.to_csv(index=False)).table)
        assert loaded.summary.warnings == ()
    with pytest.raises(InputError, match="--max-rows"):
        read(path, max_rows=119)
    with pytest.raises(InputError, match=name):
        read(path.read_bytes()[:600], name)


def test_a_stata_file_from_another_writer(read, assert_same, people, tmp_path):
    people = people.drop(columns="smoker")
    typed = people.astype({"city": "category", "weight": "float32", "admitted": "datetime64[ns]"})
    typed.to_stata(tmp_path / "t.dta", write_index=False, convert_dates={"admitted": "td"})
    assert_same(read(tmp_path / "t.dta").table, read(people).table)


def test_user_defined_missing_values_are_missing(read, saved):
    labels = {"x": {1: "low", 2: "high", 9: "refused"}}
    ranges = {"x": [9], "pay": [{"lo": -9, "hi": -1}]}
    spss = saved("t.sav", {"x": [1, 2, 9], "pay": [5, -8, 7]}, variable_value_labels=labels, missing_ranges=ranges)
    codes = {"x": ["a"], "pay": ["b"]}
    stata = saved(
        "t.dta", {"x": [1, 2, "a"], "pay": [5, "b", 7]}, variable_value_labels=labels, missing_user_values=codes
    )
    for table in (read(spss).table, read(stata).table):
        assert table.columns[0].categories == ("high", "low")
        np.testing.assert_array_equal(table.values, [[1, 5], [0, np.nan], [np.nan, 7]])


def test_labels_on_some_values_only(read, saved):
    labels = {"age": {99: "refused"}, "x": {1: "yes", 2: "other", 3: "other"}}
    loaded = read(saved("t.sav", {"age": [30, 41, 52, 99], "x": [1, 2, 3, 4]}, variable_value_labels=labels))
    assert loaded.table.values[:, 0].tolist() == [30, 41, 52, 99]
    assert "--missing" in loaded.summary.warnings[0]
    assert loaded.table.columns[1].categories == ("4", "other (2)", "other (3)", "yes")


@pytest.mark.parametrize(
    ("name", "shown", "number", "meant"),
    [
        ("t.dta", "%tdDD/NN/CCYY", 366, "1961-01-01"),
        ("t.dta", "%tm", -1, "1959-12-01"),
        ("t.dta", "%tq", 5, "1961-04-01"),
        ("t.dta", "%tcCCYY-NN-DD_HH:MM", 90_000_000, "1960-01-02 01:00"),
        ("t.sav", "MOYR8", 18 * 86400, "1582-11-01"),
        ("t.xpt", "MONYY7.", 31, "1960-02-01"),
        ("t.xpt", "DATETIME20.", 90_000, "1960-01-02 01:00"),
    ],
)
def test_dates_in_any_display_format(read, saved, name, shown, number, meant):
    table = read(saved(name, {"x": [number, None, number]}, variable_format={"x": shown})).table
    days = (datetime.datetime.fromisoformat(meant) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1)
    np.testing.assert_array_equal(table.values[:, 0], [days, np.nan, days])


def test_a_duration_does_not_wrap_round_at_midnight(read, saved):
    table = read(saved("t.sav", {"x": [100_000, 60]}, variable_format={"x": "TIME8"})).table
    assert table.values[:, 0].tolist() == [100_000, 60]


def test_text_in_another_encoding_takes_the_flag(read, saved):
    content = saved("t.xpt", {"x": ["K#ln", "Bonn"] * 9}).read_bytes().replace(b"K#ln", "Köln".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        read(content, "t.xpt")
    assert read(content, "t.xpt", encoding="cp1252").table.columns[0].categories == ("Bonn", "Köln")


@pytest.mark.parametrize("name", READ)
def test_names_that_the_package_forbids_come_back(read, assert_same, tmp_path, name):
    names = ["net income", "net_income", "Net_Income", "with", "2019", "größe", "年齢", "体重", "a" * 70, "a" * 71]
    loaded = read(pd.DataFrame({key: [1.5 + j, 2] * 9 for j, key in enumerate(names)}).assign(y=["a", "b"] * 9))
    write_table(loaded.table, loaded.style, tmp_path / name)
    assert_same(read(tmp_path / name).table, loaded.table)
    assert READ[name](tmp_path / name)[0]["net_income"][0] == 2.5


def test_what_stata_cannot_hold_is_named(tmp_path, read):
    frame = pd.DataFrame({"q" * 81: [1, 2] * 9, "y": [0, 1] * 9})
    with pytest.raises(InputError, match="too long for Stata"):
        pettk.protect(frame, target="y", pet="anonymize:mondrian k=2", out=tmp_path / "t.dta")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", READ)
def test_a_category_that_the_release_lacks_has_no_label(read, tmp_path, name):
    loaded = read(pd.DataFrame({"x": ["common", "usual"] * 9 + ["rare"], "y": [0, 1] * 9 + [0]}))
    write_table(loaded.table.take(np.arange(18)), loaded.style, tmp_path / name)
    assert READ[name](tmp_path / name)[1].variable_value_labels["x"] == {0: "common", 1: "usual"}
    assert b"rare" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("name", READ)
def test_generalised_cells_are_written_as_in_a_csv(people, tmp_path, name):
    release = pettk.protect(people, target="y", pet="anonymize:mondrian k=10", out=tmp_path / name).to_frame()
    written = READ[name](tmp_path / name, apply_value_formats=True)[0]
    assert release["age"].str.startswith("[").any()
    for column in ("age", "admitted", "city", "y"):
        assert written[column].astype(object).fillna("").tolist() == release[column].fillna("").tolist()


def test_sas_labels_come_from_the_catalog_beside_the_file(read, saved, tmp_path, monkeypatch):
    path = saved("t.sas7bdat", {"x": [1, 2] * 9}, variable_format={"x": "SEX"})
    (tmp_path / "formats.sas7bcat").write_bytes(b"damaged")
    assert "without value labels" in read(path).summary.warnings[0]
    # Only SAS can write a catalog.
    about = SimpleNamespace(value_labels={"SEX": {1: "male", 2: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, encoding: (None, about))
    assert read(path).table.columns[0].categories == ("female", "male")
