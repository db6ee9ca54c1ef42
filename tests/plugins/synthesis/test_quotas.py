import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pettk_plugins.synthesis.quotas import assign

WEIGHTS = st.lists(st.integers(0, 500), min_size=1, max_size=8).filter(any).map(np.array)


@given(WEIGHTS)
def test_assignment_fills_every_quota(counts):
    scores = np.random.default_rng(0).normal(size=(counts.sum(), len(counts)))
    np.testing.assert_array_equal(np.bincount(assign(scores, counts), minlength=len(counts)), counts)


def test_the_rows_that_care_least_are_moved():
    scores = np.array([[9.0, 0.0], [1.0, 0.9], [0.5, -3.0], [0.0, 1.0]])
    assert assign(scores, np.array([3, 1])).tolist() == [0, 0, 0, 1]
    assert assign(scores, np.array([2, 2])).tolist() == [0, 1, 0, 1]
