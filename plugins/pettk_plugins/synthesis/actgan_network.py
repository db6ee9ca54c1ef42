"""ACTGAN's two networks and their training."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from pettk.api import Floats, Ints
from pettk_plugins.synthesis.crowd import Crowd
from pettk_plugins.synthesis.layout import Layout
from pettk_plugins.synthesis.moments import Moments
from pettk_plugins.synthesis.tensors import Descent, OneHots, Source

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


def _blur(crowd: Crowd) -> float:
    """The noise on all that the discriminator sees, which keeps the generator from closing in on single real rows.

    Like a kernel's bandwidth, it narrows as people get more.
    """
    return min(max(0.3 * (500 * crowd.smoothing / len(crowd)) ** 0.25, 0.15), 1.0)


class ConditionalGAN:
    """A generator of rows given their label, and the discriminator that it learns against."""

    def __init__(self, layout: Layout, labels: Ints, crowd: Crowd, rng: Generator, *, anyway: bool) -> None:
        self._layout, self._crowd, self._rng = layout, crowd, rng
        self._source = source = Source(rng)
        self._numbers, self._codes = source.tensor(layout.numbers), source.tensor(layout.codes)
        self._labels, self._classes = source.tensor(labels), int(labels.max()) + 1
        self._gates = source.tensor(layout.gates + 1)
        self._blur = _blur(crowd)
        self._one_hots = OneHots(layout.shares, source)
        self._anyway = anyway and self._one_hots.count > 0
        self._widths = [layout.numbers.shape[1], self._one_hots.width]
        self._conditions = self._classes + self._anyway * self._one_hots.width
        row = sum(self._widths)
        self._generator = source.network([_NOISE + self._conditions, _HIDDEN, _HIDDEN, row], batch_norm=True)
        self._discriminator = source.network([row + self._conditions, _CRITIC_HIDDEN, _CRITIC_HIDDEN, 1])

    def train(self, steps: int, *, active_learning: bool, match_moments: bool) -> None:
        """With moments, most steps train on them alone, which takes a third of the time of an adversarial step."""
        generator = Descent(self._generator, _RATE, _BETAS)
        discriminator = Descent(self._discriminator, _CRITIC_RATE, _BETAS)
        moments = self._moments() if match_moments else None
        for step, rows in enumerate(self._source.batches(self._crowd.weights, steps, _MOMENT_BATCH)):
            progress, losses = step / steps, []
            if moments:
                # Like a release's, these rows are told only their label.
                condition = one_hot(self._labels[rows], self._conditions).float()
                numbers, logits = self._generate(condition)
                made = self._statistics(numbers, self._one_hots.softmax(logits), condition)
                losses.append(_MOMENT_WEIGHT * moments.loss(made))
            if not moments or step % _ADVERSARIAL_EVERY == 0:
                losses.append(self._contest(rows[:_BATCH], discriminator, progress, active_learning=active_learning))
            generator.step(sum(losses[1:], losses[0]), progress)

    def _contest(self, rows: Tensor, discriminator: Descent, progress: float, *, active_learning: bool) -> Tensor:
        """Train the discriminator on these real rows and as many fakes, and give the generator's loss."""
        categories = self._one_hots.encode(self._codes[rows])
        condition = one_hot(self._labels[rows], self._conditions).float()
        if self._anyway:
            condition[:, self._classes :] = self._some_of(categories)
        numbers, logits = self._generate(condition)
        drawn = self._one_hots.draw(logits)
        real = self._shown(self._numbers[rows], categories, condition)
        fake = self._shown(self._gated(numbers, drawn), drawn, condition)

        loss, belief = self._discriminator_loss(real, fake.detach())
        discriminator.step(loss, progress)
        if active_learning:
            chosen = belief.topk(_CONVINCING).indices
            discriminator.step(self._discriminator_loss(real[chosen], fake.detach()[chosen])[0], progress)

        loss = softplus(-self._discriminator(fake)).mean()  # Equation 5: -log D(G(z)).
        if self._anyway:
            loss = loss - (condition[:, self._classes :] * self._one_hots.log_softmax(logits)).sum() / _BATCH
        return loss

    @torch.no_grad()
    def sample(self, labels: Ints) -> Floats:
        """A row for each label, conditioned on nothing else."""
        self._generator.eval()
        numbers, scores = [], []
        for chunk in self._source.tensor(labels).split(_CHUNK):
            made, logits = self._generate(one_hot(chunk, self._conditions).float())
            numbers.append(made.cpu())
            scores.append(self._one_hots.perturb(logits).cpu())
        return self._layout.decode(torch.cat(numbers).numpy(), torch.cat(scores).numpy(), self._rng)

    def _moments(self) -> Moments:
        columns, count = self._layout.owners, self._widths[0]
        owners = np.concatenate([columns[:count], columns, np.full(self._classes, -1)])
        sample = self._rng.permutation(len(self._labels))[: _MOST_MOMENT_VALUES // len(owners)]
        rows, crowd = self._source.tensor(sample), self._crowd.take(sample)
        labels = one_hot(self._labels[rows], self._classes).float()
        real = self._statistics(self._numbers[rows], self._one_hots.encode(self._codes[rows]), labels)
        return Moments(real, owners, crowd, self._source)

    def _statistics(self, numbers: Tensor, categories: Tensor, conditions: Tensor) -> Tensor:
        """Each number and its size, which shows ties that are not monotone; each level; and the label."""
        sizes, numbers = self._gated(numbers.abs() - _MEAN_SIZE, categories), self._gated(numbers, categories)
        return torch.cat([sizes, numbers, categories, conditions[:, : self._classes]], dim=1)

    def _gated(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """Numbers, as 0 where their cell is missing or a point mass."""
        return numbers * torch.nn.functional.pad(categories, (1, 0), value=1.0).index_select(1, self._gates)

    def _some_of(self, categories: Tensor) -> Tensor:
        """The "anyway" condition: each variable's one-hot with some probability, and otherwise zeros."""
        # At most one variable a row on average, or a wide table would never train the bare label that sampling uses.
        share = min(_CONDITION_SHARE, 1 / self._one_hots.count)
        return categories * (self._source.uniform(_BATCH, self._one_hots.count) < share)[:, self._one_hots.owners]

    def _generate(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        noise = self._source.normal(len(condition), _NOISE)
        numbers, outputs = self._generator(torch.cat([noise, condition], dim=1)).split(self._widths, dim=1)
        return numbers, self._one_hots.logits(_LOGIT_GAIN * outputs)

    def _shown(self, numbers: Tensor, categories: Tensor, condition: Tensor) -> Tensor:
        rows = torch.cat([numbers, categories], dim=1)
        return torch.cat([rows.add(self._source.normal(*rows.shape), alpha=self._blur), condition], dim=1)

    def _discriminator_loss(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 4, the binary cross-entropy; and how real each fake row looks."""
        on_real, on_fake = self._discriminator(torch.cat([real, fake])).view(2, -1)
        return (softplus(-on_real) + softplus(on_fake)).mean(), on_fake.detach()
