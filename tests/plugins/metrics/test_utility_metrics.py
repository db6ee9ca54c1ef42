import numpy as np
import pytest
from sklearn import metrics as oracle

from pettk.api import Predictions
from pettk.base.predictions import PredictedNumbers
from pettk.components.specs import resolve_one


def measure(name, predictions):
    return resolve_one("metrics", name).measure(predictions)


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (5, None), (5, 3)])
def test_metrics_equal_scikit_learns(classes, positive):
    rng = np.random.default_rng(0)
    labels = rng.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    counts = rng.integers(1, 4, (300, classes)) + 2 * np.eye(classes)[labels] * (rng.random((300, 1)) < 0.5)
    predictions = Predictions(labels, counts / counts.sum(axis=1, keepdims=True), positive)
    predicted, scored = predictions.predicted, range(classes) if positive is None else [positive]
    precision, recall, f1, _ = oracle.precision_recall_fscore_support(labels, predicted, labels=scored, average="macro")
    expected = {
        "accuracy": oracle.accuracy_score(labels, predicted),
        "balanced-accuracy": oracle.balanced_accuracy_score(labels, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "specificity": np.mean([oracle.recall_score(labels != c, predicted != c) for c in scored]),
        "auc": np.mean([oracle.roc_auc_score(labels == c, predictions.probabilities[:, c]) for c in scored]),
    }
    assert {name: measure(name, predictions) for name in expected} == pytest.approx(expected)


def test_never_predicting_a_class_is_no_precision_and_an_absent_class_is_undefined():
    always_first = np.tile([0.9, 0.1], (4, 1))
    assert measure("precision", Predictions(np.array([0, 0, 1, 1]), always_first, 1)) == 0
    for name in ("recall", "auc", "f1", "balanced-accuracy"):
        assert np.isnan(measure(name, Predictions(np.zeros(4, int), always_first, 1)))


@pytest.mark.parametrize(("offset", "dtype"), [(0, np.float64), (1e9, np.float64), (0, np.float32)])
def test_regression_metrics_equal_scikit_learns_on_weighted_rows(offset, dtype):
    rng = np.random.default_rng(0)
    truth = (offset + rng.lognormal(size=200)).astype(dtype)
    predicted = truth + rng.normal(0.3, 1, 200)
    weights = np.vstack([np.ones(200), rng.poisson(size=(3, 200))]).astype(np.float32)
    oracles = {"r2": oracle.r2_score, "rmse": oracle.root_mean_squared_error, "mae": oracle.mean_absolute_error}
    for name, expected in oracles.items():
        found = resolve_one("metrics", name).measure_resamples(
            PredictedNumbers(truth, predicted[:, None], None), weights
        )
        assert found == pytest.approx([expected(truth, predicted, sample_weight=row) for row in weights], rel=1e-5)


def test_r2_is_undefined_where_the_rows_drawn_do_not_vary():
    predictions = PredictedNumbers(np.array([0.1, 0.1, 5.0]), np.zeros((3, 1)), None)
    values = resolve_one("metrics", "r2").measure_resamples(predictions, np.array([[1.0, 1, 1], [2, 1, 0], [0, 0, 0]]))
    assert np.isnan(values).tolist() == [False, True, True]
