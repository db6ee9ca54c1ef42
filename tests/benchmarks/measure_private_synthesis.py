"""The figures in docs/private-synthesis.md.

    python tests/benchmarks/measure_private_synthesis.py adult --rounds 4
    python tests/benchmarks/measure_private_synthesis.py shapes --rounds 10
    python tests/benchmarks/measure_private_synthesis.py sizes

Adult comes from PETTK_DATA. The other tables are made up here.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import data_file
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from pettk.api import Column, Table, fit_estimator, read_table
from pettk.base.seeds import generator
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_recipe
from pettk.protocol.judging import judge
from pettk.protocol.rounds import make_rounds

PETS = ("synthetic:mst", "synthetic:aim")


def timed_release(spec, train, number):
    pet, start = resolve_one("pets", spec), time.process_time()
    (made,) = default_recipe(pet, train).make([(train, generator("private synthesis", spec, number))])
    return made.table, time.process_time() - start


def adult_rounds(count):
    """20,000 rows of Adult without `fnlwgt`, and its splits into halves."""
    table = read_table(pd.read_csv(data_file("adult.csv.gz")).drop(columns="fnlwgt"), target="income")
    table = table.take(np.random.default_rng(0).permutation(len(table))[:20_000])
    return table, make_rounds(table, repeats=count, train_fraction=0.5, seed=0)


def worth(table, rounds, number, release):
    """`three-way`, `every-column`, and the AUC for the target of boosted trees that learn from the release."""
    figures = [
        judge(resolve_one("metrics", name), table, rounds, number, release, generator(name, number)).values[0]
        for name in ("three-way", "every-column")
    ]
    test = table.take(~rounds.members[number])
    trees = HistGradientBoostingClassifier(max_iter=40, max_depth=4, early_stopping=False)
    return [*figures, roc_auc_score(test.labels, fit_estimator(trees, release.recoded(table.columns))(test)[:, 1])]


def adult(count, epsilons=(1, 3, 10)):
    table, rounds = adult_rounds(count)
    # A full schema: the domains of all 48,842 rows.
    declared = replace(
        table, columns=tuple(replace(one, declared=True) for one in table.columns), classes_declared=True
    )
    specs = [f"{pet} epsilon={epsilon}" for epsilon in epsilons for pet in PETS]
    print("| PET | schema | three-way | every-column | AUC | CPU seconds |")
    for spec, given in (("none", table), *((spec, given) for spec in specs for given in (table, declared))):
        found = []
        for number, members in enumerate(rounds.members):
            release, seconds = timed_release(spec, given.take(members).narrowed(), number)
            found.append([*worth(table, rounds, number, release), seconds])
        means, errors = np.mean(found, axis=0), np.std(found, axis=0, ddof=1) / len(found) ** 0.5
        cells = [f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means[:3], errors[:3], strict=True)]
        print(f"| {spec} | {'full' if given.declared else 'none'} | {' | '.join(cells)} | {means[3]:.1f} |", flush=True)


def patients(rows, **columns):
    """`x` and any other columns, beside an age, a sex and an outcome."""
    rng = np.random.default_rng(1)
    usual = {"age": rng.integers(18, 85, rows), "sex": rng.choice(["f", "m"], rows), "outcome": rng.random(rows) < 0.4}
    return read_table(pd.DataFrame(usual | columns), target="outcome")


def shapes(count):
    rng = np.random.default_rng(0)
    claims = patients(400, x=np.where(rng.random(400) < 0.7, 0, rng.lognormal(6, 1.5, 400)).round(2))
    ends = patients(400, x=np.where(rng.random(400) < 0.3, 2_932_896, 18_262 + rng.integers(1500, size=400)))
    ends = replace(ends, columns=(*ends.columns[:-1], replace(ends.columns[-1], date_format="%Y-%m-%d")))
    infants = rng.uniform(0.08, 1.9, 5000).round(2)
    ages = patients(5000, x=np.where(rng.random(5000) < 0.02, infants, rng.integers(2, 83, 5000)))
    age, glucose = rng.integers(18, 85, 5000), rng.lognormal(4.6, 0.35, 5000).round(2)
    rare = patients(5000, age=age, x=glucose, outcome=rng.random(5000) < 1 / (1 + np.exp(8 - 0.08 * age)))

    def x(table):
        return table.values[:, table.index("x")]

    def odds_ratio(table):
        return np.exp(LogisticRegression(C=1e6).fit(table.values[:, :1] / 10, table.labels).coef_[0, 0])

    figures = {
        "share of zeros": (claims, lambda table: np.mean(x(table) == 0)),
        "mean claim": (claims, lambda table: np.nanmean(x(table))),
        "share that end in 9999": (ends, lambda table: np.mean(x(table) == 2_932_896)),
        "share that end by 2030": (ends, lambda table: np.mean(x(table) < 21_915)),
        "share of fractional ages": (ages, lambda table: np.mean(x(table) % 1 > 0)),
        "odds ratio a decade": (rare, odds_ratio),
    }
    specs, made = [f"{pet} epsilon={epsilon}" for epsilon in (1, 10) for pet in PETS], {}
    print(f"| figure | real | {' | '.join(specs)} |")
    for name, (table, figure) in figures.items():
        cells = []
        for spec in specs:
            if (table, spec) not in made:
                made[table, spec] = [timed_release(spec, table, number)[0] for number in range(count)]
            spread = np.quantile([figure(release) for release in made[table, spec]], [0.5, 0, 1])
            cells.append("{:.2f} ({:.2f} to {:.2f})".format(*spread))
        print(f"| {name} | {figure(table):.2f} | {' | '.join(cells)} |", flush=True)


def sizes(_):
    print("| rows x columns | classes | CPU seconds of MST | of AIM |")
    for rows, width, classes, decimals in ((300, 30, 2, 3), (100_000, 10, 2, 3), (5000, 600, 100, 0)):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, width)) + rng.normal(size=(rows, width))
        table = Table(
            columns=tuple(Column(name=f"c{j}", kind="numeric", decimals=decimals) for j in range(width)),
            values=values.round(decimals) if decimals else (values > 1).astype(float),
            labels=rng.integers(classes, size=rows),
            classes=tuple(map(str, range(classes))),
            target="class",
        ).narrowed()
        seconds = (f"{timed_release(f'{pet} epsilon=10', table, 0)[1]:.1f}" for pet in PETS)
        print(f"| {rows} x {width} | {classes} | {' | '.join(seconds)} |", flush=True)


if __name__ == "__main__":
    parts = {"adult": adult, "shapes": shapes, "sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments.rounds)
