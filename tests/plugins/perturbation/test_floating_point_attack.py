"""Mironov's attack (2012): a sum with 1 has lost its last bits, so a noisy value that has them was not made from 1."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.components.registry import registry
from pettk_plugins.mechanisms.laplace import Laplace
from pettk_plugins.perturbation.input_noise import input_pet

NAMES = [name for name in registry().names("pets") if name.startswith("input:")]
ROWS = 2000
SCHEMA = '[columns.x]\nbounds = [0, {high}]\n\n[columns.was]\ncategories = ["high", "low", "other"]\n'


@dataclass(frozen=True, kw_only=True)
class Textbook(Laplace):
    """Laplace noise that is added in floating point."""

    name = "textbook"

    def randomize(self, values, domain, budget, rng):
        return domain.clip(values) + self.sample(domain.l1_diameter / budget.epsilon, values.shape, rng)


def attack(pet, folder, high=1.0):
    """The guarantee, and of the rows that were 0 and of those that were `high`, how many are off the 2^-53 grid."""
    (folder / "schema.toml").write_text(SCHEMA.format(high=high))
    # Some values have many decimals, so that no reader could take the column for whole numbers and round the noise.
    rows = pd.DataFrame({"x": [0.0, high] * ROWS + [high / 3] * 200, "was": ["low", "high"] * ROWS + ["other"] * 200})
    out = folder / "out.csv"
    protected = pettk.protect(rows, target="was", schema=folder / "schema.toml", pet=pet, out=out)
    written = pd.read_csv(out, float_precision="round_trip")
    off = (written.x * 2**53 % 1 != 0).groupby(written.was).sum()
    return protected.guarantee, off["low"], off["high"]


def test_it_succeeds_on_textbook_noise_which_keeps_the_caveat(tmp_path):
    guarantee, low, high = attack(input_pet(Textbook)(labels="keep"), tmp_path)
    assert low > 0.03 * ROWS
    assert high == 0
    assert "floating-point-noise" in guarantee.caveats
    assert not guarantee.exact


@pytest.mark.parametrize("bound", [1.0, 0.7])
@pytest.mark.parametrize("name", NAMES)
def test_it_fails_on_exact_noise(name, bound, tmp_path):
    guarantee, low, high = attack(f"{name} labels=keep", tmp_path, bound)
    assert guarantee.exact
    assert "floating-point-noise" not in guarantee.caveats
    # Being off that grid is an event like any other: at ε = 1 it is at most e times as likely from one value.
    for first, second in ((low, high), (high, low)):
        assert first - np.e * second <= 6 * np.sqrt(first + np.e**2 * second)
