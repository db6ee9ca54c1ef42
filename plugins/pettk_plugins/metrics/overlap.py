"""Whether a regression on the release reaches the conclusions that it reaches on real rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.regressions import Fit, Term, independent, regress, terms_of
from pettk_plugins.metrics.sides import MOST_ROWS, Halves, Sides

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
    title = "agreement of regression results"
    finding = "A regression's intervals overlap the real ones by {:.0%}, where a second real sample's overlap by {:.0%}"
    default = True
    limits = (0.0, 1.0)
    weak = 0.6
    effort = (0.004, 0.005)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        # An interval's width follows the number of rows. So both real sides get the same number, and the release is
        # thinned as the training rows are.
        rows = min(len(samples.train), len(samples.holdout), MOST_ROWS)
        released = min(math.ceil(len(samples.release) * rows / len(samples.train)), 4 * MOST_ROWS)
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS, real_rows=rows, released=released)
        terms, regressions = sides.once(_of_target if samples.train.target else _of_some_columns)
        # An interval or a set is its expected value here, which unlike a draw does not pull a slope towards 0.
        possible = {j: sides.possible(j) for j in {term.column for term in terms}}
        design = np.empty((len(terms), len(sides.release)))
        for row, term in zip(design, terms, strict=True):
            versions = term.values(possible[term.column])
            row[:] = versions[0] if len(versions) == 1 else versions.mean(axis=0)
        found = [one for real in regressions for one in real.compare(sides, terms, design)]
        if not found:
            raise Incompatible("the real rows are too few, or too alike, to estimate any coefficient")
        found.sort(key=lambda one: one[0][0])
        return Judgement(np.mean([overlap for overlap, _ in found], axis=0), tuple(filter(None, (r for _, r in found))))


@dataclass(frozen=True, eq=False)
class _Regression:
    """The regression of one column in the training rows and in the held-out rows."""

    response: int
    halves: Halves | None
    """What a category is turned into. A number stays as it is."""
    kept: Ints
    """The terms that it uses."""
    train: Fit
    holdout: Fit
    centres: Floats
    """Resamples x terms: the estimates from the held-out rows."""

    @classmethod
    def of(cls, sides: Sides, j: int, kept: Ints, designs: Sequence[Floats]) -> "_Regression":
        column = sides.columns[j]
        halves = None if column.numeric else Halves.of(sides.train[:, j], column)
        responses = [halves(side[:, j]) if halves else side[:, j] for side in (sides.train, sides.holdout)]
        known = [~np.isnan(response) for response in responses]
        for design, rows in zip(designs, known, strict=True):
            kept = kept[independent(design[kept].compress(rows, axis=1))]
        kept = kept[: max(min(known[0].sum(), known[1].sum()) // _ROWS_A_TERM, 1)]
        train = regress(designs[0][kept], responses[0], logistic=bool(halves))
        influence = np.zeros((len(sides.holdout), len(kept)))
        holdout = regress(designs[1][kept], responses[1], logistic=bool(halves), influence=influence)
        return cls(j, halves, kept, train, holdout, holdout.estimates + (sides.weights - 1) @ influence)

    def compare(self, sides: Sides, terms: list[Term], design: Floats) -> list[tuple[Floats, str]]:
        """For each coefficient: its overlap in each resample, and a remark or ""."""
        cells, name, real = sides.release[:, self.response], sides.columns[self.response].name, self.holdout
        made = regress(design[self.kept], self.halves(cells) if self.halves else cells, logistic=bool(self.halves))
        low = np.maximum(self.centres - real.reach, made.estimates - made.reach)
        high = np.minimum(self.centres + real.reach, made.estimates + made.reach)
        # A coefficient that the release cannot estimate is NaN, and overlaps nothing.
        overlaps = np.nan_to_num(np.maximum(high - low, 0) * (1 / real.reach + 1 / made.reach) / 4)
        return [
            (overlaps[:, i], change and f"the effect of {terms[self.kept[i]].label} on {name!r} {change}")
            for i, change in enumerate(_changes(self.train, real, made))
            if np.isfinite(self.train.reach[i] + real.reach[i])
        ]


def _of_target(sides: Sides) -> tuple[list[Term], list[_Regression]]:
    return _regressions(sides, terms_of(sides), [len(sides.columns) - 1])


def _of_some_columns(sides: Sides) -> tuple[list[Term], list[_Regression]]:
    terms = terms_of(sides)
    usable = sorted({term.column for term in terms})
    spaced = np.unique(np.linspace(0, len(usable) - 1, min(_RESPONSES, len(usable))).round().astype(np.int64))
    return _regressions(sides, terms, [usable[place] for place in spaced])


def _regressions(sides: Sides, terms: list[Term], responses: list[int]) -> tuple[list[Term], list[_Regression]]:
    designs = [np.array([term.values(side[:, term.column]) for term in terms]) for side in (sides.train, sides.holdout)]
    others = {j: np.flatnonzero([term.column != j for term in terms]) for j in responses}
    return terms, [_Regression.of(sides, j, kept, designs) for j, kept in others.items() if len(kept)]


def _changes(train: Fit, real: Fit, made: Fit) -> list[str]:
    """What the release concludes otherwise. Where the two real samples disagree, a change may be chance."""
    changes = []
    for first, second, released in zip(train.verdicts, real.verdicts, made.verdicts, strict=True):
        if first != second or released == first:
            changes.append("")
        else:
            changes.append("becomes significant" if not first else "changes sign" if released else "loses significance")
    return changes
