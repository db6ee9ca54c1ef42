import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from pettk.api import Guesses, References
from pettk.base.guesses import ranks


def ones(rows):
    return np.ones((1, rows))


@given(st.integers(0, 1000), st.sampled_from([2, 10, 10_000]))
def test_auc_agrees_with_scikit_learn_under_weights_and_ties(seed, levels):
    rng = np.random.default_rng(seed)
    members = np.arange(120) % 3 == 0
    scores = rng.integers(levels, size=120) + 1.0 * members
    weights = rng.poisson(1, (4, 120)).astype(float)
    expected = [roc_auc_score(members, scores, sample_weight=counts) for counts in weights]
    assert Guesses(members, scores, scores).auc(weights) == pytest.approx(expected)


@given(st.integers(0, 1000), st.sampled_from([3, 40, 10_000]))
def test_tpr_under_weights_is_that_of_the_repeated_rows(seed, levels):
    rng = np.random.default_rng(seed)
    members = np.arange(700) % 2 == 0
    scores = (rng.random(700) * levels * (1 + members / 5)).round()
    guesses, counts = Guesses(members, scores, scores), rng.poisson(1, 700)
    repeated = guesses.take(np.repeat(np.arange(700), counts))
    assert guesses.tpr_at(0.01, counts[None] * 1.0) == pytest.approx(repeated.tpr_at(0.01, ones(counts.sum())))


def test_ties_are_shared_out_and_not_won():
    members = np.arange(1000) < 500
    assert Guesses(members, np.zeros(1000), np.zeros(1000)).tpr_at(0.01, ones(1000)) == pytest.approx(0.01)
    # All members tie with 10% of the held-out rows, so 1% of false alarms buys a tenth of them.
    scores = 1.0 * (np.arange(1000) < 550)
    assert Guesses(members, scores, scores).tpr_at(0.01, ones(1000)) == pytest.approx(0.1, abs=0.003)


def test_chance_gives_one_percent_even_with_few_held_out_rows():
    rng = np.random.default_rng(0)
    members = np.arange(300) < 150
    rates = [Guesses(members, scores, scores).tpr_at(0.01, ones(300))[0] for scores in rng.random((2000, 300))]
    assert np.mean(rates) == pytest.approx(0.01, abs=0.0008)


def test_a_perfect_attack_is_not_diluted_by_a_tiny_control():
    members = np.arange(40) < 20
    assert Guesses(members, 1.0 * members, 1.0 * members).tpr_at(0.01, ones(40)) == pytest.approx(1, abs=0.05)


def test_the_bound_on_epsilon_is_valid_and_near_for_randomized_response():
    rng = np.random.default_rng(0)
    members = np.arange(4000) % 2 == 0
    bounds = []
    for _ in range(1000):
        # Swapping a member with a held-out row changes two answers of ε = 0.5 each.
        told = 1.0 * (members == (rng.random(4000) < 1 / (1 + np.exp(-0.5))))
        bounds.append(Guesses(members, told, told).epsilon_bound())
    assert np.mean(np.array(bounds) > 1) <= 0.05
    assert np.median(bounds) > 0.75


def test_rows_that_delta_excuses_prove_nothing():
    members = np.arange(2000) % 2 == 0
    revealed = 1.0 * (members & (np.arange(2000) < 200))
    assert Guesses(members, revealed, revealed).epsilon_bound() > 2
    assert Guesses(members, revealed, revealed, excused=0.1).epsilon_bound() == 0


def test_balanced_references_come_from_the_right_side_in_equal_numbers():
    rng = np.random.default_rng(0)
    members = rng.permuted(np.arange(7)[:, None] < rng.integers(4, 6, 300), axis=0)
    inside, outside = References(np.zeros((7, 300, 2)), members).balanced(1.0 * members, rng)
    assert (inside.shape, outside.shape) == ((4, 300), (2, 300))
    assert inside.all()
    assert not outside.any()


@given(st.lists(st.floats(allow_nan=False) | st.floats(1, 1 + 1e-9) | st.sampled_from([0.0, -0.0]), min_size=1))
def test_ranks_agree_with_scipy_for_any_floats(scores):
    np.testing.assert_allclose(ranks(np.array(scores)), (rankdata(scores) - 0.5) / len(scores))
