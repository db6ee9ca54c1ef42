"""PETs: what changes the data, the training, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from numpy.random import Generator

from pettk.base.arrays import Floats, Ints
from pettk.base.component import Component
from pettk.base.guarantee import Guarantee
from pettk.base.model import Model
from pettk.base.table import Table


@dataclass(frozen=True, eq=False)
class Release:
    """A protected table, with the features and classes of the real one."""

    table: Table
    sources: Ints | None = None
    """Where released rows stand for real ones: the training row of each. Metrics see this; attacks do not."""
    details: Mapping[str, float] = field(default_factory=dict)
    """Figures for the report, such as `rows-suppressed`. They are averaged over the rounds."""


class RowSampler(Protocol):
    """What a synthesizer has learnt. It is saved and handed over, so it holds no value of a real row.

    It is made of numeric arrays, plain data, and dataclasses from the PET's own package or from `pettk.api`.
    """

    def sample(self, rows: int, rng: Generator) -> Table:
        """New rows, under the same columns each time."""


@dataclass(frozen=True, kw_only=True)
class PET(Component):
    """Define `release` to change the data, or `adapt` to change the training."""

    kind = "pets"
    publishes: ClassVar[bool] = False
    """Whether the released table is meant to be shared. If so, it is attacked as well as the model."""
    row_wise: ClassVar[bool] = False
    """Whether each row is protected on its own, so that test rows can be released apart from training rows."""
    synthesizes: ClassVar[bool] = False
    """Whether it makes new rows from any table. It then learns from columns in which the table's rules cannot break."""
    keeps_rows: ClassVar[bool] = False
    """Whether it releases real rows, with no more changed than the quasi-identifiers that the user names."""
    links_rows: ClassVar[bool] = False
    """Whether its release says which rows are one person's, in `people`. The file then gives each a fresh key."""
    takes_linked: ClassVar[bool] = False
    """Whether it also releases the tables in `Table.linked`. Any other PET declines linked tables."""
    default_model: ClassVar[str | None] = None
    """The spec of the model to use where the user names none."""
    promise: ClassVar[str] = "none"
    """Its guarantee in a few words, for `pettk describe`."""
    baseline: ClassVar[bool] = False
    """Whether this is the unprotected baseline, which every run includes."""
    panel: ClassVar[tuple[Mapping[str, Any], ...]] = ()
    """The settings at which it joins a run that names no PET."""
    reserve: ClassVar[tuple[Mapping[str, Any], ...]] = ()
    """For a PET that is too slow for the panel: the settings at which it joins a run that requires its guarantee."""
    stack_size: ClassVar[int] = 1
    """How many rounds `release_many` should get at once."""

    def check(self, table: Table) -> None:
        """Before any training: raise `InputError` or `Incompatible` if these parameters cannot suit `table`."""

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        """What it promises for these rows. `model` is the one given to `adapt`, or None where only a table is made."""
        return Guarantee()

    def added_variance(self) -> float:
        """Without DP: the variance that its learning adds to an estimate, as a multiple of the sampling variance."""
        return 0.0

    def release(self, train: Table, rng: Generator) -> Release:
        """Protect the rows, with all randomness from `rng`."""
        return Release(train)

    def release_many(self, jobs: Sequence[tuple[Table, Generator]]) -> list[Release]:
        """Several releases at once. They share no state."""
        return [self.release(train, rng) for train, rng in jobs]

    def sampler(self, train: Table, rng: Generator) -> RowSampler:
        """For `pettk.synthesizer`. Such a PET has a parameter `rows`, by which a large release is attacked."""
        raise NotImplementedError

    def signals(self, sampler: RowSampler, rows: Table, rng: Generator) -> Floats | None:
        """`Scores.signals` for these rows, read from the sampler's own numbers. With None its risk has no upper end."""

    def adapt(self, model: Model) -> Model:
        """The model to train in place of `model`. Raise `Incompatible` if it does not offer what is needed."""
        return model

    @classmethod
    def changes_data(cls) -> bool:
        return cls.release is not PET.release
