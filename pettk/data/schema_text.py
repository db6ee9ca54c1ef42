"""A schema file for a table that has been read."""

import re
from collections.abc import Iterator
from typing import Any

import tomlkit

from pettk.base import Column
from pettk.data.loading import Loaded, kind_of
from pettk.data.schema import FORMAT, SET_ASIDE, STORED_OPTIONS
from pettk.data.spelling.dates import to_moment

_INTRODUCTION = """\
# A pettk schema: edit it, and pass it as --schema.
#
# The lines below that start with # show what was seen in the rows, so keep this file as private as the table.
# Remove the # only once a line says what you knew without the rows, such as the limits of a scale or a full list of
# codes. That makes the column's domain public; when all are, the bounds-from-data caveat is lifted.
#
# Kinds are numeric, categorical and date, or identifier, text and ignore, which set a column aside.
"""
_EXAMPLES = {"target": "COLUMN", "quasi_identifiers": ["COLUMN", "COLUMN"], "sensitive": "COLUMN"}


def schema_text(loaded: Loaded) -> str:
    table = loaded.table
    lines = [_INTRODUCTION, _entry("format", FORMAT)]
    for key in STORED_OPTIONS:
        if (value := getattr(loaded.options, key)) is not None:
            lines.append(_entry(key, value))
        elif key in _EXAMPLES:
            lines.append(f"## {_entry(key, _EXAMPLES[key])}")
    for column in table.columns:
        lines += ["", f"[columns.{_key(column.name)}]", *_column(column)]
    kinds = {reason: kind for kind, reason in SET_ASIDE.items()}
    for name, reason in loaded.summary.dropped.items():
        if reason in kinds:
            lines += ["", f"[columns.{_key(name)}]", _entry("kind", kinds[reason])]
    if (declared := loaded.declared.get(table.target)) and declared.kind == "categorical":
        lines += ["", f"[columns.{_key(table.target)}]", _entry("kind", "categorical")]
        lines += [_entry("categories", table.classes)] * declared.public
    elif table.target in (loaded.options.keep or ()):
        lines += ["", f"[columns.{_key(table.target)}]", _entry("kind", "categorical")]
    return "\n".join(lines) + "\n"


def _column(column: Column) -> Iterator[str]:
    yield _entry("kind", kind_of(column))
    domain = [
        _entry("bounds", _points(column, column.bounds)) if column.numeric else _entry("categories", column.categories),
        _entry("nullable", column.nullable),
    ]
    if kind_of(column) == "numeric" and column.decimals is not None:
        domain.append(_entry("decimals", column.decimals))
    yield from (line if column.declared else f"# {line}" for line in domain)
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
