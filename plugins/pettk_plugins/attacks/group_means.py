"""Membership from the means of small groups, as microaggregation publishes them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints, Table
from pettk_plugins.attacks.geometry import Space
from pettk_plugins.attacks.matching import distinct, row_keys

_MOST_EQUATIONS = 48
_REACH = 5
"""A group's members are sought among this many times the real rows that one group accounts for."""
_SLACK = (0.01, 1.0)
"""How far a group's sums may be missed, beyond their rounding, as a variance in units of one row's."""
_STEPS, _DAMPING, _LONGEST_STEP = 12, 0.7, 4.0


def from_group_means(real: Table, release: Table, rng: Generator) -> list[Floats]:
    """Each real row's log odds of being among those that add up to a group's size and means, in several versions.

    Each mean is one equation in who its group's members are. A row can be in only one group, so the groups are solved
    together. The signals are 0 unless every released row shares its numeric quasi-identifiers with another.
    """
    shown = [j for j, name in enumerate(release.names) if name not in release.generalized]
    if not (grouped := _grouped(real, release, [j for j in shown if real.names[j] in real.identifying])):
        return [*np.zeros((2 * len(_SLACK), len(real)))]
    return [*_Groups.of(real, release, shown, *grouped, rng).log_odds()]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Groups:
    sizes: Ints
    points: Floats
    centres: Floats
    """The real rows and the groups, in the columns by which the groups were formed."""
    nearest: Floats
    """For each real row, the squared distance to the nearest group."""
    values: Floats
    means: Floats
    """The real rows and the groups, in the columns whose means are known. NaN is missing."""
    steps: Floats
    """To what each of those means may have been rounded."""

    @classmethod
    def of(cls, real: Table, release: Table, shown: list[int], first: Ints, group: Ints, rng: Generator) -> "_Groups":
        numbers = [j for j in shown if real.columns[j].numeric]
        sizes = np.bincount(group)
        space = Space.of(real, release, shown, rng, labels=True)
        # A column that varies within groups was released as it is, so its mean in each group is known too.
        varies = (space.released != space.released[first][group]).any(axis=0)
        axes = np.arange(len(varies))
        points, centres = (side[:, ~varies] for side in (space.real, space.released[first]))
        values, made = space.real.astype(np.float64), space.released.astype(np.float64)
        for side, table in ((values, real), (made, release)):
            side[:, : len(numbers)][np.isnan(table.values[:, numbers]) & ~varies[: len(numbers)]] = np.nan
        known = axes[varies | (axes < len(numbers))][:_MOST_EQUATIONS]
        gaps = [np.diff(np.unique(values[:, axis])) for axis in known]
        return cls(
            sizes=sizes,
            points=points,
            centres=centres,
            nearest=_nearest(centres, points, 1)[0][:, 0],
            values=values[:, known],
            means=np.column_stack([np.bincount(group, made[:, axis]) / sizes for axis in known]),
            steps=np.array([np.fmin.reduce(gap, initial=1) for gap in gaps]) * ~varies[known],
        )

    def log_odds(self) -> Iterator[Floats]:
        """Of each real row being in some group, under several guesses at how the groups were formed."""
        usual = round(np.median(self.sizes) * max(len(self.points) / self.sizes.sum(), 1))
        count = min(_REACH * usual + 10, len(self.points))
        # A small group has the rows that are nearest to it.
        costs, near = _nearest(self.points, self.centres, count)
        prior = -10 * (costs - costs[:, :usual][:, -1:]) / (np.ptp(costs, axis=1, keepdims=True) + 1e-6)
        yield from self._solved(near, prior, usual)
        # A row is in one of the groups that are nearest to it, however far those are.
        lifted = np.column_stack([self.points, np.sqrt(self.nearest.max() - self.nearest)])
        costs, near = _nearest(lifted, np.pad(self.centres, ((0, 0), (0, 1))), count)
        prior = np.maximum(-3 * (costs - self.nearest.max()) / (np.median(self.nearest) + 1e-6), -30)
        yield from self._solved(near, prior - np.log(self._totals(near, np.exp(prior))[near]), usual)

    def _solved(self, near: Ints, prior: Floats, usual: int) -> Iterator[Floats]:
        """The odds nearest to the prior that give each group its size and means, by Newton's method on the dual.

        `near` is groups x real rows that may be in them, and `prior` has the log odds that each is.
        """
        gaps = np.nan_to_num(self.values[near] - self.means[:, None])
        spread = np.sqrt(np.square(gaps[:, : usual + 2]).mean(axis=1) + 0.01)
        terms = np.concatenate([np.ones((*near.shape, 1)), gaps / spread[:, None]], axis=2)
        wanted, rounding = np.zeros((2, len(near), terms.shape[2]))
        wanted[:, 0], rounding[:, 1:] = self.sizes, np.square(self.sizes[:, None] * self.steps / spread) / 6
        for slack in _SLACK:
            ridge, duals = rounding + np.where(wanted, _SLACK[0], slack), np.zeros_like(wanted)
            for _ in range(_STEPS):
                odds = np.exp(np.clip(prior + np.einsum("grt,gt->gr", terms, duals), -30, 30))
                totals = self._totals(near, odds)
                inside = odds / (1 + totals[near])
                missed = wanted - np.einsum("grt,gr->gt", terms, inside) - ridge * duals
                curvature = (terms * (inside * (1.01 - inside))[..., None]).transpose(0, 2, 1) @ terms
                step = np.linalg.solve(curvature + ridge[:, None] * np.eye(ridge.shape[1]), missed[..., None])
                duals += _DAMPING * step[..., 0] / np.maximum(np.abs(terms @ step).max(axis=1) / _LONGEST_STEP, 1)
            yield np.log(totals + 1e-3)

    def _totals(self, near: Ints, odds: Floats) -> Floats:
        return np.bincount(near.ravel(), odds.ravel(), len(self.points)).astype(np.float64)


def _grouped(real: Table, release: Table, identifying: list[int]) -> tuple[Ints, Ints] | None:
    """The first released row of each group, and each row's group. Another tool may have averaged the numbers alone."""
    numbers = [j for j in identifying if real.columns[j].numeric]
    loose = distinct(keys := row_keys(release, numbers, labels=False))
    # Numbers that most real rows have are no means, however often they repeat.
    if np.bincount(loose[1]).min() < 2 or np.isin(row_keys(real, numbers, labels=False), keys).mean() > 0.5:
        return None
    strict = distinct(row_keys(release, identifying, labels=False))
    return strict if np.bincount(strict[1]).min() > 1 else loose


def _nearest(points: Floats, asked: Floats, count: int) -> tuple[Floats, Ints]:
    """For each of `asked`, the squared distances to its nearest `points`, and their numbers."""
    from sklearn.neighbors import NearestNeighbors

    # In any other layout, scikit-learn would hold gigabytes of distances at once.
    points, asked = (np.ascontiguousarray(side, dtype=np.float64) for side in (points, asked))
    distances, near = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors(asked)
    return np.square(distances), near
