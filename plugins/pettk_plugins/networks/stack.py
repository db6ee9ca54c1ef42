"""Several networks of one architecture, held and differentiated as one."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pettk.api import Floats
from pettk_kernels.adam import Adam
from pettk_plugins.networks.layers import (
    NORM_EPSILON,
    BatchNorm,
    Block,
    Dense,
    Dropout,
    Layer,
    LayerNorm,
    Learning,
    ReLU,
)
from pettk_plugins.networks.models import Architecture
from pettk_plugins.networks.prediction import Affine, Network

# Added to a row's gradient norm before clipping, as in Opacus.
CLIP_GUARD = 1e-6


class Stack:
    """All parameters lie in one flat buffer, block after block, so that the optimiser is a few operations on it.

    A run with fewer inputs than the widest has weights of 0 for the rest, and they stay 0.
    """

    def __init__(
        self, architecture: Architecture, widths: Sequence[int], rngs: Sequence[Generator], device: str = "cpu"
    ) -> None:
        self.architecture, self.widths = architecture, widths
        fans = list(pairwise((max(widths), *architecture.hidden, architecture.outputs)))
        norms = architecture.hidden if architecture.norm != "none" else ()
        # The first layer's weights come last: they are the only block whose size differs from run to run.
        self._shapes = [(units, 1) for units in (*norms, *norms, *architecture.hidden, architecture.outputs)]
        self._shapes += [(units, fan_in) for fan_in, units in reversed(fans)]
        self._sizes = [math.prod(shape) for shape in self._shapes]
        self.values = torch.zeros(len(widths) * sum(self._sizes), device=device)
        self.gradients = torch.zeros_like(self.values)
        blocks = list(map(Block, self._split(self.values), self._split(self.gradients)))
        gains, shifts, biases = blocks[: len(norms)], blocks[len(norms) :], blocks[2 * len(norms) :]
        self.dense = list(map(Dense, blocks[::-1][: len(fans)], biases))
        self.norms = list(map(BatchNorm if architecture.norm == "batch" else LayerNorm, gains, shifts))
        self.dropouts: list[Dropout] = []
        self._layers: list[Layer] = []
        for depth, rate in enumerate(architecture.dropouts):
            self._layers += [self.dense[depth], ReLU(), *self.norms[depth : depth + 1]]
            if rate:
                self.dropouts.append(Dropout())
                self._layers.append(self.dropouts[-1])
        self._layers.append(self.dense[-1])
        self._learning = [layer for layer in self._layers if isinstance(layer, Learning)]
        self._initialise(rngs)

    def size(self, run: int) -> int:
        """The number of parameters that are this run's own."""
        return sum(self._sizes) - (max(self.widths) - self.widths[run]) * self.architecture.hidden[0]

    def spread(self, settings: Sequence[float], *, weights_only: bool = False) -> Tensor:
        """One number a run, repeated for each of its parameters in the flat buffer's order."""
        flat = torch.zeros_like(self.values)
        for block in self._split(flat)[-len(self.dense) if weights_only else 0 :]:
            block.copy_(flat.new_tensor(settings)[:, None, None])
        return flat

    def arrange(self, by_run: Sequence[Floats]) -> Tensor:
        """Each run's steps x `size(run)`, as steps x the flat buffer."""
        if len(by_run) == 1:
            return torch.from_numpy(np.require(by_run[0], np.float32, ["C", "W"])).to(self.values.device)
        steps, common, units = len(by_run[0]), sum(self._sizes[:-1]), self.architecture.hidden[0]
        rest = np.empty((steps, len(by_run), common), dtype=np.float32)
        first = np.zeros((steps, len(by_run), *self._shapes[-1]), dtype=np.float32)
        for run, (own, width) in enumerate(zip(by_run, self.widths, strict=True)):
            rest[:, run] = own[:, :common]
            first[:, run, :, :width] = own[:, common:].reshape(steps, units, width)
        blocks = (*torch.from_numpy(rest).split(self._sizes[:-1], dim=2), torch.from_numpy(first))
        return torch.cat([block.flatten(1) for block in blocks], dim=1).to(self.values.device)

    def differentiate(self, inputs: Tensor, labels: Tensor, shares: Tensor, clips: Tensor | None = None) -> None:
        """Set `gradients` to the sum of the gradients of the rows' losses, each clipped and then times its share.

        `inputs` is runs x features x batch. `labels` and `shares` are runs x 1 x batch, and `clips` is runs x 1 x 1.
        """
        flow = inputs
        for layer in self._layers:
            flow = layer.forward(flow)
        if self.architecture.regression:
            flow.sub_(labels)
        elif self.architecture.outputs == 1:
            flow.sigmoid_().sub_(labels)
        else:
            flow = flow.softmax(1).scatter_add_(1, labels, flow.new_full((), -1).expand(labels.shape))
        if clips is None:
            flow.mul_(shares)
        for layer in self._layers[:0:-1]:
            flow = layer.propagate(flow)
        self.dense[0].upstream = flow
        factors = None
        if clips is not None:
            squares = torch.zeros_like(shares[:, 0])
            for learning in self._learning:
                learning.add_squared_norms(squares)
            factors = (clips / squares.sqrt_().add_(CLIP_GUARD)[:, None]).clamp_(max=1).mul_(shares)
        for learning in self._learning:
            learning.collect(factors)

    def network(self, run: int, kept: Callable[[Floats], Floats] = np.copy) -> Network:
        """One run as it stands, with what is `kept` of each parameter."""

        def own(block: Tensor) -> Floats:
            return kept(block[run].cpu().contiguous().numpy())

        dense = [Affine(own(layer.weights.value.mT), own(layer.bias.value)[:, 0]) for layer in self.dense]
        dense[0] = Affine(dense[0].weights[: self.widths[run]], dense[0].bias)
        norms = []
        for layer in self.norms:
            gain, bias = layer.gain.value, layer.bias.value
            if isinstance(layer, BatchNorm):
                gain = gain * (layer.variance + NORM_EPSILON).rsqrt()
                bias = bias - gain * layer.mean
            norms.append(Affine(own(gain)[:, 0], own(bias)[:, 0]))
        return Network(tuple(dense), tuple(norms), NORM_EPSILON if self.architecture.norm == "layer" else None)

    def _split(self, flat: Tensor) -> list[Tensor]:
        runs = len(self.widths)
        parts = flat.split([runs * size for size in self._sizes])
        return [part.view(runs, *shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _initialise(self, rngs: Sequence[Generator]) -> None:
        """Glorot's uniform weights and biases of 0, as in Keras."""
        for run, (width, rng) in enumerate(zip(self.widths, rngs, strict=True)):
            fans = pairwise((width, *self.architecture.hidden, self.architecture.outputs))
            for layer, (fan_in, units) in zip(self.dense, fans, strict=True):
                limit = math.sqrt(6 / (fan_in + units))
                layer.weights.value[run, :, :fan_in] = torch.from_numpy(rng.uniform(-limit, limit, (units, fan_in)))
        if self.architecture.regression:
            # Random outputs would start as far from the target as its whole spread, which noisy steps undo slowly.
            self.dense[-1].weights.value.zero_()
        for norm in self.norms:
            norm.gain.value.fill_(1)


class Descent:
    """Adam, with a learning rate and an L2 penalty for each run."""

    def __init__(self, stack: Stack, rates: Sequence[float], penalties: Sequence[float]) -> None:
        self._values, self._gradients, self._adam = stack.values, stack.gradients, Adam([stack.values])
        self._rates = stack.spread(rates) if len(set(rates)) > 1 else None
        self._rate = rates[0]
        self._penalties = stack.spread(penalties, weights_only=True) if any(penalties) else None

    def step(self) -> None:
        """Move the parameters. This overwrites the gradients."""
        if self._penalties is not None:
            self._gradients.addcmul_(self._values, self._penalties, value=2)
        if self._rates is None:
            self._adam.step([self._values], [self._gradients], self._rate)
        else:
            self._adam.step([moves := torch.zeros_like(self._values)], [self._gradients], 1.0)
            self._values.addcmul_(moves, self._rates)
