from dataclasses import replace

import numpy as np
import pytest

from pettk.api import Column, Guarantee, Intervals, Table
from pettk.protocol.anonymity import BrokenGuarantee, verify


def table(zones, salaries):
    columns = (Column(name="zone", kind="numeric"), Column(name="salary", kind="numeric"))
    values, labels = np.column_stack([zones, salaries]).astype(float), np.arange(len(zones)) % 2
    return Table(columns=columns, values=values, labels=labels, classes=("a", "b"), target="y", sensitive="salary")


def holds(release, **claim):
    try:
        verify(release, Guarantee(kind="k-anonymity", **claim))
    except BrokenGuarantee:
        return False
    return True


def test_missing_cells_are_a_group_and_no_sensitive_value():
    release = table([1, 1, 1, np.nan, np.nan, np.nan], [5, 6, 7, 5, 6, np.nan])
    assert [holds(release, k=k) for k in (3, 4)] == [True, False]
    assert [holds(release, k=3, l=l) for l in (2, 3)] == [True, False]


def test_intervals_with_one_midpoint_are_two_groups():
    cells = Intervals(np.array([0.0, 0, 4, 4]), np.array([10.0, 10, 6, 6]), np.zeros(4, bool))
    release = table([5, 5, 5, 5], [1, 2, 3, 4]).generalize({"zone": cells})
    assert [holds(release, k=k) for k in (2, 3)] == [True, False]


@pytest.mark.parametrize(
    ("salaries", "distance"), [([3, 4, 5, 6, 8, 11, 7, 9, 10], 0.375), ([3, 5, 9, 6, 8, 11, 4, 7, 10], 1 / 6)]
)
def test_t_closeness_of_ordered_values(salaries, distance):
    release = table(np.arange(9) // 3, salaries)
    assert [holds(release, k=3, t=t) for t in (distance, distance - 0.001)] == [True, False]


def test_without_a_sensitive_column_the_target_is_checked():
    release = replace(table([0, 0, 0, 1, 1, 1], [0] * 6), sensitive=None)
    assert [holds(release, k=3, l=2, t=t) for t in (1 / 6, 0.16)] == [True, False]


def test_k_counts_people_where_the_guarantee_says_so():
    release = replace(table([1] * 4 + [2] * 4, range(8)), people=np.array([0, 0, 0, 1, 1, 2, 3, 3]))
    assert holds(release, k=4)
    assert [holds(release, k=k, unit="person") for k in (2, 3)] == [True, False]
    assert not holds(replace(release, people=None), k=2, unit="person")


def test_l_needs_as_many_people_as_values():
    # Three people and three values, but two of the values are one person's.
    release = replace(table([1] * 5, [5, 6, 7, 5, 5]), people=np.array([0, 0, 0, 1, 2]))
    assert holds(release, k=3, l=3)
    assert [holds(release, k=3, l=l, unit="person") for l in (2, 3)] == [True, False]
