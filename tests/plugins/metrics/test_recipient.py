"""The recipient's metrics against independent calculations, and against the damage that each should detect."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import pettk
from pettk.api import Column, Incompatible, Intervals, Samples, Table
from pettk.testing import example_table
from pettk.testing.tables import generalized
from pettk_plugins.metrics import Detection, EveryColumn, IntervalOverlap, ThreeWay, sides

METRICS = [EveryColumn, ThreeWay, Detection, IntervalOverlap]
TRAIN, HOLDOUT, FRESH = (example_table(800, seed=seed, missing=0) for seed in range(3))


def judged(metric, release, train=TRAIN, holdout=HOLDOUT, resamples=0, seed=0):
    weights = np.vstack([np.ones(len(holdout)), default_rng(0).poisson(size=(resamples, len(holdout)))])
    samples = Samples(train=train, release=release, holdout=holdout, weights=weights.astype("f4"), seed=seed)
    return metric().judge(samples, default_rng(1))


def value(*args, **options):
    return judged(*args, **options).values[0]


def changed(table, name, how):
    values = table.values.copy()
    values[:, table.index(name)] = how(values[:, table.index(name)])
    return replace(table, values=values)


def scrambled(table):
    return replace(table, values=default_rng(0).permuted(table.values, axis=0))


def numbers(values):
    columns = tuple(Column(name=f"x{j}", kind="numeric") for j in range(values.shape[1]))
    return Table(columns=columns, values=values, labels=np.zeros(len(values), int), classes=("all",), target="")


def matrix(table):
    return np.column_stack([table.values, table.labels])


@pytest.mark.parametrize("metric", METRICS)
def test_it_gets_worse_where_some_or_all_rows_are_scrambled(metric):
    broken = changed(scrambled(FRESH), "income", lambda cells: 2 * cells)
    mixes = [np.where((np.arange(800) < count)[:, None], broken.values, FRESH.values) for count in (0, 400, 800)]
    values = [value(metric, replace(FRESH, values=mix)) for mix in mixes]
    assert (np.subtract(values[1:], values[0]) * (1 if metric.better == "lower" else -1) > 0.03).all()


@pytest.mark.parametrize("metric", METRICS)
def test_resamples_vary_as_fresh_held_out_rows_do(metric):
    train, release = TRAIN.take(np.arange(300)), changed(FRESH, "score", np.sign).take(np.arange(300))
    found = [judged(metric, release, train, example_table(300, seed=s, missing=0), resamples=50) for s in range(10, 30)]
    claimed, seen = np.mean([one.values[1:].std() for one in found]), np.std([one.values[0] for one in found], ddof=1)
    assert 0.5 < claimed / seen < 2


@pytest.mark.parametrize("metric", METRICS)
def test_intervals_of_one_value_score_as_that_value(metric):
    ages = FRESH.values[:, 0]
    exact = FRESH.generalize({"age": Intervals(ages, ages, np.zeros(len(ages), dtype=bool))})
    assert value(metric, exact) == pytest.approx(value(metric, FRESH))


def test_intervals_and_sets_are_not_judged_by_their_midpoints():
    release = generalized(FRESH)
    midpoints = replace(release, generalized={})
    assert value(ThreeWay, release) < value(ThreeWay, midpoints) - 0.1
    assert value(Detection, release) < 0.7 < 0.9 < value(Detection, midpoints)


def test_a_column_of_stars_is_worth_nothing():
    star = Intervals(np.full(800, -np.inf), np.full(800, np.inf), np.ones(800, dtype=bool))
    release = FRESH.generalize({"score": star})
    assert "'score' is predicted worse" in judged(EveryColumn, release).remarks
    assert "the effect of 'score' on 'outcome' loses significance" in judged(IntervalOverlap, release).remarks


def test_a_wide_table_is_sampled_alike_for_every_release():
    rng = default_rng(0)
    train, holdout = (numbers(rng.normal(size=(100, 1)) + rng.normal(size=(100, 700))) for _ in range(2))
    assert value(EveryColumn, train.take(rng.permutation(100)), train, holdout) == 1
    assert value(ThreeWay, holdout, train, holdout) == 0
    assert value(IntervalOverlap, holdout, train, holdout) == pytest.approx(1)


def test_a_long_table_is_sampled():
    train, holdout, release = (example_table(30_000, seed=seed).select(["age", "score"]) for seed in range(3))
    assert value(EveryColumn, release, train, holdout) == pytest.approx(1, abs=0.02)
    assert value(ThreeWay, release, train, holdout) < 0.1


@pytest.mark.parametrize("metric", METRICS)
def test_what_is_kept_of_a_round_serves_no_other(metric):
    def found(holdout, **options):
        return judged(metric, FRESH, holdout=holdout, **options).values

    other = changed(HOLDOUT, "age", np.flip)
    first = [found(HOLDOUT, resamples=3), found(other, resamples=3), found(HOLDOUT, resamples=2)]
    assert first[0][0] != first[1][0]
    sides._results_of.cache_clear()
    again = [found(HOLDOUT, resamples=2), found(other, resamples=3), found(HOLDOUT, resamples=3)]
    assert all(np.array_equal(*pair) for pair in zip(first, again[::-1], strict=True))


@pytest.mark.parametrize("metric", [ThreeWay, Detection, IntervalOverlap])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_narrow_table_is_judged(metric, columns):
    train, holdout, release = (default_rng(seed).normal(size=(400, 1)).repeat(columns, 1) for seed in range(3))
    train, holdout, release = (numbers(v + default_rng(9).normal(size=v.shape)) for v in (train, holdout, release + 9))
    if metric is IntervalOverlap and columns == 1:
        with pytest.raises(Incompatible, match="too few, or too alike"):
            judged(metric, release, train, holdout)
    elif metric is IntervalOverlap:
        assert value(metric, holdout, train, holdout) == pytest.approx(1)
    else:
        assert value(metric, release, train, holdout) > 0.85


def test_every_column_agrees_with_scikit_learns_trees():
    def skill(table):
        rows, real, test, areas = matrix(table), matrix(TRAIN), matrix(HOLDOUT), []
        for j in range(6):
            middle, mode = np.median(real[:, j]), np.bincount(real[:, j].astype(int).clip(0)).argmax()
            truth, test_truth = (side[:, j] > middle if j < 3 else side[:, j] == mode for side in (rows, test))
            trees = HistGradientBoostingClassifier(max_iter=40, max_depth=4).fit(np.delete(rows, j, 1), truth)
            areas.append(roc_auc_score(test_truth, trees.decision_function(np.delete(test, j, 1))))
        return np.mean(areas) - 0.5

    release = changed(FRESH, "age", default_rng(0).permutation)
    assert value(EveryColumn, release) == pytest.approx(skill(release) / skill(TRAIN), abs=0.07)
    assert judged(EveryColumn, release).remarks[0] == "'age' is predicted worse"
    assert abs(value(EveryColumn, scrambled(FRESH))) < 0.15


def test_every_column_gives_no_figure_for_unrelated_columns():
    def refusal(seed):
        train, holdout = (numbers(default_rng(2 * seed + side).normal(size=(500, 6))) for side in range(2))
        try:
            judged(EveryColumn, train, train, holdout)
        except Incompatible as error:
            return str(error)
        return ""

    # About one table in ten passes for related by chance.
    assert sum("unrelated" in refusal(seed) for seed in range(40)) >= 33


def test_every_column_rests_on_the_one_related_pair_and_says_so():
    def table(seed, link):
        values = default_rng(seed).normal(size=(1500, 12))
        values[:, 1] += link * values[:, 0]
        return numbers(values)

    kept, lost = (judged(EveryColumn, table(2, link), table(0, 1), table(1, 1)) for link in (1, 0))
    assert kept.values[0] == pytest.approx(1, abs=0.1)
    assert abs(lost.values[0]) < 0.25
    assert any("left out" in remark for remark in kept.remarks)
    assert any("partly luck" in remark for remark in kept.remarks)
    assert judged(EveryColumn, FRESH).remarks == ()


def test_three_way_agrees_with_pandas():
    train, holdout, release = (example_table(500, seed=seed, missing=0.2) for seed in range(3))

    def binned(table):
        frame = pd.DataFrame(matrix(table))
        for j in range(3):
            edges = np.nanquantile(train.values[:, j], np.arange(1, 10) / 10)
            frame[j] = pd.cut(frame[j], [-np.inf, *edges, np.inf], labels=False)
        return frame.fillna(-1)

    distances = []
    for triple in itertools.combinations(range(6), 3):
        made, real = (binned(table).value_counts(list(triple), normalize=True) for table in (release, holdout))
        distances.append(made.sub(real, fill_value=0).abs().sum() / 2)
    assert value(ThreeWay, release, train, holdout) == pytest.approx(np.mean(distances), abs=1e-6)


def test_three_way_sees_what_no_pair_of_columns_shows():
    def table(seed, parity):
        bits = default_rng(seed).integers(2, size=(2000, 3))
        return numbers(np.column_stack([bits[:, :2], bits[:, 0] ^ bits[:, 1] if parity else bits[:, 2]]).astype(float))

    assert value(ThreeWay, table(2, False), table(0, True), table(1, True)) == pytest.approx(0.5, abs=0.03)


def test_three_way_names_a_shifted_column():
    assert judged(ThreeWay, changed(FRESH, "age", lambda ages: ages + 30)).remarks == (
        "'age' has another distribution",
    )


def test_detection_comes_near_the_best_possible_auc():
    """Two unit normals whose means are 1.5 apart are told with an AUC of Φ(1.5 / √2) = 0.856."""
    train, holdout, release = (default_rng(seed).normal(size=(3000, 3)) for seed in range(3))
    found = value(Detection, numbers(release + np.array([1.5, 0, 0])), numbers(train), numbers(holdout))
    assert found == pytest.approx(0.856, abs=0.03)


@pytest.mark.parametrize(
    "release",
    [TRAIN, HOLDOUT, FRESH.take(np.repeat(np.arange(200), 4))],
    ids=["the training rows", "the held-out rows", "real rows, each four times"],
)
def test_equal_rows_do_not_fool_detection(release):
    assert value(Detection, release) == pytest.approx(0.5, abs=0.05)


def test_detection_sees_a_few_rows_that_are_repeated_too_often():
    assert value(Detection, TRAIN.take(np.arange(800) % 2)) > 0.95
    train, holdout, release = (
        numbers((default_rng(s).random((800, 2)) < p) * 1.0) for s, p in enumerate((0.5, 0.5, 0.8))
    )
    assert value(Detection, release, train, holdout) > 0.68
    assert value(Detection, train, train, holdout) == pytest.approx(0.5, abs=0.05)


def test_detection_is_sure_of_plain_fakes_in_a_tiny_table():
    train, holdout, release = (default_rng(seed).normal(size=(15, 1)) for seed in range(3))
    for fake in (release + 50, release * np.nan):
        assert value(Detection, numbers(fake), numbers(train), numbers(holdout)) == 1


def test_detection_does_not_recognise_people():
    def visits(seed):
        rng, people = default_rng(seed), np.repeat(np.arange(100), 10)
        return replace(numbers(rng.normal(size=(100, 3))[people] + rng.normal(0, 0.01, (1000, 3))), people=people)

    train, holdout = visits(0), visits(1)
    assert value(Detection, replace(train, people=None), train, holdout) < 0.6
    assert value(Detection, train, replace(train, people=None), replace(holdout, people=None)) > 0.85


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_interval_overlap_agrees_with_statsmodels(task):
    import statsmodels.api as sm

    train, holdout, release = (example_table(600, seed=seed, missing=0, task=task) for seed in range(3))
    release = changed(release, "age", lambda ages: ages + default_rng(0).normal(0, 12, 600)).take(np.arange(400))

    def intervals(table):
        cities = table.values[:, [3]] == np.arange(1, 4)
        design = sm.add_constant(np.column_stack([table.values[:, [0, 1, 2, 4]], cities]))
        fit = sm.OLS(table.truth, design).fit() if task == "regression" else sm.Logit(table.truth, design).fit(disp=0)
        return fit.conf_int()[1:].T

    (low, high), (made_low, made_high) = intervals(holdout), intervals(release)
    shared = np.maximum(np.minimum(high, made_high) - np.maximum(low, made_low), 0)
    expected = np.mean((shared / (high - low) + shared / (made_high - made_low)) / 2)
    assert value(IntervalOverlap, release, train, holdout) == pytest.approx(expected, abs=1e-3)


def test_interval_overlap_names_the_conclusions_that_change():
    release = changed(changed(FRESH, "score", np.negative), "age", default_rng(0).permutation)
    release = changed(release, "income", lambda cells: cells + 10 * FRESH.labels)
    assert set(judged(IntervalOverlap, release).remarks) >= {
        "the effect of 'score' on 'outcome' changes sign",
        "the effect of 'age' on 'outcome' loses significance",
        "the effect of 'income' on 'outcome' becomes significant",
    }
    assert judged(IntervalOverlap, TRAIN).remarks == ()


@pytest.mark.parametrize(("rows", "people", "named"), [(19, None, False), (20, None, True), (40, 4, False)])
def test_a_remark_names_no_category_that_few_people_hold(rows, people, named):
    def table(seed, effect):
        real, rare = example_table(400, seed=seed, missing=0, task="regression"), np.arange(400) < rows
        real = changed(real, "city", lambda cities: np.where(rare, 3, cities % 3))
        real = changed(real, "outcome", lambda amounts: amounts + effect * rare)
        return replace(real, people=people and np.arange(400) // people)

    remarks = judged(IntervalOverlap, table(2, -50), table(0, 50), table(1, 50)).remarks
    assert any("'west'" in remark for remark in remarks) == named


def test_a_small_holdout_does_not_lower_the_real_rows_overlap():
    train = example_table(10_000, task="regression")
    holdouts = (example_table(300, seed=seed, task="regression") for seed in range(1, 9))
    values = [value(IntervalOverlap, train, train, holdout, seed=seed) for seed, holdout in enumerate(holdouts)]
    assert np.mean(values) == pytest.approx(0.71, abs=0.07)


def test_a_run_with_no_target_reports_all_four_beside_the_real_rows():
    results = pettk.evaluate(
        example_table(400, task="none"), pets=["anonymize:mondrian k=25"], attacks=[], repeats=2, jobs=1, cache=False
    )
    real, released = (cell.utility for cell in results.cells)
    assert {metric.name for metric in METRICS} <= real.keys() & released.keys()
    assert released["every-column"].value < real["every-column"].value == 1
