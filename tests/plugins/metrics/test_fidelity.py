from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ks_2samp

from pettk.api import Incompatible, Intervals, Release
from pettk.testing.tables import example_table
from pettk_plugins.metrics import ClassOverlap, ColumnShapes, Exaggeration, PairwiseDependence


def measure(metric, real, made):
    return metric(**{"trees": 10} if issubclass(metric, Exaggeration) else {}).measure(
        real, Release(made), np.random.default_rng(0)
    )


def with_columns_shuffled(table):
    return replace(table, values=np.random.default_rng(0).permuted(table.values, axis=0))


@pytest.mark.parametrize(("metric", "best"), [(ColumnShapes, 1), (PairwiseDependence, 1), (ClassOverlap, 0)])
def test_a_copy_is_perfect(metric, best):
    table = example_table(80)
    assert measure(metric, table, table) == pytest.approx(best)


def test_column_shapes_agrees_with_scipy():
    real, made = example_table(200, missing=0), example_table(90, seed=1, missing=0)
    distances = [ks_2samp(real.values[:, j], made.values[:, j]).statistic for j in range(3)]
    for first, second in [*zip(real.values.T[3:], made.values.T[3:], strict=True), (real.labels, made.labels)]:
        distances.append(sum(abs(np.mean(first == k) - np.mean(second == k)) for k in range(4)) / 2)
    assert measure(ColumnShapes, real, made) == pytest.approx(1 - np.mean(distances))


def test_column_shapes_counts_missing_cells():
    real = example_table(200, missing=0)
    values = real.values.copy()
    values[:, [0, 3]] = np.nan
    assert measure(ColumnShapes, real, replace(real, values=values)) == pytest.approx(1 - 2 / 6)


def test_shuffled_columns_keep_their_shapes_and_lose_their_dependence():
    real = example_table(10_000)
    assert measure(ColumnShapes, real, with_columns_shuffled(real)) == pytest.approx(1)
    assert measure(PairwiseDependence, real, with_columns_shuffled(real)) < 0.25
    assert measure(PairwiseDependence, real, example_table(10_000, seed=1)) > 0.7


def test_exaggeration_has_a_sign_and_class_overlap_has_none():
    real = example_table(150)
    blurred = with_columns_shuffled(real)
    assert measure(Exaggeration, blurred, real) > 0.25
    assert measure(Exaggeration, real, blurred) == -measure(ClassOverlap, real, blurred) < -0.25


def test_class_overlap_is_undefined_for_one_class():
    real = example_table(60)
    assert np.isnan(measure(ClassOverlap, real, replace(real, labels=np.zeros(60, dtype=int))))


@pytest.mark.parametrize("metric", [ColumnShapes, PairwiseDependence])
def test_intervals_are_declined_by_name(metric):
    real = example_table(20)
    made = real.generalize({"age": Intervals(np.zeros(20), np.full(20, 99.0), np.zeros(20, dtype=bool))})
    with pytest.raises(Incompatible, match="'age'"):
        measure(metric, real, made)


@pytest.mark.parametrize("metric", [ColumnShapes, PairwiseDependence])
def test_a_class_counts_alike_as_the_target_and_as_a_column(metric):
    values = [
        measure(metric, example_table(task=task), example_table(90, seed=1, task=task))
        for task in ("classification", "none")
    ]
    assert values[0] == pytest.approx(values[1])


def test_column_shapes_reads_a_regressions_target_as_numbers():
    real = example_table(task="regression")
    shifted = replace(real, values=real.values + 1000 * np.eye(6)[5])
    assert measure(ColumnShapes, real, shifted) == pytest.approx(5 / 6)
