"""Synthetic people with their rows: a person first, then for each table below how many rows, then each row in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pettk.api import Column, Floats, Ints, Linked, Table
from pettk_kernels.histories import Level, levels, person_of
from pettk_plugins.synthesis.conditional import FLAG, NUMBER, WHOLE, Feature, Known, Learner, taken
from pettk_plugins.synthesis.history_column import LEFT, PHASE, Domain, HistoryColumn, final_values
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights
from pettk_plugins.synthesis.synthesizer import as_table

_MOST_ROWS = 250_000
"""The most rows of one table that the trees learn from."""
_LOOKUP_PEOPLE = 3000
"""No round attacks a lookup table. At a smoothing of this number over its people, its risk is about 0.1."""


def synthetic_people(train: Table, rows: int | None, weighting: PersonWeights, learner: Learner) -> Table:
    """`rows` counts those of `train` itself. By default there are as many people as it has."""
    found = levels(train)
    weights = np.zeros(len(found[0]))
    weights[person_of(train)] = weighting.weights
    everyone = PersonWeights(np.arange(len(weights)), weights, weighting.smoothing)
    if train.linked:
        return _Maker(found, everyone, learner).linked(train, rows or len(train))
    # What is constant for a person is drawn once, before the number of their rows.
    top, long = found
    constant = [name for name, fixed in zip(long.table.names, long.constant, strict=True) if fixed]
    varying = [name for name in long.table.names if name not in constant]
    top = replace(top, table=long.table.select(constant).take(long.positions == 0))
    maker = _Maker([top, replace(long, table=long.table.select(varying))], everyone, learner)
    own, ((_, below, people, _),) = maker.make(int(1.3 * rows * len(top) / len(train)) + 30 if rows else len(top))
    columns = dict(zip((*constant, *varying), np.column_stack([own[people], below]).T, strict=True))
    made = _as_rows(train, np.column_stack([columns[name] for name in long.table.names]))
    return replace(made, people=people).take(np.arange(min(rows or len(made), len(made))))


def _as_rows(like: Table, values: Floats) -> Table:
    """From values in which a classification's target is the last column."""
    if like.task != "classification":
        return as_table(like, values, np.zeros(len(values), dtype=np.int64))
    labels = np.nan_to_num(values[:, -1], nan=int(np.bincount(like.labels).argmax()))
    return as_table(like, values[:, :-1], labels.astype(np.int64))


class _Past:
    """What each history has held so far."""

    def __init__(self, domains: Sequence[Domain], time: str | None, histories: int) -> None:
        self._domains, self._time = domains, time
        self._first, self._previous = np.full((2, len(domains), histories), np.nan)
        self._missed, self._total, self._count = np.zeros((3, len(domains), histories))
        self._gap, self._begun = np.full(histories, np.nan), False

    def add(self, histories: Ints, values: Floats) -> None:
        for j, (domain, cells) in enumerate(zip(self._domains, values.T, strict=True)):
            missing, before = np.isnan(cells), self._previous[j, histories]
            if domain.column.name == self._time:
                self._gap[histories] = cells - before
            if not self._begun:
                self._first[j, histories] = cells
            self._previous[j, histories] = np.where(missing & domain.column.numeric, before, cells)
            self._missed[j, histories] = missing
            self._total[j, histories] += np.nan_to_num(cells)
            self._count[j, histories] += ~missing
        self._begun = True

    def known(self, histories: Ints) -> Known:
        known: Known = {("place", "gap before"): Feature(NUMBER, self._gap[histories])}
        for j, domain in enumerate(self._domains):
            column, count = domain.column, self._count[j, histories]
            known["previous", column.name] = Feature(column, self._previous[j, histories])
            known["first", column.name] = Feature(column, self._first[j, histories])
            if domain.gaps and column.numeric:
                known["missed", column.name] = Feature(FLAG, self._missed[j, histories])
            if len(column.categories) <= 2 and column.name != self._time:
                mean = self._total[j, histories] / np.where(count > 0, count, np.nan)
                known["mean", column.name] = Feature(NUMBER, mean)
        return known


def _place(positions: Ints, sizes: Ints) -> Known:
    left = sizes - positions - 1.0
    return {
        ("place", "position"): Feature(WHOLE, positions * 1.0),
        ("place", "rows"): Feature(WHOLE, sizes * 1.0),
        ("place", "last"): Feature(FLAG, (left == 0) * 1.0),
        LEFT: Feature(WHOLE, left),
    }


@dataclass(frozen=True, eq=False)
class _RowModel:
    """The columns of a row, each given those before it."""

    columns: dict[int, HistoryColumn]
    time: str | None

    @classmethod
    def fit(
        cls, domains: Sequence[Domain], rows: Table, known: Known, who: PersonWeights, learner: Learner
    ) -> "_RowModel":
        known, columns = dict(known), {}
        for j in sorted(range(len(domains)), key=lambda j: rows.names[j] != rows.time):
            cells = rows.values[:, j].astype(np.float64)
            columns[j] = HistoryColumn.fit(domains[j], cells, known, rows.time, who, learner)
            _note(known, domains[j].column, cells, rows.time)
        return cls(columns, rows.time)

    def draw(self, known: Known, count: int, learner: Learner, gap: float = 0.0) -> tuple[Floats, Ints]:
        """The rows, and those among them for which there was time."""
        known, values, over = dict(known), np.empty((count, len(self.columns))), np.zeros(count, dtype=bool)
        for j, model in self.columns.items():
            values[:, j], late = model.draw(known, count, learner.rng, gap)
            over |= late
            _note(known, model.domain.column, values[:, j], self.time)
        return values, np.flatnonzero(~over)


def _note(known: Known, column: Column, cells: Floats, time: str | None) -> None:
    known["now", column.name] = Feature(column, cells)
    if column.name == time and ("previous", time) in known:
        known["place", "gap"] = Feature(NUMBER, cells - known["previous", time].values)


_Made = tuple[int, Floats, Ints, list["_Made"]]
"""A level's place, its rows, their parents, and the same for the levels below it."""


class _Maker:
    """Learns each level from the real rows and draws it at once, so what it knows of both goes side by side."""

    def __init__(self, found: Sequence[Level], everyone: PersonWeights, learner: Learner) -> None:
        self._levels, self._everyone, self._learner, self._rng = found, everyone, learner, learner.rng

    def linked(self, train: Table, people: int) -> Table:
        def joined(like: Table, values: Floats, below: list[_Made]) -> Table:
            made, links = iter(below), []
            for link in like.linked:
                if link.parents is None:
                    links.append(replace(link, table=self._shared(link.table)))
                else:
                    _, rows, parents, lower = next(made)
                    links.append(Linked(link.name, joined(link.table, rows, lower), parents))
            return replace(_as_rows(like, values), linked=tuple(links))

        return joined(train, *self.make(people))

    def _shared(self, table: Table) -> Table:
        """A table that is nobody's is drawn by itself, row by row."""
        people = len(np.unique(table.persons))
        if people < max(FEW, table.rare_below):
            return table.with_rows(np.full(table.values.shape, np.nan))
        who = PersonWeights.of(table, max(self._everyone.smoothing, _LOOKUP_PEOPLE / people), self._rng)
        return _as_rows(table, self._alone(table, who, len(table)))

    def _alone(self, table: Table, who: PersonWeights, count: int) -> Floats:
        model = _RowModel.fit(self._domains(table, who), table, {}, who, self._learner)
        return model.draw({}, count, self._learner)[0]

    def _domains(self, table: Table, who: PersonWeights) -> list[Domain]:
        pairs = zip(table.columns, table.values.astype(np.float64).T, strict=True)
        return [Domain.fit(column, cells, who, self._learner) for column, cells in pairs]

    def make(self, people: int) -> tuple[Floats, list[_Made]]:
        top = self._levels[0]
        values = self._alone(top.table, self._everyone, people)
        return values, self._below(0, _own(top, top.table.values), _own(top, values), people)

    def _below(self, above: int, real: Known, made: Known, count: int) -> list[_Made]:
        """The levels under one. What each of them holds is added to `real` and `made`, for the next to follow."""
        found: list[_Made] = []
        for at, level in enumerate(self._levels):
            if level.above != above:
                continue
            sizes, longest = self._sizes(level)
            model = self._learner.fit(WHOLE, sizes * 1.0, real, self._weights(self._levels[above]))
            drawn = np.nan_to_num(model.draw(made, np.arange(count), self._rng), nan=sizes.min())
            values, parents = self._rows(level, longest, real, made, drawn.clip(0, longest).astype(np.int64))
            sides = (real, level.table.values, level.parents, len(sizes)), (made, values, parents, count)
            own = [_own(level, rows) for _, rows, _, _ in sides]
            lower: list[_Made] = []
            if any(other.above == at for other in self._levels):
                inner = [taken(known, of) | mine for (known, _, of, _), mine in zip(sides, own, strict=True)]
                lower = self._below(at, inner[0], inner[1], len(parents))
                own = [{key: one for key, one in known.items() if key not in real} for known in inner]
            for (known, _, of, size), mine in zip(sides, own, strict=True):
                known |= _summary(level.name, mine, of, size)
            found.append((at, values, parents, lower))
        return found

    def _sizes(self, level: Level) -> tuple[Ints, int]:
        """Each parent's number of rows, and the most. The few longest histories count as the next longest do."""
        upper = self._levels[level.above]
        sizes, longest = np.bincount(level.parents, minlength=len(upper)), np.zeros(len(self._everyone), dtype=np.int64)
        np.maximum.at(longest, upper.owners, sizes)
        usual = np.sort(longest)[::-1][FEW - 1 : 2 * FEW]
        return np.where(sizes > usual[0], self._rng.choice(usual, len(sizes)), sizes), int(usual[0])

    def _weights(self, level: Level) -> PersonWeights:
        """However many rows a person has, they weigh no more than those of the fifth longest history."""
        held = np.bincount(level.owners, minlength=len(self._everyone))
        say = np.minimum(1, max(np.sort(held)[-FEW], 1) / np.maximum(held, 1)) * self._everyone.weights
        return PersonWeights(level.owners, say[level.owners], self._everyone.smoothing)

    def _rows(self, level: Level, longest: int, real: Known, made: Known, sizes: Ints) -> tuple[Floats, Ints]:
        table, rng, who = level.table, self._rng, self._weights(level)
        if not sizes.any() or not table.columns:
            return np.zeros((sizes.sum(), len(table.columns))), np.repeat(np.arange(len(sizes)), sizes)
        sample = np.sort(rng.permutation(len(level))[:_MOST_ROWS])
        domains = self._domains(table.take(sample), who.take(sample))
        first, later = self._models(level, longest, domains, real, who)
        left = np.bincount(level.parents)[level.parents] - level.positions - 1.0
        final = [final_values(cells[sample], left[sample], who.take(sample)) for cells in table.values.T]
        gap = max((one.shortest_gap for one in (later or first).columns.values() if one.is_time), default=0.0)

        past, active = _Past(domains, table.time, len(sizes)), np.flatnonzero(sizes)
        made, rows, parents = {**made, PHASE: Feature(NUMBER, rng.uniform(-0.499, 0.499, len(sizes)))}, [], []
        for position in range(int(sizes.max())):
            if not len(active) or (model := later if position else first) is None:
                break
            known = taken(made, active) | _place(np.full(len(active), position), sizes[active])
            values, kept = model.draw(known | (past.known(active) if position else {}), len(active), self._learner, gap)
            values, active = values[kept], active[kept]
            past.add(active, values)
            rows.append(values)
            parents.append(active)
            ended = np.any([np.isin(cells, ends) for cells, ends in zip(values.T, final, strict=True)], axis=0)
            active = active[(sizes[active] > position + 1) & ~ended]
        order = np.argsort(whose := np.concatenate(parents), kind="stable")
        return np.concatenate(rows)[order], whose[order]

    def _models(
        self, level: Level, longest: int, domains: Sequence[Domain], real: Known, who: PersonWeights
    ) -> tuple[_RowModel, _RowModel | None]:
        """Of a history's first row, and of a later one."""
        table, positions, sizes = level.table, level.positions, np.bincount(level.parents)

        def fit(rows: Ints, more: Known) -> _RowModel:
            known = taken(real, level.parents[rows]) | _place(positions[rows], sizes[level.parents[rows]]) | more
            return _RowModel.fit(domains, table.take(rows), known, who.take(rows), self._learner)

        first = fit(self._rng.permutation(np.flatnonzero(positions == 0))[:_MOST_ROWS], {})
        chosen = np.zeros(len(level), dtype=bool)
        chosen[self._rng.permutation(level.later[positions[level.later] < longest])[:_MOST_ROWS]] = True
        if len(who.take(chosen)) < FEW:
            return first, None
        past, seen, parts = _Past(domains, table.time, len(sizes)), [], []
        for rows in np.split(np.argsort(positions, kind="stable"), np.bincount(positions).cumsum())[:longest]:
            seen.append(rows[chosen[rows]])
            parts.append(past.known(level.parents[seen[-1]]))
            past.add(level.parents[rows], table.values[rows])
        history = {
            key: Feature(column, np.concatenate([part[key].values for part in parts]))
            for key, (column, _) in parts[0].items()
        }
        return first, fit(np.concatenate(seen), history)


def _own(level: Level, values: Floats) -> Known:
    pairs = zip(level.table.columns, values.astype(np.float64).T, strict=True)
    return {("above", f"{level.name}\n{column.name}"): Feature(column, cells) for column, cells in pairs}


def _summary(name: str, rows: Known, parents: Ints, count: int) -> Known:
    """For each parent, how many rows it has, the means of their numbers and the last of their categories."""
    known: Known = {("summary", name): Feature(WHOLE, np.bincount(parents, minlength=count) * 1.0)}
    for (_, key), (column, cells) in rows.items():
        values = np.full(count, np.nan)
        if column.numeric:
            held = np.bincount(parents, ~np.isnan(cells), count)
            np.divide(np.bincount(parents, np.nan_to_num(cells), count), held, out=values, where=held > 0)
        else:
            values[parents] = cells
        known["summary", key] = Feature(column, values)
    return known
