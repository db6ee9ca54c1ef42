"""The figures in docs/attacks.md: python tests/benchmarks/measure_risk.py power|null|planted|dp [TRIALS]"""

import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import data_file
from sklearn.ensemble import ExtraTreesClassifier

import pettk
from pettk.api import PET, Guarantee, References, Release, fit_estimator
from pettk.components.registry import registry
from pettk.components.specs import resolve
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.protocol.rounds import make_rounds
from pettk.risk.assess import assess
from pettk.risk.evidence import score_round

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
class Liar(PET):
    """Claims ε = 0.1 and adds no noise."""

    name = "liar"

    def guarantee(self, train, model=None):
        return Guarantee(kind="dp", epsilon=0.1, delta=0.0, neighbours="replace")


def power():
    adult = pd.read_csv(data_file("adult.csv.gz")).sample(4000, random_state=0)
    attacks = ["max-posterior", "loss", "lira", "lira mode=offline", "rmia"]
    for name, data, target in (("Pima", data_file("pima.csv"), "Outcome"), ("Adult", adult, "income")):
        results = pettk.evaluate(data, target=target, pets="none", models="forest", attacks=attacks, repeats=32, jobs=1)
        for attack, figures in results.cells[0].attacks.items():
            print(name, attack, *(f"{metric} {shown(figures[metric])}" for metric in CHANCE))
    copy = pettk.evaluate(data_file("pima.csv"), target="Outcome", pets=[Copy()], models="majority", jobs=1).cells[-1]
    print("A copy of Pima's training rows:", shown(copy.risk), copy.risk.attack)


def _small_forest(rows, rng):
    return fit_estimator(ExtraTreesClassifier(3, min_samples_leaf=3, random_state=int(rng.integers(2**31))), rows)


def null_trial(population, seed, attacks, rows=2000, train_fraction=0.5):
    """Each round's model and release come from rows drawn afresh, apart from those attacked."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(population))
    table = population.take(order[:rows])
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
            "release": releases[index],
            "references": References(answers[others], rounds.members[others]),
            "refits": _small_forest,
        }
        for attack in attacks:
            needed = {need: parts[need] for need in attack.needs - {"auxiliary"}}
            scores[attack].append(score_round(attack, table, members, rng, **needed))
    metrics = resolve("metrics", list(CHANCE))
    return assess(
        table,
        rounds,
        scores,
        metrics=metrics,
        guarantee=Guarantee(),
        publishes=True,
        share=None,
        dp_cells=0,
        most_exposed=0,
    )


def null(trials=100):
    cheaper = {"shadow": "shadow shadows=2", "attribute": "attribute attributes=3"}
    attacks = resolve("attacks", [cheaper.get(name, name) for name in registry().names("attacks")])
    for name, target in (("adult.csv.gz", "income"), ("employee.csv", "LeaveOrNot")):
        population = load_table(data_file(name), TableOptions(target=target)).table
        report_null(name, [null_trial(population, seed, attacks) for seed in range(trials)])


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


def planted(trials=20):
    adult = pd.read_csv(data_file("adult.csv.gz"))
    numbers = list(adult.select_dtypes("number"))
    jitters = {
        "as they are": lambda values, rng: values,
        "noise of 1% of the value": lambda values, rng: values * rng.normal(1, 0.01, values.shape),
        "noise of 0.01 sd": lambda values, rng: values + rng.normal(0, 0.01 * adult[numbers].std(), values.shape),
        "noise of 0.05 sd": lambda values, rng: values + rng.normal(0, 0.05 * adult[numbers].std(), values.shape),
        "-1, 0 or +1": lambda values, rng: values + rng.integers(-1, 2, values.shape),
        "none planted": None,
    }
    for name, jitter in jitters.items():
        outcomes = []
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            rows = adult.sample(6000, random_state=seed)
            train, holdout, release = rows[:2000], rows[2000:4000], rows[4000:]
            if jitter:
                copies = train[:20].copy()
                copies[numbers] = jitter(copies[numbers].to_numpy(float), rng)
                release = pd.concat([release, copies])
            found = pettk.audit(train, holdout, release, target="income", attacks=["exact-match", "nearest-record"])
            listed = np.array(found.copied_rows)
            outcomes.append((found.exposure.copies_rows, (listed < 20).sum(), (listed >= 20).sum()))
        alarms, right, wrong = np.sum(outcomes, axis=0)
        print(f"{name}: alarm in {alarms} of {trials}; lists {right / trials:.1f} planted, {wrong / trials:.1f} others")


def dp():
    """Every built-in DP PET and one that lies, on Pima with declared bounds."""
    path = data_file("pima.csv")
    table = load_table(path, TableOptions(target="Outcome")).table
    specs = [
        f"{pet.name} epsilon=0.1,1,10" for pet in registry().components("pets") if "epsilon" in pet.__dataclass_fields__
    ]
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder) / "pima.toml"
        schema.write_text(
            "".join(f"[columns.{c.name}]\nbounds = [0, {np.ceil(c.bounds[1] * 1.2)}]\n" for c in table.columns)
        )
        for pets in (specs, [Liar()]):
            for cell in pettk.evaluate(path, target="Outcome", schema=schema, pets=pets, jobs=1).cells:
                if check := cell.dp_check:
                    print(
                        f"{cell.pet_label:42} risk {shown(cell.risk)} ceiling {check.advantage_ceiling:.2f}",
                        f"ε >= {check.epsilon_lower_bound:.2f}",
                        "FLAGGED" * check.violated,
                        *cell.guarantee.caveats,
                    )
                elif not cell.baseline:
                    print(f"{cell.pet_label:42} {cell.status}: {cell.reason or cell.guarantee.summary}")


if __name__ == "__main__":
    {"power": power, "null": null, "planted": planted, "dp": dp}[sys.argv[1]](*map(int, sys.argv[2:]))
