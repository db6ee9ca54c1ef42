"""What every format is read into: named columns of cells whose kinds are not yet known."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pettk.base import Bools, Floats, InputError, Ints, listed, suggest
from pettk.base.format import Description

NESTED = "\x00nested"
"""The word for a cell that holds a list or an object."""

_SPACES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": None, "\ufeff": None, "\0": None})
_ESCAPED_FORMULA = re.compile(r"^'(?=[-=+@])")


def clean(text: str) -> str:
    """Without padding, invisible characters, or the apostrophe that keeps a spreadsheet from running it."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_SPACES)).encode(errors="replace").decode()
    text = text.strip()
    return _ESCAPED_FORMULA.sub("", text) if text.startswith("'") else text


def fold(text: str) -> str:
    """What two spellings of one label have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def number_text(value: float) -> str:
    """The shortest text that gives `value` back: "1", never "1.0"."""
    return str(int(value)) if abs(value) < 2**53 and value == int(value) else repr(float(value))


def counted(count: int, noun: str) -> str:
    """For a message: "1 cell", "1,200 cells"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def _only_digits(words: Iterable[str]) -> bool:
    return not "".join(words).encode(errors="replace").translate(None, b"0123456789.-+eE")


@dataclass(frozen=True, eq=False)
class Words:
    """Text cells: row i is `words[codes[i]]`. Words are distinct, clean and all in use; an empty cell is ""."""

    words: list[str]
    codes: Ints
    typed: Mapping[str, float] = field(default_factory=dict)
    """The words that the source held as numbers, to which no decimal convention applies."""
    nominal: bool = False
    """Whether the source calls the column categorical."""

    @classmethod
    def of_text(cls, cells: Sequence[str]) -> "Words":
        words = list(dict.fromkeys(cells))
        if len(words) == len(cells):
            return cls.of_codes(words, np.arange(len(words)))
        position = dict(zip(words, range(len(words)), strict=True))
        return cls.of_codes(words, np.fromiter(map(position.__getitem__, cells), np.int32, len(cells)))

    @classmethod
    def of_codes(cls, words: list[str], codes: Ints) -> "Words":
        cells = cls(words, codes)
        return cells if _only_digits(words) else cells.respelled([w if w == NESTED else clean(w) for w in words])

    @classmethod
    def of_objects(cls, cells: Iterable[Any]) -> "Words":
        texts, typed = [], {}
        for cell in cells:
            if isinstance(cell, str):
                texts.append(cell)
            elif cell is None or (isinstance(cell, Real) and cell != cell):
                texts.append("")
            elif isinstance(cell, int) and abs(cell) >= 2**53:
                texts.append(str(cell))
            elif isinstance(cell, Real) and not isinstance(cell, bool):
                texts.append(number_text(float(cell)))
                typed[texts[-1]] = float(cell)
            else:
                texts.append(NESTED if isinstance(cell, list | tuple | set | dict | bytes | np.ndarray) else str(cell))
        return replace(cls.of_text(texts), typed=typed)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.words))

    @cached_property
    def plain(self) -> bool:
        """Whether it has no character but those of numbers as programs write them."""
        return _only_digits(self.words)

    def respelled(self, words: list[str]) -> "Words":
        """With a new spelling for each word; those that become alike are merged."""
        position = {word: code for code, word in enumerate(dict.fromkeys(words))}
        codes = np.array([position[word] for word in words], dtype=np.int32)
        return replace(self, words=list(position), codes=codes[self.codes])

    def matching(self, test: Callable[[str], object]) -> Bools:
        """Which words pass the test."""
        return np.fromiter(map(bool, map(test, self.words)), bool, len(self.words))

    def blanked(self, words: Bools) -> "Words":
        if not words.any():
            return self
        return self.respelled(["" if gone else word for word, gone in zip(self.words, words.tolist(), strict=True)])

    def sample(self, size: int) -> list[str]:
        """The text of at most so many cells that are not empty. Each word has its share, whatever the rows' order."""
        ends = np.cumsum(self.counts * self.matching(bool))
        places = np.linspace(0, ends[-1], min(size, ends[-1]), endpoint=False)
        return [self.words[i] for i in np.searchsorted(ends, places, side="right")]

    def take(self, rows: Ints) -> "Words":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.words)) > 0
        words = [word for word, kept in zip(self.words, used.tolist(), strict=True) if kept]
        return replace(self, words=words, codes=(np.cumsum(used) - 1)[codes])

    def as_words(self) -> "Words":
        return self


@dataclass(frozen=True, eq=False)
class Numbers:
    """Cells that the source holds as numbers, or writes as plain ones, with NaN for an empty one."""

    values: Floats
    spelled: Callable[[], Words] | None = None
    """The text that they were read from."""
    pointed: bool = False
    """Whether most of that text has a decimal point, as 5000.0 has."""

    def take(self, rows: Ints) -> "Numbers":
        return Numbers(self.values[rows], self.spelled and (lambda: self.as_words().take(rows)), self.pointed)

    def as_words(self) -> Words:
        if self.spelled:
            return self.spelled()
        distinct, codes = np.unique(self.values, return_inverse=True)
        words = Words.of_objects(distinct.tolist())
        return replace(words, codes=words.codes[codes])


Cells: TypeAlias = Words | Numbers


@dataclass(frozen=True, kw_only=True, eq=False)
class Raw:
    """A source's rows. A column is made when it is asked for, so that a wide table is never held twice."""

    name: str
    """What messages call the source."""
    names: list[str]
    column: Callable[[int], Cells]
    lines: NDArray[Any]
    """Where each row is in the source, as its user would count."""
    unit: str = "line"
    delimiter: str | None = None
    headless: bool = False
    in_memory: bool = False
    warnings: tuple[str, ...] = ()
    descriptions: Mapping[str, Description] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def take(self, rows: Ints) -> "Raw":
        if len(rows) == len(self):
            return self
        return replace(self, column=partial(_taken, self.column, rows), lines=self.lines[rows])

    def find(self, wanted: str) -> str | None:
        """The column of this name, or the only one that differs from it by letter case or padding."""
        if wanted in self.names:
            return wanted
        alike = [name for name in self.names if fold(name) == fold(clean(wanted))]
        return alike[0] if len(alike) == 1 else None

    def require(self, wanted: str) -> str:
        if (name := self.find(wanted)) is not None:
            return name
        if self.headless:
            raise InputError(
                f"column {wanted!r} is not in {self.name}, which seems to have no header, so its columns are "
                f"{self.names[0]} to {self.names[-1]}; name one of those, or the header's {self.unit} with --header"
            )
        raise InputError(f"column {wanted!r} is not in {self.name}; {suggest(wanted, self.names)}")

    def cells(self, name: str) -> Cells:
        return self.column(self.names.index(name))


def _taken(column: Callable[[int], Cells], rows: Ints, j: int) -> Cells:
    return column(j).take(rows)


def stacked(first: Raw, second: Raw) -> Raw:
    """One on top of the other, so that kinds and categories are inferred once for both."""
    partners = [second.find(name) for name in first.names]
    if absent := [name for name, partner in zip(first.names, partners, strict=True) if partner is None]:
        raise InputError(
            f"{second.name} lacks {listed([*map(repr, absent)])}; the held-out rows need the columns of {first.name}"
        )

    def column(j: int) -> Cells:
        top, bottom = first.column(j), second.cells(partners[j] or "")
        if isinstance(top, Numbers) and isinstance(bottom, Numbers):
            return Numbers(np.r_[top.values, bottom.values])
        top, bottom = top.as_words(), bottom.as_words()
        both = Words(top.words + bottom.words, np.r_[top.codes, bottom.codes + len(top.words)])
        typed = {**top.typed, **bottom.typed}
        return replace(both.respelled(both.words), typed=typed, nominal=top.nominal or bottom.nominal)

    places = [f"{number} of {raw.name}" for raw in (first, second) for number in raw.lines.tolist()]
    return replace(first, column=column, lines=np.array(places), warnings=first.warnings + second.warnings)


def distinct_names(header: Sequence[str], source: str, target: str | None) -> tuple[list[str], list[str]]:
    """A name for every column, and a warning for each that had to be told from an earlier one."""
    names: dict[str, None] = {}
    warnings = []
    for j, cell in enumerate(header):
        name = given = " ".join(clean(cell).split("\n")) or f"column{j + 1}"
        if name in names and name == target:
            raise InputError(f"{source} has two columns named {name!r}; rename the one that is not the target")
        copy = 1
        while name in names:
            name = f"{given} ({(copy := copy + 1)})"
        if name != given:
            warnings.append(f"more than one column is named {given!r}; number {j + 1} is now {name!r}")
        names[name] = None
    return list(names), warnings
