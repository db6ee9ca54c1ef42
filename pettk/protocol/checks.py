"""What a finished release gives away on its face, found by setting it beside the real rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pettk.base import Guarantee, Ints, Release, Sets, Table
from pettk.data.raw import counted
from pettk.data.rules.finding import rows_that_break, rules_of
from pettk.data.rules.kinds import Sheet
from pettk.protocol.releases import BLANKED

_LOOSE_EPSILON = 10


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


def examine(real: Table, release: Release) -> Checks:
    made = _as_written(release.table).recoded(real.columns)
    rare = {}
    before, after = Sheet.of(real), Sheet.of(made)
    for name, column in before.columns.items():
        if not column.numeric:
            few = np.flatnonzero(real.holders(before.values[name], len(column.categories)) < real.rare_below)
            cells = made.generalized.get(name)
            # A set of every category says nothing, but it spells them all out.
            shown = cells.holds[:, few].any(axis=0) if isinstance(cells, Sets) else np.isin(few, after.values[name])
            rare[name] = int((shown & np.isin(few, before.values[name])).sum())
    copied, shared = (unique_matches(real, made, names) for names in (list(before.columns), real.identifying))
    broken = [rows_that_break(rule, made) for rule in rules_of(real)]
    return Checks(
        copied_rows=copied[0],
        copied_by_chance=copied[1],
        shared_combinations=shared[0],
        shared_by_chance=shared[1],
        rare_values={name: count for name, count in rare.items() if count},
        blanked_cells=int(release.details.get(BLANKED, 0)),
        unchanged_columns=tuple(name for name in before.columns if _unchanged(before, after, name, release)),
        impossible_rows=int(np.any(broken, axis=0).sum()),
    )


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
    both = Sheet.of(real), Sheet.of(release)
    keys = np.zeros(len(real) + len(release), dtype=np.int64)
    exact = np.ones(len(release), dtype=bool)
    for name in names:
        codes = np.unique(np.concatenate([sheet.values[name] for sheet in both]), return_inverse=True)[1]
        keys = np.unique(keys * len(keys) + codes, return_inverse=True)[1]
        if cells := release.generalized.get(name):
            exact &= cells.exact
    return keys[: len(real)], np.where(exact, keys[len(real) :], -1)


def warnings_from(checks: Checks, real: Table, rows: int) -> Iterator[str]:
    for count, chance, what in (
        (checks.copied_rows, checks.copied_by_chance, "a copy of one real person's row"),
        (checks.shared_combinations, checks.shared_by_chance, "the quasi-identifiers of exactly one real person"),
    ):
        # The estimate of chance is itself a count, of pairs, and brings its own variance.
        if count > chance + 3 * math.sqrt(chance * (1 + 2 * rows / len(real))):
            yield f"{counted(count, 'released row')} with {what}, where chance explains about {chance:,.0f}"
    for name, count in checks.rare_values.items():
        yield f"column {name!r} is released with {counted(count, 'rare value')}, held by under {real.rare_below} people"
    if checks.impossible_rows > 0.01 * rows:
        yield (
            f"{counted(checks.impossible_rows, 'impossible row')} of {rows:,}: they break rules that the real "
            "rows obey, which `pettk inspect` lists"
        )


def warnings_about(guarantee: Guarantee, real: Table) -> Iterator[str]:
    """Of a setting that protects nothing, or less than it seems to."""
    if guarantee.k is not None and guarantee.k < 3:
        yield f"k={guarantee.k} protects {'nothing' if guarantee.k == 1 else 'next to nothing'}; 5 or more is usual"
    if guarantee.epsilon is not None and guarantee.epsilon > _LOOSE_EPSILON:
        yield f"ε={guarantee.epsilon:g} is so large that the guarantee by itself protects nothing; 10 or less is usual"
    if guarantee.kind != "none" and guarantee.unit == "row" and (most := int(np.bincount(real.persons).max())) > 1:
        follows = f"ε={most * guarantee.epsilon:.4g}" if guarantee.epsilon else f"k={-(-(guarantee.k or 1) // most)}"
        yield f"the guarantee is per row; for a person with {most} rows, the most that anyone has, it is {follows}"


def _as_written(table: Table) -> Table:
    values = table.values.copy()
    for j, column in enumerate(table.columns):
        if column.numeric and column.decimals is not None:
            values[:, j] = values[:, j].round(column.decimals)
    return replace(table, values=values)


def _unchanged(real: Sheet, made: Sheet, name: str, release: Release) -> bool:
    """Whether each released row has its real row's value there, blanked cells aside."""
    cells = release.table.generalized.get(name)
    before, after = real.values[name], made.values[name]
    if release.sources is None:
        # Rows that stand for no real ones can still be the real values in another order.
        return len(np.unique(before)) > len(before) / 2 and np.array_equal(np.sort(before), np.sort(after), True)
    kept = ~np.isnan(after)
    if cells is not None and not cells.exact.all():
        return False
    return bool(kept.any()) and np.array_equal(before[release.sources][kept], after[kept])
