"""A format that another package brings."""

import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

import pettk
from pettk import InputError, testing
from pettk.api import Format, Sheet
from pettk.cli import main
from pettk.components.registry import registry

MANUAL = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")
(FEATHER,) = re.findall(r"```python\n(.*?)```", MANUAL, flags=re.DOTALL)


def test_it_is_read_written_and_listed(install, read, assert_same, people, tmp_path, capsys):
    people.to_feather(path := tmp_path / "t.feather")
    with pytest.raises(InputError, match="does not read"):
        pettk.inspect(path)
    install("feathers", FEATHER)
    assert_same(read(path).table, read(people).table)
    pettk.protect(path, target="y", pet="anonymize:mondrian k=5", out=tmp_path / "out.feather")
    assert len(pd.read_feather(tmp_path / "out.feather")) == 120
    assert main(["list", "formats", "--format", "json"]) == 0
    listed = {one["name"]: one for one in json.loads(capsys.readouterr().out)["formats"]}
    assert (listed["feather"]["package"], listed["feather"]["facts"]["writes"]) == ("feathers", ".feather")
    testing.check(sys.modules["feathers"].Feather)
    with pytest.raises(InputError, match=r"t.feather is not a sound feather file \(ArrowInvalid\)"):
        read(b"x,y\n1,2\n" * 9, "t.feather")


def test_a_suffix_that_two_formats_claim(install, read):
    install("feathers", FEATHER.replace(".feather", ".arff"))
    with pytest.raises(InputError, match="'arff' of 'pettk' and 'feather' of 'feathers' both claim"):
        read("@data", "t.arff")


def test_a_badly_declared_format_costs_only_itself(install, read):
    install("feathers", FEATHER.replace('(".feather",)', '".feather"'))
    assert "tuples of lower-case suffixes" in registry().problems[0]
    assert len(read("x,y\n1,a\n2,b\n").table) == 2


def test_a_file_is_known_by_its_first_bytes(read, people):
    assert len(read(people.to_parquet(), "t.csv").table) == 120


class Careless(Format):
    """Forgets that a cell can hold a comma."""

    name = "careless"
    suffixes = writes = (".txt",)
    spelled = True

    def read(self, source):
        return [Sheet(rows=enumerate((line.strip().split(",") for line in source.lines()), 1))]

    def write(self, frame, destination):
        rows = [frame.columns, *frame.fillna("").to_numpy()]
        destination.path.write_text("\n".join(map(",".join, rows)), encoding="utf-8")


def test_the_check_finds_a_format_that_loses_cells():
    with pytest.raises(AssertionError, match="careless reads back"):
        testing.check_format(Careless())
