"""From a path or a DataFrame to the reader for its format."""

import gzip
import os
import warnings
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from pettk.base import Format, InputError, PettkError, Unavailable, suggest
from pettk.data.formats.choosing import default_format, reader_for
from pettk.data.formats.grids import read_grid
from pettk.data.formats.source import OpenFile
from pettk.data.limits import check_bytes, check_shape, check_unpacked
from pettk.data.options import TableOptions
from pettk.data.raw import Raw


def read_source(source: Any, options: TableOptions, known: Collection[str] = ()) -> Raw:
    """`known` are names that the header is expected to hold, besides the target; or a schema's columns, by name."""
    if isinstance(source, str) and "\n" in source:
        raise InputError("the data is the name of a file, and not its text; read the text into a DataFrame first")
    if isinstance(source, str | os.PathLike):
        raw = read_file(Path(source).expanduser(), options, known)
    else:
        from pettk.data.formats.frames import read_frame

        raw = replace(read_frame(source, "the DataFrame", options), in_memory=True)
    if not len(raw) or not raw.names:
        raise InputError(f"{raw.name} has no rows of data")
    check_shape(len(raw), len(raw.names), raw.name, options)
    return raw


def read_file(path: Path, options: TableOptions, known: Collection[str], chosen: Format | None = None) -> Raw:
    try:
        if not path.exists():
            beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            near = suggest(path.name, beside)
            raise InputError(f"there is no file {path}; " + (near if near.endswith("?") else "check the path"))
        if not path.is_file():
            raise InputError(f"{path} is a folder or a pipe; give one file")
        with path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        check_bytes(path.stat().st_size, path.name, options)
        with cast(IO[bytes], gzip.open(path)) if packed else path.open("rb") as stream:
            if packed:
                check_unpacked(stream, path.name, options)
            return _read_open(OpenFile(path, stream, options, known), chosen)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_open(source: OpenFile, chosen: Format | None) -> Raw:
    if not (start := source.stream.read(64)):
        raise InputError(f"{source.name} is empty")
    source.stream.seek(0)
    chosen = chosen or reader_for(source.path, start)
    try:
        # Libraries warn of styles and extensions that do not touch the values.
        with warnings.catch_warnings(action="ignore"):
            found = chosen.read(source)
            if isinstance(found, Sequence):
                raw = read_grid(default_format().find_table(found, source), source.name, source.options)
            else:
                from pettk.data.formats.frames import read_frame

                raw = read_frame(found, source.name, source.options, typed=not chosen.spelled)
                numbered = found.index.name == "line"
                raw = replace(raw, lines=found.index.to_numpy() if numbered else raw.lines + 1)
                raw = replace(raw, unit="line") if numbered else raw
    except (PettkError, MemoryError):
        raise
    except ImportError as error:
        raise Unavailable(f"reading {source.name} needs the module {error.name!r}; install it") from None
    # A damaged file can fail in any layer of a library, and the library's message may quote a cell.
    except Exception as error:
        problem = f"{source.name} is not a sound {chosen.name} file ({type(error).__name__})"
        raise InputError(f"{problem}; export it again") from error
    return replace(raw, warnings=(*source.warnings, *raw.warnings))
