"""The checks for PETs and for steps."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator, default_rng

from pettk.base import ANY_TASK, PET, Dial, Encoder, Guarantee, Model, Release, Step, Table
from pettk.base.seeds import fingerprint
from pettk.base.table import TaskName
from pettk.protocol.choices import default_model, default_recipe, offered_steps
from pettk.protocol.recipe import Recipe
from pettk.protocol.settings import StepOptions
from pettk.testing.components import awkward_splits, check_declaration, expect, handling, tasks_of
from pettk.testing.models import check_learner
from pettk.testing.tables import example_table, suiting


def check_pet(pet: PET, model: Model | None = None) -> None:
    """Well-formed releases and models on awkward tables, the same for the same seed, under an honest guarantee.

    It is checked in every task that it declares. `model` is the one to adapt, in the tasks that it serves, if not the
    PET's default. A claim of k-anonymity is verified on each release.
    """
    check_declaration(pet)
    for number, task in enumerate(tasks_of(pet)):
        learner = model if model and task in model.tasks else default_model(pet, task)
        _check_in_task(pet, learner, task, seeds=number == 0)


def _check_in_task(pet: PET, model: Model, task: TaskName, *, seeds: bool) -> None:
    table = example_table(120, task=task)
    pet.check(table)
    guarantee = pet.guarantee(table, model)
    expect(pet.changes_data() or not pet.publishes, pet, "says that it publishes a table, and defines no `release`")
    if (adapted := pet.adapt(model)) is not model:
        check_learner(adapted, task)
    if not pet.changes_data():
        return
    before = fingerprint(table)
    first = fingerprint(check_release(pet, table).table)
    if seeds:
        expect(first == fingerprint(check_release(pet, table).table), pet, "must take all its randomness from `rng`")
    expect(before == fingerprint(table), pet, "changed the table that it was given")
    if seeds and guarantee.kind == "dp":
        expect(first != fingerprint(check_release(pet, table, seed=1).table), pet, "claims DP and is not random")
    for case, awkward, members in awkward_splits(task):
        with handling(pet, case):
            train = awkward.take(members).narrowed()
            pet.check(train)
            encoded = Encoder.fit(check_release(pet, train).table).transform(awkward)
            expect(np.isfinite(encoded).all(), pet, "made a release that no model can learn from")


def check_step(step: Step) -> None:
    """On awkward tables it gives back the columns that it was given, the same for the same seed, and changes no input.

    It is tried beside the default steps, on a PET that hands on its rows: once as a synthesizer, and once under DP.
    """
    check_declaration(step)
    served = 0
    for task in tasks_of(step):
        for pet in (_Echo(), _Echo(epsilon=100.0)):
            table = suiting(step, example_table(400, task=task))
            if not step.serves(pet, pet.guarantee(table)) or (pet.epsilon and not step.keeps_dp):
                continue
            served += 1
            recipe = Recipe(pet=pet).with_steps(offered_steps(StepOptions(steps=[step]), task), table)
            before = fingerprint(table)
            first, second = (fingerprint(recipe.make([(table, default_rng(0))])[0].table) for _ in range(2))
            expect(before == fingerprint(table), step, "changed the table that it was given")
            expect(first == second, step, "must take all its randomness from `rng`")
            for case, awkward, members in awkward_splits(task):
                with handling(step, case):
                    recipe.make([(awkward.take(members).narrowed(), default_rng(0))])
    expect(served, step, "serves neither a synthesizer nor a DP one, so it cannot be checked here")


@dataclass(frozen=True, kw_only=True)
class _Echo(PET):
    name = "echo"
    tasks = ANY_TASK
    publishes = synthesizes = links_rows = True
    dial = Dial("epsilon", "lower", (0.01, 1000))
    epsilon: float | None = None

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        claim = Guarantee(kind="dp", epsilon=self.epsilon or 0, delta=0, neighbours="replace")
        return claim if self.epsilon else Guarantee()

    def release(self, train: Table, rng: Generator) -> Release:
        return Release(replace(train, values=train.values.copy()))


def check_release(pet: PET, train: Table, seed: int = 0) -> Release:
    (release,) = default_recipe(pet, train).make([(train, default_rng(seed))])
    for j, column in enumerate(release.table.columns):
        codes = release.table.values[:, j]
        valid = column.numeric or (np.isnan(codes) | np.isin(codes, np.arange(len(column.categories)))).all()
        expect(valid, pet, f"released a value that is no category of column {column.name!r}")
        expect(column.kind == train.columns[j].kind, pet, f"changed the kind of column {column.name!r}")
    if release.sources is not None:
        expect(np.isin(release.sources, np.arange(len(train))).all(), pet, "gave a source that is no training row")
    return release
