"""From a cell's rounds to its figures. A run's cells and an audit's one are all measured here."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, fields, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np

from pettk.base import (
    Attack,
    AttackMetric,
    Component,
    Floats,
    Guarantee,
    Metric,
    References,
    UtilityMetric,
)
from pettk.base.jsonable import plain_parameter
from pettk.components.attempts import Outcome, attempt
from pettk.components.specs import result_name
from pettk.protocol.judging import by_resample, common_remarks
from pettk.protocol.plan import PlannedCell
from pettk.results.records import Cell
from pettk.risk.assess import assess, attack_names
from pettk.risk.attacking import attack_round
from pettk.risk.calibration import complete
from pettk.run.fitting import Fitted, Tested
from pettk.run.releasing import Examiner, TableMetric
from pettk.run.subgroups import Breakdown, best_scores
from pettk.run.task import Context, Task
from pettk.run.utility import collected, utility

_EFFORT = (0.002, 1.2e-6)
"""The seconds to measure one attack in one round: at least, and for each row."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreTask(Task):
    """The attacks that need only a cell's predictions. Each output holds the scores of all its rounds."""

    stage = 2
    label = "attacking models"
    cell: PlannedCell
    fitted: Sequence[str]
    attacks: Mapping[str, Attack]

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.attacks)

    @property
    def needs(self) -> Sequence[str]:
        return self.fitted

    @property
    def components(self) -> Sequence[Component]:
        return list(self.attacks.values())

    def effort(self, context: Context) -> float:
        return len(self.fitted) * context.effort(*self.attacks.values())

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        fitted = gathered(inputs[key] for key in self.fitted)
        if not fitted.ok:
            return dict.fromkeys(wanted, fitted)
        probabilities = np.stack([found.probabilities for found in fitted.value])
        rounds, attacks, found = context.rounds, [self.attacks[key] for key in wanted], []
        for index, members in enumerate(rounds.members):
            rng = partial(context.rng, "attack", index, self.cell.pet, self.cell.model)
            others = rounds.references(index)
            references = References(probabilities[others], rounds.members[others])
            parts = {"predictions": probabilities[index], "references": references}
            found.append(attack_round(attacks, context.table, members, rng, **parts))
        return {key: gathered(one[self.attacks[key]] for one in found) for key in wanted}

    def split(self, wanted: Set[str]) -> list[tuple[Task, Set[str]]]:
        return [(self, {key}) for key in wanted]


@dataclass(frozen=True, eq=False, kw_only=True)
class Measuring:
    """One cell, with the keys of what it needs."""

    cell: PlannedCell
    fitted: Sequence[str]
    tested: Sequence[str]
    examined: Mapping[Examiner, Sequence[str]]
    """One key a round, or one for all rounds."""
    measures: "Measures"

    def result(self, context: Context, inputs: Mapping[str, Outcome], shared: dict[Any, Any]) -> Outcome:
        fitted, tested = gathered(inputs[key] for key in self.fitted), gathered(inputs[key] for key in self.tested)
        if not (fitted.ok and tested.ok):
            return tested if fitted.ok else fitted
        examined = {examiner: gathered(inputs[key] for key in keys) for examiner, keys in self.examined.items()}
        named = replace(unmeasured(self.cell, Outcome()), skipped=self.cell.skipped)
        measured = attempt(self.measures.cell, named, context, fitted.value, tested.value, examined, shared)
        if not measured.ok:
            return measured
        seconds = {
            "release": sum(found.release_seconds for found in fitted.value),
            "fit": fitted.seconds,
            "measure": measured.seconds + tested.seconds + sum(found.seconds for found in examined.values()),
        }
        cell = replace(measured.value, seconds={stage: round(spent, 3) for stage, spent in seconds.items()})
        return Outcome(cell, planned=not cell.errors)


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasureTask(Task):
    """One cell's result, or those of cells that have one release, whose attacks are then assessed only once."""

    stage = 3
    label = "measuring"
    cells: Mapping[str, Measuring]

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.cells)

    @property
    def needs(self) -> Sequence[str]:
        lists = (keys for one in self.cells.values() for keys in (one.fitted, one.tested, *one.examined.values()))
        return list(dict.fromkeys(key for keys in lists for key in keys))

    @property
    def components(self) -> Sequence[Component]:
        cells = [one.cell for one in self.cells.values()]
        later = [attack for cell in cells for attack in cell.attacks if "signals" in attack.needs]
        return [*later, *(metric for cell in cells for metric in cell.metrics if not isinstance(metric, TableMetric))]

    def effort(self, context: Context) -> float:
        (least, each), (first, *others) = _EFFORT, self.cells.values()
        attacks = len(first.cell.attacks) * (1 + len(others) / 2) + 2 * len(self.cells)
        return len(first.fitted) * attacks * (least + each * len(context.table))

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        shared: dict[Any, Any] = {}
        return {key: one.result(context, inputs, shared) for key, one in self.cells.items() if key in wanted}

    def split(self, wanted: Set[str]) -> list[tuple[Task, Set[str]]]:
        return [(self, {key}) for key in wanted]


@dataclass(frozen=True, eq=False, kw_only=True)
class Measures:
    """What is asked of one cell."""

    attacks: Sequence[Attack]
    other_attacks: Sequence[Attack] = ()
    """Those of the run that do not apply to it."""
    metrics: Sequence[Metric]
    hands_over_table: bool
    share: Literal["model", "table"] | None
    dp_cells: int = 1
    most_exposed: int

    def cell(
        self,
        named: Cell,
        context: Context,
        fitted: list[Fitted],
        tested: list[Tested],
        examined: Mapping[Any, Outcome],
        shared: dict[Any, Any],
    ) -> Cell:
        """`named` with its figures. `examined` has, for all rounds, each attack's scores and table metric's values."""
        rounds = context.rounds
        outputs = [one.probabilities for one in fitted]
        by_group: dict[str, Floats] = {}
        found: dict[Any, Outcome] = {}
        remarks: dict[str, tuple[str, ...]] = {}
        coefficients: dict[str, Any] = {}
        for metric in self.metrics:
            if isinstance(metric, UtilityMetric):
                found[metric] = attempt(utility, context, metric, outputs, tested)
            elif isinstance(metric, TableMetric):
                found[metric] = judged = examined[metric]
                if judged.ok:
                    name, values = result_name(metric, self.metrics), by_resample(judged.value, rounds)
                    found[metric], by_group[name] = attempt(collected, context, metric, values[:, 0]), values
                    remarks[name] = common_remarks(judged.value)
                    coefficients |= judged.value[0].coefficients
        draws = {result_name(metric, self.metrics): outcome.value for metric, outcome in found.items() if outcome.ok}
        limits = {result_name(metric, self.metrics): metric.limits for metric in found}
        missed = {result_name(metric, self.metrics): outcome for metric, outcome in found.items() if not outcome.ok}
        names = attack_names([*self.attacks, *self.other_attacks])
        attacked = complete(context.table, rounds, self.attacks, examined, with_model=self.share is None, known=shared)
        shared |= {attack: outcome for attack, outcome in attacked.items() if "release" in attack.needs}
        missed |= {names[attack]: outcome for attack, outcome in attacked.items() if not outcome.ok}
        guarantee = _weakest([one.guarantee for one in fitted])
        assessment = assess(
            context.table,
            rounds,
            {attack: outcome.value for attack, outcome in attacked.items() if outcome.ok},
            metrics=[metric for metric in self.metrics if isinstance(metric, AttackMetric)],
            guarantee=guarantee,
            publishes=self.hands_over_table,
            share=self.share,
            dp_cells=self.dp_cells,
            most_exposed=self.most_exposed,
            names=names,
            shared=shared,
        )
        scores = {names[attack]: outcome.value for attack, outcome in attacked.items()}
        breakdown = Breakdown(
            context=context,
            metrics={result_name(metric, self.metrics): metric for metric in self.metrics},
            outputs=() if tested else outputs,
            judged=by_group,
            kept=[one.kept for one in fitted if one.kept is not None],
            scores=best_scores(assessment, scores, self.share),
        )
        details = _averaged([one.details for one in fitted], math.nan) | _averaged([one.counts for one in fitted], 0)
        privacy = {declared.name: getattr(assessment, declared.name) for declared in fields(assessment)}
        privacy["draws"] = assessment.draws | draws | ({"kept": breakdown.share_kept()} if breakdown.kept else {})
        reasons = {name: str(why.reason) for name, why in missed.items()}
        privacy["skipped"] = named.skipped | reasons | assessment.skipped
        errors = {name: reasons[name] for name, why in missed.items() if why.status == "failed"}
        privacy["errors"] = errors | assessment.errors
        return replace(
            named,
            **privacy,
            guarantee=guarantee,
            subgroups=breakdown.subgroups(),
            exposed=breakdown.traits(assessment.risk),
            links_rows=named.links_rows and context.table.has_histories,
            links_read=any(attack.reads_links and outcome.ok for attack, outcome in attacked.items()),
            pooled=fitted[0].pooled,
            notes=fitted[0].notes,
            remarks={name: phrases for name, phrases in remarks.items() if phrases},
            coefficients=coefficients,
            utility={name: figure.estimate(limits[name]) for name, figure in draws.items()},
            details={name: value for name, value in details.items() if math.isfinite(value)},
        )


def unmeasured(cell: PlannedCell, outcome: Outcome) -> Cell:
    """A cell with its status and no figures."""
    return Cell(
        pet=cell.pet.name,
        pet_params={key: plain_parameter(value) for key, value in cell.pet.params.items()},
        model=cell.model.name,
        model_params={key: plain_parameter(value) for key, value in cell.model.params.items()},
        status=outcome.status,
        reason=outcome.reason,
        pet_label=cell.pet.label,
        model_label=cell.model.label,
        steps=tuple(step.label for step in cell.recipe.steps),
        recipes={what: cell.recipe.key(model=what == "model") for what in ("table", "model")},
        dial=cell.pet.privacy_dial(),
        portable=bool(getattr(cell.adapted.value, "portable", False)),
        baseline=cell.pet.baseline,
        publishes=cell.pet.publishes,
        links_rows=cell.pet.links_rows,
        tested_on=cell.tested_on,
    )


def gathered(rounds: Iterable[Outcome]) -> Outcome:
    """The values of all rounds as a list. If a round has none, its reason: a mean of the rest could flatter."""
    outcomes = list(rounds)
    if problems := [outcome for outcome in outcomes if not outcome.ok]:
        return min(problems, key=lambda problem: problem.status != "failed")
    values = [item for found in outcomes for item in (found.value if isinstance(found.value, list) else [found.value])]
    return Outcome(values, seconds=sum(outcome.seconds for outcome in outcomes))


def _averaged(rounds: Sequence[Mapping[str, float]], absent: float) -> dict[str, float]:
    return {name: fmean(one.get(name, absent) for one in rounds) for figures in rounds for name in figures}


def _weakest(guarantees: Sequence[Guarantee]) -> Guarantee:
    """What holds in every round. Rounds differ in their rows, and so may differ in what the noise gives."""
    first = guarantees[0]
    if any(
        (other.kind, other.neighbours, other.unit) != (first.kind, first.neighbours, first.unit) for other in guarantees
    ):
        return Guarantee(note="The PET stated different kinds of guarantee in different rounds.")
    weakest: dict[str, Any] = {}
    for name, worst in (("epsilon", max), ("delta", max), ("k", min), ("l", min), ("t", max)):
        values = [getattr(guarantee, name) for guarantee in guarantees]
        weakest[name] = None if None in values else (int if worst is min else float)(worst(values))
    weakest["exact"] = all(other.exact for other in guarantees)
    weakest["partial"] = any(other.partial for other in guarantees)
    return replace(first, **weakest).with_caveats(*(caveat for other in guarantees for caveat in other.caveats))
