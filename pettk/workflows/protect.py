"""`pettk.protect`: one PET on the whole table, and the file to hand over."""

import os
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pettk.base import PET, Deidentifier, Guarantee, InputError, Table
from pettk.base.errors import without_password
from pettk.base.options import taking
from pettk.base.seeds import secure_generator
from pettk.components.specs import resolve_one
from pettk.data.linked import Arrangement, Copy, several
from pettk.data.options import TableOptions
from pettk.data.read_back import check_written
from pettk.data.reader import Style
from pettk.data.writing import check_writable, to_frame, write_table
from pettk.protocol.checks import Checks
from pettk.protocol.recipe import Made
from pettk.protocol.settings import Handover
from pettk.results.output import Output
from pettk.risk.records import Risk
from pettk.workflows.deidentify import as_shown, origin_of
from pettk.workflows.handover import Job
from pettk.workflows.stand_ins import saying_so, setting_aside, to_fake, with_stand_ins

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Protected:
    """A protected table and what may be said of it."""

    pet: str
    guarantee: Guarantee
    statement: dict[str, Any]
    """What the side file holds. It can be published with the table."""
    dropped: dict[str, str]
    """The columns that were left out, with why."""
    warnings: tuple[str, ...]
    """About the real table and the release, for the table's holder only."""
    unmeasured: str | None = None
    """Where there is neither `evidence` nor DP, the first of the warnings: that the risk was not measured."""
    checks: Checks | None = None
    """What the release gives away on its face."""
    escaped_cells: int = 0
    """How many cells got an apostrophe, so that no spreadsheet runs them."""
    risk: Risk | None = None
    """As `evidence` measured it."""
    total: dict[str, Any] | None = None
    """The (ε, δ) that `record` shows to be spent on this table so far, with a `summary` in words."""
    _table: Table | None = field(default=None, repr=False)
    _style: Style = field(default_factory=Style, repr=False)
    _copy: Copy | None = field(default=None, repr=False)

    def to_frames(self) -> dict[str, "pd.DataFrame"]:
        """Linked tables by name. A single table has the name "table"."""
        return self._copy.frames() if self._copy else {"table": self.to_frame()}

    def to_frame(self) -> "pd.DataFrame":
        """The protected rows, shuffled, in the source's columns. Generalised cells are text."""
        if self._copy:
            raise InputError("several linked tables were protected; get them with to_frames()")
        if self._table is None:
            raise InputError("a model was protected and no table; open it with pettk.load_model")
        return to_frame(self._table, self._style)


@taking(Handover, beside=TableOptions)
def protect(
    data: Any,
    *,
    pet: Any,
    target: str | None = None,
    out: str | os.PathLike[str] | None = None,
    model: Any = None,
    settings: Handover,
    **table_options: Any,
) -> Protected:
    """Apply one PET to the whole table, with noise from a cryptographic generator, and check the result.

    `data` and the table options are those of `evaluate`. With `out`, the rows are written there, in the format that its
    suffix names, and the PET, its guarantee and its caveats to `out` + ".json". Each call spends the privacy budget
    anew. If `out` ends in .onnx, `model` is trained under the PET and written in place of a table. Linked
    tables go to a folder, an SQLite file or a database URL. The other arguments are the flags of `pettk protect`.
    """
    options = TableOptions(target=target, **table_options)
    chosen: PET = resolve_one("pets", pet)
    if settings.key_file is not None and not (isinstance(chosen, Deidentifier) and chosen.keyed):
        raise InputError(f"--key-file does not apply to {chosen.label}, which makes no pseudonyms; leave it out")
    if several(data):
        if model is not None:
            raise InputError("--model needs one table, and these are linked; leave it out, or give one table")
        job = Job.of(data, setting_aside(options, settings.fake), settings, chosen, trains=False)
        return _linked(job, out, settings, inputs=[data, options.schema])
    output = Output(out, settings, inputs=[data, options.schema, settings.key_file])
    trains = output.path is not None and output.path.suffix.lower() == ".onnx"
    if not trains and (model is not None or not (chosen.publishes or chosen.baseline)):
        call = f"pettk.private_model(data, target={options.target or 'COLUMN'!r}, pet={chosen.label!r})"
        what = "--model names a model" if chosen.publishes else f"{chosen.name} protects a model and makes no table"
        raise InputError(f"{what}; to get that model, give --out model.onnx, or call {call} in Python")
    if output.path and not trains:
        check_writable(output.path)
    if trains and settings.fake:
        raise InputError("--fake fills the columns of a table, and this is a model; leave it out")
    job = Job.of(data, setting_aside(options, settings.fake), settings, chosen, model, trains=trains)
    return _model(job, output) if trains else _table(job, output, to_fake(job.loaded, settings.fake), settings.key_file)


def _table(job: Job, output: Output, faked: list[str], key_file: str | None) -> Protected:
    real, pet = job.loaded.table, job.recipe.pet
    if output.path:
        check_writable(output.path, len(real), [*filter(None, (*real.names, real.target, *faked))])
    origin = origin_of(job.loaded, key_file, faked)
    made = job.make(pet.secrets(origin) if isinstance(pet, Deidentifier) else None)
    checks, table, style = job.check(made), made.table, job.style(made)
    if isinstance(pet, Deidentifier):
        made, table, style = as_shown(pet, made, style, origin, job.loaded)
    # Under DP the people are numbered, since keys that avoid the real ones depend on those.
    keyed = table.people is not None and pet.synthesizes and made.guarantee.kind != "dp"
    keys = [real.person] if keyed and real.person and job.loaded.raw and real.person not in faked else []
    if faked or keys:
        table, style = with_stand_ins(table, style, job.loaded, [*faked, *keys], keys)
        made = saying_so(made, faked) if faked else made

    def write(path: Path) -> int:
        escaped = write_table(table, style, path)
        check_written(path, table, style)
        return escaped

    state = job.statement(made)
    escaped, stated = output.write(write, state, partial(job.entry, made, checks))
    protected = _protected(job, made, stated, output, checks)
    dropped = {name: why for name, why in protected.dropped.items() if name not in table.names}
    return replace(protected, dropped=dropped, escaped_cells=escaped or 0, _table=table, _style=style)


def _linked(job: Job, out: Any, settings: Handover, inputs: list[Any]) -> Protected:
    arranged: Arrangement = job.loaded.linked
    path = None if out is None else arranged.check_out(out, settings.overwrite)
    output = Output(path, settings, inputs, several=True)
    made = job.make()
    checks, copy = job.check(made), arranged.copy(made.table, settings.fake or (), secure_generator())
    writing = nullcontext() if out is None else copy.writing(out, settings.overwrite)
    named = {} if path or out is None else {"output": without_password(out)}
    stated = output.write_several(writing, job.statement(made), lambda: job.entry(made, checks) | named)
    protected = _protected(job, made, stated, output, checks)
    return replace(protected, _copy=copy)


def _model(job: Job, output: Output) -> Protected:
    from pettk.workflows.private_model import exporter  # It imports scikit-learn.

    recipe = job.recipe
    if not recipe.pet.adapt(recipe.model).portable:
        raise InputError(
            f"{recipe.model.name} cannot be saved as ONNX; choose another --model, "
            "or train it with pettk.private_model in Python and save it as .pickle"
        )
    made = job.make()
    state = job.statement(made)
    _, stated = output.write(exporter(job, made), state, partial(job.entry, made))
    return _protected(job, made, stated, output)


def _protected(job: Job, made: Made, stated: dict[str, Any], output: Output, checks: Checks | None = None) -> Protected:
    return Protected(
        pet=job.label,
        guarantee=made.guarantee,
        statement=stated,
        dropped=job.loaded.summary.dropped,
        warnings=job.warnings(made, checks),
        unmeasured=job.unmeasured(made),
        checks=checks,
        risk=job.measured.risk,
        total=output.total,
    )
