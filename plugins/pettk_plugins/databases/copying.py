"""The tables that are handed over, as frames, files or a database."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pettk.api import InputError, Table, installed
from pettk.api.cells import Parts
from pettk_plugins.databases.plan import Plan
from pettk_plugins.databases.sources import Tables
from pettk_plugins.databases.targets import check_out, target_of


@dataclass(frozen=True, eq=False, repr=False)
class Copy:
    plan: Plan
    parts: Parts
    source: Tables
    tables: dict[str, Table]
    """All but the public ones."""

    def frames(self) -> dict[str, pd.DataFrame]:
        return {name: self.frame(name) for name in self.source.names}

    def frame(self, name: str, *, text: bool = False) -> pd.DataFrame:
        if name in self.tables:
            return self.parts.frame(name, self.tables[name], text=text)
        keys = self.plan.real.tables[name]
        if isinstance(given := self.source.source(name, self.parts.options), pd.DataFrame):
            return given.set_axis(keys.raw.names, axis=1).reset_index(drop=True)
        return pd.DataFrame({column: _typed(*keys.of((column,))) for column in keys.raw.names})

    @contextmanager
    def writing(self, out: Any, overwrite: bool) -> Iterator[str | None]:
        # Again, since a slow PET leaves time for something to appear.
        check_out(out, self.source, overwrite)
        place, database = target_of(out)
        if database:
            from pettk_plugins.databases.loading import loading
        if not isinstance(place, Path):
            with loading(self.plan, self.source, self.frame, place, overwrite):
                yield None
            return
        real = Path(os.path.realpath(place))
        try:
            with tempfile.TemporaryDirectory(prefix=".", dir=real.parent) as hidden:
                partial = Path(hidden) / real.name
                if database:
                    with loading(self.plan, self.source, self.frame, partial, overwrite):
                        pass
                else:
                    self._files(partial)
                yield _sha256(partial)
                for path in [*partial.iterdir()] if real.is_dir() else ():
                    path.replace(real / path.name)
                if not real.is_dir():
                    partial.replace(real)
        except OSError as error:
            raise InputError(f"cannot write {place}: {error.strerror or error}") from None

    def _files(self, folder: Path) -> None:
        """Each in its source's format, if that can be written, and otherwise as CSV."""
        folder.mkdir()
        writable = [end for kind in installed("formats") for end in kind.writes]
        for name in self.source.names:
            if Path(name).name != name:
                raise InputError(f"the table {name!r} cannot be the name of a file; give --out a .sqlite file or a URL")
            given = self.source.tables[name]
            own = given.name if isinstance(given, Path) else ""
            if name in self.tables:
                kept = any(own.lower().endswith(end) for end in writable)
                self.parts.write(name, self.tables[name], folder / (own if kept else f"{name}.csv"))
            elif own:
                shutil.copyfile(given, folder / own)
            else:
                self.frame(name).to_csv(folder / f"{name}.csv", index=False)


def _typed(codes: Any, words: list[str]) -> Any:
    """Numbers, where every cell is one and none would lose a leading zero or a digit."""
    cells = pd.Series(np.array([*words, None], dtype=object)[codes])
    numbers = pd.to_numeric(cells, errors="coerce")
    plain = not any(len(word) > 15 or (word[0] == "0" and word[1:2].isdecimal()) for word in words)
    return numbers.convert_dtypes(convert_floating=False) if plain and numbers.isna().equals(cells.isna()) else cells


def _sha256(path: Path) -> str:
    """Of a file; or of a folder, that of the lines which `sha256sum *` prints in it."""
    if path.is_dir():
        lines = (f"{_sha256(one)}  {one.name}\n" for one in sorted(path.iterdir()))
        return hashlib.sha256("".join(lines).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
