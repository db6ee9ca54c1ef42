"""The default panel as a user runs it, on rows drawn from Adult: the forecast, the time and the peak memory.

    PETTK_DATA=FOLDER python tests/benchmarks/measure_panel.py ROWS [--dask] [options of pettk evaluate]

`--dask` starts a scheduler and two workers on this machine. The memory is the sum over all processes, with shared pages
counted once. Beyond Adult's 48,842 rows, rows are drawn again with their numbers jittered.
"""

import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import data_file

import pettk


def adult(rows):
    whole = pd.read_csv(data_file("adult.csv.gz")).sample(frac=1, random_state=0)
    more, rng = whole.sample(max(rows - len(whole), 0), replace=True, random_state=0), np.random.default_rng(0)
    for name, reach in {"age": 2, "hours-per-week": 1, "fnlwgt": 5000}.items():
        more[name] += rng.integers(-reach, reach + 1, len(more))
    return pd.concat([whole, more])[:rows]


def cluster(stack):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    address = f"tcp://127.0.0.1:{port}"
    for words in (
        ["scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        ["worker", address, "--host", "127.0.0.1", "--nworkers", "2", "--nthreads", "1", "--no-dashboard"],
    ):
        stack.callback(subprocess.Popen([sys.executable, "-m", "dask", *words], stderr=subprocess.DEVNULL).terminate)
    time.sleep(15)
    return ["--scheduler", address]


def memory():
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += child.memory_full_info().pss
    return total


if __name__ == "__main__":
    rows, *options = sys.argv[1:]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        adult(int(rows)).to_csv(folder / "table.csv", index=False)
        options = [word for given in options for word in (cluster(stack) if given == "--dask" else [given])]
        command = [sys.executable, "-m", "pettk", "evaluate", "--data", folder / "table.csv", "--target", "income"]
        command += ["--no-cache", *options]
        forecast = subprocess.run([*command, "--dry-run"], capture_output=True, text=True, check=True).stdout
        print(*(line for line in forecast.splitlines() if "should take" in line))
        start, peak, run = time.monotonic(), 0, subprocess.Popen([*command, "--out", folder / "out"])
        while run.poll() is None:
            peak = max(peak, memory())
            time.sleep(1)
        seconds, results = time.monotonic() - start, pettk.Results.load(folder / "out" / "results.json")
        print(f"{seconds:.0f} s and {peak / 1e9:.1f} GB; {len(results.cells)} cells finished", end=" ")
        print(f"and {len(results.run.unfinished)} did not; report: {(folder / 'out' / 'report.html').exists()}")
        for sample, cells in groupby(
            sorted(results.cells, key=lambda cell: cell.sample or 0), lambda cell: cell.sample
        ):
            attacked = Counter(cell.pet.partition(":")[0] for cell in cells if cell.risk)
            print(f"cells with a risk on {sample or 'all'} rows: {dict(attacked)}")
