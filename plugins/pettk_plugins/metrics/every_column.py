"""How well a recipient can predict each column from the others."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.boosting import Questions, boost
from pettk_plugins.metrics.ranking import placements
from pettk_plugins.metrics.sides import Sides, halved

_MOST_COLUMNS = 100
_MOST_TARGETS = 24
_LITTLE_SKILL = 0.8
"""Trees that learn from noise can be 0.1 above chance on a column by luck. Beside a sum under this, it shows."""
_KEPT_ROUNDS = 16
_real_skills: dict[bytes, Floats] = {}
"""What the real rows score in recent rounds, by a digest of the problem. It is the same for every release."""


@dataclass(frozen=True, kw_only=True)
class EveryColumn(RecipientMetric):
    """How well each column is predicted from the others, as a share of what the real rows give.

    Boosted trees learn from the release whether a number is above its median, and whether a category is the commonest.
    Their mean AUC above chance on held-out rows is divided by that of the same trees learnt from the real rows. Columns
    that even the real rows do not predict are left out. Of a wide table, 24 columns are predicted from 100.
    """

    name = "every-column"
    default = True
    headline = True
    chance = 0.0
    weak = 0.9

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS)
        problem = _Problem.of(sides, samples.seed)
        real = problem.skills(sides.train, problem.truth(list(sides.train.T[problem.targets, None])), real=True)
        counted = _predictable(real[:, 0], problem.test_truth)
        made = problem.skills(sides.release, problem.truth([sides.possible(j) for j in problem.targets]), real=False)
        real, made, targets = real[counted], made[counted], problem.targets[counted]
        share = made[:, 0].sum() / real[:, 0].sum()
        # The ratio to first order, since a resample's denominator can come near 0.
        values = share + (sides.weights - 1) @ (made - share * real)[:, 1:].sum(axis=0) / real[:, 0].sum()
        lost = real[:, 0] - made[:, 0]
        worst = [j for j in np.argsort(-lost) if lost[j] > max(0.2 * real[j, 0], 0.02)][:5]
        remarks = [f"{sides.columns[targets[j]].name!r} is predicted worse" for j in worst]
        if 2 * counted.sum() < len(counted):
            remarks.append("most columns are left out, since even the real rows do not predict them")
        if real[:, 0].sum() < _LITTLE_SKILL:
            remarks.append("the real columns are barely related, so the figure for one release is partly luck")
        return Judgement(values, tuple(remarks))


@dataclass(frozen=True, eq=False)
class _Problem:
    """The columns to predict and the held-out rows to predict them in."""

    sides: Sides
    targets: Ints
    questions: Questions
    test: Bools
    test_truth: Floats

    @classmethod
    def of(cls, sides: Sides, seed: int) -> "_Problem":
        truth = np.stack([halved(sides.train[:, j], c, sides.holdout[:, j]) for j, c in enumerate(sides.columns)])
        varying = np.flatnonzero((truth == 0).any(axis=1) & (truth == 1).any(axis=1))
        if len(varying) < 2:
            raise Incompatible("fewer than two columns vary in the held-out rows")
        targets = np.append(
            np.sort(np.random.default_rng(seed).permutation(varying[:-1])[: _MOST_TARGETS - 1]), varying[-1]
        )
        questions = Questions.about(sides.train, sides.columns)
        return cls(sides, targets, questions, questions.answers(sides.holdout), truth[targets])

    def truth(self, versions: list[Floats]) -> Floats:
        """For each target and row, the share of the cell's possible values that lie in the upper half."""
        shares = []
        for j, cells in zip(self.targets, versions, strict=True):
            halves = halved(self.sides.train[:, j], self.sides.columns[j], cells)
            known = np.isfinite(halves).sum(axis=0)
            shares.append(np.nansum(halves, axis=0) / np.where(known > 0, known, np.nan))
        return np.stack(shares)

    def skills(self, rows: Floats, truth: Floats, *, real: bool) -> Floats:
        """For each target, trees learn from these rows: their AUC above chance, and then each test row's influence."""
        # In one order, so that the real rows score exactly 1 however they are shuffled.
        order = np.lexsort(rows.T)
        train, truth = self.questions.answers(rows.T.take(order, axis=1).T), truth[:, order]
        allowed = self.questions.owners != self.targets[:, None]
        digest = hashlib.sha256(repr((train.shape, self.test.shape)).encode())
        for part in (*map(np.packbits, (train, self.test, allowed)), truth, self.test_truth):
            digest.update(part.tobytes())
        if (skills := _real_skills.get(digest.digest())) is not None:
            return skills
        scores = boost(train, truth, self.test, allowed)
        skills = np.stack([_skill(*case) for case in zip(scores, self.test_truth, strict=True)])
        if real:
            if len(_real_skills) >= _KEPT_ROUNDS:
                _real_skills.clear()
            _real_skills[digest.digest()] = skills
        return skills


def _skill(scores: Floats, truth: Floats) -> Floats:
    """The AUC less 0.5, and then how far a second copy of each row would move it (DeLong et al. 1988)."""
    yes, no = truth == 1, truth == 0
    wins, losses = placements(scores[yes], scores[no]), placements(scores[no], scores[yes])
    influence = np.zeros(len(truth))
    influence[yes], influence[no] = (wins - wins.mean()) / len(wins), (losses.mean() - losses) / len(losses)
    return np.append(wins.mean() - 0.5, influence)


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
