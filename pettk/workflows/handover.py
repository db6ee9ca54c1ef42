"""What `protect` and `private_model` share: a recipe on the whole table, and the reasons to refuse it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pettk.base import PET, Deidentifier, Floats, InputError, Model, listed
from pettk.base.files import sha256
from pettk.base.jsonable import plain
from pettk.base.options import flag
from pettk.base.seeds import secure_generator
from pettk.base.tasks import why_not
from pettk.components.estimator import NoModel
from pettk.components.specs import resolve, resolve_one
from pettk.data.loading import Loaded
from pettk.data.options import TableOptions
from pettk.data.reader import Style
from pettk.data.sources import load_data
from pettk.protocol.checks import Checks, copying, examine, pairs, warnings_about, warnings_from
from pettk.protocol.choices import default_model, offered_steps, resolve_models
from pettk.protocol.judging import losses
from pettk.protocol.linked import in_order, ordered_below
from pettk.protocol.recipe import Made, Recipe
from pettk.protocol.settings import ModelHandover
from pettk.results.ledger import cells_hash
from pettk.results.measured import Measured, find_measured
from pettk.results.records import Record
from pettk.results.statement import statement
from pettk.results.stored import read_results
from pettk.run.cache.versions import source_hashes


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """A recipe that suits the whole table, with what was measured of it. Nothing has been spent on it yet."""

    recipe: Recipe
    loaded: Loaded
    measured: Measured
    source: Path | None = None
    """The file that was read."""

    @classmethod
    def of(
        cls, data: Any, options: TableOptions, settings: ModelHandover, pet: PET, model: Any = None, *, trains: bool
    ) -> Self:
        """With `trains`, a model is handed over: `model`, or the PET's own."""
        if pet.baseline:
            raise InputError(f"{pet.name} protects nothing, so it would give away your real rows; choose another PET")
        if trains and isinstance(pet, Deidentifier):
            raise InputError(f"{pet.name} makes a table and no model; write the table, and train your model on that")
        if data is None:
            raise InputError("give the data to protect: a file, a DataFrame or the name of a data set")
        loaded = load_data(data, options, exact=True)[0]
        loaded.check_people()
        cells = "fake" in settings.given() or isinstance(pet, Deidentifier) or loaded.table.people is not None
        loaded = replace(loaded, table=loaded.table.narrowed(), raw=loaded.raw if cells else None)
        table = loaded.table
        if reason := why_not(pet, table.task):
            raise InputError(f"{reason}; choose another PET or another --target")
        pet.check(table)
        recipe = Recipe.of(loaded, pet, _model(model, pet, loaded) if trains else NoModel())
        for step in (offered := offered_steps(settings, table.task)):
            step.check(table, loaded.summary.dropped, private=recipe.stated(table).kind == "dp")
        recipe = recipe.with_steps(offered, table)
        _check_used(settings, recipe)
        if recipe.stated(table).k == 1:
            raise InputError(f"{pet.name} at k=1 would give away your real rows; 5 or more is usual")
        measured = Measured(max_risk=settings.max_risk)
        if settings.evidence is not None:
            results = read_results(Record, Path(settings.evidence).expanduser())
            code = source_hashes(map(type, recipe.parts(model=trains)))
            measured = find_measured(results, settings.evidence, recipe, code, model=trains, max_risk=settings.max_risk)
        source = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
        return cls(recipe=recipe, loaded=loaded, measured=measured, source=source)

    @property
    def label(self) -> str:
        pet, model = self.recipe.pet, self.recipe.model
        return pet.label if isinstance(model, NoModel) else f"{pet.label} with {model.label}"

    def make(self, secrets: Floats | None = None) -> Made:
        """Spend the budget. The rows are shuffled, but for time within a history: their order would tell more."""
        rng = secure_generator()
        (made,) = self.recipe.make([(replace(self.loaded.table, secrets=secrets), rng)])
        order = in_order(made.table, made.table.people, rng)
        sources = None if made.sources is None else made.sources[order]
        return replace(made, table=ordered_below(made.table.take(order), rng), sources=sources)

    def check(self, made: Made) -> Checks:
        """Set a release beside the real rows. Made-up rows that turn out to be real ones are refused."""
        checks = examine(self.loaded.table, made)
        synthetic = self.recipe.pet.synthesizes or (made.sources is None and made.guarantee.kind != "k-anonymity")
        found = copying(checks, self.loaded.table, made.table)
        for name, *both in pairs(self.loaded.table, made.table):
            whole = [f"a copy of the column {column!r}" for column in checks.linked[name].unchanged_columns]
            found += [f"{one} (in the table {name!r})" for one in (*copying(checks.linked[name], *both), *whole)]
        if synthetic and self.measured.max_risk != 1 and found:
            raise InputError(
                f"{self.recipe.pet.label} made {found[0]}, so nothing was handed over; choose a more protective "
                "setting, or accept copies with --max-risk 1"
            )
        return checks

    def style(self, made: Made) -> Style:
        return (self.loaded.public_style() if made.guarantee.kind == "dp" else self.loaded.style).within(made.table)

    def unmeasured(self, made: Made) -> str | None:
        """What to say first where neither a measurement nor a proof limits the risk."""
        if self.measured.risk or (made.guarantee.kind == "dp" and not made.guarantee.partial):
            return None
        return (
            "The risk was NOT measured, and no guarantee limits it. To measure it, run `pettk evaluate` with the same "
            "table, options and --pet and with --out results; then give --evidence results/results.json here."
        )

    def warnings(self, made: Made, checks: Checks | None = None) -> tuple[str, ...]:
        found = (self.unmeasured(made), *self.loaded.summary.warnings, *made.notes, *self.measured.warnings)
        seen = [*warnings_from(checks, self.loaded.table, made.table)] if checks else []
        for name, *both in pairs(self.loaded.table, made.table):
            seen += [f"{name}: {one}" for one in warnings_from(checks.linked[name], *both)] if checks else []
        return *filter(None, found), *warnings_about(made.guarantee, self.loaded.table), *seen

    def statement(self, made: Made) -> Callable[[Path | None], dict[str, Any]]:
        """What the side file says, given the file that it is about."""
        real, more = self.loaded.table, made.stated if isinstance(self.recipe.model, NoModel) else {}
        # What the real rows would show is outside any ε, so under DP the note names nothing.
        if "note" in more and made.guarantee.kind != "dp" and (lost := losses(real, made.table, secure_generator())):
            more = more | {"note": [*more["note"], f"Set beside the real rows: {listed(lost, most=20)}."]}
        return partial(statement, self.recipe.pet, made.guarantee, real, steps=self.recipe.steps, more=more)

    def entry(self, made: Made, checks: Checks | None = None) -> dict[str, Any]:
        """What the record says of the release."""
        entry = {
            "input": self.loaded.summary.name,
            "input_sha256": sha256(self.source) if self.source and self.source.is_file() else None,
            "source_sha256": self.loaded.cells_sha256,
            "cells_sha256": cells_hash(self.loaded.table),
            "pet": self.label,
            "columns_left_out": self.loaded.summary.dropped,
            "guarantee": made.guarantee,
            "most_rows_per_person": self.loaded.most_rows,
            "risk": self.measured.risk,
            "checks": checks,
            "warnings": self.warnings(made, checks),
        }
        return plain(entry)


def _model(given: Any, pet: PET, loaded: Loaded) -> Model:
    task = loaded.table.task
    if task == "none":
        raise InputError("a model needs a column to predict; name it as the target")
    model: Model = default_model(pet, task) if given is None else resolve_one("models", resolve_models(given))
    if reason := why_not(model, task):
        raise InputError(f"{reason}; choose another model or another target")
    pet.adapt(model)
    return model


def _check_used(settings: ModelHandover, recipe: Recipe) -> None:
    """In a run, a step or its option may be meant for some PETs only. Here there is one."""
    unused = {f"--step {step.name}" for step in resolve("steps", settings.steps or ())}
    unused |= set(map(flag, settings.parameters()))
    for step in recipe.steps:
        unused -= {f"--step {step.name}", *map(flag, step.params)}
    if unused:
        raise InputError(f"{min(unused)} does not apply to {recipe.pet.label}; leave it out")
