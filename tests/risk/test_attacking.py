from dataclasses import dataclass, replace

import numpy as np
import pytest

from pettk.api import Attack, Incompatible, Scores
from pettk.risk.attacking import Ordering, score_round
from pettk.testing.tables import example_table

TABLE = example_table(200, missing=0)
MEMBERS = np.arange(200) < 100


def spy(needs, values=lambda evidence: evidence.rows.values[:, 2], table=TABLE, **parts):
    seen = []

    @dataclass(frozen=True, kw_only=True)
    class Spy(Attack):
        name = "spy"

        def score(self, evidence, rng):
            seen.append(evidence)
            return Scores(values(evidence))

    Spy.needs = frozenset(needs)
    return score_round(Spy(), table, MEMBERS, np.random.default_rng(0), **parts), seen[0]


def test_order_gives_nothing_away_and_scores_return_to_their_rows():
    scores, evidence = spy({"release"}, release=TABLE.take(MEMBERS))
    assert np.array_equal(scores.values, TABLE.values[:, 2])
    assert 0.35 < np.isin(evidence.rows.values[:100, 1], TABLE.values[MEMBERS, 1]).mean() < 0.7
    assert not np.array_equal(evidence.release.values, TABLE.values[MEMBERS])


def test_a_common_shuffle_hides_as_much_and_gives_each_attack_its_own_copy():
    release = TABLE.take(MEMBERS)
    parts = {"release": release, "ordering": Ordering.of(TABLE, release, np.random.default_rng(1))}
    (scores, first), (_, second) = spy({"release"}, **parts), spy({"release"}, **parts)
    assert np.array_equal(scores.values, TABLE.values[:, 2])
    assert 0.35 < np.isin(first.rows.values[:100, 1], release.values[:, 1]).mean() < 0.7
    assert not np.array_equal(first.release.values, release.values)
    for one, other in ((first.rows, second.rows), (first.release, second.release)):
        assert np.array_equal(one.values, other.values)
        assert not np.shares_memory(one.values, other.values)
    assert first.shared is second.shared
    assert spy({"release", "auxiliary"}, **parts)[1].shared is not first.shared


def test_the_release_gets_the_codes_of_the_real_rows():
    west = TABLE.take(TABLE.values[:, 3] == 3).narrowed()
    assert (west.values[:, 3] == 0).all()
    assert (spy({"release"}, release=west)[1].release.values[:, 3] == 3).all()


def test_auxiliary_rows_are_held_out_rows_that_are_not_scored():
    scores, evidence = spy({"auxiliary"})
    aside = np.isnan(scores.values)
    assert (aside.sum(), aside[MEMBERS].sum()) == (50, 0)
    assert sorted(evidence.auxiliary.values[:, 2]) == sorted(TABLE.values[aside, 2])
    assert abs(TABLE.labels[aside].sum() - TABLE.labels[~aside & ~MEMBERS].sum()) <= 1


def test_training_loss_is_that_of_the_members():
    right = np.where(MEMBERS, 0.9, 0.2)
    predictions = np.where(np.arange(2) == TABLE.labels[:, None], right[:, None], 1 - right[:, None])
    assert spy({"predictions"}, predictions=predictions)[1].training_loss == pytest.approx(-np.log(0.9))


def test_no_scores_or_no_release_give_a_reason_and_a_wrong_shape_an_error():
    with pytest.raises(Incompatible, match="scored no member"):
        spy(set(), lambda evidence: np.full(200, np.nan))
    with pytest.raises(Incompatible, match="no rows"):
        spy({"release"}, release=replace(TABLE, values=TABLE.values[:0], labels=TABLE.labels[:0]))
    with pytest.raises(ValueError, match="shape"):
        spy(set(), lambda evidence: np.zeros(1))


def test_auxiliary_rows_are_whole_people_whose_numbers_say_nothing():
    table = replace(TABLE, people=np.arange(200) // 4)
    scores, evidence = spy({"auxiliary"}, table=table)
    aside = np.isnan(scores.values).reshape(50, 4)
    assert (aside.all(axis=1) == aside.any(axis=1)).all()
    assert aside.all(axis=1).sum() in (12, 13)
    inside = np.isin(evidence.rows.values[:, 1], TABLE.values[MEMBERS, 1])
    assert abs(np.corrcoef(evidence.rows.people, inside)[0, 1]) < 0.4
    assert (np.bincount(evidence.rows.people) == 4).all()
