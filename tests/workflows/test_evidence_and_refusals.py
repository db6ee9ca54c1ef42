"""`protect` and `private_model` hand over what was measured, and stop where they can see a leak coming."""

import json
import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import ANY_TASK, PET, Release, Step, param, read_table
from pettk.data.options import TableOptions
from pettk.protocol.checks import copying, examine
from pettk.protocol.recipe import Made
from pettk.protocol.settings import StepOptions

QUICK = {"models": "naive-bayes", "metrics": "accuracy", "repeats": 2, "jobs": 1}
DP = "input:laplace epsilon=200"


def table(rows=300, seed=7):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 85, rows)
    frame = pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "pulse": rng.normal(70, 9, rows).round(1)})
    return frame.assign(outcome=np.where(rng.random(rows) < age / 100, "yes", "no"))


@dataclass(frozen=True, kw_only=True)
class Shift(Step):
    name = "shift"
    keeps_dp = True
    by: float = param(1.0, "What is added to the first column.")

    def finish(self, release, prepared, rng):
        return replace(release, values=release.values + self.by * (np.arange(len(release.columns)) == 0))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """A file on which each option can change the release, and the evidence for it under no option."""
    folder, rng, rows = tmp_path_factory.mktemp("evidence"), np.random.default_rng(0), 240
    frame = table(rows).assign(
        outcome=rng.integers(1, 4, rows),
        ward=["isolation"] * 6 + ["nördlich", "west"] * (rows // 2 - 3),
        dose=[f"1.{value:03}" for value in rng.integers(1000, size=rows)],
        seen=[f"{day:02}/{month:02}/2021" for day, month in rng.integers(1, 13, (rows, 2))],
        email=[f"person{number % 60}@example.org" for number in range(rows)],
    )
    frame.to_csv(folder / "t.csv", index=False)
    (folder / "s.toml").write_text("columns.age.bounds = [0, 120]")
    base = {"target": "outcome", "date_order": "dmy", "no_group": True}
    results = pettk.evaluate(
        folder / "t.csv", pets=[DP, "anonymize:mondrian"], attacks="nearest-record", **base, **QUICK
    )
    results.save(folder)
    return folder, base | {"evidence": folder / "results.json", "max_risk": 1}


CHANGES = {
    "target": {"target": "sex"},
    "task": {"task": "regression"},
    "schema": {"schema": "s.toml"},
    "quasi_identifiers": {"quasi_identifiers": "age,sex"},
    "sensitive": {"sensitive": "ward"},
    "group": {"group": "email", "no_group": False},
    "time": {"group": "email", "no_group": False, "time": "seen"},
    "weight": {"weight": "pulse"},
    "analyses": {"analyses": ["pulse ~ age"]},
    "drop": {"drop": "sex"},
    "keep": {"keep": "email"},
    "bins": {"bins": "1.5"},
    "classes": {"classes": "1,2,3,4"},
    "rare_below": {"rare_below": 10},
    "header": {"header": 0, "target": "column4"},
    "encoding": {"encoding": "cp1252"},
    "decimal": {"decimal": ",", "drop": "pulse"},
    "date_order": {"date_order": "mdy"},
    "missing": {"missing": "west"},
    "find_domain": {"find_domain": 0.123},
    "steps": {"steps": [Shift()]},
}
HARMLESS = {
    "delimiter": ",",
    "max_megabytes": 5,
    "max_rows": 999,
    "max_columns": 99,
    "max_categories": 999,
    "sheet": None,
    "subject": None,
    "no_group": True,
}


def test_every_option_is_tried_below():
    assert {f.name for kind in (TableOptions, StepOptions) for f in fields(kind)} == CHANGES.keys() | HARMLESS.keys()


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_evidence_is_refused_whenever_an_option_would_change_the_release(evaluated, change, monkeypatch):
    folder, options = evaluated
    monkeypatch.chdir(folder)
    with pytest.raises(pettk.InputError, match="did not evaluate"):
        pettk.protect("t.csv", pet=DP, out="out.csv", **options | change)
    assert not Path("out.csv").exists()


def test_evidence_holds_under_options_and_formats_that_change_nothing(evaluated):
    folder, options = evaluated
    stored = pettk.Results.load(options["evidence"])
    for pet, cell in zip([DP, "anonymize:mondrian"], stored.cells[1:], strict=True):
        protected = pettk.protect(folder / "t.csv", pet=pet, **options | HARMLESS)
        assert (protected.risk, protected.guarantee.summary) == (cell.risk, cell.guarantee.summary)
        assert protected.guarantee.caveats == cell.guarantee.caveats


def test_evidence_must_be_of_these_rows_this_setting_this_model_and_this_code(evaluated, tmp_path):
    folder, options = evaluated
    with pytest.raises(pettk.InputError, match="did not evaluate anonymize:mondrian k=6"):
        pettk.protect(folder / "t.csv", pet="anonymize:mondrian k=6", **options)
    with pytest.raises(pettk.InputError, match=r"with logistic; .*naive-bayes"):
        pettk.private_model(folder / "t.csv", pet=DP, model="logistic", **options)
    (tmp_path / "t.csv").write_text("\n".join((folder / "t.csv").read_text().splitlines()[:-1]))
    with pytest.raises(pettk.InputError, match="did not evaluate this table"):
        pettk.protect(tmp_path / "t.csv", pet=DP, **options)
    stored = json.loads(options["evidence"].read_text())
    stored["run"]["code"]["pettk_plugins.perturbation"] = "0"
    (tmp_path / "other.json").write_text(json.dumps(stored))
    for evidence in (tmp_path / "other.json", Path(__file__).parents[1] / "fixtures/results-format-1.json"):
        with pytest.raises(pettk.InputError, match="another version"):
            pettk.protect(folder / "t.csv", pet=DP, **options | {"evidence": evidence})


def test_a_setting_that_was_ruled_out_is_refused_until_the_limit_admits_it(tmp_path):
    frame, pet, evidence = table(), "anonymize:mondrian", tmp_path / "results.json"
    pettk.evaluate(frame, target="outcome", pets=pet, **QUICK | {"repeats": 4}).save(tmp_path)
    given = {"target": "outcome", "pet": pet, "evidence": evidence, "out": tmp_path / "out.csv"}
    with pytest.raises(pettk.InputError, match=r"ruled out .*its risk is .*, where the limit is 0.15") as refusal:
        pettk.protect(frame, **given)
    needed = float(str(refusal.value).split()[-1])
    with pytest.raises(pettk.InputError, match="ruled out"):
        pettk.protect(frame, max_risk=needed - 0.01, **given)
    assert not given["out"].exists()
    assert 0.15 < pettk.protect(frame, max_risk=needed, **given).risk.high <= needed


def test_evidence_from_a_sample_says_so(tmp_path):
    options = {"target": "outcome", "max_risk": 1}
    pettk.evaluate(table(), pets=DP, sample=150, attacks="nearest-record", **options, **QUICK).save(tmp_path)
    protected = pettk.protect(table(), pet=DP, evidence=tmp_path / "results.json", **options)
    assert any("a sample of 150 of the 300 rows" in warning for warning in protected.warnings)


@pytest.mark.parametrize("sample", [None, 600])
def test_a_sample_does_not_vouch_for_a_k_anonymous_table(sample, tmp_path):
    given = {"target": "outcome", "pet": "anonymize:mondrian k=20", "evidence": tmp_path / "results.json"}
    options = {"target": "outcome", "sample": sample, "max_risk": 0.9, **QUICK, "metrics": "auc", "repeats": 6}
    results = pettk.evaluate(table(900), pets=given["pet"], **options)
    results.save(tmp_path)
    assert results.recommendation.rules[1] == (("sample",) if sample else ())
    if sample:
        assert results.recommendation.next_steps[0].endswith("--pet anonymize:mondrian k=20 and without --sample.")
        with pytest.raises(pettk.InputError, match="must be evaluated on all the rows"):
            pettk.protect(table(900), **given)
    assert pettk.protect(table(900), **given, max_risk=1 if sample else None).risk


def test_the_recommended_command_carries_its_evidence_and_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(1200).to_csv("t.csv", index=False)
    words = "--data t.csv --target outcome --pet dp:logistic epsilon=10 --find-domain 0.25 --max-risk 0.4 --jobs 1"
    out = cli("evaluate", *words.split(), "--out", "results")[1]
    command = pettk.Results.load("results/results.json").recommendation.command
    assert command in out
    assert f"--find-domain 0.25 --evidence {Path('results/results.json')}" in command
    status, out, _ = cli(*shlex.split(command)[1:])
    assert (status, "Measured risk" in out, Path("model.onnx").exists()) == (0, True, True)


def test_with_no_evidence_and_no_dp_the_first_line_says_that_the_risk_was_not_measured(cli, tmp_path):
    table().to_csv(tmp_path / "t.csv", index=False)
    words = ["protect", "--data", tmp_path / "t.csv", "--out", tmp_path / "out.csv", "--overwrite", "--pet"]
    first = cli(*words, "synthetic:cart")[1].splitlines()[0]
    assert ("NOT measured" in first, "pettk evaluate" in first) == (True, True)
    assert "NOT measured" not in "".join(cli(*words, DP)[1:])
    with pytest.warns(UserWarning, match="NOT measured"):
        pettk.private_model(table(), target="outcome", pet="synthetic:cart", model="naive-bayes")


@dataclass(frozen=True, kw_only=True)
class Copier(PET):
    """Made-up rows, a few of which are real."""

    name = "copier"
    tasks = ANY_TASK
    publishes = True

    def release(self, train, rng):
        values = rng.permuted(train.values, axis=0)
        values[:40] = train.values[:40]
        return Release(train.with_rows(values, train.labels))


@pytest.mark.parametrize(("pet", "said"), [("anonymize:mondrian k=1", "k=1"), (Copier(), "a copy of one real person")])
def test_real_rows_are_not_handed_over(pet, said, tmp_path):
    frame = table().assign(weight=np.random.default_rng(0).normal(80, 9, 300).round(1))
    for out in ("out.csv", "out.onnx"):
        with pytest.raises(pettk.InputError, match=said):
            pettk.protect(frame, target="outcome", pet=pet, out=tmp_path / out)
    with pytest.raises(pettk.InputError, match=said):
        pettk.private_model(frame, target="outcome", pet=pet)
    assert list(tmp_path.iterdir()) == []


def test_copies_can_be_accepted_by_name():
    assert pettk.protect(table(), pet=Copier(), max_risk=1).checks.copied_rows >= 30


@pytest.mark.parametrize("towns", [1, 26, 600, 20_000])
def test_fresh_rows_that_match_real_ones_by_chance_are_not_taken_for_copies(towns):
    def rows(seed):
        town = np.random.default_rng([seed, 1]).integers(towns, size=400) + 0.5
        return read_table(table(400, seed).assign(pulse=town), target="outcome", no_group=True)

    def copies(real, made):
        return copying(examine(real, Made(made, guarantee=pettk.api.Guarantee())), real, made)

    assert not any(copies(rows(seed), rows(seed + 1000)) for seed in range(25))
    assert towns == 1 or copies(rows(0), rows(0))


def test_a_file_that_does_not_hold_the_release_is_not_left(install, tmp_path):
    install(
        "lossy",
        """
        import pandas as pd
        from pettk.api import Format, hookimpl

        class Lossy(Format):
            name = "lossy"
            suffixes = writes = (".lossy",)

            def read(self, source):
                return pd.read_csv(source.stream)

            def write(self, frame, destination):
                frame.round().to_csv(destination.path, index=False)

        @hookimpl
        def pettk_formats():
            return [Lossy]
        """,
    )
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(pettk.api.PettkError, match="'pulse' does not read back"):
        pettk.protect(table(), pet="synthetic:cart", out=folder / "out.lossy")
    assert list(folder.iterdir()) == []
    pettk.protect(table(), drop="pulse", pet="synthetic:cart", out=folder / "out.lossy")
