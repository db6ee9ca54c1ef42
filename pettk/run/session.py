"""One table under one set of settings, on which cells are planned and measured."""

import itertools
import math
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

from pettk.base import Component, Unavailable
from pettk.base.jsonable import plain
from pettk.base.options import flags
from pettk.base.seeds import digest, fingerprint
from pettk.components.attempts import Outcome
from pettk.components.registry import BASES, registry
from pettk.components.specs import resolve
from pettk.data.options import TableOptions
from pettk.data.pictures import outline, pooled
from pettk.data.sources import load_data
from pettk.data.summary import reidentification_of
from pettk.protocol.choices import Choices, choose
from pettk.protocol.plan import PlannedCell, plan_cells
from pettk.protocol.population import positive_class, sampled, subgroups_by
from pettk.protocol.rounds import make_rounds
from pettk.protocol.settings import Settings
from pettk.results.preview import Forecast
from pettk.results.records import Cell, RunSummary
from pettk.run import schedule
from pettk.run.assembly import assemble, summarized, yardstick
from pettk.run.cache.store import Store
from pettk.run.cache.versions import plugin_modules, source_hash, source_hashes
from pettk.run.executors.inline import Workers
from pettk.run.executors.processes import Processes, default_jobs
from pettk.run.forecast import forecast, in_order
from pettk.run.graph import TaskGraph, build_graph
from pettk.run.progress import ProgressBar
from pettk.run.schedule import Schedule
from pettk.run.task import Context

_LONG = 60
"""From this many seconds, a run starts by saying how long it will take."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """Cells that share their rounds."""

    choices: Choices
    context: Context
    cells: Sequence[PlannedCell]
    graph: TaskGraph
    schedule: Schedule


class Session:
    def __init__(self, data: Any, options: TableOptions, settings: Settings, *, reserves: bool = False) -> None:
        self.settings = settings
        self.deadline = schedule.clock() + (settings.time_limit or math.inf)
        self.stopped: Literal["time limit", "interrupted"] | None = None
        whole, self._data_options = load_data(data, options, beside=settings.by or ())
        self._whole = whole.summary.rows
        self.loaded = sampled(whole, settings.sample, settings.seed)
        table = self.loaded.table
        self.choices = choose(settings, table, reserves=reserves)
        for step in self.choices.steps:
            step.check(whole.table, whole.summary.dropped, private=False)
        self._positive = positive_class(table, settings.positive)
        self._by = subgroups_by(self.loaded.with_beside(), settings.by or ())
        self.data = replace(
            self.loaded.summary, fingerprint=fingerprint(whole.table), pooled=pooled(table, outline(table))
        )
        self.data = replace(self.data, reidentification=reidentification_of(whole.table))
        self._store = Store(enabled=settings.cache)
        self._baselines: dict[str, Outcome] = {}
        """Every plan has them, so they are kept even where nothing is cached."""

    def plan(self, choices: Choices, *, repeats: int | None = None, seed: int | None = None) -> Plan:
        settings, table = self.settings, self.loaded.table
        rounds = make_rounds(
            table,
            repeats=repeats or settings.repeats,
            train_fraction=settings.train_fraction,
            seed=settings.seed if seed is None else seed,
            groups=table.people,
        )
        context = Context(
            table=table,
            rounds=rounds,
            train_fraction=settings.train_fraction,
            positive=self._positive,
            device=settings.device,
            by=self._by,
        )
        cells = plan_cells(choices, self.loaded, rounds, settings.test_on)
        key = digest(self.loaded.key, len(table), settings.sample and settings.seed)
        graph = build_graph(context, cells, fingerprint=key, share=choices.share, most_exposed=settings.most_exposed)
        # An exact sum, since a set's order must not decide which of two equal cells runs first.
        efforts = {
            at: math.fsum(task.effort(context) for task in graph.behind(key)) for at, key in graph.results.items()
        }
        wanted = [graph.results[at] for at in in_order({at: cells[at] for at in graph.results}, efforts)]
        return Plan(
            choices=choices,
            context=context,
            cells=cells,
            graph=graph,
            schedule=Schedule(graph, wanted, self._store, self._baselines),
        )

    def forecast(self, plan: Plan) -> Forecast:
        settings, rows = self.settings, len(self.loaded.table)
        found = forecast(plan.context, plan.schedule.tasks, settings.jobs or default_jobs(plan.context))
        savings = {
            "--sample 5000 evaluates on fewer rows": rows > 10_000,
            "--time-limit SECONDS recommends from what has finished by then": not settings.time_limit,
            "--pet NAME tries only the PETs that you name": plan.choices.panel,
            "--jobs 1 needs less memory": found.processes > 1 and found.megabytes > 4000,
        }
        return replace(found, savings=tuple(flag for flag, helps in savings.items() if helps and found.seconds > 20))

    def measure(self, plan: Plan, *, progress: bool) -> list[Cell | None]:
        """None for each cell that had not finished when the time ran out or the user interrupted."""
        if len(plan.schedule) and not self.stopped:
            expected = self.forecast(plan)
            if progress and expected.seconds > _LONG:
                print(f"pettk: {expected.words}", file=sys.stderr)
            efforts = {task: task.effort(plan.context) for task in plan.schedule.tasks}
            try:
                with (
                    closing(self._store),
                    closing(self._workers(plan)) as workers,
                    ProgressBar(efforts, expected.seconds, shown=progress) as bar,
                ):
                    plan.schedule.run(workers, bar, self.deadline)
            except KeyboardInterrupt:
                self.stopped = "interrupted"
        outcomes = {
            position: outcome
            for position, cell in enumerate(plan.cells)
            if (outcome := plan.schedule.results.get(plan.graph.results[position]) if cell.adapted.ok else cell.adapted)
        }
        plain_keys = (key for position, key in plan.graph.results.items() if plan.cells[position].pet.baseline)
        self._baselines |= {key: plan.schedule.results[key] for key in plain_keys if key in plan.schedule.results}
        if len(outcomes) < len(plan.cells):
            self.stopped = self.stopped or "time limit"
        ruler = yardstick(plan.choices.metrics, plan.choices.headline, self.settings.max_risk, len(plan.cells))
        cells = assemble([(plan.cells[at], outcome) for at, outcome in outcomes.items()], self.loaded, ruler)
        finished = dict(zip(outcomes, cells, strict=True))
        return [finished.get(position) for position in range(len(plan.cells))]

    def summary(self, plan: Plan) -> RunSummary:
        settings, choices = self.settings, self.choices
        named = [step.label for step in resolve("steps", settings.steps or ())]
        return replace(
            summarized(plan.context, choices.metrics, choices.headline, choices.usefulness, _classes(choices)),
            seed=settings.seed,
            repeats=settings.repeats,
            test_on=settings.test_on,
            group=self.loaded.options.group,
            share=choices.share,
            attacker_knows=() if settings.attacker == "strongest" else self.loaded.table.identifying,
            ranks_alone=settings.rank_by is not None or bool(choices.headline and choices.headline.precedence),
            sampled_from=self._whole if self._whole > self.data.rows else None,
            stopped=self.stopped,
            data_arguments=tuple(flags(self._data_options)),
            data_options=plain(self._data_options),
            step_options=settings.parameters() | ({"steps": named} if named else {}),
            reading=self.loaded.key,
            code=source_hashes(_classes(choices)),
        )

    def _workers(self, plan: Plan) -> Workers:
        plugins = plugin_modules(_classes(plan.choices))
        if self.settings.scheduler:
            try:
                from pettk.run.executors.cluster import Cluster
            except ModuleNotFoundError:
                raise Unavailable("--scheduler needs Dask; install pettk with the extra [dask]") from None
            return Cluster(plan.context, self.settings.scheduler, plugins)
        if self.settings.jobs == 1:
            return Workers(plan.context)
        installed = {entry.plugin.module for kind in BASES for entry in registry().entries(kind)}
        code = digest(sorted(map(source_hash, installed)))
        return Processes(plan.context, self.settings.jobs or default_jobs(plan.context), code)


def _classes(choices: Choices) -> set[type[Component]]:
    return {type(one) for one in (*itertools.chain(*choices.pairs), *choices.steps, *choices.attacks, *choices.metrics)}
