"""The default panel's CPU time against the first release's, whose source is taken from this clone's history.

The first release also needs charset-normalizer and DuckDB. At 20,000 rows the two sides take about 20 minutes.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import Comparison, data_file

FIRST = "4eb3b45"


def compare():
    adult = pd.read_csv(data_file("adult.csv.gz")).sample(frac=1, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", FIRST], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        old = Path(folder, "site")
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", old, folder], check=True)
        # A first run compiles pettk's inner loops, and keeps them on disk.
        adult[:30].to_csv(table := Path(folder, "table.csv"), index=False)
        compiled = {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
        first = _cpu_seconds(table, **compiled)
        for rows in map(int, os.environ.get("PETTK_BENCH_ROWS", "30,2000,20000").split(",")):
            adult[:rows].to_csv(table, index=False)
            theirs, ours = _cpu_seconds(table, PYTHONPATH=str(old)), _cpu_seconds(table, **compiled)
            yield Comparison(
                job=f"the default panel, {rows:,} rows of Adult",
                against=FIRST,
                ours=ours,
                theirs=theirs,
                target=3,
                note=f"the first run after an install: {first:.0f} s" * (rows == 30),
            )


def _cpu_seconds(table, **environment):
    words = ["evaluate", "--data", table, "--target", "income", "--jobs", "1", "--no-cache", "--format", "json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    # -P keeps the working directory's source off the path.
    subprocess.run(
        [sys.executable, "-P", "-m", "pettk", *words], env=os.environ | environment, capture_output=True, check=True
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
