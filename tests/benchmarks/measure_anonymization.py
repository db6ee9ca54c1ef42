"""The figures of docs/anonymization.md: accuracy on Pima at k = 5, and how near the beam comes to the least loss."""

from dataclasses import replace

import numpy as np
from harness import data_file

import pettk
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk_plugins.anonymization import Generalize, lattice

RATES = "mlp:funnel learning_rate=0.0001,0.0005,0.001,0.005,0.01,0.05,0.1,0.5"
TABLES = {"german_credit.csv": "class", "employee.csv": "LeaveOrNot", "adult.csv.gz": "income"}


def pima():
    for pet, named in (("anonymize:mondrian k=5", None), ("anonymize:generalize k=5", "Age,Pregnancies,BMI")):
        frame = pettk.evaluate(
            data_file("pima.csv"),
            target="Outcome",
            quasi_identifiers=named,
            pets=[pet],
            models=[RATES],
            attacks=[],
            train_fraction=0.7,
            jobs=1,
        ).to_frame()
        shown = ["accuracy", "details/information-lost", "details/rows-suppressed"]
        print(frame.groupby("pet_label")[shown].mean().round(3).to_string())


def beam():
    """On 2,000 rows or fewer and up to nine columns drawn at random, where the exhaustive search still ends."""
    rng, excess = np.random.default_rng(1), []
    for name, target in TABLES.items():
        table = load_table(data_file(name), TableOptions(target=target)).table
        table = table.take(rng.permutation(len(table))[:2000]).narrowed()
        for k in (2, 5, 10, 20, 5, 10):
            chosen = replace(table, quasi_identifiers=tuple(rng.permutation(table.names)[:9].tolist()))
            lost = []
            for exact_up_to in (0, np.inf):
                lattice.EXACT_LATTICE = exact_up_to
                lost.append(Generalize(k=k).release(chosen, rng).details["information-lost"])
            excess.append(lost[0] - lost[1])
    print(f"excess loss on {len(excess)} lattices: mean {np.mean(excess):.3f}, worst {np.max(excess):.3f}")


if __name__ == "__main__":
    pima()
    beam()
