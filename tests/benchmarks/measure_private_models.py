"""The figures in docs/private-models.md. Jester's ratings, Adult and German credit are read from PETTK_DATA."""

import numpy as np
import pandas as pd
from harness import data_file
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score

import pettk
from pettk.api import Budget, Encoder, TargetScale
from pettk.components.specs import resolve_one
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk_kernels.gaussian import exact_sigma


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
    return lambda table: target.restore(rows_of(table) @ weights)


def adapted(spec):
    def fit(train, epsilon, rng):
        pet = resolve_one("pets", f"{spec} epsilon={epsilon}")
        return pet.adapt(resolve_one("models", pet.default_model)).fit(train, rng)

    return fit


def plain(name):
    return lambda train, _, rng: resolve_one("models", name).fit(train, rng)


def regressions():
    sources = {
        "diabetes": (load_diabetes(as_frame=True, scaled=False).frame, "target"),
        "German credit": (data_file("german_credit.csv"), "duration"),
        "Adult": (pd.read_csv(data_file("adult.csv.gz"), nrows=20_000), "hours-per-week"),
    }
    private = {"dp:linear": adapted("dp:linear"), "AdaSSP": adassp, "dp:sgd": adapted("dp:sgd")}
    runs = {f"{name} ε={epsilon}": (fit, epsilon) for name, fit in private.items() for epsilon in (1, 10)}
    runs |= {name: (plain(name), None) for name in ("linear", "mlp")}
    for name, (source, target) in sources.items():
        table = load_table(source, TableOptions(target=target, task="regression")).table
        scores = {run: [] for run in runs}
        for rng in np.random.default_rng(0).spawn(8):
            train, test = map(table.take, np.array_split(rng.permutation(len(table)), 2))
            for run, (fit, epsilon) in runs.items():
                scores[run].append(r2_score(test.truth, fit(train.narrowed(), epsilon, rng)(test)))
        print(
            name,
            *(f"{run}: {np.mean(r2):.2f} ± {np.std(r2, ddof=1) / 8**0.5:.2f}" for run, r2 in scores.items()),
            sep="\n  ",
        )


def classifications():
    for name in ("logistic", "naive-bayes", "forest"):
        pets = [f"dp:{name} epsilon=1,10,100"]
        for cell in pettk.evaluate("jester classes=20", pets=pets, attacks=[], metrics=["accuracy"], jobs=1).cells:
            accuracy = cell.utility["accuracy"]
            print(f"Jester, {cell.label}: {accuracy.value:.3f} ({accuracy.low:.3f} to {accuracy.high:.3f})")


if __name__ == "__main__":
    regressions()
    classifications()
