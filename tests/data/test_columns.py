import numpy as np
import pandas as pd
import pytest

from pettk import InputError
from pettk.base.options import flags
from pettk.cli.flags import keywords
from pettk.data.options import TableOptions

RNG = np.random.default_rng(0)
MEASURED = [str(value) for value in RNG.normal(50, 10, 60).round(1)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["0,627", "1,234"], [0.627, 1.234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["(12.5)", "3-", "\u22124", "+5"], [-12.5, -3, -4, 5]),
        (["$1,200.50", "-$5"], [1200.5, -5]),
        (["0", "0", "0", "$15"], [0, 0, 0, 15]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["70 kg", "80.5 kg"], [70, 80.5]),
        (["1e3", ".5", "NA", "-"], [1000, 0.5, None, None]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    assert column(cells * 10)[1] == values * 10


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_an_ambiguous_number_names_the_flag(column, read, cell, point, comma):
    cells = [cell, "567"] * 10
    with pytest.raises(InputError, match=r"column 'x', line 2: .*--decimal"):
        column(cells, delimiter=";")
    assert column(cells, delimiter=";", decimal=".")[1][0] == point
    assert column(cells, delimiter=";", decimal=",")[1][0] == comma
    assert read(f"x;z;y\n{cell};0,5;a\n567;1,25;b\n").table.values[0, 0] == comma


def test_thousands_in_a_comma_separated_file_are_read_with_a_warning(column):
    _, values, warnings = column(["1,169", "567"] * 10)
    assert values[:2] == [1169, 567]
    assert "--decimal" in warnings


def test_stray_cells_are_counted_and_not_shown(column):
    found, values, warnings = column([*MEASURED, "secret", "#DIV/0!", "inf"])
    assert (found.kind, values[-3:]) == ("numeric", [None] * 3)
    assert "3 cells with no readable number (the first at line 62)" in warnings
    assert "secret" not in warnings


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "98765", "12345"],
        ["A11", "A12", "A14"],
        ["0", "1", "2"] * 4 + ["3+"],
        ["3 months", "3 years"],
        ["1,2", "1,2,4", "3"],
        ["<0", "0<=X<200", "none", "None of these", "unknown"],
        ["None", "Gravel"],
        ["+", "-"],
        ["1.2.3", "1.10.2"],
    ],
)
def test_text_stays_text(column, cells):
    assert column(cells * 10)[1] == cells * 10


def test_na_is_never_decided_in_silence(column):
    _, values, warnings = column(["EU", "NA", "APAC"] * 10)
    assert (values[1], "kept as a category" in warnings) == ("NA", True)
    _, values, warnings = column(["Europe", "NA", "Asia"] * 10)
    assert (values[1], "--missing" in warnings) == (None, True)
    assert column(["Europe", "NA", "?"] * 10, missing="?")[1][:3] == ["Europe", "NA", None]
    assert column(["EU", "NA"] * 10, missing="NA")[1][:2] == ["EU", None]


def test_a_code_for_missing(column, read):
    assert "--missing" in column([*MEASURED, "-999"])[2]
    assert column([*MEASURED, "-999.0"], missing="-999")[1][-1] is None
    assert np.isnan(read(pd.DataFrame({"x": [-999, 1], "y": [0, 1]}), missing=[-999]).table.values[0, 0])


@pytest.mark.parametrize(
    ("cell", "form", "days"),
    [
        ("2024-01-31", "%Y-%m-%d", 19753),
        ("31/01/2024", "%d/%m/%Y", 19753),
        ("1/31/2024", "%m/%d/%Y", 19753),
        ("01.02.2024", "%d.%m.%Y", 19754),
        ("31-Jan-24", "%d-%b-%y", 19753),
        ("January 31, 2024", "%B %d, %Y", 19753),
        ("240131", "%y%m%d", 19753),
        ("240131 00:00:00", "%y%m%d %H:%M:%S", 19753),
        ("20240131", "%Y%m%d", 19753),
        ("2024-01-31T14:00:00+02:00", "%Y-%m-%dT%H:%M:%SZ", 19753.5),
        ("1/31/2024 6:00 PM", "%m/%d/%Y %I:%M %p", 19753.75),
        ("1899-12-31", "%Y-%m-%d", -25568),
    ],
)
def test_dates(column, cell, form, days):
    found, values, _ = column([cell, ""] * 10, name="visit date")
    assert (found.date_format, values[:2]) == (form, [days, None])


def test_an_ambiguous_date_names_the_flag(column, read):
    with pytest.raises(InputError, match=r"line 2: .*--date-order"):
        column(["01/02/2024"] * 20)
    assert column(["01/02/2024"] * 20, date_order="mdy")[1][0] == 19724
    assert read("a,b,y\n01/02/2024,31/01/2024,0\n01/02/2024,,1\n").table.values[0, 0] == 19754


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", RNG.permutation(100) + 1, "identifier"),
        ("PatientID", np.repeat(RNG.integers(10**5, size=20), 5), "identifier"),
        ("order_no", RNG.integers(10**6, size=100), "identifier"),
        ("x", RNG.integers(10**8, 10**9, 100), "identifier"),
        ("x", [f"{10**19 + i}" for i in range(100)], "identifier"),
        ("x", [f"P-{i:04}" for i in range(100)], "identifier"),
        ("x", [f"user{i % 5}@example.org" for i in range(100)], "identifier"),
        ("First name", ["Ann", "Bo", "Cy", "Di"] * 25, "identifier"),
        ("x", [f"came in on day {i} with a cough" if i % 3 == 0 else "" for i in range(100)], "free text"),
        ("notes", ["moved to Lyon", "see her sister", *[""] * 98], "free text"),
        ("x", [""] * 100, "empty"),
    ],
)
def test_what_is_set_aside(column, name, cells, reason):
    assert column(cells, name)[0] == reason
    assert column(cells, name, keep=name)[0].name == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("fnlwgt", RNG.choice(np.arange(100_000, 999_999), 100, replace=False)),
        ("x", RNG.normal(size=100)),
        ("year", np.arange(1920, 2020)),
        ("admission_type_id", RNG.integers(8, size=100)),
        ("number of visits", RNG.integers(10**4, size=100)),
        ("paid", RNG.integers(10**4, size=100)),
        ("drug name", ["aspirin", "insulin", "heparin", "statin"] * 25),
        ("own_telephone", ["yes", "none"] * 50),
        ("country", [f"Land{i % 30}" for i in range(100)]),
    ],
)
def test_what_is_not_set_aside(column, name, cells):
    assert column(cells, name)[0].name == name


def test_labels(read):
    loaded = read("x,y\n1,Yes\n2, yes \n3,\n4,Yes\n5,NO\n6,n/a\n")
    assert loaded.summary.classes == {"NO": 1, "Yes": 3}
    assert loaded.row_numbers.tolist() == [0, 1, 3, 4]
    said = " ".join(loaded.summary.warnings)
    assert all(part in said for part in ("1 cell merged", "2 rows with no label"))
    assert "too few rows" in read("x,y\n" + "1,a\n" * 6 + "2,b\n" * 20).summary.warnings[-1]
    assert read(pd.DataFrame({"x": [1, 5, 2, 8], "y": [10.0, 2.0, None, 0.0]})).table.classes == ("0", "2", "10")


def test_a_continuous_target_can_be_binned(read):
    frame = pd.DataFrame({"x": np.arange(90) % 7, "y": np.arange(90) + 0.5})
    assert read(frame).table.truth.tolist() == frame.y.tolist()
    assert list(read(frame, bins=3).summary.classes.values()) == [30, 30, 30]
    assert read(frame, bins="18,65").summary.classes == {"<18": 18, "[18, 65)": 47, ">=65": 25}
    assert len(read(pd.DataFrame({"x": 1, "y": np.arange(1000) % 100})).table.classes) == 100


def test_warnings_of_leaks_and_duplicates(read):
    y = np.sort(RNG.integers(2, size=300))
    columns = {"copy": y * 5, "split": y + RNG.random(300), "useful": y + RNG.normal(0, 0.4, 300), "constant": 1}
    frame = pd.DataFrame({**columns, "y": y})
    warnings = read(pd.concat([frame, frame[:4]])).summary.warnings
    assert warnings[0].startswith("4 of the 304 rows repeat")
    assert [warning.split("'")[1] for warning in warnings[1:]] == ["copy", "split"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None, "task": "regression"}, "--target"),
        ({"task": "regression"}, "holds text"),
        ({"target": "age", "task": "regression", "bins": 2}, "one of them"),
        ({"target": "smokr"}, "did you mean 'smoker'"),
        ({"quasi_identifiers": "age,cty"}, "did you mean 'city'"),
        ({"quasi_identifiers": "age", "sensitive": "age"}, "both"),
        ({"sensitive": "age", "drop": "age"}, "set aside"),
        ({"group": "y"}, "is the target"),
        ({"target": "name"}, "too many to be classes"),
        ({"target": "site"}, "one class"),
        ({"bins": 2}, "numeric target"),
        ({"bins": "3,1"}, "rising"),
        ({"decimal": ";"}, "--decimal"),
    ],
)
def test_bad_options(read, people, options, message):
    with pytest.raises(InputError, match=message):
        read(people.assign(site="one"), **options)


def test_options_come_back_from_their_flags():
    from pettk.cli import build_parser

    options = TableOptions(target="a b", quasi_identifiers=["c,d", "e"], missing=["-999"], bins=[50], header=0)
    arguments = build_parser().parse_args(["inspect", "f.csv", *flags(options.given())])
    assert TableOptions(**keywords(arguments, TableOptions)) == options
