import numpy as np
import pytest

from pettk.api import Column, Intervals, Sets
from pettk_plugins.metrics.imputation import imputer

ROWS = 6000
LEVELS = (np.arange(ROWS) + 0.5) / ROWS


def intervals(*cells):
    """Each (low, high, missing) in turn."""
    low, high, missing = np.resize(np.array(cells, dtype=float), (ROWS, 3)).T
    return Intervals(low, high, missing.astype(bool))


def test_whole_numbers_are_drawn_evenly_with_both_ends():
    column = Column(name="age", kind="numeric", bounds=(0, 99), decimals=0)
    values, counts = np.unique(imputer(intervals((20, 22, 0)), column)(LEVELS), return_counts=True)
    assert (values.tolist(), counts.tolist()) == ([20, 21, 22], [2000] * 3)


@pytest.mark.parametrize(("decimals", "start"), [(None, 0), (2, 0), (0, 1e15), (None, -1e9)])
def test_a_draw_stays_within_its_cell_and_the_bounds(decimals, start):
    column = Column(name="x", kind="numeric", bounds=(start, start + 50), decimals=decimals)
    cells = intervals((-np.inf, start + 10, 0), (start + 7, start + 7, 0), (start + 30, np.inf, 0), (np.nan, np.nan, 1))
    drawn = imputer(cells, column)(LEVELS).reshape(-1, 4) - start
    assert np.array_equal(drawn.min(axis=0).round(), [0, 7, 30, np.nan], equal_nan=True)
    assert np.array_equal(drawn.max(axis=0).round(), [10, 7, 50, np.nan], equal_nan=True)


def test_a_wide_cell_leans_towards_what_the_other_cells_say():
    column = Column(name="gain", kind="numeric", bounds=(0, 99_999), decimals=0, nullable=True)
    cells = intervals((0, 0, 0), (0, 0, 0), (0, 0, 0), (np.nan, np.nan, 1), (0, 99_999, 1))
    wide = imputer(cells, column)(LEVELS)[4::5]
    assert np.isnan(wide).mean() == pytest.approx(0.25, abs=0.01)
    assert 0.6 < np.mean(wide == 0) < 0.75


def test_a_set_gives_only_its_own_categories_and_leans_likewise():
    column = Column(name="city", kind="categorical", categories=("a", "b", "c"))
    holds = np.resize(np.array([[1, 0, 0], [1, 0, 1], [0, 0, 0]], dtype=bool), (ROWS, 3))
    one, two, none = imputer(Sets(holds, ~holds.any(axis=1)), column)(LEVELS).reshape(-1, 3).T
    assert (set(one), set(two)) == ({0}, {0, 2})
    assert np.mean(two == 0) > 0.8
    assert np.isnan(none).all()
