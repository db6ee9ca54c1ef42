"""Whether a column of text holds numbers or dates. The rows vote, and no few of them decide."""

import re
from dataclasses import replace

import numpy as np

from pettk.api import Bools, Column, counted, header_words
from pettk.api.cells import CLEAR, Declaration, Words, is_clock, is_date
from pettk_plugins.kinds.conventions import Conventions, Reading
from pettk_plugins.kinds.durations import CLOCK, DAYS, MINUTES, read_duration

_DATE_NAME = re.compile(r"\b(date|dob|born|birth|birthday|birthdate|datum|dt|issued)\b")
_CODE_NAME = re.compile(r"\b(code|icd|diag|diagnosis|dx)\b")
_ICD_NAME = re.compile(r"\bicd (9|10)\b")
_LIMIT = re.compile(r"(?:[<>]=?|[≤≥]) ?(.+)|(.*\d)\+")
_STEPS = 20
"""So many different values may be the steps of a scale, or the times at which shifts start."""


def names_a_spelling(name: str) -> bool:
    """Whether a column of this name may hold dates or codes that look like plain numbers."""
    return any(pattern.search(header_words(name)) for pattern in (_DATE_NAME, _ICD_NAME))


def find_measure(name: str, cells: Words, conventions: Conventions, declared: Declaration) -> Reading | None:
    """The words as numbers or dates, if that is what they are."""
    if declared.kind == "categorical" or (cells.nominal and declared.kind is None):
        return None
    present = cells.blanked(absent := conventions.missing(cells))
    if declared.kind == "numeric":
        reading: Reading | None = _with_limits(name, present, conventions, declared)[0]
    elif declared.kind == "duration":
        reading = _durations(present, conventions)
    elif declared.kind == "date":
        reading = _dates(name, present, conventions, declared.format)
    else:
        reading = _found(name, present, conventions)
    return reading and _for_all(reading, cells, present) if absent.any() else reading


def read_measure(column: Column, cells: Words, conventions: Conventions) -> Reading:
    """Numbers or dates under a known column, whose order of day and month settles what the cells leave open."""
    present = cells.blanked(conventions.missing(cells))
    if column.duration:
        reading = _durations(present, conventions)
    elif (form := column.date_format) is None:
        reading = _with_limits(column.name, present, conventions, Declaration())[0]
    else:
        reading = conventions.dates(column.name, present, fallback={"%d": "dmy", "%m": "mdy"}.get(form[:2]))
    return _for_all(reading, cells, present)


def _for_all(reading: Reading, cells: Words, present: Words) -> Reading:
    """A reading of the words that are `present`, with a value for each word of `cells`."""
    values = np.empty(len(cells.words))
    values[cells.codes] = reading.values[present.codes]
    return replace(reading, values=values)


def _found(name: str, cells: Words, conventions: Conventions) -> Reading | None:
    # The sample only spares work: its bars lie well below the share that decides.
    sample = cells.sample(60)
    # Six or eight digits are a date only under a name that says so.
    dated = [word for word in sample if (not word.isdigit() or _DATE_NAME.search(header_words(name))) and is_date(word)]
    if len(dated) > len(sample) / 4 and _are_dates(cells, reading := _dates(name, cells, conventions), conventions):
        return reading
    if sum(":" in word for word in sample) > len(sample) / 4 and _are_durations(cells, conventions):
        return _durations(cells, conventions)
    if sum(bool(re.search(r"\d", word)) for word in sample) <= len(sample) / 4 or _are_codes(name, cells, conventions):
        return None
    reading, limits = _with_limits(name, cells, conventions, Declaration())
    if _are_long_codes(cells, reading, conventions):
        return None
    # Among few numbers, <5 or 3+ may be a step of a scale.
    exact = ~np.isnan(reading.values) & ~limits
    return reading if _mostly(cells, exact | (limits & _varied(cells, exact, conventions)), conventions) else None


def _dates(name: str, cells: Words, conventions: Conventions, form: str | None = None) -> Reading:
    """In the declared format, if there is one. A time of day is no date, and a date is no time of day."""
    order = form and (conventions.options.date_order or ("mdy" if form.startswith("%m") else "dmy"))
    reading = conventions.dates(name, cells, order)
    form = form or reading.date_format or ""
    alike = cells.matching(re.compile(r"\d\d?:").match) == is_clock(form)
    return replace(reading, values=np.where(alike, reading.values, np.nan), date_format=form)


def _durations(cells: Words, conventions: Conventions) -> Reading:
    """Seconds, in the fullest form that many use. A plain number is seconds too."""
    seconds, forms = map(np.array, zip(*map(read_duration, cells.words), strict=True))
    plain = np.array([conventions.code(word) for word in cells.words], dtype=np.float64)
    form = next((form for form in (DAYS, CLOCK, MINUTES) if conventions.many(cells, forms == form)), CLOCK)
    return Reading(np.where(np.isnan(seconds), plain, seconds), duration=form)


def _are_durations(cells: Words, conventions: Conventions) -> bool:
    read = cells.matching(lambda word: read_duration(word)[1])
    # 1:80 beside 1:20 is a ratio.
    if _often(".*:", cells, conventions, ~read) or not _mostly(cells, read, conventions):
        return False
    return _varied(cells, read, conventions) or _often(".*day", cells, conventions, read)


def _with_limits(name: str, cells: Words, conventions: Conventions, declared: Declaration) -> tuple[Reading, Bools]:
    """Numbers, with <5 and 90+ as 5 and 90: as missing, the lowest and highest values would be lost. Which are such."""
    found = [] if cells.plain and "+" not in "".join(cells.words) else [*map(_LIMIT.fullmatch, cells.words)]
    if not any(found):
        return conventions.numbers(name, cells, declared), np.zeros(len(cells.words), dtype=bool)
    bare = [match[1] or match[2] if match else word for match, word in zip(found, cells.words, strict=True)]
    reading = conventions.numbers(name, replace(cells, words=bare), declared)
    limits = np.array(list(map(bool, found))) & ~np.isnan(reading.values)
    if count := int(cells.counts[limits].sum()):
        said = (
            f"column {name!r}: {counted(count, 'cell')} with a limit such as <5 or 90+ "
            f"(the first at {conventions.first(cells, limits)}) read as the limit itself"
        )
        reading = replace(reading, warning="; ".join(filter(None, (said, reading.warning))))
    return reading, limits


def _often(pattern: str, cells: Words, conventions: Conventions, among: Bools | bool = True) -> bool:
    """Whether many cells start with the pattern."""
    return conventions.many(cells, cells.matching(re.compile(pattern).match) & among)


def _are_dates(cells: Words, reading: Reading, conventions: Conventions) -> bool:
    form, read = reading.date_format or "", ~np.isnan(reading.values)
    # 01.2024 is a month, where 11.2024 could be a number.
    if form == "%m.%Y" and not _often("0", cells, conventions, read):
        return False
    # 200112 may be December 2001, and many a number of six digits is a date by chance.
    if form.startswith("%y%m%d") and (
        not _often(r"\d{4}(1[3-9]|[23])", cells, conventions, read) or _often(r"\d{6}", cells, conventions, ~read)
    ):
        return False
    # A few shifts are categories, and 1:80 beside 1:20 is a ratio.
    if is_clock(form) and (not _varied(cells, read, conventions) or _often(".*:", cells, conventions, ~read)):
        return False
    return _mostly(cells, read, conventions)


def _are_codes(name: str, cells: Words, conventions: Conventions) -> bool:
    """Leading zeros, diagnoses, or lists of ticked boxes such as 1,3,4."""
    coded = _CODE_NAME.search(header_words(name))
    if _often(r"0\d", cells, conventions) and (coded or not _often(r".*\d[.,]\d", cells, conventions)):
        return True
    if coded and _often(r"[A-Z]\d", cells, conventions):
        return True
    if _ICD_NAME.search(header_words(name)) and _often(r"\d{3}\.\d", cells, conventions):
        return True
    return not cells.plain and _often(r"\d\d?(,\d\d?){2,}$", cells, conventions)


def _are_long_codes(cells: Words, reading: Reading, conventions: Conventions) -> bool:
    """Sixteen digits or more that many people share, or that differ only in digits which a number cannot hold."""
    if (long := np.abs(reading.values) >= 1e15).any():
        long &= cells.matching(str.isdigit)
    if cells.counts[long].sum() <= CLEAR * cells.counts[cells.matching(bool)].sum():
        return False
    shared = long & (conventions.quorum.holders(cells.codes, len(long)) >= max(2, conventions.quorum.size))
    merging = len(np.unique(reading.values[long])) < CLEAR * long.sum()
    return merging or bool(cells.counts[shared].sum() > CLEAR * cells.counts[long].sum())


def _varied(cells: Words, read: Bools, conventions: Conventions) -> bool:
    """Whether these words are more than the steps of a scale, even without the rarest few."""
    if not _STEPS < (distinct := int(read.sum())) <= _STEPS + conventions.quorum.size:
        return distinct > _STEPS
    return len(conventions.quorum.usual(np.where(read[cells.codes], cells.codes, np.nan))) > _STEPS


def _mostly(cells: Words, read: Bools, conventions: Conventions) -> bool:
    """Whether the words that are not read are strays, rather than a sign that the column holds something else."""
    stray = ~read & cells.matching(bool)
    strays, good = int(cells.counts[stray].sum()), int(cells.counts[read].sum())
    if strays >= good or not conventions.many(cells, read):
        return False
    if not conventions.many(cells, stray) or _varied(cells, read, conventions):
        return True
    # 0, 1, 2 and 3+ are the steps of a scale, however small a share of the rows reaches the last.
    repeated = stray & (cells.counts > 2)
    return not _often(r"(?!#).*\d", cells, conventions, repeated) and strays <= max(good / 9, min(2, good / 4))
