from dataclasses import replace

import numpy as np

from pettk.api import UNKNOWN, Column, Encoder, Intervals, Sets, Table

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
