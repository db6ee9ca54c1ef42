import zlib

import numpy as np
import pytest

from pettk.api import Cell, Draws, Results
from pettk.components.specs import resolve
from pettk.data.summary import DataSummary
from pettk.results.records import Recommendation


@pytest.fixture(scope="session")
def made_up():
    """Results for a study's own experiments, in which `world(experiment, pet, model)` gives each cell's figures."""

    def cell(experiment, pet, model, figures):
        rng = np.random.default_rng(zlib.crc32(f"{experiment.name} {pet.spec} {model.spec}".encode()))
        pairs = np.arange(experiment.repeats) // 2
        draws = {
            key: Draws(value + rng.normal(0, 1e-3, len(pairs)), value + rng.normal(0, 1e-3, 30), pairs, 1000)
            for key, value in (figures or {}).items()
        }
        return Cell(
            pet=pet.name,
            pet_params=pet.params,
            model=model.name,
            model_params=model.params,
            status="ok" if figures else "failed",
            baseline=pet.baseline,
            draws=draws,
        )

    def make(study, world):
        return {
            experiment.name: Results(
                data=DataSummary(rows=10, target="y", classes={"a": 6, "b": 4}, columns={}, name=experiment.data[-1]),
                cells=tuple(
                    cell(experiment, pet, model, world(experiment, pet, model))
                    for pet in resolve("pets", ["none", *experiment.pets])
                    for model in resolve("models", experiment.models)
                ),
                recommendation=Recommendation(cell=None, reason=""),
            )
            for experiment in study.experiments()
        }

    return make
