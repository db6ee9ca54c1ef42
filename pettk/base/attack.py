"""Attacks: evidence in, a score for each real row out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Bools, Floats
from pettk.base.component import Component
from pettk.base.model import Predictor
from pettk.base.table import Table

T = TypeVar("T")

Need: TypeAlias = Literal["predictions", "queries", "release", "references", "refits", "auxiliary"]


@dataclass(frozen=True, eq=False)
class References:
    """The other rounds of the same cell, less this round's complement."""

    probabilities: Floats
    """References x rows x classes."""
    members: Bools
    """References x rows: which rows each was trained on."""

    def balanced(self, values: Floats, rng: Generator) -> tuple[Floats, Floats]:
        """`values`, references x rows, as those from models trained with each row and those from models without it.

        Every row gets equally many of each, and either part may be empty. Where rows are members equally often over
        the rounds, a row's own count would give away whether it is a member in this one, whatever the model does.
        """
        order = np.argsort(rng.random(self.members.shape) - self.members, axis=0)
        values = np.take_along_axis(values, order, axis=0)
        counts = np.sort(self.members.sum(axis=0))
        odd = len(counts) // 200  # A few rows, such as a class of one, must not cost all the others their references.
        return values[: counts[odd]], values[counts[-1 - odd] :]


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """What an attacker has in one round. A field is None unless the attack `needs` it; `given` unwraps it."""

    rows: Table
    """The real rows to score: members and held-out rows, mixed."""
    predictions: Floats | None = None
    """The model's probabilities for `rows`."""
    training_loss: float | None = None
    """With predictions or queries: the model's mean cross-entropy on its members, which Yeom et al. take as known."""
    queries: Predictor | None = None
    """The model itself."""
    release: Table | None = None
    """The published table, shuffled, with the same category codes as `rows`."""
    references: References | None = None
    """Not offered together with queries, refits or the release."""
    refits: Callable[[Table, Generator], Predictor] | None = None
    """Runs the whole pipeline, PET included, on other rows."""
    auxiliary: Table | None = None
    """Held-out rows that are not among `rows`."""


def given(part: T | None) -> T:
    """A part of the evidence that the attack declared in `needs`."""
    if part is None:
        raise ValueError("the attack uses evidence that it does not list in `needs`")
    return part


@dataclass(frozen=True, eq=False)
class Scores:
    """An attack's output for one round."""

    values: Floats
    """One a row, higher for "member". NaN for a row that was not scored."""
    decisions: Floats | None = None
    """For an attack that decides by itself: 1 for "member" or for a right guess, 0 if not, or a share between.

    Where this is None, the threshold on `values` is chosen on rows other than those that it is applied to.
    """
    gaps: Floats | None = None
    """For an attack that looks for copies: how far each row is from a released one, as a share of the distance
    between real rows there. 0 is an exact copy, up to 0.15 a near one, and infinity none.
    """


@dataclass(frozen=True, kw_only=True)
class Attack(Component):
    """Scores real rows without knowing which are members. Raise `Incompatible` where it does not apply."""

    kind = "attacks"
    needs: ClassVar[frozenset[Need]] = frozenset({"predictions"})
    goal: ClassVar[Literal["membership", "attribute"]] = "membership"
    strong: ClassVar[bool] = False
    """Whether a low figure from it is evidence of privacy. No cell is recommended unless a strong attack ran."""
    default: ClassVar[bool] = False
    """Whether it runs where the user names no attack."""

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        raise NotImplementedError

    @property
    def surface(self) -> Literal["model", "table"]:
        return "table" if "release" in self.needs else "model"
