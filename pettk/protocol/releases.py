"""Calls into a PET, with what comes back checked before anything is made of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.base import PET, Incompatible, Release, Table
from pettk.protocol.anonymity import verify


def make_releases(pet: PET, jobs: Sequence[tuple[Table, Generator]]) -> list[Release]:
    """One release for each job, each well formed and, where it claims k-anonymity, verified."""
    releases = pet.release_many(jobs) if pet.stack_size > 1 else [pet.release(train, rng) for train, rng in jobs]
    for (train, _), release in zip(jobs, releases, strict=True):
        _check_form(pet, train, release)
        # The roles are the user's: a PET cannot meet k by naming fewer quasi-identifiers.
        declared = replace(release.table, quasi_identifiers=train.quasi_identifiers, sensitive=train.sensitive)
        people = None if release.sources is None or train.people is None else train.people[release.sources]
        verify(replace(declared, people=people), pet.guarantee(train))
    if not pet.changes_data():
        return releases
    return [replace(release, table=replace(release.table, people=None)) for release in releases]


def _check_form(pet: PET, train: Table, release: Release) -> None:
    if not isinstance(release, Release):
        raise TypeError(f"{pet.name} returned a {type(release).__name__}, not a Release")
    table = release.table
    if table.names != train.names or table.classes != train.classes:
        raise ValueError(f"{pet.name} changed the features or the classes")
    if not len(table):
        raise Incompatible(f"{pet.name} released no rows")
    if np.isinf(table.values).any() or table.labels.min() < 0 or table.labels.max() >= len(table.classes):
        raise ValueError(f"{pet.name} released an infinite value or a label that is no class")
    if table.task == "regression" and np.isnan(table.truth).any():
        raise ValueError(f"{pet.name} released a row with no value for the target")
    if release.sources is not None and len(release.sources) != len(table):
        raise ValueError(f"{pet.name} did not give one source for each released row")
