"""Attacks on a whole person. Each gives all of a person's rows one score, which `combined` joins with the others'."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Bools, Evidence, Floats, Ints, Scores, Table, given, standardized
from pettk_kernels.histories import Level, person_of
from pettk_plugins.histories.summaries import BINS, as_numbers, binned, paired, ranked, summary
from pettk_plugins.histories.tracing import traced

_AXES = 12
_NEIGHBOURS = 4
_MOST_COLUMNS = 40
_TINY = 1e-3


@dataclass(frozen=True, kw_only=True)
class _OnPeople(Attack):
    tasks = ANY_TASK
    needs = frozenset({"release", "references"})
    requires = ("scipy",)
    default = True
    reads_links = True

    def suits(self, table: Table) -> bool:
        return table.has_histories


@dataclass(frozen=True, kw_only=True)
class PersonSummary(_OnPeople):
    """Looks for a released person whose lengths, means and ends are nearer to the candidate's than others' are."""

    name = "person-summary"
    effort = (0.01, 0.03)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = paired(evidence.rows, given(evidence.release), True)
        figures = summary(real, real, ends=True), summary(release, real, ends=True)
        own, released = (
            np.column_stack([ranked(cells, known) for cells, known in zip(side.T, figures[0].T, strict=True)])
            for side in figures
        )
        distances, around = nearest(own, released)[0], nearest(own, own)[0][:, 1]
        closest = np.log(distances[:, 0] + _TINY)
        signals = np.column_stack([-closest, np.log(around + _TINY) - closest, _standing_out(distances)])
        lengths = np.bincount(np.concatenate([level.owners for level in real])) * 1.0
        signals = np.column_stack([signals, signals[:, 1] * ranked(lengths, lengths) ** 4])
        # Someone who has a twin among the candidates cannot be said to have been copied.
        gaps = np.where(around > 0, distances[:, 0] / np.maximum(around, 1e-12), np.inf)
        people = person_of(evidence.rows)
        return Scores(standardized(signals).mean(axis=1)[people], gaps=gaps[people], signals=signals[people])


@dataclass(frozen=True, kw_only=True)
class PersonMoments(_OnPeople):
    """Asks whether the release's averages over people lean towards the candidate (after Dwork et al. 2015).

    The averages are of a person's cells, of their products within a row, and of their steps from one row to the next.
    """

    name = "person-moments"
    effort = (0.01, 0.03)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        signals = np.column_stack(traced(*paired(evidence.rows, given(evidence.release), True)))
        rows = person_of(evidence.rows)
        return Scores(standardized(signals).mean(axis=1)[rows], signals=signals[rows])


@dataclass(frozen=True, kw_only=True)
class PersonRuns(_OnPeople):
    """Looks for the candidate's rows, transitions and runs of three rows in the release, and in one released person.

    It also counts how common the candidate's transitions are in the release, and looks for their rare values.
    """

    name = "person-runs"
    effort = (0.02, 0.08)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = paired(evidence.rows, given(evidence.release), True)
        people = len(real[0])
        signals = np.zeros((people, 7))
        for own, other in zip(real[1:], release[1:], strict=True):
            if not (len(own) and len(other) and own.table.columns):
                continue
            points = _points(own, own), _points(other, own)
            for length in (1, 2, 3):
                runs, owners = _runs(own, points[0], length)
                released, theirs = _runs(other, points[1], length)
                if len(runs) and len(released):
                    distances, places = nearest(runs, released)
                    signals[:, length - 1] += _summed(owners, _standing_out(distances), people)
                    signals[:, 3] += _summed(owners, -np.log(distances[:, 0] + _TINY), people)
                    signals[:, 4] += _in_one_person(owners, theirs[places], people)
            signals[:, 5] += _transitions(own, other, people)
            signals[:, 6] += _rare_values(own, other, people)
        rows = person_of(evidence.rows)
        return Scores(standardized(signals).mean(axis=1)[rows], signals=signals[rows])


def nearest(points: Floats, among: Floats) -> tuple[Floats, Ints]:
    """The distances to the few nearest of `among`, rising, and the place of the first.

    The search is approximate and on the main axes. It finds a near copy, which is far closer than anything else.
    """
    from scipy.spatial import KDTree

    _, first, counts = np.unique(among @ _mixer(among), return_index=True, return_counts=True)
    among, flat = among[first], (points, among[first])
    if points.shape[1] > _AXES:
        sample = points[:: len(points) // 5000 + 1]
        axes = np.linalg.eigh(np.cov(sample, rowvar=False, ddof=0))[1][:, -_AXES:]
        flat = points @ axes, among @ axes
    places = KDTree(flat[1], balanced_tree=False).query(flat[0], _NEIGHBOURS, eps=2)[1].clip(max=len(among) - 1)
    distances = np.column_stack([np.linalg.norm(points - among[column], axis=1) for column in places.T])
    best = places[np.arange(len(points)), distances.argmin(axis=1)]
    distances.sort(axis=1)
    # Equal points were searched as one. Each of them is a neighbour.
    distances = np.where(np.arange(_NEIGHBOURS) < counts[best][:, None], distances[:, :1], distances)
    return distances, first[best]


def _mixer(points: Floats) -> Floats:
    """Weights under which different points have different sums."""
    return np.random.default_rng(0).uniform(size=(points.shape[1],))


def _standing_out(distances: Floats) -> Floats:
    return np.log((distances[:, -1] + _TINY) / (distances[:, 0] + _TINY))


def _points(level: Level, real: Level) -> Floats:
    parts = []
    for column, cells, known in list(zip(real.table.columns, level.table.values.T, real.table.values.T, strict=True))[
        :_MOST_COLUMNS
    ]:
        parts += [ranked(cells, known)] if column.numeric else [0.4 * one for one in as_numbers(column, cells, known)]
    return np.column_stack([np.zeros(len(level)), *parts][bool(parts) :])


def _runs(level: Level, points: Floats, length: int) -> tuple[Floats, Ints]:
    ends = np.flatnonzero(level.positions >= length - 1)
    return np.hstack([points[ends - back] for back in range(length)]), level.owners[ends]


def _summed(owners: Ints, values: Floats, people: int) -> Floats:
    """Each person's sum in standard errors, so that a long history can stand out further than a short one."""
    centred = (values - np.median(values)) / (values.std() + 1e-9)
    return np.bincount(owners, centred, people) / np.sqrt(np.maximum(np.bincount(owners, minlength=people), 1))


def _in_one_person(owners: Ints, matched: Ints, people: int) -> Floats:
    """How many more of a person's runs lie nearest to one released person than the first, which must lie somewhere."""
    pairs, counts = np.unique(matched * people + owners, return_counts=True)
    most = np.ones(people)
    np.maximum.at(most, pairs % people, counts)
    return (most - 1) / np.sqrt(np.maximum(np.bincount(owners, minlength=people), 1))


def _transitions(own: Level, other: Level, people: int) -> Floats:
    """The log ratio of the release's share of each of a person's transitions to the candidates' share."""
    total, size = np.zeros(people), (BINS + 1) ** 2
    if not (len(own.later) and len(other.later)):
        return total
    for j in np.flatnonzero(~own.constant):
        cells = []
        for level in (own, other):
            codes = binned(own.table.columns[j], level.table.values[:, j], own.table.values[:, j])
            cells.append(codes[level.later - 1] * (BINS + 1) + codes[level.later])
        expected = np.bincount(cells[0], minlength=size) * len(cells[1]) / len(cells[0])
        ratios = np.log((np.bincount(cells[1], minlength=size) + 1) / (expected + 1))
        total += np.bincount(own.owners[own.later], ratios[cells[0]], people)
    return total / np.sqrt(np.maximum(np.bincount(own.owners, minlength=people), 1))


def _rare_values(own: Level, other: Level, people: int) -> Floats:
    """For the values that one or two candidates hold, how many more are in the release than is usual."""
    total = np.zeros(people)
    for cells, released in zip(own.table.values.T, other.table.values.T, strict=True):
        distinct, codes = np.unique(cells, return_inverse=True)
        pairs = np.unique(codes * people + own.owners)
        rare: Bools = (np.bincount(pairs // people) <= 2)[pairs // people]
        if rare.any():
            found = np.isin(distinct, released)[pairs[rare] // people]
            total += np.bincount(pairs[rare] % people, found - found.mean(), people)
    return total
