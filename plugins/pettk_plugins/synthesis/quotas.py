"""Handing out values that are already drawn to the rows that suit them best."""

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints


def assign(scores: Floats, counts: Ints) -> Ints:
    """Give category k to exactly `counts[k]` rows, and each row its best-scoring category as far as that allows.

    A category with too many takers keeps those that would lose most by their second choice.
    """
    chosen = np.empty(len(scores), dtype=np.int64)
    waiting, room = np.arange(len(scores)), counts.copy()
    while len(free := np.flatnonzero(room)) > 1:
        options = scores[np.ix_(waiting, free)]
        best = free[options.argmax(axis=1)]
        second, first = np.partition(options, -2, axis=1)[:, -2:].T
        order = np.lexsort((second - first, best))
        waiting, best = waiting[order], best[order]
        admitted = np.arange(len(best)) - np.searchsorted(best, best) < room[best]
        chosen[waiting[admitted]] = best[admitted]
        room -= np.bincount(best[admitted], minlength=len(room))
        waiting = waiting[~admitted]
    chosen[waiting] = room.argmax()
    return chosen


def ranks(values: Floats | Ints, rng: Generator) -> Ints:
    """Each value's place from 0 in rising order, with ties broken at random and NaN last."""
    places = np.empty(len(values), dtype=np.int64)
    places[np.lexsort((rng.random(len(values)), values))] = np.arange(len(values))
    return places
