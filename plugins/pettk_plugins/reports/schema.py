"""A schema file for a table that has been read."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import Any

import tomlkit

from pettk.api import Column, Floats, Quorum, Rule, Table
from pettk_plugins.reports.bounds import round_bounds

_INTRODUCTION = """\
# A pettk schema: edit it, and pass it as --schema.
#
# The lines below that start with # are proposals from the rows: round bounds, and the categories that many people
# hold. Removing a # declares that line public, and a DP method then spends nothing on finding it. So remove it only
# if you could have written the line without the rows, and mend it first if you know better.
#
# Kinds are numeric, categorical and date, or identifier, text and ignore, which set a column aside.
"""
_EPOCH = datetime(1970, 1, 1)
_DAYS = (datetime(1000, 1, 1) - _EPOCH).days, (datetime(9999, 12, 31) - _EPOCH).days
_EXAMPLES = {"target": "COLUMN", "quasi_identifiers": ["COLUMN", "COLUMN"], "sensitive": "COLUMN"}


def schema_text(table: Table, rules: Sequence[Rule], stated: Mapping[str, Any], seen: Mapping[str, Any]) -> str:
    lines = [_INTRODUCTION]
    lines += [_entry(key, value) for key, value in stated.items() if key != "columns"]
    lines += [f"## {_entry(key, value)}" for key, value in _EXAMPLES.items() if key not in stated]
    lines += [f"# {_entry(key, value)}" for key, value in seen.items() if key not in stated]
    if written := [rule.text for rule in table.rules if rule.written]:
        lines.append(_entry("rules", written))
    if found := [rule.text for rule in rules if rule not in table.rules and rule.writable]:
        lines += [
            "## The rows obey these rules. A DP method keeps one only if you list it under `rules`.",
            *(f"##   {_value(text)}," for text in found),
        ]
    flat = table.with_target_column()
    for name, keys in seen["columns"].items():
        declared = stated["columns"].get(name, ())
        lines += ["", f"[columns.{_key(name)}]"]
        if name in flat.names and not (name == table.target and "bins" in stated):
            j = flat.index(name)
            lines += _column(flat.columns[j], flat.values[:, j], table, declared, keys)
        else:
            lines += ["# " * (key not in declared) + _entry(key, value) for key, value in keys.items()]
    return "\n".join(lines) + "\n"


def _column(
    column: Column, values: Floats, table: Table, declared: Collection[str], seen: Mapping[str, Any]
) -> Iterator[str]:
    """What is not declared is proposed in a comment, with a domain that shows no few people."""
    yield _entry("kind", "date" if column.date_format else "duration" if column.duration else column.kind)
    keys: dict[str, Any] = {}
    if column.numeric:
        bounds = column.bounds if column.declared else round_bounds(column, values, Quorum(len(table), table.people))
        keys["bounds"] = _points(column, bounds)
    elif not column.separator:
        common = table.holders(values, len(column.categories)) >= max(table.rare_below, Quorum.MANY)
        keys["categories"] = tuple(compress(column.categories, common | column.declared))
    unlisted = keys.get("categories", column.categories) != column.categories
    keys |= {"nullable": column.nullable or unlisted or seen.get("nullable", False)}
    if column.date_format:
        keys["format"] = column.date_format
    elif column.numeric:
        keys["decimals"] = 15 if column.decimals is None else column.decimals
    for key, value in {**keys, **seen, "nullable": keys["nullable"]}.items():
        if value == ():
            yield "## Few people hold any one value, so no `categories` are proposed."
        else:
            yield "# " * (key not in declared) + _entry(key, value)
    if column.missing_codes:
        yield "# " * ("missing" not in declared) + _entry("missing", column.missing_codes)
    for key in ("ordered", "separator"):
        if getattr(column, key):
            yield _entry(key, getattr(column, key))
    if column.bands:
        yield _entry("bands", [_points(column, level) for level in column.bands])
    for category, path in (column.hierarchy or {}).items():
        yield f"hierarchy.{_entry(category, path)}"


def _points(column: Column, values: tuple[float, ...]) -> list[Any]:
    if not column.date_format:
        return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in map(float, values)]
    moments = [_EPOCH + timedelta(seconds=round(min(max(days, _DAYS[0]), _DAYS[1]) * 86400)) for days in values]
    return [moment.date() if column.integer else moment for moment in moments]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_value, value)) + "]"
    # TOML 1.0, which Python reads, has no \e.
    return re.sub(r"\\(.)", lambda match: r"\u001b" if match[1] == "e" else match[0], tomlkit.item(value).as_string())


def _entry(key: str, value: Any) -> str:
    return f"{_key(key)} = {_value(value)}"
