from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pettk.api import Column, Incompatible, Table
from pettk.testing.tables import example_table
from pettk_plugins.synthesis import ACTGAN, CART, CTGAN, DGAN, TVAE, Copula, sdv_adapter
from pettk_plugins.synthesis.repair import at_real_balance

OURS = [ACTGAN(steps=5), DGAN(steps=5), CART()]
ALL = [*OURS, Copula(), CTGAN(epochs=1), TVAE(epochs=1)]


def name(pet):
    return pet.name


def made_by(pet, table, seed=0):
    return pet.release(table, np.random.default_rng(seed)).table


def table_of(columns, labels=None):
    values = np.column_stack(list(columns.values())).astype(float)
    described = tuple(
        Column(name=name, kind="numeric", decimals=0 if cells.dtype.kind == "i" else None)
        for name, cells in columns.items()
    )
    labels = np.arange(len(values)) % 2 if labels is None else labels
    return Table(columns=described, values=values, labels=labels, classes=("a", "b"), target="y").narrowed()


@pytest.fixture(scope="module")
def table():
    """With a class of three rows, and a fifth of two columns missing."""
    table = example_table(120, missing=0.2)
    return replace(table, labels=np.where(np.arange(120) < 3, 2, table.labels), classes=("a", "b", "c", "unused"))


@pytest.mark.parametrize("pet", ALL, ids=name)
def test_types_and_ranges_are_kept_and_missing_rates_and_class_balance_nearly(pet, table):
    made = made_by(replace(pet, rows=240), table)
    np.testing.assert_allclose(np.bincount(made.labels) / 240, np.bincount(table.labels) / 120, atol=0.13)
    np.testing.assert_allclose(np.isnan(made.values).mean(axis=0), np.isnan(table.values).mean(axis=0), atol=0.13)
    assert not np.isnan(made.values[:, [0, 2, 4]]).any()
    for column, cells in zip(table.columns, made.values.T, strict=True):
        present = cells[~np.isnan(cells)]
        low, high = column.bounds if column.numeric else (0, len(column.categories) - 1)
        assert low <= present.min() <= present.max() <= high
        np.testing.assert_array_equal(present, present.round(column.decimals or 0))


@pytest.mark.parametrize("pet", ALL, ids=name)
def test_seeds_differ_and_the_global_random_states_are_left_alone(pet, table):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert np.mean(made_by(pet, table, 0).values[:, 2] == made_by(pet, table, 1).values[:, 2]) < 0.2
    assert torch.equal(before[0], torch.get_rng_state())
    np.testing.assert_array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002


def test_sdv_does_not_sample_the_same_rows_in_another_order(table):
    first, second = (made_by(Copula(), table, seed).values[:, 2] for seed in (0, 1))
    assert np.isin(first, second).mean() < 0.3


@pytest.mark.parametrize("pet", OURS, ids=name)
def test_a_small_release_still_has_the_rare_class(pet, table):
    assert set(made_by(replace(pet, rows=6), table).labels) == {0, 1, 2}


@pytest.mark.parametrize("pet", OURS, ids=name)
def test_an_outlier_is_not_handed_back_and_a_common_value_is(pet):
    rng = np.random.default_rng(0)
    income = np.concatenate([np.zeros(40), rng.uniform(100, 200, 59), [1e6]])
    children = np.append(rng.integers(3, size=99), 19)
    columns = (Column(name="income", kind="numeric"), Column(name="children", kind="numeric", decimals=0))
    values = np.column_stack([income, children])
    table = Table(columns=columns, values=values, labels=np.arange(100) % 2, classes=("a", "b"), target="y")
    made = made_by(pet, table.narrowed()).values
    earners = made[made[:, 0] != 0, 0]
    assert 45 < len(earners) < 75
    assert 100 < earners.min() < earners.max() < 200
    assert not np.isin(earners, income).any()
    assert made[:, 1].max() == 2


def test_declared_bounds_hold_even_where_real_values_break_them(table):
    narrow = replace(table.columns[0], bounds=(29.5, 60.5), declared=True)
    ages = made_by(CART(), replace(table, columns=(narrow, *table.columns[1:]))).values[:, 0]
    assert (ages.min(), ages.max()) == (30, 60)


@pytest.mark.parametrize(
    "pet",
    [ACTGAN(calibrate=False), ACTGAN(steps=150, moments=False, calibrate=False), DGAN(steps=250), CART()],
    ids=name,
)
def test_dependence_between_columns_and_on_the_label_is_learnt(pet):
    table = example_table(400, missing=0)
    values = table.values.copy()
    values[:, 1] = (values[:, 0] + np.random.default_rng(0).normal(scale=8, size=400)).round(2)
    made = made_by(pet, replace(table, values=values).narrowed())
    assert np.corrcoef(made.values[:, 0], made.values[:, 1])[0, 1] > 0.7
    assert np.corrcoef(made.values[:, 2], made.labels)[0, 1] > 0.35


@pytest.mark.parametrize("switch", ["active_learning", "anyway", "moments", "calibrate"])
def test_each_of_actgans_switches_changes_the_release(switch, table):
    on, off = (made_by(ACTGAN(steps=5, **{switch: value}), table) for value in (True, False))
    assert not (np.array_equal(on.values, off.values, equal_nan=True) and np.array_equal(on.labels, off.labels))


def test_ctgan_takes_any_batch_size_and_starts_no_workers(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("a worker was started")

    monkeypatch.setattr("joblib._parallel_backends.LokyBackend.configure", refuse)
    assert len(made_by(CTGAN(epochs=1, batch_size=253), example_table(520))) == 520


def test_sdv_declines_a_handful_of_rows(table):
    with pytest.raises(Incompatible, match="needs 10 training rows"):
        made_by(CTGAN(), table.take(np.arange(5)))


def test_a_class_that_is_never_generated_gets_the_nearest_rows_and_is_counted():
    table, rng = example_table(200, missing=0), np.random.default_rng(0)

    def collapsed(rows):
        return np.column_stack([table.values[rng.integers(200, size=rows)], np.zeros(rows)])

    values, relabelled = at_real_balance(collapsed, table, table.labels, rng)
    assert relabelled == table.labels.sum()
    assert values[table.labels == 1, 2].mean() > values[table.labels == 0, 2].mean() + 0.3


def test_a_precise_value_that_a_few_rows_share_is_seldom_handed_back():
    values = np.random.default_rng(0).normal(size=(400, 1))
    values[:60] = np.repeat(values[-20:], 3, axis=0)
    columns = (Column(name="x", kind="numeric"),)
    table = Table(columns=columns, values=values, labels=np.arange(400) % 2, classes=("a", "b"), target="y")
    assert np.isin(made_by(CART(), table.narrowed()).values, values).mean() < 0.1


@pytest.mark.parametrize("pet", [ACTGAN(), CART()], ids=name)
def test_a_rare_outcome_keeps_its_odds_ratio(pet):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 3000)
    labels = (rng.random(3000) < expit(0.07 * age - 7.3)).astype(int)
    table = table_of({"age": age, "other": rng.normal(size=3000)}, labels)
    real, made = (LogisticRegression().fit(t.values[:, :1] / 10, t.labels) for t in (table, made_by(pet, table)))
    assert np.exp(made.coef_.item()) == pytest.approx(np.exp(real.coef_.item()), rel=0.25)


@pytest.mark.parametrize("pet", [ACTGAN(), CART(), Copula()], ids=name)
def test_a_regressions_target_is_released_as_numbers_with_its_slope(pet):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    table = replace(table_of({"x": x, "y": 2 * x + rng.normal(size=600)}, np.zeros(600, dtype=int)), classes=("all",))
    made = made_by(pet, table)
    assert made.task == "regression"
    assert len(np.unique(made.truth)) > 500
    assert np.polyfit(made.values[:, 0], made.truth, 1)[0] == pytest.approx(2, abs=0.35)


@pytest.mark.parametrize("pet", ALL, ids=name)
def test_a_table_needs_no_target(pet):
    made = made_by(pet, example_table(60, task="none"))
    assert (made.task, len(made), made.labels.any()) == ("none", 60, False)


@pytest.mark.parametrize("pet", [ACTGAN(), CART()], ids=name)
def test_awkward_columns_survive(pet):
    rng, rows = np.random.default_rng(0), 1500
    tail = rng.lognormal(8, 1.8, rows)
    columns = {
        "constant": np.full(rows, 7.5),
        "nearly constant": (rng.random(rows) < 0.02).astype(int),
        "tail": tail,
        "zero inflated": np.where(rng.random(rows) < 0.7, 0, rng.lognormal(5, 1, rows)),
        "missing with the tail": np.where(tail > np.quantile(tail, 0.8), np.nan, rng.normal(size=rows)),
        "two clusters": rng.normal(size=rows) + 100 * (rng.random(rows) < 0.3),
    }
    constant, nearly, made_tail, zeros, missing, clusters = made_by(pet, table_of(columns)).values.T
    assert set(constant) == {7.5}
    assert 0.008 < nearly.mean() < 0.035
    np.testing.assert_allclose(*(np.quantile(np.log(t), [0.1, 0.5, 0.9, 0.99]) for t in (made_tail, tail)), atol=0.7)
    assert (zeros == 0).mean() == pytest.approx(0.7, abs=0.05)
    assert zeros.min() == 0
    assert np.isnan(missing)[made_tail > np.quantile(tail, 0.9)].mean() > 0.8
    assert np.mean((clusters > 10) & (clusters < 90)) < 0.04


def test_sdv_trains_on_the_gpu_that_was_asked_for_and_touches_no_other(monkeypatch):
    seen = []
    monkeypatch.setattr(sdv_adapter, "current_device", lambda: "cuda:1")
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext(seen.append(device)))
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: nullcontext(seen.append(devices)))
    monkeypatch.setattr(torch.cuda, "manual_seed", lambda seed: seen.append("one seeded"))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: seen.append("all seeded"))
    state = torch.get_rng_state()
    with sdv_adapter._contained(np.random.default_rng(0)):
        torch.set_rng_state(state)
    assert seen == [torch.device("cuda:1"), [torch.device("cuda:1")], "one seeded"]


def test_actgans_generator_in_numpy_is_the_same_function():
    rng = np.random.default_rng(0)
    columns = Column(name="x", kind="numeric"), Column(name="c", kind="categorical", categories=("a", "b", "c"))
    values = np.c_[rng.normal(size=200), rng.integers(3, size=200)]
    table = Table(columns=columns, values=values, labels=rng.integers(2, size=200), classes=("n", "y"), target="t")
    generator = ACTGAN(steps=10, calibrate=False).fit(table, rng).sampler
    generator.network.eval()
    noise, labels = torch.as_tensor(rng.normal(size=(9, 32)), dtype=torch.float32), torch.eye(2)[[0, 1] * 4 + [0]]
    expected = torch.cat(generator.generate(labels.T, SimpleNamespace(normal=lambda *_: noise))).T.detach().numpy()
    plain, outputs = generator.in_numpy(), np.c_[noise.numpy(), labels.numpy()]
    for at, (weights, biases) in enumerate(plain.layers):
        outputs = (np.maximum(outputs, plain.slope * outputs) if at else outputs) @ weights + biases
    np.testing.assert_allclose(outputs, expected, atol=1e-4)
