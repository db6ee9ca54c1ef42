"""Whether released rows can be told from real ones."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.confusion import ratio
from pettk_plugins.metrics.ranking import placements
from pettk_plugins.metrics.sides import MOST_ROWS, Sides

_MOST_COLUMNS = 60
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
    requires = ("sklearn.ensemble",)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        if min(len(samples.release), len(samples.holdout)) < _FEWEST_ROWS:
            raise Incompatible(f"it needs {_FEWEST_ROWS} released rows and {_FEWEST_ROWS} held-out rows")
        # A longer release would give the trees more to learn from, and so look worse than a short one of its kind.
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS, released=min(len(samples.holdout), MOST_ROWS))
        rows = np.vstack([sides.holdout, sides.release])
        released = np.arange(len(rows)) >= len(sides.holdout)
        first = _halves(sides, np.random.default_rng(samples.seed))
        # For each held-out row, the share of released rows that look more released than it does. Its mean is the AUC.
        beaten = np.full(len(sides.holdout), np.nan)
        for half in (first, ~first):
            if released[half].any() and not released[half].all() and released[~half].any():
                scores = _scores(rows[half], released[half], rows[~half])
                beaten[~half[~released]] = 1 - placements(scores[~released[~half]], scores[released[~half]])
        weights = sides.weights[:, ~np.isnan(beaten)].astype(np.float64)
        return Judgement(ratio(weights @ beaten[~np.isnan(beaten)], weights.sum(axis=1)))


def _scores(rows: Floats, released: Bools, others: Floats) -> Floats:
    """How released each of `others` looks. Few rows have less to teach, so they get fewer and smaller trees."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    trees = HistGradientBoostingClassifier(
        learning_rate=0.5,
        max_iter=int(np.clip(len(rows) // 400, 10, 24)),
        max_leaf_nodes=int(np.clip(len(rows) // 64, 8, 31)),
        min_samples_leaf=int(np.clip(len(rows) // 50, 2, 20)),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )
    # scikit-learn cannot bin a column that has no value.
    rows = np.where(np.isnan(rows).all(axis=0), 0, rows)
    return np.asarray(trees.fit(rows, released).decision_function(others))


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
