import gzip

import numpy as np
import pandas as pd
import pytest

from pettk.api import InputError, Unavailable
from pettk_plugins.datasets.long_form import Jester, LongForm, Retail
from pettk_plugins.datasets.netflix import Netflix
from pettk_plugins.datasets.purchase import Purchase
from pettk_plugins.datasets.simulated import SimulatedBaskets, SimulatedRatings


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """PETTK_DATA, read seven lines at a time so that films and users straddle the chunks."""
    monkeypatch.setenv("PETTK_DATA", str(tmp_path))
    monkeypatch.setattr("pettk_plugins.datasets.files.CHUNK_ROWS", 7)
    return tmp_path


@pytest.fixture
def ratings():
    """20 users x 5 items. Half like the first two items and half the next two; the last item is rare."""
    matrix = np.zeros((20, 5), dtype=int)
    matrix[:10, :2] = np.random.default_rng(0).integers(3, 6, (10, 2))
    matrix[10:, 2:4] = np.random.default_rng(1).integers(3, 6, (10, 2))
    matrix[0, 4] = 1
    return matrix


def rows(values):
    return sorted(map(tuple, np.asarray(values).tolist()))


def film(ratings, j):
    return f"{j + 1}:\n" + "".join(f"{900 + i},{r},2005-01-02\n" for i, r in enumerate(ratings[:, j]) if r)


def long_form(ratings):
    users, items = np.nonzero(ratings)
    return pd.DataFrame({"user": users, "item": items, "stars": ratings[users, items]})


@pytest.mark.parametrize("layout", ["combined", "one file a film"])
def test_netflix_is_built_from_its_raw_files(layout, folder, ratings):
    if layout == "combined":
        (folder / "combined_data_1.txt").write_text("".join(film(ratings, j) for j in (0, 1, 2)))
        (folder / "combined_data_2.txt").write_text("".join(film(ratings, j) for j in (3, 4)))
    else:
        (folder / "training_set").mkdir()
        for j in range(5):
            (folder / "training_set" / f"mv_{j + 1:07}.txt").write_text(film(ratings, j))
    table = Netflix(classes=2, columns=4).load()
    assert table.names == ("item 1", "item 2", "item 3", "item 4")
    assert rows(table.values) == rows(ratings[:, :4])
    assert table.values.dtype == np.float32
    assert table.declared
    first_half = table.values[:, 0] > 0
    assert len(set(table.labels[first_half])) == len(set(table.labels[~first_half])) == 1
    assert set(table.labels) == {0, 1}


@pytest.mark.parametrize("text", ["7,3,2005-01-02\n", "1:\nsecret,3,2005-01-02\n"])
def test_a_broken_netflix_file_is_named_without_its_cells(text, folder):
    (folder / "combined_data_1.txt").write_text(text)
    with pytest.raises(InputError, match=r"combined_data_1\.txt.*MovieID") as caught:
        Netflix().load()
    assert "secret" not in str(caught.value)


def test_purchase_counts_a_repeated_purchase_once(folder, ratings):
    records = long_form(ratings).rename(columns={"user": "id", "item": "category"}).assign(chain=5)
    (folder / "transactions.csv.gz").write_bytes(gzip.compress(pd.concat([records] * 2).to_csv(index=False).encode()))
    assert rows(Purchase(classes=2, columns=4).load().values) == rows(ratings[:, :4] > 0)


def test_purchase_reads_the_wide_file_without_its_label(folder, ratings):
    np.savetxt(folder / "dataset_purchase", np.c_[np.arange(20) + 50, ratings > 0], fmt="%d", delimiter=",")
    assert rows(Purchase(classes=2, columns=4).load().values) == rows(ratings[:, :4] > 0)


@pytest.mark.parametrize("dataset", [Netflix, Purchase, Jester, Retail])
def test_absent_files_are_named_with_their_source(dataset, folder):
    with pytest.raises(Unavailable, match=rf"'{dataset.name}' needs .* in {folder}; get it from \w"):
        dataset().load()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_any_long_form_table_is_built_the_same_way(suffix, folder, ratings):
    path = folder / f"mine.{suffix}"
    if suffix == "parquet":
        long_form(ratings).to_parquet(path)
    else:
        long_form(ratings).to_csv(path, index=False, sep="," if suffix == "csv" else "\t")
    assert rows(LongForm(file=path, rating="stars", low=1, high=5, classes=2).load().values) == rows(ratings)


def test_a_rating_of_zero_differs_from_no_rating(folder):
    (folder / "r.csv").write_text("user,item,r\na,x,0\na,y,-10\nb,y,10\n")
    table = LongForm(file=folder / "r.csv", rating="r", low=-10, high=10, classes=2).load()
    assert rows(table.values) == [(0, 5), (3, 1)]
    assert table.declared


def test_ratings_are_declared_to_lie_on_the_scale_that_they_are_mapped_to(folder, ratings):
    long_form(ratings).to_csv(folder / "r.csv")
    table = LongForm(file=folder / "r.csv", rating="stars", classes=2).load()
    assert (table.declared, table.columns[0].bounds, table.values.max()) == (True, (0, 5), 5)


def test_min_items_counts_distinct_items(folder):
    (folder / "r.csv").write_text("user,item\n" + "a,x\n" * 9 + "b,x\nb,y\nc,y\nc,z\n")
    assert rows(LongForm(file=folder / "r.csv", min_items=2, classes=2).load().values) == [(0, 1, 1), (1, 1, 0)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rating": "star"}, "did you mean 'stars'"),
        ({"rating": "note"}, "'note' .* holds text"),
        ({"rating": "stars", "low": 1, "high": 4}, "outside the scale"),
        ({"low": 1}, "both low and high"),
        ({"item": "user"}, "different columns"),
        ({"classes": 5}, "more than it has distinct rows"),
        ({"classes": 50}, "more than it has distinct rows"),
        ({"rows": 21}, "more than its 20 users"),
        ({"min_items": 4}, "no user has 4"),
        ({"file": "absent.csv"}, "cannot read absent.csv"),
        ({"file": "absent.parquet"}, "cannot read absent.parquet"),
        ({"file": None}, "needs a file"),
    ],
)
def test_bad_input_is_named(settings, message, folder, ratings):
    long_form(ratings).assign(note="fine").to_csv(folder / "r.csv")
    with pytest.raises(InputError, match=message):
        LongForm(**{"file": folder / "r.csv", **settings}).load()


@pytest.mark.parametrize(("text", "message"), [("", "header row"), ("user,item\n", "no user")])
def test_an_empty_file_is_named(text, message, folder):
    (folder / "r.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        LongForm(file=folder / "r.csv").load()


def test_a_sample_keeps_the_classes_of_the_whole_table(folder, ratings):
    long_form(ratings).to_csv(folder / "r.csv")
    whole, part = (LongForm(file=folder / "r.csv", rating="stars", classes=4, rows=n).load() for n in (None, 8))
    assert np.array_equal(part.values, whole.values[:8])
    assert np.array_equal(part.labels, whole.labels[:8])


@pytest.mark.parametrize(("dataset", "shape", "filled"), [(Jester, (5000, 100), 0.726), (Retail, (4252, 599), 0.056)])
def test_the_stand_ins_have_their_known_shape(dataset, shape, filled, shared_data, monkeypatch):
    monkeypatch.setenv("PETTK_DATA", str(shared_data))
    table = dataset().load()
    assert table.values.shape == shape
    assert (table.values > 0).mean() == pytest.approx(filled, abs=0.001)
    assert len(set(table.labels)) == 20
    assert "stand-in" in dataset.__doc__.splitlines()[0]


@pytest.mark.parametrize(("dataset", "cells"), [(SimulatedRatings, {0, 1, 2, 3, 4, 5}), (SimulatedBaskets, {0, 1})])
def test_simulated_tables_are_seeded_and_within_their_declared_bounds(dataset, cells):
    table, again, other = (dataset(rows=500, columns=30, classes=4, seed=seed).load() for seed in (0, 0, 1))
    assert (table.values.shape, table.values.dtype) == ((500, 30), np.float32)
    assert set(np.unique(table.values)) == cells
    assert table.declared
    assert table.columns[0].bounds == (0, max(cells))
    assert set(table.labels) == {0, 1, 2, 3}
    assert np.array_equal(table.values, again.values)
    assert np.array_equal(table.labels, again.labels)
    assert not np.array_equal(table.values, other.values)
