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

import pandas as pd

from pettk.base import PET, Column, Guarantee, InputError, PettkError, Table
from pettk.base.files import sha256
from pettk.base.jsonable import plain
from pettk.base.options import taking
from pettk.base.seeds import generator, secure_generator
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.data.conditions import drawn_where
from pettk.data.options import TableOptions
from pettk.data.reader import Style
from pettk.data.writing import to_frame
from pettk.protocol.recipe import Kept
from pettk.protocol.settings import DEFAULT_MAX_RISK, Handover, ModelHandover, StepOptions
from pettk.results.output import Output
from pettk.risk.records import Risk
from pettk.run.cache import codec
from pettk.workflows.evaluate import evaluate
from pettk.workflows.handover import Job

FORMAT = 1
_MAGIC = b"pettk synthesizer\n"
_TIMES = 50
"""Rows for each of the table's in a round that measures it. Half are members, and beyond 100 each no attack gains."""
_MOST_MEASURED = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Synthesizer:
    """A fitted synthesizer. It holds no real row, and sampling spends nothing more."""

    guarantee: Guarantee
    """For all the rows that it will ever give, together."""
    risk: Risk | None
    """Of a release of many times the table's size. None under DP, or if it was not measured."""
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
        return to_frame(drawn_where(partial(self._kept.batch, rng), int(rows), where), self._style)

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

    Without DP or `evidence`, it is first attacked at many times the table's size, unless `measure` is False. The other
    arguments, and the reasons to refuse, are those of `protect`.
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
    if not (private or settings.evidence) and (measure or settings.max_risk not in (None, 1)):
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
    """With the risk of a release so large that more rows would show no more."""
    size = min(len(job.loaded.table), _MOST_MEASURED)
    pet = replace(job.recipe.pet, **{"rows": _TIMES * size})  # noqa: PIE804
    given = {name: value for name, value in settings.given().items() if name in StepOptions.__dataclass_fields__}
    sample = size if size < len(job.loaded.table) else None
    # No model is handed over, so the quickest will do.
    models = [model for model in registry().components("models") if job.loaded.table.task in model.tasks]
    given["models"] = min(models, key=lambda model: model.effort[::-1]) if job.loaded.table.target else None
    run: dict[str, Any] = {"share": "table", "metrics": [], "sample": sample, "jobs": 1, "cache": False}
    cell = next(
        cell for cell in evaluate(data, pets=[pet], **run, **given, **options.given()).cells if not cell.baseline
    )
    if (risk := cell.risk) is None:
        raise InputError(f"the risk of {job.label} could not be measured: {cell.reason}; to go on, give measure=False")
    found = f"under unlimited sampling, {job.label} has a risk of {risk.value:.2f} (up to {risk.high:.2f})"
    if settings.max_risk is not None and risk.high > settings.max_risk:
        raise InputError(f"{found}, which is over max_risk; choose a more protective setting")
    notes = [f"{found}, over the usual limit of {DEFAULT_MAX_RISK}; choose a more protective setting, or DP"]
    notes *= settings.max_risk is None and risk.high > DEFAULT_MAX_RISK
    notes += [f"the risk was measured on a sample of {size:,} rows; the whole table's is usually lower"] * bool(sample)
    return replace(job, measured=replace(job.measured, risk=risk, warnings=tuple(notes)))


def _unmarked(record: Any) -> Any:
    """A record as the file may hold it, whatever a plugin left in it."""
    if isinstance(record, Table) and len(record):
        raise codec.Unstorable("rows of the table")
    if isinstance(record, Column) and not record.declared:
        return replace(record, bounds=(0.0, 0.0), hierarchy=None)
    return record
