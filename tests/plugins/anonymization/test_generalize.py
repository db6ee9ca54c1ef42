import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pettk.api import Column, InputError, Table
from pettk.testing.tables import example_table
from pettk_plugins.anonymization import Generalize, lattice
from pettk_plugins.anonymization.hierarchies import Hierarchy
from pettk_plugins.anonymization.loss import information_lost

RNG = np.random.default_rng(0)
REGIONS = {"east": ("coast",), "west": ("coast",), "north": ("inland",), "south": ("inland",)}


def with_column(table, name, **changes):
    return replace(table, columns=tuple(replace(c, **changes) if c.name == name else c for c in table.columns))


def least_loss(table, k, l, limit):
    """By trying every combination of levels, with pandas to do the grouping."""
    hierarchies = [Hierarchy.of(table, j, k) for j in map(table.index, table.identifying)]
    losses = []
    for levels in itertools.product(*([None, *hierarchy.levels] for hierarchy in hierarchies)):
        pairs = list(zip(hierarchies, levels, strict=True))
        keys = [level.codes[h.ranks] if level else np.zeros(len(table)) for h, level in pairs]
        groups = pd.Series(table.labels).groupby(keys)
        rows = np.flatnonzero((groups.transform("size") >= k) & (groups.transform("nunique") >= l))
        if len(table) - len(rows) <= limit * len(table):
            cells = {h.column.name: h.cells(level, rows, table.values.dtype) for h, level in pairs}
            release = table.take(rows).generalize({name: c for name, c in cells.items() if c is not None})
            losses.append(information_lost(table, release, rows))
    return min(losses)


@pytest.mark.parametrize(("k", "l", "limit", "bands"), [(5, 1, 0.05, None), (3, 2, 0.3, ((30, 50, 70), (60,)))])
def test_a_small_lattice_gives_the_least_loss(k, l, limit, bands):
    table = replace(example_table(300), quasi_identifiers=("age", "income", "city"))
    table = with_column(table, "age", bands=bands)
    release = Generalize(k=k, l=l, suppression=limit).release(table, RNG)
    assert release.details["information-lost"] == pytest.approx(least_loss(table, k, l, limit))


@pytest.mark.parametrize("asked", [{}, {"l": 2}, {"t": 0.3}])
def test_the_search_of_a_large_lattice_comes_near_the_exact_one(monkeypatch, reached, asked):
    table, pet = example_table(800), Generalize(**asked)
    exact = pet.release(table, RNG).details["information-lost"]
    monkeypatch.setattr(lattice, "EXACT_LATTICE", 0)
    release = pet.release(table, RNG)
    assert exact - 1e-12 <= release.details["information-lost"] <= exact + 0.02
    assert reached(release.table)[0] >= 5


def test_thirty_quasi_identifiers(reached):
    columns = tuple(Column(name=f"x{j}", kind="numeric") for j in range(30))
    values = np.random.default_rng(1).normal(size=(400, 30))
    table = Table(columns=columns, values=values, labels=np.arange(400) % 2, classes=("a", "b"), target="y")
    release = Generalize().release(table, RNG)
    assert reached(release.table)[0] >= 5
    assert release.details["groups"] >= 25


def test_the_users_hierarchy_and_bands_are_the_only_levels():
    table = replace(example_table(200, missing=0), quasi_identifiers=("age", "city"))
    table = with_column(with_column(table, "city", hierarchy=REGIONS), "age", bands=((40, 65),))
    cells = Generalize(k=15, suppression=0).release(table, RNG).table.generalized
    assert {tuple(row) for row in cells["city"].holds.astype(int).tolist()} == {(1, 0, 0, 1), (0, 1, 1, 0)}
    assert set(zip(cells["age"].low, cells["age"].high, strict=True)) == {(15, 39), (40, 64), (65, 90)}


def test_a_value_that_the_hierarchy_lacks_is_named():
    table = with_column(example_table(), "city", hierarchy={"east": ("a",), "north": ("a",), "west": ("b",)})
    with pytest.raises(InputError, match="hierarchy of column 'city' lacks 'south'"):
        Generalize().check(table)
    Generalize().check(replace(table, quasi_identifiers=("age",)))


@pytest.mark.parametrize(("path", "words"), [(("", "land"), "gap at level 1 of 'south'"), ((), "fill that gap")])
def test_a_gap_in_a_hierarchy_is_named_as_one(path, words):
    hierarchy = {city: (*groups, "land") for city, groups in REGIONS.items()} | {"south": path}
    with pytest.raises(InputError, match=words):
        Generalize().check(with_column(example_table(), "city", hierarchy=hierarchy))


def test_an_outlier_is_suppressed_only_within_the_limit():
    values = np.array([0.0] * 10 + [1] * 9 + [1000])[:, None]
    columns = (Column(name="x", kind="numeric", decimals=0),)
    table = Table(columns=columns, values=values, labels=np.arange(20) % 2, classes=("a", "b"), target="y")
    release = Generalize(suppression=0.05).release(table, RNG)
    assert release.sources.tolist() == list(range(19))
    assert release.details["information-lost"] == pytest.approx(0.05)
    assert len(Generalize(suppression=0.04).release(table, RNG).table) == 20


def test_automatic_bands_have_round_ends_that_are_no_rows_own():
    values = np.random.default_rng(2).uniform(1234, 8765, 500).round(2)
    columns = (Column(name="x", kind="numeric", decimals=2),)
    table = Table(columns=columns, values=values[:, None], labels=np.arange(500) % 2, classes=("a", "b"), target="y")
    coarsest = Hierarchy.of(table, 0, 5).levels[0].cells
    assert coarsest.low[:2].tolist() == [1000, 5000]
    assert coarsest.high[:2].tolist() == [4999.99, 9000]
