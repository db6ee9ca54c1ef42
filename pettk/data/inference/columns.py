"""One column's cells to a feature: its kind, its domain and its values."""

import re
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from pettk.base import UNKNOWN, Bools, Column, Floats, InputError
from pettk.data.inference.conventions import MONTH_WITH_POINT, Conventions, Reading
from pettk.data.inference.identifiers import numbers_aside, spaced, words_aside
from pettk.data.limits import check_categories
from pettk.data.raw import NESTED, Cells, Numbers, Words, counted
from pettk.data.schema import Declaration
from pettk.data.spelling.categories import codes_of, in_order, merged
from pettk.data.spelling.dates import is_clock, read_date
from pettk.data.spelling.numbers import decimal_places

_DATE_NAME = re.compile(r"\b(date|dob|born|birth|birthday|birthdate|datum|dt)\b")
_CODE_NAME = re.compile(r"\b(code|icd|diag|diagnosis|dx)\b")
_ICD_NAME = re.compile(r"\bicd (9|10)\b")
_LIMIT = re.compile(r"(?:[<>]=?|[≤≥]) ?(.+)|(.*\d)\+")
_MISSING_CODES = (-99, -999, -9999, -99999)


@dataclass(frozen=True, eq=False)
class Feature:
    column: Column
    values: Floats
    mark: str | None = None
    affixes: tuple[str, str] = ("", "")
    swayed: str | None = None
    """Why one row could have changed how all the others were read, although the column is declared."""


def read_feature(name: str, cells: Cells, conventions: Conventions, declared: Declaration, keep: bool) -> Feature | str:
    """The feature, or why the column is set aside. With `keep`, or a declared kind, it is never set aside."""
    kind = declared.kind
    keep = keep or kind is not None
    if isinstance(cells, Numbers) and (
        kind in ("categorical", "date")
        or conventions.options.missing
        or any(pattern.search(spaced(name)) for pattern in (_DATE_NAME, _ICD_NAME))
    ):
        cells = cells.as_words()
    feature: Feature | str
    if isinstance(cells, Numbers):
        if infinite := int(np.isinf(cells.values).sum()):
            _warn_of_strays(
                name, infinite, conventions.raw.where(int(np.isinf(cells.values).argmax())), "number", conventions
            )
        feature = _numeric(name, np.where(np.isinf(cells.values), np.nan, cells.values), Reading(np.zeros(0)))
    elif NESTED in cells.words and kind is None:
        return "nested values"
    else:
        feature = _from_words(
            name, conventions.without_missing(name, cells, declared.categories or ()), conventions, declared, keep
        )
    if isinstance(feature, str):
        return feature
    if declared.unit is not None:
        feature = replace(feature, affixes=declared.unit)
    if not keep and np.isnan(feature.values).all():
        return "empty"
    if feature.column.numeric and not feature.column.date_format:
        # pandas and R write their row labels first, under no name.
        called = "index" if name == "column1" and not conventions.raw.headless else name
        if not keep and (reason := numbers_aside(called, feature.values)):
            return reason
        lowest = np.fmin.reduce(feature.values)
        if lowest in _MISSING_CODES and not (feature.values[feature.values != lowest] < 0).any():
            conventions.warnings.append(
                f"column {name!r}: its only negative value looks like a code for missing; if so, name it with --missing"
            )
    return _as_declared(feature, declared, conventions)


def _from_words(name: str, cells: Words, conventions: Conventions, declared: Declaration, keep: bool) -> Feature | str:
    if reading := find_measure(name, cells, conventions, declared):
        conventions.accept(reading)
        values = reading.values[cells.codes]
        stray = np.isnan(reading.values)
        if "" in cells.words:
            stray[cells.words.index("")] = False
        if stray.any():
            noun = "date" if reading.date_format else "number"
            if declared.kind and np.isnan(values).all() and not declared.nullable:
                raise InputError(f"column {name!r} is declared {declared.kind} but holds no {noun}; mend the schema")
            _warn_of_strays(name, int(cells.counts[stray].sum()), conventions.first(cells, stray), noun, conventions)
        return _numeric(name, values, reading)
    if not keep and any(cells.words) and (reason := words_aside(name, cells)):
        return reason
    categories, codes = read_categories(name, cells, conventions, declared)
    check_categories(len(categories), name, conventions.options)
    return Feature(Column(name=name, kind="categorical", categories=categories), codes)


def find_measure(name: str, cells: Words, conventions: Conventions, declared: Declaration) -> Reading | None:
    """The words as numbers or dates, if that is what they are."""
    if declared.kind == "categorical":
        return None
    if declared.kind == "numeric":
        return _with_limits(name, cells, conventions, declared.unit)[0]
    if declared.kind == "date":
        if declared.format is None:
            return conventions.dates(name, cells)
        order = conventions.options.date_order or ("mdy" if declared.format.startswith("%m") else "dmy")
        reading = conventions.dates(name, cells, order)
        return replace(reading, date_format=declared.format)
    if cells.nominal or not any(cells.words):
        return None
    sample = [word for word in cells.words[:60] if word]
    dated = [word for word in sample if read_date(word, "dmy") or read_date(word, "mdy")]
    # Eight digits are a date only under a name that says so.
    if len(dated) > len(sample) / 3 and (not dated[0].isdigit() or _DATE_NAME.search(spaced(name))):
        reading = conventions.dates(name, cells)
        if _are_dates(cells, reading):
            return reading
    if not any(character.isdigit() for word in sample for character in word) or _are_codes(name, cells):
        return None
    reading, limits = _with_limits(name, cells, conventions)
    exact = replace(reading, values=np.where(limits, np.nan, reading.values))
    # Among few numbers, <5 or 3+ may be a step of a scale.
    measured = np.count_nonzero(~np.isnan(exact.values)) > 20
    return reading if _mostly_read(cells, reading if measured else exact) else None


def _with_limits(
    name: str, cells: Words, conventions: Conventions, unit: tuple[str, str] | None = None
) -> tuple[Reading, Bools]:
    """Numbers, with <5 and 90+ as 5 and 90: as missing, the lowest and highest values would be lost. Which are such."""
    found = [] if cells.plain else [_LIMIT.fullmatch(word) for word in cells.words]
    if not any(found):
        return conventions.numbers(name, cells, unit), np.zeros(len(cells.words), dtype=bool)
    bare = [match[1] or match[2] if match else word for match, word in zip(found, cells.words, strict=True)]
    reading = conventions.numbers(name, replace(cells, words=bare), unit)
    limits = np.array(list(map(bool, found))) & ~np.isnan(reading.values)
    if count := int(cells.counts[limits].sum()):
        said = (
            f"column {name!r}: {counted(count, 'cell')} with a limit such as <5 or 90+ "
            f"(the first at {conventions.first(cells, limits)}) read as the limit itself"
        )
        reading = replace(reading, warning="; ".join(filter(None, (said, reading.warning))))
    return reading, limits


def _are_dates(cells: Words, reading: Reading) -> bool:
    form = reading.date_format or ""
    if form == "%m.%Y" and not any(map(MONTH_WITH_POINT.fullmatch, cells.words)):
        return False
    if is_clock(form):
        # A few shifts are categories, and 1:80 beside 1:20 is a ratio.
        unread = [word for word, value in zip(cells.words, reading.values.tolist(), strict=True) if value != value]
        if len(cells.words) <= 20 or any(":" in word for word in unread):
            return False
    return _mostly_read(cells, reading)


def _are_codes(name: str, cells: Words) -> bool:
    """Leading zeros, more digits than a number holds, or lists of ticked boxes such as 1,3,4."""
    text = "\n" + "\n".join(cells.words) + "\n"
    coded = _CODE_NAME.search(spaced(name))
    if re.search(r"\n0\d", text) and (coded or not re.search(r"\d[.,]\d", text)):
        return True
    if coded and re.search(r"\n[A-Z]\d", text):
        return True
    if _ICD_NAME.search(spaced(name)) and re.search(r"\n\d{3}\.\d", text):
        return True
    if "," in text and re.search(r"\n\d\d?(,\d\d?){2,}\n", text):
        return True
    # Amounts that large differ in length, and account numbers do not.
    lengths = [len(word) for word in cells.words if word]
    return "." not in text and bool(re.search(r"\n\d{16,}\n", text)) and max(lengths) - median(lengths) <= 1


def _mostly_read(cells: Words, reading: Reading) -> bool:
    read = ~np.isnan(reading.values)
    stray = [i for i in np.flatnonzero(~read).tolist() if cells.words[i]]
    strays, good = int(cells.counts[stray].sum()), int(cells.counts[read].sum())
    if read.sum() > 20:
        return strays < good
    # 0, 1, 2 and 3+ are the steps of a scale, however few rows reach the last.
    if any(cells.counts[i] > 2 and re.search(r"\d", cells.words[i]) and cells.words[i][0] != "#" for i in stray):
        return False
    return good > 0 and strays <= max(good / 9, min(2, good / 4))


def _warn_of_strays(name: str, count: int, first: str, noun: str, conventions: Conventions) -> None:
    conventions.warnings.append(
        f"column {name!r}: {counted(count, 'cell')} with no readable {noun} (the first at {first}) read as missing; "
        "to keep them, make the column categorical in a --schema"
    )


def _numeric(name: str, values: Floats, reading: Reading) -> Feature:
    places = decimal_places(values)
    if reading.date_format and places:
        places = None
    column = Column(name=name, kind="numeric", decimals=places, date_format=reading.date_format)
    return Feature(column, values + 0.0, reading.mark, reading.affixes, reading.swayed)


def read_categories(
    name: str, cells: Words, conventions: Conventions, declared: Declaration
) -> tuple[tuple[str, ...], Floats]:
    """The categories, declared or found, and each row's code."""
    if declared.categories is not None:
        codes = codes_of(cells.words, declared.categories)
        if (unknown := codes == UNKNOWN).any():
            raise InputError(
                f"column {name!r}: {counted(int(cells.counts[unknown].sum()), 'cell')} outside the schema's categories "
                f"(the first at {conventions.first(cells, unknown)}); add to the categories, or mend the cells"
            )
        return declared.categories, codes[cells.codes]
    cells, changed = merged(cells)
    if changed:
        conventions.warnings.append(
            f"column {name!r}: {counted(changed, 'cell')} merged with a label that differs only by letter case or "
            "spacing; to keep such labels apart, list the categories in a --schema"
        )
    categories = in_order([word for word in cells.words if word])
    return categories, codes_of(cells.words, categories)[cells.codes]


def _as_declared(feature: Feature, declared: Declaration, conventions: Conventions) -> Feature:
    if declared.decimals is not None:
        feature = replace(feature, values=feature.values.round(declared.decimals))
    if declared.format is not None:
        whole = "%M" not in declared.format
        column = replace(feature.column, decimals=0 if whole else None)
        feature = replace(feature, column=column, values=np.floor(feature.values) if whole else feature.values)
    return replace(feature, column=declare(feature.column, feature.values, declared, conventions.warnings))


def declare(column: Column, values: Floats, declared: Declaration, warnings: list[str]) -> Column:
    """With what the schema says of it, once the values are seen to agree."""
    name = column.name
    if declared.decimals is not None:
        column = replace(column, decimals=declared.decimals)
    if declared.bounds is not None:
        column = replace(column, bounds=declared.bounds)
        low, high = np.array(declared.bounds, dtype=values.dtype)
        if outside := int(((values < low) | (values > high)).sum()):
            warnings.append(f"column {name!r}: {counted(outside, 'value')} outside its bounds; DP methods clip them")
    if declared.public:
        if not declared.nullable and np.isnan(values).any():
            raise InputError(f"column {name!r} has missing values; add `nullable = true` to it in the schema")
        column = replace(column, declared=True, nullable=bool(declared.nullable))
    if declared.hierarchy is not None:
        keys = list(declared.hierarchy)
        found = codes_of(column.categories, keys)
        if absent := [repr(column.categories[code]) for code in np.flatnonzero(found == UNKNOWN)]:
            listed = ", ".join(absent[:5]) + (f" and {len(absent) - 5} more" if len(absent) > 5 else "")
            raise InputError(f"column {name!r}: its hierarchy has a gap: it lacks {listed}; give each category a line")
        paths = (declared.hierarchy[keys[int(code)]] for code in found)
        column = replace(column, hierarchy=dict(zip(column.categories, paths, strict=True)))
    return replace(column, bands=declared.bands) if declared.bands is not None else column


def read_like(column: Column, cells: Cells, conventions: Conventions) -> Floats:
    """New cells under a known column, for rows to predict. A category that it does not list is `UNKNOWN`."""
    if isinstance(cells, Numbers) and column.numeric and not column.date_format and not conventions.options.missing:
        return np.where(np.isinf(cells.values), np.nan, cells.values)
    words = conventions.without_missing(column.name, cells.as_words(), column.categories)
    if not column.numeric:
        return codes_of(words.words, column.categories)[words.codes]
    if column.date_format:
        reading = read_measure(column, words, conventions)
    else:
        conventions.accept(reading := _with_limits(column.name, words, conventions)[0])
    stray = np.isnan(reading.values) & np.array([bool(word) for word in words.words])
    if stray.any():
        noun = "date" if column.date_format else "number"
        _warn_of_strays(column.name, int(words.counts[stray].sum()), conventions.first(words, stray), noun, conventions)
    return reading.values[words.codes]


def read_measure(column: Column, cells: Words, conventions: Conventions) -> Reading:
    """Numbers or dates under a known column, whose order of day and month settles what the cells leave open."""
    if column.date_format is None:
        reading = conventions.numbers(column.name, cells)
    else:
        reading = conventions.dates(column.name, cells)
        if reading.doubt and column.date_format.startswith(("%d", "%m")):
            reading = conventions.dates(column.name, cells, "dmy" if column.date_format.startswith("%d") else "mdy")
    conventions.accept(reading)
    return reading
