import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _seeded_releases(monkeypatch):
    monkeypatch.setattr("pettk.workflows.handover.secure_generator", lambda: np.random.default_rng(0))
