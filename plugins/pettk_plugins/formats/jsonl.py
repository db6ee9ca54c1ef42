"""JSON Lines. pyarrow's reader stops at "N/A" among numbers, and pandas' rounds long whole numbers."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pettk.api import Format, InputError, Source

if TYPE_CHECKING:
    import pandas as pd


class JsonLines(Format):
    """JSON Lines, with one object on each line, or one JSON array of objects."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson", ".json")
    spelled = True

    def read(self, source: Source) -> "pd.DataFrame":
        import pandas as pd

        array = next(filter(str.strip, source.lines()), "").lstrip().startswith("[")
        if not array and source.count_lines() > source.options.max_rows:
            source.check_size(rows=sum(map(bool, map(str.strip, source.lines()))))
        unit = "item" if array else "line"
        columns: dict[str, list[Any]] = {}
        lines: list[int] = []
        for number, record in _records(source, array):
            if not isinstance(record, dict):
                raise InputError(f'{source.name}, {unit} {number}: a row is an object, such as {{"age": 30}}')
            for key, value in _flat(record, ""):
                cells = columns.setdefault(key, [])
                if len(cells) > len(lines):
                    raise InputError(f"{source.name}, {unit} {number}: two values are named {key!r}; rename one")
                cells += [None] * (len(lines) - len(cells))
                cells.append(value)
            lines.append(number)
            source.check_size(rows=len(lines), columns=len(columns))
        for cells in columns.values():
            cells += [None] * (len(lines) - len(cells))
        return pd.DataFrame(columns, index=pd.Index(lines, name=unit), dtype=object, copy=False)


def _records(source: Source, array: bool) -> Iterator[tuple[int, Any]]:
    number = 0
    try:
        if array:
            yield from enumerate(json.loads("".join(source.lines())), 1)
            return
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                yield number, json.loads(line)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source.name}, line {number or getattr(error, 'lineno', 1)} is not JSON "
            f"({getattr(error, 'msg', 'too long or too deep')}); write one whole object on each line"
        ) from None


def _flat(record: dict[str, Any], prefix: str, depth: int = 8) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value
