"""What the HIPAA Safe Harbor list asks of a table, with a checklist of its 18 kinds of identifier."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import (
    ANY_TASK,
    PET,
    Budget,
    Deidentifier,
    Floats,
    Guarantee,
    InputError,
    Intervals,
    Model,
    Origin,
    Prepared,
    Release,
    Sets,
    Step,
    Table,
    Written,
    listed,
    param,
)
from pettk_plugins.anonymization.coarsening import Removed, treatment
from pettk_plugins.anonymization.identifiers import KINDS, OTHER, kind_of

_NO_FINDING = (
    "These are real people's rows. The Safe Harbor list was applied by the columns' headers and kinds, and a person "
    "must confirm the rest. This is no legal finding, and puts no bound on what an attacker learns."
)


@dataclass(frozen=True, kw_only=True)
class Coarsen(Step):
    """Safe Harbor's changes. They come first, since the first three digits of a rare ZIP code are seldom rare."""

    name = "safe-harbor"
    order = 2

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        assert isinstance(pet, SafeHarbor)
        found = pet.treatments(train)
        return Prepared(_coarse(train, train.values, found).narrowed(), state=found)

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        """In the real columns' terms, so that attacks and metrics know that 2020 holds every day of that year."""
        found: dict[int, Removed] = prepared.state
        cells = {one.column.name: one.cells(release.columns[j], release.values[:, j]) for j, one in found.items()}
        columns = tuple(found[j].column if j in found else column for j, column in enumerate(release.columns))
        return _generalized(replace(release, columns=columns), cells)


@dataclass(frozen=True, kw_only=True)
class SafeHarbor(Deidentifier):
    """Does what the HIPAA Safe Harbor list asks of a table, and gives a checklist. It is no legal finding.

    45 CFR 164.514(b)(2). Identifiers and places smaller than a state are removed, dates become years, ages over 89 are
    pooled, and a ZIP code keeps its first three digits where more than 20,000 people share them. Every other cell is
    released as it is.
    """

    name = "anonymize:safe-harbor"
    title = "the HIPAA Safe Harbor rules"
    tasks = ANY_TASK
    steps = (Coarsen(),)
    effort = (0.003, 0.003)

    year: int | None = param(None, "The year in which ages are counted, if not this one.", at_least=1900, at_most=2200)

    def check(self, table: Table) -> None:
        for j, found in self.treatments(flat := table.with_target_column()).items():
            role = {table.target: "target", table.weight: "weight"}.get(flat.names[j])
            unchanged = found.words != Removed.words and _unchanged(found, flat.values[:, j])
            if role and not unchanged:
                raise InputError(
                    f"{self.name} must change {flat.names[j]!r} ({found.kind.name.lower()}), which is the {role}; "
                    f"give another --{role}, or none"
                )

    def treatments(self, table: Table) -> dict[int, Removed]:
        year = self.year or datetime.date.today().year
        found = {j: treatment(column, table.values[:, j], year) for j, column in enumerate(table.columns)}
        return {j: one for j, one in found.items() if one}

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(caveats=(_NO_FINDING,))

    def release(self, train: Table, rng: Generator) -> Release:
        """Its step has done the work."""
        return Release(train, np.arange(len(train)))

    def written(self, release: Release, origin: Origin) -> Written:
        table, found = release.table, self.treatments(origin.table)
        points = table.values.copy()
        for j, one in found.items():
            inside = _inside(table.generalized[one.column.name])
            points[:, j] = np.where(np.isnan(inside), points[:, j], inside)
        table = replace(_coarse(table, points, found), generalized={})
        pooled = {one.column.name: one.pooled(table.values[:, j]) for j, one in found.items()}
        table = _generalized(table, {name: cells for name, cells in pooled.items() if cells})
        gone = {one.column.name for one in found.values() if one.words == Removed.words}
        if not (table := table.select([name for name in table.names if name not in gone])).columns:
            raise InputError(f"{self.name} removes every feature of this table, so nothing is left to hand over")

        done = [(one.kind, one.column.name, one.words) for one in found.values()]
        for name, why in origin.set_aside.items():
            if (kind := kind_of(name)) or why != "left out on request":
                done.append((kind or OTHER, name, Removed.words))
        checklist = [
            {
                "letter": kind.letter,
                "kind": kind.name,
                "columns": {name: words for own, name, words in done if own is kind},
                "confirm": kind.confirm or "that no kept column holds these under another header",
            }
            for kind in KINDS
        ]
        changed = listed([repr(name) for _, name, _ in done] or ["nothing"], most=12)
        said = (
            f"Safe Harbor changed or removed {changed}; before you hand the table over, confirm each of the 18 points "
            "of its checklist, which the note beside it lists (in Python, statement['safe_harbor'])"
        )
        return Written(table, {"safe_harbor": checklist, "note": [_NO_FINDING, *map(_line, checklist)]}, (said,))


def _coarse(table: Table, values: Floats, found: dict[int, Removed]) -> Table:
    values, columns = values.copy(), list(table.columns)
    for j, one in found.items():
        columns[j], values[:, j] = one.coarse(values[:, j])
    return replace(table, columns=tuple(columns), values=values)


def _generalized(table: Table, cells: Mapping[str, Intervals | Sets]) -> Table:
    """A missing cell keeps its own NaN, which says which code the source had for it."""
    made = table.generalize(cells)
    return replace(made, values=np.where(np.isnan(table.values), table.values, made.values))


def _unchanged(found: Removed, values: Floats) -> bool:
    shown, after = found.coarse(values)
    pooled = found.pooled(after)
    return shown == found.column and np.array_equal(values, after, True) and (not pooled or bool(pooled.exact.all()))


def _inside(cells: Intervals | Sets) -> Floats:
    """One value that each cell holds."""
    if isinstance(cells, Intervals):
        return np.where(np.isinf(cells.low), cells.high, cells.low)
    return np.where(cells.holds.any(axis=1), np.c_[cells.holds, cells.missing].argmax(axis=1), np.nan)


def _line(point: dict[str, Any]) -> str:
    found = "; ".join(f"{name!r}: {words}" for name, words in point["columns"].items()) or "No column was found"
    return f"({point['letter']}) {point['kind']}. {found}. To confirm: {point['confirm']}."
