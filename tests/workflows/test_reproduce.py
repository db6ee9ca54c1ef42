import csv
import json
import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

import pettk
from pettk.api import Claim, Comparison, Estimate, Experiment, Findings, InputError, Model, Study, Unavailable

SMALL = Experiment(
    name="noise",
    data=("netflix", "simulated-ratings rows=200 columns=10 classes=2"),
    pets=("input:laplace epsilon=0.01",),
    models=("naive-bayes",),
    metrics=("accuracy",),
)


def study(*declared):
    """A study as a third party would write it."""

    @dataclass(frozen=True, kw_only=True)
    class Mine(Study):
        name = "mine"

        def experiments(self):
            return [replace(experiment, repeats=6 if self.quick else 8) for experiment in declared]

        def findings(self, results):
            plain, noisy = results["noise"].cells
            loss = Comparison(label="ε = 0.01", difference=plain.draws["accuracy"] - noisy.draws["accuracy"])
            return Findings(
                claims=[Claim.judge("Noise costs accuracy", paper="Page 1", measure="Loss", comparisons=[loss])],
                figures={"curve": Figure(figsize=(1, 1))},
                tables={
                    "scores": [{"name": "=a|<b>", "score": Estimate(0.5, 0.25, 0.75)}, {"name": "c", "score": None}]
                },
            )

    return Mine


@pytest.fixture
def register(install, monkeypatch):
    """Install a plugin that provides these studies and models."""

    def add(*studies, models=()):
        monkeypatch.setitem(sys.modules, "my_components", SimpleNamespace(studies=studies, models=models))
        install(
            "my_plugin",
            """
            import my_components
            from pettk.api import hookimpl

            pettk_studies = hookimpl(lambda: my_components.studies)
            pettk_models = hookimpl(lambda: my_components.models)
            """,
        )

    return add


def test_a_study_writes_its_claims_figures_tables_and_results(cli, register, tmp_path):
    register(study(SMALL))
    status, out, err = cli(
        "reproduce", "mine", "--quick", "--jobs", 1, "--seed", 3, "--out", tmp_path, "--format", "json"
    )
    assert status == 0
    (claim,) = json.loads(out)
    assert json.loads((tmp_path / "claims.json").read_text()) == [claim]
    assert list(claim) == ["claim", "paper", "measured", "verdict"]
    assert claim["verdict"] == "holds"
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(csv.reader((tmp_path / "scores.csv").read_text().splitlines())) == [
        ["name", "score", "score low", "score high"],
        ["'=a|<b>", "0.5", "0.25", "0.75"],
        ["c", "", "", ""],
    ]
    page = (tmp_path / "study.md").read_text(encoding="utf-8")
    assert r"| =a\|\<b> | 0.500 [0.250, 0.750] |" in page
    assert all("'netflix' needs" in text and "kaggle.com" in text for text in (err, page))
    results = pettk.Results.load(tmp_path / "noise" / "results.json")
    assert (results.run.repeats, results.run.seed) == (6, 3)
    assert results.data.name.startswith("simulated-ratings")


def test_an_experiment_is_an_ordinary_run(tmp_path):
    found = pettk.reproduce(study(SMALL)(), out=tmp_path, jobs=1, cache=False).results["noise"]
    direct = pettk.evaluate(
        SMALL.data[1], pets=SMALL.pets, models=SMALL.models, attacks=[], metrics=SMALL.metrics, jobs=1
    )
    assert [cell.utility for cell in found.cells] == [cell.utility for cell in direct.cells]
    assert found.run.data_arguments == direct.run.data_arguments


def test_a_missing_table_costs_only_its_experiment(tmp_path):
    found = pettk.reproduce(study(replace(SMALL, name="other", data=("pima",)), SMALL)(), out=tmp_path, jobs=1)
    assert list(found.results) == ["noise"]
    assert any("'pima' needs pima.csv" in note for note in found.notes)


def test_with_no_data_every_table_is_named_and_nothing_is_written(cli, tmp_path):
    status, out, err = cli("reproduce", "razi", "--out", tmp_path / "out")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert all(word in err for word in ("pima.csv", "employee.csv", "german_credit.csv", "--download"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("download", "expected"), [(False, []), (True, [37, 46925, 31])])
def test_openml_is_asked_only_on_request(download, expected, tmp_path, monkeypatch):
    asked = []

    def fetch(*, data_id, as_frame):
        asked.append(data_id)
        raise OSError("offline")

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    with pytest.raises(Unavailable):
        pettk.reproduce("razi", out=tmp_path, download=download)
    assert asked == expected


def test_a_failed_cell_is_noted_and_gives_status_1(cli, register, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Broken(Model):
        name = "broken"

        def fit(self, table, rng):
            raise RuntimeError("on purpose")

    register(study(replace(SMALL, name="other", models=("broken",)), SMALL), models=[Broken])
    status, out, err = cli("reproduce", "mine", "--jobs", 1, "--no-cache", "--out", tmp_path)
    assert status == 1
    assert out.startswith("holds ")
    assert "other: 2 of 2 cells were not measured" in err


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (SMALL, "a name of its own"),
        (replace(SMALL, name="../up"), "a name of its own"),
        (replace(SMALL, name="other", pets=("input:laplce",)), "did you mean 'input:laplace'"),
    ],
)
def test_a_mistake_in_the_last_experiment_stops_the_first(last, message, tmp_path):
    with pytest.raises(InputError, match=message):
        pettk.reproduce(study(SMALL, last)(), out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rasi"], "did you mean 'razi'"),
        (["razi", "repeat=4"], "did you mean 'repeats'"),
        (["selvarathnam", "paper_sizes=true", "--quick"], "leave one of the two out"),
        (["mine"], "cannot make the folder"),
    ],
)
def test_bad_input_gets_one_line(words, message, cli, register, tmp_path):
    register(study(SMALL))
    (tmp_path / "file").touch()
    status, _, err = cli("reproduce", *words, "--out", tmp_path / "file")
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
