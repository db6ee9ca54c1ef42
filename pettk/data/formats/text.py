"""Bytes to lines of text."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import charset_normalizer

from pettk.base import InputError
from pettk.data.limits import MEGABYTE
from pettk.data.options import TableOptions

_SAMPLE = 32 * MEGABYTE
# A few accents cannot tell one 8-bit code page from another, so only the commonest is tried.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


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
    encoding, warnings = options.encoding, []
    if encoding is None:
        sample = stream.read(_SAMPLE)
        # A sample must not end inside a character.
        end = len(sample)
        while len(sample) == _SAMPLE and end > _SAMPLE // 2 and max(sample[end - 2 : end]) >= 0x80:
            end -= 4
        # No limit on "mess": a table of codes and symbols is a mess by the standards of prose.
        matches = charset_normalizer.from_bytes(sample[:end], cp_isolation=_ENCODINGS, threshold=math.inf)
        # The library ranks by likeness to prose, but only UTF-16, with its zeros, is valid UTF-8 by chance.
        match = next((m for m in matches if m.encoding == "utf_8" and b"\0" not in sample[:4]), matches.best())
        if match is None:
            raise InputError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text; name its encoding with --encoding")
        encoding = match.encoding
        if encoding == "cp1252":
            warnings.append(f"{name} was read as Windows-1252; if its letters look wrong, give --encoding")
    try:
        return Text(name, io.TextIOWrapper(stream, encoding), tuple(warnings))
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
