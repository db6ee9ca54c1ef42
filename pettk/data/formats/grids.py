"""A table that was found among sheets, as columns of raw cells."""

import re

import numpy as np

from pettk.base.format import Grid
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Numbers, Raw, Words, distinct_names
from pettk.data.spelling.numbers import SHOWS_POINT, read_plain

_ZERO = re.compile(rb"\x000\d")
_GROUPED = re.compile(rb"\x00[-+]?[1-9]\d{0,2}\.\d{3}\x00")


def read_grid(grid: Grid, name: str, options: TableOptions) -> Raw:
    """Columns with neither a name nor a value are no part of the table."""

    def column(j: int) -> Cells:
        cells = grid.column(j)
        return _cells(cells, len(grid.lines), options) if isinstance(cells, str) else Words.of_objects(cells)

    kept = [j for j, title in enumerate(grid.header) if title or any(column(j).as_words().words)]
    names, warnings = distinct_names([grid.header[j] for j in kept], name, options.target)
    return Raw(
        name=name,
        names=names,
        column=lambda j: column(kept[j]),
        lines=np.asarray(grid.lines),
        unit="row" if grid.delimiter is None else "line",
        delimiter=grid.delimiter,
        headless=grid.headless,
        warnings=tuple(warnings),
        descriptions={
            name: grid.descriptions[j] for name, j in zip(names, kept, strict=True) if j in grid.descriptions
        },
    )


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
    unclear = _GROUPED.search(b"\0" + data + b"\0") and sum(map(bool, map(SHOWS_POINT.fullmatch, cells[:400]))) < 40
    values = None if unclear else read_plain(cells)
    if values is None or np.count_nonzero(np.abs(values) < 1e15) + cells.count("") < rows:
        return spelled()
    return Numbers(values, spelled, 2 * text.count(".") > rows - cells.count(""))
