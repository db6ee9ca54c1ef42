"""One fit, made ready for a trainer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pettk.api import Differentiable, Encoder, Floats, GradientRule, Incompatible, Ints, Predictor, Table, TargetScale
from pettk_kernels.grid import rounded
from pettk_plugins.networks.draws import Draws
from pettk_plugins.networks.prediction import Classifier, Regressor

_GRID = 2.0**-12


@dataclass(frozen=True, eq=False)
class Run:
    model: Differentiable
    rule: GradientRule | None
    table: Table
    encoder: Encoder
    target: TargetScale | None
    """None for a classifier."""
    batch: int
    steps: int
    draws: Draws
    owned: Ints | None
    """Where batches are drawn by person: each one's number of rows, which lie together in `table`."""

    @classmethod
    def of(cls, model: Differentiable, rule: GradientRule | None, table: Table, rng: Generator) -> "Run":
        if not len(table):
            raise Incompatible(f"{model.name} has no row to learn from")
        private, owned = rule is not None and rule.clip is not None, None
        if private and rule and rule.rows_per_person and table.people is not None:
            kept = table.at_most(rule.rows_per_person, rng)
            table = table.take(kept[np.argsort(table.people[kept], kind="stable")])
            owned = np.unique(table.persons, return_counts=True)[1]
        encoder = Encoder.from_domain(table.features.columns) if private else Encoder.fit(table, rng)
        target = None
        if table.task == "regression":
            target = TargetScale.from_domain(table) if private else TargetScale.fit(table, rng)
        units = len(table) if owned is None else len(owned)
        batch, steps = model.schedule(units)
        return cls(model, rule, table, encoder, target, batch, steps, Draws(units, batch, rng, secret=private), owned)

    @property
    def clip(self) -> float | None:
        return self.rule.clip if self.rule else None

    @property
    def l2(self) -> float:
        """With no penalty, a regression fits the noise in its target, and so weak a baseline would flatter a PET."""
        chosen: float | None = self.model.l2
        if chosen is not None:
            return chosen
        return 2 / len(self.table if self.owned is None else self.owned) if self.target else 0.0

    @property
    def truth(self) -> NDArray[Any]:
        """What the loss compares the outputs with: labels, or the scaled target."""
        return self.target.transform(self.table).astype(np.float32) if self.target else self.table.labels

    def batches(self, steps: int) -> Ints:
        if self.clip is None:
            return self.draws.shuffled(steps)
        chosen = self.draws.poisson(steps)
        return chosen if self.owned is None else self.draws.one_row_each(chosen, self.owned)

    def kept(self, parameter: Floats) -> Floats:
        """What a predictor holds of a parameter: under DP, a public grid's nearest points, with no last bits."""
        return parameter.copy() if self.clip is None else rounded(parameter, _GRID)

    def predictor(self, outputs: Callable[[Floats], Floats]) -> Predictor:
        """The trained network with this run's encoding."""
        if self.target:
            return Regressor(self.encoder, outputs, self.target)
        return Classifier(self.encoder, outputs, len(self.table.classes))
