"""Spends every round only on the cells that may be chosen, and a short time first on a sample."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from pettk.base import Estimate, InputError, Metric, RecipientMetric
from pettk.components.specs import result_name
from pettk.protocol.plan import PlannedCell
from pettk.results.objections import clear_objections
from pettk.results.preview import Forecast
from pettk.results.recommendation import Ranking, with_baselines
from pettk.results.records import FEW_ROUNDS, Cell, Recommendation, best_baseline
from pettk.run import schedule
from pettk.run.session import Plan, Session

_FEWEST_PEOPLE = 2000
"""Among fewer, two rounds settle little and all of them cost little."""
_SMALLEST_SAMPLE = 1000
_FITS, _FOR_THE_SAMPLE = 0.6, 0.4
"""Shares of the time left: within which a run must be forecast to need no sample, and the most that its sample gets."""


class Comparison:
    """The cells of one `evaluate`, by their positions in its plan, measured stage by stage."""

    def __init__(self, session: Session, *, trial: bool = False) -> None:
        """A `trial` is on a sample. It is screened however small, and each family's leader gets every round."""
        self.session, self.trial = session, trial
        self.plan = session.plan(session.choices)
        self.run = session.summary(self.plan)
        self.measured: dict[int, Cell] = {}
        self.screened: dict[int, Cell] = {}
        self.leaders: list[int] = []
        self._baselines = [at for at, cell in enumerate(self.plan.cells) if cell.pet.baseline]
        asked, large = session.settings, trial or len(np.unique(session.loaded.table.persons)) >= _FEWEST_PEOPLE
        self._screens = asked.screening and self.plan.choices.panel and large and asked.repeats > 2 * FEW_ROUNDS

    def cells(self, *, progress: bool) -> list[Cell | None]:
        """None for each cell that had no figure when the time ran out or the user interrupted."""
        sampled: dict[int, Cell] = {}
        if trial := self._trial():
            found, rows = trial.cells(progress=progress), len(trial.plan.context.table)
            # A release is drawn in the bands of its own sample, which are not the whole table's.
            sampled = {at: replace(cell, sample=rows, pooled=None) for at, cell in enumerate(found) if cell}
            self.session.stopped = trial.session.stopped
            self.leaders = [] if trial.session.stopped else trial._leaders()
        while stage := self.next_stage():
            self._measure(*stage, progress=progress)
            if self.session.stopped:
                break
        whole = self.screened | self.measured
        if sampled and whole.keys() <= {*self._baselines}:
            whole = {}
        return [whole.get(at) or sampled.get(at) for at in range(len(self.plan.cells))]

    def next_stage(self) -> tuple[Plan, list[int]] | None:
        """What to measure next, once all that is cached has been read."""
        while stage := self._stage():
            if len(self.session.schedule(*stage)):
                break
            self._measure(*stage, progress=False)
        return stage

    def forecast(self) -> Forecast:
        """Before the screening, every fifth cell stands in for the finalists."""
        stages = [stage] if (stage := self.next_stage()) else []
        if stage and stage[0] is not self.plan:
            stages.append((self.plan, [*self._baselines, *self.plan.order[2::5]]))
        return self.session.forecast(self.plan, [task for one in stages for task in self.session.schedule(*one).tasks])

    def _trial(self) -> "Comparison | None":
        """The same comparison on the largest sample that leaves time for the leaders, where all of it may not fit."""
        left, rows, trial = self.session.deadline - schedule.clock(), _SMALLEST_SAMPLE, None
        if self.trial or not self.session.settings.time_limit or self.forecast().seconds <= _FITS * left:
            return None
        while 2 * rows <= len(self.plan.context.table):
            try:
                larger = Comparison(self.session.on_sample(rows), trial=True)
                if trial and larger.forecast().seconds > _FOR_THE_SAMPLE * left:
                    break
                trial = larger
            except InputError:
                pass  # So few rows may hold one class only, or be too few for a PET that the user named.
            rows *= 2
        return trial

    def _stage(self) -> tuple[Plan, list[int]] | None:
        if self.leaders and self.measured.keys().isdisjoint(self.leaders):
            wanted = [*self._baselines, *self._with_siblings(self.leaders)]
        elif not self._screens:
            wanted = self.plan.order
        elif not self.screened:
            return self._two_rounds, self._two_rounds.order
        else:
            wanted = [*self._baselines, *self._with_siblings(self._finalists())]
        left = [at for at in wanted if at not in self.measured]
        # A baseline is measured only once, but each stage sets its cells against them.
        return (self.plan, list(dict.fromkeys([*left, *self._baselines]))) if left else None

    def _with_siblings(self, wanted: Sequence[int]) -> list[int]:
        """The models of one release go together, so that its table has one risk."""
        cells = self.plan.cells
        return [at for one in wanted for at, cell in enumerate(cells) if cell.pet == cells[one].pet]

    def _measure(self, plan: Plan, wanted: Sequence[int], *, progress: bool) -> None:
        doing = "screening: " if plan is not self.plan else "finalists: " * bool(self.screened or self.leaders)
        doing = "on a sample, " * self.trial + doing
        found = self.session.measure(plan, wanted, progress=progress, doing=doing, screening=plan is not self.plan)
        if plan is self.plan:
            self.measured |= found
        else:
            self.screened = {at: cell.as_screened() if cell.status == "ok" else cell for at, cell in found.items()}

    @cached_property
    def _two_rounds(self) -> Plan:
        """The plan's first rounds, without the attacks and the metrics of a table that decide nothing.

        A model that learnt only from a published table gives away no more than that table.
        """
        run = self.run
        deciding = {*run.ranking, run.usefulness, *run.unfit, *run.limited}

        def lighter(cell: PlannedCell) -> PlannedCell:
            names: dict[Metric, str] = {one: result_name(one, cell.metrics) for one in cell.metrics}
            later = [one for one, name in names.items() if isinstance(one, RecipientMetric) and name not in deciding]
            on_table = tuple(one for one in cell.attacks if one.surface == "table" and run.share != "model")
            return replace(
                cell,
                attacks=() if cell.pet.baseline else on_table or cell.attacks,
                metrics=tuple(one for one in cell.metrics if one not in later),
                skipped=cell.skipped | {names[one]: "it is left out of the two rounds that screen" for one in later},
            )

        context = replace(self.plan.context, rounds=self.plan.context.rounds.first(FEW_ROUNDS))
        return self.session.arranged(self.plan.choices, context, [*map(lighter, self.plan.cells)])

    def _standing(self) -> tuple[list[Cell], Recommendation, list[int]]:
        """The cells so far, the choice among them, and the PETs' cells that more rounds or rows might let through."""
        cells = [self.measured.get(at) or self.screened[at] for at in range(len(self.plan.cells))]
        run = with_baselines(self.run, cells)
        advice = self.session.recommend(cells, run)
        assert advice.limits
        ok = [at for at, cell in enumerate(cells) if cell.status == "ok" and not cell.baseline]
        hopeful = [at for at in ok if not clear_objections(cells[at], self.session.data, run, advice.limits)]
        return cells, advice, hopeful

    def _finalists(self) -> list[int]:
        """The screened cells to measure next: the likely winner and its rivals, and in a trial each family's best."""
        cells, advice, hopeful = self._standing()
        unknown = [at for at in hopeful if cells[at].screened and not cells[at].figure(self.run.headline)]
        waiting = {at: cells[at] for at in hopeful if cells[at].screened and at not in unknown}
        ranking = Ranking(self.run, [*waiting.values()])
        if advice.cell is not None:
            rivals = [at for at in waiting if self._may_win(at, advice.cell, advice.ties)]
        else:
            rivals = [ranking.choose(waiting)[0]] if waiting else [advice.closest] if advice.closest is not None else []
        families = [cell.pet.partition(":")[0] for cell in cells]
        answered = {family for family, why in zip(families, advice.ruled_out, strict=True) if not why}
        for family in dict.fromkeys(families[at] for at in waiting if self.trial and families[at] not in answered):
            rivals.append(ranking.choose({at: cell for at, cell in waiting.items() if families[at] == family})[0])
        return [*rivals, *unknown]

    def _may_win(self, at: int, chosen: int, ties: Sequence[int]) -> bool:
        """Whether it would change the choice if the two rounds were unlucky for it.

        Its gap to the best baseline is carried over to all rounds, since a baseline has no noise of its own.
        """
        plain = best_baseline([*self.measured.values()], self.run, self.run.headline)
        steady = next((one for one, cell in self.measured.items() if cell is plain), chosen)
        cell, beside, whole = self.screened[at], self.screened[steady], self.measured[steady]
        ranking = Ranking(self.run, [cell, beside, whole, self.measured[chosen]])
        paired = all(name in one.draws for name in ranking.metrics for one in (cell, beside))
        if not cell.risk or not paired or self.run.headline not in ranking.metrics:
            return True
        gaps = [cell.draws[name] - beside.draws[name] for name in ranking.metrics]
        luck = 2 * reduce(lambda total, gap: total.combine(gap, operator.add), gaps).error()[0] / len(gaps)
        at_best = {}
        for name, gap in zip(ranking.metrics, gaps, strict=True):
            figure = whole.utility[name].value + gap.value + (-luck if self.run.better.get(name) == "lower" else luck)
            at_best[name] = Estimate(figure, figure, figure)
        field = {one: self.measured[one] for one in (chosen, *ties)} | {at: replace(cell, utility=at_best)}
        return ranking.choose(field)[0] != chosen

    def _leaders(self) -> list[int]:
        """To measure on all rows: what may be as useful as the sample's choice, cheapest first; then its best table."""
        cells, advice, hopeful = self._standing()
        ranking = Ranking(self.run, [cells[at] for at in hopeful])
        hopeful.sort(key=lambda at: -ranking.worth(cells[at]))
        if (first := advice.closest if advice.cell is None else advice.cell) is None:
            return hopeful[:1]
        tables = [at for at in hopeful if cells[at].publishes and not advice.ruled_out[at] and self.run.share is None]
        best, margin = ranking.worth(cells[first]), ranking.margin(cells[first])
        ties = {first, *(at for at in hopeful if ranking.worth(cells[at]) >= best - margin)}
        # A private model gains most from more rows, and is quick to measure.
        models = {at for at in hopeful if not cells[at].publishes and ranking.worth(cells[at]) >= best - 3 * margin}
        return [min(ties, key=self.plan.order.index), *sorted(ties | models, key=self.plan.order.index), *tables[:1]]
