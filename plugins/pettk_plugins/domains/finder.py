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

One choice is made without noise, and a caveat says when: on a very small table, `usual_pair` reads the target's kind.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Bools, Budget, Column, Floats, Guarantee, InputError, Ints, Prepared, Step, Table, param
from pettk_kernels.gaussian import rho_for
from pettk_plugins.domains.bounds import Use
from pettk_plugins.domains.columns import fitted_columns, middle
from pettk_plugins.domains.losses import losses
from pettk_plugins.domains.names import Names, find_names, recoded, usual_pair
from pettk_plugins.domains.queries import Queries, alarm

_DELTA = 1e-7
"""The δ of the whole recipe, unless the PET's own is near or above it. Then the finder adds a tenth of that."""
_ALARM = 0.04
"""The share of the whole ε that checks that no class of many people was missed."""
_MANY = 10
"""A class of up to this many people never stops a run."""
_COUNT, _FIRST_TRY, _SECOND_TRY = 0.02, 0.2, 0.55
"""The shares of the queries that count the people, seek the classes, and seek them again if some are missing."""
_TO_NAME = 12
"""The people, in deviations of the noise, that it takes to tell one usual pair of classes from the others."""
_PAIR_AS_LAYOUT = (
    "With so few rows for this ε, a target that is a usual pair, such as yes and no, counts as a kind of column: the "
    "pair is read from the rows. Give --classes to lift this."
)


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
        # The noise on each domain grows with this ratio.
        share = 2.5 * (math.sqrt(sought) / (max(people, 1) * guarantee.epsilon)) ** (1 / 3)
        share += _ALARM * _lacks_classes(train) / max(guarantee.epsilon, 1)
        share = self.find_domain or min(max(round(share * 20) / 20, 0.02), 0.4)
        own = guarantee.delta or 0.0
        return Budget(share * guarantee.epsilon, max(_DELTA - own, own / 10))

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        if not budget.epsilon:
            return Prepared(train)
        whole, delta = budget.epsilon + (guarantee.epsilon or 0), budget.delta / 5
        quiet = min(_ALARM * whole, 0.4 * budget.epsilon, 0.25) * _lacks_classes(train)
        replaced, half = guarantee.neighbours == "replace", whole / 2
        rho = _rho(budget.epsilon - quiet, delta, guarantee)
        queries = Queries(rho, delta / 2 / (_sought(train) + 1), rng, replaced=replaced)
        rows = train.at_most(1, rng) if guarantee.unit == "person" else np.arange(len(train))
        before_stop, people = min(queries.left, rho_for(half, delta)), float(len(rows))
        caveats = ["row-count-public"] * (self.find_domain is None)
        if not (replaced or caveats):
            people = float(queries.histogram(np.array([len(rows)]), _COUNT * before_stop)[0])

        classes = None
        if _lacks_classes(train):
            target = Column(name=train.target, kind="categorical", categories=train.classes)
            codes, rho = train.labels[rows].astype(np.float64), (1 - _COUNT) * before_stop
            if people < _TO_NAME * queries.sigma(_FIRST_TRY * rho):
                classes, caveats = usual_pair(target, codes, train.rare_below), [*caveats, _PAIR_AS_LAYOUT]
            if not classes:
                classes = _find_classes(target, codes, people, queries, rho, train.rare_below)
                missed = np.bincount(train.labels[rows][_lost(train, classes)[rows]]).max(initial=0)
                if len(classes.listed) < 2 or alarm(missed - _MANY, quiet, half, delta, rng):
                    raise InputError(
                        f"at this ε, too few people hold some classes of {train.target!r} for them to be found "
                        "privately; name all its classes in --classes, which costs no ε"
                    )
        use = Use.SYNTHESIS if pet.synthesizes else Use.NOISE if pet.changes_data() else Use.MODEL
        table, sources = fitted_columns(replace(train, classes_declared=True), rows, people, queries, use), None
        details, notes = losses(train, table, int(_lost(train, classes).sum()) if classes else 0)
        if classes:
            counted = replaced or "row-count-public" in guarantee.caveats
            table, sources = _without_lost_classes(table, classes, _units(train, guarantee), rng, counted=counted)
        return Prepared(table, sources, details, notes, tuple(caveats))


def _lacks_classes(table: Table) -> bool:
    return table.task == "classification" and not table.classes_declared


def _lost(table: Table, classes: Names) -> Bools:
    """Which rows are of a class that was not found."""
    return ~np.isin(table.classes, classes.listed)[table.labels]


def _sought(table: Table) -> int:
    """How many domains are to be found."""
    return sum(not column.declared for column in table.columns) + _lacks_classes(table)


def _units(table: Table, guarantee: Guarantee) -> Ints:
    """Whose each row is, as the guarantee counts."""
    return table.persons if guarantee.unit == "person" else np.arange(len(table))


def _rho(epsilon: float, delta: float, guarantee: Guarantee) -> float:
    """What the queries may spend in zCDP, if they may add (ε, δ) to the PET's guarantee."""
    alone = rho_for(epsilon, delta)
    if guarantee.rho is None or guarantee.epsilon is None or guarantee.delta is None:
        return alone
    return max(alone, rho_for(epsilon + guarantee.epsilon, delta + guarantee.delta) - guarantee.rho)


def _find_classes(target: Column, codes: Floats, people: float, queries: Queries, rho: float, least: int) -> Names:
    """A cheap try, and a dear one if that leaves people unaccounted for. Together they cost at most `rho`."""
    first = find_names(target, codes, queries, _FIRST_TRY * rho, least=least, classes=True)
    if len(first.listed) > 1 and not first.leave_out(people, 1.5):
        return first
    second = find_names(target, codes, queries, _SECOND_TRY * rho, least=least, classes=True)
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
