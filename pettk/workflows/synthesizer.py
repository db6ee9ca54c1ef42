"""`pettk.synthesizer`: a PET that is fitted once, gives any number of rows, and can be saved and handed over."""

import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pettk.base import PET, Attack, Column, Floats, Guarantee, InputError, PettkError, Scores, Table
from pettk.base.files import sha256
from pettk.base.jsonable import plain
from pettk.base.options import taking
from pettk.base.seeds import generator, secure_generator
from pettk.components.attempts import Outcome, attempt
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.data.formats.opening import read_source
from pettk.data.options import TableOptions
from pettk.data.reader import Style, reader_of
from pettk.data.writing import to_frame
from pettk.protocol.population import sampled
from pettk.protocol.recipe import Kept, Recipe
from pettk.protocol.rounds import make_rounds
from pettk.protocol.settings import DEFAULT_MAX_RISK, Handover, ModelHandover, StepOptions
from pettk.results.output import Output
from pettk.risk.assess import assess
from pettk.risk.calibration import calibrated
from pettk.risk.records import Risk
from pettk.run.cache import codec
from pettk.workflows.evaluate import evaluate
from pettk.workflows.handover import Job

FORMAT = 1
_MAGIC = b"pettk synthesizer\n"
_TIMES = 50
"""Rows for each of the table's in a round that measures it. Half are members, and beyond 100 each no attack gains."""
_MOST_MEASURED, _QUICK = 2000, 0.1


class _File(Attack):
    name = "file"


@dataclass(frozen=True, kw_only=True, eq=False)
class Synthesizer:
    """A fitted synthesizer. It holds no real row, and sampling spends nothing more."""

    guarantee: Guarantee
    """For all the rows that it will ever give, together."""
    risk: Risk | None
    """Of its file, or of many times the table's rows if that is higher. None under DP, or if it was not measured."""
    statement: dict[str, Any] = field(repr=False)
    """What the side file holds."""
    total: dict[str, Any] | None = field(default=None, repr=False)
    """What `record` shows to be spent on the table so far."""
    _kept: Kept = field(repr=False)
    _style: Style = field(repr=False)

    def sample(self, rows: int, where: Mapping[str, Any] | None = None, seed: int | None = None) -> pd.DataFrame:
        """New rows in the source's columns. The same `seed` gives the same rows.

        `where` has for a column a value, a list of values, a tuple (lowest, highest), or None for a missing cell.
        """
        if not isinstance(rows, Integral) or rows < 1 or not isinstance(seed, Integral | None):
            raise InputError("rows is a whole number from 1, and seed is a whole number or None")
        rng = secure_generator() if seed is None else generator("synthesizer", int(seed))
        asked = {"batch": partial(self._kept.batch, rng), "rows": int(rows), "where": where}
        return to_frame(registry().ask("pettk_draw_where", **asked, read=_values), self._style)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file that `pettk.load_synthesizer` opens, and its guarantee to `path` + ".json"."""
        content = self._content()
        Output(path, Handover(overwrite=True), inputs=[]).write(
            lambda file: file.write_bytes(content), lambda file: self.statement | {"sha256": file and sha256(file)}
        )

    def _content(self) -> bytes:
        kept, file = self._kept, BytesIO()
        about = {"format": FORMAT, "pet": kept.pet.label, "steps": [step.label for step in kept.steps]}
        file.write(_MAGIC + json.dumps(about | {"statement": self.statement}).encode() + b"\n")
        parts = kept.sampler, kept.states, self.guarantee, self._style
        try:
            codec.write(parts, body := BytesIO(), limit=2**33, homes=kept.homes(), vet=_unmarked)
        except codec.Unstorable as error:
            raise InputError(f"{kept.pet.name} cannot be saved, since it or one of its steps keeps {error}") from None
        return file.getvalue() + body.getvalue()


@taking(ModelHandover, beside=TableOptions)
def synthesizer(
    data: Any,
    *,
    pet: Any,
    target: str | None = None,
    measure: bool = True,
    settings: ModelHandover,
    **table_options: Any,
) -> Synthesizer:
    """Fit `pet` once on the whole table, with noise from a cryptographic generator. Under DP this spends its ε.

    Without DP, its file and many times the table's rows are first attacked, unless `measure` is False. Over the usual
    limit a safer setting is fitted, unless `max_risk` is given. The other arguments are those of `protect`.
    """
    options, chosen = TableOptions.of({"target": target, **table_options}), resolve_one("pets", pet)
    if type(chosen).sampler is PET.sampler and not chosen.baseline:
        raise InputError(f"{chosen.name} makes no synthesizer that can be kept; use pettk.protect, or another PET")
    output = Output(None, Handover(**settings.given()), inputs=[data, options.schema])
    job = Job.of(data, options, settings, chosen, trains=False)
    real = job.loaded.table
    # A PET that would link a person's rows is measured so, and those figures would not be the sampler's.
    if real.linked or real.time or (chosen.links_rows and (job.loaded.most_rows or 1) > 1):
        raise InputError("a synthesizer to keep makes single rows; for histories or linked tables, use pettk.protect")
    private = job.recipe.stated(real).kind == "dp"
    if settings.evidence and not private and (chosen.rows or 0) < _TIMES * len(real):
        raise InputError(
            "unlimited sampling shows more than that evidence measured; leave evidence out, or give the PET "
            f"rows={_TIMES * len(real)} both there and here"
        )
    if not private and (measure or settings.evidence or settings.max_risk not in (None, 1)):
        job = _measured(job, data, options, settings)
    made, kept = job.recipe.keep(real, secure_generator())
    # What the steps say of one release, such as its standard errors, does not hold for another size.
    made, risk = replace(made, stated={}), None if private else job.measured.risk
    checks, stated = job.check(made), job.statement(made)(None) | {"risk": plain(risk)}
    output.enter(partial(job.entry, made, checks))
    for warning in job.warnings(made, checks):
        warnings.warn(warning, stacklevel=3)
    return Synthesizer(
        guarantee=made.guarantee, risk=risk, statement=stated, total=output.total, _kept=kept, _style=job.style(made)
    )


def load_synthesizer(path: str | os.PathLike[str]) -> Synthesizer:
    """Open a synthesizer that this or any earlier release saved. The file holds only text and numbers."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"give the name of the synthesizer's file, not a {type(path).__name__}")
    try:
        with Path(path).expanduser().open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise InputError(f"{path} is not a synthesizer that pettk saved")
            if (about := json.loads(file.readline()))["format"] > FORMAT:
                raise InputError(f"{path} is of format {about['format']}, which this pettk cannot read; upgrade pettk")
            kept = Kept(resolve_one("pets", about["pet"]), tuple(resolve_one("steps", one) for one in about["steps"]))
            sampler, states, guarantee, style = codec.read(BytesIO(file.read()), kept.homes())
        risk = about["statement"]["risk"] and Risk(**about["statement"]["risk"])
        kept = replace(kept, sampler=sampler, states=states)
        return Synthesizer(guarantee=guarantee, risk=risk, statement=about["statement"], _kept=kept, _style=style)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except PettkError:
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}); get another copy") from None


def _measured(job: Job, data: Any, options: TableOptions, settings: ModelHandover) -> Job:
    """With the risk of its file and its rows. Unless the user set the limit, the dial is turned until that is met."""
    asked, dial, limit = job.recipe.pet, job.recipe.pet.privacy_dial(), job.measured.max_risk
    # The file states the risk. Under a known seed, that figure would confirm a guess at the whole table.
    seed, tried, said = int(secure_generator().integers(2**63)), [asked], []
    real = sampled(job.loaded, _MOST_MEASURED, seed).table
    if dial and limit is None:
        turns = asked.params[dial.parameter] * (3 if dial.safer == "higher" else 1 / 3) ** np.arange(1, 7)
        tried += [replace(asked, **{dial.parameter: to}) for to in turns.tolist() if dial.span[0] <= to <= dial.span[1]]
    for pet in tried:
        risk = _needed(attempt(_of_file, recipe := replace(job.recipe, pet=pet), real, seed))
        if pet is tried[-1] or risk.value <= DEFAULT_MAX_RISK:
            rows = job.measured.risk or _of_rows(pet, real, seed, data, options, settings)
            risk = replace(max(rows, risk, key=lambda one: one.value), high=max(rows.high, risk.high))
        said.append(f"as a synthesizer to keep, {pet.label} has a risk of {risk.value:.2f} (up to {risk.high:.2f})")
        # With nothing safer left to try, noise alone does not rule out a small table.
        if (risk.low if pet is tried[-1] else risk.value) <= DEFAULT_MAX_RISK if limit is None else risk.high <= limit:
            break
    else:
        raise InputError(f"{said[-1]}, which is over max_risk; choose a safer setting or DP, or give a higher max_risk")
    notes = [f"{said[0]}, so {pet.label} was fitted in its place; max_risk=1 keeps your setting"] * (pet is not asked)
    notes += [f"{said[-1]}, so it may be over {DEFAULT_MAX_RISK}"] * (limit is None and risk.high > DEFAULT_MAX_RISK)
    notes += ["the risk is that of a sample; the whole table's is usually lower"] * (real is not job.loaded.table)
    measured = replace(job.measured, risk=risk, warnings=(*job.measured.warnings, *notes))
    return replace(job, recipe=recipe, measured=measured)


def _of_file(recipe: Recipe, real: Table, seed: int) -> Risk | None:
    """From the sampler's own numbers. The file also says what the steps do, so the attacker has the prepared rows."""
    table, attack, scores = recipe.prepared(real, rng := generator(seed, "file")), _File(), []
    # More references make the attack stronger, so a quick PET gets many.
    repeats = 32 if recipe.pet.effort[0] < _QUICK else 8
    rounds = make_rounds(table, repeats=repeats, train_fraction=0.5, seed=seed, groups=table.people)
    for members in rounds.members:
        if (signals := recipe.pet.signals(recipe.pet.sampler(table.take(members), rng), table, rng)) is None:
            return Risk(0.0, 0.0, 1.0, attack.name)
        scores.append(Scores(signals[:, 0], signals=signals))
    alone: dict[str, Any] = {"metrics": (), "publishes": False, "share": None, "dp_cells": 0, "most_exposed": 0}
    return assess(table, rounds, {attack: calibrated(attack, scores, rounds)}, guarantee=Guarantee(), **alone).risk


def _of_rows(pet: PET, real: Table, seed: int, data: Any, options: TableOptions, settings: ModelHandover) -> Risk:
    """That of a release so large that more rows would show no more."""
    pet = replace(pet, **{"rows": _TIMES * len(real)})  # noqa: PIE804
    given = {name: value for name, value in settings.given().items() if name in StepOptions.__dataclass_fields__}
    # No model is handed over, so the quickest will do.
    models = [model for model in registry().components("models") if real.task in model.tasks]
    given["models"] = min(models, key=lambda model: model.effort[::-1]) if real.target else None
    run: dict[str, Any] = {"share": "table", "metrics": [], "sample": _MOST_MEASURED, "jobs": 1, "cache": False}
    cell = evaluate(data, pets=[pet], seed=seed, **run, **given, **options.given()).cells[-1]
    return _needed(Outcome(cell.risk, reason=cell.reason))


def _needed(found: Outcome) -> Risk:
    if not isinstance(found.value, Risk):
        raise InputError(f"the synthesizer's risk could not be measured: {found.reason}; to go on, give measure=False")
    return found.value


def _values(column: Column, cells: list[Any]) -> Floats:
    raw = read_source(pd.DataFrame({"cells": pd.Series(cells, dtype=object)}), options := TableOptions())
    return reader_of(raw, options).like(column, raw.column(0))


def _unmarked(record: Any) -> Any:
    """A record as the file may hold it, whatever a plugin left in it."""
    if isinstance(record, Table) and len(record):
        raise codec.Unstorable("rows of the table")
    if isinstance(record, Column) and not record.declared:
        return replace(record, bounds=(0.0, 0.0), hierarchy=None)
    return record
