"""Whole-number noise whose distribution is exactly the stated one (Canonne, Kamath and Steinke 2020).

Every draw answers a question about E = -ln U, for a uniform real number U: what the whole part of a multiple of E is,
or whether E exceeds a number. The first 53 bits of U nearly always settle it with so much to spare that no rounding
error could change the answer, and those cases are done on whole arrays. For the rest, more bits of U are drawn and E is
bracketed between fractions until the answer is certain. So nothing is rounded away and no tail is cut short.
"""

import math
from collections.abc import Callable, Iterator
from decimal import Context
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from pettk.base import Bools, Floats, Ints, Shape

SPARE = 2.0**-44
"""The relative error that a few float operations are allowed: 256 units in the last place, where they make under 10."""
LARGEST = 2.0**52
"""Noise of this size stands for any that is larger. It is far beyond where a noisy number is clamped."""
_BIT = 2.0**-53


def scale_for(sensitivity: float | Floats, epsilon: float) -> Floats:
    """`sensitivity` / ε, rounded up by more than the rounding errors made in sharing ε out."""
    return np.asarray(sensitivity, dtype=np.float64) / epsilon * (1 + SPARE)


def geometric(scale: float | Floats, count: int, rng: Generator) -> Floats:
    """0, 1, 2, ... with probabilities in proportion to exp(-k / scale): the whole part of scale x E."""
    heads = rng.random(count)
    with np.errstate(divide="ignore", invalid="ignore"):
        # U lies between its first bits and _BIT above them, so E lies between `least` and `most`.
        least = np.log(heads + _BIT)
        most = np.divide(-_BIT, heads)
        most += least
        least *= -scale * (1 - SPARE)
        most *= -scale * (1 + SPARE)
        unsure = np.floor(least, out=least) != np.floor(most, out=most)
    for i in np.flatnonzero(unsure):
        own = Fraction(float(np.broadcast_to(scale, count)[i]))
        least[i] = next(
            min(math.floor(own * low), LARGEST)
            for low, high in _brackets(heads[i], rng)
            if math.floor(own * low) == math.floor(own * high)
        )
    return least


def bernoulli_exp(rough: Floats, exponent: Callable[[int], Fraction], rng: Generator) -> Bools:
    """True with probability exp(-γ), as E >= γ is. `rough` holds each γ as a float, and `exponent` gives it exactly."""
    heads = rng.random(len(rough))
    gaps = np.exp(-rough)
    gaps -= heads
    answers = gaps > 0
    for i in np.flatnonzero(np.abs(gaps, out=gaps) <= SPARE):
        gamma = exponent(int(i))
        answers[i] = next(low >= gamma for low, high in _brackets(heads[i], rng) if not low < gamma < high)
    return answers


def _brackets(head: float, rng: Generator) -> Iterator[tuple[Fraction, Fraction]]:
    """Ever closer bounds on E, for a U whose first 53 bits are `head`."""
    numerator, bits = int(head / _BIT), 53
    while True:
        numerator, bits = numerator << 53 | int(rng.random() / _BIT), bits + 53
        if numerator:
            # The decimal module rounds a quotient and a logarithm correctly, to more digits than U has.
            context = Context(prec=bits // 3 + 5)
            most = -Fraction(context.ln(context.divide(numerator, 2**bits)))
            error = (1 + most) / 10 ** (context.prec - 2)
            yield max(most - Fraction(1, numerator) - error, Fraction(0)), most + error


def until_accepted(propose: Callable[[Ints | slice, int], tuple[Floats, Bools]], count: int) -> Floats:
    """Rejection sampling. `propose` takes some positions and their number, and gives draws and which of them stand."""
    draws, accepted = propose(slice(None), count)
    pending = np.flatnonzero(~accepted)
    while len(pending):
        draws[pending], accepted = propose(pending, len(pending))
        pending = pending[~accepted]
    return draws


def symmetric(sizes: Callable[[Ints | slice, int], Floats], shape: Shape, rng: Generator) -> Floats:
    """Sizes with a fair sign each. A negative zero is drawn anew, or zero would come twice as often as it should."""

    def propose(positions: Ints | slice, count: int) -> tuple[Floats, Bools]:
        drawn, signs = sizes(positions, count), rng.integers(-128, 128, count, dtype=np.int8)
        return np.copysign(drawn, signs), (drawn > 0) | (signs >= 0)

    return until_accepted(propose, math.prod(shape)).reshape(shape)


def discrete_laplace(scale: float | Floats, shape: Shape, rng: Generator) -> Floats:
    """Whole numbers z with probabilities in proportion to exp(-|z| / scale). `scale` may be one for each column."""
    if np.ndim(scale) == 0:
        return symmetric(lambda _, count: geometric(scale, count, rng), shape, rng)
    scales = np.broadcast_to(scale, shape).ravel()
    return symmetric(lambda positions, count: geometric(scales[positions], count, rng), shape, rng)


def discrete_gaussian(sigma: float, shape: Shape, rng: Generator) -> Floats:
    """Whole numbers z with probabilities in proportion to exp(-z² / 2σ²).

    This is the paper's algorithm 3 with t = σ: a geometric size is kept with probability exp(-(size - σ)² / 2σ²).
    """

    def kept(count: int) -> Floats:
        drawn = geometric(sigma, count, rng)
        rough = drawn - sigma
        rough *= rough
        rough *= 0.5 / sigma**2
        return drawn.compress(bernoulli_exp(rough, lambda i: (int(drawn[i]) / Fraction(sigma) - 1) ** 2 / 2, rng))

    def sizes(_: Ints | slice, count: int) -> Floats:
        found = np.empty(0)
        while len(found) < count:
            # About three in four are kept. Batches of this size stay in the processor's cache.
            found = np.concatenate([found, kept(min(int(1.35 * (count - len(found))) + 8, 2**15))])
        return found[:count]

    return symmetric(sizes, shape, rng)


def exponential_choice(scores: Ints, rate: Fraction, rng: Generator) -> int:
    """An index with probability in proportion to exp(rate x score), by rejection."""
    while True:
        proposed = rng.integers(len(scores), size=len(scores))
        if len(accepted := proposed[falls_within(scores.max() - scores[proposed], rate, rng)]):
            return int(accepted[0])


def falls_within(gaps: Ints, rate: Fraction, rng: Generator) -> Bools:
    """True with probability exp(-rate x gap), for each whole number of an array."""
    flat = gaps.ravel()
    return bernoulli_exp(flat * float(rate), lambda i: int(flat[i]) * rate, rng).reshape(gaps.shape)
