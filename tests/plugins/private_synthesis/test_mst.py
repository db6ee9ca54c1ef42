import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import chisquare, norm

from pettk.api import Column, InputError, Table
from pettk.testing.tables import example_table
from pettk_plugins.private_synthesis import curator, mst
from pettk_plugins.private_synthesis.curator import Curator, rho_for
from pettk_plugins.private_synthesis.grid import Grid
from pettk_plugins.private_synthesis.mst import MST


def declared(table):
    return replace(table, columns=tuple(replace(column, declared=True) for column in table.columns))


def gaussian_delta(epsilon, rho):
    """The exact δ of a Gaussian mechanism that is ρ-zCDP (Balle and Wang 2018)."""
    mu = math.sqrt(2 * rho)
    return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu))


@pytest.mark.parametrize("epsilon", [0.01, 1, 10, 1000])
@pytest.mark.parametrize("delta", [1e-4, 1e-9])
def test_the_conversion_is_safe_and_wastes_little(epsilon, delta):
    rho = rho_for(epsilon, delta)
    assert gaussian_delta(epsilon, rho) <= delta
    assert rho >= (math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))) ** 2


def observed_rho(monkeypatch, pet, table):
    """What a release costs, from the noise seen in each histogram over many runs and what each choice is given."""
    errors, choices = [], []
    measure, choose = Curator.measure, Curator.choose

    def watched_measure(self, variables, rho, pooled=False):
        noisy, exact = measure(self, variables, rho, pooled), self._histogram(variables)
        errors[-1].append((noisy - (exact.sum(axis=0) if pooled else exact)).ravel())
        return noisy

    def watched_choose(self, scores, rho):
        choices.append(rho)
        return choose(self, scores, rho)

    monkeypatch.setattr(Curator, "measure", watched_measure)
    monkeypatch.setattr(Curator, "choose", watched_choose)
    for seed in range(100):
        errors.append([])
        pet.release(table, np.random.default_rng(seed))
    return sum(0.5 / np.concatenate(step).var() for step in zip(*errors, strict=True)) + sum(choices) / len(errors)


@pytest.mark.parametrize("favour_target", [True, False])
def test_the_noise_that_is_drawn_pays_for_the_guarantee(monkeypatch, favour_target):
    pet = MST(epsilon=1, favour_target=favour_target)
    assert observed_rho(monkeypatch, pet, example_table(2000)) == pytest.approx(rho_for(1, pet.delta), rel=0.06)


def test_that_audit_fails_with_half_the_noise(monkeypatch):
    monkeypatch.setattr(curator, "gaussian_sigma", lambda rho: math.sqrt(0.5 / rho) / 2)
    rho = observed_rho(monkeypatch, MST(epsilon=1), example_table(2000))
    assert brentq(lambda epsilon: gaussian_delta(epsilon, rho) - 1e-9, 0.01, 50) > 1.5


def test_choices_follow_the_exponential_mechanism():
    scores, epsilon = np.array([0.0, 1.0, 2.0, 4.0]), 1.0
    chooser = Curator(np.zeros(1, dtype=int), 1, math.inf, np.random.default_rng(0))
    seen = np.bincount([chooser.choose(scores, epsilon**2 / 8) for _ in range(4000)])
    assert chisquare(seen, 4000 * softmax(epsilon * scores / 2)).pvalue > 0.01
    assert chisquare(seen, 4000 * softmax(epsilon * scores)).pvalue < 1e-9


def test_the_budget_cannot_be_overspent(monkeypatch):
    monkeypatch.setattr(mst, "_TREE", mst._TREE + 0.01)
    with pytest.raises(RuntimeError, match="overspent"):
        MST().release(example_table(), np.random.default_rng(0))


def test_the_rows_reach_the_release_only_through_the_curator(monkeypatch):
    """Given one table's noisy answers, another table of another length gives the same release."""
    first = declared(example_table(600))
    second = first.with_rows(example_table(90, seed=1).values, example_table(90, seed=1).labels)
    answers, replaying = [], False

    def taped(method):
        def answer(self, *arguments, **options):
            if replaying:
                return answers.pop(0)
            self._rng = np.random.default_rng(len(answers))
            answers.append(method(self, *arguments, **options))
            return answers[-1]

        return answer

    monkeypatch.setattr(Curator, "measure", taped(Curator.measure))
    monkeypatch.setattr(Curator, "choose", taped(Curator.choose))
    one = MST(epsilon=5).release(first, np.random.default_rng(0)).table
    replaying = True
    other = MST(epsilon=5).release(second, np.random.default_rng(0)).table
    np.testing.assert_array_equal(one.values, other.values)
    np.testing.assert_array_equal(one.labels, other.labels)


def test_the_row_count_is_noisy_unless_given():
    table = example_table(500)
    assert len({len(MST().release(table, np.random.default_rng(seed)).table) for seed in range(5)}) > 2
    assert len(MST(rows=77).release(table, np.random.default_rng(0)).table) == 77
    assert len(MST(epsilon=1e-6).release(table, np.random.default_rng(0)).table) <= 1000


def test_the_guarantee_names_its_neighbours_and_caveats():
    table = example_table()
    guarantee = MST(epsilon=2).guarantee(table)
    assert (guarantee.kind, guarantee.epsilon, guarantee.neighbours) == ("dp", 2, "add-remove")
    assert "bounds-from-data" in guarantee.caveats
    assert "bounds-from-data" not in MST().guarantee(declared(table)).caveats


def test_a_delta_that_allows_publishing_rows_is_refused():
    MST(delta=0.004).check(example_table(200))
    with pytest.raises(InputError, match=r"delta below 0\.005"):
        MST(delta=0.005).check(example_table(200))


def test_it_keeps_an_interaction_with_the_target_only_if_it_favours_the_target():
    values = np.random.default_rng(0).integers(2, size=(4000, 4)).astype(float)
    columns = tuple(Column(name=name, kind="categorical", categories=("0", "1")) for name in "abcd")
    labels = (values[:, 1] != values[:, 3]).astype(int)
    table = Table(columns=columns, values=values, labels=labels, classes=("same", "different"), target="y")

    def agreement(pet):
        made = pet.release(table, np.random.default_rng(0)).table
        return np.mean(made.labels == (made.values[:, 1] != made.values[:, 3]))

    assert agreement(MST()) > 0.93
    assert agreement(MST(favour_target=False)) < 0.6


@pytest.mark.parametrize("decimals", [0, 2, None])
@pytest.mark.parametrize("bins", [2, 7, 64])
@pytest.mark.parametrize("bounds", [(-3.0, 40.0), (5.0, 5.0), (0.0, 1.0)])
def test_a_value_drawn_from_a_cell_lies_in_that_cell(decimals, bins, bounds):
    grid = Grid.of(Column(name="x", kind="numeric", bounds=bounds, decimals=decimals, nullable=True), bins)
    cells = np.repeat(np.arange(len(grid)), 20)
    values = grid.decode(cells, np.random.default_rng(0))
    np.testing.assert_array_equal(grid.encode(values), cells)
    assert bounds[0] <= np.nanmin(values) <= np.nanmax(values) <= bounds[1]
    assert grid.encode(np.array([-1e9, 1e9])).tolist() == [0, len(grid) - 2]
