"""The compiled parts of the recipient's metrics, against plain numpy, scipy and scikit-learn."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from pettk_plugins.metrics.boosting import Booster
from pettk_plugins.metrics.questions import Bins, Questions
from pettk_plugins.metrics.ranking import placements

SMALL = Booster(trees=5, leaves=4, depth=4, rate=0.5, penalty=1.0)


def log_odds(booster, rows, truth, test, *, barred=-1, turns=1, **options):
    questions = Questions.about(rows, [True] * rows.shape[1], 32, **options)
    train, others = questions.bins.of(rows), questions.bins.of(test)
    return booster.log_odds(questions, train, truth[None] * 1.0, others, questions.owners[None] != barred, turns)[0]


def example(rows=3000):
    rng = default_rng(0)
    cells = rng.integers(8, size=(rows, 4)).astype(float)
    return cells, rng.random(rows) < expit(np.sin(cells[:, 0]) + (cells[:, 1] > 2) * (cells[:, 2] - 4) / 2)


@pytest.mark.parametrize("cuts", [0, 1, 2, 7, 8, 300])
def test_bins_agree_with_numpy(cuts):
    edges = np.sort(default_rng(0).normal(size=cuts))
    cells = np.concatenate([default_rng(1).normal(size=500), edges, np.nextafter(edges, 9), [-np.inf, np.inf, np.nan]])
    expected = np.where(np.isnan(cells), cuts + 1, np.searchsorted(edges, cells))
    first, second = Bins.at([edges, edges]).of(np.column_stack([cells, cells]))
    assert first.tolist() == expected.tolist() == (second - (cuts + 2)).tolist()


@pytest.mark.parametrize(("leaves", "depth"), [(6, 6), (8, 3)])
def test_the_trees_are_scikit_learns(leaves, depth):
    rows, truth = example()
    booster = Booster(trees=4, leaves=leaves, depth=depth, rate=0.5, penalty=2.0)
    peer = HistGradientBoostingClassifier(
        learning_rate=0.5, max_iter=4, max_leaf_nodes=leaves, max_depth=depth, min_samples_leaf=1, l2_regularization=2
    )
    expected = peer.fit(rows, truth).decision_function(rows)
    assert log_odds(booster, rows, truth, rows) == pytest.approx(expected, abs=1e-3)


def test_neither_the_order_of_the_rows_nor_a_barred_column_has_an_effect():
    rows, truth = example(500)
    order, told = default_rng(1).permutation(500), np.column_stack([rows, truth])
    expected = log_odds(SMALL, rows, truth, rows)
    assert np.array_equal(log_odds(SMALL, rows[order], truth[order], rows), expected)
    assert np.array_equal(log_odds(SMALL, told, truth, told, barred=4), expected)


def test_rows_with_no_truth_teach_nothing():
    rows, truth = example(1000)
    partly = np.where(np.arange(1000) < 600, truth, np.nan)
    expected = log_odds(SMALL, rows[:600], truth[:600], rows)
    assert log_odds(SMALL, rows, partly, rows) == pytest.approx(expected, abs=1e-4)


def test_trees_that_take_turns_learn_as_much():
    rows, truth = example(6001)
    whole, turns = (roc_auc_score(truth, log_odds(SMALL, rows, truth, rows, turns=count)) for count in (1, 3))
    assert turns == pytest.approx(whole, abs=0.02)


def test_missing_cells_can_go_to_either_side_of_a_cut():
    cells = np.where(np.arange(600) % 3, np.arange(600) % 10, np.nan)[:, None]
    stump = Booster(trees=1, leaves=2, depth=1, rate=1.0, penalty=1.0)
    for truth in (cells[:, 0] > 4, cells[:, 0] < 4):
        assert roc_auc_score(truth, log_odds(stump, cells, truth, cells, either_side=True)) == 1


def test_numbers_that_differ_in_their_last_digits_are_told_apart():
    truth = np.arange(100) % 2
    cells = 1e9 + truth[:, None] * 1e-3
    assert roc_auc_score(truth, log_odds(SMALL, cells, truth, cells)) == 1


@pytest.mark.parametrize("cell", [1.0, np.nan])
def test_with_nothing_to_ask_every_row_gets_the_base_rate(cell):
    rows = np.full((400, 2), cell)
    assert expit(log_odds(SMALL, rows, np.arange(400) < 100, rows[:3])) == pytest.approx([0.25] * 3, abs=1e-3)


def test_placements_count_each_pair_with_ties_as_half():
    rng = default_rng(0)
    scores, truth = rng.integers(6, size=(3, 50)).astype(np.float32), rng.choice([0, 1, np.nan], size=(3, 50))
    for shares, own, classes in zip(placements(scores, truth), scores, truth, strict=True):
        wins = (np.sign(own[classes == 1, None] - own[classes == 0]) + 1) / 2
        assert shares[classes == 1] == pytest.approx(wins.mean(axis=1))
        assert shares[classes == 0] == pytest.approx(wins.mean(axis=0))
        assert not shares[np.isnan(classes)].any()
