"""What every synthesizer shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import (
    ANY_TASK,
    PET,
    Dial,
    Floats,
    Guarantee,
    Incompatible,
    InputError,
    Ints,
    Model,
    Release,
    Table,
    param,
)
from pettk_plugins.synthesis.person_weights import FEW, VARIANCE, PersonWeights

_MOST_CELLS = 100_000_000
"""Making and writing a cell takes tens of bytes."""


class Sampler(ABC):
    """What a synthesizer has learnt of the rows of each class. It holds no real row."""

    @abstractmethod
    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        """New rows under the columns of `like`, with as many of each class as `labels` has."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """A synthesizer that has learnt a table, and makes any number of rows without it."""

    empty: Table
    """The columns and classes, with no row and no bound that a row set."""
    shares: Floats
    """Of each class."""
    sampler: Sampler

    def sample(self, rows: int, rng: Generator) -> Table:
        return self.sampler.draw(self.empty, draw_labels(self.shares, rows, rng), rng)


@dataclass(frozen=True, kw_only=True)
class Synthesizer(PET):
    """A PET that learns from the real rows and publishes new ones."""

    publishes = True
    synthesizes = True
    tasks = ANY_TASK

    rows: int | None = param(
        None, "Rows to make; by default, as many as it learns from.", at_least=1, at_most=10_000_000
    )

    def check(self, table: Table) -> None:
        if (self.rows or 0) * len(table.columns) > _MOST_CELLS:
            raise InputError(
                f"{self.name}: rows={self.rows} of {len(table.columns)} columns are more than {_MOST_CELLS:,} cells; "
                f"give at most rows={_MOST_CELLS // len(table.columns)}"
            )

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(note="Synthetic rows carry no guarantee by being synthetic; synthetic:mst has one.")


@dataclass(frozen=True, kw_only=True)
class Smoothed(Synthesizer):
    """A synthesizer that sees the rows only under `PersonWeights`, and draws each column from its `Marginal`."""

    dial = Dial("smoothing", "higher", (0.1, 30))

    smoothing: float = param(
        1.0, "Higher is safer and less faithful: more noise, and more evidence needed to keep a pattern.", above=0
    )

    def fit(self, train: Table, rng: Generator) -> Fitted:
        """For many samples. A release is one, of `rows` rows."""
        weighting, shares = self._weigh(train, rng)
        columns = tuple(one if one.declared else replace(one, bounds=(0.0, 0.0)) for one in train.columns)
        return Fitted(replace(train.take(np.arange(0)), columns=columns), shares, self._learn(train, weighting, rng))

    def release(self, train: Table, rng: Generator) -> Release:
        weighting, shares = self._weigh(train, rng)
        labels = draw_labels(shares, self.rows or len(train), rng)
        return Release(self._learn(train, weighting, rng).draw(train, labels, rng))

    def added_variance(self) -> float:
        return VARIANCE * self.smoothing

    def _weigh(self, train: Table, rng: Generator) -> tuple[PersonWeights, Floats]:
        """The people's weights, and the classes' shares under them."""
        weighting = PersonWeights.of(train, self.smoothing, rng)
        if len(weighting) < FEW:
            raise Incompatible(f"{self.name} needs the rows of at least {FEW} people, and there are {len(weighting)}")
        return weighting, weighting.shares(train.labels, len(train.classes))

    @abstractmethod
    def _learn(self, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        """All the work that reads the real rows."""


def draw_labels(shares: Floats, rows: int, rng: Generator) -> Ints:
    """Independent draws, but with a row for every class that has a share, if there is room."""
    counts = rng.multinomial(rows, shares)
    if rows >= np.count_nonzero(shares):
        for lost in np.flatnonzero((shares > 0) & (counts == 0)):
            counts[counts.argmax()] -= 1
            counts[lost] = 1
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def as_table(train: Table, values: Floats, labels: Ints) -> Table:
    """New rows under the real columns, with each column's decimal places and inside any declared bounds."""
    values = np.array(values, dtype=train.values.dtype)
    for j, column in enumerate(train.columns):
        if not column.numeric:
            continue
        cells, (low, high) = values[:, j].astype(np.float64), column.bounds
        if column.decimals is not None:
            cells, scale = cells.round(column.decimals), 10.0**column.decimals
            low, high = np.ceil(round(low * scale, 6)) / scale, np.floor(round(high * scale, 6)) / scale
        values[:, j] = cells.clip(low, high) if column.declared else cells
    return train.with_rows(values, labels)
