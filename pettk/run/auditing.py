"""An audit: a run of one round, whose split the user made and whose release or model is given."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import Attack, Floats, InputError, Metric, RecipientMetric, Table
from pettk.base.files import sha256
from pettk.components.attempts import Outcome, attempt
from pettk.data.audit import AuditTables
from pettk.data.pictures import pooled
from pettk.data.summary import reidentification_of, summary_of
from pettk.protocol.choices import headline_among
from pettk.protocol.judging import judge
from pettk.protocol.population import positive_class, subgroups_by
from pettk.protocol.rounds import duplicates
from pettk.protocol.settings import AuditSettings
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, Record
from pettk.risk.people import one_round
from pettk.run.assembly import as_read, summarized, with_group_alerts, yardstick
from pettk.run.fitting import Fitted
from pettk.run.measuring import Measures, gathered
from pettk.run.task import Context

_FEWEST = 10
_FEW = 100


@dataclass(frozen=True, eq=False)
class AuditRun:
    tables: AuditTables
    settings: AuditSettings
    metrics: Sequence[Metric]

    def __post_init__(self) -> None:
        for side, rows in self.rows.items():
            if rows < _FEWEST:
                raise InputError(f"--{side} has {rows} rows, too few to measure anything; give {_FEWEST} or more")

    @property
    def rows(self) -> dict[str, int]:
        return {"train": int(self.tables.members.sum()), "holdout": int((~self.tables.members).sum())}

    @cached_property
    def context(self) -> Context:
        table, members = self.tables.table, self.tables.members
        return Context(
            table=table,
            rounds=one_round(table, members, self.settings.seed),
            train_fraction=float(members.mean()),
            positive=positive_class(table, None),
            device="cpu",
            by=subgroups_by(table, self.settings.by or ()),
        )

    def cell(
        self,
        named: Cell,
        attacks: Sequence[Attack],
        scores: Mapping[Attack, Outcome],
        *,
        release: Table | None = None,
        outputs: Floats | None = None,
    ) -> Cell:
        """`named`, with the figures of a release, or of a model that gave these outputs."""
        context, table = self.context, self.context.table
        examined: dict[Any, Outcome] = dict(scores)
        for metric in (metric for metric in self.metrics if isinstance(metric, RecipientMetric)):
            rng = context.rng("audit", 0, metric)
            examined[metric] = attempt(judge, metric, table, context.rounds, 0, release, rng, context.by)
        given = Fitted(
            probabilities=np.ones((len(table), 1)) if outputs is None else outputs,
            guarantee=named.guarantee,
            pooled=None if release is None else pooled(release.recoded(table.columns), context.outline, table),
        )
        measures = Measures(
            attacks=attacks,
            metrics=self.metrics,
            hands_over_table=named.publishes,
            share="model" if release is None else "table",
            most_exposed=self.settings.most_exposed,
        )
        examined = {one: gathered([found]) for one, found in examined.items()}
        return as_read(measures.cell(named, context, [given], [], examined, {}), self.tables.row_numbers)

    def record(self, cell: Cell, warnings: Sequence[str], source: Any, baseline: Cell | None = None) -> Record:
        """The audited cell, which was read from `source`, comes last. Before it may stand the real training rows."""
        context, metrics, max_risk = self.context, self.metrics, self.settings.max_risk
        share: Any = "table" if cell.publishes else "model"
        headline = headline_among(metrics, share)
        run = replace(summarized(context, metrics, headline, headline, map(type, metrics)), kind="audit", share=share)
        if isinstance(source, str | os.PathLike) and (path := Path(source).expanduser()).exists():
            run = replace(run, audited=path.absolute().name, audited_sha256=sha256(path) if path.is_file() else None)
        cell = with_group_alerts(cell, baseline, metrics, yardstick(metrics, headline, max_risk, 1))
        cells = (baseline, cell) if baseline else (cell,)
        if (rows := self.rows["holdout"]) < _FEW:
            warnings = [f"{rows} held-out rows are a weak control, so copies may pass; give {_FEW} or more", *warnings]
        data = summary_of(context.table, {}, self.tables.name, [*self.tables.warnings, *warnings])
        singled_out = reidentification_of(context.table.take(self.tables.members))
        data = replace(data, pooled=pooled(context.table, context.outline), reidentification=singled_out)
        return Record(data=data, run=run, cells=cells, recommendation=recommend(cells, data, run, max_risk=max_risk))


def overlap(tables: AuditTables) -> str | None:
    """A sign that held-out rows were trained on too, which makes any leak look small."""
    members, control = tables.members, ~tables.members
    people, equal = tables.table.persons, duplicates(tables.table)
    if both := len(np.intersect1d(people[members], people[control])):
        return f"{both} people have both training and held-out rows; hold out whole people, or give --no-group"
    inside = np.bincount(equal, members)[equal]
    # After a random split, a held-out row is in the training rows about as often as one of those is among the rest.
    if (shared := (inside[control] > 0).mean()) > (inside[members] > 1).mean() + 0.1 + 1 / np.sqrt(control.sum()):
        return f"{shared:.0%} of the held-out rows are also training rows; give rows that it was not made from"
    return None
