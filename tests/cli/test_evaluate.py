import io
import json
from contextlib import redirect_stdout

import pytest

import pettk
from pettk.cli import main

QUICK = ["--model", "naive-bayes", "--repeats", 4, "--jobs", 1]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{number % 17},{'[red]yes' if number % 3 else 'no'},same" for number in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["Age,[bold]Outcome,Site", *rows]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--pet synthetic:actgn", "did you mean 'synthetic:actgan'"),
        ("--pet laplace", "did you mean '"),
        ("--pet input:laplace epsilom=1", "did you mean 'epsilon'"),
        ("--pet input:laplace epsilon=0", "epsilon=0 is not valid"),
        ("--pet input:laplace epsilon=1,-1", "epsilon=-1 is not valid"),
        ("--pet input:laplace epsilon=nan", "finite"),
        ("--pet input:gaussian delta=0.1", "delta"),
        ("--pet anonymize:mondrian k=900", "900"),
        ("--model forrest", "did you mean 'forest'"),
        ("--attack lyra", "did you mean 'lira'"),
        ("--attack none --attack loss", "--attack none"),
        ("--metric acuracy", "did you mean 'accuracy'"),
        ("--data absent.csv --target y", "absent.csv"),
        ("--data brest-cancer", "did you mean 'breast-cancer'"),
        ("--data pima", "PETTK_DATA"),
        ("--data t.csv --model forest", "--target"),
        ("--metric r2", "does not serve a classification"),
        ("--rank-by acuracy", "did you mean"),
        ("--by colour", "--by"),
        ("--time-limit 0", "--time-limit"),
        ("--data t.csv --target Outcome", "did you mean '[bold]Outcome'"),
        ("--data t.csv --target Site", "one class"),
        ("--positive malign", "did you mean 'malignant'"),
        ("--repeats 0", "--repeats"),
        ("--repeats many", "--repeats"),
        ("--train-fraction 70", "--train-fraction"),
        ("--max-risk nan", "--max-risk"),
        ("--test-on release", "did you mean 'released'"),
        ("--device tpu", "no device 'tpu'"),
        ("--out t.csv/results", "not a folder"),
        ("--pet input:laplace epsilon=1,2,3 --max-cells 2", "--max-cells"),
        ("--dry-run --format csv", "no CSV form"),
        ("--repeets 3", "did you mean '--repeats'"),
    ],
)
def test_bad_input_is_one_line_and_status_2_before_any_training(cli, files, monkeypatch, words, message):
    monkeypatch.setattr("pettk.run.schedule.Schedule.run", lambda *_: pytest.fail("training began"))
    status, out, err = cli("evaluate", *words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_table_fits_80_columns_and_shows_caveats_meanings_and_users_text(cli, files, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    pets = ["--pet", "input:analytic-gaussian", "epsilon=0.01,1,10,100", "labels=keep", "--pet", "dp:forest"]
    status, out, _ = cli("evaluate", "--data", "t.csv", "--target", "[bold]Outcome", *pets, *QUICK, "--verbose")
    assert status == 0
    assert max(len(line) for line in out.splitlines() if not line.startswith("pettk")) <= 80
    assert "…" not in out
    for expected in ("[bold]Outcome", "majority class scores 0.667", "labels-unprotected", "incompatible", "risk:"):
        assert expected in out


def test_json_follows_the_contract_and_out_writes_three_files(cli, tmp_path):
    status, out, _ = cli("evaluate", "--pet", "input:laplace epsilon=50", *QUICK, "--format", "json", "--out", tmp_path)
    results = json.loads(out, parse_constant=pytest.fail)
    assert status == 0
    assert (results["format"], results["data"]["rows"]) == (1, 569)
    assert results["data"].keys() >= {"target", "classes", "columns", "dropped"}
    assert results["recommendation"].keys() >= {"cell", "reason"}
    baseline, cell = results["cells"]
    assert (baseline["pet"], baseline["guarantee"]["kind"], baseline["table_risk"]) == ("none", "none", None)
    assert (cell["pet"], cell["pet_params"]["epsilon"], cell["model"]) == ("input:laplace", 50, "naive-bayes")
    assert (cell["guarantee"]["epsilon"], cell["guarantee"]["delta"]) == (50, 1e-7)
    assert "bounds-from-data" not in cell["guarantee"]["caveats"]
    assert cell["attacks"]["loss"]["attack-auc"].keys() == cell["utility"]["f1"].keys() == {"value", "low", "high"}
    assert cell["risk"].keys() == {"value", "low", "high", "attack"}
    assert cell["seconds"].keys() == {"release", "fit", "measure"}
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", "results.csv", "report.html"}
    assert pettk.Results.load(tmp_path / "results.json").to_dict() == results


def test_csv_has_a_line_for_each_cell(cli):
    status, out, _ = cli(
        "evaluate", "--pet", "input:laplace", "epsilon=1,2", "--attack", "none", *QUICK, "--format", "csv"
    )
    assert (status, len(out.splitlines())) == (0, 4)


def test_the_default_panel_has_every_family(cli):
    status, out, _ = cli("evaluate", "--dry-run", "--format", "json")
    families = {cell["pet_label"].split()[0].partition(":")[0] for cell in json.loads(out)["cells"]}
    assert (status, families) == (0, {"none", "input", "gradient", "dp", "anonymize", "synthetic"})


def test_describe_gives_parameters_guarantee_and_source(cli):
    status, out, _ = cli("describe", "dp:sgd")
    assert status == 0
    assert all(expected in out for expected in ("epsilon", "guarantee: ", "Abadi"))
    assert cli("describe", "dp:sdg")[::2] == (
        2,
        "pettk: error: there is no component named 'dp:sdg'; did you mean 'dp:sgd'?\n",
    )


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_terminal_without_greek_letters_gets_the_results(files, form):
    words = [
        "evaluate",
        "--data",
        "t.csv",
        "--target",
        "[bold]Outcome",
        "--pet",
        "input:laplace epsilon=100",
        "--attack",
        "none",
    ]
    with redirect_stdout(io.TextIOWrapper(written := io.BytesIO(), encoding="ascii")):
        assert main([*words, *map(str, QUICK), "--format", form, "--verbose"]) == 0
        assert rb"DP \u03b5=100" in written.getvalue()


def test_out_does_not_overwrite_the_data(cli, files, tmp_path):
    before = (tmp_path / "t.csv").rename("results.csv").read_text()
    status, _, err = cli("evaluate", "--data", "results.csv", "--target", "[bold]Outcome", "--out", tmp_path)
    assert (status, (tmp_path / "results.csv").read_text()) == (2, before)
    assert "would overwrite the data" in err


def test_the_answer_comes_first_and_fits_one_screen(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    sweep = "epsilon=" + ",".join(str(2**power) for power in range(32))
    options = ["--attack", "rmia", "--metric", "accuracy", "--repeats", 4, "--jobs", 1]
    lines = cli("evaluate", "--pet", "dp:naive-bayes", sweep, *options, "--max-risk", 0.3)[1].splitlines()
    assert lines[0].startswith("Recommended: dp:naive-bayes")
    assert len(lines) <= 45
    assert max(len(line) for line in lines if not line.startswith("pettk")) <= 100
    assert any(line.startswith("and ") and line.endswith(" more") for line in lines)
