"""Linked tables in a folder, a dict of frames, an SQLite file or a database server."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pettk.api import hookimpl
from pettk_plugins.databases.places import is_sqlite, is_url


@hookimpl
def pettk_database(source: Any) -> Any:
    if isinstance(source, Mapping):
        several = bool(source) and all(hasattr(frame, "columns") for frame in source.values())
    elif isinstance(source, str | os.PathLike) and not is_url(source):
        source = Path(source).expanduser()
        several = os.path.isdir(source) or (os.path.isfile(source) and is_sqlite(source))  # noqa: PTH112, PTH113
    else:
        several = is_url(source)
    if not several:
        return None
    from pettk_plugins.databases.opening import opened

    return opened(source)
