"""What Stata, SPSS and SAS files have in common: value labels, dates held as numbers, and strict names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pettk.api import Description, Destination, Format, InputError, Quorum, Source, clean

if TYPE_CHECKING:
    import pandas as pd

    from pettk_plugins.formats.variables import Variable

_RENAMED = "pettk: the variable labels hold the full column names"
"""The label of a file in which a column's name had to be changed."""
_DTYPES = {"string": "text", "float": "float32", "double": "float64"}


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
        """pyreadstat's frame and metadata. User-defined missing values are left in, where it can tell them."""
        raise NotImplementedError

    def is_clock(self, shown: str) -> bool:
        return bool(re.fullmatch(self.clock[0], shown))

    def unit_of(self, shown: str) -> Any:
        """The unit of a display format that shows dates, or None."""
        return next((unit for pattern, unit in self.units if re.fullmatch(pattern, shown)), None)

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
        titles = {name: label or "" for name, label in about.column_names_to_labels.items()}
        renamed = {name for name, title in titles.items() if about.file_label == _RENAMED and _stands_for(name, title)}
        cells = {name: column.rename(titles[name] if name in renamed else name) for name, column in frame.items()}
        group = (source.options.group or "").casefold()
        people = next((pd.factorize(one)[0] for one in cells.values() if str(one.name).casefold() == group), None)
        quorum, columns, descriptions = Quorum(len(frame), people), [], {}
        for name, column in cells.items():
            stored, measure = about.readstat_variable_types[name], about.variable_measure.get(name)
            own = {"name": name, "shown": about.original_variable_types[name], "stored": stored, "measure": measure}
            own |= {"width": about.variable_display_width.get(name), "missing": about.missing_ranges.get(name, [])}
            said = Description(
                label="" if name in renamed else titles[name],
                dtype=_DTYPES.get(stored, stored),
                ordered=measure == "ordinal",
                native={self.name: own},
            )
            labels = {code: label for code, label in about.variable_value_labels.get(name, {}).items() if label}
            column, descriptions[column.name] = self._column(column, said, labels, source, quorum)
            columns.append(column)
        frame = pd.concat(columns, axis=1, copy=False)
        frame.attrs[Description] = descriptions
        return frame

    def _column(
        self, cells: "pd.Series", said: Description, labels: dict[Any, str], source: Source, quorum: Quorum
    ) -> tuple["pd.Series", Description]:
        import pandas as pd

        own, text = said.native[self.name], said.dtype == "text"
        numbers = cells if text else pd.to_numeric(cells, errors="coerce").astype("float64")
        gaps = cells.notna() & numbers.isna()
        for span in own["missing"]:
            gaps |= numbers.between(span["lo"], span["hi"])
        if not text and self.is_clock(shown := own["shown"] or ""):
            spans = pd.to_timedelta(numbers.mask(gaps), unit=self.clock[1]).dt.round("ms")
            return _times(spans, source, quorum), replace(said, dtype=None)
        if not text and (unit := self.unit_of(shown)):
            moments = pd.Series(_moments(numbers.mask(gaps).to_numpy(), unit, self.epoch), name=cells.name)
            return moments.dt.strftime("%Y-%m") if unit == "M" else moments, replace(said, dtype="datetime64[ms]")
        if not text:
            numbers = numbers.astype("float32") if said.dtype == "float32" else numbers
            # Stata's codes for missing come as bare letters.
            labels = {f".{code}" if isinstance(code, str) else code: label for code, label in labels.items()}
            if (letters := cells.notna() & numbers.isna()).any():
                numbers = numbers.astype(str).astype("float64").astype(object).mask(letters, "." + cells[letters])
        return _labelled(numbers, gaps, said, labels, source, quorum) if labels or gaps.any() else (numbers, said)


def _bare(name: str) -> str:
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return re.sub(r"\W+", "_", letters, flags=re.ASCII).strip("_")


def _stands_for(variable: str, label: str) -> bool:
    """Whether `Writable` could have made this name of the label."""
    stems = {variable, re.sub(r"_\d+$", "", variable)}
    return label not in ("", variable) and any(
        word.startswith(tuple(stems)) for word in (_bare(label), f"v{_bare(label)}")
    )


def _times(spans: "pd.Series", source: Source, quorum: Quorum) -> "pd.Series":
    """Times of day, unless many are durations that no clock shows."""
    import pandas as pd

    beyond = spans.notna() & ~spans.between(pd.Timedelta(0), pd.Timedelta(days=1), "left")
    kind = source.declared(str(spans.name))[0]
    if kind in ("numeric", "duration") or (kind is None and quorum.reached(beyond.to_numpy())):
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


def _labelled(
    cells: "pd.Series", gaps: "pd.Series", said: Description, labels: dict[Any, str], source: Source, quorum: Quorum
) -> tuple["pd.Series", Description]:
    """Labels in place of codes where most of the usual codes have one. An age with a label on 99 alone is a number."""
    kind, categories = source.declared(str(cells.name))
    if kind is None and said.dtype != "text":
        named = [code in labels for code in quorum.usual(cells.mask(gaps).to_numpy("float64")).tolist()]
        kind = "categorical" if 2 * sum(named) > len(named) else "numeric"
        if kind == "numeric" and cells[~gaps].isin(labels).any():
            source.warn(
                f"column {cells.name!r} has labels on a few of its values only, so it was read as numbers; "
                "if those values stand for no answer, name them with --missing"
            )
    worded = kind in (None, "categorical") and bool(labels)
    shared, listed = Counter(labels.values()), {category.casefold() for category in categories or ()}

    def word(code: Any) -> str:
        plain = code if isinstance(code, str) else f"{code:.15g}"
        label = labels.get(code, plain) if worded else plain
        # Two codes with one label are still two values. A schema may list a value in any of these ways.
        spellings = [f"{label} ({plain})"] * (shared[label] > 1) + [label, plain]
        return clean(next((one for one in spellings if one.strip().casefold() in listed), spellings[0]))

    absent = cells[gaps].unique().tolist()
    codes = {*labels, *absent, *(cells.dropna().unique().tolist() if worded else ())} - {""}
    words = {code: word(code) for code in sorted(codes, key=lambda code: (isinstance(code, str), code))}
    said = replace(
        said,
        dtype="category" if worded else said.dtype,
        codes={word: code for code, word in words.items()},
        labels={words[code]: label for code, label in labels.items() if code in words},
        missing=tuple(words[code] for code in words if code in absent),
    )
    return cells.map(words).astype("category") if worded else cells, said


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

    shown: ClassVar[dict[str, str]]
    """The display formats of a "day", a "moment" and a "time"."""
    labels_text: ClassVar[bool] = False
    """Whether strings can have value labels."""

    def save(self, variables: dict[str, "Variable"], path: Path, file_label: str) -> None:
        raise NotImplementedError

    def missing_code(self, variable: "Variable", stored: Any, declared: bool) -> Any:
        """What to write for a code that the source `stored`, and perhaps `declared` missing; None for a plain gap."""
        raise NotImplementedError

    def can_label(self, words: Sequence[str]) -> bool:
        return _longest(words) <= self.longest_value_label

    def check(self, names: Sequence[str], rows: int) -> None:
        for name in names:
            if len(name.encode()) > self.longest_label:
                raise InputError(
                    f"the name of column {name!r} is too long for {self.title}, even as a label "
                    f"({self.longest_label} bytes); shorten it, or write .csv or .parquet"
                )

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        from pettk_plugins.formats.variables import variable_of

        said = {name: destination.descriptions.get(name, Description()) for name in frame.columns}
        names, words, variables = self._variables(said), destination.text() if destination.text else frame, {}
        for name, cells in frame.items():
            label = said[name].label.encode()[: self.longest_label].decode(errors="ignore")
            about = replace(said[name], label=label if names[name] == name else name)
            variable = variables[names[name]] = variable_of(
                self, cells, words[name], destination.columns.get(name), about
            )
            if variable.text and _longest(variable.cells.dropna().unique()) > self.longest_string:
                raise InputError(
                    f"column {name!r} has a cell that is too long for {self.title}; write .csv or .parquet"
                )
        self.save(variables, destination.path, "" if all(map(str.__eq__, names, names.values())) else _RENAMED)

    def _variables(self, columns: dict[str, Description]) -> dict[str, str]:
        """For each column, a distinct name that the package allows: its own where that will do."""
        bare, names = {}, list(columns)
        for name, said in columns.items():
            word = _bare(name)
            legal = word[:1].isalpha() and not re.fullmatch(self.reserved, word)
            made = (word if legal else f"v{word}")[: self.longest_name].rstrip("_")
            bare[name] = said.native.get(self.name, {}).get("name", made)
        variables: dict[str, str] = {}
        taken = set()
        for name in sorted(names, key=lambda name: bare[name] != name):
            variable, copies = bare[name], count(2)
            while variable.lower() in taken and variable != columns[name].native.get(self.name, {}).get("name"):
                variable = f"{bare[name][: self.longest_name - 5]}_{next(copies)}"
            variables[name] = variable
            taken.add(variable.lower())
        return variables


def _longest(words: Any) -> int:
    return max((len(word.encode()) for word in words), default=0)
