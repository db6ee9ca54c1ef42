"""Membership learnt from shadow models whose members the attacker knows."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from pettk.api import Attack, Bools, Encoder, Evidence, Floats, Need, Scores, Table, given, param
from pettk_plugins.attacks.confidence import of_label, random_rows

_FEWEST = 40
"""A class with fewer shadow answers than this shares the attack model of all classes."""


@dataclass(frozen=True, kw_only=True)
class Shadow(Attack):
    """Trains a classifier to tell members by a model's answers (Shokri et al. 2017; Salem et al. 2019).

    Shadows run the whole pipeline, PET included. `shokri` trains several on auxiliary rows, and an attack model for
    each class. `single` trains one, and reads only the three highest probabilities. `transfer` does so on a made-up
    table, so it needs no real rows. The attack model is a small network.
    """

    name = "shadow"
    requires = ("sklearn",)

    variant: Literal["shokri", "single", "transfer"] = param("shokri", "whose attack to run")
    shadows: int = param(4, "for shokri: the number of shadow models", at_least=1)

    @property
    def needs(self) -> frozenset[Need]:  # type: ignore[override]
        needs: frozenset[Need] = frozenset({"predictions", "refits"})
        return needs if self.variant == "transfer" else needs | {"auxiliary"}

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        rows, by_class = evidence.rows, self.variant == "shokri"
        known = _made_up(rows, rng) if self.variant == "transfer" else given(evidence.auxiliary)
        splits: list[Bools] = []
        for index in range(self.shadows if by_class else 1):
            splits.append(
                ~splits[-1] if index % 2 else rng.permutation(known.persons.max() + 1)[known.persons] % 2 == 0
            )
        answers = [self._features(given(evidence.refits)(known.take(inside), rng)(known), known) for inside in splits]
        seen, inside, labels = np.concatenate(answers), np.concatenate(splits), np.tile(known.labels, len(splits))
        asked = self._features(given(evidence.predictions), rows)
        values = np.full(len(rows), np.nan)
        for label in np.unique(rows.labels) if by_class else ():
            if min((inside & (labels == label)).sum(), (~inside & (labels == label)).sum()) >= _FEWEST / 2:
                own = rows.labels == label
                values[own] = _learn(seen[labels == label], inside[labels == label], asked[own], rng)
        if (rest := np.isnan(values)).any():
            values[rest] = _learn(seen, inside, asked[rest], rng)
        return Scores(values, (values > 0.5).astype(np.float64))

    def _features(self, probabilities: Floats, rows: Table) -> Floats:
        highest = -np.sort(-probabilities, axis=1)[:, :3]
        if self.variant == "shokri":
            highest = np.c_[of_label(probabilities, rows.labels), highest]
        return np.c_[highest, np.log(highest + 1e-8) / 8]


def _made_up(like: Table, rng: Generator) -> Table:
    """Random rows, whose labels follow a random linear rule with noise."""
    table = random_rows(like, len(like), rng)
    points = Encoder.fit(table).transform(table)
    signal = points @ rng.normal(size=(points.shape[1], len(like.classes)))
    signal = (signal - signal.mean(axis=0)) / np.maximum(signal.std(axis=0), 1e-9)
    return replace(table, labels=(2 * signal + rng.gumbel(size=signal.shape)).argmax(axis=1))


def _learn(seen: Floats, inside: Bools, asked: Floats, rng: Generator) -> Floats:
    """The probability of membership for `asked`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    kept = rng.permutation(len(seen))[:4000]
    centre, spread = seen.mean(axis=0), np.maximum(seen.std(axis=0), 1e-6)
    network = MLPClassifier((16,), solver="lbfgs", alpha=1.0, max_iter=40, random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((seen[kept] - centre) / spread, inside[kept])
    return network.predict_proba((asked - centre) / spread)[:, 1]
