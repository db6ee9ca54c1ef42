from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import pettk
from pettk.api import InputError, read_table
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_model, default_recipe
from pettk.protocol.recipe import fit


def patients(rows=3000, **columns):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 85, rows)
    outcome = np.where(rng.random(rows) < age / 120, "yes", "no")
    return pd.DataFrame({"age": age, "sex": rng.choice(["f", "m"], rows), "outcome": outcome} | columns)


def made(data, pet, runs=1, **options):
    table = read_table(data, **{"target": "outcome"} | options) if isinstance(data, pd.DataFrame) else data
    recipe = default_recipe(resolve_one("pets", pet), table)
    return [recipe.make([(table, np.random.default_rng(seed))])[0] for seed in range(runs)]


def cells(one, name):
    return one.table.values[:, one.table.index(name)]


def column(one, name):
    return one.table.columns[one.table.index(name)]


@pytest.mark.parametrize("epsilon", [1, 1000])
@pytest.mark.parametrize("pet", ["synthetic:mst", "input:laplace", "dp:logistic", "dp:sgd"])
def test_a_lone_person_does_not_show_or_widen_a_range(pet, epsilon):
    frame = patients(salary=np.random.default_rng(1).lognormal(10.5, 0.4, 3000).round(), born="")
    frame["born"] = (pd.Timestamp("1950-01-01") + pd.to_timedelta(np.arange(3000) * 5, "D")).strftime("%Y-%m-%d")
    lone = frame.copy()
    lone.loc[0] = 40, "x", "transplant", 9_876_543, "1850-03-04"
    ours, theirs = (made(data, f"{pet} epsilon={epsilon}", 5, keep=["born"]) for data in (lone, frame))
    for one in ours:
        assert (one.table.classes, column(one, "sex").categories) == (("no", "yes"), ("f", "m"))
        assert column(one, "born").bounds[0] > -35_000
    with_, without = (np.median([cells(one, "salary").max() for one in runs]) for runs in (ours, theirs))
    assert with_ < (1.5 if epsilon == 1 else 1.2) * without


def test_a_twentieth_who_died_and_a_skewed_cost_come_out_right():
    rng = np.random.default_rng(1)
    cost = np.where(rng.random(10_000) < 0.7, 0, rng.lognormal(7.25, 1, 10_000)).round()
    frame = patients(10_000, cost=cost, outcome=np.where(np.arange(10_000) < 496, "died", "home"))
    runs = made(frame, "synthetic:mst epsilon=1", 5)
    assert np.median([cells(one, "cost").mean() for one in runs]) == pytest.approx(cost.mean(), rel=0.15)
    for one in runs:
        assert one.table.classes == ("died", "home")
        assert np.sum(one.table.labels == 0) == pytest.approx(496, abs=110)
        assert np.mean(cells(one, "cost") == 0) == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    "values",
    [
        lambda rng: -rng.lognormal(3, 0.5, 3000).round(2),
        lambda rng: rng.normal(-3, 5, 3000).round(1),
        lambda rng: rng.normal(45.76, 0.02, 3000).round(4),
        lambda rng: rng.normal(0, 1e-7, 3000),
        lambda rng: rng.normal(3e15, 1e14, 3000),
        lambda rng: rng.integers(2012, 2019, 3000),
        lambda rng: (pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.random(3000) * 9, "D")).floor("s"),
        lambda rng: pd.Timestamp("1931-01-01") + pd.to_timedelta(rng.integers(9000, size=3000), "D"),
        lambda rng: pd.to_datetime(rng.integers(8 * 60, 17 * 60, 3000), unit="m").strftime("%H:%M"),
    ],
)
@pytest.mark.parametrize(("pet", "inside"), [("dp:logistic", 0.85), ("input:laplace", 0.95), ("synthetic:mst", 0.99)])
def test_bounds_fit_values_of_any_sign_scale_and_kind(values, pet, inside):
    table = read_table(patients(x=values(np.random.default_rng(1))), target="outcome", keep=["x"])
    real = table.values[:, table.index("x")]
    low, high = np.median([column(one, "x").bounds for one in made(table, f"{pet} epsilon=10", 3)], axis=0)
    assert np.mean((real >= low) & (real <= high)) > inside
    assert high - low < 2.5 * np.ptp(real)


@pytest.mark.parametrize(("pile", "rest"), [(0, (70, 200)), (-1, (20, 60)), (999, (0, 30)), (99_999, (2000, 9000))])
def test_a_synthesizer_keeps_a_pile_that_lies_apart(pile, rest):
    rng = np.random.default_rng(1)
    x = np.where(rng.random(3000) < 0.1, pile, rng.integers(*rest, 3000))
    for one in made(read_table(patients(x=x), target="outcome", missing="NA"), "synthetic:mst epsilon=10", 3):
        assert np.mean(cells(one, "x") == pile) == pytest.approx(0.1, abs=0.02)


def test_a_rating_keeps_both_its_ends_and_gains_none():
    frame = patients(x=np.random.default_rng(1).integers(1, 6, 3000))
    assert {column(one, "x").bounds for one in made(frame, "synthetic:mst epsilon=3", 5)} == {(1, 5)}


def test_many_sparse_flags_are_found_together():
    flags = pd.DataFrame((np.random.default_rng(1).random((3000, 60)) < 0.1) * 1).add_prefix("item ")
    (one,) = made(patients().join(flags), "dp:logistic epsilon=3")
    assert np.mean([feature.bounds == (0, 1) for feature in one.table.columns[2:]]) > 0.95


@pytest.mark.parametrize("rows", [12, 60, 250])
@pytest.mark.parametrize("pet", ["synthetic:mst", "input:laplace", "input:geometric epsilon=0.01", "dp:logistic"])
def test_a_small_table_with_usual_labels_is_never_refused(pet, rows):
    for one in made(patients(rows), pet, 8):
        assert (one.table.classes, one.table.declared) == (("no", "yes"), True)


def test_only_a_small_table_takes_its_pair_of_classes_as_layout():
    for rows, options, said in ((60, {}, True), (60, {"classes": ["no", "yes"]}, False), (3000, {}, False)):
        (one,) = made(patients(rows), "dp:logistic", **options)
        assert any("--classes" in caveat for caveat in one.guarantee.caveats) == said


def test_one_row_does_not_choose_the_pair():
    table = read_table(patients(60, outcome=["1"] * 59 + ["2"]), target="outcome")
    assert {made(one, "dp:logistic")[0].table.classes for one in (table, table.take(np.arange(59)))} == {("0", "1")}


@pytest.mark.parametrize("counts", [(50, 50), (5000, 4850, 150)])
def test_a_class_that_many_hold_is_found_or_stops_the_run(counts):
    frame = patients(sum(counts), outcome=np.repeat(["home", "ward", "hospice"][: len(counts)], counts))
    with pytest.raises(InputError, match="--classes") as stop:
        made(frame, "dp:logistic epsilon=1")
    assert "ward" not in str(stop.value)
    (one,) = made(frame, "dp:logistic epsilon=1", classes=sorted(set(frame.outcome)))
    assert sorted(np.bincount(one.table.labels)) == sorted(counts)


@pytest.mark.parametrize("pet", ["dp:logistic", "dp:sgd", "input:laplace"])
def test_no_row_is_relabelled_and_their_number_does_not_tell(pet):
    frame = patients()
    frame.loc[:2, ["age", "outcome"]] = 19, "transplant"
    (one,) = made(frame, f"{pet} epsilon=1000")
    assert len(one.table) == 3000
    assert (abs(cells(one, "age")[:3] - 51) < 8).all()
    assert np.mean(np.array(one.table.classes)[one.table.labels[3:]] == frame.outcome[3:]) > 0.995
    assert one.notes[0].startswith("3 rows were left out")
    assert len(made(frame, "synthetic:mst epsilon=1e6")[0].table) == 2997


def test_a_person_with_many_rows_counts_once():
    frame = patients(person=np.append(np.arange(2000), [2000] * 1000))
    frame.loc[2000:, ["age", "sex", "outcome"]] = 5000, "x", "transplant"
    (one,) = made(frame, "input:laplace epsilon=100", group="person")
    assert (one.table.classes, column(one, "sex").categories) == (("no", "yes"), ("f", "m"))
    assert (len(one.table), column(one, "age").bounds[1] < 120) == (2001, True)


def test_notes_say_what_a_column_lost_and_what_to_declare():
    town = np.where(np.arange(3000) < 300, [f"village {i % 50}" for i in range(3000)], "Ulm")
    (one,) = made(patients(town=town), "synthetic:mst epsilon=3")
    assert column(one, "town").categories == ("Ulm",)
    assert np.isnan(cells(one, "town")).mean() == pytest.approx(0.1, abs=0.02)
    (note,) = (note for note in one.notes if "'town'" in note)
    assert ("10% of the cells" in note, "`categories`" in note, "village" in note) == (True, True, False)


def test_a_declared_column_costs_nothing_and_a_declared_table_spends_nothing():
    table = read_table(patients(), target="outcome", classes=["no", "yes"])
    age, sex = (replace(one, declared=True) for one in table.columns)
    (one,) = made(replace(table, columns=(age, table.columns[1])), "dp:logistic")
    assert (one.table.columns[0], one.guarantee.epsilon, one.guarantee.delta) == (age, 1, 1e-7)
    (one,) = made(replace(table, columns=(age, sex)), "dp:logistic")
    assert (one.guarantee.delta, one.guarantee.note, one.notes) == (0, None, ())
    np.testing.assert_array_equal(one.table.values, table.values)


def test_the_share_follows_the_size_unless_it_is_given():
    def guarantee(rows, **options):
        return pettk.protect(patients(rows), target="outcome", pet="synthetic:mst epsilon=2", **options).guarantee

    small, large, given = guarantee(100), guarantee(20_000), guarantee(3000, find_domain=0.25)
    assert [one.note.split()[3] for one in (small, large, given)] == ["40%", "10%", "25%"]
    assert ["row-count-public" in one.caveats for one in (small, large, given)] == [True, True, False]
    assert {(one.epsilon, "bounds-from-data" in one.caveats, one.exact) for one in (small, large)} == {(2, False, True)}


def test_a_regressions_target_keeps_its_tail_and_is_never_missing():
    frame = patients(outcome=np.random.default_rng(1).lognormal(6, 0.6, 3000).round(2))
    (one,) = made(frame, "dp:linear epsilon=10")
    assert not column(one, "outcome").nullable
    assert one.table.truth.mean() == pytest.approx(frame.outcome.mean(), rel=0.03)


def test_a_regressions_target_gets_close_bounds_beside_many_columns():
    rng = np.random.default_rng(1)
    frame = patients(500, outcome=rng.gamma(3, 7, 500).round(1), **{f"x{j}": rng.normal(size=500) for j in range(20)})
    assert all(30 <= column(one, "outcome").bounds[1] <= 200 for one in made(frame, "dp:linear epsilon=1.5", 8))


def test_a_model_of_a_small_wide_table_learns_with_no_schema():
    table, pet = resolve_one("datasets", "breast-cancer").load(), resolve_one("pets", "dp:logistic epsilon=10")
    recipe, rng = replace(default_recipe(pet, table), model=default_model(pet)), np.random.default_rng(0)
    train, test = table.take(np.arange(0, 569, 2)), table.take(np.arange(1, 569, 2))
    (trained,) = fit([(recipe, recipe.make([(train, rng)])[0], rng)])
    assert roc_auc_score(test.labels, trained(test)[:, 1]) > 0.97
