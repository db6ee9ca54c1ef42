"""Statistical audits of the private learners: a lower bound on ε from models of two neighbouring tables."""

from dataclasses import replace

import numpy as np
import pytest

from pettk.api import Column, Encoder, Table
from pettk.components.specs import resolve_one
from pettk_plugins.private_models import linear

SMOKER = Column(name="smoker", kind="categorical", categories=("no", "yes"), declared=True)


def one_row(label, columns):
    values = np.ones((1, columns))
    return Table(columns=(SMOKER,) * columns, values=values, labels=np.array([label]), classes=("x", "y"), target="t")


def forest_score(pet, table, rng):
    return pet.learn(table, rng)(table)[0, 1]


def logistic_score(pet, table, rng):
    return np.log(pet.learn(table, rng)(table)[0]) @ [-1, 1]


def naive_bayes_score(pet, table, rng):
    measured = pet.measure(Encoder.from_domain(table.columns), table, rng)
    return sum(
        np.clip(part.values[:, -1], 0, 1) @ [-1, 1] / part.deviation for part in (measured.counts, measured.tallies)
    )


@pytest.mark.parametrize(
    ("spec", "score", "columns", "count", "factor"),
    [
        ("dp:forest trees=1 depth=1", forest_score, 1, 2000, 2),
        ("dp:naive-bayes", naive_bayes_score, 1, 4000, 2),
        # A changed label moves the gradient by half of the worst case, which no pair of small tables reaches.
        # Half the noise is caught by the test of the noise that the weights imply.
        ("dp:logistic", logistic_score, 0, 1500, 4),
    ],
)
def test_a_private_model_passes_and_fails_with_less_noise(epsilon_lower_bound, spec, score, columns, count, factor):
    def audit(epsilon):
        pet, rng = resolve_one("pets", f"{spec} epsilon={epsilon}"), np.random.default_rng(0)
        tables = [one_row(label, columns) for label in (1, 0)]
        return epsilon_lower_bound(*(np.array([score(pet, table, rng) for _ in range(count)]) for table in tables))

    assert audit(1) <= 1 < audit(factor)


NUMBERS = tuple(Column(name=name, kind="numeric", bounds=(-1, 1), declared=True) for name in "xt")


def with_outliers(side, count):
    """A regression whose first rows lie far out, with the target on this `side`, among 300 that say nothing."""
    values = np.vstack([[[1, side]] * count, np.tile([[0.1, 0], [-0.1, 0]], (150, 1))])
    return Table(columns=NUMBERS, values=values, labels=np.zeros(len(values), dtype=int), classes=("",), target="t")


def audit_predictions(epsilon_lower_bound, pet, tables, count):
    """From the last output for the first row."""
    model, rng = pet.adapt(resolve_one("models", pet.default_model)), np.random.default_rng(0)
    row = tables[0].take(np.arange(1))
    scores = (np.array([model.fit(table, rng)(row)[0, -1] for _ in range(count)]) for table in tables)
    return epsilon_lower_bound(*scores, pet.guarantee(tables[0]).delta)


@pytest.mark.parametrize(("noise", "passes"), [(1, True), (0.5, False)])
def test_linears_queries_pass_and_fail_with_half_the_noise(epsilon_lower_bound, monkeypatch, noise, passes):
    """Both tables are clipped by the same earlier answers, and each query is then answered 100,000 times."""
    ask, first_answers, asked = linear.Queries.ask, {}, {}

    def repeat(self, name, steps, sensitivity, unit=1.0):
        answers, deviation = ask(self, name, np.tile(steps.ravel(), (100_000, 1)), noise * sensitivity, unit)
        exact = steps * unit / linear._STEPS**2
        asked.setdefault(name, []).append((exact.ravel() / deviation, answers / deviation))
        return first_answers.setdefault(name, (answers[0].reshape(exact.shape), deviation))

    monkeypatch.setattr(linear.Queries, "ask", repeat)
    rng = np.random.default_rng(0)
    for side in (1, -1):
        linear.PrivateLinear(epsilon=1, delta=1e-3).learn(with_outliers(side, 1), rng)
    scores = (sum(pair[side][1] @ (pair[0][0] - pair[1][0]) for pair in asked.values()) for side in (0, 1))
    assert (epsilon_lower_bound(*scores, 1e-3) <= 1) == passes


@pytest.mark.parametrize(
    "spec", ["dp:forest trees=1 depth=1", "dp:naive-bayes", "dp:logistic", "dp:linear delta=0.002"]
)
def test_a_person_with_many_rows_stays_under_the_ceiling(epsilon_lower_bound, spec):
    if "linear" in spec:
        by_row = [with_outliers(side, 50) for side in (1, -1)]
    else:
        by_row = [one_row(label, 1).take(np.zeros(50, dtype=int)) for label in (1, 0)]
    by_person = [replace(table, people=np.maximum(np.arange(len(table)), 49)) for table in by_row]
    pet = resolve_one("pets", f"{spec} rows_per_person=10")
    assert (pet.guarantee(by_row[0]).unit, pet.guarantee(by_person[0]).unit) == ("row", "person")
    assert audit_predictions(epsilon_lower_bound, pet, by_person, 200) <= 1
    assert audit_predictions(epsilon_lower_bound, pet, by_row, 200) > 1
