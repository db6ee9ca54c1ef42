"""A loss that pulls a generator towards those correlations of the real rows that chance does not explain.

A discriminator finds the ties between columns one at a time, over thousands of steps. This states them all at once.
"""

import torch
from torch import Tensor

from pettk.api import Ints
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.tensors import RandomTensors

_MOST_STATISTICS = 256
_LEAST_Z = 1.6
"""The standard errors from 0 within which a correlation is taken for 0."""
_MEAN_WEIGHT = 4.0
_FLOOR = 0.01
"""Added to each variance, so that a rare level does not swamp the loss."""


class Moments:
    """The means of some statistics of a row, and of the product of each two that come from different columns."""

    def __init__(self, real: Tensor, owners: Ints, weighting: PersonWeights, source: RandomTensors) -> None:
        """`real` is the weighted rows x statistics, and `owners` is the column of each statistic."""
        weights = source.tensor(weighting.weights / weighting.weights.sum()).float()
        people = len(weighting) / weighting.inflation
        centre = weights @ real
        standard = real - centre
        variance = weights @ (room := standard.square())
        scale = (variance + _FLOOR).sqrt()
        standard /= scale
        products = torch.mul(standard, weights[:, None], out=room).T @ standard
        # Where two rare levels meet in one or two rows, the second term is large, and that meeting is dropped.
        squares, own = standard.square_(), variance / scale.square()
        fourths = torch.mul(squares, weights[:, None], out=room).T @ squares
        noise = torch.maximum(own[:, None] * own, fourths - products.square()) / people
        needed = _LEAST_Z**2 * weighting.smoothing**0.5 * noise
        apart = source.tensor(owners[:, None] != owners)
        products = apart * products * (1 - (needed / (products.square() + 1e-20)).square()).clamp(min=0)
        strongest = products.square().sum(dim=0).argsort(descending=True, stable=True)[:_MOST_STATISTICS]
        self._chosen = chosen = strongest.sort().values
        self._centre, self._scale = centre[chosen, None], scale[chosen, None]
        self._products, self._apart = products[chosen][:, chosen], apart[chosen][:, chosen].float()
        self._columns = (1 - self._apart).unique(dim=0)
        """For each column, which of the statistics come from it."""

    def loss(self, made: Tensor) -> Tensor:
        """How far `made`, which is statistics x rows, is from the real moments, up to a constant.

        The loss is the squared error of each mean product, plus `_MEAN_WEIGHT` times that of each mean, over the root
        of the number of statistics. A square is estimated from pairs of different rows. A row's product with itself
        would add the batch's own sampling noise, and so reward the generator for varying less.
        """
        count, rows = len(self._chosen), made.shape[1]
        standard = (made.index_select(0, self._chosen) - self._centre) / self._scale
        sums, squares = standard @ standard.T, standard.square()
        own = squares.sum(dim=0).square().sum() - (self._columns @ squares).square().sum()
        products = (sums * (sums - 2 * (rows - 1) * self._products) * self._apart).sum() - own
        means = standard.sum(dim=1).square().sum() - squares.sum()
        return (products / 2 + _MEAN_WEIGHT * means) / (rows * (rows - 1) * count**0.5)
