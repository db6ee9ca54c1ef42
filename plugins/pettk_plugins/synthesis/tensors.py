"""The torch pieces that the GANs share. None of them touches torch's global random state."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag

from pettk.api import Floats, Ints, current_device
from pettk_kernels.adam import Adam

TEMPERATURE = 0.5
"""Of the Gumbel-softmax."""
LOGIT_LIMIT = 20.0
"""With the Gumbel noise and that temperature, this keeps every exponential inside float32."""


class RandomTensors:
    """Random tensors and freshly initialised layers on the user's device, seeded from `rng`."""

    def __init__(self, rng: Generator) -> None:
        self.device = torch.device(current_device())
        self._generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))

    def tensor(self, array: Floats | Ints) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def gumbel(self, *shape: int) -> Tensor:
        return self.uniform(*shape).clamp_(min=1e-10).log_().neg_().log_().neg_()

    def batches(self, weights: Floats, steps: int, size: int) -> Iterator[Tensor]:
        """For each step, the numbers of `size` rows, drawn in proportion to their weights."""
        totals = np.cumsum(weights)
        ends = self.tensor((totals / totals[-1]).astype(np.float32))
        return (torch.searchsorted(ends, self.uniform(size)) for _ in range(steps))

    def linear(self, inputs: int, outputs: int) -> nn.Linear:
        layer = nn.Linear(inputs, max(outputs, 1), device="meta")  # torch warns of a layer with no output.
        layer.weight = nn.Parameter((2 * self.uniform(outputs, inputs) - 1) / inputs**0.5)
        layer.bias = nn.Parameter((2 * self.uniform(outputs) - 1) / inputs**0.5)
        return layer

    def network(self, sizes: Sequence[int], *, batch_norm: bool = False) -> nn.Sequential:
        """Linear layers of these sizes, with leaky ReLUs between them."""
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(sizes[:-1]):
            layers.append(layer := self.linear(inputs, outputs))
            if batch_norm:
                layer.register_parameter("bias", None)  # The normalisation would undo it.
                layers.append(nn.BatchNorm1d(outputs, momentum=0.05, device=self.device))
            layers.append(nn.LeakyReLU(0.2, inplace=True))
        return nn.Sequential(*layers, self.linear(*sizes[-2:]))


class OneHots:
    """Categorical variables as levels x rows, with one softmax over all of them in place of a loop."""

    def __init__(self, shares: Sequence[Floats], source: RandomTensors) -> None:
        """`shares` has, for each variable, the share of the real rows that hold each of its levels."""
        sizes = np.array([len(levels) for levels in shares], dtype=np.int64)
        joined = np.concatenate([np.empty(0), *shares]).clip(min=1e-9)
        self.count, self.width = len(sizes), int(sizes.sum())
        self.owners = source.tensor(np.repeat(np.arange(len(sizes)), sizes))
        self._levels, self._starts = source.tensor(np.arange(self.width)), source.tensor(np.cumsum(sizes) - sizes)
        self._log_shares = source.tensor(np.log(joined).astype(np.float32))[:, None]

    def encode(self, codes: Tensor) -> Tensor:
        """From rows x variables."""
        return torch.zeros(self.width, len(codes), device=codes.device).scatter_(0, (codes + self._starts).T, 1.0)

    def logits(self, outputs: Tensor, gain: float = 1.0) -> Tensor:
        """A network's outputs as logits, so that an untrained network starts at the real frequencies."""
        return self._log_shares.add(outputs, alpha=gain).clamp(-LOGIT_LIMIT, LOGIT_LIMIT)

    def perturb(self, logits: Tensor, source: RandomTensors) -> Tensor:
        """Scores whose highest, within a variable, is a draw from its softmax."""
        return logits + source.gumbel(logits.shape[1], self.width).T

    def draw(self, logits: Tensor, source: RandomTensors) -> Tensor:
        """A differentiable draw: the Gumbel-softmax."""
        return self.softmax(self.perturb(logits, source) / TEMPERATURE)

    def softmax(self, logits: Tensor) -> Tensor:
        powers = logits.contiguous().exp()
        return powers / self.totals(powers)

    def totals(self, values: Tensor) -> Tensor:
        """For each level, the sum over its variable's levels."""
        if not self.width:
            return values
        # Unlike index_add, these two sum in a fixed order on a GPU, and so do their gradients.
        return embedding(self.owners, embedding_bag(self._levels, values, self._starts, mode="sum"))


class Descent:
    """Adam on one network, at a rate that falls to zero over the second half of training."""

    def __init__(self, network: nn.Module, rate: float, betas: tuple[float, float]) -> None:
        self._parameters: list[Tensor] = list(network.parameters())
        self._rate, self._adam = rate, Adam(self._parameters, betas)

    def lower(self, loss: Tensor, progress: float) -> None:
        """One step down the loss."""
        gradients = torch.autograd.grad(loss, self._parameters)
        with torch.no_grad():
            self._adam.step(self._parameters, gradients, self._rate * min(1.0, 2 * (1 - progress)))
