"""A Table back to the user's own columns and formats, as a DataFrame or a file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pettk.base import Column, Destination, Format, Table
from pettk.components.registry import registry
from pettk.data.formats.choosing import writer_for
from pettk.data.reader import Style

if TYPE_CHECKING:
    import pandas as pd


def check_writable(path: Path, rows: int = 0, names: Sequence[str] = ()) -> None:
    writer_for(path).check(names, rows)


def to_frame(table: Table, style: Style, *, text: bool = False) -> "pd.DataFrame":
    """Numbers, dates and truth values with types of their own; or, with `text`, each cell as the source spelt it."""
    return registry().ask("pettk_frame", table=table, style=style.within(table), text=text)


def write_table(table: Table, style: Style, path: Path, chosen: Format | None = None) -> int:
    """In the format that the path's suffix names. Returns how many cells and names were escaped for spreadsheets."""
    chosen = chosen or writer_for(path)
    # Numbers and dates that the source held as text get types of their own, but for a copy in the source's format.
    typed = {
        name: replace(said, dtype=None)
        for name, said in style.descriptions.items()
        if (said.dtype or "").startswith(("text", "string")) and chosen.name not in said.native
    }
    style = replace(style, descriptions={**style.descriptions, **typed})
    frame = to_frame(table, style, text=chosen.spelled)
    chosen.check(list(frame.columns), len(frame))
    columns = {name: Column(name=name, kind="numeric", decimals=0) for name in frame.columns if name == table.person}
    for column in table.with_target_column().columns:
        if column.name not in table.generalized or table.generalized[column.name].exact.all():
            columns[column.name] = column
    delimiter = style.delimiter if style.delimiter in (",", ";", "|") else ";" if style.mark == "," else ","
    described, text = style.within(table).descriptions, cache(lambda: to_frame(table, style, text=True))
    destination = Destination(path=path, columns=columns, delimiter=delimiter, descriptions=described, text=text)
    return chosen.write(frame, destination) or 0
