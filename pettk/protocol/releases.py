"""Calls into a PET, with what comes back checked before anything is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from pettk.base import PET, Guarantee, Incompatible, Release, Table
from pettk.data.rules.finding import rules_of
from pettk.data.rules.kinds import Rule
from pettk.data.rules.mending import mended
from pettk.data.rules.recasting import Recast, recast
from pettk.protocol.anonymity import verify
from pettk.protocol.rare import without_rare

BLANKED = "rare-cells-blanked"


def make_releases(pet: PET, jobs: Sequence[tuple[Table, Generator]]) -> list[Release]:
    """One release for each job: well formed, with no rare category, true to the table's rules and to any claim of k."""
    prepared = [_Prepared.of(pet, train) for train, _ in jobs]
    given = [(one.recast.table, rng) for one, (_, rng) in zip(prepared, jobs, strict=True)]
    releases = pet.release_many(given) if pet.stack_size > 1 else [pet.release(*job) for job in given]
    return [one.finish(pet, release, rng) for one, release, (_, rng) in zip(prepared, releases, jobs, strict=True)]


@dataclass(frozen=True, eq=False)
class _Prepared:
    train: Table
    guarantee: Guarantee
    blanked: int
    rules: Sequence[Rule] | None
    recast: Recast

    @classmethod
    def of(cls, pet: PET, train: Table) -> Self:
        guarantee = pet.guarantee(train) if pet.changes_data() else Guarantee()
        private, blanked = guarantee.kind == "dp", 0
        if pet.publishes:
            train, blanked = without_rare(train, spare_declared=private)
        if not pet.synthesizes:
            return cls(train, guarantee, blanked, None, Recast(train, train))
        rules = rules_of(train, find=not private)
        return cls(train, guarantee, blanked, rules, recast(train, rules, look=not private))

    def finish(self, pet: PET, release: Release, rng: Generator) -> Release:
        train = self.train
        _check_form(pet, self.recast.table, release)
        if not pet.changes_data():
            return release
        table, rules = self.recast.restore(release.table), self.rules
        # A PET that does not say so, and whose rows stand for no real ones, is a synthesizer all the same.
        if rules is None and pet.publishes and release.sources is None and not pet.row_wise:
            new_rows = self.guarantee.kind != "k-anonymity" and not table.generalized
            rules = rules_of(train, find=self.guarantee.kind != "dp") if new_rows else None
        table = mended(table, rules, rng) if rules else table
        # The roles are the user's: a PET cannot meet k by naming fewer quasi-identifiers.
        table = replace(table, quasi_identifiers=train.quasi_identifiers, sensitive=train.sensitive, people=None)
        people = None if release.sources is None or train.people is None else train.people[release.sources]
        verify(replace(table, people=people), self.guarantee)
        details = {**release.details, BLANKED: self.blanked} if self.blanked else release.details
        return replace(release, table=table, details=details)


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
