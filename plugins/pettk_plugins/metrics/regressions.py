"""The linear and logistic regressions that a recipient would run, with Wald intervals."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Bools, Floats, Ints
from pettk_plugins.metrics.sides import Sides, commonest, holds

_FEWEST_PEOPLE = 20
"""A category that fewer people hold gets no coefficient, so that no remark can name it."""
_MOST_CATEGORIES = 4
_NEWTON_STEPS = 25
_HOPELESS = 10
"""A standard error of this many log-odds for one standard deviation means that the classes are separated."""


@dataclass(frozen=True)
class Term:
    """A number whose missing cells are `filler`, or else whether a cell is of `category`, which may be NaN."""

    column: int
    label: str
    filler: float | None = None
    category: float = np.nan

    def values(self, cells: Floats) -> Floats:
        return holds(cells, self.category) if self.filler is None else np.where(np.isnan(cells), self.filler, cells)


def terms_of(sides: Sides) -> list[Term]:
    """Each column's first term, then each one's second, and so on. The commonest category is the reference."""
    ranked = []
    for j, column in enumerate(sides.columns):
        cells, terms = sides.train[:, j], []
        if column.numeric and not np.isnan(cells).all():
            terms.append(Term(j, repr(column.name), filler=float(np.nanmean(cells))))
        for code in [np.nan] if column.numeric else commonest(cells)[1 : _MOST_CATEGORIES + 1]:
            if len(np.unique(sides.train_persons[holds(cells, code) == 1])) >= _FEWEST_PEOPLE:
                value = "missing" if np.isnan(code) else repr(column.categories[int(code)])
                terms.append(Term(j, f"{column.name!r} being {value}", category=code))
        ranked += list(enumerate(terms))
    return [term for _, term in sorted(ranked, key=lambda pair: pair[0])]


@dataclass(frozen=True, eq=False)
class Fit:
    """The coefficients of the terms, without the intercept. One that cannot be estimated has a `reach` of NaN."""

    estimates: Floats
    reach: Floats
    """Half the width of each 95% interval."""

    @property
    def verdicts(self) -> Ints:
        """1 or -1 for a significant coefficient of that sign, and 0 for any other."""
        return (self.estimates > self.reach).astype(np.int64) - (self.estimates < -self.reach)


def independent(design: Floats) -> Bools:
    """Which of terms x rows are neither constant nor a linear function of those before them."""
    if design.shape[1] < 2:
        return np.zeros(len(design), dtype=bool)
    means = design.mean(axis=1)
    centred = design - means[:, None]
    return _independent(centred @ centred.T, design.shape[1] * means**2)


def _independent(products: Floats, removed: Floats) -> Bools:
    """From the products of the centred terms, and the sum of squares that centring removed from each."""
    left, kept = products.copy(), np.zeros(len(products), dtype=bool)
    floor = np.maximum(1e-8 * left.diagonal(), 1e-24 * (left.diagonal() + removed))
    for i in range(len(left)):
        if left[i, i] > floor[i]:
            kept[i] = True
            left -= left[i, :, None] * (left[i] / left[i, i])
    return kept


def regress(design: Floats, response: Floats, *, logistic: bool, influence: Floats | None = None) -> Fit:
    """Least squares, or a logistic regression by Newton's method, of the response on terms x rows.

    Rows with no response are left out. If `influence` is given, as rows x terms of zeros, it is filled with how far a
    second copy of the row would move each estimate.
    """
    from scipy.special import ndtri, stdtrit

    known = ~np.isnan(response)
    if not known.all():
        design, response = design.compress(known, axis=1), response[known]
    terms, rows = design.shape
    fit = Fit(np.zeros(terms), np.full(terms, np.nan))
    if rows < 2 or np.ptp(response) == 0:
        return fit
    means, x = design.mean(axis=1), np.empty((terms + 1, rows))
    np.subtract(design, means[:, None], out=x[:-1])
    x[-1] = 1
    products = x @ x.T
    kept = _independent(products[:-1, :-1], rows * means**2)
    freedom = rows - kept.sum() - 1
    if freedom < 1 or not kept.any():
        return fit
    if not kept.all():
        used = np.append(kept, True)
        x, products = x[used], products[used][:, used]
    scale = np.sqrt(products.diagonal() / rows)
    x /= scale[:, None]
    # At the start every row has a chance of one half, and so the same weight.
    curvature = products / np.outer(scale, scale) * (0.25 if logistic else 1)
    beta, mean, rooted = np.zeros(len(x)), np.full(rows, 0.5 * logistic), np.empty_like(x)
    for steps_left in reversed(range(_NEWTON_STEPS if logistic else 1)):
        covariance = np.linalg.inv(curvature + 1e-9 * np.eye(len(x)))
        step = covariance @ (x @ (response - mean))
        beta += step / max(np.abs(step).max() / 5, 1) if logistic else step
        mean = 0.5 + 0.5 * np.tanh(beta @ x / 2) if logistic else beta @ x
        if not steps_left or np.abs(step[covariance.diagonal() < _HOPELESS**2]).max(initial=0) < 1e-4:
            break
        np.multiply(x, np.sqrt(mean * (1 - mean)), out=rooted)
        curvature = rooted @ rooted.T
    residuals = response - mean
    errors = np.sqrt(np.abs(covariance.diagonal()[:-1]))
    if logistic:
        reach = np.where(errors < _HOPELESS, ndtri(0.975) * errors, np.nan)
    else:
        noise = np.sqrt(residuals @ residuals / freedom)
        reach = stdtrit(freedom, 0.975) * errors * (noise if noise > 1e-6 * response.std() else np.nan)
    fit.estimates[kept], fit.reach[kept] = beta[:-1] / scale[:-1], reach / scale[:-1]
    if influence is not None:
        influence[np.ix_(known, kept)] = (x * residuals).T @ (covariance[:, :-1] / scale[:-1])
    return fit
