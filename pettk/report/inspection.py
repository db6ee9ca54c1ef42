"""What `pettk.inspect` found, and the schema that it proposes."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pettk.base import InputError
from pettk.base.files import write_text
from pettk.base.jsonable import Plain, plain
from pettk.components.registry import registry
from pettk.data import schema
from pettk.data.loading import Loaded
from pettk.data.rules import rules_of
from pettk.data.summary import DataSummary, Reidentification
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
    reidentification: Reidentification | None = None
    """Where the quasi-identifiers were named."""
    _loaded: Loaded = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "data": plain(self.data),
            "features": plain(self.features),
            "rules": plain(self.rules),
            "reidentification": plain(self.reidentification),
        }

    def to_schema(self) -> str:
        """TOML for `schema=`. What was only seen in the rows is in comments, and so is not declared public."""
        loaded, table = self._loaded, self._loaded.table
        if loaded.linked:
            return loaded.linked.schema()
        given = {key: value for key, value in loaded.options.given().items() if key in schema.STORED_OPTIONS}
        declared = {
            name: {key for key, one in vars(said).items() if one is not None} for name, said in loaded.declared.items()
        }
        columns: dict[str, dict[str, Any]] = {name: {} for name in (*table.names, table.target) if name}
        for name, unit in loaded.style.affixes.items():
            columns[name] = {"unit": "#".join(unit)}
        if table.target:
            said = loaded.declared.get(table.target, schema.Declaration())
            columns[table.target]["nullable"] = said.nullable or bool(len(table) <= loaded.row_numbers[-1])
        kinds = {reason: kind for kind, reason in schema.SET_ASIDE.items()}
        for name, reason in self.data.dropped.items():
            if name != loaded.options.group:
                columns[name], declared[name] = (
                    {"kind": kinds.get(reason, "ignore")},
                    {"kind"} if reason in kinds else set(),
                )
        stated = {"format": schema.FORMAT, **given, "columns": declared}
        seen = {"decimal": loaded.style.mark, **({"task": table.task} if table.task == "regression" else {})}
        return registry().ask(
            "pettk_write_schema", table=table, rules=rules_of(table), stated=stated, seen=seen | {"columns": columns}
        )

    def write_schema(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        path = Path(path).expanduser()
        if path.suffix.lower() != ".toml":
            raise InputError(f"a schema's name ends in .toml, and {path} does not")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} already exists; give another name, or --overwrite")
        write_text(path, self.to_schema())
