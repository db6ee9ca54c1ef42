"""Backpropagation written out, since recording and replaying a graph costs networks this small more than their sums.

Tensors here are features x rows. Each forward pass returns its result and a `Backward`, which takes the gradient of
the loss at that result.
"""

from collections.abc import Callable
from typing import TypeAlias, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

Backward: TypeAlias = Callable[[Tensor], Tensor]

_ATEN = torch.ops.aten


class Perceptron:
    """A network from `Source.network` in training mode. Its weights must already be under a `Descent`."""

    def __init__(self, network: nn.Sequential) -> None:
        linear = [layer for layer in network if isinstance(layer, nn.Linear)]
        self._layers = [(layer.weight.data, layer.bias.data[:, None]) for layer in linear]
        self._gradients = [_gradients(layer) for layer in linear]
        self._norms = [_Normalization(layer) for layer in network if isinstance(layer, nn.BatchNorm1d)]
        self._leak = next(layer.negative_slope for layer in network if isinstance(layer, nn.LeakyReLU))

    def __call__(self, inputs: Tensor, *, learn: bool = True) -> tuple[Tensor, Backward]:
        """The outputs. Where `inputs` has fewer features than the network takes, the last ones are 0.

        The way back gives the gradient at the first layer's outputs, and if `learn`, adds to those of the weights.
        """
        taken: list[Tensor] = []
        norms: list[Backward] = []
        for place, (weight, bias) in enumerate(self._layers):
            if place and self._norms:
                inputs, back = self._norms[place - 1](inputs)
                norms.append(back)
            taken.append(leaky_relu_(inputs, self._leak) if place else inputs)
            inputs = torch.addmm(bias, weight if place else weight[:, : inputs.shape[0]], inputs)

        def backward(gradient: Tensor) -> Tensor:
            for place in reversed(range(len(taken))):
                if learn:
                    of_weight, of_bias = self._gradients[place]
                    (of_weight if place else of_weight[:, : taken[0].shape[0]]).addmm_(gradient, taken[place].T)
                    if place >= len(norms):  # A normalisation undoes the bias before it.
                        of_bias.add_(gradient.sum(dim=1))
                if place:
                    gradient = torch.mm(self._layers[place][0].T, gradient)
                    _ATEN.leaky_relu_backward.grad_input(gradient, taken[place], self._leak, True, grad_input=gradient)
                    gradient = norms[place - 1](gradient) if norms else gradient
            return gradient

        return inputs, backward

    def at_inputs(self, gradient: Tensor, count: int) -> Tensor:
        """From what the way back gives, the gradient at the first `count` inputs."""
        return torch.mm(self._layers[0][0][:, :count].T, gradient)


class _Normalization:
    """Batch normalisation, which along this axis is group normalisation with a group for each feature."""

    def __init__(self, layer: nn.BatchNorm1d) -> None:
        self._gain, self._shift, self._gradients = layer.weight.data, layer.bias.data, _gradients(layer)
        self._mean, self._variance = (layer.get_buffer(name)[None] for name in ("running_mean", "running_var"))
        self._momentum, self._epsilon = cast(float, layer.momentum), layer.eps

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Backward]:
        (features, rows), batch = inputs.shape, inputs[None]
        shape = (1, features, rows, features)
        outputs, mean, scale = torch.native_group_norm(batch, self._gain, self._shift, *shape, self._epsilon)
        self._mean.lerp_(mean, self._momentum)
        self._variance.lerp_(scale.pow(-2).sub_(self._epsilon).mul_(rows / (rows - 1)), self._momentum)

        def backward(gradient: Tensor) -> Tensor:
            at_batch, *at_weights = _ATEN.native_group_norm_backward.default(
                gradient[None], batch, mean, scale, self._gain, *shape, (True, True, True)
            )
            for total, part in zip(self._gradients, at_weights, strict=True):
                total.add_(part)
            return at_batch[0]

        return outputs[0], backward


def _gradients(layer: nn.Linear | nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    return cast(Tensor, layer.weight.grad), cast(Tensor, layer.bias.grad)
