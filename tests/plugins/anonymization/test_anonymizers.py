from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import Column, Incompatible, InputError, Intervals, Table
from pettk.protocol.anonymity import verify
from pettk.testing.tables import example_table
from pettk_plugins.anonymization import Generalize, Mondrian
from pettk_plugins.anonymization.criteria import Sensitive

RNG = np.random.default_rng(0)
both = pytest.mark.parametrize("anonymizer", [Mondrian, Generalize])


@st.composite
def tables(draw):
    """Columns with few values (ties), one value (constant) or many, and from none to all of them missing."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([6, 20, 60, 150]))
    columns, values = [], []
    for j in range(draw(st.integers(2, 9))):
        distinct = draw(st.sampled_from([3, 2, 8, 40, 1]))
        cells = np.floor(rng.random(rows) ** 2 * distinct)
        cells[rng.random(rows) < draw(st.sampled_from([0, 0.1, 0, 0.5, 1]))] = np.nan
        if draw(st.booleans()):
            columns.append(Column(name=f"c{j}", kind="numeric", decimals=draw(st.sampled_from([1, None]))))
            cells = (cells - 2) / 10
        else:
            columns.append(Column(name=f"c{j}", kind="categorical", categories=tuple(map(str, range(distinct)))))
        values.append(cells)
    return Table(
        columns=tuple(columns),
        values=np.column_stack(values).astype(draw(st.sampled_from(["f8", "f4"]))),
        labels=rng.integers(3, size=rows),
        classes=("a", "b", "c"),
        target="y",
        sensitive=draw(st.sampled_from([None, "c0", "y"])),
    ).narrowed()


@both
@settings(max_examples=150)
@given(tables(), st.sampled_from([3, 2, 5, 1]), st.sampled_from([None, 2, 3]), st.sampled_from([None, 0.3, 0.1]))
def test_k_l_and_t_hold_and_every_cell_is_true(reached, anonymizer, table, k, l, t):
    pet = anonymizer(k=k, l=l, t=t)
    try:
        pet.check(table)
    except InputError:
        assume(False)
    release = pet.release(table, RNG)
    verify(release.table, pet.guarantee(table))
    found_k, found_l, found_t = reached(release.table)
    assert found_k >= k
    assert found_l >= (l or 0)
    assert found_t <= (t or 1)
    real = table.take(release.sources)
    assert len(table) - len(real) == release.details["rows-suppressed"] <= 0.05 * len(table)
    assert 0 <= release.details["information-lost"] <= 1
    assert np.array_equal(release.table.labels, real.labels)
    assert release.table.values.dtype == table.values.dtype
    for j, name in enumerate(table.names):
        values, cells = real.values[:, j], release.table.generalized.get(name)
        known = np.flatnonzero(~np.isnan(values))
        if cells is None:
            assert np.array_equal(release.table.values[:, j], values, equal_nan=True)
            continue
        assert name in table.identifying
        assert cells.missing[np.isnan(values)].all()
        if isinstance(cells, Intervals):
            assert ((cells.low <= values) & (values <= cells.high))[known].all()
        else:
            assert cells.holds[known, values[known].astype(int)].all()


@both
@pytest.mark.parametrize(("asked", "position"), [({"l": 2}, 1), ({"t": 0.15}, 2)])
def test_l_and_t_are_not_met_by_k_alone_nor_by_giving_up(reached, anonymizer, asked, position):
    table = replace(example_table(600), quasi_identifiers=("age", "score", "smoker"))
    plain, strict = (anonymizer(k=3, **more).release(table, RNG) for more in ({}, asked))
    assert reached(plain.table)[position] != reached(strict.table)[position]
    assert strict.details["groups"] > 1
    assert plain.details["information-lost"] < strict.details["information-lost"] < 1


def test_ordered_distance_is_that_of_the_t_closeness_paper():
    # Nine salaries: the three lowest lie at 0.375 from the whole, and the 4th, 6th and 9th at 0.167.
    salaries = Sensitive("salary", np.arange(9), np.zeros(9, dtype=bool), ordered=True)
    found = salaries.distance(np.array([0, 1, 2, 3, 5, 8]), np.repeat([0, 1], 3), np.array([3, 3]))
    assert found == pytest.approx([0.375, 1 / 6])


@both
def test_what_cannot_be_met_is_named_before_training(anonymizer):
    table = example_table(40)
    with pytest.raises(InputError, match="k=41 cannot be met by 40 rows"):
        anonymizer(k=41).check(table)
    with pytest.raises(InputError, match="l=3 cannot be met, since column 'outcome' has 2 distinct values"):
        anonymizer(l=3).check(table)
    with pytest.raises(InputError, match="l=5 cannot be met, since column 'city' has 4"):
        anonymizer(l=5).check(replace(example_table(), sensitive="city"))
    with pytest.raises(InputError, match="'city' while it is a quasi-identifier"):
        anonymizer(t=0.2).check(replace(table, sensitive="city", quasi_identifiers=("age", "city")))
    with pytest.raises(Incompatible, match="no column is a quasi-identifier"):
        anonymizer().check(replace(table, quasi_identifiers=()))
    with pytest.raises(Incompatible, match="k=41"):
        anonymizer(k=41).release(table, RNG)


def test_mondrian_cuts_at_the_median_and_reports_what_it_lost():
    table = Table(
        columns=(Column(name="x", kind="numeric", decimals=0),),
        values=np.array([[10.0], [0], [1], [7]]),
        labels=np.array([0, 1, 0, 1]),
        classes=("a", "b"),
        target="y",
        rare_below=1,
    )
    release = Mondrian(k=2).release(table, RNG)
    cells = release.table.generalized["x"]
    assert (cells.low.tolist(), cells.high.tolist()) == ([7, 0, 0, 7], [10, 1, 1, 10])
    assert release.details == {"rows-suppressed": 0, "information-lost": pytest.approx(0.2), "groups": 2}


def test_mondrian_cuts_beside_a_tied_median():
    values = np.array([0.0] * 8 + [1, 1])[:, None]
    columns = (Column(name="x", kind="numeric"),)
    table = Table(columns=columns, values=values, labels=np.arange(10) % 2, classes=("a", "b"), target="y")
    assert Mondrian(k=2).release(replace(table, rare_below=1), RNG).details["information-lost"] == 0


def test_a_cell_that_may_be_missing_has_lost_something():
    values = np.array([[0.0], [0], [1], [np.nan]])
    columns = (Column(name="x", kind="numeric"),)
    table = Table(columns=columns, values=values, labels=np.arange(4) % 2, classes=("a", "b"), target="y")
    assert Mondrian(k=2).release(replace(table, rare_below=1), RNG).details["information-lost"] == 0.25


@both
def test_a_regressions_target_is_the_sensitive_column_and_stays_as_it_is(reached, anonymizer):
    table = replace(example_table(), labels=np.zeros(200, dtype=int), classes=("",), target="score")
    pet = anonymizer(l=4, t=0.2)
    release = pet.release(table, RNG)
    verify(release.table, pet.guarantee(table))
    assert np.array_equal(release.table.truth, table.truth[release.sources])
    assert release.details["groups"] > 1
    assert reached(replace(release.table, sensitive="score"))[2] <= 0.2


@both
def test_with_no_target_l_and_t_need_a_sensitive_column(reached, anonymizer):
    table = replace(example_table(), labels=np.zeros(200, dtype=int), classes=("",), target="")
    assert reached(anonymizer().release(table, RNG).table)[0] >= 5
    for asked in ({"l": 2}, {"t": 0.3}):
        with pytest.raises(InputError, match="name it in --sensitive"):
            anonymizer(**asked).check(table)
    assert reached(anonymizer(l=3).release(replace(table, sensitive="city"), RNG).table)[1] >= 3


@both
@pytest.mark.parametrize("common", [0, 70])
def test_rare_categories_that_were_made_missing_stay_out_of_the_file(tmp_path, anonymizer, common):
    towns = ["Lyon", "Porto"] * common + [f"hamlet {number // 2}" for number in range(200 - 2 * common)]
    rows = pd.DataFrame({"age": np.arange(200) % 61, "town": towns, "y": np.arange(200) // 2 % 2})
    out = tmp_path / "out.csv"
    pettk.protect(rows, target="y", quasi_identifiers=["age", "town"], pet=anonymizer(k=7), out=out)
    assert "hamlet" not in out.read_text()
    assert pd.read_csv(out, dtype=str, keep_default_na=False).groupby(["age", "town"]).size().min() >= 7


def range_ends(table, name):
    cells = table.generalized.get(name)
    return np.unique(table.values[:, table.index(name)] if cells is None else [cells.low, cells.high])


@pytest.mark.parametrize("pet", [Mondrian(), Mondrian(k=2), Generalize(), Generalize(k=2, suppression=0.9)], ids=str)
@pytest.mark.parametrize("decimals", [0, 2, None])
@pytest.mark.parametrize("visits", [1, 6])
def test_ranges_end_on_round_cuts_that_are_nobodys_value(pet, decimals, visits):
    rng = np.random.default_rng(3)
    values = np.repeat(rng.lognormal(10.5, 0.4, 400).round(9 if decimals is None else decimals), 2)
    values[:2] = 150_000
    table = Table(
        columns=(Column(name="salary", kind="numeric", decimals=decimals),),
        values=np.tile(values, visits)[:, None],
        labels=np.arange(800 * visits) % 2,
        classes=("a", "b"),
        target="y",
        people=np.arange(800 * visits) % 800 if visits > 1 else None,
    )
    release = pet.release(table, RNG)
    ends = range_ends(release.table, "salary")
    assert not np.isin(ends, values).any()
    assert (release.table.generalized["salary"].low % 100 == 0).mean() > 0.75
    assert release.details["information-lost"] < 0.04


def test_mondrian_keeps_values_that_many_hold_and_cuts_dates_by_the_calendar():
    rng = np.random.default_rng(4)
    columns = (
        Column(name="rating", kind="numeric", decimals=0),
        Column(name="born", kind="numeric", decimals=0, date_format="%Y-%m-%d"),
    )
    values = np.c_[rng.integers(1, 6, 300), rng.integers(-10_000, 10_000, 300)].astype(float)
    table = Table(columns=columns, values=values, labels=np.arange(300) % 2, classes=("a", "b"), target="y")
    made = Mondrian().release(table, RNG).table
    assert range_ends(made, "rating").tolist() == [1, 2, 3, 4, 5]
    assert (pd.to_datetime(made.generalized["born"].low, unit="D").day == 1).mean() > 0.9
    assert not np.isin(range_ends(made, "born"), values[:, 1]).any()


@both
def test_outer_ends_stay_in_the_century_of_short_years_and_among_shares(tmp_path, anonymizer):
    rng = np.random.default_rng(5)
    days = pd.Timestamp("1969-03-01") + pd.to_timedelta(np.append(0, rng.integers(20_000, size=299)), "D")
    shares = np.append(1, rng.random(299).round(3))
    rows = pd.DataFrame({"joined": days.strftime("%d/%m/%y"), "share": shares, "y": np.arange(300) % 2})
    pettk.protect(rows, target="y", pet=anonymizer(k=20), out=tmp_path / "out.csv")
    made = pd.read_csv(tmp_path / "out.csv")
    assert made["joined"].str.startswith("[01/01/69").any()
    assert made["share"].str.extract(r", (.*)]")[0].astype(float).max() == 1
