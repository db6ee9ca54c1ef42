from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pettk.api import Incompatible, Samples, read_table
from pettk_plugins.metrics.effects import Effects, _slopes
from pettk_plugins.metrics.three_way import ThreeWay


def table(slope, seed=0, rows=10_000, **options):
    x, other, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return read_table(pd.DataFrame({"x": x, "other": other, "y": slope * x + (1 - slope**2) ** 0.5 * noise}), **options)


def judged(metric, real, release, holdout):
    samples = Samples(train=real, release=release, holdout=holdout, weights=np.ones((1, len(holdout))), seed=0)
    return metric.judge(samples, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("slope", "share", "word"), [(0.4, 1, None), (0.2, 0.5, "flattened"), (0.8, 0.5, None), (-0.4, 0, "reversed")]
)
def test_it_is_the_share_of_the_size_that_is_kept(slope, share, word):
    found = judged(Effects(), table(0.4), table(slope, 1), table(0.4, 2))
    assert found.values[0] == pytest.approx(share, abs=0.08)
    assert found.remarks == ((f"the relation of 'x' to 'y' is {word}",) if word else ())


def test_unrelated_columns_give_no_figure():
    with pytest.raises(Incompatible, match="no clear effect"):
        judged(Effects(), table(0), table(0, 1), table(0, 2))


def test_each_slope_and_error_is_that_of_least_squares_on_the_other_columns():
    rng = np.random.default_rng(0)
    design = (np.eye(4) + 0.4 * rng.normal(size=(4, 4))) @ rng.normal(size=(4, 2000))
    slopes, errors = _slopes(design, design.std(axis=1), np.array([0, 0, 1, 2]))
    standard = design / design.std(axis=1, keepdims=True)
    fit = sm.OLS(standard[0], sm.add_constant(standard[2:].T)).fit()
    assert slopes[0] == pytest.approx([0, 0, *fit.params[1:]], abs=0.01)
    assert errors[0, 2:] / 2000**0.5 == pytest.approx(fit.bse[1:], rel=0.02)


def test_a_release_with_the_right_rows_and_the_wrong_weights_is_marked_down():
    def weighted(seed):
        rows = table(0.4, seed)
        values = rows.values.copy()
        values[:, 1] = np.exp(values[:, 0])
        return replace(rows, values=values, weight="other")

    real, right = weighted(0), weighted(1)
    wrong = right.with_rows(np.column_stack([right.values[:, 0], right.values[::-1, 1], right.values[:, 2]]))
    good, poor = (judged(ThreeWay(), real, release, weighted(2)).values[0] for release in (right, wrong))
    assert poor > 2 * good
