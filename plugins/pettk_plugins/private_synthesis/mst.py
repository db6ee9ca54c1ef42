"""MST, the synthesizer with a differential-privacy guarantee."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, Guarantee, InputError, Ints, Model, Release, Table, param
from pettk_plugins.private_synthesis.curator import Curator, Pair, gaussian_sigma, rho_for
from pettk_plugins.private_synthesis.estimation import draw_given, groups_of, independent, joint, merged, nearest_counts
from pettk_plugins.private_synthesis.grid import Grid
from pettk_plugins.private_synthesis.synthesizer import PrivateSynthesizer

_TOTALS, _COLUMNS, _TREE, _PAIRS = 0.03, 0.7, 0.07, 0.2
"""The shares of the budget."""
_SHAPE = 0.25
"""The share of a column's budget that goes on its shape; the rest goes on how it differs between the strata."""
_MOST_PAIRS = 4000
_MOST_BINS = 64
_BAND = 6
"""The rows in a band of numbers, in standard deviations of the noise."""
_MOST_NUMBER_GROUPS, _MOST_CATEGORY_GROUPS = 12, 100


@dataclass(frozen=True, kw_only=True)
class MST(PrivateSynthesizer):
    """(ε, δ)-DP rows from a tree of noisy marginals (McKenna, Miklau and Sheldon 2021).

    It measures each column, privately picks a spanning tree of pairs of columns, measures those, and samples along
    the tree. Bins come from the columns' bounds and from noisy counts, and the number of rows is noisy too.
    """

    name = "synthetic:mst"
    promise = "(ε, δ)-DP"
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    rows: int | None = param(None, "Rows to make; by default, a noisy count of those it learns from.", at_least=1)
    epsilon: float = param(1.0, "The privacy budget ε, for one row added or removed.", at_least=1e-6, at_most=1e6)
    delta: float = param(1e-9, "The δ of the guarantee. It must be below 1/rows.", above=0, below=1)
    favour_target: bool = param(True, "Put the target in every marginal. If off, it is a column like the others.")

    def check(self, table: Table) -> None:
        if self.delta * len(table) >= 1:
            raise InputError(
                f"{self.name}: delta={self.delta:g} would allow whole rows to be published; "
                f"with {len(table)} rows, give a delta below {1 / len(table):.2g}"
            )

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        caveats = (*(() if train.declared else ("bounds-from-data",)), "floating-point-noise")
        return Guarantee(kind="dp", epsilon=self.epsilon, delta=self.delta, neighbours="add-remove", caveats=caveats)

    def release(self, train: Table, rng: Generator) -> Release:
        rho = rho_for(self.epsilon, self.delta)
        variables = list(zip(train.columns, train.values.T, strict=True))
        if self.favour_target:
            curator = Curator(train.labels, len(train.classes), rho, rng)
        else:
            curator = Curator(np.zeros_like(train.labels), 1, rho, rng)
            target = Column(name=train.target, kind="categorical", categories=train.classes)
            variables.append((target, train.labels.astype(np.float64)))
        tree = _Tree.measure(curator, variables, rho)
        values, strata = tree.sample(self.rows or tree.rows, rng)
        if self.favour_target:
            return Release(train.with_rows(values, strata))
        return Release(train.with_rows(values[:, :-1], values[:, -1].astype(np.int64)))


@dataclass(frozen=True, eq=False)
class _Tree:
    """All that was measured. Each array of counts has the stratum as its first axis."""

    rows: int
    totals: Floats
    grids: list[Grid]
    cells: list[Floats]
    groups: list[Ints]
    margins: list[Floats]
    pairs: dict[Pair, Floats]

    @classmethod
    def measure(cls, curator: Curator, variables: list[tuple[Column, Floats]], rho: float) -> "_Tree":
        count = len(variables)
        each_column = rho * (_COLUMNS if count > 1 else 1 - _TOTALS) / count
        each_pair = rho * _PAIRS / max(count - 1, 1)
        pair_sigma = gaussian_sigma(each_pair)

        noisy_totals = curator.measure((), rho * _TOTALS)
        strata, doubt = len(noisy_totals), gaussian_sigma(rho * _TOTALS)
        rows = max(noisy_totals.sum(), 20)
        if rows < 5 * doubt * strata**0.5:
            rows = min(rows, 1000)  # A count that is mostly noise must not ask for millions of rows.
        totals = np.maximum(noisy_totals, doubt / 2)
        totals *= rows / totals.sum()

        grids, cells, groups, margins = [], [], [], []
        for number, (column, values) in enumerate(variables):
            grid, counts, bands = _measure_column(curator, number, column, values, totals, each_column)
            most = _MOST_NUMBER_GROUPS if grid.ordered else _MOST_CATEGORY_GROUPS
            least = max(3 * pair_sigma * strata, rows / most)
            wider = groups_of(merged(counts.sum(axis=0), bands), least, ordered=grid.ordered, nullable=grid.nullable)
            curator.merge(number, wider)
            grids.append(grid)
            cells.append(counts)
            groups.append(wider[bands])
            margins.append(merged(counts, groups[-1]))

        def estimate(pair: Pair) -> Floats:
            return independent(margins[pair[0]], margins[pair[1]])

        # The toll is half the mean size of the noise that measuring a cell would bring.
        toll = pair_sigma / math.sqrt(2 * math.pi)
        chosen = curator.spanning_tree(_candidates(count), estimate, toll, rho * _TREE) if count > 1 else []
        pairs = {
            (a, b): joint(curator.measure((a, b), each_pair), pair_sigma, margins[a], margins[b]) for a, b in chosen
        }
        return cls(round(rows), totals, grids, cells, groups, margins, pairs)

    def sample(self, rows: int, rng: Generator) -> tuple[Floats, Ints]:
        strata = draw_given(np.zeros(rows, dtype=np.int64), self.totals[None], rng)
        onward: list[dict[int, Floats]] = [{} for _ in self.grids]
        for (a, b), counts in self.pairs.items():
            onward[a][b], onward[b][a] = counts, counts.transpose(0, 2, 1)

        def given(levels: Ints, counts: Floats) -> Ints:
            return draw_given(strata * counts.shape[1] + levels, counts.reshape(-1, counts.shape[2]), rng)

        values = np.empty((rows, len(self.grids)))
        waiting = [(0, draw_given(strata, self.margins[0], rng))]
        while waiting:
            variable, levels = waiting.pop()
            inside = np.eye(self.groups[variable].max() + 1)[:, self.groups[variable]]
            values[:, variable] = self.grids[variable].decode(
                given(levels, self.cells[variable][:, None] * inside), rng
            )
            for child, counts in onward[variable].items():
                del onward[child][variable]
                waiting.append((child, given(levels, counts)))
        return values, strata


def _measure_column(
    curator: Curator, number: int, column: Column, values: Floats, totals: Floats, rho: float
) -> tuple[Grid, Floats, Ints]:
    """The column's grid, its counts by stratum and cell, and the band of each cell, by which the curator now counts.

    Its shape is measured on the fine grid. Bands of cells, each with enough rows to stand out of the noise, are then
    measured by stratum.
    """
    rows, strata = totals.sum(), len(totals)
    for_shape = rho * _SHAPE if strata > 1 else rho
    grid = Grid.of(column, int(np.clip(rows / (4 * gaussian_sigma(for_shape)), 2, _MOST_BINS)))
    curator.add(grid.encode(values), len(grid))
    shape = nearest_counts(curator.measure((number,), for_shape, pooled=True), rows)
    if strata == 1:
        return grid, shape[None], np.arange(len(grid))
    sigma = gaussian_sigma(rho - for_shape)
    least = min(_BAND * sigma * strata**0.5, rows / 3) if grid.ordered else sigma
    bands = groups_of(shape, least, ordered=grid.ordered, nullable=grid.nullable)
    curator.merge(number, bands)
    noisy, before = curator.measure((number,), rho - for_shape), merged(shape, bands)
    # Both measurements tell of a band's size, and count in inverse proportion to their variances.
    trust = 1 / (1 + strata * sigma**2 / (np.bincount(bands) * gaussian_sigma(for_shape) ** 2))
    sizes = nearest_counts(before + trust * (noisy.sum(axis=0) - before), rows)
    counts = joint(noisy[None], sigma, totals[None], sizes[None])[0]
    return grid, counts[:, bands] * shape / before[bands], bands


def _candidates(count: int) -> list[Pair]:
    """Every pair of variables; in a wide table, those that stand near each other or that hold the last one."""
    reach = max(_MOST_PAIRS // count, 1)
    return [(a, b) for b in range(count) for a in range(0 if b == count - 1 else max(b - reach, 0), b)]
