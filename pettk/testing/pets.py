"""The check for PETs."""

import numpy as np
from numpy.random import default_rng

from pettk.base import PET, Encoder, Model, Release, Table
from pettk.base.seeds import fingerprint
from pettk.protocol.choices import default_model
from pettk.protocol.releases import make_releases
from pettk.testing.components import awkward_splits, check_declaration, expect, handling
from pettk.testing.models import check_learner
from pettk.testing.tables import example_table


def check_pet(pet: PET, model: Model | None = None) -> None:
    """Well-formed releases and models on awkward tables, the same for the same seed, under an honest guarantee.

    `model` is the one to adapt, if not the PET's default. A claim of k-anonymity is verified on each release.
    """
    check_declaration(pet)
    model = model or default_model(pet)
    table = example_table(120)
    pet.check(table)
    guarantee = pet.guarantee(table, model)
    if guarantee.kind == "dp":
        caveat = "bounds-from-data" in guarantee.caveats
        expect(caveat, pet, "claims DP on a table with no declared domain, without the caveat 'bounds-from-data'")
    expect(pet.changes_data() or not pet.publishes, pet, "says that it publishes a table, and defines no `release`")
    if (adapted := pet.adapt(model)) is not model:
        check_learner(adapted)
    if not pet.changes_data():
        return
    before = fingerprint(table)
    first, again = (fingerprint(check_release(pet, table).table) for _ in range(2))
    expect(first == again, pet, "must take all its randomness from `rng`")
    expect(before == fingerprint(table), pet, "changed the table that it was given")
    if guarantee.kind == "dp":
        expect(first != fingerprint(check_release(pet, table, seed=1).table), pet, "claims DP and is not random")
    for case, awkward, members in awkward_splits():
        with handling(pet, case):
            train = awkward.take(members).narrowed()
            pet.check(train)
            encoded = Encoder.fit(check_release(pet, train).table).transform(awkward)
            expect(np.isfinite(encoded).all(), pet, "made a release that no model can learn from")


def check_release(pet: PET, train: Table, seed: int = 0) -> Release:
    (release,) = make_releases(pet, [(train, default_rng(seed))])
    for j, column in enumerate(release.table.columns):
        codes = release.table.values[:, j]
        valid = column.numeric or (np.isnan(codes) | np.isin(codes, np.arange(len(column.categories)))).all()
        expect(valid, pet, f"released a value that is no category of column {column.name!r}")
        expect(column.kind == train.columns[j].kind, pet, f"changed the kind of column {column.name!r}")
    if release.sources is not None:
        expect(np.isin(release.sources, np.arange(len(train))).all(), pet, "gave a source that is no training row")
    return release
