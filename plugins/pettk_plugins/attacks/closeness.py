"""Attacks that look for a real row in the release: one equal to it, or one near it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Scores, given
from pettk_plugins.attacks.geometry import Space, shown_columns, take_in_place
from pettk_plugins.attacks.matching import Boxes, blanked_alike, distinct, distinct_released, row_keys
from pettk_plugins.attacks.overlapping_boxes import shared_out
from pettk_plugins.attacks.searching import Index, measured
from pettk_plugins.attacks.tight_boxes import sharpened

_BLURRED = 0.01
"""The gap of a near copy that fits one real row only, and has at most a quarter of its cells generalised."""
_OVERLAP = 1.1
"""Released rows overlap if a real row that fits any fits this many distinct ones on average."""


@dataclass(frozen=True, kw_only=True)
class ExactMatch(Attack):
    """Finds real rows that equal a released row, or lie within its intervals and sets.

    A row scores the number of released rows that fit it over the number of real rows that fit those. Where intervals
    and sets are drawn tightly round their members, it also works out which rows must have set their ends. Where a
    real row fits several released ones, as after cells were blanked, it allows that a member is in only one.
    """

    name = "exact-match"
    tasks = ANY_TASK
    effort = (0.002, 0.004)
    needs = frozenset({"release"})
    default = True

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = shown_columns(release)
        boxes = Boxes.of(blanked_alike(real, release), release, columns, labels=True)
        sizes, candidates = np.bincount(boxes.of_released), boxes.candidates()
        shares = sizes / np.maximum(candidates, 1)
        alone = (candidates == 1) & (boxes.exact_share >= 0.75)
        values, gaps, exact = np.zeros(len(real)), np.full(len(real), np.inf), np.zeros(len(real), dtype=bool)
        box_of = np.full(len(real), -1)
        for box, row in boxes.pairs():
            np.add.at(values, row, shares[box])
            box_of[row] = box
            gaps[row[alone[box]]] = _BLURRED
            exact[row[boxes.exact_share[box] == 1]] = True
        gaps[exact] = 0
        if candidates.sum() > _OVERLAP * np.count_nonzero(box_of >= 0):
            return Scores(shared_out(boxes, sizes, candidates, len(columns)), gaps=gaps)
        return Scores(sharpened(values, boxes, box_of), gaps=gaps)


@dataclass(frozen=True, kw_only=True)
class NearestRecord(Attack):
    """Scores a row by its distance to the closest released row (Chen et al. 2020).

    The distance is set against how far other real rows lie from that released row, since in a crowded region any row
    is near one. It also finds near copies.
    """

    name = "nearest-record"
    tasks = ANY_TASK
    effort = (0.002, 0.022)
    needs = frozenset({"release"})
    strong = True
    default = True

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        columns = shown_columns(release)
        shown, group_of = distinct_released(release, columns)
        space = Space.of(real, release.take(shown) if release.generalized else release, columns, rng, labels=True)
        first, copy_of = distinct(row_keys(real, columns, labels=True))
        index = Index.of(take_in_place(space.real, first), rng)
        released, candidates, copy_of = space.released, index.points, np.argsort(index.rows)[copy_of]
        found, distances = measured(released, candidates, index.nearest(released, 6))
        # A row that is not among any released row's nearest gets the lowest score.
        ratios, gaps = np.ones(len(first)), np.full(len(first), np.inf)
        if found.shape[1] > 1:
            others = np.maximum(distances[:, 1:].mean(axis=1, keepdims=True), 1e-12)
            np.minimum.at(ratios, found.ravel(), (distances / (distances + others)).ravel())
            # Far out, a released row can be much nearer to one real row than to the rest without resembling it.
            spacing = np.minimum(others[:, 0], 2 * np.median(others[group_of]))
            # A jitter is small in every column, while a chance match tends to differ in one alone.
            differences = candidates[found[:, 0]]
            differences -= released
            widest = np.abs(differences, out=differences).max(axis=1)
            gap = np.maximum(widest, distances[:, 0] / 2) / spacing
            np.minimum.at(gaps, found[:, 0], np.maximum(gap, 1e-9))
        return Scores(-ratios[copy_of], gaps=gaps[copy_of])
