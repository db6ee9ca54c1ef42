"""Where linked tables come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pettk.api import InputError, installed
from pettk.api.cells import TableOptions
from pettk_plugins.databases.layout import Shape


@dataclass(kw_only=True, eq=False)
class Tables:
    """Tables that are files or DataFrames."""

    name: str | None = None
    """What reports call it. It holds no password."""
    path: Path | None = None
    tables: Mapping[str, Any]
    declared: Mapping[str, Shape] = field(default_factory=dict)
    """What a database says of its tables."""

    @property
    def names(self) -> list[str]:
        return list(self.tables)

    def source(self, name: str, options: TableOptions) -> Any:
        return self.tables[name]

    def holds_text(self, table: str, column: str) -> bool:
        """Whether a key or a stand-in can stand in the column."""
        return True


def files_in(folder: Path) -> dict[str, Path]:
    """Its tables by name, without notes, schemas and side files."""
    suffixes = sorted({end for kind in installed("formats") for end in kind.suffixes}, key=len, reverse=True)
    try:
        files = sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] not in ".~")
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    found: dict[str, Path] = {}
    for path in files:
        plain = path.name[:-3] if path.name.lower().endswith(".gz") else path.name
        end = next((end for end in suffixes if plain.lower().endswith(end)), None)
        name = plain[: -len(end)] if end else ""
        if not name or name.lower() in ("readme", "license", "licence") or (folder / name) in files:
            continue
        if name in found:
            raise InputError(f"{folder} has the table {name!r} as {found[name].name} and {path.name}; keep one")
        found[name] = path
    return found
