"""`pettk.protect`: one PET on the whole table, and the file to hand over."""

import json
import os
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pettk.base import PET, Guarantee, InputError, Table
from pettk.base.files import replacing
from pettk.base.jsonable import plain
from pettk.base.seeds import secure_generator
from pettk.base.tasks import why_not
from pettk.components.specs import resolve_one
from pettk.data.loading import Loaded, Style, load_table
from pettk.data.options import TableOptions
from pettk.data.sources import load_data
from pettk.data.writing import check_writable, to_frame, write_table
from pettk.protocol.releases import make_releases

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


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
    """About the real table, for its holder only."""
    _table: Table = field(repr=False)
    _style: Style = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """The protected rows, shuffled, in the source's columns. Generalised cells are text."""
        return to_frame(self._table, self._style)


def protect(
    data: Any,
    *,
    pet: Any,
    target: str | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **table_options: Any,
) -> Protected:
    """Apply one PET to the whole table, with noise from the operating system's entropy.

    `data` and the table options are those of `evaluate`. With `out`, the rows are written there, as CSV, TSV, Parquet
    or Excel, and the PET, its guarantee and its caveats to `out` + ".json". Each call spends the privacy budget anew.
    """
    options = TableOptions.of({"target": target, **table_options})
    chosen: PET = resolve_one("pets", pet)
    if chosen.baseline:
        raise InputError(f"{chosen.name} protects nothing, so it would write your real rows; choose another --pet")
    if not chosen.publishes:
        call = f"pettk.private_model(data, target={options.target or 'COLUMN'!r}, pet={chosen.label!r})"
        raise InputError(f"{chosen.name} protects a model and makes no table; to get that model, call {call} in Python")
    path = None if out is None else Path(out).expanduser()
    if path is not None:
        _check_out(path, [data, options.schema], overwrite)
    loaded = load_whole(data, options)
    if path is not None:
        check_writable(path, len(loaded.table))
    if reason := why_not(chosen, loaded.table.task):
        raise InputError(f"{reason}; choose another --pet, or name classes in --target")
    chosen.check(loaded.table)
    release = make_releases(chosen, [(loaded.table, secure_generator())])[0].table
    guarantee = published(chosen.guarantee(loaded.table), loaded)
    protected = Protected(
        pet=chosen.label,
        guarantee=guarantee,
        statement=_statement(chosen, guarantee, loaded.table),
        dropped=loaded.summary.dropped,
        warnings=loaded.summary.warnings,
        _table=release.take(secure_generator().permutation(len(release))),
        _style=loaded.style,
    )
    if path is not None:
        # Again, since a slow PET leaves time for a file to appear.
        _check_out(path, [data, options.schema], overwrite)
        _write(protected, path)
    return protected


def load_whole(data: Any, options: TableOptions) -> Loaded:
    """The table to protect, at full precision. Unlike `evaluate`, it has no default."""
    if data is None:
        raise InputError("give the data to protect: a file, a DataFrame or the name of a data set")
    is_file = isinstance(data, os.PathLike) or (isinstance(data, str) and Path(data).is_file())
    loaded = load_table(data, options, exact=True) if is_file or hasattr(data, "iloc") else load_data(data, options)[0]
    return replace(loaded, table=loaded.table.narrowed())


def published(guarantee: Guarantee, loaded: Loaded) -> Guarantee:
    """With the caveats that come from the table and from publishing, which a PET cannot know of."""
    return loaded.qualified(guarantee).with_caveats(*["floating-point-noise"] * (guarantee.kind == "dp"))


def side_file(out: Path) -> Path:
    return out.with_name(out.name + ".json")


def _statement(pet: PET, guarantee: Guarantee, table: Table) -> dict[str, Any]:
    """Nothing here is computed from the real rows, but for what the guarantee itself states."""
    statement = {
        "format": FORMAT,
        "pettk": version("pettk"),
        "pet": pet.name,
        "pet_params": plain(pet.params),
        "guarantee": plain(guarantee),
        "summary": guarantee.summary if guarantee.kind != "none" else "no formal guarantee",
        "caveats": guarantee.explained(),
        "target": table.target or None,
    }
    if guarantee.kind == "k-anonymity":
        statement |= {
            "quasi_identifiers": list(table.identifying),
            "sensitive": table.sensitive or table.target or None,
        }
    return statement


def _check_out(out: Path, inputs: list[Any], overwrite: bool) -> None:
    sources = [Path(source).expanduser() for source in inputs if isinstance(source, str | os.PathLike)]
    try:
        for path in (out, side_file(out)) if out.name else (out,):
            if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
                raise InputError(f"{path} is an input, which is never overwritten; give another --out")
            if path.is_dir():
                raise InputError(f"{path} is a folder; give --out the name of a file")
            if os.path.lexists(path) and not overwrite:
                raise InputError(f"{path} already exists; give another --out, or --overwrite")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    check_writable(out)
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"cannot write {out}: {out.parent} is not a folder that you can write in")


def _write(protected: Protected, out: Path) -> None:
    """Both files are complete before either takes its name."""
    try:
        with replacing(side_file(out)) as side, replacing(out) as rows:
            write_table(protected._table, protected._style, rows)
            side.write_text(json.dumps(protected.statement, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from None
