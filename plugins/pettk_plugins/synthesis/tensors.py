"""The torch pieces that the GANs share. None of them touches torch's global random state."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from pettk.api import Floats, Ints, current_device

_LOGIT_LIMIT = 20.0
"""With the Gumbel noise and a temperature of 0.5, this keeps every exponential inside float32."""


class Source:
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
            layers.append(self.linear(inputs, outputs))
            if batch_norm:
                layers.append(nn.BatchNorm1d(outputs, momentum=0.05, device=self.device))
            layers.append(nn.LeakyReLU(0.2))
        return nn.Sequential(*layers, self.linear(*sizes[-2:]))


class OneHots:
    """Categorical variables side by side, with one softmax over all of them in place of a loop."""

    def __init__(self, shares: Sequence[Floats], source: Source) -> None:
        """`shares` has, for each variable, the share of the real rows that hold each of its levels."""
        sizes = np.array([len(levels) for levels in shares], dtype=np.int64)
        joined = np.concatenate([np.empty(0), *shares]).clip(min=1e-9)
        self.count, self.width = len(sizes), int(sizes.sum())
        self.owners = source.tensor(np.repeat(np.arange(len(sizes)), sizes))
        self._starts = source.tensor(np.cumsum(sizes) - sizes)
        self._log_shares = source.tensor(np.log(joined).astype(np.float32))
        self._source = source

    def encode(self, codes: Tensor) -> Tensor:
        return torch.zeros(len(codes), self.width, device=codes.device).scatter_(1, codes + self._starts, 1.0)

    def logits(self, outputs: Tensor) -> Tensor:
        """A network's outputs as logits, so that an untrained network starts at the real frequencies."""
        return (outputs + self._log_shares).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT)

    def perturb(self, logits: Tensor) -> Tensor:
        """Scores whose highest, within a variable, is a draw from its softmax."""
        return logits + self._source.gumbel(*logits.shape)

    def draw(self, logits: Tensor) -> Tensor:
        """A differentiable draw: the Gumbel-softmax at temperature 0.5."""
        return self.softmax(2 * self.perturb(logits))

    def softmax(self, logits: Tensor) -> Tensor:
        powers = logits.exp()
        return powers / self._totals(powers)

    def log_softmax(self, logits: Tensor) -> Tensor:
        return logits - self._totals(logits.exp()).log()

    def _totals(self, powers: Tensor) -> Tensor:
        """For each level, the sum over its variable's levels."""
        # Levels go along the first axis, where torch sums by index fastest.
        totals = powers.new_zeros(self.count, len(powers)).index_add(0, self.owners, powers.T.contiguous())
        return totals.index_select(0, self.owners).T


class Descent:
    """Adam on one network, at a rate that falls to zero over the second half of training."""

    def __init__(self, network: nn.Module, rate: float, betas: tuple[float, float]) -> None:
        self._weights = list(network.parameters())
        self._rate = rate
        self._adam = torch.optim.Adam(self._weights, betas=betas, fused=True)

    def step(self, loss: Tensor, progress: float) -> None:
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        self._adam.param_groups[0]["lr"] = self._rate * min(1.0, 2 * (1 - progress))
        self._adam.step()
