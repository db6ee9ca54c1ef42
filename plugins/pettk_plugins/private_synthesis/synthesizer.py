"""What the private synthesizers share: all but the choice of marginals."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, PET, Column, Dial, Guarantee, InputError, Ints, Model, Release, Table, param
from pettk_kernels.gaussian import rho_for
from pettk_plugins.private_synthesis.curator import Curator
from pettk_plugins.private_synthesis.graphical import Conditionals, GraphicalModel
from pettk_plugins.private_synthesis.variables import Shape, measure_shapes

_TOTAL = 0.03
"""The share of the budget that goes on the number of rows."""
_BAND = 4
"""The least rows in a band, in deviations of the noise that a measurement of each column could afford."""
_TARGET_BANDS = 6
"""The most bands of a regression's target."""
_MOST_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Fitted:
    """All of it comes from noisy counts, so any number of rows is post-processing."""

    empty: Table
    rows: int
    shapes: list[Shape]
    bands: list[Ints]
    conditionals: Conditionals

    def sample(self, rows: int, rng: Generator) -> Table:
        drawn = self.conditionals.sample(rows, rng)
        made = np.column_stack([shape.draw(self.bands[j], drawn[j], rng) for j, shape in enumerate(self.shapes)])
        labels = made[:, -1] if self.empty.task == "classification" else np.zeros(rows)
        return self.empty.with_rows(made[:, : len(self.empty.columns)], labels.astype(np.int64))


@dataclass(frozen=True, kw_only=True)
class PrivateSynthesizer(PET):
    """A PET that measures each column, then marginals of several, and draws rows from a model of those."""

    publishes = True
    synthesizes = True
    tasks = ANY_TASK
    promise = "(ε, δ)-DP"
    dial = Dial("epsilon", "lower", (0.01, 1000), "ε")

    rows: int | None = param(
        None, "Rows to make; by default, a noisy count of those it learns from.", at_least=1, at_most=10_000_000
    )
    epsilon: float = param(
        1.0,
        "The privacy budget, for one row or person added or removed. Results show twice this, for one replaced.",
        at_least=1e-6,
        at_most=1e6,
    )
    delta: float = param(1e-9, "The δ of the guarantee. It must be below 1/rows, or 1/people.", above=0, below=1)
    rows_per_person: int = param(1, "With --group, the most rows of one person that it learns from.", at_least=1)

    def check(self, table: Table) -> None:
        count, units = len(np.unique(table.persons)), "rows" if table.people is None else "people"
        if self.delta * count >= 1:
            raise InputError(
                f"{self.name}: delta={self.delta:g} would allow whole rows to be published; "
                f"with {count} {units}, give a delta below {1 / count:.2g}"
            )
        if (self.rows or 0) * (width := len(table.columns)) > _MOST_CELLS:
            raise InputError(
                f"{self.name}: rows={self.rows} of {width} columns are more than {_MOST_CELLS:,} cells; "
                f"give at most rows={_MOST_CELLS // width}"
            )

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(
            kind="dp",
            epsilon=self.epsilon,
            delta=self.delta,
            neighbours="add-remove",
            unit="row" if train.people is None else "person",
            exact=True,
            rho=rho_for(self.epsilon, self.delta),
        )

    def release(self, train: Table, rng: Generator) -> Release:
        fitted = self.sampler(train, rng)
        return Release(fitted.sample(self.rows or fitted.rows, rng))

    def sampler(self, train: Table, rng: Generator) -> Fitted:
        columns, labelled = list(train.columns), train.task == "classification"
        if labelled:
            columns.append(Column(name=train.target, kind="categorical", categories=train.classes))
        target = len(columns) - 1 if labelled else train.index(train.target) if train.target else None
        curator = self._curator(train, rng)
        rows = _noisy_rows(curator)

        # The fewer rows there are against the noise, the more of the budget the columns' own shapes need.
        signal = rows / curator.sigma(curator.left / len(columns))
        share = float(np.clip(3.5 / math.sqrt(signal), 0.1, 0.5)) if len(columns) > 1 else 0.99
        shapes = measure_shapes(curator, columns, rows, curator.left * share)
        if labelled:
            shapes[-1] = _with_every_class(shapes[-1])
        bands = _bands(shapes, target, rows, curator.sigma(curator.left / (2 * len(columns))))
        for variable, (shape, own) in enumerate(zip(shapes, bands, strict=True)):
            curator.recode(variable, shape.coder(own), int(own.max()) + 1)
        margins = [np.bincount(own, shape.counts).astype(float) for shape, own in zip(shapes, bands, strict=True)]
        sigmas = [math.sqrt(shape.variances.sum() / len(own)) for shape, own in zip(shapes, margins, strict=True)]
        model = GraphicalModel(margins, sigmas, rows)
        self._relate(curator, model, target, rng)
        model.fit(int(np.clip(300 / len(columns), 5, 15)))  # Fewer sweeps bound the time on a wide table.
        return Fitted(train.with_rows(train.values[:0].copy()), round(rows), shapes, bands, model.conditionals())

    @abstractmethod
    def _relate(self, curator: Curator, model: GraphicalModel, target: int | None, rng: Generator) -> None:
        """Spend what is left of the budget on marginals of several variables, and add them to `model`."""

    def _curator(self, train: Table, rng: Generator) -> Curator:
        contribution = 1
        if train.people is not None:
            train, contribution = train.take(train.at_most(self.rows_per_person, rng)), self.rows_per_person
        return Curator([*train.values.T, train.labels], contribution, rho_for(self.epsilon, self.delta), rng)


def _noisy_rows(curator: Curator) -> float:
    rho = curator.left * _TOTAL
    rows = max(float(curator.measure((), rho)), 20)
    # A count that is mostly noise must not ask for millions of rows.
    return rows if rows > 5 * curator.sigma(rho) else min(rows, 1000)


def _with_every_class(shape: Shape) -> Shape:
    """With some rows in each class, since one that the noise has wiped out could not be brought back later."""
    counts = np.maximum(shape.counts, min(math.sqrt(shape.variances[0]), shape.counts.mean()) / 2)
    return replace(shape, counts=counts * shape.counts.sum() / counts.sum())


def _bands(shapes: list[Shape], target: int | None, rows: float, sigma: float) -> list[Ints]:
    """For each variable, the band of each cell. Classes stay apart, and many of them make the other bands wider."""
    least = max(_BAND * sigma, rows / 1000)
    if target is None:
        return [shape.bands(min(least, rows / 3)) for shape in shapes]
    own = shapes[target]
    classes = own.bands(min(least, rows / 3), _TARGET_BANDS) if own.column.numeric else np.arange(len(own.counts))
    least = min(least * math.sqrt((classes.max() + 1) / 2), rows / 3)
    return [classes if shape is own else shape.bands(least) for shape in shapes]
