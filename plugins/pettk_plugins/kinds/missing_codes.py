"""Codes for a missing value, such as -9, 999 or N, kept apart from the values and from each other.

Such a cell is NaN, so no model, metric or PET takes it for a number. Where a column has several codes, the NaN's spare
bits say which it is, as in Stata, SAS and R's haven. They survive copying, and the step `parts` shows them to a PET.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pettk.api import Bools, Column, Floats, Ints, Quorum, fold
from pettk.api.cells import MANY, OBVIOUS_MISSING, Cells, Declaration, Feature, Numbers, Words, number_text

if TYPE_CHECKING:
    from pettk_plugins.kinds.conventions import Conventions

# The bits are high enough for float32 to keep them.
_NAN, _SHIFT, _MOST = np.uint64(0x7FF8 << 48), np.uint64(40), 127
_LONGEST = 24
_HIGH = [77, 88, 777, 888, 7777, 8888, 99.9, 999.9, 9999.9, 999.99, 9999.99]
_HIGH += [10**digits - less for digits in range(2, 10) for less in (1, 2, 3, 4)]
_USUAL = np.array([*_HIGH, *(-code for code in _HIGH), *range(-9, 0)], dtype=np.float64)


def marked(places: Ints) -> Floats:
    """NaNs that stand for these places among a column's `missing_codes`; -1 gives a plain one."""
    return (_NAN | (places + 1).astype(np.uint64) << _SHIFT).view(np.float64)


def places_of(column: Column, values: Floats) -> Ints:
    """Each cell's place among the column's `missing_codes`, or -1."""
    if len(column.missing_codes) < 2:
        return np.where(np.isnan(values), len(column.missing_codes) - 1, -1)
    places = (values.astype(np.float64).view(np.uint64) >> _SHIFT).astype(np.int64) % (_MOST + 1) - 1
    return np.where(np.isnan(values) & (places < len(column.missing_codes)), places, -1)


def spelled_codes(column: Column, values: Floats) -> Any:
    """Each cell's code, or None."""
    return np.array([*(code or None for code in column.missing_codes), None], dtype=object)[places_of(column, values)]


def without_codes(cells: Cells, codes: Iterable[str], conventions: "Conventions") -> Cells:
    if not (listed := {_key(code, conventions) for code in codes} - {""}):
        return cells
    if isinstance(cells, Numbers):
        numbers = [number for code in listed if (number := conventions.code(code)) is not None]
        return replace(cells, values=np.where(np.isin(cells.values, numbers), np.nan, cells.values), spelled=None)
    return cells.blanked(cells.matching(lambda word: _key(word, conventions) in listed))


def with_marks(column: Column, values: Floats, cells: Cells, conventions: "Conventions") -> Floats:
    """The values, of which each missing one shows its code."""
    if len(column.missing_codes) < 2 or not (gaps := np.isnan(values)).any():
        return values
    words, place = _of_rows(cells, gaps), {_key(code, conventions): i for i, code in enumerate(column.missing_codes)}
    blank = place.get("", -1)
    values = values.copy()
    values[gaps] = marked(np.array([place.get(_key(word, conventions), blank) for word in words.words]))[words.codes]
    return values


def could_be_code(word: str) -> bool:
    return 0 < len(word) <= _LONGEST and word.isprintable() and "@" not in word and fold(word) not in OBVIOUS_MISSING


def with_codes(feature: Feature, cells: Cells, conventions: "Conventions", declared: Declaration) -> Feature:
    """With the codes that the schema lists, or else those that many people have. `cells` are as the source has them."""
    column, values, codes = feature.column, feature.values, declared.missing
    if codes is None and not declared.public:
        told = conventions.options.missing is not None or feature.description.missing
        if column.numeric and not (told or column.date_format or column.duration):
            values = np.where(np.isin(values, _sentinels(values, conventions.quorum)), np.nan, values)
        codes = _common(feature, np.isnan(values), cells, conventions)
        if not told and (named := ", ".join(filter(None, codes))):
            conventions.warnings.append(
                f"column {column.name!r}: {named} read as missing, and written back in a release; "
                "if that is wrong, list the true codes for missing with --missing"
            )
    if not any(codes or ()):
        return replace(feature, values=values)
    # A rare category is blanked, and must not then pass for a code.
    column = replace(column, missing_codes=tuple(dict.fromkeys((*[""] * (not column.numeric), *(codes or ())))))
    return replace(feature, column=column, values=with_marks(column, values, cells, conventions))


def _common(feature: Feature, gaps: Bools, cells: Cells, conventions: "Conventions") -> tuple[str, ...]:
    if not gaps.any() or (isinstance(cells, Numbers) and np.isnan(cells.values[gaps]).all()):
        return ()
    words = _of_rows(cells, gaps)
    given = {_key(word, conventions) for word in (*feature.description.missing, *(conventions.options.missing or ()))}

    def code(word: str) -> str:
        key = _key(word, conventions)
        listed = key in given and (word in feature.description.missing or could_be_code(word))
        if not (listed or (feature.column.numeric and could_be_code(word))):
            return ""
        return word if conventions.code(word) is None else key

    words = words.respelled(list(map(code, words.words)))
    rows = np.full(len(gaps), len(words.words))
    rows[gaps] = words.codes
    holders = conventions.quorum.holders(rows, len(words.words) + 1)[:-1]
    least = max(conventions.quorum.size, conventions.options.rare_below * (conventions.quorum.size == MANY))
    return tuple(sorted(word for word, count in zip(words.words, holders, strict=True) if count >= least))[:_MOST]


def _sentinels(values: Floats, quorum: Quorum) -> list[float]:
    """The usual codes that many people have, and that lie far from all other values."""
    if not (np.fmin.reduce(values) < 0 or np.fmax.reduce(values) >= _HIGH[0]):
        return []
    held = [code for code in np.unique(values[np.isin(values, _USUAL)]).tolist() if quorum.reached(values == code)]
    if not held:
        return []
    rest = np.where(np.isin(values, held), np.nan, values)
    (low, high), steps = quorum.ends(rest), len(quorum.usual(rest))
    # Among a few prices, 99 is one more. Among a few codes of one digit, it is not.
    if steps < (2 if high < 10 else 5):
        return []
    # A scale may run on below zero, without a gap.
    runs_on = low < 1 or steps < 5

    def apart(code: float) -> bool:
        if abs(code) > 9:
            return abs(code) >= 3 * max(abs(low), abs(high)) or code < 0 <= low
        return low >= 0 and (not runs_on or (code <= -7 and not {-4, -5, -6} <= {*held}))

    return list(filter(apart, held))


def _of_rows(cells: Cells, rows: Bools) -> Words:
    return Numbers(cells.values[rows]).as_words() if isinstance(cells, Numbers) else cells.take(np.flatnonzero(rows))


def _key(word: str, conventions: "Conventions") -> str:
    """What the spellings of one code have in common."""
    return fold(word) if (number := conventions.code(word)) is None else number_text(number)
