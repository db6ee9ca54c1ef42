"""What Safe Harbor does to one column that was not set aside."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pettk.api import Column, Floats, Intervals, Sets, header_words
from pettk_plugins.anonymization.identifiers import DATES, OTHER, PLACES, Kind, kind_of
from pettk_plugins.anonymization.suppress import starred

OLD = 90
_SPARSE = (
    36,
    59,
    63,
    102,
    202,
    203,
    204,
    205,
    369,
    556,
    692,
    753,
    772,
    790,
    821,
    823,
    830,
    831,
    878,
    879,
    884,
    890,
    893,
)
_MILITARY = (*range(90, 100), 340, *range(962, 967))
SMALL_AREAS = frozenset(f"{prefix:03}" for prefix in (*_SPARSE, *_MILITARY))
"""The first three digits of ZIP codes with 20,000 people or fewer in a census from 2000 to 2020, or with no count."""

_IN_A_YEAR = {"months?|mos?": 12, "weeks?|wks?": 52.17, "days?": 365.25}
_PARTS = {"month": 12, "day": 31, "weekday": 7, "dow": 7, "week": 53, "quarter": 4, "hour": 24, "doy": 366}


@dataclass(frozen=True)
class Removed:
    """The column goes. Subclasses keep a coarse form of it."""

    kind: Kind
    column: Column
    words: ClassVar[str] = "removed"

    def coarse(self, values: Floats) -> tuple[Column, Floats]:
        """The column as it may be shown. Any value of one of `cells` gives the same as the real one."""
        return Column(name=self.column.name, kind="numeric", nullable=True), np.full(len(values), np.nan)

    def cells(self, shown: Column, values: Floats) -> Intervals | Sets:
        """What the coarse values say of the real column."""
        return starred(self.column, values, np.ones(len(values), dtype=bool))

    def pooled(self, values: Floats) -> Intervals | None:
        """The coarse values as they are written, if some stand for a range."""
        return None


@dataclass(frozen=True)
class Age(Removed):
    top: float
    words = "ages over 89 pooled"

    def coarse(self, values: Floats) -> tuple[Column, Floats]:
        return self.column, np.where(values > self.top, self.top, values)

    def cells(self, shown: Column, values: Floats) -> Intervals:
        return self.pooled(values)

    def pooled(self, values: Floats) -> Intervals:
        return Intervals(values, np.where(values >= self.top, np.inf, values), np.isnan(values))


@dataclass(frozen=True)
class Year(Removed):
    """Dates, or years of birth. Anyone alive in the year `earliest` may be over 89."""

    earliest: int
    words = "only the year kept, and those that show an age over 89 pooled"

    def coarse(self, values: Floats) -> tuple[Column, Floats]:
        years = np.floor(values)
        if self.column.date_format:
            days = np.nan_to_num(years).astype(np.int64).astype("datetime64[D]")
            years = np.where(np.isnan(values), np.nan, days.astype("datetime64[Y]").astype(np.int64) + 1970.0)
        shown = Column(name=self.column.name, kind="numeric", decimals=0, nullable=self.column.nullable)
        return shown, np.maximum(years, self.earliest)

    def cells(self, shown: Column, values: Floats) -> Intervals:
        low, high = (self._start(values + step) for step in (0, 1))
        high -= 1 if self.column.integer else 1e-5
        return Intervals(np.where(values <= self.earliest, -np.inf, low), high, np.isnan(values))

    def pooled(self, values: Floats) -> Intervals:
        return Intervals(np.where(values <= self.earliest, -np.inf, values), values, np.isnan(values))

    def _start(self, years: Floats) -> Floats:
        if not self.column.date_format:
            return years.astype(np.float64)
        starts = (np.nan_to_num(years, nan=1970) - 1970).astype(np.int64).astype("datetime64[Y]")
        return np.where(np.isnan(years), np.nan, starts.astype("datetime64[D]").astype(np.float64))


@dataclass(frozen=True)
class Relabelled(Removed):
    """Each value gets a label, which several share."""

    def label(self, word: str) -> str:
        """Empty for a value that must be blanked."""
        raise NotImplementedError

    def coarse(self, values: Floats) -> tuple[Column, Floats]:
        distinct, places = np.unique(values, return_inverse=True)
        labels = ["" if np.isnan(value) else self.label(self._word(value)) for value in distinct]
        shown = Column(name=self.column.name, kind="categorical", categories=tuple(sorted({*labels} - {""})))
        codes = np.array([shown.categories.index(label) if label else np.nan for label in labels])[places]
        return replace(shown, nullable=bool(np.isnan(codes).any())), codes

    def cells(self, shown: Column, values: Floats) -> Intervals | Sets:
        place = {label: code for code, label in enumerate(shown.categories)}
        codes = np.array([place.get(self.label(word), -1) for word in self.column.categories])
        return Sets(values[:, None] == codes, np.isnan(values))

    def _word(self, value: float) -> str:
        return f"{value:.0f}" if self.column.numeric else self.column.categories[int(value)]


@dataclass(frozen=True)
class AgeBands(Relabelled):
    words = Age.words

    def label(self, word: str) -> str:
        """A band that reaches past 89 is left open at the top."""
        ends = [float(end) for end in re.findall(r"\d+(?:\.\d+)?", word)]
        return word if max(ends, default=0) < OLD else f">={min(*ends, OLD):g}"


@dataclass(frozen=True)
class Zip(Relabelled):
    digits: int
    """How many a code has with its leading zeros, which a number loses."""
    words = "cut to three digits, or to 000 for a small area"

    def label(self, word: str) -> str:
        if not (found := re.fullmatch(r"(\d{1,9})(?:\.0|[- ]\d{4})?", word)):
            return ""
        prefix = found[1].zfill(9 if len(found[1]) > 5 else self.digits)[:3]
        return "000" if prefix in SMALL_AREAS else prefix

    def cells(self, shown: Column, values: Floats) -> Intervals | Sets:
        if not self.column.numeric:
            return super().cells(shown, values)
        width = 10.0 ** (self.digits - 3)
        low = np.array([*map(float, shown.categories), np.nan])[np.nan_to_num(values, nan=-1).astype(int)] * width
        return Intervals(low, np.where(low == 0, 1000 * width, low + width) - 1, np.isnan(values))


def treatment(column: Column, values: Floats, year: int) -> Removed | None:
    """What the rule asks of this column in that year, going by its header and its kind."""
    words, kind = header_words(column.name), kind_of(column.name)
    distinct = np.unique(values[~np.isnan(values)])
    if form := column.date_format:
        return Removed(DATES, column) if form.startswith(("%H", "%I")) else Year(DATES, column, year - OLD)
    if re.search(r"\bagep?\b|^age(?:at|in|yr|year|gr|cat|band)", words):
        if not column.numeric:
            return AgeBands(DATES, column)
        scale = next((scale for unit, scale in _IN_A_YEAR.items() if re.search(rf"\b(?:{unit})\b", words)), 1)
        return Age(DATES, column, int(OLD * scale))
    in_years = column.numeric and len(distinct) and 1800 < np.median(distinct) < 2200
    if in_years and (kind is DATES or re.search(r"\byob\b|\bborn\b|birth ?y|(?:year|yr) ?(?:of )?birth", words)):
        return Year(DATES, column, year - OLD)
    if _part_of_date(column, words, distinct):
        return Removed(DATES, column)
    if kind is PLACES and (digits := _zip_digits(column, words, distinct)):
        return Zip(PLACES, column, digits)
    # A column that says whether someone has a phone holds no number, and a few codes are no one's key.
    fewest = 0 if kind in (PLACES, DATES) else 10 if kind is OTHER else 2
    return Removed(kind, column) if kind and len(distinct) > fewest else None


def _part_of_date(column: Column, words: str, distinct: Floats) -> bool:
    from pettk.api.cells import is_date

    if 2 * sum(map(is_date, column.categories[:50])) > len(column.categories[:50]):
        return True
    part = re.search(rf"\b({'|'.join(_PARTS)})(?: of\b|$)", words)
    if not part or not len(distinct) or re.search(r"\b(?:per|an?|each|every|last|past|next)\b", words):
        return False
    # A count of days since some event runs higher, and 202403 is a month too.
    most = 366 if "of year" in words else _PARTS[part[1]]
    return not column.numeric or not most < np.quantile(distinct, 0.75) < 180_000


def _zip_digits(column: Column, words: str, distinct: Floats) -> int:
    """0 unless it holds ZIP codes. Another country's postcodes are removed."""
    if not re.search(r"\b(?:zip|zcta|post)", words) or not len(distinct):
        return 0
    cells = [f"{value:.0f}" for value in distinct] if column.numeric else column.categories
    lengths = [len(found[1]) for word in cells if (found := re.fullmatch(r"(\d{1,9})(?:\.0|[- ]\d{4})?", word))]
    if 2 * len(lengths) <= len(cells) or (column.numeric and min(lengths) <= 5 < max(lengths)):
        return 0
    return 3 if max(lengths) <= 3 else 9 if min(lengths) > 5 else 5
