"""Studies: a paper's experiments as declarations, and what is made from their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pettk.base.claims import Claim
from pettk.base.component import Component
from pettk.base.estimates import Estimate
from pettk.base.parameters import param

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row: TypeAlias = Mapping[str, str | float | Estimate | None]
"""One line of a table, by column heading. None is "not measured"."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """One call of `pettk.evaluate`, whose arguments the fields are. Components are named by their specs."""

    name: str
    """Its key among the results, and the folder of its `results.json`."""
    data: tuple[str, ...]
    """Data sets in order of preference. The first that is available is used, and `Results.data.name` says which."""
    pets: tuple[str, ...]
    models: tuple[str, ...]
    attacks: tuple[str, ...] | None = ()
    """None stands for the defaults, here and in `metrics`."""
    metrics: tuple[str, ...] | None = None
    repeats: int = 8
    train_fraction: float = 0.5
    test_on: Literal["real", "released"] = "real"
    quasi_identifiers: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a study makes of its results. Figures and tables are written to files named by their keys."""

    claims: Sequence[Claim] = ()
    figures: "Mapping[str, Figure]" = field(default_factory=dict)
    tables: Mapping[str, Sequence[Row]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """What a reader must know before the claims, such as that the data is a stand-in."""


@dataclass(frozen=True, kw_only=True)
class Study(Component):
    """What `pettk reproduce NAME` runs. It trains nothing itself: the ordinary runner runs its experiments."""

    kind = "studies"

    quick: bool = param(False, "run a small version, whose intervals are wider")

    def experiments(self) -> Sequence[Experiment]:
        """They run in this order, and share the cache."""
        raise NotImplementedError

    def findings(self, results: Mapping[str, Any]) -> Findings:
        """From each experiment's `Results`. One whose data was missing is absent, and a cell may be other than `ok`."""
        raise NotImplementedError
