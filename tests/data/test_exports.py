"""What hospital, bank and survey exports hold."""

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.data.audit import load_audit
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.data.writing import to_frame, write_table

RNG = np.random.default_rng(0)
LAB = [f"{value:.1f}" for value in RNG.uniform(5.5, 199, 60)]
TIMES = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(360, 1440, 18)]


def visits(people):
    return np.repeat(people, 4)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Patient", visits([f"Zed{chr(97 + i)}, Yol" for i in range(25)])),
        ("x", visits([f"RX{n}" for n in RNG.integers(10**4, 10**5, 25)])),
        ("x", visits(RNG.integers(10**8, 10**9, 25))),
        ("Emp #", RNG.integers(1000, 9999, 100)),
        ("Kundennr", visits(RNG.integers(10**4, 10**5, 25))),
        ("N° client", RNG.integers(10**4, 10**5, 100)),
        ("Manager", ["Anna Berg", "KHAN, OMAR", "Hugo Silva", "Noor Chen"] * 25),
        ("Seen by", ["Dr Berg", "Dr. Khan"] * 50),
        ("Anything else?", ["my sister was seen here in May", *[""] * 99]),
    ],
)
def test_identifiers_that_repeat_or_hide_are_set_aside(column, name, cells):
    assert column(cells, name)[0] in ("identifier", "free text")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ICD10", [f"E{10 + i % 70}.1" for i in range(100)]),
        ("Salary INR", RNG.integers(10**5, 10**7, 100)),
        ("budget", visits(RNG.integers(100, 999, 25) * 10**5)),
        ("admitted", visits(20240101 + np.arange(25))),
        ("cost per patient", RNG.integers(10**4, size=100)),
        ("Patient", ["inpatient", "outpatient"] * 50),
        ("city", ["San Jose", "Santa Maria", "St Paul", "Austin, Texas"] * 25),
    ],
)
def test_data_that_resembles_them_is_kept(column, name, cells):
    assert column(cells, name)[0].name == name


def test_a_limit_is_not_a_missing_value(column):
    _, values, warnings = column([*LAB, *["<5"] * 70, "> 200", "200+"])
    assert values[-3:] == [5, 200, 200]
    assert "72 cells with a limit" in warnings


def test_a_copied_limit_matches_in_an_audit():
    frame = pd.DataFrame({"crp": ["<5", ">200", *LAB], "y": [0, 1] * 31})
    tables = load_audit(frame[:30], frame[30:], frame[:30], TableOptions(target="y"))
    np.testing.assert_array_equal(tables.release.values, tables.table.values[:30])
    assert not tables.release.generalized


def test_icd_codes_are_not_numbers(column):
    cells = ["250.1", "250.10", "401.9"] * 10
    assert column(cells, "ICD9")[1] == cells


def test_nobody_is_born_in_2056(column):
    assert column(["31/01/56"] * 20, "DOB")[1][0] < 0 < column(["31/01/56"] * 20, "expires")[1][0]


def test_months_zones_and_open_ends(column, read):
    assert column(["01.2024", "11.2023"] * 10)[1][0] == 19723
    assert column(["10.2024", "11.2023"] * 10)[1][0] == 10.2024
    assert read("m;a;b;y\n01.2024;1.500;0,5;0\n02.2024;500;1,5;1\n").table.values[0, 1] == 1500
    found, values, _ = column(["2024/01/31 1:00:00 PM GMT+1"] * 20)
    assert (found.date_format, values[0]) == ("%Y/%m/%d %I:%M:%S %p UTC", 19753.5)
    assert "--missing" in column(["31.12.9999", "01.03.2024"] * 10)[2]


def test_ratios_and_shifts_are_not_times(column):
    for cells in (["1:20", "1:40", "1:80"] * 10, ["06:30", "14:30"] * 10):
        assert column(cells)[1] == cells


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx", "out.dta", "out.sav"])
def test_times_of_day_and_zones_come_back(read, tmp_path, name):
    zoned = pd.date_range("2024-01-01", periods=60, tz="Europe/Berlin")
    loaded = read(pd.DataFrame({"at": TIMES, "when": zoned, "y": [0, 1] * 30}))
    frame = to_frame(loaded.table, loaded.style)
    assert (frame["at"][0], frame["when"][0]) == ("06:00", zoned[0])
    assert frame["when"].dtype == zoned.dtype
    write_table(loaded.table, loaded.style, tmp_path / name)
    np.testing.assert_allclose(load_table(tmp_path / name, loaded.options).table.values, loaded.table.values)


def test_a_negative_sum_of_money_gets_no_apostrophe(read, tmp_path):
    loaded = read("x;y\n-1,5 €;0\n2,5 €;1\n")
    write_table(loaded.table, loaded.style, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()[1] == "-1,5 €;0"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_reads_one_row_as_it_read_the_table():
    crp = [cell.replace(".", ",") for cell in LAB]
    frame = pd.DataFrame({"limit": ["1.500", "2.500,50"] * 30, "crp": crp, "y": [0, 1] * 30})
    model = pettk.private_model(frame, target="y", pet="dp:logistic epsilon=50", classes="0,1")
    written = model.predict_proba(pd.DataFrame({"limit": ["1.500"], "crp": ["<50"]}))
    np.testing.assert_array_equal(written, model.predict_proba(pd.DataFrame({"limit": [1500], "crp": [50]})))
