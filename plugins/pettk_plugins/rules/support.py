"""The rows in which rules are looked for, the rules so far, and how much support a rule needs.

A rule is found only where independent columns would break it for many people, and the real ones all but never do. So it
describes many, and a stray typing error does not hide it. Any sharp threshold would let one person decide whether a
release keeps a rule, so the support gives a `doubt` that rises person by person.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from pettk.api import Table
from pettk_plugins.rules.cells import NamedColumns
from pettk_plugins.rules.kinds import Off, RowRule

SUPPORT = 20
"""The fewest people who would break a listed rule by chance."""
STRAYS = 0.02
"""The share of those that may break it in fact."""
_FADING = 12
"""Over how many people a rule fades out."""
_MOST_ROWS = 10_000

AnyRule = TypeVar("AnyRule", bound=RowRule)


class Support:
    def __init__(self, table: Table, declared: Sequence[RowRule], off: Sequence[Off]) -> None:
        rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
        self.data = NamedColumns.of(table.take(rows), {*table.names} - {table.weight})
        self.target, self.rules, self.off = table.target, list(declared), off
        self.distinct = {name: np.unique(cells[~np.isnan(cells)]) for name, cells in self.data.values.items()}
        # One person's rows, and copies of one row, are one piece of support.
        cells = np.column_stack(list(self.data.values.values())) + 0.0
        cells[np.isnan(cells)] = np.inf
        distinct = len(set(np.ascontiguousarray(cells).view(f"V{cells[0].nbytes}").ravel().tolist()))
        self.weight = min(len(np.unique(table.persons[rows])), max(distinct, len(rows) / 2)) / len(rows)
        self.sources: dict[str, tuple[str, ...]] = {}
        """For each column that a listed rule makes, those that it is made from."""
        for rule in declared:
            self._note(rule)

    def add(self, rule: RowRule | None) -> None:
        if rule is not None and self.wanted(rule):
            self.rules.append(rule)
            self._note(rule)

    def wanted(self, rule: RowRule) -> bool:
        """Whether it is new, not switched off, and makes no column twice or from itself."""
        if any(switch.covers(rule) for switch in self.off):
            return False
        if rule.dependent:
            return can_make(rule.dependent, rule.names[:-1], self.sources)
        return all(rule.text != other.text for other in self.rules if other.written)

    def _note(self, rule: RowRule) -> None:
        if rule.dependent and not rule.doubt and can_make(rule.dependent, rule.names[:-1], self.sources):
            self.sources[rule.dependent] = rule.names[:-1]

    def doubt(self, broken: Any, by_chance: Any) -> Any:
        """0 for a rule to list, and 1 or more for none at all. Both counts are of rows."""
        people = by_chance * self.weight
        excess = (broken - STRAYS * by_chance) * self.weight / np.clip(people / 7, 1, _FADING)
        return np.maximum(np.maximum((SUPPORT - people) / (0.4 * SUPPORT), excess), 0)

    def tested(self, rule: AnyRule) -> AnyRule | None:
        """Against the same rule with its last column moved along by one row, which the shuffle has made random."""
        last = rule.names[-1]
        moved = NamedColumns(self.data.columns, self.data.values | {last: np.roll(self.data.values[last], 1)})
        return doubted(rule, self.doubt(rule.broken(self.data).sum(), rule.broken(moved).sum()))


def doubted(rule: AnyRule, doubt: float) -> AnyRule | None:
    return replace(rule, doubt=max(float(doubt), 0.0)) if doubt < 1 else None


def can_make(name: str, sources: Iterable[str], made: Mapping[str, Sequence[str]]) -> bool:
    """Whether a column that is not yet `made` from others could be made from these, with no circle."""
    seen, waiting = set[str](), list(sources)
    while waiting:
        seen.add(source := waiting.pop())
        waiting += [other for other in made.get(source, ()) if other not in seen]
    return name not in made and name not in seen
