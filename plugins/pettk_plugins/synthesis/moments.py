"""A loss that pulls a generator towards those correlations of the real rows that chance does not explain.

A discriminator finds the ties between columns one at a time, over thousands of steps. This states them all at once.
"""

import torch
from torch import Tensor

from pettk.api import Ints
from pettk_plugins.synthesis.crowd import Crowd
from pettk_plugins.synthesis.tensors import Source

_MOST_STATISTICS = 256
_EVIDENCE = 1.6
"""The standard errors from 0 within which a correlation is taken for 0."""
_MEAN_WEIGHT = 4.0
_FLOOR = 0.01
"""Added to each variance, so that a rare level does not swamp the loss."""


class Moments:
    """The means of some statistics of a row, and of the product of each two that come from different columns."""

    def __init__(self, real: Tensor, owners: Ints, crowd: Crowd, source: Source) -> None:
        """`real` is the crowd's rows x statistics, and `owners` is the column of each statistic."""
        weights, people = source.tensor(crowd.weights / crowd.weights.sum()).float(), len(crowd) / crowd.inflation
        centre = weights @ real
        variance = weights @ (real - centre).square()
        scale = (variance + _FLOOR).sqrt()
        standard = (real - centre) / scale
        products = (standard.T * weights) @ standard
        # Where two rare levels meet in one or two rows, the second term is large, and that meeting is dropped.
        squares, own = standard.square(), variance / scale.square()
        noise = torch.maximum(own[:, None] * own, (squares.T * weights) @ squares - products.square()) / people
        needed = _EVIDENCE**2 * crowd.smoothing**0.5 * noise
        apart = source.tensor(owners[:, None] != owners)
        products = apart * products * (1 - (needed / (products.square() + 1e-20)).square()).clamp(min=0)
        strongest = products.square().sum(dim=0).argsort(descending=True, stable=True)[:_MOST_STATISTICS]
        self._chosen = chosen = strongest.sort().values
        self._centre, self._scale = centre[chosen], scale[chosen]
        self._products, self._apart = products[chosen][:, chosen], apart[chosen][:, chosen]

    def loss(self, made: Tensor) -> Tensor:
        """The squared errors, less what the batch's own sampling noise adds to them.

        Left in, that part would reward the generator for varying less.
        """
        chosen = made if made.shape[1] == len(self._chosen) else made.index_select(1, self._chosen)
        standard = (chosen - self._centre) / self._scale
        squares, rows = standard.square(), len(made)
        products, means = standard.T @ standard / rows, standard.mean(dim=0)
        errors = (products - self._products).square() - (squares.T @ squares / rows - products.square()) / (rows - 1)
        mean_errors = means.square() - (squares.mean(dim=0) - means.square()) / (rows - 1)
        return ((errors * self._apart).sum() / 2 + _MEAN_WEIGHT * mean_errors.sum()) / len(self._chosen) ** 0.5
