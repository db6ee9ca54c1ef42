"""CSV and its kin."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from pettk.base import InputError
from pettk.data.formats.layout import HEAD, Grid, Row, blank, find_layout
from pettk.data.formats.text import Text
from pettk.data.limits import LONGEST_LINE, check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words
from pettk.data.spelling.numbers import COULD_BE_GROUPED, read_plain

_NAMED = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ZERO = re.compile(rb"\x000\d")
_SAMPLE_CHARACTERS = 50_000
_BLOCK_CELLS = 100_000


def read_delimited(text: Text, options: TableOptions, known: set[str]) -> Raw:
    dialect = _dialect(text, options)
    before = csv.field_size_limit(LONGEST_LINE)
    try:
        rows = _rows(text, dialect)
        head = list(islice(rows, HEAD))
        check_shape(0, max((len(cells) for _, cells in head), default=0), text.name, options)
        grid = Grid(text.name, "line", find_layout(head, options.header, known, text.name), options)
        if grid.width == 1 and options.delimiter is None:
            raise InputError(f"{text.name} seems to have one column; name what separates its cells with --delimiter")
        # Each column is kept as a few long strings, which take about the room that the file does.
        blocks: list[list[str]] = [[] for _ in range(grid.width)]
        body = grid.body(chain(head, rows))
        while block := list(islice(body, max(32, _BLOCK_CELLS // grid.width))):
            for parts, cells in zip(blocks, zip(*block, strict=False), strict=False):
                parts.append("\0".join(cells))
    finally:
        csv.field_size_limit(before)

    raw = grid.raw(lambda j: _cells("\0".join(blocks[j]), len(grid.lines), options))
    return replace(raw, delimiter=dialect["delimiter"], warnings=text.warnings + raw.warnings)


def _cells(text: str, rows: int, options: TableOptions) -> Cells:
    """Most columns of a large file hold plain numbers that can be read in one way only, and so need no closer look."""

    def spelled() -> Words:
        return Words.of_text(text.split("\0") if rows else [])

    data = text.encode()
    if len(data) == 2 * rows - 1 and data[::2].isdigit():
        return Numbers(np.frombuffer(data[::2], np.uint8) - float(ord("0")), spelled)
    if not rows or options.decimal == "," or data.translate(None, b"0123456789.-+eE\0") or _ZERO.search(b"\0" + data):
        return spelled()
    cells = text.split("\0")
    values = None if "." in text and all(map(COULD_BE_GROUPED.fullmatch, cells)) else read_plain(cells)
    if values is None or np.count_nonzero(np.abs(values) < 1e15) + cells.count("") < rows:
        return spelled()
    return Numbers(values, spelled)


def _rows(text: Text, dialect: dict[str, Any]) -> Iterator[Row]:
    """The rows that hold anything, each with the line on which it starts."""
    record: list[str] = []

    def lines() -> Iterator[str]:
        for line in text.lines():
            record.append(line.replace("\0", ""))
            yield record[-1]

    number = 1
    try:
        for cells in csv.reader(lines(), **dialect):
            # Stray quotes are let pass within a line, but not where they would swallow the lines below.
            if len(record) > 1:
                if dialect["quotechar"] == "'":
                    raise csv.Error
                list(csv.reader(record, **dialect, strict=True))
            if not blank(cells):
                yield number, cells
            number += len(record)
            record.clear()
    except csv.Error:
        raise InputError(f"{text.name}, line {number}: a quote opens and is not properly closed; mend it") from None


def _dialect(text: Text, options: TableOptions) -> dict[str, Any]:
    import clevercsv

    given = options.delimiter and _NAMED.get(options.delimiter, options.delimiter)
    if given is not None and (len(given) != 1 or given in '"\r\n\0' or not given.isascii()):
        raise InputError(f"--delimiter is one character, such as ; or the word tab, not {options.delimiter!r}")
    sample = ""
    for count, line in enumerate(islice(filter(str.strip, text.lines()), 2 * HEAD)):
        sample += line[:_SAMPLE_CHARACTERS]
        # It should hold more than titles, and not end inside a quoted cell.
        if count > (5 if len(sample) > _SAMPLE_CHARACTERS else HEAD) and not sample.count('"') % 2:
            break
    if not sample:
        raise InputError(f"{text.name} is empty")
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=list(given or ",;\t|"))
    if not (found or given):
        raise InputError(f"cannot tell what separates the cells of {text.name}; give --delimiter")
    return {
        "delimiter": given or found.delimiter or ",",
        "quotechar": "'" if found and found.quotechar == "'" else '"',
        "escapechar": "\\" if found and found.escapechar == "\\" else None,
        "skipinitialspace": True,
    }
