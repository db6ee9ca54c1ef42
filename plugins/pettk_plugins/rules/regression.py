"""The columns of a matrix that are all but linear in a few others, despite missing cells and stray errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Ints

_SIGNIFICANT = 4.0
"""In standard errors."""
_SPARE_ROWS = 12
_PRECISION = 1e-7
_RIDGE = 1e-10


@dataclass(frozen=True, eq=False)
class Dependence:
    """The weighted sum of these columns is all but constant. The last has the weight -1."""

    columns: Ints
    weights: Floats
    centres: Floats
    error: float
    """The median size of what is left."""
    spreads: Floats

    @property
    def spread(self) -> float:
        """Of the last column."""
        return float(self.spreads[-1])


def dependences(cells: Floats, explained: Callable[[Dependence], int | None]) -> None:
    """Regress each column on those of less spread. `explained` may name a column to leave out from then on.

    The terms are picked with each missing cell at its column's mean, and fitted on the rows that have them all.
    """
    usable = np.flatnonzero(np.count_nonzero(~np.isnan(cells), axis=0) >= _SPARE_ROWS)
    if len(usable) < 2:
        return
    cells = cells[:, usable]
    ordered, counts = np.sort(cells, axis=0), np.count_nonzero(~np.isnan(cells), axis=0) - 1
    low, high = (ordered[(counts * share).astype(np.int64), np.arange(len(usable))] for share in (0.01, 0.99))
    # A wild cell would carry the fit with it.
    cells = np.where((low < high) & ((cells > 2 * high - low) | (cells < 2 * low - high)), np.nan, cells)
    centres, spreads = np.nanmean(cells, axis=0), np.nanstd(cells, axis=0)
    known = ~np.isnan(cells.T)
    scaled = np.ascontiguousarray(np.nan_to_num((cells - centres) / np.maximum(spreads, 1e-300)).T)
    products, basis = scaled @ scaled.T, list[int]()
    for j in np.argsort(spreads, kind="stable").tolist():
        if spreads[j] <= 1e-12 * abs(centres[j]):
            continue
        left_out = None
        if basis and (fit := _fit(scaled, known, products, np.array(basis), j)):
            terms, slopes, error = fit
            columns, weights = np.append(terms, j), np.append(slopes * spreads[j] / spreads[terms], -1)
            left_out = explained(
                Dependence(usable[columns], weights, centres[columns], error * spreads[j], spreads[columns])
            )
        basis = [i for i in [*basis, j] if usable[i] != left_out]


def _fit(scaled: Floats, known: Bools, products: Floats, basis: Ints, j: int) -> tuple[Ints, Floats, float] | None:
    """Terms that are not significant go, and those that the errors follow come in, until neither happens."""
    rows = scaled.shape[1]
    inverse = np.linalg.inv(products[np.ix_(basis, basis)] + _RIDGE * rows * np.eye(len(basis)))
    slopes = inverse @ products[basis, j]
    unexplained = max(products[j, j] - slopes @ products[basis, j], _PRECISION * rows)
    if unexplained > 0.7 * products[j, j]:
        return None
    sizes = np.abs(slopes) / np.sqrt(np.abs(np.diag(inverse)) * unexplained / max(rows - len(basis), 1))
    terms = basis[(sizes > _SIGNIFICANT) | (basis == basis[np.abs(products[basis, j]).argmax()])]
    for attempt in range(5):
        whole = np.flatnonzero(known[j] & known[terms].all(axis=0))
        if not len(terms) or len(whole) < len(terms) + _SPARE_ROWS:
            return None
        design, truth = np.vstack([scaled[terms][:, whole], np.ones(len(whole))]), scaled[j, whole]
        kept = np.ones(len(whole), dtype=bool)
        for _ in range(3):
            inverse = np.linalg.inv((design * kept) @ design.T + _RIDGE * np.eye(len(design)))
            slopes = inverse @ (design @ (truth * kept))
            errors = truth - slopes @ design
            usual = np.partition(np.abs(errors), at := int(0.9 * len(whole)))[at]
            before, kept = kept, np.abs(errors) <= 3 * usual + _PRECISION
            if (before == kept).all():
                break
        noise = max(float(errors[kept].std()), _PRECISION)
        if noise > 0.6:
            return None
        stay = np.abs(slopes[:-1]) > _SIGNIFICANT * noise * np.sqrt(np.abs(np.diag(inverse)[:-1]))
        spread = np.zeros(rows)
        spread[whole] = errors * kept
        follow = np.abs(scaled @ spread)[basis] > (_SIGNIFICANT + 0.5) * noise * np.sqrt(len(whole))
        new = np.union1d(terms[stay], basis[follow])
        if attempt == 4 or {*new} == {*terms}:
            break
        terms = new
    return terms, slopes[:-1], float(np.median(np.abs(errors)))
