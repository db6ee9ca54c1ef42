"""Where a protected table or model goes: checked before any budget is spent, and written whole or not at all."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pettk.base import InputError
from pettk.base.files import replacing
from pettk.protocol.settings import Handover
from pettk.results.ledger import read_ledger
from pettk.results.statement import side_file

T = TypeVar("T")


class Output:
    def __init__(self, out: str | os.PathLike[str] | None, settings: Handover, inputs: Sequence[Any]) -> None:
        self.path = None if out is None else Path(out).expanduser()
        self.record = None if settings.record is None else Path(settings.record).expanduser()
        self._overwrite = settings.overwrite
        named = [source for source in (*inputs, settings.evidence) if isinstance(source, str | os.PathLike)]
        self._inputs = [Path(source).expanduser() for source in named]
        self._check()
        if self.record:
            read_ledger(self.record)

    def write(
        self, write: Callable[[Path], T], state: Callable[[Path | None], dict[str, Any]]
    ) -> tuple[T | None, dict[str, Any]]:
        """What `write` returns, and the statement. The file and its side file are complete before either is named."""
        if self.path is None:
            return None, state(None)
        # Again, since a slow PET leaves time for a file to appear.
        self._check()
        try:
            with replacing(side_file(self.path)) as side, replacing(self.path) as partial:
                written, stated = write(partial), state(partial)
                side.write_text(json.dumps(stated, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror or error}") from None
        return written, stated

    def _check(self) -> None:
        made = [self.path, side_file(self.path)] if self.path and self.path.name else [self.path]
        for path in filter(None, [*made, self.record]):
            flag = "--record" if path is self.record else "--out"
            try:
                if path.exists() and any(source.exists() and path.samefile(source) for source in self._inputs):
                    raise InputError(f"{path} is an input, which is never overwritten; give another {flag}")
                if path.is_dir():
                    raise InputError(f"{path} is a folder; give {flag} the name of a file")
                if path is not self.record and self.record and path.resolve() == self.record.resolve():
                    raise InputError(f"{path} is handed over, and the record is internal; give another --record")
                if path is not self.record and os.path.lexists(path) and not self._overwrite:
                    raise InputError(f"{path} already exists; give another --out, or --overwrite")
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
                raise InputError(f"cannot write {path}: {path.parent} is not a folder that you can write in")
