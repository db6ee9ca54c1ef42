"""A model's output beside the truth."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from pettk.base.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's output on the test rows of one round.

    In a regression `labels` are the true numbers, and `probabilities` is one column of predicted ones.
    """

    labels: NDArray[Any]
    probabilities: Floats
    positive: int | None
    """The positive class; None where there are many classes and the user named none, so metrics macro-average."""

    @property
    def predicted(self) -> NDArray[Any]:
        """The likeliest class, or the predicted number."""
        return self.probabilities.argmax(axis=1)

    def take(self, rows: Ints) -> Self:
        return replace(self, labels=self.labels[rows], probabilities=self.probabilities[rows])


class PredictedNumbers(Predictions):
    @property
    def predicted(self) -> NDArray[Any]:
        return self.probabilities[:, 0]
