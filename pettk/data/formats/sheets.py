"""Sheets to columns of raw cells: which sheet holds the table, and its rows under the header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from pettk.base import InputError, Sheet, suggest
from pettk.data.formats.layout import HEAD, Grid, Row, blank, find_layout
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words, fold
from pettk.data.spelling.numbers import SHOWS_POINT, read_plain

_ZERO = re.compile(rb"\x000\d")
_GROUPED = re.compile(rb"\x00[-+]?[1-9]\d{0,2}\.\d{3}\x00")
_BLOCK_CELLS = 100_000


def read_sheets(sheets: Sequence[Sheet], name: str, options: TableOptions, known: set[str]) -> Raw:
    sheet = _choose(sheets, name, options)
    if sheet.delimiter is not None:
        return _read_lines(sheet, name, options, known)
    rows = _padded(_filled(sheet), name, options)
    grid = Grid(name, "row", find_layout(rows[:HEAD], options.header, known, name), options)
    body = list(grid.body(rows))
    return grid.raw(lambda j: Words.of_objects(cells[j] for cells in body))


def _filled(sheet: Sheet) -> Iterator[Row]:
    return (row for row in sheet.rows if not blank(row[1]))


def _collected(rows: Iterator[Row], name: str, options: TableOptions) -> list[Row]:
    held = []
    for row in rows:
        held.append(row)
        check_shape(len(held) - HEAD, len(row[1]), name, options)
    return held


def _padded(rows: Iterator[Row], name: str, options: TableOptions) -> list[Row]:
    held = _collected(rows, name, options)
    width = max((len(cells) for _, cells in held), default=0)
    check_shape(len(held) - HEAD, width, name, options)
    return [(number, [*cells, *[""] * (width - len(cells))]) for number, cells in held]


def _read_lines(sheet: Sheet, name: str, options: TableOptions, known: set[str]) -> Raw:
    rows = _filled(sheet)
    head = _collected(islice(rows, HEAD), name, options)
    grid = Grid(name, "line", find_layout(head, options.header, known, name), options)
    if sheet.size is not None:
        check_shape(sheet.size - sum(number < grid.layout.start for number, _ in head), grid.width, name, options)
    if grid.width == 1 and options.delimiter is None:
        raise InputError(f"{name} seems to have one column; name what separates its cells with --delimiter")
    # Each column is kept as a few long strings, which take about the room that the file does.
    blocks: list[list[str]] = [[] for _ in range(grid.width)]
    body = grid.body(chain(head, rows))
    while block := list(islice(body, max(32, _BLOCK_CELLS // grid.width))):
        for parts, cells in zip(blocks, zip(*block, strict=False), strict=False):
            parts.append("\0".join(cells))
    raw = grid.raw(lambda j: _cells("\0".join(blocks[j]), len(grid.lines), options))
    return replace(raw, delimiter=sheet.delimiter)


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
    # Where 1.234 could be over a thousand, the other cells must plainly show that it is not.
    unclear = _GROUPED.search(b"\0" + data + b"\0") and sum(map(bool, map(SHOWS_POINT.fullmatch, cells[:400]))) < 100
    values = None if unclear else read_plain(cells)
    if values is None or np.count_nonzero(np.abs(values) < 1e15) + cells.count("") < rows:
        return spelled()
    return Numbers(values, spelled)


def _choose(sheets: Sequence[Sheet], name: str, options: TableOptions) -> Sheet:
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None and any(titles):
        for sheet in sheets:
            if fold(sheet.title) == fold(options.sheet):
                return sheet
        raise InputError(f"{name} has no sheet {options.sheet!r}; {suggest(options.sheet, titles)}")
    if len(sheets) == 1:
        return sheets[0]
    ranked = [_ranked(sheet, name, options) for sheet in sheets]
    ranks = [rank for rank, _ in ranked]
    best = [sheet for rank, sheet in ranked if rank == max(ranks)]
    if len(best) == 1:
        return best[0]
    listed = ", ".join(repr(sheet.title) for sheet in best)
    if options.target is not None and not max(ranks)[1]:
        raise InputError(
            f"no sheet of {name} has a column {options.target!r}; check --target, or give --sheet: {listed}"
        )
    raise InputError(f"several sheets of {name} could be the table; choose with --sheet: {listed}")


def _ranked(sheet: Sheet, name: str, options: TableOptions) -> tuple[tuple[bool, ...], Sheet]:
    """Best is the target in the header; a codebook has it too, but further down."""
    rows = _filled(sheet)
    head = _padded(islice(rows, 30), name, options)
    sheet = replace(sheet, rows=chain(head, rows))
    if len(head) < 2 or len(head[0][1]) < 2:
        return (False,) * 4, sheet
    target = fold(options.target or "\0")
    header = find_layout(head, None, set(), name).header or []
    anywhere = any(fold(str(cell)) == target for _, cells in head for cell in cells)
    return (target in map(fold, header), anywhere, True, not sheet.hidden), sheet
