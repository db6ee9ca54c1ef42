"""Redrawing synthetic rows' labels, so that the classes overlap as the real ones do.

A generator that is told the label learns the chance differences between the real classes too, and sharpens them: its
classes are easier to tell apart than the real ones. Here its rows keep their features and are labelled afresh.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize, minimize_scalar
from scipy.special import entr, softmax
from sklearn.tree import ExtraTreeRegressor

from pettk.api import Bools, Encoder, Floats, Ints, Table
from pettk_plugins.synthesis.clear_effects import ClearEffects, clear_effects
from pettk_plugins.synthesis.label_model import LabelModel, normalized
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.quotas import assign, ranks
from pettk_plugins.synthesis.synthesizer import Sampler

_MOST_ROWS = 4000
"""The most real rows that the label model learns from, and the most made rows that are labelled at once."""
_FEWEST_OF_A_CLASS = 200
_SOFTNESS = 0.3
_RIDGE = 0.02
"""For each row. It keeps the tilt small where a class cannot reach its expected mean."""
_ROWS_A_STATISTIC = 4
_MOST_STATISTICS = 128


@dataclass(frozen=True, eq=False)
class Calibrated(Sampler):
    """Another sampler's rows under new labels, with as many of each class as they had."""

    sampler: Sampler
    encoder: Encoder
    model: LabelModel
    classes: Ints
    """Those that the model tells apart."""
    shares: Floats
    entropy: float
    """How much doubt is left about the class of a real row that the model has not seen."""
    effects: tuple[ClearEffects, ...] = ()

    @classmethod
    def fit(cls, sampler: Sampler, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        """With one class or no feature, `sampler` as it is."""
        sample = _sample(train.labels, rng)
        real = train.take(sample)
        classes, labels = np.unique(real.labels, return_inverse=True)
        if len(classes) < 2 or not (encoder := Encoder.fit(real)).width:
            return sampler
        features, sampled = encoder.transform(real).clip(-4, 4), weighting.take(sample)
        model, unseen = LabelModel.fit(features, labels, sampled, rng)
        shares = weighting.shares(train.labels, len(train.classes))[classes]
        entropy = _entropy(unseen, shares, (shares / np.bincount(labels))[labels])
        return cls(sampler, encoder, model, classes, shares, entropy, clear_effects(features, labels, sampled))

    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        made = self.sampler.draw(like, labels, rng)
        redrawn = np.empty_like(made.labels)
        for rows in np.array_split(np.arange(len(made)), -(-len(made) // _MOST_ROWS)):
            counts = np.bincount(made.labels[rows], minlength=len(like.classes))[self.classes]
            features = self.encoder.transform(made.take(rows)).clip(-4, 4)
            logits = _at_entropy(self.model.logits(features), self.shares, self.entropy)
            chances = _at_shares(logits, counts / len(rows), np.full(len(rows), 1 / len(rows)))
            for effects in self.effects:
                chances = effects.restored(features, chances)
            scores = np.log(chances + 1e-12) + _even_noise(features, logits, rng)
            redrawn[rows] = self.classes[assign(_balanced(scores, chances, features), counts)]
        return replace(made, labels=redrawn)


def _sample(labels: Ints, rng: Generator) -> Bools:
    """About `_MOST_ROWS` of a longer table's rows, sparing the rare classes."""
    counts = np.bincount(labels)
    place = ranks(labels, rng) - (np.cumsum(counts) - counts)[labels]
    return place < np.maximum(counts * _MOST_ROWS / len(labels), _FEWEST_OF_A_CLASS)[labels]


def _at_shares(logits: Floats, shares: Floats, weights: Floats) -> Floats:
    """The rows' class probabilities, shifted until the classes have these `shares` of the weighted rows."""
    odds = softmax(np.ascontiguousarray(logits.T), axis=0)
    totals = np.ones(len(logits))
    for _ in range(20):
        factors = shares / (odds @ (weights / totals) + 1e-300)
        totals = factors @ odds
    return (factors[:, None] * odds / totals).T


def _entropy(logits: Floats, shares: Floats, weights: Floats) -> float:
    """The weighted mean entropy of those probabilities."""
    return float((weights @ entr(_at_shares(logits, shares, weights))).sum())


def _at_entropy(logits: Floats, shares: Floats, wanted: float) -> Floats:
    """`logits`, scaled to leave as much doubt about a made row's class as there is about an unseen real row's.

    Made rows may lie further from the class boundary than real ones, or nearer to it.
    """
    weights = np.full(len(logits), 1 / len(logits))
    found = minimize_scalar(
        lambda scale: abs(_entropy(scale * logits, shares, weights) - wanted),
        bounds=(0.5, 3.5),
        options={"xatol": 0.01},
    )
    return found.x * logits


def _even_noise(features: Floats, logits: Floats, rng: Generator) -> Floats:
    """Gumbel noise, so that the highest score is a draw from the softmax, but spread evenly among similar rows.

    Independent noise would add a second sampling error to the one that the real rows already carry.
    """
    rows, classes = logits.shape
    tree = ExtraTreeRegressor(
        min_samples_leaf=2, max_depth=24, max_features=min(features.shape[1], 24), random_state=int(rng.integers(2**32))
    )
    place = ranks(tree.fit(features, logits).apply(features), rng)
    strides = np.append((5**0.5 - 1) / 2, rng.random(classes - 2))
    cuts = np.sort((rng.random(classes - 1) + place[:, None] * strides) % 1, axis=1)
    # The gaps between uniform cuts are exponential variables, up to a factor that the whole row shares.
    return -np.log(np.diff(cuts, prepend=np.zeros((rows, 1)), append=np.ones((rows, 1))) + 1e-12)


def _balanced(scores: Floats, chances: Floats, features: Floats) -> Floats:
    """`scores` plus the linear term under which each winning class has about the means that `chances` expect of it.

    This takes more of the luck out of the draw, and reads no real row. It is the dual of the least change, in relative
    entropy, that meets those constraints; so it is convex.
    """
    sample = features[:1000]
    graded = ((sample != sample.min(axis=0)) & (sample != sample.max(axis=0))).any(axis=0)
    cuts = np.quantile(sample[:, graded], [0.25, 0.5, 0.75], axis=0)
    statistics = np.vstack([features.T, *(features.T[graded] > cut[:, None] for cut in cuts)])
    statistics -= statistics.mean(axis=1, keepdims=True)
    statistics /= np.sqrt(np.einsum("ij,ij->i", statistics, statistics) / len(scores))[:, None] + 0.1
    # With nearly as many statistics as rows, matching them would overrule the label model.
    most = min(len(scores) // _ROWS_A_STATISTIC, _MOST_STATISTICS)
    telling = np.argsort(-np.square(statistics @ chances.astype(np.float32)).sum(axis=1))[:most]
    statistics = np.vstack([statistics[telling], np.ones(len(scores))])
    wanted, by_class = (statistics @ chances).T, np.ascontiguousarray(scores.T)
    ridge = np.append(np.full(len(telling), _RIDGE * len(scores)), 0)

    def dual(flat: Floats) -> tuple[float, Floats]:
        slopes = flat.reshape(wanted.shape)
        winners, totals = normalized((by_class + slopes @ statistics) / _SOFTNESS)
        gradient = winners @ statistics.T - wanted + ridge * slopes
        return _SOFTNESS * totals.sum() + (slopes * (ridge * slopes / 2 - wanted)).sum(), gradient.ravel()

    solved = minimize(dual, np.zeros(wanted.size), jac=True, method="L-BFGS-B", options={"maxiter": 20})
    return scores + (solved.x.reshape(wanted.shape) @ statistics).T
