"""The forest must be scikit-learn's in all but its random draws."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from pettk.api import Trees, fit_estimator, objective
from pettk.testing import example_table
from pettk_kernels.growing import LEAF, Grower
from pettk_plugins.classifiers import Forest


def distance(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


@pytest.mark.parametrize(
    ("task", "classes", "rows", "leaf", "depth"),
    [
        ("classification", 2, 100, 1, None),
        ("classification", 2, 1400, 1, None),
        ("classification", 4, 200, 8, None),
        ("classification", 10, 300, 1, None),
        ("regression", 2, 200, 1, 5),
    ],
)
def test_it_is_as_near_scikit_learns_as_that_is_to_itself(task, classes, rows, leaf, depth):
    table = example_table(2 * rows, classes=classes, task=task)
    members = np.arange(2 * rows) < rows
    train, peer = table.take(members), RandomForestRegressor if task == "regression" else RandomForestClassifier
    first, second = (
        fit_estimator(peer(80, min_samples_leaf=leaf, max_depth=depth, random_state=seed), train)(table)
        for seed in (0, 1)
    )
    ours = Forest(trees=80, leaf=leaf, depth=depth).fit(train, np.random.default_rng(0))(table)
    assert 0.7 < distance(ours, first) / distance(second, first) < 1.35
    # How closely it fits its members is what an attack finds.
    fits = [objective(table).losses(train.truth, outputs[members]).mean() for outputs in (ours, first)]
    assert fits[0] == pytest.approx(fits[1], rel=0.08)


def leaf_values(tree, features):
    nodes = np.zeros(len(features), dtype=int)
    while (going := tree.features[nodes] != LEAF).any():
        above = features[np.arange(len(features)), tree.features[nodes]] > tree.cuts[nodes]
        nodes = np.where(going, tree.children[nodes] + above, nodes)
    return tree.values[tree.children[nodes]]


@pytest.mark.parametrize(("rows", "classes", "leaf", "depth"), [(400, 0, 7, None), (9000, 0, 1, 6), (500, 3, 20, 4)])
def test_a_tree_that_tries_every_feature_equals_scikit_learns(rows, classes, leaf, depth):
    rng = np.random.default_rng(0)
    features = np.c_[rng.normal(size=rows), rng.integers(2, size=(rows, 2)), rng.integers(9, size=rows), np.ones(rows)]
    features, weights = features.astype(np.float32), rng.poisson(1, rows)
    truth = features @ [1, 2, -1, 0.3, 0] + rng.normal(size=rows)
    if classes:
        truth = np.searchsorted(np.quantile(truth, [0.3, 0.7]), truth)
        grower, peer = Grower(features, truth, np.ones(rows), classes, leaf), DecisionTreeClassifier
    else:
        grower, peer = Grower(features, np.zeros(rows), truth, 1, leaf), DecisionTreeRegressor
    peer = peer(min_samples_leaf=leaf, max_depth=depth).fit(features, truth, weights)
    drawn = features[weights > 0]
    expected = peer.predict_proba(drawn) if classes else peer.predict(drawn)[:, None]
    assert leaf_values(grower.grow(weights, rng, tried=5, depth=depth), drawn) == pytest.approx(expected)


def test_neighbouring_floats_are_told_apart():
    features = np.float32(1) + np.arange(4, dtype=np.float32)[:, None] * np.finfo(np.float32).eps
    grower = Grower(features, np.zeros(4), np.arange(4), 1, 1)
    tree = grower.grow(np.ones(4), np.random.default_rng(0), tried=1, depth=None)
    assert leaf_values(tree, features).ravel().tolist() == [0, 1, 2, 3]


def test_it_predicts_the_mean_of_its_trees():
    table = example_table(1100, classes=3)
    forest = Forest(trees=3).fit(table, np.random.default_rng(0))
    features = forest.encoder.transform(table)
    each = np.array([leaf_values(tree, features) for tree in forest.trees._trees])
    assert np.array(list(forest.trees.each(features))) == pytest.approx(each)
    assert forest(table) == pytest.approx(each.mean(axis=0))


def test_with_nothing_to_split_on_it_predicts_the_class_shares():
    table = example_table(200)
    blank = replace(table, values=np.zeros_like(table.values))
    assert Forest().fit(blank, np.random.default_rng(0))(table)[:, 1] == pytest.approx(table.labels.mean(), abs=0.02)


def test_equal_rows_count_as_often_as_they_occur():
    features, labels = np.repeat([[0.0], [1.0]], [5, 4], axis=0), np.array([0, 1, 1, 1, 2, 2, 2, 0, 0])
    trees = Trees.grow(features, labels, [np.arange(9)], np.random.default_rng(0), classes=3, tried=1)
    assert trees.predict(np.array([[0.0], [1.0]])) == pytest.approx(np.array([[0, 0.6, 0.4], [15 / 26, 0, 11 / 26]]))


@pytest.mark.parametrize(
    ("features", "truth", "sample", "message"),
    [
        ([[0], [np.nan]], [0, 1], [1, 1], "finite"),
        ([[0], [1]], [0], [1, 1], "a truth for each row"),
        ([[0], [1]], [0, 3], [1, 1], "between 0 and 2"),
        ([[0], [1]], [0, 1], [0, 0], "no row"),
        ([[0], [1]], [0, 1], [1], "same length"),
        ([[0, 0], [1, 1]], [0, 1], [1, 1], "grown on 2 features"),
    ],
)
def test_what_the_compiled_loops_would_misread_is_refused(features, truth, sample, message):
    given = np.array(features), np.array(truth), [np.array(sample)], np.random.default_rng(0)
    with pytest.raises(ValueError, match=message):
        Trees.grow(*given, classes=3, tried=1).predict(np.zeros((1, 1)))


def test_the_order_in_which_a_large_matrix_is_held_changes_no_prediction(monkeypatch):
    table = example_table(300, classes=3)

    def predicted():
        return Forest(trees=5).fit(table.take(np.arange(200)), np.random.default_rng(0))(table)

    usual = predicted()
    monkeypatch.setattr("pettk_kernels.trees._CACHED", 0)
    np.testing.assert_array_equal(predicted(), usual)
