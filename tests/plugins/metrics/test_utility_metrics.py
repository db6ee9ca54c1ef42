import numpy as np
import pytest
from sklearn import metrics as oracle

from pettk.api import Predictions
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
