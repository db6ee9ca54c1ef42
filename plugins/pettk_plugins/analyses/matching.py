"""Moving a response's values between released rows, until regressions on the release give the wanted coefficients.

With a canonical link, a fit depends on the response only through its sum with each regressor. Each row's response
has a normal score. That score is shifted by a linear function of the regressors, and the row takes the release's own
value of the new rank. So no new value appears, the column keeps nearly its distribution, and each row stays near its
old rank, which keeps the response's ties to the other columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pettk.api import Floats, Ints, Table
from pettk_plugins.analyses.glm import mean_of, variance_of
from pettk_plugins.analyses.targets import Target

_STEPS, _STEPS_BY_RANK = 60, 40
_NEAR = 0.1
"""In standard errors, over all coefficients together."""
_WIDTH = 0.4
"""The span of scores, either way, over which the slope of the values is taken."""


def matched(release: Table, targets: Sequence[Target], rng: Generator) -> Table:
    """One analysis's response may be another's term, so several responses are gone over more than once."""
    flat = release.with_target_column()
    responses = list(dict.fromkeys(target.design.formula.response.column for target in targets))
    terms = {factor.column for target in targets for factor in target.design.formula.factors[1:]}
    for name in responses * (3 if terms & set(responses) else 1):
        flat = _moved(flat, name, [one for one in targets if one.design.formula.response.column == name], rng)
    return flat.from_target_column(release.target) if release.task == "classification" else flat


def _moved(table: Table, name: str, targets: Sequence[Target], rng: Generator) -> Table:
    j, sides = table.index(name), [target.design.rows(table) for target in targets]
    rows = reduce(np.union1d, [side.places for side in sides])
    if any(len(side.y) <= 2 * side.x.shape[1] for side in sides) or _fixed_by_person(table, j, rows):
        return table
    cells, blocks, wanted, weights, variances = table.values[rows, j], [], [], [], []
    for target, side in zip(targets, sides, strict=True):
        mean = mean_of(target.design.family, side.x @ target.coefficients + side.offset)
        variance = variance_of(target.design.family, mean)
        sizes, axes = np.linalg.eigh((side.x.T * (side.weights * variance)) @ side.x)
        used, at = sizes > 1e-12 * sizes.max(), np.searchsorted(rows, side.places)
        blocks.append(_spread(side.x @ (axes[:, used] / np.sqrt(sizes[used])), at, len(rows)))
        wanted.append(_spread(mean, at, len(rows)))
        weights.append(_spread(side.weights, at, len(rows)))
        variances.append(float(side.weights @ variance))
    x, pool, allowed = np.hstack(blocks), np.sort(cells), _within_rules(table, j, rows)
    normal = ndtri((np.arange(len(rows)) + 0.5) / len(rows))

    def by_rank(scores: Floats) -> Floats:
        return normal[np.argsort(np.lexsort((rng.random(len(rows)), scores)))]

    def values(scores: Floats) -> Floats:
        return pool[(ndtr(scores) * len(rows)).astype(np.int64).clip(0, len(rows) - 1)]

    scores, best, least = by_rank(cells), cells, np.inf
    for step in range(_STEPS):
        tried, gaps, slopes, miss = allowed(values(scores)), [], [], 0.0
        for target, block, mean, weight, scale in zip(targets, blocks, wanted, weights, variances, strict=True):
            response = target.design.response
            residuals = np.nan_to_num(response(tried) - mean)
            slope = np.nan_to_num(response(values(scores + _WIDTH)) - response(values(scores - _WIDTH))) / (2 * _WIDTH)
            gaps.append(block.T @ (weight * residuals))
            slopes.append((block.T * (weight * slope)) @ x)
            miss += float(gaps[-1] @ gaps[-1] * scale / (weight @ residuals**2 + 1e-300))
        if miss < least:
            best, least = tried, miss
        if miss < _NEAR**2:
            break
        shift = -x @ np.linalg.lstsq(np.vstack(slopes), np.concatenate(gaps), rcond=1e-4)[0]
        scores = scores + shift.clip(-1, 1) * (1 if step < 10 else rng.uniform(0.2, 1))
        # Only where the column's own values cannot carry the effects may it spread out.
        if step < _STEPS_BY_RANK:
            scores = by_rank(scores) + scores.mean()
    return _with_cells(table, j, rows, best)


def _spread(values: Floats, at: Ints, count: int) -> Floats:
    whole = np.zeros((count, *values.shape[1:]))
    whole[at] = values
    return whole


def _with_cells(table: Table, j: int, rows: Ints, cells: Floats) -> Table:
    values = table.values.copy()
    values[rows, j] = cells
    return replace(table, values=values)


def _within_rules(table: Table, j: int, rows: Ints) -> Callable[[Floats], Floats]:
    """What gives a row its old cell back, if the new one would break a rule."""
    rules = [rule for rule in table.rules if table.names[j] in rule.names]

    def allowed(cells: Floats) -> Floats:
        changed = _with_cells(table, j, rows, cells)
        broken = np.any([rule.broken_in(changed) for rule in rules], axis=0)
        return np.where(broken[rows], table.values[rows, j], cells)

    return allowed if rules else np.asarray


def _fixed_by_person(table: Table, j: int, rows: Ints) -> bool:
    """Whether the release links several rows to a person, who has one response in all of them."""
    if table.people is None or len(people := np.unique(table.people[rows])) == len(rows):
        return False
    return len(np.unique(np.column_stack([table.people[rows], table.values[rows, j]]), axis=0)) == len(people)
