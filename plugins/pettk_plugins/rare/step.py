"""The step `rare`."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table
from pettk_plugins.rare.blanking import without_rare


@dataclass(frozen=True, kw_only=True)
class Rare(Step):
    """Blanks the categories that few people hold."""

    name = "rare"
    default = True
    order = 20

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return guarantee.kind != "dp"

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        table, blanked = without_rare(train, spare_declared=False)
        return Prepared(table, details={"rare-cells-blanked": blanked} if blanked else {})
