"""What a run found: cells with intervals, and the choice among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from pettk.base import Dial, Estimate, Guarantee, listed
from pettk.base.jsonable import Plain
from pettk.base.table import TaskName
from pettk.components.attempts import Status
from pettk.components.estimator import NO_MODEL
from pettk.data.pictures import Pooled
from pettk.data.summary import DataSummary
from pettk.results.subgroups import Subgroups, Trait
from pettk.risk.records import Assessment, Exposure, Risk

FORMAT = 1
SCREENED = "glanced"
"""The stage of a cell that was measured in two rounds only, as results store it."""
FEW_ROUNDS = 2
TieBreak: TypeAlias = Literal["fairness", "risk", "epsilon", "utility"]


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """How a run was set up."""

    seed: int = 0
    repeats: int = 8
    train_fraction: float = 0.5
    test_on: Literal["real", "released"] = "real"
    group: str | None = None
    positive: str | None = None
    share: Literal["model", "table"] | None = None
    task: TaskName = "classification"
    headline: str | None = None
    """The metric by which cells are ranked."""
    usefulness: str | None = None
    """The metric in which a cell must beat a guess, if that is not the headline."""
    better: dict[str, Literal["higher", "lower"]] = field(default_factory=dict)
    """Which way is better, by metric. It is "higher" for one that is not listed."""
    watched: tuple[str, ...] = ()
    """The metrics in which a subgroup's loss draws a warning."""
    weak: dict[str, float] = field(default_factory=dict)
    """For the recipient's metrics, the value past which a release is called weak."""
    findings: dict[str, str] = field(default_factory=dict)
    """For the same metrics, the sentence that states a release's figure and the real rows', with a {} for each."""
    unfit: dict[str, float] = field(default_factory=dict)
    """For the same metrics, the value past which a DP table is not recommended."""
    checked: tuple[str, ...] = ()
    """The recipient's metrics that the answer always gives."""
    decisive: tuple[str, ...] = ()
    """The recipient's metrics that rank tables together with the headline, unless that `ranks_alone`."""
    ranks_alone: bool = False
    attacker_knows: tuple[str, ...] = ()
    """With `--attacker quasi-identifiers`, those columns. A table of real rows is then judged by `limited`."""
    limited: tuple[str, ...] = ()
    """The figures of a cell's `linkage` that the risk limit then applies to."""
    majority: dict[str, float] = field(default_factory=dict)
    """The utility of a guess, such as always predicting the majority class, by metric."""
    unprotected: dict[str, float] = field(default_factory=dict)
    """The best figure that any baseline reached, by metric."""
    unitless: tuple[str, ...] = ()
    """The metrics whose best value is 1, such as the AUC. The others may be in the target's units."""
    kind: Literal["evaluate", "search", "audit"] = "evaluate"
    audited: str | None = None
    """In an audit of a file or folder, its name: the release, or a model's predictions. A file has the hash too."""
    audited_sha256: str | None = None
    min_utility: float | None = None
    """In a search: the share of the unprotected figure that had to be kept."""
    sampled_from: int | None = None
    """The rows of the whole table, if the run took a sample."""
    stopped: Literal["time limit", "interrupted"] | None = None
    unfinished: tuple[str, ...] = ()
    """What had not been measured when it stopped."""
    date: str | None = None
    """The day of the run, as 2031-01-31, if it was stored."""
    versions: dict[str, str] = field(default_factory=dict)
    command: str | None = None
    data_arguments: tuple[str, ...] = ()
    """`--data FILE` and the table options, as another command would need them. A DataFrame has no `--data`."""
    data_options: dict[str, Any] = field(default_factory=dict)
    """The same as keyword arguments."""
    step_options: dict[str, Any] = field(default_factory=dict)
    """`steps` and `find_domain`, where they were given."""
    reading: str | None = None
    """A hash of the whole table as it was read."""
    code: dict[str, str] = field(default_factory=dict)
    """A hash of the source of pettk's core and of each plugin that took part, by module."""

    @property
    def guess(self) -> str:
        """What `majority` measures, in words."""
        if self.share == "table" and (self.usefulness or "") in self.weak:
            return "a table with no information"
        return "always guessing the mean" if self.task == "regression" else "always guessing the majority class"

    @property
    def ranking(self) -> tuple[str, ...]:
        """The metrics whose mean ranks the cells."""
        alone = self.ranks_alone or self.share != "table" or self.min_utility
        return self.headline or "", *(() if alone else self.decisive)

    def oriented(self, metric: str | None, figure: Estimate) -> Estimate:
        """The figure, or its negative, so that higher is better."""
        lower = self.better.get(metric or "") == "lower"
        return Estimate(-figure.value, -figure.high, -figure.low) if lower else figure


@dataclass(frozen=True, kw_only=True)
class Cell(Assessment):
    """One PET setting with one model setting. What was not measured is absent, never a number."""

    pet: str
    pet_params: dict[str, Any]
    model: str
    model_params: dict[str, Any]
    status: Status
    reason: str | None = None
    pet_label: str = ""
    """A spec that gives this setting: the name with its dial and the parameters that differ from their defaults."""
    model_label: str = ""
    steps: tuple[str, ...] = ()
    """What was done before and after the PET."""
    recipes: dict[str, str] = field(default_factory=dict)
    """For its "table" and its "model", a hash of the rows, of how they were read, and of all that was done to them."""
    notes: tuple[str, ...] = ()
    """What the steps told the table's holder in the first round, such as what a column lost."""
    dial: Dial | None = None
    portable: bool = False
    """Whether its model can be exported as ONNX."""
    baseline: bool = False
    publishes: bool = False
    links_rows: bool = False
    """Whether its table says which rows are one person's."""
    links_read: bool = False
    """Whether an attack on its table read those links."""
    tested_on: Literal["real", "released"] = "real"
    guarantee: Guarantee = field(default_factory=Guarantee)
    utility: dict[str, Estimate] = field(default_factory=dict)
    linkage: dict[str, Estimate] = field(default_factory=dict)
    """By metric, what someone achieves who knows only the named quasi-identifiers. It is no part of `risk`."""
    remarks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By metric, where the release is weak."""
    coefficients: dict[str, dict[str, tuple[Estimate, Estimate | None]]] = field(default_factory=dict)
    """By named analysis and term: the estimate from the first round's members, and from its release."""
    subgroups: Subgroups = field(default_factory=dict)
    """By column and value, for the target's classes and for each column of `--by`."""
    warnings: tuple[str, ...] = ()
    """Where a subgroup clearly loses much more, risks too much, or is left out of the release."""
    exposed: tuple[Trait, ...] = ()
    """What the most exposed people have in common."""
    pooled: Pooled | None = None
    """The release of the first round, in the groups of `data.pooled`."""
    stage: Literal["glanced", "tried", "confirmed"] | None = None
    """Whether its figures come from two rounds; and in a search, whether from all, or from fresh splits."""
    sample: int | None = None
    """The rows of the sample that its figures come from, if the time ran out before it was measured on all."""
    details: dict[str, float] = field(default_factory=dict)
    """The PET's own figures, such as rows suppressed, averaged over the rounds."""
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The PET and the model, as a sentence names them."""
        model = self.model_label or self.model
        if self.pet == self.model != NO_MODEL:
            return model
        if self.model == NO_MODEL:
            return "the real rows" if self.baseline else self.pet_label or self.pet
        return f"{model} with no PET" if self.baseline else f"{self.pet_label or self.pet} with {model}"

    @property
    def screened(self) -> bool:
        """Whether it had two rounds only. Its utility is then rough, and each of its risks only a lower bound."""
        return self.stage == SCREENED

    @property
    def epsilon(self) -> float:
        """For one row or person replaced, the scale on which PETs are compared. Infinite without a whole guarantee."""
        whole = self.guarantee.kind == "dp" and not self.guarantee.partial
        return self.guarantee.for_replaced_row()[0] if whole else math.inf

    def as_screened(self) -> "Cell":
        """Two rounds give the attacks no references, so they set no upper end to any risk."""

        def opened(found: Any) -> Any:
            return found and replace(
                found, **{name: replace(one, high=1.0) for name, one in vars(found).items() if isinstance(one, Risk)}
            )

        return replace(
            opened(self),
            stage=SCREENED,
            model_exposure=opened(self.model_exposure),
            table_exposure=opened(self.table_exposure),
            subgroups={by: {name: opened(one) for name, one in named.items()} for by, named in self.subgroups.items()},
        )

    def risk_of(self, share: Literal["model", "table"] | None) -> Risk | None:
        """The risk of what would be handed over. Where that is a table, it is None unless a table was attacked."""
        return None if share == "table" and self.table_risk is None else self.risk

    def assumption(self, run: RunSummary) -> str | None:
        """In words, if its table is judged against the weaker attacker and not by `risk`."""
        if run.attacker_knows and run.share == "table" and run.limited and {*run.limited} <= {*self.linkage}:
            known = listed([*map(repr, run.attacker_knows)], most=None)
            return f"nobody who gets the table knows more of a person than {known}"
        return None

    def figure(self, metric: str | None) -> Estimate | None:
        """Its figure in a metric of any sort. For an attack's metric, that of the attack that reached most."""
        reached = (figures[metric] for figures in self.attacks.values() if metric in figures)
        return self.utility.get(metric or "") or max(reached, key=lambda found: found.value, default=None)

    def worst_loss(self, run: RunSummary) -> float:
        """The most that any subgroup is shown to lose, in a metric without units. It is 0 if none drew a warning."""
        losses = [group.loss for named in self.subgroups.values() for group in named.values() if self.warnings]
        return max([0, *(loss[name].low for loss in losses for name in {*loss} & {*run.watched} & {*run.unitless})])

    def exposures(self, share: Literal["model", "table"] | None) -> dict[str, Exposure | None]:
        """What the attacks found on each thing that would be shared: the model, and the table if there is one."""
        sides = {"model": self.model_exposure} if self.model != NO_MODEL else {}
        handed_over = (self.publishes or self.table_exposure) and share != "model"
        return sides | ({"table": self.table_exposure} if handed_over else {})


def best_baseline(cells: Sequence[Cell], run: RunSummary, metric: str | None) -> Cell | None:
    """The unprotected model that does best in this metric. A PET's cost is stated against it."""
    figures = [(cell, found) for cell in cells if cell.baseline and (found := cell.figure(metric))]
    best = max(figures, key=lambda one: (not one[0].sample, run.oriented(metric, one[1]).value), default=None)
    return best[0] if best else None


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a cell had to meet to be recommended. Each figure limits the upper end of an interval."""

    max_risk: float
    max_tpr_at_1pct_fpr: float
    max_inference: float
    require: str | None = None
    """The kind of guarantee that the user asked for."""
    max_epsilon: float | None = None
    """The most ε to accept, for one row or person replaced."""


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """The cell to choose, as an index into `cells`, or None; and why."""

    cell: int | None
    reason: str
    command: str | None = None
    """What to run next: a `pettk protect` line, or the Python call for a PET that protects a model."""
    notes: tuple[str, ...] = ()
    """Further sentences for the reader: the guarantee's caveats, ties, a thin margin."""
    next_steps: tuple[str, ...] = ()
    """Where no cell qualifies: what to try."""
    next_command: str | None = None
    frontier: tuple[int, ...] = ()
    """The cells that no other beats on both risk and utility, by rising risk. A screened cell is never among them."""
    ties: tuple[int, ...] = ()
    """The other cells that qualify and are within `margin` of the most useful one, which may be among them."""
    margin: float | None = None
    """Results without one called it a tie where the interval of the difference included 0."""
    tie_breaks: tuple[TieBreak, ...] = ()
    """For each of `ties`, the first thing in which the recommended cell is better."""
    table: int | None = None
    """Where the recommended cell makes no table and one might be wanted, the best that does and qualifies."""
    closest: int | None = None
    """Where no cell qualifies, the one that came nearest."""
    limits: Limits | None = None
    ruled_out: tuple[tuple[str, ...], ...] = ()
    """For each cell, why it does not qualify; empty where it does."""
    rules: tuple[tuple[str, ...], ...] = ()
    """The key of the rule behind each sentence of `ruled_out`. Older results have none."""

    def objections(self, index: int) -> tuple[str, ...]:
        """Why this cell does not qualify, as far as that is recorded."""
        return self.ruled_out[index] if index < len(self.ruled_out) else ()


@dataclass(frozen=True, kw_only=True)
class Record(Plain):
    """Everything that a run found, as `results.json` holds it."""

    format: int = FORMAT
    data: DataSummary
    run: RunSummary = field(default_factory=RunSummary)
    cells: tuple[Cell, ...]
    recommendation: Recommendation

    def __post_init__(self) -> None:
        advice = self.recommendation
        for index in (advice.cell, advice.table, advice.closest, *advice.frontier, *advice.ties):
            if index is not None and not 0 <= index < len(self.cells):
                raise ValueError(f"the recommendation names cell {index}, and there are {len(self.cells)} cells")

    @property
    def understates_table_risk(self) -> bool:
        """Whether a table's risk comes from the first release, whose attacks did not count released values."""
        return self.run.date is None and any(cell.table_risk for cell in self.cells)

    @property
    def understates_model_risk(self) -> bool:
        """Whether a model's risk comes from a release of pettk that had no attack on a model's file."""
        exposures = (cell.model_exposure for cell in self.cells if cell.model_risk and self.run.share != "table")
        return any(exposure is None or exposure.queries_only is None for exposure in exposures)

    @property
    def failed(self) -> bool:
        """Whether any cell, attack or metric broke."""
        return any(cell.status == "failed" or cell.errors for cell in self.cells)
