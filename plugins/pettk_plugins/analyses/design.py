"""A formula on one table's columns: its family, its regressors, and the rows that it can use."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from pettk.api import Bools, Floats, Ints, Table
from pettk_plugins.analyses.formula import FUNCTIONS, Factor, Formula, refusal

_MOST_REGRESSORS = 200
_MOST_COUNT = 100
"""Whole numbers are taken for counts if nearly all are below this and some are 0."""

Part = tuple[Factor, float | None]
"""A number, or with a level, whether the cell has that level."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table that a regression can use."""

    places: Ints
    x: Floats
    y: Floats
    offset: Floats
    weights: Floats
    """Their mean is 1."""
    weighted: bool
    people: Ints | None


@dataclass(frozen=True, eq=False)
class Design:
    """It serves any table with the same columns and codes, and treats each row by itself."""

    formula: Formula
    family: str
    outcomes: Floats
    """For a logistic regression, the cells that stand for no and for yes."""
    regressors: tuple[tuple[Part, ...], ...]
    groups: tuple[tuple[tuple[Factor, ...], Floats], ...]
    """For the discrete factors of each term, the keys of the combinations that enough people have."""
    centres: Floats
    scales: Floats
    """Each regressor is standardised by these, so that one weak prior suits all."""

    @classmethod
    def of(cls, formula: Formula, table: Table) -> "Design":
        """Raise `InputError` if these rows cannot carry the regression."""
        flat = table.with_target_column()
        complete = np.flatnonzero(np.isfinite([_cells(factor, flat) for factor in formula.factors]).all(axis=0))
        flat = flat.take(complete)
        family, outcomes = _family(formula, flat)
        groups, common = [], np.ones(len(flat), dtype=bool)
        for term in formula.terms:
            discrete = tuple(one for one in term if _categorical(one, flat) or len(np.unique(_cells(one, flat))) <= 2)
            if discrete:
                # The coefficient of a few people would give their responses away.
                keys, codes = np.unique(_keys(discrete, flat), return_inverse=True)
                enough = flat.holders(codes, len(keys)) >= flat.rare_below
                groups.append((discrete, keys[enough]))
                common &= enough[codes]
        flat = flat.take(common)
        regressors = [regressor for term in formula.terms for regressor in _coded(term, formula, flat)]
        if len(regressors) > min(_MOST_REGRESSORS, len(flat) / 5):
            raise _too_many(formula, len(regressors), len(flat))
        x = _matrix(regressors, flat)
        centres = np.where([bool(one) and () in regressors for one in regressors], x.mean(axis=0), 0)
        dummies = np.isin(x, (0, 1)).all(axis=0)
        scales = np.where(dummies, 1, np.sqrt(np.square(x - centres).mean(axis=0)) + 1e-9 * np.abs(centres) + 1e-300)
        kept = _independent((x - centres) / scales)
        if not any(chosen := tuple(one for one, keep in zip(regressors, kept, strict=True) if keep)):
            raise refusal(formula.text, "none of its terms varies among enough people; name other terms")
        return cls(formula, family, outcomes, chosen, tuple(groups), centres[kept], scales[kept])

    def rows(self, table: Table) -> Rows:
        flat, formula = table.with_target_column(), self.formula
        x = (_matrix(self.regressors, flat) - self.centres) / self.scales
        y = self.response(flat.values[:, flat.index(formula.response.column)])
        offset = _cells(formula.offset, flat) if formula.offset else np.zeros(len(flat))
        usable = np.isfinite(x).all(axis=1) & np.isfinite(y) & np.isfinite(offset) & (flat.weights > 0)
        for factors, keys in self.groups:
            usable &= np.isin(_keys(factors, flat), keys)
        at = np.flatnonzero(usable)
        weights = flat.weights[at] / (flat.weights[at].mean() if len(at) else 1)
        people = None if flat.people is None else flat.people[at]
        return Rows(at, x[at], y[at], offset[at], weights, flat.weight is not None, people)

    def response(self, cells: Floats) -> Floats:
        """What is modelled of the response's cells; NaN for one that cannot be."""
        if self.family == "logistic":
            return np.select([cells == self.outcomes[0], cells == self.outcomes[1]], [0.0, 1.0], np.nan)
        values = _transformed(self.formula.response, cells)
        return np.where(values >= 0, values, np.nan) if self.family == "poisson" else values

    def to_units(self) -> Floats:
        """The matrix that turns coefficients of the standardised regressors into those of the columns' own units."""
        matrix = np.diag(1 / self.scales)
        if () in self.regressors:
            matrix[self.regressors.index(())] -= self.centres / self.scales
        return matrix

    def labels(self, table: Table) -> list[str]:
        flat = table.with_target_column()

        def label(factor: Factor, level: float | None) -> str:
            column = flat.columns[flat.index(factor.column)]
            if level is None:
                return factor.label
            return f"{factor.label} = {f'{level:g}' if column.numeric else column.categories[int(level)]}"

        return [" × ".join(label(*part) for part in regressor) or "intercept" for regressor in self.regressors]


def _family(formula: Formula, table: Table) -> tuple[str, Floats]:
    name, cells = formula.response.column, _cells(formula.response, table)
    levels = np.unique(cells)
    if len(levels) < 2:
        raise refusal(formula.text, f"{name!r} does not vary in the rows that have every term; name other terms")
    categorical, plain = _categorical(formula.response, table), formula.response == Factor(name)
    if categorical and formula.family not in (None, "logistic"):
        raise refusal(formula.text, f"{name!r} holds categories, which are not {formula.family}; leave that word out")
    if categorical or formula.family == "logistic" or (plain and not formula.family and len(levels) == 2):
        if len(levels) > 2 or not (plain or categorical):
            raise refusal(
                formula.text,
                f"{name!r} has more than two values, and a logistic regression needs two; merge them into two",
            )
        return "logistic", levels
    if formula.family == "poisson" and levels[0] < 0:
        raise refusal(formula.text, f"{name!r} has negative values, which are no counts; make it linear")
    low, high = np.quantile(cells, [0.02, 0.95])
    counts = plain and levels[0] == low == 0 and high < _MOST_COUNT and (levels == levels.round()).all()
    return formula.family or ("poisson" if counts or formula.offset else "linear"), levels[:0]


def _coded(term: tuple[Factor, ...], formula: Formula, table: Table) -> list[tuple[Part, ...]]:
    """A category's first level is the reference, unless the term without that factor is absent, as in R."""
    present, choices = {frozenset(one) for one in formula.terms}, []
    for factor in term:
        levels: list[float | None] = np.unique(_cells(factor, table)).tolist() if _categorical(factor, table) else []
        reference = frozenset(term) - {factor} in present
        choices.append([(factor, level) for level in (levels[reference:] if levels else [None])])
    if (count := math.prod(map(len, choices))) > _MOST_REGRESSORS:
        raise _too_many(formula, count, len(table))
    return list(product(*choices))


def _too_many(formula: Formula, count: int, rows: int) -> Exception:
    return refusal(
        formula.text,
        f"it has {count:,} coefficients for {rows:,} complete rows, and may have one for every 5 rows, up to "
        f"{_MOST_REGRESSORS}; name fewer terms, or merge categories",
    )


def _categorical(factor: Factor, table: Table) -> bool:
    return factor.function == "C" or not table.columns[table.index(factor.column)].numeric


def _transformed(factor: Factor, cells: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = FUNCTIONS.get(factor.function, np.asarray)(cells.astype(np.float64)) ** factor.power
    return np.where(np.isfinite(values), values, np.nan)


def _cells(factor: Factor, table: Table) -> Floats:
    cells = table.values[:, (j := table.index(factor.column))]
    if table.columns[j].numeric:
        return _transformed(factor, cells)
    return _transformed(replace(factor, function=""), np.where(cells >= 0, cells, np.nan))


def _keys(factors: tuple[Factor, ...], table: Table) -> Floats:
    """One number for each combination of levels."""
    return np.sum([_cells(factor, table) * math.pi ** (2 * at) for at, factor in enumerate(factors)], axis=0)


def _matrix(regressors: list[tuple[Part, ...]] | tuple[tuple[Part, ...], ...], table: Table) -> Floats:
    cells = {factor: _cells(factor, table) for factor in {factor for parts in regressors for factor, _ in parts}}
    x = np.ones((len(table), len(regressors)), order="F")
    for column, parts in zip(x.T, regressors, strict=True):
        for factor, level in parts:
            column *= cells[factor] if level is None else cells[factor] == level
    return x


def _independent(x: Floats) -> Bools:
    """Which columns are no linear function of those before them."""
    left, kept = x.T @ x, np.zeros(x.shape[1], dtype=bool)
    floor = 1e-10 * left.diagonal() + 1e-9
    for i in range(len(left)):
        if left[i, i] > floor[i]:
            kept[i] = True
            left = left - np.outer(left[i], left[i] / left[i, i])
    return kept
