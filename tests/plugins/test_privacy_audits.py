"""Statistical audits: a lower bound on ε from outputs on two neighbouring inputs. Less noise must be caught."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from pettk.api import UNKNOWN, Bounds, Budget, Column, Table
from pettk.components.specs import resolve_one
from pettk_plugins.perturbation.input_noise import input_pet

ADDITIVE = ["laplace", "gaussian", "analytic-gaussian", "staircase"]
DISCRETE = ["snapping", "geometric", "randomized-response", "exponential"]
NAN = np.nan


def log_ratios(first, second):
    """Each output's log-likelihood ratio, by a histogram of each column that is learnt on the even rows."""
    scores = np.zeros((2, len(first)))
    for pair in np.nan_to_num(np.stack([first, second]), nan=1e300).transpose(2, 0, 1):
        cuts = np.unique(np.quantile(pair[:, :4000:2], np.linspace(0, 1, 25), method="lower"))
        bins = np.searchsorted(cuts, pair)
        ours, theirs = (np.bincount(row[::2], minlength=len(cuts) + 1) + 20 for row in bins)
        scores += np.log(ours / theirs)[bins]
    return scores


def halved(name):
    """The mechanism with half its noise. Where the noise is not added, that is what twice the ε gives."""
    honest = type(resolve_one("mechanisms", name))

    @dataclass(frozen=True, kw_only=True)
    class Halved(honest):
        def randomize(self, values, domain, budget, rng):
            if name in DISCRETE:
                return super().randomize(values, domain, Budget(2 * budget.epsilon), rng)
            return (domain.clip(values) + super().randomize(values, domain, budget, rng)) / 2

    return Halved


@pytest.fixture
def audit_mechanism(epsilon_lower_bound):
    def audit(mechanism, columns, budget):
        rng = np.random.default_rng(0)
        domain = Bounds(np.zeros(columns), np.full(columns, 4.0), np.arange(columns) % 2 == 0)
        first, second = (
            mechanism.randomize(np.full((100_000, columns), value), domain, budget, rng) for value in (4.0, 0)
        )
        spent = mechanism.spent(domain, budget)
        return epsilon_lower_bound(*log_ratios(first, second), spent.delta) / spent.epsilon

    return audit


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("name", ADDITIVE + DISCRETE)
def test_mechanism_passes_and_fails_with_half_the_noise(audit_mechanism, name, columns):
    budget = Budget(2.0, 1e-3)
    assert audit_mechanism(resolve_one("mechanisms", name), columns, budget) <= 1
    assert audit_mechanism(halved(name)(), columns, budget) > 1


def test_classic_gaussian_breaks_the_epsilon_it_was_asked_for_and_keeps_the_one_it_reports():
    gaussian, budget, rng = resolve_one("mechanisms", "gaussian"), Budget(20.0, 1e-3), np.random.default_rng(0)
    domain = Bounds(np.zeros(1), np.ones(1))
    noisy = gaussian.randomize(np.ones((100_000, 1)), domain, budget, rng)
    loss = (noisy - 0.5) / noisy.var()
    asked, reported = (np.maximum(-np.expm1(e - loss), 0).mean() for e in (20, gaussian.spent(domain, budget).epsilon))
    assert asked > 50 * budget.delta
    assert reported == pytest.approx(budget.delta, rel=0.3)


COLUMNS = (
    Column(name="wide", kind="numeric", bounds=(-1000, 9000), decimals=0, declared=True),
    Column(name="narrow", kind="numeric", bounds=(0, 0.01), declared=True),
    Column(name="optional", kind="numeric", bounds=(5, 6), nullable=True, declared=True),
    Column(name="constant", kind="numeric", bounds=(3, 3), declared=True),
    Column(name="city", kind="categorical", categories=("a", "b", "c"), nullable=True, declared=True),
    Column(name="smoker", kind="categorical", categories=("no", "yes"), declared=True),
    Column(name="planet", kind="categorical", categories=("earth",), declared=True),
)
LOWEST = [-1000, 0, 5, 3, 0, 0, 0]
NEIGHBOURS = {
    "opposite": [9000, 0.01, 6, 3, 2, 1, 0],
    "missing": [9000, 0.01, NAN, 3, NAN, 1, 0],
    "outside the domain": [1e12, NAN, np.inf, 4, UNKNOWN, NAN, UNKNOWN],
}


def table_of(rows, labels, columns=COLUMNS):
    values = np.array(rows, dtype=float)
    return Table(columns=columns, values=values, labels=np.array(labels), classes=("x", "y"), target="t")


@pytest.fixture
def audit_release(epsilon_lower_bound):
    def audit(pet, neighbour, count=60_000):
        rng, outputs = np.random.default_rng(0), []
        for row, label in ((NEIGHBOURS[neighbour], 1), (LOWEST, 0)):
            released = pet.release(table_of([row], [label]).take(np.zeros(count, dtype=int)), rng).table
            outputs.append(np.column_stack([released.values, released.labels]))
        delta = pet.guarantee(table_of([LOWEST], [0])).delta
        return epsilon_lower_bound(*log_ratios(*outputs), delta)

    return audit


def input_noise(name, epsilon, **options):
    pet = input_pet(type(resolve_one("mechanisms", name)))
    return pet(epsilon=epsilon, **options, **({"delta": 1e-6} if "gaussian" in name else {}))


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
@pytest.mark.parametrize("name", ADDITIVE + DISCRETE)
def test_a_whole_row_costs_at_most_epsilon(audit_release, name, neighbour):
    assert 0.8 < audit_release(input_noise(name, 2.0), neighbour) <= 2


@pytest.mark.parametrize("name", ADDITIVE + DISCRETE)
def test_a_release_with_half_the_noise_is_caught(audit_release, name):
    assert audit_release(input_noise(name, 4.0), "missing") > 2


@pytest.mark.parametrize(
    ("option", "caveat"), [({"labels": "keep"}, "labels-unprotected"), ({"per": "value"}, "epsilon-per-value")]
)
def test_the_options_that_break_a_rows_epsilon_say_so(audit_release, option, caveat):
    pet = input_noise("laplace", 2.0, **option)
    assert audit_release(pet, "opposite") > 2
    assert caveat in pet.guarantee(table_of([LOWEST], [0])).caveats


@pytest.mark.parametrize("column", [2, 4])
def test_epsilon_per_value_covers_whether_it_is_missing(epsilon_lower_bound, column):
    pet, rng = input_noise("staircase", 2.0, per="value"), np.random.default_rng(0)
    outputs = [
        pet.release(table_of([row], [0]).take(np.zeros(60_000, dtype=int)), rng).table.values[:, [column]]
        for row in (LOWEST, NEIGHBOURS["missing"])
    ]
    assert 1 < epsilon_lower_bound(*log_ratios(*outputs)) <= 2


@pytest.mark.parametrize("rows_per_person", [1, 3])
@pytest.mark.parametrize("name", ["laplace", "analytic-gaussian", "exponential"])
def test_a_person_with_many_rows_costs_at_most_epsilon(epsilon_lower_bound, name, rows_per_person):
    def audit(pet, grouped):
        """All that is released of a person with 8 rows, against one with 2 rows, or without --group also 8."""
        rng, outputs = np.random.default_rng(0), []
        for row, label, rows in ((NEIGHBOURS["missing"], 1, 8), (LOWEST, 0, 2 if grouped else 8)):
            people = np.repeat(np.arange(15_000), rows)
            table = replace(table_of([row], [label]).take(people * 0), people=people if grouped else None)
            release = pet.release(table, rng)
            order = np.argsort(people[release.sources], kind="stable")
            outputs.append(np.column_stack([release.table.values, release.table.labels])[order].reshape(15_000, -1))
        assert pet.guarantee(table).unit == ("person" if grouped else "row")
        return epsilon_lower_bound(*log_ratios(*outputs), pet.guarantee(table).delta)

    pet = input_noise(name, 2.0, rows_per_person=rows_per_person)
    assert 0.3 < audit(pet, grouped=True) <= 2
    if rows_per_person == 1:
        assert audit(pet, grouped=False) > 2
