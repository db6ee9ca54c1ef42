"""Bounds, categories and classes found with DP, for a table whose schema does not declare them.

Each choice is made from a histogram with Gaussian noise, and a value is used only if its noisy count passes a threshold
that one person's would not (Korolova et al. 2009). Only the outcomes of those comparisons are kept.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Floats, InputError, Ints, Table
from pettk.data.rules.kinds import Sheet
from pettk.data.spelling.dates import is_clock

DELTA = 1e-7
_PARTS = 16
_MOST_PLACES = 8
_MISSING = math.inf


def with_private_domains(table: Table, epsilon: float, unit: str, rng: Generator) -> Table:
    """The table with every domain declared, at a cost of (ε, `DELTA`) for one `unit` replaced, added or removed.

    Each row is then fitted to the domains on its own: numbers are rounded, and an unlisted category becomes missing.
    """
    sheet = Sheet.of(table)
    sought = [column for column in sheet.columns.values() if not column.declared]
    rows = table.at_most(1, rng) if unit == "person" else np.arange(len(table))
    counts = _Counts(sum(3 if column.numeric else 1 for column in sought), epsilon, rng)
    for column in sought:
        cells = sheet.values[column.name]
        find = _numbers if column.numeric else _categories
        if not (found := find(column, cells, rows, counts, column.name == table.target)):
            raise InputError(
                f"too few rows share their values of {column.name!r} to find its domain with ε={epsilon:.3g}, which "
                f"takes about {counts.threshold:,.0f} alike; raise --find-domain, or declare it in a --schema"
            )
        sheet.columns[column.name], sheet.values[column.name] = replace(found[0], declared=True), found[1]
    classes = sheet.columns[table.target].categories if table.task == "classification" else table.classes
    like = replace(table, columns=tuple(sheet.columns[name] for name in table.names), classes=classes)
    return replace(sheet.to_table(like), people=table.people, classes_declared=True)


class _Counts:
    def __init__(self, histograms: int, epsilon: float, rng: Generator) -> None:
        from scipy.optimize import brentq
        from scipy.special import log_ndtr, ndtri_exp

        def excess(mu: float) -> float:
            """Balle and Wang 2018, theorem 8, less half of δ."""
            first, second = log_ndtr(mu / 2 - epsilon / mu), epsilon + log_ndtr(-mu / 2 - epsilon / mu)
            return float(np.exp(first) - np.exp(second)) - DELTA / 2

        # A replaced row moves one count down and one up in each histogram.
        self.sigma = math.sqrt(2 * max(histograms, 1)) / brentq(excess, 1e-12, 1e6, xtol=1e-15)
        # The other half of δ is the chance that a value passes which only one of two neighbours has.
        chance = math.log(DELTA / 2 / max(histograms, 1)) - np.logaddexp(0, epsilon)
        self.threshold = 1 - self.sigma * float(ndtri_exp(chance))
        self.rng = rng

    def noisy(self, counts: Ints) -> Floats:
        return counts + self.rng.normal(0, self.sigma, len(counts))

    def common(self, keys: Floats) -> Floats:
        """The keys that pass, the commonest first."""
        distinct, counts = np.unique(keys, return_counts=True)
        noisy = self.noisy(counts)
        return distinct[np.argsort(-noisy)][: (noisy > self.threshold).sum()]


def _categories(
    column: Column, cells: Floats, rows: Ints, counts: _Counts, target: bool
) -> tuple[Column, Floats] | None:
    common = counts.common(cells[rows][cells[rows] >= 0])
    if len(common) < 1 + target:
        return None
    kept = np.sort(common)
    codes = np.where(
        np.isin(cells, kept), np.searchsorted(kept, cells), np.searchsorted(kept, common[0]) if target else np.nan
    )
    categories = tuple(column.categories[int(code)] for code in kept)
    hierarchy = column.hierarchy and {category: column.hierarchy[category] for category in categories}
    return replace(column, categories=categories, hierarchy=hierarchy, nullable=not target), codes


def _numbers(column: Column, cells: Floats, rows: Ints, counts: _Counts, target: bool) -> tuple[Column, Floats] | None:
    """The powers of two between which many rows lie, and then the parts of that range that are not clearly empty."""
    sample = cells[rows]
    scales = np.sign(sample) * 2 ** np.floor(np.log2(np.maximum(np.abs(sample), 1e-30)))
    common = counts.common(np.nan_to_num(scales, nan=_MISSING))
    nullable, common = _MISSING in common and not target, common[common != _MISSING]
    sample = sample[~np.isnan(sample)]
    places = counts.common(np.sum([sample.round(digits) != sample for digits in range(_MOST_PLACES)], axis=0))
    if not len(common):
        return None
    edges = np.linspace(min(common.min(), 2 * common.min()), max(common.max(), 2 * common.max()), _PARTS + 1)
    parts = np.searchsorted(edges[1:-1], sample, side="right")
    filled = np.flatnonzero(counts.noisy(np.bincount(parts, minlength=_PARTS)) > 2 * counts.sigma)
    low, high = edges[[filled[0], filled[-1] + 1]] if len(filled) else edges[[0, -1]]
    decimals = int(places.max()) if len(places) and places.max() < _MOST_PLACES else None
    form = column.date_format
    if form:
        decimals = 0 if decimals == 0 else None
        form = "%H:%M:%S" if is_clock(form) else "%Y-%m-%d" if decimals == 0 else "%Y-%m-%d %H:%M:%S"
    cells = cells if nullable else np.nan_to_num(cells, nan=(low + high) / 2)
    if decimals is not None:
        scale = 10.0**decimals
        cells, low, high = cells.round(decimals), math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    bounds = float(low), float(high)
    return replace(column, bounds=bounds, nullable=nullable, decimals=decimals, date_format=form), cells
