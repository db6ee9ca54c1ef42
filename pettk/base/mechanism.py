"""Mechanisms: noise on whole arrays."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Bools, Floats, Shape
from pettk.base.component import Component


@dataclass(frozen=True)
class Budget:
    """The (ε, δ) that one whole row may spend. A person's rows are joined side by side, and count as one row."""

    epsilon: float
    delta: float = 0.0


@dataclass(frozen=True, eq=False)
class Bounds:
    """The box in which a row lies: one low and one high value a column. Category codes run from 0 to `high`."""

    low: Floats
    high: Floats
    ordered: Bools | None = None
    """For category codes: the columns in which near codes stand for near values. None where no column does."""

    @property
    def widths(self) -> Floats:
        return self.high - self.low

    @property
    def l1_diameter(self) -> float:
        return float(self.widths.sum())

    @property
    def l2_diameter(self) -> float:
        return float(np.linalg.norm(self.widths))

    def share(self, epsilon: float) -> float:
        """Each column's equal part of a row's `epsilon`. A column that can hold only one value needs none."""
        return epsilon / max(int(np.count_nonzero(self.widths)), 1)

    def clip(self, values: Floats) -> Floats:
        return np.clip(values, self.low, self.high)


@dataclass(frozen=True, kw_only=True)
class Mechanism(Component):
    """Define `randomize` and it appears as the PET `input:NAME`; define `sample` and it appears as `gradient:NAME`."""

    kind = "mechanisms"
    takes: ClassVar[Literal["numbers", "integers", "categories"]] = "numbers"
    """What `randomize` works on. `input:` gives it numbers scaled to [0, 1], or whole steps or codes from 0 up."""
    needs_delta: ClassVar[bool] = False
    """Whether `randomize` needs a δ above 0."""
    exact_sampler: ClassVar[bool] = False
    """Whether its outputs lie on a grid that depends on no row, with exactly the probabilities that its proof assumes.
    If not, its guarantee has the caveat `floating-point-noise`. A subclass with its own `randomize` says so anew."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "randomize" in vars(cls) and "exact_sampler" not in vars(cls):
            cls.exact_sampler = False

    def randomize(self, values: Floats, domain: Bounds, budget: Budget, rng: Generator) -> Floats:
        """Rows x columns, none missing, made DP for any two rows of `domain`. Clip first: values may lie outside.

        Treat each row on its own, since a large table comes in blocks of rows, and leave `values` as it is.
        """
        raise NotImplementedError

    def spent(self, domain: Bounds, budget: Budget) -> Budget:
        """The (ε, δ) that `randomize` really gives when it is asked for `budget`."""
        return Budget(budget.epsilon, budget.delta if self.needs_delta else 0.0)

    def sample(self, scale: float, shape: Shape, rng: Generator) -> Floats:
        """Additive noise of this scale. On its own it gives no guarantee."""
        raise NotImplementedError

    @staticmethod
    def respond(codes: Floats, choices: int | Floats, epsilon: float, rng: Generator) -> Floats:
        """Exact randomized response: a code, from 0 to below `choices`, is at most exp(ε) times as likely as another.

        `input:` uses it for all that `randomize` does not take: categories, which cells are missing, and the label.
        """
        # The chance of a uniform answer is rounded up, beyond any rounding error, and `random` rounds it up again to a
        # multiple of 2^-53. It is never 0, however large ε is.
        chance = choices / (choices + math.expm1(min(epsilon, 100) * (1 - 2.0**-44))) * (1 + 2.0**-48)
        uniform = rng.integers(np.asarray(choices, dtype=np.int64), size=codes.shape)
        return np.where(rng.random(codes.shape) < chance, uniform, codes) + 0.0

    @classmethod
    def randomizes(cls) -> bool:
        return cls.randomize is not Mechanism.randomize

    @classmethod
    def samples(cls) -> bool:
        return cls.sample is not Mechanism.sample
