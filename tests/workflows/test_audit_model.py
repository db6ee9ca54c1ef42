import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pettk

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(600, 4)).round(3), columns=[*"abcd"]).assign(ward=RNG.choice([*"xyz"], 600))
ROWS["y"] = np.where(ROWS.a + RNG.normal(size=600) > 0, "ill", "well")
TRAIN, HOLDOUT = ROWS[:300], ROWS[300:]


def forest(kind=RandomForestClassifier):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough"), kind(25, random_state=0)
    )


@pytest.fixture(scope="module")
def fitted():
    return forest().fit(TRAIN.drop(columns="y"), TRAIN.y)


def test_a_forest_has_the_risk_that_evaluate_finds_and_a_constant_model_none(fitted, tmp_path):
    found = pettk.audit_model(fitted, TRAIN, HOLDOUT, target="y", by="ward")
    (cell,) = pettk.evaluate(ROWS, target="y", pets=[], models=forest(), metrics="accuracy", jobs=1).cells
    assert found.risk.value == pytest.approx(cell.risk.value, abs=0.07)
    assert {"lira", "rmia"} <= found.attacks.keys()
    assert found.utility["accuracy"].value == pytest.approx(fitted.score(HOLDOUT.drop(columns="y"), HOLDOUT.y))
    assert list(found.subgroups["ward"]) == [*"xyz"]
    found.save(tmp_path)
    assert ">Do not release<" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pettk.Results.load(tmp_path / "results.json").cells[0].risk == found.risk
    constant = DummyClassifier().fit(TRAIN[[*"abcd"]], TRAIN.y)
    assert pettk.audit_model(constant, TRAIN, HOLDOUT, target="y").risk.value < 0.05


def test_a_function_and_a_regressor_on_arrays():
    def refit(X, y):
        model = RandomForestRegressor(15, random_state=0).fit(X.to_numpy(), y)
        return lambda rows: model.predict(rows.to_numpy())

    sides = [(side[[*"abc"]], side.d + side.a) for side in (TRAIN, HOLDOUT)]
    found = pettk.audit_model(refit(*sides[0]), *sides, refit=refit)
    assert (found.risk.value > 0.3, found.warnings) == (True, ())
    arrays = [(X.to_numpy(), y.to_numpy()) for X, y in sides]
    model = RandomForestRegressor(15, random_state=0).fit(*arrays[0])
    read = pettk.audit_model(model, *arrays)
    assert read.attacks["lira"]["advantage"].value == pytest.approx(found.attacks["lira"]["advantage"].value, abs=0.1)
    # The trees' cuts lie midway between members, and only the estimator shows them.
    assert read.risk.value > found.risk.value + 0.1
    assert (read.exposure.queries_only, found.exposure.queries_only) == (False, True)


def test_bad_input_is_named(fitted):
    for model, train, holdout, message in [
        (forest(), TRAIN, HOLDOUT, "not fitted"),
        (fitted, TRAIN.drop(columns="b"), HOLDOUT.drop(columns="b"), "column 'b'"),
        (fitted, TRAIN, HOLDOUT.drop(columns="b"), "lacks 'b'"),
        (fitted, TRAIN, ROWS[150:450], "also training rows"),
        (fitted, TRAIN.replace("ill", "sick"), HOLDOUT.replace("ill", "sick"), "predicts the class 'ill'"),
    ]:
        with pytest.raises(pettk.InputError, match=message):
            pettk.audit_model(model, train, holdout, target="y")


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda p: p, None),
        (lambda p: p[["well", "ill"]], None),
        (lambda p: p[["well"]].set_axis(["score"], axis=1), None),
        (lambda p: p[1:], "599 rows of predictions"),
        (lambda p: p.set_axis(["well", "ill"], axis=1), "another order"),
        (lambda p: p.set_axis(["ill", "wel"], axis=1), "did you mean 'well'"),
        (lambda p: (p / 2).set_axis([*"pq"], axis=1).assign(r=0.5), "3 columns"),
        (lambda p: p * 3, "probabilities"),
    ],
)
def test_predictions_from_any_framework(fitted, cli, tmp_path, form, message):
    form(pd.DataFrame(fitted.predict_proba(ROWS), columns=["ill", "well"])).to_csv(tmp_path / "p.csv", index=False)
    TRAIN.to_csv(tmp_path / "a.csv", index=False)
    HOLDOUT.to_csv(tmp_path / "b.csv", index=False)
    files = ["--train", tmp_path / "a.csv", "--holdout", tmp_path / "b.csv", "--predictions", tmp_path / "p.csv"]
    status, out, err = cli("audit", *files, "--target", "y", "--attack", "rmia", "--format", "json")
    assert (status, (message or "weaker test") in err) == (2 if message else 0, True)
    assert message or json.loads(out)["risk"]["value"] > 0.4


def test_an_audit_counts_shared_combinations_and_writes_a_report(cli, tmp_path):
    train, holdout, release = (ROWS[start : start + 200].reset_index(drop=True) for start in (0, 200, 400))
    release.loc[:19, [*"ab"]] = train.loc[:19, [*"ab"]]
    found = pettk.audit(train, holdout, release, target="y", quasi_identifiers="a,b", attacks="exact-match")
    assert found.shared_combinations == {"train": 20, "holdout": 0}
    assert "20 released rows have the quasi-identifiers" in " ".join(found.warnings)
    assert found.real_utility.keys() == found.utility.keys() >= {"three-way", "detection"}
    found.save_report(tmp_path / "r.html")
    assert "The real and the released table" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_recommended_model_ends_in_a_command_that_exports_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("t.csv", index=False)
    words = ["--pet", "dp:logistic epsilon=5", "--attack", "rmia", "--jobs", 1, "--max-risk", 0.3, "--out", "r"]
    found = json.loads(cli("evaluate", "--data", "t.csv", "--target", "y", *words, "--format", "json")[1])
    command = found["recommendation"]["command"].split()
    status, out, _ = cli(*command[1:], "--evidence", "r/results.json", "--record", "record.json")
    assert (status, "Measured risk" in out, "ε=5" in out) == (0, True, True)
    assert pettk.load_model("model.onnx").score(ROWS, ROWS.y) > 0.6
