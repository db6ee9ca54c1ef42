"""Small made-up tables: an ordinary one, and the awkward ones on which tools usually fail."""

from dataclasses import replace

import numpy as np

from pettk.base import Column, Component, Floats, Intervals, Linked, Sets, Table
from pettk.base.table import ONE_CLASS, TaskName

_IN_EVERY_TASK = ("categories only", "several rows a person")


def example_table(
    rows: int = 200, *, classes: int = 2, seed: int = 0, missing: float = 0.05, task: TaskName = "classification"
) -> Table:
    """Numbers, integers and categories, some missing, with an outcome that can be learnt from them.

    In a regression the outcome is a number, in the last column. With no target, the class is an ordinary last column.
    """
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows).astype(float)
    income = rng.lognormal(3, 0.5, rows).round(2)
    score = rng.normal(size=rows).round(3)
    city = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]).astype(float)
    smoker = rng.integers(2, size=rows).astype(float)
    signal = (age - 54) / 20 + 1.5 * score + (city == 1) + smoker + rng.normal(scale=0.7, size=rows)
    cuts = np.quantile(signal, [0.62] if classes == 2 else np.arange(1, classes) / classes)
    for column in (income, city):
        column[rng.random(rows) < missing] = np.nan
    table = Table(
        columns=(
            Column(name="age", kind="numeric", decimals=0),
            Column(name="income", kind="numeric", decimals=2),
            Column(name="score", kind="numeric", decimals=3),
            Column(name="city", kind="categorical", categories=("east", "north", "south", "west")),
            Column(name="smoker", kind="categorical", categories=("no", "yes")),
        ),
        values=np.column_stack([age, income, score, city, smoker]),
        labels=np.searchsorted(cuts, signal),
        classes=tuple(f"class {number}" for number in range(classes)),
        target="outcome",
    )
    return _for_task(table, task, (50 + 10 * signal).round(1)).narrowed()


def _for_task(table: Table, task: TaskName, amounts: Floats) -> Table:
    """A classification's table, with its class replaced by these amounts or made an ordinary column."""
    if task == "classification":
        return table
    if task == "regression":
        column, cells = Column(name=table.target, kind="numeric", decimals=1), amounts
    else:
        column, cells = (
            Column(name=table.target, kind="categorical", categories=table.classes),
            table.labels.astype(float),
        )
    return replace(
        table,
        columns=(*table.columns, column),
        values=np.column_stack([table.values, cells]).astype(table.values.dtype),
        labels=np.zeros_like(table.labels),
        classes=ONE_CLASS,
        target=table.target if task == "regression" else "",
    )


def suiting(component: Component, table: Table, rows_a_person: int = 3) -> Table:
    """The table; or, for a component that has work only there, with people, a linked table, a weight or an analysis."""
    rows = np.arange(len(table))
    people = table if table.people is not None else replace(table, people=rows // rows_a_person)
    linked = replace(table, people=None, linked=(Linked("again", replace(table, people=None), rows),))
    weighted = replace(table, weight="age") if "age" in table.names else table
    analysed = (
        replace(table, analyses=("age ~ score + smoker",)) if {"age", "score", "smoker"} <= {*table.names} else table
    )
    return next(filter(component.suits, (table, people, linked, weighted, analysed)), table)


def generalized(table: Table) -> Table:
    """An example table with its ages in decades, its cities in pairs, and both as `*` in every ninth row."""
    decade, star = table.values[:, 0] // 10 * 10, np.arange(len(table)) % 9 == 0
    holds = (table.values[:, [3]] // 2 == np.arange(len(table.columns[3].categories)) // 2) | star[:, None]
    ages = Intervals(np.where(star, -np.inf, decade), np.where(star, np.inf, decade + 9), star)
    return table.generalize({table.names[0]: ages, table.names[3]: Sets(holds, star | ~holds.any(axis=1))})


def awkward_tables(task: TaskName = "classification") -> dict[str, Table]:
    """By name, tables that every PET, model and attack must handle, or decline with a reason.

    The last row of "unseen category" is the only one with its category.
    """
    table = example_table(80)
    rows = np.arange(len(table))
    names = ("years of age", 'the "net" income', "score.v1", "城市", "it's; курит")
    constant, unseen, empty = table.values.copy(), table.values.copy(), table.values.copy()
    constant[:, [1, 4]] = 7.5, 0
    unseen[-1, 4] = 2
    empty[:, [1, 3]] = np.nan
    third = replace(table.columns[4], categories=("no", "yes", "sometimes"))
    tables = {
        "mixed types and missing values": example_table(80, missing=0.3),
        "constant columns": replace(table, values=constant),
        "columns with no value": replace(table, values=empty),
        "unseen category": replace(table, values=unseen, columns=(*table.columns[:4], third)),
        "a class of three rows": replace(table, labels=np.where(rows < 3, 2, table.labels), classes=("a", "b", "c")),
        "a 5% minority": replace(table, labels=(rows % 20 == 7).astype(np.int64)),
        "40 rows": example_table(40),
        "odd names": replace(
            table,
            columns=tuple(replace(column, name=name) for column, name in zip(table.columns, names, strict=True)),
            target="out come.'é'",
        ),
        "numbers only, float32": replace(table, columns=table.columns[:3], values=table.values[:, :3].astype("f4")),
        "categories only": replace(table, columns=table.columns[3:], values=table.values[:, 3:]),
        "several rows a person": replace(table, people=np.sqrt(9 * rows).astype(np.int64)),
    }
    amounts = example_table(80, task="regression").truth
    if task != "classification":
        # These tasks differ from a classification in the target alone, so they meet fewer of the awkward features.
        tables = {name: _for_task(tables[name], task, amounts) for name in _IN_EVERY_TASK}
    if task == "regression":
        sparse = _for_task(table, task, np.where(rows % 20 < 2, amounts, 0))
        tables["a target that comes first and is mostly 0"] = sparse.select([sparse.target, *table.names])
        tables["a huge target with an outlier"] = _for_task(table, task, amounts * np.where(rows == 4, 1e9, 1e3) - 1e12)
    if task == "none":
        tables["one column"] = _for_task(table, task, amounts).select(["age"])
    return {name: awkward.narrowed() for name, awkward in tables.items()}
