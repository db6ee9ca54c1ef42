"""The figures of docs/real-rows.md and docs/reidentification.md. Name the parts to run, or none for all."""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_file

import pettk

TEN = ["AGEP", "SEX", "MSP", "RAC1P", "HOUSING_TYPE", "OWN_RENT", "EDU", "PINCP_DECILE", "DVET", "DEYE"]
KNOWN = {
    "adult.csv.gz": [
        "age,sex,race,marital-status",
        "age,sex,race,education,occupation",
        "age,sex,race,marital-status,education,workclass,native-country",
    ],
    "acs_ma2019.csv.gz": ["PUMA,AGEP,SEX,RAC1P", "AGEP,SEX,MSP,RAC1P,EDU", "PUMA,AGEP,SEX,MSP,EDU,OWN_RENT,INDP_CAT"],
}
METHODS = ["pseudonymize", "safe-harbor", "suppress", "microaggregate", "pram", "swap"]


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def written(rows, pet, **options):
    with tempfile.TemporaryDirectory() as folder:
        pettk.protect(rows, pet=pet, out=Path(folder) / "out.csv", **options)
        return read(Path(folder) / "out.csv")


def population():
    """Each table stands for a population, and ten 10% samples are drawn from it."""
    for name, sets in KNOWN.items():
        everyone = read(data_file(name))
        for known in (text.split(",") for text in sets):
            sizes, found = everyone.groupby(known)[known[0]].transform("size"), []
            for seed in range(10):
                sample = everyone[known].sample(frac=0.1, random_state=seed)
                truth = (1 / sizes[sample.index])[~sample.duplicated(keep=False)].sum()
                given = {"quasi_identifiers": known, "weight": "weight", "no_group": True}
                seen = pettk.inspect(sample.assign(weight=10), **given).reidentification
                found.append((truth, seen.expected, seen.expected / truth, seen.unique_rows * np.log(10) / 9))
            truth, expected, ratios, usual = np.transpose(found)
            print(
                f"{name} {known}: truth {truth.mean():.0f}, expected {expected.mean():.0f}, ratio "
                f"{ratios.min():.2f} to {ratios.max():.2f}, from weights alone {usual.mean():.0f}"
            )


def acs():
    """What the ten demographic columns keep, in the written files. A pair counts only where both cells are exact."""
    real = read(data_file("acs_ma2019.csv.gz"))[TEN]
    pets = ["anonymize:suppress k=6", "anonymize:mondrian k=6", "synthetic:cart"]
    for pet, cell in zip(pets, pettk.evaluate(real, pets=pets, jobs=1).cells[1:], strict=True):
        made = written(real, pet)
        exact = pd.DataFrame({name: made[name].isin(real[name]) for name in TEN})
        kept = [
            pd.concat([rows.value_counts(list(pair), normalize=True) for rows in (real, made)], axis=1).fillna(0)
            for pair in itertools.combinations(TEN, 2)
        ]
        print(
            f"{pet}: exact cells {exact.mean(axis=None):.3f} ({(~exact).to_numpy().sum()} not), whole rows "
            f"{exact.all(axis=1).mean():.3f}, pairs {np.mean([one.min(axis=1).sum() for one in kept]):.3f}, smallest "
            f"group {made.value_counts().min()}, every-column {cell.utility['every-column'].value:.2f}, risk "
            f"{cell.risk.value:.2f}; not exact: {(~exact).mean().round(2).to_dict()}"
        )


def side_by_side():
    rows = pd.read_csv(data_file("adult.csv.gz")).drop(columns=["fnlwgt", "education-num"]).sample(4000, random_state=0)
    pets = ["pseudonymize", "safe-harbor", "pram", "swap", "microaggregate k=10", "suppress k=10", "mondrian k=10"]
    results = pettk.evaluate(
        rows,
        pets=[*(f"anonymize:{pet}" for pet in pets), "synthetic:cart"],
        quasi_identifiers="age,sex,race,marital-status,education",
        sensitive="income",
        attacker="quasi-identifiers",
        jobs=1,
    )
    for cell in results.cells:
        figures = {"every-column": cell.utility["every-column"], "risk": cell.risk, **cell.linkage}
        print(cell.pet_label, {name: round(figure.value, 2) for name, figure in figures.items()})
    print(results.recommendation.reason)
    return results


def speed():
    """From a DataFrame of 100,000 rows to the checked file: Adult's rows, drawn again, with a key and a date."""
    rng = np.random.default_rng(0)
    rows = pd.read_csv(data_file("adult.csv.gz")).sample(100_000, replace=True, random_state=0)
    rows["age"] += rng.integers(-2, 3, len(rows))
    rows["patient_id"] = rng.permutation(len(rows))
    rows["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, len(rows)), "D")
    known = "age,sex,race,marital-status,education,occupation,workclass,native-country,hours-per-week,seen"
    for method in METHODS:
        start = time.process_time()
        written(rows, f"anonymize:{method}", quasi_identifiers=known)
        print(f"{method}: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["population", "acs", "side_by_side", "speed"]:
        globals()[part]()
