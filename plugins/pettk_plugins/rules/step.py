"""The step `rules`."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table


@dataclass(frozen=True, kw_only=True)
class Rules(Step):
    """Keeps the table's rules in a synthesizer's rows. Under DP, only those that the schema declares."""

    name = "rules"
    default = True
    order = 80
    keeps_dp = True

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        from pettk_plugins.rules.finding import rules_of
        from pettk_plugins.rules.reparameterization import reparameterized

        rules = rules_of(train, find=guarantee.kind != "dp")
        table, restore = reparameterized(train, rules, look=guarantee.kind != "dp")
        return Prepared(table, state=(rules, restore))

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        from pettk_plugins.rules.repair import repaired

        rules, restore = prepared.state
        return repaired(restore(release), rules, rng)
