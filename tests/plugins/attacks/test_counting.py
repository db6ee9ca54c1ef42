"""Releases that copy no row, but keep the members' counts, leaves or extremes."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.tree import DecisionTreeClassifier

import pettk
from pettk.api import ANY_TASK, PET, Attack, Column, Intervals, Release, Scores, Sets, Table
from pettk.components.specs import resolve_one
from pettk.risk.attacking import Ordering, score_round
from pettk.testing.tables import example_table, generalized
from pettk_plugins.attacks import binning, reconstruction, refit
from pettk_plugins.attacks.binning import levels_of
from pettk_plugins.attacks.counting import Cells, excess, summed_excess


@dataclass(frozen=True, kw_only=True)
class Shuffle(PET):
    """Shuffles each column within each class, and then moves each number a little, so that none is a real one."""

    name = "shuffle"
    publishes = True
    tasks = ANY_TASK

    size: float = 1.0

    def release(self, train, rng):
        values = train.values.copy()
        for label in np.unique(train.labels):
            values[train.labels == label] = rng.permuted(values[train.labels == label], axis=0)
        values += train.numeric * np.nanstd(values, axis=0) * rng.normal(0, 0.002, values.shape)
        rows = np.resize(rng.permutation(len(train)), round(self.size * len(train)))
        return Release(train.with_rows(values[rows], train.labels[rows]))


def evaluated(table, pet, attacks, **settings):
    settings |= {"models": "majority", "metrics": ["rmse" if table.task == "regression" else "accuracy", "advantage"]}
    results = pettk.evaluate(table, pets=[pet], attacks=attacks, jobs=1, cache=False, **settings)
    assert not results.cells[-1].errors
    return results.cells[-1]


def advantages(cell):
    return {name: figures["advantage"].value for name, figures in cell.attacks.items()}


def test_the_default_attacks_see_through_shuffled_columns():
    cell = evaluated(resolve_one("datasets", "breast-cancer").load(), Shuffle(), None, repeats=4)
    found = advantages(cell)
    assert min(cell.risk.value, found["marginals"], found["reconstruction"], found["combined"]) > 0.84
    assert found["nearest-record"] < 0.15
    assert not cell.table_exposure.copies_rows


@pytest.mark.parametrize(
    ("task", "size", "fraction", "repeats"),
    [("classification", 0.5, 0.5, 2), ("classification", 5, 0.2, 5), ("regression", 1, 0.8, 5)],
)
def test_any_release_size_split_and_task(task, size, fraction, repeats):
    attacks, settings = ["marginals", "reconstruction"], {"train_fraction": fraction, "repeats": repeats}
    cell = evaluated(example_table(300, task=task), Shuffle(size=size), attacks, **settings)
    assert min(advantages(cell).values()) > 0.25


def test_combined_brings_its_sources_and_never_counts_for_a_model_alone():
    table = example_table(200)
    cell = evaluated(table, Shuffle(), "combined", repeats=2)
    assert {"marginals", "combined"} < set(cell.attacks)
    cell = evaluated(table, Shuffle(), ["loss", "marginals", "combined"], repeats=2, share="model")
    assert cell.skipped["combined"] == "only the model is handed over"
    assert cell.risk == cell.model_risk


def test_sharing_the_training_rows_has_the_highest_risk():
    results = pettk.evaluate(
        example_table(200, task="none"), pets="none", attacks="exact-match", repeats=2, jobs=1, cache=False
    )
    assert results.cells[0].risk.value > 0.97


def test_an_attack_that_writes_to_its_tables_does_not_touch_the_others():
    @dataclass(frozen=True, kw_only=True)
    class Scribbler(Attack):
        name = "scribbler"
        needs = frozenset({"release"})

        def score(self, evidence, rng):
            for table in (evidence.rows, evidence.release):
                table.values[:], table.labels[:] = 0, 0
            return Scores(rng.random(len(evidence.rows)))

    table, attacks = example_table(100), ["marginals", "density", "refit"]
    together = advantages(evaluated(table, Shuffle(), [Scribbler(), *attacks], repeats=4))
    for attack in attacks:
        assert advantages(evaluated(table, Shuffle(), [attack], repeats=4))[attack] == together[attack]


def test_a_plugin_reads_each_release_once_and_gets_the_other_rounds():
    calls = []

    @dataclass(frozen=True, kw_only=True)
    class Stranger(Attack):
        name = "stranger"
        needs = frozenset({"release", "references"})

        def score(self, evidence, rng):
            calls.append(evidence.references)
            return Scores(np.zeros(len(evidence.rows)), signals=evidence.rows.values[:, [0, 2]])

        def calibrate(self, signals, references, rng):
            calls.append(references.signals.shape)
            assert np.allclose(references.signals, signals)
            return signals[:, 0]

    evaluated(example_table(100), Shuffle(), [Stranger()], repeats=6)
    assert calls == [None] * 6 + [(4, 100, 2)] * 6


def random_cells(rng, sizes, real=90, released=40):
    return Cells(rng.integers(sizes, size=(real + released, len(sizes))).T.astype(np.uint32), np.array(sizes), real)


@pytest.mark.parametrize("marginals", [[[0], [2]], [[0, 1], [0, 2], [1, 2]], [[0, 1, 2]]])
def test_the_excess_is_that_of_a_plain_count(rng, marginals):
    cells, classes = random_cells(rng, [3, 4, 2]), random_cells(rng, [3])
    expected = np.zeros((2, 90))
    for marginal in marginals:
        for total, codes in zip(
            expected, (cells.codes[marginal], [*cells.codes[marginal], *classes.codes]), strict=True
        ):
            same = np.all([column[:90, None] == column for column in codes], axis=0)
            total += excess(same[:, :90].sum(axis=1), same[:, 90:].sum(axis=1) * 90 / 40)
    assert summed_excess(cells, np.array(marginals), classes) == pytest.approx(expected, abs=1e-6)


def test_the_solver_reaches_the_bounded_least_squares_weights(rng):
    cells = random_cells(rng, [5, 9, 30])
    inside = np.hstack([np.eye(size)[codes] for codes, size in zip(cells.codes, cells.sizes, strict=True)])
    real = inside[:90].sum(axis=0)
    wanted, root = np.minimum(inside[90:].sum(axis=0), real) * 90 / 40, np.sqrt(np.maximum(real, 1))
    best = lsq_linear(np.r_[(inside[:90] / root).T, np.eye(90)], np.r_[wanted / root, np.ones(90)], (0, 90 / 40)).x
    assert reconstruction._from_counts(cells, 200).clip(0, 90 / 40) == pytest.approx(best, abs=1e-3)


def test_each_tree_has_the_leaves_of_scikit_learns(rng):
    cells = random_cells(rng, [6, 5, 7], real=300, released=900)
    cells.codes[1] = (cells.codes[0] + cells.codes[2] + cells.codes[1] // 2) // 3
    expected = np.zeros(300)
    for j, values in enumerate(cells.codes):
        others = np.delete(cells.codes, j, axis=0).T
        tree = DecisionTreeClassifier(max_depth=3, min_samples_leaf=8, min_impurity_decrease=1 / 900, random_state=0)
        leaves = tree.fit(others[300:], values[300:]).apply(others)
        leaf = leaves[:300, None] == leaves
        for sign, same in ((1, leaf & (values[:300, None] == values)), (-1, leaf)):
            expected += sign * excess(same[:, :300].sum(axis=1), same[:, 300:].sum(axis=1) / 3)
    assert refit._from_leaves(cells, 3)[-1] == pytest.approx(expected, abs=1e-6)


def test_sharing_bins_or_reading_columns_in_parts_changes_no_score(monkeypatch, rng):
    table, members = example_table(200, missing=0.1), np.arange(200) % 2 == 0
    release = generalized(table).take(members)
    attacks = [resolve_one("attacks", name) for name in ("refit", "reconstruction", "marginals")]
    order = Ordering.of(table, release, rng)

    def signals(attack, ordering):
        return score_round(attack, table, members, rng, release=release, ordering=ordering).signals

    together = [signals(attack, order) for attack in attacks * 2]
    assert order.shared
    monkeypatch.setattr(binning, "_AT_ONCE", 400)
    for attack, found in zip(attacks * 2, together, strict=True):
        assert np.allclose(signals(attack, replace(order, shared={})), found, atol=1e-5)


def test_a_label_outside_the_classes_is_refused(score):
    table, members = example_table(100), np.arange(100) % 2 == 0
    with pytest.raises(ValueError, match="not one of the table's classes"):
        score("marginals", table, members, release=table.with_rows(table.values, table.labels - 1))


def test_an_interval_or_a_set_counts_for_the_real_rows_within_it(rng):
    real, count = example_table(300, missing=0.2), 3000
    blank = np.arange(count) % 2 == 0
    cells = {
        "income": Intervals(np.full(count, 15.0), np.full(count, 25.0), blank),
        "city": Sets(np.tile([True, False, False, True], (count, 1)), blank),
    }
    release = real.take(np.zeros(count, dtype=int)).generalize(cells)
    for j, inside in (
        (1, (real.values[:, 1] >= 15) & (real.values[:, 1] <= 25)),
        (3, np.isin(real.values[:, 3], (0, 3))),
    ):
        axes, gaps = binning.Axes.of(real, release, [j], rng), np.isnan(real.values[:, j])
        assert np.isin(axes.released[0, ~blank], axes.real[0, inside]).all()
        missing = np.mean(axes.released[0, blank] == len(axes.counts) - 1)
        assert missing == pytest.approx(gaps.sum() / (gaps | inside).sum(), abs=0.04)


def numbers(values):
    columns = tuple(Column(name=f"n{j}", kind="numeric") for j in range(values.shape[1]))
    return Table(columns=columns, values=values, labels=np.zeros(len(values), dtype=int), classes=("all",), target="")


def test_refit_reads_where_a_smoothed_column_ends(score, rng):
    table, members = numbers(rng.normal(size=(200, 60))), np.arange(200) % 2 == 0
    ordered = np.sort(table.values[members], axis=0)
    smooth = rng.normal(size=(2000, 60)).clip(ordered[:5].mean(axis=0), ordered[-5:].mean(axis=0))
    ends = score("refit", table, members, release=numbers(smooth)).signals[:, 5]
    assert np.corrcoef(ends, members)[0, 1] > 0.2


def test_refit_is_sure_of_five_people_whose_category_appears(score, rng):
    codes = np.arange(200) // 5
    table = replace(
        numbers(codes[:, None] * 1.0),
        columns=(Column(name="c", kind="categorical", categories=tuple(map(str, range(40)))),),
    )
    members = (codes < 4) | (np.arange(200) % 5 < 2)
    appears = score("refit", table, members, release=table.take(codes < 4)).signals[:, -1]
    assert appears[codes < 4].min() > 1 > 0 > appears[codes >= 4].max()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_levels_are_those_of_numpy_whether_or_not_values_repeat(dtype):
    rng = np.random.default_rng(0)
    columns = np.array([rng.normal(size=300), rng.normal(size=300).round(), np.full(300, np.nan)], dtype=dtype)
    columns[:, 5::40] = np.nan
    values, starts, levels = levels_of(columns)
    np.testing.assert_array_equal(values[levels], columns)
    for column, start, stop in zip(columns, starts[:-1], starts[1:], strict=True):
        np.testing.assert_array_equal(values[start:stop], np.unique(column), strict=True)
