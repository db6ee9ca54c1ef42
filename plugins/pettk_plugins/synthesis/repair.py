"""For a generator that keeps neither the class balance nor the missing-value rates, and clips to real extremes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Ints, Table
from pettk_plugins.synthesis.person_weights import FEW

_ATTEMPTS = 5


def at_real_balance(sample: Callable[[int], Floats], train: Table, labels: Ints, rng: Generator) -> tuple[Floats, int]:
    """A row for each label, picked from what `sample` makes (with its label last); and how many were relabelled.

    A class that the generator hardly makes gets the spare rows that are nearest to the mean of its real rows.
    """
    values = np.empty((len(labels), len(train.columns)))
    empty = np.ones(len(labels), dtype=bool)
    for _ in range(_ATTEMPTS):
        pool = sample(max(2 * len(labels), 500))
        spare = np.ones(len(pool), dtype=bool)
        for label in np.unique(labels[empty]):
            places, found = np.flatnonzero(empty & (labels == label)), np.flatnonzero(pool[:, -1] == label)
            places, found = places[: len(found)], found[: len(places)]
            values[places], empty[places], spare[found] = pool[found, :-1], False, False
        if not empty.any():
            return values, 0
    encoder = Encoder.fit(train)
    features = encoder.transform(train.with_rows(pool[:, :-1], np.zeros(len(pool), dtype=np.int64)))
    for label in np.unique(labels[empty]):
        places = rng.permutation(np.flatnonzero(empty & (labels == label)))
        centre = encoder.transform(train.take(train.labels == label)).mean(axis=0)
        found = np.argsort(np.where(spare, np.square(features - centre).sum(axis=1), np.inf))[: len(places)]
        values[places], spare[found] = pool[found, :-1], False
    return values, int(empty.sum())


def with_real_missing_rates(values: Floats, train: Table, rng: Generator) -> Floats:
    """`values` with cells blanked, or filled from other made rows, to a count drawn at each column's real rate."""
    values = values.copy()
    for cells, missing in zip(values.T, np.isnan(train.values).sum(axis=0), strict=True):
        blank, filled = np.flatnonzero(np.isnan(cells)), np.flatnonzero(~np.isnan(cells))
        excess = len(blank) - rng.binomial(len(cells), missing / len(train))
        if excess < 0:
            cells[rng.choice(filled, -excess, replace=False)] = np.nan
        elif len(filled):
            cells[rng.choice(blank, excess, replace=False)] = cells[rng.choice(filled, excess)]
    return values


def safe_limits(train: Table, rng: Generator) -> Floats:
    """2 x columns: for each number, a mean over the `FEW` lowest people and one over the highest, to clip to."""
    limits = np.tile([[-np.inf], [np.inf]], len(train.columns))
    for j in np.flatnonzero(train.numeric):
        rising = np.argsort(train.values[:, j])[: np.count_nonzero(~np.isnan(train.values[:, j]))]
        for side, rows in enumerate((rising, rising[::-1]) if len(rising) else ()):
            outer = train.values[rows[np.sort(np.unique(train.persons[rows], return_index=True)[1])[:FEW]], j]
            mean = np.average(outer, weights=rng.uniform(0.5, 1.5, len(outer)))
            # Rounding must not lead back to an extreme that few people hold.
            others = outer[outer != outer[0]]
            limits[side, j] = np.clip(mean, *sorted((others[0], outer[-1]))) if len(others) else outer[0]
    return limits
