"""From a path or a DataFrame to the reader for its format."""

import gzip
import os
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from pettk.base import InputError, suggest
from pettk.data.limits import check_bytes, check_shape, check_stream
from pettk.data.options import TableOptions
from pettk.data.raw import Raw

_UNREAD = {
    ".xlsb": "a binary Excel workbook; save it as .xlsx",
    ".ods": "an OpenDocument spreadsheet; save it as .xlsx",
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"), "an archive; unpack it first"),
    **dict.fromkeys(
        (".sav", ".dta", ".sas7bdat", ".xpt", ".rds", ".rdata", ".feather", ".pkl", ".db", ".sqlite", ".pdf"),
        "in a format that pettk does not read; export it as CSV or Parquet, or pass a DataFrame",
    ),
}


def read_source(source: Any, options: TableOptions, known: Collection[str] = ()) -> Raw:
    """`known` are names that the header is expected to hold, besides the target."""
    if isinstance(source, str | os.PathLike):
        raw = _read_file(Path(source).expanduser(), options, {*known, *filter(None, [options.target])})
    else:
        from pettk.data.formats.frames import read_frame

        raw = replace(read_frame(source, "the DataFrame", options), in_memory=True)
    if not len(raw) or not raw.names:
        raise InputError(f"{raw.name} has no rows of data")
    check_shape(len(raw), len(raw.names), raw.name, options)
    return raw


def _read_file(path: Path, options: TableOptions, known: set[str]) -> Raw:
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
            check_stream(stream, path.name, options)
            return _read_stream(stream, path.name, options, known)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_stream(stream: IO[bytes], name: str, options: TableOptions, known: set[str]) -> Raw:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    magic = stream.read(4)
    stream.seek(0)
    if not magic:
        raise InputError(f"{name} is empty")
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{name} is an old or password-protected Excel workbook; save it as a plain .xlsx")
    if suffix in _UNREAD:
        raise InputError(f"{name} is {_UNREAD[suffix]}")
    if magic == b"PK\x03\x04" or suffix in (".xlsx", ".xlsm"):
        from pettk.data.formats.excel import read_excel

        return read_excel(stream, name, options, known)
    if magic == b"PAR1" or suffix in (".parquet", ".pq"):
        from pettk.data.formats.frames import read_parquet

        return read_parquet(stream, name, options)
    from pettk.data.formats.text import decode

    text = decode(stream, name, options)
    if suffix in (".jsonl", ".ndjson", ".json"):
        from pettk.data.formats.jsonl import read_jsonl

        return read_jsonl(text, options)
    if suffix == ".arff":
        from pettk.data.formats.arff import read_arff

        return read_arff(text, options)
    from pettk.data.formats.delimited import read_delimited

    return read_delimited(text, options, known)
