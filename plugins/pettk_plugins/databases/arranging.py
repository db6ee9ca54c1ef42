"""Linked tables as one `Table`: the subject's rows, with the rest below them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from numpy.random import Generator

from pettk.api import Column, Floats, InputError, Ints, Linked, Table, counted, listed
from pettk.api.cells import Parts
from pettk_plugins.databases.copying import Copy
from pettk_plugins.databases.layout import Keys, find_layout, table_named
from pettk_plugins.databases.linking import linked_tables
from pettk_plugins.databases.ownership import Side, choose_subject, grow
from pettk_plugins.databases.plan import REFERENCES, Plan, filled
from pettk_plugins.databases.sources import Tables
from pettk_plugins.databases.targets import check_out

_NOTHING = Column(name="(no column)", kind="numeric", decimals=0)
"""For a subject that holds only keys and names. A PET needs a column."""
_SMALLEST_LOOKUP = 100
"""People. Nothing that is learnt from fewer hides them, and no round attacks a lookup table to show that."""


class Arrangement:
    def __init__(self, source: Tables, parts: Parts, holdout: Tables | None, *, guess: bool) -> None:
        self._source, self._parts, self.name, self.warnings = source, parts, source.name, list[str]()
        tables = {name: Keys(parts.read(source.source(name, parts.options), name)) for name in source.names}
        layout = find_layout(tables, source.declared, parts.schema.tables, parts.options.time)
        self.subject, sure = choose_subject(layout, parts.options.subject, guess=guess)
        real = Side.of(tables, layout.all_links)
        self._plan = plan = Plan(layout, grow(layout, real, self.subject), real)
        self._check(tables)
        sides = [real] if holdout is None else [real, self._side(holdout, "the held-out tables")]
        self._real: dict[str, Table] = {}
        top, rows = self._assemble(sides, self._load)
        shared = {name: self._shared(name) for name in plan.shared}
        self.table = replace(top, linked=(*top.linked, *(Linked(name, table, None) for name, table in shared.items())))
        self.members = rows < real.size(self.subject)
        self.row_numbers = rows - real.size(self.subject) * ~self.members
        self.tables = {name: self._described(name) for name in layout.order}
        if not sure:
            self.warnings.insert(
                0, f"{self.subject!r} was taken for the table of people; name the true one with --subject"
            )
        if plan.shared:
            self.warnings.append(
                f"the rows of {listed(plan.shared, 12)} belong to no one person in {self.subject!r}, so they are "
                "synthesized apart, links to them are dealt out at random, and the measured risk does not cover them; "
                "to copy a table that holds nothing personal, give it `public = true` in a --schema"
            )
        if small := [name for name, table in shared.items() if _too_small(table)]:
            self.warnings.append(
                f"the cells of {listed(small, 12)} are left blank: the rows may be those of fewer than "
                f"{_SMALLEST_LOOKUP} people, whom made-up rows would give away"
            )

    def _check(self, tables: dict[str, Keys]) -> None:
        options, parts = self._parts.options, self._parts
        if not self._plan.real.size(self.subject):
            raise InputError(f"the table of people, {self.subject!r}, has no rows; choose another --subject")
        for flag, asked in (("--drop", options.drop), ("--keep", options.keep)):
            for name in asked or ():
                if not any(parts.named([name], table.raw) for table in tables.values()):
                    raise InputError(f"no table has the column {name!r} of {flag}; write COLUMN or TABLE.COLUMN")

    def _side(self, source: Tables, role: str) -> Side:
        """Another source with the same people's tables. Its links to the other tables are not followed."""
        plan, parts, tables = self._plan, self._parts, dict(self._plan.real.tables)
        for name in (self.subject, *plan.tree.edges):
            own = table_named(name, source.names, f"among {role},")
            tables[name] = Keys(parts.read(source.source(own, parts.options), name))
        links = [link for link in plan.layout.all_links if link.table in plan.tree]
        side = Side.of(tables, [link for link in links if link.parent not in plan.shared])
        apart = {
            link: tables[link.table].of(link.columns)[0].clip(max=0) for link in links if link.parent in plan.shared
        }
        return Side(tables, {**side.targets, **apart})

    def _assemble(
        self, sides: Sequence[Side], load: Callable[[Sequence[Side], str, Ints, Ints], tuple[Table, Ints]]
    ) -> tuple[Table, Ints]:
        """The sides on top of each other, and which of the subject's rows are kept."""
        tree = self._plan.tree

        def build(name: str, rows: Ints, people: Ints) -> tuple[Table, Ints]:
            table, kept = load(sides, name, rows, people)
            rows, people, links = rows[kept], people[kept], []
            table = self._with_links(table, name, sides, rows)
            starts = np.cumsum([0, *(side.size(name) for side in sides)])
            place = np.full(starts[-1] + 1, -1)
            place[rows] = np.arange(len(rows))
            for below in (one for one in tree.edges if tree.above(one) == name):
                each = (tree.parents(side, below) for side in sides)
                parents = place[
                    np.concatenate([np.where(own < 0, -1, own + at) for own, at in zip(each, starts, strict=False)])
                ]
                held = np.flatnonzero(parents >= 0)
                if len(held) < len(parents) and load == self._load:
                    self.warnings.append(
                        f"{below}: {counted(len(parents) - len(held), 'row')} left out, as no row of {name!r} has them"
                    )
                links.append(Linked(below, build(below, held, people[parents[held]])[0], parents[held]))
            return replace(table, linked=tuple(links)), rows

        everyone = np.arange(sum(side.size(self.subject) for side in sides))
        return build(self.subject, everyone, everyone)

    def _load(self, sides: Sequence[Side], name: str, rows: Ints, people: Ints) -> tuple[Table, Ints]:
        raws, top = [side.tables[name].raw for side in sides], name == self.subject
        time = None if top else self._plan.layout.shapes[name].time
        self._real[name], kept = self._parts.load(raws, rows, self._plan.keys(name), people, time, subject=top)
        return self._real[name], kept

    def _shared(self, name: str) -> Table:
        """Rows that link to one row, such as a doctor's notes, count as one person's."""
        plan, rows = self._plan, np.arange(self._plan.real.size(name))
        links = [link for link in plan.layout.links(name) if link.parent != name and not plan.public(link.parent)]
        targets = plan.real.targets[max(links, key=lambda link: plan.real.size(link.parent))] if links else rows
        people = np.unique(np.where(targets < 0, -1 - rows, targets), return_inverse=True)[1]
        table = self._load([plan.real], name, rows, people)[0]
        table = replace(self._with_links(table, name, [plan.real], rows), people=people, time=None)
        # All that such a table holds is then rare, so it is blanked before any PET sees it.
        return replace(table, rare_below=max(table.rare_below, _SMALLEST_LOOKUP)) if _too_small(table) else table

    def _with_links(self, table: Table, name: str, sides: Sequence[Side], rows: Ints) -> Table:
        """With a column for each link to a public table, for each link that can be empty, and for `REFERENCES`."""
        plan, more = self._plan, list[tuple[Column, Floats]]()
        for link in plan.drawn(name):
            targets = np.concatenate([side.targets[link] for side in sides])[rows]
            if (plan.real.targets[link] < 0).any():
                more.append(
                    (Column(name=filled(link), kind="categorical", categories=("no", "yes")), (targets >= 0) * 1.0)
                )
            if plan.public(link.parent):
                codes, keys = plan.real.tables[link.parent].of(link.to)
                column = Column(name=link.label, kind="categorical", categories=tuple(keys), nullable=True)
                more.append((column, np.append(np.where(codes < 0, np.nan, codes), np.nan)[targets]))
        if links := plan.counted_links(name):
            counts = np.concatenate([self._references(side, name, links) for side in sides])[rows]
            more.append(
                (Column(name=REFERENCES, kind="numeric", decimals=0, bounds=(0, float(counts.max(initial=0)))), counts)
            )
        if name == self.subject and not (more or table.columns):
            more.append((_NOTHING, np.zeros(len(rows))))
        values = np.column_stack([table.values, *(cells for _, cells in more)])
        return replace(table, columns=(*table.columns, *(column for column, _ in more)), values=values)

    def _references(self, side: Side, name: str, links: Sequence[Any]) -> Floats:
        counts = np.zeros(side.size(name))
        for link in (link for link in links if link in side.targets):
            own = np.bincount(side.targets[link] + 1, minlength=len(counts) + 1)[1:]
            counts += np.maximum(own - (self._plan.tree.edges.get(name) == link), 0)
        return counts

    def _described(self, name: str) -> dict[str, Any]:
        plan, shape = self._plan, self._plan.layout.shapes[name]
        role = (
            "people"
            if name == self.subject
            else "owned"
            if name in plan.tree
            else "public"
            if shape.public
            else "shared"
        )
        columns = self._real[name].with_target_column().columns if name in self._real else ()
        return {
            "role": role,
            "under": plan.tree.above(name) if name in plan.tree.edges else None,
            "rows": plan.real.size(name),
            "key": list(shape.key or ()),
            "links": {link.label: link.parent for link in plan.layout.links(name)},
            "time": shape.time if role == "owned" else None,
            "columns": {column.name: "date" if column.date_format else column.kind for column in columns},
        }

    def schema(self) -> str:
        """What was declared or found. No table is public unless the user said so."""
        document = tomlkit.document().add("format", tomlkit.item(1)).add("subject", tomlkit.item(self.subject))
        tables = tomlkit.table(is_super_table=True)
        said = {table_named(name, self._source.names, ""): entry for name, entry in self._parts.schema.tables.items()}
        for name, about in self.tables.items():
            entry, links = tomlkit.table(), tomlkit.inline_table()
            links.update(about["links"])
            entry.update({"key": about["key"][0] if len(about["key"]) == 1 else about["key"], "links": links})
            entry.update(
                {key: value for key, value in (("time", about["time"]), ("public", about["role"] == "public")) if value}
            )
            if about["role"] == "shared":
                entry.add(
                    tomlkit.comment("public = true  # only if it holds nothing personal: it is then copied whole")
                )
            entry.update({key: value for key, value in said.get(name, {}).items() if key in ("rules", "columns")})
            tables.add(name, entry)
        return tomlkit.dumps(document.add("tables", tables))

    def released(self, release: Any) -> Table:
        def load(sides: Sequence[Side], name: str, rows: Ints, people: Ints) -> tuple[Table, Ints]:
            return self._parts.released(sides[0].tables[name].raw.take(rows), self._real[name]), np.arange(len(rows))

        return self._assemble([self._side(release.tables, "the released tables")], load)[0]

    def check_out(self, out: Any, overwrite: bool) -> Path | None:
        return check_out(out, self._source, overwrite)

    def copy(self, release: Table, fake: Sequence[str], rng: Generator) -> Copy:
        tables = linked_tables(self._plan, self._parts, self._source, release, fake, rng)
        return Copy(self._plan, self._parts, self._source, tables)


def _too_small(table: Table) -> bool:
    return len(np.unique(table.persons)) < _SMALLEST_LOOKUP
