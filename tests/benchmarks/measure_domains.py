"""The figures on finding domains in docs/differential-privacy.md.

    python tests/benchmarks/measure_domains.py --rounds 100

Pima, German credit and Adult come from PETTK_DATA.
"""

import argparse
from dataclasses import replace

import numpy as np
from harness import data_file
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from pettk.api import InputError, read_table
from pettk.base.seeds import generator
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_model, default_recipe
from pettk.protocol.recipe import fit


def tables():
    """Nothing is declared, not even the classes."""
    adult = read_table(data_file("adult.csv.gz"), target="income")
    return {
        "breast cancer": replace(resolve_one("datasets", "breast-cancer").load(), classes_declared=False),
        "Pima": read_table(data_file("pima.csv"), target="Outcome"),
        "German credit": read_table(data_file("german_credit.csv"), target="class"),
        "Adult": adult.take(np.random.default_rng(0).permutation(len(adult))[:10_000]),
    }


def with_schema(table):
    """With each column's lowest and highest value, and all its categories, declared."""
    table = table.narrowed()
    return replace(table, columns=tuple(replace(one, declared=True) for one in table.columns), classes_declared=True)


def auc(table, epsilon, rounds):
    """The mean over half splits, and its standard error."""
    pet, found = resolve_one("pets", f"dp:logistic epsilon={epsilon}"), []
    recipe = replace(default_recipe(pet, table), model=default_model(pet))
    for number in range(rounds):
        rng = generator("domains", number)
        members = rng.permutation(len(table)) < len(table) // 2
        try:
            (made,) = recipe.make([(table.take(members).narrowed(), rng)])
        except InputError:
            continue
        test = table.take(~members)
        found.append(roc_auc_score(test.labels, fit([(recipe, made, rng)])[0](test)[:, 1]))
    stops = f" ({rounds - len(found)} stopped)" * (len(found) < rounds)
    return f"{np.mean(found):.3f} ± {np.std(found, ddof=1) / len(found) ** 0.5:.3f}{stops}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    print("| table | members | schema | ε = 10 | 3 | 1 |")
    with threadpool_limits(1):
        for name, table in tables().items():
            for schema, given in (("none", table), ("full", with_schema(table))):
                cells = [auc(given, epsilon, rounds) for epsilon in (10, 3, 1)]
                print(f"| {name} | {len(table) // 2:,} | {schema} | {' | '.join(cells)} |", flush=True)
