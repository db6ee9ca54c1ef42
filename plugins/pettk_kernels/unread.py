"""The state of a step that takes noisy figures from the real rows once the first release is there."""

from dataclasses import dataclass
from typing import Self

from pettk.base import PET, Table

_LEAST_VARIANCE = 0.5


@dataclass(frozen=True, eq=False)
class Unread:
    """The real rows until `Step.settle`, and the noise with which to read them."""

    real: Table
    variance: float = 0.0
    """Of each person's random weight."""
    rho: float | None = None
    """Under DP, in place of that: the zCDP budget for each reading."""

    @classmethod
    def weighted(cls, real: Table, pet: PET) -> Self:
        """With as much noise as the synthesizer's own, so that the step does not undo it."""
        return cls(real, max(pet.added_variance(), _LEAST_VARIANCE))
