"""The cache. It holds derived personal data, so it is private to the user, bounded, and never unpickled."""

import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

from pettk.base import InputError
from pettk.base.files import replacing
from pettk.components.attempts import Outcome
from pettk.run.cache import codec

UNCACHED = "uncached-"
"""The prefix of a key that is never stored."""

_DEFAULT_MEGABYTES = 2000


def cache_folder() -> Path:
    """A folder that only pettk writes to, so that clearing it is safe wherever `PETTK_CACHE` points."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PETTK_CACHE") or user_cache_path("pettk")).expanduser() / "pettk-entries"


def cache_size() -> int:
    """The bytes that the cache holds."""
    return sum(size for _, size, _ in _entries(cache_folder()))


def clear_cache() -> int:
    """Delete every cached release and prediction. Returns the bytes freed."""
    size = cache_size()
    try:
        shutil.rmtree(cache_folder())
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"cannot clear the cache in {cache_folder()}: {error.strerror}") from None
    return size


def cache_limit() -> int:
    """The most bytes that the cache keeps."""
    setting = os.environ.get("PETTK_CACHE_MB", str(_DEFAULT_MEGABYTES))
    if not setting.isdecimal():
        raise InputError(f"PETTK_CACHE_MB is {setting!r}; give a whole number of megabytes")
    return int(setting) * 10**6


class Store:
    """Outcomes by key. With `enabled` false it holds nothing, but in memory what it is given while it `remembers`."""

    def __init__(self, *, enabled: bool) -> None:
        self._folder = cache_folder()
        self._limit = cache_limit()
        self._reads = self._writes = enabled
        self._in_use: set[Path] = set()
        self._unpruned = 0
        self.remembers = False
        self._memory: dict[str, Outcome] = {}

    def get(self, key: str) -> Outcome | None:
        """None if the entry is absent or damaged."""
        if not self._reads or key.startswith(UNCACHED):
            return self._memory.get(key)
        path = self._folder / f"{key}.npz"
        try:
            with path.open("rb") as file:
                stored_key, outcome = codec.read(file)
        except Exception:
            return None
        if stored_key != key or not isinstance(outcome, Outcome):
            return None
        self._in_use.add(path)
        with suppress(OSError):
            path.touch()
        return outcome

    def put(self, key: str, outcome: Outcome) -> None:
        """Failures are not kept, nor is an entry so large that it would push out many others."""
        if self.remembers and outcome.lasting and not self._reads:
            self._memory[key] = outcome
        if not self._writes or key.startswith(UNCACHED) or not outcome.lasting:
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._folder / f"{key}.npz") as partial:
                partial.touch(mode=0o600)
                with partial.open("wb") as file:
                    codec.write((key, outcome), file, limit=self._limit // 16)
                self._unpruned += partial.stat().st_size
        except codec.Unstorable:
            return
        except OSError as error:
            self._writes = False
            warnings.warn(f"going on without the cache: cannot write to {self._folder}: {error.strerror}", stacklevel=1)
        if self._unpruned > self._limit // 8:
            self.prune()

    def prune(self) -> None:
        """Drop the entries used longest ago, down to the limit. Those that this run counts on are spared."""
        self._unpruned = 0
        entries = sorted(_entries(self._folder))
        excess = sum(size for _, size, _ in entries) - self._limit
        for _, size, path in entries:
            if excess > 0 and path not in self._in_use:
                path.unlink(missing_ok=True)
                excess -= size

    def close(self) -> None:
        self._in_use.clear()
        if self._unpruned:
            self.prune()


def _entries(folder: Path) -> list[tuple[float, int, Path]]:
    entries = []
    for path in folder.iterdir() if folder.is_dir() else ():
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    return entries
