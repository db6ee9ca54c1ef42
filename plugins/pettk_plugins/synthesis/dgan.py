"""DoppelGANger."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import Table, param
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.synthesizer import Sampler, Smoothed


@dataclass(frozen=True, kw_only=True)
class DGAN(Smoothed):
    """DoppelGANger (Lin et al. 2020), with each row a sequence of length 1.

    A perceptron makes the attributes (the label and the categories), and an LSTM makes the numbers from them. One
    WGAN-GP critic judges whole rows and another the attributes alone.
    """

    name = "synthetic:dgan"
    title = "synthesis by a neural network"
    effort = (3, 0.1)
    requires = ("torch", "scipy")

    steps: int = param(800, "Training steps, each on 128 rows.", at_least=1)

    def _learn(self, train: Table, weighting: PersonWeights, rng: Generator) -> Sampler:
        from pettk_plugins.synthesis.dgan_network import trained
        from pettk_plugins.synthesis.layout import Layout

        return trained(Layout.fit(train, weighting, rng), train.labels, weighting, self.steps, rng)
