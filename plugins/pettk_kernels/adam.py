"""Adam (Kingma and Ba 2015), by torch's function for it. The optimiser class would import torch's compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """The running moments of some parameters' gradients."""

    def __init__(self, like: Sequence[Tensor], betas: tuple[float, float] = (0.9, 0.999)) -> None:
        self._means, self._squares = ([torch.zeros_like(one) for one in like] for _ in range(2))
        self._steps, self._betas = [one.new_zeros(()) for one in like], betas

    def step(self, parameters: list[Tensor], gradients: Sequence[Tensor], rate: float) -> None:
        """Move the parameters, which are contiguous, in place."""
        adam(
            parameters,
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
