"""Pseudonyms, shifted dates and Safe Harbor, each checked on the written file."""

import hmac
import json
import os
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import InputError

PSEUDONYMIZE = "anonymize:pseudonymize"
DATES = ["admitted", "discharged"]


def visits(people=100):
    """`mark` is released as it is, so it tells which real row a released one is."""
    rng, who = np.random.default_rng(0), np.arange(3 * people) // 3
    admitted = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, len(who)), "D")
    columns = {
        "patient_id": 50_000 + 7 * who,
        "name": [f"Person {number}" for number in who],
        "visit_id": [f"V{number:06}" for number in range(len(who))],
        "sex": rng.choice(["f", "m"], people)[who],
        "admitted": admitted,
        "discharged": admitted + pd.to_timedelta(rng.integers(0, 12, len(who)), "D"),
    }
    return pd.DataFrame(columns).assign(mark=np.arange(len(who)) + 0.5)


def written(real, out, pet=PSEUDONYMIZE, **options):
    pettk.protect(real, pet=pet, out=out, overwrite=True, **options)
    made = pd.read_parquet(out) if out.suffix == ".parquet" else pd.read_csv(out, dtype=str).astype({"mark": float})
    return made.sort_values("mark", ignore_index=True)


def shifts(made, real, name="admitted"):
    return (pd.to_datetime(made[name]) - real[name]).dt.days


def test_keys_become_hmacs_and_each_persons_dates_move_together(tmp_path):
    real = visits()
    made = written(real, tmp_path / "out.csv", key_file=tmp_path / "key", group="patient_id")
    assert list(made.columns) == [name for name in real.columns if name != "name"]
    key = (tmp_path / "key").read_bytes().strip()
    for name in ("patient_id", "visit_id"):
        expected = [hmac.new(key, f"pseudonym\0{cell}".encode(), "sha256").hexdigest()[:32] for cell in real[name]]
        assert list(made[name].str[1:]) == expected
    moved = shifts(made, real)
    assert moved.equals(shifts(made, real, "discharged"))
    assert moved.groupby(real["patient_id"]).nunique().max() == 1
    assert (moved.abs().between(1, 365).all(), moved.min() < -300, moved.max() > 300) == (True, True, True)
    assert made["sex"].equals(real["sex"])
    assert "still personal data" in (tmp_path / "out.csv.txt").read_text()


@settings(max_examples=4)
@given(
    keys=st.lists(st.integers(1, 10**12), min_size=30, max_size=40, unique=True),
    spelling=st.sampled_from(["{}", "MRN-{}", "é {}"]),
)
def test_pseudonyms_and_shifts_agree_across_tables_under_one_key_and_differ_under_another(
    tmp_path_factory, keys, spelling
):
    folder, real = tmp_path_factory.mktemp("linked"), visits(len(keys))
    real["patient_id"] = np.repeat([spelling.format(key) for key in keys], 3)
    patients = real[::3].reset_index(drop=True)[["patient_id", "admitted", "sex", "mark"]][::-1]
    patients = patients.rename(columns={"patient_id": "id"}).astype({"id": int if spelling == "{}" else str})
    own = written(real, folder / "visits.csv", key_file=folder / "one", group="patient_id")[::3].reset_index(drop=True)
    same = written(patients, folder / "patients.parquet", key_file=folder / "one")
    other = written(patients, folder / "patients.parquet", key_file=folder / "two")
    assert list(same["id"]) == list(own["patient_id"])
    assert list(same["admitted"]) == list(pd.to_datetime(own["admitted"]))
    assert same["id"].is_unique
    assert not {*same["id"]} & {*other["id"]}
    assert (same["admitted"] != other["admitted"]).mean() > 0.8


def test_rows_with_no_key_move_alike_in_every_release_and_without_a_key_file_nothing_agrees(tmp_path):
    real, out = visits()[["admitted", "sex", "mark"]], tmp_path / "out.csv"
    first, second = (written(real, out, key_file=tmp_path / "key") for _ in range(2))
    assert (first.equals(second), shifts(first, real).nunique() > 100) == (True, True)
    assert shifts(first, real).groupby(real["admitted"]).nunique().max() > 1
    assert not {*written(visits(), out)["patient_id"]} & {*written(visits(), out)["patient_id"]}


def test_a_statistical_file_holds_the_pseudonyms_themselves_and_no_codes_for_them(tmp_path):
    expected = set(written(visits(), tmp_path / "out.csv", key_file=tmp_path / "key")["patient_id"])
    pettk.protect(visits(), pet=PSEUDONYMIZE, key_file=tmp_path / "key", out=tmp_path / "out.dta")
    assert set(pd.read_stata(tmp_path / "out.dta", convert_categoricals=False)["patient_id"]) == expected


def test_safe_harbor_keeps_the_codes_for_a_missing_age(tmp_path):
    real = patients()[["age", "state", "mark"]]
    real = real.assign(age=real["age"].mask(real.index < 20, -9).mask(real.index < 10, -8))
    made = written(real, tmp_path / "out.csv", "anonymize:safe-harbor", missing="-9,-8")
    assert list(made["age"][:20]) == ["-8"] * 10 + ["-9"] * 10


def test_months_move_by_whole_months(tmp_path):
    real = visits().assign(**{name: visits()[name].dt.strftime("%Y-%m") for name in DATES})
    made = written(real, tmp_path / "out.csv")
    moved = pd.DataFrame({name: pd.PeriodIndex(made[name], freq="M").asi8 for name in DATES})
    moved -= pd.DataFrame({name: pd.PeriodIndex(real[name], freq="M").asi8 for name in DATES})
    assert (moved.stack().groupby(real["patient_id"].repeat(2).to_numpy()).nunique().max(), moved.all(axis=None)) == (
        1,
        True,
    )


def test_the_key_is_its_owners_alone_and_is_in_no_output(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits().to_csv("visits.csv", index=False)
    words = ["--data", "visits.csv", "--pet", PSEUDONYMIZE]
    said = [cli("evaluate", *words, "--repeats", "2", "--jobs", "1", "--attack", "nearest-record", "--out", "results")]
    assert sorted(os.listdir()) == ["results", "visits.csv"]  # noqa: PTH208
    more = "--evidence results/results.json --max-risk 1 --record record.json --key-file key --out out.csv"
    said.append(cli("protect", *words, *more.split()))
    assert [one[0] for one in said] == [0, 0]
    key = (tmp_path / "key").read_text().strip()
    assert (len(key), os.name != "posix" or (tmp_path / "key").stat().st_mode & 0o777 == 0o600) == (64, True)
    texts = [
        path.read_text() for path in tmp_path.rglob("*") if path.is_file() and path.name not in ("key", "visits.csv")
    ]
    assert not any(key[:16] in text or re.search(r"Person \d|V000\d", text) for text in (*texts, str(said)))


def test_a_bad_key_file_is_refused(tmp_path):
    def refused(message, key_file=tmp_path / "key", pet=PSEUDONYMIZE, out="out.csv"):
        with pytest.raises(InputError, match=message) as error:
            pettk.protect(visits(), pet=pet, key_file=key_file, out=tmp_path / out, overwrite=True)
        assert "hunter" not in str(error.value)
        assert not (tmp_path / "out.csv.json").exists()

    (tmp_path / "key").touch(0o600)
    (tmp_path / "key").write_text("hunter2\n")
    refused("too short")
    if os.name == "posix":
        (tmp_path / "key").write_text("hunter2" * 10)
        (tmp_path / "key").chmod(0o640)
        refused("others can read")
    refused("not a plain file", tmp_path)
    refused("cannot use the key file", tmp_path / "absent" / "key")
    refused("does not apply to anonymize:mondrian", pet="anonymize:mondrian")
    refused("never overwritten", tmp_path / "out.csv")
    with pytest.raises(InputError, match="makes a table and no model"):
        pettk.protect(visits(), target="sex", pet=PSEUDONYMIZE, out=tmp_path / "model.onnx")


def patients(rows=400):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 105, rows)
    zips = [
        f"{area}{end:02}"
        for area, end in zip(rng.choice(["021", "036", "941"], rows), rng.integers(0, 40, rows), strict=True)
    ]
    columns = {
        "mrn": [f"M{number:07}" for number in range(rows)],
        "email": [f"person{number}@example.org" for number in range(rows)],
        "age": age,
        "age_band": [f"{one // 5 * 5}-{one // 5 * 5 + 4}" for one in age],
        "born": pd.to_datetime((2025 - age).astype(str)) + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
        "birth_year": 2025 - age,
        "admit_month": rng.integers(1, 13, rows),
        "zip": zips,
        "city": rng.choice(["Boston", "Keene", "Oakland"], rows),
        "latitude": rng.uniform(37, 43, rows).round(4),
        "state": rng.choice(["MA", "NH", "CA"], rows),
        "hours_per_week": rng.integers(1, 50, rows),
        "birth_weight": rng.integers(1900, 2400, rows),
        "has_phone": rng.choice(["no", "yes"], rows),
    }
    return pd.DataFrame(columns).assign(mark=np.arange(rows) + 0.5)


@pytest.mark.parametrize("zips", [str, int])
def test_safe_harbor_leaves_years_three_digits_and_no_age_over_89(tmp_path, zips):
    real = patients()
    made = written(real.astype({"zip": zips}), tmp_path / "out.csv", "anonymize:safe-harbor year=2025")
    kept = ["state", "hours_per_week", "birth_weight", "has_phone"]
    assert list(made.columns) == ["age", "age_band", "born", "birth_year", "zip", *kept, "mark"]
    assert made[kept].equals(real[kept].astype(str))
    old = real["age"] > 89
    assert list(made["age"]) == list(real["age"].astype(str).mask(old, ">=90"))
    assert list(made["age_band"]) == list(real["age_band"].mask(old, ">=90"))
    assert list(made["born"]) == list(made["birth_year"]) == list(real["birth_year"].astype(str).mask(old, "<=1935"))
    assert list(made["zip"]) == list(real["zip"].str[:3].replace("036", "000"))
    stated = json.loads((tmp_path / "out.csv.json").read_text())
    found = {point["letter"]: list(point["columns"]) for point in stated["safe_harbor"]}
    assert (len(found), found["B"], found["F"], found["H"]) == (18, ["zip", "city", "latitude"], ["email"], ["mrn"])
    assert all(point["confirm"] for point in stated["safe_harbor"])
    assert (stated["guarantee"]["kind"], "no legal finding" in stated["caveats"][0]) == ("none", True)


def test_safe_harbor_removes_an_identifier_that_was_kept_and_refuses_such_a_target(tmp_path):
    real = patients().assign(mrn=np.arange(400) // 10, zip=np.resize(["SW1A 1AA", "EH1 2NG"], 400))
    made = written(real, tmp_path / "out.csv", "anonymize:safe-harbor", keep="mrn", no_group=True)
    assert not {"mrn", "zip"} & {*made.columns}
    for target in ("city", "age"):
        with pytest.raises(InputError, match=f"must change '{target}'"):
            pettk.protect(real, target=target, no_group=True, pet="anonymize:safe-harbor")


def test_attacks_see_through_years_and_shifted_dates():
    real = patients()[["born", "zip", "state"]].assign(seen=visits(134)["admitted"])
    pets, keys = ["anonymize:safe-harbor", PSEUDONYMIZE], "born,seen"
    cells = pettk.evaluate(real, pets=pets, quasi_identifiers=keys, repeats=2, jobs=1).cells[1:]
    assert (cells[0].risk.value > 0.55, cells[1].risk.value > 0.9) == (True, True)
    # The time between two dates is as it was, and few people share it.
    assert cells[1].linkage["reidentified"].value > 0.95


def test_attacks_see_through_one_date_a_visit_where_the_visits_are_linked():
    real, roles = (
        visits(200)[["patient_id", "sex", "admitted"]],
        {"group": "patient_id", "quasi_identifiers": "admitted"},
    )
    cell = pettk.evaluate(real, pets=PSEUDONYMIZE, attacks="date-intervals", repeats=2, jobs=1, **roles).cells[1]
    assert (cell.risk.value > 0.8, cell.linkage["reidentified"].value > 0.95) == (True, True)


def test_memory_does_not_grow_with_the_square_of_the_keys(tmp_path):
    real = visits(2000)[["visit_id", "sex"]]
    pettk.protect(real[:50], pet=PSEUDONYMIZE, out=tmp_path / "first.csv")
    tracemalloc.start()
    pettk.protect(real, pet=PSEUDONYMIZE, out=tmp_path / "out.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(real) ** 2 / 2
