"""Writing a file whole or not at all."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pettk.base.errors import InputError


def behind_links(path: Path) -> Path:
    """The file that `path` stands for, whether or not it exists yet."""
    return Path(os.path.realpath(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, with the suffixes of `path`. It becomes `path` only if the block ends well.

    As when a file is written in place, a symbolic link is followed, and the file keeps its mode and its owners.
    """
    real = behind_links(path)
    partial = real.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        if existed := real.exists():
            if not real.is_file() or not os.access(real, os.W_OK):
                raise OSError(errno.EACCES, "it is not a file that you may write")
            partial.touch(0o600)
        yield partial
        if existed:
            _keep_access(real, partial)
        partial.replace(real)
    finally:
        partial.unlink(missing_ok=True)


def _keep_access(old: Path, new: Path) -> None:
    # Only root can give a file away, and only a member to a group. Windows has neither.
    for owner in ({"group": old.stat().st_gid}, {"user": old.stat().st_uid}) * (os.name == "posix"):
        with suppress(OSError):
            shutil.chown(new, **owner)
    shutil.copymode(old, new)


def write_text(path: Path, text: str) -> None:
    """In UTF-8, making the folder if need be."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8", errors="replace", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
