"""What must not pass from the real rows into a release."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from pettk.api import Column, Incompatible, Table
from pettk.testing.tables import example_table
from pettk_plugins.synthesis import ACTGAN, CART, CTGAN, DGAN, Copula

OURS = pytest.mark.parametrize("pet", [ACTGAN(steps=2, calibrate=False), DGAN(steps=2), CART()], ids=lambda p: p.name)


def made_by(pet, table, seed=0):
    return pet.release(table, np.random.default_rng(seed)).table


def numbers(rows, columns, seed=0):
    values = np.random.default_rng(seed).lognormal(size=(rows, columns))
    described = tuple(Column(name=f"x{j}", kind="numeric") for j in range(columns))
    return Table(columns=described, values=values, labels=np.arange(rows) % 2, classes=("a", "b"), target="y")


def counting_auc(candidates, members, release):
    """How well the released values in each candidate's narrow bins tell the members from the others."""
    scores = 0
    for real, made in zip(candidates.values.T, release.T, strict=True):
        cuts = np.quantile(real, np.arange(1, 100) / 100)
        scores = scores + np.bincount(np.searchsorted(cuts, made), minlength=100)[np.searchsorted(cuts, real)]
    return roc_auc_score(members, scores)


@OURS
def test_counting_values_in_narrow_bins_does_not_find_the_members(pet):
    candidates, members = numbers(400, 15), np.arange(400) < 200
    train = candidates.take(members).narrowed()
    assert counting_auc(candidates, members, np.random.default_rng(0).permuted(train.values, axis=0)) > 0.9
    assert counting_auc(candidates, members, made_by(pet, train).values) < 0.65


@OURS
def test_a_huge_release_does_not_give_the_real_counts(pet):
    table = example_table(200, missing=0).select(["smoker"])
    real = np.array([table.labels.mean(), table.values.mean()])
    releases = [made_by(replace(pet, rows=10_000), table, seed) for seed in range(8)]
    errors = np.array([[made.labels.mean(), made.values.mean()] for made in releases]) - real
    # Sampling 10,000 rows errs by 0.005, and the weights by 0.025.
    assert np.all(errors.std(axis=0) > 0.011)
    assert np.all(np.abs(errors.mean(axis=0)) < 0.03)


@OURS
def test_no_real_value_or_extreme_is_released(pet):
    table = numbers(200, 3)
    # A long tail, which the last column has, is carried on by a fitted curve.
    table = replace(table, values=np.c_[np.log(table.values[:, :2]), table.values[:, 2] ** 2]).narrowed()
    made, real = made_by(replace(pet, rows=5000), table).values, np.sort(table.values, axis=0)
    assert not np.isin(made, real).any()
    assert np.all(real[2] <= made.min(axis=0))
    assert np.all(made.max(axis=0)[:2] <= real[-3, :2])


@OURS
def test_what_one_person_holds_in_many_rows_does_not_appear(pet):
    table = example_table(300, missing=0)
    values, gender = table.values.copy(), replace(table.columns[4], categories=("no", "yes", "other"))
    values[:30, 1], values[:30, 2], values[:30, 4] = 987.65, np.nan, 2
    table = replace(table, values=values, columns=(*table.columns[:4], gender)).narrowed()
    of_many, of_one = made_by(pet, table), made_by(pet, replace(table, people=np.arange(300).clip(min=29)))
    assert [(of_many.values[:, j] == value).any() for j, value in ((1, 987.65), (4, 2))] == [True, True]
    assert np.isnan(of_many.values[:, 2]).any()
    assert of_one.values[:, 1].max() < 100
    assert not np.isnan(of_one.values).any()
    assert of_one.values[:, 4].max() == 1


@OURS
def test_many_rare_categories_become_missing_cells(pet):
    codes = np.append(np.zeros(50), np.arange(1, 51))[:, None]
    column = Column(name="town", kind="categorical", categories=tuple(map(str, range(51))))
    made = made_by(
        pet, Table(columns=(column,), values=codes, labels=np.arange(100) % 2, classes=("a", "b"), target="y")
    )
    assert np.nanmax(made.values) == 0
    assert 0.3 < np.isnan(made.values).mean() < 0.7


@pytest.mark.parametrize("pet", [Copula(rows=5000), CTGAN(epochs=1, rows=2000)], ids=lambda pet: pet.name)
def test_sdv_does_not_clip_to_a_real_extreme(pet):
    table = numbers(100, 2)
    table = replace(table, values=np.c_[table.values[:, 0], np.maximum(table.values[:, 1], 0.5)]).narrowed()
    made = made_by(pet, table).values
    assert np.all(made.max(axis=0) < table.values.max(axis=0))
    assert made[:, 0].min() > table.values[:, 0].min()
    assert made[:, 1].min() == pytest.approx(0.5)


@OURS
def test_the_rows_of_a_few_people_are_declined(pet):
    with pytest.raises(Incompatible, match="at least 5 people, and there are 4"):
        made_by(pet, replace(example_table(40), people=np.arange(40) % 4))


def test_more_smoothing_strays_further_from_the_real_rows():
    table = numbers(300, 6).narrowed()

    def error(smoothing):
        releases = (made_by(CART(smoothing=smoothing, rows=3000), table, seed).values for seed in range(3))
        return np.mean([np.abs((made > np.median(table.values, axis=0)).mean(axis=0) - 0.5) for made in releases])

    assert 1.5 * error(0.1) < error(2) < error(30) / 1.5


def test_cart_drops_most_chance_correlations():
    table = numbers(300, 8).narrowed()
    real, made = (np.corrcoef(np.log(t.values).T) for t in (table, made_by(CART(rows=20_000), table)))
    pairs = np.triu_indices(8, 1)
    assert np.abs(made[pairs]).mean() < np.abs(real[pairs]).mean() / 2


def arrays_in(value):
    """Every array that a pickle of it holds."""
    found = []

    class Finder(pickle.Pickler):
        def reducer_override(self, part):
            found.extend([np.asarray(part.tolist())] if isinstance(part, np.ndarray | torch.Tensor) else [])
            return NotImplemented

    Finder(io.BytesIO()).dump(value)
    return found


@pytest.mark.parametrize("pet", [ACTGAN(steps=2), DGAN(steps=2), CART()], ids=lambda pet: pet.name)
def test_a_fitted_synthesizer_holds_no_real_row_and_samples_any_number(pet):
    table = numbers(347, 3).narrowed()
    fitted = pet.fit(table, np.random.default_rng(0))
    assert any(347 in array.shape for array in arrays_in(table))
    assert not any(347 in array.shape or np.isin(array, table.values).any() for array in arrays_in(fitted))
    assert {column.bounds for column in fitted.empty.columns} == {(0, 0)}
    copy = pickle.loads(pickle.dumps(fitted))
    first, other, again = (
        one.sample(900, np.random.default_rng(seed)) for one, seed in ((fitted, 1), (fitted, 2), (copy, 1))
    )
    assert np.array_equal(first.values, again.values)
    assert np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.values, other.values)
    assert np.median(first.values, axis=0) == pytest.approx(np.median(table.values, axis=0), abs=0.25)
    assert len(fitted.sample(3, np.random.default_rng(0))) == 3
