"""Regression, tables with no target, and what ranks the choices."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pettk
from pettk.api import PET, Release

QUICK = {"repeats": 2, "jobs": 1, "attacks": []}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    age, ward = rng.integers(18, 85, 300), rng.choice(["east", "north", "west"], 300)
    charges = (50 * age + 900 * (ward == "east") + rng.normal(0, 300, 300)).round(2)
    return pd.DataFrame({"age": age, "ward": ward, "stars": rng.integers(1, 8, 300), "charges": charges})


def test_a_continuous_target_is_a_regression_and_is_released_as_numbers(frame):
    results = pettk.evaluate(
        frame, target="charges", pets="anonymize:mondrian", models=["linear", LinearRegression()], **QUICK
    )
    assert (results.run.task, results.run.headline, results.data.classes) == ("regression", "r2", {})
    assert results.run.majority["r2"] == pytest.approx(0, abs=1e-9)
    for cell in results.cells[:2]:
        assert 270 < cell.utility["rmse"].value < 330
    released = pettk.protect(frame, target="charges", pet="anonymize:mondrian").to_frame()
    assert sorted(released.charges) == sorted(frame.charges)


def test_a_scale_stays_classes_with_a_hint_and_the_task_overrides(frame):
    found = pettk.inspect(frame, target="stars").data
    assert (len(found.classes), "--task regression" in " ".join(found.warnings)) == (7, True)
    assert pettk.preview(frame, target="stars", task="regression").run.task == "regression"
    with pytest.raises(pettk.InputError, match="is constant"):
        pettk.evaluate(frame.assign(stars=3), target="stars", task="regression")


def test_a_plugin_that_declares_no_task_is_skipped_with_the_reason(frame):
    class Old(PET):
        name = "old"
        publishes = True

        def release(self, train, rng):
            return Release(train)

    cells = pettk.evaluate(frame, target="charges", pets=[Old], models=["linear", "logistic"], **QUICK).cells
    assert [cell.reason for cell in cells] == [
        None,
        "logistic does not serve a regression",
        *["old does not serve a regression"] * 2,
    ]


def test_with_no_target_there_is_no_model_and_the_table_is_what_counts(frame, cli, tmp_path):
    frame.to_csv(tmp_path / "t.csv", index=False)
    words = ["--data", tmp_path / "t.csv", "--pet", "synthetic:cart", "--repeats", 2, "--jobs", 1, "--max-risk", 1]
    status, out, _ = cli("evaluate", *words, "--format", "json", "--out", tmp_path / "out")
    found = json.loads(out)
    assert (status, found["run"]["task"], found["run"]["headline"], found["data"]["target"]) == (
        0,
        "none",
        "every-column",
        None,
    )
    real, made = found["cells"]
    assert (made["model_risk"], made["risk"], "accuracy" in made["utility"]) == (None, made["table_risk"], False)
    assert real["risk"]["value"] > 0.95 > made["risk"]["value"]
    assert pettk.Results.load(tmp_path / "out" / "results.json").to_dict() == found
    audit = pettk.audit(frame[:150], frame[150:], pettk.protect(frame[:150], pet="synthetic:cart").to_frame())
    assert audit.utility["every-column"].value > 0.7


def test_the_panel_for_a_table_has_only_pets_that_publish_one():
    plan = pettk.preview(share="table")
    assert plan.run.headline == "every-column"
    assert {cell.pet_label.partition(":")[0] for cell in plan.cells} == {"none", "input", "anonymize", "synthetic"}
    assert any(cell.pet_label.startswith("synthetic:aim") for cell in pettk.preview(require="dp").cells)
    assert "balanced-accuracy" in pettk.preview(metrics="f1").metrics


def test_a_metric_that_is_better_when_lower_can_rank(frame):
    options = {
        "pets": "dp:linear epsilon=1,30",
        "models": "linear",
        "attacks": "rmia",
        "repeats": 4,
        "jobs": 1,
        "max_risk": 1,
    }
    results = pettk.evaluate(frame, target="charges", rank_by="mae", **options)
    assert results.cells[1].utility["mae"].value > results.cells[2].utility["mae"].value
    assert (results.run.headline, results.recommendation.cell) == ("mae", 2)
    assert "mae, by which the choices were ranked" in results.recommendation.reason


def test_a_pipeline_may_select_its_columns_by_name(frame):
    columns = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(handle_unknown="ignore"), ["ward"]))
    table = frame.assign(charges=frame.charges > 3000)
    (cell,) = pettk.evaluate(
        table, target="charges", pets=[], models=make_pipeline(columns, LogisticRegression()), **QUICK
    ).cells
    assert cell.utility["auc"].value > 0.95
