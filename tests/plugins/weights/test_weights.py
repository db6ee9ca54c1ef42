import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import Evidence, read_table
from pettk.protocol.choices import default_recipe
from pettk_plugins.synthesis.cart import CART
from pettk_plugins.weights.attack import WeightedMarginals
from pettk_plugins.weights.step import _pooled


def survey(rows=1500, seed=0):
    """People in the country are few in the sample, and each stands for more."""
    rng = np.random.default_rng(seed)
    rural, age = rng.random(rows) < 0.2, rng.integers(18, 90, rows)
    frame = pd.DataFrame({"place": np.where(rural, "country", "town"), "age": age, "job": rng.choice([*"abcde"], rows)})
    return frame.assign(w=rng.lognormal(3 + 1.2 * rural, 0.5).round(1), car=rng.random(rows) < 0.3 + 0.5 * rural)


def made(table, seed):
    return default_recipe(CART(), table).make([(table, np.random.default_rng(seed))])[0].table


def test_weighted_shares_and_the_total_are_the_real_ones_with_less_noise_than_a_sample_has():
    table = read_table(survey(), weight="w")
    releases, misses = [made(table, seed) for seed in range(8)], []
    for name, code in (("place", 0), ("job", 1), ("job", 3), ("car", 1)):
        holds = table.values[:, table.index(name)] == code
        share = np.average(holds, weights=table.weights)
        error = np.linalg.norm(table.weights * (holds - share)) / table.weights.sum()
        gaps = [np.average(one.values[:, one.index(name)] == code, weights=one.weights) - share for one in releases]
        misses += [gap / error for gap in gaps]
    # The random weights alone give 0.71, and unraked rows 1.22.
    assert 0.45 < np.sqrt(np.mean(np.square(misses))) < 0.97
    assert np.mean([one.weights.sum() for one in releases]) == pytest.approx(table.weights.sum(), rel=0.03)


@pytest.mark.parametrize("group", [None, "person"])
def test_every_weight_that_a_pet_sees_is_held_by_five_people(group):
    frame = survey(300).assign(person=np.arange(300) // 10)
    frame.loc[:9, "w"] = 9000 + np.arange(10)
    table = read_table(frame, weight="w", group=group, no_group=not group)
    weights = _pooled(table)
    assert pd.Series(table.persons).groupby(weights).nunique().min() >= 5
    assert weights.sum() == pytest.approx(table.weights.sum(), rel=1e-3)


def test_the_attack_reads_what_only_the_weights_tell():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice([*"abcd"], (200, 60))).add_prefix("q").assign(w=rng.uniform(1, 2, 200))
    table, members = read_table(frame, weight="w"), np.arange(200) < 100
    values = table.values.copy()
    values[~members, table.index("w")] *= 0.5
    scores = WeightedMarginals().score(Evidence(rows=table, release=table.with_rows(values)), rng).values
    assert (scores[members, None] > scores[~members]).mean() > 0.8


def test_metrics_count_rows_by_weight_and_no_model_reads_it():
    frame = survey(600).assign(w=lambda rows: np.where(rows.car, 9.0, 1.0))[["age", "job", "w", "car"]]
    options = {"pets": [], "attacks": [], "repeats": 2, "jobs": 1, "target": "car", "weight": "w", "cache": False}
    results = pettk.evaluate(frame, models=["majority", "forest"], metrics=["accuracy", "auc"], **options)
    guess, forest = results.cells
    assert results.run.majority["accuracy"] == pytest.approx(guess.utility["accuracy"].value, abs=0.01)
    assert guess.utility["accuracy"].value == pytest.approx(np.average(~frame.car, weights=frame.w), abs=0.01)
    assert forest.utility["auc"].value < 0.6


@pytest.mark.parametrize(("cell", "words"), [(-1, "negative in 1 row"), (np.nan, "missing in 1 row")])
def test_a_bad_weight_is_refused(cell, words):
    frame = survey(100)
    frame.loc[3, "w"] = cell
    with pytest.raises(pettk.InputError, match=words):
        read_table(frame, weight="w")
    with pytest.raises(pettk.InputError, match="does not hold numbers"):
        read_table(frame, weight="job")
