"""The forest against scikit-learn's: fitting on half of a table and predicting all of it, with LiRA on both."""

import time

import numpy as np
import pandas as pd
from harness import Comparison, data_file
from sklearn.ensemble import RandomForestClassifier

import pettk
from pettk.api import fit_estimator, read_table
from pettk_plugins.classifiers import Forest


def cpu_seconds(fit, table, repeats):
    train, start = table.take(np.arange(len(table)) % 2 == 0).narrowed(), time.process_time()
    for seed in range(repeats):
        fit(train, seed)(table)
    return (time.process_time() - start) / repeats


def figures(table):
    """AUC and risk, for ours and then for scikit-learn's."""
    models = ["forest", RandomForestClassifier()]
    results = pettk.evaluate(table, pets=[], models=models, attacks=["lira"], metrics=["auc"], jobs=1, cache=False)
    return [(cell.utility["auc"].value, cell.risk.value) for cell in results.cells]


def compare():
    frame = pd.read_csv(data_file("adult.csv.gz")).drop(columns="fnlwgt").sample(20_000, random_state=0)
    adult = read_table(frame, target="income")
    Forest().fit(adult.take(np.arange(30)), np.random.default_rng(0))(adult)  # Loads the compiled loops.
    for rows, repeats, target in ((30, 5, 10), (2000, 3, 3), (20_000, 1, 2)):
        table = adult.take(np.arange(rows))
        ours = cpu_seconds(lambda train, seed: Forest().fit(train, np.random.default_rng(seed)), table, repeats)
        theirs = cpu_seconds(lambda train, seed: fit_estimator(RandomForestClassifier(), train), table, repeats)
        condition, note = True, ""
        if rows <= 2000:
            (auc, risk), (their_auc, their_risk) = figures(table)
            slack = 0.5 / rows**0.5
            condition = auc > their_auc - slack and risk > their_risk - 2 * slack
            note = f"AUC {auc:.3f} against {their_auc:.3f}; LiRA's risk {risk:.3f} against {their_risk:.3f}"
        yield Comparison(
            job=f"a forest, {rows:,} rows of Adult",
            against="scikit-learn",
            ours=ours,
            theirs=theirs,
            target=target,
            condition=condition,
            note=note,
        )
