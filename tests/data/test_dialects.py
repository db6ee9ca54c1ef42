import csv
import gzip
import io
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pettk import InputError
from pettk.api import Column, Table

LABELS = [
    "plain",
    "two words",
    "a, b",
    "c;d",
    "it's",
    'say "hi"',
    "Köln",
    "naïve €",
    "#1",
    "x|y",
    "line\nbreak",
    "none",
]
NAMES = ["age", "net income", "score.v1", 'the "x"', "größe", "a,b", "c;d"]

DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
        "comma": st.booleans(),
        "thousands": st.booleans(),
        "title": st.sampled_from(["", "Export\n\n", "# Made on 1 May, 2024\n# Source: survey\n"]),
        "padding": st.sampled_from(["", " "]),
        "missing": st.sampled_from(["", "NA", "N/A", "?", "null", "NaN", "#N/A"]),
        "gaps": st.booleans(),
        "trailing": st.booleans(),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "gzip": st.booleans(),
    }
)


def generated(kinds, rng, date_format):
    """A Table, built without the reader."""
    rows = 40
    columns, values = [], []
    for name, kind in zip(rng.permutation(NAMES).tolist(), kinds, strict=False):
        if kind == "category":
            categories = tuple(sorted(rng.choice(LABELS, 3, replace=False).tolist(), key=str.casefold))
            columns.append(Column(name=name, kind="categorical", categories=categories))
            cells = rng.integers(3, size=rows).astype(float)
        elif kind == "date":
            columns.append(Column(name=name, kind="numeric", decimals=0, date_format=date_format))
            cells = rng.integers(10_000, 20_000, rows).astype(float)
        else:
            columns.append(Column(name=name, kind="numeric", decimals=2 * (kind == "float")))
            cells = rng.normal(0, 4000 if kind == "float" else 30, rows).round(columns[-1].decimals) + 0.0
        values.append(np.where(rng.random(rows) < 0.1, np.nan, cells))
    labels = rng.permutation(rows) % 2
    table = Table(columns=tuple(columns), values=np.column_stack(values), labels=labels, classes=("0", "1"), target="y")
    return table.narrowed()


def written(table, style):
    def cell(column, value):
        if np.isnan(value):
            return style["missing"]
        if not column.numeric:
            return column.categories[int(value)]
        if column.date_format:
            return (date(1970, 1, 1) + timedelta(value)).strftime(column.date_format)
        text = format(value, f"{',' * style['thousands']}.{column.decimals}f")
        return text.translate(str.maketrans(",.", ".,")) if style["comma"] else text

    rows = [[*table.names, "y"]]
    rows += [[*map(cell, table.columns, row), str(y)] for row, y in zip(table.values, table.labels, strict=True)]
    rows = [[style["padding"] + text + style["padding"] for text in row] + [""] * style["trailing"] for row in rows]
    if style["gaps"]:
        rows[5:5] = [[], [""] * len(rows[0])]
    file = io.StringIO()
    csv.writer(file, delimiter=style["delimiter"], quoting=style["quoting"], lineterminator="\n").writerows(rows)
    content = (style["title"] + file.getvalue()).replace("\n", style["newline"]).encode(style["encoding"])
    return gzip.compress(content) if style["gzip"] else content


@settings(max_examples=150, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from(["int", "float", "category", "date"]), min_size=1, max_size=6), st.integers(0), DIALECTS
)
def test_a_table_comes_back_equal_from_any_dialect(read, assert_same, kinds, seed, style):
    table = generated(kinds, np.random.default_rng(seed), style["dates"])
    assert_same(read(written(table, style)).table, table)


BODY = "".join(f"{i % 7},{i * i % 11}.5,{'ab'[i % 2]}\n" for i in range(30))


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("row", ["1,a", "1,2,3,a", "1,2,a,", "(30 rows)"])
@pytest.mark.parametrize("after", [0, 9, 300])
def test_a_ragged_row_is_named_by_its_line(read, delimiter, row, after):
    lines = ["x,z,y", "", *(BODY * 11).splitlines()]
    lines.insert(2 + after, row)
    with pytest.raises(InputError, match=f"line {3 + after}: . cells? where the table has 3"):
        read("\n".join(lines).replace(",", delimiter))


def test_an_unclosed_quote_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="line 32: a quote opens"):
        read("x,z,y\n" + BODY + '1,2,"a\n' + BODY)


@pytest.mark.parametrize("spell", [str, lambda text: text.replace(",", ";").replace(".", ",")])
def test_no_header_loses_no_row(read, spell):
    loaded = read(spell(BODY), target="column3")
    np.testing.assert_array_equal(loaded.table.values, read("x,z,y\n" + BODY).table.values)
    assert "no header" in loaded.summary.warnings[0]
    with pytest.raises(InputError, match=r"column1 to column3.*--header"):
        read(spell(BODY))


def test_commas_in_the_header_of_a_file_with_semicolons(read):
    assert read("weight, net, kg;y\n" + "1,5;a\n2;b\n" * 10).table.names == ("weight, net, kg",)


def test_apostrophes_do_not_swallow_rows(read):
    assert len(read("x,y\n" + "'t Zand,a\nx,b\nthe dogs',a\n" * 10).table) == 30


def test_unnamed_row_labels_are_set_aside(read):
    text = ",x,y\n" + "".join(f"{i * 3},{i % 7},{i % 2}\n" for i in range(30))
    assert read(text).summary.dropped == {"column1": "identifier"}


def test_a_header_of_numbers_is_a_header(read):
    assert read("0,1,y\n" + BODY).table.names == ("0", "1")
    assert read("2019,2020,7\n" + BODY, target="7", header=1).table.names == ("2019", "2020")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Report,,\n,,\nx,z,y\n" + BODY, "1 line above the table"),
        ("Values,,Class\nx,z,y\n" + BODY, "1 line above the table"),
        ("x,z,y\n" + BODY + "Total,160,\n", "line 32 of table.csv holds totals"),
        ("x,z,y\n" + BODY + "x,z,y\n", "header of table.csv is repeated"),
        ("x,z,y\nkg,cm,\n" + BODY, "line 2 of table.csv holds units"),
        ("x,z,y\n[mmol/L],USD,class\n" + BODY, "line 2 of table.csv holds units"),
    ],
)
def test_what_surrounds_the_table_is_left_out_and_said(read, assert_same, text, said):
    loaded = read(text)
    assert_same(loaded.table, read("x,z,y\n" + BODY).table)
    assert said in loaded.summary.warnings[0]


def test_a_row_that_starts_with_a_hash_is_no_comment(read):
    assert len(read("x,y\n" + "#1,a\nb,b\n" * 10).table) == 20


def test_utf8_with_few_accents_is_not_taken_for_a_code_page(read):
    assert read("x,y\n" + "\u22121.5,a\n2.5,b\n" * 10).table.values[0, 0] == -1.5


def test_another_code_page_takes_the_flag(read):
    content = ("x,y\n" + "Москва,a\nКиев,b\n" * 10).encode("cp1251")
    assert "--encoding" in read(content).summary.warnings[0]
    assert read(content, encoding="cp1251").table.columns[0].categories == ("Киев", "Москва")


def test_a_name_with_wildcards_is_one_file(read):
    read("x,z,y\n" + BODY * 2, name="a1.csv")
    assert len(read("x,z,y\n" + BODY, name="a[1]*'.csv").table) == 30


def test_two_columns_of_one_name_are_both_kept(read):
    assert read("x,x,y\n" + BODY).table.names == ("x", "x (2)")
    with pytest.raises(InputError, match="two columns named 'y'"):
        read("x,y,y\n" + BODY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["Köln", "£", "l’eau", "plain"])
def test_one_accent_in_the_last_row(read, encoding, word):
    loaded = read(("x,y\n" + "abc,a\nabc,b\n" * 20 + f"{word},a\n").encode(encoding), keep="x")
    assert {*loaded.table.columns[0].categories} == {"abc", word}
    assert ("--encoding" in str(loaded.summary.warnings)) == (encoding == "cp1252" and not word.isascii())


def test_one_cell_chooses_neither_the_quotes_nor_what_a_backslash_means(read):
    table = read("x,y\n'z',a\n" + "u,a\nv,b\n" * 200 + '"w, w",b\n', keep="x").table
    assert table.columns[0].categories == ("'z'", "u", "v", "w, w")
    table = read("x,z,y\nu\\,v,1,a\n" + "\\N,2,a\nw,3,b\n" * 30, keep="x").table
    assert table.columns[0].categories == ("u,v", "w")
    assert read("x,y\n'u, v',a\n" + "u,a\nv,b\n" * 30, keep="x").table.columns[0].categories == ("u", "u, v", "v")


def test_columns_that_are_lined_up_with_spaces(read, assert_same):
    lined_up = "".join(" " + "  ".join(f"{cell:>4}" for cell in line.split(",")) + "\n" for line in BODY.splitlines())
    assert_same(read("  x   z   y\n" + lined_up).table, read("x,z,y\n" + BODY).table)


def test_a_file_of_one_column(read, tmp_path):
    assert read("age\n" + "31\n45\n" * 10, target=None).table.values[:2].tolist() == [[31], [45]]
    with pytest.raises(InputError, match="--delimiter"):
        read("x:y\n" + "31:a\n45:b\n" * 10, target=None)


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_database_dump(read, delimiter):
    text = "x,z,y\n" + "\\N,1.5,a\nu,\\N,b\nv,2,a\n" * 20
    np.testing.assert_array_equal(read(text.replace(",", delimiter)).table.values[:2], [[np.nan, 1.5], [0, np.nan]])
