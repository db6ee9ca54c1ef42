"""Two tables that differ in a few rows are read and written alike in all the others."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import ANY_TASK, PET, Guarantee, Release
from pettk.data.writing import to_frame

ROWS = 60
RNG = np.random.default_rng(0)


def cycle(*cells):
    return np.resize(np.array(cells, dtype=object), ROWS)


USUAL = {
    "age": RNG.integers(18, 85, ROWS).astype(str),
    "flag": cycle("0", "1", "NA"),
    "score": cycle("-1,0", "3,0", "7,5"),
    "price": [f"{value:.2f}".replace(".", ",") for value in RNG.uniform(1, 90, ROWS)],
    "amount": [f"{value // 1000}.{value % 1000:03}" for value in RNG.lognormal(8.5, 0.5, ROWS).astype(int) + 1000],
    "dose": [f"{value:.1f} kg".replace(".", ",") for value in RNG.uniform(1, 90, ROWS)],
    "weight": [f"{value}{unit}" for value, unit in zip(RNG.integers(50, 99, ROWS), cycle("", " kg"), strict=True)],
    "empty": cycle(""),
    "unsaid": cycle("none"),
    "seen": [f"{day}/{month:02}/2021" for day, month in zip(cycle(10, 11, 25), cycle(1, 2, 3, 4), strict=True)],
    "month": [f"01/{month:02}/2021" for month in cycle(2, 3, 4)],
    "at": [f"{minute // 60:02}:{minute % 60:02}" for minute in range(360, 1440, 18)],
    "sex": cycle("Male", "male", "female"),
    "region": cycle("EU", "NA", "APAC"),
    "road": cycle("None", "Gravel"),
    "ward": cycle("01", "02", "17"),
    "outcome": [f"{label},0" for label in cycle(*range(1, 11))],
}
ODD = [
    *("", "NA", "None", "unknown", "refused", "+", "-", "x", "MALE", "Male", "male", "kim@example.org"),
    *("37.25", "0.00001", "1,5", "1.234", "1,234", "1.234,5", "1e3", "9999", "007", "1,2,4", "<5", "3+", "1" * 17),
    *(
        "70",
        "5 mg",
        "7 lb",
        "90 kg",
        "$4",
        "01/13/2021",
        "2021-03-04 10:30",
        "4 March 2021",
        "1.2.21",
        "25:00",
        "1:02:03",
    ),
]


def written(read, frame, **options):
    """The other rows as a release would show them, and all else that it shows or states."""
    loaded = read(frame.to_csv(index=False, sep=";"), target="outcome", no_group=True, **options)
    text = to_frame(loaded.table, loaded.style, text=True)
    kinds = [(column.name, column.kind, column.decimals, column.date_format) for column in loaded.table.columns]
    others = text[loaded.row_numbers >= 4].fillna("").to_dict("list")
    return others, kinds, loaded.table.task, loaded.style, loaded.caveats, [*loaded.summary.dropped]


@pytest.mark.parametrize("missing", [None, "-1,refused,NA"])
def test_with_no_schema_no_odd_cell_changes_its_column_or_another(read, missing):
    usual = pd.DataFrame(USUAL)
    expected = written(read, usual, missing=missing)
    assert [expected[0][name][0] for name in ("price", "dose", "month")] == [
        USUAL["price"][4].rstrip("0"),
        USUAL["dose"][4],
        "01/03/2021",
    ]
    for cell in ODD[:: 4 if missing else 1]:
        other = usual.copy()
        other.iloc[0] = cell or "NA"
        other.iloc[0, -1] = "1,0"
        assert written(read, other, missing=missing) == expected, cell


@settings(max_examples=15, phases=[Phase.generate])
@given(rows=st.lists(st.dictionaries(st.sampled_from([*USUAL]), st.sampled_from(ODD)), min_size=1, max_size=4))
def test_with_no_schema_nor_do_four_odd_rows(read, rows):
    other = pd.DataFrame(USUAL)
    for i, row in enumerate(rows):
        other.loc[i, list(row)] = list(row.values())
    assert written(read, other) == written(read, pd.DataFrame(USUAL))


def test_an_odd_cell_is_rounded_or_blanked_and_counted(column):
    found, values, warnings = column([*USUAL["age"], "37.25", "5 mg"])
    assert (found.decimals, values[-2:]) == (0, [37, None])
    assert "1 cell more precise" in warnings
    assert "1 cell with no readable number" in warnings
    assert column([*USUAL["age"], *["37.25"] * 5])[1][-1] == 37.25
    _, values, warnings = column([*USUAL["road"], "ask kim@example.org"])
    assert (values[-2:], "1 cell with an e-mail" in warnings) == (["Gravel", None], True)
    assert column(["51234.5", *[""] * 99])[0] == "empty"


def test_one_person_with_many_rows_decides_nothing(read):
    frame = pd.DataFrame(
        {"patient": np.arange(600) // 10, "pulse": RNG.integers(50, 110, 600) * 1.0, "y": [0, 1] * 300}
    )
    frame.loc[:9, "pulse"] += 0.25
    frame.loc[:9, "settlement"] = 51234.5
    assert [(column.name, column.decimals) for column in read(frame).table.columns] == [("pulse", 0)]
    assert [column.decimals for column in read(frame, no_group=True).table.columns] == [2, 1]


def test_one_cell_changes_no_other_of_a_typed_column(read):
    days = pd.Series(pd.date_range("2024-01-01", periods=ROWS))
    frame = pd.DataFrame({"day": days, "single": np.float32(0.1) * np.ones(ROWS, "f4"), "tags": cycle("a", "b")})
    other = frame.assign(day=days.mask(days.index == 0, days[0] + pd.Timedelta("10h")))
    other.at[0, "single"], other.at[0, "tags"] = np.float32(np.pi), ["a", "b"]
    first, second = (read(one, target=None) for one in (frame, other))
    pd.testing.assert_frame_equal(*(to_frame(one.table, one.style, text=True)[1:] for one in (first, second)))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
@pytest.mark.parametrize(
    ("declared", "meant"),
    [
        ("", ["none", "5", "all"]),
        ("bounds = [0, 10]", ["0", "5", "10"]),
        ("categories = ['none', 5, 7, 'all']", ["none", "5", "all"]),
        ("categories = [0, 5, 7, 10]", ["0", "5", "10"]),
    ],
)
def test_one_value_does_not_choose_between_labels_and_codes(read, tmp_path, write, declared, meant):
    path = tmp_path / ("t.sav" if write is pyreadstat.write_sav else "t.dta")
    (tmp_path / "s.toml").write_text(f"[columns.trust]\n{declared}")
    for last in (5, 7):
        frame = pd.DataFrame({"trust": [0, 5, 10] * 20 + [last]})
        write(frame, path, variable_value_labels={"trust": {0: "none", 10: "all"}})
        loaded = read(path, target=None, schema=tmp_path / "s.toml")
        assert to_frame(loaded.table, loaded.style, text=True).trust[:3].tolist() == meant


@pytest.mark.parametrize(
    ("declared", "long", "meant"),
    [("", 1, "06:00:00"), ("", 9, "06:00:00"), ("kind = 'date'", 9, "06:00:00"), ("kind = 'numeric'", 0, "21600")],
)
def test_one_time_of_over_a_day_changes_no_other(read, tmp_path, declared, long, meant):
    frame = pd.DataFrame({"at": [*(21600 + 61 * np.arange(ROWS)), *[100_000] * long]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_format={"at": "TIME8"})
    (tmp_path / "s.toml").write_text(f"[columns.at]\n{declared}")
    loaded = read(tmp_path / "t.sav", target=None, schema=tmp_path / "s.toml", keep="at")
    assert to_frame(loaded.table, loaded.style, text=True)["at"][0] == meant


@pytest.mark.parametrize("bare", [1, 30, 31, 59])
def test_a_declared_column_reads_a_unit_however_many_cells_have_it(column, tmp_path, bare):
    (tmp_path / "s.toml").write_text("[columns.x]\nbounds = [0, 200]")
    cells = ["70"] * bare + ["90 kg"] * (ROWS - bare)
    assert column(cells, schema=tmp_path / "s.toml")[1] == [70] * bare + [90] * (ROWS - bare)


@pytest.mark.parametrize("keep", [None, "amount"])
def test_sixteen_digit_amounts_stay_data(tmp_path, keep):
    amounts = (10**15 * RNG.uniform(1, 9.9, 200)).astype("int64")
    pd.DataFrame({"amount": amounts, "sex": ["f", "m"] * 100}).to_csv(tmp_path / "t.csv", index=False)
    pettk.protect(
        tmp_path / "t.csv", keep=keep, quasi_identifiers="sex", pet="anonymize:mondrian", out=tmp_path / "out.csv"
    )
    made = pd.read_csv(tmp_path / "out.csv").amount
    assert made.notna().mean() > 0.9
    assert made.median() == pytest.approx(np.median(amounts), rel=0.05)


@dataclass(frozen=True, kw_only=True)
class Echo(PET):
    """It claims DP and adds no noise, so that whatever a row decides about the other rows shows in the file."""

    name = "echo"
    publishes = True
    tasks = ANY_TASK

    def guarantee(self, train, model=None):
        return Guarantee(kind="dp", epsilon=1, delta=0, neighbours="replace")

    def release(self, train, rng):
        return Release(train, np.arange(len(train)))


FULL = """
target = "outcome"
decimal = "."
missing = ["-1", "refused", "NA"]
[columns]
age = { bounds = [0, 120], decimals = 0, nullable = true }
score = { bounds = [0, 10], decimals = 1, nullable = true }
weight = { bounds = [0, 200], decimals = 0, nullable = true }
dose = { bounds = [0, 2000], decimals = 3, unit = "# kg", nullable = true }
empty = { bounds = [0, 10], decimals = 1, nullable = true }
month = { bounds = [2020-01-01, 2029-12-31], format = "%m/%d/%Y", nullable = true }
sex = { categories = ["female", "male", "x"], nullable = true }
outcome = { categories = ["no", "yes"], nullable = false }
"""
DECLARED = ["age", "score", "weight", "dose", "empty", "month", "sex"]


def declared_table():
    return pd.DataFrame(USUAL)[DECLARED].assign(outcome=cycle("no", "yes"))


def export(frame, folder, schema, pet):
    frame.to_csv(folder / "in.csv", index=False)
    (folder / "s.toml").write_text(schema)
    protected = pettk.protect(
        folder / "in.csv", schema=folder / "s.toml", pet=pet, out=folder / "out.csv", overwrite=True
    )
    return (folder / "out.csv").read_text().splitlines(), protected.statement | {"sha256": "", "date": ""}


@pytest.fixture(scope="module")
def usual_release(tmp_path_factory):
    return export(declared_table(), tmp_path_factory.mktemp("usual"), FULL, Echo())


@settings(max_examples=20, phases=[Phase.generate])
@given(row=st.dictionaries(st.sampled_from(DECLARED), st.sampled_from(ODD), min_size=3))
def test_with_a_full_schema_one_row_decides_nothing_but_itself(row, usual_release, tmp_path_factory):
    other, (lines, stated) = declared_table(), usual_release
    other.loc[0, list(row)] = list(row.values())
    assert stated["guarantee"]["caveats"] == ["floating-point-noise"]
    changed, restated = export(other, tmp_path_factory.mktemp("other"), FULL, Echo())
    assert (restated, len(changed), changed[0]) == (stated, len(lines), lines[0])
    assert len(set(lines) - set(changed)) <= 1


@pytest.mark.parametrize("label", ["maybe", ""])
def test_a_target_that_cannot_be_missing_takes_no_other_label(tmp_path, label):
    other = declared_table()
    other.loc[0, "outcome"] = label
    with pytest.raises(pettk.InputError, match="'outcome'"):
        export(other, tmp_path, FULL, Echo())


@pytest.mark.parametrize("pet", ["input:laplace", "synthetic:mst"])
def test_a_real_pet_writes_neighbours_in_one_form(pet, tmp_path):
    other = declared_table()
    other.loc[0, ["age", "empty", "month", "dose"]] = "37.25", "5 mg", "2021-03-04 10:30", "1,5"
    (first, stated), (second, restated) = (export(frame, tmp_path, FULL, pet) for frame in (declared_table(), other))
    assert stated == restated
    assert not any("read from the rows" in caveat for caveat in stated["caveats"])
    whole, tenths = r"(-?\d+)?", r"(-?\d+(\.\d)?)?"
    form = rf"{whole},{tenths},{whole},('?-?[\d.]+ kg)?,{tenths},(\d\d/\d\d/\d{{4}})?,(female|male|x)?,(no|yes)"
    assert [line for line in first[1:] + second[1:] if not re.fullmatch(form, line)] == []


@pytest.mark.parametrize(
    ("line", "column"),
    [
        (", decimals = 0", "age"),
        (', format = "%m/%d/%Y"', "month"),
        ('decimal = "."', "dose"),
        ("bounds = [0, 200], ", "weight"),
        ('categories = ["no", "yes"], ', "outcome"),
        (", nullable = false", "outcome"),
        ("empty = { bounds = [0, 10], decimals = 1, nullable = true }", "empty"),
    ],
)
def test_the_layout_that_is_not_declared_has_a_caveat_that_names_the_column(read, line, column, tmp_path):
    (tmp_path / "s.toml").write_text('date_order = "mdy"' + FULL.replace(line, ""))
    loaded = read(declared_table().to_csv(index=False), target=None, schema=tmp_path / "s.toml")
    assert any(repr(column) in caveat for caveat in loaded.caveats)
    assert "bounds-from-data" not in loaded.caveats


def test_two_units_are_refused_until_one_is_declared_and_a_list_drops_no_declared_column(tmp_path):
    frame = declared_table().assign(dose=cycle("70 kg", "150 lb"))
    with pytest.raises(pettk.InputError, match="several units"):
        export(frame, tmp_path, FULL.replace('unit = "# kg", ', ""), Echo())
    export(frame, tmp_path, FULL, Echo())
    frame.at[0, "age"] = [1, 2]
    assert pettk.protect(frame, schema=tmp_path / "s.toml", pet=Echo()).to_frame().age.isna().sum() == 1


def test_a_written_schema_lifts_every_caveat_once_it_is_uncommented(tmp_path):
    declared_table().drop(columns="empty").to_csv(tmp_path / "t.csv", index=False)
    text = pettk.inspect(tmp_path / "t.csv", target="outcome", date_order="dmy").to_schema()
    (tmp_path / "s.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    guarantee = pettk.protect(tmp_path / "t.csv", schema=tmp_path / "s.toml", pet=Echo()).guarantee
    assert guarantee.caveats == ("floating-point-noise",)
