"""Each accountant's noise, against the privacy loss distribution computed numerically."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import fft, stats

from pettk_plugins.networks import accounting
from pettk_plugins.networks.accounting import noise_multiplier
from pettk_plugins.networks.opacus_import import import_opacus

ACCOUNTANTS = ("rdp", "zcdp", "advanced", "naive")


def true_delta(sigma, epsilon, rate, steps):
    """An upper bound on δ, for a row added or removed: each step's loss is rounded up to a grid, then convolved."""
    cell, size = epsilon / (25 * steps), 2 ** math.ceil(math.log2(500 * steps))
    edges = np.linspace(-9 * sigma, 1 + 9 * sigma, 40_001)
    without = np.diff(stats.norm.cdf(edges, 0, sigma))
    within = (1 - rate) * without + rate * np.diff(stats.norm.cdf(edges, 1, sigma))
    loss = np.logaddexp(math.log1p(-rate) if rate < 1 else -np.inf, math.log(rate) + (2 * edges - 1) / (2 * sigma**2))
    totals = fft.fftfreq(size, 1 / size) * cell
    deltas = []
    for losses, masses in ((loss[1:], within), (-loss[:-1], without)):
        step = np.bincount(np.ceil(losses / cell).astype(int) % size, masses, size)
        composed = fft.irfft(fft.rfft(step) ** steps)
        deltas.append(composed @ -np.expm1(np.minimum(epsilon - totals, 0)))
    return max(deltas)


def test_the_oracle_agrees_with_the_analytic_gaussian():
    assert true_delta(3.730632, 1.0, 1.0, 1) == pytest.approx(1e-5, rel=0.5)
    assert true_delta(3.730632 * 10, 1.0, 1.0, 100) == pytest.approx(1e-5, rel=0.5)


@pytest.mark.parametrize(("rate", "steps"), [(0.2, 150), (0.02, 50), (1.0, 1)])
@pytest.mark.parametrize("epsilon", [0.01, 0.1, 1, 10, 100, 1000])
def test_every_accountants_guarantee_is_true_and_rdps_is_not_with_half_the_noise(epsilon, rate, steps):
    sigmas = [noise_multiplier(accountant, epsilon, 1e-5, rate, steps) for accountant in ACCOUNTANTS]
    assert sigmas[0] == min(sigmas)
    assert all(true_delta(sigma, epsilon, rate, steps) <= 1e-5 for sigma in set(sigmas))
    assert true_delta(sigmas[0] / 2, epsilon, rate, steps) > 1e-5


def test_the_papers_formula_is_used_where_it_is_true():
    assert noise_multiplier("naive", 1.0, 1e-5, 0.02, 5000) == pytest.approx(100 * math.sqrt(2 * math.log(1.25e7)))
    sigmas = [noise_multiplier(accountant, 1.0, 1e-5, 0.02, 5000) for accountant in ACCOUNTANTS]
    assert sigmas == sorted(set(sigmas))


@pytest.mark.parametrize(("accountant", "formula"), [("naive", accounting._naive), ("zcdp", accounting._zcdp)])
def test_a_formula_that_is_false_gets_more_noise(accountant, formula):
    sigma = formula(1000, 1e-5, 1)
    assert true_delta(sigma, 1000, 0.02, 50) > 1e-5
    assert noise_multiplier(accountant, 1000, 1e-5, 0.02, 50) > sigma


@pytest.mark.parametrize("epsilon", [0.5, 8])
def test_rdp_spends_its_budget_by_opacuss_count(epsilon):
    accountant = import_opacus().accountants.RDPAccountant()
    accountant.history = [(noise_multiplier("rdp", epsilon, 1e-5, 0.02, 1500), 0.02, 1500)]
    assert accountant.get_epsilon(1e-5) == pytest.approx(epsilon, rel=0.01)


@pytest.mark.parametrize(("epsilon", "delta"), [(1e-6, 1e-100), (1e-6, 0.01), (1e6, 1e-5), (1e6, 1e-100)])
@pytest.mark.parametrize("accountant", ACCOUNTANTS)
def test_the_extremes_have_an_answer(accountant, epsilon, delta):
    assert 0 < noise_multiplier(accountant, epsilon, delta, 0.5, 60) < math.inf


def test_the_accountant_loads_no_torch():
    code = (
        "import sys; from pettk_plugins.networks.accounting import noise_multiplier; "
        "noise_multiplier('rdp', 1, 1e-5, 0.02, 50); print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_importing_opacus_leaves_logging_alone():
    code = (
        "import logging; from pettk_plugins.networks.opacus_import import import_opacus; import_opacus(); "
        "print(logging.root.handlers)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
