from fractions import Fraction

import numpy as np
from scipy.special import softmax
from scipy.stats import chisquare, kstest

from pettk_kernels.exact import discrete_gaussian, exponential_choice


def test_the_extreme_deviations_do_not_overflow():
    rng = np.random.default_rng(0)
    assert kstest(discrete_gaussian(2.0**30, (4000,), rng) / 2**30, "norm").pvalue > 0.01
    assert not discrete_gaussian(1e-6, (1000,), rng).any()


def test_choices_follow_the_exponential_mechanism():
    scores, rng = np.array([-(10**15), 0, 10, 20, 40]), np.random.default_rng(0)
    seen = np.bincount([exponential_choice(scores, Fraction(1, 20), rng) for _ in range(1000)])
    assert seen[0] == 0
    assert chisquare(seen[1:], 1000 * softmax(scores[1:] / 20)).pvalue > 0.01
    assert chisquare(seen[1:], 1000 * softmax(scores[1:] / 10)).pvalue < 1e-9
