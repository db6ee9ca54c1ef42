from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pettk.api import Column, Table
from pettk_plugins.synthesis import calibration, label_model
from pettk_plugins.synthesis.calibration import Calibrated
from pettk_plugins.synthesis.person_weights import PersonWeights


def shifted(rows, shift, seed):
    """Normal features, of which the first is higher by `shift` in the rarer class."""
    labels = (np.arange(rows) % 3 == 0).astype(int)
    values = np.random.default_rng(seed).normal(size=(rows, 4))
    values[:, 0] += shift * (labels - 1 / 3)
    columns = tuple(Column(name=name, kind="numeric") for name in "abcd")
    return Table(columns=columns, values=values, labels=labels, classes=("no", "yes"), target="y").narrowed()


def relabelled(real, made):
    rng = np.random.default_rng(0)
    sampler = Calibrated.fit(SimpleNamespace(draw=lambda *_: made), real, PersonWeights.of(real, 1.0, rng), rng)
    return sampler.draw(real, made.labels, rng).labels


@pytest.mark.parametrize(("real_shift", "made_shift"), [(1, 2), (1, 0), (0, 2), (3, 2)])
def test_the_classes_come_to_overlap_as_the_real_ones_do(real_shift, made_shift):
    real, made = shifted(900, real_shift, 0), shifted(900, made_shift, 1)
    labels = relabelled(real, made)
    wanted = roc_auc_score(real.labels, real.values[:, 0])
    assert abs(roc_auc_score(made.labels, made.values[:, 0]) - wanted) > 0.05
    assert roc_auc_score(labels, made.values[:, 0]) == pytest.approx(wanted, abs=0.04)
    assert labels.sum() == made.labels.sum()


def test_a_table_longer_than_the_sample_keeps_its_balance_and_overlap(monkeypatch):
    monkeypatch.setattr(calibration, "_MOST_ROWS", 400)
    real, made = shifted(1500, 1.5, 0), shifted(1500, 2.5, 1)
    labels = relabelled(real, made)
    assert labels.sum() == made.labels.sum()
    wanted = roc_auc_score(real.labels, real.values[:, 0])
    assert roc_auc_score(labels, made.values[:, 0]) == pytest.approx(wanted, abs=0.04)


def test_one_class_stays_as_it_is():
    table = replace(shifted(30, 1, 0), labels=np.ones(30, dtype=int))
    assert relabelled(table, table).tolist() == [1] * 30


def test_even_noise_draws_each_class_with_its_probability():
    rng, logits = np.random.default_rng(0), np.tile([0.0, 1.0, -1.0], (40, 1))
    features = rng.normal(size=(40, 1))
    draws = [(logits + calibration._even_noise(features, logits, rng)).argmax(axis=1) for _ in range(200)]
    np.testing.assert_allclose(np.bincount(np.ravel(draws)) / 8000, softmax(logits[0]), atol=0.015)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_label_models_regression_is_scikit_learns(classes):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(200, 6)).astype(np.float32), rng.gamma(2, 0.5, 200)
    labels = (features[:, :classes] + np.arange(classes) / 2 + rng.gumbel(size=(200, classes))).argmax(axis=1)
    wanted = LogisticRegression(C=0.1, tol=1e-3).fit(features, labels, weights).predict_proba(features)
    found = label_model._chances(label_model._regress(features, labels, weights), features)
    np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_the_forests_unseen_probabilities_know_nothing_of_random_labels():
    table, rng = shifted(600, 0, 0), np.random.default_rng(0)
    forest, unseen = label_model._forest(table.values, table.labels, PersonWeights.of(table, 1.0, rng), rng)
    assert roc_auc_score(table.labels, forest.predict(table.values)[:, 1]) > 0.8
    assert roc_auc_score(table.labels, unseen[:, 1]) == pytest.approx(0.5, abs=0.08)
