"""One cell's figures for each subgroup."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pettk.base import Bools, Draws, Floats, Metric, Scores, UtilityMetric
from pettk.components.attempts import Outcome, attempt
from pettk.data.partitions import Partition
from pettk.results.subgroups import Subgroup, Subgroups, Trait
from pettk.risk.records import Assessment, Risk
from pettk.risk.subgroups import GroupRisk
from pettk.run.task import Context
from pettk.run.utility import collected, measured, real_tests


@dataclass(frozen=True, eq=False, kw_only=True)
class Breakdown:
    """What a cell gave in every round, row by row."""

    context: Context
    metrics: Mapping[str, Metric]
    outputs: Sequence[Floats] = ()
    judged: Mapping[str, Floats] = field(default_factory=dict)
    """For the metrics that rank tables: rounds x (everyone, then each subgroup) x resamples."""
    kept: Sequence[Bools] = ()
    scores: Mapping[str, Sequence[Scores]]
    """Of the best attack on each thing that is handed over."""

    @cached_property
    def _risk(self) -> GroupRisk:
        return GroupRisk(self.context.table, self.context.rounds, self.scores)

    def subgroups(self) -> Subgroups:
        places = itertools.count(1)
        found = {
            one.column.name: {name: self._group(one, name, rows, next(places)) for name, rows in one.masks()}
            for one in (*self.context.by, *filter(None, [self.context.classes]))
        }
        return {column: groups for column, groups in found.items() if groups}

    def traits(self, risk: Risk | None) -> tuple[Trait, ...]:
        """Where no attack beats chance, the "most exposed" are a random few."""
        found = self._risk.traits(risk.attack, self.context.outline) if risk and risk.low > 0 else []
        return tuple(Trait(column=one[0], value=one[1], share=one[2], usual_share=one[3]) for one in found)

    def share_kept(self, among: Bools | None = None) -> Draws:
        rounds = self.context.rounds
        sides = rounds.members if among is None else rounds.members & among
        weights = rounds.weights().T
        with np.errstate(invalid="ignore"):
            shares = (
                (sides & np.array(self.kept)).astype(weights.dtype) @ weights / (sides.astype(weights.dtype) @ weights)
            )
        return Draws.collect(shares, rounds.pairs, int(sides.any(axis=0).sum()))

    def _group(self, partition: Partition, name: str, rows: Bools, place: int) -> Subgroup:
        context, table = self.context, self.context.table
        # Within a class, the class itself is what a model should find.
        of_class = table.task == "classification" and partition.column.name == table.target and name in table.classes
        positive = table.classes.index(name) if of_class else context.positive
        tests = real_tests(context, self.outputs, rows) if self.outputs else []
        draws: dict[str, Any] = {}
        for key, metric in self.metrics.items():
            values = Outcome(status="incompatible")
            if isinstance(metric, UtilityMetric) and tests and not metric.gap:
                if metric.watched or partition is not context.classes:
                    values = attempt(measured, context, metric, tests, positive)
            elif key in self.judged and place < self.judged[key].shape[1]:
                values = Outcome(self.judged[key][:, place])
            if values.ok and (figure := attempt(collected, context, metric, values.value, rows)).ok:
                draws[key] = figure.value
        utility = {key: figure.estimate(self.metrics[key].limits) for key, figure in draws.items()}
        risk = self._risk.among(rows) if self.scores else None
        draws |= {"class": of_class, "risk": risk and risk[1], "kept": self.share_kept(rows) if self.kept else None}
        kept = draws["kept"] and draws["kept"].estimate((0, 1))
        return Subgroup(rows=int(rows.sum()), utility=utility, risk=risk[0] if risk else None, kept=kept, draws=draws)


def best_scores(
    assessment: Assessment, scores: Mapping[str, Sequence[Scores]], share: str | None
) -> dict[str, Sequence[Scores]]:
    risks = [assessment.model_risk, None if share == "model" else assessment.table_risk] if assessment.risk else []
    return {risk.attack: scores[risk.attack] for risk in risks if risk}
