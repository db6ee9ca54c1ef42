"""The step `domains`."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table, param
from pettk_plugins.domains.finding import DELTA, with_private_domains


@dataclass(frozen=True, kw_only=True)
class Domains(Step):
    """Finds the bounds, categories and classes that no schema declares, from a part of a DP PET's ε."""

    name = "domains"
    default = True
    order = 10
    keeps_dp = True

    find_domain: float | None = param(None, "The share of ε that it spends.", above=0, below=1)

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return guarantee.kind == "dp"

    def spends(self, train: Table, pet: PET, guarantee: Guarantee) -> Budget:
        return Budget(0.0) if train.declared else Budget((self.find_domain or 0.3) * (guarantee.epsilon or 0), DELTA)

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        return Prepared(train if train.declared else with_private_domains(train, budget.epsilon, guarantee.unit, rng))
