import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng
from randomgen import ChaCha
from scipy import stats

import pettk
from pettk.api import Encoder, Incompatible, InputError
from pettk.testing import example_table
from pettk_plugins.networks.dp_sgd import DPSGD
from pettk_plugins.networks.draws import NO_ROW
from pettk_plugins.networks.feed import Feed
from pettk_plugins.networks.models import MLP, Deep
from pettk_plugins.networks.run import Run
from pettk_plugins.networks.stack import Stack


def private_gradients(model, rule, table, count, runs=64):
    """`count` draws of the trainer's gradient, for a network that is sure of class 1 and is never updated."""
    stacked = [Run.of(model, rule, table, rng) for rng in default_rng(int(table.labels.sum())).spawn(runs)]
    stack = Stack(model.architecture(2), [stacked[0].encoder.width] * runs, [default_rng(0) for _ in stacked])
    stack.dense[-1].bias.value.fill_(50)
    blocks = [block.gradient for dense in stack.dense for block in (dense.weights, dense.bias)]
    gradients = Feed(stack, stacked).gradients()
    drawn = []
    for _ in range(count // runs):
        next(gradients)
        drawn.append(np.hstack([block.flatten(1).numpy() for block in blocks]))
    return np.stack(drawn, axis=1).reshape(count, -1)


def audited_epsilon(pet, model, noise_factor, trials=9600, rows=1, grouped=False):
    """A 99.9% lower bound on ε, from telling whether one person's `rows`, all clipped, were there.

    Rows of class 1 have no gradient, so giving the rows that class removes them and keeps the public row count.
    """
    people = np.array([0] * rows + [1, 2, 3])
    table = replace(example_table(4).take(people), people=people if grouped else None)
    absent, present = (replace(table, labels=np.where(people, 1, label)) for label in (1, 0))
    rule = pet.rule(model, table)
    _, steps = model.schedule(4 if grouped else len(table))
    silent = replace(rule, noise=lambda shape, rng: np.zeros(shape))
    direction = private_gradients(model, silent, present, 64).mean(axis=0)
    audited = replace(rule, noise=lambda shape, rng: noise_factor * rule.noise(shape, rng))
    without, within = (
        (private_gradients(model, audited, one, trials * steps) @ direction).reshape(trials, steps).sum(axis=1)
        for one in (absent, present)
    )
    thresholds = np.quantile(without, [0.5, 0.8, 0.9, 0.95, 0.99])[:, None]
    false, true = (without > thresholds).sum(axis=1), (within > thresholds).sum(axis=1)
    most_false = stats.beta.isf(1e-4, false + 1, trials - false)
    least_true = stats.beta.ppf(1e-4, true, trials - true + 1)
    return np.log(np.max((least_true - pet.guarantee(table).delta) / most_false))


@pytest.mark.parametrize(("batch", "epochs"), [(4, 1), (2, 2)], ids=["one full step", "four sampled steps"])
def test_an_audit_passes_and_fails_with_half_the_noise(batch, epochs):
    pet, model = DPSGD(epsilon=1, delta=0.02, clip=0.1), MLP(hidden=(3,), batch_size=batch, epochs=epochs)
    assert 0.2 < audited_epsilon(pet, model, 1.0) <= 1
    assert audited_epsilon(pet, model, 0.5) > 1


def test_a_person_with_many_rows_stays_under_the_ceiling():
    pet, model = DPSGD(delta=0.02, clip=0.1, rows_per_person=10), MLP(hidden=(3,), batch_size=64, epochs=1)
    assert 0.2 < audited_epsilon(pet, model, 1.0, rows=20, grouped=True) <= 1
    assert audited_epsilon(pet, model, 1.0, trials=640, rows=20) > 2


def test_people_are_sampled_and_each_brings_one_of_the_rows_that_they_keep():
    people = default_rng(0).permutation(np.repeat([7, 3, 9, 5], [1, 2, 3, 40]))
    table, pet, model = replace(example_table(46), people=people), DPSGD(rows_per_person=3), MLP(batch_size=2, epochs=5)
    run = Run.of(model, pet.rule(model, table), table, default_rng(0))
    batches = [batch[batch != NO_ROW] for batch in run.batches(3000)]
    assert (run.steps, pet.guarantee(table).unit) == (10, "person")
    assert all(len(set(run.table.people[batch])) == len(batch) for batch in batches)
    owned = np.bincount(run.table.people)[run.table.people]
    np.testing.assert_allclose(np.bincount(np.concatenate(batches)) / 3000, 0.5 / owned, atol=0.03)
    assert len(run.table) == 1 + 2 + 3 + 3


def test_noise_and_batches_come_from_the_generator_that_it_is_given():
    """Two generators that agree only in their first draws would agree in all that was seeded from them."""
    table, model = example_table(), MLP()
    rule = DPSGD().rule(model, table)
    rngs = [np.random.Generator(ChaCha(1, rounds=20)) for _ in range(2)]
    first, second = (Run.of(model, rule, table, rng) for rng in rngs)
    rngs[1].random(10_000)
    assert not np.isin(*(rule.noise((1, 50), run.draws.noise) for run in (first, second))).any()
    assert not np.array_equal(first.batches(1), second.batches(1))


def test_a_regressions_target_is_clipped_to_its_bounds_and_never_standardised():
    table = replace(example_table(100), target="score", labels=np.zeros(100, dtype=int), classes=("",))
    outside, at_bound = table.values.copy(), table.values.copy()
    outside[0, 2], at_bound[0, 2] = 1e12, table.columns[2].bounds[1]
    model = DPSGD().adapt(MLP(epochs=2))
    first, second = (model.fit(replace(table, values=v), default_rng(0)) for v in (outside, at_bound))
    np.testing.assert_allclose(first(table), second(table), atol=1e-6)
    assert first.target.centre == np.mean(table.columns[2].bounds)


def test_another_epsilon_in_the_run_changes_no_figure_and_no_cache_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("PETTK_CACHE", str(tmp_path))
    options = {"models": ["mlp epochs=2"], "attacks": [], "repeats": 2, "jobs": 1}
    table = example_table()
    table = replace(table, columns=tuple(replace(column, declared=True) for column in table.columns))
    alone = pettk.evaluate(table, pets=["dp:sgd epsilon=1"], **options).cells[1]
    rule, asked = DPSGD.rule, set()
    monkeypatch.setattr(DPSGD, "rule", lambda self, *given: asked.add(self.epsilon) or rule(self, *given))
    beside = pettk.evaluate(table, pets=["dp:sgd epsilon=1,5"], **options).cells[1]
    assert asked == {5}
    assert beside.utility == alone.utility


def test_it_learns_at_a_large_epsilon_and_not_at_a_small_one():
    table = example_table(1200, classes=3)
    train, test = table.take(np.arange(600)).narrowed(), table.take(np.arange(600, 1200))
    small, large = (DPSGD(epsilon=epsilon).adapt(MLP()).fit(train, default_rng(0))(test) for epsilon in (0.01, 10))
    assert np.mean(small.argmax(axis=1) == test.labels) < 0.5
    assert np.mean(large.argmax(axis=1) == test.labels) > 0.68


def test_it_reads_the_domain_and_never_the_rows_statistics(monkeypatch):
    monkeypatch.setattr(Encoder, "fit", None)
    table = example_table(100)
    outside, at_bound = table.values.copy(), table.values.copy()
    outside[0, 0], at_bound[0, 0] = 1e12, table.columns[0].bounds[1]
    model = DPSGD().adapt(MLP(epochs=2))
    first, second = (model.fit(replace(table, values=v), default_rng(0))(table) for v in (outside, at_bound))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_its_predictor_holds_only_its_own_parameters_and_the_domain():
    table = example_table(2000)
    model = DPSGD().adapt(MLP(epochs=1, hidden=(4,)))
    predictor = type(model).fit_many([(model, table, default_rng(seed)) for seed in range(3)])[0]
    stored = pickle.dumps(predictor)
    assert len(stored) < 3000
    assert b"Generator" not in stored
    np.testing.assert_array_equal(pickle.loads(stored)(table), predictor(table))


def test_the_guarantee_states_its_neighbours_and_caveats():
    table = example_table()
    guarantee = DPSGD(epsilon=3).guarantee(table, MLP())
    assert (guarantee.epsilon, guarantee.delta, guarantee.neighbours) == (3, 1e-5, "add-remove")
    assert guarantee.caveats == ("row-count-public", "floating-point-noise")


def test_delta_stays_below_one_over_the_rows():
    large = example_table().take(np.zeros(200_000, dtype=int))
    DPSGD().check(large)
    assert DPSGD().guarantee(large).delta < 1 / len(large)
    with pytest.raises(InputError, match="below 1/200000"):
        DPSGD(delta=1e-5).check(large)


def test_batch_norm_is_declined_with_the_way_out():
    with pytest.raises(Incompatible, match="mlp:deep norm=layer"):
        DPSGD().adapt(Deep())
    table = example_table()
    assert np.isfinite(DPSGD().adapt(Deep(norm="layer", epochs=1)).fit(table, default_rng(0))(table)).all()
