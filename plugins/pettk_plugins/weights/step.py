"""The step `weights`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Floats, Guarantee, Prepared, Step, Table
from pettk_kernels.unread import Unread
from pettk_plugins.weights.margins import cuts_of, groups_of

_SWEEPS = 30
_MOST_FACTOR = 4.0
"""The most by which calibration multiplies or divides a row's weight."""


@dataclass(frozen=True, eq=False)
class _Totals:
    """The noisy mean weight, and for each column its cuts and each group's share. NaN leaves a group free."""

    mean: float
    margins: tuple[tuple[int, Floats, Floats], ...]


@dataclass(frozen=True, kw_only=True)
class Weights(Step):
    """Hides rare sampling weights, and calibrates a synthesizer's so that its weighted shares are the real ones.

    Weights that few people hold are pooled with their neighbours. The released weights are then raked (Deming and
    Stephan 1940) to each column's real weighted shares, which are taken under random weights. Under DP the weight is
    learnt as any other column is.
    """

    name = "weights"
    default = True
    order = 72
    effort = (0.01, 0.005)

    def suits(self, table: Table) -> bool:
        return table.weight is not None

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.publishes and guarantee.kind != "dp"

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        unread = Unread.weighted(train, pet) if pet.synthesizes else None
        table = _with_weights(train, _pooled(train))
        return Prepared(table, details={"weights-pooled": int((table.weights != train.weights).sum())}, state=unread)

    def settle(self, release: Table, prepared: Prepared, rng: Generator) -> Prepared:
        if (unread := prepared.state) is None:
            return prepared
        real, made = unread.real.with_target_column(), release.with_target_column()
        persons = np.unique(real.persons, return_inverse=True)[1]
        weights = real.weights * (rng.gamma(1 / unread.variance, unread.variance, len(real))[persons] + 1e-9)
        margins = []
        for j, column in enumerate(made.columns):
            if column.name != real.weight:
                groups = groups_of(real.values[:, j], cuts := cuts_of(column, made.values[:, j]))
                shares = np.bincount(groups, weights, len(cuts) + 2) / weights.sum()
                margins.append((j, cuts, np.where(real.holders(groups, len(shares)) < real.rare_below, np.nan, shares)))
        return replace(prepared, state=_Totals(float(weights.sum()) / len(release), tuple(margins)))

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        if (totals := prepared.state) is None:
            return release
        flat, start = release.with_target_column(), release.weights
        start = np.where(start >= 0, start, np.nanmedian(np.append(start[start > 0], 1)))
        start = start / start.sum() if start.any() else np.full(len(start), 1 / len(start))
        margins = [(groups_of(flat.values[:, j], cuts), shares) for j, cuts, shares in totals.margins]
        weights = start
        for groups, shares in margins * _SWEEPS:
            held = np.bincount(groups, weights, len(shares))
            factors = np.divide(shares, held, out=np.ones(len(shares)), where=(held > 0) & ~np.isnan(shares))
            weights = (weights * factors[groups]).clip(start / _MOST_FACTOR, start * _MOST_FACTOR)
            weights /= weights.sum()
        weights, column = weights * totals.mean * len(weights), release.columns[release.index(str(release.weight))]
        if column.decimals is not None:
            # At random, so that small whole weights keep their sums; and a row that had weight keeps some.
            unit = 10.0**-column.decimals
            weights = np.maximum(np.floor(weights / unit + rng.random(len(weights))), weights > 0) * unit
        return _with_weights(release, weights.clip(*column.bounds) if column.declared else weights)


def _pooled(table: Table) -> Floats:
    """Each run of rising weights that enough people hold gets its mean, so the total stays."""
    weights = table.weights
    levels, codes = np.unique(weights, return_inverse=True)
    pools, pool, people = np.empty(len(levels), dtype=np.int64), 0, 0
    for at, holders in enumerate(table.holders(codes, len(levels)).tolist()):
        pools[at], people = pool, people + holders
        if people >= table.rare_below:
            pool, people = pool + 1, 0
    pools = np.minimum(pools, max(pool - 1, 0))[codes]
    while (few := np.flatnonzero(table.holders(pools, pools.max() + 1) < table.rare_below)).size and pools.any():
        # With several rows a person, a pool's weights can be those of fewer people than was counted.
        joined = np.isin(np.arange(pools.max() + 1), np.maximum(few, 1)[::2])
        pools = (np.cumsum(~joined) - 1)[pools]
    means = (np.bincount(pools, weights) / np.bincount(pools))[pools]
    decimals = table.columns[table.index(str(table.weight))].decimals
    return np.where(np.isclose(means, weights), weights, means if decimals is None else means.round(decimals))


def _with_weights(table: Table, weights: Floats) -> Table:
    values = table.values.copy()
    values[:, table.index(str(table.weight))] = weights
    return replace(table, values=values)
