"""DoppelGANger's generators and critics, and their training."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from pettk.api import Ints, Table
from pettk_plugins.synthesis.layout import Coding, Layout, decode
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.quotas import assign
from pettk_plugins.synthesis.synthesizer import Sampler, as_table
from pettk_plugins.synthesis.tensors import TEMPERATURE, Descent, OneHots, RandomTensors

_NOISE = 16
_HIDDEN = 64
_BATCH = 128
_RATE = 0.002
_CRITIC_RATE = 0.006
"""A faster critic stands in for several critic updates a step."""
_BETAS = (0.5, 0.9)
_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class Generators(Sampler):
    """The label is the first attribute. A table with no continuous column has attributes only."""

    attributes: nn.Module
    gates: nn.Module
    features: nn.Module
    one_hots: OneHots
    classes: int
    codings: list[Coding]

    @torch.no_grad()
    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        """The labels come in the order that suits the generated attributes."""
        self.attributes.eval()
        source = RandomTensors(rng)
        scores = self.one_hots.perturb(self.attribute_logits(len(labels), source), source)
        for_label, for_blocks = np.split(scores.T.cpu().numpy(), [self.classes], axis=1)
        labels = assign(for_label, np.bincount(labels, minlength=self.classes))
        attributes = self.one_hots.softmax(scores / TEMPERATURE).T
        attributes[:, : self.classes] = nn.functional.one_hot(source.tensor(labels), self.classes)
        numbers = self.numbers(attributes, source).cpu().numpy()
        return as_table(like, decode(self.codings, numbers, for_blocks, rng), labels)

    def attribute_logits(self, rows: int, source: RandomTensors) -> Tensor:
        return self.one_hots.logits(self.attributes(source.normal(rows, _NOISE)).T)

    def numbers(self, attributes: Tensor, source: RandomTensors) -> Tensor:
        """One LSTM step. From the empty first state, the forget gate and the recurrent weights have no effect."""
        inputs = torch.cat([attributes, source.normal(len(attributes), _NOISE)], dim=1)
        input_gate, candidate, output_gate = self.gates(inputs).chunk(3, dim=1)
        cell = input_gate.sigmoid() * candidate.tanh()
        return self.features(output_gate.sigmoid() * cell.tanh())[:, : sum(one.numbers for one in self.codings)]


def trained(layout: Layout, labels: Ints, weighting: PersonWeights, steps: int, rng: Generator) -> Generators:
    """The generators, after so many steps against a critic of whole rows and a critic of the attributes."""
    source, classes = RandomTensors(rng), int(labels.max()) + 1
    codes, numbers = source.tensor(np.column_stack([labels, layout.codes])), source.tensor(layout.numbers)
    one_hots = OneHots([weighting.shares(labels, classes), *layout.shares], source)
    attributes, features = one_hots.width, layout.numbers.shape[1]
    networks = (
        source.network([_NOISE, _HIDDEN, _HIDDEN, attributes], batch_norm=True),
        source.linear(attributes + _NOISE, 3 * _HIDDEN),
        source.linear(_HIDDEN, max(features, 1)),
    )
    made = Generators(*networks, one_hots, classes, layout.codings)
    row_critic = source.network([attributes + features, _HIDDEN, _HIDDEN, 1])
    attribute_critic = source.network([attributes, _HIDDEN, _HIDDEN, 1])
    generators = Descent(nn.ModuleList(networks), _RATE, _BETAS)
    critics = Descent(nn.ModuleList([row_critic, attribute_critic]), _CRITIC_RATE, _BETAS)
    for step, rows in enumerate(source.batches(weighting.weights, steps, _BATCH)):
        real_attributes = one_hots.encode(codes[rows]).T
        real = torch.cat([real_attributes, numbers[rows]], dim=1)
        fake_attributes = one_hots.draw(made.attribute_logits(_BATCH, source), source).T
        fake = torch.cat([fake_attributes, made.numbers(fake_attributes, source)], dim=1)
        loss = _critic_loss(row_critic, real, fake.detach(), source)
        loss = loss + _critic_loss(attribute_critic, real_attributes, fake_attributes.detach(), source)
        critics.lower(loss, step / steps)
        generators.lower(-(row_critic(fake) + attribute_critic(fake_attributes)).mean(), step / steps)
    return made


def _critic_loss(critic: nn.Module, real: Tensor, fake: Tensor, source: RandomTensors) -> Tensor:
    """The Wasserstein loss with the gradient penalty (Gulrajani et al. 2017)."""
    between = torch.lerp(real, fake, source.uniform(len(real), 1)).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    on_real, on_fake = critic(torch.cat([real, fake])).view(2, -1)
    return (on_fake - on_real).mean() + _PENALTY * (slopes.norm(dim=1) - 1).square().mean()
