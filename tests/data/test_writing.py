"""What a written file holds besides its values."""

import gzip
import subprocess
import sys
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest

from pettk.data.writing import write_table


def test_gzip_stores_neither_a_name_nor_a_time(read, people, tmp_path):
    loaded = read(people)
    for name in (".1234.out.csv.gz", "out.csv"):
        write_table(loaded.table, loaded.style, tmp_path / name)
    packed = (tmp_path / ".1234.out.csv.gz").read_bytes()
    assert packed[3:8] == bytes(5)
    assert gzip.decompress(packed) == (tmp_path / "out.csv").read_bytes()


def test_a_workbook_with_a_character_that_xml_forbids_opens(read, tmp_path):
    loaded = read(pd.DataFrame({"x\ufffe": ["a\uffffb", "c\x01d"] * 9, "y": [0, 1] * 9}))
    write_table(loaded.table, loaded.style, tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows[:3] == [("x\ufffd", "y"), ("a\ufffdb", 0), ("c\ufffdd", 1)]


@pytest.mark.parametrize(("name", "escaped"), [("out.csv", 10), ("out.tsv.gz", 10), ("out.xlsx", 0), ("out.sav", 0)])
def test_escaped_cells_and_names_are_counted(read, tmp_path, name, escaped):
    loaded = read(pd.DataFrame({"@x": ["=1+1", "b"] * 9, "z": [-1.5, 2] * 9, "y": [0, 1] * 9}))
    assert write_table(loaded.table, loaded.style, tmp_path / name) == escaped


def test_types_follow_the_columns_and_not_the_cells(read, people, tmp_path):
    times = [f"{i // 6:02}:{i % 6}0" for i in range(120)]
    loaded = read(people.assign(at=times, seen=[f"2024-01-01 {time}" for time in times]))
    table = replace(loaded.table, columns=tuple(replace(column, nullable=True) for column in loaded.table.columns))
    large = table.values.copy()
    large[0, 0] = 2.0**60
    schemas = []
    for values in (table.values, np.full_like(large, np.nan), large):
        write_table(replace(table, values=values), loaded.style, tmp_path / "out.parquet")
        schemas.append(pyarrow.parquet.read_schema(tmp_path / "out.parquet"))
    assert all(schema.equals(schemas[0]) for schema in schemas)
    write_table(table, loaded.style, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    shown = {name.value: {cell.number_format for cell in cells} for name, *cells in sheet.columns}
    assert (shown["admitted"], shown["seen"]) == ({"yyyy-mm-dd"}, {"yyyy-mm-dd h:mm:ss"})


FULL_DISK = """
import gc, resource, signal, sys
from pathlib import Path
from pettk.data.loading import Style
from pettk.data.writing import write_table
from pettk.testing import example_table

sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
table = example_table()
for name in ("out.xlsx", "out.csv", "out.csv.gz", "out.parquet", "out.dta", "out.sav"):
    for rows, room in ((2, 0), (2, 50), (len(table), 50), (len(table), 1000), (2, 3000), (len(table), 20_000)):
        if room > 1000 and name != "out.xlsx":
            continue
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            write_table(table.take(list(range(rows))), Style(), Path(sys.argv[1], name))
            print("unnoticed:", name, rows, room)
        except OSError:
            pass
gc.collect()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_one_error_and_nothing_more_at_exit(tmp_path):
    done = subprocess.run([sys.executable, "-c", FULL_DISK, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
