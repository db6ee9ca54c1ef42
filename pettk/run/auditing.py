"""What both audits share: one split that the user made, measured and written up as a run's cell would be."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from pettk.base import (
    Attack,
    AttackMetric,
    Floats,
    Guarantee,
    InputError,
    Metric,
    RecipientMetric,
    Table,
    UtilityMetric,
)
from pettk.components.attempts import Outcome, attempt
from pettk.data.audit import AuditTables
from pettk.data.loading import summary_of
from pettk.data.pictures import pooled
from pettk.protocol.choices import headline_among
from pettk.protocol.judging import by_resample, judge
from pettk.protocol.population import positive_class, subgroups_by
from pettk.protocol.rounds import duplicates
from pettk.protocol.settings import AuditSettings
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, Record
from pettk.risk.assess import assess, attack_names
from pettk.risk.people import one_round
from pettk.run.assembly import summarized, with_group_alerts, yardstick
from pettk.run.subgroups import Breakdown, best_scores
from pettk.run.task import Context
from pettk.run.utility import collected, utility

_FEWEST = 10
_FEW = 100


def audit_context(tables: AuditTables, settings: AuditSettings) -> Context:
    table, members = tables.table, tables.members
    for side, rows in (("train", members), ("holdout", ~members)):
        if rows.sum() < _FEWEST:
            raise InputError(f"--{side} has {rows.sum()} rows, too few to measure anything; give {_FEWEST} or more")
    return Context(
        table=table,
        rounds=one_round(table, members, settings.seed),
        train_fraction=float(members.mean()),
        positive=positive_class(table, None),
        device="cpu",
        by=subgroups_by(table, settings.by or ()),
    )


def warnings_of(tables: AuditTables) -> list[str]:
    rows = int((~tables.members).sum())
    return [
        *tables.warnings,
        *[f"{rows} held-out rows are a weak control, so copies may pass; give {_FEW} or more"] * (rows < _FEW),
    ]


def overlap(tables: AuditTables) -> str | None:
    """A sign that held-out rows were trained on too, which makes any leak look small."""
    members, control = tables.members, ~tables.members
    people, equal = tables.table.persons, duplicates(tables.table)
    if both := len(np.intersect1d(people[members], people[control])):
        return f"{both} people have both training and held-out rows; hold out whole people"
    inside = np.bincount(equal, members)[equal]
    # After a random split, a held-out row is in the training rows about as often as one of those is among the rest.
    if (shared := (inside[control] > 0).mean()) > (inside[members] > 1).mean() + 0.1 + 1 / np.sqrt(control.sum()):
        return f"{shared:.0%} of the held-out rows are also training rows; give rows that it was not made from"
    return None


def audited_cell(
    cell: Cell,
    context: Context,
    tables: AuditTables,
    settings: AuditSettings,
    *,
    attacked: Mapping[Attack, Outcome],
    metrics: Sequence[Metric],
    release: Table | None = None,
    outputs: Floats | None = None,
) -> Cell:
    """`cell` names what is audited: a release, or a model that gave these outputs."""
    table, rounds = context.table, context.rounds
    names = attack_names(attacked)
    scores = {attack: outcome.value for attack, outcome in attacked.items() if outcome.ok}
    share: Any = "model" if release is None else "table"
    found = assess(
        table,
        rounds,
        scores,
        metrics=[metric for metric in metrics if isinstance(metric, AttackMetric)],
        guarantee=Guarantee(),
        publishes=cell.publishes,
        share=share,
        dp_cells=0,
        most_exposed=settings.most_exposed,
        names=names,
    )
    figures: dict[str, Outcome] = {}
    judged, remarks = {}, {}
    for metric in metrics:
        if isinstance(metric, UtilityMetric) and outputs is not None:
            figures[metric.name] = attempt(utility, context, metric, [outputs])
        elif isinstance(metric, RecipientMetric) and release is not None:
            rng = context.rng("audit", 0, metric)
            figures[metric.name] = made = attempt(judge, metric, table, rounds, 0, release, rng, context.by)
            if made.ok:
                judged[metric.name], remarks[metric.name] = by_resample([made.value], rounds), made.value.remarks
                figures[metric.name] = attempt(collected, context, metric, judged[metric.name][:, 0])
    by_name = {metric.name: metric for metric in metrics}
    draws = {name: outcome.value for name, outcome in figures.items() if outcome.ok}
    missed = {name: why for name, why in ({names[a]: attacked[a] for a in attacked} | figures).items() if not why.ok}
    breakdown = Breakdown(
        context=context,
        metrics=by_name,
        outputs=[] if outputs is None else [outputs],
        judged=judged,
        scores=best_scores(found, {names[attack]: part for attack, part in scores.items()}, share),
    )
    privacy = {declared.name: getattr(found, declared.name) for declared in fields(found)}
    if exposure := privacy[f"{share}_exposure"]:
        numbers = tuple(int(tables.row_numbers[row]) for row in exposure.most_exposed)
        privacy[f"{share}_exposure"] = replace(exposure, most_exposed=numbers)
    privacy |= {
        "draws": found.draws | draws,
        "skipped": {name: str(why.reason) for name, why in missed.items()} | found.skipped,
        "errors": {name: str(why.reason) for name, why in missed.items() if why.status == "failed"} | found.errors,
    }
    return replace(
        cell,
        **privacy,
        utility={name: figure.estimate(by_name[name].limits) for name, figure in draws.items()},
        remarks={name: phrases for name, phrases in remarks.items() if phrases},
        subgroups=breakdown.subgroups(),
        exposed=breakdown.traits(found.risk),
        pooled=None if release is None else pooled(release.recoded(table.columns), context.outline),
    )


def audit_record(
    cells: Sequence[Cell],
    context: Context,
    tables: AuditTables,
    settings: AuditSettings,
    metrics: Sequence[Metric],
    warnings: Sequence[str],
) -> Record:
    """The audited cell comes last. Before it may stand the real training rows, as its baseline."""
    *baselines, cell = cells
    share: Any = "table" if cell.publishes else "model"
    headline = headline_among(metrics, share)
    run = replace(summarized(context, metrics, headline, headline, map(type, metrics)), kind="audit", share=share)
    cell = with_group_alerts(
        cell, next(iter(baselines), None), metrics, yardstick(metrics, headline, settings.max_risk, 1)
    )
    data = summary_of(context.table, {}, tables.name, list(warnings))
    data = replace(data, pooled=pooled(context.table, context.outline))
    cells = (*baselines, cell)
    return Record(
        data=data, run=run, cells=cells, recommendation=recommend(cells, data, run, max_risk=settings.max_risk)
    )
