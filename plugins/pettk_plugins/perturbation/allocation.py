"""How the ε of a row, or of a person's rows, is divided among its parts. This reads the domain, and no row."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pettk.api import Bounds, Budget, Column, Ints, Mechanism, Table


@dataclass(frozen=True, eq=False)
class Group:
    """Columns that go through the mechanism in one call, as they look to it."""

    columns: Ints
    domain: Bounds
    """Of a person's rows side by side: the columns, as many times over as a person has rows."""
    budget: Budget


@dataclass(frozen=True, eq=False)
class Allocation:
    """The whole division. What is in no group goes through randomized response."""

    groups: list[Group]
    responses: dict[int, float]
    """By column, the ε of one cell's category, or of whether its number is missing."""
    label: float | None
    """The ε of one row's class label; None where it is kept, or where there is only one class."""
    kept: list[int]
    """The column of a regression's target, if it is released as it is."""


def choices(column: Column) -> int:
    """How many answers randomized response has: the categories or "present", and then "missing" if it can be."""
    return (1 if column.numeric else len(column.categories)) + column.nullable


def allocate(
    table: Table,
    mechanism: Mechanism,
    budget: Budget,
    *,
    protect_label: bool,
    per: Literal["row", "value"],
    steps: int,
    rows: int = 1,
) -> Allocation:
    """Divide `budget` among a person's `rows`. A mechanism for integers gets a range in at most `steps` steps."""
    # A regression's target is one more numeric column, but one that is never missing.
    columns = [replace(c, nullable=False) if c.name == table.target else c for c in table.columns]
    kept = [j for j, column in enumerate(columns) if column.name == table.target and not protect_label]
    labelled = protect_label and len(table.classes) > 1
    noised = [j for j, column in enumerate(columns) if _noised(column, mechanism) and j not in kept]
    answered = [j for j, column in enumerate(columns) if choices(column) > 1 and not _whole(column, mechanism)]
    if per == "value":
        # A number that may be missing is two parts of one value.
        halved = set(noised) & set(answered)
        epsilons = [budget.epsilon / (2 if j in halved else 1) for j in range(len(columns))]
        groups = [_group(table, [j], mechanism, Budget(epsilons[j], budget.delta), steps, rows) for j in noised]
        responses = {j: epsilons[j] / rows for j in answered}
        return Allocation(groups, responses, budget.epsilon / rows if labelled else None, kept)
    label = _label_epsilon(budget.epsilon / rows, len(table.classes)) if labelled else None
    share = (budget.epsilon / rows - (label or 0)) / max(len(noised) + len(answered), 1)
    together = Budget(share * len(noised) * rows, budget.delta)
    groups = [_group(table, noised, mechanism, together, steps, rows)] if noised else []
    return Allocation(groups, dict.fromkeys(answered, share), label, kept)


def _label_epsilon(epsilon: float, classes: int) -> float:
    """Half of a small ε; of a large one, enough that about one label in ε changes.

    What a model can learn grows with the product of the signal left in the label and in the features, and this is near
    the peak of that product. An equal share with each of many features would leave the labels all but random.
    """
    return min(epsilon / 2, math.log1p(classes * epsilon))


def _whole(column: Column, mechanism: Mechanism) -> bool:
    """Whether the mechanism itself protects this column's categories."""
    return not column.numeric and mechanism.takes == "categories"


def _noised(column: Column, mechanism: Mechanism) -> bool:
    if column.numeric:
        return column.bounds[1] > column.bounds[0]
    return _whole(column, mechanism) and choices(column) > 1


def _group(table: Table, members: list[int], mechanism: Mechanism, budget: Budget, steps: int, rows: int) -> Group:
    columns = [table.columns[j] for j in members] * rows
    high = np.array([1 if mechanism.takes == "numbers" else _steps(column, steps) for column in columns], dtype=float)
    ordered = np.array([column.numeric for column in columns]) if mechanism.takes == "categories" else None
    return Group(np.array(members), Bounds(np.zeros(len(columns)), high, ordered), budget)


def _steps(column: Column, most: int) -> int:
    if not column.numeric:
        return choices(column) - 1
    if column.decimals is None:
        return most
    return max(1, round(min((column.bounds[1] - column.bounds[0]) * 10.0**column.decimals, most)))
