"""What `--device cuda` trains, against the same on the CPU. These run only where torch finds a GPU."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import pettk
from pettk.api import Differentiable, param
from pettk.base.component import DEVICE
from pettk.components.specs import resolve_one
from pettk.testing import example_table

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")

TABLE = example_table(600)


@dataclass(frozen=True, kw_only=True)
class Own(Differentiable):
    name = "own"
    learning_rate: float = param(0.02, "Adam's step size", above=0)
    epochs: int = param(4, "passes over the training rows", at_least=1)

    def module(self, inputs, classes):
        return nn.Sequential(nn.Linear(inputs, 16), nn.Tanh(), nn.Linear(16, classes))


@contextmanager
def on_gpu():
    """It fails unless the GPU was used, and torch's own random states were left as they were."""
    torch.cuda.init()
    torch.cuda.reset_peak_memory_stats()
    held, states = torch.cuda.memory_allocated(), (torch.get_rng_state(), torch.cuda.get_rng_state())
    token = DEVICE.set("cuda")
    try:
        yield
    finally:
        DEVICE.reset(token)
    assert torch.cuda.max_memory_allocated() > held
    assert all(map(torch.equal, states, (torch.get_rng_state(), torch.cuda.get_rng_state())))


@pytest.mark.parametrize(
    ("pet", "model", "table"),
    [
        ("none", "mlp epochs=3", TABLE),
        ("none", "mlp epochs=3", example_table(600, task="regression")),
        ("none", "mlp:funnel epochs=2", TABLE),
        ("none", "mlp:deep epochs=2", example_table(600, classes=4)),
        ("gradient:laplace", "mlp epochs=3", TABLE),
        ("dp:sgd", "mlp epochs=3", TABLE),
        ("dp:sgd", "mlp epochs=3 norm=layer", example_table(600, classes=4)),
        ("dp:sgd", "mlp:wide epochs=1", TABLE),
        ("none", Own(), TABLE),
        ("dp:sgd", Own(), TABLE),
    ],
)
def test_a_network_learns_what_it_learns_on_the_cpu(pet, model, table):
    """Batches and noise come from the same streams, so this also shows that the clipping and the noise are the same."""
    model = resolve_one("pets", pet).adapt(resolve_one("models", model))

    def predictions():
        jobs = [(model, table, np.random.default_rng(seed)) for seed in range(3)]
        return np.array([predictor(table) for predictor in type(model).fit_many(jobs)])

    expected = predictions()
    with on_gpu():
        found = predictions()
    assert np.abs(found - expected).mean() < 0.02 * np.abs(expected[0] - expected[1]).mean()


@pytest.mark.parametrize("pet", ["actgan", "actgan moments=false", "dgan", "ctgan epochs=3", "tvae epochs=3"])
def test_a_synthesizer_follows_its_seed(pet):
    pet = resolve_one("pets", f"synthetic:{pet}")
    with on_gpu():
        first, again, other = (pet.release(TABLE, np.random.default_rng(seed)).table.values for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)


def test_workers_give_what_one_process_gives_and_about_what_the_cpu_gives():
    options = {"pets": ["synthetic:actgan", "dp:sgd epsilon=10"], "repeats": 4, "cache": False}
    cpu, alone, shared = (
        [(cell.utility["auc"].value, cell.risk.value) for cell in pettk.evaluate(TABLE, **options, **where).cells]
        for where in ({"jobs": 1}, {"jobs": 1, "device": "cuda"}, {"jobs": 2, "device": "cuda"})
    )
    assert alone == shared != cpu
    assert np.array(alone) == pytest.approx(np.array(cpu), abs=0.06)
