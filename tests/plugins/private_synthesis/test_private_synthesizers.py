from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pettk.api import Column, InputError, Table
from pettk.base.seeds import secure_generator
from pettk.testing.tables import example_table
from pettk_kernels.gaussian import rho_for
from pettk_plugins.private_synthesis import AIM, MST
from pettk_plugins.private_synthesis.graphical import GraphicalModel

PETS = pytest.mark.parametrize("kind", [MST, AIM])


def table_of(labels=None, **columns):
    """Each column is (values, decimals), with its bounds read from the rows."""
    values = np.column_stack([cells for cells, _ in columns.values()]).astype(float)
    return Table(
        columns=tuple(Column(name=name, kind="numeric", decimals=places) for name, (_, places) in columns.items()),
        values=values,
        labels=np.arange(len(values)) % 2 if labels is None else labels.astype(int),
        classes=("no", "yes"),
        target="outcome",
    ).narrowed()


def beside_age_and_sex(cells, decimals):
    rng = np.random.default_rng(1)
    return table_of(
        x=(cells, decimals), age=(rng.integers(18, 85, len(cells)), 0), sex=(rng.random(len(cells)) < 0.5, 0)
    )


def releases(pet, table, seeds=3):
    return [pet.release(table, np.random.default_rng(seed)).table for seed in range(seeds)]


def first_columns(pet, table, seeds=3):
    return np.concatenate([made.values[:, 0] for made in releases(pet, table, seeds)])


@PETS
def test_a_pile_of_zeros_and_its_tail_survive_on_400_rows(kind):
    rng = np.random.default_rng(0)
    claims = np.where(rng.random(400) < 0.7, 0, rng.lognormal(6, 1.5, 400)).round(2)
    made = [table.values[:, 0] for table in releases(kind(epsilon=1), beside_age_and_sex(claims, 2), 5)]
    assert all(abs(np.mean(cells == 0) - np.mean(claims == 0)) < 0.15 for cells in made)
    assert np.median([cells.mean() for cells in made]) < 3 * claims.mean()


def test_dates_stay_near_the_real_ones_beside_a_far_date_for_no_end():
    rng, never = np.random.default_rng(0), 2_932_896
    ends = np.where(rng.random(400) < 0.3, never, 18_262 + rng.integers(1500, size=400))
    made = first_columns(MST(epsilon=3), beside_age_and_sex(ends, 0))
    assert np.mean(made == never) == pytest.approx(np.mean(ends == never), abs=0.06)
    assert np.mean(made[made != never] < 18_262 + 3650) > 0.93


@pytest.mark.parametrize("pile", [0, 37.5, -999])
def test_a_pile_is_found_anywhere_on_the_scale(pile):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random(5000) < 0.3, pile, rng.normal(40, 600, 5000).round(1))
    assert np.mean(first_columns(MST(epsilon=3), beside_age_and_sex(cells, 1)) == pile) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(("rows", "epsilon"), [(1000, 1), (5000, 10)])
def test_ages_stay_whole_although_infants_have_fractions(rows, epsilon):
    rng = np.random.default_rng(0)
    ages = np.where(rng.random(rows) < 0.02, rng.uniform(0.08, 1.9, rows).round(2), rng.integers(2, 83, rows))
    made = first_columns(MST(epsilon=epsilon), beside_age_and_sex(ages, 2))
    assert np.mean(made[made > 10] % 1 > 0) < 0.03
    assert epsilon == 1 or np.mean(made[made < 2] % 1 > 0) > 0.5


def test_values_that_are_not_round_are_not_rounded():
    cells = np.random.default_rng(0).normal(500, 100, 3000).round(2)
    assert np.mean(first_columns(MST(epsilon=3), beside_age_and_sex(cells, 2)) % 1 == 0) < 0.03


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_column_that_may_be_missing_has_blanks_only_if_the_real_one_has(share):
    rng = np.random.default_rng(0)
    table = beside_age_and_sex(np.where(rng.random(2000) < share, np.nan, rng.normal(size=2000)), 2)
    table = replace(table, columns=tuple(replace(column, nullable=True) for column in table.columns))
    blanks = np.mean([np.isnan(made.values).mean(axis=0) for made in releases(MST(), table)], axis=0)
    assert blanks == pytest.approx([share, 0, 0], rel=0.2)


@pytest.mark.parametrize("decimals", [0, 2, None])
@pytest.mark.parametrize("bounds", [(-3.0, 40.0), (5.0, 5.0), (0.0, 1.0), (0.25, 0.75), (-1e300, 1e300), (0, 3e18)])
def test_values_keep_to_the_declared_domain(decimals, bounds):
    table = table_of(x=(np.append(np.linspace(-5, 50, 200), [np.nan] * 100), decimals))
    table = replace(table, columns=(replace(table.columns[0], bounds=bounds, declared=True),))
    made = first_columns(MST(epsilon=10), table, 1)
    assert np.isnan(made).mean() == pytest.approx(1 / 3, abs=0.06)
    made = made[~np.isnan(made)]
    assert bounds[0] <= made.min() <= made.max() <= bounds[1]
    if decimals is not None and bounds[0] != 0.25:
        np.testing.assert_allclose(made, made.round(decimals), rtol=1e-15)


@PETS
def test_a_rare_class_keeps_its_odds_ratio(kind):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 85, 5000)
    table = table_of(
        rng.random(5000) < 1 / (1 + np.exp(8.2 - 0.08 * age)),
        age=(age, 0),
        sex=(rng.integers(2, size=5000), 0),
        glucose=(rng.lognormal(4.6, 0.35, 5000).round(2), 2),
    )

    def log_odds_a_decade(rows):
        return LogisticRegression(C=1e6).fit(rows.values[:, :1] / 10, rows.labels).coef_[0, 0]

    for made in releases(kind(epsilon=10), table):
        assert log_odds_a_decade(made) == pytest.approx(log_odds_a_decade(table), rel=0.2)


@PETS
@pytest.mark.parametrize("target", ["y", ""])
def test_a_regression_and_a_table_with_no_target_keep_their_relation(kind, target):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    table = table_of(x=(x, None), y=(x + rng.normal(size=3000), None), z=(rng.normal(size=3000), None))
    table = replace(table, labels=np.zeros(3000, dtype=int), classes=("",), target=target)
    (made,) = releases(kind(epsilon=10), table, 1)
    assert np.corrcoef(made.values.T)[0, 1:] == pytest.approx([0.71, 0], abs=0.12)
    assert not made.labels.any()


def test_only_aim_keeps_an_interaction_of_three_columns_and_mst_one_with_its_target():
    a, b, c, d = np.random.default_rng(0).integers(2, size=(4, 4000))
    table = table_of(a != b, a=(a, 0), b=(b, 0), c=(c, 0), d=(d, 0), e=(c != d, 0))

    def kept(pet):
        (made,) = releases(pet, table, 1)
        a, b, c, d, e = made.values.T
        return [np.mean(made.labels == (a != b)) > 0.9, np.mean(e == (c != d)) > 0.9]

    assert kept(MST(favour_target=False)) == [False, False]
    assert kept(MST()) == [True, False]
    assert kept(AIM()) == [True, True]


@pytest.mark.parametrize(("cap", "least", "most"), [(1, 0, 0), (150, 20, 150), (100_000, 151, 100_000)])
def test_aim_keeps_its_model_within_the_cap(cap, least, most, monkeypatch):
    fit, sizes = GraphicalModel.fit, []

    def watched(self, sweeps):
        sizes.append(self.tree_with().cells - sum(self.sizes))
        fit(self, sweeps)

    monkeypatch.setattr(GraphicalModel, "fit", watched)
    releases(AIM(epsilon=100, max_cells=cap), example_table(1000), 1)
    assert least <= max(sizes) <= most


def test_the_row_count_is_noisy_unless_given():
    table = example_table(500)
    assert len({len(made) for made in releases(MST(), table, 5)}) > 2
    assert len(MST(rows=77).release(table, secure_generator()).table) == 77


@PETS
def test_the_ends_of_epsilon_give_a_table_of_a_sane_size(kind):
    assert 20 <= len(releases(kind(epsilon=1e-6, delta=1e-300), example_table(200), 1)[0]) <= 1000
    assert len(releases(kind(epsilon=1e6), example_table(200), 1)[0]) == 200


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(InputError, match="at most"):
        MST(rows=10**12)
    with pytest.raises(InputError, match="give at most rows=5000000"):
        MST(rows=10**7).check(table_of(**{f"c{j}": (np.arange(9), 0) for j in range(20)}))


@PETS
def test_the_guarantee_names_its_neighbours_its_unit_and_its_caveats(kind):
    table = example_table()
    guarantee = kind(epsilon=2).guarantee(table)
    assert (guarantee.epsilon, guarantee.neighbours, guarantee.unit) == (2, "add-remove", "row")
    assert (guarantee.caveats, guarantee.rho) == ((), rho_for(2, 1e-9))
    assert kind().guarantee(replace(table, people=np.arange(len(table)) // 4)).unit == "person"


def test_rows_per_person_bounds_what_is_learnt_and_does_nothing_without_people():
    table = example_table(400)
    grouped = replace(table, people=np.arange(400) // 8)
    assert [len(releases(MST(epsilon=1e4, rows_per_person=m), grouped, 1)[0]) for m in (1, 3)] == [50, 150]
    one, other = (releases(MST(rows_per_person=m), table, 1)[0] for m in (1, 3))
    np.testing.assert_array_equal(one.values, other.values)


def test_a_delta_that_allows_publishing_rows_is_refused():
    table = example_table(200)
    MST(delta=0.004).check(table)
    with pytest.raises(InputError, match=r"200 rows, give a delta below 0\.005"):
        MST(delta=0.005).check(table)
    with pytest.raises(InputError, match=r"20 people, give a delta below 0\.05"):
        AIM(delta=0.05).check(replace(table, people=np.arange(200) // 10))
