from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from pettk.api import Encoder
from pettk.components.predicting import predict
from pettk.testing import example_table
from pettk_plugins.classifiers import Boosting, Forest, Linear, Majority

TRAIN, TEST = (
    example_table(300, seed=seed, missing=0, task="regression").select(["age", "outcome", "income", "score"])
    for seed in (0, 1)
)


def predicted(model, train=TRAIN, test=TEST):
    return predict(model.fit(train, np.random.default_rng(0)), test)[:, 0]


@pytest.mark.parametrize(
    ("model", "peer"),
    [
        (Linear(l2=30), Ridge(alpha=30)),
        (
            Boosting(trees=15, depth=3, l2=2),
            HistGradientBoostingRegressor(max_iter=15, max_depth=3, l2_regularization=2),
        ),
    ],
)
def test_a_regressor_equals_scikit_learns(model, peer):
    encoder = Encoder.fit(TRAIN)
    train, test = ((rows.features.values - encoder.centre) / encoder.scale for rows in (TRAIN, TEST))
    expected = peer.fit(train, TRAIN.truth).predict(test)
    # A held-out value that lies on a tree's threshold may be rounded to either side of it.
    assert np.isclose(predicted(model), expected, rtol=1e-5).mean() > 0.97


def test_the_majority_predicts_the_mean():
    assert predicted(Majority()) == pytest.approx(TRAIN.truth.mean())


@pytest.mark.parametrize("model", [Linear(), Forest(trees=20), Boosting(trees=20)], ids=lambda model: model.name)
def test_the_targets_units_do_not_matter(model):
    plain = r2_score(TEST.truth, predicted(model))
    assert plain > 0.55
    for scale, offset in ((1e-3, 0), (1, 1e10)):
        train, test = (replace(t, values=t.values * [1, scale, 1, 1] + [0, offset, 0, 0]) for t in (TRAIN, TEST))
        assert r2_score(test.truth, predicted(model, train, test)) == pytest.approx(plain, abs=0.02)
