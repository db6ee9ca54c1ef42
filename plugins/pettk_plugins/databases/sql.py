"""Reading a database through SQLAlchemy. No message here quotes the driver's, which can hold a password or a row."""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa

from pettk.api import InputError, Unavailable, without_password
from pettk.api.cells import TableOptions
from pettk_plugins.databases.layout import Link, Shape
from pettk_plugins.databases.sources import Tables

_REASONS = {
    "password": "the user or the password was refused",
    "does not exist": "the server has no such database or user",
    "refused": "nothing answers at that address",
    "timeout": "the server did not answer in time",
    "permission": "the user lacks a permission",
}


def address(place: str | Path) -> sa.URL | Path:
    """A server's URL, or the path of an SQLite file."""
    if isinstance(place, Path):
        return place
    try:
        url = sa.make_url(place)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in f"{url.host}{url.database}" * (url.get_backend_name() != "sqlite"):
        raise InputError(
            f"{without_password(place)} is not a database URL; write it as postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any @ or / in the password as %40 or %2F"
        )
    if url.get_backend_name() == "sqlite":
        return Path(url.database or "").expanduser()
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def shown(place: sa.URL | Path) -> str:
    if isinstance(place, Path):
        return str(place)
    return without_password(place.set(drivername=place.get_backend_name()).render_as_string())


@contextmanager
def connected(place: sa.URL | Path, *, writes: bool = False) -> Iterator[sa.Connection]:
    """A connection in one transaction, which is committed if the block ends well."""
    options: dict[str, Any] = {"poolclass": sa.NullPool, "hide_parameters": True}
    try:
        if isinstance(place, Path):
            uri = f"{place.resolve().as_uri()}?mode={'rwc' if writes else 'ro'}"
            engine = sa.create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), **options)
        elif place.get_driver_name().startswith("psycopg"):
            place = place.update_query_dict({"connect_timeout": "10", **place.query})
            reading = {} if writes else {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True}
            engine = sa.create_engine(place, execution_options=reading, **options)
        else:
            engine = sa.create_engine(place, **options)
        connection = engine.connect()
    except ImportError as error:
        way = "install pettk with the extra [postgres]" if error.name == "psycopg" else "install it"
        raise Unavailable(f"{shown(place)} needs the driver {error.name!r}; {way}") from None
    except sa.exc.NoSuchModuleError:
        raise InputError(
            f"{shown(place)} names no kind of database that SQLAlchemy knows; check how it starts"
        ) from None
    except (sa.exc.SQLAlchemyError, ValueError) as error:
        why = next(
            (reason for word, reason in _REASONS.items() if word in str(error).lower()), "it could not be opened"
        )
        raise InputError(f"cannot reach the database {shown(place)}: {why}; check the address and the server") from None
    try:
        with connection, connection.begin(), warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            yield connection
    except sa.exc.SQLAlchemyError as error:
        what = type(getattr(error, "orig", None) or error).__name__
        raise InputError(
            f"cannot {'write to' if writes else 'read'} the database {shown(place)} ({what}); check that it is sound, "
            "and that the user has the right to do so"
        ) from None


@dataclass(kw_only=True, eq=False)
class SqlTables(Tables):
    place: sa.URL | Path
    dialect: str
    _frames: dict[str, pd.DataFrame] = field(default_factory=dict)

    def source(self, name: str, options: TableOptions) -> pd.DataFrame:
        """All tables are read at once, so that their links agree though others write meanwhile."""
        if not self._frames:
            with connected(self.place) as connection:
                self._frames = {key: _frame(connection, table, options) for key, table in self.tables.items()}
        return self._frames[name]

    def holds_text(self, table: str, column: str) -> bool:
        kind = self.tables[table].columns[column].type
        texts = (sa.String, sa.Integer, sa.Numeric, sa.Uuid, sa.types.NullType)
        return isinstance(kind, texts) and not isinstance(kind, sa.Enum)


def _frame(connection: sa.Connection, table: sa.Table, options: TableOptions) -> pd.DataFrame:
    # Without types, so that cells come as they are stored: SQLite keeps any text in any column.
    query: Any = sa.select(*(sa.column(one.name) for one in table.columns)).select_from(table)
    rows = connection.execute(query.order_by(*table.primary_key).limit(options.max_rows + 1)).all()
    if len(rows) > options.max_rows:
        raise InputError(f"table {table.name!r} has over {options.max_rows:,} rows; lift the limit with --max-rows")
    frame = pd.DataFrame(rows, columns=[str(one.name) for one in table.columns], dtype=object)
    for column in table.columns:
        if isinstance(column.type, sa.Uuid):
            frame[column.name] = frame[column.name].map(str, na_action="ignore")
    return frame.convert_dtypes(convert_string=False, convert_floating=False)


def reflected(source: str | Path) -> SqlTables:
    place, metadata = address(source), sa.MetaData()
    if isinstance(place, Path) and not place.is_file():
        raise InputError(f"there is no database file {place}; check the path")
    with connected(place) as connection:
        metadata.reflect(connection, resolve_fks=False)
        dialect = connection.dialect.name
    tables = {str(name): table for name, table in sorted(metadata.tables.items())}
    if not tables:
        raise InputError(f"the database {shown(place)} has no tables; check the address")
    return SqlTables(
        name=place.name if isinstance(place, Path) else shown(place),
        path=place if isinstance(place, Path) else None,
        tables=tables,
        declared={name: _shape(table, tables) for name, table in tables.items()},
        place=place,
        dialect=dialect,
    )


def _shape(table: sa.Table, tables: dict[str, sa.Table]) -> Shape:
    def names(columns: Any) -> tuple[str, ...]:
        return tuple(str(column.name) for column in columns)

    links = []
    for constraint in sorted(table.foreign_key_constraints, key=lambda one: names(one.columns)):
        parents, to = zip(*(one.target_fullname.rsplit(".", 1) for one in constraint.elements), strict=True)
        # SQLite ignores letter case in names, and a link to another schema cannot be followed.
        if parent := next(
            (name for name in (*{parents[0]} & {*tables}, *tables) if name.lower() == parents[0].lower()), None
        ):
            known = {name.lower(): name for name in names(tables[parent].columns)}
            links.append(
                Link(
                    str(table.name), names(constraint.columns), parent, tuple(known.get(one.lower(), one) for one in to)
                )
            )
    unique: list[Any] = [one for one in table.constraints if isinstance(one, sa.UniqueConstraint)]
    indexes = [
        one
        for one in table.indexes
        if one.unique and not any("where" in key for key, said in one.dialect_kwargs.items() if said is not None)
    ]
    return Shape(
        key=names(table.primary_key) or None,
        # Where a database declares links at all, a table with none has none.
        links=tuple(links) if any(other.foreign_keys for other in tables.values()) else None,
        unique=tuple(sorted({names(one.columns) for one in unique + indexes})),
        required=frozenset(str(column.name) for column in table.columns if not column.nullable),
    )
