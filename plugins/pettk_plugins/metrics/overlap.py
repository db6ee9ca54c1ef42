"""Whether a regression on the release reaches the conclusions that it reaches on real rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.regressions import Fit, Term, independent, regress, terms_of
from pettk_plugins.metrics.sides import MOST_ROWS, Sides, halved

_MOST_COLUMNS = 24
_RESPONSES = 4
_ROWS_A_TERM = 10


@dataclass(frozen=True, kw_only=True)
class IntervalOverlap(RecipientMetric):
    """How far a regression's 95% intervals on the release overlap those on held-out rows (Karr et al. 2006).

    The target is regressed on the other columns; with no target, each of four columns is. It is the mean over the
    coefficients, from 0 to 1. Two samples of real rows overlap by about 0.7, so read it beside the baseline.
    """

    name = "interval-overlap"
    default = True
    limits = (0.0, 1.0)
    weak = 0.6

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        # An interval's width follows the number of rows. So both real sides get the same number, and the release is
        # thinned as the training rows are.
        rows = min(len(samples.train), len(samples.holdout), MOST_ROWS)
        released = min(math.ceil(len(samples.release) * rows / len(samples.train)), 4 * MOST_ROWS)
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS, real_rows=rows, released=released)
        terms = terms_of(sides)
        # An interval or a set is its expected value here, which unlike a draw does not pull a slope towards 0.
        possible = {j: sides.possible(j) for j in {term.column for term in terms}}
        designs = (
            np.array([term.values(sides.train[:, term.column]) for term in terms]),
            np.array([term.values(sides.holdout[:, term.column]) for term in terms]),
            np.array([term.values(possible[term.column]).mean(axis=0) for term in terms]),
        )
        usable = sorted(possible)
        spaced = np.unique(np.linspace(0, len(usable) - 1, min(_RESPONSES, len(usable))).round().astype(np.int64))
        responses = [len(sides.columns) - 1] if samples.train.target else [usable[place] for place in spaced]
        found = [one for response in responses for one in _compare(sides, response, terms, designs)]
        if not found:
            raise Incompatible("the real rows are too few, or too alike, to estimate any coefficient")
        found.sort(key=lambda one: one[0][0])
        return Judgement(np.mean([overlap for overlap, _ in found], axis=0), tuple(filter(None, (r for _, r in found))))


def _compare(sides: Sides, j: int, terms: list[Term], designs: tuple[Floats, ...]) -> list[tuple[Floats, str]]:
    """For each coefficient in the regression of column j: its overlap in each resample, and a remark or ""."""
    column = sides.columns[j]
    responses = [side[:, j] for side in (sides.train, sides.holdout, sides.release)]
    if not column.numeric:
        responses = [halved(sides.train[:, j], column, cells) for cells in responses]
    known: list[Bools] = [~np.isnan(response) for response in responses]
    kept = np.flatnonzero([term.column != j for term in terms])
    if not len(kept):
        return []
    for design, rows in zip(designs[:2], known[:2], strict=True):
        kept = kept[independent(design[kept][:, rows])]
    kept = kept[: max(min(known[0].sum(), known[1].sum()) // _ROWS_A_TERM, 1)]
    train, real, made = (
        regress(design[kept][:, rows], response[rows], logistic=not column.numeric)
        for design, response, rows in zip(designs, responses, known, strict=True)
    )
    centres = real.estimates + (sides.weights[:, known[1]] - 1) @ real.influence
    low = np.maximum(centres - real.reach, made.estimates - made.reach)
    high = np.minimum(centres + real.reach, made.estimates + made.reach)
    # A coefficient that the release cannot estimate is NaN, and overlaps nothing.
    overlaps = np.nan_to_num(np.maximum(high - low, 0) * (1 / real.reach + 1 / made.reach) / 4)
    return [
        (overlaps[:, i], change and f"the effect of {terms[kept[i]].label} on {column.name!r} {change}")
        for i, change in enumerate(_changes(train, real, made))
        if np.isfinite(train.reach[i] + real.reach[i])
    ]


def _changes(train: Fit, real: Fit, made: Fit) -> list[str]:
    """What the release concludes otherwise. Where the two real samples disagree, a change may be chance."""
    changes = []
    for first, second, released in zip(train.verdicts, real.verdicts, made.verdicts, strict=True):
        if first != second or released == first:
            changes.append("")
        else:
            changes.append("becomes significant" if not first else "changes sign" if released else "loses significance")
    return changes
