"""A source to a Table, in one pass: its cells, whose they are, the target, each column's kind, and the roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pettk.base import Floats, InputError, Ints, Table
from pettk.base.format import Description
from pettk.base.seeds import digest, fingerprint
from pettk.base.table import ONE_CLASS
from pettk.data.formats.opening import read_source
from pettk.data.hashes import cells_hash, values_hash
from pettk.data.options import TableOptions
from pettk.data.raw import Numbers, Raw, clean, counted, fold
from pettk.data.reader import Feature, Style, Target, reader_of
from pettk.data.ready import as_declared, without
from pettk.data.recognition import person_columns, persons_of, recognizers
from pettk.data.rules import with_rules
from pettk.data.schema import SET_ASIDE, Declaration, Schema, read_schema
from pettk.data.summary import GROUP, DataSummary, summary_of
from pettk.data.undeclared import undeclared
from pettk.data.weights import with_weight

WIDE = 100
"""From this many features, values are float32."""
_FOUND_PERSON = (
    "That some people have several rows was read from the rows, and is taken as public. Declare `group` to lift this."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Loaded:
    table: Table
    summary: DataSummary
    row_numbers: Ints
    """Each kept row's 0-based number among the source's rows of data."""
    options: TableOptions = field(default_factory=TableOptions)
    """With what the schema adds, and with columns named as the source names them."""
    declared: Mapping[str, Declaration] = field(default_factory=dict)
    style: Style = field(default_factory=Style)
    cuts: tuple[float, ...] | None = None
    """Where a numeric target was cut into classes."""
    caveats: tuple[str, ...] = ()
    """What the rows decided, for a DP guarantee."""
    key: str = ""
    """Equal exactly when the same table was read in the same way, whatever the file's name, encoding or limits."""
    cells_sha256: str = ""
    """Of the source's cells before any option applies, whatever the names and the order of its rows and columns."""
    most_rows: int | None = None
    """The most rows that one person has in the source, with a label or not."""
    beside: Sequence[Feature] = ()
    """Columns that are left out on request but were asked for, each with a value for every row of the source."""
    raw: Raw | None = None
    """The source's cells, if it was read `exact`."""
    linked: Any = None
    """Of linked tables, their `Arrangement`."""

    def check_people(self) -> None:
        """Raise `InputError` if it is unclear whose the rows are. Nothing may be handed over until it is known."""
        if self.summary.person_candidates:
            raise InputError(_ask_for_group(self.summary.person_candidates))

    def with_beside(self) -> Table:
        """The table with the columns of `beside` at its end."""
        if not self.beside:
            return self.table
        values = np.column_stack([self.table.values, *(one.values[self.row_numbers] for one in self.beside)])
        return replace(self.table, columns=(*self.table.columns, *(one.column for one in self.beside)), values=values)

    def public_style(self) -> Style:
        """For a DP release: no unit, decimal mark, zone or label that only the cells of a declared column gave."""
        public = {name for name, said in self.declared.items() if said.public and said.unit is None}
        affixes = {name: unit for name, unit in self.style.affixes.items() if name not in public}
        mark = self.style.mark if self.style.delimiter or not self.table.declared else self.options.decimal or "."
        descriptions = dict(self.style.descriptions)
        for name in descriptions.keys() & {name for name, said in self.declared.items() if said.public}:
            said, declared = Description() if self.style.delimiter else descriptions[name], self.declared[name]
            descriptions[name] = replace(
                said, unit=declared.unit and "#".join(declared.unit), public=declared.categories or ()
            )
        return replace(self.style, affixes=affixes, mark=mark, descriptions=descriptions)


def load_table(
    source: Any, options: TableOptions, *, varied_target: bool = True, exact: bool = False, beside: Sequence[str] = ()
) -> Loaded:
    """Read a path, a DataFrame or a ready Table.

    `exact` keeps even a wide table in float64. A column in `beside` is read even if it is left out on request.
    """
    schema = read_schema(options)
    if schema.options.subject or schema.tables:
        raise InputError("--subject and [tables] are for linked tables, and this is one; name its people with --group")
    try:
        if isinstance(source, Table):
            loaded = _from_table(source, schema, beside)
        else:
            loaded = from_raw(read_source(source, schema.options, schema.columns), schema, exact=exact, beside=beside)
    except MemoryError:
        raise InputError("the table does not fit in this machine's memory; take a sample of its rows") from None
    if varied_target:
        _check_target(loaded.table)
    warnings = (warning for one in recognizers() for warning in one.warnings(loaded.table))
    return replace(loaded, summary=replace(loaded.summary, warnings=(*loaded.summary.warnings, *warnings)))


def from_raw(
    raw: Raw,
    schema: Schema,
    *,
    exact: bool = False,
    beside: Sequence[str] = (),
    part: Raw | None = None,
    linked: bool = False,
) -> Loaded:
    """With `part`, only those of the rows are asked which column says whose row it is.

    One of several `linked` tables needs no column to learn from.
    """
    options, warnings = _resolved(schema.options, raw), list(raw.warnings)
    declared = {raw.require(name): declaration for name, declaration in schema.columns.items()}
    if options.classes is not None and options.target is not None:
        nullable, classes = declared.get(options.target, Declaration()).nullable, tuple(map(clean, options.classes))
        declared[options.target] = Declaration(kind="categorical", categories=classes, nullable=nullable)
    keep = {*(options.keep or ()), *(options.quasi_identifiers or ()), options.sensitive, options.weight, options.time}
    stated = {*keep, options.target, *(name for name, said in declared.items() if said.kind not in (None, *SET_ASIDE))}
    candidates: dict[str, bool] = {}
    if options.group is None and not options.no_group:
        candidates, raw = person_columns(raw) if part is None else (person_columns(part)[0], raw)
        if list(candidates.values()) == [True] and stated.isdisjoint(candidates):
            options = replace(options, group=candidates.popitem()[0])
    everyone = None if options.group is None else persons_of(raw.cells(options.group))
    if everyone is not None and schema.options.group is None:
        warnings.append(
            f"column {options.group!r} says whose row it is, so risk, k and ε are for each of its "
            f"{everyone.max() + 1:,} people; if that is wrong, give --group with another column, or --no-group"
        )
    elif candidates:
        warnings.append(f"the figures are for rows, and protect will stop: {_ask_for_group([*candidates])}")
    target = _target(raw, options, everyone, declared, warnings)
    rows, people = _with_person(np.flatnonzero(~np.isnan(target.codes)), everyone, options, warnings)

    reader = reader_of(raw.take(rows), options, people)
    features, dropped, extra, source_hashes, read_hashes = [], {}, [], [], {}
    asked, compact = set(map(raw.find, beside)), not exact and len(raw.names) > WIDE

    # A column that is set aside keeps its type and its title, for what may stand in for it.
    described = {name: replace(said, codes={}, labels={}, missing=()) for name, said in raw.descriptions.items()}
    described |= {options.target: target.description} if options.target else {}

    def add(feature: Feature) -> None:
        described[feature.column.name] = feature.description
        read_hashes[feature.column.name] = digest(feature.column, values_hash(feature.values))
        features.append(_compacted(feature) if compact else feature)

    for j, name in enumerate(raw.names):
        cells, said = raw.column(j), declared.get(name, Declaration())
        source_hashes.append(cells_hash(cells))
        if name == options.target:
            continue
        found: Feature | str | None = _set_aside(name, said, options)
        said = Declaration() if said.kind in SET_ASIDE else said
        if name in asked and found == SET_ASIDE["ignore"]:
            extra.append(reader_of(raw, options).feature(name, cells, said, keep=True))
        cells = cells if len(rows) == len(raw) else cells.take(rows)
        if isinstance(found := found or reader.feature(name, cells, said, name in keep), str):
            dropped[name] = found
        else:
            add(found)
    if target.numbers:
        add(replace(target.numbers, values=target.numbers.values[rows]))
    written = {feature.column.name: (feature.mark, feature.affixes) for feature in features}
    table = Table(
        columns=tuple(feature.column for feature in features),
        values=_side_by_side(features, len(rows)),
        labels=target.codes[rows].astype(np.int64),
        classes=target.classes,
        target=options.target or "",
        people=people,
        person=options.group,
        classes_declared=target.declared,
    ).narrowed()
    keys = [name for one in recognizers() for name in one.keys(table) if name not in stated]
    dropped |= dict.fromkeys(keys, SET_ASIDE["identifier"])
    if not ({*table.names} - {table.target, *keys} or linked):
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(dropped.items())[:5])
        raise InputError(f"{raw.name} has no column to learn from" + (why and f" ({why}); name one with --keep"))

    table = with_rules(_with_roles(without(table, keys), options, dropped), schema.rules, warnings)
    marks = {written[name][0] for name in table.names}
    style = Style(
        order=tuple(name for name in raw.names if name not in dropped),
        delimiter=raw.delimiter,
        mark=options.decimal or ("," if "," in marks and "." not in marks else "."),
        affixes={name: written[name][1] for name in table.names if any(written[name][1])},
        descriptions=described,
    )
    summary = summary_of(table, dropped, None if raw.in_memory else raw.name, [*warnings, *reader.warnings])
    caveats = undeclared(table, dropped, declared, options, text=raw.delimiter is not None)
    if options.group is not None and schema.options.group is None:
        caveats += (_FOUND_PERSON,)
    loaded = Loaded(
        table=table,
        summary=replace(summary, person_candidates=tuple(candidates)),
        row_numbers=rows,
        options=options,
        declared=declared,
        style=style,
        cuts=target.cuts,
        caveats=(*caveats, *["rows-not-people"] * bool(candidates)),
        most_rows=_most_rows(everyone),
        cells_sha256=digest(sorted(source_hashes)),
        raw=raw if exact else None,
        beside=[feature for feature in extra if isinstance(feature, Feature)],
    )
    return _keyed(loaded, [read_hashes[name] for name in table.names])


def _from_table(source: Table, schema: Schema, beside: Sequence[str]) -> Loaded:
    options, warnings = schema.options, list[str]()
    table, dropped = as_declared(source, schema, warnings)
    asked = {*map(fold, beside)} & {*map(fold, dropped)}
    rows: Ints = np.arange(len(table))
    if options.no_group:
        table = replace(table, people=None, person=None)
    if options.group is not None:
        everyone = persons_of(Numbers(table.values[:, table.index(options.group)]))
        rows, people = _with_person(rows, everyone, options, warnings)
        table, dropped[options.group] = replace(table.take(rows), people=people, person=options.group), GROUP
    table = with_rules(_with_roles(without(table, dropped), options, dropped), schema.rules, warnings)
    loaded = Loaded(
        table=table,
        summary=summary_of(table, dropped, None, warnings),
        row_numbers=rows,
        options=options,
        cells_sha256=fingerprint(source),
        most_rows=_most_rows(table.people),
        beside=[Feature(one, source.values[:, j]) for j, one in enumerate(source.columns) if fold(one.name) in asked],
    )
    return _keyed(loaded, [fingerprint(table)])


def _target(
    raw: Raw, options: TableOptions, people: Ints | None, declared: Mapping[str, Declaration], warnings: list[str]
) -> Target:
    if (name := options.target) is None:
        if options.task or options.bins or options.classes:
            raise InputError("--task, --bins and --classes say how to read the target; name one in --target")
        return Target(ONE_CLASS, np.zeros(len(raw)))
    reader, kept = reader_of(raw, options, people), name in (options.keep or ())
    target = reader.target(name, raw.cells(name), declared.get(name, Declaration()), kept)
    warnings += reader.warnings
    if (unlabelled := np.isnan(target.codes)).any():
        first = raw.where(int(unlabelled.argmax()))
        warnings.append(f"{counted(int(unlabelled.sum()), 'row')} with no label (the first at {first}) left out")
    return target


def _set_aside(name: str, declared: Declaration, options: TableOptions) -> str | None:
    """Why the user has set the column aside, if they have."""
    if name == options.group:
        return GROUP
    if name in (options.drop or ()):
        return SET_ASIDE["ignore"]
    return None if name in (options.keep or ()) else SET_ASIDE.get(declared.kind or "")


def _keyed(loaded: Loaded, columns: Sequence[str]) -> Loaded:
    """`columns` are hashes of the features at full precision, which a wide table no longer has."""
    table = loaded.table
    rows = [values_hash(codes.astype(np.float64)) for codes in (table.labels, table.persons)]
    roles = table.target, table.quasi_identifiers, table.sensitive, table.people is None
    about = (
        table.classes,
        table.classes_declared,
        table.rules,
        table.rare_below,
        table.weight,
        table.analyses,
        table.time,
    )
    declared = [loaded.declared.get(name, Declaration()) for name in (*table.names, table.target)]
    styles = [replace(style, delimiter=style.delimiter or ",") for style in (loaded.style, loaded.public_style())]
    return replace(loaded, key=digest(columns, rows, roles, about, declared, styles))


def _check_target(table: Table) -> None:
    if table.target and len(np.unique(table.truth)) < 2:
        alone = "has one class" if table.task == "classification" else "is constant"
        raise InputError(
            f"the target {table.target!r} {alone}, so there is nothing to predict; choose another --target"
        )


def _resolved(options: TableOptions, raw: Raw) -> TableOptions:
    names: dict[str, Any] = {}
    for key in ("target", "sensitive", "group", "weight", "time"):
        if (name := getattr(options, key)) is not None:
            names[key] = raw.require(name)
    for key in ("quasi_identifiers", "drop", "keep"):
        if (listed := getattr(options, key)) is not None:
            names[key] = tuple(map(raw.require, listed))
    options = replace(options, **names)
    if options.target is not None and options.target in (options.group, *(options.drop or ())):
        raise InputError(f"column {options.target!r} is the target, so it cannot be in --group or --drop too")
    return options


def _compacted(feature: Feature) -> Feature:
    """In float32, unless that would change whole numbers, times of day or the order of magnitude."""
    column = feature.column
    largest = np.fmax.reduce(np.abs(feature.values), initial=0)
    if largest > (2**24 if column.integer else 1e30) or (column.date_format and not column.integer):
        return feature
    return replace(feature, values=feature.values.astype(np.float32))


def _side_by_side(features: list[Feature], rows: int) -> Floats:
    """Empties `features`, so that the values are not held twice for longer than they must be."""
    single = all(feature.values.dtype == np.float32 for feature in features)
    values = np.empty((rows, len(features)), dtype=np.float32 if single else np.float64)
    for start in range(0, values.shape[1], 32):
        block, features[:32] = features[:32], []
        values[:, start : start + 32] = np.array([feature.values for feature in block]).T
    return values


def _ask_for_group(candidates: Sequence[str]) -> str:
    listed = " or ".join(map(repr, candidates[:8]))
    return (
        f"column {listed} may say whose row it is; give --group with the column that does, "
        "or --no-group if each row is a different person"
    )


def _with_person(
    rows: Ints, people: Ints | None, options: TableOptions, warnings: list[str]
) -> tuple[Ints, Ints | None]:
    """Those of `rows` that have a person, and the person of each. The others might all be one person's."""
    if people is None:
        return rows, None
    known = rows[people[rows] >= 0]
    if not len(known):
        raise InputError(f"column {options.group!r} names nobody in any row; give --group another, or --no-group")
    if len(known) < len(rows):
        warnings.append(
            f"{counted(len(rows) - len(known), 'row')} with nobody in {options.group!r} left out, "
            "since a guarantee for each person cannot cover them"
        )
    return known, np.unique(people[known], return_inverse=True)[1]


def _most_rows(people: Ints | None) -> int | None:
    return None if people is None else int(np.bincount(people[people >= 0]).max())


def _with_roles(table: Table, options: TableOptions, dropped: Mapping[str, str]) -> Table:
    if "rare_below" in options.given():
        table = replace(table, rare_below=options.rare_below)
    for name in (*(options.quasi_identifiers or ()), options.sensitive, options.weight, options.time):
        if name is not None and name in dropped:
            raise InputError(f"column {name!r} is set aside ({dropped[name]}), so it can have no other role")
    if options.quasi_identifiers is not None:
        if table.target in options.quasi_identifiers:
            raise InputError(f"the target {table.target!r} cannot be a quasi-identifier; name features only")
        if not options.quasi_identifiers:
            raise InputError("--quasi-identifiers names no column; name some, or leave it out to mean all features")
        for name in options.quasi_identifiers:
            table.index(name)
        table = replace(table, quasi_identifiers=tuple(options.quasi_identifiers))
    if options.sensitive is not None:
        if options.sensitive != table.target:
            table.index(options.sensitive)
        table = replace(table, sensitive=options.sensitive)
    if options.time is not None:
        if table.people is None:
            raise InputError(
                f"--time {options.time!r} orders each person's rows; name the people's column with --group"
            )
        if options.time not in table.names or not table.columns[table.index(options.time)].numeric:
            raise InputError(f"column {options.time!r} holds neither dates nor numbers; give --time one that does")
        table = replace(table, time=options.time)
    if (weight := options.weight or table.weight) is not None:
        table = with_weight(table, weight)
    table = replace(table, analyses=tuple(options.analyses or table.analyses))
    if table.sensitive in (table.quasi_identifiers or ()):
        raise InputError(f"column {table.sensitive!r} cannot be both sensitive and a quasi-identifier; choose one")
    return table
