"""The check for a file format."""

import tempfile
from pathlib import Path

import numpy as np

from pettk.base import Format, InputError, PettkError
from pettk.data.formats.opening import read_file
from pettk.data.options import TableOptions
from pettk.testing.components import check_declaration, expect


def check_format(format: Format, sample: Path | None = None) -> None:
    """It refuses a file that is no table, reads `sample` if one is given, and reads back what it writes."""
    check_declaration(format)
    expect(format.suffixes or format.writes, format, "lists no `suffixes` to read and none that it `writes`")
    if sample is not None:
        expect(len(read_file(sample, TableOptions(), set(), format)), format, f"finds no rows in {sample.name}")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in format.suffixes:
            path = Path(folder, f"noise{suffix}")
            path.write_bytes(np.random.default_rng(0).bytes(2000))
            try:
                rows = len(read_file(path, TableOptions(), set(), format))
            except InputError:
                continue
            expect(not rows, format, "reads random bytes as a table")
        for suffix in format.writes:
            _check_writing(format, Path(folder, f"table{suffix}"))


def _check_writing(format: Format, path: Path) -> None:
    import pandas as pd

    from pettk.data.loading import from_raw, load_table
    from pettk.data.schema import read_schema
    from pettk.data.writing import write_table

    frame = pd.DataFrame(
        {
            "age": [31, 45, None, 62] * 5,
            "weight, kg": [70.5, -0.25, 81.0, None] * 5,
            "seen": pd.to_datetime(["1955-03-04", None, "2024-02-29", "2001-12-31"] * 5),
            "city": ["São Paulo", 'a "b", c', "=1+1", None] * 5,
            "ward": ["007", "012"] * 10,
            "y": ["no", "yes"] * 10,
        }
    )
    loaded = load_table(frame, TableOptions(target="y"))
    try:
        write_table(loaded.table, loaded.style, path, format)
        expect(path.is_file(), format, f"writes no {path.name}")
        if not path.name.removesuffix(".gz").endswith(format.suffixes):
            return
        raw = read_file(path, loaded.options, {"y"}, format)
    except PettkError as error:
        raise AssertionError(f"{format.name} cannot write and read an ordinary table: {error}") from error
    expect(raw.names == list(frame.columns), format, f"reads back the columns {raw.names}")
    back = from_raw(raw, read_schema(loaded.options)).table
    expect(back.columns == loaded.table.columns, format, "reads back other kinds, bounds or categories than it wrote")
    same = np.array_equal(back.values, loaded.table.values, equal_nan=True)
    expect(same and np.array_equal(back.labels, loaded.table.labels), format, "reads back other values than it wrote")
