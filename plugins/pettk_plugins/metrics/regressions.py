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
    influence: Floats
    """Rows x terms: how much a second copy of the row would move each estimate."""

    @property
    def verdicts(self) -> Ints:
        """1 or -1 for a significant coefficient of that sign, and 0 for any other."""
        return (self.estimates > self.reach).astype(np.int64) - (self.estimates < -self.reach)


def independent(design: Floats) -> Bools:
    """Which of terms x rows are neither constant nor a linear function of those before them."""
    kept = np.zeros(len(design), dtype=bool)
    if design.shape[1] > 1:
        centred = design - design.mean(axis=1, keepdims=True)
        left = centred @ centred.T
        floor = np.maximum(1e-8 * left.diagonal(), 1e-24 * (design**2).sum(axis=1))
        for i in range(len(design)):
            if left[i, i] > floor[i]:
                kept[i] = True
                left = left - np.outer(left[i], left[i] / left[i, i])
    return kept


def regress(design: Floats, response: Floats, *, logistic: bool) -> Fit:
    """Least squares, or a logistic regression by Newton's method, of the response on terms x rows."""
    from scipy.special import expit, ndtri, stdtrit

    terms, rows = design.shape
    fit = Fit(np.zeros(terms), np.full(terms, np.nan), np.zeros((rows, terms)))
    kept = independent(design)
    freedom = rows - kept.sum() - 1
    if freedom < 1 or not kept.any() or np.ptp(response) == 0:
        return fit
    scale = design[kept].std(axis=1)
    x = np.vstack([(design[kept] - design[kept].mean(axis=1, keepdims=True)) / scale[:, None], np.ones(rows)])
    beta = np.zeros(len(x))
    for _ in range(_NEWTON_STEPS if logistic else 1):
        mean = expit(beta @ x) if logistic else np.zeros(rows)
        rooted = x * np.sqrt(mean * (1 - mean)) if logistic else x
        covariance = np.linalg.inv(rooted @ rooted.T + 1e-9 * np.eye(len(x)))
        step = covariance @ (x @ (response - mean))
        beta += step / max(np.abs(step).max() / 5, 1) if logistic else step
        if np.abs(step[covariance.diagonal() < _HOPELESS**2]).max(initial=0) < 1e-4:
            break
    residuals = response - (expit(beta @ x) if logistic else beta @ x)
    errors = np.sqrt(np.abs(covariance.diagonal()[:-1]))
    if logistic:
        reach = np.where(errors < _HOPELESS, ndtri(0.975) * errors, np.nan)
    else:
        noise = np.sqrt(residuals @ residuals / freedom)
        reach = stdtrit(freedom, 0.975) * errors * (noise if noise > 1e-6 * response.std() else np.nan)
    fit.estimates[kept], fit.reach[kept] = beta[:-1] / scale, reach / scale
    fit.influence[:, kept] = (x * residuals).T @ covariance[:, :-1] / scale
    return fit
