"""The task that trains a stack of models, takes their predictions, and lets the attacks that query them do so."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from pettk.base import Attack, Bools, Component, Floats, Guarantee, Ints, Predictor, Release, Table
from pettk.components.attempts import Outcome, attempt
from pettk.components.predicting import predict
from pettk.data.pictures import Pooled, pooled
from pettk.protocol.plan import PlannedCell
from pettk.protocol.recipe import Made, Recipe, Trained
from pettk.protocol.recipe import fit as fit_models
from pettk.protocol.releases import in_classes_of
from pettk.risk.attacking import attack_round
from pettk.run.task import Context, Task

# Above this many probabilities in a round, they are kept in single precision.
_MANY = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """What is kept of one cell's model in one round."""

    probabilities: Floats
    """For every real row."""
    guarantee: Guarantee
    details: Mapping[str, float] = field(default_factory=dict)
    counts: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    release_seconds: float = 0.0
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
        making = fit.cell.recipe.parts(model=False) if refits or not fit.release else ()
        return [fit.cell.adapted.value, *fit.attacks.values(), *making]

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
            for fit, (rows, model) in zip(fits, trained.value, strict=True):
                made |= _use(context, fit, rows, model, inputs, wanted, trained.seconds / len(fits))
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


def _train(context: Context, fits: Sequence[Fit], inputs: Mapping[str, Outcome]) -> list[tuple[Made, Trained]]:
    """Each model with what it learnt from. Rows that no PET has changed are never cached, so they are made here."""

    def rows(fit: Fit) -> Made:
        if fit.release:
            return inputs[fit.release].value
        return fit.cell.recipe.make([(context.train(fit.index), context.rng("members", fit.index, fit.cell.pet))])[0]

    jobs = [(fit.cell.recipe, rows(fit), context.rng("fit", fit.index, fit.cell.pet, fit.cell.model)) for fit in fits]
    return [(made, model) for (_, made, _), model in zip(jobs, fit_models(jobs), strict=True)]


def _use(
    context: Context,
    fit: Fit,
    rows: Made,
    model: Trained,
    inputs: Mapping[str, Outcome],
    wanted: Set[str],
    seconds: float,
) -> dict[str, Outcome]:
    fitted = attempt(_keep, context, fit, model, rows, inputs[fit.release].seconds if fit.release else 0.0)
    if not fitted.ok:
        return dict.fromkeys(fit.outputs, fitted)
    made = {fit.fitted: replace(fitted, seconds=fitted.seconds + seconds)}
    if fit.tested and fit.test_release:
        test = inputs[fit.test_release]
        made[fit.tested] = attempt(_test, context, fit, model, test.value) if test.ok else test
    attacks = {key: fit.attacks[key] for key in wanted & fit.attacks.keys()}
    scores = attack_round(
        attacks.values(),
        context.table,
        context.rounds.members[fit.index],
        partial(context.rng, "attack", fit.index, fit.cell.pet, fit.cell.model),
        predictions=fitted.value.probabilities,
        queries=partial(predict, model),
        contents=model,
        refits=partial(_refit, fit.cell.recipe),
    )
    made |= {key: scores[attack] for key, attack in attacks.items()}
    return made


def _keep(context: Context, fit: Fit, model: Trained, made: Made, release_seconds: float) -> Fitted:
    probabilities = predict(model, context.table)
    kept, drawn = None, None
    if made.sources is not None and not fit.cell.pooled:
        kept = np.zeros(len(context.table), dtype=bool)
        kept[np.flatnonzero(context.rounds.members[fit.index])[made.sources]] = True
    if fit.release and fit.cell.pet.publishes and not fit.index:
        release = in_classes_of(context.table, made).table.recoded(context.table.columns)
        drawn = pooled(release, context.outline, context.table)
    return Fitted(
        kept=kept,
        pooled=drawn,
        probabilities=probabilities.astype(np.float32) if probabilities.size > _MANY else probabilities,
        guarantee=made.guarantee,
        details={name: float(value) for name, value in made.details.items()},
        counts={name: float(value) for name, value in made.counts.items()},
        notes=made.notes,
        release_seconds=release_seconds,
    )


def _test(context: Context, fit: Fit, predictor: Predictor, test: Release) -> Tested:
    held_out, test = np.flatnonzero(~context.rounds.members[fit.index]), in_classes_of(context.table, test)
    if test.sources is None:
        rows: Ints = np.resize(held_out, len(test.table))
    else:
        rows = test.sources if fit.cell.pooled else held_out[test.sources]
    return Tested(labels=test.table.truth, probabilities=predict(predictor, test.table), rows=rows)


def _refit(recipe: Recipe, rows: Table, rng: Generator) -> Predictor:
    (made,) = recipe.make([(rows.narrowed(), rng)])
    return partial(predict, fit_models([(recipe, made, rng)])[0])
