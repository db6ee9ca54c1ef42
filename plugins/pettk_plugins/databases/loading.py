"""A copy into a database: its tables, types and constraints, and then its rows, in one transaction."""

import datetime
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from pettk.api import InputError, PettkError
from pettk_plugins.databases.plan import Plan
from pettk_plugins.databases.sources import Tables
from pettk_plugins.databases.sql import SqlTables, connected
from pettk_plugins.databases.targets import MARK, replaced

_BATCH = 20_000
_INFERRED: dict[str, Any] = {
    "integer": sa.BigInteger(),
    **dict.fromkeys(("floating", "mixed-integer-float", "decimal"), sa.Double()),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
}
_BLANKS: dict[Any, Any] = {sa.JSON: "{}", sa.LargeBinary: b"", sa.Date: "1970-01-01", sa.DateTime: "1970-01-01"}
"""For a column that was set aside, allows no NULL and takes no stand-in."""


@contextmanager
def loading(
    plan: Plan, source: Tables, frame: Callable[..., pd.DataFrame], place: sa.URL | Path, overwrite: bool
) -> Iterator[None]:
    """The rows are committed only if the block ends well."""
    frames = {name: frame(name) for name in plan.layout.order}
    with connected(place, writes=True) as connection:
        dialect = connection.dialect.name
        metadata = _defined(plan, source, frames, dialect)
        if isinstance(place, Path):
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        else:
            earlier = replaced(connection, place, source, overwrite)
            for name in (name for name in reversed(plan.layout.order) if name in earlier):
                connection.execute(sa.schema.DropTable(metadata.tables[name]))
        for name, rows in frames.items():
            table = metadata.tables[name]
            spelt = dialect == "sqlite" and isinstance(source, SqlTables) and source.dialect == dialect
            texts = frame(name, text=True)
            cells = {str(one.name): _cells(one, rows[one.name], texts[one.name], spelt) for one in table.columns}
            try:
                table.create(connection, checkfirst=True)
                _insert(connection, table, cells, _parents_first(plan, name, len(rows)))
            except sa.exc.DBAPIError as error:
                broken = getattr(getattr(error.orig, "diag", None), "constraint_name", None)
                why = ", ".join(
                    filter(None, [getattr(error.orig, "sqlite_errorname", type(error.orig).__name__), broken])
                )
                raise InputError(
                    f"the database refused the table {name!r} ({why}), so nothing was written; if a CHECK is the "
                    "cause, state it among that table's `rules` or `columns` in a --schema"
                ) from None
            if connection.scalar(sa.select(sa.func.count()).select_from(table)) != len(rows):
                raise PettkError(f"the table {name!r} does not read back whole, so nothing was written")
        yield


def _insert(connection: sa.Connection, table: sa.Table, cells: dict[str, Any], order: Any) -> None:
    # Without types: the cells are already as the database takes them.
    plain = sa.table(table.name, *map(sa.column, cells))
    for start in range(0, len(order), _BATCH):
        batch = zip(*(column[order[start : start + _BATCH]].tolist() for column in cells.values()), strict=True)
        connection.execute(plain.insert(), [dict(zip(cells, row, strict=True)) for row in batch])


def _parents_first(plan: Plan, name: str, count: int) -> Any:
    """A public table may link to its own later rows. A synthetic one never does."""
    depth = np.zeros(count + 1, dtype=np.int64)
    for link in (link for link in plan.layout.links(name) if link.parent == name and plan.public(name)):
        targets = np.where(plan.real.targets[link] == np.arange(count), -1, plan.real.targets[link])
        for _ in range(100):
            depth[:-1] = np.maximum(depth[:-1], depth[targets] + 1)
    return np.argsort(depth[:-1], kind="stable")


def _cells(column: sa.Column[Any], typed: pd.Series, text: pd.Series, spelt: bool) -> Any:
    """As plain values. With `spelt`, dates are text as the source had it, which is how SQLite holds them."""
    kind = column.type
    as_text = isinstance(kind, sa.String | sa.Uuid) or (spelt and isinstance(kind, sa.Date | sa.DateTime | sa.Time))
    cells = (text if as_text else typed).astype(object)
    blank = None if column.nullable else next((one for sort, one in _BLANKS.items() if isinstance(kind, sort)), "0")

    def plain(cell: Any) -> Any:
        if isinstance(kind, sa.JSON) and not isinstance(cell, str):
            return json.dumps(cell)
        if isinstance(kind, sa.Boolean):
            return cell in (1, "1", "True", "true", "t")
        if isinstance(cell, datetime.datetime):
            return cell.date().isoformat() if isinstance(kind, sa.Date) else cell.isoformat(sep=" ")
        if isinstance(cell, datetime.date | datetime.time | Decimal) or as_text:
            return str(cell)
        return cell.item() if isinstance(cell, np.generic) else cell

    values = np.empty(len(cells), dtype=object)
    values[:] = [blank if missing else plain(cell) for cell, missing in zip(cells, cells.isna(), strict=True)]
    return values


def _defined(plan: Plan, source: Tables, frames: dict[str, pd.DataFrame], dialect: str) -> sa.MetaData:
    metadata = sa.MetaData()
    for name in plan.layout.order:
        shape, rows = plan.layout.shapes[name], frames[name]
        like = source.tables[name] if isinstance(source, SqlTables) else None
        native = isinstance(source, SqlTables) and source.dialect == dialect
        columns = {
            column: _column(column, rows[column], None if like is None else like.columns[column], native)
            for column in rows.columns
        }
        parts: list[Any] = [sa.UniqueConstraint(*names) for names in plan.unique(name) if names != shape.key]
        parts += [sa.PrimaryKeyConstraint(*shape.key)] if shape.key else []
        for link in plan.layout.links(name):
            theirs = [(columns if link.parent == name else metadata.tables[link.parent].columns)[to] for to in link.to]
            given = [] if like is None else like.foreign_key_constraints
            known = next((one for one in given if tuple(one.column_keys) == link.columns), None)
            more = {key: getattr(known, key) for key in ("name", "ondelete", "onupdate")} if known is not None else {}
            parts.append(sa.ForeignKeyConstraint(link.columns, [f"{link.parent}.{to}" for to in link.to], **more))
            for column, other in zip(link.columns, theirs, strict=True):
                if like is None:
                    columns[column].type = other.type
                    columns[column].nullable = bool(rows[column].isna().any() or (plan.real.targets[link] < 0).any())
        if like is not None:
            checks = [one for one in like.constraints if isinstance(one, sa.CheckConstraint)]
            # Brackets, backticks and casts belong to one kind of database.
            checks = [one for one in checks if native or not re.search(r"[\[`]|::", str(one.sqltext))]
            parts += [sa.CheckConstraint(one.sqltext, name=one.name) for one in checks]
            plain = [one for one in like.indexes if not one.unique and len(one.columns)]
            parts += [sa.Index(one.name, *(column.name for column in one.columns)) for one in plain]
        sa.Table(name, metadata, *columns.values(), *parts, comment=MARK)
    return metadata


def _column(name: str, cells: pd.Series, like: sa.Column[Any] | None, native: bool) -> sa.Column[Any]:
    present = cells.dropna()
    kind = None if like is None else like.type if native else _generic(like.type)
    if kind is None or isinstance(kind, sa.types.NullType):
        kind = _INFERRED.get(pd.api.types.infer_dtype(present), sa.Text())
        if cells.dtype.kind == "M":
            whole = cells.dt.tz is None and bool((present == present.dt.normalize()).all())
            kind = sa.Date() if whole else sa.DateTime(timezone=cells.dt.tz is not None)
    # Fresh keys are spread thinly, so they can need more room than the real ones.
    if isinstance(kind, sa.String) and not isinstance(kind, sa.Enum) and kind.length and len(present):
        longest = int(present.astype(str).str.len().max())
        kind = kind if longest <= kind.length else sa.String(longest)
    elif isinstance(kind, sa.Integer) and cells.dtype.kind in "iu" and len(present):
        room = 2**15 if isinstance(kind, sa.SmallInteger) else 2**31
        kind = kind if present.abs().max() < room else sa.BigInteger()
    default = getattr(like is not None and native and like.server_default, "arg", None)
    default = None if "nextval" in str(default) else default
    return sa.Column(name, kind, nullable=like is None or like.nullable, server_default=default, autoincrement=False)


def _generic(kind: Any) -> Any:
    """The type as any database knows it. Text loses its collation, which is one database's own."""
    if isinstance(kind, sa.String) and not isinstance(kind, sa.Enum):
        return sa.String(kind.length) if kind.length else sa.Text()
    try:
        return kind.as_generic()
    except NotImplementedError:
        return sa.Text()
