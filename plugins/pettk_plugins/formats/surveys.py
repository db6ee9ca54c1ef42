"""The headers of survey exports, which take more than one row."""

from collections.abc import Callable
from itertools import zip_longest

from pettk.api import fold

_PLAIN = {"response", "open-ended response"}
"""What stands under a question that has one column."""


def survey_header(
    rows: list[list[str]], known: set[str], is_number: Callable[[str], object]
) -> tuple[list[str], int] | None:
    """The column names and the number of rows that they take, if `rows` start with such a header."""
    if len(rows) < 3 or sum(map(bool, rows[0])) < 2:
        return None
    # Qualtrics writes short names, the questions, and then its own keys.
    if all(cell.startswith('{"ImportId"') for cell in rows[2] if cell) and any(rows[2]):
        return rows[_only_in(rows[1], rows[0], known)], 3
    pairs = list(zip_longest(rows[0], rows[1], fillvalue=""))
    goes_on = [bool(under and not question) for question, under in pairs]
    spread = [here or after for here, after in zip(goes_on, [*goes_on[1:], False], strict=True)]
    if any(is_number(under) for (_, under), wide in zip(pairs, spread, strict=True) if not wide):
        return None
    # The first column is the respondent's number, or else a question.
    if not spread[0] and fold(pairs[0][1]) not in {"", *_PLAIN}:
        return None
    marked = any(
        question and fold(under) in _PLAIN and not any(row[j : j + 1] == [under] for row in rows[2:])
        for j, (question, under) in enumerate(pairs)
    )
    if not (marked or _only_spans(pairs, spread, is_number)):
        return None
    names, question = [], ""
    for above, under in pairs:
        question = above or question
        names.append(
            question if fold(under) in _PLAIN else " - ".join(filter(None, (question, under))) if under else above
        )
    return None if _only_in(rows[1], names, known) else (names, 2)


def _only_spans(pairs: list[tuple[str, str]], spread: list[bool], is_number: Callable[[str], object]) -> bool:
    """Whether the second row has words under every question that spans columns, and nothing elsewhere."""
    used = [(under, wide) for (question, under), wide in zip(pairs, spread, strict=True) if question or under]
    alike = all(bool(under) == wide and not is_number(under) for under, wide in used)
    return alike and bool(pairs[0][0]) and {wide for _, wide in used} == {True, False}


def _only_in(row: list[str], names: list[str], known: set[str]) -> bool:
    """Whether the user has named a column as `row` does and `names` do not."""
    return bool(known.intersection(map(fold, row)).difference(map(fold, names)))
