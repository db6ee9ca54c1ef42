"""Words to categories and classes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pettk.base import UNKNOWN, Bools, Floats
from pettk.data.quorum import CLEAR
from pettk.data.raw import Words, fold, number_text

_DECIMAL = re.compile(r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d\d)?|-?\d{1,3},00?", re.ASCII)


def as_number(word: str) -> float:
    """NaN for any but a plain number; 007 is a code."""
    return float(word.replace(",", ".")) if _DECIMAL.fullmatch(word) else math.nan


def merged(cells: Words, many: Callable[[Words, Bools], object] = lambda _, words: words.any()) -> tuple[Words, int]:
    """Each label in its usual spelling, and the number of cells that were spelt in another way.

    Whole numbers are one label however they are written, unless `many` cells hold something else, as ICD codes do.
    """
    whole = cells.matching(lambda word: as_number(word).is_integer())
    if not many(cells, ~whole & cells.matching(bool)):
        cells = cells.respelled([number_text(as_number(w)) if whole[i] else w for i, w in enumerate(cells.words)])
    keys, counts = [fold(word) for word in cells.words], dict(zip(cells.words, cells.counts.tolist(), strict=True))
    totals: Counter[str] = Counter()
    for key, word in zip(keys, cells.words, strict=True):
        totals[key] += counts[word]
    best: dict[str, tuple[int, str]] = {}
    for key, word in zip(keys, cells.words, strict=True):
        # Without a clear majority the alphabet decides among the common spellings, so that no row breaks a tie.
        rank = -min(counts[word], math.ceil((1 - CLEAR) * totals[key])), word
        best[key] = min(best.get(key, rank), rank)
    changed = len(cells.codes) - sum(counts[word] for _, word in best.values())
    return cells.respelled([best[key][1] for key in keys]), changed


def coder(categories: Sequence[str]) -> Callable[[str], float]:
    """A word's index: by its exact text, or else its folded text, or else its value. NaN for "", or UNKNOWN."""
    exact = {category: code for code, category in enumerate(categories)}
    folded = {fold(category): code for category, code in exact.items()}
    valued = {as_number(category): code for category, code in exact.items() if _DECIMAL.fullmatch(category)}
    # A tool that took the code 007 for a number writes 7.
    padded = [(float(category), code) for category, code in exact.items() if re.fullmatch(r"0\d{1,14}", category)]
    if len(dict(padded)) == len(padded):
        valued = dict(padded) | valued

    def code(word: str) -> float:
        if word in exact:
            return exact[word]
        return folded.get(fold(word), valued.get(as_number(word), UNKNOWN)) if word else math.nan

    return code


def codes_of(words: Sequence[str], categories: Sequence[str]) -> Floats:
    return np.array(list(map(coder(categories), words)), dtype=np.float64)


def typed_categories(categories: tuple[str, ...]) -> tuple[Any, ...]:
    """As whole numbers or truth values, if all of them are."""
    if all(map(re.compile(r"0|-?[1-9]\d{0,14}").fullmatch, categories)):
        return tuple(map(int, categories))
    return tuple(category == "True" for category in categories) if {*categories} <= {"False", "True"} else categories
