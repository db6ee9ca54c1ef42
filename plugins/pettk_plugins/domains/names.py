"""The categories of a column, from one noisy histogram.

A name that comes from the rows must pass a threshold that one person's count all but never does (Korolova et al. 2009).
The usual labels are public. They are counted whether anyone holds them or not, and need only stand out of the noise.
"""

import math
from dataclasses import dataclass

import numpy as np

from pettk.api import Column, Floats
from pettk_plugins.domains.queries import Queries

_WORDS = (
    "yes no", "y n", "true false", "t f", "m f", "male female", "man woman", "positive negative", "pos neg",
    "present absent", "normal abnormal", "benign malignant", "alive dead", "good bad", "pass fail", "case control",
    "low high", "ja nein", "oui non", "sí no", "sim não",
)  # fmt: skip
_PAIRS = [
    *(("0", "1"), ("1", "2"), ("-1", "1"), ("0.0", "1.0")),
    *(tuple(case(pair).split()) for pair in _WORDS for case in (str.lower, str.title, str.upper)),
]
_USUAL = sorted({label for pair in _PAIRS for label in pair})
_ALONE, _BESIDE = 4.5, 3.0
"""In deviations of the noise, what a usual label or pair needs by itself, and what a label needs beside its partner."""


@dataclass(frozen=True)
class Names:
    """What a histogram showed. All of it may be published."""

    counts: dict[str, float]
    """The noisy count of each name that was found."""
    missing: float
    sigma: float

    @property
    def listed(self) -> tuple[str, ...]:
        """In an order that the names alone decide: numbers by their value, and then words."""
        return tuple(sorted(self.counts, key=lambda name: (_value(name), name)))

    def shares(self) -> Floats:
        counts = np.maximum([self.counts[name] for name in self.listed], 1)
        return np.asarray(counts / counts.sum())

    def leave_out(self, people: float, deviations: float) -> bool:
        """Whether clearly fewer than all `people` hold these names."""
        return people - sum(self.counts.values()) > deviations * self.sigma * math.sqrt(len(self.counts) + 1)


def find_names(column: Column, codes: Floats, queries: Queries, rho: float, *, least: int, classes: bool) -> Names:
    """The names that at least `least` people seem to hold. `codes` has one cell of each person.

    If they are `classes`, a usual label that stands alone brings its partner, however few hold that.
    """
    held = np.bincount(codes[codes >= 0].astype(np.int64), minlength=len(column.categories))
    true = dict.fromkeys(_USUAL, 0) | {
        name: count for name, count in zip(column.categories, held, strict=True) if count
    }
    *counts, missing = queries.histogram(np.array([*true.values(), np.isnan(codes).sum()]), rho)
    noisy, sigma = dict(zip(true, map(float, counts), strict=True)), queries.sigma(rho)
    threshold = max(queries.threshold(rho), least)
    found = {name for name, count in noisy.items() if count >= threshold}
    found |= {name for name in _USUAL if noisy[name] >= max(_ALONE * sigma, least)}
    pair = max(_PAIRS, key=lambda pair: (len(found.intersection(pair)), sum(noisy[name] for name in pair)))
    if found.intersection(pair) or sum(noisy[name] for name in pair) >= max(_ALONE * sigma * math.sqrt(2), least):
        alone = classes and found <= set(pair)
        found |= {name for name in pair if alone or noisy[name] >= max(_BESIDE * sigma, least)}
    return Names({name: noisy[name] for name in sorted(found)}, float(missing), sigma)


def usual_pair(column: Column, codes: Floats, least: int) -> Names | None:
    """The first usual pair that all but fewer than `least` people hold. This reads the rows without noise."""
    held = dict(zip(column.categories, np.bincount(codes.astype(np.int64)), strict=False))
    outside = (len(codes) - sum(held.get(name, 0) for name in pair) for pair in _PAIRS)
    pairs = (pair for pair, count in zip(_PAIRS, outside, strict=True) if count < min(least, len(codes) / 2))
    return next((Names(dict.fromkeys(pair, 1.0), 0.0, 0.0) for pair in pairs), None)


def recoded(column: Column, codes: Floats, names: tuple[str, ...], other: float) -> Floats:
    """`codes` as indices into `names`. A category that is not among them becomes `other`."""
    position = {name: code for code, name in enumerate(names)}
    # The last entry is where an unknown category, as an index, lands.
    lookup = np.array([*(position.get(name, other) for name in column.categories), other], dtype=np.float64)
    return np.where(np.isnan(codes), np.nan, lookup[np.nan_to_num(codes, nan=-1).astype(np.int64)])


def _value(name: str) -> float:
    try:
        return math.inf if math.isnan(value := float(name)) else value
    except ValueError:
        return math.inf
