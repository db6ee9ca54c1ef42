"""How many people in the population share the quasi-identifiers of a row that is unique in a sample.

A cell's count in the sample is Poisson, with a log-normal rate (Skinner and Holmes 1998). The log rate is a regression
on how many other people share some of the cell's values. A log-linear model that is fitted to the cell's own count
explains a unique row by itself, and so understates the risk; here no cell's count enters its own prediction.
"""

import itertools

import numpy as np

from pettk.api import Floats, Ints

_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(21)
_FITTED = 6000
"""The most cells that the regression is fitted to."""
_PAIRED = 8
"""Up to this many columns, every pair of them is a predictor."""
_BANDS = 12
_MANY = 8
"""A count is known only to be at least this, since large cells say little about those that hold one row."""
_SPREAD = 0.7
"""The likely spread of the log rates round the regression, where too few cells tell."""


def combined(codes: Ints) -> Ints:
    """One number from 0 for each distinct column of `codes`."""
    keys = np.zeros(codes.shape[1], dtype=np.int64)
    for line in codes:
        if keys.max() >= 2**62 // (kinds := int(line.max()) + 1):
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * kinds + line
    return np.unique(keys, return_inverse=True)[1]


def match_chances(cells: Ints, numeric: list[bool], counts: Ints, weights: Floats) -> Floats:
    """For each cell with a count of 1, the mean of 1 / (its people in the population).

    `cells` is columns x cells of ranks, and `weights` has the people that the one row of each such cell stands for.
    """
    from scipy.special import exprel, softmax

    rates = np.exp(_log_rates(_predictors(cells, numeric, counts), counts)[counts == 1])
    posterior = softmax(np.log(_MASSES) + np.log(rates) - rates, axis=1)
    # The others are Poisson with the mean m, so the mean of 1 / (1 + others) is (1 - exp(-m)) / m.
    return (posterior * exprel(-rates * np.maximum(weights - 1, 0)[:, None])).sum(axis=1)


def _predictors(cells: Ints, numeric: list[bool], counts: Ints) -> Floats:
    """Cells x margins: the log of the people in each margin who are not in the cell. Numbers also count in bands."""
    width, banded = len(cells), cells.copy()
    for line in np.flatnonzero(numeric):
        sizes = np.bincount(cells[line], counts)
        banded[line] = ((np.cumsum(sizes) - sizes / 2) * _BANDS / counts.sum()).astype(np.int64)[cells[line]]
    margins = [cells[[line]] for line in range(width) if width > 1]
    margins += [np.delete(cells, line, axis=0) for line in range(width) if width > 2]
    if any(numeric):
        margins += [banded, *(banded[[line]] for line in np.flatnonzero(numeric))]
        margins += [np.delete(banded, line, axis=0) for line in range(width) if width > 2]
    if 3 < width <= _PAIRED:
        margins += [banded[list(pair)] for pair in itertools.combinations(range(width), 2)]
    others = [np.bincount(keys := combined(margin), counts)[keys] - counts for margin in margins]
    return np.log(np.reshape(others, (-1, len(counts))).T + 0.5)


def _log_rates(predictors: Floats, counts: Ints) -> Floats:
    """Cells x nodes. Empty cells are not seen, so the likelihood is that of counts known to be above 0."""
    from scipy.optimize import minimize
    from scipy.special import gammainc, gammaln, logsumexp

    design = (predictors - predictors.mean(axis=0)) / np.maximum(predictors.std(axis=0), 1e-9)
    design = np.column_stack([np.ones(len(counts)), design])
    fitted = np.random.default_rng(0).permutation(len(counts))[:_FITTED]
    x, y = design[fitted], np.minimum(counts[fitted, None], _MANY)
    masses, ridge = np.log(_MASSES), np.r_[0.01, np.ones(predictors.shape[1])]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, spread = parameters[:-1], np.exp(parameters[-1])
        logs = np.clip((x @ slopes)[:, None] + spread * _NODES, -30, 12)
        rates = np.exp(logs)
        own, slope = y * logs - rates, y - rates
        many = y[:, 0] == _MANY
        tail = np.log(np.maximum(gammainc(_MANY, rates[many]), 1e-300))
        slope[many] = np.exp(own[many] - gammaln(_MANY) - tail)
        own[many] = tail
        seen = -np.expm1(-rates) @ _MASSES
        total = logsumexp(own + masses, axis=1)
        change = np.exp(own + masses - total[:, None]) * slope - _MASSES * rates * np.exp(-rates) / seen[:, None]
        doubt = parameters[-1] - np.log(_SPREAD)
        value = (np.log(seen) - total).sum() + ridge @ slopes**2 / 2 + doubt**2
        return value, np.r_[ridge * slopes - x.T @ change.sum(axis=1), 2 * doubt - spread * (change @ _NODES).sum()]

    start = np.r_[np.zeros(design.shape[1]), np.log(_SPREAD)]
    bounds = [(None, None)] * design.shape[1] + [(-3, 1.2)]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200, "ftol": 1e-7}).x
    return np.clip((design @ found[:-1])[:, None] + np.exp(found[-1]) * _NODES, -30, 12)
