"""The figures in docs/attacks.md, and those on lookup tables in docs/databases.md.

python tests/benchmarks/measure_risk.py power|files|tables|sizes|lookups|means|informed|null|dp
"""

import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_file
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import ExtraTreesClassifier

import pettk
from pettk.api import PET, Guarantee, References, Release, Scores, fit_estimator
from pettk.components.attempts import Outcome
from pettk.components.registry import registry
from pettk.components.specs import flagged, resolve, resolve_one
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.protocol.choices import default_recipe
from pettk.protocol.releases import in_classes_of
from pettk.protocol.rounds import Rounds, make_rounds
from pettk.risk.assess import assess
from pettk.risk.attacking import Ordering, score_round
from pettk.risk.calibration import complete

CHANCE = {"advantage": 0.0, "attack-auc": 0.5, "tpr-at-1pct-fpr": 0.01}


def shown(estimate):
    return f"{estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]"


@dataclass(frozen=True, kw_only=True)
class Copy(PET):
    """Publishes the training rows as they are."""

    name = "copy"
    publishes = True

    def release(self, train, rng):
        return Release(train)


@dataclass(frozen=True, kw_only=True)
class Shuffle(PET):
    """Shuffles each column within each class."""

    name = "shuffle"
    publishes = True

    def release(self, train, rng):
        values = train.values.copy()
        for label in np.unique(train.labels):
            values[train.labels == label] = rng.permuted(values[train.labels == label], axis=0)
        return Release(train.with_rows(values, train.labels))


@dataclass(frozen=True, kw_only=True)
class Liar(PET):
    """Claims ε = 0.1 and adds no noise."""

    name = "liar"

    def guarantee(self, train, model=None):
        return Guarantee(kind="dp", epsilon=0.1, delta=0.0, neighbours="replace")


def adult(rows):
    frame = pd.read_csv(data_file("adult.csv.gz")).sample(rows, random_state=0)
    return load_table(frame, TableOptions(target="income")).table


def pima():
    return load_table(data_file("pima.csv"), TableOptions(target="Outcome")).table


def power():
    diabetes = load_table(load_diabetes(as_frame=True).frame, TableOptions(target="target")).table
    settings = {"pets": "none", "models": "forest", "repeats": 32, "jobs": 1}
    attacks = ["max-posterior", "loss", "lira", "lira mode=offline", "rmia", "parameters"]
    for name, table in (("Pima", pima()), ("Adult", adult(4000)), ("diabetes", diabetes)):
        for attack, figures in pettk.evaluate(table, attacks=attacks, **settings).cells[0].attacks.items():
            print(name, attack, *(f"{metric} {shown(figures[metric])}" for metric in CHANCE))


def files():
    """What a model's file adds to its answers."""
    cancer = load_table(load_breast_cancer(as_frame=True).frame, TableOptions(target="target")).table
    plain = ["forest", "forest leaf=20", "boosting", "logistic", "naive-bayes", "mlp"]
    private = ["gradient:laplace scale=1", "dp:sgd epsilon=10", "dp:logistic epsilon=10", "dp:naive-bayes epsilon=10"]
    settings = {"attacks": ["lira", "rmia", "parameters"], "metrics": "advantage", "jobs": 1}
    for name, table in (("breast cancer", cancer), ("Adult", adult(4000))):
        cells = pettk.evaluate(table, pets=[], models=plain, **settings).cells
        for cell in (
            *cells,
            *(one for one in pettk.evaluate(table, pets=private, **settings).cells if not one.baseline),
        ):
            each = (f"{attack} {figures['advantage'].value:.2f}" for attack, figures in cell.attacks.items())
            print(name, cell.label, *each, flush=True)


def assessed(table, rounds, attacks, read, metrics=("advantage",)):
    """From each attack's first scores in every round, as a run does it."""
    done = complete(table, rounds, attacks, {attack: Outcome(found) for attack, found in read.items()}, with_model=True)
    scores = {attack: outcome.value for attack, outcome in done.items()}
    settings = {"guarantee": Guarantee(), "publishes": True, "share": None, "dp_cells": 0, "most_exposed": 0}
    return assess(table, rounds, scores, metrics=resolve("metrics", list(metrics)), **settings)


def first_round(table, rounds, attacks, read, metrics=("advantage",)):
    """The first release alone, as in an audit."""
    attacks = [attack for attack in attacks if attack.surface == "table"]
    alone = Rounds(rounds.members[:1], rounds.pairs[:1], rounds.clusters, rounds.seed)
    return assessed(table, alone, attacks, {one: read[one][:1] for one in attacks if one in read}, metrics)


def released(table, spec):
    pet, rounds = resolve_one("pets", spec), make_rounds(table, repeats=8, train_fraction=0.5, seed=0)
    jobs = [(table.take(members).narrowed(), np.random.default_rng(i)) for i, members in enumerate(rounds.members)]
    made = default_recipe(pet, table).make(jobs)
    return rounds, [in_classes_of(table, release).table.recoded(table.columns) for release in made]


def report_table(name, table, spec):
    """The default attacks on the table's membership, over 8 rounds."""
    rounds, releases = released(table, spec)
    attacks = [one for one in flagged("attacks", "default") if (one.surface, one.goal) == ("table", "membership")]
    attacks = [one for one in attacks if one.suits(table)]
    rng = np.random.default_rng(0)
    each_round = [(m, r, Ordering.of(table, r, rng)) for m, r in zip(rounds.members, releases, strict=True)]
    read = {
        attack: [score_round(attack, table, m, rng, release=r, ordering=ordering) for m, r, ordering in each_round]
        for attack in attacks
        if "release" in attack.needs
    }
    found, alone = assessed(table, rounds, attacks, read), first_round(table, rounds, attacks, read)
    each = (f"{attack} {figures['advantage'].value:.2f}" for attack, figures in found.attacks.items())
    print(
        name,
        getattr(spec, "name", spec),
        *each,
        f"risk {shown(found.risk)}",
        f"one release {alone.risk.value:.2f}",
        flush=True,
    )


def tables():
    specs = [
        "anonymize:mondrian k=5",
        "anonymize:mondrian k=25",
        "anonymize:generalize k=5",
        "input:laplace epsilon=50",
    ]
    for spec in (Copy(), Shuffle(), *specs, "synthetic:mst epsilon=10", "synthetic:cart", "synthetic:actgan"):
        report_table("Pima", pima(), spec)


def sizes():
    for spec in ("synthetic:cart", "synthetic:mst epsilon=10", "anonymize:mondrian k=25"):
        for rows in (400, 10_000):
            report_table(f"Adult, {rows} rows", adult(rows), spec)


def lookups():
    """CART's risk on tables of a lookup table's size: at the usual smoothing, and at the one that it gets."""
    for file in ("pima.csv", "german_credit.csv", "adult.csv.gz"):
        for people, smoothing in ((50, 30), (100, 30), (300, 10)):
            rows = pd.read_csv(data_file(file)).sample(2 * people, random_state=people)
            pets, metrics = f"synthetic:cart smoothing=1,{smoothing}", ["column-shapes", "advantage", "tpr-at-1pct-fpr"]
            for cell in pettk.evaluate(rows, pets=pets, metrics=metrics, repeats=32, cache=False).cells[1:]:
                found = shown(cell.table_exposure.tpr_at_1pct_fpr)
                print(f"{file}, {people} people, {cell.pet_label}: risk {shown(cell.risk)}, TPR {found}", flush=True)


def means():
    for name, rows, target in (
        ("Adult, 2,000 rows", pd.read_csv(data_file("adult.csv.gz")).sample(2000, random_state=0), "income"),
        ("Pima", pd.read_csv(data_file("pima.csv")), "Outcome"),
        ("breast cancer", load_breast_cancer(as_frame=True).frame, "target"),
    ):
        options = {"target": target, "share": "table", "models": "naive-bayes", "cache": False}
        cells = pettk.evaluate(rows, pets="anonymize:microaggregate k=3,10,25,50", **options).cells[1:]
        numbers = rows.drop(columns=target).select_dtypes("number").shape[1]
        print(f"| {name} | {numbers} |", *(f"{cell.risk.value:.2f} |" for cell in cells), flush=True)


def informed(epsilon=50):
    """An attacker who is told the exact noise of input:laplace, beside the default attacks, which must fit it."""
    spec = f"input:laplace epsilon={epsilon}"
    for name, table in (("Pima", pima()), ("Adult", adult(2000))):
        # The whole table's domains are declared, so that the noise is the same in every round.
        table = replace(
            table, columns=tuple(replace(one, declared=True) for one in table.columns), classes_declared=True
        )
        (rounds, releases), scores = released(table, spec), []
        for members, release in zip(rounds.members, releases, strict=True):
            train = table.take(members).narrowed()
            shares = resolve_one("pets", spec)._allocation(train)
            likelihood = shares.label * (release.labels[:, None] == table.labels)
            for j in (numbers := shares.groups[0]).columns:
                scale = np.ptp(train.columns[j].bounds) * len(numbers.columns) / numbers.budget.epsilon
                likelihood -= np.abs(release.values[:, [j]] - table.values[:, j]) / scale
            for j, share in shares.responses.items():
                likelihood += share * (
                    np.nan_to_num(release.values[:, [j]], nan=-2) == np.nan_to_num(table.values[:, j], nan=-2)
                )
            scores.append(Scores(softmax(likelihood, axis=1).sum(axis=0)))
        told = resolve_one("attacks", "nearest-record")
        print(name, "told the noise:", shown(assessed(table, rounds, [told], {told: scores}).risk))
        report_table(name, table, spec)


def _small_forest(rows, rng):
    return fit_estimator(ExtraTreesClassifier(3, min_samples_leaf=3, random_state=int(rng.integers(2**31))), rows)


def null_trial(population, seed, attacks, rows=1000, train_fraction=0.5):
    """Each round's model and release come from rows drawn afresh, apart from those attacked."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(population))
    table = population.take(order[:rows])
    attacks = [one for one in attacks if one.suits(table)]
    rounds = make_rounds(table, repeats=8, train_fraction=train_fraction, seed=seed)
    releases = [population.take(rng.choice(order[rows:], rows // 2, replace=False)) for _ in range(len(rounds))]
    models = [_small_forest(release, rng) for release in releases]
    answers = np.stack([model(table) for model in models])
    scores = defaultdict(list)
    for index, members in enumerate(rounds.members):
        others = rounds.references(index)
        parts = {
            "predictions": answers[index],
            "queries": models[index],
            "contents": models[index],
            "release": releases[index],
            "references": References(answers[others], rounds.members[others]),
            "refits": _small_forest,
        }
        for attack in attacks:
            needs = attack.needs - {"auxiliary", *["references"] * attack.calibrates}
            if "signals" not in attack.needs:
                scores[attack].append(score_round(attack, table, members, rng, **{need: parts[need] for need in needs}))
    return assessed(table, rounds, attacks, scores, CHANCE), first_round(table, rounds, attacks, scores, CHANCE)


def null(trials=100):
    for name, target in (("adult.csv.gz", "income"), ("employee.csv", "LeaveOrNot")):
        population = load_table(data_file(name), TableOptions(target=target)).table
        found = [null_trial(population, seed, flagged("attacks", "default")) for seed in range(trials)]
        for rounds, part in zip(("8 rounds", "one release"), zip(*found, strict=True), strict=True):
            report_null(f"{name}, {rounds}", part)


def report_null(name, found):
    print(f"{name}: share of {len(found)} intervals that cover chance:", *CHANCE)
    for attack in found[0].attacks:
        covered = [
            np.mean(
                [
                    one.attacks[attack][metric].low - 1e-9 <= chance <= one.attacks[attack][metric].high + 1e-9
                    for one in found
                ]
            )
            for metric, chance in CHANCE.items()
        ]
        print(f"  {attack:15}", *(f"{share:.2f}" for share in covered))
    print(f"  mean risk {np.mean([one.risk.value for one in found]):.4f}", end=", ")
    print(f"mean upper end {np.mean([one.risk.high for one in found]):.4f}", end=", ")
    print(f"lower end above 0 in {sum(one.risk.low > 0 for one in found)}", end=", ")
    print(f"said to copy rows in {sum(one.table_exposure.copies_rows for one in found)}", flush=True)


def dp():
    """Every built-in DP PET and one that lies, on Pima with declared bounds and with no schema."""
    path = data_file("pima.csv")
    table = load_table(path, TableOptions(target="Outcome")).table
    specs = [
        f"{pet.name} epsilon=0.1,1,10" for pet in registry().components("pets") if "epsilon" in pet.__dataclass_fields__
    ]
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder) / "pima.toml"
        schema.write_text(
            "".join(f"[columns.{c.name}]\nbounds = [0, {np.ceil(c.bounds[1] * 1.2)}]\n" for c in table.columns)
            + '[columns.Outcome]\ncategories = ["0", "1"]\n'
        )
        for pets, given in ((specs, schema), (specs, None), ([Liar()], schema)):
            print("with a schema" if given else "with no schema")
            for cell in pettk.evaluate(
                path, target="Outcome", schema=given, pets=pets, metrics=["accuracy", "advantage"], jobs=1
            ).cells:
                if check := cell.dp_check:
                    print(
                        f"{cell.pet_label:42} risk {shown(cell.risk)} ceiling {check.advantage_ceiling:.2f}",
                        f"ε >= {check.epsilon_lower_bound:.2f}",
                        "FLAGGED" * check.violated,
                    )
                elif not cell.baseline:
                    print(f"{cell.pet_label:42} {cell.status}: {cell.reason or cell.guarantee.summary}")


if __name__ == "__main__":
    commands = {run.__name__: run for run in (power, files, tables, sizes, lookups, means, informed, null, dp)}
    commands[sys.argv[1]](*map(int, sys.argv[2:]))
