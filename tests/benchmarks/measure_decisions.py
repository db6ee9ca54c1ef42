"""How far subgroup warnings, model audits, searches and screening can be trusted.

    PETTK_DATA=FOLDER python tests/benchmarks/measure_decisions.py groups|audit|grid|seeds|screening

`audit` needs the package sacroml.
"""

import itertools
import os
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from harness import data_file

import pettk

RUN = {"jobs": 1, "cache": False}


def tables():
    yield "Pima", pd.read_csv(data_file("pima.csv")), "Outcome"
    yield "German credit", pd.read_csv(data_file("german_credit.csv")), "class"
    yield "Adult, 10,000 rows", pd.read_csv(data_file("adult.csv.gz")).sample(10_000, random_state=0), "income"


def groups():
    """Runs in which four groups that were assigned at random draw a warning."""
    _, frame, target = next(tables())
    options = {
        "pets": "dp:logistic epsilon=3",
        "models": "logistic",
        "attacks": "rmia",
        "metrics": ["accuracy", "advantage"],
        **RUN,
    }
    warned = 0
    for seed in range(100):
        chance = np.random.default_rng(seed).choice([*"abcd"], len(frame), p=[0.5, 0.3, 0.15, 0.05])
        results = pettk.evaluate(frame.assign(lot=chance), target=target, by="lot", drop="lot", seed=seed, **options)
        warned += any("with lot" in warning for cell in results.cells for warning in cell.warnings)
    print(f"{warned} of 100 runs warn of a random group")


def audit():
    """`audit_model` on a forest, beside `evaluate` and SACRO-ML's LiRA with its 100 shadow models."""
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    for name, frame, target in list(tables())[:2]:
        X, y = pd.get_dummies(frame.drop(columns=target)).to_numpy(float), pd.factorize(frame[target])[0]
        (cell,) = pettk.evaluate(frame, target=target, pets=[], models=RandomForestClassifier(), **RUN).cells
        risks = []
        for seed in range(3, -1, -1):
            X_in, X_out, y_in, y_out = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
            forest = RandomForestClassifier(random_state=seed).fit(X_in, y_in)
            found = pettk.audit_model(forest, (X_in, y_in), (X_out, y_out))
            risks.append(round(found.risk.value, 3))
        constant = pettk.audit_model(DummyClassifier().fit(X_in, y_in), (X_in, y_in), (X_out, y_out)).risk.value
        print(f"{name}: evaluate {cell.risk.value:.3f}, audit_model on four splits {risks}, constant {constant:.3f}")
        print(f"  AUC on the last split: pettk {max(one['attack-auc'].value for one in found.attacks.values()):.3f}")
        with tempfile.TemporaryDirectory() as folder:
            for mode in ("offline", "online-carlini"):
                attack = LIRAAttack(folder, write_report=False, mode=mode)
                attack.attack(Target(model=forest, X_train=X_in, y_train=y_in, X_test=X_out, y_test=y_out))
                print(f"  SACRO-ML, {mode}: {attack.attack_metrics[0]['AUC']:.3f}", flush=True)


def grid():
    """The ε that keeps 95% of the AUC: by search, and by a grid of ten values to a decade. Neither limits the risk."""
    epsilons = ",".join(f"{value:.3g}" for value in np.geomspace(0.1, 100, 31))
    pettk.evaluate(pets=["dp:logistic", "dp:sgd"], repeats=2, **RUN)  # So that neither side pays for the imports.
    for name, frame, target in tables():
        for pet, model in (("dp:logistic", "logistic"), ("dp:sgd", "mlp")):
            start, options = time.process_time(), {"target": target, "models": model, **RUN}
            found = pettk.search(frame, pets=pet, min_utility=0.95, max_risk=1, **options)
            searched = time.process_time()
            plain, *cells = pettk.evaluate(frame, pets=f"{pet} epsilon={epsilons}", **options).cells
            share = (searched - start) / (time.process_time() - searched)
            cells = [cell for cell in cells if cell.status == "ok"]
            enough = [cell for cell in cells if cell.utility["auc"].low >= 0.95 * plain.utility["auc"].value]
            chosen = found.recommendation.cell and found.cells[found.recommendation.cell].pet_params["epsilon"]
            first = enough and enough[0].pet_params["epsilon"]
            print(f"{name}, {pet}: search {chosen}, grid {first}, in {share:.2f} of the grid's time", flush=True)


def seeds():
    """Searches whose choice meets the limits in a new evaluation."""
    _, frame, target = next(tables())
    held = 0
    for seed in range(20):
        found = pettk.search(frame, target=target, pets="dp:logistic", min_utility=0.9, seed=seed, **RUN)
        if found.recommendation.cell is not None:
            pet = found.cells[found.recommendation.cell].pet_label
            plain, cell = pettk.evaluate(
                frame, target=target, pets=pet, models="logistic", seed=1000 + seed, **RUN
            ).cells
            held += cell.utility["auc"].value >= 0.9 * plain.utility["auc"].value and cell.risk.value <= 0.15
    print(f"{held} of 20 searches hold in a new evaluation")


def screening():
    """Runs in which the screened panel recommends what the whole one does, or a tie of that. They share a cache."""
    adult = pd.read_csv(data_file("adult.csv.gz"))
    survey = pd.read_csv(data_file("acs_ma2019.csv.gz"), dtype=str)[
        ["AGEP", "SEX", "MSP", "HISP", "RAC1P", "EDU", "OWN_RENT"]
    ]
    jokes = pd.read_csv(data_file("jester_ratings.csv.gz")).pivot(index="user", columns="item", values="rating")
    jokes = jokes[jokes.count().nlargest(10).index].dropna().add_prefix("joke ")
    jobs = {
        "Adult": (adult, {"target": "income"}),
        "Employee": (pd.read_csv(data_file("employee.csv")), {"target": "LeaveOrNot"}),
        "ACS, only a table": (survey, {}),
        "Jester, a regression": (jokes, {"target": jokes.columns[0]}),
    }
    agreed = 0
    with tempfile.TemporaryDirectory() as os.environ["PETTK_CACHE"]:
        for (name, (frame, options)), seed in itertools.product(jobs.items(), range(5)):
            rows = frame.sample(2500, random_state=seed)
            quick, whole = (pettk.evaluate(rows, seed=seed, jobs=1, screening=on, **options) for on in (True, False))
            ours, theirs = quick.recommendation, whole.recommendation
            agreed += ours.cell in (theirs.cell, *theirs.ties)
            labels = [None if at is None else whole.cells[at].label for at in (ours.cell, theirs.cell)]
            few = sum(cell.screened for cell in quick.cells)
            print(f"{name}, seed {seed}: {labels}, {few} of {len(quick.cells)} cells screened", flush=True)
    print(f"{agreed} of 20 runs agree")


if __name__ == "__main__":
    {"groups": groups, "audit": audit, "grid": grid, "seeds": seeds, "screening": screening}[sys.argv[1]]()
