"""The three tables of an audit, under one schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pettk.base import UNKNOWN, Bools, Column, InputError, Ints, Table, listed
from pettk.base.table import ONE_CLASS
from pettk.data.formats.opening import read_source
from pettk.data.linked import Database, load_linked, several, single
from pettk.data.loading import Loaded, from_raw
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Raw, stacked
from pettk.data.reader import Feature, Reader, bin_codes, reader_of
from pettk.data.recognition import persons_of
from pettk.data.schema import Declaration, Schema, read_schema
from pettk.data.spelling.categories import codes_of


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditTables:
    table: Table
    """The training rows, then the held-out rows."""
    members: Bools
    row_numbers: Ints
    """Each row's 0-based number in its own source."""
    release: Table
    """With the same features, codes and classes as `table`. Where a model is audited, the training rows."""
    warnings: tuple[str, ...]
    name: str | None = None
    """Of the training file."""


def load_sides(train: Any, holdout: Any, options: TableOptions) -> tuple[AuditTables, Bools]:
    """The real rows alone, and which rows of the two sources they are: those with no label are left out."""
    first, second, loaded, members = _sides(train, holdout, read_schema(options))
    table, places = loaded.table, loaded.row_numbers
    tables = AuditTables(
        table=table,
        members=members,
        row_numbers=places - len(first) * ~members,
        release=table.take(members),
        warnings=loaded.summary.warnings,
        name=None if first.in_memory else first.name,
    )
    return tables, np.isin(np.arange(len(first) + len(second)), places)


def _sides(train: Any, holdout: Any, schema: Schema) -> tuple[Raw, Raw, Loaded, Bools]:
    first = _read(train, "the training rows", schema)
    second = _read(holdout, "the held-out rows", schema, first.names)
    # Each side may number its rows from 1, which makes no two of them one person's.
    loaded = from_raw(stacked(first, second), schema, exact=True, part=first)
    members = loaded.row_numbers < len(first)
    if members.all() or not members.any():
        raise InputError(f"no row of {(second if members.all() else first).name} has a label; check --target")
    return first, second, loaded, members


def load_audit(train: Any, holdout: Any, release: Any, options: TableOptions) -> AuditTables:
    """Each source is a path or a DataFrame. With no target, or none in the release, all rows are of one class."""
    if databases := [*filter(None, map(several, (train, holdout, release)))]:
        return _linked(databases, options)
    schema = read_schema(options)
    first, second, loaded, members = _sides(train, holdout, schema)
    published = _read(release, "the release", schema, first.names)
    real = loaded.table
    reader = reader_of(published, loaded.options)
    warnings = [*loaded.summary.warnings, *published.warnings]
    held = {name: found for name in (*first.names, *second.names) if (found := published.find(name))}
    for name, reason in loaded.summary.dropped.items():
        if (
            name in held
            and name != real.person
            and (reason != "empty" or any(published.cells(held[name]).as_words().words))
        ):
            warnings.append(f"the release has the column {name!r} ({reason}), which no attack reads; check it by eye")
    if extra := [repr(name) for name in published.names if name not in held.values()]:
        warnings.append(f"only the release has {listed(extra, 9)}; left out")
    if absent := [repr(name) for name in dict.fromkeys((*real.names, real.target)) if name and name not in held]:
        warnings.append(f"the release lacks {listed(absent, 9)}; left out of the real rows too")
    kept = [j for j, name in enumerate(real.names) if name in held]
    if not kept:
        raise InputError(f"{published.name} has none of the features of {first.name}; give them the same names")
    parts = [reader.released(real.columns[j], published.cells(held[real.names[j]])) for j in kept]
    real = replace(real, columns=tuple(real.columns[j] for j in kept), values=real.values[:, kept])
    labelled = real.target in held and real.task == "classification"
    label = _labels(loaded, published.cells(held[real.target]), reader) if labelled else None
    if label is not None and label.cells is None and not np.isnan(label.values).any():
        real, labels = replace(real, classes=label.column.categories), label.values.astype(np.int64)
    else:
        if label is not None:
            warnings.append(f"the release hides {real.target!r} in some rows, so it is audited as one more feature")
            parts.append(label)
            real = replace(real, columns=(*real.columns, label.column), values=np.c_[real.values, real.labels])
        target = real.target if real.target in held and not labelled else ""
        real = replace(real, labels=np.zeros_like(real.labels), classes=ONE_CLASS, target=target)
        labels = np.zeros(len(published), dtype=np.int64)
    real = _with_columns(real, parts)
    return AuditTables(
        table=real,
        members=members,
        row_numbers=loaded.row_numbers - len(first) * ~members,
        release=replace(
            real,
            values=np.column_stack([part.values for part in parts]),
            labels=labels,
            people=_people(published.cells(held[real.person])) if real.person in held else None,
            generalized={part.column.name: part.cells for part in parts if part.cells is not None},
        ),
        warnings=tuple(dict.fromkeys([*warnings, *reader.warnings])),
        name=None if first.in_memory else first.name,
    )


def _linked(databases: Sequence[Database], options: TableOptions) -> AuditTables:
    if len(databases) < 3:
        raise InputError("some of --train, --holdout and --release are linked tables; give all three in that way")
    loaded = load_linked(databases[0], options, databases[1])
    warnings = [*loaded.summary.warnings]
    if unread := [*map(repr, loaded.summary.dropped)]:
        warnings.append(f"no attack reads {listed(unread, 9)}; check those columns of the release by eye")
    return AuditTables(
        table=loaded.table,
        members=loaded.linked.members,
        row_numbers=loaded.row_numbers,
        release=loaded.linked.released(databases[2]),
        warnings=tuple(warnings),
        name=loaded.summary.name,
    )


def _people(cells: Cells) -> Ints:
    """A released row that names nobody is a person of its own."""
    people = persons_of(cells)
    return np.unique(np.where(people < 0, -1 - np.arange(len(people)), people), return_inverse=True)[1]


def _read(source: Any, role: str, schema: Schema, known: Sequence[str] = ()) -> Raw:
    raw = read_source(
        single(source, schema.options), schema.options, {**dict.fromkeys(known, Declaration()), **schema.columns}
    )
    return replace(raw, name=role) if raw.in_memory else raw


def _labels(loaded: Loaded, cells: Cells, reader: Reader) -> Feature:
    table = loaded.table
    column = Column(name=table.target, kind="categorical", categories=table.classes)
    if loaded.cuts is not None and (codes_of(cells.as_words().words, table.classes) == UNKNOWN).any():
        numbers = reader.released(Column(name=table.target, kind="numeric"), cells)
        return Feature(column, bin_codes(numbers.values, loaded.cuts))
    return reader.released(column, cells)


def _with_columns(real: Table, parts: list[Feature]) -> Table:
    """Under the release's columns, with only those roles whose columns are left."""
    columns = tuple(replace(part.column, nullable=part.column.nullable or _has_missing(part)) for part in parts)
    known = tuple(name for name in real.quasi_identifiers or () if name in real.names)
    if real.quasi_identifiers and not known:
        raise InputError("the release has none of the --quasi-identifiers; name others, or leave the flag out")
    sensitive = real.sensitive if real.sensitive in (*real.names, real.target) else None
    rules = tuple(rule for rule in real.rules if {*rule.names} <= {*real.names, real.target})
    return replace(real, columns=columns, quasi_identifiers=known or None, sensitive=sensitive, rules=rules)


def _has_missing(part: Feature) -> bool:
    return part.cells is None and bool(np.isnan(part.values).any())
