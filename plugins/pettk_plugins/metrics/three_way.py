"""How well a release keeps the tables of counts that a recipient would draw up."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.sides import Sides, commonest

_MOST_COLUMNS = 60
_MOST_TRIPLES = 400
_BINS = 10


@dataclass(frozen=True, kw_only=True)
class ThreeWay(RecipientMetric):
    """The mean distance between the release and held-out rows over tables of three columns.

    It is the total variation distance, from 0 to 1, with each column in ten bins. Two samples of real rows differ too,
    and small ones by much, so read it beside the baseline. Of a wide table, 400 triples are drawn.
    """

    name = "three-way"
    default = True
    better = "lower"
    limits = (0.0, 1.0)
    weak = 0.1

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS)
        bins = [
            _binned(sides.train[:, j], column.numeric, sides.release[:, j], sides.holdout[:, j])
            for j, column in enumerate(sides.columns)
        ]
        train, release, holdout = (np.stack(side) for side in zip(*bins, strict=True))
        triples = _triples(len(bins), np.random.default_rng(samples.seed))
        distance, excess = 0.0, np.zeros(len(sides.holdout))
        for triple in triples:
            cells = _cells(holdout, triple)
            gaps = _gaps(cells, _cells(release, triple), (_BINS + 1) ** len(triple))
            distance += np.abs(gaps).sum() / 2
            excess += (gaps > 0)[cells]
        # To first order, a held-out row adds to the distance where its cell holds too few released rows. Counting a
        # resample afresh would cost fifty times as much, and its repeated rows would look like distance.
        moved = sides.weights @ (excess - excess.mean()) / len(excess)
        worse = [
            (np.abs(_gaps(held, made, _BINS + 1)).sum() - np.abs(_gaps(held, real, _BINS + 1)).sum()) / 2
            for real, made, held in zip(train, release, holdout, strict=True)
        ]
        worst = [j for j in np.argsort(worse)[::-1][:5] if worse[j] > 0.05]
        remarks = tuple(f"{sides.columns[j].name!r} has another distribution" for j in worst)
        return Judgement(np.clip((distance + moved) / len(triples), 0, 1), remarks)


def _binned(real: Floats, numeric: bool, *others: Floats) -> list[Ints]:
    """Deciles of the real numbers, or the nine commonest categories and the rest. Missing cells have a bin more."""
    present = real[~np.isnan(real)]
    levels = commonest(present)
    if not numeric:
        common = levels[: _BINS - 1]
        return [
            np.where(np.isnan(c), _BINS, (c[:, None] == common) @ np.arange(1, len(common) + 1))
            for c in (real, *others)
        ]
    levels = np.sort(levels)
    edges = np.quantile(present, np.arange(1, _BINS) / _BINS) if len(levels) > _BINS else (levels[:-1] + levels[1:]) / 2
    return [np.where(np.isnan(cells), _BINS, np.searchsorted(edges, cells)) for cells in (real, *others)]


def _triples(columns: int, rng: Generator) -> list[tuple[int, ...]]:
    if math.comb(columns, 3) <= _MOST_TRIPLES:
        return list(itertools.combinations(range(columns), min(columns, 3)))
    return [tuple(triple) for triple in rng.random((_MOST_TRIPLES, columns)).argsort(axis=1)[:, :3].tolist()]


def _cells(bins: Ints, triple: tuple[int, ...]) -> Ints:
    cells: Ints = bins[triple[0]]
    for j in triple[1:]:
        cells = cells * (_BINS + 1) + bins[j]
    return cells


def _gaps(held: Ints, made: Ints, size: int) -> Floats:
    """Each cell's share of the held-out rows, less its share of the other rows."""
    return np.bincount(held, minlength=size) / len(held) - np.bincount(made, minlength=size) / len(made)
