"""The schema file: what the user declares about a table. Every format that was ever written must stay readable."""

import datetime
import math
import tomllib
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import UNKNOWN, Column, Floats, InputError, listed, suggest
from pettk.data.options import TableOptions
from pettk.data.raw import clean, counted, number_text
from pettk.data.spelling.categories import codes_of
from pettk.data.spelling.dates import is_date, read_date, write_date
from pettk.data.spelling.numbers import read_number

FORMAT = 1

SET_ASIDE = {"identifier": "identifier", "text": "free text", "ignore": "left out on request"}
"""The kinds that are no feature, with the reason that is shown for each."""
STORED_OPTIONS = (
    *("target", "task", "classes", "quasi_identifiers", "sensitive", "group", "no_group", "bins"),
    *("weight", "analyses"),
    *("time", "subject"),
    *("sheet", "header", "encoding", "delimiter", "decimal", "date_order", "missing"),
)
_RIVALS = ({"group", "no_group"}, {"classes", "bins"})
"""A flag for one of these overrides the other in a schema too."""
_KEYS = {
    "numeric": ("bounds", "nullable", "decimals", "unit", "bands", "missing"),
    "duration": ("bounds", "nullable", "decimals", "bands", "missing"),
    "date": ("bounds", "nullable", "format", "bands", "missing"),
    "categorical": ("categories", "nullable", "hierarchy", "ordered", "separator", "missing"),
    **dict.fromkeys(SET_ASIDE, ()),
}


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What a schema says of one column."""

    kind: str | None = None
    bounds: tuple[float, float] | None = None
    categories: tuple[str, ...] | None = None
    nullable: bool | None = None
    decimals: int | None = None
    unit: tuple[str, str] | None = None
    """What is written before and after each number."""
    format: str | None = None
    hierarchy: Mapping[str, tuple[str, ...]] | None = None
    bands: tuple[tuple[float, ...], ...] | None = None
    ordered: bool | None = None
    separator: str | None = None
    missing: tuple[str, ...] | None = None

    @property
    def public(self) -> bool:
        return self.bounds is not None or self.categories is not None

    def applied(self, column: Column, values: Floats, warnings: list[str]) -> Column:
        """The column with what is said of it, once the values are seen to agree."""
        name = column.name
        if self.decimals is not None:
            column = replace(column, decimals=self.decimals)
        if self.bounds is not None:
            column = replace(column, bounds=self.bounds)
            low, high = np.array(self.bounds, dtype=values.dtype)
            if outside := int(((values < low) | (values > high)).sum()):
                warnings.append(
                    f"column {name!r}: {counted(outside, 'value')} outside its bounds; DP methods clip them"
                )
        if self.public:
            if not (self.nullable or self.missing) and np.isnan(values).any():
                raise InputError(f"column {name!r} has missing values; add `nullable = true` to it in the schema")
            column = replace(column, declared=True, nullable=bool(self.nullable or self.missing))
        if self.hierarchy is not None:
            keys = list(self.hierarchy)
            found = codes_of(column.categories, keys)
            if absent := [repr(column.categories[code]) for code in np.flatnonzero(found == UNKNOWN)]:
                raise InputError(
                    f"column {name!r}: its hierarchy has a gap: it lacks {listed(absent, 6)}; give each category a line"
                )
            paths = (self.hierarchy[keys[int(code)]] for code in found)
            column = replace(column, hierarchy=dict(zip(column.categories, paths, strict=True)))
        return replace(column, bands=self.bands) if self.bands is not None else column


@dataclass(frozen=True)
class Schema:
    options: TableOptions
    """The options that were given, and for the rest those of the file."""
    columns: Mapping[str, Declaration] = field(default_factory=dict)
    rules: tuple[str, ...] = ()
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What it says of each of several linked tables."""


def read_schema(options: TableOptions) -> Schema:
    if options.schema is None:
        return Schema(options)
    if isinstance(options.schema, Mapping):
        return _schema(_as_toml(options.schema), options)
    path = Path(options.schema).expanduser()
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the schema {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the schema {path} is not TOML in UTF-8: {error}") from None
    try:
        return _schema(stored, options)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _as_toml(value: Any) -> Any:
    """A copy in the types that a file would give."""
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return list(map(_as_toml, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _schema(stored: dict[str, Any], options: TableOptions) -> Schema:
    version = stored.pop("format", 1)
    if type(version) is not int or not 1 <= version <= FORMAT:
        raise InputError(f"it is of format {version!r} and this pettk reads up to {FORMAT}; upgrade pettk")
    _check_keys(stored, (*STORED_OPTIONS, "columns", "rules", "tables"), "")
    tables = stored.pop("tables", {})
    if not isinstance(tables, dict) or not all(isinstance(entry, dict) for entry in tables.values()):
        raise InputError("give each table a section of its own, such as [tables.visits]")
    rules = stored.pop("rules", [])
    if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
        raise InputError('rules is a list of text, such as ["discharged >= admitted"]')
    columns = stored.pop("columns", {})
    if not isinstance(columns, dict) or not all(isinstance(entry, dict) for entry in columns.values()):
        raise InputError("give each column a section of its own, such as [columns.age]")
    for key, value in stored.items():
        if isinstance(value, dict | datetime.date | datetime.time) or isinstance(value, bool) != (key == "no_group"):
            raise InputError(f"{key} is {'true or false' if key == 'no_group' else 'a name, a number or a list'}")
    given = {key for key in STORED_OPTIONS if getattr(options, key) is not None and getattr(options, key) is not False}
    given |= {key for rivals in _RIVALS if given & rivals for key in rivals}
    options = replace(options, **{key: value for key, value in stored.items() if key not in given})
    declarations = {}
    for name, entry in columns.items():
        try:
            declarations[clean(name)] = _declaration(entry)
        except InputError as error:
            raise InputError(f"column {name!r}: {error}") from None
    return Schema(options, declarations, tuple(rules), tables)


def table_schema(name: str, entry: Mapping[str, Any], options: TableOptions) -> Schema:
    """The columns and rules of one of a schema's `tables`."""
    try:
        _check_keys(entry, ("key", "links", "time", "public", "columns", "rules"), "")
        return _schema(deepcopy({key: entry[key] for key in ("columns", "rules") if key in entry}), options)
    except InputError as error:
        raise InputError(f"the schema's table {name!r}: {error}") from None


def _check_keys(entry: Mapping[str, Any], allowed: Collection[str], context: str) -> None:
    for key in entry:
        if key not in allowed:
            raise InputError(f"there is no key {key!r}{context}; {suggest(key, allowed)}")


def _declaration(entry: dict[str, Any]) -> Declaration:
    _check_keys(entry, [declared.name for declared in fields(Declaration)], "")
    kind = entry.pop("kind", None) or _implied_kind(entry)
    if kind is None:
        return Declaration(nullable=entry.get("nullable"), missing=_missing(entry.get("missing")))
    if not isinstance(kind, str) or kind not in _KEYS:
        raise InputError(f"there is no kind {kind!r}; {suggest(str(kind), _KEYS)}")
    if kind in SET_ASIDE:
        return Declaration(kind=kind)
    _check_keys(entry, _KEYS[kind], f" for a {kind} column")
    for key in ("nullable", "ordered"):
        if not isinstance(entry.get(key, False), bool):
            raise InputError(f"{key} is true or false")
    if "separator" in entry and (not isinstance(entry["separator"], str) or "categories" in entry):
        raise InputError('separator is what stands between the answers in a cell, such as ";", and takes no categories')
    entry["missing"] = _missing(entry.get("missing"))
    if type(places := entry.get("decimals", 0)) is not int or not 0 <= places <= 15:
        raise InputError("decimals is a whole number from 0 to 15")
    if "unit" in entry:
        entry["unit"] = _unit(entry["unit"])
    if "format" in entry:
        _check_format(entry["format"])
    if "bounds" in entry:
        entry["bounds"] = _points(entry["bounds"], kind, "bounds")
        if len(entry["bounds"]) != 2 or entry["bounds"][0] > entry["bounds"][1]:
            raise InputError("bounds are [lowest, highest]")
    if "bands" in entry:
        entry["bands"] = tuple(_points(level, kind, "each level of bands") for level in _list(entry["bands"], "bands"))
        if any(low >= high for level in entry["bands"] for low, high in pairwise(level)):
            raise InputError("each level of bands is a list of rising cut points")
    if "categories" in entry:
        entry["categories"] = _labels(entry["categories"], "categories")
        if len(set(entry["categories"])) < len(entry["categories"]):
            raise InputError("a category is listed twice")
    if "hierarchy" in entry:
        entry["hierarchy"] = _hierarchy(entry["hierarchy"])
    return Declaration(kind=kind, **entry)


def _implied_kind(entry: dict[str, Any]) -> str | None:
    if entry.keys() & {"categories", "hierarchy", "ordered", "separator"}:
        return "categorical"
    bounds = entry.get("bounds")
    if "format" in entry or (isinstance(bounds, list) and any(isinstance(end, datetime.date) for end in bounds)):
        return "date"
    return "numeric" if entry.keys() - {"nullable", "missing"} else None


def _missing(codes: Any) -> tuple[str, ...] | None:
    if codes is None or codes == []:
        return None if codes is None else ()
    return tuple(dict.fromkeys("" if code == "" else _labels([code], "missing")[0] for code in _list(codes, "missing")))


def _unit(text: Any) -> tuple[str, str]:
    before, mark, after = str(text).partition("#")
    if not mark or read_number(f"{before}1{after}", ".") != (1, (before, after)):
        raise InputError('unit shows a cell with # for its number, such as "# kg", "$#" or "#"')
    return before, after


def _check_format(form: Any) -> None:
    # The 13th, so that the order of day and month shows.
    written = write_date(19_735.75, form) if isinstance(form, str) else ""
    if not is_date(written):
        raise InputError('format is a way of writing dates that pettk can read, such as "%d/%m/%Y" or "%Y-%m-%d %H:%M"')


def _list(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise InputError(f"{key} must be a list with something in it")
    return value


def _points(values: Any, kind: str, key: str) -> tuple[float, ...]:
    if kind == "date":
        dates = [read_date(str(value), "dmy") for value in _list(values, key)]
        if not all(date and date.format.startswith("%Y") for date in dates):
            raise InputError(f"{key} must hold dates, written as 2024-01-31")
        return tuple(date.days for date in dates if date)
    if not all(
        type(value) in (int, float) and abs(value) < 1e300 and not math.isnan(value) for value in _list(values, key)
    ):
        raise InputError(f"{key} must hold finite numbers")
    return tuple(map(float, values))


def _labels(values: Any, key: str) -> tuple[str, ...]:
    if any(isinstance(value, list | dict) or not str(value).strip() for value in _list(values, key)):
        raise InputError(f"{key} must hold text or numbers; for empty cells, write `nullable = true`")
    return tuple(number_text(value) if isinstance(value, float) else clean(str(value)) for value in values)


def _hierarchy(entry: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(entry, dict) or not entry:
        raise InputError('a hierarchy has a line for each category, such as Lyon = ["France", "Europe"]')
    for category, path in entry.items():
        if not path or (isinstance(path, list) and not all(str(group).strip() for group in path)):
            raise InputError(f"the hierarchy of {category!r} has a gap; name a group at each level")
    paths = {
        clean(category): _labels([path] if isinstance(path, str) else path, f"the hierarchy of {category!r}")
        for category, path in entry.items()
    }
    short, full = (pick(paths, key=lambda category: len(paths[category])) for pick in (min, max))
    if len(paths[short]) < len(paths[full]):
        raise InputError(
            f"the hierarchy has a gap: {short!r} has fewer levels than {full!r}, and needs the same number"
        )
    parents: dict[tuple[int, str], str] = {}
    for path in paths.values():
        for level, (group, parent) in enumerate(pairwise(path)):
            if parents.setdefault((level, group), parent) != parent:
                raise InputError(f"the hierarchy puts {group!r} under both {parents[level, group]!r} and {parent!r}")
    return paths
