"""What a finished release gives away on its face, found by setting it beside the real rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pettk.base import Floats, Guarantee, Ints, Sets, Table, listed
from pettk.base.seeds import generator
from pettk.data.raw import counted
from pettk.data.rules import broken_rules
from pettk.protocol.judging import checked
from pettk.protocol.linked import tables_below
from pettk.protocol.recipe import Made
from pettk.protocol.releases import in_classes_of

BLANKED = "cells-blanked"
"""How the name of a step's count ends if it counts blanked cells."""
_LOOSE_EPSILON = 10
_SMOOTHER = 1.5


@dataclass(frozen=True, kw_only=True)
class Checks:
    """For the holder of the real table only. Each count of matches has beside it what fresh real rows would give."""

    copied_rows: int
    """Released rows that equal a real row which only one person has."""
    copied_by_chance: float
    shared_combinations: int
    """Released rows whose quasi-identifiers equal those of exactly one real person."""
    shared_by_chance: float
    rare_values: dict[str, int]
    """By column, the released categories or classes that few real people hold."""
    blanked_cells: int
    """Real cells that were blanked beforehand, since few people hold their category."""
    unchanged_columns: tuple[str, ...]
    impossible_rows: int
    """Released rows that break a rule of the real ones."""
    real_rows: bool = False
    """Whether each row is a real person's and no k hides it. One changed cell then keeps a row out of the counts."""
    changes: dict[str, float] = field(default_factory=dict)
    """All that the steps counted, such as `rare-cells-blanked`."""
    figures: dict[str, float] = field(default_factory=dict)
    """The metrics that are checked on every release, by name."""
    weaknesses: tuple[str, ...] = ()
    """Where those find it weak."""
    linked: dict[str, "Checks"] = field(default_factory=dict)
    """The same for each linked table that holds real values, by name."""


def examine(real: Table, made: Made) -> Checks:
    release = in_classes_of(real, made)
    table = release.table.recoded(real.columns)
    before, after = real.with_target_column(), table.with_target_column()
    rare = {}
    for j, column in enumerate(before.columns):
        if not column.numeric:
            few = np.flatnonzero(real.holders(before.values[:, j], len(column.categories)) < real.rare_below)
            cells = table.generalized.get(column.name)
            # A set of every category says nothing, but it spells them all out.
            shown = cells.holds[:, few].any(axis=0) if isinstance(cells, Sets) else np.isin(few, after.values[:, j])
            rare[column.name] = int((shown & np.isin(few, before.values[:, j])).sum())
    copied, shared = (unique_matches(real, table, names) for names in (before.names, real.identifying))
    judged = list(checked(real, table))
    return Checks(
        figures={metric.name: float(found.values[0]) for metric, found in judged},
        weaknesses=tuple(
            f"the release is weak in {metric.name} ({found.values[0]:.3f}): {listed(found.remarks)}"
            for metric, found in judged
            if found.remarks
            and metric.weak is not None
            and (found.values[0] > metric.weak) == (metric.better == "lower")
        ),
        copied_rows=copied[0],
        copied_by_chance=copied[1],
        shared_combinations=shared[0],
        shared_by_chance=shared[1],
        rare_values={name: count for name, count in rare.items() if count},
        blanked_cells=int(sum(count for name, count in made.counts.items() if name.endswith(BLANKED))),
        real_rows=made.sources is not None and made.guarantee.kind == "none",
        changes=made.counts,
        unchanged_columns=tuple(name for name in before.names if _unchanged(before, after, name, release.sources)),
        impossible_rows=int(np.any([rows for (rows,) in broken_rules(real, table).values()], axis=0).sum()),
        linked={name: _of_linked(own, replace(made, table=rows, counts={})) for name, own, rows in pairs(real, table)},
    )


def pairs(real: Table, release: Table) -> list[tuple[str, Table, Table]]:
    """Each linked table, real and released. One of too few people is blanked before any PET sees it."""
    made = tables_below(release)
    large = {name: own for name, own in tables_below(real).items() if len(np.unique(own.persons)) >= own.rare_below}
    return [(name, own, made[name]) for name, own in large.items() if own.columns and len(made[name])]


def _of_linked(real: Table, made: Made) -> Checks:
    """A person's equal rows are one draw. A narrow table may list every value once, so shuffled columns match too."""
    keys = combinations(real, rows := made.table, real.names)[1] * len(rows) + rows.persons
    rows = rows.take(np.unique(keys, return_index=True)[1])
    checks = examine(real, replace(made, table=rows, sources=None))
    mixed = replace(rows, values=generator(0, "mixed").permuted(rows.values, axis=0))
    chance = max(checks.copied_by_chance, unique_matches(real, mixed, real.names)[0])
    return replace(checks, copied_by_chance=chance, shared_by_chance=chance)


def unique_matches(real: Table, release: Table, names: Sequence[str]) -> tuple[int, float]:
    """The released rows that equal exactly one real person in these columns, and how many fresh rows would.

    The second is Good and Turing's estimate, from the combinations that two people have.
    """
    keys, released = combinations(real, release, names)
    holders, exact = real.holders(keys, int(max(keys.max(), released.max())) + 1), released[released >= 0]
    by_chance = 2 * (holders == 2).sum() / holders.sum() * len(exact)
    return int((holders[exact] == 1).sum()), round(float(by_chance), 1)


def combinations(real: Table, release: Table, names: Sequence[str]) -> tuple[Ints, Ints]:
    """A number for each row's values in these columns. A released row with an interval or a set there gets -1."""
    both = real.with_target_column(), release.with_target_column()
    keys = np.zeros(len(real) + len(release), dtype=np.int64)
    exact = np.ones(len(release), dtype=bool)
    for name in names:
        codes = np.unique(np.concatenate([one.values[:, one.index(name)] for one in both]), return_inverse=True)[1]
        keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
        if cells := release.generalized.get(name):
            exact &= cells.exact
    return keys[: len(real)], np.where(exact, keys[len(real) :], -1)


def far_more(matches: float, by_chance: float) -> bool:
    """Whether matches are so many that most of them are copies, with room for the lean of any faithful release."""
    return matches >= 2.5 * by_chance + 1


def copying(checks: Checks, real: Table, release: Table) -> list[str]:
    """In words, the matches with real people that chance does not explain."""
    flat, ratio, found = real.with_target_column(), len(release) / len(real), []
    same = "a copy" if far_more(checks.copied_rows, checks.copied_by_chance) else "the values"
    for count, chance, names, what in (
        (checks.copied_rows, checks.copied_by_chance, flat.names, f"{same} of one real person's row"),
        (checks.shared_combinations, checks.shared_by_chance, real.identifying, "one real person's quasi-identifiers"),
    ):
        # No two real rows may be alike by luck. One such pair is allowed for, unless unrelated columns with these
        # values would give far under one. A release that is smoother than the real rows meets rare ones more often.
        pairs = len(real) ** 2 / 2 * math.prod(_alike(flat.values[:, flat.index(name)]) for name in names)
        expected = _SMOOTHER * chance + 2 * ratio * min(1.0, 1000 * pairs)
        # The estimate of chance is itself a count, of pairs, and brings its own variance.
        if count > expected + 4 * math.sqrt(expected * (1 + 2 * ratio)):
            found.append(f"{counted(count, 'row')} with {what}, where chance explains about {chance:,.0f}")
    return found


def _alike(values: Floats) -> float:
    """The chance that two of these, drawn at random, are equal."""
    return float(np.square(np.unique(values, return_counts=True)[1] / len(values)).sum())


def warnings_from(checks: Checks, real: Table, release: Table) -> Iterator[str]:
    rows = len(release)
    yield from (f"the release has {found}" for found in copying(checks, real, release))
    yield from checks.weaknesses
    if checks.impossible_rows > 0.01 * rows:
        yield (
            f"{counted(checks.impossible_rows, 'impossible row')} of {rows:,}: they break rules that the real "
            "rows obey, which `pettk inspect` lists"
        )


def warnings_about(guarantee: Guarantee, real: Table) -> Iterator[str]:
    """Of a setting that protects nothing, or less than it seems to."""
    epsilon = guarantee.for_replaced_row()[0] if guarantee.kind == "dp" else 0
    if guarantee.k == 2:
        yield "k=2 protects next to nothing; 5 or more is usual"
    if guarantee.epsilon is not None and guarantee.epsilon > _LOOSE_EPSILON:
        yield f"ε={epsilon:g} is so large that the guarantee by itself protects nothing; 10 or less is usual"
    if guarantee.kind != "none" and guarantee.unit == "row" and (most := int(np.bincount(real.persons).max())) > 1:
        follows = f"ε={most * epsilon:.4g}" if epsilon else f"k={-(-(guarantee.k or 1) // most)}"
        yield f"the guarantee is per row; for a person with {most} rows, the most that anyone has, it is {follows}"


def _unchanged(real: Table, release: Table, name: str, sources: Ints | None) -> bool:
    """Whether each released row has its real row's value there, blanked cells aside."""
    cells = release.generalized.get(name)
    before, after = (table.values[:, table.index(name)] for table in (real, release))
    if sources is None:
        # Rows that stand for no real ones can still be the real values in another order.
        return len(np.unique(before)) > len(before) / 2 and np.array_equal(np.sort(before), np.sort(after), True)
    kept = ~np.isnan(after)
    if cells is not None and not cells.exact.all():
        return False
    return bool(kept.any()) and np.array_equal(before[sources][kept], after[kept])
