"""A written release, read as its recipient would read it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pettk.base import PettkError, Table
from pettk.data.formats.choosing import writer_for
from pettk.data.formats.opening import read_file
from pettk.data.options import TableOptions
from pettk.data.reader import Style, reader_of
from pettk.data.schema import Declaration
from pettk.data.summary import kind_of
from pettk.data.writing import to_frame


def check_written(path: Path, table: Table, style: Style) -> None:
    """Raise `PettkError` unless the file holds this table, cell for cell. What was checked is then what ships."""
    chosen = writer_for(path)
    if not chosen.suffixes:
        return
    expected, flat = to_frame(table, style, text=True), table.with_target_column()
    limits = {"max_megabytes": 2**20, "max_rows": len(table) + 10, "max_columns": 2**20, "max_categories": 2**30}
    layout = {"header": 1, "delimiter": "," if expected.shape[1] == 1 else None}
    options = TableOptions.of({"decimal": style.mark if chosen.spelled else ".", **layout, **limits})
    known = {one.name: Declaration(kind=kind_of(one), categories=one.categories or None) for one in flat.columns}
    raw = read_file(path, options, known, chosen)
    if len(raw) < len(expected):
        # A sheet's reader passes over a row with nothing in it.
        filled = expected.notna().any(axis=1).to_numpy()
        expected, flat = expected[filled].reset_index(drop=True), flat.take(filled)
    if (len(raw), len(raw.names)) != expected.shape:
        raise PettkError(f"the {chosen.name} file does not read back whole; choose another format")
    reader = reader_of(raw, options)
    # By position, since a format may have to alter a name.
    parts = [reader.released(one, raw.column(expected.columns.get_loc(one.name))) for one in flat.columns]
    values = np.column_stack([part.values for part in parts]).astype(flat.values.dtype)
    found = replace(
        flat,
        columns=tuple(part.column for part in parts),
        # A workbook keeps sixteen digits.
        values=np.where(np.isclose(values, flat.values, rtol=1e-15, atol=0), flat.values, values),
        generalized={part.column.name: part.cells for part in parts if part.cells is not None},
    )
    for name, cells in to_frame(found, style, text=True).items():
        # Not every format holds each code for missing, and noise can land on one.
        coded = name in flat.names and flat.columns[flat.index(name)].missing_codes
        rows = ~np.isnan(found.values[:, flat.index(name)]) | (name in found.generalized) if coded else slice(None)
        if not cells[rows].equals(expected[name][rows]):
            raise PettkError(
                f"column {name!r} does not read back from the {chosen.name} file as written; choose another format"
            )
