import pickle
import tracemalloc
from dataclasses import dataclass, replace

import cloudpickle
import numpy as np
import pytest
from scipy import stats

from pettk.api import UNKNOWN, Budget, Column, InputError, Mechanism, Table, param
from pettk.components.registry import registry
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.perturbation import pettk_pets
from pettk_plugins.perturbation.allocation import allocate

NAMES = [name for name in registry().names("pets") if name.startswith("input:")]


def release(spec, table):
    return resolve_one("pets", spec).release(table, np.random.default_rng(0)).table


def numbers(row, columns, rows=20_000, dtype=np.float64):
    values = np.tile(np.array(row, dtype=dtype), (rows, 1))
    return Table(columns=tuple(columns), values=values, labels=np.arange(rows) % 2, classes=("a", "b"), target="t")


def numeric(name, low, high, **options):
    return Column(name=name, kind="numeric", bounds=(low, high), declared=True, **options)


def third_party():
    @dataclass(frozen=True, kw_only=True)
    class Wider(Mechanism):
        """Laplace noise, with some to spare."""

        name = "wider"
        spare: float = param(2.0, "How many times the noise needed.", at_least=1)
        clip: int = param(0, "Shares its name with a parameter of the PET.")

        def randomize(self, values, domain, budget, rng):
            return rng.laplace(domain.clip(values), self.spare * domain.l1_diameter / budget.epsilon)

    return Wider


def test_noise_is_in_proportion_to_each_columns_width():
    table = numbers([500, 0.2, 7], [numeric("wide", 0, 1000), numeric("narrow", 0, 0.5), numeric("fixed", 7, 7)])
    noise = release("input:laplace epsilon=4 labels=keep", table).values - table.values
    assert stats.kstest(noise[:, 0], stats.laplace(scale=1000 * 2 / 4).cdf).pvalue > 1e-3
    assert stats.kstest(noise[:, 1], stats.laplace(scale=0.5 * 2 / 4).cdf).pvalue > 1e-3
    assert not noise[:, 2].any()
    noise = release("input:laplace epsilon=4 per=value", table).values - table.values
    assert stats.kstest(noise[:, 0], stats.laplace(scale=1000 / 4).cdf).pvalue > 1e-3


@pytest.mark.parametrize("epsilon", [0.01, 3.0, 1000.0])
@pytest.mark.parametrize("protect_label", [True, False])
@pytest.mark.parametrize("name", ["laplace", "geometric", "exponential"])
def test_the_parts_add_up_to_epsilon(name, protect_label, epsilon):
    mechanism, table = resolve_one("mechanisms", name), example_table(classes=3)
    parts = allocate(table, mechanism, Budget(epsilon), protect_label=protect_label, per="row", steps=9)
    total = sum(group.budget.epsilon for group in parts.groups) + sum(parts.responses.values()) + (parts.label or 0)
    assert total == pytest.approx(epsilon)
    assert {j for group in parts.groups for j in group.columns} | set(parts.responses) == set(range(5))
    assert table.index("income") in parts.responses


def test_labels_are_randomized_unless_kept():
    table = example_table(20_000)
    assert np.array_equal(release("input:laplace labels=keep", table).labels, table.labels)
    kept = (release("input:laplace epsilon=1", table).labels == table.labels).mean()
    assert kept == pytest.approx(1 / (1 + np.exp(-0.5)), abs=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_a_huge_epsilon_gives_the_rows_back(name):
    table = example_table(missing=0.2)
    pet = resolve_one("pets", f"{name} epsilon=1e12")
    pet = replace(pet, levels=100_000) if "levels" in pet.params else pet
    released = pet.release(table, np.random.default_rng(0))
    np.testing.assert_allclose(released.table.values, table.values, atol=1e-9)
    assert np.array_equal(released.table.labels, table.labels[released.sources])


def test_numbers_keep_their_decimals_and_their_mean():
    table = numbers([1, 0.25], [numeric("age", 0, 10, decimals=0), numeric("rate", 0, 1, decimals=2)])
    values = release("input:laplace epsilon=4 labels=keep", table).values
    assert np.array_equal(values, np.column_stack([values[:, 0].round(), values[:, 1].round(2)]))
    assert values.mean(axis=0) == pytest.approx([1, 0.25], rel=0.15)
    assert not np.signbit(values[values == 0]).any()


def test_clipping_is_an_option_except_for_dates():
    table = numbers([1, 19_000], [numeric("age", 0, 10), numeric("day", 18_000, 20_000, date_format="%Y-%m-%d")])
    age, day = release("input:laplace epsilon=0.01", table).values.T
    assert age.min() < 0
    assert (day.min(), day.max()) == (18_000, 20_000)
    age, _ = release("input:laplace epsilon=0.01 clip=true", table).values.T
    assert (age.min(), age.max()) == (0, 10)


@pytest.mark.parametrize("name", NAMES)
def test_cells_outside_the_domain_come_out_inside_it(name):
    table = example_table(missing=0)
    values = table.values.copy()
    values[::3, 3], values[1::3, 3], values[::2, 0] = UNKNOWN, np.nan, np.nan
    released = release(f"{name} epsilon=1000", replace(table, values=values)).values
    assert np.isfinite(released).all()
    assert set(released[:, 3]) == {0, 1, 2, 3}


def test_guarantee_and_caveats():
    table, pet = example_table(), resolve_one("pets", "input:laplace epsilon=0.3")
    guarantee = pet.guarantee(table)
    assert (guarantee.kind, guarantee.epsilon, guarantee.delta, guarantee.neighbours) == ("dp", 0.3, 0, "replace")
    assert (guarantee.caveats, guarantee.exact) == ((), True)
    assert replace(pet, per="value").guarantee(table).note == "A whole row has ε=1.8, beside what steps spend."


def test_the_classic_gaussian_states_its_real_epsilon():
    table = numbers([0], [numeric("x", 0, 1)], rows=10)
    guarantee = resolve_one("pets", "input:gaussian epsilon=50 labels=keep").guarantee(table)
    assert guarantee.epsilon == pytest.approx(96.4, abs=0.2)
    assert "too little" in guarantee.note
    assert resolve_one("pets", "input:analytic-gaussian epsilon=50").guarantee(table).epsilon == 50


def test_delta_stays_below_one_over_the_rows():
    table = numbers([0], [numeric("x", 0, 1)], rows=200_000)
    assert resolve_one("pets", "input:gaussian").guarantee(table).delta == pytest.approx(0.1 / 200_000)
    with pytest.raises(InputError, match="below 1/200000"):
        resolve_one("pets", "input:gaussian delta=1e-5").check(table)


@pytest.mark.parametrize("setting", ["epsilon=0", "epsilon=nan", "epsilon=-1", "delta=0", "delta=1", "labels=drop"])
def test_bad_parameters(setting):
    with pytest.raises(InputError, match="is not valid"):
        resolve_one("pets", f"input:gaussian {setting}")


def test_a_third_partys_mechanism_becomes_a_pet_with_its_parameters():
    mechanism = third_party()
    (pet,) = pettk_pets([mechanism, type(resolve_one("mechanisms", "poisson-noise"))])
    assert (pet.name, pet.parts, pet.publishes, pet.row_wise) == ("input:wider", (mechanism,), True, True)
    assert pet(mechanism_clip=3).params["clip"] is False
    table = numbers([0], [numeric("x", 0, 1)])
    noise = pet(spare=5, labels="keep").release(table, np.random.default_rng(0)).table.values
    assert np.abs(noise).mean() == pytest.approx(5, rel=0.05)
    assert (pet().guarantee(table).caveats, pet().guarantee(table).exact) == (("floating-point-noise",), False)
    with pytest.raises(InputError, match="spare"):
        pet(spare=0.5)


def test_pets_survive_pickling():
    pet = resolve_one("pets", "input:gaussian epsilon=2 delta=1e-6")
    assert pickle.loads(pickle.dumps(pet)) == pet
    (local,) = pettk_pets([third_party()])
    assert cloudpickle.loads(cloudpickle.dumps(local(spare=3))).spec == local(spare=3).spec
    assert cloudpickle.loads(cloudpickle.dumps(local))().spec == local().spec


def test_a_wide_table_needs_little_memory_beyond_its_release():
    table = numbers([0.5] * 1000, [numeric(f"x{j}", 0, 1) for j in range(1000)], rows=4000, dtype=np.float32)
    tracemalloc.start()
    released = release("input:laplace", table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert released.values.dtype == np.float32
    assert peak < 1.5 * table.values.nbytes
    assert len(np.unique(released.values[:, 0])) > 3990


def unlabelled(table, target=""):
    return replace(table, labels=np.zeros(len(table), dtype=int), classes=("",), target=target)


@pytest.mark.parametrize("target", ["", "y"])
def test_without_classes_the_columns_share_the_whole_of_epsilon(target):
    table = unlabelled(numbers([0.5, 0.5], [numeric("x", 0, 1), numeric("y", 0, 1)]), target)
    noise = release("input:laplace epsilon=4", table).values - table.values
    assert np.abs(noise).mean(axis=0) == pytest.approx([0.5, 0.5], rel=0.03)


def test_a_regressions_target_is_never_missing_and_can_be_kept():
    table = unlabelled(numbers([0.5, 7], [numeric("x", 0, 1), numeric("y", 0, 1, nullable=True)]), "y")
    assert np.isfinite(release("input:laplace", table).truth).all()
    kept = release("input:laplace epsilon=4 labels=keep", table)
    assert (kept.truth == 7).all()
    assert np.abs(kept.values[:, 0] - 0.5).mean() == pytest.approx(0.25, rel=0.03)
    pet = resolve_one("pets", "input:laplace labels=keep")
    assert pet.guarantee(table).partial
    assert not pet.guarantee(unlabelled(table)).partial


@pytest.mark.parametrize("rows", [1, 3])
def test_everyone_has_the_same_number_of_rows_in_the_release(rows):
    people = np.random.default_rng(0).permutation(np.repeat(np.arange(20) * 7, np.arange(1, 21)))
    table = replace(example_table(len(people)), people=people)
    pet = resolve_one("pets", f"input:laplace epsilon=1e12 rows_per_person={rows}")
    released = pet.release(table, np.random.default_rng(0))
    np.testing.assert_allclose(released.table.values, table.values[released.sources], atol=1e-6)
    for count, person in enumerate(np.unique(people), 1):
        own = released.sources[people[released.sources] == person]
        assert (len(own), len(set(own))) == (rows, min(rows, count))
    assert pet.guarantee(table).summary == "DP ε=1e+12 per person"
    assert len(pet.release(replace(table, people=None), np.random.default_rng(0)).table) == len(table)


@pytest.mark.parametrize("per", ["row", "value"])
def test_a_persons_rows_share_epsilon(per):
    table = replace(numbers([0.5], [numeric("x", 0, 1)]), people=np.arange(20_000) // 4)
    table = replace(table, labels=table.labels * 0)
    laplace, gaussian = (
        release(f"input:{name} labels=keep rows_per_person=4 per={per}", table).values - 0.5
        for name in ("laplace", "analytic-gaussian")
    )
    assert np.abs(laplace).mean() == pytest.approx(4, rel=0.03)
    assert gaussian.std() == pytest.approx(np.sqrt(4) * 3.730632, rel=0.03)
    changed = release(f"input:laplace epsilon=4 rows_per_person=4 per={per}", table).labels.mean()
    assert changed == pytest.approx(1 / (1 + np.exp(0.5 if per == "row" else 1)), abs=0.01)


def test_the_guarantee_does_not_tell_how_many_rows_a_person_has():
    table, pet = numbers([0], [numeric("x", 0, 1)], rows=30_000), resolve_one("pets", "input:gaussian")
    few = replace(table, people=np.minimum(np.arange(30_000), 19_999))
    assert pet.guarantee(few) == pet.guarantee(few.take(np.arange(20_000)))
    assert pet.guarantee(few).delta == 0.1 / 20_000


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("cell", [np.nan, np.inf, -1e300, 37.123456, UNKNOWN])
def test_with_a_declared_domain_a_row_decides_nothing_but_its_own_noisy_cells(name, cell):
    table = example_table(50)
    table = replace(table, columns=tuple(replace(column, declared=True) for column in table.columns))
    values, labels = table.values.copy(), table.labels.copy()
    values[-1, :3], values[-1, 3:], labels[-1] = cell, np.nan if np.isnan(cell) else UNKNOWN, UNKNOWN
    pet, tables = resolve_one("pets", f"{name} epsilon=5"), (table, replace(table, values=values, labels=labels))
    first, second = (pet.release(each, np.random.default_rng(0)) for each in tables)
    assert pet.guarantee(tables[0]) == pet.guarantee(tables[1])
    assert (first.table.columns, first.table.classes) == (second.table.columns, second.table.classes)
    assert (first.details, len(first.table)) == (second.details, len(second.table))
    assert set(second.table.labels) <= {0, 1}
    assert not np.isinf(second.table.values).any()
    # The exponential mechanism rejects by the true value, so one row moves the random stream for the others.
    if name != "input:exponential":
        assert np.array_equal(first.table.values[:-1], second.table.values[:-1], equal_nan=True)
        assert np.array_equal(first.table.labels[:-1], second.table.labels[:-1])
