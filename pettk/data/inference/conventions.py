"""How one source writes numbers, dates and missing values. What a column leaves open, the others may settle."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pettk.base import Bools, Floats, InputError, Ints
from pettk.data.inference.identifiers import spaced
from pettk.data.options import TableOptions
from pettk.data.raw import Numbers, Raw, Words, counted, fold
from pettk.data.spelling import missing
from pettk.data.spelling.dates import read_date
from pettk.data.spelling.numbers import COULD_BE_GROUPED, read_number, read_plain

_SURVEYED_COLUMNS = 200
_SURVEYED_WORDS = 2000
_BIRTH = re.compile(r"\b(dob|born)\b|birth|geburt|geboorte|naissance|nacimiento|nascita")
MONTH_WITH_POINT = re.compile(r"0[1-9]\.(19|20)\d\d")
"""01.2024 is a month, where 11.2024 could be a number."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's words as numbers or as days, NaN where a word is neither, and how they were written."""

    values: Floats
    mark: str | None = None
    affixes: tuple[str, str] = ("", "")
    date_format: str | None = None
    warning: str | None = None
    doubt: str | None = None
    """Why the values cannot be trusted. It is an error only if the column is used as numbers."""
    swayed: str | None = None
    """What the user must declare, since here one row could change how all the others are read."""


class Conventions:
    def __init__(self, raw: Raw, options: TableOptions) -> None:
        self.raw, self.options = raw, options
        self.warnings: list[str] = []

    def at(self, rows: Ints) -> "Conventions":
        """The same conventions, for cells that stand in these rows."""
        other = Conventions(replace(self.raw, lines=self.raw.lines[rows]), self.options)
        other.warnings = self.warnings
        return other

    def without_missing(self, name: str, cells: Words, categories: tuple[str, ...] = ()) -> Words:
        """With "" for each spelling of a missing value. A declared category is never one."""
        if self.options.missing is not None:
            given = {fold(word) for word in self.options.missing}
            codes = {value for word in given if not np.isnan(value := read_number(word, ".")[0])}
            gone = {w for w in cells.words if fold(w) in given or (cells.plain and read_number(w, ".")[0] in codes)}
        elif cells.plain:
            gone = {"-", "--", ".", ".."}.intersection(cells.words) if "+" not in cells.words else set()
        else:
            gone = self._usual_missing(name, cells, categories)
        gone -= {"", *categories}
        return cells.respelled(["" if word in gone else word for word in cells.words]) if gone else cells

    def _usual_missing(self, name: str, cells: Words, categories: tuple[str, ...]) -> set[str]:
        found = {w for w in cells.words if w and len(w) < 16 and w.lower() in missing.AMONG_NUMBERS} - {*categories}
        if not found:
            return found
        others = [word for word in cells.words if word and word not in found]
        gone = set()
        for word in sorted(found):
            if word.lower() in missing.ALWAYS:
                gone.add(word)
            elif _measured(others) or (word in ("None", "NA") and word in self._missing_among_numbers):
                gone.add(word)
                if word.lower() not in missing.DOUBTFUL or not _measured(others):
                    self._say_missing(name, word, cells)
            elif word.lower() in missing.DOUBTFUL:
                if missing.is_category(word, others):
                    self.warnings.append(
                        f"column {name!r}: {word} was kept as a category; if it means missing, give --missing={word}"
                    )
                else:
                    gone.add(word)
                    self._say_missing(name, word, cells)
        return gone

    def _say_missing(self, name: str, word: str, cells: Words) -> None:
        count = counted(int(cells.counts[cells.words.index(word)]), "cell")
        self.warnings.append(
            f"column {name!r}: {word} was read as missing in {count}; if it is a value, "
            "list the true spellings of missing with --missing"
        )

    def numbers(self, name: str, cells: Words, unit: tuple[str, str] | None = None) -> Reading:
        """A cell in another unit than `unit`, or than most cells have, is not read."""
        words = cells.words
        values = read_plain(words) if cells.plain else None
        if values is not None:
            pointed = bool((values != values.round())[~np.isnan(values)].any()) or any("." in word for word in words)
            if not pointed or all(word in cells.typed for word in words if word):
                return Reading(values)
            if self.options.decimal != "," and not all(map(COULD_BE_GROUPED.fullmatch, words)):
                return Reading(values, ".")
        read = {mark: [read_number(word, mark) for word in words] for mark in ".,"}
        point, comma = (
            np.array([cells.typed.get(w, r[0]) for w, r in zip(words, read[mark], strict=True)]) for mark in ".,"
        )
        only_point, only_comma = np.isnan(comma) & ~np.isnan(point), np.isnan(point) & ~np.isnan(comma)
        either = ~np.isnan(point + comma) & (point != comma)
        mark: str | None = self.options.decimal
        warning = doubt = None
        if mark is None and (only_point | only_comma).any():
            mark = "." if cells.counts[only_point].sum() >= cells.counts[only_comma].sum() else ","
        elif mark is None and either.any():
            mark, warning, doubt = self._settle_mark(name, cells, either)
        if (only_point if mark == "," else only_comma).any():
            warning = f"column {name!r} has both decimal points and decimal commas; each was read as a decimal mark"
        values = np.where(only_comma | (either & (mark == ",")), comma, point)
        affixes = [read["," if other else "."][i][1] for i, other in enumerate(only_comma.tolist())]
        weights: Counter[tuple[str, str]] = Counter({("", ""): 0})
        for i in np.flatnonzero(~np.isnan(values)).tolist():
            weights[affixes[i]] += int(cells.counts[i])
        usual = unit or max(weights, key=lambda key: (weights[key], key))
        # 3 months and 3 years are not one number.
        units = {("", ""), (usual[0].strip(), usual[1].strip())}
        values[[(before.strip(), after.strip()) not in units for before, after in affixes]] = np.nan
        swayed = None
        if unit is None and len({(before.strip(), after.strip()) for before, after in weights} - {("", "")}) > 1:
            swayed = f"column {name!r} has several units; declare its `unit` in the schema"
        elif self.options.decimal is None and self.raw.delimiter is None and mark == "," and either.any():
            swayed = f"column {name!r} seems to have decimal commas; say so with --decimal"
        return Reading(np.where(np.isinf(values), np.nan, values), mark, usual, None, warning, doubt, swayed)

    def _settle_mark(self, name: str, cells: Words, either: Bools) -> tuple[str, str | None, str | None]:
        """The decimal mark of a column whose numbers all look like 1.234 or 1,234; a warning; a doubt."""
        if len(self._marks) == 1:
            return next(iter(self._marks)), None, None
        written = "," if "," in cells.words[int(either.argmax())] else "."
        # Among 567 and 980, 1.169 is no more likely to be a fraction than a thousand.
        beside_hundreds = any(re.fullmatch(r"-?[1-9]\d\d", word) for word in cells.words)
        if written == "." and self.raw.delimiter != ";" and not self._marks and not beside_hundreds:
            return ".", None, None
        if self.raw.delimiter == ",":
            said = f"column {name!r}: numbers such as 1{written}234 were read with a decimal point, not a decimal comma"
            return ".", f"{said}; if that is wrong, give --decimal ,", None
        problem = f"a number such as 1{written}234 could be about one or over a thousand"
        return ".", None, f"{self._place(name, cells, either)}: {problem}; give --decimal . or --decimal ,"

    def dates(self, name: str, cells: Words, order: str | None = None) -> Reading:
        order = order or self.options.date_order
        first_year = 1930 if _BIRTH.search(spaced(name)) else 1969
        dates = [read_date(word, order or "dmy", first_year) for word in cells.words]
        doubt = None
        if order is None and any(re.match(r"\d\d?[-/.]\d", word) for word in cells.words):
            other = [read_date(word, "mdy", first_year) for word in cells.words]
            lead = sum(map(bool, dates)) - sum(map(bool, other))
            differ = np.array([bool(a and b and a.days != b.days) for a, b in zip(dates, other, strict=True)])
            # Nowhere is a date with points written month first.
            if lead == 0 and not all(date is None or date.format.startswith("%d.") for date in dates):
                if len(self._orders) == 1:
                    lead = 1 if "dmy" in self._orders else -1
                elif differ.any():
                    problem = "a date such as 01/02/2024 could have the day or the month first"
                    doubt = f"{self._place(name, cells, differ)}: {problem}; give --date-order dmy or --date-order mdy"
            dates = other if lead < 0 else dates
        forms: Counter[str] = Counter()
        for date, count in zip(dates, cells.counts.tolist(), strict=True):
            if date:
                forms[date.format] += count
        # The most precise format, so that no time of day is lost on the way back.
        form = max(forms, key=lambda form: (form.count("%"), "%B" in form, forms[form], form), default="%Y-%m-%d")
        values = np.array([date.days if date else np.nan for date in dates])
        warning = None
        if (values > 7000 * 365.25).any():
            warning = f"column {name!r} has a year such as 9999; if that stands for no date, name it with --missing"
        elif any("%y" in form for form in forms):
            warning = f"column {name!r} has two-digit years, which were read as {first_year} to {first_year + 99}"
        return Reading(values, date_format=form, warning=warning, doubt=doubt)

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
    def _survey(self) -> list[list[str]]:
        """The text of the columns that hold mostly numbers or dates."""
        columns = (self.raw.column(j) for j in range(min(len(self.raw.names), _SURVEYED_COLUMNS)))
        survey = []
        for column in columns:
            cells = column.as_words() if isinstance(column, Numbers) and column.spelled else column
            if isinstance(cells, Words) and not cells.nominal:
                absent = [word for word in cells.words if word.lower() in missing.AMONG_NUMBERS]
                words = [word for word in cells.words[:_SURVEYED_WORDS] if word not in absent]
                if _measured(words):
                    survey.append([word for word in words if word not in cells.typed] + absent)
        return survey

    @cached_property
    def _marks(self) -> set[str]:
        marks = set()
        for words in self._survey:
            if any(map(MONTH_WITH_POINT.fullmatch, words)):
                continue
            readable = Counter[str]()
            for mark in ".,":
                readable[mark] = sum(not np.isnan(read_number(word, mark)[0]) for word in words)
            if readable["."] != readable[","]:
                marks.add(readable.most_common(1)[0][0])
        return marks

    @cached_property
    def _orders(self) -> set[str]:
        return {
            order
            for words in self._survey
            for word in words
            for order, other in (("dmy", "mdy"), ("mdy", "dmy"))
            if ("/" in word or "-" in word) and read_date(word, order) and not read_date(word, other)
        }

    @cached_property
    def _missing_among_numbers(self) -> set[str]:
        return {word for words in self._survey for word in words if word.lower() in missing.AMONG_NUMBERS}


def _measured(words: list[str]) -> bool:
    """Whether most of these words are numbers or dates."""
    sample = words[:100]
    read = sum(
        any(not np.isnan(read_number(word, mark)[0]) for mark in ".,")
        or any(read_date(word, order) for order in ("dmy", "mdy"))
        for word in sample
    )
    return read > 0.7 * len(sample)
