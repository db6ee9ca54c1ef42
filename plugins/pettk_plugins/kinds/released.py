"""A column of a release that any tool made, read against the real column."""

from dataclasses import replace

import numpy as np

from pettk.api import Column, InputError, Intervals, Sets, counted
from pettk.api.cells import Cells, Feature, Numbers, Words, coder, codes_of, merged
from pettk_plugins.kinds.answers import answers_in
from pettk_plugins.kinds.columns import in_order, read_like
from pettk_plugins.kinds.conventions import Conventions
from pettk_plugins.kinds.generalized import ANY, Span, set_reader, split_interval
from pettk_plugins.kinds.measures import read_measure
from pettk_plugins.kinds.missing_codes import with_marks, without_codes

_MOST_UNREAD = 0.2
"""Past this share, cells that cannot be read are a way of writing that pettk does not know, not a few strays."""


def read_released(column: Column, cells: Cells, conventions: Conventions) -> Feature:
    codes = (*column.missing_codes, *conventions.description(column.name).missing)
    feature = _read(column, without_codes(cells, codes, conventions), conventions)
    return replace(feature, values=with_marks(column, feature.values, cells, conventions))


def _read(column: Column, cells: Cells, conventions: Conventions) -> Feature:
    if isinstance(cells, Numbers) and column.numeric and not column.date_format and not np.isinf(cells.values).any():
        return Feature(column, read_like(column, cells, conventions))
    words = cells.as_words()
    if column.numeric:
        return _numbers(column, words.blanked(conventions.missing(words)), conventions)
    return _categories(column, conventions.without_missing(column.name, words, column.categories), conventions)


def _numbers(column: Column, cells: Words, conventions: Conventions) -> Feature:
    dated = column.date_format is not None
    found = [None if word in cells.typed and not dated else split_interval(word, dated) for word in cells.words]
    spans = [span or Span(word, word, missing=not word) for span, word in zip(found, cells.words, strict=True)]
    ends = replace(Words.of_text([end for span in spans for end in (span.low, span.high)]), typed=cells.typed)
    # Each end takes the place of a row that holds it, so that a message about it can name the line.
    rows = np.repeat(np.unique(cells.codes, return_index=True)[1], 2)
    conventions.accept(reading := read_measure(column, ends, conventions.at(rows)))
    low, high = reading.values[ends.codes].reshape(-1, 2).T
    step = None if column.decimals is None else 10.0**column.decimals
    for i, span in enumerate(spans):
        # No real value is beyond the column's end: this is a real cell's own <5, which was read as 5.
        if span.high_open and not span.low and high[i] == column.bounds[0]:
            low[i], found[i] = high[i], None
        elif span.low_open and not span.high and low[i] == column.bounds[1]:
            high[i], found[i] = low[i], None
        elif found[i] is not None:
            low[i] = -np.inf if not span.low else _inside(low[i], step, 1) if span.low_open else low[i]
            high[i] = np.inf if not span.high else _inside(high[i], step, -1) if span.high_open else high[i]
    # An open interval between two neighbouring values of the column holds neither; its midpoint stands for it.
    narrow = (
        (low > high)
        & np.array([span.low_open or span.high_open for span in spans])
        & (low - high <= 1.01 / (step or np.inf))
    )
    low[narrow] = high[narrow] = (low[narrow] + high[narrow]) / 2
    unread = ~(low <= high) & np.array([bool(word) for word in cells.words])
    missing = np.array([span.missing for span in spans]) | unread
    if count := int(cells.counts[unread].sum()):
        problem = (
            f"{conventions.raw.name}, column {column.name!r}: {counted(count, 'cell')} with no readable "
            f"{'date' if dated else 'number'} or interval (the first at {conventions.first(cells, unread)})"
        )
        if count > max(2, _MOST_UNREAD * len(cells.codes)):
            raise InputError(f"{problem}; write them as 30, 30-39, [30, 40), >=60 or *, or --drop the column")
        conventions.warnings.append(f"{problem} read as missing")
        low[unread] = high[unread] = np.nan
    if not any(span is not None and not unread[i] for i, span in enumerate(found)):
        return Feature(column, low[cells.codes])
    intervals = Intervals(low, high, missing).take(cells.codes)
    return Feature(column, intervals.points(), cells=intervals)


def _inside(end: float, step: float | None, direction: int) -> float:
    """The nearest value of the column's precision that an open end lets in: 39 for `40)` among whole numbers."""
    if step is None or np.isnan(end):
        return float(np.nextafter(end, direction * np.inf))
    return direction * (float(np.floor(round(direction * end * step, 6))) + 1) / step


def _categories(column: Column, cells: Words, conventions: Conventions) -> Feature:
    # Sets take words x categories of memory, which a column of keys cannot afford.
    if {*cells.words} <= {"", *column.categories}:
        return Feature(column, codes_of(cells.words, column.categories)[cells.codes])
    if column.separator:
        # Known answers in new company are no strange value, and their list is no set of categories.
        known = {answer for word in column.categories for answer in answers_in(word, column.separator)}
        code = coder(column.categories)
        new = [word for word in cells.words if code(word) < 0 and {*answers_in(word, column.separator)} <= known]
        column = replace(column, categories=(*column.categories, *new))
    found = list(map(set_reader(column), cells.words))
    unknown = np.array([meaning is None for meaning in found])
    if count := int(cells.counts[unknown].sum()):
        problem = (
            f"{conventions.raw.name}, column {column.name!r}: {counted(count, 'cell')} with a value "
            f"that no real row has (the first at {conventions.first(cells, unknown)})"
        )
        if count > _MOST_UNREAD * len(cells.codes):
            conventions.warnings.append(
                f"{problem} read as {ANY}, so the risk may be understated; if they name groups of categories, "
                "give the hierarchy in a --schema"
            )
            found = [meaning or (np.ones(len(column.categories), dtype=bool), True) for meaning in found]
        else:
            conventions.warnings.append(f"{problem} read as new categories")
            added = merged(
                Words.of_text([word for word, strange in zip(cells.words, unknown, strict=True) if strange])
            )[0]
            column = replace(column, categories=(*column.categories, *in_order(added.words)))
            conventions.check_categories(len(column.categories), column.name)
            found = list(map(set_reader(column), cells.words))
    meanings = [meaning for meaning in found if meaning is not None]
    sets = Sets(np.array([holds for holds, _ in meanings]), np.array([missing for _, missing in meanings]))
    if (sets.holds.sum(axis=1) + sets.missing == 1).all():
        return Feature(column, sets.points()[cells.codes])
    return Feature(column, sets.points()[cells.codes], cells=sets.take(cells.codes))
