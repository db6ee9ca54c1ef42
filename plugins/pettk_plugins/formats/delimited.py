"""CSV and its kin."""

import csv
import gzip
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pettk.api import Destination, Format, Grid, InputError, Quorum, Sheet, Source
from pettk_plugins.formats.sheets import find_table

if TYPE_CHECKING:
    import pandas as pd

_NAMED = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FORMULA = re.compile(r"(?![-+]?\d+([.,]\d+)?([eE][-+]?\d+)?( ?[%$€£¥₹])?$)\s*[-=+@]")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 50_000


class Delimited(Format):
    """CSV and TSV: cells separated by commas, semicolons, tabs or bars."""

    name = "csv"
    suffixes = (".csv", ".tsv")
    default = True
    writes = (".csv", ".csv.gz", ".tsv", ".tsv.gz")
    spelled = True

    def read(self, source: Source) -> list[Sheet]:
        dialect = _dialect(source)
        size = None
        if source.count_lines() > source.options.max_rows:
            # Lines may be empty or share a row. A fault in the quotes is left for `_rows` to name.
            with suppress(csv.Error):
                size = sum(map(any, csv.reader(source.lines(), **dialect)))
        return [Sheet(rows=_rows(source, dialect), delimiter=dialect["delimiter"], size=size)]

    def find_table(self, sheets: Sequence[Sheet], source: Source) -> Grid:
        return find_table(sheets, source)

    def write(self, frame: "pd.DataFrame", destination: Destination) -> int:
        name = destination.path.name.lower()
        header, escaped = _inert(frame.columns.to_series())
        columns = [_inert(cells.fillna("")) for _, cells in frame.items()]
        with destination.path.open("wb") as file:
            # gzip would store the temporary name of the file, and the time.
            packed = gzip.GzipFile("", "wb", fileobj=file, mtime=0) if name.endswith(".gz") else file
            with io.TextIOWrapper(packed, encoding="utf-8", newline="") as text:
                delimiter = "\t" if name.endswith((".tsv", ".tsv.gz")) else destination.delimiter
                writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
                writer.writerow(header)
                writer.writerows(zip(*(cells for cells, _ in columns), strict=True))
        return escaped + sum(count for _, count in columns)


def _inert(cells: "pd.Series") -> tuple[Any, int]:
    """Text that a spreadsheet would run gets the apostrophe that means "this is text". Also how many cells did."""
    risky = cells.isin(list(filter(_FORMULA.match, cells.unique())))
    return cells.mask(risky, "'" + cells[risky]).to_numpy(), int(risky.sum())


def _rows(source: Source, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    record: list[str] = []
    # Where a backslash escapes a delimiter, the one in \N is still only a backslash.
    literal = re.compile(r"(?<!\\)((?:\\\\)*)\\(?=\w)")

    def lines() -> Iterator[str]:
        for line in source.lines():
            line = line.replace("\0", "")
            record.append(literal.sub(r"\1\\\\", line) if dialect["escapechar"] else line)
            yield record[-1]

    number, limit = 1, csv.field_size_limit(2**26)
    try:
        for cells in csv.reader(lines(), **dialect):
            # Stray quotes are let pass within a line, but not where they would swallow the lines below.
            if len(record) > 1:
                if dialect["quotechar"] == "'":
                    raise csv.Error
                list(csv.reader(record, **dialect, strict=True))
            yield number, cells
            number += len(record)
            record.clear()
    except csv.Error:
        raise InputError(f"{source.name}, line {number}: a quote opens and is not properly closed; mend it") from None
    finally:
        csv.field_size_limit(limit)


def _dialect(source: Source) -> dict[str, Any]:
    import clevercsv

    given = source.options.delimiter and _NAMED.get(source.options.delimiter, source.options.delimiter)
    if given is not None and (len(given) != 1 or given in '"\r\n\0' or not given.isascii()):
        raise InputError(f"--delimiter is one character, such as ; or the word tab, not {source.options.delimiter!r}")
    sample = ""
    for count, line in enumerate(islice(filter(str.strip, source.lines()), 2 * _SAMPLE_LINES)):
        sample += line[:_SAMPLE_CHARACTERS]
        # It should hold more than titles, and not end inside a quoted cell.
        if count > (5 if len(sample) > _SAMPLE_CHARACTERS else _SAMPLE_LINES) and not sample.count('"') % 2:
            break
    if not sample:
        raise InputError(f"{source.name} is empty")
    sample = sample.replace("\0", "")
    lines = sample.splitlines()
    # Columns that are lined up with runs of spaces.
    if not (given or re.search(r"[,;\t|]", sample)) and 2 * sum("  " in line.strip() for line in lines) > len(lines):
        given = " "
    found = clevercsv.Sniffer().sniff(sample, delimiters=list(given or ",;\t|"))
    if not (found or given) and re.search(r"[,;\t|]", sample):
        raise InputError(f"cannot tell what separates the cells of {source.name}; give --delimiter")
    dialect: dict[str, Any] = {
        "delimiter": given or (found and found.delimiter) or ",",
        "quotechar": '"',
        "skipinitialspace": True,
    }
    # One cell such as 'z' is enough for the sniffer. It takes many, or rows that are ragged otherwise.
    if found and found.quotechar == "'":
        often = Quorum(len(lines)).reached(np.array(["'" in line for line in lines]))
        if often or len({len(row) for row in csv.reader(lines, **dialect) if row}) > 1:
            dialect["quotechar"] = "'"
    return dialect | {"escapechar": "\\" if found and found.escapechar == "\\" else None}
