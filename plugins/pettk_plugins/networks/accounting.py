"""How much noise DP-SGD needs for (ε, δ). σ is the noise's deviation on the clipped sum, in units of the clip."""

import math
from functools import cache, lru_cache

from pettk.api import Budget
from pettk_kernels.gaussian import classic_sigma
from pettk_plugins.networks.opacus_import import rdp_analysis

# Opacus's own orders stop at 63, which cannot reach an ε below 0.1. Its binomial coefficients overflow above 1029.
_ORDERS = (
    1.05,
    *(tenths / 10 for tenths in range(11, 40)),
    *(halves / 2 for halves in range(8, 20)),
    *(float(round(10 * 102.4 ** (step / 40))) for step in range(41)),
)


def noise_multiplier(accountant: str, epsilon: float, delta: float, rate: float, steps: int) -> float:
    """σ for `steps` steps that each take each row with probability `rate`.

    The three older accountants count one Gaussian query an epoch. That is no proof: Poisson sampling may take a row
    many times in an epoch, and the classic Gaussian formula fails at a large ε. So none may go below what RDP proves.
    """
    proven = _rdp(epsilon, delta, rate, steps)
    if accountant == "rdp":
        return proven
    formula = {"zcdp": _zcdp, "advanced": _advanced, "naive": _naive}[accountant]
    return max(proven, formula(epsilon, delta, rate * steps))


def _naive(epsilon: float, delta: float, queries: float) -> float:
    return classic_sigma(Budget(epsilon / queries, delta / queries))


def _advanced(epsilon: float, delta: float, queries: float) -> float:
    """Dwork and Roth 2014, Theorem 3.20, with half of δ for the queries and half for their composition."""
    from scipy.optimize import brentq

    slope = math.sqrt(-2 * queries * math.log(delta / 2))
    most = min(epsilon / slope, 1 + math.log1p(epsilon / queries))
    share = brentq(lambda x: x * most * (slope + queries * math.expm1(x * most)) - epsilon, 0, 1.001)
    return classic_sigma(Budget(share * most, delta / (2 * queries)))


def _zcdp(epsilon: float, delta: float, queries: float) -> float:
    """Bun and Steinke 2016: the queries cost ρ = queries / 2σ², and ε = ρ + 2 sqrt(ρ ln(1 / δ))."""
    tail = -math.log(delta)
    return math.sqrt(queries / 2) * (math.sqrt(tail + epsilon) + math.sqrt(tail)) / epsilon


@lru_cache(maxsize=1024)
def _rdp(epsilon: float, delta: float, rate: float, steps: int) -> float:
    """The least σ over the orders. Every order gives a proof, so a search that missed the best would only add noise."""

    @cache
    def at(index: int) -> float:
        return _rdp_at_order(_ORDERS[index], epsilon, delta, rate, steps)

    low, high = 0, len(_ORDERS) - 1
    while low < high:
        middle = (low + high) // 2
        if at(middle) < at(middle + 1):
            high = middle
        else:
            low = middle + 1
    # zCDP over every step takes no credit for the sampling. It holds where ε is too small for any of the orders.
    return min(at(low), _zcdp(epsilon, delta, steps))


def _rdp_at_order(order: float, epsilon: float, delta: float, rate: float, steps: int) -> float:
    """The σ at which the sampled Gaussian's Rényi divergence (Mironov et al. 2019) converts to (ε, δ)."""
    from scipy.optimize import brentq

    # Balle et al. 2020, Theorem 21.
    allowed = epsilon + (math.log(delta) + math.log(order)) / (order - 1) - math.log1p(-1 / order)
    if allowed <= 0:
        return math.inf
    compute_rdp = rdp_analysis()["compute_rdp"]

    @cache
    def excess(log_sigma: float) -> float:
        spent = compute_rdp(q=rate, noise_multiplier=math.exp(log_sigma), steps=steps, orders=order)
        return math.log(max(spent / allowed, 1e-300))

    # Start from the σ that would do if the divergence were its leading term, steps x rate² x order / 2σ².
    low = high = math.log(rate * math.sqrt(steps * order / (2 * allowed)))
    while excess(high) > 0:
        low, high = high, high + 1
    while excess(low) <= 0:
        low, high = low - 1, low
    tolerance = 1e-4
    return math.exp(brentq(excess, low, high, xtol=tolerance) + 2 * tolerance)
