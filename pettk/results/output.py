"""Where a table or model goes: checked before any budget is spent, recorded, and written whole or not at all."""

import datetime
import json
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, TypeVar

from pettk.base import InputError
from pettk.base.files import behind_links, replacing
from pettk.protocol.settings import Handover
from pettk.results.ledger import append_entry, read_ledger
from pettk.results.statement import note_file, note_text, side_file

T = TypeVar("T")


class Output:
    def __init__(
        self, out: str | os.PathLike[str] | None, settings: Handover, inputs: Sequence[Any], *, several: bool = False
    ) -> None:
        """With `several`, `out` holds linked tables, and whoever writes them checks it."""
        if not isinstance(out, str | os.PathLike | None):
            raise InputError(f"give the name of the file to write, not a {type(out).__name__}")
        self.path = None if out is None else Path(out).expanduser()
        self.record = None if settings.record is None else Path(settings.record).expanduser()
        self.total: dict[str, Any] | None = None
        """What the record shows to be spent on the table, once the release is in it."""
        self._overwrite, self._several = settings.overwrite, several
        named = [source for source in (*inputs, settings.evidence) if isinstance(source, str | os.PathLike)]
        self._inputs = [Path(source).expanduser() for source in named]
        self._check()
        if self.record:
            read_ledger(self.record)

    def write(
        self,
        write: Callable[[Path], T],
        state: Callable[[Path | None], dict[str, Any]],
        entry: Callable[[], dict[str, Any]] = dict,
    ) -> tuple[T | None, dict[str, Any]]:
        """What `write` returns, and the statement. Both files are complete, and recorded, before either is named."""
        if self.path is None:
            self.enter(entry)
            return None, state(None)
        # Again, since a slow PET leaves time for a file to appear.
        self._check()
        try:
            with ExitStack() as more, replacing(self.path) as partial:
                written, stated = write(partial), state(partial)
                self._describe(more, stated, entry)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror or error}") from None
        return written, stated

    def write_several(
        self,
        writing: AbstractContextManager[str | None],
        state: Callable[[Path | None], dict[str, Any]],
        entry: Callable[[], dict[str, Any]],
    ) -> dict[str, Any]:
        """The statement. `writing` gives the tables' hash, and keeps them only once they are recorded."""
        self._check()
        with ExitStack() as more, writing as sha256:
            self._describe(more, stated := state(None) | {"sha256": sha256}, entry)
        return stated

    def _describe(self, more: ExitStack, stated: dict[str, Any], entry: Callable[[], dict[str, Any]]) -> None:
        """Write the side file and the note, which get their names when `more` closes; and record the release."""
        if self.path:
            text = json.dumps(stated, indent=1, ensure_ascii=False) + "\n"
            more.enter_context(replacing(side_file(self.path))).write_text(text, encoding="utf-8")
            # An earlier release's note must not stand beside this one.
            if "note" in stated or note_file(self.path).exists():
                text = note_text(self.path, {"note": (), **stated})
                more.enter_context(replacing(note_file(self.path))).write_text(text, encoding="utf-8")
        self.enter(entry, stated["sha256"])

    def enter(self, entry: Callable[[], dict[str, Any]], sha256: str | None = None) -> None:
        """Add the release to the record, if there is one. Nothing may be handed over before this has returned."""
        if self.record:
            about = {"date": datetime.date.today().isoformat(), "output": self.path and self.path.name}
            self.total = append_entry(self.record, {**about, "output_sha256": sha256, **entry()})

    def _check(self) -> None:
        made = [self.path, side_file(self.path), note_file(self.path)] if self.path and self.path.name else [self.path]
        if self.path and self.record and behind_links(self.path) in behind_links(self.record).parents:
            raise InputError(f"{self.path} is handed over, and the record is internal; give another --record")
        for path in filter(None, [*made[self._several :], self.record]):
            flag = "--record" if path is self.record else "--out"
            try:
                if path.exists() and any(source.exists() and path.samefile(source) for source in self._inputs):
                    raise InputError(f"{path} is an input, which is never overwritten; give another {flag}")
                if path.exists() and not path.is_file():
                    raise InputError(f"{path} is a folder or a device; give {flag} the name of a file")
                if path is not self.record and self.record and behind_links(path) == behind_links(self.record):
                    raise InputError(f"{path} is handed over, and the record is internal; give another --record")
                if path is not self.record and os.path.lexists(path) and not self._overwrite:
                    raise InputError(f"{path} already exists; give another --out, or --overwrite")
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            folder = behind_links(path).parent
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise InputError(f"cannot write {path}: {folder} is not a folder that you can write in")
