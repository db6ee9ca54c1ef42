"""How well a release keeps the tables of counts that a recipient would draw up."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints, Judgement, RecipientMetric, Samples, compiled
from pettk_plugins.metrics.questions import Bins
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
    title = "error in counts over three columns"
    finding = "Tables of counts over three columns are off by {:.0%}, where a second real sample is off by {:.0%}"
    default = True
    better = "lower"
    limits = (0.0, 1.0)
    weak = 0.1
    effort = (0.004, 0.003)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS)
        real = sides.once(_Real.of)
        release = real.binning.of(sides.release)
        distances, excess = _compare(real.holdout, release, real.triples)
        # To first order, a held-out row adds to the distance where its cell holds too few released rows. Counting a
        # resample afresh would cost fifty times as much, and its repeated rows would look like distance.
        moved = sides.moved((excess - excess.mean()) / len(excess))
        worse = _by_column(real.holdout, release) - real.by_column
        worst = [j for j in np.argsort(worse)[::-1][:5] if worse[j] > 0.05]
        remarks = tuple(f"{sides.columns[j].name!r} has another distribution" for j in worst)
        return Judgement(np.clip((distances.sum() + moved) / len(distances), 0, 1), remarks)


@dataclass(frozen=True, eq=False)
class _Binning:
    """Deciles of the real numbers, or the nine commonest categories and the rest. Missing cells have a bin more."""

    fine: Bins
    codes: Ints
    """For each of the fine bins, a code from 0 to 10. The gaps between the common categories share one."""

    @classmethod
    def learn(cls, sides: Sides) -> "_Binning":
        cuts, codes = [], []
        for cells, column in zip(sides.train.T, sides.columns, strict=True):
            present = cells[~np.isnan(cells)]
            if column.numeric:
                levels = np.unique(present)
                few = len(levels) <= _BINS
                cuts.append(
                    (levels[:-1] + levels[1:]) / 2 if few else np.quantile(present, np.arange(1, _BINS) / _BINS)
                )
                codes += [*range(len(cuts[-1]) + 1), _BINS]
            else:
                common = np.sort(commonest(present)[: _BINS - 1])
                cuts.append(np.column_stack([np.nextafter(common, -np.inf), common]).ravel())
                codes += [*(code for place in range(len(common)) for code in (0, place + 1)), 0, _BINS]
        return cls(Bins.at(cuts), np.array(codes, dtype=np.uint8))

    def of(self, rows: Floats) -> Ints:
        """Columns x rows."""
        return self.codes.take(self.fine.of(rows))


@dataclass(frozen=True, eq=False)
class _Real:
    """What every release of a round is compared with."""

    binning: _Binning
    holdout: Ints
    triples: Ints
    by_column: Floats
    """The training rows' distance in each column."""

    @classmethod
    def of(cls, sides: Sides) -> "_Real":
        binning = _Binning.learn(sides)
        holdout = binning.of(sides.holdout)
        triples = _triples(len(sides.columns), np.random.default_rng(sides.seed))
        return cls(binning, holdout, triples, _by_column(holdout, binning.of(sides.train)))


def _triples(columns: int, rng: Generator) -> Ints:
    """With fewer than three columns, one is repeated."""
    if columns < 3:
        return np.array([[0, 0, columns - 1]])
    if math.comb(columns, 3) <= _MOST_TRIPLES:
        return np.array(list(itertools.combinations(range(columns), 3)))
    return rng.random((_MOST_TRIPLES, columns)).argsort(axis=1)[:, :3].copy()


def _by_column(held: Ints, made: Ints) -> Floats:
    return _compare(held, made, np.arange(len(held)).repeat(3).reshape(-1, 3))[0]


def _compare(held: Ints, made: Ints, triples: Ints) -> tuple[Floats, Ints]:
    """The distance in each triple, and for each held-out row the number of triples whose cell is short of made rows."""
    distances, excess = np.empty(len(triples)), np.zeros(held.shape[1], dtype=np.int32)
    codes = np.hstack([held, made])
    cells, gaps = np.empty(codes.shape[1], dtype=np.uint16), np.zeros((_BINS + 1) ** 3, dtype=np.int32)
    _count(codes, triples, distances, excess, cells, gaps)
    return distances, excess


@compiled(reads="uint8[:,:] int64[:,:]", writes="float64[:] int32[:] uint16[:] int32[:]")
def _count(codes: Ints, triples: Ints, distances: Floats, excess: Ints, cells: Ints, gaps: Ints) -> None:
    """`codes` has the held-out rows first. A cell's gap is its share of those less its share of the others.

    It is kept as a whole number, times both numbers of rows, so that equal shares cancel exactly.
    """
    held, made = len(excess), len(cells) - len(excess)
    made_cells = cells[held:]
    for triple in range(len(triples)):
        first, second, third = codes[triples[triple, 0]], codes[triples[triple, 1]], codes[triples[triple, 2]]
        for row in range(len(cells)):
            cells[row] = (first[row] * (_BINS + 1) + second[row]) * (_BINS + 1) + third[row]
        for row in range(held):
            gaps[cells[row]] += made
        for row in range(made):
            gaps[made_cells[row]] -= held
        for row in range(held):
            excess[row] += gaps[cells[row]] > 0
        total = 0
        for cell in range(len(gaps)):
            total += abs(gaps[cell])
            gaps[cell] = 0
        distances[triple] = total / (2 * held * made)
