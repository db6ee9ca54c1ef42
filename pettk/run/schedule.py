"""Runs the tasks that a set of results needs and the cache lacks."""

import heapq
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace

from pettk.components.attempts import Outcome
from pettk.run.cache.store import Store
from pettk.run.executors.inline import Workers
from pettk.run.graph import TaskGraph
from pettk.run.progress import ProgressBar
from pettk.run.task import Task


@dataclass(eq=False)
class Job:
    """A task, and which of its outputs are wanted."""

    task: Task
    wanted: Set[str] = frozenset()
    awaited: set[str] = field(default_factory=set)
    planned: bool = True
    rank: int = 0
    """The place of the first result that needs it."""


def clock() -> float:
    return time.monotonic()


class Schedule:
    """Works back from the wanted results to the nearest cached outcomes, and finishes those results in order."""

    def __init__(self, graph: TaskGraph, wanted: Iterable[str], store: Store, known: Mapping[str, Outcome]) -> None:
        self.results: dict[str, Outcome] = {}
        """Filled as the run goes, so an interrupted run still has its finished cells."""
        self._store = store
        self._graph = graph
        self._wanted = dict.fromkeys(wanted)
        self._jobs: dict[Task, Job] = {}
        self._cached: set[str] = set()
        self._held: dict[str, Outcome] = {}
        self._readers: Counter[str] = Counter()
        self._waiting: dict[str, list[Job]] = {}
        self._ready: list[tuple[int, int, int, Job]] = []
        self._order = itertools.count()
        for rank, key in enumerate(self._wanted):
            if outcome := known.get(key) or store.get(key):
                self.results[key] = outcome
            else:
                self._demand(key, rank)

    @property
    def tasks(self) -> list[Task]:
        return list(self._jobs)

    def __len__(self) -> int:
        return len(self._jobs)

    def pending(self, key: str) -> set[Task]:
        """The tasks still to run for this key."""
        return self._graph.behind(key, self.results.keys() | self._cached)

    def run(self, workers: Workers, bar: ProgressBar, deadline: float = math.inf) -> None:
        """Until all is done, or `clock` reaches the deadline. A task in this process runs to its end."""
        for job in self._jobs.values():
            self._enqueue(job)
        running: dict[Future[dict[str, Outcome]], Job] = {}
        while (self._ready or running) and clock() < deadline:
            while self._ready and len(running) < workers.slots:
                job = heapq.heappop(self._ready)[-1]
                inputs = {key: self._input(key) for key in job.task.needs}
                job.planned &= all(outcome.lasting for outcome in inputs.values())
                bar.started(job.task)
                running[workers.submit(job.task, inputs, job.wanted)] = job
                del inputs
            for future in wait(running, min(max(deadline - clock(), 0), 3600), return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                bar.finished(job.task)
                self._finish(job, future, workers.explain)

    def _demand(self, key: str, rank: int) -> None:
        task = self._graph.makers[key]
        if task not in self._jobs:
            for need in task.needs:
                if need in self._cached or (need not in self._waiting and self._store.get(need)):
                    self._cached.add(need)
                else:
                    self._waiting.setdefault(need, [])
                    self._demand(need, rank)
            self._jobs[task] = Job(task, rank=rank)
        self._jobs[task].wanted |= {key}

    def _enqueue(self, job: Job) -> None:
        self._readers.update(job.task.needs)
        job.awaited = {key for key in job.task.needs if key in self._waiting}
        for key in job.awaited:
            self._waiting[key].append(job)
        self._push_if_ready(job)

    def _push_if_ready(self, job: Job) -> None:
        if not job.awaited:
            heapq.heappush(self._ready, (job.rank, -job.task.stage, next(self._order), job))

    def _input(self, key: str) -> Outcome:
        """Cached inputs are read again here rather than held, since all of them together may not fit in memory."""
        found = self._held.get(key) or self._store.get(key)
        return found or Outcome(status="failed", reason="the cache was cleared during the run; run it again")

    def _finish(self, job: Job, future: Future[dict[str, Outcome]], explain: Callable[[BaseException], str]) -> None:
        if (error := future.exception()) is None:
            made = future.result()
        elif len(parts := job.task.split(job.wanted)) > 1:
            made = {}
            for task, wanted in parts:
                if wanted:
                    self._enqueue(Job(task, wanted, planned=task is job.task, rank=job.rank))
        else:
            made = dict.fromkeys(job.wanted, Outcome(status="failed", reason=explain(error)))
        for key in job.wanted & made.keys():
            self._deliver(key, made[key] if job.planned else replace(made[key], planned=False))
        self._readers.subtract(job.task.needs)
        for key in job.task.needs:
            if not self._readers[key]:
                self._held.pop(key, None)

    def _deliver(self, key: str, outcome: Outcome) -> None:
        self._store.put(key, outcome)
        if key in self._wanted:
            self.results[key] = outcome
        if self._readers[key]:
            self._held[key] = outcome
        for job in self._waiting.pop(key, []):
            job.awaited.discard(key)
            self._push_if_ready(job)
