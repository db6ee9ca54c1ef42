from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import pettk
from pettk.api import Incompatible, References, fit_estimator
from pettk.protocol.rounds import make_rounds
from pettk.testing.tables import example_table

TABLE = example_table(600, classes=4)


def forest(rows, rng):
    return fit_estimator(ExtraTreesClassifier(10, random_state=int(rng.integers(2**31))), rows)


def evidence(answers, rounds, index=0):
    others = rounds.references(index)
    return {"predictions": answers[index], "references": References(answers[others], rounds.members[others])}


@pytest.fixture(scope="module")
def overfitted():
    rounds, rng = make_rounds(TABLE, repeats=8, train_fraction=0.5, seed=0), np.random.default_rng(0)
    models = [forest(TABLE.take(members), rng) for members in rounds.members]
    parts = evidence(np.stack([model(TABLE) for model in models]), rounds)
    return rounds.members[0], parts | {"queries": models[0], "refits": forest}


@pytest.mark.parametrize(
    "spec",
    [
        "max-posterior",
        "loss",
        "lira",
        "lira mode=offline",
        "lira variance=pooled",
        "rmia",
        "rmia mode=offline",
        "rmia gamma=1.2",
    ],
)
def test_an_overfitted_model_gives_its_members_away(auc, overfitted, spec):
    assert auc(spec, TABLE, overfitted[0], **overfitted[1]) > 0.85


@pytest.mark.parametrize(
    "spec",
    [
        "shadow",
        "shadow variant=single",
        "shadow variant=transfer",
        "max-posterior threshold=random-inputs",
        "loss threshold=training-loss",
    ],
)
def test_attacks_that_decide_by_themselves_decide_well(score, overfitted, spec):
    members, parts = overfitted
    decisions = score(spec, TABLE, members, **parts).decisions
    assert np.nanmean(decisions[members]) - np.nanmean(decisions[~members]) > 0.7


def test_random_inputs_set_the_threshold(score):
    def sure_of_the_old(rows):
        return np.c_[rows.values[:, 0], 200 - rows.values[:, 0], np.zeros((len(rows), 2))][:, ::-1] / 200

    parts = {"predictions": sure_of_the_old(TABLE), "queries": sure_of_the_old}
    flagged = score("max-posterior threshold=random-inputs", TABLE, np.arange(600) < 300, **parts).decisions
    assert TABLE.values[flagged == 1, 0].max() == pytest.approx(18 + 0.1 * 72, abs=2)


@pytest.mark.parametrize("spec", ["lira", "rmia"])
def test_references_find_what_the_loss_misses(auc, rng, spec):
    rounds = make_rounds(TABLE, repeats=8, train_fraction=0.5, seed=0)
    right = 1 / (1 + np.exp(-rng.normal(0, 2, 600) - 0.3 * rounds.members - rng.normal(0, 0.05, (8, 600))))
    answers = np.where(np.arange(4) == TABLE.labels[:, None], right[..., None], (1 - right[..., None]) / 3)
    parts = evidence(answers, rounds)
    assert auc("loss", TABLE, rounds.members[0], **parts) < 0.6
    assert auc(spec, TABLE, rounds.members[0], **parts) > 0.97


@pytest.mark.parametrize("spec", ["lira", "rmia"])
@pytest.mark.parametrize(("repeats", "fraction"), [(8, 0.75), (8, 0.25), (7, 0.5)])
def test_how_often_a_row_is_a_member_elsewhere_gives_nothing_away(score, rng, spec, repeats, fraction):
    rounds = make_rounds(TABLE, repeats=repeats, train_fraction=fraction, seed=0)
    answers = rng.dirichlet(np.ones(4), (repeats, 600))
    scores = np.stack(
        [score(spec, TABLE, m, **evidence(answers, rounds, i)).values for i, m in enumerate(rounds.members)]
    )
    # A leak through the counts would show in the spread of the scores as well as in their middle.
    for flagged in (scores > np.median(scores), np.abs(scores - np.median(scores)) > scores.std()):
        assert flagged[rounds.members].mean() == pytest.approx(flagged[~rounds.members].mean(), abs=0.05)


@pytest.mark.parametrize(
    ("spec", "repeats", "fraction", "way_out"),
    [("lira", 4, 0.5, "--repeats 6"), ("rmia", 2, 0.5, "--repeats 4"), ("lira", 8, 0.9, "--train-fraction")],
)
def test_too_few_references_give_a_reason(score, spec, repeats, fraction, way_out):
    rounds = make_rounds(TABLE, repeats=repeats, train_fraction=fraction, seed=0)
    with pytest.raises(Incompatible, match=way_out):
        score(spec, TABLE, rounds.members[0], **evidence(np.full((repeats, 600, 4), 0.25), rounds))


@pytest.mark.parametrize("sensitive", ["city", "outcome", None])
def test_attribute_recovers_more_of_members(score, overfitted, sensitive):
    members, parts = overfitted
    right = score("attribute", replace(TABLE, sensitive=sensitive), members, **parts).decisions
    assert right[members].mean() - right[~members].mean() > (0.3 if sensitive else 0.1)


def test_attribute_guesses_the_commonest_value_where_the_model_says_nothing(score):
    def constant(rows):
        return np.full((len(rows), 4), 0.25)

    table = replace(TABLE, sensitive="city")
    right = score("attribute", table, np.arange(600) < 300, predictions=constant(table), queries=constant).decisions
    assert np.array_equal(right == 1, table.values[:, 3] == 0)


def test_residuals_give_away_a_regression_forest_and_not_the_mean():
    table, attacks = (
        replace(example_table(300, task="regression"), sensitive="score"),
        ["lira", "rmia", "loss", "attribute"],
    )
    models = ["forest trees=10", "majority"]
    trees, mean = pettk.evaluate(table, pets="none", models=models, attacks=attacks, jobs=1, cache=False).cells
    assert min(trees.attacks[name]["advantage"].low for name in ("lira", "rmia", "loss")) > 0.3
    assert trees.attacks["attribute"]["advantage"].low > 0.02
    assert mean.risk.value < 0.04
    assert mean.attacks["lira"]["advantage"].low <= 0 <= mean.attacks["lira"]["advantage"].high


def test_lira_finds_the_members_of_a_forest_on_pima(shared_data):
    results = pettk.evaluate(shared_data / "pima.csv", target="Outcome", pets="none", models="forest", jobs=1)
    figures = results.cells[0].attacks
    assert figures["lira"]["attack-auc"].value >= 0.9
    assert figures["lira"]["tpr-at-1pct-fpr"].value >= 0.25 > figures["loss"]["tpr-at-1pct-fpr"].high
