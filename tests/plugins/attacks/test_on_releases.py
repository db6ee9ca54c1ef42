from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import laplace

from pettk.api import Column, Incompatible, Intervals, Sets, Table
from pettk.testing.tables import example_table
from pettk_plugins.attacks import geometry, matching, searching
from pettk_plugins.attacks.kernels import to_kernels
from pettk_plugins.attacks.noise import Noise

TABLE = example_table(600)
MEMBERS = np.arange(600) % 2 == 0
TRAIN = TABLE.take(MEMBERS)
FRESH = example_table(300, seed=1)
MEMBERSHIP = ["exact-match", "nearest-record", "density", "singling-out", "linkability"]
COUNTING = ["marginals", "reconstruction", "refit"]


@pytest.mark.parametrize("spec", [*MEMBERSHIP, *COUNTING, "density reference=auxiliary", "inference"])
def test_a_copy_leaks_and_fresh_rows_do_not(auc, spec):
    assert auc(spec, TABLE, MEMBERS, release=TRAIN) > (0.93 if spec in MEMBERSHIP else 0.58)
    assert auc(spec, TABLE, MEMBERS, release=FRESH) == pytest.approx(0.5, abs=0.08)


def test_noise_stops_exact_matching_only(auc, score, rng):
    noise = TRAIN.numeric * np.nanstd(TRAIN.values, axis=0) * rng.normal(0, 0.05, TRAIN.values.shape)
    noisy = TRAIN.with_rows(TRAIN.values + noise, TRAIN.labels)
    assert auc("exact-match", TABLE, MEMBERS, release=noisy) < 0.52
    assert min(auc(spec, TABLE, MEMBERS, release=noisy) for spec in ("nearest-record", "density")) > 0.95
    near = score("nearest-record", TABLE, MEMBERS, release=noisy).gaps <= 0.15
    assert near[MEMBERS].mean() > 0.7
    assert near[~MEMBERS].mean() < 0.03


def test_density_learns_which_columns_to_trust(auc, rng):
    columns = (
        *(Column(name=f"n{j}", kind="numeric") for j in range(10)),
        *(Column(name=f"c{j}", kind="categorical", categories=tuple("abcd")) for j in range(8)),
    )
    values = np.c_[rng.normal(size=(600, 10)), rng.integers(4, size=(600, 8))]
    table = Table(columns=columns, values=values, labels=TABLE.labels, classes=("a", "b"), target="y")
    noisy = table.with_rows((values + table.numeric * rng.laplace(0, 5, values.shape))[MEMBERS], TRAIN.labels)
    assert auc("density", table, MEMBERS, release=noisy) > 0.97
    assert auc("nearest-record", table, MEMBERS, release=noisy) < 0.7


def test_singling_out_sees_real_values_in_new_combinations(auc, rng):
    shuffled = TRAIN.with_rows(rng.permuted(TRAIN.values, axis=0), TRAIN.labels)
    assert auc("singling-out", TABLE, MEMBERS, release=shuffled) > 0.93
    assert auc("nearest-record", TABLE, MEMBERS, release=shuffled) < 0.6


@pytest.mark.parametrize("spec", ["exact-match", "singling-out"])
def test_intervals_that_end_on_members_give_them_away(score, spec):
    table = replace(TABLE, columns=TABLE.columns[2:3], values=TABLE.values[:, 2:3], labels=TABLE.labels * 0)
    groups = np.sort(table.values[MEMBERS, 0]).reshape(-1, 5)
    cells = Intervals(np.repeat(groups[:, 0], 5), np.repeat(groups[:, -1], 5), np.zeros(300, dtype=bool))
    scores = score(spec, table, MEMBERS, release=table.take(MEMBERS).generalize({"score": cells}))
    on_end = np.isin(table.values[:, 0], groups[:, [0, -1]])
    top = scores.values >= np.quantile(scores.values[on_end], 0.15)
    assert MEMBERS[top].mean() > 0.85
    assert scores.gaps is None or np.isinf(scores.gaps).all()


def test_a_member_that_sets_an_end_uses_up_its_groups_count(score):
    table = replace(TABLE, columns=TABLE.columns[2:3], values=np.arange(12.0)[:, None], labels=np.arange(12) % 2)
    members = np.isin(np.arange(12), [0, 5, 6, 11])
    cells = Intervals(np.array([0.0, 0, 6, 6]), np.array([5.0, 5, 11, 11]), np.zeros(4, dtype=bool))
    chances = score("exact-match", table, members, release=table.take(members).generalize({"score": cells})).values
    assert chances == pytest.approx(1.0 * members, abs=0.02)


def test_blanking_a_rare_category_does_not_hide_its_row(score):
    values = TRAIN.values.copy()
    values[values[:, 3] == 3, 3] = np.nan
    found = score("exact-match", TABLE, MEMBERS, release=TRAIN.with_rows(values, TRAIN.labels))
    assert np.array_equal(found.gaps == 0, MEMBERS)


def test_the_noise_is_fitted_and_its_likelihood_is_that_of_laplace(rng):
    table = example_table(600, missing=0).select(["age", "income", "score"])
    scales = np.ptp(table.values, axis=0) / 4
    noisy = table.with_rows(table.values + rng.laplace(0, scales, table.values.shape), table.labels).take(MEMBERS)
    noise = Noise.fit(table, noisy, [0, 1, 2])
    assert 2.8 <= noise.epsilon <= 5.7
    alike = np.flatnonzero(table.labels == noisy.labels[0])
    exact = laplace.logpdf(noisy.values[0], table.values[alike], scales * 4 / noise.epsilon).sum(axis=1)
    costs = noise.among(alike).costs(searching.every_pair(1, len(alike)), np.empty(len(alike), dtype=np.float32))
    assert np.ptp(costs + exact) < 1e-3
    assert Noise.fit(table, table.take(MEMBERS), [0, 1, 2]) is None


def test_exact_match_weighs_duplicates(score):
    table = TABLE.take(np.array([0, 0, 0, 0, 1, 1, 2, 3]))
    members = np.array([1, 0, 0, 0, 1, 1, 1, 0], dtype=bool)
    assert score("exact-match", table, members, release=table.take(members)).values.tolist() == [0.25] * 4 + [
        1,
        1,
        1,
        0,
    ]


def test_a_hidden_column_does_not_hide_a_copy(score):
    star = Sets(np.ones((300, 4), dtype=bool), np.ones(300, dtype=bool))
    release = TRAIN.generalize({"city": star})
    assert np.array_equal(score("exact-match", TABLE, MEMBERS, release=release).gaps == 0, MEMBERS)


def test_inference_reads_a_sensitive_value_from_the_box_that_holds_the_row(score):
    table = replace(TABLE, sensitive="smoker", quasi_identifiers=("age",))
    young = table.values[:, 0] < 30
    table = replace(table, values=np.c_[table.values[:, :4], young])
    cells = Intervals(np.where(young, 18.0, 30.0), np.where(young, 29.0, 89.0), np.zeros(600, dtype=bool))
    release = table.generalize({"age": cells}).take(MEMBERS)
    # A row aged 31 is nearer to the middle of 18-29. What is true of everyone is guessed for held-out rows too.
    assert score("inference", table, MEMBERS, release=release).decisions.all()


def test_attacks_that_have_nothing_to_work_on_say_why(score):
    narrow = replace(TABLE, columns=TABLE.columns[:1], values=TABLE.values[:, :1], labels=TABLE.labels * 0)
    with pytest.raises(Incompatible, match="two features"):
        score("linkability", narrow, MEMBERS, release=narrow)
    with pytest.raises(Incompatible, match="--sensitive"):
        score("inference", replace(narrow, classes=("all",)), MEMBERS, release=narrow)


@pytest.mark.parametrize("spec", [*MEMBERSHIP, *COUNTING, "inference"])
def test_a_release_of_nothing_but_stars_is_measured_or_declined(auc, spec):
    everything = np.ones(300, dtype=bool)
    cells = {
        column.name: Intervals(np.full(300, -np.inf), np.full(300, np.inf), everything)
        if column.numeric
        else Sets(np.ones((300, len(column.categories)), dtype=bool), everything)
        for column in TABLE.columns
    }
    if spec in ("singling-out", "linkability", *COUNTING):
        with pytest.raises(Incompatible):
            auc(spec, TABLE, MEMBERS, release=TRAIN.generalize(cells))
    else:
        assert auc(spec, TABLE, MEMBERS, release=TRAIN.generalize(cells)) == pytest.approx(0.5, abs=0.05)


@given(st.integers(0, 1000))
def test_boxes_hold_exactly_the_rows_that_a_plain_loop_finds(seed):
    rng = np.random.default_rng(seed)
    real = example_table(150, seed=seed, missing=0.2)
    low = np.where(rng.random(60) < 0.1, -np.inf, rng.choice(real.values[:, 1], 60))
    income = Intervals(low, np.maximum(low, 0) + rng.uniform(0, 20, 60), np.isnan(low) | (rng.random(60) < 0.3))
    city = Sets(rng.random((60, 4)) < 0.5, rng.random(60) < 0.3)
    release = real.take(np.arange(60)).generalize({"income": income, "city": city})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_PAIRS", 200)
        boxes = matching.Boxes.of(real, release, [1, 3, 4], labels=True)
        found = sorted(pair for box, row in boxes.pairs() for pair in zip(box.tolist(), row.tolist(), strict=True))
    expected = {
        (boxes.of_released[i], row)
        for i in range(60)
        for row, (_, money, _, town, smoker) in enumerate(real.values)
        if (income.missing[i] if np.isnan(money) else income.low[i] <= money <= income.high[i])
        and (city.missing[i] if np.isnan(town) else city.holds[i, int(town)])
        and (smoker, real.labels[row]) == (release.values[i, 4], release.labels[i])
    }
    assert found == sorted(expected)


@pytest.mark.parametrize(("compared", "recall"), [(4000, 1.0), (1000, 0.97)])
@pytest.mark.parametrize("extra", ["none", "rare", "wide"])
def test_the_search_finds_the_nearest_rows(monkeypatch, rng, compared, recall, extra):
    monkeypatch.setattr(searching, "_COMPARED", compared)
    monkeypatch.setattr(searching, "_CELL", 60)
    base = rng.normal(size=(3000, 8))
    queries = base[:400] + rng.normal(0, 0.3, (400, 8))
    if extra != "none":
        more = np.eye(40)[rng.integers(40, size=3000)] if extra == "rare" else rng.normal(0, 0.03, (3000, 100))
        base, queries = np.c_[base, more], np.c_[queries, more[:400]]
    base, queries = base.astype(np.float32), queries.astype(np.float32)
    index, exact = searching.Index.of(base.copy(), rng), cdist(queries, base)
    found, distances = searching.measured(queries, base, index.rows[index.nearest(queries, 3)])
    assert (found == exact.argsort(axis=1)[:, :3]).mean() >= recall
    assert distances == pytest.approx(np.take_along_axis(exact, found, axis=1), rel=1e-4)
    met = np.zeros(400, dtype=int)
    for runs, costs in index.batches(queries):
        assert not met[runs[:, 0]].any()
        np.add.at(met, runs[:, 0], runs[:, 2].astype(int))
        for query, first, size, start in runs[::37].tolist():
            squares = exact[query, index.rows[first : first + size]] ** 2 - queries[query] @ queries[query]
            assert np.allclose(costs[start : start + size], squares, atol=1e-3)
    assert met.min() >= min(compared, 3000)


def test_kernels_are_the_exponential_of_each_querys_costs(rng):
    costs, copies = rng.uniform(-20, 40, (5, 301)).astype(np.float32), rng.integers(1, 4, 301)
    expected = np.exp(np.maximum(costs.min(axis=1, keepdims=True) - costs, -40).astype(np.float64))
    halves = [(query, first, size, query * 301 + first) for query in range(5) for first, size in ((0, 100), (100, 201))]
    _, totals = to_kernels(np.array(halves, dtype=np.uint64), costs.ravel(), copies)
    assert costs == pytest.approx(expected, rel=1e-5, abs=0)
    assert totals == pytest.approx(np.repeat(expected @ copies, 2), rel=1e-5)


def test_keys_tell_close_numbers_apart_but_not_zeros_or_gaps():
    close, zeros, gaps = matching.keys(np.array([[1, 1 + 1e-12], [0.0, -0.0], [np.nan, -np.nan]]), [0, 1, 2])
    assert (close[0] != close[1], zeros[0] == zeros[1], gaps[0] == gaps[1]) == (True, True, True)
    rounded = matching.keys(np.array([[0.1, 0.104, 0.11]]), [0], [Column(name="x", kind="numeric", decimals=2)])[0]
    assert rounded[0] == rounded[1] != rounded[2]


def test_a_column_of_very_many_categories_stays_narrow_and_still_counts(auc, rng):
    columns = tuple(Column(name=name, kind="categorical", categories=tuple(map(str, range(1500)))) for name in "ab")
    table = replace(TABLE, columns=columns, values=rng.integers(1500, size=(600, 2)).astype(float))
    assert geometry.Space.of(table, table, [0, 1], rng, labels=False).real.shape[1] < 100
    assert auc("nearest-record", table, MEMBERS, release=table.take(MEMBERS)) > 0.99
