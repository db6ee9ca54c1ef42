"""Whether released rows can be told from real ones."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.boosting import Booster
from pettk_plugins.metrics.confusion import ratio
from pettk_plugins.metrics.questions import Questions
from pettk_plugins.metrics.ranking import placements
from pettk_plugins.metrics.sides import MOST_ROWS, Sides

_MOST_COLUMNS = 60
_FEWEST_ROWS = 10
_COMMON = 10
_CUTS = 254
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, kw_only=True)
class Detection(RecipientMetric):
    """The AUC of boosted trees that tell released rows from held-out real ones; 0.5 means that they cannot.

    The trees learn from half of the rows and score the other half, and then the other way round.
    """

    name = "detection"
    title = "ease of telling it from real rows"
    finding = "A program tells its rows from real ones {:.0%} of the time, and real rows from others {:.0%}"
    default = True
    better = "lower"
    limits = (0.0, 1.0)
    weak = 0.8
    effort = (0.008, 0.008)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        if min(len(samples.release), len(samples.holdout)) < _FEWEST_ROWS:
            raise Incompatible(f"it needs {_FEWEST_ROWS} released rows and {_FEWEST_ROWS} held-out rows")
        # A longer release would give the trees more to learn from, and so look worse than a short one of its kind.
        released_rows = min(len(samples.holdout), MOST_ROWS)
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS, released=released_rows, weighted=False)
        rows = np.hstack([sides.holdout.T, sides.release.T]).T
        # The questions do not depend on which rows are released, so both halves can share them.
        questions = Questions.about(rows, [True] * len(sides.columns), _CUTS, either_side=True)
        bins = questions.bins.of(rows)
        released = np.arange(len(rows)) >= len(sides.holdout)
        first = _halves(sides, np.random.default_rng(samples.seed))
        # For each held-out row, the share of released rows that look more released than it does. Its mean is the AUC.
        beaten = np.full(len(sides.holdout), np.nan)
        for half in (first, ~first):
            if released[half].any() and not released[half].all() and released[~half].any():
                scores = _scores(questions, bins.compress(half, axis=1), released[half], bins.compress(~half, axis=1))
                beaten[~half[~released]] = placements(scores, released[None, ~half])[0, ~released[~half]]
        scored = ~np.isnan(beaten)
        total, count = (part.sum() + sides.moved(part) for part in (np.where(scored, beaten, 0), scored * 1.0))
        return Judgement(np.clip(ratio(total, count), 0, 1))


def _scores(questions: Questions, bins: Ints, released: Bools, others: Ints) -> Floats:
    """How released each of `others` looks. Few rows have less to teach, so they get fewer and smaller trees."""
    rows = len(released)
    leaves = int(np.clip(rows // 64, 8, 31))
    booster = Booster(
        trees=int(np.clip(rows // 400, 10, 24)),
        leaves=leaves,
        depth=leaves,
        rate=0.5,
        penalty=1.0,
        lightest=float(np.clip(rows // 50, 2, 20)) / 8,
    )
    allowed = np.ones((1, len(questions.owners)), dtype=bool)
    return booster.log_odds(questions, bins, released[None].astype(np.float32), others, allowed)


def _halves(sides: Sides, rng: Generator) -> Bools:
    """A half for each held-out row and then each released row, so that no row is scored by trees that know it.

    A row with a twin in the other half would be recognised. That raises the AUC if both are released, and lowers it if
    one is real. So equal rows stay together, as do the rows of one person and released copies of them. A row that is
    common is a feature of its table, which the trees should learn, so its copies go their own ways.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    scored = len(sides.holdout) + len(sides.release)
    rows = np.concatenate([_hashes(side) for side in (sides.holdout, sides.release, sides.train)])
    _, examples, twins = np.unique(rows, return_index=True, return_inverse=True)
    rare = np.flatnonzero(np.bincount(twins[:scored], minlength=len(rows))[twins] <= _COMMON)
    links = [np.stack([rare, examples[twins[rare]]])]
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


def _hashes(rows: Floats) -> Ints:
    """A number for each row that only its twins share, but for a rare chance that merely keeps two rows together."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    # Adding 0 folds -0 into 0, and `fmin` turns NaN, which has many bit patterns, into infinity.
    for bits in np.fmin(rows.T + 0, np.inf).view(np.uint64):
        hashes = (hashes ^ bits) * _MIXER
        hashes ^= hashes >> 32
    return hashes
