"""Attacks: evidence in, a score for each real row out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Bools, Floats
from pettk.base.component import Component
from pettk.base.contents import Contents
from pettk.base.model import Predictor
from pettk.base.signals import weigh
from pettk.base.table import Table

T = TypeVar("T")

Need: TypeAlias = Literal[
    "predictions", "queries", "contents", "release", "references", "refits", "auxiliary", "signals"
]


@dataclass(frozen=True, eq=False)
class References:
    """The other rounds of the same cell, less this round's complement."""

    probabilities: Floats
    """References x rows x classes: the models' outputs. See `signals` for an attack on a release."""
    members: Bools
    """References x rows: which rows each was trained on."""

    @property
    def signals(self) -> Floats:
        """In `Attack.calibrate`: references x rows x signals."""
        return self.probabilities

    def balanced(self, values: Floats, rng: Generator) -> tuple[Floats, Floats]:
        """`values`, references x rows (x more), as those from rounds with each row and those from rounds without it.

        Every row gets equally many of each, and either part may be empty. Where rows are members equally often over
        the rounds, a row's own count would give away whether it is a member in this one, whatever the model does.
        """
        order, rows = np.argsort(rng.random(self.members.shape) - self.members, axis=0), self.members.shape[1]
        values = values.reshape(order.size, *values.shape[2:]).take(order * rows + np.arange(rows), axis=0)
        counts = np.sort(self.members.sum(axis=0))
        odd = len(counts) // 200  # A few rows, such as a class of one, must not cost all the others their references.
        return values[: counts[odd]], values[counts[-1 - odd] :]


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """What an attacker has in one round. A field is None unless the attack `needs` it; `given` unwraps it."""

    rows: Table
    """The real rows to score: members and held-out rows, mixed."""
    predictions: Floats | None = None
    """The model's outputs for `rows`: rows x classes of probabilities, or in a regression rows x 1 of numbers."""
    training_loss: float | None = None
    """With predictions or queries: the model's mean loss on its members, which Yeom et al. take as known."""
    queries: Predictor | None = None
    """The model itself."""
    contents: Contents | None = None
    """Every number and label that the model's file holds."""
    release: Table | None = None
    """The published table, shuffled, with the same category codes as `rows`."""
    references: References | None = None
    """Not offered together with queries or refits. With the release or contents, they come in `Attack.calibrate`."""
    refits: Callable[[Table, Generator], Predictor] | None = None
    """Runs the whole pipeline, PET included, on other rows."""
    auxiliary: Table | None = None
    """Held-out rows that are not among `rows`."""
    signals: Floats | None = None
    """Rows x signals, standardized: what the other membership attacks read from all that is handed over."""
    shared: dict[object, Any] = field(default_factory=dict)
    """The same dict for all the attacks that get these rows and this release in this order. An attack may keep there
    what others can reuse, under a key of its own such as a class. That must not depend on its `rng` or parameters."""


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
    signals: Floats | None = None
    """Rows x signals: what it read from this round alone, each higher for "member". They are what is calibrated and
    what is joined with other attacks'. The default is `values`, unless those already draw on references.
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
    for_large_releases: ClassVar[bool] = False
    """Whether it joins the default ones where a synthesizer's `rows` are at least twice the table's."""
    reads_links: ClassVar[bool] = False
    """Whether it reads a person's rows together. A release that links rows is not recommended unless one such ran."""

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        raise NotImplementedError

    def calibrate(self, signals: Floats, references: References, rng: Generator) -> Floats:
        """For an attack that needs references, with the release, contents or signals: a better score for each row.

        `score` reads each round once, without references. Where there are other rounds, this then gets the round's
        standardized `Scores.signals`, rows x signals, and those of the others. By default it takes out what is usual
        for each row, and weighs the signals as the references suggest. With no other round, as in an audit, this is
        not called, and the signals get weights that are learnt on other rows.
        """
        sides = [side.mean(axis=0) for side in references.balanced(references.signals, rng) if len(side)]
        return weigh(signals, references.signals, references.members, np.mean(sides, axis=0) if sides else None)

    @property
    def calibrates(self) -> bool:
        """Whether it gets its references in `calibrate`, and not in `score`."""
        return "references" in self.needs and bool({"release", "signals", "contents"} & self.needs)

    @property
    def surface(self) -> Literal["model", "table"]:
        return "table" if {"release", "signals"} & self.needs else "model"
