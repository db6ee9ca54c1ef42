"""What a recipient concludes from a release with no analysis named."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pettk.api import Column, read_table
from pettk_plugins.synthesis.cart import CART
from pettk_plugins.synthesis.marginal import Marginal
from pettk_plugins.synthesis.person_weights import PersonWeights


def drawn(values, rng):
    weighting = PersonWeights(np.arange(len(values)), rng.gamma(2, 0.5, len(values)), 1.0)
    return Marginal.fit(Column(name="x", kind="numeric"), values, weighting, rng)[0].draw(len(values), rng)


def test_cart_keeps_many_modest_effects_and_adds_none():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 12))
    y = x[:, :8].sum(axis=1) * 0.1 + rng.normal(size=3000)
    table = read_table(pd.DataFrame(x).add_prefix("x").assign(y=y))
    values = CART(rows=20_000).release(table, rng).table.values
    slopes = sm.OLS(values[:, -1], sm.add_constant(values[:, :-1])).fit().params[1:]
    assert slopes[:8].mean() == pytest.approx(0.1, rel=0.15)
    assert np.abs(slopes[8:]).max() < 0.04


@pytest.mark.parametrize(("sign", "refund"), [(1, 0), (-1, 0), (1, 100)])
def test_a_long_tail_keeps_its_total_and_shows_no_real_extreme(sign, refund):
    rng, totals = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        real = sign * rng.lognormal(6, 1.8, 2000) - refund
        made = drawn(real, rng)
        totals += made.sum(), real.sum()
        assert not np.isin(made, real).any()
    assert totals[0] / totals[1] == pytest.approx(1, abs=0.07)


def test_heavy_smoothing_on_few_people_makes_no_wild_tail():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        table = read_table(pd.DataFrame({"cost": rng.lognormal(5, 1, 100).round(2), "age": rng.integers(18, 90, 100)}))
        assert CART(smoothing=30).release(table, rng).table.values[:, 0].max() < 3 * table.values[:, 0].max()


def test_one_extreme_does_not_move_the_tail():
    real = np.sort(np.random.default_rng(0).lognormal(6, 2, 1000))
    plain, raised = (drawn(values, np.random.default_rng(1)) for values in (real, np.append(real[:-1], 1e12)))
    assert np.array_equal(plain, raised)


def test_a_tail_passes_no_limit():
    rng = np.random.default_rng(0)
    for _ in range(30):
        assert drawn(100 * rng.beta(0.2, 2, 300), rng).max() <= 100
        assert drawn(rng.lognormal(6, 2, 1000).clip(max=15_000), rng).max() <= 15_000
        assert drawn(rng.normal(size=300), rng).max() < 3.5
