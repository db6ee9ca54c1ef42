"""What the installed recognizers say of a source's columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from pettk.base import Ints, Recognizer, SourceColumn, Unavailable
from pettk.components.registry import registry
from pettk.data.raw import Cells, Numbers, Raw, fold
from pettk.data.spelling.categories import merged
from pettk.data.spelling.dates import read_date
from pettk.data.spelling.missing import ALWAYS_MISSING, DOUBTFUL_MISSING
from pettk.data.spelling.numbers import read_plain

_EMPTY = ALWAYS_MISSING | DOUBTFUL_MISSING


def recognizers() -> list[Recognizer]:
    if not (found := registry().components(Recognizer.kind)):
        raise Unavailable("no installed plugin recognises identifiers, so names could be released; reinstall pettk")
    return [one() for one in found]


def person_columns(raw: Raw) -> tuple[dict[str, bool], Raw]:
    """As `Recognizer.person`; and the source, which gives the columns that were made for this once more."""
    columns, found = _Columns(raw), dict[str, bool]()
    for one in recognizers():
        found |= {name: clear or found.get(name, False) for name, clear in one.person(columns).items()}
    held = columns.held
    return found, replace(raw, column=lambda j: held.pop(raw.names[j], None) or raw.column(j))


def persons_of(cells: Cells) -> Ints:
    """Each row's person as a number from 0, or -1. The user's codes for a missing value do not apply."""
    return _source_column(cells if isinstance(cells, Numbers) else merged(cells)[0]).codes


class _Columns(Mapping[str, SourceColumn]):
    def __init__(self, raw: Raw) -> None:
        self._raw = raw
        self.held: dict[str, Cells] = {}

    def __getitem__(self, name: str) -> SourceColumn:
        if name not in self._raw.names:
            raise KeyError(name)
        return _source_column(self.held.get(name) or self.held.setdefault(name, self._raw.cells(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw.names)

    def __len__(self) -> int:
        return len(self._raw.names)


def _source_column(cells: Cells) -> SourceColumn:
    if isinstance(cells, Numbers):
        codes = np.unique(cells.values, return_inverse=True)[1]
        return SourceColumn(np.where(np.isnan(cells.values), -1, codes), numbers=cells.values)
    cells = cells.respelled(["" if len(word) < 9 and fold(word) in _EMPTY else word for word in cells.words])
    numbers = read_plain(cells.words) if cells.plain else None
    if numbers is not None and not (np.abs(numbers) >= 2**53).any():
        return _source_column(Numbers(numbers[cells.codes]))
    order = np.argsort(np.array(cells.words, dtype=object))
    words = [word for place in order.tolist() if (word := cells.words[place])]
    sample = words[:: len(words) // 50 + 1]
    dates = sum(bool(read_date(word, "dmy") or read_date(word, "mdy")) for word in sample) > len(sample) / 2
    return SourceColumn(np.argsort(order)[cells.codes] - ("" in cells.words), words=words, dates=dates)
