"""Steps: what is done to a table before a PET gets it, and to the release afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.random import Generator

from pettk.base.arrays import Ints
from pettk.base.component import Component
from pettk.base.guarantee import Guarantee
from pettk.base.mechanism import Budget
from pettk.base.pet import PET
from pettk.base.table import Table
from pettk.base.tasks import ANY_TASK


@dataclass(frozen=True, eq=False)
class Prepared:
    """What a step makes of the training rows."""

    table: Table
    """What the next step, or the PET, gets. It may list other classes and categories than the real table."""
    sources: Ints | None = None
    """If rows were left out or moved: for each row of `table`, its row in the table that the step was given."""
    details: Mapping[str, float] = field(default_factory=dict)
    """Figures for the report, such as `rare-cells-blanked`. A round that lacks one counts as 0."""
    notes: tuple[str, ...] = ()
    """Sentences for the table's holder alone, such as what a column lost. They reach reports, so they quote no cell."""
    caveats: tuple[str, ...] = ()
    """For the guarantee. They are published, so they must not depend on what a cell holds."""
    state: Any = None
    """Whatever `finish` needs."""


@dataclass(frozen=True, kw_only=True)
class Step(Component):
    """Define `prepare`, `finish` or both. A step is part of what is attacked, as it is of what is handed over.

    A parameter that is named like an option of the run, such as `find_domain`, takes that option's value.
    """

    kind = "steps"
    tasks = ANY_TASK
    effort = (0.002, 0.002)
    default: ClassVar[bool] = False
    """Whether it runs unasked for every PET that it serves. Any other is named in `--step`."""
    order: ClassVar[int] = 50
    """Steps prepare in rising order, and finish in falling order."""
    keeps_dp: ClassVar[bool] = False
    """Whether what it does to one person's rows depends on no other row, except through what it `spends`. If not,
    a DP PET that it serves is refused, since the guarantee would be false."""
    each_table: ClassVar[bool] = False
    """Whether it also runs on each of `Table.linked`, which it gets as a table of its own, with `people`."""

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        """Whether it applies to this PET. The unprotected baseline has no steps."""
        return True

    def check(self, table: Table, set_aside: Mapping[str, str], *, private: bool) -> None:
        """Before any training: raise `InputError` if it cannot suit the whole table. If `private`, read no row."""

    def spends(self, train: Table, pet: PET, guarantee: Guarantee) -> Budget:
        """Its part of a DP PET's budget, for the guarantee's unit and neighbours. The PET gets what is left of ε."""
        return Budget(0.0)

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        """`budget` is what it `spends`, and `pet` and `guarantee` have what all the steps leave.

        Raise `InputError` to stop. In a run, only that cell stops.
        """
        return Prepared(train)

    def settle(self, release: Table, prepared: Prepared, rng: Generator) -> Prepared:
        """Once, on the first release, before `finish`: its last chance to read real rows and to spend its budget.

        The state that it returns holds no real row, and serves every later release of a saved synthesizer.
        """
        return prepared

    def states(self, release: Table, prepared: Prepared) -> Mapping[str, Any]:
        """Plain fields for the side file, after `finish`. Lists are joined; `note` is the recipient's note."""
        return {}

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        """The release, with the columns that `prepare` was given. It is not called for a PET that makes no table."""
        return release

    def unfold(self, table: Table) -> Table:
        """For a default step: the table with further columns for what only its file shows, such as missing codes.

        The attacks get the real rows and the release in this form.
        """
        return table
