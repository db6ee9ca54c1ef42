"""A synthesizer's rows in the table's own columns, with its rules kept. It reads no real row, and so costs no ε.

The columns are made one by one. A cell that conflicts with those before it changes places with another row's, which
leaves the column's distribution as it was. Only where no such row is found is it redrawn.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Column, Floats, Ints, Table
from pettk_kernels.histories import tied
from pettk_plugins.rules.cells import NamedColumns, last_digit
from pettk_plugins.rules.codings import Coding, Derived, filled, part
from pettk_plugins.rules.expressions import value_of
from pettk_plugins.rules.kinds import Hours, Implication, Order, RowRule, Steps, Weekdays, weekday
from pettk_plugins.rules.reparameterization import Plan

_REACHES = (0, 0, 0.02, 0.05, 0.15, 0, 0.4, *[1] * 9)
"""How far a row looks for another to swap with, as a share of the rows. At 0, it looks among the broken ones."""
_TRIALS = 256
"""Where few rows are broken, each tries several others at once, up to so many in all."""
_REDRAWS = 6


def restored(release: Table, plan: Plan, rng: Generator) -> Table:
    if not plan.rules and not plan.codings:
        return release
    drawn = NamedColumns.of(release.recoded(plan.drawn))
    columns = drawn.columns | {column.name: column for column in plan.columns}
    for group in plan.compositions:
        group.restore(NamedColumns(columns, drawn.values), rng)
    for scale in plan.scales:
        scale.restore(NamedColumns(columns, drawn.values), release.labels, rng)
    maker = _Maker(drawn, columns, plan, release, rng)
    maker.run()
    table = maker.shown.to_table(release, (_bounded(one, maker.shown.values[one.name]) for one in plan.columns))
    # Rules can contradict each other for a row. It then gives way to another row, unless it is part of a history.
    broken, rows = _count(maker.shown, plan.rules) > 0, np.arange(len(table))
    if not broken.all() and not release.has_histories:
        rows[broken] = rng.choice(rows[~broken], broken.sum())
    return replace(table.take(rows), rules=plan.rules)


def _bounded(column: Column, cells: Floats) -> Column:
    if column.declared or not column.numeric or np.isnan(cells).all():
        return column
    return replace(column, bounds=(float(np.nanmin(cells)), float(np.nanmax(cells))))


def _count(data: NamedColumns, rules: Sequence[RowRule]) -> Ints:
    """How many rules each row breaks."""
    counts = np.zeros(len(data), dtype=np.int64)
    for rule in rules:
        counts += rule.broken(data)
    return counts


class _Maker:
    def __init__(
        self, drawn: NamedColumns, columns: dict[str, Column], plan: Plan, release: Table, rng: Generator
    ) -> None:
        self.drawn, self.rules, self.labels, self.rng = drawn, plan.rules, release.labels, rng
        names = [*(column.name for column in plan.columns), *[release.target] * (release.task == "classification")]
        self.codings = {name: Coding(name) for name in names} | {coding.name: coding for coding in plan.codings}
        self.grids = {rule.name: rule for rule in reversed(plan.rules) if isinstance(rule, Steps)}
        self.shown, self.latent = NamedColumns(columns, {}), NamedColumns(columns, {})
        self.settled = {name for group in plan.compositions for name in group.names}
        self.first = {release.target, release.time, *self.settled, *tied(release)}
        # The column in hand: its parts and which of its cells are missing, the rules that it completes, and the
        # columns that are worked out as soon as it is made.
        self.name, self.parts, self.missing = "", list[Floats](), np.zeros(0, dtype=bool)
        self.active: list[RowRule] = []
        self.followers: list[Coding] = []
        self.ahead: list[Derived] = []
        self.needed: set[str] = set()

    def run(self) -> None:
        """A column comes as soon as its sources have; otherwise first the roles, then numbers, then by its rules."""
        mentions = Counter(name for rule in self.rules for name in rule.names)
        columns = self.shown.columns
        waiting = sorted(
            self.codings.values(),
            key=lambda one: (
                not isinstance(one, Derived),
                one.name not in self.first,
                not columns[one.name].numeric,
                -mentions[one.name],
            ),
        )
        while waiting:
            done = {*self.shown.values}
            coding = next(one for one in waiting if done.issuperset(one.sources))
            ready, self.followers = done | {coding.name}, []
            while more := [
                one for one in waiting if not one.parts and one.name not in ready and ready >= {*one.sources}
            ]:
                self.followers += more
                ready |= {one.name for one in more}
            self.active = [rule for rule in self.rules if ready >= {*rule.names} and not done >= {*rule.names}]
            # A column that is also drawn has its own turn, but only its sources can keep it within its limits.
            self.ahead = [
                one for one in waiting if isinstance(one, Derived) and one.name not in ready and ready >= {*one.sources}
            ]
            known = ready | {one.name for one in self.ahead}
            self.active += [
                rule
                for rule in self.rules
                if isinstance(rule, Order) and known >= {*rule.names} and not ready >= {*rule.names}
            ]
            self.make(coding)
            waiting = [one for one in waiting if one.name not in ready]

    def make(self, coding: Coding) -> None:
        self.name, rows = coding.name, np.arange(len(self.labels))
        parts, flag = [self.drawn.values[name] for name in coding.parts], part(coding.name, "missing")
        self.missing = self.drawn.values[flag] == 1 if flag in self.drawn.values else np.isnan(parts[0])
        self.parts = [filled(cells, self.rng) for cells in parts]
        used = [*(rule.names for rule in self.active), *(one.sources for one in (coding, *self.followers, *self.ahead))]
        self.needed = {name for names in used for name in names} & self.shown.values.keys()
        donors = rows.copy()
        broken: Ints = rows[:0]
        if self.active and coding.name not in self.settled:
            broken = self.redraw(donors, self.swap(donors))
        latent = self.decode(rows, donors)
        cells = np.where(self.missing[donors], np.nan, latent)
        for values in self.offers(cells, broken) if len(broken) and not isinstance(coding, Derived) else ():
            if (better := self.count(broken, values) < self.count(broken, cells[broken])).any():
                cells[broken[better]] = values[better]
                if not self.count(broken, cells[broken]).any():
                    break
        self.keep(coding.name, cells, np.where(np.isnan(cells), latent, cells))
        for follower in self.followers:
            cells = follower.decode([], self.shown, self.latent)
            self.keep(follower.name, cells, cells)

    def keep(self, name: str, cells: Floats, latent: Floats) -> None:
        """A formula can fail to give a value, as a ratio to 0 does, in a column that has no missing cell."""
        self.latent.values[name] = filled(latent, self.rng)
        whole = not self.shown.columns[name].nullable and type(self.codings[name]) is not Coding
        self.shown.values[name] = self.latent.values[name] if whole else cells

    def decode(self, rows: Ints, donors: Ints) -> Floats:
        """What these rows would hold with those rows' parts."""
        coding, column = self.codings[self.name], self.shown.columns[self.name]
        shown, latent = (data.take(rows, coding.sources) for data in (self.shown, self.latent))
        cells = coding.decode([cells[donors] for cells in self.parts], shown, latent)
        if isinstance(coding, Derived) or not column.numeric:
            return cells
        low, high = column.bounds if column.declared else (-math.inf, math.inf)
        if (grid := self.grids.get(self.name)) is None:
            return cells.clip(low, high)
        cells = grid.nearest(cells.clip(low, high))
        return (cells + grid.step * (cells < low) - grid.step * (cells > high)).clip(low, high)

    def count(self, rows: Ints, cells: Floats) -> Ints:
        """How many of the active rules these rows would break with these cells."""
        trial = self.shown.take(rows, self.needed)
        trial.values[self.name] = cells
        for follower in self.followers:
            trial.values[follower.name] = follower.decode([], trial, trial)
        trial.values |= {one.name: one.rule.derive(trial) for one in self.ahead}
        return _count(trial, self.active)

    def cost(self, rows: Ints, donors: Ints) -> Ints:
        return self.count(rows, np.where(self.missing[donors], np.nan, self.decode(rows, donors)))

    def swap(self, donors: Ints) -> Ints:
        """Rows exchange their `donors` where fewer rules are then broken. It gives each row's count of those.

        A row first tries those of its class whose number is near its own, so that little else changes.
        """
        size, rng = len(donors), self.rng
        costs = self.cost(np.arange(size), donors)
        if not costs.any():
            return costs
        near = self.parts[0] if self.shown.columns[self.name].numeric else rng.random(size)
        order = np.lexsort((rng.random(size), near, self.labels))
        place = np.argsort(order)
        for reach in _REACHES:
            if not len(broken := np.flatnonzero(costs)):
                break
            rows = rng.permutation(np.repeat(broken, max(_TRIALS // len(broken), 1)))
            if reach:
                moves = (rng.uniform(-reach, reach, len(rows)) * size).round().astype(np.int64)
                others = order[(place[rows] + moves) % size]
            else:
                rows = rows[np.argsort(self.labels[rows], kind="stable")]
                others = np.roll(rows, 1)
            after = self.cost(np.append(rows, others), donors[np.append(others, rows)]).reshape(2, -1)
            gains = np.flatnonzero(after.sum(axis=0) < costs[rows] + costs[others])
            gains = gains[_apart(rows[gains], others[gains], size, rng)]
            rows, others = rows[gains], others[gains]
            donors[rows], donors[others] = donors[others], donors[rows]
            costs[rows], costs[others] = after[:, gains]
        return costs

    def redraw(self, donors: Ints, costs: Ints) -> Ints:
        """It gives the rows that are still broken."""
        for _ in range(_REDRAWS):
            if not len(broken := np.flatnonzero(costs)):
                break
            rows = np.repeat(broken, max(_TRIALS // len(broken), 4))
            others = self.rng.integers(len(donors), size=len(rows))
            after = self.cost(rows, others)
            better = after < costs[rows]
            donors[rows[better]], costs[rows[better]] = others[better], after[better]
        return np.flatnonzero(costs)

    def offers(self, cells: Floats, rows: Ints) -> Iterator[Floats]:
        """Values that the rules themselves suggest, for rows that no other row's value fits."""
        column, rng = self.shown.columns[self.name], self.rng
        step = last_digit(column) or 1e-3
        for rule in self.active:
            if isinstance(rule, Weekdays):
                yield cells[rows] + rng.choice(rule.days, len(rows)) - weekday(cells[rows])
            elif isinstance(rule, Hours):
                yield np.floor(cells[rows]) + (rule.start + rng.random(len(rows)) * rule.length) % 24 / 24
            elif isinstance(rule, Order) and self.name in (rule.later, rule.earlier):
                other, sign = (rule.earlier, 1) if rule.later == self.name else (rule.later, -1)
                if self.needed >= {*rule.names} - {self.name}:
                    data = NamedColumns(self.shown.columns, self.shown.values | {self.name: cells})
                    yield self.shown.cells(self.name, value_of(other, data)[rows] + sign * step * rule.strict)
            elif isinstance(rule, Implication) and column.numeric:
                limits = [
                    float(value) for one in (rule.when, rule.then) if one.name == self.name for value in one.values
                ]
                yield from (np.full(len(rows), limit + shift) for limit in limits for shift in (0, step, -step))
        for value in [*rng.permutation(len(column.categories)).tolist(), *[math.nan] * column.nullable]:
            yield np.full(len(rows), float(value))


def _apart(rows: Ints, others: Ints, size: int, rng: Generator) -> Bools:
    """Some of these pairs, in which no row comes twice."""
    turns, first = rng.permutation(len(rows)), np.full(size, len(rows))
    np.minimum.at(first, np.append(rows, others), np.tile(turns, 2))
    return (first[rows] == turns) & (first[others] == turns)
