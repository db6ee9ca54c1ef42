"""Restoring the class balance and the missing-value rates, for a generator that keeps neither."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Ints, Table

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
