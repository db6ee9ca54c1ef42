"""A written release, read as its recipient would read it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pettk.base import PettkError, Table
from pettk.data.formats.choosing import writer_for
from pettk.data.formats.opening import read_file
from pettk.data.options import TableOptions
from pettk.data.reader import Style, reader_of
from pettk.data.writing import to_frame


def check_written(path: Path, table: Table, style: Style) -> None:
    """Raise `PettkError` unless the file holds this table, cell for cell. What was checked is then what ships."""
    chosen = writer_for(path)
    if not chosen.suffixes:
        return
    expected = to_frame(table, style, text=True)
    limits = {"max_megabytes": 2**20, "max_rows": len(table) + 10, "max_columns": 2**20, "max_categories": 2**30}
    options = TableOptions.of({"header": 1, "decimal": style.mark if chosen.spelled else ".", **limits})
    raw = read_file(path, options, set(expected.columns), chosen)
    if (len(raw), len(raw.names)) != expected.shape:
        raise PettkError(f"the {chosen.name} file does not read back whole; choose another format")
    flat, reader = table.with_target_column(), reader_of(raw, options)
    # By position, since a format may have to alter a name.
    parts = [reader.released(one, raw.column(expected.columns.get_loc(one.name))) for one in flat.columns]
    found = replace(
        flat,
        columns=tuple(part.column for part in parts),
        values=np.column_stack([part.values for part in parts]).astype(flat.values.dtype),
        generalized={part.column.name: part.cells for part in parts if part.cells is not None},
    )
    for name, cells in to_frame(found, style, text=True).items():
        if not cells.equals(expected[name]):
            raise PettkError(
                f"column {name!r} does not read back from the {chosen.name} file as written; choose another format"
            )
