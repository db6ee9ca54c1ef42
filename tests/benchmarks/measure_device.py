"""What `--device cuda` trains, on the GPU and on one core of the same machine: seconds by the clock, and the AUC.

PETTK_DATA=FOLDER python tests/benchmarks/measure_device.py
"""

import pandas as pd
from harness import data_file

import pettk

JOBS = [
    ("none", "mlp", 20_000),
    ("dp:sgd epsilon=10", "mlp", 20_000),
    ("dp:sgd epsilon=10", "mlp:wide epochs=10", 20_000),
    ("none", "mlp:wide epochs=10", 20_000),
    ("synthetic:actgan", "logistic", 20_000),
    ("synthetic:dgan", "logistic", 2000),
    ("synthetic:ctgan epochs=10", "logistic", 2000),
    ("synthetic:tvae epochs=10", "logistic", 2000),
]


def run(frame, pet, model, device, repeats):
    options = {"attacks": [], "metrics": ["auc"], "jobs": 1, "cache": False}
    cell = pettk.evaluate(frame, target="income", pets=pet, models=model, device=device, repeats=repeats, **options)
    last = cell.cells[-1]
    return f"{last.seconds['release' if last.publishes else 'fit']:.2f} s, AUC {last.utility['auc'].value:.3f}"


if __name__ == "__main__":
    adult = pd.read_csv(data_file("adult.csv.gz")).sample(frac=1, random_state=0)
    for pet, model, rows in JOBS:
        run(adult[:100], pet, model, "cuda", 2)  # Loads the libraries and starts the GPU.
        found = (f"{device}: {run(adult[:rows], pet, model, device, 4)}" for device in ("cpu", "cuda"))
        print(f"{pet} with {model}, {rows:,} rows, 4 rounds", *found, sep=" | ", flush=True)
