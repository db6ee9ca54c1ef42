"""`pettk.inspect`: how a table is read."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import Column, Floats, InputError
from pettk.base.files import write_text
from pettk.base.jsonable import Plain, plain
from pettk.data.loading import Loaded, load_table
from pettk.data.options import TableOptions
from pettk.data.rules import rules_of
from pettk.data.spelling.dates import is_clock, write_date
from pettk.data.summary import DataSummary, kind_of
from pettk.results.records import FORMAT


@dataclass(frozen=True, kw_only=True)
class Seen:
    """A feature as the rows show it. Unlike a run's results, this holds real values."""

    kind: str
    missing: float
    """The share of cells that are missing."""
    declared: bool
    range: tuple[float, float] | tuple[str, str] | None = None
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Inspection(Plain):
    """What `pettk.inspect` found."""

    data: DataSummary
    features: dict[str, Seen]
    rules: tuple[dict[str, Any], ...] = ()
    """The rules that the rows obey: each as `text` for a schema, in `words`, and how many it is `broken_by`."""
    _loaded: Loaded = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "data": plain(self.data),
            "features": plain(self.features),
            "rules": plain(self.rules),
        }

    def to_schema(self) -> str:
        """TOML for `schema=`. What was only seen in the rows is in comments, and so is not declared public."""
        from pettk.data.schema_text import schema_text

        return schema_text(self._loaded)

    def write_schema(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        path = Path(path).expanduser()
        if path.suffix.lower() != ".toml":
            raise InputError(f"a schema's name ends in .toml, and {path} does not")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} already exists; give another name, or --overwrite")
        write_text(path, self.to_schema())


def inspect(data: Any, *, target: str | None = None, **table_options: Any) -> Inspection:
    """Read a file or a DataFrame as `evaluate` would, and say what was found. The target is optional."""
    loaded = load_table(data, TableOptions.of({"target": target, **table_options}), varied_target=False)
    table = loaded.table
    features = {column.name: _seen(column, table.values[:, j]) for j, column in enumerate(table.columns)}
    rules = tuple(
        {
            "text": rule.text,
            "words": rule.words,
            "declared": rule in table.rules,
            "broken_by": int(rule.broken_in(table).sum()),
        }
        for rule in rules_of(table)
    )
    return Inspection(data=loaded.summary, features=features, rules=rules, _loaded=loaded)


def _seen(column: Column, values: Floats) -> Seen:
    present = values[~np.isnan(values)]
    ends: Any = None
    if column.numeric and len(present):
        ends = float(str(present.min())), float(str(present.max()))
        if column.date_format:
            form = "%Y-%m-%d" if column.integer else "%Y-%m-%d %H:%M:%S"
            form = "%H:%M:%S" if is_clock(column.date_format) else form
            ends = tuple(write_date(end, form) for end in ends)
    return Seen(
        kind=kind_of(column),
        missing=1 - len(present) / len(values),
        declared=column.declared,
        range=ends,
        categories=None if column.numeric else column.categories,
    )
