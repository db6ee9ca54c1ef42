"""What `--data` names: a file, linked tables, a data set, or in Python a DataFrame or a Table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pettk.base import Dataset, InputError, suggest
from pettk.base.errors import without_password
from pettk.components.registry import registry
from pettk.components.specs import flagged, resolve_one
from pettk.data.linked import load_linked, several, single
from pettk.data.loading import Loaded, load_table
from pettk.data.options import TableOptions


def load_data(
    data: Any, options: TableOptions, *, exact: bool = False, beside: Sequence[str] = ()
) -> tuple[Loaded, dict[str, Any]]:
    """`load_table`'s result, and the keywords that read it again (no `data` for one in memory)."""
    # A schema in memory has no name by which a command could read it again.
    given = options.given() | ({"schema": "SCHEMA"} if isinstance(options.schema, Mapping) else {})
    source = {"data": without_password(os.fspath(data))} if isinstance(data, str | os.PathLike) else {}
    if data is None:
        data = flagged("datasets", "default")[0]
    elif isinstance(data, str) and "\n" not in data and not Path(data).is_file():
        names = registry().names("datasets")
        if (name := data.partition(" ")[0]) in names:
            data = resolve_one("datasets", data)
        elif not Path(data).exists() and not Path(data).suffix and len(Path(data).parts) == 1:
            raise InputError(f"{data!r} is neither a file nor a data set; {suggest(name, names)}")
    if isinstance(data, Dataset):
        loaded = load_table(data.load(), options, beside=beside)
        named = replace(loaded, summary=replace(loaded.summary, name=data.label))
        return named, {"data": data.label, **given}
    if database := several(data):
        return load_linked(database, options), source | given
    return load_table(single(data, options), options, exact=exact, beside=beside), source | given
