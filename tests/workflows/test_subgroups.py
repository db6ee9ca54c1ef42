from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import PET, Model, Release, UtilityMetric, read_table
from pettk.data.partitions import partition
from pettk.protocol.rounds import make_rounds


def people(rows=1600, seed=0):
    rng = np.random.default_rng(seed)
    x, sex = rng.normal(size=rows), rng.choice(["f", "m"], rows, p=[0.3, 0.7])
    y = np.where(x + rng.normal(0, 0.6, rows) > 0.4, "ill", "well")
    return pd.DataFrame({"x": x.round(3), "sex": sex, "chance": rng.choice([*"abcd"], rows), "y": y})


@dataclass(frozen=True, kw_only=True)
class Threshold(Model):
    """It calls a row ill from a cut on x, which it raises for women if it has seen none who is ill."""

    name = "threshold"

    def fit(self, table, rng):
        shift = 0.8 * (not ((table.values[:, 1] == 0) & (table.labels == 0)).any())

        def predict(rows):
            ill = 1 / (1 + np.exp(-3 * (rows.values[:, 0] - 0.4 - shift * (rows.values[:, 1] == 0))))
            return np.c_[ill, 1 - ill]

        return predict


class Unfair(PET):
    name = "unfair"

    def release(self, train, rng):
        kept = np.flatnonzero((train.values[:, 1] == 1) | (train.labels == 1))
        return Release(train.take(kept), kept)


class MeanScore(UtilityMetric):
    name = "mean-score"

    def measure(self, predictions):
        return predictions.probabilities[:, 0].mean()


def test_figures_agree_with_fairlearn_and_the_group_that_pays_is_named():
    fairlearn = pytest.importorskip("fairlearn.metrics")
    from sklearn.metrics import recall_score, roc_auc_score

    frame = people()
    options = {"models": [Threshold], "attacks": [], "metrics": [MeanScore], "jobs": 1, "cache": False}
    plain, unfair = pettk.evaluate(frame, target="y", pets=[Unfair], by=["sex", "chance"], **options).cells
    rounds = make_rounds(read_table(frame, target="y"), repeats=8, train_fraction=0.5, seed=0)
    score = frame.x - 0.4 - 0.8 * (frame.sex == "f")
    for name, metric, outputs in (("recall", recall_score, score >= 0), ("auc", roc_auc_score, score)):
        frames = (
            fairlearn.MetricFrame(
                metrics=metric, y_true=frame.y[out] == "ill", y_pred=outputs[out], sensitive_features=frame.sex[out]
            )
            for out in ~rounds.members
        )
        expected = sum(one.by_group for one in frames) / 8
        assert {sex: group.utility[name].value for sex, group in unfair.subgroups["sex"].items()} == pytest.approx(
            expected.to_dict(), abs=2e-3
        )
    women = unfair.subgroups["sex"]["f"]
    assert women.rows == (frame.sex == "f").sum()
    assert women.loss["recall"].value == pytest.approx(
        plain.subgroups["sex"]["f"].utility["recall"].value - women.utility["recall"].value
    )
    assert women.kept.value == pytest.approx((frame.y[frame.sex == "f"] == "well").mean(), abs=0.01)
    assert "mean-score" in women.utility
    said = " ".join(unfair.warnings)
    assert "Rows with sex 'f' lose much more than others: their recall" in said
    assert ", where everyone loses 0." in said
    assert "Rows with sex 'f' are left out more" in said
    assert ("'m'" in said, "chance" in said, plain.warnings) == (False, False, ())


def test_groups_assigned_at_random_draw_no_warning():
    options = {
        "pets": "dp:naive-bayes epsilon=3",
        "attacks": "loss",
        "metrics": ["accuracy", "advantage"],
        "jobs": 1,
        "repeats": 4,
    }
    runs = (
        pettk.evaluate(people(400, seed), target="y", by="chance", seed=seed, cache=False, **options)
        for seed in range(20)
    )
    assert sum(any("chance" in warning for cell in run.cells for warning in cell.warnings) for run in runs) <= 1


def test_an_exposed_class_is_found_without_being_asked_for():
    frame = people(1000).assign(y=np.where(np.arange(1000) % 12, "well", "stroke"))
    options = {
        "pets": [],
        "models": "forest trees=30",
        "attacks": "lira",
        "metrics": "accuracy",
        "jobs": 1,
        "max_risk": 0.5,
    }
    (cell,) = pettk.evaluate(frame, target="y", **options).cells
    assert cell.subgroups["y"]["stroke"].risk.value > cell.risk.value + 0.2
    assert "Rows with y 'stroke' have a risk of" in cell.warnings[0]
    assert (cell.exposed[0].column, cell.exposed[0].value, cell.exposed[0].usual_share) == ("y", "stroke", 0.084)


@pytest.mark.parametrize(
    ("small", "names"), [(["c"] * 19, ("a", "b")), (["c"] * 12 + ["d"] * 12, ("a", "b", "(other)"))]
)
def test_small_groups_are_pooled_or_left_out(small, names):
    found = partition(read_table(pd.DataFrame({"g": ["a", "b"] * 30 + small})), "g", most=9)
    assert (found.names, (found.codes < 0).sum()) == (names, 19 * (len(names) == 2))


def test_numbers_are_cut_at_round_values_and_a_dropped_column_can_name_groups():
    frame = people(400).assign(income=np.random.default_rng(0).normal(50_000, 9000, 400).round(2))
    options = {"pets": [], "models": "majority", "attacks": [], "repeats": 2, "jobs": 1}
    results = pettk.evaluate(frame, target="y", by="income", drop="income", **options)
    assert list(results.cells[0].subgroups["income"]) == [
        "under 44000",
        "44000 to under 50000",
        "50000 to under 56000",
        "56000 or more",
    ]
    assert "income" not in results.data.columns
