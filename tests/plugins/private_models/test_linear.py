"""dp:linear: its accounting, query by query, and what it learns."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from pettk.api import UNKNOWN, Budget, Column, Encoder, InputError, Table
from pettk.testing import example_table
from pettk_kernels.gaussian import exact_sigma
from pettk_plugins.private_models import linear
from pettk_plugins.private_models.linear import PrivateLinear


def regression(rows, seed=0):
    table = example_table(rows, seed=seed)
    age, _, score, city, _ = table.values.T
    cost = 1000 + 2 * age + 30 * score + 40 * (city == 1) + default_rng(seed).normal(0, 25, rows)
    columns = (*table.columns, Column(name="cost", kind="numeric"))
    values, labels = np.column_stack([table.values, cost]), np.zeros(rows, dtype=int)
    return Table(columns=columns, values=values, labels=labels, classes=("",), target="cost").narrowed()


@pytest.mark.parametrize("rows_per_person", [1, 3])
def test_the_exact_privacy_loss(monkeypatch, rows_per_person):
    """Each table is given the same noisy answers, so that the distance between their exact ones is the μ spent."""
    ask, answers, scaled = linear.Queries.ask, {}, []

    def replay(self, name, steps, sensitivity, unit=1.0):
        assert (steps == np.rint(steps)).all()
        answer = ask(self, name, steps, sensitivity, unit)
        scaled[-1].append(steps.ravel() * unit / linear._STEPS**2 / answer[1])
        return answers.setdefault(name, answer)

    monkeypatch.setattr(linear.Queries, "ask", replay)
    base, pet = regression(400), PrivateLinear(epsilon=3, rows_per_person=rows_per_person)
    cells = [-1e9, 1e9], [-1e9, 1e9, np.nan], [-1e9, 1e9], [0, np.nan, UNKNOWN], [0, 1], [-1e9, 1100, 1e9]
    for row, count in itertools.product(itertools.product(*cells), {1, rows_per_person}):
        table = base.with_rows(np.vstack([base.values, [row] * count]), np.zeros(400 + count))
        scaled.append([])
        pet.learn(replace(table, people=np.minimum(np.arange(len(table)), 400)), default_rng(0))
    exact = np.array([np.concatenate(parts) for parts in scaled])
    spent = max(np.linalg.norm(exact - one, axis=1).max() for one in exact)
    # Above a half, so that half the noise would fail.
    assert 0.6 < spent * exact_sigma(Budget(3, 1e-5)) <= 1
    assert (len(scaled[0]), sum(linear._SHARES.values())) == (len(linear._SHARES), pytest.approx(1))


def test_with_no_noise_it_is_least_squares():
    train, test = regression(2000), regression(500, seed=1)
    encoder = Encoder.from_domain(train.features.columns)
    theirs = LinearRegression().fit(encoder.transform(train), train.truth).predict(encoder.transform(test))
    assert r2_score(theirs, PrivateLinear(epsilon=1e9).learn(train, default_rng(0))(test)[:, 0]) > 0.999


def test_bounds_five_times_too_wide_cost_little():
    train, test = regression(5000), regression(1000, seed=1)
    wide = [replace(c, bounds=tuple(np.array(c.bounds) + np.ptp(c.bounds) * np.array([-1, 3]))) for c in train.columns]
    tight, loose = (
        r2_score(test.truth, PrivateLinear(epsilon=3).learn(table, default_rng(0))(test)[:, 0])
        for table in (train, replace(train, columns=tuple(wide)))
    )
    assert tight > 0.8
    assert loose > tight - 0.05


@pytest.mark.parametrize("epsilon", [1e-9, 1e12])
@pytest.mark.parametrize("rows", [0, 1, 50])
def test_predictions_stay_within_the_targets_bounds(epsilon, rows):
    table = regression(50)
    predicted = PrivateLinear(epsilon=epsilon).learn(table.take(np.arange(rows)), default_rng(0))(table)
    assert ((table.truth.min() - 1e-9 <= predicted) & (predicted <= table.truth.max() + 1e-9)).all()


def test_delta_follows_the_people_and_says_so():
    table = regression(10).take(np.zeros(40_000, dtype=int))
    grouped = replace(table, people=np.arange(40_000) // 2)
    assert [PrivateLinear().guarantee(one).delta for one in (table, grouped)] == pytest.approx([2.5e-6, 5e-6])
    assert "row-count-public" in PrivateLinear().guarantee(table).caveats
    with pytest.raises(InputError, match="below 1/20000"):
        PrivateLinear(delta=1e-4).check(grouped)
