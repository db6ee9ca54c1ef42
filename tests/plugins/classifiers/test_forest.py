"""The forest is grown tree by tree, and must be scikit-learn's in all but its random draws."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from pettk.api import fit_estimator, objective
from pettk.testing import example_table
from pettk_plugins.classifiers import Forest


def distance(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


@pytest.mark.parametrize(
    ("task", "classes", "rows", "leaf", "depth"),
    [
        ("classification", 2, 100, 1, None),
        ("classification", 2, 1400, 1, None),
        ("classification", 4, 200, 8, None),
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


def test_a_leaf_holds_that_many_different_rows():
    table = example_table(60)
    forest = Forest(trees=10, leaf=5).fit(table, np.random.default_rng(0))
    features = forest.encoder.transform(table)
    assert min(np.unique(tree.apply(features), return_counts=True)[1].min() for tree in forest.trees) >= 5


def test_many_classes_are_learnt_too():
    table = example_table(200, classes=10)
    assert (Forest(trees=10).fit(table, np.random.default_rng(0))(table).argmax(axis=1) == table.labels).mean() > 0.9
