from dataclasses import replace

import numpy as np

from pettk.api import UNKNOWN, Column, Encoder, Intervals, Sets, Table, TargetScale

COLUMNS = (Column(name="n", kind="numeric"), Column(name="c", kind="categorical", categories=("a", "b", "c")))


def table(*rows):
    values = np.array(rows, dtype=float)
    return Table(columns=COLUMNS, values=values, labels=np.zeros(len(rows), int), classes=("x", "y"), target="t")


def test_narrowing_forgets_other_rows_but_keeps_what_was_declared():
    narrowed = table([1, 2], [5, 0]).narrowed()
    assert (narrowed.columns[0].bounds, narrowed.columns[1].categories) == ((1, 5), ("a", "c"))
    assert narrowed.values[:, 1].tolist() == [1, 0]
    declared = tuple(replace(column, declared=True, nullable=True) for column in COLUMNS)
    assert replace(table([1, 2]), columns=declared).narrowed().columns == declared


def test_categories_are_matched_by_text_and_an_unseen_one_is_zeros():
    train, test = table([1, 2], [3, 0]).narrowed(), table([2, 1], [np.nan, 2])
    assert test.recoded(train.columns).values[0, 1] == UNKNOWN
    assert Encoder.fit(train).transform(test).tolist() == [[0, 0, 0], [0, 0, 1]]


def test_missing_cells_are_imputed_and_flagged():
    train = table([1, 0], [3, np.nan], [np.nan, 1])
    assert Encoder.fit(train).transform(train).tolist() == [[-1, 0, 1, 0, 0, 0], [1, 0, 0, 0, 0, 1], [0, 1, 0, 1, 0, 0]]


def test_intervals_are_midpoints_and_sets_averaged_one_hots():
    no = np.zeros(2, bool)
    cells = {
        "n": Intervals(np.array([0.0, 10]), np.array([10.0, 20]), no),
        "c": Sets(np.array([[True, True, False], [False, False, True]]), no),
    }
    release = table([1, 0], [19, 2]).generalize(cells)
    encoder = Encoder.fit(release)
    assert encoder.transform(release).tolist() == [[-1, 0.5, 0.5, 0], [1, 0, 0, 1]]
    assert encoder.transform(table([20, 1])).tolist() == [[2, 0, 1, 0]]


def test_the_domain_encoder_reads_no_row_and_clips():
    columns = (replace(COLUMNS[0], bounds=(0, 10)), COLUMNS[1])
    assert Encoder.from_domain(columns).transform(table([-5, 0], [7.5, 0], [99, 0]))[:, 0].tolist() == [-1, 0.5, 1]


def test_large_values_keep_their_differences():
    train = table([1e12, 0], [1e12 + 2, 0])
    assert Encoder.fit(train).transform(train)[:, 0].tolist() == [-1, 1]
    assert train.values[0, 0] == 1e12


def test_a_column_that_the_release_hides_tells_a_model_nothing():
    star = np.ones(2, bool)
    cells = {"n": Intervals(np.full(2, -np.inf), np.full(2, np.inf), star), "c": Sets(np.ones((2, 3), bool), star)}
    release = table([1, 0], [19, 2]).generalize(cells)
    encoder = Encoder.fit(release)
    assert (encoder.transform(table([500, 1], [np.nan, 2])) == encoder.transform(release)).all()


def crowd(rng, rows=300):
    values = np.c_[rng.normal(50_000, 9_000, rows), rng.integers(2, size=rows)]
    return table(*values)


def stored(encoder):
    return encoder.columns, encoder.centre.tolist(), encoder.scale.tolist(), encoder.nullable.tolist()


def test_a_few_odd_people_leave_no_trace_in_the_encoder():
    usual = crowd(np.random.default_rng(0))
    odd = table(*usual.values, [7e6, 2], [-7e6, 2], [np.nan, np.nan], [9e6, 2])
    assert stored(Encoder.fit(odd.narrowed())) == stored(Encoder.fit(usual.narrowed()))
    assert stored(Encoder.fit(odd))[1:3] == ([50_000], [10_000])
    assert np.abs(Encoder.fit(odd).transform(odd)).max() == 32


def test_one_person_with_many_rows_is_still_one_person():
    usual = crowd(np.random.default_rng(0))
    odd = replace(table(*usual.values, *[[7e6, 2], [np.nan, 2]] * 10), people=np.minimum(np.arange(320), 300))
    assert stored(Encoder.fit(odd.narrowed())) == stored(Encoder.fit(usual.narrowed()))


def test_a_column_that_few_have_filled_in_stores_none_of_their_values():
    rows = crowd(np.random.default_rng(0))
    rows.values[9:, 0] = np.nan
    encoder = Encoder.fit(rows.narrowed())
    assert (encoder.centre[0], encoder.scale[0], encoder.columns[0].bounds) == (0, 1, (0, 0))


def test_a_target_is_scaled_as_coarsely_and_noise_stays_on_the_grid():
    rows = replace(crowd(np.random.default_rng(0)), target="n")
    assert TargetScale.fit(rows) == TargetScale.of(np.append(rows.truth, 7e6)) == TargetScale(50_000, 10_000, 32)
    noisy = [TargetScale.fit(rows, np.random.default_rng(seed)) for seed in range(40)]
    assert {one.scale for one in noisy} <= {5_000, 10_000, 20_000}
    assert len({one.centre for one in noisy}) > 1
    assert all(2 * one.centre % one.scale == 0 for one in noisy)
