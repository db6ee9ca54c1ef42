"""`dp:sgd`: clipped and noised gradients, with a guarantee."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from pettk.api import Dial, Differentiable, GradientRule, Guarantee, Incompatible, Model, Table, param
from pettk_kernels.delta import check_delta, count_people, default_delta
from pettk_plugins.networks.accounting import noise_multiplier
from pettk_plugins.networks.draws import gaussian
from pettk_plugins.networks.gradient_pet import GradientPET
from pettk_plugins.networks.models import MLP


@dataclass(frozen=True, kw_only=True)
class DPSGD(GradientPET):
    """Differentially private training of a network (Abadi et al. 2016).

    Batches are Poisson samples, each row's gradient is clipped, and Gaussian noise goes on their sum. It takes any
    differentiable model that treats each row on its own, which rules out BatchNorm. The accountant decides how much
    noise ε needs: rdp is Opacus's and needs the least, and naive is that of Selvarathnam et al. 2023.
    """

    name = "dp:sgd"
    title = "private training of a neural network"
    promise = "(ε, δ)-DP for one row, or person, added or removed"
    dial = Dial("epsilon", "lower", (0.01, 1000), "ε")
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    epsilon: float = param(1.0, "the privacy budget of the whole training", at_least=1e-6, at_most=1e6)
    delta: float | None = param(
        None, "δ, below 1 / rows; by default the lower of 1e-5 and 0.1 / rows", at_least=1e-100, below=1
    )
    clip: float = param(1.0, "the largest L2 norm of one row's gradient", at_least=1e-6, at_most=1e6)
    accountant: Literal["rdp", "zcdp", "advanced", "naive"] = param("rdp", "how ε and δ become an amount of noise")
    rows_per_person: int = param(
        1, "with --group, the most rows of one person that are used; more cost no noise", at_least=1
    )

    def check(self, table: Table) -> None:
        check_delta(self.name, self.delta, table)

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        loose = f"The {self.accountant} accountant can add far more noise than this ε needs; rdp adds the least."
        return Guarantee(
            kind="dp",
            epsilon=self.epsilon,
            delta=self.delta or default_delta(train),
            neighbours="add-remove",
            unit="row" if train.people is None else "person",
            caveats=("row-count-public", "floating-point-noise"),
            note=None if self.accountant == "rdp" else loose,
        )

    def adapt(self, model: Model) -> Model:
        if isinstance(model, MLP) and model.norm == "batch":
            raise Incompatible(
                f"{self.name} cannot bound a row's effect on {model.name}, whose BatchNorm mixes the rows of a batch; "
                f"use {model.name} norm=layer"
            )
        return super().adapt(model)

    def rule(self, model: Differentiable, table: Table) -> GradientRule:
        if not (people := count_people(table)):
            raise Incompatible(f"{self.name} has no row to learn from")
        batch, steps = model.schedule(people)
        delta = self.delta or default_delta(table)
        sigma = noise_multiplier(self.accountant, self.epsilon, delta, batch / people, steps)
        noise = partial(gaussian, sigma * self.clip / batch)
        return GradientRule(noise=noise, clip=self.clip, rows_per_person=self.rows_per_person)
