from dataclasses import dataclass

import numpy as np
import pytest

from pettk.api import ANY_TASK, PET, Release


@dataclass(frozen=True, kw_only=True)
class Shuffled(PET):
    """The worst synthesizer for structure: every column by itself, with numbers drawn between the real ones."""

    name = "shuffled"
    publishes = True
    synthesizes = True
    tasks = ANY_TASK

    def release(self, train, rng):
        values = np.column_stack([rng.permutation(cells) for cells in train.values.T])
        for cells, column in zip(values.T, train.columns, strict=True):
            known = ~np.isnan(cells)
            if column.numeric and len(np.unique(cells[known])) > 24:
                knots = np.quantile(cells[known], np.linspace(0, 1, 30))
                cells[known] = np.interp(rng.random(known.sum()) * 29, range(30), knots).round(column.decimals or 6)
                cells[:] = cells.round() if column.integer else cells
        return Release(train.with_rows(values, train.labels))


@pytest.fixture
def shuffled():
    return Shuffled()


@pytest.fixture(autouse=True)
def _seeded_releases(monkeypatch):
    monkeypatch.setattr("pettk.workflows.handover.secure_generator", lambda: np.random.default_rng(0))
