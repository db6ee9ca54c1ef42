"""The tables of docs/metrics.md: the recipient's metrics on Adult, beside plain scikit-learn, and what they cost."""

import time
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import data_file
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from pettk.api import read_table
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_recipe
from pettk.protocol.judging import judge
from pettk.protocol.rounds import make_rounds

METRICS = ("every-column", "three-way", "detection", "interval-overlap")
SYNTHESIZERS = ("synthetic:cart", "synthetic:mst epsilon=1")
MONDRIAN = "anonymize:mondrian k=5"


def matrix(table):
    return np.column_stack([table.values, table.labels])


def plain_skill(table, train, holdout):
    """The mean AUC above chance of predicting each column by 40 boosted trees of depth 4."""
    rows, real, test, areas = matrix(table), matrix(train), matrix(holdout), []
    rows[:, np.isnan(rows).all(axis=0)] = 0  # A DP release can lose a whole column, which scikit-learn cannot bin.
    for j, numeric in enumerate([*train.numeric, False]):
        middle, mode = np.nanmedian(real[:, j]), pd.Series(real[:, j]).mode()[0]
        truth, test_truth = (side[:, j] > middle if numeric else side[:, j] == mode for side in (rows, test))
        trees = HistGradientBoostingClassifier(max_iter=40, max_depth=4, early_stopping=False)
        scores = trees.fit(np.delete(rows, j, 1), truth).decision_function(np.delete(test, j, 1))
        areas.append(roc_auc_score(test_truth, scores))
    return np.mean(areas) - 0.5


def plain_detection(release, holdout):
    """Two-fold AUC with scikit-learn's default boosting."""
    rows = np.vstack([matrix(release), matrix(holdout)])
    released, first = np.arange(len(rows)) < len(release), np.random.default_rng(0).random(len(rows)) < 0.5
    trees, areas = HistGradientBoostingClassifier(early_stopping=False), []
    for half in (first, ~first):
        areas.append(
            roc_auc_score(released[~half], trees.fit(rows[half], released[half]).decision_function(rows[~half]))
        )
    return np.mean(areas)


def measure(table):
    rounds = make_rounds(table, repeats=1, train_fraction=0.5, seed=0)
    train, holdout = table.take(rounds.members[0]), table.take(~rounds.members[0])
    releases = {"the real training rows": train}
    for spec in (*SYNTHESIZERS, MONDRIAN):
        (made,) = default_recipe(resolve_one("pets", spec), train).make([(train.narrowed(), np.random.default_rng(0))])
        releases[spec] = made.table.recoded(table.columns)
    releases["the same, read as midpoints"] = replace(releases[MONDRIAN], generalized={})
    real = plain_skill(train, train, holdout)
    for name, release in releases.items():
        start = time.process_time()
        judgements = [
            judge(resolve_one("metrics", m), table, rounds, 0, release, np.random.default_rng(0)) for m in METRICS
        ]
        cost, cells = time.process_time() - start, [f"{one.values[0]:.3f}" for one in judgements]
        if name in SYNTHESIZERS:
            cells[0] += f" ({plain_skill(release, train, holdout) / real:.3f})"
            cells[2] += f" ({plain_detection(release, holdout):.3f})"
        print(f"| {len(train):,} | {name} | {' | '.join(cells)} | {cost:.2f} s |", flush=True)


if __name__ == "__main__":
    frame = pd.read_csv(data_file("adult.csv.gz")).drop(columns="fnlwgt").sample(20_000, random_state=0)
    adult = read_table(frame, target="income", classes=sorted(frame.income.unique()))
    print(f"| rows | release | {' | '.join(METRICS)} | CPU time |")
    # Loading the compiled loops is paid once in a process, so it is kept out of the table.
    with redirect_stdout(None):
        measure(adult.take(np.arange(400)))
    for rows in (20_000, 2000):
        measure(adult.take(np.arange(rows)))
