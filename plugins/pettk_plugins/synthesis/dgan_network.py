"""DoppelGANger's generators and critics, and their training."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from pettk.api import Floats, Ints
from pettk_plugins.synthesis.layout import Layout
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.quotas import assign
from pettk_plugins.synthesis.tensors import TEMPERATURE, Descent, OneHots, RandomTensors

_NOISE = 16
_HIDDEN = 64
_BATCH = 128
_RATE = 0.002
_CRITIC_RATE = 0.006
"""A faster critic stands in for several critic updates a step."""
_BETAS = (0.5, 0.9)
_PENALTY = 10.0


class DoppelGANger:
    """The label is the first attribute. A table with no continuous column has attributes only."""

    def __init__(self, layout: Layout, labels: Ints, weighting: PersonWeights, rng: Generator) -> None:
        self._layout, self._weights = layout, weighting.weights
        self._source = source = RandomTensors(rng)
        self._classes = int(labels.max()) + 1
        self._codes = source.tensor(np.column_stack([labels, layout.codes]))
        self._one_hots = OneHots([weighting.shares(labels, self._classes), *layout.shares], source)
        attributes, features = self._one_hots.width, layout.numbers.shape[1]
        self._attributes = source.network([_NOISE, _HIDDEN, _HIDDEN, attributes], batch_norm=True)
        self._gates = source.linear(attributes + _NOISE, 3 * _HIDDEN)
        self._features = source.linear(_HIDDEN, max(features, 1))
        self._row_critic = source.network([attributes + features, _HIDDEN, _HIDDEN, 1])
        self._attribute_critic = source.network([attributes, _HIDDEN, _HIDDEN, 1])

    def train(self, steps: int) -> None:
        numbers = self._source.tensor(self._layout.numbers)
        generators = Descent(nn.ModuleList([self._attributes, self._gates, self._features]), _RATE, _BETAS)
        critics = Descent(nn.ModuleList([self._row_critic, self._attribute_critic]), _CRITIC_RATE, _BETAS)
        for step, rows in enumerate(self._source.batches(self._weights, steps, _BATCH)):
            real_attributes = self._one_hots.encode(self._codes[rows]).T
            real = torch.cat([real_attributes, numbers[rows]], dim=1)
            fake_attributes = self._one_hots.draw(self._attribute_logits(_BATCH)).T
            fake = torch.cat([fake_attributes, self._numbers(fake_attributes)], dim=1)
            loss = self._critic_loss(self._row_critic, real, fake.detach())
            loss = loss + self._critic_loss(self._attribute_critic, real_attributes, fake_attributes.detach())
            critics.lower(loss, step / steps)
            generators.lower(-(self._row_critic(fake) + self._attribute_critic(fake_attributes)).mean(), step / steps)

    @torch.no_grad()
    def sample(self, wanted: Ints, rng: Generator) -> tuple[Floats, Ints]:
        """Rows and their labels, which are those of `wanted` in the order that suits the generated attributes."""
        self._attributes.eval()
        scores = self._one_hots.perturb(self._attribute_logits(len(wanted)))
        for_label, for_blocks = np.split(scores.T.cpu().numpy(), [self._classes], axis=1)
        labels = assign(for_label, np.bincount(wanted, minlength=self._classes))
        attributes = self._one_hots.softmax(scores / TEMPERATURE).T
        attributes[:, : self._classes] = nn.functional.one_hot(self._source.tensor(labels), self._classes)
        return self._layout.decode(self._numbers(attributes).cpu().numpy(), for_blocks, rng), labels

    def _attribute_logits(self, rows: int) -> Tensor:
        return self._one_hots.logits(self._attributes(self._source.normal(rows, _NOISE)).T)

    def _numbers(self, attributes: Tensor) -> Tensor:
        """One LSTM step. From the empty first state, the forget gate and the recurrent weights have no effect."""
        inputs = torch.cat([attributes, self._source.normal(len(attributes), _NOISE)], dim=1)
        input_gate, candidate, output_gate = self._gates(inputs).chunk(3, dim=1)
        cell = input_gate.sigmoid() * candidate.tanh()
        return self._features(output_gate.sigmoid() * cell.tanh())[:, : self._layout.numbers.shape[1]]

    def _critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """The Wasserstein loss with the gradient penalty (Gulrajani et al. 2017)."""
        between = torch.lerp(real, fake, self._source.uniform(len(real), 1)).requires_grad_()
        (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
        on_real, on_fake = critic(torch.cat([real, fake])).view(2, -1)
        return (on_fake - on_real).mean() + _PENALTY * (slopes.norm(dim=1) - 1).square().mean()
