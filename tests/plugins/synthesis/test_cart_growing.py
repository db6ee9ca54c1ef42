import numpy as np
import pytest

from pettk_plugins.synthesis.cart_growing import Grower
from pettk_plugins.synthesis.person_weights import PersonWeights


def chances(codes, answers, *, ordered, persons=None, weights=None):
    """For each bin of one predictor, beside a constant label."""
    rows, size = len(codes), codes.max() + 1
    weighting = PersonWeights(
        np.arange(rows) if persons is None else persons, np.ones(rows) if weights is None else weights, 1.0
    )
    real, made = (np.column_stack([np.zeros_like(part), part]) for part in (codes, np.arange(size)))
    grower = Grower(real, np.arange(2), np.array([1, size]), np.array([False, ordered]), weighting, 8)
    return grower.tree(answers, np.arange(rows), 0.5).chances(made.T, np.arange(size))


@pytest.mark.parametrize("ordered", [False, True])
def test_a_leaf_gives_the_weighted_rate_of_the_bins_that_are_alike(ordered):
    codes, place = np.divmod(np.arange(600), 100)
    high = np.isin(codes, [1, 2, 5])
    answers, weights = place < np.where(high, 80, 10), np.random.default_rng(0).gamma(2, 0.5, 600)
    leaves = (
        [[0], [1, 2], [1, 2], [3, 4], [3, 4], [5]]
        if ordered
        else [[0, 3, 4], *[[1, 2, 5]] * 2, *[[0, 3, 4]] * 2, [1, 2, 5]]
    )
    wanted = [np.average(answers, weights=weights * np.isin(codes, leaf)) for leaf in leaves]
    assert chances(codes, answers, ordered=ordered, weights=weights) == pytest.approx(wanted)


@pytest.mark.parametrize(("people", "splits"), [(7, False), (8, True)])
def test_a_leaf_needs_enough_people_however_many_rows_they_have(people, splits):
    persons = np.repeat(np.arange(200), 3)
    few = persons < people
    found = chances(few.astype(int), few, ordered=False, persons=persons)
    assert found == pytest.approx([0, 1] if splits else [people / 200] * 2)


def test_a_difference_that_chance_explains_is_not_kept():
    codes, place = np.divmod(np.arange(200), 100)
    assert chances(codes, place < 48 + 4 * codes, ordered=True) == pytest.approx([0.5, 0.5])
