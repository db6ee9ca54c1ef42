"""The finder's guarantee, link by link: what one person changes, the noise that hides it, and nothing else."""

import math
from dataclasses import replace

import numpy as np
import pytest

from pettk.api import Budget, Column, Guarantee, Table
from pettk.components.specs import resolve_one
from pettk.protocol.choices import default_recipe
from pettk_kernels.gaussian import exact_epsilon
from pettk_plugins.domains import finder, queries
from pettk_plugins.domains.finder import DomainFinder
from pettk_plugins.domains.queries import Queries, alarm

NEIGHBOURS = pytest.mark.parametrize("neighbours", ["replace", "add-remove"])
BUDGET = Budget(2.0, 0.05)
COLUMNS = (
    Column(name="pay", kind="numeric", decimals=2),
    Column(name="year", kind="numeric", decimals=0),
    Column(name="day", kind="numeric", decimals=0, date_format="%Y-%m-%d"),
    Column(name="town", kind="categorical", categories=("Zell", "Ulm", "Bonn", "yes")),
)


def table_with(*rows, label=0):
    """2,000 people, and one more who has these rows."""
    rng, n = np.random.default_rng(0), 2000
    values = [rng.lognormal(5, 1, n).round(2), rng.integers(2000, 2020, n), rng.integers(15_000, 16_000, n)]
    values = np.column_stack([*values, rng.integers(1, 3, n)])
    return Table(
        columns=COLUMNS,
        values=np.vstack([values, *rows]),
        labels=np.append(rng.integers(2, size=n), [label] * len(rows)).astype(int),
        classes=("home", "ward", "lone"),
        target="outcome",
        classes_declared=False,
        people=np.append(np.arange(n), [n] * len(rows)).astype(int),
    ).narrowed()


def prepare(table, neighbours, pet="synthetic:mst", share=0.5):
    guarantee = Guarantee(kind="dp", epsilon=2, delta=0, neighbours=neighbours, unit="person")
    step = DomainFinder(find_domain=share)
    return step.prepare(table, resolve_one("pets", pet), guarantee, BUDGET, np.random.default_rng(1))


def interview(table, other, neighbours, pet):
    """Prepare `table`, and then `other` with the same answers. Each query's cost and true counts in both are kept."""
    histogram, choose, asked, again = Queries.histogram, Queries.choose, [], []

    def recorded(method):
        def ask(self, counts, *rest):
            asked.append((method, counts, rest, method(self, counts, *rest)))
            return asked[-1][-1]

        return ask

    def replayed(self, counts, *rest):
        method, theirs, same, answer = asked[len(again)]
        self._spend(rest[-1])
        np.testing.assert_equal(rest, same)
        again.append((method is choose, counts - theirs, rest[-1]))
        return answer

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queries, "histogram", recorded(histogram))
        patch.setattr(Queries, "choose", recorded(choose))
        first = prepare(table, neighbours, pet)
        patch.setattr(Queries, "histogram", replayed)
        patch.setattr(Queries, "choose", replayed)
        second = prepare(other, neighbours, pet)
    assert len(again) == len(asked)
    return first, second, again


def pair_of(neighbours):
    odd = table_with(*[[-1e12, np.nan, 2_000_000, 3]] * 50, label=1)
    return odd, table_with([150, 0, 15_500, 1]) if neighbours == "replace" else table_with()


@NEIGHBOURS
@pytest.mark.parametrize("pet", ["synthetic:mst", "input:laplace", "dp:logistic"])
def test_one_person_moves_each_query_within_its_sensitivity_and_nothing_else(neighbours, pet):
    first, second, asked = interview(*pair_of(neighbours), neighbours, pet)
    moved = 1 + (neighbours == "replace")
    for chosen, difference, _ in asked:
        assert (np.ptp(np.append(difference, 0)) if chosen else np.square(difference).sum()) <= moved
    assert sum(difference.any() for _, difference, _ in asked) > 3
    assert (first.table.columns, first.table.classes) == (second.table.columns, second.table.classes)
    assert first.caveats == second.caveats
    np.testing.assert_array_equal(first.table.values[:2000], second.table.values[:2000])


def worst_case_scores(asked, neighbours, monkeypatch, trials=20_000):
    """The best test's scores on two neighbours that move every query as far as any can, from the finder's noise."""
    rng, scores, moved, rates = np.random.default_rng(2), np.zeros((2, trials)), 1 + (neighbours == "replace"), []
    monkeypatch.setattr(queries, "exponential_choice", lambda scores, rate, _: rates.append(scores[0] * float(rate)))
    for chosen, _, rho in asked:
        source = Queries(3 * rho, 0.1, rng, replaced=neighbours == "replace")
        if chosen:
            source.choose(np.array([moved, 0]), np.zeros(2), rho)
            first = 1 / (1 + np.exp([[-rates[-1] / 2], [rates[-1] / 2]]))
            scores += rates[-1] * (rng.random((2, trials)) < first)
        else:
            noise = source.histogram(np.zeros(2 * moved * trials, dtype=int), rho).reshape(2, moved, trials)
            scores += (noise.sum(axis=1) + np.array([[moved], [0]])) / source.sigma(rho) ** 2
    return scores


@NEIGHBOURS
@pytest.mark.parametrize("noise", [1, 0.5])
def test_it_passes_the_audit_and_fails_with_half_the_noise(neighbours, noise, epsilon_lower_bound, monkeypatch):
    sigma, scale = Queries.sigma, Queries.scale
    monkeypatch.setattr(Queries, "sigma", lambda self, rho: noise * sigma(self, rho))
    monkeypatch.setattr(Queries, "scale", lambda self, rho: noise * scale(self, rho))
    *_, asked = interview(*pair_of(neighbours), neighbours, "synthetic:mst")
    bound = epsilon_lower_bound(*worst_case_scores(asked, neighbours, monkeypatch), BUDGET.delta)
    assert (bound <= BUDGET.epsilon) == (noise == 1)


@pytest.mark.parametrize("epsilon", [0.3, 3, 100])
def test_the_finder_and_a_synthesizer_together_stay_within_the_stated_budget(epsilon, monkeypatch):
    spent, quiet, start = [], [], Queries.__init__
    monkeypatch.setattr(Queries, "__init__", lambda self, *a, **k: (spent.append(a[0]), start(self, *a, **k))[1])
    monkeypatch.setattr(finder, "alarm", lambda count, cost, *rest: quiet.append(cost))
    table, pet = table_with(), resolve_one("pets", f"synthetic:mst epsilon={epsilon}")
    table = replace(table, classes=("no", "yes", "lone"), people=None).take(np.arange(6000) % 2000)
    recipe = default_recipe(pet, table)
    (made,) = recipe.make([(table, np.random.default_rng(0))])
    share = DomainFinder().spends(table, pet, pet.guarantee(table)).epsilon
    rho = spent[0] + replace(pet, epsilon=epsilon - share).guarantee(table).rho
    assert (made.guarantee.epsilon, made.guarantee.delta) == (epsilon, pytest.approx(1e-7))
    # A Gaussian mechanism of this ρ is the yardstick: no conversion can beat it, and a good one comes near.
    assert 0.85 * epsilon < exact_epsilon(1 / math.sqrt(2 * rho), made.guarantee.delta) + quiet[0] <= epsilon


@pytest.mark.parametrize("rho", [1e-3, 0.1, 1000])
def test_one_persons_name_passes_no_more_often_than_allowed(rho):
    source = Queries(2 * rho, 0.01, np.random.default_rng(0), replaced=True)
    passed = np.mean(source.histogram(np.ones(100_000, dtype=int), rho) >= source.threshold(rho))
    assert (0.008 if rho < 0.01 else 0) <= passed <= 0.01


def test_the_alarm_changes_by_no_more_than_its_two_rates():
    class Coin:
        def random(self):
            return self

        def __lt__(self, chance):
            chances.append(chance)

    chances = []
    for count in range(-2, 400):
        alarm(count, 0.05, 0.5, 1e-8, Coin())
    before, after = np.array(chances[:-1]), np.array(chances[1:])
    assert (chances[:3], chances[-1] > 0.999) == ([0, 0, 0], True)
    assert ((before <= after) & (after <= math.exp(0.5) * before + 1e-8)).all()
    assert (1 - before <= math.exp(0.05) * (1 - after) + 1e-8).all()


def test_the_order_of_rows_and_of_categories_does_not_show():
    table = replace(table_with(), people=None)
    town = replace(table.columns[3], categories=table.columns[3].categories[::-1])
    turned = table.recoded([*table.columns[:3], town]).take(np.arange(len(table))[::-1])
    turned = replace(turned, classes=("ward", "home"), labels=1 - turned.labels)
    for one in (prepare(table, "replace").table, prepare(turned, "replace").table):
        assert (one.columns[3].categories, one.classes) == (("Bonn", "Ulm"), ("home", "ward"))
