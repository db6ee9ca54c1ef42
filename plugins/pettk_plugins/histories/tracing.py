"""Whether a release's averages over people lean towards a candidate (after Dwork et al. 2015)."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from pettk.api import Floats, Ints
from pettk_kernels.histories import Level
from pettk_plugins.histories.summaries import as_numbers, ranked

_MOST_COORDINATES, _MOST_PAIRED = 48, 20
_CUTS = (-1.9, -1.2, -0.5, 0, 0.5, 1.2, 1.9)
"""In normal scores."""
_RIDGES = (0.1, 2.0)
_KINDS = CELLS, PRODUCTS, STEPS, FIRST_CELLS, FIRST_PRODUCTS = range(5)
_MOST_FIGURES = 400
"""Of one kind."""


def traced(real: Sequence[Level], release: Sequence[Level]) -> list[Floats]:
    """For each kind of figure, how far the release's means lie from the candidates' in each one's direction.

    A synthesizer passes on these means, though it makes nobody who is near a member.
    """
    own: list[list[Floats]] = [[] for _ in _KINDS]
    made: list[list[float]] = [[] for _ in _KINDS]
    for (kind, figure), (_, released) in zip(_figures(real, real), _figures(release, real), strict=True):
        if len(own[kind]) < _MOST_FIGURES and (spread := figure.std()) > 1e-9:
            own[kind].append(((figure - figure.mean()) / spread).astype(np.float32))
            made[kind].append((released.mean() - figure.mean()) / spread)
    signals = []
    for figures, shift in zip(own, made, strict=True):
        points = np.array(figures, dtype=np.float32).reshape(len(figures), len(real[0]))
        covariance = points @ points.T / points.shape[1]
        signals += [np.linalg.solve(covariance + ridge * np.eye(len(shift)), shift) @ points for ridge in _RIDGES]
    return signals


def _figures(own: Sequence[Level], real: Sequence[Level]) -> Iterator[tuple[int, Floats]]:
    """Each with its kind and a number for each person. The real rows alone decide which figures there are."""
    for level, like in zip(own, real, strict=True):
        for kind, rows, values in _of_rows(level, like):
            yield kind, np.bincount(level.owners[rows], values, len(own[0])).astype(np.float64)


def _of_rows(level: Level, like: Level) -> Iterator[tuple[int, Ints | slice, Floats]]:
    scores, marks = _coordinates(level, like)
    every, first, later = slice(None), np.flatnonzero(level.positions == 0), level.later
    if level.above < 0:
        first = np.arange(len(level))
    for values in marks:
        yield FIRST_CELLS, first, values[first]
        if level.above >= 0:
            yield CELLS, every, values
    for one, other in combinations(scores[:_MOST_PAIRED], 2):
        yield FIRST_PRODUCTS, first, one[first] * other[first]
        if level.above >= 0:
            yield PRODUCTS, every, one * other
    if level.above >= 0:
        yield from ((FIRST_CELLS, every, (level.positions == place) * 1.0) for place in (0, 1, 3, 7, 15))
        yield CELLS, every, np.ones(len(level))
        for values in scores:
            step = values[later] - values[later - 1]
            yield from ((STEPS, later, one) for one in (step, step**2, np.abs(step), values[later] * values[later - 1]))


def _coordinates(level: Level, like: Level) -> tuple[list[Floats], Iterator[Floats]]:
    """Each number as a normal score and each common category as a flag; and those with the shape of each number."""
    from scipy.special import ndtri

    scores, shaped = list[Floats](), []
    for column, cells, known in zip(like.table.columns, level.table.values.T, like.table.values.T, strict=True):
        if len(scores) >= _MOST_COORDINATES:
            break
        if column.numeric:
            missing = np.isnan(cells)
            scores.append(np.where(missing, 0, ndtri(ranked(cells, known).clip(0.005, 0.995))))
            shaped.append((scores[-1], missing))
        else:
            flags = zip(as_numbers(column, cells, known), as_numbers(column, known, known), strict=True)
            scores += [2 * (flag - usual.mean()) for flag, usual in flags]

    def marks() -> Iterator[Floats]:
        yield from scores
        for values, missing in shaped:
            yield from (values**2, values**3, missing * 1.0, *((values > cut) * 1.0 for cut in _CUTS))

    return scores, marks()
