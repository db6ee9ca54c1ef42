"""A schema file for a table that has been read."""

import re
from collections.abc import Iterator
from typing import Any

import tomlkit

from pettk.base import Column
from pettk.data.loading import Loaded, kind_of
from pettk.data.rules.finding import rules_of
from pettk.data.rules.kinds import Fixed
from pettk.data.schema import FORMAT, SET_ASIDE, STORED_OPTIONS, Declaration
from pettk.data.spelling.dates import to_moment

_INTRODUCTION = """\
# A pettk schema: edit it, and pass it as --schema.
#
# The lines below that start with # show what was seen in the rows, so keep this file as private as the table.
# Remove the # only once a line says what you knew without the rows, such as the limits of a scale or a full list of
# codes. That makes the column's domain public; once no such line is left, a DP guarantee needs no caveat about it.
#
# Kinds are numeric, categorical and date, or identifier, text and ignore, which set a column aside.
"""
_EXAMPLES = {"target": "COLUMN", "quasi_identifiers": ["COLUMN", "COLUMN"], "sensitive": "COLUMN"}


def schema_text(loaded: Loaded) -> str:
    table = loaded.table
    lines = [_INTRODUCTION, _entry("format", FORMAT)]
    seen = {"decimal": loaded.style.mark} | ({"task": table.task} if table.task == "regression" else {})
    for key in STORED_OPTIONS:
        if (value := getattr(loaded.options, key)) is not None:
            lines.append(_entry(key, value))
        elif key in _EXAMPLES:
            lines.append(f"## {_entry(key, _EXAMPLES[key])}")
        elif key in seen:
            lines.append(f"# {_entry(key, seen[key])}")
    if written := [rule.text for rule in table.rules if rule.written]:
        lines.append(_entry("rules", written))
    if found := [rule.text for rule in rules_of(table) if rule not in table.rules and not isinstance(rule, Fixed)]:
        lines += [
            "## The rows obey these rules. A DP method keeps one only if you list it under `rules`.",
            *(f"##   {_value(text)}," for text in found),
        ]
    for column in table.columns:
        lines += ["", f"[columns.{_key(column.name)}]", *_column(column, loaded)]
    kinds = {reason: kind for kind, reason in SET_ASIDE.items()}
    for name, reason in loaded.summary.dropped.items():
        if reason in kinds:
            lines += ["", f"[columns.{_key(name)}]", _entry("kind", kinds[reason])]
    if table.task == "classification":
        lines += ["", f"[columns.{_key(table.target)}]", *_target(loaded)]
    return "\n".join(lines) + "\n"


def _target(loaded: Loaded) -> Iterator[str]:
    table = loaded.table
    declared = loaded.declared.get(table.target, Declaration())
    if loaded.cuts is None:
        yield _entry("kind", "categorical")
        yield "# " * (not declared.public) + _entry("categories", table.classes)
    unlabelled = bool(len(table) <= loaded.row_numbers[-1])
    yield "# " * (declared.nullable is None) + _entry("nullable", declared.nullable or unlabelled)


def _column(column: Column, loaded: Loaded) -> Iterator[str]:
    declared = loaded.declared.get(column.name, Declaration())
    yield _entry("kind", kind_of(column))
    domain = [
        _entry("bounds", _points(column, column.bounds)) if column.numeric else _entry("categories", column.categories),
        _entry("nullable", column.nullable),
    ]
    yield from (line if column.declared else f"# {line}" for line in domain)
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
        rounded = [
            value if column.decimals is None or column.declared else round(value, column.decimals) for value in values
        ]
        return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in map(float, rounded)]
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
