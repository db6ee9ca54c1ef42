"""The step `rare`."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, InputError, Ints, Prepared, Step, Table
from pettk_plugins.rare.cells import blank_categories, blank_numbers, fill_gaps, pull_in

_LEFT_OUT, _BLANKED, _PULLED, _FILLED = "rare-rows-left-out", "rare-cells-blanked", "outliers-pulled-in", "gaps-filled"
_NOTES = {
    _LEFT_OUT: "rows were left out because fewer than {few} people hold their class, in {where}",
    _BLANKED: "values that fewer than {few} people hold were taken out of {where}",
    _PULLED: "numbers far beyond everyone else's were pulled in, in {where}",
    _FILLED: "cells that would be missing for fewer than {few} people were given the usual value, in {where}",
}
_MOST_NAMED = 6

Changes: TypeAlias = dict[str, dict[str, int]]
"""For each kind of change, by column, the number of cells."""


@dataclass(frozen=True, kw_only=True)
class Rare(Step):
    """Keeps what fewer people than --rare-below hold from every PET without DP.

    The rows of a rare class are left out. A rare category is blanked, and so is a number that few people have at all.
    An outlier is pulled in, and a cell that is missing for only a few people is filled. A threshold on true counts is
    not DP, so under DP the search for the domains does this work.
    """

    name = "rare"
    default = True
    order = 20
    each_table = True

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return guarantee.kind != "dp"

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        if train.rare_below == 1:
            return Prepared(train)
        table, sources = _without_rare_classes(train, pet)
        table, changes = _without_rare_cells(table, anonymized=pet.keeps_rows or guarantee.kind == "k-anonymity")
        if len(table) < len(train):
            changes = {_LEFT_OUT: {train.target: len(train) - len(table)}, **changes}
        return Prepared(
            table,
            sources,
            details={kind: sum(counts.values()) for kind, counts in changes.items()},
            notes=tuple(_NOTES[kind].format(few=train.rare_below, where=_listed(by)) for kind, by in changes.items()),
        )


def _without_rare_classes(train: Table, pet: PET) -> tuple[Table, Ints | None]:
    """With no rare class in its rows or in its list; and if rows were left out, the others."""
    kept = train.holders(train.labels, len(train.classes)) >= train.rare_below
    if kept.all():
        return train, None
    if train.task != "classification":
        raise InputError(
            f"{pet.name}: the table has fewer than {train.rare_below} people, so all that it holds is rare; "
            "give more rows, or a lower --rare-below"
        )
    if kept.sum() < (1 if pet.publishes else 2):
        raise InputError(
            f"{pet.name}: {'only one' if kept.any() else 'no'} class of {train.target!r} is held by "
            f"{train.rare_below} people or more, and a rarer one would show who is in the table; merge classes, "
            "choose another --target, or give a lower --rare-below"
        )
    rows = np.flatnonzero(kept[train.labels])
    classes = tuple(name for name, keep in zip(train.classes, kept, strict=True) if keep)
    return replace(train, labels=(np.cumsum(kept) - 1)[train.labels], classes=classes).take(rows), rows


def _without_rare_cells(table: Table, *, anonymized: bool) -> tuple[Table, Changes]:
    """With undeclared domains that tell nothing of what was taken out."""
    values, columns = table.values.copy(order="F"), list(table.columns)
    changes: Changes = defaultdict(dict)
    for j, (column, cells) in enumerate(zip(table.columns, values.T, strict=True)):
        if column.numeric:
            counts = {_BLANKED: blank_numbers(cells, table)}
        else:
            column, blanked = blank_categories(cells, column, table)
            counts = {_BLANKED: blanked}
        # Whoever names an anonymiser's quasi-identifiers asks for the other columns as they are.
        if not anonymized or table.quasi_identifiers is None or column.name in table.quasi_identifiers:
            counts[_PULLED] = pull_in(cells, column, table) if column.numeric else 0
            # A real person's row must not be given a diagnosis that is not theirs.
            if not anonymized or column.name != table.sensitive:
                counts[_FILLED] = fill_gaps(cells, column, table)
        columns[j] = replace(column, nullable=column.nullable or bool(np.isnan(cells).any()))
        for kind in filter(counts.get, counts):
            changes[kind][column.name] = counts[kind]
    return replace(table, columns=tuple(columns), values=np.ascontiguousarray(values)).narrowed(), changes


def _listed(counts: dict[str, int]) -> str:
    named = [f"{name!r} ({count:,})" for name, count in list(counts.items())[:_MOST_NAMED]]
    return ", ".join(named) + f" and {len(counts) - _MOST_NAMED:,} more" * (len(counts) > _MOST_NAMED)
