"""A schema file for a table that has been read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import tomlkit

from pettk.base import Column, Floats, Ints, Table
from pettk.data.bounds import round_bounds
from pettk.data.loading import Loaded
from pettk.data.quorum import MANY, Quorum
from pettk.data.rules import rules_of
from pettk.data.schema import FORMAT, SET_ASIDE, STORED_OPTIONS, Declaration
from pettk.data.spelling.dates import to_moment
from pettk.data.summary import kind_of

_INTRODUCTION = """\
# A pettk schema: edit it, and pass it as --schema.
#
# The lines below that start with # are proposals from the rows: round bounds, and the categories that many people
# hold. Removing a # declares that line public, and a DP method then spends nothing on finding it. So remove it only
# if you could have written the line without the rows, and mend it first if you know better.
#
# Kinds are numeric, categorical and date, or identifier, text and ignore, which set a column aside.
"""
_EXAMPLES = {"target": "COLUMN", "quasi_identifiers": ["COLUMN", "COLUMN"], "sensitive": "COLUMN"}


def schema_text(loaded: Loaded) -> str:
    table = loaded.table
    lines = [_INTRODUCTION, _entry("format", FORMAT)]
    seen = {"decimal": loaded.style.mark} | ({"task": table.task} if table.task == "regression" else {})
    for key in STORED_OPTIONS:
        if (value := getattr(loaded.options, key)) is not None and value is not False:
            lines.append(_entry(key, value))
        elif key in _EXAMPLES:
            lines.append(f"## {_entry(key, _EXAMPLES[key])}")
        elif key in seen:
            lines.append(f"# {_entry(key, seen[key])}")
    if written := [rule.text for rule in table.rules if rule.written]:
        lines.append(_entry("rules", written))
    if found := [rule.text for rule in rules_of(table) if rule not in table.rules and rule.writable]:
        lines += [
            "## The rows obey these rules. A DP method keeps one only if you list it under `rules`.",
            *(f"##   {_value(text)}," for text in found),
        ]
    for j, column in enumerate(table.columns):
        proposed = column if column.declared else _proposed(column, table.values[:, j], table)
        lines += ["", f"[columns.{_key(column.name)}]", *_column(proposed, loaded)]
    kinds = {reason: kind for kind, reason in SET_ASIDE.items()}
    for name, reason in loaded.summary.dropped.items():
        if name != loaded.options.group:
            kind = "# " * (reason not in kinds) + _entry("kind", kinds.get(reason, "ignore"))
            lines += ["", f"[columns.{_key(name)}]", kind]
    if table.task == "classification":
        lines += ["", f"[columns.{_key(table.target)}]", *_target(loaded)]
    return "\n".join(lines) + "\n"


def _target(loaded: Loaded) -> Iterator[str]:
    table = loaded.table
    declared = loaded.declared.get(table.target, Declaration())
    classes = table.classes
    if loaded.cuts is None:
        classes = classes if declared.public else _common(classes, table.labels, table)
        yield _entry("kind", "categorical")
        yield _categories(classes, declared.public)
    left_out = bool(len(table) <= loaded.row_numbers[-1]) or classes != table.classes
    yield "# " * (declared.nullable is None) + _entry("nullable", declared.nullable or left_out)


def _proposed(column: Column, values: Floats, table: Table) -> Column:
    """With a domain that shows no few people."""
    if column.numeric:
        return replace(column, bounds=round_bounds(column, values, Quorum(len(table), table.people)))
    common = _common(column.categories, values, table)
    return replace(column, categories=common, nullable=column.nullable or common != column.categories)


def _common(categories: tuple[str, ...], codes: Floats | Ints, table: Table) -> tuple[str, ...]:
    return tuple(compress(categories, table.holders(codes, len(categories)) >= max(table.rare_below, MANY)))


def _categories(categories: tuple[str, ...], declared: bool) -> str:
    if not categories:
        return "## Few people hold any one value, so no `categories` are proposed."
    return "# " * (not declared) + _entry("categories", categories)


def _column(column: Column, loaded: Loaded) -> Iterator[str]:
    declared = loaded.declared.get(column.name, Declaration())
    yield _entry("kind", kind_of(column))
    proposal = "# " * (not column.declared)
    if column.numeric:
        yield proposal + _entry("bounds", _points(column, column.bounds))
    else:
        yield _categories(column.categories, column.declared)
    yield proposal + _entry("nullable", column.nullable or bool(declared.nullable))
    if column.date_format:
        yield "# " * (declared.format is None) + _entry("format", column.date_format)
    elif column.numeric:
        yield "# " * (declared.decimals is None) + _entry(
            "decimals", 15 if column.decimals is None else column.decimals
        )
        if unit := loaded.style.affixes.get(column.name):
            yield "# " * (declared.unit is None) + _entry("unit", "#".join(unit))
    if column.bands:
        yield _entry("bands", [_points(column, level) for level in column.bands])
    for category, path in (column.hierarchy or {}).items():
        yield f"hierarchy.{_entry(category, path)}"


def _points(column: Column, values: tuple[float, ...]) -> list[Any]:
    if not column.date_format:
        return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in map(float, values)]
    return [to_moment(value, "").date() if column.integer else to_moment(value, "%S") for value in values]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_value, value)) + "]"
    # TOML 1.0, which Python reads, has no \e.
    return re.sub(r"\\(.)", lambda match: r"\u001b" if match[1] == "e" else match[0], tomlkit.item(value).as_string())


def _entry(key: str, value: Any) -> str:
    return f"{_key(key)} = {_value(value)}"
