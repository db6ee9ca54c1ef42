"""The built-in networks, alone and stacked."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from scipy import stats

from pettk.api import Incompatible, InputError
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.networks.draws import NO_ROW, Draws, gaussian
from pettk_plugins.networks.models import MLP, Deep, Funnel, Wide


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [MLP(), Funnel(), Deep(epochs=15), Wide(epochs=5)], ids=lambda model: model.name)
def test_it_learns(model, classes):
    table = example_table(700, classes=classes)
    train, test = table.take(np.arange(400)), table.take(np.arange(400, 700))
    accuracy = np.mean(model.fit(train, default_rng(0))(test).argmax(axis=1) == test.labels)
    assert accuracy > {2: 0.82, 3: 0.68}[classes]


@pytest.mark.parametrize(
    "pets",
    [(None,) * 3, [f"gradient:laplace scale={s}" for s in (0.1, 1, 2)], [f"dp:sgd clip={c}" for c in (0.1, 1, 2)]],
    ids=["plain", "noisy", "private"],
)
def test_a_run_in_a_stack_is_the_run_alone(pets):
    tables = [example_table(100), example_table(81, seed=1, missing=0), example_table(93, seed=2)]
    models = [MLP(epochs=3, batch_size=16, dropout=0.2, learning_rate=rate, l2=rate) for rate in (0.001, 0.01, 0.003)]
    assert len({model.stack_key(table) for model, table in zip(models, tables, strict=True)}) == 1
    models = [resolve_one("pets", pet).adapt(model) if pet else model for pet, model in zip(pets, models, strict=True)]
    runs = list(enumerate(zip(models, tables, strict=True)))
    stacked = type(models[0]).fit_many([(model, table, default_rng(seed)) for seed, (model, table) in runs])
    for seed, (model, table) in runs:
        np.testing.assert_allclose(stacked[seed](table), model.fit(table, default_rng(seed))(table), atol=1e-4)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_runs_that_share_a_table_each_learn_from_their_own_scaling(task):
    table = example_table(100, task=task)
    models = [MLP(epochs=3, batch_size=16, learning_rate=rate) for rate in (0.001, 0.01, 0.003, 0.02)]
    stacked = MLP.fit_many([(model, table, default_rng(seed)) for seed, model in enumerate(models)])
    for seed, model in enumerate(models):
        np.testing.assert_allclose(stacked[seed](table), model.fit(table, default_rng(seed))(table), rtol=1e-3)


def test_a_run_that_diverges_says_so_and_spares_its_neighbours():
    table = example_table(100)
    sound, diverging = Deep(epochs=3), Deep(epochs=3, learning_rate=1e30)
    beside_sound = Deep.fit_many([(sound, table, default_rng(seed)) for seed in (0, 1)])
    beside_diverging = Deep.fit_many([(sound, table, default_rng(0)), (diverging, table, default_rng(1))])
    np.testing.assert_allclose(beside_diverging[0](table), beside_sound[0](table), atol=1e-4)
    with pytest.raises(Incompatible, match="diverged"):
        beside_diverging[1](table)


def test_runs_that_cannot_share_a_stack_come_back_in_order():
    tables = [example_table(300, classes=3), example_table(20), example_table(300), example_table(100)]
    model = Funnel(epochs=2)
    stacked = Funnel.fit_many([(model, table, default_rng(0)) for table in tables])
    for predictor, table in zip(stacked, tables, strict=True):
        np.testing.assert_allclose(predictor(table), model.fit(table, default_rng(0))(table), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "rows", "schedule"),
    [
        (MLP(), 15, (15, 30)),
        (MLP(), 256, (64, 120)),
        (MLP(), 1000, (128, 160)),
        (MLP(), 102_400, (512, 1600)),
        (MLP(epochs=30, batch_size=64), 6400, (64, 3000)),
    ],
)
def test_the_default_schedule_follows_the_rows_and_a_stated_one_is_kept(model, rows, schedule):
    assert model.schedule(rows) == schedule


def test_wide_networks_are_not_stacked():
    assert Wide().stack_key(example_table()) is None
    assert Funnel().stack_key(example_table()) != Deep().stack_key(example_table())


def test_a_release_of_one_class_predicts_that_class():
    table = example_table(100, classes=3)
    predicted = MLP().fit(replace(table, labels=np.full(100, 2)), default_rng(0))(table)
    assert (predicted.argmax(axis=1) == 2).all()


def test_training_leaves_the_process_as_it_found_it():
    state = torch.get_rng_state()
    Deep(epochs=1).fit(example_table(), default_rng(0))
    assert torch.equal(torch.get_rng_state(), state)
    assert np.float32(1e-30) * np.float32(1e-10) > 0


def test_settings_that_cannot_train_are_refused():
    with pytest.raises(InputError, match="norm=layer"):
        Deep(batch_size=1)
    with pytest.raises(InputError, match="hidden"):
        MLP(hidden=())


def test_each_epoch_takes_each_row_once():
    draws = Draws(rows=10, batch=4, rng=default_rng(0))
    epochs = np.concatenate([draws.shuffled(3), draws.shuffled(7)]).reshape(4, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len(np.unique(epochs, axis=0)) == 4


def test_poisson_batches_take_each_row_independently():
    draws = Draws(rows=4, batch=1, rng=default_rng(0))
    batches = [batch for _ in range(2000) for batch in draws.poisson(3)]
    subsets = np.bincount([(2 ** batch[batch != NO_ROW]).sum() for batch in batches], minlength=16)
    sizes = np.bitwise_count(np.arange(16))
    assert stats.chisquare(subsets, len(batches) * 0.25**sizes * 0.75 ** (4 - sizes)).pvalue > 0.01


def test_dropout_keeps_its_share():
    assert Draws(1, 1, default_rng(0)).kept((101, 33, 31), 0.3).mean() == pytest.approx(0.7, abs=0.005)


def test_the_gaussian_sampler_is_normal_and_independent():
    noise = gaussian(3.0, (3, 333_333), default_rng(0)).ravel().astype(float) / 3
    assert stats.kstest(noise, "norm").pvalue > 0.01
    assert stats.binomtest(int((abs(noise) > 4).sum()), len(noise), 2 * stats.norm.sf(4)).pvalue > 0.01
    cosines, sines = noise[: 15 * 2**16].reshape(15, 2, -1).swapaxes(0, 1).reshape(2, -1)
    assert abs(np.corrcoef(cosines, sines)[0, 1]) < 0.005
    assert abs(np.corrcoef(cosines**2, sines**2)[0, 1]) < 0.005


@pytest.mark.parametrize("pet", [None, "dp:sgd epsilon=1000"])
def test_axes_of_length_one(pet):
    table = example_table(60)
    table = replace(table, columns=table.columns[2:3], values=table.values[:, 2:3])
    model = MLP(hidden=(8, 8), batch_size=1, epochs=20)
    model = resolve_one("pets", pet).adapt(model) if pet else model
    assert np.mean(model.fit(table, default_rng(0))(table).argmax(axis=1) == table.labels) >= 0.7
    assert model.fit(table.take(np.arange(1)), default_rng(0))(table).shape == (60, 2)
    with pytest.raises(Incompatible, match="no row"):
        model.fit(table.take(np.arange(0)), default_rng(0))
