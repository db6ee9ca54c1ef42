"""What Stata, SPSS and SAS files have in common: value labels, dates held as numbers, and strict names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pettk.api import Destination, Format, InputError, Quorum, Source

if TYPE_CHECKING:
    import pandas as pd

_RENAMED = "pettk: the variable labels hold the full column names"
"""The label of a file in which a column's name had to be changed."""


class Statistical(Format):
    """Read and written by pyreadstat.

    Dates are converted here: pyreadstat leaves those with a less usual display format as numbers, and takes a
    duration of 27 hours for 03:00.
    """

    epoch: ClassVar[str] = "1960-01-01"
    units: ClassVar[tuple[tuple[str, str], ...]]
    """For each pattern of display formats that show a date, the NumPy unit in which it counts from the epoch."""
    clock: ClassVar[tuple[str, str]]
    """The pattern of display formats that show a time of day or a duration, and its unit."""

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        """pyreadstat's frame and metadata. It reads user-defined missing values as missing."""
        raise NotImplementedError

    def read(self, source: Source) -> "pd.DataFrame":
        import pandas as pd

        def load(**settings: Any) -> tuple[Any, Any]:
            source.stream.seek(0)
            return self.load(source, encoding=source.options.encoding, disable_datetime_conversion=True, **settings)

        try:
            about = load(metadataonly=True)[1]
            source.check_size(rows=about.number_rows or 0, columns=about.number_columns)
            frame, about = load(row_limit=source.options.max_rows + 1)
        except Exception as error:
            if not re.search("encoding|character set|decode", str(error)) or isinstance(error, InputError):
                raise
            raise InputError(f"cannot decode the text in {source.name}; give --encoding, such as cp1252") from None
        labels = about.column_names_to_labels if about.file_label == _RENAMED else {}
        cells = {name: column.rename(labels.get(name) or name) for name, column in frame.items()}
        group = (source.options.group or "").casefold()
        people = next((pd.factorize(one)[0] for one in cells.values() if str(one.name).casefold() == group), None)
        quorum = Quorum(len(frame), people)
        return pd.concat([self._column(*named, about, source, quorum) for named in cells.items()], axis=1, copy=False)

    def _column(self, name: str, cells: "pd.Series", about: Any, source: Source, quorum: Quorum) -> "pd.Series":
        import pandas as pd

        if (stored := about.readstat_variable_types[name]) != "string":
            cells = cells.astype("float32" if stored == "float" else "float64")
            shown = about.original_variable_types[name] or ""
            if re.fullmatch(self.clock[0], shown):
                return _times(
                    pd.to_timedelta(cells.astype("float64"), unit=self.clock[1]).dt.round("ms"), source, quorum
                )
            for pattern, unit in self.units:
                if re.fullmatch(pattern, shown):
                    return pd.Series(_moments(cells.to_numpy("float64"), unit, self.epoch), name=cells.name)
        labels = {code: label for code, label in about.variable_value_labels.get(name, {}).items() if label}
        return _labelled(cells, labels, source, quorum) if labels else cells


def _times(spans: "pd.Series", source: Source, quorum: Quorum) -> "pd.Series":
    """Times of day, unless many are durations that no clock shows."""
    import pandas as pd

    beyond = spans.notna() & ~spans.between(pd.Timedelta(0), pd.Timedelta(days=1), "left")
    kind = source.declared(str(spans.name))[0]
    if kind == "numeric" or (kind is None and quorum.reached(beyond.to_numpy())):
        return spans
    if beyond.any():
        source.warn(
            f"column {spans.name!r} holds times of day, so those that are negative or 24 hours or more "
            f"({beyond.sum():,}) were read as missing; to read all as seconds, make the column numeric in a --schema"
        )
    return (pd.Timestamp(0) + spans.mask(beyond)).dt.time


def _moments(counts: Any, unit: Any, epoch: str) -> Any:
    if unit == "s":
        counts, unit = (counts * 1000).round(), "ms"
    return (np.datetime64(epoch, unit) + np.floor(counts).astype(f"timedelta64[{unit}]")).astype("datetime64[ms]")


def _labelled(cells: "pd.Series", labels: dict[Any, str], source: Source, quorum: Quorum) -> "pd.Series":
    """Labels in place of codes where most of the usual codes have one. An age with a label on 99 alone is a number."""
    kind, categories = source.declared(str(cells.name))
    if kind is None and cells.dtype != object:
        named = [code in labels for code in quorum.usual(cells.to_numpy()).tolist()]
        kind = "categorical" if 2 * sum(named) > len(named) else "numeric"
        if kind == "numeric" and cells.isin(labels).any():
            source.warn(
                f"column {cells.name!r} has labels on a few of its values only, so it was read as numbers; "
                "if those values stand for no answer, name them with --missing"
            )
    if kind in ("numeric", "date"):
        return cells
    shared, listed = Counter(labels.values()), {category.casefold() for category in categories or ()}

    def word(code: Any) -> str:
        plain = code if isinstance(code, str) else f"{code:.15g}"
        label = labels.get(code, plain)
        # Two codes with one label are still two values. A schema may list a value in any of these ways.
        spellings = [f"{label} ({plain})"] * (shared[label] > 1) + [label, plain]
        return next((one for one in spellings if one.strip().casefold() in listed), spellings[0])

    return cells.map({code: word(code) for code in cells.dropna().unique().tolist()}).astype("category")


class Writable(Statistical):
    """Categories are written as codes with value labels, and generalised cells as strings."""

    title: ClassVar[str]
    reserved: ClassVar[str]
    """The pattern of the words that cannot name a variable."""
    longest_name: ClassVar[int]
    longest_label: ClassVar[int]
    """In bytes, as are the next two."""
    longest_value_label: ClassVar[int]
    longest_string: ClassVar[int]

    def save(self, frame: "pd.DataFrame", path: str, decimals: dict[str, int], **settings: Any) -> bool:
        """Returns whether the file is whole: pyreadstat notices a write that is cut short, but not one that fails."""
        raise NotImplementedError

    def check(self, names: Sequence[str], rows: int) -> None:
        for name in names:
            if len(name.encode()) > self.longest_label:
                raise InputError(
                    f"the name of column {name!r} is too long for {self.title}, even as a label "
                    f"({self.longest_label} bytes); shorten it, or write .csv or .parquet"
                )

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        import pandas as pd
        import pyreadstat

        names = self._variables(list(frame.columns))
        variables, value_labels, decimals = {}, {}, {}
        for name, cells in frame.items():
            column, variable = destination.columns.get(name), names[name]
            if column and column.date_format:
                timed = "%M" in column.date_format
                cells = cells if cells.dtype == object else cells.dt.tz_localize(None) if timed else cells.dt.date
            elif cells.dtype.kind in "iuf":
                cells = cells.astype("float64")
                places = column.decimals if column and column.numeric else 0
                decimals[variable] = 4 if places is None else places
            elif column and not column.numeric and _longest(column.categories) <= self.longest_value_label:
                # Only what the release holds is listed: a label would give away a category that was suppressed.
                present = {*map(str, cells.dropna().unique())}
                codes = {word: code for code, word in enumerate(filter(present.__contains__, column.categories))}
                cells = cells.astype("string").map(codes).astype("float64")
                value_labels[variable], decimals[variable] = dict(enumerate(codes)), 0
            elif _longest(cells.dropna().unique()) > self.longest_string:
                raise InputError(
                    f"column {name!r} has a cell that is too long for {self.title}; write .csv or .parquet"
                )
            variables[variable] = cells
        renamed = {variable: name for name, variable in names.items() if variable != name}
        try:
            whole = self.save(
                pd.DataFrame(variables),
                str(destination.path),
                decimals,
                file_label=_RENAMED if renamed else "",
                column_labels=renamed,
                variable_value_labels={name: labels for name, labels in value_labels.items() if labels},
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise OSError(f"{error}; the disk may be full") from None
        if not whole:
            raise OSError("the file was cut short; the disk may be full")

    def _variables(self, names: list[str]) -> dict[str, str]:
        """For each column, a distinct name that the package allows: its own where that will do."""
        bare = {}
        for name in names:
            letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
            word = re.sub(r"\W+", "_", letters, flags=re.ASCII).strip("_")
            legal = word[:1].isalpha() and not re.fullmatch(self.reserved, word)
            bare[name] = (word if legal else f"v{word}")[: self.longest_name].rstrip("_")
        variables: dict[str, str] = {}
        taken = set()
        for name in sorted(names, key=lambda name: bare[name] != name):
            variable, copies = bare[name], count(2)
            while variable.lower() in taken:
                variable = f"{bare[name][: self.longest_name - 5]}_{next(copies)}"
            variables[name] = variable
            taken.add(variable.lower())
        return variables


def _longest(words: Any) -> int:
    return max((len(word.encode()) for word in words), default=0)
