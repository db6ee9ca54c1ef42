import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pettk.api import InputError
from pettk.protocol.rounds import duplicates, make_rounds
from pettk.testing import example_table


@given(st.integers(20, 150), st.integers(2, 5), st.integers(0, 99))
def test_halves_are_stratified_complementary_pairs(rows, classes, seed):
    table = example_table(rows, classes=classes)
    rounds = make_rounds(table, repeats=6, train_fraction=0.5, seed=seed)
    assert (rounds.members[::2] == ~rounds.members[1::2]).all()
    for members in rounds.members:
        assert abs(members.sum() - rows / 2) <= 1
        assert (np.abs(np.bincount(table.labels[members]) - np.bincount(table.labels) / 2) <= 0.5).all()
    assert list(rounds.references(3)) == [0, 1, 4, 5]


@given(st.sampled_from([0.3, 0.7, 0.9]), st.integers(0, 99))
def test_at_another_fraction_each_row_is_a_member_about_equally_often(fraction, seed):
    members = make_rounds(example_table(200), repeats=8, train_fraction=fraction, seed=seed).members
    assert (np.abs(members.sum(axis=1) - 200 * fraction) <= 1).all()
    assert np.abs(members.sum(axis=0) - 8 * fraction).max() <= 1.25


def test_rounds_differ_from_pair_to_pair_and_from_seed_to_seed():
    first, other = (make_rounds(example_table(), repeats=8, train_fraction=0.5, seed=seed).members for seed in (0, 1))
    assert len(np.unique(np.vstack([first, other]), axis=0)) == 16


def test_a_group_stays_on_one_side_and_is_resampled_whole():
    groups = np.arange(200) // 4
    rounds = make_rounds(example_table(200), repeats=4, train_fraction=0.5, seed=0, groups=groups)
    for array in (rounds.members, rounds.weights()):
        assert (array.reshape(len(array), 50, 4) == array[:, ::4, None]).all()
    with pytest.raises(InputError, match="one group"):
        make_rounds(example_table(200), repeats=4, train_fraction=0.5, seed=0, groups=groups * 0)


def test_duplicates_are_resampled_together_missing_cells_included():
    table = example_table(50, missing=0.5).take(np.tile(np.arange(50), 2))
    assert list(duplicates(table)) == [*range(50)] * 2
    weights = make_rounds(table, repeats=2, train_fraction=0.5, seed=0).weights()
    assert (weights[:, :50] == weights[:, 50:]).all()
    assert (weights[0] == 1).all()
