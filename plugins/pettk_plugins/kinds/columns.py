"""One column's cells to a feature: its kind, its domain and its values."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pettk.api import UNKNOWN, Bools, Column, Floats, InputError, counted, header_words
from pettk.api.cells import (
    MANY,
    NESTED,
    OBVIOUS_MISSING,
    Cells,
    Declaration,
    Feature,
    Numbers,
    Words,
    as_number,
    coder,
    codes_of,
    merged,
    number_text,
    recognizers,
    units_a_day,
)
from pettk_plugins.kinds.answers import answers_in, find_separator
from pettk_plugins.kinds.conventions import Conventions, Reading
from pettk_plugins.kinds.descriptions import described
from pettk_plugins.kinds.durations import CLOCK
from pettk_plugins.kinds.measures import find_measure, names_a_spelling, read_measure
from pettk_plugins.kinds.missing_codes import could_be_code, with_codes, with_marks, without_codes

_MISSING_CODES = (-99, -999, -9999, -99999)
_MOST_PLACES = 8
_CODE_NAME = re.compile(r"\b(\w*code|zip|postal|plz|fips|naics|sic|isco|nace|icd)$|^code\b")


def read_feature(name: str, cells: Cells, conventions: Conventions, declared: Declaration, keep: bool) -> Feature | str:
    keep, said, source = keep or declared.kind is not None, conventions.description(name), cells
    cells = without_codes(cells, (*said.missing, *(declared.missing or ())), conventions)
    if declared.kind is None and (said.dtype or "").startswith("timedelta"):
        declared = replace(declared, kind="duration")
    feature: Feature | str
    if isinstance(cells, Numbers) and declared.kind in (None, "numeric", "duration") and not names_a_spelling(name):
        mark = "." if isinstance(source, Numbers) and source.spelled else None
        reading = Reading(
            _finite(name, cells, conventions), mark, duration=CLOCK if declared.kind == "duration" else None
        )
        feature = _numeric(name, reading.values, reading, conventions, declared)
    else:
        feature = _from_words(name, cells.as_words(), conventions, declared, keep)
    if isinstance(feature, str):
        return feature
    feature = with_codes(replace(feature, description=said), source, conventions, declared)
    if not keep and not conventions.quorum.reached(filled := ~np.isnan(feature.values)):
        if filled.any():
            conventions.warnings.append(
                f"column {name!r} was set aside as empty, since so few have a value in it that it would give them away"
            )
        return "empty"
    if feature.column.numeric and not (feature.column.date_format or feature.column.duration):
        # pandas and R write their row labels first, under no name.
        called = "index" if name == "column1" and not conventions.raw.headless else name
        if not keep and (reason := _numbers_aside(called, feature, conventions)):
            return reason
        lowest = np.fmin.reduce(feature.values)
        if lowest in _MISSING_CODES and not (feature.values[feature.values != lowest] < 0).any():
            conventions.warnings.append(
                f"column {name!r}: its only negative value looks like a code for missing; if so, name it with --missing"
            )
        if declared.kind is None and feature.column.integer and _CODE_NAME.search(header_words(name)):
            feature = _as_codes(feature, source, conventions)
    column = declared.applied(feature.column, feature.values, conventions.warnings)
    return replace(feature, column=column, description=described(feature, source, conventions, declared))


def _as_codes(feature: Feature, source: Cells, conventions: Conventions) -> Feature:
    """Whole numbers that recur as categories. Their order stays, since neighbouring codes are often akin."""
    present = ~np.isnan(feature.values)
    distinct, places = np.unique(feature.values[present], return_inverse=True)
    if len(distinct) > min(len(places) / 2, conventions.options.max_categories) or any(feature.affixes):
        return feature
    codes = feature.column.missing_codes and tuple(dict.fromkeys(("", *feature.column.missing_codes)))
    categories = tuple(map(number_text, distinct.tolist()))
    column = Column(name=feature.column.name, kind="categorical", categories=categories, ordered=True)
    values = np.full(len(present), np.nan)
    values[present] = places
    column = replace(column, missing_codes=codes)
    return replace(feature, column=column, values=with_marks(column, values, source, conventions))


def _numbers_aside(name: str, feature: Feature, conventions: Conventions) -> str | None:
    """A few mistyped keys do not make the others data."""
    values = feature.values
    if not feature.column.integer or np.fmax.reduce(values) - np.fmin.reduce(values) <= 1:
        return None
    low, high = conventions.quorum.ends(values)
    return _whole_numbers_aside(name, values) or _whole_numbers_aside(name, values[(values >= low) & (values <= high)])


def _finite(name: str, cells: Numbers, conventions: Conventions) -> Floats:
    """With NaN for each infinity and each code for missing."""
    if (infinite := np.isinf(cells.values)).any():
        _warn_of_strays(name, int(infinite.sum()), conventions.raw.where(int(infinite.argmax())), "number", conventions)
    return np.where(infinite | np.isin(cells.values, [*conventions.missing_codes]), np.nan, cells.values)


def _from_words(name: str, cells: Words, conventions: Conventions, declared: Declaration, keep: bool) -> Feature | str:
    nested = cells.matching(NESTED.__eq__)
    if declared.kind is None and conventions.many(cells, nested):
        return "nested values"
    if reading := find_measure(name, cells, conventions, declared):
        finds = declared.missing is None and not declared.public and conventions.options.missing is None
        values = _accepted(name, cells, reading, conventions, keeps_codes=finds)
        absent = conventions.missing(cells) | ~cells.matching(bool)
        if declared.kind and np.isnan(values).all() and not (declared.nullable or absent.all()):
            noun = "date" if reading.date_format else "number"
            raise InputError(f"column {name!r} is declared {declared.kind} but holds no {noun}; mend the schema")
        return _numeric(name, values, reading, conventions, declared)
    cells = _blanked(name, cells, nested, "a list or an object", conventions)
    cells = conventions.without_missing(name, cells, declared.categories or ())
    separator = declared.separator
    if separator is None and declared.categories is None and declared.hierarchy is None:
        separator = find_separator(cells, conventions.quorum)
    if not keep and any(cells.words) and (reason := _words_aside(name, cells, separator)):
        return reason
    if declared.categories is None:
        contacts = _private_words(cells)
        # Where most cells are such, the user has asked to keep them.
        if 2 * cells.counts[contacts].sum() <= cells.counts[cells.matching(bool)].sum() or not keep:
            cells = _blanked(name, cells, contacts, "an e-mail address or a phone number", conventions)
    categories, codes = read_categories(name, cells, conventions, declared)
    conventions.check_categories(len(categories), name)
    column = Column(name=name, kind="categorical", categories=categories, separator=separator or None)
    said = conventions.description(name)
    if not (said.ordered if declared.ordered is None else declared.ordered):
        return Feature(column, codes)
    place = coder(list(said.codes))
    steps = declared.categories or tuple(sorted(categories, key=lambda word: place(word) % (len(said.codes) + 1)))
    moved = np.array([*map(steps.index, categories), np.nan])[np.nan_to_num(codes, nan=-1).astype(np.int64)]
    return Feature(replace(column, categories=steps, ordered=True), moved)


def _blanked(name: str, cells: Words, odd: Bools, held: str, conventions: Conventions) -> Words:
    if odd.any():
        conventions.warnings.append(
            f"column {name!r}: {counted(int(cells.counts[odd].sum()), 'cell')} with {held} "
            f"(the first at {conventions.first(cells, odd)}) read as missing"
        )
    return cells.blanked(odd)


def _accepted(name: str, cells: Words, reading: Reading, conventions: Conventions, keeps_codes: bool = False) -> Floats:
    """Each row's value, once the holder has been told of every cell that has none."""
    conventions.accept(reading)
    absent = conventions.missing(cells)
    conventions.say_missing(name, cells, absent, OBVIOUS_MISSING)
    stray = np.isnan(reading.values) & ~absent & cells.matching(bool)
    if stray.any() and keeps_codes:
        # What many people have is a code for missing, of which the holder is told apart.
        holders = conventions.quorum.holders(cells.codes, len(cells.words))
        stray &= ~(cells.matching(could_be_code) & (holders >= max(conventions.options.rare_below, MANY)))
    if stray.any():
        noun = "date" if reading.date_format else "number"
        _warn_of_strays(name, int(cells.counts[stray].sum()), conventions.first(cells, stray), noun, conventions)
    return reading.values[cells.codes]


def _warn_of_strays(name: str, count: int, first: str, noun: str, conventions: Conventions) -> None:
    conventions.warnings.append(
        f"column {name!r}: {counted(count, 'cell')} with no readable {noun} (the first at {first}) read as missing; "
        "to keep them, make the column categorical in a --schema"
    )


def _numeric(name: str, values: Floats, reading: Reading, conventions: Conventions, declared: Declaration) -> Feature:
    """Rounded to the precision that is declared, or else to the finest that many people have."""
    if form := reading.date_format:
        timed = "%M" in form and (declared.format or conventions.quorum.reached(values % 1 > 0))
        places, units = None if timed else 0, units_a_day(form) if timed else 1
        # A moment that is already on the grid keeps its very value.
        on_grid = np.abs(values - np.round(values * units) / units) < 1e-9 * bool(timed)
        rounded = np.where(on_grid, values, np.floor(values * units) / units)
    else:
        places = decimal_places(values, conventions) if declared.decimals is None else declared.decimals
        rounded = values if places is None else _rounded(values, places)
    if declared.decimals is None and declared.format is None and (finer := np.abs(rounded - values) > 0).any():
        conventions.warnings.append(
            f"column {name!r}: {counted(int(finer.sum()), 'cell')} more precise than the others (the first at "
            f"{conventions.raw.where(int(finer.argmax()))}) rounded like them; "
            f"to keep the precision, declare its `{'format' if form else 'decimals'}` in a --schema"
        )
    column = Column(name=name, kind="numeric", decimals=places, date_format=form, duration=reading.duration)
    shows_mark = reading.mark and places != 0 and conventions.quorum.reached(np.floor(values) < values)
    return Feature(column, rounded + 0.0, reading.mark if shows_mark else None, declared.unit or reading.affixes)


def decimal_places(values: Floats, conventions: Conventions) -> int | None:
    """The fewest that all but a few people need."""
    for places in range(_MOST_PLACES + 1):
        finer = (np.abs(_rounded(part, places) - part) > 0 for part in (values[:256], values))
        if not any(map(conventions.quorum.reached, finer)):
            return places
    return None


def _rounded(values: Floats, places: int) -> Floats:
    """A number that is too large to have so many places is left as it is."""
    with np.errstate(over="ignore"):
        return np.where(np.abs(values) < 1e15 / 10**places, values.round(places), values) if places else values.round()


def in_order(words: Sequence[str]) -> tuple[str, ...]:
    """Numbers by value, then text by the alphabet, so that neither row order nor letter case moves a category."""

    def key(word: str) -> tuple[float, str, str]:
        value = float(word) if word.isascii() and word.isdigit() else as_number(word)
        return math.inf if math.isnan(value) else value, unicodedata.normalize("NFD", word).casefold(), word

    return tuple(sorted(words, key=key))


def read_categories(
    name: str, cells: Words, conventions: Conventions, declared: Declaration
) -> tuple[tuple[str, ...], Floats]:
    """The categories, declared or found, and each row's code."""
    if declared.categories is not None:
        unknown = codes_of(cells.words, declared.categories) == UNKNOWN
        holders = conventions.quorum.holders(cells.codes, len(cells.words))
        # A list need not name what only a few have, but a common value that it lacks is a mistake in the list.
        if (wrong := unknown & (holders >= max(conventions.options.rare_below, MANY) * bool(declared.nullable))).any():
            raise InputError(
                f"column {name!r}: {counted(int(cells.counts[wrong].sum()), 'cell')} outside the schema's categories "
                f"(the first at {conventions.first(cells, wrong)}); add to the categories, or mend the cells"
                + ", or set `nullable = true` to read rare values as missing"
                * (not declared.nullable)
            )
        cells = _blanked(name, cells, unknown, "a rare value that is not declared", conventions)
        return declared.categories, codes_of(cells.words, declared.categories)[cells.codes]
    cells, changed = merged(cells, conventions.many)
    if changed:
        conventions.warnings.append(
            f"column {name!r}: {counted(changed, 'cell')} merged with a label that differs only by letter case or "
            "spacing; to keep such labels apart, list the categories in a --schema"
        )
    categories = in_order([word for word in cells.words if word])
    return categories, codes_of(cells.words, categories)[cells.codes]


def read_like(column: Column, cells: Cells, conventions: Conventions) -> Floats:
    cells = without_codes(cells, (*column.missing_codes, *conventions.description(column.name).missing), conventions)
    if isinstance(cells, Numbers) and column.numeric and not column.date_format:
        return _finite(column.name, cells, conventions)
    words = cells.as_words()
    if column.numeric:
        return _accepted(column.name, words, read_measure(column, words, conventions), conventions)
    words = conventions.without_missing(column.name, words, column.categories)
    return codes_of(words.words, column.categories)[words.codes]


def _words_aside(name: str, cells: Words, separator: str | None) -> str | None:
    """Where a cell holds several answers, the answers are judged and not their many combinations."""
    counts: Counter[str] = Counter()
    for word, count in zip(cells.words, cells.counts.tolist(), strict=True):
        for answer in answers_in(word, separator) if separator else filter(None, [word]):
            counts[answer] += count
    return next(filter(None, (one.text_aside(name, counts) for one in recognizers())), None)


def _whole_numbers_aside(name: str, values: Floats) -> str | None:
    return next(filter(None, (one.numbers_aside(name, values) for one in recognizers())), None)


def _private_words(cells: Words) -> Bools:
    return np.any([cells.matching(one.is_private) for one in recognizers()], axis=0)
