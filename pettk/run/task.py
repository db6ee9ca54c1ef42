"""A unit of work, and how any worker runs one."""

import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any, ClassVar

from numpy.random import Generator

from pettk.base import Component, Table
from pettk.base.component import DEVICE
from pettk.base.seeds import generator
from pettk.components.attempts import Outcome
from pettk.data.partitions import Partition, partition
from pettk.data.pictures import outline
from pettk.protocol.rounds import Rounds

_MOST_CLASSES = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Context:
    """What all the tasks of a run share. Each worker gets it once."""

    table: Table
    rounds: Rounds
    train_fraction: float
    positive: int | None
    device: str
    by: tuple[Partition, ...] = ()
    """The subgroups that the user asked for."""

    @cached_property
    def outline(self) -> list[Partition]:
        return outline(self.table)

    @cached_property
    def classes(self) -> Partition | None:
        """The target's classes as subgroups, unless `by` has them."""
        table, asked = self.table, [one.column.name for one in self.by]
        classify = table.task == "classification" and table.target not in asked
        return partition(table, table.target, most=_MOST_CLASSES) if classify else None

    def effort(self, *components: Component) -> float:
        """The seconds that they are expected to take in one round."""
        cells = self.train_fraction * len(self.table) * (len(self.table.columns) + 1) / 10_000
        return sum(least + each * cells for least, each in (component.effort for component in components))

    def train(self, index: int) -> Table:
        """All that a PET may see in this round."""
        return self.table.take(self.rounds.members[index]).narrowed()

    def rng(self, purpose: str, index: int, *components: Component) -> Generator:
        return generator(self.rounds.seed, purpose, index, *(component.spec for component in components))


class Task:
    """Makes outcomes, each under its cache key, from the outcomes that it needs."""

    stage: ClassVar[int]
    """Later stages run first, so that large releases are let go before more are made."""

    @property
    def outputs(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def needs(self) -> Sequence[str]:
        return ()

    @property
    def components(self) -> Sequence[Component]:
        """All that it calls, the PET first."""
        raise NotImplementedError

    @property
    def label(self) -> str:
        """What it does."""
        raise NotImplementedError

    def effort(self, context: Context) -> float:
        """The seconds that it is expected to take."""
        return context.effort(*self.components)

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        """At least the `wanted` outputs."""
        raise NotImplementedError

    def split(self, wanted: Set[str]) -> list[tuple["Task", Set[str]]]:
        """Parts to try apart after it killed its worker, so that the culprit fails alone."""
        return []


def execute(context: Context, task: Task, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
    """Run a task on one thread, so that its results do not depend on where it ran. Standard output stays clean."""
    token = DEVICE.set(context.device)
    try:
        with redirect_stdout(sys.stderr):
            for module in {module for component in task.components for module in component.requires}:
                # A library that cannot be imported fails the component that uses it, with the reason.
                with suppress(Exception):
                    import_module(module)
            with _one_thread():
                return task.run(context, inputs, wanted)
    finally:
        DEVICE.reset(token)


@contextmanager
def _one_thread() -> Iterator[None]:
    # torch links its own BLAS statically, out of threadpoolctl's reach.
    torch = sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 1
    with _thread_pools(len(sys.modules)).limit(limits=1):
        if torch:
            torch.set_num_threads(1)
        try:
            yield
        finally:
            if torch:
                torch.set_num_threads(before)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """The search for thread pools is slow, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
