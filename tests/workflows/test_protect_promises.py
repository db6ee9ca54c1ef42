"""What `protect` says of a file is true of that file."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import ANY_TASK, PET, Release


def table(rows=300, seed=7):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 85, rows)
    outcome = np.where(rng.random(rows) < age / 120, "yes", "no")
    return pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "outcome": outcome})


@pytest.mark.parametrize(
    ("pet", "unchanged"),
    [
        ("input:laplace epsilon=100000", "'outcome'"),
        ("input:laplace epsilon=5", None),
        ("anonymize:mondrian", "'remark', 'outcome'"),
        ("synthetic:cart", None),
        ("synthetic:mst epsilon=5", None),
    ],
)
def test_a_one_off_remark_is_not_released(cli, tmp_path, pet, unchanged):
    remarks = np.resize(np.array(["none given", "follow up", "stable"], dtype=object), 300)
    remarks[:2] = "call daughter Mary Exampleton", "lives at 12 Madeup Street"
    table().assign(remark=remarks).to_csv(tmp_path / "t.csv", index=False)
    words = ["--target", "outcome", "--quasi-identifiers", "age,sex", "--out", tmp_path / "out.csv"]
    status, out, _ = cli("protect", "--data", tmp_path / "t.csv", "--pet", pet, *words)
    assert status == 0
    # At a low ε, noise can hide a common category too.
    count = int(re.search(r"(?:Suppressed:|cells-filled) (\d+)", out)[1])
    assert count >= 2 if pet.endswith("=5") else count == 2
    assert not re.search("Exampleton|Madeup", (tmp_path / "out.csv").read_text())
    said = re.search("Released unchanged: .*?(('remark', )?'outcome')", out)
    assert (said and said[1]) == unchanged


def test_rarity_counts_people():
    frame = table().assign(person=np.arange(300) // 10, job=["astronaut"] * 20 + ["nurse", "clerk"] * 140)
    made = pettk.protect(frame, group="person", quasi_identifiers="age", pet="anonymize:mondrian").to_frame()
    assert set(made.job.dropna()) == {"nurse", "clerk"}


def test_exports_draw_from_a_cryptographic_generator():
    class Spy(PET):
        name, publishes, tasks = "spy", True, ANY_TASK

        def release(self, train, rng):
            used.append(type(rng.bit_generator).__name__)
            return Release(train, np.arange(len(train)))

    used = []
    pettk.protect(table(), pet=Spy())
    assert used == ["ChaCha"]


def test_a_setting_that_protects_nothing_is_named_with_what_it_copies():
    frame = table().assign(weight=np.random.default_rng(0).normal(80, 9, 300).round(1))
    warnings = " ".join(pettk.protect(frame, target="outcome", pet="input:laplace epsilon=1000000").warnings)
    assert "ε=1e+06 is so large" in warnings
    assert "a copy of one real person's row" in warnings
    assert pettk.protect(frame, target="outcome", pet="anonymize:mondrian k=10").checks.copied_rows == 0


def test_an_escaped_cell_is_mentioned(cli, tmp_path):
    table().assign(sign=["=a", "b"] * 150).to_csv(tmp_path / "t.csv", index=False)
    words = ["--quasi-identifiers", "age", "--pet", "anonymize:mondrian", "--out", tmp_path / "o.csv"]
    assert "Escaped: 150 cells" in cli("protect", "--data", tmp_path / "t.csv", *words)[1]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no device that is always full")
def test_a_full_disk_on_standard_output_gives_one_line():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "pettk", "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "pettk: error: cannot write the output: No space left on device\n")
