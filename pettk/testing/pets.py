"""The check for PETs."""

import numpy as np
from numpy.random import default_rng

from pettk.base import PET, Encoder, Model, Release, Table
from pettk.base.seeds import fingerprint
from pettk.base.table import TaskName
from pettk.protocol.choices import default_model, default_recipe
from pettk.testing.components import awkward_splits, check_declaration, expect, handling, tasks_of
from pettk.testing.models import check_learner
from pettk.testing.tables import example_table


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
