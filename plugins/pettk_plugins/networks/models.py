"""The multilayer perceptron and its presets."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal, TypeAlias

from numpy.random import Generator

from pettk.api import PREDICTION, Differentiable, Encoder, GradientRule, InputError, Table, param

Job: TypeAlias = tuple[Differentiable, GradientRule | None, Table, Generator]

# Above this many weights a run's matrix products fill the processor by themselves, and a stack gains nothing.
_MOST_STACKED_WEIGHTS = 50_000

_STEPS = 160

_HIDDEN = "units in each hidden layer"
_DROPOUT = "the share of hidden units dropped in each step"
_NORM = "normalisation after each hidden layer"
_EPOCHS = "passes over the training rows"
_L2 = "the loss gains this times the sum of the squared weights"
_BATCH = "rows in a step"


@dataclass(frozen=True)
class Architecture:
    """All that the runs of a stack have in common. Each hidden layer is dense, ReLU, normalisation, dropout."""

    hidden: tuple[int, ...]
    dropouts: tuple[float, ...]
    norm: str
    outputs: int
    regression: bool = False
    """Whether the loss is half the squared error, and not the cross-entropy."""

    def weights(self, inputs: int) -> int:
        return sum(fan_in * fan_out for fan_in, fan_out in pairwise((inputs, *self.hidden, self.outputs)))


@dataclass(frozen=True, kw_only=True)
class MLP(Differentiable):
    """A multilayer perceptron with ReLU units, trained by Adam.

    Two classes end in one sigmoid output, more in a softmax, and a regression in one linear output.
    """

    name = "mlp"
    title = "a neural network"
    effort = (0.04, 0.01)
    tasks = PREDICTION
    portable = True
    drops_last: ClassVar[bool] = True
    """Whether dropout follows the last hidden layer too."""

    epochs: int | None = param(  # type: ignore[assignment]
        None, f"{_EPOCHS}; by default enough for {_STEPS} steps, but from 8 to 30", at_least=1
    )
    batch_size: int | None = param(  # type: ignore[assignment]
        None, f"{_BATCH}; by default about a tenth of the rows, but from 64 to 512", at_least=1
    )
    l2: float | None = param(  # type: ignore[assignment]
        None, f"{_L2}; by default 0 for classes, and 2 / rows for a regression", at_least=0
    )
    hidden: tuple[int, ...] = param((64, 32), _HIDDEN, at_least=1)
    dropout: float = param(0.0, _DROPOUT, at_least=0, below=1)
    norm: Literal["none", "batch", "layer"] = param("none", _NORM)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise InputError(f"{self.name}: hidden names no layer; give sizes such as hidden=64x32")
        if self.norm == "batch" and self.batch_size == 1:
            raise InputError(f"{self.name}: norm=batch cannot normalise one row; raise batch_size or use norm=layer")

    def schedule(self, rows: int) -> tuple[int, int]:
        # A power of two, so that rounds of slightly different sizes get one batch size, and can share a stack.
        usual = min(max(2 ** round(math.log2(max(rows / 10, 1))), 64), 512)
        batch = max(1, min(self.batch_size or usual, rows))
        seen = self.epochs * rows if self.epochs else min(max(_STEPS * batch, 8 * rows), 30 * rows)
        return batch, -(-seen // batch)

    def architecture(self, classes: int, *, regression: bool = False) -> Architecture:
        last = self.dropout if self.drops_last or len(self.hidden) == 1 else 0.0
        dropouts = (self.dropout,) * (len(self.hidden) - 1) + (last,)
        return Architecture(self.hidden, dropouts, self.norm, 1 if classes == 2 else classes, regression)

    def module(self, inputs: int, classes: int) -> Any:
        from torch import nn

        architecture = self.architecture(classes)
        layers: list[nn.Module] = []
        for (fan_in, units), dropout in zip(pairwise((inputs, *self.hidden)), architecture.dropouts, strict=True):
            layers += [nn.Linear(fan_in, units), nn.ReLU()]
            if self.norm != "none":
                layers.append(nn.BatchNorm1d(units) if self.norm == "batch" else nn.LayerNorm(units))
            if dropout:
                layers.append(nn.Dropout(dropout))
        layers.append(nn.Linear(self.hidden[-1], architecture.outputs))
        for layer in layers:
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        return nn.Sequential(*layers)

    def stack_key(self, table: Table) -> Hashable | None:
        architecture = self.architecture(len(table.classes), regression=table.task == "regression")
        if architecture.weights(Encoder.from_domain(table.features.columns).width) > _MOST_STACKED_WEIGHTS:
            return None
        return architecture, self.batch_size, self.epochs


@dataclass(frozen=True, kw_only=True)
class Wide(MLP):
    """Two layers of 256 units with an L2 penalty (Selvarathnam et al. 2023)."""

    name = "mlp:wide"
    effort = (0.05, 0.6)

    epochs: int = param(100, _EPOCHS, at_least=1)
    batch_size: int = param(200, _BATCH, at_least=1)
    l2: float = param(1e-4, _L2, at_least=0)
    hidden: tuple[int, ...] = param((256, 256), _HIDDEN, at_least=1)


@dataclass(frozen=True, kw_only=True)
class Funnel(MLP):
    """One layer of five units: architecture 1 of Razi et al. 2025."""

    name = "mlp:funnel"
    effort = (0.02, 0.1)

    epochs: int = param(100, _EPOCHS, at_least=1)
    batch_size: int = param(32, _BATCH, at_least=1)
    hidden: tuple[int, ...] = param((5,), _HIDDEN, at_least=1)


@dataclass(frozen=True, kw_only=True)
class Deep(MLP):
    """Three layers with BatchNorm and dropout: architecture 2 of Razi et al. 2025.

    As in the paper, no dropout follows the last hidden layer.
    """

    name = "mlp:deep"
    effort = (0.05, 0.5)
    drops_last = False

    epochs: int = param(100, _EPOCHS, at_least=1)
    batch_size: int = param(32, _BATCH, at_least=1)
    hidden: tuple[int, ...] = param((64, 32, 16), _HIDDEN, at_least=1)
    dropout: float = param(0.3, _DROPOUT, at_least=0, below=1)
    norm: Literal["none", "batch", "layer"] = param("batch", _NORM)
