"""What the last bits of a `dp:` model can show, and which guarantees say so."""

import numpy as np
import pytest
from numpy.random import default_rng

from pettk.api import Encoder
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.private_models.naive_bayes import PrivateNaiveBayes


def fitted(spec, table):
    pet = resolve_one("pets", spec)
    return pet.adapt(resolve_one("models", pet.default_model)).fit(table, default_rng(0))


@pytest.mark.parametrize(
    ("name", "exact"),
    [("dp:forest", True), ("dp:naive-bayes", True), ("dp:linear", True), ("dp:logistic", False), ("dp:sgd", False)],
)
def test_the_caveat_stands_only_where_the_noise_is_a_float(name, exact):
    guarantee = resolve_one("pets", name).guarantee(example_table())
    assert (guarantee.exact, "floating-point-noise" not in guarantee.caveats) == (exact, exact)


@pytest.mark.parametrize(("name", "task"), [("dp:naive-bayes", "classification"), ("dp:linear", "regression")])
def test_sums_are_exact_so_the_order_of_the_rows_changes_no_bit(name, task):
    table = example_table(3000, task=task)
    shuffled = table.take(default_rng(1).permutation(3000))
    assert np.array_equal(fitted(name, table)(table), fitted(name, shuffled)(table))


def test_noisy_sums_lie_on_one_grid_whatever_the_rows_are():
    table = example_table()
    measured = PrivateNaiveBayes().measure(Encoder.from_domain(table.columns), table, default_rng(0))
    for part in vars(measured).values():
        assert not (part.values * 2**20 % 1).any()


@pytest.mark.parametrize(
    ("spec", "task", "bits"),
    [("dp:logistic", "classification", 9), ("dp:linear", "regression", 24), ("dp:sgd", "classification", 12)],
)
def test_weights_lie_on_a_public_grid(spec, task, bits):
    predictor = fitted(spec, example_table(task=task))
    layers = predictor.logits.dense if spec == "dp:sgd" else []
    parts = [part for layer in layers for part in (layer.weights, layer.bias)] or [predictor.weights]
    weights = np.concatenate([part.ravel() for part in parts])
    assert weights.any()
    assert not (weights * 2**bits % 1).any()
    assert not np.signbit(weights[weights == 0]).any()
