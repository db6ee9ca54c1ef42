"""The one pipeline from rows to what is handed over. A run attacks what it makes, and `protect` writes the same."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from pettk.base import (
    PET,
    Budget,
    Component,
    Deidentifier,
    Floats,
    Guarantee,
    Incompatible,
    InputError,
    Model,
    Predictor,
    Prepared,
    Release,
    Step,
    Table,
)
from pettk.base.coarse import coarse_columns
from pettk.base.seeds import digest
from pettk.components.estimator import NoModel
from pettk.components.predicting import predict, read_only
from pettk.data.loading import Loaded
from pettk.protocol.anonymity import verify
from pettk.protocol.linked import Below, check_takes, with_links_of
from pettk.protocol.releases import as_written, check_form, renumbered

_BATCH = 10_000
"""A synthesizer may balance its rows against each other, so even one row is drawn among so many."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Made(Release):
    """What a recipe made of some rows: the release, or under a PET that changes no data, the rows to learn from."""

    guarantee: Guarantee
    left: float = 1.0
    """The share of its ε that the steps left to the PET."""
    counts: dict[str, float] = field(default_factory=dict)
    """The steps' figures, as `details` are the PET's."""
    notes: tuple[str, ...] = ()
    stated: dict[str, Any] = field(default_factory=dict)
    """What the steps add to the side file."""


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted model, which answers in the classes of whatever rows it is asked about."""

    predictor: Predictor
    """As it is handed over."""
    empty: Table
    """The columns and classes that it learnt from, with no row."""

    def __call__(self, rows: Table) -> Floats:
        own = self.empty.classes
        if rows.classes == own:
            return self.predictor(rows)
        outputs = predict(self.predictor, replace(rows, classes=own))
        outputs = outputs @ (np.array(own)[:, None] == np.array(rows.classes)) + 1e-300
        return outputs / outputs.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Kept:
    """A recipe that has learnt a table, and makes rows without it."""

    pet: PET
    steps: tuple[Step, ...]
    sampler: Any = None
    states: tuple[Any, ...] = ()

    def batch(self, rng: Generator) -> Table:
        table = self.sampler.sample(_BATCH, rng)
        for step, state in reversed([*zip(self.steps, self.states, strict=True)]):
            table = step.finish(table, Prepared(table.take(np.arange(0)), state=state), rng)
        return as_written(table).take(rng.permutation(len(table)))

    def homes(self) -> tuple[str, ...]:
        """The packages whose dataclasses it may be made of."""
        modules = [sys.modules[type(part).__module__] for part in (self.pet, *self.steps)]
        return "pettk.base", "pettk.data.reader", *(module.__package__ or module.__name__ for module in modules)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the table is read, the steps, the PET and the model."""

    pet: PET
    model: Model = field(default_factory=NoModel)
    steps: tuple[Step, ...] = ()
    """Those that serve the PET, in the order in which they prepare."""
    reading: str = ""
    """A hash of the table as it was read."""
    layout: tuple[str, ...] = ()
    """The caveats that reading the table puts on a DP guarantee."""
    quantile_classes: bool = False
    """Whether the target was cut into classes at points that follow the rows."""

    @classmethod
    def of(cls, loaded: Loaded, pet: PET, model: Model) -> Self:
        """As yet with no step."""
        cut = isinstance(loaded.options.bins, int)
        return cls(pet=pet, model=model, reading=loaded.key, layout=loaded.caveats, quantile_classes=cut)

    def with_steps(self, offered: Sequence[Step], table: Table) -> Self:
        """With those of the steps that serve its PET."""
        if self.pet.baseline:
            return self
        stated = self.stated(table)
        check_takes(self.pet, stated, table)
        if stated.kind == "dp" and self.quantile_classes:
            raise InputError(
                "the cuts of --bins N follow the rows, so no DP guarantee covers them; give cuts that you know "
                "without the rows, such as --bins 18,65"
            )
        steps = [step for step in offered if table.task in step.tasks and step.suits(table)]
        steps = [step for step in steps if step.serves(self.pet, stated)]
        steps += self.pet.steps if isinstance(self.pet, Deidentifier) else ()
        if stated.kind == "dp" and (loose := [step.name for step in steps if not step.keeps_dp]):
            raise Incompatible(
                f"the step {loose[0]} does not say that it keeps differential privacy, so {self.pet.name} could "
                "promise nothing; leave the step out, or choose another PET"
            )
        return replace(self, steps=tuple(sorted(steps, key=lambda step: step.order)))

    def parts(self, *, model: bool) -> tuple[Component, ...]:
        """The components that make its table, or its model."""
        return self.pet, *self.steps, *[self.model] * model

    def key(self, *, model: bool) -> str:
        """Equal for two recipes that make their table, or their model, in the same way from the same rows."""
        return digest(self.reading, [part.spec for part in self.parts(model=model)])

    def make(self, jobs: Sequence[tuple[Table, Generator]]) -> list[Made]:
        """For each job, what the PET makes of its rows: well formed, as it will be written, and true to any k."""
        passes = [self._prepare(*job) for job in jobs]
        releases: dict[int, Release] = {}
        for spec in dict.fromkeys(one.pet.spec for one in passes):
            places = [at for at, one in enumerate(passes) if one.pet.spec == spec]
            pet, given = passes[places[0]].pet, [(passes[at].table, jobs[at][1]) for at in places]
            found = pet.release_many(given) if pet.stack_size > 1 else [pet.release(*job) for job in given]
            releases |= zip(places, found, strict=True)
        return [self._finish(one, releases[at], *jobs[at]) for at, one in enumerate(passes)]

    def keep(self, train: Table, rng: Generator) -> tuple[Made, Kept]:
        """A first release, on which the steps settle, and what makes more. The budget is spent once for all."""
        one = self._prepare(train, rng)
        sampler = one.pet.sampler(one.table, rng)
        made = self._finish(one, Release(sampler.sample(_BATCH, rng)), train, rng)
        return made, Kept(self.pet, self.steps, sampler, tuple(prepared.state for prepared in one.prepared))

    def prepared(self, train: Table, rng: Generator) -> Table:
        """The rows as the PET gets them."""
        return self._prepare(train, rng).table

    def learner(self, made: Made) -> Model:
        """The model to fit on `made.table`."""
        return self._turned_down(made.left).adapt(self.model)

    def stated(self, table: Table, left: float = 1.0) -> Guarantee:
        """What the PET alone says that it gives, with this share of its ε. `make` gives the whole guarantee."""
        return self._turned_down(left).guarantee(table, None if isinstance(self.model, NoModel) else self.model)

    def _turned_down(self, left: float) -> PET:
        """A PET that has no budget for a dial keeps all of its ε, and the steps' comes on top."""
        dial = self.pet.privacy_dial()
        if left == 1 or dial is None or dial.safer != "lower":
            return self.pet
        try:
            return replace(self.pet, **{dial.parameter: self.pet.params[dial.parameter] * left})
        except InputError:
            raise InputError(
                f"{self.pet.label} has too little ε left once its steps have had their share; give it more, or "
                "declare the columns in a --schema"
            ) from None

    def _prepare(self, train: Table, rng: Generator) -> "_Pass":
        asked = self.stated(train)
        private = asked.kind == "dp"
        budgets = [step.spends(train, self.pet, asked) if private else Budget(0.0) for step in self.steps]
        spent = Budget(math.fsum(one.epsilon for one in budgets), math.fsum(one.delta for one in budgets))
        left = 1 - spent.epsilon / (asked.epsilon or math.inf)
        pet, table, prepared = self._turned_down(left), train, []
        own = self.stated(train, left) if spent.epsilon else asked
        for step, budget in zip(self.steps, budgets, strict=True):
            prepared.append(step.prepare(table, pet, own, budget, rng))
            table = with_links_of(prepared[-1].table, table)
        below = Below(self.steps, rng)
        table = below.prepare(table, pet, own)
        if private and not table.declared:
            raise Incompatible(
                f"{self.pet.name} needs public bounds, categories and classes, and no installed step finds them; "
                "declare them in a --schema"
            )
        if table is not train:
            pet.check(table)
            own = self.stated(table, left)
        guarantee = self._whole(own, spent, train).with_caveats(*(word for one in prepared for word in one.caveats))
        return _Pass(pet, table, prepared, guarantee, left, below)

    def _whole(self, guarantee: Guarantee, spent: Budget, train: Table) -> Guarantee:
        """With the costs and the caveats that a PET cannot know of."""
        of_people = train.people is not None or "rows-not-people" in self.layout
        if guarantee.kind != "none" and guarantee.unit == "row" and of_people:
            guarantee = guarantee.with_caveats("rows-not-people")
        if guarantee.epsilon is None or guarantee.delta is None:
            return guarantee
        if spent.epsilon:
            paid = " and ".join(step.name for step in self.steps if type(step).spends is not Step.spends)
            total = float(f"{guarantee.epsilon + spent.epsilon:.13g}")
            note = (
                f"Of this ε, {100 * spent.epsilon / total:.3g}% went to the step {paid}. {guarantee.note or ''}".strip()
            )
            guarantee = replace(guarantee, epsilon=total, delta=guarantee.delta + spent.delta, rho=None, note=note)
        return guarantee.with_caveats(*self.layout, *["floating-point-noise"] * (not guarantee.exact))

    def _finish(self, one: "_Pass", release: Release, train: Table, rng: Generator) -> Made:
        check_form(self.pet, one.table.names, release, one.table.classes)
        table, sources = release.table, release.sources
        notes, stated = [prepared.notes for prepared in one.prepared], dict[str, Any]()
        if self.pet.changes_data():
            for at, step in reversed([*enumerate(self.steps)]):
                prepared = one.prepared[at] = step.settle(table, one.prepared[at], rng)
                table = with_links_of(step.finish(table, prepared, rng), table)
                check_form(step, (one.prepared[at - 1].table if at else train).names, Release(table, sources))
                notes[at], said = prepared.notes, step.states(table, prepared)
                for key, value in said.items():
                    stated[key] = [*value, *stated.get(key, ())] if isinstance(value, list | tuple) else value
                sources = sources if sources is None or prepared.sources is None else prepared.sources[sources]
            # The roles are the user's: a PET cannot meet k by naming fewer quasi-identifiers.
            table = one.below.finish(as_written(table).with_roles_of(train), train, self.pet)
            real = None if sources is None or train.people is None else train.people[sources]
            verify(replace(table, people=real), one.guarantee)
            table = replace(table, people=renumbered(table.people, rng) if self.pet.links_rows else None)
            if self.pet.publishes and train.has_histories and not table.has_histories:
                notes.append((f"{self.pet.name} releases unrelated rows: nothing says which are one person's",))
        return Made(
            replace(table, rules=()),
            sources,
            release.details,
            guarantee=one.guarantee,
            left=one.left,
            counts={name: count for prepared in one.prepared for name, count in prepared.details.items()},
            notes=tuple(note for own in (*notes, one.below.notes) for note in own),
            stated=stated,
        )


@dataclass(frozen=True, eq=False)
class _Pass:
    """One job, once the steps have prepared it."""

    pet: PET
    table: Table
    prepared: list[Prepared]
    guarantee: Guarantee
    left: float
    below: Below


def fit(jobs: Sequence[tuple[Recipe, Made, Generator]]) -> list[Trained]:
    """A model for each job. Those that can be stacked are fitted together."""
    stacks: dict[object, list[int]] = {}
    given = [(recipe.learner(made), read_only(_to_learn(recipe, made)), rng) for recipe, made, rng in jobs]
    for at, (learner, table, _) in enumerate(given):
        shape = learner.stack_key(table) if len(jobs) > 1 else None
        stacks.setdefault(at if shape is None else (type(learner), shape), []).append(at)
    predictors: dict[int, Predictor] = {}
    for places in stacks.values():
        found = list(type(given[places[0]][0]).fit_many([given[at] for at in places]))
        if len(found) != len(places):
            raise ValueError("fit_many did not return one predictor for each job")
        predictors |= zip(places, found, strict=True)
    return [Trained(predictors[at], _emptied(table)) for at, (_, table, _) in enumerate(given)]


def _to_learn(recipe: Recipe, made: Made) -> Table:
    """Any model may store its table's columns, so under a PET their bounds are coarse and no category is unused."""
    rows = made.table
    if recipe.pet.baseline or rows.declared:
        return rows
    pairs = zip(rows.narrowed().columns, coarse_columns(rows), strict=True)
    return rows.recoded([replace(column, bounds=coarse.bounds) for column, coarse in pairs])


def _emptied(table: Table) -> Table:
    # Copies, since an empty view would keep the rows alive.
    return replace(table.with_rows(table.values[:0].copy(), table.labels[:0].copy()), columns=coarse_columns(table))
