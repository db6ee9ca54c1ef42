"""Samplers that use uniform integers and integer arithmetic alone (Canonne, Kamath and Steinke 2020).

Their outputs have exactly the distributions that the proofs assume, which floating-point samplers' do not.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Ints

MOST_SIGMA = 2**30
"""Up to this deviation, the sampler's denominators fit in 64 bits."""
_PRECISION = 2**20


def discrete_gaussian(variance: Fraction, size: int, rng: Generator) -> Ints:
    """Integers x with probability in proportion to exp(-x² / 2σ²), by the paper's algorithm 3.

    σ² is `variance`, rounded up to a fraction with a small denominator.
    """
    scale = math.isqrt(math.floor(variance)) + 1
    below = max(_PRECISION // scale, 1)
    above = math.ceil(variance * below / scale)  # σ² / scale = above / below
    found = np.empty(0, dtype=np.int64)
    while len(found) < size:
        proposed = _discrete_laplace(scale, (size - len(found)) * 7 // 3 + 64, rng)
        gaps = np.abs(_times(np.abs(proposed), below) - above)
        found = np.append(found, proposed[_bernoulli_exp(_times(gaps, gaps), 2 * scale * above * below, rng)])
    return found[:size]


def exponential_choice(scores: Ints, rate: Fraction, rng: Generator) -> int:
    """An index with probability in proportion to exp(rate x score), by rejection. `rate` is rounded down."""
    below = min(math.ceil(_PRECISION / rate), 2**62)
    gaps = _times(scores.max() - scores, math.floor(rate * below))
    while True:
        proposed = rng.integers(len(scores), size=len(scores))
        if len(accepted := proposed[_bernoulli_exp(gaps[proposed], below, rng)]):
            return int(accepted[0])


def _times(numbers: Ints, factors: Ints | int) -> Ints:
    """The products of non-negative integers, as Python's own where they would overflow numpy's."""
    fits = int(np.max(numbers, initial=0)) * int(np.max(factors, initial=0)) < 2**63
    return (numbers if fits else numbers.astype(object)) * factors


def _discrete_laplace(scale: int, tries: int, rng: Generator) -> Ints:
    """Integers x with probability in proportion to exp(-|x| / scale): those of `tries` that algorithm 2 accepts."""
    parts = rng.integers(scale, size=tries)
    parts = parts[_bernoulli_exp_below_one(parts, scale, rng)]
    sizes = parts + scale * _geometric(len(parts), rng)
    negative = rng.integers(2, size=len(sizes)) == 1
    return np.where(negative, -sizes, sizes)[~negative | (sizes > 0)]


def _bernoulli_exp(numerators: Ints, denominator: int, rng: Generator) -> Bools:
    """True with probability exp(-numerator / denominator)."""
    wholes = numerators // denominator
    heads, going = np.asarray(wholes == 0), np.flatnonzero(wholes)
    heads[going] = _geometric(len(going), rng) >= wholes[going]
    heads[heads] = _bernoulli_exp_below_one((numerators[heads] % denominator).astype(np.int64), denominator, rng)
    return heads


def _geometric(size: int, rng: Generator) -> Ints:
    """Counts that reach k with probability exp(-k): the lengths of the runs of heads of a coin of bias 1/e."""
    tosses = np.empty(0, dtype=bool)
    while len(tails := np.flatnonzero(~tosses)) < size:
        more = np.ones(2 * (size - len(tails)) + 16, dtype=np.int64)
        tosses = np.append(tosses, _bernoulli_exp_below_one(more, 1, rng))
    return np.diff(tails[:size], prepend=-1) - 1


def _bernoulli_exp_below_one(numerators: Ints, denominator: int, rng: Generator) -> Bools:
    """The same for a fraction γ up to 1, by algorithm 1: toss coins of bias γ/1, γ/2, ... until one fails."""
    heads, going, toss = np.empty(len(numerators), dtype=bool), np.arange(len(numerators)), 1
    while len(going):
        heads[going] = toss % 2 == 1
        going = going[rng.integers(toss, size=len(going)) == 0]
        going = going[rng.integers(denominator, size=len(going)) < numerators[going]]
        toss += 1
    return heads
