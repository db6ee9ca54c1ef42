"""A copy loads in place of the real file: with its names, types, codes and labels."""

import datetime
import re
from decimal import Decimal

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pyarrow.parquet
import pyreadstat
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import read_table

ROWS = 150
SCALE = ["never", "rarely", "monthly", "weekly", "daily"]


def days(rng):
    return pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROWS), "D"))


def moments(rng):
    return days(rng) + pd.to_timedelta(rng.integers(86400, size=ROWS), "s")


def some_missing(cells, rng):
    return pd.Series(cells).mask(rng.random(ROWS) < 0.2)


PLAIN = {
    "small": lambda rng: rng.integers(-20, 90, ROWS).astype("int8"),
    "count": lambda rng: rng.poisson(300, ROWS).astype("int32"),
    "single": lambda rng: rng.normal(50, 9, ROWS).astype("float32"),
    "real": lambda rng: some_missing(rng.normal(0, 9, ROWS).round(2), rng),
    "whole": lambda rng: rng.integers(40, size=ROWS) * 1.0,
    "class": lambda rng: rng.choice(["Lyon", "São Paulo", "a, b"], ROWS).astype(object),
    "ward": lambda rng: rng.choice(["007", "012", "120"], ROWS).astype(object),
    "postcode": lambda rng: rng.choice([10115, 20095, 80331], ROWS).astype("int32"),
    "aids": lambda rng: [";".join(a for a in "abcd" if rng.random() < 0.4) or "no aid" for _ in range(ROWS)],
    "hours": lambda rng: np.where(rng.random(ROWS) < 0.3, rng.choice([-9, -99], ROWS), rng.integers(10, 61, ROWS)),
    "day": days,
    "moment": moments,
}
TYPED = {
    "truth": lambda rng: rng.random(ROWS) < 0.5,
    "waited": lambda rng: pd.to_timedelta(rng.lognormal(11, 1, ROWS).round(), "s"),
    "time": lambda rng: moments(rng).dt.time,
}
ARROW = {
    "scale": lambda rng: pd.Categorical(rng.choice(SCALE, ROWS), SCALE, ordered=True),
    "unsorted": lambda rng: pd.Categorical(rng.choice(["z", "a", "m"], ROWS), ["z", "a", "m"]),
    "gaps": lambda rng: some_missing(pd.array(rng.integers(50, size=ROWS), "UInt16"), rng),
    "balance": lambda rng: (rng.lognormal(39, 1, ROWS)).astype("int64"),
    "zoned": lambda rng: moments(rng).dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo").dt.as_unit("ms"),
    "date": lambda rng: days(rng).dt.date,
    "price": lambda rng: [Decimal(int(cents)) / 100 + Decimal("0.00") for cents in rng.integers(1000, 9000, ROWS)],
    "string": lambda rng: pd.array(rng.choice(["1", "2", "30"], ROWS), "string"),
}
LABELS = {
    "sex": {1: "male", 2: "female"},
    "trust": dict(zip((5, 4, 3, 2, 1), SCALE, strict=True)) | {8: "don't know", 9: "refused"},
    "ladder": {0: "worst", 10: "best"},
}
LABELLED = {name: lambda rng, codes=[*labels]: rng.choice(codes, ROWS) * 1.0 for name, labels in LABELS.items()}
LABELLED["ladder"] = lambda rng: rng.integers(11, size=ROWS) * 1.0


def write_statistical(frame, path):
    labels = {name: LABELS[name] for name in frame if name in LABELS}
    titles = {name: f"About {name}" for name in frame}
    if path.suffix == ".sav":
        trust = [name for name in frame if name == "trust"]
        pyreadstat.write_sav(
            frame,
            path,
            column_labels=titles,
            variable_value_labels=labels,
            missing_ranges={name: [8, 9] for name in trust},
            variable_measure=dict.fromkeys(trust, "ordinal"),
        )
    else:
        dates = {name: form for name, form in (("day", "td"), ("moment", "tc")) if name in frame}
        frame = frame.rename(columns={"class": "kind"})
        frame.to_stata(
            path, write_index=False, convert_dates=dates, variable_labels=titles, value_labels=labels, version=118
        )


def statistical_layout(path):
    about = (pyreadstat.read_sav if path.suffix == ".sav" else pyreadstat.read_dta)(path, user_missing=True)[1]
    shown = {
        name: form for name, form in about.original_variable_types.items() if not re.fullmatch(r"A\d+|%-?\d+s", form)
    }
    codebook = about.variable_value_labels, about.missing_ranges, about.variable_measure
    return list(about.column_names_to_labels.items()), about.readstat_variable_types, shown, codebook


def excel_layout(path):
    sheet = openpyxl.load_workbook(path).active
    shown = [(top.value, {(c.data_type, c.number_format) for c in rest if c.value}) for top, *rest in sheet.columns]
    return sheet.title, shown


def frame_layout(frame):
    return [(name, str(dtype), list(getattr(dtype, "categories", ()))) for name, dtype in frame.dtypes.items()]


FORMATS = {
    "csv": (PLAIN | TYPED, lambda frame, path: frame.to_csv(path, index=False), lambda p: frame_layout(pd.read_csv(p))),
    "xlsx": (PLAIN | TYPED, lambda frame, path: frame.to_excel(path, sheet_name="visits", index=False), excel_layout),
    "parquet": (
        PLAIN | TYPED | ARROW,
        pd.DataFrame.to_parquet,
        lambda path: (pyarrow.parquet.read_schema(path).types, frame_layout(pd.read_parquet(path))),
    ),
    "sav": (PLAIN | LABELLED, write_statistical, statistical_layout),
    "dta": (PLAIN | LABELLED, write_statistical, statistical_layout),
}


def copy_of(source, out=None, pet="synthetic:cart", **options):
    return pettk.protect(source, pet=pet, out=out, overwrite=True, max_risk=1, **{"no_group": True, **options})


def check_layout(suffix, names, seed, folder):
    kinds, write, layout = FORMATS[suffix]
    rng = np.random.default_rng(seed)
    write(pd.DataFrame({name: kinds[name](rng) for name in names}), source := folder / f"real.{suffix}")
    copy_of(source, out := folder / f"copy.{suffix}")
    assert layout(out) == layout(source)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_copy_of_every_kind_at_once_has_the_sources_layout(suffix, tmp_path):
    check_layout(suffix, FORMATS[suffix][0], 0, tmp_path)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.sampled_from([*FORMATS]), st.integers(0, 999), st.data())
def test_a_copy_of_any_table_has_the_sources_layout(tmp_path_factory, suffix, seed, data):
    names = data.draw(st.lists(st.sampled_from([*FORMATS[suffix][0]]), min_size=2, max_size=5, unique=True))
    check_layout(suffix, names, seed, tmp_path_factory.mktemp("copy"))


def test_a_frame_has_the_sources_dtypes_and_goes_into_every_format(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: make(rng) for name, make in (PLAIN | TYPED | ARROW).items()})
    for suffix in FORMATS:
        made = copy_of(frame, tmp_path / f"copy.{suffix}").to_frame()
        assert frame_layout(made) == frame_layout(frame)
    assert [type(made[name][0]) for name in ("date", "price")] == [datetime.date, Decimal]
    assert pd.read_csv(tmp_path / "copy.csv").zoned.str.fullmatch(r".*\+0[12]:00").all()
    assert pyreadstat.read_sav(tmp_path / "copy.sav")[1].variable_value_labels["scale"] == dict(enumerate(SCALE))


@pytest.fixture
def survey(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 85, 600)
    trust = np.where(
        rng.random(600) < 0.2, rng.choice([8, 9], 600), np.clip(age // 17 + rng.integers(2, size=600), 1, 5)
    )
    frame = pd.DataFrame({"age": age, "trust": trust, "job": [3, *rng.choice([1, 4], 599)]})
    labels = {"trust": LABELS["trust"], "job": {1: "clerk", 2: "judge", 3: "astronaut", 4: "nurse"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"trust": [8, 9]})
    return tmp_path / "t.sav"


@pytest.mark.parametrize("pet", ["synthetic:cart", "synthetic:mst epsilon=50"])
def test_codes_keep_their_meaning_and_a_rare_label_is_not_written(survey, tmp_path, pet):
    copy_of(survey, out := tmp_path / "copy.sav", pet)
    made, about = pyreadstat.read_sav(out, user_missing=True)
    assert made[made.trust < 8][["age", "trust"]].corr().iloc[0, 1] > 0.7
    assert [(made.trust == code).mean() for code in (8, 9)] == pytest.approx([0.1, 0.1], abs=0.06)
    assert about.variable_value_labels["job"] == {1: "clerk", 4: "nurse"}
    assert not re.search(b"astronaut|judge", out.read_bytes())


def test_a_schema_may_declare_a_rare_label_and_stata_gets_its_own_codes_for_missing(survey, tmp_path):
    schema = {"columns": {"job": {"categories": ["clerk", "judge", "nurse"], "nullable": True}}}
    copy_of(survey, first := tmp_path / "first.dta", schema=schema)
    labels = pyreadstat.read_dta(first, user_missing=True)[1].variable_value_labels
    assert (labels["job"], labels["trust"]["b"]) == ({1: "clerk", 2: "judge", 4: "nurse"}, "refused")
    copy_of(first, second := tmp_path / "second.dta")
    made, about = pyreadstat.read_dta(second, user_missing=True)
    assert (set(made.trust), about.variable_value_labels["trust"]) == ({1, 2, 3, 4, 5, "a", "b"}, labels["trust"])


def test_each_stata_variable_has_its_own_labels_whatever_its_name(tmp_path):
    rng, names = (
        np.random.default_rng(0),
        [*(f"q{i}" for i in range(11, 0, -1)), "Would you come back to this hospital?"],
    )
    frame = pd.DataFrame({name: rng.choice([f"yes {i}", f"no {i}"], ROWS) for i, name in enumerate(names)})
    copy_of(frame, tmp_path / "copy.dta")
    assert [set(cells) for _, cells in pd.read_stata(tmp_path / "copy.dta").items()] == [set(frame[n]) for n in names]


def test_amounts_with_a_unit_are_numbers_that_show_it(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"paid": [f"${v:,.2f}" for v in rng.uniform(1, 3000, ROWS)], "rate": ["5%", "7%", "9%"] * 50})
    frame.to_csv(source := tmp_path / "t.csv", index=False)
    for suffix in ("parquet", "xlsx", "csv"):
        copy_of(source, tmp_path / f"copy.{suffix}")
    schema = pyarrow.parquet.read_schema(tmp_path / "copy.parquet")
    assert [(str(one.type), one.metadata[b"unit"]) for one in schema] == [("double", b"$#"), ("int64", b"#%")]
    assert excel_layout(tmp_path / "copy.xlsx")[1] == [("paid", {("n", '"$"0.00')}), ("rate", {("n", '0"%"')})]
    assert pd.read_csv(tmp_path / "copy.csv").paid.str.startswith("$").all()


@pytest.fixture
def coded(tmp_path):
    rng, rows = np.random.default_rng(0), 800
    age = rng.integers(18, 85, rows)
    frame = pd.DataFrame(
        {
            "age": age,
            "hours": np.where(age > 70, -9, np.where(rng.random(rows) < 0.1, -99, rng.integers(10, 61, rows))),
            "height": np.where(rng.random(rows) < 0.1, 999, rng.normal(170, 9, rows).round(1)),
            "children": np.where(rng.random(rows) < 0.06, "N", rng.integers(0, 13, rows).astype(str)),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("pet", ["synthetic:cart", "synthetic:mst epsilon=50"])
def test_codes_for_missing_stay_apart_from_the_numbers_and_from_each_other(coded, tmp_path, pet):
    assert [column.bounds for column in read_table(coded).columns[1::2]] == [(10, 60), (0, 12)]
    copy_of(coded, out := tmp_path / "copy.csv", pet)
    made = pd.read_csv(out)
    assert (made.hours.between(0, 80) | made.hours.isin([-9, -99])).all()
    assert ((made.height == 999).mean(), (made.children == "N").mean()) == pytest.approx((0.1, 0.06), abs=0.045)
    if "cart" in pet:
        assert made.age[made.hours == -9].mean() > 70 > 55 > made.age[made.hours == -99].mean()


def test_an_anonymiser_puts_no_code_in_a_range_and_no_code_parts_a_group(coded, tmp_path):
    copy_of(coded, out := tmp_path / "copy.csv", "anonymize:mondrian k=5")
    made = pd.read_csv(out, dtype=str, keep_default_na=False)
    assert not made.hours.str.contains(r"\[-").any()
    assert "-9" in set(made.hours)
    assert made.value_counts().min() >= 5


def test_a_written_schema_declares_the_codes_and_a_model_reads_them(coded, tmp_path):
    text = pettk.inspect(coded, target="age").to_schema()
    (tmp_path / "s.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    table = read_table(coded, schema=tmp_path / "s.toml")
    assert (table.declared, table.columns[0].missing_codes) == (True, ("-9", "-99"))
    pettk.protect(coded, target="age", pet="synthetic:cart", out=tmp_path / "m.onnx")
    rows = pd.DataFrame({"hours": [-9, None], "height": [999, None], "children": ["N", None]})
    first, second = pettk.load_model(tmp_path / "m.onnx").predict(rows)
    assert first == second
    inputs = {"hours": [-9, -99, np.nan], "height": [999, 999, np.nan], "children": [np.nan] * 3}
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.run(None, {name: np.array(cells) for name, cells in inputs.items()})[0].tolist() == [first] * 3


@pytest.mark.parametrize(
    "cells",
    [[-1, 0, 1], [-2, -1, 1, 2], [*range(-9, 9)], [*range(1, 100)], [9, 19, 99], [0, 500, 9000, 20000, 41000, 99999]],
)
def test_values_that_resemble_codes_for_missing_are_values(column, cells):
    assert column(cells * 20)[1] == cells * 20


@pytest.mark.parametrize("name", ["occupation_code", "x"])
def test_no_code_is_invented(name):
    rng = np.random.default_rng(0)
    codes = rng.choice(rng.permutation(8600)[:60] + 1100, 500)
    made = copy_of(pd.DataFrame({name: codes, "age": rng.integers(18, 85, 500)})).to_frame()[name]
    assert set(made.dropna()) <= set(codes)
    assert made.notna().mean() > 0.85


@pytest.mark.parametrize(
    ("pet", "known"), [("synthetic:cart", None), ("synthetic:mst epsilon=50", None), ("anonymize:mondrian", "age")]
)
def test_each_of_several_answers_keeps_its_share(pet, known):
    rng, aids = np.random.default_rng(0), ["walker", "cane", "glasses", "ramp", "splint", "inhaler", "insulin"]
    cells = pd.Series([";".join(aid for aid in aids if rng.random() < 0.3) or "nothing" for _ in range(800)])
    frame = pd.DataFrame({"aids": cells.mask(cells.index == 0, "cane;jetpack"), "age": rng.integers(18, 85, 800)})
    made = copy_of(frame, pet=pet, quasi_identifiers=known).to_frame().aids
    shares, real = (one.str.get_dummies(";").mean().to_dict() for one in (made, cells))
    assert shares == pytest.approx(real, abs=0.08)
    assert "mst" in pet or not made.str.contains("nothing;|;nothing|cane;walker").any()


@pytest.mark.parametrize("cells", [["Austin, Texas", "Dallas, Texas", "Reno, Nevada"], ["Married", "Married, apart"]])
def test_a_comma_alone_makes_no_list_of_answers(column, cells):
    assert column(cells * 30, keep="x")[0].separator is None


@pytest.mark.parametrize("pet", ["anonymize:mondrian k=20", "anonymize:generalize k=20"])
@pytest.mark.parametrize("declared", [False, True])
def test_the_steps_of_a_scale_are_joined_only_to_their_neighbours(pet, declared):
    rng = np.random.default_rng(0)
    steps = pd.Series(rng.choice(SCALE, 300, p=[0.4, 0.05, 0.1, 0.05, 0.4]))
    frame = pd.DataFrame(
        {"x": steps if declared else pd.Categorical(steps, SCALE, True), "y": rng.integers(4, size=300)}
    )
    schema = {"columns": {"x": {"categories": SCALE, "ordered": True}}} if declared else None
    cells = set(copy_of(frame, pet=pet, schema=schema).to_frame().x.dropna()) - {"*"}
    assert any("," in cell for cell in cells)
    assert all(cell.strip("{}") in ", ".join(SCALE) for cell in cells)


@pytest.mark.parametrize(("last", "seconds"), [("27:46:40", 100_000), ("1 days 03:46:40", 100_000), ("27:46", 99_960)])
def test_durations_in_text(column, last, seconds):
    found, values, _ = column([f"{hour:02}:05" for hour in range(30)] + [last] * 9)
    assert (values[1], values[-1], found.duration is not None) == (3900, seconds, True)
