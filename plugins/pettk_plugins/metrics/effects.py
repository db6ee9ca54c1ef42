"""How much of the real rows' clear effects a release keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Ints, Judgement, RecipientMetric, Samples
from pettk_plugins.metrics.regressions import Term, independent, terms_of
from pettk_plugins.metrics.sides import Sides

_MOST_COLUMNS = 40
_MOST_TERMS = 80
_ROWS_A_TERM = 10
_CLEAR = 3.3
"""In standard errors. Chance gives one such coefficient in a thousand."""
_FLATTENED = 0.7
_RIDGE = 1e-3
"""Keeps finite the coefficients of columns that nearly fix one another."""


@dataclass(frozen=True, kw_only=True)
class Effects(RecipientMetric):
    """The share of the real, clear coefficients' size that the release keeps, with each column regressed on the rest.

    A coefficient is clear if all the real rows put it 3.3 standard errors from 0. One that is halved or doubled keeps
    half, and one that is reversed nothing. Each column counts alike, but a target as much as the others together.
    """

    name = "effects"
    title = "share of real effects kept"
    finding = "It keeps {:.0%} of the size of the real effects of one column on another"
    default = True
    decisive = True
    limits = (0.0, 1.0)
    chance = 0.0
    weak = 0.7
    effort = (0.004, 0.003)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        sides = Sides.of(samples, rng, columns=_MOST_COLUMNS)
        terms = terms_of(sides)
        target = len(sides.columns) - 1 if samples.train.target else -1
        terms.sort(key=lambda term: term.column != target)
        terms = terms[: min(_MOST_TERMS, len(sides.train) // _ROWS_A_TERM)]
        train = _design(terms, sides.train)
        kept = independent(train) if terms else np.zeros(0, dtype=bool)
        terms, train = [term for term, keep in zip(terms, kept, strict=True) if keep], train[kept]
        owners, scale = np.array([term.column for term in terms]), train.std(axis=1)
        if len(set(owners)) < 2:
            raise Incompatible("the real rows are too few, or too alike, to estimate any coefficient")
        everyone, people = train, _people(sides.train_persons)
        if samples.holdout is not samples.train:
            everyone = np.hstack([train, _design(terms, sides.holdout)])
            people += _people(sides.holdout_persons)
        (real, _), (pooled, errors) = _slopes(train, scale, owners), _slopes(everyone, scale, owners)
        clear = (np.abs(pooled) * people**0.5 > _CLEAR * errors) & (real * pooled > pooled**2 / 2)
        if not clear.any():
            raise Incompatible("the real rows show no clear effect of one column on another")
        made = _slopes(_design(terms, sides.release), scale, owners)[0]
        ratios = np.divide(made, real, out=np.ones_like(real), where=clear)
        sizes, shares = np.abs(real) * clear, np.minimum(ratios, 1 / np.maximum(ratios, 1)).clip(0)
        totals, left = np.bincount(owners, sizes.sum(axis=1)), np.bincount(owners, (sizes * shares).sum(axis=1))
        columns = np.flatnonzero(totals)
        say = np.where(columns == target, max(len(columns) - 1, 1), 1)
        value = np.average(left[columns] / totals[columns], weights=say)
        return Judgement(np.full(len(samples.weights), value), _remarks(sides, owners, target, sizes, ratios))


def _design(terms: list[Term], rows: Floats) -> Floats:
    return np.array([term.values(rows[:, term.column]) for term in terms]).reshape(len(terms), len(rows))


def _people(persons: Ints) -> float:
    """As many as would give the same precision with one row each, if a person's rows were all alike."""
    return len(persons) ** 2 / float(np.square(np.unique(persons, return_counts=True)[1]).sum())


def _slopes(design: Floats, scale: Floats, owners: Ints) -> tuple[Floats, Floats]:
    """Responses x regressors: least squares on the other columns' terms; and the standard errors for one row.

    For a yes-or-no response, a ratio of two such slopes is nearly that of two log odds ratios.
    """
    standard = (design - design.mean(axis=1, keepdims=True)) / scale[:, None]
    precision = np.linalg.inv(standard @ standard.T / design.shape[1] + _RIDGE * np.eye(len(design)))
    slopes, errors = np.zeros_like(precision), np.full(precision.shape, np.inf)
    for column in np.unique(owners):
        own: Bools = owners == column
        residual = np.linalg.inv(precision[np.ix_(own, own)])
        found = -residual @ precision[own]
        others = precision.diagonal() + (precision[own] * found).sum(axis=0)
        slopes[own], errors[own] = found * ~own, np.sqrt(np.outer(residual.diagonal(), np.abs(others)))
    return slopes, errors


def _remarks(sides: Sides, owners: Ints, target: int, sizes: Floats, ratios: Floats) -> tuple[str, ...]:
    """Pairs of columns, with no category or figure. A target's come first, then those with a column of categories."""
    member = np.eye(len(sides.columns))[owners]
    size, kept = (member.T @ (both + both.T) @ member for both in (sizes, sizes * ratios))
    lost = [(j, k, kept[j, k] / size[j, k]) for j, k in zip(*np.nonzero(np.tril(size)), strict=True)]
    lost = [one for one in lost if one[2] < _FLATTENED]
    lost.sort(key=lambda one: (one[0] != target, all(sides.columns[j].numeric for j in one[:2]), one[2]))
    return tuple(
        f"the relation of {sides.columns[k].name!r} to {sides.columns[j].name!r} is "
        + ("reversed" if share < -0.3 else "flattened")
        for j, k, share in lost
    )
