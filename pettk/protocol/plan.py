"""What a run will do: its cells, and why any is skipped. Nothing here trains."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any, Literal, get_args

from pettk.base import (
    PET,
    Attack,
    Component,
    Incompatible,
    InputError,
    Metric,
    Model,
    Need,
    RecipientMetric,
    ReleaseMetric,
    Table,
    Unavailable,
    UtilityMetric,
)
from pettk.base.table import TaskName
from pettk.base.tasks import why_not
from pettk.components.attempts import Outcome, attempt
from pettk.components.specs import result_name
from pettk.data.loading import Loaded
from pettk.protocol.choices import Choices, suited
from pettk.protocol.recipe import Recipe
from pettk.protocol.rounds import Rounds
from pettk.protocol.settings import over_epsilon


@dataclass(frozen=True, kw_only=True)
class PlannedCell:
    """One PET setting with one model setting."""

    recipe: Recipe
    adapted: Outcome
    """The model to train, or why there is none."""
    tested_on: Literal["real", "released"]
    hands_over_table: bool = False
    """Whether a table is attacked: the PET's, or the real training rows where a baseline stands for sharing those."""
    attacks: tuple[Attack, ...] = ()
    other_attacks: tuple[Attack, ...] = ()
    """Those of the run that do not apply to it."""
    metrics: tuple[Metric, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def pet(self) -> PET:
        return self.recipe.pet

    @property
    def model(self) -> Model:
        return self.recipe.model

    @property
    def pooled(self) -> bool:
        """Whether its table is made from all rows and then split, which leaves no row held out."""
        return self.tested_on == "released" and not self.pet.row_wise


def plan_cells(choices: Choices, loaded: Loaded, rounds: Rounds, test_on: str) -> list[PlannedCell]:
    """Raise `InputError` for parameters that cannot suit the table; give any other obstacle to its cell."""
    table = loaded.table
    sizes = rounds.members.sum(axis=1)
    trains = [table.take(rounds.members[index]).narrowed() for index in sorted({sizes.argmin(), sizes.argmax()})]
    checks: dict[str, Outcome] = {}
    choices = replace(choices, attacks=with_sources(choices.attacks, table))
    cells = []
    for pet, model in choices.pairs:
        released = test_on == "released" and pet.changes_data()
        if pet.spec not in checks:
            inputs = [table] if released and not pet.row_wise else trains
            checks[pet.spec] = attempt(_check, pet, inputs, raising=() if choices.panel else (InputError,))
        adapted = attempt(_adapt, pet, model, table.task) if checks[pet.spec].ok else checks[pet.spec]
        recipe = Recipe.of(loaded, pet, model)
        if adapted.ok:
            served = attempt(recipe.with_steps, choices.steps, trains[0])
            recipe, adapted = (served.value, adapted) if served.ok else (recipe, served)
        if adapted.ok and choices.max_epsilon and (why := over_epsilon(recipe.stated(trains[0]), choices.max_epsilon)):
            adapted = Outcome(status="incompatible", reason=f"{why} that --max-epsilon sets")
        publishes = pet.publishes or (pet.baseline and choices.share == "table")
        tested_on: Any = "released" if released else "real"
        cell = PlannedCell(recipe=recipe, adapted=adapted, tested_on=tested_on, hands_over_table=publishes)
        cells.append(_with_measures(cell, choices, table.task) if adapted.ok else cell)
    return cells


def with_sources(attacks: Sequence[Attack], table: Table) -> tuple[Attack, ...]:
    """An attack that joins others brings the default attacks on a release, if none of those was named."""
    for attack in attacks:
        if not isinstance(attack.needs, Set) or attack.needs - set(get_args(Need)):
            raise InputError(f"the `needs` of {attack.name} must be a frozenset of {', '.join(get_args(Need))}")

    def is_source(attack: Attack) -> bool:
        return "release" in attack.needs and attack.goal == "membership"

    if any("signals" in attack.needs for attack in attacks) and not any(map(is_source, attacks)):
        return (*filter(is_source, suited("attacks", "default", table)), *attacks)
    return tuple(attacks)


def _check(pet: PET, inputs: Sequence[Table]) -> None:
    _require(pet, inputs[0].task)
    for table in inputs:
        pet.check(table)


def _adapt(pet: PET, model: Model, task: TaskName) -> Model:
    if reason := why_not(model, task):
        raise Incompatible(reason)
    adapted = pet.adapt(model)
    _require(adapted)
    return adapted


def _require(component: Component, task: TaskName | None = None) -> None:
    if task and (reason := why_not(component, task)):
        raise Incompatible(reason)
    for module in component.requires:
        if find_spec(module.partition(".")[0]) is None:
            raise Unavailable(f"{component.name} needs the Python module {module!r}, which is not installed")


def _with_measures(cell: PlannedCell, choices: Choices, task: TaskName) -> PlannedCell:
    attacks = {attack: _why_not_attack(attack, cell, choices) or why_not(attack, task) for attack in choices.attacks}
    metrics = {metric: _why_not_metric(metric, cell, choices) for metric in choices.metrics}
    skipped = {
        result_name(item, list(found)): why for found in (attacks, metrics) for item, why in found.items() if why
    }
    return replace(
        cell,
        attacks=tuple(attack for attack, why in attacks.items() if not why),
        other_attacks=tuple(attack for attack, why in attacks.items() if why),
        metrics=tuple(metric for metric, why in metrics.items() if not why),
        skipped=skipped,
    )


def _why_not_attack(attack: Attack, cell: PlannedCell, choices: Choices) -> str | None:
    if cell.pooled:
        return "the table was made from all rows, so no row is held out"
    if attack.surface == "table" and not (cell.hands_over_table and (cell.pet.changes_data() or cell.pet.baseline)):
        return "no table is published"
    if "signals" in attack.needs and attack.needs - {"signals", "references"}:
        return "an attack that joins others can use nothing else but references"
    if "signals" in attack.needs and choices.share == "model":
        return "only the model is handed over"
    if "release" in attack.needs and attack.needs - {"release", "auxiliary", "references"}:
        return "an attack on the release cannot also use the model"
    if "references" in attack.needs and attack.needs & {"queries", "refits"}:
        return "an attack cannot use both reference rounds and queries or refits"
    return None


def _why_not_metric(metric: Metric, cell: PlannedCell, choices: Choices) -> str | None:
    # The baseline shows what the real training rows score, where there is a release to set beside them.
    beside = cell.pet.baseline and any(pet.publishes for pet, _ in choices.pairs)
    if isinstance(metric, RecipientMetric) and not (cell.hands_over_table or beside):
        return "no table is published"
    if isinstance(metric, ReleaseMetric) and not cell.pet.changes_data():
        return "no table is released"
    if cell.pooled and (isinstance(metric, RecipientMetric) or (isinstance(metric, UtilityMetric) and metric.gap)):
        return "the table was made from all rows, so no row is held out"
    # Found here, a missing library is part of the cell's cache key, so installing it brings the figure.
    return attempt(_require, metric).reason
