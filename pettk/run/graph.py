"""Planned cells to tasks. Each output's key is a hash of all that it depends on."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from pettk.base import Component
from pettk.base.seeds import digest
from pettk.components.attempts import attempt
from pettk.protocol.plan import PlannedCell
from pettk.protocol.recipe import Recipe
from pettk.run.cache.store import UNCACHED
from pettk.run.cache.versions import version_key
from pettk.run.fitting import Fit, FitTask
from pettk.run.measuring import Measures, MeasureTask, Measuring, ScoreTask
from pettk.run.releasing import Examiner, ExamineTask, ReleaseTask, Side, TableMetric
from pettk.run.task import Context, Task

T = TypeVar("T")

_ON_THE_MODEL = {"queries", "refits", "contents"}
"""What an attack can have only while the model is at hand."""
_MOST_RUNS, _MOST_MODELS = 64, 2
_MOST_VALUES = 2**27
"""A stack holds a table for each run; this many values of the whole table bound its memory."""


@dataclass(frozen=True)
class TaskGraph:
    tasks: Sequence[Task]
    results: Mapping[int, str]
    """For each cell that can run, by its position in the plan, the key of its result."""

    @cached_property
    def makers(self) -> dict[str, Task]:
        return {key: task for task in self.tasks for key in task.outputs}

    def behind(self, key: str, done: Set[str] = frozenset()) -> set[Task]:
        """The tasks that it takes to make this key from those that are done."""
        found: set[Task] = set()
        keys = [key]
        while keys:
            if (one := keys.pop()) not in done and (task := self.makers[one]) not in found:
                found.add(task)
                keys += task.needs
        return found


def build_graph(
    context: Context,
    cells: Sequence[PlannedCell],
    *,
    fingerprint: str,
    share: Literal["model", "table"] | None,
    most_exposed: int,
) -> TaskGraph:
    """What is stacked together follows from the plan alone, never from the workers or the cache."""
    builder = _Builder(context, fingerprint)
    runnable = {position: cell for position, cell in enumerate(cells) if cell.adapted.ok}
    fits = builder.fits(runnable)
    private = {p for p, cell in runnable.items() if builder.is_private(cell)}
    results = {}
    by_release: dict[object, list[tuple[str, Measuring]]] = {}
    for position, cell in runnable.items():
        rounds = [fits[position, index] for index in range(len(context.rounds))]
        examined = builder.examinations(cell, rounds)
        fitted, tested = [fit.fitted for fit in rounds], [fit.tested for fit in rounds if fit.tested]
        dp_cells = len(private) if position in private else 1
        settings = (context.positive, share, dp_cells, most_exposed, cell.skipped, builder.subgroups)
        named = _named(*cell.attacks, *cell.metrics)
        results[position] = key = _key("cell", fitted, tested, list(examined.values()), named, settings)
        measures = Measures(
            attacks=cell.attacks,
            other_attacks=cell.other_attacks,
            metrics=cell.metrics,
            hands_over_table=cell.hands_over_table,
            share=share,
            dp_cells=dp_cells,
            most_exposed=most_exposed,
        )
        measuring = Measuring(cell=cell, fitted=fitted, tested=tested, examined=examined, measures=measures)
        by_release.setdefault(rounds[0].release or key, []).append((key, measuring))
    parts = (part for together in by_release.values() for part in _chunks(together, _MOST_MODELS))
    return TaskGraph([*builder.tasks, *(MeasureTask(cells=dict(part)) for part in parts)], results)


class _Builder:
    def __init__(self, context: Context, fingerprint: str) -> None:
        self.context = context
        self.tasks: list[Task] = []
        self._indexes = range(len(context.rounds))
        self._train = context.train(0)
        # The seed settles the later rounds too, so a run with more of them finds the earlier ones in the cache.
        rounds = context.rounds.first(1)
        self._run = digest(
            fingerprint, rounds.seed, rounds.fingerprint, context.train_fraction, context.device, version_key(None)
        )
        self._releases: dict[tuple[str, Side], dict[int, tuple[str, ...]]] = {}
        self._examined: set[str] = set()
        self.subgroups = digest([(one.column.name, one.names, one.codes.tolist()) for one in context.by])

    def is_private(self, cell: PlannedCell) -> bool:
        stated = attempt(cell.pet.guarantee, self._train, cell.model)
        return stated.ok and stated.value.kind == "dp"

    def fits(self, cells: Mapping[int, PlannedCell]) -> dict[tuple[int, int], Fit]:
        fits = {}
        for stack in self._stacks(cells):
            sources = {(position, index): self._sources(cells[position], index) for position, index in stack}
            runs = [(_made_by(cells[p].recipe, model=True), index, sources[p, index][0]) for p, index in stack]
            stack_key = _key(self._run, runs)
            for slot, (position, index) in enumerate(stack):
                cell, (release, test) = cells[position], sources[position, index]
                fitted = _key("fitted", stack_key, slot)
                fits[position, index] = Fit(
                    cell=cell,
                    index=index,
                    release=release,
                    test_release=test,
                    fitted=fitted,
                    tested=_key("tested", fitted, test) if test else None,
                    attacks={_key(fitted, _named(a)): a for a in cell.attacks if a.needs & _ON_THE_MODEL},
                )
            self.tasks.append(FitTask(fits=[fits[run] for run in stack]))
        return fits

    def examinations(self, cell: PlannedCell, fits: Sequence[Fit]) -> dict[Examiner, list[str]]:
        """The keys of each attack's scores and of each release metric's values."""
        keys: dict[Examiner, list[str]] = {}
        on_table: list[Examiner] = [attack for attack in cell.attacks if "release" in attack.needs]
        on_table += [metric for metric in cell.metrics if isinstance(metric, TableMetric)]
        for fit in fits:
            table = fit.release or _key(self._run, "real rows", fit.index)
            examiners = {
                _key(table, _named(one), getattr(one, "headline", False) and self.subgroups): one for one in on_table
            }
            for key, examiner in (examiners | dict(fit.attacks)).items():
                keys.setdefault(examiner, []).append(key)
            if examiners and table not in self._examined:
                self._examined.add(table)
                self.tasks.append(
                    ExamineTask(
                        pet=cell.pet, index=fit.index, pooled=cell.pooled, release=fit.release, examiners=examiners
                    )
                )
        fitted = [fit.fitted for fit in fits]
        on_model = (attack for attack in cell.attacks if attack.surface == "model")
        if rest := {_key(fitted, _named(attack)): attack for attack in on_model if attack not in keys}:
            self.tasks.append(ScoreTask(cell=cell, fitted=fitted, attacks=rest))
        return keys | {attack: [key] for key, attack in rest.items()}

    def _stacks(self, cells: Mapping[int, PlannedCell]) -> Iterator[Sequence[tuple[int, int]]]:
        """Stacks never span two PETs, so adding one leaves the others' results and cache entries as they are."""
        groups: dict[object, list[tuple[int, int]]] = {}
        for position, cell in cells.items():
            model, pet = cell.adapted.value, cell.pet
            shape = attempt(model.stack_key, self._train).value
            shape = shape if attempt(hash, shape).ok else None
            for index in self._indexes:
                shared = (pet.spec if pet.changes_data() else pet.name, type(model), shape)
                groups.setdefault((position, index) if shape is None else shared, []).append((position, index))
        for runs in groups.values():
            yield from _chunks(runs, min(_MOST_RUNS, self._tables_at_once))

    def _sources(self, cell: PlannedCell, index: int) -> tuple[str | None, str | None]:
        """The keys of the released training rows and of the released test rows."""
        if not cell.pet.changes_data():
            return None, None
        if cell.pooled:
            train, test = self._release(cell.recipe, "all")[index]
            return train, test
        (train,) = self._release(cell.recipe, "members")[index]
        return train, self._release(cell.recipe, "held-out")[index][0] if cell.tested_on == "released" else None

    def _release(self, recipe: Recipe, side: Side) -> dict[int, tuple[str, ...]]:
        pet, made_by = recipe.pet, _made_by(recipe, model=False)
        if (pet.spec, side) not in self._releases:
            found = self._releases[pet.spec, side] = {}
            for stack in _chunks(list(self._indexes), min(pet.stack_size, self._tables_at_once)):
                parts = range(2 if side == "all" else 1)
                keys = {i: tuple(_key(self._run, made_by, side, stack, i, part) for part in parts) for i in stack}
                self.tasks.append(ReleaseTask(recipe=recipe, side=side, keys=keys))
                found |= keys
        return self._releases[pet.spec, side]

    @property
    def _tables_at_once(self) -> int:
        return max(_MOST_VALUES // max(self.context.table.values.size, 1), 1)


def _chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _named(*components: Component) -> list[tuple[str, str]]:
    return [(component.spec, version_key(type(component))) for component in components]


def _made_by(recipe: Recipe, *, model: bool) -> list[str]:
    return [recipe.key(model=model), *(version_key(type(part)) for part in recipe.parts(model=model))]


def _key(*parts: object) -> str:
    """What depends on something that is not cached is not cached either."""
    return (UNCACHED if UNCACHED in repr(parts) else "") + digest(*parts)
