"""Each sampler against an independent oracle: scipy, diffprivlib, or the definition. Half the noise must fail."""

import numpy as np
import pytest
from scipy import integrate, stats

from pettk.api import Bounds, Budget
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk_kernels.gaussian import classic_sigma, exact_sigma
from pettk_plugins.private_models import library

DRAWS = 20_000
LEVEL = 1e-4
RANDOMIZERS = [mechanism.name for mechanism in registry().components("mechanisms") if mechanism.randomizes()]


def draw(name, row, low, high, epsilon, *, delta=1e-5, ordered=None, count=DRAWS):
    domain = Bounds(np.array(low, dtype=float), np.array(high, dtype=float), ordered)
    values = np.tile(np.array(row, dtype=float), (count, 1))
    return resolve_one("mechanisms", name).randomize(values, domain, Budget(epsilon, delta), np.random.default_rng(0))


def oracle(name, value, count=3000, **options):
    mechanism = getattr(library.mechanisms(), name)(random_state=np.random.RandomState(1), **options)
    return np.array([mechanism.randomise(value) for _ in range(count)])


def fits(sample, distribution):
    return stats.kstest(sample, distribution.cdf).pvalue > LEVEL


def alike(ours, theirs):
    return stats.ks_2samp(ours, theirs, method="asymp").pvalue > LEVEL


def has_frequencies(sample, weights):
    counts = np.bincount(sample.astype(int), minlength=len(weights))
    return stats.chisquare(counts, len(sample) * np.divide(weights, np.sum(weights))).pvalue > LEVEL


def gaussian_delta(epsilon, sigma):
    """By integrating the definition: the mass by which one density exceeds exp(ε) times its neighbour's."""
    mean, deviation = 0.5 / sigma**2, 1 / sigma
    start = (epsilon - mean) / deviation
    return integrate.quad(
        lambda z: -np.expm1(deviation * (start - z)) * stats.norm.pdf(z), start, max(start, 0) + 12, epsabs=0
    )[0]


@pytest.mark.parametrize(
    ("name", "distribution"), [("laplace", stats.laplace), ("gaussian", stats.norm), ("exponential-noise", stats.expon)]
)
def test_continuous_samples(name, distribution):
    noise = resolve_one("mechanisms", name).sample(3.0, (200, 100), np.random.default_rng(0))
    assert noise.shape == (200, 100)
    assert fits(noise.ravel(), distribution(scale=3))
    assert not fits(noise.ravel() / 2, distribution(scale=3))


@pytest.mark.parametrize("scale", [1.0, 2.5])
@pytest.mark.parametrize("name", ["geometric-noise", "poisson-noise"])
def test_discrete_samples(name, scale):
    mechanism, rng = resolve_one("mechanisms", name), np.random.default_rng(0)
    first, distribution = (1, stats.geom(1 / (1 + scale))) if name == "geometric-noise" else (0, stats.poisson(scale))
    weights = [*distribution.pmf(np.arange(first, 5)), distribution.sf(4)]
    assert has_frequencies(np.minimum(mechanism.sample(scale, (DRAWS,), rng), 5) - first, weights)
    assert not has_frequencies(np.minimum(mechanism.sample(scale / 2, (DRAWS,), rng), 5) - first, weights)


def test_one_sided_noise_claims_no_privacy():
    assert not {"exponential-noise", "geometric-noise", "poisson-noise"} & set(RANDOMIZERS)


@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("laplace", stats.laplace(scale=(3 + 4) / 1)),
        ("gaussian", stats.norm(scale=5 * 4.844805)),
        ("analytic-gaussian", stats.norm(scale=5 * 3.730632)),
    ],
)
def test_noise_follows_the_whole_rows_sensitivity(name, distribution):
    noise = draw(name, [1, 12], [0, 10], [3, 14], 1.0) - [1, 12]
    assert all(fits(column, distribution) for column in noise.T)
    assert not fits(noise[:, 0] / 2, distribution)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.03


@pytest.mark.parametrize("share", [0.1, 1.0, 6.0])
@pytest.mark.parametrize("name", ["Staircase", "Geometric", "Snapping"])
def test_scalar_mechanisms_split_epsilon_over_the_columns_that_vary(name, share):
    options = {"lower": 10, "upper": 30} if name == "Snapping" else {}
    theirs = oracle(name, 13, epsilon=share, sensitivity=20, **options)
    ours = draw(name.lower(), [13, 0, 7], [10, 0, 7], [30, 1, 7], 2 * share)
    assert alike(ours[:, 0], theirs)
    assert (ours[:, 2] == 7).all()
    if name != "Snapping" or share > 2:
        assert not alike(draw(name.lower(), [13], [10], [30], 2 * share)[:, 0], theirs)


@pytest.mark.parametrize(("epsilon", "ratio"), [(0.01, 1.0), (1, 0.96), (5, 0.41), (10, 0.07)])
def test_staircase_beats_laplace_only_at_a_large_epsilon(epsilon, ratio):
    assert np.abs(draw("staircase", [0], [0], [1], epsilon, count=200_000)).mean() * epsilon == pytest.approx(
        ratio, abs=0.01
    )


def test_snapping_has_three_outputs_at_a_small_epsilon():
    assert set(draw("snapping", [13], [10], [30], 0.5).ravel()) == {10, 20, 30}


@pytest.mark.parametrize("name", ["randomized-response", "exponential"])
def test_unordered_categories(name):
    weights = [1, np.e, 1, 1, 1]
    assert has_frequencies(draw(name, [1, 0], [0, 0], [4, 1], 2.0)[:, 0], weights)
    assert not has_frequencies(draw(name, [1, 0], [0, 0], [4, 1], 4.0)[:, 0], weights)


@pytest.mark.parametrize("code", [0, 2, 6])
def test_exponential_favours_near_codes(code):
    weights, ordered = np.exp(-2 * np.abs(np.arange(7) - code) / 6), np.array([True, False])
    assert has_frequencies(draw("exponential", [code, 0], [0, 0], [6, 1], 4.0, ordered=ordered)[:, 0], weights)
    assert not has_frequencies(draw("exponential", [code, 0], [0, 0], [6, 1], 8.0, ordered=ordered)[:, 0], weights)


@pytest.mark.parametrize("epsilon", [0.1, 3.0, 40.0])
@pytest.mark.parametrize("high", [1, 2, 9, 50])
def test_exponentials_exponent_needs_no_halving(high, epsilon):
    codes = np.arange(high + 1)
    weights = np.exp(-epsilon * np.abs(codes[:, None] - codes) / high)
    chances = np.log(weights / weights.sum(axis=1, keepdims=True))
    assert np.ptp(chances, axis=0).max() == pytest.approx(epsilon)


@pytest.mark.parametrize(
    ("epsilon", "delta", "sigma"),
    [
        (0.01, 1e-5, 243.785438),
        (1, 1e-5, 3.730632),
        (10, 1e-5, 0.499889),
        (100, 1e-5, 0.094670),
        (1000, 1e-5, 0.024582),
        (1, 1e-100, 21.009409),
    ],
)
def test_analytic_sigma(epsilon, delta, sigma):
    found = exact_sigma(Budget(epsilon, delta))
    assert round(found, 6) == sigma
    assert gaussian_delta(epsilon, found) == pytest.approx(delta, rel=1e-6, abs=0)


@pytest.mark.parametrize("epsilon", [0.01, 1, 8.4, 8.5, 50, 1000])
def test_classic_gaussian_reports_an_epsilon_that_holds(epsilon):
    budget = Budget(epsilon, 1e-5)
    spent = resolve_one("mechanisms", "gaussian").spent(Bounds(np.zeros(1), np.ones(1)), budget)
    assert gaussian_delta(spent.epsilon, classic_sigma(budget)) <= spent.delta * (1 + 1e-6)
    assert (spent.epsilon > epsilon) == (epsilon > 8.42)


@pytest.mark.parametrize("name", RANDOMIZERS)
def test_values_are_clipped_before_the_noise(name):
    outside = draw(name, [-50, np.inf], [0, 0], [4, 4], 1.0, count=50)
    assert np.array_equal(outside, draw(name, [0, 4], [0, 0], [4, 4], 1.0, count=50))


@pytest.mark.parametrize("epsilon", [1e-9, 1e3, 1e12])
@pytest.mark.parametrize("name", RANDOMIZERS)
def test_extreme_budgets_give_finite_values(name, epsilon):
    noisy = draw(name, [1, 3], [0, 0], [4, 4], epsilon, ordered=np.array([True, False]), count=100)
    assert np.isfinite(noisy).all()
    assert np.allclose(noisy, [1, 3], atol=1e-3) or epsilon < 1e12
