import numpy as np
import pandas as pd
import pytest

from pettk import InputError
from pettk.data.audit import load_audit
from pettk.data.options import TableOptions

INF = np.inf


@pytest.fixture
def audit(people):
    return lambda release, **options: load_audit(people[:70], people[70:], release, TableOptions(**options))


def test_a_copy_reads_as_the_training_rows_from_any_format(people, tmp_path):
    people.loc[3, "y"] = None
    people[70:].to_csv(tmp_path / "holdout.csv", index=False, sep=";", decimal=",")
    people[:70].dropna(subset="y").iloc[:, ::-1].assign(extra=1).to_excel(tmp_path / "release.xlsx", index=False)
    found = load_audit(people[:70], tmp_path / "holdout.csv", tmp_path / "release.xlsx", TableOptions(target="y"))
    assert found.release.columns == found.table.columns
    np.testing.assert_array_equal(found.release.values, found.table.values[found.members])
    np.testing.assert_array_equal(found.release.labels, found.table.labels[found.members])
    np.testing.assert_array_equal(found.table.values[~found.members, 1], people.weight[70:])
    assert found.row_numbers.tolist() == [0, 1, 2, *range(4, 70), *range(50)]
    said = " ".join(found.warnings)
    assert all(part in said for part in ("only the release has 'extra'", "the column 'name' (identifier)"))


@pytest.mark.parametrize(
    ("cell", "low", "high", "missing"),
    [
        ("30-39", 30, 39, False),
        ("30 \u2013 39", 30, 39, False),
        ("[30, 40)", 30, 39, False),
        ("[30,40[", 30, 39, False),
        ("(29.5, 40.0]", 30, 40, False),
        ("[30-39]", 30, 39, False),
        ("-10--5", -10, -5, False),
        ("30<=age<40", 30, 39, False),
        ("3*", 30, 39, False),
        ("{30, 39, 35}", 30, 39, False),
        (">=60", 60, INF, False),
        ("60+", 60, INF, False),
        ("<18", -INF, 17, False),
        ("[60, inf)", 60, INF, False),
        ("*", -INF, INF, True),
        ("[30, 39] or missing", 30, 39, True),
        ("30 or missing", 30, 30, True),
    ],
)
def test_intervals(audit, cell, low, high, missing):
    cells = audit(pd.DataFrame({"age": [cell, -5, "1e-1"]})).release.generalized["age"]
    assert (cells.low.tolist(), cells.high.tolist()) == ([low, -5, 0.1], [high, -5, 0.1])
    assert cells.missing.tolist() == [missing, False, False]


def test_intervals_of_dates(audit):
    release = pd.DataFrame({"admitted": ["[2023-01-01, 2023-02-01)", "2023", "2023-01-01 - 2023-01-05", "2023-01-03"]})
    cells = audit(release).release.generalized["admitted"]
    assert ((cells.low - 19358).tolist(), (cells.high - 19358).tolist()) == ([0, 0, 0, 2], [30, 364, 4, 2])


@pytest.mark.parametrize(
    ("name", "cell", "holds", "missing"),
    [
        ("city", "{Lyon, São Paulo}", [1, 1, 0], False),
        ("city", "['Lyon', \"St John's, NL\"]", [1, 0, 1], False),
        ("city", "lyon|São Paulo", [1, 1, 0], False),
        ("city", "{Lyon} or missing", [1, 0, 0], True),
        ("city", "*", [1, 1, 1], True),
        ("zip", "0****", [1, 1, 0], False),
        ("zip", "1000-99999", [0, 1, 1], False),
    ],
)
def test_sets(audit, name, cell, holds, missing):
    cells = audit(pd.DataFrame({name: [cell, None]})).release.generalized[name]
    assert (cells.holds.tolist(), cells.missing.tolist()) == ([holds, [0, 0, 0]], [missing, True])


def test_a_category_that_looks_like_an_interval_stays_one():
    real = pd.DataFrame({"savings": ["<0", "0<=X<200", ">=200", "1-4", "*"] * 6})
    found = load_audit(real, real, real, TableOptions())
    assert not found.release.generalized
    np.testing.assert_array_equal(found.release.values, found.table.values[:30])


def test_no_cell_is_lost_in_silence(audit, people):
    release = people[:70].astype({"age": object}).drop(columns="weight")
    release.loc[4, ["age", "city", "y"]] = "old", "Oslo", "maybe"
    found = audit(release, target="y")
    said = " ".join(found.warnings)
    assert "lacks 'weight'" in said
    assert "'age': 1 cell with no readable number or interval (the first at row 4)" in said
    assert (found.table.columns[3].categories[-1], found.table.classes) == ("Oslo", ("no", "yes", "maybe"))
    assert "Oslo" not in said
    assert "risk may be understated" in " ".join(audit(release.assign(city="Europe")).warnings)
    with pytest.raises(InputError, match="'age': 70 cells"):
        audit(release.assign(age="young"))
    with pytest.raises(InputError, match="none of the features"):
        audit(pd.DataFrame({"other": [1]}))


def test_a_target_that_is_absent_or_hidden(audit, people):
    found = audit(people.drop(columns="y"), target="y")
    assert (found.table.classes, found.release.labels.any(), "y" in found.table.names) == (("all",), False, False)
    found = audit(people.assign(y=["*", *people.y[1:]]), target="y", sensitive="y")
    assert (len(found.release), found.table.names[-1], found.table.sensitive) == (120, "y", "y")
    np.testing.assert_array_equal(found.release.values[1:, -1], found.table.values[1:, -1])
