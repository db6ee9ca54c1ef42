"""The keys and links of a set of tables, as a database or a schema declares them, or as names and values show them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pettk.api import InputError, Ints, counted, fold, header_words, listed, suggest
from pettk.api.cells import ALWAYS_MISSING, Raw

Names: TypeAlias = tuple[str, ...]

_KEY_WORDS = {"id", "key", "no", "nr", "num", "number", "code", "ref", "uuid", "guid", "pk", "fk"}
_WHOLE = re.compile(r"0*(\d+)(\.0*)?")
JOINER = "\x1f"


@dataclass(frozen=True)
class Link:
    table: str
    columns: Names
    parent: str
    to: Names

    @property
    def label(self) -> str:
        return ", ".join(self.columns)


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What is declared or found of one table. None stands for "nothing is said"."""

    key: Names | None = None
    links: tuple[Link, ...] | None = None
    unique: tuple[Names, ...] = ()
    required: frozenset[str] = frozenset()
    """The columns that a database declares NOT NULL."""
    time: str | None = None
    public: bool = False


@dataclass(eq=False)
class Keys:
    """A table's cells, as keys."""

    raw: Raw
    _held: dict[Names, tuple[Ints, list[str]]] = field(default_factory=dict)

    def of(self, names: Names) -> tuple[Ints, list[str]]:
        """Each row's place among the distinct keys, or -1 where a part of it is missing; and those keys as text."""
        if names not in self._held:
            parts = []
            for name in names:
                cells = self.raw.cells(self.raw.require(name)).as_words()
                words = [
                    None if not word or word.casefold() in ALWAYS_MISSING or word == "NA" else word
                    for word in cells.words
                ]
                parts.append(pd.Series(np.array(words, dtype=object)[cells.codes]))
            codes, distinct = pd.factorize(parts[0].str.cat(parts[1:], sep=JOINER) if parts[1:] else parts[0])
            self._held[names] = codes, distinct.tolist()
        return self._held[names]

    def unique(self, names: Names) -> bool:
        return len(self.of(names)[1]) == len(self.raw)

    def places(self, names: Names, parent: "Keys", to: Names) -> Ints:
        """The parent's row for each of these rows: -1 where the link is empty, and -2 where it leads to nothing."""
        (codes, keys), (theirs, known) = self.of(names), parent.of(to)
        rows = np.full(len(known) + 1, -1)
        rows[theirs] = np.arange(len(theirs))
        exact = dict(zip(known, rows.tolist(), strict=False))
        found = np.array([*(exact.get(key, -2) for key in keys), -1])
        if (found == -2).any():
            loose = {_plain(key): row for key, row in exact.items()}
            found[found == -2] = [loose.get(_plain(keys[at]), -2) for at in np.flatnonzero(found == -2)]
        return found[codes]


def _plain(key: str) -> str:
    """7, 7.0 and 007 are one key, since a table with an empty link is often saved with decimals."""
    return JOINER.join(whole[1] if (whole := _WHOLE.fullmatch(part)) else part for part in key.split(JOINER))


def resolve(link: Link, own: Keys, parent: Keys) -> Ints:
    """The parent's row for each row, or -1. Raise `InputError` if a key repeats or a link leads to nothing."""
    check_key(parent, link.to, whole=False)
    places = own.places(link.columns, parent, link.to)
    if count := int((places == -2).sum()):
        raise InputError(
            f"table {link.table!r}, column {link.label!r}: {counted(count, 'row')} with a link to nothing in "
            f"{link.parent!r} (the first at {own.raw.where(int((places == -2).argmax()))}); mend or remove them, or "
            "if this is no link, list the table's `links` in a --schema"
        )
    return places


def check_key(table: Keys, names: Names, *, whole: bool) -> None:
    codes, keys = table.of(names)
    where = f"table {table.raw.name!r}, column {', '.join(names)!r}"
    if repeats := int((codes >= 0).sum()) - len(keys):
        raise InputError(
            f"{where}: the key repeats in {counted(repeats, 'row')}; remove the repeats, or name the table's true "
            "`key` in a --schema"
        )
    if whole and (empty := int((codes < 0).sum())):
        raise InputError(f"{where}: the key is empty in {counted(empty, 'row')}; give each row a key")


def table_named(wanted: Any, names: Sequence[str], what: str) -> str:
    found = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(str(wanted))]
    if len(found) != 1:
        raise InputError(f"{what} {wanted!r} is no table of the source; {suggest(str(wanted), names)}")
    return found[0]


def _stem(name: str) -> str:
    """`patients`, `PatientId` and `patient_id` alike."""
    words = header_words(name).split()
    word = "".join(words[:-1] if words and words[-1] in _KEY_WORDS else words)
    return re.sub("(ie|y|e)?s?$", "", word.removesuffix("id") if len(words) == 1 and len(word) > 5 else word)


def _keylike(name: str) -> bool:
    words = header_words(name).split()
    return bool(words) and (words[-1] in _KEY_WORDS or (len(words[-1]) > 5 and words[-1].endswith("id")))


@dataclass(frozen=True, eq=False)
class Layout:
    shapes: dict[str, Shape]

    def links(self, name: str) -> tuple[Link, ...]:
        return self.shapes[name].links or ()

    @cached_property
    def all_links(self) -> list[Link]:
        return [link for name in self.shapes for link in self.links(name)]

    @cached_property
    def order(self) -> list[str]:
        """Each table after those that it links to."""
        parents = {name: [one.parent for one in self.links(name) if one.parent != name] for name in self.shapes}
        try:
            return list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            circle = error.args[1]
            steps = [one for one in self.all_links if one.table != one.parent and {one.table, one.parent} <= {*circle}]
            raise InputError(
                f"the links go round in a circle: {listed([f'{s.table}.{s.label} to {s.parent}' for s in steps], 8)}; "
                "leave one out by listing its table's `links` in a --schema"
            ) from None


def find_layout(
    tables: Mapping[str, Keys], declared: Mapping[str, Shape], said: Mapping[str, Mapping[str, Any]], time: str | None
) -> Layout:
    """A schema's word goes before a database's, and names and values settle only what neither says."""
    names = list(tables)
    entries = {table_named(name, names, "the schema's table"): entry for name, entry in said.items()}
    shapes = {
        name: _stated(tables[name].raw, declared.get(name, Shape()), entries.get(name, {}), time) for name in names
    }
    if time and not any(table.raw.find(time) for table in tables.values()):
        columns = {column for table in tables.values() for column in table.raw.names}
        raise InputError(f"no table has the column {time!r} of --time; {suggest(time, sorted(columns))}")
    stated = {name for name in names if shapes[name].key is not None}
    keys = {name: shapes[name].key if name in stated else _own_key(name, tables) for name in names}
    for name in names:
        if not keys[name] and name not in stated:
            keys[name] = _composite_key(name, tables, keys)
    for name in names:
        links = shapes[name].links
        if "links" in entries.get(name, {}):
            links = _stated_links(name, entries[name]["links"], tables, keys)
        shapes[name] = replace(shapes[name], links=_found_links(name, tables, keys) if links is None else links)
    wanted = {(link.parent, link.to) for shape in shapes.values() for link in shape.links or ()}
    for name in names:
        key, table = keys[name] or (), tables[name]
        if key and (name in stated or (name, key) in wanted):
            check_key(table, key, whole=True)
        elif not (key and table.unique(key) and _keylike(key[0])):
            key = ()
        shapes[name] = replace(shapes[name], key=key)
    return Layout(shapes)


def _stated(raw: Raw, shape: Shape, entry: Mapping[str, Any], time: str | None) -> Shape:
    key, public, time_said = entry.get("key"), entry.get("public", False), entry.get("time")
    key = [key] if isinstance(key, str) else key
    if not (key is None or isinstance(key, list)) or not isinstance(public, bool):
        raise InputError(
            f"the schema's table {raw.name!r}: key is a column or a list of them, and public true or false"
        )
    return replace(
        shape,
        key=shape.key if key is None else tuple(raw.require(str(name)) for name in key),
        time=raw.require(str(time_said)) if time_said else raw.find(time) if time else None,
        public=public,
    )


def _stated_links(name: str, said: Any, tables: Mapping[str, Keys], keys: Mapping[str, Any]) -> tuple[Link, ...]:
    if not isinstance(said, dict):
        raise InputError(f'the schema\'s table {name!r}: write its links as in links = {{ patient_id = "patients" }}')
    links, raw = [], tables[name].raw
    for written, target in said.items():
        parent = table_named(target, list(tables), f"in the links of {name!r},")
        columns = tuple(raw.require(one.strip()) for one in ([written] if raw.find(written) else written.split(",")))
        if len(keys[parent] or ()) != len(columns):
            raise InputError(
                f"table {name!r}, column {written!r} links to {parent!r}, which has no key of "
                f"{counted(len(columns), 'column')}; name that table's `key` in the schema"
            )
        links.append(Link(name, columns, parent, keys[parent]))
    return tuple(links)


def _own_key(name: str, tables: Mapping[str, Keys]) -> Names:
    """A column named after its table or `id`; or else a first column that never repeats and is no other table's."""
    table, others = tables[name], {_stem(other) for other in tables} - {_stem(name)}
    named = [one for one in table.raw.names if _keylike(one) and _stem(one) in ("", _stem(name))]
    named = [one for one in named if table.unique((one,))] or [one for one in named if _stem(one) or fold(one) == "id"]
    if named:
        return (named[0],)
    first = table.raw.names[0]
    return (first,) if _stem(first) not in others and table.unique((first,)) else ()


def _composite_key(name: str, tables: Mapping[str, Keys], keys: Mapping[str, Any]) -> Names:
    """The first columns, where together they never repeat and another table has them too, with repeats."""
    table = tables[name]
    for size in (2, 3):
        key = tuple(table.raw.names[:size])
        holders = [other for other in tables.values() if other is not table and all(map(other.raw.find, key))]
        if len(key) == size and _keylike(key[0]) and table.unique(key):
            return (
                key if any(_within(other, key, table, key) == 1 and not other.unique(key) for other in holders) else ()
            )
    return ()


def _within(own: Keys, names: Names, parent: Keys, to: Names) -> float:
    """The share of the filled cells that are keys of the parent."""
    places = own.places(names, parent, to)
    return float((places >= 0).sum() / max((places != -1).sum(), 1))


def _found_links(name: str, tables: Mapping[str, Keys], keys: Mapping[str, Any]) -> tuple[Link, ...]:
    table, links = tables[name], []
    for parent, key in keys.items():
        named = len(key or ()) > 1 and parent != name and keys[name] != key and all(map(table.raw.find, key))
        if named and _within(table, key, tables[parent], key) == 1:
            links.append(Link(name, tuple(map(table.raw.require, key)), parent, key))
    used = {column for link in links for column in link.columns}
    single = {parent: key for parent, key in keys.items() if len(key or ()) == 1}
    for column in (one for one in table.raw.names if one not in used):
        own = keys[name] == (column,)
        claims = {parent: _claim(column, table, tables[parent], key, own) for parent, key in single.items()}
        best = [parent for parent, claim in claims.items() if claim == max(claims.values()) > 0]
        if len(best) > 1 and claims[best[0]] > 1:
            best = [max(best, key=lambda parent: len(tables[parent].raw))]
        if len(best) == 1:
            links.append(Link(name, (column,), best[0], single[best[0]]))
    return tuple(links)


def _claim(column: str, table: Keys, parent: Keys, key: Names, own: bool) -> int:
    """How surely the column links to the parent: 3 or 2 by its name, 1 by its values alone, and 0 not at all."""
    stem, theirs, keylike = _stem(column), _stem(parent.raw.name), _keylike(column)
    alike = fold(column) == fold(key[0]) and bool(stem)
    if own and (parent is table or not (alike or stem == theirs) or stem == _stem(table.raw.name)):
        return 0
    if own and stem != theirs and (len(parent.raw), parent.raw.name) < (len(table.raw), table.raw.name):
        return 0
    if keylike and (stem == theirs or (alike and not own and _stem(key[0]) != _stem(table.raw.name))):
        return 3 if stem == theirs else 2
    words = table.of((column,))[1] if len(table.raw) else []
    if not words or len(words) > 2 * len(parent.raw):
        return 0
    if stem == theirs or alike or (keylike and len(theirs) > 2 and stem.endswith(theirs)):
        return 2 * (_within(table, (column,), parent, key) >= 0.5)
    if not all(map(_WHOLE.fullmatch, words[:100])):
        return int(len(words) >= 5 and _keylike(key[0]) and _within(table, (column,), parent, key) == 1)
    # Whole numbers lie within many a key by chance, so they must be an id, and reach over all of that key.
    if not fold(column).endswith("id") or len(words) < 0.3 * min(len(parent.raw), len(table.raw)):
        return 0
    highest = [
        max(int(whole[1]) for word in side if (whole := _WHOLE.fullmatch(word)))
        for side in (words, ["0", *parent.of(key)[1]])
    ]
    return int(highest[0] >= 0.9 * highest[1] and _within(table, (column,), parent, key) == 1)
