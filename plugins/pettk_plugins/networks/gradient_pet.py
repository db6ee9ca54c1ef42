"""What the PETs that change gradients share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

from numpy.random import Generator

from pettk.api import PET, PREDICTION, Differentiable, GradientRule, Incompatible, Model, Predictor, Table


@dataclass(frozen=True, kw_only=True)
class GradientPET(PET):
    effort = (0.04, 0.008)
    requires = ("torch",)
    default_model = "mlp"
    tasks = PREDICTION

    def rule(self, model: Differentiable, table: Table) -> GradientRule:
        raise NotImplementedError

    def adapt(self, model: Model) -> Model:
        if not isinstance(model, Differentiable):
            raise Incompatible(f"{self.name} changes gradients, and {model.name} has none; use a network such as mlp")
        return Adapted(pet=self, model=model)


@dataclass(frozen=True, kw_only=True)
class Adapted(Model):
    """A differentiable model under a PET's gradient rule."""

    name = "adapted-network"
    tasks = PREDICTION
    requires = ("torch",)

    pet: GradientPET
    model: Differentiable

    @property
    def portable(self) -> bool:  # type: ignore[override]
        return self.model.portable

    def fit(self, table: Table, rng: Generator) -> Predictor:
        return self.fit_many([(self, table, rng)])[0]

    def stack_key(self, table: Table) -> Hashable | None:
        # A run's rounding depends on the rest of its stack. With a stack for each setting of the PET, adding one
        # setting leaves the results of the others, and so their cache entries, exactly as they were.
        shape = self.model.stack_key(table)
        return None if shape is None else (shape, self.pet.spec)

    @classmethod
    def fit_many(cls, jobs: Sequence[tuple[Self, Table, Generator]]) -> list[Predictor]:
        from pettk_plugins.networks.training import train

        # Never the model's own `train`: a guarantee must not rest on another plugin's applying the rule.
        return train([(job.model, job.pet.rule(job.model, table), table, rng) for job, table, rng in jobs])
