"""A third party's differentiable model, which only builds a module."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from torch import nn

from pettk.api import PREDICTION, Differentiable, Incompatible, param
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.networks.dp_sgd import DPSGD
from pettk_plugins.networks.models import MLP
from pettk_plugins.networks.modules import summed_gradient
from pettk_plugins.networks.opacus_import import import_opacus


def third_party(build, **settings):
    @dataclass(frozen=True, kw_only=True)
    class Own(Differentiable):
        name = "own"

        learning_rate: float = param(0.05, "Adam's step size", above=0)
        epochs: int = param(8, "passes over the training rows", at_least=1)

        def module(self, inputs, classes):
            return build(inputs, classes)

    return Own(**settings)


def tanh(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 16), nn.Tanh(), nn.Dropout(0.1), nn.Linear(16, classes))


class Centre(nn.Module):
    def forward(self, rows):
        return rows - rows.mean(0)


class Remember(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))

    def forward(self, rows):
        self.total += rows.detach().sum()
        return rows


class Keep(nn.Module):
    def forward(self, rows):
        self.last = rows
        return rows


@pytest.mark.parametrize("pet", [None, "gradient:gaussian scale=0.01", "dp:sgd epsilon=10"])
@pytest.mark.parametrize("build", [tanh, lambda inputs, _: nn.Linear(inputs, 1)], ids=["two logits", "one logit"])
def test_it_learns_under_each_rule_and_repeats_with_its_seed(build, pet):
    table = example_table(700)
    train, test = table.take(np.arange(400)), table.take(np.arange(400, 700))
    model = resolve_one("pets", pet).adapt(third_party(build)) if pet else third_party(build)
    state = torch.get_rng_state()
    first, again = (model.fit(train, default_rng(0))(test) for _ in range(2))
    assert np.mean(first.argmax(axis=1) == test.labels) > 0.78
    np.testing.assert_array_equal(first, again)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("pet", [None, "dp:sgd epsilon=30"])
def test_it_is_a_classifier_unless_it_declares_a_regression(pet):
    table = replace(example_table(400), target="score", labels=np.zeros(400, dtype=int), classes=("",))
    table.values[:, 2] = 1e4 + 50 * table.values[:, 0]
    table, model = table.narrowed(), third_party(tanh)
    assert model.tasks == {"classification"}
    type(model).tasks = PREDICTION
    model = resolve_one("pets", pet).adapt(model) if pet else model
    assert not model.portable
    assert np.mean((model.fit(table, default_rng(0))(table)[:, 0] - table.truth) ** 2) < 0.15 * table.truth.var()


def test_it_gets_the_noise():
    table = example_table(600, classes=3)
    predicted = DPSGD(epsilon=0.01).adapt(third_party(tanh)).fit(table, default_rng(0))(table)
    assert np.mean(predicted.argmax(axis=1) == table.labels) < 0.5


@pytest.mark.parametrize("classes", [2, 3])
def test_each_rows_gradient_is_clipped_with_one_logit_too(classes):
    torch.manual_seed(0)
    module = MLP(hidden=(6,), norm="layer").module(5, classes)
    parameters = list(module.parameters())
    rows, labels = torch.randn(10, 5), torch.randint(classes, (10,))
    alone = torch.stack([summed_gradient(module, parameters, rows[[i]], labels[[i]], None) for i in range(10)])
    clip = float(alone.norm(dim=1).median())
    expected = (clip / alone.norm(dim=1)).clamp(max=1) @ alone
    wrapped = import_opacus().GradSampleModule(module, loss_reduction="sum")
    torch.testing.assert_close(summed_gradient(wrapped, parameters, rows, labels, clip), expected)
    assert not summed_gradient(wrapped, parameters, rows[:0], labels[:0], clip).any()


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(4), nn.BatchNorm1d(4, affine=False), Centre(), Remember()], ids=repr)
def test_a_module_that_mixes_or_keeps_rows_is_declined(layer):
    model = third_party(lambda inputs, classes: nn.Sequential(nn.Linear(inputs, 4), layer, nn.Linear(4, classes)))
    with pytest.raises(Incompatible, match="LayerNorm"):
        DPSGD().adapt(model).fit(example_table(), default_rng(0))


def test_the_private_predictor_keeps_nothing_that_training_left_on_the_module():
    model = third_party(lambda inputs, classes: nn.Sequential(Keep(), nn.Linear(inputs, classes)), epochs=1)
    predictor = DPSGD().adapt(model).fit(example_table(), default_rng(0))
    module = pickle.loads(pickle.dumps(predictor)).logits.module
    assert not hasattr(module[0], "last")
    assert not hasattr(module[1], "activations")
    assert all(p.grad is None and not hasattr(p, "grad_sample") for p in predictor.logits.module.parameters())


def test_l2_shrinks_the_weights_under_clipping():
    def size(l2):
        predictor = DPSGD(epsilon=10).adapt(third_party(nn.Linear, l2=l2)).fit(example_table(), default_rng(0))
        return predictor.logits.module.weight.norm()

    assert size(1.0) < size(0.0) / 3


def test_logits_of_the_wrong_shape_are_named():
    with pytest.raises(Incompatible, match=r"shape \(8, 5\)"):
        third_party(lambda inputs, _: nn.Linear(inputs, 5)).fit(example_table(), default_rng(0))
