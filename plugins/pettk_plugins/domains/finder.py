"""The step, its share of the budget, and the argument that the whole recipe has the (ε, δ) that it states.

The finder is given (ε₁, δ₁), and the PET has (ε₂, δ₂). Let d be a fifth of δ₁.

1. It reads one row of each person, through `Queries` alone, and these cost at most ρ in zCDP.
2. A name that only one of two neighbours has is counted in that one alone. It passes its threshold with a chance of at
   most d / 2 over all columns. Otherwise it leaves no trace, so this adds d to δ.
3. Given the answers, each person's rows are fitted to the domains by themselves. Neighbours therefore stay neighbours,
   and the PET's own guarantee holds. See `_without_lost_classes` for the number of rows.
4. A run that goes on has passed the `alarm`, which costs a part of ε₁. The queries are (the rest of ε₁, d)-DP. If the
   PET is itself in zCDP, they get more: so much that their ρ and the PET's together give (the rest of ε₁ + ε₂, d + δ₂).
5. A run that stops has spent nothing but the histograms of the classes, and the alarm. Each is held to
   ((ε₁ + ε₂) / 2, d), so whether it stops is private too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Bools, Budget, Column, Guarantee, InputError, Ints, Prepared, Step, Table, param
from pettk_kernels.gaussian import rho_for
from pettk_plugins.domains.bounds import Use
from pettk_plugins.domains.columns import fitted_columns, middle
from pettk_plugins.domains.losses import losses
from pettk_plugins.domains.names import Names, find_names, recoded
from pettk_plugins.domains.queries import Queries, alarm

DELTA = 1e-7
_ALARM = 0.12
"""The share of the finder's ε that checks that no class of many people was missed."""
_MANY = 10
"""A class of up to this many people never stops a run."""
_COUNT, _FIRST_TRY, _SECOND_TRY = 0.02, 0.2, 0.6
"""The shares of what is left that count the people, seek the classes, and seek them again if some are missing."""


@dataclass(frozen=True, kw_only=True)
class DomainFinder(Step):
    """Finds the bounds, categories and classes that no schema declares, with a share of a DP PET's ε.

    Numbers are then clipped to the bounds, and a category that too few hold to be named is blanked. No row is
    relabelled: one of a class that was not found is left out, and if many hold that class the run stops.
    """

    name = "domains"
    default = True
    keeps_dp = True
    order = 10
    effort = (0.002, 0.004)

    find_domain: float | None = param(
        None, "The share of ε to spend. By default 0.4 on a small table, down to 0.02 on a large one.", above=0, below=1
    )

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return guarantee.kind == "dp"

    def spends(self, train: Table, pet: PET, guarantee: Guarantee) -> Budget:
        if not (sought := _sought(train)) or not guarantee.epsilon:
            return Budget(0.0)
        people = len(np.unique(_units(train, guarantee)))
        share = 2.5 * (math.sqrt(sought) / (max(people, 1) * guarantee.epsilon)) ** (1 / 3)
        share = self.find_domain or min(max(round(share * 20) / 20, 0.02), 0.4)
        return Budget(share * guarantee.epsilon, DELTA)

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        if not budget.epsilon:
            return Prepared(train)
        named = train.task == "classification" and not train.classes_declared
        quiet = _ALARM * budget.epsilon * named
        rho, replaced = _rho(budget.epsilon - quiet, budget.delta / 5, guarantee), guarantee.neighbours == "replace"
        queries = Queries(rho, budget.delta / 10 / (_sought(train) + 1), rng, replaced=replaced)
        rows = train.at_most(1, rng) if guarantee.unit == "person" else np.arange(len(train))
        half = (budget.epsilon + (guarantee.epsilon or 0)) / 2
        before_stop = min(queries.left, rho_for(half, budget.delta / 5))
        people = float(len(rows) if replaced else queries.histogram(np.array([len(rows)]), _COUNT * before_stop)[0])

        table, classes = replace(train, classes_declared=True), None
        if named:
            classes = _find_classes(train, rows, people, queries, (1 - _COUNT) * before_stop)
            held = np.bincount(train.labels[rows], minlength=len(train.classes))
            missed = held[~np.isin(train.classes, classes.listed)].max(initial=0)
            if len(classes.listed) < 2 or alarm(missed - _MANY, quiet, half, budget.delta / 5, rng):
                raise InputError(
                    f"at this ε, too few people hold some classes of {train.target!r} for them to be found privately; "
                    "name all its classes in --classes, which costs no ε"
                )
        use = Use.SYNTHESIS if pet.synthesizes else Use.NOISE if pet.changes_data() else Use.MODEL
        table = fitted_columns(table, rows, people, queries, use)
        lost = ~np.isin(train.classes, classes.listed)[train.labels] if classes else np.zeros(len(train), dtype=bool)
        details, notes = losses(train, table, lost)
        sources = None
        if classes:
            counted = replaced or "row-count-public" in guarantee.caveats
            table, sources = _without_lost_classes(table, classes, _units(train, guarantee), rng, counted=counted)
        return Prepared(table, sources, details, notes, caveats=("row-count-public",) * (self.find_domain is None))


def _sought(table: Table) -> int:
    """How many domains are to be found."""
    named = table.task == "classification" and not table.classes_declared
    return sum(not column.declared for column in table.columns) + named


def _units(table: Table, guarantee: Guarantee) -> Ints:
    """Whose each row is, as the guarantee counts."""
    return table.persons if guarantee.unit == "person" else np.arange(len(table))


def _rho(epsilon: float, delta: float, guarantee: Guarantee) -> float:
    """What the queries may spend in zCDP, if they may add (ε, δ) to the PET's guarantee."""
    alone = rho_for(epsilon, delta)
    if guarantee.rho is None or guarantee.epsilon is None or guarantee.delta is None:
        return alone
    return max(alone, rho_for(epsilon + guarantee.epsilon, delta + guarantee.delta) - guarantee.rho)


def _find_classes(table: Table, rows: Ints, people: float, queries: Queries, rho: float) -> Names:
    """A cheap try, and a dear one if that leaves people unaccounted for. Together they cost at most `rho`."""
    column = Column(name=table.target, kind="categorical", categories=table.classes)
    codes, least = table.labels[rows].astype(np.float64), table.rare_below
    first = find_names(column, codes, queries, _FIRST_TRY * rho, least=least, classes=True)
    if len(first.listed) > 1 and not first.leave_out(people, 1.5):
        return first
    second = find_names(column, codes, queries, _SECOND_TRY * (1 - _FIRST_TRY) * rho, least=least, classes=True)
    return second if len(second.listed) >= len(first.listed) else first


def _without_lost_classes(
    table: Table, classes: Names, units: Ints, rng: Generator, *, counted: bool
) -> tuple[Table, Ints | None]:
    """The table with the classes that were found, less the rows of any other; and the rows that are left.

    If the PET takes the number of people as public (`counted`), that number must not tell how many were left out. So
    whoever has no row left gets a filler, all of whose cells are made from the domains alone.
    """
    column = Column(name=table.target, kind="categorical", categories=table.classes)
    labels = recoded(column, table.labels.astype(np.float64), classes.listed, -1).astype(np.int64)
    kept: Bools = labels >= 0
    if not (lost := np.flatnonzero(~kept)).size:
        return replace(table, labels=labels, classes=classes.listed), None
    values = table.values.copy()
    if counted:
        bare = lost[~np.isin(units[lost], units[kept])]
        fillers = bare[np.unique(units[bare], return_index=True)[1]]
        labels[fillers], kept[fillers] = rng.choice(len(classes.listed), len(fillers), p=classes.shares()), True
        for j, feature in enumerate(table.columns):
            values[fillers, j] = _filler(feature, len(fillers), rng)
    return replace(table, values=values, labels=labels, classes=classes.listed).take(kept), np.flatnonzero(kept)


def _filler(column: Column, count: int, rng: Generator) -> Ints | float:
    if column.numeric:
        return middle(column)
    return rng.integers(len(column.categories), size=count) if column.categories else math.nan
