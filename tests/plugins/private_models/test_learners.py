"""What holds for all three learners, and for each the exact accounting that an audit of predictions cannot reach."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import linalg, special, stats

from pettk.api import Column, Encoder, Incompatible, Model, Table
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.private_models import library, logistic
from pettk_plugins.private_models.softmax import Objective, minimum

NAMES = ["dp:forest", "dp:logistic", "dp:naive-bayes"]


def learn(spec, table, seed=0):
    return resolve_one("pets", spec).learn(table, np.random.default_rng(seed))


@pytest.mark.parametrize("name", NAMES)
def test_it_stands_in_for_a_model_with_its_tag_only(name):
    pet = resolve_one("pets", name)

    @dataclass(frozen=True, kw_only=True)
    class Theirs(Model):
        name = "theirs"
        tags = frozenset({pet.tag})

    table = example_table()
    assert np.array_equal(pet.adapt(Theirs()).fit(table, np.random.default_rng(0))(table), learn(name, table)(table))
    with pytest.raises(Incompatible, match="cannot stand in for theirs"):
        resolve_one("pets", NAMES[NAMES.index(name) - 1]).adapt(Theirs())
    guarantee = pet.guarantee(table)
    assert (guarantee.epsilon, guarantee.delta, guarantee.neighbours) == (1, 0, "replace")


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_many_classes_of_which_one_has_no_row(name):
    def spread(table):
        return replace(table, labels=table.labels + (table.labels > 0), classes=("a", "empty", "b", "c"))

    train, test = spread(example_table(1500, classes=3)), spread(example_table(1500, classes=3, seed=1))
    accuracy = {
        e: (learn(f"{name} epsilon={e}", train)(test).argmax(axis=1) == test.labels).mean() for e in (1e-3, 100)
    }
    assert accuracy[100] > 0.55
    assert accuracy[1e-3] < 0.45


@pytest.mark.parametrize("name", NAMES)
def test_the_predictor_holds_no_row_and_no_generator(name):
    table = example_table(2000)
    spec = f"{name} depth=3" if name == "dp:forest" else name
    pickled = pickle.dumps(learn(spec, table))
    assert len(pickled) == len(pickle.dumps(learn(spec, table.take(np.arange(10)))))
    assert b"numpy.random" not in pickled
    assert np.array_equal(pickle.loads(pickled)(table), learn(spec, table)(table))


@pytest.mark.parametrize("epsilon", [1e-9, 1e12])
@pytest.mark.parametrize("name", NAMES)
def test_extreme_budgets_give_probabilities(name, epsilon):
    table = example_table(60, classes=3, missing=0.3)
    assert np.allclose(learn(f"{name} epsilon={epsilon}", table)(table).sum(axis=1), 1)


def test_logistic_keeps_the_accuracy_on_breast_cancer_at_a_large_epsilon():
    table = resolve_one("datasets", "breast-cancer").load()
    train, test = table.take(np.arange(0, 569, 2)).narrowed(), table.take(np.arange(1, 569, 2))
    assert (learn("dp:logistic epsilon=1000", train)(test).argmax(axis=1) == test.labels).mean() > 0.93


def test_logistic_rows_have_length_one_even_outside_the_bounds():
    table = example_table()
    wild = replace(table, values=table.values * [1e9, -1e9, 1, 1, 1])
    assert np.allclose(np.linalg.norm(logistic.unit_rows(Encoder.from_domain(table.columns), wild), axis=1), 1)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_weights_imply_noise_of_the_right_size(classes):
    table, pet = example_table(30, classes=classes), logistic.PrivateLogistic(epsilon=2)
    rows = logistic.unit_rows(Encoder.from_domain(table.columns), table)
    size = rows.shape[1] * (classes - 1)
    plan, rng, lengths = pet.calibrate(size, classes), np.random.default_rng(0), []
    for _ in range(100):
        weights = pet.learn(table, rng).weights
        errors = special.softmax(rows @ weights, axis=1) - np.eye(classes)[table.labels]
        lengths.append(np.linalg.norm(rows.T @ errors + plan.penalty * weights))
    expected = stats.gamma(size, scale=2 * np.sqrt(2) / plan.tilt_epsilon)
    assert stats.kstest(lengths, expected.cdf).pvalue > 1e-3
    assert stats.kstest(np.divide(lengths, 2), expected.cdf).pvalue < 1e-9


@pytest.mark.parametrize("c", [None, 1e4])
@pytest.mark.parametrize("classes", [2, 5])
def test_logistics_exact_privacy_loss(classes, c):
    """The log ratio of the weights' densities under two one-row tables, at many weights."""
    pet, rng, contrasts = logistic.PrivateLogistic(epsilon=1, c=c), np.random.default_rng(0), linalg.helmert(classes)
    plan = pet.calibrate(2 * (classes - 1), classes)

    def parts(weights, row, label):
        chances = special.softmax(row @ weights @ contrasts)
        tilt = np.outer(row, contrasts @ (chances - np.eye(classes)[label])) + plan.penalty * weights
        hessian = np.kron(np.outer(row, row), contrasts @ (np.diag(chances) - np.outer(chances, chances)) @ contrasts.T)
        return np.linalg.norm(tilt), np.linalg.slogdet(hessian + plan.penalty * np.eye(len(hessian)))[1]

    shifts, volumes = [], []
    for _ in range(500):
        weights = rng.normal(size=(2, classes - 1)) * rng.choice([0.3, 3, 30])
        angles, labels = rng.uniform(0, 2 * np.pi, 2), rng.integers(classes, size=2)
        first, second = (
            parts(weights, np.array([np.cos(a), np.sin(a)]), y) for a, y in zip(angles, labels, strict=True)
        )
        shifts.append(abs(first[0] - second[0]))
        volumes.append(abs(first[1] - second[1]))
    assert max(shifts) <= 2 * np.sqrt(2)
    assert plan.tilt_epsilon + max(volumes) + plan.solver_epsilon <= 1


def test_the_solver_reaches_its_tolerance_under_a_huge_tilt():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 4)) / 2
    objective = Objective(rows, rng.integers(3, size=50), linalg.helmert(3), 0.01, rng.normal(size=(4, 2)) * 30)
    assert np.linalg.norm(objective(minimum(objective, 1e-6).ravel())[1]) <= 1e-6


def extremes(rows, labels):
    columns = (
        Column(name="far from zero", kind="numeric", bounds=(1000, 1001)),
        Column(name="optional", kind="numeric", bounds=(0, 5), nullable=True),
        Column(name="city", kind="categorical", categories=("a", "b"), nullable=True),
    )
    return Table(columns=columns, values=np.array(rows, float), labels=np.array(labels), classes=("x", "y"), target="t")


def test_naive_bayes_exact_privacy_loss():
    """Under one seed the noise cancels, which leaves each statistic's shift in units of its Laplace scale."""
    pet, cells = resolve_one("pets", "dp:naive-bayes epsilon=1"), [[-1e9, 1000.5, 1001], [0, 2.5, np.nan], [0, np.nan]]
    tables = [extremes([[a, b, c]], [y]) for a in cells[0] for b in cells[1] for c in cells[2] for y in (0, 1)]
    encoder, scaled = Encoder.from_domain(tables[0].columns), []
    for table in tables:
        parts = vars(pet.measure(encoder, table, np.random.default_rng(0))).values()
        scaled.append(np.concatenate([part.values.ravel() / (part.deviation / np.sqrt(2)) for part in parts]))
    losses = np.abs(np.array(scaled)[:, None] - scaled).sum(axis=2)
    assert 0.75 < losses.max() <= 1


def test_naive_bayes_noise_is_as_large_as_it_says():
    table = replace(extremes(np.empty((0, 3)), np.empty(0, dtype=int)), classes=tuple(map(str, range(500))))
    measured = resolve_one("pets", "dp:naive-bayes").measure(
        Encoder.from_domain(table.columns), table, np.random.default_rng(0)
    )
    for part in vars(measured).values():
        expected = stats.laplace(scale=part.deviation / np.sqrt(2))
        assert stats.kstest(part.values.ravel(), expected.cdf).pvalue > 1e-3
        assert stats.kstest(part.values.ravel() / 2, expected.cdf).pvalue < 1e-6


def test_naive_bayes_without_noise_is_scikit_learns():
    from sklearn.naive_bayes import GaussianNB

    table = example_table(2000, missing=0)
    table = replace(table, columns=table.columns[:3], values=table.values[:, :3])
    theirs = GaussianNB().fit(table.values, table.labels).predict_proba(table.values)
    assert np.abs(learn("dp:naive-bayes epsilon=1e9", table)(table) - theirs).max() < 0.02


@pytest.mark.parametrize(("epsilon", "trees", "copies"), [(1, 5, 1), (7, 5, 3), (10, 4, 4)])
def test_a_row_reaches_only_the_trees_that_epsilon_pays_for(epsilon, trees, copies, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "pettk_plugins.private_models.forest._choose",
        lambda counts, share, rng: seen.append((counts.sum(axis=0), share)),
    )
    table = example_table(23)
    learn(f"dp:forest epsilon={epsilon} trees={trees}", replace(table, labels=np.arange(23), classes=("",) * 23))
    assert (sum(counts for counts, _ in seen) == copies).all()
    assert [share for _, share in seen] == [pytest.approx(epsilon / copies)] * trees


def test_a_leaf_gives_half_of_epsilon_to_each_side_of_a_replacement():
    from pettk_plugins.private_models.forest import _choose

    wrong = _choose(np.tile([1, 0], (3000, 1)), 1.0, np.random.default_rng(0)).sum()
    assert stats.binomtest(wrong, 3000, np.exp(-0.5) / 2).pvalue > 1e-3
    assert stats.binomtest(wrong, 3000, np.exp(-1) / 2).pvalue < 1e-9


def test_the_forests_splits_do_not_depend_on_the_rows():
    table = example_table()
    first, second = (learn("dp:forest", table.take(np.arange(start, start + 100))).trees for start in (0, 100))
    for (ours, _), (theirs, _) in zip(first, second, strict=True):
        assert np.array_equal(ours.features, theirs.features)
        assert np.array_equal(ours.thresholds, theirs.thresholds)


def test_the_forest_shows_the_number_of_people_with_a_caveat_and_never_that_of_their_rows():
    table = replace(example_table(2000), people=np.arange(2000) % 100)
    many, few = (learn("dp:forest rows_per_person=20", rows) for rows in (table, table.take(np.arange(100))))
    assert len(many.trees[0][1]) == len(few.trees[0][1])
    assert "row-count-public" in resolve_one("pets", "dp:forest").guarantee(table).caveats
    assert "row-count-public" not in resolve_one("pets", "dp:forest depth=5").guarantee(table).caveats


def test_diffprivlib_can_be_imported_after_the_mend_of_scikit_learns_private_names():
    try:
        assert library.mechanisms().Vector
    except ImportError as error:
        pytest.fail(f"private_models/library.py no longer restores all that diffprivlib imports: {error}")


def test_diffprivlib_draws_from_the_stream_that_it_is_given():
    from randomgen import ChaCha

    rng, twin = (np.random.Generator(ChaCha(1, rounds=20)) for _ in range(2))
    state = library.mechanisms().Laplace(epsilon=1, sensitivity=1, random_state=library.random_state(rng))._rng
    assert [state.random(), rng.random()] == [twin.random(), twin.random()]
