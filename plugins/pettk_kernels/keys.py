"""Fresh keys that look like the real ones, are none of them, and do not show which the real ones are.

Avoiding the real keys is itself a signal: a key that is handed out is known not to be a member's, and in a crowded
range the gaps would list the members. So keys are drawn thinly, or from a part of the range that is not in use.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

Pattern: TypeAlias = list[str]
"""For each position, the characters that may stand there."""

_THIN = 0.01
"""The most of a range to use, where real keys lie all over it."""
_THIN_IF_UNUSED = 0.25
"""The same, where only a few stray keys lie."""
_COMMON = 0.1
"""The share of the keys that must have a shape, or a letter at some position, for it to be part of the pattern."""
_PLAIN = [string.digits[1:], *[string.digits] * 5]
_CLASSES = (string.digits, string.ascii_uppercase, string.ascii_lowercase)
_HEX = (string.digits, "ABCDEF", "abcdef")


def fresh_keys(
    real: Iterable[str], count: int, rng: Generator, *, fewest: int = 5, examples: Sequence[str] | None = None
) -> list[str]:
    """`count` distinct keys in a random order. If one person can have many `real` keys, give `examples`: one each.

    Nothing that fewer than `fewest` keys have shapes them. They get more digits where the pattern has too little room.
    """
    keys = sorted({key for key in real if key})
    pattern = pattern_of(keys if examples is None else examples, fewest)
    return _draw(_with_room(pattern, keys, max(count, len(keys)), fewest), keys, count, rng)


def shape_of(words: Sequence[str], fewest: int) -> str | None:
    """The commonest length and punctuation, with x for each letter or digit, if many have it."""
    shapes = Counter(map(_shape, words))
    shape = max(sorted(shapes), key=shapes.__getitem__, default=None)
    return shape if shape and shapes[shape] >= max(fewest, _COMMON * len(words)) else None


def pattern_of(keys: Sequence[str], fewest: int) -> Pattern:
    shape = shape_of(keys, fewest)
    if shape is None or "x" not in shape:
        return list(_PLAIN)
    alike = [key for key in keys if _shape(key) == shape]
    many = max(fewest, _COMMON * len(alike))
    hexadecimal = sum(bool(re.search("[g-zG-Z]", key)) for key in alike) < many
    pattern = [
        _alphabet(Counter(column), many, _HEX if hexadecimal else _CLASSES) if mark == "x" else mark
        for mark, column in zip(shape, zip(*alike, strict=True), strict=True)
    ]
    # A number that is not padded must not start with 0, or it would be another key once it is read as a number.
    first = next((at for at, marks in enumerate(pattern) if marks == string.digits), None)
    if first is not None and sum(key[first] == "0" for key in alike) < fewest:
        pattern[first] = string.digits[1:]
    return pattern


def _draw(pattern: Pattern, real: Iterable[str], count: int, rng: Generator) -> list[str]:
    """Distinct keys of a pattern that has ample room. None is real, even to a database that ignores letter case."""
    taken, made = set(map(_plain, real)), list[str]()
    while missing := count - len(made):
        columns = [np.array(list(marks))[rng.integers(len(marks), size=missing + 16)] for marks in pattern]
        for key in map("".join, zip(*(column.tolist() for column in columns), strict=True)):
            if len(made) < count and (plain := _plain(key)) not in taken:
                taken.add(plain)
                made.append(key)
    return made


def _plain(key: str) -> str:
    return key.lstrip("0") if key.isdecimal() else key.casefold()


def _shape(word: str) -> str:
    return re.sub(r"[^\W_]", "x", word)


def _alphabet(counts: Counter[str], many: float, classes: Sequence[str]) -> str:
    """The few letters that nearly all keys have here, or else whole classes of characters."""
    usual = sorted(mark for mark, count in counts.items() if count >= many and mark.isalpha())
    if sum(counts[mark] for mark in usual) >= (1 - _COMMON) * counts.total():
        return "".join(usual)
    return "".join(marks for marks in classes if sum(counts[mark] for mark in marks) >= many) or string.digits


def _with_room(pattern: Pattern, keys: Sequence[str], demand: int, fewest: int) -> Pattern:
    """The pattern, or the part of it whose first digit hardly any key has, or the same with more digits."""
    digits = [at for at, marks in enumerate(pattern) if marks.isdecimal()]
    while _room(pattern) * _THIN < demand:
        if digits:
            first = digits[0]
            used = Counter(key[first] for key in keys if len(key) == len(pattern))
            unused = "".join(mark for mark in pattern[first] if used[mark] < fewest and mark != "0")
            if _room(part := [*pattern[:first], unused, *pattern[first + 1 :]]) * _THIN_IF_UNUSED >= demand:
                return part
        end = digits[-1] + 1 if digits else len(pattern)
        pattern, digits = [*pattern[:end], string.digits, *pattern[end:]], [*digits, end]
    return pattern


def _room(pattern: Pattern) -> float:
    return math.prod(float(len({*marks.casefold()})) for marks in pattern)
