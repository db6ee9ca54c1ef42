"""Sampling weights in a release: the step that hides and calibrates them, and the attack that reads them."""

from pettk.api import Attack, Step, hookimpl
from pettk_plugins.weights.attack import WeightedMarginals
from pettk_plugins.weights.step import Weights


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Weights]


@hookimpl
def pettk_attacks() -> list[type[Attack]]:
    return [WeightedMarginals]
