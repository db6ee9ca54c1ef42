"""Reading at size, and each limit, under a cap on memory and time: `python tests/benchmarks/measure_reading.py [WORD]`.

Each case is one `pettk inspect` in a process of its own. WORD picks the cases whose name holds it. Linux only.
"""

import gzip
import os
import random
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

MEMORY_CAP = 4 * 2**30
CPU_CAP = 300


def write_rows(path, rows, columns, cell):
    """Each row is a random window on one pool of cells, which is quick to write and no easier to read."""
    rng = random.Random(0)
    pool = [cell(rng) for _ in range(200_000 + columns)]
    with path.open("w") as file:
        file.write(",".join([*(f"x{j}" for j in range(columns)), "y"]) + "\n")
        for _ in range(rows):
            start = rng.randrange(200_000)
            file.write(",".join(pool[start : start + columns]) + f",{rng.randrange(2)}\n")


def binary(rng):
    return "01"[rng.random() < 0.1]


def real(rng):
    return f"{rng.gauss(0, 1):.5f}"


def bomb(path, row):
    """5 GB of rows in a few MB."""
    member = gzip.compress(row * (2**26 // len(row)))
    path.write_bytes(gzip.compress(b"x,y\n") + member * 80)


def one_line(path):
    path.write_bytes(gzip.compress(b"a" * 2**26) * 32)


def categories(path):
    path.write_text("x,y\n" + "".join(f"c{i % 20_000},{i % 2}\n" for i in range(200_000)))


CASES = {
    "start-up: 100 x 20": ("t.csv", partial(write_rows, rows=100, columns=20, cell=real)),
    "scaling: 50,000 x 20 reals": ("t.csv", partial(write_rows, rows=50_000, columns=20, cell=real)),
    "scaling: 500,000 x 20 reals": ("t.csv", partial(write_rows, rows=500_000, columns=20, cell=real)),
    "binary: 20,000 x 599": ("t.csv", partial(write_rows, rows=20_000, columns=599, cell=binary)),
    "binary: 200,000 x 599": ("t.csv", partial(write_rows, rows=200_000, columns=599, cell=binary)),
    "wide reals: 10,000 x 1000": ("t.csv", partial(write_rows, rows=10_000, columns=1000, cell=real)),
    "wide reals: 100,000 x 1000": ("t.csv", partial(write_rows, rows=100_000, columns=1000, cell=real)),
    "limit: 5 GB, gzipped": ("t.csv.gz", partial(bomb, row=b"a" * 999 + b",0\n")),
    "limit: a billion rows, gzipped": ("t.csv.gz", partial(bomb, row=b"1,0\n")),
    "limit: 10,000,100 rows": ("t.csv", lambda path: path.write_text("x,y\n" + "1,a\n2,b\n" * 5_000_050)),
    "limit: one line of 2 GB, gzipped": ("t.csv.gz", one_line),
    "limit: 100,000 columns": ("t.csv", partial(write_rows, rows=300, columns=100_000, cell=binary)),
    "limit: 20,000 categories": ("t.csv", categories),
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))


def measure(path):
    command = [sys.executable, "-m", "pettk", "inspect", path, "--target", "y", "--format", "json"]
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=cap, env=os.environ | threads
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        outcome = errors.readlines()[-1:] if child.returncode else ["read"]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, child.returncode, "".join(outcome).strip()


if __name__ == "__main__":
    for name, (file_name, write) in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, file_name))
                seconds, megabytes, status, outcome = measure(path)
                size = path.stat().st_size / 2**20
            print(f"{name:34}{size:6.0f} MB file{seconds:7.1f} CPU s{megabytes:6.0f} MB  exit {status}: {outcome}")
