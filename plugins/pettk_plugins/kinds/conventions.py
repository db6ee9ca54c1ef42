"""How one source writes numbers, dates and missing values. What a column leaves open, the others may settle.

Each choice that holds for a whole column takes a quorum. An odd cell is read as far as it can be by itself.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pettk.api import MISSING_WORDS, Bools, Description, Floats, InputError, Ints, Quorum, counted, fold, header_words
from pettk.api.cells import (
    ALWAYS_MISSING,
    CLEAR,
    DOUBTFUL_MISSING,
    SHOWS_POINT,
    Declaration,
    Numbers,
    Raw,
    TableOptions,
    Words,
    is_date,
    read_date,
    read_number,
    read_plain,
)

_SURVEYED_COLUMNS = 200
_SURVEYED_WORDS = 2000
_BIRTH = re.compile(r"\b(dob|born)\b|birth|geburt|geboorte|naissance|nacimiento|nascita")
_BARE = ("", "")
_UNDECLARED = Declaration()
_MONTH = re.compile(r"\d\d\.(19|20)\d\d")


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's words as numbers or as days, NaN where a word is neither, and how they were written."""

    values: Floats
    mark: str | None = None
    affixes: tuple[str, str] = _BARE
    date_format: str | None = None
    warning: str | None = None
    doubt: str | None = None
    """Why the values cannot be trusted. It is an error only if the column is used as numbers."""
    duration: str | None = None


class Conventions:
    def __init__(self, raw: Raw, options: TableOptions, people: Ints | None = None) -> None:
        self.raw, self.options, self.quorum = raw, options, Quorum(len(raw), people)
        self.warnings: list[str] = []

    def at(self, rows: Ints) -> "Conventions":
        """The same conventions, for cells that stand in these rows."""
        other = Conventions(replace(self.raw, lines=self.raw.lines[rows]), self.options)
        other.warnings, other.quorum = self.warnings, Quorum(0)
        return other

    def description(self, name: str) -> Description:
        return self.raw.descriptions.get(name, Description())

    def many(self, cells: Words, words: Bools) -> bool:
        """Whether enough people hold one of these words to decide something about the column."""
        return bool(words.any()) and self.quorum.reached(words[cells.codes])

    def _winner(self, cells: Words, votes: Mapping[str, Bools]) -> str | None:
        return self.quorum.winner({key: words[cells.codes] for key, words in votes.items()})

    def without_missing(self, name: str, cells: Words, categories: Iterable[str] = ()) -> Words:
        """Text, with "" for each spelling of a missing value. Given its categories, each cell is read by itself."""
        listed, gone = set(map(fold, categories)), self.missing(cells)
        for i in np.flatnonzero(gone).tolist():
            word = cells.words[i]
            if fold(word) in listed:
                gone[i] = False
            elif not listed and self.options.missing is None and word.lower() not in ALWAYS_MISSING:
                gone[i] = self._means_missing(name, word, cells)
        self.say_missing(name, cells, gone, ALWAYS_MISSING)
        return cells.blanked(gone)

    def missing(self, cells: Words) -> Bools:
        """Which words are missing among numbers and dates. A code such as -1 is known by its value."""
        if self.options.missing is None:
            return cells.matching(lambda word: len(word) < 16 and word.lower() in MISSING_WORDS)
        given = set(map(fold, self.options.missing))
        codes = self.missing_codes
        return cells.matching(lambda word: fold(word) in given or (codes and self.code(word) in codes))

    @cached_property
    def missing_codes(self) -> set[float]:
        return {code for word in self.options.missing or () if (code := self.code(word)) is not None}

    def code(self, word: str) -> float | None:
        """The value of a plain number."""
        read = (read_number(word, mark) for mark in (self.options.decimal or ".") + ".,")
        return next((value for value, unit in read if value == value and unit == _BARE), None)

    def _means_missing(self, name: str, word: str, cells: Words) -> bool:
        """Whether, in a column of text, a word that is missing among numbers is missing too."""
        if word in ("None", "NA") and word in self._missing_among_numbers:
            return True
        if word.lower() not in DOUBTFUL_MISSING:
            return False
        others = ~self.missing(cells)
        fitting = cells.matching(lambda other: _fits(word, other)) & others
        if not self.many(cells, fitting) or (word.isalpha() and self.many(cells, others & ~fitting)):
            return True
        self.warnings.append(
            f"column {name!r}: {word} was kept as a category; if it means missing, give --missing={word}"
        )
        return False

    def say_missing(self, name: str, cells: Words, gone: Bools, obvious: frozenset[str]) -> None:
        """Warn of each word that was taken for missing, unless that is obvious or was asked for."""
        self.warnings += [
            f"column {name!r}: {cells.words[i]} was read as missing in {counted(int(cells.counts[i]), 'cell')}; "
            "if it is a value, list the true spellings of missing with --missing"
            for i in np.flatnonzero(gone).tolist()
            if self.options.missing is None and cells.words[i].lower() not in obvious
        ]

    def numbers(self, name: str, cells: Words, declared: Declaration = _UNDECLARED) -> Reading:
        words = cells.words
        if cells.plain and (values := read_plain(words)) is not None:
            if not any("." in word and word not in cells.typed for word in words):
                return Reading(values)
            if self.options.decimal != "," and self._shows_points(cells):
                return Reading(values, ".")
        read = {mark: [read_number(word, mark) for word in words] for mark in ".,"}
        point, comma = (
            np.array([cells.typed.get(w, r[0]) for w, r in zip(words, read[mark], strict=True)]) for mark in ".,"
        )
        only = {".": np.isnan(comma) & ~np.isnan(point), ",": np.isnan(point) & ~np.isnan(comma)}
        either = ~np.isnan(point + comma) & (point != comma)
        mark, warning, doubt = self.options.decimal or self._winner(cells, only), None, None
        if mark is None and either.any():
            mark, warning = self._settle_mark(name, cells, either)
        # Only in a delimited file does a guarantee list the decimal mark among what it takes as public.
        if mark == "," and declared.public and not (self.options.decimal or self.raw.delimiter) and either.any():
            doubt = f"column {name!r} seems to have decimal commas; say so with --decimal ,"
        if mark is None and self.many(cells, either):
            written = "," if "," in words[int(either.argmax())] else "."
            problem = f"a number such as 1{written}234 could be about one or over a thousand"
            doubt = f"{self._place(name, cells, either)}: {problem}; give --decimal . or --decimal ,"
        if only["," if mark == "." else "."].any() and (mark or only[","].any()):
            warning = f"column {name!r} has both decimal points and decimal commas; each was read as a decimal mark"
        values = np.where(only[","] | (either & (mark == ",")), comma, point)
        values[np.isinf(values) | (either & (mark is None and doubt is None))] = np.nan
        affixes = [read["," if other else "."][i][1] for i, other in enumerate(only[","].tolist())]
        return self._in_one_unit(name, cells, Reading(values, mark, warning=warning, doubt=doubt), affixes, declared)

    def _shows_points(self, cells: Words) -> bool:
        """Whether many cells show that a point does not stand between thousands."""
        return self.many(cells, cells.matching(lambda word: word not in cells.typed and SHOWS_POINT.fullmatch(word)))

    def _settle_mark(self, name: str, cells: Words, either: Bools) -> tuple[str | None, str | None]:
        """The decimal mark of a column whose numbers look like 1.234 or 1,234, if anything shows it; a warning."""
        commas = either & cells.matching(lambda word: "," in word)
        pointed = cells.counts[commas].sum() < cells.counts[either & ~commas].sum()
        if pointed and self._shows_points(cells):
            return ".", None
        if len(self._marks) == 1:
            return next(iter(self._marks)), None
        # Among 567 and 980, 1.169 is no more likely to be a fraction than a thousand.
        beside_hundreds = self.many(cells, cells.matching(re.compile(r"-?[1-9]\d\d").fullmatch))
        if pointed and self.raw.delimiter != ";" and not self._marks and not beside_hundreds:
            return ".", None
        if self.raw.delimiter != ",":
            return None, None
        said = f"column {name!r}: numbers such as 1{',.'[int(pointed)]}234 were read with a decimal point"
        return ".", f"{said}, not a decimal comma; if that is wrong, give --decimal ,"

    def _in_one_unit(
        self, name: str, cells: Words, reading: Reading, affixes: list[tuple[str, str]], declared: Declaration
    ) -> Reading:
        """3 months and 3 years are not one number, so a cell in any unit but the column's is not read."""
        units = np.array([f"{before.strip()}#{after.strip()}" for before, after in affixes])
        read = ~np.isnan(reading.values)
        bare = read & (units == "#")
        marked = read & ~bare
        if declared.unit is not None:
            wanted = units == "#".join(part.strip() for part in declared.unit)
            return replace(reading, values=np.where(bare | wanted, reading.values, np.nan))
        if not marked.any():
            return reading
        kinds, codes = np.unique(units, return_inverse=True)
        usual = marked & (units == kinds[np.bincount(codes, cells.counts * marked).argmax()])
        # Zero is the same in any unit, and is often written without one.
        unitless = bare & (reading.values != 0)
        in_usual, in_any, in_none = (cells.counts[words].sum() for words in (usual, marked, unitless))
        # A declared column reads a cell with a unit however many others have none.
        counts = declared.public or (self.many(cells, marked) and in_none <= CLEAR * (in_none + in_any))
        if counts and in_usual <= CLEAR * in_any:
            doubt = f'column {name!r} has several units; declare one in a --schema, such as unit = "# kg"'
            return replace(reading, values=np.where(bare, reading.values, np.nan), doubt=doubt)
        if counts and in_none:
            said = f"column {name!r}: cells with and without a unit were read alike; if they differ, declare its `unit`"
            reading = replace(reading, warning=reading.warning or said)
        if self._winner(cells, {"usual": usual, "none": unitless}) == "usual":
            reading = replace(reading, affixes=affixes[int((cells.counts * usual).argmax())])
        return replace(reading, values=np.where(bare | (usual & counts), reading.values, np.nan))

    def dates(self, name: str, cells: Words, order: str | None = None, fallback: str | None = None) -> Reading:
        """`order` says whether the day or the month is first. `fallback` does, where nothing else shows it."""
        order, doubt = order or self.options.date_order, None
        first_year = 1930 if _BIRTH.search(header_words(name)) else 1969
        dates = [read_date(word, order or "dmy", first_year) for word in cells.words]
        if order is None and any(re.match(r"\d\d?[-/.]\d", word) for word in cells.words):
            other = [read_date(word, "mdy", first_year) for word in cells.words]
            dmy, mdy = (np.array(list(map(bool, found))) for found in (dates, other))
            differ = np.array([bool(a and b and a.days != b.days) for a, b in zip(dates, other, strict=True)])
            # Nowhere is a date with points written month first.
            dotted = cells.matching(re.compile(r"\d\d?\.").match)
            order = self._winner(cells, {"dmy": dmy & (~mdy | dotted), "mdy": mdy & ~dmy})
            order = order or (next(iter(self._orders)) if len(self._orders) == 1 else fallback)
            if order is None and self.many(cells, differ := differ & ~dotted):
                problem = "a date such as 01/02/2024 could have the day or the month first"
                doubt = f"{self._place(name, cells, differ)}: {problem}; give --date-order dmy or --date-order mdy"
            elif order is None:
                dates = [None if unclear else a or b for a, b, unclear in zip(dates, other, differ, strict=True)]
            dates = other if order == "mdy" else dates
        forms = np.array([date.format if date else "" for date in dates])
        form = self._usual_form(cells, forms)
        values = np.array([date.days if date else np.nan for date in dates])
        warning = None
        if (values > 7000 * 365.25).any():
            warning = f"column {name!r} has a year such as 9999; if that stands for no date, name it with --missing"
        elif any("%y" in form for form in set(forms)):
            warning = f"column {name!r} has two-digit years, which were read as {first_year} to {first_year + 99}"
        return Reading(values, date_format=form, warning=warning, doubt=doubt)

    def _usual_form(self, cells: Words, forms: NDArray[np.str_]) -> str:
        """The most precise format that many use, so that their times of day are not lost on the way back."""

        def rank(form: str) -> tuple[bool, int, bool, int, str]:
            many, rows = self.many(cells, forms == form), cells.counts[forms == form].sum()
            return many, many * form.count("%"), many and "%B" in form, rows, form

        return max(set(forms.tolist()) - {""}, key=rank, default="%Y-%m-%d")

    def check_categories(self, count: int, name: str, *, target: bool = False) -> None:
        if count > (most := self.options.max_categories):
            noun, way = ("classes", "choose another --target") if target else ("categories", "--drop the column")
            raise InputError(
                f"column {name!r} has {count:,} {noun} and the limit is {most:,}; {way}, or raise --max-categories"
            )

    def accept(self, reading: Reading) -> None:
        if reading.doubt:
            raise InputError(reading.doubt)
        if reading.warning:
            self.warnings.append(reading.warning)

    def first(self, cells: Words, words: Bools) -> str:
        """Where the first cell that holds one of these words is."""
        return self.raw.where(int(words[cells.codes].argmax()))

    def _place(self, name: str, cells: Words, words: Bools) -> str:
        return f"{self.raw.name}, column {name!r}, {self.first(cells, words)}"

    @cached_property
    def _survey(self) -> list[Words]:
        """The text of the columns that hold mostly numbers or dates."""
        survey = []
        for column in map(self.raw.column, range(min(len(self.raw.names), _SURVEYED_COLUMNS))):
            cells = column.as_words() if isinstance(column, Numbers) and column.spelled else column
            if isinstance(cells, Words) and not cells.nominal:
                cells = cells.blanked(np.arange(len(cells.words)) >= _SURVEYED_WORDS)
                sample = cells.blanked(self.missing(cells)).sample(100)
                if sum(_is_number(word, ".,") or is_date(word) for word in sample) > CLEAR * len(sample):
                    survey.append(cells.blanked(cells.matching(cells.typed.__contains__)))
        return survey

    def _shown(self, reads: Callable[[str, str], object], one: str, other: str) -> set[str]:
        """Of two ways of reading, those that some column shows by the cells that cannot be read in the other way."""
        shown = set()
        for cells in self._survey:
            read = np.array([[bool(reads(word, one)), bool(reads(word, other))] for word in cells.words])
            shown.add(self._winner(cells, {one: read[:, 0] & ~read[:, 1], other: read[:, 1] & ~read[:, 0]}))
        return {way for way in shown if way}

    @cached_property
    def _marks(self) -> set[str]:
        return self._shown(lambda word, mark: not _MONTH.fullmatch(word) and _is_number(word, mark), ".", ",")

    @cached_property
    def _orders(self) -> set[str]:
        return self._shown(lambda word, order: ("/" in word or "-" in word) and read_date(word, order), "dmy", "mdy")

    @cached_property
    def _missing_among_numbers(self) -> set[str]:
        return {
            word
            for word in ("None", "NA")
            if any(self.many(cells, cells.matching(word.__eq__)) for cells in self._survey)
        }


def _is_number(word: str, marks: str) -> bool:
    return any(not np.isnan(read_number(word, mark)[0]) for mark in marks)


def _fits(word: str, other: str) -> bool:
    """Whether a doubtful spelling is of a kind with another word: NA beside EU and APAC, - beside +."""
    if word == "NA":
        return bool(re.fullmatch(r"(?!(YES|NO|TRUE|FALSE|MALE|FEMALE)$)[A-Z]{2,5}", other))
    if word == "Na":
        return bool(re.fullmatch(r"[A-Z][a-z]?", other))
    return word in ("-", "--") and other.startswith("+")
