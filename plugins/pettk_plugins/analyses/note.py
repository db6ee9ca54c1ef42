"""The step `note`: what the recipient of synthetic rows must know."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, Prepared, Step, Table

_SYNTHETIC = (
    "The rows are synthetic, and none is a real person's. The table was made to keep each column's distribution and "
    "the clear relations between columns. A weak relation can be flattened or lost, so finding no effect here does "
    "not show that there is none. Confirm any finding on the real rows."
)
_NOT_FOR = (
    "Do not use it to decide about a person, to link with other data, to study a small group, a rare value or an "
    "extreme, or to choose a model by trying many."
)


@dataclass(frozen=True, kw_only=True)
class Note(Step):
    """Tells the recipient of synthetic rows what they are good for, and by how much to widen standard errors.

    It changes no row. The factor is that of Raab, Nowok and Dibben (2016), with the synthesizer's own noise added.
    """

    name = "note"
    default = True
    order = 75
    keeps_dp = True
    effort = (0.0, 0.0)

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        """The state is the variance of what was learnt, in units of one person's. DP noise has no such figure."""
        if guarantee.kind == "dp":
            return Prepared(train)
        return Prepared(train, state=(1 + pet.added_variance()) / len(np.unique(train.persons)))

    def states(self, release: Table, prepared: Prepared) -> Mapping[str, Any]:
        factor = prepared.state and round(math.sqrt(1 + prepared.state * len(np.unique(release.persons))), 2)
        intervals = (
            "Software takes the rows for real ones, so its intervals are too narrow and its p-values too small. "
        )
        if factor:
            intervals += (
                f"Unless an analysis is named here with a factor of its own, multiply standard errors by {factor:g}. "
                "That allows for the noise of synthesis, but not for a relation that was lost."
            )
        else:
            intervals += "No factor corrects them, unless an analysis is named here with one."
        weighted = [f"Weight every estimate by the column {release.weight!r}."] * bool(release.weight)
        return {
            "standard_error_factor": factor,
            "general_standard_error_factor": factor,
            "analyses": [],
            "note": [_SYNTHETIC, intervals, *weighted, _NOT_FOR],
        }
