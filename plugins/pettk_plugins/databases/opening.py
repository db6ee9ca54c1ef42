"""A folder, a dict of frames or a database, as the core takes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pettk.api.cells import Parts, TableOptions
from pettk_plugins.databases.arranging import Arrangement
from pettk_plugins.databases.sources import Tables, files_in


@dataclass(frozen=True)
class Database:
    tables: Tables

    @property
    def names(self) -> list[str]:
        return self.tables.names

    def source(self, name: str, options: TableOptions) -> Any:
        return self.tables.source(name, options)

    def arrange(self, parts: Parts, holdout: "Database | None", *, guess: bool) -> Arrangement:
        return Arrangement(self.tables, parts, holdout.tables if holdout else None, guess=guess)


def opened(source: Mapping[Any, Any] | Path | str) -> Database | None:
    if isinstance(source, Mapping):
        return Database(Tables(tables={str(name): frame for name, frame in source.items()}))
    if isinstance(source, Path) and source.is_dir():
        files = files_in(source)
        return Database(Tables(name=source.resolve().name, path=source, tables=files)) if files else None
    from pettk_plugins.databases.sql import reflected

    return Database(reflected(source))
