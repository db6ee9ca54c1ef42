"""Where a copy may go: a folder, an SQLite file or a server, and never the source."""

import os
from pathlib import Path
from typing import Any

from pettk.api import InputError, installed
from pettk_plugins.databases.places import is_url
from pettk_plugins.databases.sources import Tables

SQLITE = (".sqlite", ".sqlite3", ".db")
MARK = "Synthetic rows, written by pettk"
"""The comment on each table in a server. No table without it is ever replaced."""


def target_of(out: Any) -> tuple[Any, bool]:
    """A path or a URL, and whether it is a database."""
    if is_url(out):
        from pettk_plugins.databases.sql import address

        return address(out), True
    path = Path(out).expanduser()
    return path, path.suffix.lower() in SQLITE


def check_out(out: Any, source: Tables, overwrite: bool) -> Path | None:
    place, database = target_of(out)
    if not isinstance(place, Path):
        from pettk_plugins.databases.sql import connected

        with connected(place) as connection:
            replaced(connection, place, source, overwrite)
        return None
    real = Path(os.path.realpath(place))
    if source.path and any(one.exists() and one.samefile(source.path) for one in (real, *real.parents)):
        raise InputError(f"{place} is the source or lies in it, and the source is never written; give another --out")
    if not database and any(place.name.lower().endswith(end) for one in installed("formats") for end in one.writes):
        raise InputError(f"{place} would hold one table, and these are several; give a folder, a .sqlite file or a URL")
    if real.exists() and real.is_dir() == database:
        raise InputError(f"{place} is a {'folder' if database else 'file'}; give another --out")
    if real.exists() and (database or any(real.iterdir())) and not overwrite:
        raise InputError(f"{place} already exists; give another --out, or --overwrite")
    if not real.parent.is_dir() or not os.access(real.parent, os.W_OK):
        raise InputError(f"cannot write {place}: {real.parent} is not a folder that you can write in")
    return place if place.name not in ("", "..") else real


def replaced(connection: Any, place: Any, source: Tables, overwrite: bool) -> list[str]:
    """The tables of an earlier copy, which must go first. Two URLs can name one database, so the mark decides."""
    import sqlalchemy as sa

    from pettk_plugins.databases.sql import shown

    own, inspector = getattr(source, "place", None), sa.inspect(connection)
    if isinstance(own, sa.URL) and (own.host, own.port, own.database) == (place.host, place.port, place.database):
        raise InputError(f"{shown(place)} is the source, which is never written; give --out another database")
    present = [name for name in source.names if inspector.has_table(name)]
    for name in present:
        copied = connection.dialect.supports_comments and inspector.get_table_comment(name)["text"] == MARK
        # A source that is itself a copy has the mark too.
        if not copied or (isinstance(own, sa.URL) and own.database == place.database and source.tables[name].comment):
            raise InputError(
                f"{shown(place)} has a table {name!r} that may be real, and only an earlier copy is ever replaced; "
                "give --out an empty database"
            )
    if present and not overwrite:
        raise InputError(f"{shown(place)} already has the table {present[0]!r}; give another --out, or --overwrite")
    return present
