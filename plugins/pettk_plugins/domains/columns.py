"""The features' domains, found one after another, and the cells fitted to them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pettk.api import UNKNOWN, Column, Floats, Ints, Table
from pettk_plugins.domains.bounds import Layout, Use, Window, choose_window, find_bounds
from pettk_plugins.domains.names import find_names, recoded
from pettk_plugins.domains.queries import Queries

_NAMES = 2.0
"""How much budget a categorical column gets against a numeric one, since its names must pass a threshold."""
_ALIKE = 40
"""So many numeric columns of one layout, such as items or ratings, are most likely alike."""


def fitted_columns(table: Table, rows: Ints, people: float, queries: Queries, use: Use) -> Table:
    """`table` with every column declared. The domains come from `rows`, which are about that many `people`."""
    columns, values = list(table.columns), table.values.copy()
    sought = [j for j, column in enumerate(columns) if not column.declared]
    weights = np.array([1.0 if columns[j].numeric else _NAMES for j in sought])
    # A regression's errors grow with its target's range, so that column matters as much as half of the others.
    weights[[columns[j].name == table.target for j in sought]] = max(weights.sum() / 2, 1)
    likely = _likely_windows(table, rows, people, queries, float(weights.sum()))
    for j, share in zip(sought, weights / np.cumsum(weights[::-1])[::-1], strict=True):
        column, cells, rho = columns[j], table.values[:, j], float(queries.left * share)
        if column.numeric:
            target = column.name == table.target
            own = Use.NOISE if target and use is Use.MODEL else use
            layout = Layout.of(column)
            found = find_bounds(layout, cells[rows], people, queries, rho, own, likely.get(layout))
            column = replace(
                column, bounds=found.bounds, nullable=not target and (found.missing or use is Use.SYNTHESIS)
            )
            cells = found.clip(cells)
            values[:, j] = cells if column.nullable else np.where(np.isnan(cells), middle(column), cells)
        else:
            column, values[:, j] = _categorical(column, cells, rows, people, queries, rho, use, table.rare_below)
        columns[j] = replace(column, declared=True)
    return replace(table, columns=tuple(columns), values=values)


def middle(column: Column) -> float:
    """The value halfway between a column's bounds."""
    value = column.bounds[0] / 2 + column.bounds[1] / 2
    return value if column.decimals is None else round(value, column.decimals)


def _likely_windows(table: Table, rows: Ints, people: float, queries: Queries, weight: float) -> dict[Layout, Window]:
    """For many columns of one layout, the window of a cell that each person gives from one of them at random."""
    groups = defaultdict(list)
    for j, column in enumerate(table.columns):
        if column.numeric and not column.declared:
            groups[Layout.of(column)].append(j)
    each, likely = queries.left / max(weight, 1), {}
    for layout, group in groups.items():
        if len(group) >= _ALIKE:
            cells = table.values[rows, queries.rng.choice(group, len(rows))]
            likely[layout] = choose_window(layout, layout.in_ticks(cells), people, queries, 0.3 * each * len(group))
    return likely


def _categorical(
    column: Column, cells: Floats, rows: Ints, people: float, queries: Queries, rho: float, use: Use, least: int
) -> tuple[Column, Floats]:
    """A category that was not found is unknown to a model, as it will be when the model is used. A table shows it as
    missing, unless such cells are so few that noise would make more blanks than there are."""
    names = find_names(column, cells[rows], queries, rho, least=least, classes=False)
    if use is Use.MODEL:
        nullable = not names.listed or names.missing > max(3 * names.sigma, least)
    else:
        nullable = use is Use.SYNTHESIS or len(names.listed) < 2 or names.leave_out(people - least, 2.5)
    codes = recoded(column, cells, names.listed, UNKNOWN if use is Use.MODEL else np.nan)
    if not nullable:
        blank = np.isnan(codes)
        codes[blank] = (
            UNKNOWN if use is Use.MODEL else queries.rng.choice(len(names.listed), blank.sum(), p=names.shares())
        )
    return replace(column, categories=names.listed, nullable=nullable, hierarchy=None), codes
