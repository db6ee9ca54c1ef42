"""A release gets its keys and links. Nothing here reads a real row, but for the pattern of keys and stand-ins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from pettk.api import Bools, Column, InputError, Ints, Table
from pettk.api.cells import Parts
from pettk_plugins.databases.layout import JOINER, Link
from pettk_plugins.databases.ownership import climbed
from pettk_plugins.databases.plan import REFERENCES, Plan, filled
from pettk_plugins.databases.sources import Tables

_TRIES = 20
_WITHHELD = "withheld"


def linked_tables(
    plan: Plan, parts: Parts, source: Tables, release: Table, fake: Sequence[str], rng: Generator
) -> dict[str, Table]:
    """Each table that is not public, with its source's columns, in an order in which they can be loaded."""
    linker = _Linker(plan, parts, source, release, rng)
    private = [name for name in plan.layout.order if not plan.public(name)]
    asked = {name: parts.named(fake, plan.real.tables[name].raw) for name in private}
    for one in fake if tuple(fake) != ("all",) else ():
        if not any(parts.named([one], plan.real.tables[name].raw) for name in private):
            raise InputError(f"no table has the column {one!r} of --fake; write COLUMN or TABLE.COLUMN")
    return {name: linker.table(name, None if tuple(fake) == ("all",) else asked[name]) for name in private}


class _Linker:
    def __init__(self, plan: Plan, parts: Parts, source: Tables, release: Table, rng: Generator) -> None:
        self._plan, self._parts, self._source, self._rng = plan, parts, source, rng
        self._rows, self._parents = dict[str, Table](), dict[str, Ints]()
        self._cells: dict[str, dict[str, Any]] = {}
        """By table and column, the text of each key."""
        self._kept: dict[str, Bools] = {}
        self._add(plan.tree.subject, release)

    def _add(self, name: str, table: Table) -> None:
        self._rows[name] = replace(table, linked=(), people=None).with_target_column()
        for link in table.linked:
            if link.parents is not None:
                self._parents[link.name] = link.parents
            self._add(link.name, link.table)

    def _column(self, table: str, name: str) -> Any:
        rows = self._rows[table]
        return rows.values[:, rows.index(name)] if name in rows.names else None

    def table(self, name: str, fake: Sequence[str] | None) -> Table:
        plan, real = self._plan, self._plan.real.tables[name]
        shape, serials, unique = plan.layout.shapes[name], plan.serials(name), plan.unique(name)
        required = {*shape.required, *(shape.key or ())}
        rows = self._rows[name] = _filled_in(self._rows[name], required - plan.keys(name), self._rng)
        cells = self._cells[name] = {}
        self._kept[name] = kept = np.ones(len(rows), dtype=bool)
        aside = [one for one in real.raw.names if one not in (*rows.names, *plan.keys(name))]
        faked = [one for one in aside if fake is None or one in fake or one in required]
        for column in (*(one for one, within in serials.items() if not within), *faked):
            if self._source.holds_text(name, column) and (words := real.of((column,))[1]):
                sort = "id" if column in serials and (column in (shape.key or ()) or words[0].isdecimal()) else column
                made = self._parts.stand_ins(sort, plan.examples(name, column), words, len(rows), self._rng)
                cells[column] = self._rng.permutation(np.array(made, dtype=object))
        # The link to the row that it belongs to comes last, since it settles the columns that two links share.
        links = sorted(plan.layout.links(name), key=lambda link: (link.parent != name, link not in plan.drawn(name)))
        targets = {link: self._targets(link) for link in links if link.parent != name}
        for _ in range(_TRIES):
            self._fill(name, targets, serials)
            repeats = self._repeats(name, unique)
            free = [link for link in targets if link in plan.drawn(name) and self._is_free(link, unique)]
            if not (repeats.any() and free):
                break
            for link in free:
                targets[link][repeats] = self._anyone(link, int(repeats.sum()))
        kept &= ~repeats
        self._fill(name, {link: self._targets(link) for link in links if link.parent == name} | targets, serials)

        for column in (*aside, *plan.keys(name)):
            if column not in cells and (self._source.declared or column not in aside or not len(rows)):
                cells[column] = np.full(len(rows), None, dtype=object)
        for column, words in cells.items():
            rows = _with_column(rows, column, words)
        # Narrowed, since a frame or a file may list a column's categories, and the real list has the rare ones.
        return rows.select([one for one in real.raw.names if one in rows.names]).take(kept).narrowed()

    def _is_free(self, link: Link, unique: Sequence[Sequence[str]]) -> bool:
        bound = self._plan.within(link) is not None or self._plan.tree.edges.get(link.parent) == link
        return not bound and any({*link.columns} & {*names} for names in unique)

    def _fill(self, name: str, targets: dict[Link, Ints], serials: dict[str, tuple[str, ...]]) -> None:
        cells, done = self._cells[name], set[str]()
        for link, places in targets.items():
            for column, to in zip(link.columns, link.to, strict=True):
                words = np.append(self._words(link.parent, to), [None])[places]
                cells[column] = np.where(places < 0, cells[column], words) if column in done else words
            done |= {*link.columns}
        for column, within in serials.items():
            if within:
                frame = self._frame(name, within)[self._kept[name]]
                numbers = (frame.groupby(list(within), dropna=False).cumcount() + 1).reindex(
                    range(len(self._kept[name]))
                )
                cells[column] = numbers.fillna(0).astype(int).astype(str).to_numpy(object)

    def _words(self, name: str, column: str) -> Any:
        """A column that others link to, as text."""
        if self._plan.public(name):
            codes, words = self._plan.real.tables[name].of((column,))
            return np.array([*words, None], dtype=object)[codes]
        if column in self._cells[name]:
            return self._cells[name][column]
        return self._parts.frame(name, self._rows[name].select([column]), text=True)[column].to_numpy(object)

    def _frame(self, name: str, columns: Sequence[str]) -> pd.DataFrame:
        cells = {one: self._cells[name].get(one, self._column(name, one)) for one in columns}
        return pd.DataFrame(cells, index=range(len(self._kept[name])))

    def _repeats(self, name: str, unique: Sequence[Sequence[str]]) -> Bools:
        repeats = np.zeros(len(self._kept[name]), dtype=bool)
        for names in unique:
            frame = self._frame(name, names)[self._kept[name]]
            repeats[self._kept[name]] |= (frame.duplicated() & frame.notna().all(axis=1)).to_numpy()
        return repeats

    def _available(self, name: str) -> Ints:
        return np.arange(self._plan.real.size(name)) if self._plan.public(name) else np.flatnonzero(self._kept[name])

    def _anyone(self, link: Link, count: int) -> Ints:
        rows = self._available(link.parent)
        return self._rng.choice(rows, count) if len(rows) else np.full(count, -1)

    def _targets(self, link: Link) -> Ints:
        """For each row, the row that it links to, or -1. A row that needs one and finds none is not kept."""
        plan, name, kept = self._plan, link.table, self._kept[link.table]
        if link not in plan.drawn(name):
            kept &= self._kept[link.parent][self._parents[name]]
            return self._parents[name]
        flags, targets = self._column(name, filled(link)), np.full(len(kept), -1)
        if plan.public(link.parent):
            codes, keys = plan.real.tables[link.parent].of(link.to)
            row_of = dict(zip((keys[code] for code in codes[codes >= 0]), np.flatnonzero(codes >= 0), strict=True))
            listed = self._rows[name].columns[self._rows[name].index(link.label)].categories
            places = np.array([*(row_of[key] for key in listed), -1])
            targets = places[np.nan_to_num(self._column(name, link.label), nan=-1).astype(np.int64)]
            targets = targets if flags is None else np.where(flags == 1, targets, -1)
        elif plan.tree.edges.get(link.parent) == link:
            held = self._available(link.parent)
            targets[self._parents[link.parent][held]] = held
        rows = np.flatnonzero(kept & (targets < 0) & (True if flags is None else flags == 1))
        if (top := plan.within(link)) is not None or link.parent == name:
            targets[rows] = self._near(link, top, rows)
        else:
            targets[rows] = self._dealt(link, len(rows))
        if flags is None and link.parent == name:
            return np.where(targets < 0, np.arange(len(kept)), targets)
        if flags is None and (plan.layout.shapes[name].required & {*link.columns} or not self._source.declared):
            kept &= targets >= 0
        return targets

    def _near(self, link: Link, top: str | None, rows: Ints) -> Ints:
        """A row under the same row of `top`. Within one table it is an earlier row, so that no circle forms."""
        own, other = (
            climbed(self._parents, self._plan.tree.path(name), top, len(self._kept[name]))
            if top
            else np.zeros(len(self._kept[name]), dtype=np.int64)
            for name in (link.table, link.parent)
        )
        size, offered = len(other) + 1, self._available(link.parent)
        line = np.sort(other[offered] * size + offered)
        low = np.searchsorted(line, own[rows] * size)
        high = np.searchsorted(line, own[rows] * size + (rows if link.table == link.parent else size - 1))
        return np.where(high > low, np.append(line, 0)[self._rng.integers(low, np.maximum(high, low + 1))] % size, -1)

    def _dealt(self, link: Link, count: int) -> Ints:
        """Rows in proportion to their `REFERENCES`. A row that few share gets no more links than any has."""
        rng, rows = self._rng, self._available(link.parent)
        shares = None if self._plan.public(link.parent) else self._column(link.parent, REFERENCES)
        if shares is None or not (shares := np.nan_to_num(shares[rows]).astype(np.int64)).any():
            return self._anyone(link, count)
        if link.parent not in self._plan.tree:
            return rng.choice(rows, count, p=shares / shares.sum())
        spare = np.minimum(shares.max() - shares, 2)
        seats = np.concatenate([rng.permutation(np.repeat(rows, each)) for each in (shares, spare)])[:count]
        return rng.permutation(np.append(seats, self._anyone(link, count - len(seats))))


def _filled_in(table: Table, required: set[str], rng: Generator) -> Table:
    """A blank where none is allowed takes another released row's value."""
    values, columns = table.values.copy(), list(table.columns)
    for j, column in enumerate(table.columns):
        blank = np.isnan(values[:, j])
        if column.name in required and blank.any():
            values[blank, j] = _placeholder(column) if blank.all() else rng.choice(values[~blank, j], blank.sum())
            if blank.all() and not column.numeric:
                columns[j] = replace(column, categories=column.categories if column.declared else (_WITHHELD,))
    return replace(table, columns=tuple(columns), values=values)


def _placeholder(column: Column) -> float:
    """For a column with no value left. It owes nothing to the real rows, and 1 passes the commonest CHECKs."""
    return float(np.clip(1, *column.bounds)) if column.numeric and column.declared else float(column.numeric)


def _with_column(table: Table, name: str, words: Any) -> Table:
    codes, distinct = pd.factorize(words)
    texts = [str(word).replace(JOINER, " ") for word in distinct]
    if texts and all(
        text.isascii() and text.isdecimal() and len(text) < 16 and text == str(int(text)) for text in texts
    ):
        column, numbers = Column(name=name, kind="numeric", decimals=0), np.array(texts, dtype=np.float64)
    else:
        column, numbers = (
            Column(name=name, kind="categorical", categories=tuple(texts)),
            np.arange(len(texts), dtype=np.float64),
        )
    table = table.select([one for one in table.names if one != name])
    values = np.column_stack([table.values, np.append(numbers, np.nan)[codes]])
    return replace(table, columns=(*table.columns, replace(column, nullable=bool((codes < 0).any()))), values=values)
