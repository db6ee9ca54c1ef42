"""JSON Lines: one object a line. One array of objects is read too."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from pettk.base import InputError
from pettk.data.formats.text import Text
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Raw, Words, distinct_names


def read_jsonl(text: Text, options: TableOptions) -> Raw:
    array = next(filter(str.strip, text.lines()), "").lstrip().startswith("[")
    unit = "item" if array else "line"
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    for number, record in _records(text, array):
        if not isinstance(record, dict):
            raise InputError(f'{text.name}, {unit} {number}: a row is an object, such as {{"age": 30}}')
        for key, value in _flat(record, ""):
            cells = columns.setdefault(key, [])
            if len(cells) > len(lines):
                raise InputError(f"{text.name}, {unit} {number}: two values are named {key!r}; rename one")
            cells += [None] * (len(lines) - len(cells))
            cells.append(value)
        lines.append(number)
        check_shape(len(lines), len(columns), text.name, options)
    names, warnings = distinct_names(list(columns), text.name, options.target)
    values = list(columns.values())
    return Raw(
        name=text.name,
        names=names,
        column=lambda j: Words.of_objects(values[j] + [None] * (len(lines) - len(values[j]))),
        lines=np.array(lines),
        unit=unit,
        warnings=(*text.warnings, *warnings),
    )


def _records(text: Text, array: bool) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        if array:
            yield from enumerate(json.loads("".join(text.lines())), 1)
            return
        for number, line in enumerate(text.lines(), 1):
            if line.strip():
                yield number, json.loads(line)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{text.name}, line {number or getattr(error, 'lineno', 1)} is not JSON "
            f"({getattr(error, 'msg', 'too long or too deep')}); write one whole object on each line"
        ) from None


def _flat(record: dict[str, Any], prefix: str, depth: int = 8) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value
