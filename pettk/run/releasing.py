"""The tasks that make releases, and that attack and measure them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from pettk.base import PET, Attack, Component, Judgement, RecipientMetric, Release, ReleaseMetric, Table
from pettk.components.attempts import Outcome, attempt
from pettk.protocol.judging import judge
from pettk.protocol.recipe import Made, Recipe
from pettk.protocol.releases import in_classes_of
from pettk.protocol.rounds import make_rounds
from pettk.risk.attacking import Ordering, attack_round
from pettk.run.task import Context, Task

Side = Literal["members", "held-out", "all"]
TableMetric = ReleaseMetric | RecipientMetric
Examiner = Attack | TableMetric


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleaseTask(Task):
    """One PET setting in one or more rounds. A release of all rows is split, so it has a second key a round."""

    stage = 0
    recipe: Recipe
    side: Side
    keys: Mapping[int, tuple[str, ...]]

    @property
    def outputs(self) -> Sequence[str]:
        return [key for keys in self.keys.values() for key in keys]

    @property
    def components(self) -> Sequence[Component]:
        return self.recipe.parts(model=False)

    @property
    def label(self) -> str:
        return f"releasing {self.recipe.pet.name}"

    def effort(self, context: Context) -> float:
        return len(self.keys) * context.effort(*self.components)

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        made = attempt(self._release, context)
        if not made.ok:
            return dict.fromkeys(self.outputs, made)
        seconds = made.seconds / len(self.keys)
        return {key: Outcome(part, seconds=seconds) for key, part in zip(self.outputs, made.value, strict=True)}

    def _release(self, context: Context) -> list[Made]:
        jobs = [(self._rows(context, index), context.rng(self.side, index, self.recipe.pet)) for index in self.keys]
        releases = self.recipe.make(jobs)
        if self.side != "all":
            return releases
        return [
            part for index, whole in zip(self.keys, releases, strict=True) for part in _split(context, index, whole)
        ]

    def _rows(self, context: Context, index: int) -> Table:
        if self.side == "all":
            return replace(context.table, values=context.table.values.copy(), labels=context.table.labels.copy())
        train = context.train(index)
        if self.side == "members":
            return train
        # Under the training rows' columns, so that both halves get noise of the same scale.
        return context.table.take(~context.rounds.members[index]).recoded(train.columns)


def _split(context: Context, index: int, whole: Made) -> list[Made]:
    if whole.sources is not None:
        members = context.rounds.members[index][whole.sources]
    else:
        seed = int(context.rng("split release", index).integers(2**63))
        members = make_rounds(whole.table, repeats=1, train_fraction=context.train_fraction, seed=seed).members[0]
    return [
        replace(whole, table=whole.table.take(rows), sources=None if whole.sources is None else whole.sources[rows])
        for rows in (members, ~members)
    ]


@dataclass(frozen=True, eq=False, kw_only=True)
class ExamineTask(Task):
    """The attacks on one release, and its metrics."""

    stage = 1
    label = "examining releases"
    pet: PET
    index: int
    pooled: bool
    release: str | None
    """None for the real training rows."""
    examiners: Mapping[str, Examiner]

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.examiners)

    @property
    def needs(self) -> Sequence[str]:
        return [self.release] if self.release else []

    @property
    def components(self) -> Sequence[Component]:
        return list(self.examiners.values())

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        release = inputs[self.release] if self.release else Outcome(Release(context.train(self.index)))
        if not release.ok:
            return dict.fromkeys(wanted, release)
        release = Outcome(in_classes_of(context.table, release.value))
        attacks = {key: one for key in wanted if isinstance(one := self.examiners[key], Attack)}
        metrics = {key: one for key in wanted if not isinstance(one := self.examiners[key], Attack)}
        found = self._attack(context, attacks, release.value) if attacks else {}
        return found | {key: attempt(self._measure, context, one, release.value) for key, one in metrics.items()}

    def split(self, wanted: Set[str]) -> list[tuple[Task, Set[str]]]:
        return [(self, {key}) for key in wanted]

    def _attack(self, context: Context, attacks: Mapping[str, Attack], release: Release) -> dict[str, Outcome]:
        table, members = context.table, context.rounds.members[self.index]
        recoded = attempt(release.table.recoded, table.columns)
        if not recoded.ok:
            return dict.fromkeys(attacks, recoded)
        ordering = Ordering.of(table, recoded.value, context.rng("shuffle", self.index, self.pet))
        rng = partial(context.rng, "examine", self.index, self.pet)
        scores = attack_round(attacks.values(), table, members, rng, release=recoded.value, ordering=ordering)
        return {key: scores[attack] for key, attack in attacks.items()}

    def _measure(self, context: Context, examiner: TableMetric, release: Release) -> Judgement:
        rng = context.rng("examine", self.index, self.pet, examiner)
        if isinstance(examiner, RecipientMetric):
            return judge(examiner, context.table, context.rounds, self.index, release.table, rng, context.by)
        train = context.table if self.pooled else context.train(self.index)
        return Judgement(np.array([examiner.measure(train, release, rng)], dtype=np.float64))
