"""The default panel's CPU time against that of an earlier release, whose source is taken from this clone's history."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import Comparison, data_file

EARLIER = "f4677c2"


def compare():
    adult = pd.read_csv(data_file("adult.csv.gz")).sample(frac=1, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", EARLIER], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        old = Path(folder, "site")
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", old, folder], check=True)
        # A first run compiles the inner loops, and keeps them on disk.
        adult[:300].to_csv(table := Path(folder, "table.csv"), index=False)
        now = {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
        then = now | {"PYTHONPATH": str(old)}
        first, _ = _cpu_seconds(table, **now), _cpu_seconds(table, **then)
        for rows in map(int, os.environ.get("PETTK_BENCH_ROWS", "7000,20000").split(",")):
            adult[:rows].to_csv(table, index=False)
            yield Comparison(
                job=f"the default panel, {rows:,} rows of Adult",
                against=EARLIER,
                theirs=_cpu_seconds(table, **then),
                ours=_cpu_seconds(table, **now),
                target=2,
                note=f"the first run after an install, on 300 rows: {first:.0f} s",
            )


def _cpu_seconds(table, **environment):
    words = ["evaluate", "--data", table, "--target", "income", "--jobs", "1", "--no-cache", "--format", "json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    # -P keeps the working directory's source off the path.
    subprocess.run(
        [sys.executable, "-P", "-m", "pettk", *words], env=os.environ | environment, capture_output=True, check=True
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
