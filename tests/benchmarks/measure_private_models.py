"""The figures in docs/private-models.md. Jester's ratings, Adult and German credit are read from PETTK_DATA."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from harness import data_file
from sklearn.datasets import load_diabetes

import pettk
from pettk.api import Budget, Encoder, TargetScale
from pettk_kernels.gaussian import exact_sigma
from pettk_plugins.private_models.linear import PrivateLinear


def adassp(train, epsilon, rng):
    """Wang 2018, on rows scaled by their bounds, with the same neighbours and the same exact composition."""
    encoder, target = Encoder.from_domain(train.features.columns), TargetScale.from_domain(train)

    def rows_of(table):
        return np.column_stack([encoder.transform(table), np.ones(len(table))]) / np.sqrt(len(encoder.columns) + 1)

    rows, sigma = rows_of(train), np.sqrt(3) * exact_sigma(Budget(epsilon, 1e-5))
    gram, width = rows.T @ rows, rows.shape[1]
    least = max(np.linalg.eigvalsh(gram)[0] + sigma * (rng.normal() - np.sqrt(np.log(6 / 1e-5))), 0)
    penalty = max(sigma * np.sqrt(width * np.log(2 * width**2 / 0.05)) - least, 0)
    upper = np.triu(rng.normal(size=gram.shape))
    gram += sigma * (upper + np.triu(upper, 1).T) + penalty * np.eye(width)
    weights = np.linalg.solve(gram, rows.T @ target.transform(train) + 2 * sigma * rng.normal(size=width))
    return lambda table: target.restore(rows_of(table) @ weights[:, None])


@dataclass(frozen=True, kw_only=True)
class AdaSSP(PrivateLinear):
    """As a PET, so that its domains are found as those of dp:linear are."""

    name = "adassp"

    def learn(self, table, rng):
        return adassp(table, self.epsilon, rng)


def show(table, results, metric):
    for cell in results.cells:
        found = cell.utility.get(metric)
        figure = f"{found.value:.3f} ({found.low:.3f} to {found.high:.3f})" if found else cell.reason
        print(f"{table}, {cell.label}: {figure}")


def regressions():
    sources = {
        "diabetes": (load_diabetes(as_frame=True, scaled=False).frame, "target"),
        "German credit": (data_file("german_credit.csv"), "duration"),
        "Adult": (pd.read_csv(data_file("adult.csv.gz"), nrows=20_000), "hours-per-week"),
    }
    pets = {"linear": ["dp:linear epsilon=1,10", AdaSSP(epsilon=1), AdaSSP(epsilon=10)], "mlp": ["dp:sgd epsilon=1,10"]}
    for name, (source, target) in sources.items():
        options = {"target": target, "task": "regression", "attacks": [], "metrics": ["r2"], "jobs": 1}
        for model in pets:
            show(name, pettk.evaluate(source, pets=pets[model], models=model, **options), "r2")


def classifications():
    for name in ("logistic", "naive-bayes", "forest"):
        pets = [f"dp:{name} epsilon=1,10,100"]
        pets += ["input:laplace epsilon=1,10,100 labels=keep clip=false,true"] * (name == "logistic")
        results = pettk.evaluate("jester classes=20", pets=pets, models=name, attacks=[], metrics=["accuracy"], jobs=1)
        show("Jester", results, "accuracy")


if __name__ == "__main__":
    regressions()
    classifications()
