"""Coverage by simulation: many tables from one population, whose mean over all of them is the truth."""

from dataclasses import replace

import numpy as np
import pytest

from pettk.api import Column, Predictions, Table
from pettk.base.estimates import Draws
from pettk.protocol.rounds import make_rounds
from pettk_plugins.metrics.confusion import Accuracy, BalancedAccuracy
from pettk_plugins.metrics.ranking import AUC

TRIALS = 300


def simulate(metric, seed, *, noise=0.0, copies=1, fraction=0.5, repeats=8, rows=240):
    """A nearest-centroid model whose direction gets `noise`, as under a PET with a low ε."""
    rng = np.random.default_rng(seed)
    labels = np.tile((rng.random(rows // copies) < 0.35).astype(int), copies)
    values = np.tile(rng.normal(size=(rows // copies, 3)), (copies, 1)) + 0.8 * labels[:, None]
    columns = tuple(Column(name=name, kind="numeric") for name in "abc")
    table = Table(columns=columns, values=values, labels=labels, classes=("0", "1"), target="y")
    rounds = make_rounds(table, repeats=repeats, train_fraction=fraction, seed=seed)
    weights, measured = rounds.weights()[:61], []
    for members in rounds.members:
        low, high = (values[members & (labels == label)].mean(axis=0) for label in (0, 1))
        score = 1 / (1 + np.exp(-(values - (low + high) / 2) @ (high - low + noise * rng.normal(size=3))))
        predictions = Predictions(labels[~members], np.c_[1 - score, score][~members], 1)
        measured.append(metric.measure_resamples(predictions, weights[:, ~members]))
    return Draws.collect(measured, rounds.pairs, len(rounds.tested))


def coverage(trials):
    estimates = [draws.estimate((0, 1)) for draws in trials]
    values = np.array([estimate.value for estimate in estimates])
    covered = np.mean([estimate.low <= values.mean() <= estimate.high for estimate in estimates])
    width = np.mean([estimate.high - estimate.low for estimate in estimates]) / (2 * 1.96 * values.std())
    return covered, width


@pytest.mark.parametrize(
    ("metric", "setting"),
    [
        (Accuracy(), {}),
        (AUC(), {}),
        (BalancedAccuracy(), {"noise": 2.0}),
        (Accuracy(), {"copies": 4}),
        (Accuracy(), {"fraction": 0.7, "noise": 0.5}),
        (Accuracy(), {"repeats": 2}),
    ],
    ids=["accuracy", "auc", "noisy PET", "duplicate rows", "70/30", "one pair"],
)
def test_intervals_cover_the_truth_without_being_idly_wide(metric, setting):
    covered, width = coverage([simulate(metric, seed, **setting) for seed in range(TRIALS)])
    print(f"coverage {covered:.3f}, width {width:.2f} times the ideal")
    assert covered >= 0.91
    assert width < (1.6 if "repeats" not in setting else 4)


def test_either_source_of_variance_alone_would_not_cover():
    plain = [simulate(Accuracy(), seed) for seed in range(100)]
    assert coverage([replace(draws, resamples=np.array([])) for draws in plain])[0] < 0.8
    noisy = [simulate(Accuracy(), seed, noise=2.0) for seed in range(100)]
    assert coverage([replace(draws, rounds=np.full(8, draws.value)) for draws in noisy])[0] < 0.8


def test_a_perfect_score_on_few_rows_is_not_certain():
    perfect = Draws.collect(np.ones((8, 50)), np.arange(8) // 2, rows=3).estimate((0, 1))
    assert (perfect.value, perfect.high) == (1, 1)
    assert perfect.low < 0.5
    assert BalancedAccuracy().support(np.array([0] * 997 + [1] * 3), 1) < 12


def test_a_paired_difference_is_tighter_than_either_figure():
    first, second = simulate(Accuracy(), 0), simulate(Accuracy(), 0, noise=0.05)
    assert (first - second).error()[0] < first.error()[0] / 3


def test_what_is_undefined_has_no_estimate():
    assert Draws.collect(np.full((4, 9), np.nan), np.arange(4) // 2, 100).estimate() is None
    assert Draws.collect([[0.3]], np.zeros(1, int), 100).estimate() is None
