"""Layers with a leading axis for runs, and their derivatives.

Activations are runs x units x batch, so that the innermost loop is long even where a layer has one unit. The backward
pass has two halves, `propagate` and `collect`, and a row's gradient can be rescaled between them. That is what clips in
one pass (Bu et al. 2023, book-keeping).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

NORM_EPSILON = 1e-5
_MOMENTUM = 0.1


@dataclass(frozen=True)
class Block:
    """One parameter of every run, and its gradient: views of the stack's flat buffers."""

    value: Tensor
    gradient: Tensor


class Layer:
    """A layer may overwrite what it is given. What it returns lies in a buffer that the next step uses again."""

    def forward(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def propagate(self, upstream: Tensor) -> Tensor:
        """The loss's gradient at the inputs, from that at the outputs."""
        raise NotImplementedError


class Learning(Layer):
    """A layer with parameters."""

    def add_squared_norms(self, total: Tensor) -> None:
        """Add each row's squared gradient norm to `total`, which is runs x batch."""
        raise NotImplementedError

    def collect(self, factors: Tensor | None) -> None:
        """Sum the rows' gradients, each times its factor, into the blocks."""
        raise NotImplementedError


class Dense(Learning):
    """Weights are runs x units x inputs."""

    def __init__(self, weights: Block, bias: Block) -> None:
        self.weights, self.bias = weights, bias
        self._transposed = weights.value.mT
        self.inputs, self.upstream, self._outputs, self._downstream = (bias.value.new_empty(0) for _ in range(4))

    def forward(self, inputs: Tensor) -> Tensor:
        self.inputs = inputs
        return _multiply(self.weights.value, inputs, self._outputs.resize_(0)).add_(self.bias.value)

    def propagate(self, upstream: Tensor) -> Tensor:
        self.upstream = upstream
        return _multiply(self._transposed, upstream, self._downstream.resize_(0))

    def add_squared_norms(self, total: Tensor) -> None:
        # A row's gradient is an outer product, whose norm is the product of two norms. The 1 is the bias's input.
        total.addcmul_(_squared_norms(self.upstream), _squared_norms(self.inputs).add_(1))

    def collect(self, factors: Tensor | None) -> None:
        if factors is not None:
            self.upstream.mul_(factors)
        _multiply(self.upstream, self.inputs.mT, self.weights.gradient)
        torch.sum(self.upstream, 2, keepdim=True, out=self.bias.gradient)


class ReLU(Layer):
    def forward(self, inputs: Tensor) -> Tensor:
        self._outputs = inputs.relu_()
        return inputs

    def propagate(self, upstream: Tensor) -> Tensor:
        return upstream.mul_(self._outputs.sign())


class Dropout(Layer):
    """Its `mask`, set before each step, is 0 for a dropped unit and 1 / (1 - rate) for a kept one."""

    mask: Tensor

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.mul_(self.mask)

    def propagate(self, upstream: Tensor) -> Tensor:
        return upstream.mul_(self.mask)


class _Normalisation(Learning):
    def __init__(self, gain: Block, bias: Block) -> None:
        self.gain, self.bias = gain, bias
        self._standard, self._outputs, self._scratch = (bias.value.new_empty(0) for _ in range(3))

    def _normalise(self, inputs: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """Fill the outputs, and return the mean and the variance along `axis`."""
        mean = inputs.mean(axis, keepdim=True)
        torch.sub(inputs, mean, out=self._standard.resize_(0))
        variance = self._times_standard(self._standard).mean(axis, keepdim=True)
        self._inverse_deviation = (variance + NORM_EPSILON).rsqrt_()
        self._standard.mul_(self._inverse_deviation)
        torch.mul(self._standard, self.gain.value, out=self._outputs.resize_(0)).add_(self.bias.value)
        return mean, variance

    def _times_standard(self, other: Tensor) -> Tensor:
        return torch.mul(other, self._standard, out=self._scratch.resize_(0))


class BatchNorm(_Normalisation):
    """It mixes the rows of a batch, so a row has no gradient of its own."""

    def __init__(self, gain: Block, bias: Block) -> None:
        super().__init__(gain, bias)
        self.mean, self.variance = torch.zeros_like(bias.value), torch.ones_like(bias.value)

    def forward(self, inputs: Tensor) -> Tensor:
        mean, variance = self._normalise(inputs, 2)
        batch = inputs.shape[2]
        self.mean.lerp_(mean, _MOMENTUM)
        self.variance.lerp_(variance.mul_(batch / max(batch - 1, 1)), _MOMENTUM)
        return self._outputs

    def propagate(self, upstream: Tensor) -> Tensor:
        torch.sum(upstream, 2, keepdim=True, out=self.bias.gradient)
        torch.sum(self._times_standard(upstream), 2, keepdim=True, out=self.gain.gradient)
        share = 1 / upstream.shape[2]
        upstream.sub_(self.bias.gradient, alpha=share).addcmul_(self._standard, self.gain.gradient, value=-share)
        return upstream.mul_(self._inverse_deviation.mul_(self.gain.value))

    def collect(self, factors: Tensor | None) -> None:
        """`propagate` needed these sums, and has stored them."""


class LayerNorm(_Normalisation):
    def forward(self, inputs: Tensor) -> Tensor:
        self._normalise(inputs, 1)
        return self._outputs

    def propagate(self, upstream: Tensor) -> Tensor:
        self._upstream = upstream
        scaled = upstream * self.gain.value
        slope = self._times_standard(scaled).mean(1, keepdim=True)
        scaled.sub_(scaled.mean(1, keepdim=True)).addcmul_(self._standard, slope, value=-1)
        return scaled.mul_(self._inverse_deviation)

    def add_squared_norms(self, total: Tensor) -> None:
        total.add_(_squared_norms(self._upstream)).add_(_squared_norms(self._times_standard(self._upstream)))

    def collect(self, factors: Tensor | None) -> None:
        if factors is not None:
            self._upstream.mul_(factors)
        torch.sum(self._upstream, 2, keepdim=True, out=self.bias.gradient)
        torch.sum(self._times_standard(self._upstream), 2, keepdim=True, out=self.gain.gradient)


def _multiply(left: Tensor, right: Tensor, out: Tensor) -> Tensor:
    """Run by run, `left` @ `right`. `out` has the result's shape, or no elements."""
    return torch.mul(left, right, out=out) if left.shape[2] == 1 else torch.bmm(left, right, out=out)


def _squared_norms(activations: Tensor) -> Tensor:
    if activations.stride(1) == 1:  # torch's norm is the quicker along this axis only.
        return torch.linalg.vector_norm(activations, dim=1).square_()
    return torch.linalg.vecdot(activations, activations, dim=1)
