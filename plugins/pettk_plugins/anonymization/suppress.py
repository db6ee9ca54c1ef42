"""Local suppression: k-anonymity by blanking single cells."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Column, Floats, Intervals, Ints, Release, Sets, Table
from pettk_plugins.anonymization.base import Anonymizer
from pettk_plugins.anonymization.criteria import Criteria, numbered

_WORK = 4e7
"""The most rows, summed over all choices of columns to blank, that the search from the exact rows may sort."""
_MOST_CHOICES = 2000


@dataclass(frozen=True, kw_only=True)
class Suppress(Anonymizer):
    """k-anonymity by blanking as few quasi-identifier cells as it can.

    Local suppression (Samarati 2001). A blanked cell is `*`, and every other cell is exact. Each row is then identical
    to k - 1 others, blanks included, so a blank never counts as a match for any value. Finding the fewest is NP-hard
    (Meyerson and Williams 2004), so the search is greedy. No row is left out.
    """

    name = "anonymize:suppress"
    title = "blanking values until rows look alike"
    effort = (0.02, 0.04)

    def release(self, train: Table, rng: Generator) -> Release:
        made = super().release(train, rng)
        blanked = [~cells.exact for cells in made.table.generalized.values()]
        counts = {"cells-suppressed": float(np.sum(blanked)), "rows-untouched": len(train) - np.any(blanked, 0).sum()}
        return replace(made, details={**made.details, **{name: float(count) for name, count in counts.items()}})

    def _anonymize(self, train: Table, criteria: Criteria) -> tuple[Ints, dict[str, Intervals | Sets], int]:
        positions = [train.index(name) for name in train.identifying]
        codes = np.array([np.unique(train.values[:, j], return_inverse=True)[1] for j in positions])
        groups = _grouped(codes, criteria)
        cells = {
            train.columns[j].name: starred(train.columns[j], train.values[:, j], blank)
            for j, blank in zip(positions, _varies(codes, groups)[:, groups], strict=True)
            if blank.any()
        }
        return np.arange(len(train)), cells, int(groups.max()) + 1


def starred(column: Column, values: Floats, blank: Bools) -> Intervals | Sets:
    """The exact cells, with `*` where `blank`."""
    missing = np.isnan(values) | blank
    if column.numeric:
        return Intervals(np.where(blank, -np.inf, values), np.where(blank, np.inf, values), missing)
    return Sets((values[:, None] == np.arange(len(column.categories))) | blank[:, None], missing)


def _grouped(codes: Ints, criteria: Criteria) -> Ints:
    """Each row's group. A group is blanked in the columns where its rows differ."""
    groups = _by_fewest_blanks(codes, criteria)
    left = np.flatnonzero(groups < 0)
    # The rows that found no group may be too few for one. The last groups have the most blanks, and so lose least.
    while len(left) and not _meets(criteria, left, np.zeros(len(left), dtype=np.int64)).all():
        groups[groups == groups.max()] = -1
        left = np.flatnonzero(groups < 0)
    if len(left):
        groups[left] = groups.max() + 1 + _by_revealing(codes[:, left], left, criteria)
    return groups


def _by_fewest_blanks(codes: Ints, criteria: Criteria) -> Ints:
    """Groups that need no blank, then one, then two, for as long as that is affordable. Other rows get -1."""
    width, groups = len(codes), np.full(codes.shape[1], -1)
    left, count, work = np.arange(codes.shape[1]), 0, 0.0
    for blanks in range(width):
        choices = math.comb(width, blanks)
        if blanks and (choices > _MOST_CHOICES or (work := work + choices * len(left)) > _WORK):
            break
        for shown in itertools.combinations(range(width), width - blanks):
            if len(left) < criteria.k:
                return groups
            cells = _combined(codes[list(shown)][:, left])
            passed = _meets(criteria, left, cells)
            groups[left[passed[cells]]] = count + (np.cumsum(passed) - 1)[cells[passed[cells]]]
            left, count = left[~passed[cells]], count + int(passed.sum())
    return groups


def _by_revealing(codes: Ints, rows: Ints, criteria: Criteria) -> Ints:
    """From one group of blanks: each group is split on the column that then shows most cells, until none can be."""
    groups: Ints = np.zeros(len(rows), dtype=np.int64)
    while True:
        best, parts = np.zeros(groups.max() + 1), np.zeros_like(groups)
        sizes = np.bincount(groups)
        for line, varies in zip(codes, _varies(codes, groups) & (sizes >= 2 * criteria.k), strict=True):
            if len(at := np.flatnonzero(varies[groups])):
                split, gain = _split(line[at], groups[at], len(best), rows[at], criteria)
                better = (gain > best)[groups[at]]
                parts[at[better]], best = split[better], np.maximum(gain, best)
        if not best.any():
            return groups
        groups = _combined(np.array([groups, parts]))


def _split(values: Ints, groups: Ints, count: int, rows: Ints, criteria: Criteria) -> tuple[Ints, Floats]:
    """Each row's part of its group, where part 0 stays blank; and how much each group gains by that."""
    cells = _combined(np.array([groups, values]))
    sizes, owner = np.bincount(cells), groups[np.unique(cells, return_index=True)[1]]
    shown = _meets(criteria, rows, cells)[cells]
    # The rows that stay blank are a group too. Where they are too few, they take rows that other parts can spare.
    staying = np.bincount(groups[~shown], minlength=count)
    wanted = np.where(staying > 0, criteria.k - staying, 0)
    spare = np.flatnonzero(shown & (_places(cells) >= criteria.k))
    shown[spare[_places(groups[spare]) < wanted[groups[spare]]]] = False
    parts = _combined(np.array([groups, np.where(shown, values + 1, 0)]))
    failed = np.bincount(groups, ~_meets(criteria, rows, parts)[parts], minlength=count) > 0
    # Of columns that show as many cells, the one that cuts least leaves most room for the next.
    whole = np.bincount(owner, sizes**2.0, minlength=count) / np.maximum(np.bincount(groups, minlength=count), 1) ** 2
    gain = np.bincount(groups, shown, minlength=count)
    return np.where(shown, values + 1, 0), np.where(failed, 0, gain * (1 + whole))


def _meets(criteria: Criteria, rows: Ints, groups: Ints) -> Bools:
    sizes = np.bincount(groups)
    return criteria.populous(rows, groups, sizes) & criteria.close(rows, groups, sizes)


def _combined(codes: Ints) -> Ints:
    """One number from 0 for each distinct column of `codes`."""
    keys: Ints = np.zeros(codes.shape[1], dtype=np.int64)
    size = 1
    for line in codes:
        if size * (kinds := int(line.max()) + 1) >= 2**62:
            keys, size = numbered(keys, size)[0], len(keys)
        keys, size = keys * kinds + line, size * kinds
    return numbered(keys, size)[0]


def _places(groups: Ints) -> Ints:
    """How many earlier rows each row's group has."""
    order, places = np.argsort(groups, kind="stable"), np.empty_like(groups)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _varies(codes: Ints, groups: Ints) -> Bools:
    """Columns x groups: whether the group's rows differ there."""
    unlike = codes != codes[:, np.unique(groups, return_index=True)[1][groups]]
    return np.array([np.bincount(groups, line) > 0 for line in unlike])
