"""One table under one set of settings, on which cells are planned and measured."""

import copy
import itertools
import math
from collections.abc import Mapping, Sequence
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
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, Recommendation, RunSummary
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
from pettk.run.task import Context, Task

_MOST_REMEMBERED = 300_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """Cells that share their rounds."""

    choices: Choices
    context: Context
    cells: Sequence[PlannedCell]
    graph: TaskGraph
    order: list[int]
    """The positions of its cells, in the order in which they are best finished."""


class Session:
    def __init__(self, data: Any, options: TableOptions, settings: Settings, *, reserves: bool = False) -> None:
        self.settings = settings
        self.deadline = schedule.clock() + (settings.time_limit or math.inf)
        self.stopped: Literal["time limit", "interrupted"] | None = None
        self._whole, self._data_options = load_data(data, options, beside=settings.by or ())
        self._take(settings.sample)
        whole, table = self._whole.table, self.loaded.table
        self.choices = choose(settings, table, reserves=reserves)
        for step in self.choices.steps:
            step.check(whole, self._whole.summary.dropped, private=False)
        self._positive = positive_class(table, settings.positive)
        self.data = replace(
            self.loaded.summary,
            fingerprint=fingerprint(whole),
            pooled=pooled(table, outline(table)),
            reidentification=reidentification_of(whole),
        )
        self._store = Store(enabled=settings.cache)
        self._baselines: dict[str, Outcome] = {}
        """Every plan has them, so they are kept even where nothing is cached."""

    def _take(self, rows: int | None) -> None:
        self.loaded = sampled(self._whole, rows, self.settings.seed)
        self._by = subgroups_by(self.loaded.with_beside(), self.settings.by or ())

    def on_sample(self, rows: int) -> "Session":
        """The same choices and deadline, on fewer of its rows."""
        smaller = copy.copy(self)
        smaller._take(rows)
        smaller.data = smaller.loaded.summary
        return smaller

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
        return self.arranged(choices, context, plan_cells(choices, self.loaded, rounds, settings.test_on))

    def arranged(self, choices: Choices, context: Context, cells: Sequence[PlannedCell]) -> Plan:
        key, most = digest(self.loaded.key, len(context.table)), self.settings.most_exposed
        graph = build_graph(context, cells, fingerprint=key, share=choices.share, most_exposed=most)
        # An exact sum, since a set's order must not decide which of two equal cells runs first.
        efforts = {
            at: math.fsum(task.effort(context) for task in graph.behind(key)) for at, key in graph.results.items()
        }
        order = [*in_order({at: cells[at] for at in graph.results}, efforts), *range(len(cells))]
        return Plan(choices=choices, context=context, cells=cells, graph=graph, order=list(dict.fromkeys(order)))

    def schedule(self, plan: Plan, wanted: Sequence[int]) -> Schedule:
        keys = [plan.graph.results[at] for at in wanted if at in plan.graph.results]
        return Schedule(plan.graph, keys, self._store, self._baselines)

    def forecast(self, plan: Plan, tasks: Sequence[Task]) -> Forecast:
        settings, rows = self.settings, len(self.loaded.table)
        found = forecast(plan.context, tasks, settings.jobs or default_jobs(plan.context))
        savings = {
            "--sample 5000 evaluates on fewer rows": rows > 10_000,
            "--time-limit SECONDS gives the best answer that fits": not settings.time_limit,
            "--pet NAME tries only the PETs that you name": plan.choices.panel,
            "--jobs 1 needs less memory": found.processes > 1 and found.megabytes > 4000,
        }
        return replace(found, savings=tuple(flag for flag, helps in savings.items() if helps and found.seconds > 20))

    def measure(
        self, plan: Plan, wanted: Sequence[int], *, progress: bool, doing: str = "", screening: bool = False
    ) -> dict[int, Cell]:
        """The cells at these positions, but for those unfinished when the time ran out or the user interrupted."""
        # The finalists need a screening's rounds again. These are about the bytes of its releases and of its scores.
        table = plan.context.table
        self._store.remembers = screening and 12 * table.values.nbytes + 9000 * len(table) < _MOST_REMEMBERED
        work = self.schedule(plan, wanted)
        if len(work) and not self.stopped:
            efforts = {task: task.effort(plan.context) for task in work.tasks}
            try:
                with (
                    closing(self._store),
                    closing(self._workers(plan)) as workers,
                    ProgressBar(efforts, self.forecast(plan, work.tasks).seconds, doing, shown=progress) as bar,
                ):
                    work.run(workers, bar, self.deadline)
            except KeyboardInterrupt:
                self.stopped = "interrupted"
        keys, planned = plan.graph.results, {at: plan.cells[at] for at in sorted(wanted)}
        found = {at: work.results.get(keys[at]) if at in keys else cell.adapted for at, cell in planned.items()}
        outcomes = {at: outcome for at, outcome in found.items() if outcome}
        self._baselines |= {keys[at]: one for at, one in outcomes.items() if at in keys and planned[at].pet.baseline}
        if len(outcomes) < len(planned):
            self.stopped = self.stopped or "time limit"
        ruler = yardstick(plan.choices.metrics, plan.choices.headline, self.settings.max_risk, len(plan.cells))
        cells = assemble([(planned[at], outcome) for at, outcome in outcomes.items()], self.loaded, ruler)
        return dict(zip(outcomes, cells, strict=True))

    def recommend(
        self, cells: Sequence[Cell], run: RunSummary, barred: Mapping[int, tuple[str, str]] | None = None
    ) -> Recommendation:
        asked = self.settings
        limits: Any = {"max_risk": asked.max_risk, "require": asked.required, "max_epsilon": asked.max_epsilon}
        return recommend(cells, self.data, run, barred=barred, **limits)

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
            sampled_from=whole if (whole := self._whole.summary.rows) > self.data.rows else None,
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
