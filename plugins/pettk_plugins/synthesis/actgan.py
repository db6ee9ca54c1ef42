"""The anyway conditional tabular GAN."""

from dataclasses import dataclass, replace
from typing import Any, cast

from numpy.random import Generator

from pettk.api import Floats, Table, param
from pettk_plugins.synthesis.likelihood import read
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Fitted, Sampler, Smoothed

_TAUGHT = 8000
"""The made rows from which a saved synthesizer learns its label model again."""


@dataclass(frozen=True, kw_only=True)
class ACTGAN(Smoothed):
    """A conditional GAN with active learning (Razi et al. 2025, section V-C).

    It has the paper's cross-entropy losses and active-learning step, and the "anyway" conditioning of the published
    model of the same name. Beyond both, its generator is told the real rows' clearest correlations, and its rows'
    labels are redrawn from a cross-validated model of the real ones: the GAN alone makes the classes look easier to
    tell apart than they are.
    """

    name = "synthetic:actgan"
    title = "synthesis by a neural network"
    effort = (1.0, 0.04)
    requires = ("torch", "sklearn")
    panel = ({},)

    steps: int | None = param(
        None, "Training steps; by default 40 to 200 as the rows grow, and three times that without moments.", at_least=1
    )
    active_learning: bool = param(True, "After each of its steps, retrain the discriminator on the best fakes.")
    anyway: bool = param(True, "Condition on random sets of categorical columns as well as on the label.")
    moments: bool = param(True, "Also train the generator to match the correlations that chance does not explain.")
    calibrate: bool = param(True, "Redraw the labels so that the classes overlap as the real ones do.")

    def sampler(self, train: Table, rng: Generator) -> Fitted:
        from pettk_plugins.synthesis.calibration import Calibrated
        from pettk_plugins.synthesis.kept import Student

        fitted = self.fit(train, rng)
        learnt: Any = fitted.sampler
        if not isinstance(learnt, Calibrated):
            return replace(fitted, sampler=learnt.in_numpy())
        plain = replace(fitted, sampler=cast(Any, learnt.sampler).in_numpy())
        features = learnt.encoder.transform(plain.sample(_TAUGHT, rng)).clip(-4, 4)
        student: Any = Student.fit(features, learnt.model.logits(features), rng)
        return replace(fitted, sampler=replace(learnt, sampler=plain.sampler, model=student))

    def signals(self, sampler: Any, rows: Table, rng: Generator) -> Floats:
        return read(sampler, rows, rng)

    def _learn(self, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        from pettk_plugins.synthesis.actgan_network import ConditionalGAN
        from pettk_plugins.synthesis.calibration import Calibrated
        from pettk_plugins.synthesis.layout import Layout

        steps = self.steps or min(max(round(4 * len(train) ** 0.5), 40), 200) * (1 if self.moments else 3)
        gan = ConditionalGAN(Layout.fit(train, weighting, rng), train.labels, weighting, rng, anyway=self.anyway)
        gan.train(steps, active_learning=self.active_learning, match_moments=self.moments)
        return Calibrated.fit(gan.generator, train, weighting, rng) if self.calibrate else gan.generator
