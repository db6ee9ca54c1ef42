import gzip
import io

import numpy as np
import pandas as pd
import pytest

from pettk import InputError


def test_size_is_counted_after_decompression(read):
    content = gzip.compress(b"x,y\n" + (b"a" * 1000 + b",0\nb,1\n") * 1500)
    with pytest.raises(InputError, match="--max-megabytes"):
        read(content, "t.csv.gz", max_megabytes=1)
    assert len(read(content, "t.csv.gz", max_megabytes=2).table) == 3000


def test_a_small_file_that_stands_for_a_vast_table(read):
    with pytest.raises(InputError, match="--max-megabytes"):
        read(pd.DataFrame({"x": np.zeros(200_000), "y": 1}).to_parquet(), "t.parquet", max_megabytes=1)
    attributes = "".join(f"@attribute a{j} real\n" for j in range(1000))
    with pytest.raises(InputError, match="--max-megabytes"):
        read(f"{attributes}@data\n" + "{}\n" * 1000, "t.arff", max_megabytes=1)
    file = io.BytesIO()
    pd.DataFrame({"x": [f"{i}{'a' * 30_000}" for i in range(40)], "y": 1}).to_excel(file)
    with pytest.raises(InputError, match="--max-megabytes"):
        read(file.getvalue(), "t.xlsx", max_megabytes=1)


@pytest.mark.parametrize("rows", [102, 50_000])
def test_rows(read, rows):
    text = "x,y\n" + "1,a\n2,b\n" * (rows // 2)
    with pytest.raises(InputError, match="--max-rows"):
        read(text, max_rows=100)
    assert len(read(text, max_rows=rows).table) == rows


def test_columns(read):
    text = pd.DataFrame(np.eye(2, 5000)).assign(y=["a", "b"]).to_csv(index=False)
    with pytest.raises(InputError, match=r"5,001 columns.*--max-columns"):
        read(text)
    assert len(read(text, max_columns=5001).table.columns) == 5000


def test_categories(read):
    frame = pd.DataFrame({"x": [f"c{i % 2001}" for i in range(9000)], "y": np.arange(9000) % 2})
    with pytest.raises(InputError, match=r"'x' has 2,001 categories.*--max-categories"):
        read(frame)
    with pytest.raises(InputError, match="'x' has 2,001 classes"):
        read(frame, target="x")
    assert len(read(frame, max_categories=2001).table.columns[0].categories) == 2001


@pytest.mark.parametrize(
    ("name", "head", "row", "damaged"),
    [
        ("t.csv", "Export\n\nx,y\n", '1,"a\nb"\n\n2,b\n', "1,2,3\n"),
        ("t.jsonl", "", '{"x": 1, "y": 0}\n\n{"x": 2, "y": 1}\n', "{\n"),
        ("t.arff", "@attribute x real\n@attribute y {a,b}\n@data\n", "1,a\n% note\n2,b\n", "1,2,3\n"),
    ],
    ids=["csv", "jsonl", "arff"],
)
def test_one_row_too_many_is_refused_before_any_is_parsed(read, name, head, row, damaged):
    assert len(read(head + row * 500, name, max_rows=1000).table) == 1000
    with pytest.raises(InputError, match="--max-rows"):
        read(head + row * 150 + damaged + row * 350, name, max_rows=1000)
