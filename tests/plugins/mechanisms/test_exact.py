"""The exact samplers against OpenDP's, and against their own slow path, which uses no floating point."""

import math
from fractions import Fraction
from itertools import islice

import mpmath
import numpy as np
import pytest
from scipy import stats

from pettk.api import Bounds, Budget, Mechanism
from pettk.base.seeds import secure_generator
from pettk.components.specs import resolve_one
from pettk_kernels import exact
from pettk_kernels.gaussian import discrete_sigma, exact_sigma
from pettk_plugins.mechanisms.grid import Grid
from pettk_plugins.mechanisms.staircase import stair

SAMPLERS = {"laplace": exact.discrete_laplace, "gaussian": exact.discrete_gaussian}


class Scripted:
    """A generator whose uniform numbers are given: `heads` for a whole array, and then `tails` one by one."""

    def __init__(self, heads, *tails):
        self.heads, self.tails = heads, iter(tails)

    def random(self, count=None):
        return next(self.tails, 0.5) if count is None else np.array(self.heads)


def opendp_noise(name, scale, count):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    distance = dp.l1_distance(T="i64") if name == "laplace" else dp.l2_distance(T="i64")
    measurement = getattr(dp.m, f"make_{name}")(dp.vector_domain(dp.atom_domain(T="i64")), distance, scale)
    return np.array(measurement([0] * count))


def weights(name, scale, points):
    return np.exp(-np.abs(points) / scale if name == "laplace" else -(points**2) / (2 * scale**2))


@pytest.mark.parametrize("scale", [0.9, 7.3, 1.5 * 2**20])
@pytest.mark.parametrize("name", SAMPLERS)
def test_the_noise_is_that_of_opendp(name, scale):
    # OpenDP takes no seed, so the level is one that chance does not reach.
    theirs = np.abs(opendp_noise(name, scale, 4000))
    ours, half = (np.abs(SAMPLERS[name](s, (20_000,), np.random.default_rng(0))) for s in (scale, scale / 2))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-9
    assert stats.ks_2samp(half, theirs, method="asymp").pvalue < 1e-9


@pytest.mark.parametrize(("spare", "count"), [(exact.SPARE, 400_000), (0.9, 1500)], ids=["fast path", "slow path"])
@pytest.mark.parametrize("name", SAMPLERS)
def test_each_whole_number_has_its_probability(monkeypatch, name, spare, count):
    monkeypatch.setattr(exact, "SPARE", spare)
    points = np.arange(-60, 61)
    expected = np.bincount(np.clip(points, -3, 3) + 3, weights(name, 1.7, points))
    drawn = SAMPLERS[name](1.7, (count,), np.random.default_rng(0))
    counts = np.bincount(np.clip(drawn, -3, 3).astype(int) + 3)
    assert stats.chisquare(counts, count * expected / expected.sum()).pvalue > 1e-3


@pytest.mark.parametrize("tail", [0.0, 1 - 2.0**-53])
@pytest.mark.parametrize("scale", [0.3, 1000.1, 2.0**20, 1e13])
def test_a_draw_is_right_even_next_to_a_boundary(scale, tail):
    with mpmath.workprec(400):
        edges = [int(mpmath.exp(-mpmath.mpf(math.ceil(scale * x)) / scale) * 2**53) for x in (0.01, 1, 9, 30)]
        heads = [(edge + off) / 2**53 for edge in edges for off in (-300, -1, 0, 1, 300) if edge + off > 0]
        for head in heads:
            uniform = head + (tail + mpmath.mpf(0.5) / 2**53) / 2**53
            assert exact.geometric(scale, 1, Scripted([head], tail))[0] == int(-scale * mpmath.log(uniform))
            gamma = math.ceil(scale) / Fraction(scale)
            answer = exact.bernoulli_exp(np.array([float(gamma)]), lambda _, g=gamma: g, Scripted([head], tail))[0]
            assert answer == (uniform < mpmath.exp(-mpmath.mpf(gamma.numerator) / gamma.denominator))


def test_the_tail_has_no_end():
    assert exact.geometric(1.0, 1, Scripted([0.0], *[0.0] * 30))[0] == math.floor((31 * 53 + 1) * math.log(2))


def test_the_brackets_hold_the_logarithm_and_close_in():
    with mpmath.workprec(600):
        true = -mpmath.log(0.3125 + sum(mpmath.mpf(0.5) / 2 ** (53 * n) for n in range(1, 9)))
        for n, bounds in enumerate(islice(exact._brackets(0.3125, Scripted([])), 4), 2):
            low, high = (mpmath.mpf(bound.numerator) / bound.denominator for bound in bounds)
            assert low < true < high < low + mpmath.mpf(2) ** (3 - 53 * n)


def test_the_secure_generator_gives_53_whole_bits():
    bits = secure_generator().random(2000) * 2**53
    assert (bits % 1 == 0).all()
    assert 0.4 < (bits % 2).mean() < 0.6


@pytest.mark.parametrize("name", ["laplace", "gaussian", "analytic-gaussian", "staircase"])
def test_any_two_values_reach_the_same_floats(name):
    domain, rng = Bounds(np.array([-0.3]), np.array([0.41])), np.random.default_rng(0)
    values = rng.uniform(-0.3, 0.41, (20_000, 1))
    outputs = np.unique(resolve_one("mechanisms", name).randomize(values, domain, Budget(1.0, 1e-5), rng))
    steps = 2.0 ** np.round(np.log2(0.71 / np.diff(outputs).min()))
    step = domain.widths / steps
    assert 2**17 <= steps <= 2**22
    assert np.array_equal(outputs, np.rint((outputs + 0.3) / step) * step - 0.3)


def test_a_position_is_within_its_sensitivity_and_a_huge_sum_hides_its_terms():
    grid = Grid.over(Bounds(np.array([0.1, 5, 1e15]), np.array([0.3, 5, 1e15 + 2])), 7.0)
    extremes = np.array([[-np.inf] * 3, [np.inf] * 3])
    assert np.allclose(grid.shifted(extremes, np.zeros((2, 3))), [grid.domain.low, grid.domain.high], rtol=1e-15)
    assert np.array_equal(*grid.shifted(extremes, np.full((2, 3), -exact.LARGEST)))


@pytest.mark.parametrize("steps", [1, 3, 40])
@pytest.mark.parametrize("epsilon", [0.1, 1.0, 10.0])
def test_the_discrete_gaussian_gives_the_stated_delta(epsilon, steps):
    def delta(sigma):
        points = np.arange(-40 * math.ceil(sigma), 40 * math.ceil(sigma) + steps)
        ours, theirs = weights("gaussian", sigma, points), weights("gaussian", sigma, points - steps)
        return np.maximum(ours - math.exp(epsilon) * theirs, 0).sum() / ours.sum()

    sigma = discrete_sigma(steps * exact_sigma(Budget(epsilon, 1e-5)))
    assert delta(sigma) <= 1e-5
    assert steps < 40 or delta(0.9 * sigma) > 1e-5


@pytest.mark.parametrize("epsilon", [1e-15, 1e-6, 0.5, 10.0, 80.0, 1e12])
def test_a_stair_never_rises(epsilon):
    scale = float(exact.scale_for(1, epsilon))
    steps, higher, chance = stair(scale)
    assert scale * Fraction(epsilon) > 1
    if higher < steps:
        drawn = Fraction(math.ceil(Fraction(chance) * 2**53), 2**53)
        fall = drawn / (steps - higher) / ((1 - drawn) / higher)
        assert math.exp(-1 / scale) <= fall <= 1


@pytest.mark.parametrize("choices", [2, 1000])
@pytest.mark.parametrize("epsilon", [1e-12, 0.7, 30.0, 1e6])
def test_randomized_response_rounds_towards_privacy(epsilon, choices):
    class Fixed:
        def __init__(self, bits):
            self.random = lambda shape: np.full(shape, bits / 2**53)
            self.integers = lambda _, size: np.ones(size)

    # The least 53 bits at which the truth is told.
    low, high = 0, 2**53
    while low < high:
        middle = (low + high) // 2
        uniform = Mechanism.respond(np.zeros(1), choices, epsilon, Fixed(middle))[0]
        low, high = (middle + 1, high) if uniform else (low, middle)
    with mpmath.workprec(200):
        spent = mpmath.log1p(choices * mpmath.mpf(2**53 - low) / low)
    assert min(epsilon, 30) - 1e-2 < spent <= epsilon
