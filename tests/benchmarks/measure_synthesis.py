"""The figures in docs/synthesis.md.

    python tests/benchmarks/measure_synthesis.py synthetic:actgan synthetic:cart --rounds 8

Each release is made from half of a table. A forest learns from it and is tested on the other half. The name `sdv-ctgan`
stands for SDV's CTGAN as it comes, with nothing of pettk's around it. Tables come from PETTK_DATA.
"""

import argparse
import json
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from harness import data_file
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors

from pettk.api import Encoder, Release, fit_estimator, read_table
from pettk.base.seeds import generator
from pettk.components.specs import resolve_one
from pettk.protocol.rounds import make_rounds

PEER = "sdv-ctgan"
FILES = {
    "pima": ("pima.csv", "Outcome"),
    "german-credit": ("german_credit.csv", "class"),
    "employee": ("employee.csv", "LeaveOrNot"),
    "adult": ("adult.csv.gz", "income"),
}
TABLES = ("pima", "german-credit", "employee", "breast-cancer", "adult-10000")


def load(name):
    if name == "breast-cancer":
        return resolve_one("datasets", name).load()
    if name == "adult-10000":
        adult = load("adult")
        return adult.take(np.random.default_rng(0).permutation(len(adult))[:10_000])
    file, target = FILES[name]
    return read_table(data_file(file), target=target)


def halves(table, rounds):
    for members in make_rounds(table, repeats=rounds, train_fraction=0.5, seed=0).members:
        yield table.take(members).narrowed(), table.take(~members)


def sdv_ctgan(train, seed):
    """SDV's defaults, in one process."""
    import torch
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer

    cells, numeric = np.column_stack([train.values, train.labels]), [*train.numeric, False]
    frame = pd.DataFrame({f"c{j}": c if numeric[j] else c.astype(str) for j, c in enumerate(cells.T)})
    kinds = {name: {"sdtype": "numerical" if numeric[j] else "categorical"} for j, name in enumerate(frame)}
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    with warnings.catch_warnings(), joblib.parallel_config("sequential"):
        warnings.simplefilter("ignore")
        synthesizer = CTGANSynthesizer(Metadata.load_from_dict({"tables": {"t": {"columns": kinds}}}))
        synthesizer.fit({"t": frame})
        made = synthesizer.sample(len(train))["t"].to_numpy().astype(float)
    return train.with_rows(made[:, :-1], made[:, -1])


def auc_on(test, release):
    return roc_auc_score(test.labels, fit_estimator(RandomForestClassifier(random_state=0), release)(test)[:, 1])


def auc_within(table):
    features, folds = Encoder.fit(table).transform(table), StratifiedKFold(5, shuffle=True, random_state=0)
    forest = RandomForestClassifier(random_state=0)
    return cross_val_score(forest, features, table.labels, cv=folds, scoring="roc_auc").mean()


def nearest_row_auc(train, test, release):
    """How well the distance to the nearest released row, label included, tells members from held-out rows."""
    encoder = Encoder.fit(train)
    members, others, made = (
        np.column_stack([encoder.transform(t), np.eye(len(t.classes))[t.labels]]) for t in (train, test, release)
    )
    distances = NearestNeighbors(n_neighbors=1).fit(made).kneighbors(np.vstack([members, others]))[0]
    return roc_auc_score(np.arange(len(distances)) < len(train), -distances[:, 0].round(5))


def figures(spec, train, test, number):
    rng = generator("measure_synthesis", spec, number)
    release = sdv_ctgan(train, number) if spec == PEER else resolve_one("pets", spec).release(train, rng).table
    return {
        "auc": auc_on(test, release),
        "within": auc_within(release),
        "nearest": nearest_row_auc(train, test, release),
        **{
            name: resolve_one("metrics", name).measure(train, Release(release), rng)
            for name in ("column-shapes", "pairwise-dependence")
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pets", nargs="+")
    parser.add_argument("--tables", nargs="+", default=TABLES, choices=(*TABLES, "adult"))
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--keep", type=Path, help="a JSON file of finished rounds, which are not run again")
    arguments = parser.parse_args()
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}

    def measured(name, table, spec):
        rounds = []
        for number, (train, test) in enumerate(halves(table, arguments.rounds)):
            if (key := f"{name}/{spec}/{number}") not in kept:
                kept[key] = figures(spec, train, test, number)
                if arguments.keep:
                    arguments.keep.write_text(json.dumps(kept))
            rounds.append(kept[key])
        return pd.DataFrame(rounds)

    print("| table | PET | real AUC | AUC | kept | exaggeration | nearest-row AUC | shapes | dependence |")
    for name in arguments.tables:
        table = load(name)
        real = measured(name, table, "none").mean()
        for spec in arguments.pets:
            made = measured(name, table, spec).mean()
            print(
                f"| {name} | {spec} | {real.auc:.3f} | {made.auc:.3f} | {made.auc / real.auc:.1%} "
                f"| {made.within - real.within:+.3f} | {made.nearest:.3f} "
                f"| {made['column-shapes']:.2f} | {made['pairwise-dependence']:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
