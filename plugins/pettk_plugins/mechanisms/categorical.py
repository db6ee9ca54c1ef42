"""Mechanisms that answer with one of a column's own categories."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Bounds, Budget, Floats, Ints, Mechanism
from pettk_kernels.exact import bernoulli_exp, discrete_laplace, scale_for, until_accepted


@dataclass(frozen=True, kw_only=True)
class RandomizedResponse(Mechanism):
    """Keep a category or swap it at random, for pure ε-DP (Warner 1965; Kairouz, Oh and Viswanath 2014).

    The columns share ε equally. The true category is exp(share) times as likely as each other one.
    """

    name = "randomized-response"
    takes = "categories"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        return self.respond(domain.clip(np.rint(values)), domain.high + 1, domain.share(budget.epsilon), rng)


@dataclass(frozen=True, kw_only=True)
class Exponential(Mechanism):
    """Choose a category, the likelier the nearer it is, for pure ε-DP (McSherry and Talwar 2007).

    The columns share ε equally. In an ordered column, an answer d steps from the truth has a probability proportional
    to exp(-share x d / width). Unordered categories are all equally far apart, which makes it randomized response.
    """

    name = "exponential"
    takes = "categories"
    exact_sampler = True

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        codes, epsilon = domain.clip(np.rint(values)), domain.share(budget.epsilon)
        ordered = np.zeros(len(domain.high), dtype=bool) if domain.ordered is None else domain.ordered
        answers = np.empty(values.shape)
        answers[:, ordered] = _nearby(codes[:, ordered], domain.high[ordered], epsilon, rng)
        answers[:, ~ordered] = self.respond(codes[:, ~ordered], domain.high[~ordered] + 1, epsilon, rng)
        return answers


def _nearby(codes: Floats, high: Floats, epsilon: float, rng: Generator) -> Floats:
    """By rejection: from a uniform code where ε is small, and else from discrete Laplace noise round the true one.

    The exponent is not halved as usual. The normalising sum is the same for a code and for its mirror image, so from
    x to y its logarithm moves by at most rate x |x + y - high|, and |x - y| + |x + y - high| <= high.
    """
    truths, highs = codes.ravel(), np.broadcast_to(high, codes.shape).ravel()
    scales = scale_for(np.maximum(highs, 1), epsilon)

    def uniform(positions: Ints | slice, _: int) -> tuple[Floats, Bools]:
        answers = rng.integers(highs[positions].astype(np.int64) + 1).astype(np.float64)
        distances, own = np.abs(answers - truths[positions]), scales[positions]
        return answers, bernoulli_exp(distances / own, lambda i: int(distances[i]) / Fraction(own[i]), rng)

    def shifted(positions: Ints | slice, count: int) -> tuple[Floats, Bools]:
        answers = truths[positions] + discrete_laplace(scales[positions], (count,), rng) + 0.0
        return answers, (answers >= 0) & (answers <= highs[positions])

    return until_accepted(uniform if epsilon < 2 else shifted, codes.size).reshape(codes.shape)
