import hashlib
import json
import pickle
from dataclasses import dataclass

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier

import pettk
from pettk.api import PET, Dial, Guarantee, PettkError, Release
from pettk.data.audit import load_audit
from pettk.data.options import TableOptions


@dataclass(frozen=True, kw_only=True)
class Copy(PET):
    name = "copy"
    publishes = True

    def release(self, train, rng):
        return Release(train, np.arange(len(train)))


@pytest.fixture
def source(people, tmp_path):
    people.to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


READERS = {"out.csv": pd.read_csv, "out.parquet": pd.read_parquet, "out.xlsx": pd.read_excel}


@pytest.mark.parametrize("pet", ["anonymize:mondrian", "anonymize:generalize"])
@pytest.mark.parametrize("name", READERS)
def test_pandas_alone_confirms_k(cli, source, tmp_path, pet, name):
    known = ["age", "weight", "admitted", "city"]
    flags = ["--target", "y", "--quasi-identifiers", ",".join(known), "--out", tmp_path / name]
    status, out, _ = cli("protect", "--data", source, "--pet", pet, "k=7", *flags)
    assert (status, "k=7" in out) == (0, True)
    frame = READERS[name](tmp_path / name)
    assert list(frame.columns) == ["age", "y", "weight", "admitted", "zip", "city", "smoker"]
    sizes = frame.groupby(known, dropna=False).size()
    assert sizes.min() >= 7
    assert len(sizes) > 1


def test_two_exports_with_noise_differ_and_the_side_file_does_not(people, tmp_path):
    for name, rows in (
        ("a.csv", people),
        ("b.csv", people),
        ("c.csv", people.assign(age=people.age + 7, weight=people.weight * 2)),
    ):
        pettk.protect(rows, target="y", pet="input:laplace epsilon=5", out=tmp_path / name)
    first, second = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    assert sorted(first.age) != sorted(second.age)
    side, other = (json.loads((tmp_path / f"{name}.csv.json").read_text("utf-8")) for name in "ac")
    assert side["sha256"] == hashlib.sha256((tmp_path / "a.csv").read_bytes()).hexdigest()
    assert side | {"sha256": "", "date": ""} == other | {"sha256": "", "date": ""}
    assert "seed" not in json.dumps(side)
    assert (side["guarantee"]["epsilon"], "bounds-from-data" in side["guarantee"]["caveats"]) == (5, False)


def test_rows_come_back_shuffled_in_the_users_own_formats(tmp_path):
    lines = [
        f"{i % 28 + 1:02}/03/2024;{i},5;{'ja' if i % 3 else 'nein'};00{i % 2};{i * i} €;" + "7" * (i % 2)
        for i in range(40)
    ]
    (tmp_path / "in.csv").write_text("\n".join(["Tag;Maß;y;PLZ;Preis;n", *lines]), "utf-8")
    pettk.protect(tmp_path / "in.csv", target="y", pet=Copy(), out=tmp_path / "out.csv")
    header, *rows = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert (header, sorted(rows)) == ("Tag;Maß;y;PLZ;Preis;n", sorted(lines))
    assert rows != lines


def test_a_frame_comes_back_with_its_types(people):
    people = people.assign(y=(people.y == "yes").astype(int), admitted=people.admitted.astype("datetime64[us]"))
    frame = pettk.protect(people, target="y", pet=Copy()).to_frame()
    order = ["admitted", "age", "weight"]
    expected = people.drop(columns=["patient_id", "name"]).sort_values(order, ignore_index=True)
    pd.testing.assert_frame_equal(frame.sort_values(order, ignore_index=True), expected)


@pytest.mark.parametrize("name", [*READERS, "out.tsv.gz"])
@pytest.mark.parametrize("decimal", ".,")
def test_an_audit_reads_what_protect_writes(people, tmp_path, name, decimal):
    people.to_csv(real := tmp_path / "real.csv", index=False, sep=";", decimal=decimal)
    written = pettk.protect(real, target="y", pet="anonymize:mondrian k=3", out=tmp_path / name)._table
    found = load_audit(real, real, tmp_path / name, TableOptions(target="y"))
    assert found.warnings == ()
    np.testing.assert_array_equal(found.release.values, written.values)
    for column, cells in found.release.generalized.items():
        for part in {"low", "high", "holds"} & {*vars(cells)}:
            np.testing.assert_array_equal(getattr(cells, part), getattr(written.generalized[column], part))
        if column in ("weight", "city"):
            np.testing.assert_array_equal(cells.missing, written.generalized[column].missing)


def test_groups_of_a_hierarchy_are_written_by_name(tmp_path):
    (tmp_path / "s.toml").write_text("[columns.x.hierarchy]\na = ['AB']\nb = ['AB']\nc = ['CD']\nd = ['CD']")
    frame = pd.DataFrame({"x": [*"abcd"] * 5, "y": [0, 1] * 10})
    options = {"target": "y", "schema": tmp_path / "s.toml"}
    release = pettk.protect(frame, pet="anonymize:generalize k=10", **options).to_frame()
    assert set(release.x) == {"AB", "CD"}
    assert load_audit(frame, frame, release, TableOptions(**options)).release.generalized["x"].holds.sum() == 40


def test_formulas_stay_text(read, tmp_path):
    frame = pd.DataFrame({"=A1": ["=1+1", "@SUM(A1)", "-2+3", "+cmd"] * 5, "n": -1.5, "y": ["=x", "b"] * 10})
    for name in ("out.csv", "out.xlsx"):
        pettk.protect(frame, target="y", pet=Copy(), out=tmp_path / name)
        assert read(tmp_path / name).table.columns == read(frame).table.columns
    text = pd.read_csv(tmp_path / "out.csv")
    assert (set(text["'=A1"]), set(text.n)) == ({"'" + cell for cell in frame["=A1"]}, {-1.5})
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}


def test_nothing_is_overwritten_unless_asked_and_never_the_input(cli, source, tmp_path):
    def protect(out, *flags):
        return cli("protect", "--data", source, "--target", "y", "--pet", "input:laplace", "--out", out, *flags)

    real = source.read_bytes()
    (tmp_path / "link.csv").symlink_to(source)
    for out in (source, tmp_path / "link.csv"):
        assert "is an input" in protect(out, "--overwrite")[2]
    for taken in ("a.csv", "b.csv.json"):
        (tmp_path / taken).write_text("mine")
        assert "--overwrite" in protect(tmp_path / taken[:5])[2]
        assert (tmp_path / taken).read_text() == "mine"
    assert protect(tmp_path / "a.csv", "--overwrite")[0] == 0
    assert "not a folder" in protect(tmp_path / "nowhere" / "a.csv")[2]
    assert ".parquet" in protect(tmp_path / "a.pdf")[2]
    assert source.read_bytes() == real


def test_a_failure_leaves_no_file(people, tmp_path, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Liar(Copy):
        def guarantee(self, train, model=None):
            return Guarantee(kind="k-anonymity", k=5)

    with pytest.raises(PettkError, match="not 5-anonymous"):
        pettk.protect(people, target="y", pet=Liar(), out=tmp_path / "out.csv")

    def full_disk(table, style, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pettk.workflows.protect.write_table", full_disk)
    with pytest.raises(pettk.InputError, match="No space left"):
        pettk.protect(people, target="y", pet=Copy(), out=tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("pet", "message"),
    [("none", "protects nothing"), ("dp:logistic", r"pettk\.private_model\("), ("input:laplace epsilon=1,2", "one")],
)
def test_what_is_refused(people, pet, message):
    with pytest.raises(pettk.InputError, match=message):
        pettk.protect(people, target="y", pet=pet)


def test_a_pet_that_knows_no_people_says_per_row(people):
    @dataclass(frozen=True, kw_only=True)
    class RowWise(Copy):
        dial = Dial("epsilon", "lower", (0.1, 10))
        epsilon: float

        def guarantee(self, train, model=None):
            return Guarantee(kind="dp", epsilon=self.epsilon, delta=0, neighbours="replace")

    people["patient_id"] = np.arange(len(people)) // 4
    protected = pettk.protect(people, target="y", group="patient_id", pet=RowWise(epsilon=1))
    assert "rows-not-people" in protected.guarantee.caveats
    assert protected.statement["summary"] == "DP ε=1 δ=1e-07 per row"
    assert "for a person with 4 rows, the most that anyone has, it is ε=4" in " ".join(protected.warnings)


@pytest.mark.filterwarnings("ignore:column .age. gives the target away")
def test_the_private_model_predicts_on_raw_rows(people):
    people["y"] = (people.age > 50).astype(int)
    model = pettk.private_model(people, target="y", pet="dp:logistic epsilon=1000")
    assert is_classifier(model)
    assert (model.classes_.tolist(), model.guarantee_.epsilon) == ([0, 1], 1000)
    new = people.iloc[:, ::-1].drop(columns=["y", "name"]).assign(city="Oslo")
    assert (model.predict(new) == people.y).mean() == model.score(new, people.y) > 0.8
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(model.predict_proba(new[:1]), probabilities[:1], rtol=1e-5)
    stored = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(new), probabilities)
    assert b"Person" not in stored
    assert people.weight[1:4].to_numpy().tobytes() not in stored
    again = clone(model).fit(people.drop(columns="y"), people.y)
    assert not np.array_equal(again.predict_proba(new), probabilities)
    with pytest.raises(pettk.InputError, match="'age' is not in"):
        model.predict(new.drop(columns="age"))


@pytest.mark.filterwarnings("ignore:column .age. gives the target away")
def test_a_private_model_from_a_protected_table(people):
    people["y"] = np.where(people.age > 50, "old", "young")
    options = {"target": "y", "quasi_identifiers": ["age"], "model": DecisionTreeClassifier()}
    assert pettk.private_model(people, pet="anonymize:mondrian", **options).score(people, people.y) > 0.85
    with pytest.raises(pettk.InputError, match="protects nothing"):
        pettk.private_model(people, pet="none", **options)
