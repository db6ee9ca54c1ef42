"""The kinds of column: how cells become numbers, dates or categories, and how those are written again."""

from typing import TYPE_CHECKING, Any

from pettk.api import Ints, Step, Table, hookimpl
from pettk_plugins.kinds.steps import Codes, Parts

if TYPE_CHECKING:
    import pandas as pd

    from pettk.api.cells import Raw, Reader, Style, TableOptions


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Parts, Codes]


@hookimpl
def pettk_reader(raw: "Raw", options: "TableOptions", people: Ints | None) -> "Reader":
    from pettk_plugins.kinds.reader import SourceReader

    return SourceReader(raw, options, people)


@hookimpl
def pettk_frame(table: Table, style: "Style", text: bool) -> "pd.DataFrame":
    from pettk_plugins.kinds.frames import to_frame

    return to_frame(table, style, text)


@hookimpl
def pettk_draw_where(batch: Any, rows: int, where: Any, read: Any) -> Table:
    from pettk_plugins.kinds.conditions import drawn_where

    return drawn_where(batch, rows, where, read)
