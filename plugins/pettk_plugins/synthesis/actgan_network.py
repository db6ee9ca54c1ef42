"""ACTGAN's two networks and their training. A batch is features x rows."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import one_hot, pad

from pettk.api import Floats, Ints
from pettk_plugins.synthesis.backprop import Perceptron
from pettk_plugins.synthesis.crowd import Crowd
from pettk_plugins.synthesis.layout import Layout
from pettk_plugins.synthesis.moments import Moments
from pettk_plugins.synthesis.tensors import TEMPERATURE, Descent, OneHots, Source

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
        self._gated = source.tensor(np.flatnonzero(layout.gates >= 0))
        self._gating = source.tensor(layout.gates[layout.gates >= 0])
        self._blur = _blur(crowd)
        self._one_hots = OneHots(layout.shares, source)
        self._anyway = anyway and self._one_hots.count > 0
        self._widths = [layout.numbers.shape[1], self._one_hots.width]
        self._conditions = self._classes + self._anyway * self._one_hots.width
        row = sum(self._widths)
        self._network = source.network([_NOISE + self._conditions, _HIDDEN, _HIDDEN, row], batch_norm=True)
        critic = source.network([row + self._conditions, _CRITIC_HIDDEN, _CRITIC_HIDDEN, 1])
        self._descent = Descent(self._network, _RATE, _BETAS)
        self._critic_descent = Descent(critic, _CRITIC_RATE, _BETAS)
        self._generator, self._discriminator = Perceptron(self._network), Perceptron(critic)

    @torch.inference_mode()
    def train(self, steps: int, *, active_learning: bool, match_moments: bool) -> None:
        """With moments, most steps train on them alone, which is quicker than an adversarial step."""
        moments = self._moments() if match_moments else None
        for step, rows in enumerate(self._source.batches(self._crowd.weights, steps, _MOMENT_BATCH)):
            if moments:
                self._match(moments, rows)
            if not moments or step % _ADVERSARIAL_EVERY == 0:
                self._contest(rows[:_BATCH], step / steps, active_learning=active_learning)
            self._descent.step(step / steps)

    def _match(self, moments: Moments, rows: Tensor) -> None:
        """Add the gradient of the moments' loss to the generator's. As in a release, rows are told only their label."""
        labels = self._labels_of(rows)
        numbers, logits, backward = self._generate(labels)
        chances = self._one_hots.softmax(logits)
        present, sizes = self._present(chances), numbers.abs() - _MEAN_SIZE
        gradient = moments.gradient(torch.cat([sizes * present, numbers * present, chances, labels]), _MOMENT_WEIGHT)
        at_sizes, at_numbers, at_chances, _ = gradient.split([self._widths[0], *self._widths, self._classes])
        self._through_present((at_sizes * sizes).addcmul_(at_numbers, numbers), at_chances)
        at_numbers.addcmul_(at_sizes, numbers.sign()).mul_(present)
        backward(at_numbers, self._one_hots.through_softmax(at_chances, chances))

    def _contest(self, rows: Tensor, progress: float, *, active_learning: bool) -> None:
        """Train the discriminator on these real rows and as many fakes, and add to the generator's gradient."""
        categories, condition = self._one_hots.encode(self._codes[rows]), self._labels_of(rows)
        if self._anyway:
            condition = torch.cat([condition, self._some_of(categories)])
        numbers, logits, backward = self._generate(condition)
        drawn = self._one_hots.draw(logits)
        present = self._present(drawn)
        real = self._shown(self._numbers[rows].T, categories, condition)
        fake = self._shown(numbers * present, drawn, condition)

        belief = self._discriminate(real, fake, progress)
        if active_learning:
            chosen = belief.topk(_CONVINCING).indices
            self._discriminate(real.index_select(1, chosen), fake.index_select(1, chosen), progress)

        # Equation 5: the mean of -log D(G(z)).
        verdicts, to_fake = self._discriminator(fake, learn=False)
        at_fake = self._discriminator.at_inputs(to_fake((verdicts.sigmoid() - 1) / _BATCH), sum(self._widths))
        at_numbers, at_drawn = at_fake.split(self._widths)
        self._through_present(at_numbers * numbers, at_drawn)
        at_logits = self._one_hots.through_softmax(at_drawn, drawn) / TEMPERATURE
        if self._anyway:
            # The cross-entropy of the levels that the condition asks for.
            asked = condition[self._classes :]
            at_logits.add_(self._one_hots.softmax(logits) * self._one_hots.totals(asked) - asked, alpha=1 / _BATCH)
        backward(at_numbers * present, at_logits)

    def _discriminate(self, real: Tensor, fake: Tensor, progress: float) -> Tensor:
        """A step on equation 4, the binary cross-entropy. Returns how real each fake row looked before it."""
        rows = real.shape[1]
        verdicts, backward = self._discriminator(torch.cat([real, fake], dim=1))
        errors = verdicts.sigmoid()
        errors[:, :rows].sub_(1)
        backward(errors.div_(rows))
        self._critic_descent.step(progress)
        return verdicts[0, rows:]

    @torch.inference_mode()
    def sample(self, labels: Ints) -> Floats:
        """A row for each label, conditioned on nothing else."""
        self._network.eval()
        numbers, scores = [], []
        for chunk in self._source.tensor(labels).split(_CHUNK):
            inputs = torch.cat([self._source.normal(len(chunk), _NOISE), one_hot(chunk, self._conditions)], dim=1)
            made, outputs = self._network(inputs).split(self._widths, dim=1)
            numbers.append(made.cpu())
            scores.append(self._one_hots.perturb(self._one_hots.logits(outputs.T, _LOGIT_GAIN)).T.cpu())
        return self._layout.decode(torch.cat(numbers).numpy(), torch.cat(scores).numpy(), self._rng)

    def _moments(self) -> Moments:
        """Of each number's size, which shows ties that are not monotone; each number; each level; and the label."""
        columns, count = self._layout.owners, self._widths[0]
        owners = np.concatenate([columns[:count], columns, np.full(self._classes, -1)])
        sample = self._rng.permutation(len(self._labels))[: _MOST_MOMENT_VALUES // len(owners)]
        rows, crowd = self._source.tensor(sample), self._crowd.take(sample)
        numbers, categories = self._numbers[rows].T, self._one_hots.encode(self._codes[rows])
        sizes = (numbers.abs() - _MEAN_SIZE) * self._present(categories)
        return Moments(torch.cat([sizes, numbers, categories, self._labels_of(rows)]).T, owners, crowd, self._source)

    def _labels_of(self, rows: Tensor) -> Tensor:
        return torch.zeros(self._classes, len(rows), device=rows.device).scatter_(0, self._labels[rows][None], 1.0)

    def _present(self, categories: Tensor) -> Tensor:
        """For each number, 1 where it is there, and 0 where its cell is missing or a point mass."""
        return pad(categories, (0, 0, 1, 0), value=1.0).index_select(0, self._gates)

    def _through_present(self, gradient: Tensor, at_categories: Tensor) -> None:
        """Add to `at_categories` what a gradient at `_present` means for them. No level gates two numbers."""
        at_categories.index_add_(0, self._gating, gradient.index_select(0, self._gated))

    def _some_of(self, categories: Tensor) -> Tensor:
        """The "anyway" condition: each variable's one-hot with some probability, and otherwise zeros."""
        # At most one variable a row on average, or a wide table would never train the bare label that sampling uses.
        share = min(_CONDITION_SHARE, 1 / self._one_hots.count)
        told = (self._source.uniform(_BATCH, self._one_hots.count) < share).T.float().contiguous()
        return categories * told.index_select(0, self._one_hots.owners)

    def _generate(self, condition: Tensor) -> tuple[Tensor, Tensor, Callable[[Tensor, Tensor], Tensor]]:
        """Numbers and logits, and what adds a gradient at each of the two to the generator's."""
        noise = self._source.normal(condition.shape[1], _NOISE).T
        outputs, to_weights = self._generator(torch.cat([noise, condition]))
        numbers, levels = outputs.split(self._widths)
        logits = self._one_hots.logits(levels, _LOGIT_GAIN)

        def backward(at_numbers: Tensor, at_logits: Tensor) -> Tensor:
            return to_weights(torch.cat([at_numbers, self._one_hots.through_logits(at_logits, logits, _LOGIT_GAIN)]))

        return numbers, logits, backward

    def _shown(self, numbers: Tensor, categories: Tensor, condition: Tensor) -> Tensor:
        shown, width = torch.cat([numbers, categories, condition]), sum(self._widths)
        shown[:width].add_(self._source.normal(_BATCH, width).T, alpha=self._blur)
        return shown
