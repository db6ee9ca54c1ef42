"""`gradient:MECHANISM`: noise on unclipped gradients (Razi et al. 2025)."""

import copy
from dataclasses import dataclass, fields
from functools import partial
from typing import ClassVar, get_type_hints

from pettk.api import Dial, Differentiable, GradientRule, Guarantee, Mechanism, Model, Table, param
from pettk_plugins.networks.gradient_pet import GradientPET

_HELP = """Adds {name} noise to each step's gradient; no guarantee.

As in Razi et al. 2025, every parameter's gradient gets a draw of its own, and nothing is clipped or accounted for.
For differential privacy, use dp:sgd.
"""


@dataclass(frozen=True, kw_only=True)
class GradientNoise(GradientPET):
    mechanism: ClassVar[type[Mechanism]]
    dial = Dial("scale", "higher", (0.001, 10))

    scale: float = param(1.0, "the scale of the noise on the batch's mean gradient", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._mechanism()  # It may have checks of its own.

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(
            note="Gradients are not clipped, so nothing bounds one row's effect and the noise gives no ε; "
            "for differential privacy, use dp:sgd."
        )

    def rule(self, model: Differentiable, table: Table) -> GradientRule:
        return GradientRule(noise=partial(self._mechanism().sample, self.scale))

    def _mechanism(self) -> Mechanism:
        return self.mechanism(**{own.name: getattr(self, own.name) for own in fields(self.mechanism) if own.init})


def gradient_pet(mechanism: type[Mechanism]) -> type[GradientNoise]:
    """The PET for one mechanism, with that mechanism's parameters beside `scale`."""
    hints = get_type_hints(mechanism)
    carried = {own.name: copy.copy(own) for own in fields(mechanism) if own.init and own.name != "scale"}
    namespace = {
        "__doc__": _HELP.format(name=mechanism.name.removesuffix("-noise")),
        "__module__": __name__,
        "__annotations__": {name: hints[name] for name in carried},
        "name": f"gradient:{mechanism.name}",
        "title": "training a neural network with noise",
        "mechanism": mechanism,
        "parts": (mechanism,),
        "requires": (*GradientNoise.requires, *mechanism.requires),
        "panel": ({},) if mechanism.name == "laplace" else (),
        **carried,
    }
    return dataclass(frozen=True, kw_only=True)(type(f"Gradient{mechanism.__name__}", (GradientNoise,), namespace))
