"""CSV and its kin."""

import csv
import gzip
import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from pettk.base import Destination, Format, InputError, Sheet, Source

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
        return [Sheet(rows=_rows(source, dialect), delimiter=dialect["delimiter"])]

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        name = destination.path.name.lower()
        delimiter = "\t" if name.endswith((".tsv", ".tsv.gz")) else destination.delimiter
        with (gzip.open if name.endswith(".gz") else open)(
            destination.path, "wt", encoding="utf-8", newline=""
        ) as file:
            writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            writer.writerow(map(_inert, frame.columns))
            columns = [cells.fillna("").astype("category").map(_inert) for _, cells in frame.items()]
            writer.writerows(zip(*columns, strict=True))


def _inert(text: str) -> str:
    """Text that a spreadsheet would run gets the apostrophe that spreadsheets use to mean "this is text"."""
    return f"'{text}" if _FORMULA.match(text) else text


def _rows(source: Source, dialect: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    record: list[str] = []

    def lines() -> Iterator[str]:
        for line in source.lines():
            record.append(line.replace("\0", ""))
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
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=list(given or ",;\t|"))
    if not (found or given):
        raise InputError(f"cannot tell what separates the cells of {source.name}; give --delimiter")
    return {
        "delimiter": given or found.delimiter or ",",
        "quotechar": "'" if found and found.quotechar == "'" else '"',
        "escapechar": "\\" if found and found.escapechar == "\\" else None,
        "skipinitialspace": True,
    }
