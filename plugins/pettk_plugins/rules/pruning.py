"""Which rules add anything to the others: those that rows still break which keep the others and are else random."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from pettk.api import Bools
from pettk_plugins.rules.cells import NamedColumns
from pettk_plugins.rules.kinds import Near, Ranges, RowRule
from pettk_plugins.rules.reparameterization import parts_of
from pettk_plugins.rules.support import SUPPORT, can_make

_FEWEST_ROWS = 4000
_MOST_ROUTES = 40


def independent(data: NamedColumns, rules: Sequence[RowRule]) -> NamedColumns:
    """Rows whose cells are drawn apart from each other, but for the columns that listed rules make from others."""
    rng, size = np.random.default_rng(0), max(len(data), _FEWEST_ROWS)
    drawn = {name: cells[rng.integers(len(cells), size=size)] for name, cells in data.values.items()}
    made = NamedColumns(data.columns, drawn)
    makers: dict[str, RowRule] = {}
    sources: dict[str, tuple[str, ...]] = {}
    for rule in rules:
        if parts_of(rule, data):
            rows = rng.integers(len(data), size=size)
            drawn |= {name: data.values[name][rows] for name in rule.names}
        elif rule.dependent and not rule.doubt and can_make(rule.dependent, rule.names[:-1], sources):
            makers[rule.dependent], sources[rule.dependent] = rule, rule.names[:-1]
    for name in (name for name in TopologicalSorter(sources).static_order() if name in makers):
        rule = makers[name]
        if isinstance(rule, Ranges):
            order = np.argsort(data.values[rule.by])
            first, last = (data.values[rule.by][order].searchsorted(drawn[rule.by], side) for side in ("left", "right"))
            places = first + (rng.random(size) * (last - first)).astype(np.int64)
            cells = data.values[name][order[places.clip(max=len(order) - 1)]]
        elif isinstance(rule, Near):
            cells = rule.plus(rng.choice(rule.left_over(data), size), made)
        else:
            cells = rule.derive(made)
            if np.array_equal(np.isnan(rule.derive(data)), np.isnan(data.values[name])):
                drawn[name] = cells
        drawn[name] = np.where(np.isnan(cells + drawn[name]), drawn[name], cells)
    return made


def not_implied(
    rules: Sequence[RowRule], given: Sequence[RowRule], chance: NamedColumns, weight: float
) -> list[RowRule]:
    """From the weakest rule on, leave out each that follows from those on its two columns and on any third."""
    given = [rule for rule in given if not rule.dependent and len(rule.names) == 2]
    everyone = [*given, *rules]
    broken = [rule.broken(chance) for rule in everyone]
    counts = [np.count_nonzero(rows) for rows in broken]
    kept = {k for k in range(len(everyone)) if k < len(given) or counts[k] * weight >= SUPPORT / 2}
    on: dict[frozenset[str], list[int]] = defaultdict(list)
    neighbours: dict[str, set[str]] = defaultdict(set)
    for k in sorted(kept):
        on[frozenset(everyone[k].names)].append(k)
        for name in everyone[k].names:
            neighbours[name] |= {*everyone[k].names}

    def implied(k: int, pairs: Sequence[frozenset[str]]) -> bool:
        others = [i for pair in pairs for i in on[pair] if i != k and i in kept]
        others = [i for i in others if everyone[i].doubt <= everyone[k].doubt]
        keeping: Bools = ~np.logical_or.reduce([np.zeros(len(chance), dtype=bool), *(broken[i] for i in others)])
        expected = counts[k] * keeping.mean()
        return bool(expected >= 5 and np.count_nonzero(broken[k] & keeping) <= 0.05 * expected)

    for k in sorted(kept - {*range(len(given))}, key=lambda k: (-everyone[k].doubt, counts[k])):
        first, last = everyone[k].names[0], everyone[k].names[-1]
        thirds = sorted(neighbours[first] | neighbours[last])[:_MOST_ROUTES]
        routes = ({frozenset(pair) for pair in ((first, last), (first, third), (third, last))} for third in thirds)
        if any(implied(k, list(route)) for route in routes):
            kept.remove(k)
    return [everyone[k] for k in sorted(kept) if k >= len(given)]
