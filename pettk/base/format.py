"""File formats: how the bytes of a file become cells, and how a release becomes a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar, Protocol

from pettk.base.component import Component
from pettk.base.table import Column

if TYPE_CHECKING:
    import pandas as pd


class Source(Protocol):
    """A file that is open for reading."""

    path: Path
    name: str
    """What messages call it."""
    stream: IO[bytes]
    """Its bytes, unpacked if it is gzipped."""
    options: Any
    """The user's table options, such as `encoding`, `delimiter` and `max_rows`."""
    expected: set[str]
    """The names of the columns that the user gave, by which a header can be known."""

    def lines(self) -> Iterator[str]:
        """Its text from the start, decoded, with every kind of line end made "\\n"."""

    def count_lines(self) -> int:
        """At least as many as the lines of its text. This is quick."""

    def check_size(self, *, rows: int = 0, columns: int = 0, unpacked: int = 0) -> None:
        """Refuse a table that is past the user's limits. Call it as soon as a size is known; `unpacked` is in bytes."""

    def declared(self, column: str) -> tuple[str | None, tuple[str, ...] | None]:
        """The kind and the categories that a schema gives a column, each None if it gives none."""

    def warn(self, message: str) -> None:
        """Tell the user of a guess. The message must quote no cell."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a file says about a column. A release carries it, and each format writes what it can hold of it."""

    label: str = ""
    dtype: str | None = None
    """A pandas dtype, such as "int8", "category" or "datetime64[ms]"; or "text", "date" or "decimal" for objects."""
    codes: Mapping[str, Any] = field(default_factory=dict)
    """By a cell's text, the number, text or truth value that the file stores for it, in the file's order."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """By a cell's text, the label of its code."""
    ordered: bool = False
    missing: tuple[str, ...] = ()
    """The text of the cells that the file declares to be missing."""
    unit: str | None = None
    """With # for the number, as in "$#" or "# kg"."""
    zone: str | None = None
    """Such as "Europe/Oslo" or "+02:00"."""
    native: Mapping[str, Any] = field(default_factory=dict)
    """By a format's name, what only that format needs, such as a display format. Plain data that shows no cell."""
    key: bool = False
    """Set by pettk: whether tables join on its text, so that no format may write codes of its own for it."""
    public: tuple[str, ...] = ()
    """Set by pettk: the cells whose codes and labels are written even if the release does not list them."""


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """Cells as a person laid them out. pettk finds the header among them, and leaves out titles and totals."""

    rows: Iterable[tuple[int, Sequence[Any]]]
    """Each row's number in the file, from 1, and its cells. An empty cell is ""."""
    title: str = ""
    hidden: bool = False
    delimiter: str | None = None
    """Given where the rows are lines of text. Every cell is then a string, and a ragged row is an error."""
    size: int | None = None
    """How many rows hold anything, if that is known ahead, so that too long a file is refused unread."""
    descriptions: Callable[[], Mapping[int, Description]] = dict
    """By a column's position. It is called once all rows are read, and may raise `InputError` to refuse the sheet."""


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The table that was found among sheets."""

    header: Sequence[str]
    column: Callable[[int], str | Iterable[Any]]
    """The cells of the column at a position. Text may come as one string, with NUL between its cells."""
    lines: Sequence[int]
    """Each row's number in the file."""
    delimiter: str | None = None
    headless: bool = False
    descriptions: Mapping[int, Description] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Destination:
    """A file to write."""

    path: Path
    """A temporary name that ends in the one the user gave. It must not be stored in the file."""
    columns: Mapping[str, Column]
    """What each column of the frame holds. One that is generalised is text, and is not listed."""
    delimiter: str = ","
    """The one that suits the source and its decimal mark."""
    descriptions: Mapping[str, Description] = field(default_factory=dict)
    """What the source said about each column, with no label that the release must not show."""
    text: Callable[[], "pd.DataFrame"] | None = None
    """Gives each cell as text. A missing cell then shows which of its column's `missing_codes` it is."""


@dataclass(frozen=True, kw_only=True)
class Format(Component):
    """A kind of file. Every command reads it, and `protect` writes it if it lists `writes`."""

    kind = "formats"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """How the names of the files that it reads end, in lower case and with the dot."""
    signatures: ClassVar[tuple[bytes, ...]] = ()
    """How such files start, by which one is known under another name."""
    default: ClassVar[bool] = False
    """Whether it reads the files that no other format claims, and finds the table in any format's sheets."""
    writes: ClassVar[tuple[str, ...]] = ()
    """How the names of the files that it writes end."""
    spelled: ClassVar[bool] = False
    """Whether its cells have no types but those that their text shows. `write` is given text, spelt as the source's."""

    def read(self, source: Source) -> "pd.DataFrame | Sequence[Sheet]":
        """The table, or the sheets among which to look for it.

        A DataFrame's index is not read, except that one named "line" gives the line numbers for messages. Its
        `attrs[Description]` may hold a description for each column's name; the dtypes say the rest.
        """
        raise NotImplementedError

    def find_table(self, sheets: Sequence[Sheet], source: Source) -> Grid:
        """Only the `default` format is asked."""
        raise NotImplementedError

    def check(self, names: Sequence[str], rows: int) -> None:
        """Raise `InputError` if a file of this format cannot hold such a table. It is called before the PET runs."""

    def write(self, frame: "pd.DataFrame", destination: Destination) -> int | None:
        """Returns the number of cells and names that it altered so that a spreadsheet would not run them, if any."""
        raise NotImplementedError
