"""The sizes past which a source is refused, each with the flag that lifts it."""

from typing import IO

from pettk.base import InputError
from pettk.data.options import TableOptions

MEGABYTE = 2**20
_LONGEST_LINE = 64 * MEGABYTE
_BYTES_A_CELL = 4
_LINES_ABOVE = 10_000


def check_bytes(size: int, source: str, options: TableOptions) -> None:
    if size > options.max_megabytes * MEGABYTE:
        raise InputError(
            f"{source} holds more than {options.max_megabytes:,} MB once unpacked; "
            "take a sample of its rows, or raise --max-megabytes"
        )


def check_unpacked(stream: IO[bytes], source: str, options: TableOptions) -> None:
    """One quick pass that holds nothing, so that a packed file past the limit is refused before any is parsed."""
    while stream.read(MEGABYTE):
        check_bytes(stream.tell(), source, options)
    stream.seek(0)


def count_lines(stream: IO[bytes], source: str, options: TableOptions) -> int:
    """Likewise for text, which is refused if it has far more lines than the limit on rows, or one endless line."""
    stream.seek(0)
    lines, unbroken = 1, 0
    while block := stream.read(MEGABYTE):
        ends = block.count(b"\n") or block.count(b"\r")
        lines, unbroken = lines + ends, 0 if ends else unbroken + len(block)
        check_shape(lines - _LINES_ABOVE, 0, source, options)
        if unbroken >= _LONGEST_LINE:
            raise InputError(f"{source} has a line of over {_LONGEST_LINE // MEGABYTE} MB, so it is no table")
    stream.seek(0)
    return lines


def check_shape(rows: int, columns: int, source: str, options: TableOptions) -> None:
    """Cells count as bytes, since a small Parquet, sparse ARFF or JSON Lines file can stand for a vast table."""
    if rows > options.max_rows:
        raise InputError(
            f"{source} has more than {options.max_rows:,} rows; take a sample of them, or raise --max-rows"
        )
    if columns > options.max_columns:
        raise InputError(
            f"{source} has {columns:,} columns and the limit is {options.max_columns:,}; raise it with --max-columns"
        )
    check_bytes(rows * columns * _BYTES_A_CELL, source, options)
