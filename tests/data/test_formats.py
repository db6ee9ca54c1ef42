import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pettk import InputError
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.testing.tables import example_table


def arff(frame):
    kinds = ["numeric", "string", "integer", "{no, yes}", "REAL", "date", "string", "string", "{False,True}"]
    lines = ["% made up", "@relation people"]
    lines += [f"@attribute '{name}' {kind}" for name, kind in zip(frame.columns, kinds, strict=True)]
    rows = [["?" if pd.isna(cell) else repr(str(cell)) for cell in row] for row in frame.itertuples(index=False)]
    return "\n".join([*lines, "@DATA", *map(", ".join, rows)])


def workbook(**sheets):
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


def as_text(frame):
    return frame.assign(admitted=frame.admitted.astype(str))


WRITERS = {
    "t.csv": lambda frame: frame.to_csv(index=False),
    "t.tsv.gz": lambda frame: gzip.compress(frame.to_csv(index=False, sep="\t").encode()),
    "T.XLSX": lambda frame: workbook(data=frame),
    "t.parquet": lambda frame: frame.to_parquet(),
    "t.jsonl": lambda frame: as_text(frame).to_json(orient="records", lines=True),
    "t.json": lambda frame: as_text(frame).to_json(orient="records", indent=1),
    "t.arff": arff,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda frame: frame.astype({"city": "category", "y": "category", "admitted": "datetime64[ns]"}),
    "float32": lambda frame: frame.astype({"weight": "float32"}).set_index(frame.index[::-1]),
    "object": lambda frame: frame.astype(object),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(read, assert_same, people, name):
    loaded = read(WRITERS[name](people), name)
    assert_same(loaded.table, read(people).table)
    assert loaded.summary.dropped == {"patient_id": "identifier", "name": "identifier"}
    assert list(loaded.summary.columns.values()) == ["numeric", "numeric", "date", *["categorical"] * 3]
    np.testing.assert_array_equal(loaded.table.values[:, 1], people.weight)
    assert loaded.summary.warnings == ()


def test_row_order_changes_no_column(read, people):
    assert read(people[::-1]).table.columns == read(people).table.columns


@pytest.mark.parametrize("name", ["t.tsv.gz", "T.XLSX", "t.parquet", "t.jsonl", "t.json", "t.arff"])
def test_a_file_that_is_cut_short_gets_a_message(read, people, name):
    content = WRITERS[name](people)
    with pytest.raises(InputError, match=name):
        read(content[: len(content) - 25], name)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.jsonl", "t.arff"])
@pytest.mark.parametrize("content", [b"", b"\n\n", b"x,y\n", b"\0" * 99, np.random.default_rng(0).bytes(2000)], ids=len)
def test_a_file_that_is_no_table_gets_a_message(read, name, content):
    with pytest.raises(InputError, match=name):
        read(content, name)


def test_the_sheet_with_the_target_is_chosen(read, people):
    codebook = pd.DataFrame({"column": people.columns, "meaning": [f"about {name}" for name in people.columns]})
    assert len(read(workbook(codebook=codebook, data=people), "t.xlsx").table) == 120
    both = workbook(old=people[:50], new=people)
    with pytest.raises(InputError, match="--sheet: 'old', 'new'"):
        read(both, "t.xlsx")
    assert len(read(both, "t.xlsx", sheet="old").table) == 50
    with pytest.raises(InputError, match="did you mean 'new'"):
        read(both, "t.xlsx", sheet="neww")


def test_excel_codes_shown_with_zeros_keep_them(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["zip", "y"], *[[501, "a"], [98765, "b"]] * 10]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "00000"
    book.save(file)
    assert read(file.getvalue(), "t.xlsx").table.columns[0].categories == ("00501", "98765")


def test_sparse_arff(read):
    text = "@relation r\n@attribute a real\n@attribute b {u,'v, w'}\n@attribute y {0,1}\n@data\n"
    table = read(text + "{0 1.5, 2 1}\n{1 'v, w'}\n{}\n", "t.arff").table
    assert table.values.tolist() == [[1.5, 0], [0, 1], [0, 0]]
    assert table.labels.tolist() == [1, 0, 0]


def test_json_objects_are_flattened_and_lists_set_aside(read):
    loaded = read('{"a": {"b": 1}, "tags": [1], "y": true}\n\n{"y": false, "c": 2}\n', "t.jsonl")
    np.testing.assert_array_equal(loaded.table.values, [[1, np.nan], [np.nan, 2]])
    assert (loaded.table.names, loaded.summary.dropped) == (("a.b", "c"), {"tags": "nested values"})


def test_wide_tables_are_float32_unless_that_changes_whole_numbers(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 120))).assign(y=[0, 1] * 10)
    assert read(frame).table.values.dtype == np.float32
    table = read(frame.assign(big=[2**24 + 1, 5] * 10)).table
    assert table.values[0, -1] == 2**24 + 1


def test_a_ready_table_takes_roles_and_a_schema(tmp_path):
    (tmp_path / "s.toml").write_text("[columns.age]\nbounds = [0, 120]\n[columns.smoker]\ncategories = ['yes', 'no']")
    given = example_table()
    options = TableOptions(schema=tmp_path / "s.toml", quasi_identifiers="age,city", sensitive="smoker", drop="score")
    table = load_table(given, options).table
    assert (table.identifying, table.sensitive, len(table.columns)) == (("age", "city"), "smoker", 4)
    assert (table.columns[0].bounds, table.columns[0].declared) == ((0, 120), True)
    np.testing.assert_array_equal(table.values[:, 3], 1 - given.values[:, 4])


@pytest.mark.parametrize(
    ("name", "target", "numeric", "categorical"),
    [("pima.csv", "Outcome", 8, 0), ("german_credit.csv", "class", 7, 13), ("adult.csv.gz", "income", 6, 8)],
)
def test_public_tables_lose_nothing(shared_data, name, target, numeric, categorical):
    loaded = load_table(shared_data / name, TableOptions(target=target))
    kinds = list(loaded.summary.columns.values())
    assert (kinds.count("numeric"), kinds.count("categorical"), loaded.summary.dropped) == (numeric, categorical, {})
    text = pd.read_csv(shared_data / name, keep_default_na=False, dtype=str)
    assert np.isnan(loaded.table.values).sum() == (text == "?").to_numpy().sum()


def test_json_keeps_odd_text_and_long_numbers_apart(read):
    cells = [r'"a\u0000b"', r'"a\u0000c"', r'"x\ud800"', "12345678901234567", "12345678901234568", "null"]
    text = "".join(f'{{"x": {cell}, "y": {y}}}\n' for cell in cells for y in (0, 1))
    assert len(read(text, "t.jsonl", keep="x").table.columns[0].categories) == 5
    text = "".join(f'{{"x": {cell}, "y": {y}}}\n' for cell in cells[:3] for y in (0, 1))
    assert len(read(text, "t.jsonl", keep="x").table.columns[0].categories) == 3


def sheet_with(change):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["region", "x", "y"], *([None, i % 7, i % 2] for i in range(40))]:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def test_a_range_that_is_merged_downwards_fills_its_rows(read):
    def merge(sheet):
        sheet["A2"], sheet["A22"] = "north", "south"
        sheet.merge_cells("A2:A21")
        sheet.merge_cells("A22:A40")

    np.testing.assert_array_equal(read(sheet_with(merge), "t.xlsx").table.values[:, 0], [0] * 20 + [1] * 19 + [np.nan])


def test_formulas_with_no_stored_value_are_named(read):
    def calculate(sheet):
        for row in range(2, 42):
            sheet[f"A{row}"] = f"=B{row}*2"

    with pytest.raises(InputError, match=r"formulas in column A have no stored values.*save it"):
        read(sheet_with(calculate), "t.xlsx")


def test_styled_empty_cells_are_not_walked(read, monkeypatch):
    from pettk_plugins.formats import worksheets

    def style(sheet):
        for row in range(1, 42):
            sheet[f"XFD{row}"].number_format = "0.00"

    seen = []
    monkeypatch.setattr(worksheets, "_value", lambda cell, value=worksheets._value: seen.append(1) or value(cell))
    assert (read(sheet_with(style), "t.xlsx").table.names, len(seen)) == (("x",), 3 * 41)
