"""What `protect` does for a `Deidentifier`: its key, and its release as the file shows it."""

import os
import secrets
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from pettk.base import Deidentifier, InputError, Ints, Origin, Table
from pettk.base.format import Description
from pettk.data.loading import Loaded
from pettk.data.reader import Style
from pettk.protocol.recipe import Made
from pettk.workflows.stand_ins import in_places

_KEY_BYTES = 32


def read_key(path: Path) -> bytes:
    """The key in this file. If there is none, the operating system makes one, in a file for its owner alone."""
    try:
        if not os.path.lexists(path):
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(secrets.token_hex(_KEY_BYTES), file=file)
        if not path.is_file():
            raise InputError(f"the key file {path} is not a plain file; give --key-file the name of one, or a new name")
        # Windows has no such mode: there the folder's own permissions protect the file.
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise InputError(
                f"others can read or change the key file {path}; if nobody has, run chmod 600 on it, and otherwise "
                "give --key-file a new name"
            )
        key = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot use the key file {path}: {error.strerror}") from None
    # An editor's new line must not change every pseudonym.
    if len(key := key.strip() if key.isascii() else key) < _KEY_BYTES:
        raise InputError(
            f"the key in {path} is too short, at under {_KEY_BYTES} bytes; give --key-file a new name, and pettk "
            "makes one"
        )
    return key


def origin_of(loaded: Loaded, key_file: str | None, faked: Collection[str]) -> Origin:
    def cells(name: str) -> tuple[Sequence[str], Ints]:
        if loaded.raw is None:
            raise InputError(f"the cells of column {name!r} are not in a ready Table; give a file or a DataFrame")
        found = loaded.raw.cells(name).as_words()
        return found.words, found.codes[loaded.row_numbers]

    key = secrets.token_bytes(_KEY_BYTES) if key_file is None else read_key(Path(key_file).expanduser())
    aside = {name: why for name, why in loaded.summary.dropped.items() if name not in faked}
    return Origin(table=loaded.table, set_aside=aside, cells=cells, key=key)


def as_shown(pet: Deidentifier, made: Made, style: Style, origin: Origin, loaded: Loaded) -> tuple[Made, Table, Style]:
    """What is said of the release, and the table and style to write."""
    written = pet.written(made, origin)
    table, note = written.table, [*written.stated.get("note", ()), *made.stated.get("note", ())]
    made = replace(made, notes=(*made.notes, *written.notes), stated={**made.stated, **written.stated, "note": note})
    # A year is no date, and a pseudonym no number, so such a column does not take its source's type.
    forms = {(one.name, one.kind, one.date_format) for one in origin.table.columns}
    described = {
        one.name: Description(key=one.name not in origin.table.names)
        for one in table.columns
        if (one.name, one.kind, one.date_format) not in forms
    }
    return made, *in_places(table, replace(style, descriptions={**style.descriptions, **described}), loaded)
