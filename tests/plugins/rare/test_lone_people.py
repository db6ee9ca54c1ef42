"""Nothing that few people hold gets out, whatever the PET."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import InputError
from pettk.components.registry import registry

QUICK = {"synthetic:actgan": "steps=2", "synthetic:dgan": "steps=2"} | dict.fromkeys(
    ("synthetic:ctgan", "synthetic:tvae"), "epochs=1"
)
PUBLISHERS = {pet.name: pet for pet in registry().components("pets") if pet.publishes}


def staff(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 66, rows),
            "pay": rng.uniform(20_000, 90_000, rows).round(),
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(12_000, size=rows), "D"),
            "team": rng.choice(["red", "green", "blue"], rows),
            "left": rng.choice(["no", "yes"], rows),
        }
    )


def written(rows, pet, tmp_path, **options):
    out = tmp_path / "out.csv"
    found = pettk.protect(rows, pet=pet, out=out, overwrite=True, **{"target": "left", **options})
    return pd.read_csv(out, dtype=str, keep_default_na=False), found


def numbers_in(cells):
    return np.array(re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", " ".join(cells)), dtype=float)


@st.composite
def with_lone_people(draw):
    """One or two people far out in `pay`, and others alone in their class, category, date, number or missing cell."""
    rows = staff(400, draw(st.integers(0, 1000))).assign(award=np.nan)
    far = draw(st.sampled_from([9_876_543, -7_654_321]))
    rows.loc[: draw(st.integers(0, 1)), "pay"] = far
    rows.loc[2, "left"], rows.loc[3, "team"], rows.loc[4, "born"] = "fired", "purple", pd.Timestamp("1801-02-03")
    rows.loc[5, "award"], rows.loc[6, "age"] = 51_234.5, np.nan
    return rows.sample(frac=1, random_state=0)


@pytest.mark.parametrize("name", PUBLISHERS)
@settings(max_examples=2)
@given(rows=with_lone_people())
def test_no_cell_or_range_end_tells_of_a_lone_person(tmp_path_factory, name, rows):
    pet = PUBLISHERS[name]
    spec = f"{name} {QUICK.get(name, '')} {'epsilon=20' * hasattr(pet, 'epsilon')}"
    made, found = written(rows, spec, tmp_path_factory.mktemp("out"), keep=["award"])
    text = made.to_csv()
    assert not re.search(r"fired|purple|\b(9876543|7654321|51234\.5)\b|1801-02-03", text)
    # 51234 is also an ordinary pay.
    assert not re.search(r"\b51234\b", " ".join(made["award"]))
    assert np.abs(numbers_in(made["pay"])).max(initial=0) < 2_000_000
    if found.guarantee.kind != "dp":
        assert set(made["award"]) == {""}
        assert not made[["age", "team"]].map(lambda cell: not cell or "missing" in cell).any(axis=None)
    if not pet.row_wise:
        assert min(re.findall(r"\d{4}(?=-)", " ".join(made["born"])), default="1950") > "1900"


def test_the_holder_is_told_what_was_taken_out_and_the_recipient_is_not(tmp_path):
    rows = staff()
    rows.loc[0, "left"], rows.loc[1, "pay"], rows.loc[2, "team"] = "fired", 9_876_543, "purple"
    made, found = written(rows, "anonymize:mondrian", tmp_path)
    said = "\n".join(found.warnings)
    assert len(made) == 299
    assert re.search(r"left out because fewer than 5 people hold their class, in 'left' \(1\)", said)
    assert re.search(r"pulled in, in 'pay' \(1\)", said)
    assert not re.search("fired|purple|9876543|pulled", (tmp_path / "out.csv.json").read_text())
    assert not re.search("purple|9876543", said)


def test_ranges_are_no_wider_than_without_the_outlier(tmp_path):
    rows = staff()
    rows.loc[0, "pay"] = 9_876_543
    for pet in ("anonymize:mondrian", "anonymize:generalize"):
        ends = [
            numbers_in(written(some, pet, tmp_path, quasi_identifiers=["pay", "age"])[0]["pay"]).max()
            for some in (rows, rows[1:])
        ]
        assert ends[0] == ends[1] < 100_000


def test_many_rows_of_one_person_are_as_rare_as_one(tmp_path):
    rows = staff().assign(person=np.arange(300).clip(min=29))
    rows.loc[:9, "left"], rows.loc[10:29, "pay"] = "fired", 9_876_543 + np.arange(20)
    rows.loc[10:19, "team"], rows.loc[20:29, "age"] = "purple", np.nan
    text = written(rows, "anonymize:mondrian", tmp_path, group="person")[0].to_csv()
    assert not re.search(r"fired|purple|missing|\d{7}", text)


def test_what_five_people_share_is_kept(tmp_path):
    rows = staff()
    rows.loc[:4, "left"], rows.loc[5:9, "pay"], rows.loc[10:14, "team"] = "fired", 5_000_000, "purple"
    rows.loc[15:19, "age"] = np.nan
    text = written(rows, "anonymize:mondrian", tmp_path)[0].to_csv()
    assert all(word in text for word in ("fired", "5000000", "purple"))


def test_columns_that_were_asked_for_unchanged_keep_their_outliers_and_gaps(tmp_path):
    rows = staff()
    rows.loc[0, "pay"], rows.loc[1, "pay"] = 9_876_543, np.nan
    made, _ = written(rows, "anonymize:mondrian", tmp_path, quasi_identifiers=["age", "born"])
    assert np.array_equal(np.sort(pd.to_numeric(made["pay"])), np.sort(rows["pay"]), equal_nan=True)


@pytest.mark.parametrize("role", ["target", "sensitive"])
def test_a_target_or_a_sensitive_column_alone_asks_for_no_outlier(tmp_path, role):
    rows = staff()
    rows.loc[0, "pay"] = 9_876_543
    made, _ = written(rows, "anonymize:mondrian", tmp_path, **{role: "pay"})
    assert sorted(numbers_in(made["pay"]))[:290] == sorted(rows["pay"])[:290]
    assert numbers_in(made["pay"]).max() == rows["pay"][1:].max()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_without_dp_knows_no_rare_class_or_category():
    rows = staff()
    rows.loc[0, "left"], rows.loc[1, "team"] = "fired", "purple"
    model = pettk.private_model(rows, target="left", pet="gradient:laplace", model="mlp epochs=1")
    assert list(model.classes_) == ["no", "yes"]
    assert set(model.predict(rows)) <= {"no", "yes"}
    rows["left"] = rows["left"].replace("yes", "no")
    with pytest.raises(InputError, match="only one class of 'left' is held by 5 people"):
        pettk.private_model(rows, target="left", pet="gradient:laplace", model="mlp epochs=1")


def test_a_release_with_round_ends_can_be_audited(tmp_path):
    rows = staff(600)
    written(rows[:300], "anonymize:mondrian", tmp_path)
    found = pettk.audit(rows[:300], rows[300:], tmp_path / "out.csv", target="left")
    assert found.risk.value > 0.3


@pytest.mark.parametrize("name", [name for name in PUBLISHERS if name.startswith("synthetic:")])
def test_a_release_too_large_to_make_is_refused_at_once(name):
    with pytest.raises(InputError, match="rows=1000000000000"):
        pettk.protect(staff(), target="left", pet=f"{name} rows=1000000000000")
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 20))).add_prefix("x")
    with pytest.raises(InputError, match="give at most rows=5000000"):
        PUBLISHERS[name](rows=9_000_000).check(pettk.api.read_table(wide))
