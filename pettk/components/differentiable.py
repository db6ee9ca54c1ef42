"""What a model offers so that a PET can change its gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from numpy.random import Generator

from pettk.base import Floats, Model, Predictor, Shape, Table, param
from pettk.components.registry import registry

_Jobs: TypeAlias = Sequence[tuple["Differentiable", "GradientRule | None", Table, Generator]]


@dataclass(frozen=True, kw_only=True)
class GradientRule:
    """What is done to the gradient of each batch before the optimiser sees it."""

    noise: Callable[[Shape, Generator], Floats]
    """Draws the noise, steps x parameters, that is added to the batch's mean gradient."""
    clip: float | None = None
    """The largest L2 norm of one row's gradient. If set, training is that of DP-SGD (Abadi et al. 2016): a row joins
    each batch with probability batch / rows, the clipped sum is divided by that expected batch, and features are
    encoded from their domains alone, as is a regression's target."""
    rows_per_person: int | None = None
    """With `clip`, on a table that has `people`: batches are drawn, and the schedule is set, by people and not by rows.
    Each person keeps at most this many rows, and brings one of them, at random, to each batch that they join."""


@dataclass(frozen=True, kw_only=True)
class Differentiable(Model):
    """A torch module trained by Adam on the cross-entropy. Define `module`, and redeclare any setting's default.

    One that declares `tasks = PREDICTION` also serves a regression, where the loss is half the squared error.
    """

    requires = ("torch",)

    learning_rate: float = param(0.01, "Adam's step size", above=0)
    epochs: int = param(30, "passes over the training rows", at_least=1)
    batch_size: int = param(64, "rows in a step", at_least=1)
    l2: float = param(0.0, "the loss gains this times the sum of the squared weights", at_least=0)

    def module(self, inputs: int, classes: int) -> Any:
        """A new `torch.nn.Module` from rows x `inputs` to rows x `classes` logits. Two classes may share one logit.

        In a regression `classes` is 1, and the one output is the scaled target.
        torch's global generator is seeded for the call and for the training.
        """
        raise NotImplementedError

    def schedule(self, rows: int) -> tuple[int, int]:
        """The rows in a batch and the number of steps, for a table of this many rows."""
        batch = max(1, min(self.batch_size, rows))
        return batch, -(-self.epochs * rows // batch)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        return self.train([(self, None, table, rng)])[0]

    @classmethod
    def fit_many(cls, jobs: Sequence[tuple[Self, Table, Generator]]) -> list[Predictor]:
        return cls.train([(model, None, table, rng) for model, table, rng in jobs])

    @staticmethod
    def train(jobs: _Jobs) -> list[Predictor]:
        """Fit each model under its rule, or under none. The runs share no state."""
        return list(registry().ask("pettk_train", jobs=jobs))
