"""The charts' scales."""

from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from pettk_plugins.reports.html.drawing import squeeze_the_useless


@pytest.mark.parametrize(
    ("better", "guess", "best", "worst"), [("higher", 0, 0.5, -30), ("lower", 70, 50, 900), ("higher", 0.5, 0.9, 0.45)]
)
def test_a_cell_far_worse_than_a_guess_is_shown_and_leaves_room_for_the_others(better, guess, best, worst):
    run = SimpleNamespace(headline="m", majority={"m": guess}, better={"m": better})
    ax = Figure().subplots()
    ax.plot([best, worst])
    squeeze_the_useless(SimpleNamespace(run=run), ax)
    ax.get_ylim()
    at_best, at_guess, at_worst = (ax.transData - ax.transAxes).transform([(0, best), (0, guess), (0, worst)])[:, 1]
    assert abs(at_best - at_guess) > 0.5
    assert 0 < min(at_best, at_worst) < max(at_best, at_worst) < 1
