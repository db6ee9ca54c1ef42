"""A source to a Table, with what was set aside and what the user should know."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pettk.base import UNKNOWN, Budget, Column, Floats, Guarantee, InputError, Ints, Table
from pettk.base.seeds import digest, fingerprint
from pettk.base.tasks import IN_WORDS
from pettk.data.formats.opening import read_source
from pettk.data.hashes import cells_hash, values_hash
from pettk.data.inference.checks import table_warnings
from pettk.data.inference.columns import Feature, declare, read_feature
from pettk.data.inference.conventions import Conventions
from pettk.data.inference.identifiers import IDENTIFIER, is_key
from pettk.data.inference.persons import NOBODY, Finding, find_person, persons_of, worth_reading
from pettk.data.inference.target import ONE_CLASS, Target, read_target
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, clean, counted, fold
from pettk.data.rules import with_rules
from pettk.data.schema import SET_ASIDE, Declaration, Schema, read_schema
from pettk.data.spelling.categories import codes_of
from pettk.data.summary import GROUP, DataSummary
from pettk.data.undeclared import undeclared

WIDE = 100
"""From this many features, values are float32."""


@dataclass(frozen=True, kw_only=True)
class Style:
    """How the source was written, so that a release can be written alike."""

    order: tuple[str, ...] = ()
    delimiter: str | None = None
    mark: str = "."
    affixes: Mapping[str, tuple[str, str]] = field(default_factory=dict)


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
    spent: Budget = field(default_factory=lambda: Budget(0.0))
    """What it cost to find the domains privately."""
    key: str = ""
    """Equal exactly when the same table was read in the same way, whatever the file's name, encoding or limits."""
    cells_sha256: str = ""
    """Of the source's cells before any option applies, whatever the names and the order of its rows and columns."""
    most_rows: int | None = None
    """The most rows that one person has in the source, with a label or not."""
    beside: Sequence[Feature] = ()
    """Columns that are left out on request but were asked for, each with a value for every row of the source."""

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

    def qualified(self, guarantee: Guarantee) -> Guarantee:
        """With the caveats that come from how the table was read, which a PET cannot know of."""
        if guarantee.kind == "dp":
            guarantee = guarantee.with_caveats(*self.caveats)
        per_row = guarantee.kind != "none" and guarantee.unit == "row" and self.table.people is not None
        return guarantee.with_caveats(*["rows-not-people"] * per_row)

    def public_style(self) -> Style:
        """For a DP release: no unit or decimal mark that only the cells of a declared column gave."""
        public = {name for name, said in self.declared.items() if said.public and said.unit is None}
        affixes = {name: unit for name, unit in self.style.affixes.items() if name not in public}
        mark = self.style.mark if self.style.delimiter else self.options.decimal or "."
        return replace(self.style, affixes=affixes, mark=mark)


def load_table(
    source: Any, options: TableOptions, *, varied_target: bool = True, exact: bool = False, beside: Sequence[str] = ()
) -> Loaded:
    """Read a path, a DataFrame or a ready Table.

    `exact` keeps even a wide table in float64. A column in `beside` is read even if it is left out on request.
    """
    schema = read_schema(options)
    if isinstance(source, Table):
        return _from_table(source, schema, beside)
    try:
        raw = read_source(source, schema.options, schema.columns)
        loaded = from_raw(raw, schema, exact=exact, beside=beside)
    except MemoryError:
        raise InputError("the table does not fit in this machine's memory; take a sample of its rows") from None
    if varied_target:
        _check_target(loaded.table)
    warnings = table_warnings(loaded.table, no_group=loaded.options.no_group)
    summary = replace(loaded.summary, warnings=(*loaded.summary.warnings, *warnings))
    return replace(loaded, summary=summary)


def from_raw(raw: Raw, schema: Schema, *, exact: bool = False, beside: Sequence[str] = ()) -> Loaded:
    """With no target among the options, every row is of one class."""
    options = _resolved(schema.options, raw)
    declared = {raw.require(name): declaration for name, declaration in schema.columns.items()}
    if options.classes is not None and options.target is not None:
        said = declared.get(options.target, Declaration())
        declared[options.target] = Declaration(kind="categorical", categories=_classes(options), nullable=said.nullable)
    keep = {*(options.keep or ()), *(options.quasi_identifiers or ()), options.sensitive}
    warnings = list(raw.warnings)
    found = Finding()
    if options.group is None and not options.no_group:
        held = {name: raw.cells(name) for name in worth_reading(raw.names)}
        features_by_name = [name for name, said in declared.items() if said.kind not in (None, *SET_ASIDE)]
        found = find_person(held, {*keep, options.target, *features_by_name})
        options, raw = replace(options, group=found.column), _holding(raw, held)
    people = None if options.group is None else persons_of(raw.cells(options.group))
    if people is not None and found.column:
        warnings.append(
            f"column {found.column!r} says whose row it is, so risk, k and ε are for each of its {people.max() + 1:,} "
            "people; if that is wrong, give --group with another column, or --no-group"
        )
    elif found.candidates:
        warnings.append(f"the figures are for rows, and protect will stop: {_ask_for_group(found.candidates)}")
    target = Target(ONE_CLASS, np.zeros(len(raw)))
    if (name := options.target) is not None:
        source = Conventions(raw, options, people)
        kept = name in (options.keep or ())
        target = read_target(name, raw.cells(name), source, declared.get(name, Declaration()), kept)
        warnings += source.warnings
    elif options.task or options.bins or options.classes:
        raise InputError("--task, --bins and --classes say how to read the target; name one in --target")
    most_rows = None if people is None else int(np.bincount(people[people != NOBODY], minlength=1).max())
    unlabelled = np.isnan(target.codes)
    if unlabelled.any():
        first = raw.where(int(unlabelled.argmax()))
        warnings.append(f"{counted(int(unlabelled.sum()), 'row')} with no label (the first at {first}) left out")
    rows = np.flatnonzero(~unlabelled)
    if people is not None:
        rows, people = _with_person(rows, people, options, warnings)
    source = Conventions(raw.take(rows), options, people)
    compact = not exact and len(raw.names) > WIDE
    features, dropped, extra = [], {}, []
    source_hashes, read_hashes = [], {}
    wanted = set(map(raw.find, beside))
    for j, name in enumerate(raw.names):
        declaration, cells = declared.get(name, Declaration()), raw.column(j)
        source_hashes.append(cells_hash(cells))
        if name == options.target:
            continue
        if name == options.group:
            dropped[name] = GROUP
        elif name in (options.drop or ()):
            dropped[name] = SET_ASIDE["ignore"]
        elif declaration.kind in SET_ASIDE and name not in (options.keep or ()):
            dropped[name] = SET_ASIDE[declaration.kind]
        else:
            declaration = Declaration() if declaration.kind in SET_ASIDE else declaration
            cells = cells if len(rows) == len(raw) else cells.take(rows)
            feature = read_feature(name, cells, source, declaration, name in keep)
            if isinstance(feature, str):
                dropped[name] = feature
            else:
                read_hashes[name] = digest(feature.column, values_hash(feature.values))
                features.append(_compacted(feature) if compact else feature)
        if name in wanted and dropped.get(name) == SET_ASIDE["ignore"]:
            declaration = Declaration() if declaration.kind in SET_ASIDE else declaration
            extra.append(read_feature(name, cells, Conventions(raw, options), declaration, keep=True))
    truth = (target.numbers.values[rows], True) if target.numbers else (target.codes[rows], False)
    stated = {*keep, *(name for name, said in declared.items() if said.kind)}
    dropped |= dict.fromkeys(_keys(features, stated, truth, people), IDENTIFIER)
    features = [feature for feature in features if feature.column.name not in dropped]
    if not features:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(dropped.items())[:5])
        raise InputError(f"{raw.name} has no column to learn from" + (why and f" ({why}); name one with --keep"))
    if target.numbers:
        numbers = replace(target.numbers, values=target.numbers.values[rows])
        read_hashes[numbers.column.name] = digest(numbers.column, values_hash(numbers.values))
        features.append(_compacted(numbers) if compact else numbers)
    marks = {feature.mark for feature in features}
    style = Style(
        order=tuple(name for name in raw.names if name not in dropped),
        delimiter=raw.delimiter,
        mark=options.decimal or ("," if "," in marks and "." not in marks else "."),
        affixes={feature.column.name: feature.affixes for feature in features if any(feature.affixes)},
    )
    columns = tuple(feature.column for feature in features)
    table = Table(
        columns=columns,
        values=_side_by_side(features),
        labels=target.codes[rows].astype(np.int64),
        classes=target.classes,
        target=options.target or "",
        people=people,
        person=options.group,
        classes_declared=target.declared,
    )
    table = with_rules(_with_roles(table.narrowed(), options, dropped), schema.rules, warnings)
    summary = summary_of(table, dropped, None if raw.in_memory else raw.name, [*warnings, *source.warnings])
    per_row = ["rows-not-people"] * bool(found.candidates)
    loaded = Loaded(
        table=table,
        summary=replace(summary, person_candidates=found.candidates),
        row_numbers=rows,
        options=options,
        declared=declared,
        style=style,
        cuts=target.cuts,
        caveats=(*undeclared(table, dropped, declared, options, text=raw.delimiter is not None), *per_row),
        most_rows=most_rows,
        cells_sha256=digest(sorted(source_hashes)),
        beside=[feature for feature in extra if isinstance(feature, Feature)],
    )
    return _keyed(loaded, [read_hashes[name] for name in table.names])


def _keyed(loaded: Loaded, columns: Sequence[str]) -> Loaded:
    """`columns` are hashes of the features at full precision, which a wide table no longer has."""
    table = loaded.table
    rows = [values_hash(codes.astype(np.float64)) for codes in (table.labels, table.persons)]
    roles = table.target, table.quasi_identifiers, table.sensitive, table.people is None
    about = table.classes, table.classes_declared, table.rules, table.rare_below
    declared = [loaded.declared.get(name, Declaration()) for name in (*table.names, table.target)]
    styles = [replace(style, delimiter=style.delimiter or ",") for style in (loaded.style, loaded.public_style())]
    return replace(loaded, key=digest(columns, rows, roles, about, declared, styles))


def _classes(options: TableOptions) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(clean, options.classes or ())))


def _check_target(table: Table) -> None:
    if table.target and len(np.unique(table.truth)) < 2:
        alone = "has one class" if table.task == "classification" else "is constant"
        raise InputError(
            f"the target {table.target!r} {alone}, so there is nothing to predict; choose another --target"
        )


def _resolved(options: TableOptions, raw: Raw) -> TableOptions:
    names: dict[str, Any] = {}
    for key in ("target", "sensitive", "group"):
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


def _side_by_side(features: list[Feature]) -> Floats:
    """Empties `features`, so that the values are not held twice for longer than they must be."""
    single = all(feature.values.dtype == np.float32 for feature in features)
    values = np.empty((len(features[0].values), len(features)), dtype=np.float32 if single else np.float64)
    for start in range(0, values.shape[1], 32):
        block, features[:32] = features[:32], []
        values[:, start : start + 32] = np.array([feature.values for feature in block]).T
    return values


def _holding(raw: Raw, held: dict[str, Cells]) -> Raw:
    """With columns that were made already, each of which is handed out once more and then let go."""
    return replace(raw, column=lambda j: held.pop(raw.names[j], None) or raw.column(j))


def _ask_for_group(candidates: Sequence[str]) -> str:
    listed = " or ".join(map(repr, candidates[:8]))
    return (
        f"column {listed} may say whose row it is; give --group with the column that does, "
        "or --no-group if each row is a different person"
    )


def _with_person(rows: Ints, people: Ints, options: TableOptions, warnings: list[str]) -> tuple[Ints, Ints]:
    """Those of `rows` that have a person, and the person of each. The others might all be one person's."""
    known = rows[people[rows] != NOBODY]
    if not len(known):
        raise InputError(f"column {options.group!r} names nobody in any row; give --group another, or --no-group")
    if len(known) < len(rows):
        warnings.append(
            f"{counted(len(rows) - len(known), 'row')} with nobody in {options.group!r} left out, "
            "since a guarantee for each person cannot cover them"
        )
    return known, np.unique(people[known], return_inverse=True)[1]


def _keys(
    features: Sequence[Feature], stated: Container[str | None], truth: tuple[Floats, bool], people: Ints | None
) -> Iterator[str]:
    """The features that are keys, though neither their headers nor their digits say so."""
    firsts = None if people is None else np.unique(people, return_index=True)[1]
    for feature in features:
        column, values = feature.column, feature.values
        if column.integer and not column.date_format and column.name not in stated:
            # A person's second number is as distinct among people as a row's number is among rows.
            personal = firsts is not None and np.mean(values == values[firsts][people]) > 0.99
            rows = firsts if personal else slice(None)
            others = [truth, *((one.values, one.column.numeric) for one in features[:WIDE] if one is not feature)]
            if is_key(column.name, values[rows], ((other[rows], numeric) for other, numeric in others)):
                yield column.name


def _with_roles(table: Table, options: TableOptions, dropped: Mapping[str, str]) -> Table:
    if "rare_below" in options.given():
        table = replace(table, rare_below=options.rare_below)
    for name in (*(options.quasi_identifiers or ()), options.sensitive):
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
    if table.sensitive in (table.quasi_identifiers or ()):
        raise InputError(f"column {table.sensitive!r} cannot be both sensitive and a quasi-identifier; choose one")
    return table


def summary_of(table: Table, dropped: dict[str, str], name: str | None, warnings: list[str]) -> DataSummary:
    counts = np.bincount(table.labels, minlength=len(table.classes)).tolist()
    return DataSummary(
        rows=len(table),
        target=table.target or None,
        classes=dict(zip(table.classes, counts, strict=True)) if table.task == "classification" else {},
        columns={column.name: kind_of(column) for column in table.columns if column.name != table.target},
        dropped=dropped,
        name=name,
        warnings=tuple(dict.fromkeys(warnings)),
        quasi_identifiers=table.quasi_identifiers,
        sensitive=table.sensitive,
        people=None if table.people is None else len(np.unique(table.people)),
    )


def kind_of(column: Column) -> str:
    return "date" if column.date_format else column.kind


def _from_table(table: Table, schema: Schema, beside: Sequence[str]) -> Loaded:
    options, source = schema.options, table
    if options.target not in (None, table.target):
        raise InputError(f"this table's target is {table.target!r}, not {options.target!r}; leave --target out")
    if options.bins is not None:
        raise InputError("this table already has classes; leave --bins out")
    if options.task not in (None, table.task):
        raise InputError(f"this table is {IN_WORDS[table.task]}; leave --task out")
    _check_target(table)
    if options.classes is not None:
        table = _with_classes(table, _classes(options))
    warnings: list[str] = []
    dropped = dict.fromkeys(options.drop or (), SET_ASIDE["ignore"])
    for name, declared in schema.columns.items():
        if declared.kind in SET_ASIDE:
            dropped[name] = SET_ASIDE[declared.kind]
        elif name in table.names or name != table.target:
            table = _declared_in(table, name, declared, warnings)
    rows = np.arange(len(table))
    if options.no_group:
        table = replace(table, people=None, person=None)
    if options.group is not None:
        people = persons_of(Numbers(table.values[:, table.index(options.group)]))
        rows, people = _with_person(rows, people, options, warnings)
        table = replace(table.take(rows), people=people, person=options.group)
        dropped[options.group] = GROUP
    if dropped:
        kept = sorted({*range(len(table.columns))} - {table.index(name) for name in dropped})
        if not kept:
            raise InputError("no column is left to learn from; set fewer aside")
        known = table.quasi_identifiers and tuple(name for name in table.quasi_identifiers if name not in dropped)
        table = replace(
            table,
            columns=tuple(table.columns[j] for j in kept),
            values=table.values[:, kept],
            quasi_identifiers=known or None,
            sensitive=None if table.sensitive in dropped else table.sensitive,
        )
    table = with_rules(_with_roles(table, options, dropped), schema.rules, warnings)
    summary = summary_of(table, dropped, None, [*warnings, *table_warnings(table, no_group=options.no_group)])
    left_out = {fold(name) for name in beside} & {fold(name) for name in dropped if name != options.group}
    loaded = Loaded(
        table=table,
        summary=summary,
        row_numbers=rows,
        options=options,
        cells_sha256=fingerprint(source),
        most_rows=None if table.people is None else int(np.bincount(table.people).max()),
        beside=[
            Feature(one, source.values[:, j]) for j, one in enumerate(source.columns) if fold(one.name) in left_out
        ],
    )
    return _keyed(loaded, [fingerprint(table)])


def _with_classes(table: Table, classes: tuple[str, ...]) -> Table:
    if table.task != "classification":
        raise InputError(f"this table is {IN_WORDS[table.task]}; leave --classes out")
    labels = codes_of(table.classes, classes).astype(np.int64)[table.labels]
    if (labels == UNKNOWN).any():
        raise InputError(f"the target {table.target!r} has a class that --classes does not list; add it")
    return replace(table, labels=labels, classes=classes, classes_declared=True)


def _declared_in(table: Table, name: str, declared: Declaration, warnings: list[str]) -> Table:
    j = table.index(name)
    column = table.columns[j]
    if declared.kind not in (None, kind_of(column)):
        raise InputError(f"column {name!r} is {kind_of(column)} in this table, and a schema cannot change that")
    if declared.categories is not None:
        codes = codes_of(column.categories, declared.categories)
        if (codes == UNKNOWN).any():
            raise InputError(f"column {name!r} has categories that the schema does not list; add them")
        values = table.values.copy()
        present = ~np.isnan(values[:, j])
        values[present, j] = codes[values[present, j].astype(np.int64)]
        table, column = replace(table, values=values), replace(column, categories=declared.categories)
    column = declare(column, table.values[:, j], declared, warnings)
    return replace(table, columns=(*table.columns[:j], column, *table.columns[j + 1 :]))
