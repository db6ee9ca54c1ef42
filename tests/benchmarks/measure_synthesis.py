"""The figures in docs/synthesis.md: each synthesizer's risk and worth, as `pettk.evaluate` gives them.

    python tests/benchmarks/measure_synthesis.py synthetic:actgan synthetic:cart --tables pima --auc
    python tests/benchmarks/measure_synthesis.py --frontier docs/images/synthesis-frontier.png

"adult-N" is N rows of Adult drawn at random, and "adult-20000" lacks the sampling weight `fnlwgt` as well. Tables come
from PETTK_DATA.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from harness import data_file

import pettk

FILES = {
    "pima": ("pima.csv", "Outcome"),
    "german-credit": ("german_credit.csv", "class"),
    "employee": ("employee.csv", "LeaveOrNot"),
}
GENERAL_ATTACKS = [
    "exact-match",
    "nearest-record",
    "density",
    "singling-out",
    "marginals",
    "reconstruction",
    "combined",
]
"""The default attacks on a table but for `refit`, which is made for pettk's synthesizers."""
WORTH = ["every-column", "three-way", "detection"]
FRONTIER = [
    *(f"synthetic:cart smoothing={smoothing}" for smoothing in (0.2, 1, 5, 25)),
    *(f"synthetic:actgan smoothing={smoothing}" for smoothing in (0.2, 1, 5)),
    "synthetic:dgan",
    *(f"synthetic:{name} epsilon={epsilon}" for name in ("mst", "aim") for epsilon in (1, 10)),
    "synthetic:copula",
    "synthetic:tvae",
    "synthetic:ctgan",
]


def load(name):
    """A source for `pettk.evaluate`, and its target."""
    if name == "breast-cancer":
        return name, None
    if name in FILES:
        return data_file(FILES[name][0]), FILES[name][1]
    adult = pd.read_csv(data_file("adult.csv.gz")).sample(int(name.removeprefix("adult-")), random_state=0)
    return adult.drop(columns="fnlwgt") if name == "adult-20000" else adult, "income"


def figures(name, spec, arguments):
    data, target = load(name)
    # At a small ε, 1,000 rows are too few to find the classes privately.
    classes = sorted(data[target].unique()) if name.startswith("adult") else None

    def cells(**options):
        """The baseline's cell and the PET's. The cache spares a second call the releases."""
        options |= {"target": target, "classes": classes, "repeats": arguments.rounds, "jobs": 1}
        found = pettk.evaluate(data, pets=[spec], **options).cells
        if failed := [cell.reason for cell in found if cell.status != "ok"]:
            raise SystemExit(f"{spec} on {name}: {failed[0]}")
        return found

    model, metrics = ("forest", ["auc", "exaggeration"]) if arguments.auc else ("majority", [])
    real, made = cells(models=model, metrics=WORTH + metrics, attacks=[])
    found = {metric: made.utility[metric].value for metric in WORTH + metrics if metric in made.utility}
    if arguments.auc:
        found["kept"] = found["auc"] / real.utility["auc"].value
    if arguments.attacks != "none":
        risk = cells(models="majority", metrics=["auc"])[1].table_risk
        found |= {"risk": risk.value, "low": risk.low, "high": risk.high}
    if arguments.attacks == "both":
        found["without refit"] = cells(models="majority", metrics=["auc"], attacks=GENERAL_ATTACKS)[1].table_risk.value
    return found


def draw(rows, path):
    """Worth against risk, with a line through the settings of each synthesizer."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, own in rows.groupby(rows.pet.str.split().str[0].str.removeprefix("synthetic:"), sort=False):
        (line,) = axes.plot(own.risk.to_numpy(), own["every-column"].to_numpy(), marker="o", label=name)
        for pet, risk, worth in zip(own.pet, own.risk, own["every-column"], strict=True):
            setting = "".join(pet.split()[1:]).replace("epsilon=", "ε=").replace("smoothing=", "")
            # Below these marks lie another's label or line.
            offset = (-8, 8) if name == "aim" or (name, setting) == ("actgan", "0.2") else (4, -11)
            axes.annotate(
                setting, (risk, worth), offset, textcoords="offset points", fontsize=8, color=line.get_color()
            )
    axes.set(
        xlabel="table risk (lower is safer; the table gives the intervals)", ylabel="every-column (1 is the real rows)"
    )
    axes.set_title("Made from 1,000 rows of Adult. A bare number is the value of smoothing.", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pets", nargs="*", default=FRONTIER)
    parser.add_argument("--tables", nargs="+", default=["adult-2000"])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--auc", action="store_true", help="also train a forest on each release")
    parser.add_argument("--attacks", choices=["default", "both", "none"], default="default", help="both: also no refit")
    parser.add_argument("--frontier", type=Path, help="where to draw worth against risk")
    parser.add_argument("--keep", type=Path, help="a JSON file of finished figures, which are not measured again")
    arguments = parser.parse_args()
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}
    rows = []
    for name in arguments.tables:
        for spec in arguments.pets:
            if (key := f"{name}/{spec}/{arguments.rounds}") not in kept:
                kept[key] = figures(name, spec, arguments)
                if arguments.keep:
                    arguments.keep.write_text(json.dumps(kept))
            rows.append({"table": name, "pet": spec, **kept[key]})
            print(name, spec, *(f"{metric} {value:.3f}" for metric, value in kept[key].items()), sep=" | ", flush=True)
    if arguments.frontier:
        draw(pd.DataFrame(rows), arguments.frontier)


if __name__ == "__main__":
    main()
