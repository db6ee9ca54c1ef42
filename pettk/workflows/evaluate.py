"""`pettk.evaluate`: data and components in, results out."""

import datetime
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from pettk.base import Component, InputError, RecipientMetric, Table, Unavailable, suggest
from pettk.base.jsonable import plain
from pettk.base.options import flags, taking
from pettk.base.seeds import digest, fingerprint
from pettk.base.tasks import IN_WORDS
from pettk.components.specs import result_name
from pettk.data.options import TableOptions
from pettk.data.sources import load_data
from pettk.protocol.choices import choose
from pettk.protocol.plan import plan_cells
from pettk.protocol.rounds import make_rounds
from pettk.protocol.settings import Settings
from pettk.report.results import Results
from pettk.results.preview import Preview, PreviewCell
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, Recommendation, RunSummary
from pettk.run.assembly import assemble, majority_figures
from pettk.run.cache.store import Store
from pettk.run.cache.versions import installed_versions, plugin_modules
from pettk.run.executors.inline import Workers
from pettk.run.executors.processes import Processes, default_jobs
from pettk.run.graph import build_graph
from pettk.run.progress import ProgressBar
from pettk.run.schedule import Schedule
from pettk.run.task import Context


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `results` holds the cells that were finished, and recommends none."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


@taking(Settings, beside=TableOptions)
def evaluate(
    data: Any = None, *, settings: Settings, target: str | None = None, progress: bool = False, **table_options: Any
) -> Results:
    """Run every PET with every model on the same splits, attack each result, and recommend one.

    `data` is a DataFrame, a file, or a data set's spec; None is the bundled table. `pets`, `models`, `attacks` and
    `metrics` are lists of specs, such as "input:laplace epsilon=1,10", or of components; `models` also takes
    scikit-learn estimators. None stands for the defaults, and `attacks=[]` runs no attack. `jobs=1` runs in this
    process. The other arguments, and the table options, are the flags of `pettk evaluate`.

    Bad input raises `InputError` before any training. A cell that fails has a status and a reason, and raises nothing.
    """
    return _Run(data, TableOptions(target=target, **table_options), settings).run(progress)


@taking(Settings, beside=TableOptions)
def preview(data: Any = None, *, settings: Settings, progress: bool = False, **arguments: Any) -> Preview:
    """The plan for `evaluate` with the same arguments, and what of it is cached. It trains nothing."""
    return _Run(data, TableOptions(**arguments), settings).preview()


class _Run:
    def __init__(self, data: Any, options: TableOptions, settings: Settings) -> None:
        self.settings = settings
        loaded, data_options = load_data(data, options)
        table = loaded.table
        self.choices = choose(settings, table.task)
        self.loaded = loaded
        self.data = replace(loaded.summary, fingerprint=fingerprint(table))
        self.context = Context(
            table=table,
            rounds=make_rounds(
                table,
                repeats=settings.repeats,
                train_fraction=settings.train_fraction,
                seed=settings.seed,
                groups=table.people,
            ),
            train_fraction=settings.train_fraction,
            positive=_positive(table, settings.positive),
            device=settings.device,
        )
        self.cells = plan_cells(self.choices, table, self.context.rounds, settings.test_on)
        self.graph = build_graph(
            self.context,
            self.cells,
            fingerprint=digest(self.data.fingerprint, table.classes_declared, table.rules, table.rare_below),
            share=self.choices.share,
            most_exposed=settings.most_exposed,
        )
        self.store = Store(enabled=settings.cache)
        self.schedule = Schedule(self.graph.tasks, self.graph.results.values(), self.store)
        positive, metrics = self.context.positive, self.choices.metrics
        headline, usefulness = self.choices.headline, self.choices.usefulness
        self.summary = RunSummary(
            seed=settings.seed,
            repeats=settings.repeats,
            train_fraction=float(settings.train_fraction),
            test_on=settings.test_on,
            group=loaded.options.group,
            positive=None if positive is None else table.classes[positive],
            share=self.choices.share,
            task=table.task,
            headline=result_name(headline, metrics) if headline else None,
            better={result_name(metric, metrics): metric.better for metric in metrics},
            usefulness=result_name(usefulness, metrics) if usefulness else None,
            weak={
                result_name(metric, metrics): metric.weak
                for metric in metrics
                if isinstance(metric, RecipientMetric) and metric.weak is not None
            },
            majority=majority_figures(self.context, self.choices.metrics),
            date=datetime.date.today().isoformat(),
            versions=installed_versions(self._classes()),
            data_arguments=tuple(flags(data_options)),
            data_options=plain(data_options),
        )

    def run(self, progress: bool) -> Results:
        try:
            if len(self.schedule):
                with (
                    closing(self.store),
                    closing(self._workers()) as workers,
                    ProgressBar(shown=progress, slots=workers.slots) as bar,
                ):
                    self.schedule.run(workers, bar)
        except KeyboardInterrupt:
            nothing = Recommendation(cell=None, reason="The run was interrupted.")
            partial = Results(data=self.data, run=self.summary, cells=self._finished(), recommendation=nothing)
            raise Interrupted(partial) from None
        cells, settings = self._finished(), self.settings
        chosen = recommend(cells, self.data, self.summary, max_risk=settings.max_risk, require=settings.require)
        return Results(data=self.data, run=self.summary, cells=cells, recommendation=chosen)

    def preview(self) -> Preview:
        cells = []
        for position, cell in enumerate(self.cells):
            tasks = len(self.schedule.pending(self.graph.results[position])) if cell.adapted.ok else 0
            status = cell.adapted.status
            cells.append(
                PreviewCell(
                    pet_label=cell.pet.label,
                    model_label=cell.model.label,
                    reason=cell.adapted.reason,
                    tasks=tasks,
                    status=status if status != "ok" else "to run" if tasks else "cached",
                )
            )
        return Preview(
            data=self.data,
            run=self.summary,
            cells=tuple(cells),
            tasks=len(self.schedule),
            attacks=tuple(attack.label for attack in self.choices.attacks),
            metrics=tuple(metric.label for metric in self.choices.metrics),
        )

    def _classes(self) -> set[type[Component]]:
        choices = self.choices
        used = [*(part for pair in choices.pairs for part in pair), *choices.attacks, *choices.metrics]
        return {type(component) for component in used}

    def _workers(self) -> Workers:
        if self.settings.scheduler:
            try:
                from pettk.run.executors.cluster import Cluster
            except ModuleNotFoundError:
                raise Unavailable("--scheduler needs Dask; install pettk with the extra [dask]") from None
            return Cluster(self.context, self.settings.scheduler, plugin_modules(self._classes()))
        if self.settings.jobs == 1:
            return Workers(self.context)
        return Processes(self.context, self.settings.jobs or default_jobs(self.context))

    def _finished(self) -> tuple[Cell, ...]:
        outcomes = [
            self.schedule.results.get(self.graph.results[position]) if cell.adapted.ok else cell.adapted
            for position, cell in enumerate(self.cells)
        ]
        return assemble([(cell, found) for cell, found in zip(self.cells, outcomes, strict=True) if found], self.loaded)


def _positive(table: Table, named: object) -> int | None:
    """The class that the user named; else the rarer of two."""
    if named is None:
        return int(np.sum(table.labels == 1) <= np.sum(table.labels == 0)) if len(table.classes) == 2 else None
    if table.task != "classification":
        raise InputError(f"--positive names a class, and this is {IN_WORDS[table.task]}; leave it out")
    name = str(int(named) if isinstance(named, float) and named.is_integer() else named).strip()
    found = [code for code, label in enumerate(table.classes) if label.casefold() == name.casefold()]
    if not found:
        raise InputError(f"--positive {name!r} is not a class of {table.target!r}; {suggest(name, table.classes)}")
    return found[0]
