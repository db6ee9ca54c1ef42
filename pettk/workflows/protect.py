"""`pettk.protect`: one PET on the whole table, and the file to hand over."""

import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pettk.base import PET, Guarantee, InputError, Model, Table
from pettk.base.files import sha256
from pettk.base.jsonable import plain
from pettk.base.options import taking
from pettk.base.seeds import secure_generator
from pettk.components.specs import resolve_one
from pettk.data.loading import Loaded, Style
from pettk.data.options import TableOptions
from pettk.data.sources import load_data
from pettk.data.writing import check_writable, to_frame, write_table
from pettk.protocol.checks import Checks, examine, warnings_about, warnings_from
from pettk.protocol.releases import make_releases
from pettk.protocol.settings import Handover
from pettk.protocol.whole import load_whole, prepare, published
from pettk.results.evidence import find_evidence
from pettk.results.ledger import append_entry, cells_hash
from pettk.results.output import Output
from pettk.results.records import Record
from pettk.results.statement import statement
from pettk.results.stored import read_results
from pettk.risk.records import Risk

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

    def to_frame(self) -> "pd.DataFrame":
        """The protected rows, shuffled, in the source's columns. Generalised cells are text."""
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
    anew. If `out` ends in .onnx, `model` is trained under the PET and written in place of a table. The other
    arguments are the flags of `pettk protect`.
    """
    options = TableOptions(target=target, **table_options)
    chosen: PET = resolve_one("pets", pet)
    output = Output(out, settings, inputs=[data, options.schema])
    if output.path and output.path.suffix.lower() == ".onnx":
        return _protect_model(data, chosen, model, options, settings, output)
    if model is not None or not (chosen.publishes or chosen.baseline):
        call = f"pettk.private_model(data, target={options.target or 'COLUMN'!r}, pet={chosen.label!r})"
        what = "--model names a model" if chosen.publishes else f"{chosen.name} protects a model and makes no table"
        raise InputError(f"{what}; to get that model, give --out model.onnx, or call {call} in Python")
    if output.path:
        check_writable(output.path)
    loaded, used = prepare(data, options, chosen, settings.find_domain)
    table = loaded.table
    if output.path:
        check_writable(output.path, len(table), [*filter(None, (*table.names, table.target))])
    guarantee = published(used.guarantee(table), loaded)
    risk, warnings = _evidence(settings.evidence, data, loaded, chosen, None)
    rng = secure_generator()
    (release,) = make_releases(used, [(table, rng)])
    checks = examine(table, release)
    warnings += [*warnings_about(guarantee, table), *warnings_from(checks, table, len(release.table))]
    rows = release.table.take(rng.permutation(len(release.table)))
    style = loaded.public_style() if guarantee.kind == "dp" else loaded.style
    escaped, stated = output.write(partial(write_table, rows, style), partial(statement, chosen, guarantee, table))
    protected = Protected(
        pet=chosen.label,
        guarantee=guarantee,
        statement=stated,
        dropped=loaded.summary.dropped,
        warnings=(*loaded.summary.warnings, *warnings),
        checks=checks,
        escaped_cells=escaped or 0,
        risk=risk,
        _table=rows,
        _style=style,
    )
    return _recorded(protected, output, data, loaded)


def _protect_model(
    data: Any, pet: PET, model: Any, options: TableOptions, settings: Handover, output: Output
) -> Protected:
    from pettk.workflows.private_model import Training  # It imports scikit-learn.

    training = Training.of(data, pet, model, options, settings.find_domain)
    loaded, guarantee = training.loaded, training.guarantee
    risk, warnings = _evidence(settings.evidence, data, loaded, pet, training.model)
    _, stated = output.write(training.export, partial(statement, pet, guarantee, loaded.table))
    protected = Protected(
        pet=f"{pet.label} with {training.model.label}",
        guarantee=guarantee,
        statement=stated,
        dropped=loaded.summary.dropped,
        warnings=(*loaded.summary.warnings, *warnings, *warnings_about(guarantee, loaded.table)),
        risk=risk,
    )
    return _recorded(protected, output, data, loaded)


def _evidence(
    path: str | None, data: Any, loaded: Loaded, pet: PET, model: Model | None
) -> tuple[Risk | None, list[str]]:
    if path is None:
        return None, []
    results = read_results(Record, Path(path).expanduser())
    # As `evaluate` read it, which for a wide table is in single precision.
    evaluated = load_data(data, loaded.options)[0]
    cell, warnings = find_evidence(results, path, evaluated.table, loaded.options.group, pet, model)
    return cell.model_risk if model else cell.table_risk if results.run.share == "model" else cell.risk, warnings


def _recorded(protected: Protected, output: Output, data: Any, loaded: Loaded) -> Protected:
    if output.record is None:
        return protected
    source = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    people = loaded.table.people
    entry = {
        "date": protected.statement["date"],
        "input": loaded.summary.name,
        "input_sha256": sha256(source) if source and source.is_file() else None,
        "cells_sha256": cells_hash(
            loaded.table if not loaded.spent.epsilon else load_whole(data, loaded.options).table
        ),
        "output": output.path and output.path.name,
        "output_sha256": protected.statement["sha256"],
        "pet": protected.pet,
        "columns_left_out": protected.dropped,
        "guarantee": protected.guarantee,
        "most_rows_per_person": None if people is None else int(np.bincount(people).max()),
        "risk": protected.risk,
        "checks": protected.checks,
        "warnings": protected.warnings,
    }
    return replace(protected, total=append_entry(output.record, plain(entry)))
