"""The figures on copied rows in docs/attacks.md.

python tests/benchmarks/measure_copies.py private|plain [TABLE ...]
python tests/benchmarks/measure_copies.py seeds|planted|written

Only the attacks that look for copies run, since no other bears on the verdict.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_file

import pettk

MATCHING = ["exact-match", "nearest-record"]
MECHANISMS = "analytic-gaussian exponential gaussian geometric laplace randomized-response snapping staircase"
PRIVATE = [*(f"input:{name}" for name in MECHANISMS.split()), "synthetic:mst", "synthetic:aim"]
TABLES = {
    "pima": ("pima.csv", {"target": "Outcome"}),
    "german": ("german_credit.csv", {"target": "class", "repeats": 2}),
    "employee": ("employee.csv", {"target": "LeaveOrNot"}),
    "pbcseq": ("pbcseq.csv", {"group": "id", "time": "day", "repeats": 2}),
    "acs": ("acs_ma2019.csv.gz", {"repeats": 2}),
    "adult": ("adult.csv.gz", {"target": "income", "repeats": 1}),
    "cdnow": ("cdnow.txt.gz", {"group": "customer_id", "time": "date", "repeats": 1}),
    "jester": ("jester_ratings.csv.gz", {"group": "user", "repeats": 2, "sample": 10_000}),
    "movies": ("movietweetings_ratings.csv.gz", {"group": "user", "repeats": 2, "sample": 10_000}),
    "retail": ("online_retail_baskets.csv.gz", {"group": "customer", "repeats": 2, "sample": 10_000}),
    "jester-wide": ("jester", {"repeats": 1}),
    "retail-wide": ("retail", {"repeats": 1}),
    "berka": ("berka", {"subject": "client", "schema": {"time": "date", "tables": {"district": {"public": True}}}}),
    "chinook": ("chinook.sqlite", {"subject": "Customer"}),
}


def evaluated(data, pets, attacks=MATCHING, **options):
    models = "naive-bayes" if "target" in options or isinstance(data, str) else None
    given = {"models": models, "metrics": "column-shapes", "share": "table", "jobs": 1, "cache": False}
    return pettk.evaluate(data, pets=pets, attacks=attacks, **given | options).cells[1:]


def on_table(name, pets, **more):
    file, options = TABLES[name]
    data = file if name.endswith("-wide") else data_file("pima.csv").parent / file
    for cell in evaluated(data, pets, **options | more):
        found, said = cell.table_exposure, f"{cell.status}: {cell.reason}"
        if found:
            said = f"copies {found.copies_rows}, {found.matched_members:.1f} against {found.matched_by_chance:.1f}"
        print(f"{name:12}{cell.pet_label:40}{said}", flush=True)


def private(*names):
    for name in names or TABLES:
        on_table(name, [f"{pet} epsilon=1,10" for pet in PRIVATE])


def plain(*names):
    for name in names or ("pima", "german", "employee", "acs", "adult", "berka"):
        if name == "berka":
            on_table(name, ["synthetic:cart"], attacks=[*MATCHING, "person-summary"], repeats=2)
        else:
            on_table(name, ["synthetic:cart", "synthetic:actgan"], repeats=2)


def seven_columns(rows, seed, numbers):
    """Seven columns that share a hidden trait: a label, `numbers` numbers, and categories of 3 to 12 values."""
    rng = np.random.default_rng([seed, rows, numbers])
    trait = rng.normal(size=rows)
    mixed = 0.6 * trait + 0.8 * rng.normal(size=(7, rows))
    amounts = {
        "age": (45 + 13 * mixed[0]).clip(18, 90).round(),
        "pay": np.exp(10 + 0.5 * mixed[1]).round(-2),
        "weight": (75 + 12 * mixed[2]).round(1),
    }
    columns = dict(list(amounts.items())[:numbers])
    for j, size in enumerate((12, 8, 6, 5, 4, 3)[numbers:], numbers):
        codes = np.digitize(mixed[j], np.linspace(-1.5, 1.5, size - 1))
        columns[f"answer{j}"] = np.array(list("abcdefghijkl"))[codes]
    return pd.DataFrame(columns | {"ill": np.where(mixed[6] > 0.5, "yes", "no")})


def seeds(trials=100):
    pets = ["synthetic:mst epsilon=10", "input:laplace epsilon=10"]
    for numbers in (1, 3):
        for repeats in (1, 2, 8):
            said = []
            for seed in range(trials):
                table = seven_columns((500, 1000, 2000)[seed % 3], seed, numbers)
                cells = evaluated(table, pets, target="ill", repeats=repeats, seed=seed)
                said.append(
                    [(one.table_exposure.copies_rows, one.table_exposure.copies_p_value < 0.025) for one in cells]
                )
            for pet, (copies, leans) in zip(pets, np.sum(said, axis=0), strict=True):
                print(f"{numbers} numbers, {repeats} rounds, {pet}: copies in {copies}, leans in {leans}", flush=True)


def planted(trials=20):
    adult = pd.read_csv(data_file("adult.csv.gz"))
    numbers = list(adult.select_dtypes("number"))
    spread = adult[numbers].std().to_numpy()
    plants = {
        "20 as they are": (20, lambda values, rng: values),
        "5 as they are": (5, lambda values, rng: values),
        "20 with noise of 0.01 sd": (20, lambda values, rng: values + rng.normal(0, 0.01 * spread, values.shape)),
        "20 with noise of 1% of the value": (20, lambda values, rng: values * rng.normal(1, 0.01, values.shape)),
        "20 with noise of 0.05 sd": (20, lambda values, rng: values + rng.normal(0, 0.05 * spread, values.shape)),
        "20 with -1, 0 or +1": (20, lambda values, rng: values + rng.integers(-1, 2, values.shape)),
        "none planted": (0, lambda values, rng: values),
    }
    for name, (count, jitter) in plants.items():
        outcomes = []
        for seed in range(trials):
            rows = adult.sample(6000, random_state=seed)
            train, holdout, copies = rows[:2000], rows[2000:4000], rows[:count].copy()
            copies[numbers] = jitter(copies[numbers].to_numpy(float), np.random.default_rng(seed))
            found = pettk.audit(train, holdout, pd.concat([rows[4000:], copies]), target="income", attacks=MATCHING)
            listed = np.array(found.copied_rows)
            outcomes.append((found.exposure.copies_rows, (listed < count).sum(), (listed >= count).sum()))
        alarms, right, wrong = np.sum(outcomes, axis=0)
        print(f"{name}: alarm in {alarms} of {trials}; lists {right / trials:.1f} planted, {wrong / trials:.1f} others")


def written():
    """The counts of `protect` and `audit` on a written file, beside those of a plain join."""
    rows = pd.read_csv(data_file("employee.csv")).sample(frac=1, random_state=0)
    train, holdout = rows[:2326], rows[2326:]
    for pet in ("synthetic:mst epsilon=10", "synthetic:cart", "input:laplace epsilon=1000000"):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "out.csv"
            checks = pettk.protect(train, pet=pet, target="LeaveOrNot", out=out, max_risk=1).checks
            found = pettk.audit(train, holdout, out, target="LeaveOrNot", attacks=MATCHING).exposure
            release = pd.read_csv(out)
        own, other = (len(side.merge(release.drop_duplicates())) for side in (train, holdout))
        unique = len(release.merge(train.drop_duplicates(keep=False)))
        print(f"{pet}: copies {found.copies_rows}; protect {checks.copied_rows}, pandas {unique}", end="; ")
        print(f"audit {found.matched_members:.0f} against {found.matched_by_chance:.0f}, pandas {own} against {other}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
