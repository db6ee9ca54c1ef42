"""The open file that a format is given, and its bytes as lines of text."""

import io
import sys
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import IO

from pettk.base import InputError
from pettk.data.limits import check_bytes, check_shape, count_lines
from pettk.data.options import TableOptions
from pettk.data.raw import fold
from pettk.data.schema import Declaration

# A few accents cannot tell one 8-bit code page from another, so only the commonest is tried.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class OpenFile:
    """A `Source`."""

    def __init__(self, path: Path, stream: IO[bytes], options: TableOptions, known: Collection[str]) -> None:
        self.path, self.name, self.stream, self.options = path, path.name, stream, options
        self.warnings: list[str] = []
        self.expected = {*known, *filter(None, [options.target])}
        self._columns = {fold(name): said for name, said in known.items()} if isinstance(known, Mapping) else {}
        if options.target and options.classes:
            self._columns[fold(options.target)] = Declaration(kind="categorical", categories=tuple(options.classes))

    def declared(self, column: str) -> tuple[str | None, tuple[str, ...] | None]:
        said = self._columns.get(fold(column), Declaration())
        return said.kind, said.categories

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def check_size(self, *, rows: int = 0, columns: int = 0, unpacked: int = 0) -> None:
        check_shape(rows, columns, self.name, self.options)
        check_bytes(unpacked, self.name, self.options)

    def count_lines(self) -> int:
        return self._text[1]

    def lines(self) -> Iterator[str]:
        file = self._text[0]
        file.seek(0)
        try:
            yield file.readline().removeprefix("\ufeff")
            while lines := file.readlines(2**16):
                yield from lines
        except UnicodeError:
            raise InputError(f"{self.name} is not all {file.encoding}; name its encoding with --encoding") from None

    @cached_property
    def _text(self) -> tuple[io.TextIOWrapper, int]:
        import chardet

        count = count_lines(self.stream, self.name, self.options)
        encoding = self.options.encoding
        if encoding is None:
            found = chardet.detect(self.stream.read(), max_bytes=sys.maxsize, include_encodings=_ENCODINGS)
            if (encoding := found["encoding"]) is None:
                raise InputError(
                    f"{self.name} is not UTF-8, UTF-16 or Windows-1252 text; name its encoding with --encoding"
                )
            if encoding == "Windows-1252":
                self.warn(f"{self.name} was read as Windows-1252; if its letters look wrong, give --encoding")
        try:
            return io.TextIOWrapper(self.stream, encoding), count
        except LookupError:
            raise InputError(f"there is no encoding {encoding!r}; try utf-8, utf-16 or cp1252") from None
