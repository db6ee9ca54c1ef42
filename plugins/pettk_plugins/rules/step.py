"""The step `rules`."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table
from pettk.data.rules.finding import rules_of
from pettk.data.rules.mending import mended
from pettk.data.rules.recasting import recast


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
        rules = rules_of(train, find=guarantee.kind != "dp")
        other = recast(train, rules, look=guarantee.kind != "dp")
        return Prepared(other.table, state=(rules, other))

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        rules, other = prepared.state
        table = other.restore(release)
        return mended(table, rules, rng) if rules else table
