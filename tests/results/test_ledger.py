"""The record never shows less than was spent."""

import hashlib
import json
import math
import os
import shutil
import stat
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import ANY_TASK, PET, Guarantee, Release
from pettk.base.files import write_text
from pettk.workflows.private_model import PrivateClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STORED = Path(__file__).parents[1] / "fixtures" / "record-format-1.json"
NOISE = "input:laplace epsilon={}".format
CLASSES = {"target": "outcome", "classes": "no,yes"}


def table(rows=300, seed=7):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 85, rows)
    outcome = np.where(rng.random(rows) < age / 120, "yes", "no")
    return pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "outcome": outcome})


@pytest.fixture
def record(tmp_path):
    return tmp_path / "record.json"


@pytest.fixture
def total(record):
    def spend(data, pet=NOISE(1), record=record, **options):  # noqa: B008
        return pettk.protect(data, pet=pet, record=record, **options).total

    return spend


def entries(record):
    return json.loads(record.read_text())["entries"]


def test_the_record_adds_up_what_a_table_has_spent(total, record, tmp_path):
    frame = table().assign(person=np.arange(300) // 3)
    frame.to_csv(source := tmp_path / "t.csv", index=False)
    assert total(source, **CLASSES, no_group=True, out=tmp_path / "a.csv")["epsilon"] == 1
    (entry,) = entries(record)
    hashes = [hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() for name in ("t.csv", "a.csv")]
    assert [entry["input_sha256"], entry["output_sha256"]] == hashes
    assert (entry["columns_left_out"], "copied_rows" in entry["checks"]) == ({"person": "identifier"}, True)
    # The same cells in another order and form. MST's ε is for a row added or removed, so it counts twice.
    both = total(frame[::-1], "synthetic:mst epsilon=0.5 delta=1e-8", no_group=True)
    deltas = [entry["guarantee"]["delta"] for entry in entries(record)]
    assert (both["epsilon"], both["delta"]) == pytest.approx((2, deltas[0] + (1 + math.exp(0.5)) * deltas[1]))
    other = total(table(seed=1), NOISE(3))
    assert (other["epsilon"], "up to ε=5" in other["summary"]) == (3, True)
    people = total(source, group="person")
    assert (people["epsilon"], people["unit"]) == (pytest.approx(3 * 2 + 1), "person")
    total(source, "anonymize:mondrian", no_group=True)
    assert "no bound holds" in total(source, no_group=True)["summary"]


def test_options_do_not_make_another_table(total):
    options = [{"target": "outcome"}, {"drop": "sex"}, {"drop": "age"}, {"missing": "18"}]
    assert [total(table(), NOISE(20), **given)["releases"] for given in options] == [1, 2, 3, 4]


def test_a_release_for_other_people_counts_for_each_row(total):
    frame = table().assign(visit=np.arange(300) // 2, patient=np.arange(300) // 4)
    total(frame, group="visit", drop="patient")
    assert total(frame, group="patient", drop="visit")["epsilon"] == pytest.approx(4 + 1)


@pytest.mark.parametrize("as_file", [True, False])
def test_stored_entries_still_count(total, record, tmp_path, as_file):
    # ε = 1 from a file, 2 from its DataFrame, 4 from that without a column, and 8 from another file.
    shutil.copyfile(STORED, record)
    table().to_csv(source := tmp_path / "t.csv", index=False, lineterminator="\n")
    found = total(source if as_file else table(), NOISE(16), drop="age")
    assert found["epsilon"] == (1 + 2 + 4 + 16 if as_file else 1 + 2 + 4 + 8 + 16)
    assert entries(record)[:4] == entries(STORED)


def test_a_link_is_followed_and_the_mode_is_kept(total, record, tmp_path):
    total(table())
    record.chmod(0o600)
    (link := tmp_path / "link.json").symlink_to(record)
    assert total(table(), record=link)["releases"] == 2
    assert (link.is_symlink(), len(entries(record)), stat.S_IMODE(record.stat().st_mode)) == (True, 2, 0o600)
    (tmp_path / "hard.json").hardlink_to(record)
    with pytest.raises(pettk.InputError, match="hard link"):
        total(table())


def test_every_file_keeps_its_link_and_its_mode(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "out.csv").symlink_to(real)
    pettk.protect(table(), pet="anonymize:mondrian", out=link, overwrite=True)
    assert (link.is_symlink(), real.read_text()[:4], stat.S_IMODE(real.stat().st_mode)) == (True, "age,", 0o640)
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(pettk.InputError, match="not a file"):
        write_text(pipe, "text")


WRITER = """
import json, pathlib, sys
from pettk.results.ledger import append_entry
entry = json.loads(pathlib.Path(sys.argv[2]).read_text())["entries"][0]
print(flush=True), input()
for _ in range(20):
    append_entry(pathlib.Path(sys.argv[1]), dict(entry))
"""


def test_two_users_at_once_lose_no_entry(record, tmp_path):
    (link := tmp_path / "link.json").symlink_to(record)
    writers = []
    for name in (record, link):
        (folder := tmp_path / name.stem).mkdir()
        words, environment = [sys.executable, "-c", WRITER, name, STORED], {**os.environ, "TMPDIR": str(folder)}
        writers.append(subprocess.Popen(words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        writers[-1].stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert len(entries(record)) == 40


@pytest.mark.parametrize("key", ["guarantee", "most_rows_per_person", "cells_sha256", "columns_left_out"])
def test_an_entry_that_lacks_a_field_stops_the_release(total, record, tmp_path, key):
    stored = json.loads(STORED.read_text())
    del stored["entries"][0][key]
    record.write_text(json.dumps(stored))
    with pytest.raises(pettk.InputError, match=f"entry 1 of .* lacks '{key}'"):
        total(table(), out=tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["record.json"]


@pytest.mark.parametrize("text", ["[1]", "", '{"format": 1, "entries": [3]}'])
def test_another_file_is_no_record(total, record, text):
    record.write_text(text)
    with pytest.raises(pettk.InputError, match=r"not a record|damaged"):
        total(table())
    assert record.read_text() == text


@dataclass(frozen=True, kw_only=True)
class Spoiler(PET):
    """While it runs, the record is damaged."""

    name = "spoiler"
    tasks = ANY_TASK
    publishes = True
    record: str

    def guarantee(self, train, model=None):
        return Guarantee()

    def release(self, train, rng):
        Path(self.record).write_text("{")
        return Release(train, np.arange(len(train)))


@pytest.mark.parametrize(("out", "model"), [(None, None), ("out.csv", None), ("out.onnx", "logistic")])
def test_there_is_no_release_that_the_record_lacks(total, record, tmp_path, out, model):
    with pytest.raises(pettk.InputError, match="is not a record"):
        total(table(), Spoiler(record=str(record)), target="outcome", model=model, out=out and tmp_path / out)
    assert not [path for path in tmp_path.iterdir() if "out" in path.name]


def test_a_model_is_not_fitted_unless_it_is_recorded(record):
    fresh = PrivateClassifier(
        Spoiler(record=str(record)), "logistic", table_options={"target": "outcome"}, record=str(record)
    )
    with pytest.raises(pettk.InputError, match="is not a record"):
        fresh.fit(table())
    assert not hasattr(fresh, "guarantee_")


def test_each_fit_is_recorded_and_the_saved_model_does_not_name_the_record(record, tmp_path):
    model = pettk.private_model(table(), **CLASSES, pet="dp:logistic epsilon=3", record=record)
    assert (model.fit(table()).total_["epsilon"], len(entries(record))) == (pytest.approx(6), 2)
    model.save(saved := tmp_path / "model.pickle")
    assert (b"record.json" in saved.read_bytes(), model.record) == (False, str(record))
