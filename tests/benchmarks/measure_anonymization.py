"""The figures of docs/anonymization.md: loss and risk on Pima, and how near the beam comes to the least loss."""

from dataclasses import replace

import numpy as np
from harness import data_file

import pettk
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk_plugins.anonymization import Generalize, lattice

TABLES = {"german_credit.csv": "class", "employee.csv": "LeaveOrNot", "adult.csv.gz": "income"}


def pima():
    pets = ["anonymize:mondrian k=5,25", "anonymize:generalize k=5"]
    for named in (None, "Age,Pregnancies,BMI"):
        results = pettk.evaluate(
            data_file("pima.csv"),
            target="Outcome",
            quasi_identifiers=named,
            pets=pets,
            models=["majority"],
            metrics=["accuracy"],
            share="table",
            jobs=1,
        )
        for cell in results.cells[1:]:
            lost, suppressed = (cell.details[name] for name in ("information-lost", "rows-suppressed"))
            risk = f"{cell.risk.value:.2f} ({cell.risk.low:.2f} to {cell.risk.high:.2f})"
            print(f"{named or 'all'}: {cell.pet_label}: lost {lost:.3f}, suppressed {suppressed:.0f}, risk {risk}")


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
