"""The task that trains a stack of models, takes their predictions, and lets the attacks that query them do so."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from pettk.base import Attack, Bools, Component, Floats, Guarantee, Ints, Predictor, Release, Scores, Table
from pettk.components.attempts import Outcome, attempt
from pettk.components.predicting import predict, read_only
from pettk.data.pictures import Pooled, pooled
from pettk.protocol.plan import PlannedCell
from pettk.protocol.releases import make_releases
from pettk.risk.evidence import score_round
from pettk.run.task import Context, Task

# Above this many probabilities in a round, they are kept in single precision.
_MANY = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """What is kept of one cell's model in one round."""

    probabilities: Floats
    """For every real row."""
    guarantee: Guarantee
    details: Mapping[str, float]
    release_seconds: float
    kept: Bools | None = None
    """Which real rows are in the release, where its rows stand for real ones."""
    pooled: Pooled | None = None
    """The release of the first round."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tested:
    """A model's predictions for released test rows."""

    labels: Ints
    probabilities: Floats
    rows: Ints
    """The real row with which each is resampled: its source, or for a synthetic row any held-out row."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """One cell in one round, with the keys of what it needs and makes."""

    cell: PlannedCell
    index: int
    release: str | None
    test_release: str | None
    fitted: str
    tested: str | None
    attacks: Mapping[str, Attack]

    @property
    def outputs(self) -> list[str]:
        return [self.fitted, *([self.tested] if self.tested else []), *self.attacks]


@dataclass(frozen=True, eq=False, kw_only=True)
class FitTask(Task):
    """The whole stack is trained, whichever outputs are wanted, so that no result depends on what was cached."""

    stage = 1
    fits: Sequence[Fit]

    @property
    def outputs(self) -> Sequence[str]:
        return [key for fit in self.fits for key in fit.outputs]

    @property
    def needs(self) -> Sequence[str]:
        return list(dict.fromkeys(key for fit in self.fits for key in (fit.release, fit.test_release) if key))

    @property
    def components(self) -> Sequence[Component]:
        fit = self.fits[0]
        refits = any("refits" in attack.needs for attack in fit.attacks.values())
        return [fit.cell.adapted.value, *fit.attacks.values(), *([fit.cell.pet] if refits or not fit.release else [])]

    @property
    def label(self) -> str:
        cell = self.fits[0].cell
        return f"fitting {cell.model.name}" + ("" if cell.pet.changes_data() else f" with {cell.pet.name}")

    def effort(self, context: Context) -> float:
        # A PET that changes the training states what it adds to the model's.
        adapting = (fit.cell.pet for fit in self.fits if fit.cell.adapted.value is not fit.cell.model)
        return context.effort(*adapting, *(one for fit in self.fits for one in (fit.cell.model, *fit.attacks.values())))

    def run(self, context: Context, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
        made: dict[str, Outcome] = {}
        fits = []
        for fit in self.fits:
            if fit.release and not inputs[fit.release].ok:
                made |= dict.fromkeys(fit.outputs, inputs[fit.release])
            else:
                fits.append(fit)
        if not fits:
            return made
        trained = attempt(_train, context, fits, inputs)
        if trained.ok:
            for fit, predictor in zip(fits, trained.value, strict=True):
                made |= _use(context, fit, predictor, inputs, wanted, trained.seconds / len(fits))
        elif len(parts := self.split(wanted)) > 1:
            for part, keys in parts:
                made |= {key: replace(found, planned=False) for key, found in part.run(context, inputs, keys).items()}
        else:
            made |= dict.fromkeys(self.outputs, trained)
        return made

    def split(self, wanted: Set[str]) -> list[tuple[Task, Set[str]]]:
        cells: dict[int, list[Fit]] = {}
        for fit in self.fits:
            cells.setdefault(id(fit.cell), []).append(fit)
        parts = [FitTask(fits=fits) for fits in cells.values()]
        return [(part, wanted & set(part.outputs)) for part in parts]


def _train(context: Context, fits: Sequence[Fit], inputs: Mapping[str, Outcome]) -> list[Predictor]:
    trains = {index: context.train(index) for index in {fit.index for fit in fits if not fit.release}}
    jobs = [
        (
            fit.cell.adapted.value,
            read_only(inputs[fit.release].value.table if fit.release else trains[fit.index]),
            context.rng("fit", fit.index, fit.cell.pet, fit.cell.model),
        )
        for fit in fits
    ]
    predictors = list(type(jobs[0][0]).fit_many(jobs))
    if len(predictors) != len(jobs):
        raise ValueError("fit_many did not return one predictor for each job")
    return predictors


def _use(
    context: Context, fit: Fit, predictor: Predictor, inputs: Mapping[str, Outcome], wanted: Set[str], seconds: float
) -> dict[str, Outcome]:
    fitted = attempt(_keep, context, fit, predictor, inputs[fit.release] if fit.release else Outcome())
    if not fitted.ok:
        return dict.fromkeys(fit.outputs, fitted)
    made = {fit.fitted: replace(fitted, seconds=fitted.seconds + seconds)}
    if fit.tested and fit.test_release:
        test = inputs[fit.test_release]
        made[fit.tested] = attempt(_test, context, fit, predictor, test.value) if test.ok else test
    for key in wanted & fit.attacks.keys():
        made[key] = attempt(_attack, context, fit, fit.attacks[key], predictor, fitted.value.probabilities)
    return made


def _keep(context: Context, fit: Fit, predictor: Predictor, release: Outcome) -> Fitted:
    probabilities = predict(predictor, context.table)
    protected = context.table if fit.cell.pooled else context.train(fit.index)
    made: Release | None = release.value
    kept = None
    if made and made.sources is not None and not fit.cell.pooled:
        kept = np.zeros(len(context.table), dtype=bool)
        kept[np.flatnonzero(context.rounds.members[fit.index])[made.sources]] = True
    drawn = made and fit.cell.pet.publishes and not fit.index
    return Fitted(
        kept=kept,
        pooled=pooled(made.table.recoded(context.table.columns), context.outline) if made and drawn else None,
        probabilities=probabilities.astype(np.float32) if probabilities.size > _MANY else probabilities,
        guarantee=fit.cell.pet.guarantee(protected, fit.cell.model),
        details={name: float(value) for name, value in release.value.details.items()} if release.value else {},
        release_seconds=release.seconds,
    )


def _test(context: Context, fit: Fit, predictor: Predictor, test: Release) -> Tested:
    held_out = np.flatnonzero(~context.rounds.members[fit.index])
    if test.sources is None:
        rows: Ints = np.resize(held_out, len(test.table))
    else:
        rows = test.sources if fit.cell.pooled else held_out[test.sources]
    return Tested(labels=test.table.truth, probabilities=predict(predictor, test.table), rows=rows)


def _attack(context: Context, fit: Fit, attack: Attack, predictor: Predictor, probabilities: Floats) -> Scores:
    return score_round(
        attack,
        context.table,
        context.rounds.members[fit.index],
        context.rng("attack", fit.index, fit.cell.pet, fit.cell.model, attack),
        predictions=probabilities,
        queries=partial(predict, predictor) if "queries" in attack.needs else None,
        refits=partial(_refit, fit.cell) if "refits" in attack.needs else None,
    )


def _refit(cell: PlannedCell, rows: Table, rng: Generator) -> Predictor:
    (release,) = make_releases(cell.pet, [(rows.narrowed(), rng)])
    return partial(predict, cell.adapted.value.fit(release.table, rng))
