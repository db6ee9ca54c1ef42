from fractions import Fraction

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare, ks_2samp, kstest

from pettk_plugins.private_synthesis.exact import MOST_SIGMA, discrete_gaussian, exponential_choice


class OnlyIntegers:
    """A generator that has no floating-point draws."""

    def __init__(self):
        self.integers = np.random.default_rng(0).integers


def fit_to(draws, variance):
    support, reach = np.arange(-200, 201), int(3 * variance**0.5) + (variance < 0.2)
    expected = np.bincount(support.clip(-reach, reach) + reach, softmax(-(support**2) / (2 * variance)))
    seen = np.bincount(draws.clip(-reach, reach) + reach, minlength=len(expected))
    return chisquare(seen, expected * len(draws)).pvalue


@pytest.mark.parametrize("variance", [0.1, 1.0, 2.7, 150.3])
def test_the_discrete_gaussian_has_its_distribution(variance):
    draws = discrete_gaussian(Fraction(variance), 20_000, OnlyIntegers())
    assert fit_to(draws, variance) > 0.01
    assert fit_to(draws, variance * 1.2) < 1e-6


def test_it_agrees_with_diffprivlib():
    from pettk_plugins.private_models.library import mechanisms

    oracle = mechanisms().GaussianDiscrete(epsilon=0.5, delta=1e-5, random_state=np.random.RandomState(0))
    theirs = [oracle.randomise(0) for _ in range(4000)]
    for factor, alike in ((1, True), (4, False)):
        ours = discrete_gaussian(Fraction(oracle._scale) ** 2 / factor, 4000, OnlyIntegers())
        assert (ks_2samp(ours, theirs, method="asymp").pvalue > 0.01) == alike


def test_the_extreme_deviations_do_not_overflow():
    wide = discrete_gaussian(Fraction(MOST_SIGMA) ** 2, 4000, OnlyIntegers())
    assert kstest(wide / MOST_SIGMA, "norm").pvalue > 0.01
    assert not discrete_gaussian(Fraction(1e-12), 1000, OnlyIntegers()).any()


def test_choices_follow_the_exponential_mechanism():
    scores, rng = np.array([-(10**15), 0, 10, 20, 40]), OnlyIntegers()
    seen = np.bincount([exponential_choice(scores, Fraction(1, 20), rng) for _ in range(1000)])
    assert seen[0] == 0
    assert chisquare(seen[1:], 1000 * softmax(scores[1:] / 20)).pvalue > 0.01
    assert chisquare(seen[1:], 1000 * softmax(scores[1:] / 10)).pvalue < 1e-9
