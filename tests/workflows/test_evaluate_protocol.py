"""What a PET, a model and an attack are allowed to see, and what is made of their output."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import pettk
from pettk.api import PET, Attack, Guarantee, Model, Release
from pettk.results.advice import command
from pettk.testing import awkward_tables, example_table

TABLE = example_table(160)


def run(table=TABLE, **changes):
    settings = {"pets": [], "models": ["naive-bayes"], "attacks": [], "repeats": 4, "jobs": 1, "cache": False}
    return pettk.evaluate(table, **settings | changes)


class Easy(PET):
    """Synthesises a problem that is trivial and has nothing to do with the real one."""

    name = "easy"
    publishes = True

    def release(self, train, rng):
        labels = rng.integers(2, size=len(train))
        values = train.values[rng.integers(len(train), size=len(train))]
        values[:, 1] = 10 + 30 * labels + rng.normal(size=len(train))
        return Release(train.with_rows(values, labels))


def test_a_pet_sees_only_its_rounds_rows_bounds_and_categories():
    table, seen = awkward_tables()["unseen category"], []

    class Spy(PET):
        name = "spy"

        def release(self, train, rng):
            seen.append(train)
            return Release(train)

    run(table, pets=[Spy], repeats=2, rare_below=1)
    assert [len(train) for train in seen] == [40, 40]
    assert sorted("sometimes" in train.columns[4].categories for train in seen) == [False, True]
    for train in seen:
        assert train.columns[2].bounds == (train.values[:, 2].min(), train.values[:, 2].max())


def test_utility_is_on_real_rows_unless_asked_and_then_labelled():
    real = run(pets=[Easy]).cells[1]
    assert (real.tested_on, real.utility["balanced-accuracy"].value < 0.6) == ("real", True)
    baseline, released = run(pets=[Easy], test_on="released", attacks=["loss"]).cells
    assert (released.tested_on, released.utility["accuracy"].value > 0.95) == ("released", True)
    assert released.risk is None
    assert "no row is held out" in released.skipped["loss"]
    assert baseline.tested_on == "real"


def test_noise_goes_on_each_half_apart_when_testing_on_released_rows():
    real, released = (
        run(pets=["input:laplace epsilon=25 labels=keep"], attacks=["loss"], test_on=way).cells[1]
        for way in ("real", "released")
    )
    assert released.attacks == real.attacks
    assert released.utility["auc"].value < real.utility["auc"].value


def test_a_model_is_not_shown_the_labels_that_it_is_to_predict():
    class Cheat(Model):
        name = "cheat"

        def fit(self, table, rng):
            return lambda rows: np.eye(2)[rows.labels]

    assert run(models=[Cheat]).cells[0].utility["balanced-accuracy"].value == 0.5


def test_probabilities_that_are_no_numbers_fail_the_cell():
    class Diverged(Model):
        name = "diverged"

        def fit(self, table, rng):
            return lambda rows: np.full((len(rows), 2), np.nan)

    (cell,) = run(models=[Diverged]).cells
    assert (cell.status, cell.utility, cell.risk) == ("failed", {}, None)


def test_settings_that_differ_share_no_noise():
    draws = []

    @dataclass(frozen=True, kw_only=True)
    class Draw(PET):
        name = "draw"
        epsilon: float = 1.0

        def release(self, train, rng):
            draws.append(rng.random())
            return Release(train)

    run(pets=[Draw(epsilon=1), Draw(epsilon=2)], models=["majority", "naive-bayes"])
    assert len(draws) == len(set(draws)) == 8


def test_a_false_claim_of_k_fails_its_cell():
    class FalseK(PET):
        name = "false-k"

        def guarantee(self, train, model=None):
            return Guarantee(kind="k-anonymity", k=5)

        def release(self, train, rng):
            return Release(replace(train, quasi_identifiers=("smoker",)))

    cell = run(pets=[FalseK]).cells[1]
    assert (cell.status, cell.guarantee.kind) == ("failed", "none")
    assert "not 5-anonymous" in cell.reason


def test_the_weakest_round_sets_the_guarantee_and_groups_add_their_caveat(tmp_path):
    (schema := tmp_path / "schema.toml").write_text("columns.x.bounds = [0, 7]")

    class BySize(PET):
        name = "by-size"

        def guarantee(self, train, model=None):
            return Guarantee(kind="dp", epsilon=len(train), delta=0, neighbours="replace")

    frame = pd.DataFrame({"x": np.arange(41) % 7, "person": np.arange(41), "y": np.arange(41) % 2})
    guarantee = run(frame, target="y", classes="0,1", schema=schema, group="person", pets=[BySize]).cells[1].guarantee
    assert (guarantee.epsilon, "rows-not-people" in guarantee.caveats) == (21, True)


def test_each_pet_brings_its_model_and_that_models_baseline():
    plan = pettk.preview(TABLE, pets=["dp:logistic", "input:laplace", "none"], cache=False)
    assert [(cell.pet_label.split()[0], cell.model_label) for cell in plan.cells] == [
        ("none", "logistic"),
        ("none", "forest"),
        ("dp:logistic", "logistic"),
        ("input:laplace", "forest"),
        ("input:laplace", "logistic"),
    ]


def test_an_impossible_pair_or_an_absent_library_has_a_reason_and_no_figure():
    class Needy(Model):
        name = "needy"
        requires = ("no_such_library",)

    results = run(pets=["dp:forest"], models=["logistic", Needy])
    assert [cell.status for cell in results.cells] == ["ok", "unavailable", "incompatible", "incompatible"]
    assert all(cell.reason and not cell.utility for cell in results.cells[1:])
    assert not results.failed


def test_accuracy_loss_is_paired_with_the_same_models_baseline():
    baseline, majority, protected, _ = run(pets=[Easy], models=["naive-bayes", "majority"]).cells
    assert baseline.utility["accuracy-loss"].high == majority.utility["accuracy-loss"].high == 0
    expected = 1 - protected.utility["accuracy"].value / baseline.utility["accuracy"].value
    assert protected.utility["accuracy-loss"].value == pytest.approx(expected, abs=0.01)


def test_the_positive_class_is_the_rarer_unless_named():
    usual, named = run(), run(positive="class 0")
    assert (usual.run.positive, named.run.positive) == ("class 1", "class 0")
    assert usual.cells[0].utility["recall"].value == pytest.approx(named.cells[0].utility["specificity"].value)
    assert usual.run.majority["accuracy"] == pytest.approx(usual.data.majority_accuracy)


def test_any_scikit_learn_classifier_is_a_model_and_is_seeded():
    models = [RandomForestClassifier(5), make_pipeline(LinearSVC())]
    first, again = run(models=models), run(models=models)
    assert [cell.utility for cell in first.cells] == [cell.utility for cell in again.cells]
    assert all(cell.utility["accuracy"].value > 0.7 for cell in first.cells)
    assert not hasattr(models[0], "estimators_")
    assert '"n_estimators": 5' in first.to_json()
    with pytest.raises(pettk.InputError, match="not an instance of a scikit-learn classifier"):
        run(models=[StandardScaler()])
    (unsuited,) = run(models=[LinearRegression()]).cells
    assert (unsuited.status, unsuited.reason) == ("incompatible", "LinearRegression does not serve a classification")


def test_serial_dates_are_not_read_as_numbers_in_silence():
    frame = pd.DataFrame(
        {"start_date": 45000 + np.arange(60) % 9, "update": 45000 + np.arange(60) % 7, "y": [0, 1] * 30}
    )
    (warning,) = (text for text in run(frame, target="y").data.warnings if "serial" in text)
    assert "'start_date'" in warning


def test_the_majority_figure_is_what_a_guess_scores_where_test_rows_lack_a_class():
    labels = np.where(np.arange(len(TABLE)) == 0, 2, TABLE.labels)
    results = run(replace(TABLE, labels=labels, classes=("a", "b", "one row")), models=["majority"])
    guess = results.cells[0].utility["balanced-accuracy"].value
    assert results.run.majority["balanced-accuracy"] == pytest.approx(guess)
    assert guess > 0.4


def test_two_groups_prove_neither_a_high_risk_nor_a_low_one():
    frame = pd.DataFrame({"x": TABLE.values[:, 2], "site": np.arange(160) % 2, "y": TABLE.labels})
    models = ["naive-bayes", "majority"]
    cells = run(frame, target="y", group="site", models=models, attacks=["lira"], repeats=8).cells
    assert [(cell.risk.low, cell.risk.high) for cell in cells] == [(0, 1), (0, 1)]


def test_the_command_for_a_dataframe_leaves_out_what_the_run_left_out():
    frame = pd.DataFrame({"x": TABLE.values[:, 2], "secret": TABLE.values[:, 0], "y": TABLE.labels})
    results = run(frame, target="y", drop=["secret"], pets=["input:laplace"], repeats=1)
    assert command(results.cells[1], results.data, results.run).startswith(
        "pettk protect --data FILE --target y --drop secret --pet"
    )


def test_an_attack_that_misstates_its_needs_is_named():
    class Vague(Attack):
        name = "vague"
        needs = frozenset({"prediction"})

    with pytest.raises(pettk.InputError, match="`needs` of vague"):
        run(attacks=[Vague])
