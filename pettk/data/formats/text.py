"""Bytes to lines of text."""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import chardet

from pettk.base import InputError
from pettk.data.options import TableOptions

# A few accents cannot tell one 8-bit code page from another, so only the commonest is tried.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@dataclass(frozen=True)
class Text:
    name: str
    file: io.TextIOWrapper
    warnings: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        """From the start, with every kind of line end made "\\n"."""
        self.file.seek(0)
        try:
            yield self.file.readline().removeprefix("\ufeff")
            yield from iter(self.file.readline, "")
        except UnicodeError:
            raise InputError(
                f"{self.name} is not all {self.file.encoding}; name its encoding with --encoding"
            ) from None


def decode(stream: IO[bytes], name: str, options: TableOptions) -> Text:
    encoding = (
        options.encoding
        or chardet.detect(stream.read(), max_bytes=sys.maxsize, include_encodings=_ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise InputError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; name its encoding with --encoding")
    guessed = encoding == "Windows-1252" and not options.encoding
    warnings = [f"{name} was read as Windows-1252; if its letters look wrong, give --encoding"] * guessed
    try:
        return Text(name, io.TextIOWrapper(stream, encoding), tuple(warnings))
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
