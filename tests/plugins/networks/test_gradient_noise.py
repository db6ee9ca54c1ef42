from dataclasses import dataclass

import cloudpickle
import numpy as np
import pytest
from numpy.random import default_rng

from pettk.api import Incompatible, InputError, Mechanism, Model, param
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.networks import pettk_pets
from pettk_plugins.networks.models import Funnel


@dataclass(frozen=True, kw_only=True)
class Constant(Mechanism):
    """A third party's mechanism, with a parameter."""

    name = "constant"

    sign: int = param(1, "its direction", at_least=-1, at_most=1)

    def sample(self, scale, shape, rng):
        return np.full(shape, self.sign * scale)


@pytest.fixture
def constant():
    return pettk_pets([Constant])[-1]


def test_every_mechanism_that_samples_has_a_pet():
    expected = {
        f"gradient:{mechanism.name}" for mechanism in registry().components("mechanisms") if mechanism.samples()
    }
    assert {name for name in registry().names("pets") if name.startswith("gradient:")} == expected
    assert {"gradient:laplace", "gradient:gaussian", "gradient:poisson-noise"} <= expected


def test_it_carries_the_mechanisms_parameters_through_cloudpickle(constant):
    pet = cloudpickle.loads(cloudpickle.dumps(constant(scale="2", sign="-1")))
    assert pet.spec == "gradient:constant scale=2 sign=-1"
    assert pet.parts[0].name == "constant"
    assert (pet.rule(Funnel(), example_table()).noise((2, 3), default_rng(0)) == -2).all()
    with pytest.raises(InputError, match="gradient:constant: sign=5"):
        constant(sign=5)


def test_the_noise_reaches_every_parameter_at_every_step(constant):
    # Under a gradient that is all noise and constant, each Adam step is the learning rate.
    table, model = example_table(64), Funnel(epochs=5, learning_rate=0.01)
    up, down = (constant(scale=1e6, sign=sign).adapt(model).fit(table, default_rng(0)).logits for sign in (-1, 1))
    for high, low in zip(up.dense, down.dense, strict=True):
        np.testing.assert_allclose(high.weights - low.weights, 2 * 10 * 0.01, rtol=1e-3)
        np.testing.assert_allclose(high.bias - low.bias, 2 * 10 * 0.01, rtol=1e-3)


def test_nothing_but_the_noise_differs_from_plain_training(constant):
    table, model = example_table(), Funnel(epochs=5)
    silent = constant(sign=0).adapt(model).fit(table, default_rng(0))
    np.testing.assert_array_equal(silent(table), model.fit(table, default_rng(0))(table))


def test_it_promises_nothing_and_says_why():
    guarantee = resolve_one("pets", "gradient:laplace").guarantee(example_table(), Funnel())
    assert guarantee.kind == "none"
    assert "not clipped" in guarantee.note
    assert "dp:sgd" in guarantee.note


def test_a_model_without_gradients_is_declined():
    class Tree(Model):
        name = "tree"

    with pytest.raises(Incompatible, match="tree has none"):
        resolve_one("pets", "gradient:laplace").adapt(Tree())
