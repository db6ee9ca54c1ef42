"""Which code a missing cell has is in the file, so it is attacked."""

import numpy as np
import pandas as pd

import pettk
from pettk.api import ANY_TASK, PET, Release

CODES = [-9, -8, -7, -99]


def survey(rows=400):
    """No one differs from anyone else but in why their answers are missing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"q{number}": rng.choice(CODES, rows) for number in range(8)})
    frame[:40] = rng.integers(1, 3, (40, 8))
    return frame


class Same(PET):
    name = "same"
    tasks = ANY_TASK
    publishes = True

    def release(self, train, rng):
        return Release(train, np.arange(len(train)))


def test_a_release_that_differs_only_in_its_codes_is_seen_to_leak():
    options = {"missing": CODES, "attacks": "exact-match", "metrics": "advantage", "repeats": 2, "jobs": 1}
    results = pettk.evaluate(survey(), pets=[Same(), "anonymize:mondrian k=2"], no_group=True, **options)
    assert [cell.status for cell in results.cells] == ["ok"] * 3
    assert results.cells[1].table_risk.value > 0.8
    assert results.cells[2].table_risk.value > 0.2
