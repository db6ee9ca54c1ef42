"""Whether released rows can be told from real ones."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.boosting import Questions, boost
from pettk_plugins.metrics.confusion import ratio
from pettk_plugins.metrics.sides import MOST_ROWS, Sides

_MOST_COLUMNS = 100
_FEWEST_ROWS = 10
_COMMON = 10


@dataclass(frozen=True, kw_only=True)
class Detection(RecipientMetric):
    """The AUC of boosted trees that tell released rows from held-out real ones; 0.5 means that they cannot.

    The trees learn from half of the rows and score the other half, and then the other way round.
    """

    name = "detection"
    default = True
    better = "lower"
    limits = (0.0, 1.0)
    weak = 0.8

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        if min(len(samples.release), len(samples.holdout)) < _FEWEST_ROWS:
            raise Incompatible(f"it needs {_FEWEST_ROWS} released rows and {_FEWEST_ROWS} held-out rows")
        # A longer release would give the trees more to learn from, and so look worse than a short one of its kind.
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS, released=min(len(samples.holdout), MOST_ROWS))
        rows = np.vstack([sides.holdout, sides.release])
        released = np.arange(len(rows)) >= len(sides.holdout)
        questions = Questions.about(rows, sides.columns, budget=300)
        answers, first = questions.answers(rows), _halves(sides, np.random.default_rng(samples.seed))
        allowed = np.ones((1, len(answers)), dtype=bool)
        beaten, gains = np.full(len(sides.holdout), np.nan), np.zeros(len(sides.columns))
        for half in (first, ~first):
            if released[half].any() and not half.all() and released[~half].any():
                truth = released[None, half].astype(np.float64)
                (scores,), (gain,) = boost(
                    answers[:, half], truth, answers[:, ~half], allowed, trees=16, depth=4, rate=0.5
                )
                beaten[~half[~released]] = _share_above(scores[released[~half]], scores[~released[~half]])
                gains += np.bincount(questions.owners, gain, len(gains))
        weights = sides.weights[:, ~np.isnan(beaten)].astype(np.float64)
        values = ratio(weights @ beaten[~np.isnan(beaten)], weights.sum(axis=1))
        telling = [j for j in np.argsort(-gains)[:3] if values[0] > 0.65 and gains[j] > 0.15 * gains.sum()]
        return Judgement(values, tuple(f"{sides.columns[j].name!r} gives released rows away" for j in telling))


def _share_above(released: Floats, real: Floats) -> Floats:
    """For each real score, the share of released scores above it, with ties counted as half. Its mean is the AUC."""
    ordered = np.sort(released)
    return 1 - (np.searchsorted(ordered, real, "left") + np.searchsorted(ordered, real, "right")) / (2 * len(ordered))


def _halves(sides: Sides, rng: Generator) -> Bools:
    """A half for each held-out row and then each released row, so that no row is scored by trees that know it.

    A row with a twin in the other half would be recognised. That raises the AUC if both are released, and lowers it if
    one is real. So equal rows stay together, as do the rows of one person and released copies of them. A row that is
    common is a feature of its table, which the trees should learn, so its copies go their own ways.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    scored = len(sides.holdout) + len(sides.release)
    rows = np.vstack([sides.holdout, sides.release, sides.train])
    # Adding 0 folds -0 into 0, and infinity gives every NaN one bit pattern.
    rows = np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows + 0))
    twins = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), return_inverse=True)[1]
    rare = np.flatnonzero(np.bincount(twins[:scored], minlength=len(rows))[twins] <= _COMMON)
    links = [np.stack([rare, np.unique(twins, return_index=True)[1][twins[rare]]])]
    for start, persons in ((0, sides.holdout_persons), (scored, sides.train_persons)):
        _, firsts, numbers = np.unique(persons, return_index=True, return_inverse=True)
        links.append(start + np.stack([np.arange(len(persons)), firsts[numbers]]))
    ends = np.hstack(links)
    count, groups = connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(rows),) * 2))
    if np.bincount(groups[:scored]).max() > scored / 4:
        # People who share rows have chained most of the table together, and it cannot be halved by person.
        count, groups = len(rows), np.arange(len(rows))
        groups[rare] = links[0][1]
    return (rng.permutation(count) % 2 == 0)[groups[:scored]]
