"""The guarantee, link by link: what one person changes, the noise that hides it, and that nothing else gets through."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from pettk.api import UNKNOWN
from pettk.testing.tables import example_table
from pettk_kernels.gaussian import rho_for
from pettk_plugins.private_synthesis import AIM, MST, curator, mst
from pettk_plugins.private_synthesis.curator import Contest, Curator

PETS = pytest.mark.parametrize("kind", [MST, AIM])
OUTSIDE = [1e300, np.nan, -np.inf, UNKNOWN, np.nan]
ORDINARY = [40, 20.25, 0.5, 1, 0]


def declared(table):
    return replace(table, columns=tuple(replace(column, declared=True) for column in table.columns))


def neighbours(row, copies):
    """A table, and the same with one more person, who has this many rows. With one row, there is no --group."""
    table = declared(example_table(600))
    more = table.with_rows(np.vstack([table.values, [row] * copies]), np.append(table.labels, [1] * copies))
    if copies == 1:
        return table, more
    people = np.append(np.arange(len(table)) // 2, [10**6] * copies)
    return replace(table, people=people[: len(table)]), replace(more, people=people)


def interview(pet, table, other):
    """Make a release of `table`, and put each of its questions to `other` too.

    The result is (ρ, the L2 distance of the two true answers) for each histogram, and the ρ that the choices cost by
    the range of the differences in their scores.
    """
    shadow, histograms, choices = pet._curator(other, np.random.default_rng(0)), [], []
    recode, measure, contest, choose = Curator.recode, Curator.measure, Curator.contest, curator.exponential_choice
    draw, differences = Contest.choose, []

    def recode_both(self, *arguments):
        recode(self, *arguments)
        recode(shadow, *arguments)

    def measure_both(self, marginal, rho):
        histograms.append((rho, np.linalg.norm(np.ravel(self._histogram(marginal) - shadow._histogram(marginal)))))
        return measure(self, marginal, rho)

    def score_both(self, estimates, *rest):
        estimates = list(estimates)
        ours, theirs = (contest(holder, estimates, *rest) for holder in (self, shadow))
        differences[:] = [ours._scores - theirs._scores]
        return ours

    def watched_draw(self, entrants, rho):
        choices.append([np.ptp(differences[0][entrants])])
        return draw(self, entrants, rho)

    def watched_choice(scores, rate, rng):
        choices[-1].append(float(rate))
        return choose(scores, rate, rng)

    with pytest.MonkeyPatch.context() as patch:
        for name, method in {"recode": recode_both, "measure": measure_both, "contest": score_both}.items():
            patch.setattr(Curator, name, method)
        patch.setattr(Contest, "choose", watched_draw)
        patch.setattr(curator, "exponential_choice", watched_choice)
        pet.release(table, np.random.default_rng(0))
    return histograms, sum((spread * rate) ** 2 / 8 for spread, rate in choices)


def answers(pet, table, histograms, trials=8000):
    """The best test's scores with and without the person, from the noise that the PET's curator adds to each answer."""
    rng, scores = np.random.default_rng(1), np.zeros((2, trials))
    contribution = pet._curator(table, rng)._contribution
    for rho, distance in histograms:
        asked = Curator([np.zeros(0)], contribution, 2 * rho, rng)
        asked.recode(0, lambda values: values.astype(int), trials)
        noise = asked.measure((0,), rho)
        scores += rho * distance * np.array([noise + distance, -rng.permutation(noise)])
    return scores


@PETS
@pytest.mark.parametrize("copies", [1, 500])
def test_it_passes_the_audit_and_fails_with_half_the_noise(kind, copies, epsilon_lower_bound, monkeypatch):
    pet = kind(epsilon=1, delta=0.03, rows_per_person=3)
    table, other = neighbours(ORDINARY, copies)

    def shown():
        return epsilon_lower_bound(*answers(pet, table, interview(pet, table, other)[0]), pet.delta)

    assert 0.2 < shown() <= 1
    honest = curator.discrete_gaussian
    monkeypatch.setattr(curator, "discrete_gaussian", lambda sigma, *rest: honest(sigma / 2, *rest))
    assert shown() > 1


@PETS
@pytest.mark.parametrize(("row", "copies"), [(ORDINARY, 1), (OUTSIDE, 1), (ORDINARY, 500), (OUTSIDE, 500)])
def test_all_that_one_person_changes_is_paid_for(kind, row, copies):
    pet = kind(epsilon=5, rows_per_person=3)
    histograms, for_choices = interview(pet, *neighbours(row, copies))
    most = min(copies, 3)
    cost = sum(rho * (distance / most) ** 2 for rho, distance in histograms) + for_choices
    assert max(distance for _, distance in histograms) == most
    assert for_choices > 0
    assert 0.7 < cost / rho_for(5, pet.delta) <= 1


def test_no_noise_is_used_twice():
    holder = Curator([np.zeros(0)], 1, 1, np.random.default_rng(0))
    holder.recode(0, lambda values: values.astype(int), 7)
    noise = np.concatenate([holder.measure((0,), 1e-16) for _ in range(100)])
    assert len(np.unique(noise)) == len(noise)


@pytest.mark.parametrize("epsilon", [0.01, 1, 10, 1000])
@pytest.mark.parametrize("delta", [1e-4, 1e-9])
def test_the_conversion_is_safe_and_wastes_little(epsilon, delta):
    rho = rho_for(epsilon, delta)
    mu = math.sqrt(2 * rho)
    # The exact δ of a Gaussian mechanism that is ρ-zCDP (Balle and Wang 2018).
    assert norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu)) <= delta
    assert rho >= (math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))) ** 2


def test_the_budget_cannot_be_overspent(monkeypatch):
    monkeypatch.setattr(mst, "_WITH_TARGET", 1.001)
    with pytest.raises(RuntimeError, match="overspent"):
        MST().release(example_table(), np.random.default_rng(0))


@PETS
@pytest.mark.parametrize("task", ["classification", "regression", "none"])
def test_the_rows_reach_the_release_only_through_noisy_answers(kind, task, monkeypatch):
    """Given one table's noisy answers, another table of another length gives the same release."""
    first, few = declared(example_table(600, task=task)), example_table(90, seed=1, task=task)
    tape, replaying = [], False

    def taped(method):
        def answer(self, *arguments):
            holder = getattr(self, "_curator", self)
            holder._rng = np.random.default_rng(len(tape))
            own = method(self, *arguments)
            if replaying:
                return tape.pop(0)
            tape.append(own)
            return own

        return answer

    monkeypatch.setattr(Curator, "measure", taped(Curator.measure))
    monkeypatch.setattr(Contest, "choose", taped(Contest.choose))
    one = kind(epsilon=5).release(first, np.random.default_rng(0))
    replaying = True
    other = kind(epsilon=5).release(first.with_rows(few.values, few.labels), np.random.default_rng(0))
    np.testing.assert_array_equal(one.table.values, other.table.values)
    np.testing.assert_array_equal(one.table.labels, other.table.labels)
    assert (one.table.columns, one.details) == (other.table.columns, other.details)
