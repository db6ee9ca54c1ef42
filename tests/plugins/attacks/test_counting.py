"""Releases that copy no row, but keep the members' counts, leaves or extremes."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import pettk
from pettk.api import ANY_TASK, PET, Attack, Column, Intervals, Release, Scores, Sets, Table
from pettk.components.specs import resolve_one
from pettk.testing.tables import example_table
from pettk_plugins.attacks import marginals
from pettk_plugins.attacks.binning import Axis, Cells, excess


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


def test_pairs_and_triples_are_those_of_a_plain_count(rng):
    *columns, classes = (Cells(rng.integers(n, size=90), rng.integers(n, size=40), n) for n in (3, 4, 2, 2))
    first, second, third = columns

    def plain(*marginals):
        return [sum(excess(*(cells * by).counts())[(cells * by).real] for cells in marginals) for by in (one, classes)]

    one = Cells(np.zeros(90, dtype=int), np.zeros(40, dtype=int), 1)
    pairs = plain(first * second, first * third, second * third)
    assert marginals._two_way(columns, classes)[:, 0] / 2 == pytest.approx(np.array(pairs), abs=1e-5)
    triple = plain(first * second * third)
    assert marginals._three_way(columns, classes, 5)[:, 0] == pytest.approx(np.array(triple), abs=1e-5)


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
        axis, gaps = Axis.of(real, release, j, rng), np.isnan(real.values[:, j])
        assert np.isin(axis.released[~blank], axis.real[inside]).all()
        missing = np.mean(axis.released[blank] == len(axis.counts) - 1)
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
