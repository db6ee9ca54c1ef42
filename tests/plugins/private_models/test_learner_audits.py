"""Statistical audits of the private learners: a lower bound on ε from models of two neighbouring tables."""

import numpy as np
import pytest

from pettk.api import Column, Encoder, Table
from pettk.components.specs import resolve_one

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
