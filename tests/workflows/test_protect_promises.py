"""What `protect` says of a file is true of that file."""

import hashlib
import json
import math
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import ANY_TASK, PET, Guarantee, Release, read_table
from pettk.protocol import domains
from pettk.protocol.checks import examine, warnings_from


def table(rows=300, seed=7):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 85, rows)
    outcome = np.where(rng.random(rows) < age / 120, "yes", "no")
    return pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "outcome": outcome})


GIVEN = "james mary john linda robert susan david karen maria carlos anna peter laura kevin sarah paul"
FAMILY = "smith jones brown davis miller wilson moore taylor garcia clark lewis walker"


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("header", ["first", "x"])
def test_names_are_set_aside_at_any_size(rows, header):
    rng = np.random.default_rng(0)
    odd = ["".join(rng.choice([*"bdkltaeiou"], 7)) for _ in range(rows // 5)]
    given = np.where(rng.random(rows) < 0.3, rng.choice(odd, rows), rng.choice(GIVEN.split(), rows))
    frame = table(rows).assign(**{header: given, "z": rng.choice(FAMILY.upper().split(), rows)})
    assert pettk.inspect(frame, target="outcome").data.dropped == {header: "identifier", "z": "identifier"}


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("town", "Austin Charlotte Florence Lincoln Jackson Madison Victoria Houston Dallas"),
        ("x", "Leeds York Bath Bristol Oxford Derby Exeter Norwich Durham Ely Lincoln"),
        ("x", "White Black Asian Other"),
        ("x", "January February March April May June July August September October November December"),
        ("x", "asthma gout influenza migraine anaemia diabetes angina eczema"),
    ],
)
def test_towns_and_diagnoses_are_data(header, values):
    frame = table().assign(**{header: np.resize(values.split(), 300)})
    assert pettk.inspect(frame, target="outcome").data.dropped == {}


def test_large_amounts_are_numbers(tmp_path):
    amounts = (10 ** np.random.default_rng(0).uniform(3, 18.5, 300)).astype("int64") | 1
    (frame := table().assign(sent=amounts)).to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, tmp_path / "t.csv"):
        assert pettk.inspect(source, target="outcome").data.columns["sent"] == "numeric"


@pytest.mark.parametrize("telltale", ["a visit's number", "constant columns", None])
def test_a_person_number_draws_a_warning_whatever_its_name(telltale):
    rng = np.random.default_rng(0)
    frame = table().assign(ENROLLED=np.repeat(rng.choice(9_999_999, 100, replace=False), 3))
    if telltale == "a visit's number":
        frame["period"] = [1, 2, 3] * 100
    elif telltale:
        frame["age"] = np.repeat(frame.age[:100].to_numpy(), 3)
    warnings = " ".join(pettk.inspect(frame.sample(frac=1, random_state=0), target="outcome").data.warnings)
    assert ("'ENROLLED' repeats" in warnings) == bool(telltale)


@pytest.mark.parametrize("pet", ["input:laplace epsilon=1000", "anonymize:mondrian", "synthetic:cart", "synthetic:mst"])
def test_a_one_off_remark_is_not_released(cli, tmp_path, pet):
    remarks = np.resize(np.array(["none given", "follow up", "stable"], dtype=object), 300)
    remarks[:2] = "call daughter Mary Exampleton", "lives at 12 Madeup Street"
    table().assign(remark=remarks).to_csv(tmp_path / "t.csv", index=False)
    words = ["--target", "outcome", "--quasi-identifiers", "age,sex", "--out", tmp_path / "out.csv"]
    status, out, _ = cli("protect", "--data", tmp_path / "t.csv", "--pet", pet, *words)
    assert (status, "Suppressed: 2 cells" in out) == (0, True)
    assert not re.search("Exampleton|Madeup", (tmp_path / "out.csv").read_text())
    assert bool(re.search("Released unchanged: .*'remark', 'outcome'", out)) == ("mondrian" in pet) or "1000" in pet


def test_rarity_counts_people():
    frame = table().assign(person=np.arange(300) // 10, job=["astronaut"] * 20 + ["nurse", "clerk"] * 140)
    made = pettk.protect(frame, group="person", quasi_identifiers="age", pet="anonymize:mondrian").to_frame()
    assert set(made.job.dropna()) == {"nurse", "clerk"}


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
[columns.age]
bounds = [0, 120]
decimals = 0
nullable = true
[columns.dose]
bounds = [0, 2000]
decimals = 3
unit = "# kg"
nullable = true
[columns.empty]
bounds = [0, 10]
decimals = 1
nullable = true
[columns.seen]
bounds = [2020-01-01, 2029-12-31]
format = "%m/%d/%Y"
nullable = true
[columns.sex]
categories = ["f", "m", "x"]
nullable = true
[columns.outcome]
categories = ["no", "yes"]
nullable = false
"""
ODD = {
    "age": ["37.25", "1,5", "5 mg", "", "unknown", "<5", "1e3"],
    "dose": ["1,5", "7 lb", "1.234,5", "", "0.00001"],
    "empty": ["5 mg", "3.14159", "$4"],
    "seen": ["13/01/2021", "2021-03-04 10:30", "4 March 2021", "", "1.2.21"],
    "sex": ["x", "F", "", "NA"],
    "outcome": ["maybe", "", "YES"],
}


def neighbours():
    frame = table(40).astype(object)
    return frame.assign(
        dose=[f"1.{i:03} kg" for i in range(40)], empty="", seen=[f"0{i % 9 + 1}/02/2021" for i in range(40)]
    )


def export(frame, folder, schema, pet):
    frame.to_csv(folder / "in.csv", index=False)
    (folder / "s.toml").write_text(schema)
    protected = pettk.protect(
        folder / "in.csv", schema=folder / "s.toml", pet=pet, out=folder / "out.csv", overwrite=True
    )
    return (folder / "out.csv").read_text().splitlines(), protected.statement | {"sha256": "", "date": ""}


@settings(max_examples=40)
@given(row=st.fixed_dictionaries({}, optional={name: st.sampled_from(cells) for name, cells in ODD.items()}))
def test_with_a_full_schema_one_row_decides_nothing_but_itself(row, tmp_path_factory):
    folder, other = tmp_path_factory.mktemp("neighbours"), neighbours()
    other.loc[0, list(row)] = list(row.values())
    lines, stated = export(neighbours(), folder, FULL, Echo())
    assert stated["guarantee"]["caveats"] == ["floating-point-noise"]
    if row.get("outcome") in ("maybe", ""):
        with pytest.raises(pettk.InputError, match="'outcome'"):
            export(other, folder, FULL, Echo())
        return
    changed, restated = export(other, folder, FULL, Echo())
    assert (restated, len(changed), changed[0]) == (stated, len(lines), lines[0])
    assert len(set(lines) - set(changed)) <= 1


@pytest.mark.parametrize("pet", ["input:laplace", "synthetic:mst"])
def test_a_real_pet_writes_neighbours_in_one_form(pet, tmp_path):
    other = neighbours()
    other.loc[0, ["age", "empty", "seen", "dose"]] = "37.25", "5 mg", "2021-03-04 10:30", "1,5"
    (first, stated), (second, restated) = (export(frame, tmp_path, FULL, pet) for frame in (neighbours(), other))
    assert stated == restated
    assert not any("read from the rows" in caveat for caveat in stated["caveats"])
    form = r"(-?\d+)?,[fmx]?,(no|yes),('?-?[\d.]+ kg)?,(-?\d+(\.\d)?)?,(\d\d/\d\d/\d{4})?"
    assert [line for line in first[1:] + second[1:] if not re.fullmatch(form, line)] == []


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("decimals = 0\n", "age"),
        ('format = "%m/%d/%Y"\n', "seen"),
        ('decimal = "."\n', "dose"),
        ('categories = ["no", "yes"]\n', "outcome"),
        ("nullable = false\n", "outcome"),
        ("[columns.empty]\nbounds = [0, 10]\ndecimals = 1\nnullable = true\n", "empty"),
    ],
)
def test_what_is_not_declared_keeps_a_caveat_that_names_the_column(line, column, tmp_path):
    schema = 'date_order = "mdy"' + FULL.replace(line, "")
    assert any(repr(column) in caveat for caveat in export(neighbours(), tmp_path, schema, Echo())[1]["caveats"])


def test_two_units_are_refused_until_one_is_declared_and_a_list_drops_no_declared_column(tmp_path):
    frame = neighbours().assign(dose=["70 kg", "150 lb"] * 20)
    with pytest.raises(pettk.InputError, match="several units"):
        export(frame, tmp_path, FULL.replace('unit = "# kg"', ""), Echo())
    export(frame, tmp_path, FULL, Echo())
    frame.at[0, "age"] = [1, 2]
    assert pettk.protect(frame, schema=tmp_path / "s.toml", pet=Echo()).to_frame().age.isna().sum() == 1


def test_a_written_schema_lifts_every_caveat_once_it_is_uncommented(tmp_path):
    neighbours().drop(columns="empty").to_csv(tmp_path / "t.csv", index=False)
    text = pettk.inspect(tmp_path / "t.csv", target="outcome", date_order="dmy").to_schema()
    (tmp_path / "s.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    assert pettk.protect(tmp_path / "t.csv", schema=tmp_path / "s.toml", pet=Echo()).guarantee.caveats == (
        "floating-point-noise",
    )


def test_domains_can_be_found_privately():
    frame = table(6000).astype({"age": float})
    frame.loc[0] = 9999.25, "secret", "maybe"
    protected = pettk.protect(frame, target="outcome", pet="input:laplace epsilon=8 clip=true", find_domain=0.25)
    made, guarantee = protected.to_frame(), protected.guarantee
    assert (guarantee.epsilon, guarantee.delta) == (8, domains.DELTA)
    assert ("bounds-from-data" in guarantee.caveats, "kinds-from-data" in guarantee.caveats) == (False, True)
    assert (set(made.sex.dropna()), set(made.outcome), len(made)) == ({"f", "m"}, {"no", "yes"}, 6000)
    assert (made.age.max() <= 128, (made.age % 1 == 0).all()) == (True, True)
    with pytest.raises(pettk.InputError, match="too few rows"):
        pettk.protect(frame[:50], target="outcome", pet="input:laplace", find_domain=0.2)
    with pytest.raises(pettk.InputError, match="none to share"):
        pettk.protect(frame, target="outcome", pet="anonymize:mondrian", find_domain=0.2)


def test_the_noise_for_domains_is_the_analytic_gaussians(monkeypatch):
    monkeypatch.setattr(domains, "DELTA", 2e-5)
    counts = domains._Counts(8, 1.0, np.random.default_rng(0))
    assert counts.sigma == pytest.approx(4 * 3.730632)
    assert counts.noisy(np.zeros(20_000)).std() == pytest.approx(counts.sigma, rel=0.03)
    assert 8 * math.erfc((counts.threshold - 1) / counts.sigma / 2**0.5) / 2 * (1 + math.e) == pytest.approx(1e-5)


def test_exports_draw_from_a_cryptographic_generator():
    class Spy(Echo):
        def release(self, train, rng):
            used.append(type(rng.bit_generator).__name__)
            return super().release(train, rng)

    used = []
    pettk.protect(table(), pet=Spy())
    assert used == ["ChaCha"]


@pytest.mark.parametrize(
    ("pet", "said"),
    [("anonymize:mondrian k=1", "k=1 protects nothing"), ("input:laplace epsilon=100000", "ε=100000 is so large")],
)
def test_a_setting_that_protects_nothing_is_named_with_what_it_copies(pet, said):
    frame = table().assign(weight=np.random.default_rng(0).normal(80, 9, 300).round(1))
    warnings = " ".join(pettk.protect(frame, target="outcome", pet=pet).warnings)
    assert said in warnings
    assert "a copy of one real person's row" in warnings
    assert pettk.protect(frame, target="outcome", pet="anonymize:mondrian k=10").checks.copied_rows == 0


def test_an_escaped_cell_is_mentioned(cli, tmp_path):
    table().assign(sign=["=a", "b"] * 150).to_csv(tmp_path / "t.csv", index=False)
    words = ["--quasi-identifiers", "age", "--pet", "anonymize:mondrian", "--out", tmp_path / "o.csv"]
    assert "Escaped: 150 cells" in cli("protect", "--data", tmp_path / "t.csv", *words)[1]


def test_evidence_must_be_of_this_table_and_setting(tmp_path):
    frame, evidence = table(), tmp_path / "results.json"
    options = {"models": "majority", "attacks": "exact-match", "metrics": "accuracy", "repeats": 2, "jobs": 1}
    results = pettk.evaluate(frame, target="outcome", pets="anonymize:mondrian k=1", **options)
    evidence.write_text(results.to_json())
    protected = pettk.protect(frame, target="outcome", pet="anonymize:mondrian k=1", evidence=evidence)
    assert protected.risk == results.cells[1].risk
    assert any("was ruled out in" in warning for warning in protected.warnings)
    with pytest.raises(pettk.InputError, match="did not evaluate anonymize:mondrian k=2"):
        pettk.protect(frame, target="outcome", pet="anonymize:mondrian k=2", evidence=evidence)
    with pytest.raises(pettk.InputError, match="did not evaluate this table"):
        pettk.protect(
            frame[1:], target="outcome", pet="anonymize:mondrian k=1", evidence=evidence, out=tmp_path / "o.csv"
        )
    assert list(tmp_path.iterdir()) == [evidence]


def test_the_record_adds_up_what_a_table_has_spent(tmp_path):
    frame, record = table().assign(person=np.arange(300) // 3), tmp_path / "record.json"
    frame.to_csv(source := tmp_path / "t.csv", index=False)

    def total(data, pet, **options):
        return pettk.protect(data, pet=pet, record=record, **options).total

    assert total(source, "input:laplace epsilon=1", target="outcome", out=tmp_path / "a.csv")["epsilon"] == 1
    (entry,) = json.loads(record.read_text())["entries"]
    hashes = [hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in ("t.csv", "a.csv")]
    assert [entry["input_sha256"], entry["output_sha256"]] == hashes
    assert (entry["columns_left_out"], "copied_rows" in entry["checks"]) == ({"person": "identifier"}, True)
    # The same cells in another order and form. MST's ε is for a row added or removed, so it counts twice.
    both = total(frame[::-1], "synthetic:mst epsilon=0.5 delta=1e-8")
    assert (both["epsilon"], both["delta"]) == pytest.approx((2, (1 + math.exp(0.5)) * 1e-8))
    assert total(table(seed=1), "input:laplace epsilon=3")["epsilon"] == 3
    people = total(source, "input:laplace epsilon=1", group="person")
    assert (people["epsilon"], people["unit"]) == (pytest.approx(3 * 2 + 1), "person")
    total(source, "anonymize:mondrian")
    assert "no bound holds" in total(source, "input:laplace")["summary"]
    (tmp_path / "mine.json").write_text("[1]")
    with pytest.raises(pettk.InputError, match="not a record"):
        pettk.protect(source, pet="input:laplace", record=tmp_path / "mine.json")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no device that is always full")
def test_a_full_disk_on_standard_output_gives_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "pettk", "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "pettk: error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("lines", ['f = ["a", "b"]\nm = ["a"]', 'f = ["a", ""]\nm = ["a", "b"]', 'f = ["a"]'])
def test_a_gap_in_a_hierarchy_is_named(lines, tmp_path):
    (tmp_path / "s.toml").write_text(f"[columns.sex.hierarchy]\n{lines}")
    with pytest.raises(pettk.InputError, match="has a gap"):
        read_table(table(), schema=tmp_path / "s.toml")


def test_fresh_rows_that_match_real_ones_by_chance_seldom_draw_a_warning():
    def rows(seed):
        frame = table(400, seed).assign(town=np.random.default_rng([seed, 1]).integers(26, size=400))
        return read_table(frame, target="outcome")

    def warned(real, made):
        return any("a copy of" in text for text in warnings_from(examine(real, Release(made)), real, len(made)))

    assert sum(warned(rows(seed), rows(seed + 1000)) for seed in range(40)) <= 1
    assert warned(rows(0), rows(0))
