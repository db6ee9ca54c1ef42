"""Linked tables: what the core asks of the plugin that knows keys and databases, and what it does for that plugin."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from pettk.base import Bools, InputError, Ints, Table
from pettk.base.seeds import digest, fingerprint
from pettk.components.registry import registry
from pettk.data.formats.opening import read_source
from pettk.data.hashes import values_hash
from pettk.data.loading import Loaded, from_raw
from pettk.data.options import TableOptions
from pettk.data.quorum import MANY
from pettk.data.raw import Numbers, Raw, fold, stacked
from pettk.data.read_back import check_written
from pettk.data.reader import Style, reader_of
from pettk.data.schema import Schema, read_schema, table_schema
from pettk.data.summary import summary_of
from pettk.data.writing import to_frame, write_table

_PERSON = "(whose row)"
_OF_THE_SUBJECT = ("target", "task", "classes", "bins", "quasi_identifiers", "sensitive", "weight", "analyses")


class Copy(Protocol):
    """A release as tables with keys."""

    def frames(self) -> dict[str, Any]: ...

    def writing(self, out: Any, overwrite: bool) -> AbstractContextManager[str | None]:
        """Write all tables, and give their hash if they are files. They stand only if the block ends well."""


class Arrangement(Protocol):
    """A source's tables as one `Table`, whose rows are the people."""

    table: Table
    subject: str
    members: Bools
    """Which people come from the first source, and not from the held-out one."""
    row_numbers: Ints
    tables: dict[str, dict[str, Any]]
    """As `DataSummary.tables`."""
    warnings: list[str]
    name: str | None

    def schema(self) -> str: ...

    def released(self, release: "Database") -> Table:
        """Another tool's tables, with the columns and codes of `table`."""

    def check_out(self, out: Any, overwrite: bool) -> Path | None:
        """Raise `InputError` unless a copy can go there. It gives the folder or file, or None for a server."""

    def copy(self, release: Table, fake: Sequence[str], rng: Generator) -> Copy: ...


class Database(Protocol):
    names: Sequence[str]

    def source(self, name: str, options: TableOptions) -> Any:
        """One table, as a path or a DataFrame."""

    def arrange(self, parts: "Parts", holdout: "Database | None", *, guess: bool) -> Arrangement:
        """With `guess`, the subject is guessed where it is not clear."""


def database_at(data: Any) -> Database | None:
    return registry().first("pettk_database", source=data)


def single(data: Any, options: TableOptions) -> Any:
    """The data; or, of a database that has only one table, that table."""
    database = database_at(data)
    return database.source(database.names[0], options) if database and len(database.names) == 1 else data


def several(data: Any) -> Database | None:
    database = database_at(data)
    return database if database and len(database.names) > 1 else None


class Parts:
    """Reads and writes each of the linked tables as a single table is read and written."""

    def __init__(self, options: TableOptions) -> None:
        self.schema = read_schema(options)
        self.options = self.schema.options
        self.loaded: dict[str, Loaded] = {}
        if self.options.group is not None or self.schema.columns or self.schema.rules:
            raise InputError(
                "linked tables take no --group, and a schema lists their columns and rules under [tables.NAME]; "
                "name the table of people with --subject"
            )

    def read(self, source: Any, name: str) -> Raw:
        options = replace(self.options, target=None)
        if len(getattr(source, "index", "-")) == 0:
            names = [*map(str, source.columns)]
            return Raw(name=name, names=names, column=lambda _: Numbers(np.zeros(0)), lines=np.zeros(0))
        return replace(read_source(source, options, self._schema(name).columns), name=name)

    def _schema(self, name: str) -> Schema:
        entry = next((said for key, said in self.schema.tables.items() if fold(key) == fold(name)), {})
        return table_schema(name, entry, self.options)

    def named(self, asked: Sequence[str] | None, raw: Raw) -> tuple[str, ...]:
        """The columns of this table among `asked`, each of which is COLUMN or TABLE.COLUMN."""
        names = (raw.find(fold(one).removeprefix(f"{fold(raw.name)}.")) for one in asked or ())
        return tuple(filter(None, names))

    def load(
        self, raws: Sequence[Raw], rows: Ints, keys: Collection[str], people: Ints, time: str | None, *, subject: bool
    ) -> tuple[Table, Ints]:
        """These rows of the sources, one on top of the other, without `keys`; and which of the rows have a label."""
        if not len(rows):
            return Table(columns=(), values=np.zeros((0, 0))), rows
        whole = reduce(stacked, raws).take(rows)
        name, kept = whole.name, [j for j, one in enumerate(whole.names) if one not in keys]
        names = [*(whole.names[j] for j in kept), _PERSON]
        raw = replace(whole, names=names, column=lambda j: whole.column(kept[j]) if kept[j:] else Numbers(people * 1.0))
        given: dict[str, Any] = {key: self.named(getattr(self.options, key), raw) for key in ("drop", "keep")}
        given |= dict.fromkeys(() if subject else _OF_THE_SUBJECT)
        options = replace(self.options, **given, group=_PERSON, no_group=False, time=time, subject=None)
        said = self._schema(name)
        columns = {key: one for key, one in said.columns.items() if whole.find(key) not in keys}
        loaded = self.loaded[name] = from_raw(raw, Schema(options, columns, said.rules), exact=True, linked=True)
        return replace(loaded.table, people=None, person=None), loaded.row_numbers

    def released(self, raw: Raw, real: Table) -> Table:
        """Another tool's rows, with the columns and codes of `real`."""
        flat, reader = real.with_target_column(), reader_of(raw, self.options)
        parts = [reader.released(column, raw.cells(raw.require(column.name))) for column in flat.columns]
        values = np.array([part.values for part in parts]).reshape(len(parts), len(raw)).T
        rows = replace(flat.with_rows(values), columns=tuple(part.column for part in parts)).recoded(flat.columns)
        if real.task == "classification" and not (rows.values[:, -1] >= 0).all():
            raise InputError(f"the release's {raw.name} lacks a known {real.target!r} in some rows; leave out --target")
        return rows.from_target_column(real.target) if real.task == "classification" else rows

    def _style(self, name: str, table: Table) -> Style:
        return replace(self.loaded[name].style if name in self.loaded else Style(), order=table.names)

    def frame(self, name: str, table: Table, *, text: bool = False) -> Any:
        return to_frame(table, self._style(name, table), text=text)

    def write(self, name: str, table: Table, path: Path) -> None:
        """In the format that the suffix names, and read back."""
        write_table(table, style := self._style(name, table), path)
        if len(table):
            check_written(path, table, style)

    def stand_ins(
        self, name: str, examples: Sequence[str], real: Sequence[str], count: int, rng: Generator
    ) -> Sequence[str]:
        """`examples` has one cell for each person, and `real` every value."""
        fewest = max(self.options.rare_below, MANY)
        given = {"name": name, "examples": examples, "real": {*real}, "count": count, "fewest": fewest}
        return registry().ask("pettk_stand_ins", **given, rng=rng)


def load_linked(
    database: Database, options: TableOptions, holdout: Database | None = None, *, guess: bool = False
) -> Loaded:
    parts = Parts(options)
    found = database.arrange(parts, holdout, guess=guess)
    top, each = parts.loaded[found.subject], parts.loaded.items()
    dropped = {f"{name}.{key}": why for name, one in each for key, why in one.summary.dropped.items() if key != _PERSON}
    warnings = [*found.warnings, *(f"{name}: {warning}" for name, one in each for warning in one.summary.warnings)]
    return replace(
        top,
        table=found.table,
        summary=replace(summary_of(found.table, dropped, found.name, warnings), tables=found.tables),
        row_numbers=found.row_numbers,
        options=replace(parts.options, subject=found.subject),
        key=digest([one.key for _, one in each], found.tables, _hashes(found.table)),
        cells_sha256=digest(sorted(one.cells_sha256 for _, one in each)),
        most_rows=None,
        raw=None,
        linked=found,
    )


def _hashes(table: Table) -> list[Mapping[str, Any] | str]:
    below = (
        {link.name: (_hashes(link.table), link.parents is None or values_hash(link.parents * 1.0))}
        for link in table.linked
    )
    return [fingerprint(table), *below]
