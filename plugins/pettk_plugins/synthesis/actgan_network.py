"""ACTGAN's two networks and their training. A batch is features x rows."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad, softplus

from pettk.api import Ints, Table, given
from pettk_plugins.synthesis.kept import Perceptron, without_outer_knots
from pettk_plugins.synthesis.layout import Coding, Layout, decode
from pettk_plugins.synthesis.moments import Moments
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Sampler, as_table
from pettk_plugins.synthesis.tensors import LOGIT_LIMIT, Descent, OneHots, RandomTensors

_NOISE = 32
_HIDDEN = 128
_CRITIC_HIDDEN = 64
_BATCH = 128
_ADVERSARIAL_EVERY = 5
_MOMENT_BATCH = 256
_MOMENT_WEIGHT = 100.0
_MOST_MOMENT_VALUES = 20_000_000
_RATE = 0.008
_CRITIC_RATE = 0.003
_BETAS = (0.7, 0.99)
_CONVINCING = 16
_CONDITION_SHARE = 0.1
_LOGIT_GAIN = 3.0
"""With larger logits, the generator gets to categories that fix one another in fewer steps."""
_MEAN_SIZE = (2 / np.pi) ** 0.5
"""The mean absolute value of a normal score."""
_CHUNK = 8192


def _blur(weighting: PersonWeights) -> float:
    """The noise on all that the discriminator sees, which keeps the generator from closing in on single real rows.

    Like a kernel's bandwidth, it narrows as people get more.
    """
    return min(max(0.3 * (500 * weighting.smoothing / len(weighting)) ** 0.25, 0.15), 1.0)


@dataclass(frozen=True, eq=False)
class RowGenerator(Sampler):
    """The network that makes rows given their label."""

    network: nn.Sequential
    one_hots: OneHots
    classes: int
    codings: list[Coding]

    def generate(self, condition: Tensor, source: RandomTensors) -> tuple[Tensor, Tensor]:
        """Numbers and logits. What the condition leaves out is 0."""
        inputs = torch.cat([source.normal(condition.shape[1], _NOISE), condition.T], dim=1)
        outputs = self.network[1:](inputs @ self.network.get_parameter("0.weight")[:, : inputs.shape[1]].T).T
        numbers, levels = outputs.contiguous().tensor_split([len(outputs) - self.one_hots.width])
        return numbers, self.one_hots.logits(levels, _LOGIT_GAIN)

    @torch.inference_mode()
    def draw(self, like: Table, labels: Ints, rng: Generator) -> Table:
        self.network.eval()
        source, numbers, scores = RandomTensors(rng), [], []
        for chunk in source.tensor(labels).split(_CHUNK):
            made, logits = self.generate(one_hot(chunk, self.classes).T, source)
            numbers.append(made.T.cpu())
            scores.append(self.one_hots.perturb(logits, source).T.cpu())
        return as_table(like, decode(self.codings, torch.cat(numbers).numpy(), torch.cat(scores).numpy(), rng), labels)

    @torch.no_grad()
    def in_numpy(self) -> Perceptron:
        """With each normalisation, and the logits' gain and offsets, folded into the layer before it."""
        layers, slope = list[tuple[Tensor, Tensor]](), 0.0
        for module in self.network:
            if isinstance(module, nn.Linear):
                layers.append((module.weight.T.clone(), module.bias))
            elif isinstance(module, nn.BatchNorm1d):
                factor = module.weight / (given(module.running_var) + module.eps).sqrt()
                layers[-1] = layers[-1][0] * factor, module.bias - given(module.running_mean) * factor
            elif isinstance(module, nn.LeakyReLU):
                slope = module.negative_slope
        # The other conditions are 0 in every release.
        layers[0] = layers[0][0][: _NOISE + self.classes], layers[0][1]
        (weights, biases), levels = layers[-1], self.one_hots.width
        numbers = len(biases) - levels
        weights[:, numbers:] *= _LOGIT_GAIN
        offsets = self.one_hots.logits(biases.new_zeros(levels, 1))[:, 0]
        layers[-1] = weights, torch.cat([biases[:numbers], offsets + _LOGIT_GAIN * biases[numbers:]])
        arrays = tuple((weights.cpu().numpy(), biases.cpu().numpy()) for weights, biases in layers)
        codings = tuple(map(without_outer_knots, self.codings))
        return Perceptron(arrays, slope, self.classes, levels, LOGIT_LIMIT, codings)


class ConditionalGAN:
    """The generator with the real rows, and the discriminator that it learns against."""

    def __init__(self, layout: Layout, labels: Ints, weighting: PersonWeights, rng: Generator, *, anyway: bool) -> None:
        self._layout, self._weighting, self._rng = layout, weighting, rng
        self._source = source = RandomTensors(rng)
        self._numbers, self._codes = source.tensor(layout.numbers), source.tensor(layout.codes)
        self._labels, self._classes = source.tensor(labels), int(labels.max()) + 1
        self._gates = source.tensor(layout.gates + 1)
        self._blur = _blur(weighting)
        self._one_hots = OneHots(layout.shares, source)
        self._anyway = anyway and self._one_hots.count > 0
        self._widths = [layout.numbers.shape[1], self._one_hots.width]
        self._conditions = self._classes + self._anyway * self._one_hots.width
        row = sum(self._widths)
        self._network = source.network([_NOISE + self._conditions, _HIDDEN, _HIDDEN, row], batch_norm=True)
        self._critic = source.network([row + self._conditions, _CRITIC_HIDDEN, _CRITIC_HIDDEN, 1])
        self.generator = RowGenerator(self._network, self._one_hots, self._classes, layout.codings)
        self._descent = Descent(self._network, _RATE, _BETAS)
        self._critic_descent = Descent(self._critic, _CRITIC_RATE, _BETAS)

    def train(self, steps: int, *, active_learning: bool, match_moments: bool) -> None:
        """With moments, most steps train on them alone, which is quicker than an adversarial step."""
        moments = self._moments() if match_moments else None
        for step, rows in enumerate(self._source.batches(self._weighting.weights, steps, _MOMENT_BATCH)):
            loss = self._mismatch(moments, rows) if moments else self._numbers.new_zeros(())
            if not moments or step % _ADVERSARIAL_EVERY == 0:
                loss = loss + self._contest(rows[:_BATCH], step / steps, active_learning=active_learning)
            self._descent.lower(loss, step / steps)

    def _mismatch(self, moments: Moments, rows: Tensor) -> Tensor:
        """The moments' loss. As in a release, the generator is told only each row's label."""
        labels = self._labels_of(rows)
        numbers, logits = self.generator.generate(labels, self._source)
        return _MOMENT_WEIGHT * moments.loss(self._statistics(numbers, self._one_hots.softmax(logits), labels))

    def _contest(self, rows: Tensor, progress: float, *, active_learning: bool) -> Tensor:
        """Train the discriminator on these real rows and as many fakes, and give the generator's loss."""
        categories, condition = self._one_hots.encode(self._codes[rows]), self._labels_of(rows)
        if self._anyway:
            condition = torch.cat([condition, self._some_of(categories)])
        numbers, logits = self.generator.generate(condition, self._source)
        drawn = self._one_hots.draw(logits, self._source)
        real = self._shown(self._numbers[rows].T, categories, condition)
        fake = self._shown(numbers * self._present(drawn), drawn, condition)

        belief = self._discriminate(real, fake.detach(), progress)
        if active_learning:
            chosen = belief.topk(_CONVINCING).indices
            self._discriminate(real[:, chosen], fake.detach()[:, chosen], progress)

        # Equation 5: the mean of -log D(G(z)).
        loss = softplus(-self._critic(fake.T)).mean()
        if self._anyway:
            # The cross-entropy of the levels that the condition asks for.
            loss = loss - (condition[self._classes :] * self._one_hots.softmax(logits).log()).sum() / _BATCH
        return loss

    def _discriminate(self, real: Tensor, fake: Tensor, progress: float) -> Tensor:
        """A step on equation 4, the binary cross-entropy. Returns how real each fake row looked before it."""
        on_real, on_fake = self._critic(torch.cat([real, fake], dim=1).T).view(2, -1)
        self._critic_descent.lower((softplus(-on_real) + softplus(on_fake)).mean(), progress)
        return on_fake.detach()

    def _statistics(self, numbers: Tensor, categories: Tensor, labels: Tensor) -> Tensor:
        """Each number's size, which shows ties that are not monotone; each number; each level; and the label."""
        present = self._present(categories)
        return torch.cat([(numbers.abs() - _MEAN_SIZE) * present, numbers * present, categories, labels])

    def _moments(self) -> Moments:
        columns, count = self._layout.owners, self._widths[0]
        owners = np.concatenate([columns[:count], columns, np.full(self._classes, -1)])
        sample = self._rng.permutation(len(self._labels))[: _MOST_MOMENT_VALUES // len(owners)]
        rows, weighting = self._source.tensor(sample), self._weighting.take(sample)
        real = self._statistics(self._numbers[rows].T, self._one_hots.encode(self._codes[rows]), self._labels_of(rows))
        return Moments(real.T, owners, weighting, self._source)

    def _labels_of(self, rows: Tensor) -> Tensor:
        return torch.zeros(self._classes, len(rows), device=rows.device).scatter_(0, self._labels[rows][None], 1.0)

    def _present(self, categories: Tensor) -> Tensor:
        """For each number, 1 where it is there, and 0 where its cell is missing or a point mass."""
        return pad(categories, (0, 0, 1, 0), value=1.0).index_select(0, self._gates)

    def _some_of(self, categories: Tensor) -> Tensor:
        """The "anyway" condition: each variable's one-hot with some probability, and otherwise zeros."""
        # At most one variable a row on average, or a wide table would never train the bare label that sampling uses.
        share = min(_CONDITION_SHARE, 1 / self._one_hots.count)
        told = (self._source.uniform(_BATCH, self._one_hots.count) < share).T.float().contiguous()
        return categories * told.index_select(0, self._one_hots.owners)

    def _shown(self, numbers: Tensor, categories: Tensor, condition: Tensor) -> Tensor:
        noise = self._source.normal(_BATCH, sum(self._widths)).T
        return torch.cat([torch.cat([numbers, categories]).add(noise, alpha=self._blur), condition])
