"""How well a recipient can predict each column from the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.boosting import Booster
from pettk_plugins.metrics.confusion import defined_mean
from pettk_plugins.metrics.questions import Questions
from pettk_plugins.metrics.ranking import placements
from pettk_plugins.metrics.sides import Halves, Sides

_MOST_COLUMNS = 100
_MOST_TARGETS = 24
_LITTLE_SKILL = 0.8
"""Trees that learn from noise can be 0.1 above chance on a column by luck. Beside a sum under this, it shows."""
_QUESTIONS = 180
_ROWS_A_TREE = 2500
_BOOSTER = Booster(trees=12, leaves=16, depth=4, rate=0.3, penalty=2.0)


@dataclass(frozen=True, kw_only=True)
class EveryColumn(RecipientMetric):
    """How well each column is predicted from the others, as a share of what the real rows give.

    Boosted trees learn from the release whether a number is above its median, and whether a category is the commonest.
    Their mean AUC above chance on held-out rows is divided by that of the same trees learnt from the real rows. Columns
    that even the real rows do not predict are left out. Of a wide table, 24 columns are predicted from 100.
    """

    name = "every-column"
    title = "share of predictive power kept"
    finding = "It keeps {:.0%} of the real rows' power to predict one column from the others"
    default = True
    headline = True
    chance = 0.0
    weak = 0.9
    effort = (0.006, 0.008)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS)
        real = sides.once(_Real.of)
        problem = real.problem
        skills, moves = problem.skills(sides.release, [sides.possible(j) for j in problem.targets])
        share = skills.sum() / real.skills.sum()
        # The ratio to first order, since a resample's denominator can come near 0.
        values = share + (sides.moved(moves.sum(axis=0)) - share * real.moves) / real.skills.sum()
        lost = real.skills - skills
        worst = [j for j in np.argsort(-lost) if lost[j] > max(0.2 * real.skills[j], 0.02)][:5]
        remarks = [f"{sides.columns[problem.targets[j]].name!r} is predicted worse" for j in worst]
        if 2 * len(problem.targets) < real.tried:
            remarks.append("most columns are left out, since even the real rows do not predict them")
        if real.skills.sum() < _LITTLE_SKILL:
            remarks.append("the real columns are barely related, so the figure for one release is partly luck")
        return Judgement(values, tuple(remarks))


@dataclass(frozen=True, eq=False)
class _Problem:
    """The columns to predict and the held-out rows to predict them in."""

    targets: Ints
    halves: Sequence[Halves]
    """For every column."""
    questions: Questions
    test: Ints
    test_truth: Floats

    @classmethod
    def of(cls, sides: Sides) -> "_Problem":
        halves = [Halves.of(cells, column) for cells, column in zip(sides.train.T, sides.columns, strict=True)]
        truth = np.array([half(cells) for half, cells in zip(halves, sides.holdout.T, strict=True)], dtype=np.float32)
        varying = np.flatnonzero((truth == 0).any(axis=1) & (truth == 1).any(axis=1))
        if len(varying) < 2:
            raise Incompatible("fewer than two columns vary in the held-out rows")
        drawn = np.random.default_rng(sides.seed).permutation(varying[:-1])[: _MOST_TARGETS - 1]
        targets = np.append(np.sort(drawn), varying[-1])
        # A wide table gets fewer questions for each column.
        most = int(np.clip(_QUESTIONS // len(halves), 6, 32))
        questions = Questions.about(sides.train, [column.numeric for column in sides.columns], most)
        return cls(targets, halves, questions, questions.bins.of(sides.holdout), truth[targets])

    def skills(self, rows: Floats, versions: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Trees learn each target from these rows and from the possible values of its cells.

        It returns each target's AUC less 0.5, and targets x held-out rows of how far a second copy of the row would
        move that (DeLong et al. 1988).
        """
        train = self.questions.bins.of(rows)
        truth = np.stack([_share(self.halves[j](cells)) for j, cells in zip(self.targets, versions, strict=True)])
        turns = -(-len(rows) // _ROWS_A_TREE)
        if turns > 1:
            # In one order, so that the real rows score exactly 1 however they are shuffled.
            order = np.lexsort(rows.T)
            train, truth = train.take(order, axis=1), truth.take(order, axis=1)
        allowed = self.questions.owners != self.targets[:, None]
        shares = placements(_BOOSTER.log_odds(self.questions, train, truth, self.test, allowed, turns), self.test_truth)
        yes, no = self.test_truth == 1, self.test_truth == 0
        yes, no = yes / yes.sum(axis=1, keepdims=True), no / no.sum(axis=1, keepdims=True)
        areas = np.vecdot(shares, yes)
        return areas - 0.5, (shares - areas[:, None]) * (yes + no)


@dataclass(frozen=True, eq=False)
class _Real:
    """What trees reach that learn from the real rows."""

    problem: _Problem
    """With only the targets that they predict."""
    tried: int
    skills: Floats
    moves: Floats
    """How far each resample moves the sum of the skills."""

    @classmethod
    def of(cls, sides: Sides) -> "_Real":
        problem = _Problem.of(sides)
        skills, moves = problem.skills(sides.train, list(sides.train.T[problem.targets, None]))
        counted = _predictable(skills, problem.test_truth)
        problem = replace(problem, targets=problem.targets[counted], test_truth=problem.test_truth[counted])
        return cls(problem, len(counted), skills[counted], sides.moved(moves[counted].sum(axis=0)))


def _share(versions: Floats) -> Floats:
    """The mean of each row's versions, among those that are not NaN."""
    return versions[0] if len(versions) == 1 else defined_mean(versions.T)


def _predictable(skills: Floats, truth: Floats) -> Bools:
    """The targets that the real rows predict better than chance. With none, the ratio would be noise over noise."""
    from scipy.special import ndtri

    yes, no = (truth == 1).sum(axis=1), (truth == 0).sum(axis=1)
    z = skills / np.sqrt((yes + no + 1) / (12 * yes * no))
    # One column stands out from all that were tried, or they do so together. A related pair counts twice in the sum.
    if not (z > 2).any() or (z.max() < ndtri(1 - 0.05 / len(z)) and z.sum() < 2 * np.sqrt(2 * len(z))):
        raise Incompatible(
            "even the real rows predict no column better than chance: the columns are unrelated, or the rows too few; "
            "--rank-by three-way compares such tables"
        )
    return z > 2
