"""Every attack at once, on models and releases made from rows apart from those attacked."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from pettk.api import Guarantee, References, fit_estimator
from pettk.components.attempts import Outcome
from pettk.components.registry import registry
from pettk.components.specs import resolve
from pettk.protocol.rounds import make_rounds
from pettk.risk.assess import assess
from pettk.risk.attacking import score_round
from pettk.risk.calibration import complete
from pettk.testing.tables import example_table

CHANCE = {"advantage": 0.0, "attack-auc": 0.5, "tpr-at-1pct-fpr": 0.01}
CHEAPER = {"shadow": "shadow variant=single", "singling-out": "singling-out combinations=5", "refit": "refit depth=2"}


def trial(population, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(population))
    table = population.take(order[:300])
    rounds = make_rounds(table, repeats=6, train_fraction=0.5, seed=seed)
    releases = [population.take(rng.choice(order[300:], 150, replace=False)) for _ in range(6)]
    models = [fit_estimator(GaussianNB(), release) for release in releases]
    answers = np.stack([model(table) for model in models])

    def scored(attack, index):
        others = rounds.references(index)
        parts = {
            "predictions": answers[index],
            "queries": models[index],
            "contents": models[index],
            "release": releases[index],
            "references": References(answers[others], rounds.members[others]),
            "refits": lambda rows, rng: fit_estimator(GaussianNB(), rows),
        }
        needed = {need: parts[need] for need in attack.needs - {"auxiliary"}}
        if attack.calibrates:
            needed.pop("references", None)
        return score_round(attack, table, rounds.members[index], rng, **needed)

    attacks = resolve("attacks", [CHEAPER.get(name, name) for name in registry().names("attacks")])
    attacks = [attack for attack in attacks if attack.suits(table)]
    read = {a: Outcome([scored(a, index) for index in range(6)]) for a in attacks if "signals" not in a.needs}
    return assess(
        table,
        rounds,
        {attack: found.value for attack, found in complete(table, rounds, attacks, read, with_model=True).items()},
        metrics=resolve("metrics", list(CHANCE)),
        guarantee=Guarantee(),
        publishes=True,
        share=None,
        dp_cells=0,
        most_exposed=0,
    )


@pytest.mark.parametrize("distinct", [2000, 250], ids=["unique rows", "many duplicates"])
def test_intervals_cover_chance(distinct):
    population = example_table(distinct).take(np.arange(2000) % distinct)
    found = [trial(population, seed) for seed in range(8)]
    covered = np.array(
        [
            [[figures[name].low - 1e-9 <= chance <= figures[name].high + 1e-9 for name, chance in CHANCE.items()]]
            for one in found
            for figures in one.attacks.values()
        ]
    ).reshape(len(found), -1, len(CHANCE))
    assert covered.mean(axis=(0, 1)).min() >= 0.93
    assert covered.mean(axis=0).min() >= 0.75
    assert np.mean([one.risk.value for one in found]) < 0.05
    assert sum(one.table_exposure.copies_rows for one in found) <= 1
