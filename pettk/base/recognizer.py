"""Recognizers: the rules of thumb that say what a column is, while a table is read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pettk.base.arrays import Floats, Ints
from pettk.base.component import Component
from pettk.base.table import Table
from pettk.base.tasks import ANY_TASK


def header_words(name: str) -> str:
    """A column's name as lower-case words: "PatientID" is "patient id", and "Emp #" is "emp no"."""
    name = re.sub(r"#|№|\b[Nn][°º]", " no ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """A column as its source holds it, before its kind is known and before `--missing` applies."""

    codes: Ints
    """Each row's place among the distinct values in rising order, or -1 if it is empty."""
    numbers: Floats | None = None
    """Each row's value, if all are plain numbers."""
    words: Sequence[str] = ()
    """Otherwise, the text that each code stands for."""
    dates: bool = False
    """Whether most of the words are dates."""


@dataclass(frozen=True, kw_only=True)
class Recognizer(Component):
    """Define any of the methods. Every installed recognizer is asked whenever a table is read.

    A column that is set aside reaches no model and no release. The reason is shown to the user: "identifier", "free
    text", or a few words of your own. Judge by what most rows hold, so that no few people decide it. Nothing is set
    aside that the user declared or named in `--keep`.
    """

    kind = "recognizers"
    tasks = ANY_TASK

    def text_aside(self, name: str, counts: Mapping[str, int]) -> str | None:
        """Why a column of text must be set aside, if it must. `counts` has the number of rows of each value."""
        return None

    def numbers_aside(self, name: str, values: Floats) -> str | None:
        """The same for a column of whole numbers, with NaN where a cell is missing."""
        return None

    def keys(self, table: Table) -> Iterable[str]:
        """The features that only the rest of the table shows to be identifiers."""
        return ()

    def is_private(self, word: str) -> bool:
        """Whether such a cell must be blanked in a column that is kept, as one with an e-mail address must."""
        return False

    def person(self, columns: Mapping[str, SourceColumn]) -> Mapping[str, bool]:
        """The columns that may say whose row it is, each with whether it clearly does.

        One that is clear and has no rival is used as `--group`; otherwise the user is asked. Each column is made when
        it is looked up, so look at few in a wide table.
        """
        return {}

    def warnings(self, table: Table) -> Iterable[str]:
        """What in the table would make its figures mislead. They reach reports, so they quote no cell."""
        return ()
