"""The charts' scales, and the places of their numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from pettk_plugins.reports.html.drawing import fit_axis
from pettk_plugins.reports.html.numbering import numbered


@pytest.mark.parametrize(("best", "knee", "worst"), [(0.5, 0, -30), (50, 70, 900), (0.9, 0.5, 0.45), (0.9, 0.8, 0.8)])
def test_a_cell_far_from_the_others_is_shown_and_leaves_room_for_them(best, knee, worst):
    ax = Figure().subplots()
    fit_axis(ax, "y", best, knee, worst)
    to_axes = ax.transData - ax.transAxes
    at_best, at_knee, at_worst = to_axes.transform([(0, best), (0, knee), (0, worst)])[:, 1]
    assert abs(at_best - at_knee) > 0.6
    assert 0 < min(at_best, at_worst) < 0.1 < 0.9 < max(at_best, at_worst) < 1
    assert np.diff(to_axes.transform([(0, tick) for tick in ax.get_yticks()])[:, 1]).min() > 0.07


@pytest.mark.parametrize("seed", range(3))
def test_a_number_is_nearest_to_its_own_mark_and_the_first_mark_has_one(seed):
    places = dict(enumerate(np.random.default_rng(seed).normal(100, 25, (30, 2))))
    spots = numbered(places, {i: str(i) for i in places}, dict.fromkeys(places, 3.0), np.array([[0, 0], [200, 200]]))
    assert 0 in spots
    assert 12 < len(spots) < 30
    for index, spot in spots.items():
        assert min(spots, key=lambda other: np.linalg.norm(places[other] - spot)) == index
