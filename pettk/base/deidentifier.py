"""PETs that also decide how their file is written: with pseudonyms for keys, or with years for dates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pettk.base.arrays import Floats, Ints
from pettk.base.pet import PET, Release
from pettk.base.step import Step
from pettk.base.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Origin:
    """The real table, as only `protect` has it."""

    table: Table
    set_aside: Mapping[str, str]
    """The columns that were set aside, with why, but for those that get stand-ins."""
    cells: Callable[[str], tuple[Sequence[str], Ints]]
    """For one of those: its distinct cells as text, and which of them each row of `table` has."""
    key: bytes
    """From `--key-file`, or else made for this release and kept nowhere. Nothing may show it."""


@dataclass(frozen=True, eq=False)
class Written:
    """A release as its file shows it."""

    table: Table
    """It may lack columns, hold them in another form, or have set-aside ones. Each is written in its source's place."""
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Plain fields for the side file. `note` lists sentences for the recipient's note."""
    notes: tuple[str, ...] = ()
    """Sentences for the table's holder."""


@dataclass(frozen=True, kw_only=True)
class Deidentifier(PET):
    """Define `release`, which is attacked, and `written`, which may add nothing to it except pseudonyms."""

    publishes = keeps_rows = True
    keyed: ClassVar[bool] = False
    """Whether it takes `--key-file`."""
    steps: ClassVar[tuple[Step, ...]] = ()
    """Steps of its own, for work that must come before the default ones."""

    def secrets(self, origin: Origin) -> Floats | None:
        """`Table.secrets` for the rows that `protect` gives it."""
        return None

    def written(self, release: Release, origin: Origin) -> Written:
        raise NotImplementedError
