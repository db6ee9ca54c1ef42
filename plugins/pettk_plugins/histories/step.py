"""The step `constants`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table
from pettk_kernels.histories import levels, person_of


@dataclass(frozen=True, kw_only=True)
class Constants(Step):
    """Keeps a column that is constant for each real person constant for each synthetic one.

    It finishes last, since another step may have changed single rows. It reads the real rows, so it is not for DP.
    """

    name = "constants"
    default = True
    order = 5

    def suits(self, table: Table) -> bool:
        return table.people is not None

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes and pet.links_rows and guarantee.kind != "dp"

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        return Prepared(train, state=levels(train)[1].constant)

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        if release.people is None:
            return release
        people, constant = person_of(release), prepared.state
        first = np.unique(people, return_index=True)[1][people]
        values = np.where(constant[: len(release.columns)], release.values[first], release.values)
        labels = release.labels[first] if release.task == "classification" and constant[-1] else release.labels
        return replace(release, values=values, labels=labels)
