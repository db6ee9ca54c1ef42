"""The scores of every attack in every round, to the privacy side of a cell."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pettk.base import (
    Attack,
    AttackMetric,
    Draws,
    Estimate,
    Guarantee,
    Guesses,
    Incompatible,
    Ints,
    Scores,
    Table,
)
from pettk.components.attempts import Outcome, attempt
from pettk.components.specs import result_name
from pettk.protocol.rounds import Rounds
from pettk.risk.calibration import Taught
from pettk.risk.copies import Copies, find_copies
from pettk.risk.crossfit import Decided, decide
from pettk.risk.epsilon import EpsilonTest
from pettk.risk.people import People
from pettk.risk.records import Assessment, Curve, Exposure, Risk
from pettk.risk.scale import Scale

_FEWEST_UNIQUE = 20


@dataclass(frozen=True, eq=False)
class _Run:
    """One attack over all rounds."""

    attack: Attack
    name: str
    scores: Sequence[Scores]
    decided: Decided
    guesses: list[tuple[Guesses, Ints]]
    figures: Mapping[AttackMetric, Outcome]
    curve: Curve | None

    @property
    def blind(self) -> list[Guesses]:
        """For each round, guesses that were told of none of its members."""
        return [
            replace(part, scores=scores.blind[rows]) if isinstance(scores, Taught) else part
            for scores, (part, rows) in zip(self.scores, self.guesses, strict=True)
        ]


def assess(
    table: Table,
    rounds: Rounds,
    scores: Mapping[Attack, Sequence[Scores]],
    *,
    metrics: Sequence[AttackMetric],
    guarantee: Guarantee,
    publishes: bool,
    share: Literal["model", "table"] | None,
    dp_cells: int,
    most_exposed: int,
    names: Mapping[Attack, str] | None = None,
    shared: dict[Any, Any] | None = None,
) -> Assessment:
    """`scores` holds each attack's scores in every round; `dp_cells` counts the cells whose ε is checked in the run.

    Rows are numbered by their place in `table`. `names` is `attack_names` of the whole run, so that a name means the
    same setting in every cell, whichever attacks gave no scores. `shared` is one dict for the cells of a release.
    """
    if not scores and guarantee.kind != "dp":
        return Assessment()
    people = People(table, rounds)
    scale = people.scale
    epsilon = EpsilonTest.of(guarantee, rounds, dp_cells, len(scores))
    runs: list[_Run] = []
    names = names or attack_names(scores)
    for attack in scores:
        kept = shared if shared is not None and "release" in attack.needs else {}
        asked = attack, names[attack], epsilon, *metrics
        kept[asked] = kept.get(asked) or _run(attack, names[attack], scores[attack], people, epsilon, metrics)
        runs.append(kept[asked])

    attacks: dict[str, dict[str, Estimate]] = {run.name: {} for run in runs}
    draws: dict[str, Draws] = {}
    missed: dict[str, Outcome] = {}
    for metric in metrics:
        for run in runs:
            key = f"{run.name}/{metric.label}"
            if (measured := run.figures[metric]).ok:
                attacks[run.name][metric.label], draws[key] = measured.value
            else:
                missed[key] = measured

    on_release = [scores[attack] for attack in scores if attack.surface == "table"]
    on_model, on_table = ([run for run in runs if run.attack.surface == side] for side in ("model", "table"))
    model_risk, table_risk = (scale.highest_advantage(_aimed_at("membership", side)) for side in (on_model, on_table))
    if share == "model" or not (publishes or on_table):
        risk = model_risk
    elif table_risk and model_risk:
        risk = _higher(model_risk, table_risk)
    else:
        # The model is made from the published table, so the table's risk can stand for both, but not the reverse.
        risk = table_risk
    if risk:
        draws["risk"] = risk[1]
    return Assessment(
        attacks=attacks,
        risk=risk[0] if risk else None,
        model_risk=model_risk[0] if model_risk else None,
        table_risk=table_risk[0] if table_risk else None,
        model_exposure=_exposure(on_model, model_risk, None, people, most_exposed),
        table_exposure=_exposure(on_table, table_risk, copies_in(on_release, table, rounds), people, most_exposed),
        dp_check=epsilon.check([run.blind for run in runs if run.attack.goal == "membership"]),
        roc={run.name: run.curve for run in runs if run.curve},
        skipped={key: str(outcome.reason) for key, outcome in missed.items()},
        errors={key: str(outcome.reason) for key, outcome in missed.items() if outcome.status == "failed"},
        draws=draws,
    )


def attack_names(attacks: Iterable[Attack]) -> dict[Attack, str]:
    listed = list(attacks)
    return {attack: result_name(attack, listed) for attack in listed}


def copies_in(scores: Iterable[Sequence[Scores]], table: Table, rounds: Rounds) -> Copies | None:
    """The test for copied rows, on the smallest gap that any attack found; None if none looked for copies."""
    gaps = [[part.gaps for part in parts if part.gaps is not None] for parts in scores]
    complete = [np.stack(parts) for parts in gaps if len(parts) == len(rounds)]
    return find_copies(np.minimum.reduce(complete), rounds, table) if complete else None


def _run(
    attack: Attack,
    name: str,
    scores: Sequence[Scores],
    people: People,
    test: EpsilonTest,
    metrics: Sequence[AttackMetric],
) -> _Run:
    scale, membership = people.scale, attack.goal == "membership"
    pooled = people.pooled(scores, membership=membership)
    decided = decide(pooled, scale.rounds.members, scale.folds)
    guesses = [
        (test.allotted(part), at) for part, at in scale.guesses([one.values for one in pooled], decided.decisions)
    ]
    run = _Run(attack, name, pooled, decided, guesses, {}, scale.curve(decided.places) if membership else None)
    return replace(run, figures={metric: attempt(_measure, metric, run, scale) for metric in metrics})


def _measure(metric: AttackMetric, run: _Run, scale: Scale) -> tuple[Estimate, Draws]:
    if metric.resampled:
        draws = scale.draws(run.guesses, metric.measure_resamples)
    else:
        measured = np.array([[metric.measure(part)] for part in run.blind])
        draws = Draws.collect(measured, scale.rounds.pairs, len(scale.labels))
    if (estimate := draws.estimate(metric.limits)) is None:
        raise Incompatible(draws.why_no_estimate)
    return estimate, draws


def _aimed_at(goal: str, runs: Sequence[_Run]) -> dict[str, Decided]:
    return {run.name: run.decided for run in runs if run.attack.goal == goal}


def _higher(*risks: tuple[Risk, Draws]) -> tuple[Risk, Draws]:
    risk, draws = max(risks, key=lambda found: found[0].value)
    return replace(risk, high=max(found.high for found, _ in risks)), draws


def _exposure(
    runs: Sequence[_Run], highest: tuple[Risk, Draws] | None, copies: Copies | None, people: People, count: int
) -> Exposure | None:
    if not runs:
        return None
    risk, scale, unique = highest[0] if highest else None, people.scale, people.unique
    membership = [run for run in runs if run.attack.goal == "membership"]
    decided = _aimed_at("membership", runs)
    among_unique = risk if unique.all() else None
    if _FEWEST_UNIQUE <= unique.sum() < len(unique):
        again = {run.name: decide(run.scores, scale.rounds.members, scale.folds, unique) for run in membership}
        among_unique = found[0] if (found := scale.highest_advantage(again)) else None
    inference = scale.highest_advantage(_aimed_at("attribute", runs))
    tpr = scale.highest_tpr(decided, {run.name: run.guesses for run in membership})
    exposed = scale.most_exposed(decided, tpr.attack, count) if tpr and count else ()
    on_model, read = runs[0].attack.surface == "model", [run for run in membership if "contents" in run.attack.needs]
    # A file can be read with no reference, but only references show what the model has learnt by heart.
    telling = [run for run in membership if run not in read or len(scale.rounds.references(0))]
    return Exposure(
        strong=risk is not None and any(run.attack.strong for run in telling),
        queries_only=not read if on_model else None,
        tpr_at_1pct_fpr=tpr,
        unique_rows=among_unique,
        inference=inference[0] if inference else None,
        copies_rows=copies.copying if copies else None,
        matches_expected=copies.expected if copies else None,
        matched_members=copies.members if copies else None,
        matched_by_chance=copies.by_chance if copies else None,
        copied_rows=max(copies.members - copies.by_chance, 0.0) if copies else None,
        copies_p_value=copies.p_value if copies else None,
        most_exposed=tuple(int(people.first_rows[one]) for one in exposed),
    )
