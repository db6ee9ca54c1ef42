"""The settings of a run, checked before anything is read or trained."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pettk.base import Guarantee, InputError, suggest
from pettk.base.options import Options, option
from pettk.base.parameters import text
from pettk.components.registry import registry
from pettk.data.options import words

DEFAULT_MAX_RISK = 0.15
"""An advantage of 0.1, which is 55 right guesses in 100, plus the 0.05 that the interval adds on a thousand rows."""

SPECS = "NAME KEY=VALUES"
"""The metavar of an option that names components. Its flag is in the singular, and may be repeated."""
REPEATED = "COLUMN..."
"""The metavar of an option whose flag may be repeated."""


def names(given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text(name).strip() for name in (given if isinstance(given, list | tuple) else [given])))


def over_epsilon(guarantee: Guarantee, most: float | None) -> str | None:
    """In words, if this is a DP guarantee whose ε for one unit replaced is over the limit."""
    if most is None or guarantee.kind != "dp" or (epsilon := guarantee.for_replaced_row()[0]) <= most * (1 + 1e-9):
        return None
    return f"its ε is {epsilon:.4g} for one {guarantee.unit} replaced, over the limit of {most:g}"


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """How the work is done."""

    seed: int = option(0, "N", "the same seed gives the same result", at_least=0)
    jobs: int | None = option(None, "N", "worker processes; 1 is this one (default: one a core, up to 8)", at_least=1)
    scheduler: str | None = option(None, "ADDRESS", "run on this Dask scheduler")
    device: str = option("cpu", "D", "cpu or cuda, for networks and GANs")
    cache: bool = option(True, "", "neither read nor write the cache", read=bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler and self.jobs:
            raise InputError("--jobs and --scheduler exclude each other; a cluster uses the workers that it has")
        # With a scheduler the accelerator is on the workers, and need not be here.
        if self.device != "cpu" and not self.scheduler and self.device not in (devices := registry().devices()):
            raise InputError(f"there is no device {self.device!r} on this machine; {suggest('', devices)}")


@dataclass(frozen=True, kw_only=True)
class StepOptions(Options):
    """What is done before and after the PET. A step's parameter takes the value of the option of its name."""

    steps: Any = option(None, SPECS, "a step to add to the default ones, or a default one at other settings")
    find_domain: float | None = option(
        None,
        "SHARE",
        "the share of ε that finds the bounds and categories which no schema declares (default: by the table's size)",
        above=0,
        below=1,
    )

    def parameters(self) -> dict[str, Any]:
        """The options that were given for the steps' parameters."""
        return {name: value for name, value in self.given().items() if name in _STEP_PARAMETERS}


_STEP_PARAMETERS = StepOptions.__dataclass_fields__.keys() - {"steps"}


@dataclass(frozen=True, kw_only=True)
class Settings(Execution, StepOptions):
    """What to compare, and how to decide. Repeat a flag to name more components; a comma sweeps a value."""

    pets: Any = option(None, SPECS, "a PET (default: a panel from every family)")
    models: Any = option(None, SPECS, "a model (default: each PET's own, and a linear one)")
    attacks: Any = option(None, SPECS, "an attack, or `none` (default: the strong ones that apply)")
    metrics: Any = option(None, SPECS, "a metric (default: the usual ones)")
    repeats: int = option(8, "N", "rounds, each a split", at_least=1)
    train_fraction: float = option(0.5, "F", "the share of the rows that are members", above=0, below=1)
    test_on: Literal["real", "released"] = option("real", "real|released", "released rows flatter a PET")
    positive: object = option(None, "CLASS", "the class for precision and recall (default: the rarer of two)")
    share: Literal["model", "table"] | None = option(
        None, "model|table", "what will leave your hands (default: the model and any table)"
    )
    rank_by: Any = option(
        None, "METRIC", "what ranks the cells (default: the metric that suits the task and what is handed over)"
    )
    max_risk: float | None = option(DEFAULT_MAX_RISK, "R", "the most risk to accept, 0 to 1", at_least=0, at_most=1)
    attacker: Literal["strongest", "quasi-identifiers"] = option(
        "strongest", "WHO", "`quasi-identifiers` judges a table of real rows against someone who knows only those"
    )
    require: Literal["dp"] | None = option(None, "dp", "recommend only a formal guarantee")
    max_epsilon: float | None = option(
        None, "E", "try and recommend only DP with an ε up to this, for one row or person replaced", above=0
    )
    most_exposed: int = option(0, "N", "give the numbers of the N most exposed rows", at_least=0)
    by: Sequence[str] | None = option(None, REPEATED, "give each group of this column its own figures", read=names)
    screening: bool = option(True, "", "give every round even to the choices that are clearly out", read=bool)
    time_limit: float | None = option(None, "SECONDS", "stop then; a large table is first judged on a sample", above=0)
    sample: int | None = option(None, "ROWS", "evaluate on a random sample of about this many rows", at_least=20)
    max_cells: int = option(2000, "N", "the limit on cells in a sweep", at_least=1)

    @property
    def required(self) -> str | None:
        """The kind of guarantee that a choice must have."""
        return "dp" if self.max_epsilon else self.require


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """What to search, and how to decide. Repeat a flag to name more components."""

    min_utility: float | None = option(
        None, "SHARE", "find the most protective setting that keeps this share of the utility", above=0, at_most=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.attacker != "strongest":
            raise InputError("a search goes by the strongest attacker; give --attacker to evaluate, with k=5,10,25")


@dataclass(frozen=True, kw_only=True)
class AuditSettings(Options):
    """How to attack."""

    attacks: Any = option(None, SPECS, "an attack (default: all that apply)")
    most_exposed: int = option(0, "N", "give the numbers of the N most exposed rows", at_least=0)
    seed: int = option(0, "N", "for the attacks' own randomness", at_least=0)
    by: Sequence[str] | None = option(None, REPEATED, "give each group of this column its own figures", read=names)
    max_risk: float | None = option(DEFAULT_MAX_RISK, "R", "the most risk to accept, 0 to 1", at_least=0, at_most=1)


@dataclass(frozen=True, kw_only=True)
class ModelHandover(StepOptions):
    """How to sign the release off."""

    evidence: str | None = option(
        None, "RESULTS_JSON", "stop unless just this was evaluated there, and not ruled out", read=os.fspath
    )
    max_risk: float | None = option(
        None, "R", "the most risk to accept, in place of the evidence's limit; 1 accepts all", at_least=0, at_most=1
    )
    record: str | None = option(
        None, "FILE.json", "add an internal entry there, with the ε spent so far", read=os.fspath
    )


@dataclass(frozen=True, kw_only=True)
class Handover(ModelHandover):
    """How to make the release, and how to sign it off."""

    fake: Sequence[str] | None = option(
        None, "A,B|all", "fill these columns, or all that are set aside, with stand-ins", read=words
    )
    key_file: str | None = option(
        None, "FILE", "the secret that keeps pseudonyms the same in every release; made if absent", read=os.fspath
    )
    overwrite: bool = option(False, "", "replace the output and its side file if they exist", read=bool)
