"""The shares of a release's rows that cannot be real."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Floats, Incompatible, Judgement, RecipientMetric, Samples, Table

if TYPE_CHECKING:
    from pettk_plugins.rules.plausibility import Model

_STRAYS = 0.01
_MOST_REMARKS = 3
_FEWEST_ROWS, _MOST_ROWS, _MOST_JUDGED = 60, 4000, 10_000
_MOST_COLUMNS = 300
_KEPT_ROUNDS = 16
_fitted: dict[Hashable, tuple[list["Model"], Bools]] = {}


@dataclass(frozen=True, kw_only=True)
class BrokenRules(RecipientMetric):
    """The share of released rows that break a rule of the real ones, such as leaving before they arrive.

    The rules are those of the schema and those that `pettk inspect` finds. One that over 1% of the held-out rows break
    is no rule, and does not count.
    """

    name = "broken-rules"
    title = "share of rows that break a rule"
    finding = "Of its rows, {:.1%} break a rule that the real rows keep, against {:.1%} of a second real sample"
    better = "lower"
    limits = (0.0, 1.0)
    default = True
    weak = _STRAYS
    unfit = 0.25
    effort = (0.002, 0.002)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        from pettk_plugins.rules.finding import rules_of

        rules = [rule for rule in rules_of(samples.train) if rule.broken_in(samples.holdout).mean() <= _STRAYS]
        broken = {rule: rule.broken_in(samples.release) for rule in rules}
        rows = np.logical_or.reduce([np.zeros(len(samples.release), dtype=bool), *broken.values()])
        worst = sorted((rule for rule in broken if broken[rule].mean() > _STRAYS), key=lambda one: -broken[one].sum())
        remarks = (
            f"rows break the rule `{rule.text}`" if rule.writable else f"rows break the rule that {rule.words}"
            for rule in worst[:_MOST_REMARKS]
        )
        return Judgement(_shares(rows, len(samples.weights), rng), tuple(remarks))


@dataclass(frozen=True, kw_only=True)
class ImplausibleRows(RecipientMetric):
    """The share of released rows in which some cell is all but impossible given the rest, less that of held-out rows.

    It knows no rule. Regressions and trees learn from the real rows what each cell can be, with a wide margin.
    """

    name = "implausible-rows"
    title = "excess of implausible rows"
    finding = "Its share of rows in which a value does not fit the others differs from the real share by {:+z.1%}"
    better = "lower"
    limits = (-1.0, 1.0)
    default = True
    checked = True
    weak = 0.02
    effort = (0.008, 0.006)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        if samples.release.generalized:
            raise Incompatible("the release has intervals or sets in place of values")
        if len(samples.train) < _FEWEST_ROWS or not len(samples.holdout) or not len(samples.release):
            raise Incompatible(f"it needs {_FEWEST_ROWS} real rows to learn from, and some held out")
        whole, shared = samples.train.with_target_column(), np.random.default_rng(samples.seed)
        names = [whole.names[j] for j in np.sort(shared.permutation(len(whole.names))[:_MOST_COLUMNS])]
        held = shared.permutation(len(samples.holdout))[:_MOST_JUDGED]
        real = _cells(whole.take(shared.permutation(len(whole))[:_MOST_ROWS]), names)
        unseen = _cells(samples.holdout.take(held), names)
        # Every release of a round meets the same models.
        if (key := (samples.seed, *names, hash(real.tobytes()), hash(unseen.tobytes()))) not in _fitted:
            from pettk_plugins.rules.plausibility import models_of

            if len(_fitted) >= _KEPT_ROUNDS:
                _fitted.clear()
            models = models_of(real, whole.select(names).columns, shared)
            _fitted[key] = models, _objections(models, unseen)
        models, usual = _fitted[key]
        released = samples.release.take(rng.permutation(len(samples.release))[:_MOST_JUDGED])
        found, weights = _objections(models, _cells(released, names)), samples.weights[:, held]
        values = _shares(found.sum(axis=0) > 0, len(weights), rng) - weights @ usual.any(axis=0) / weights.sum(axis=1)
        excess = found.mean(axis=1) - usual.mean(axis=1)
        worst = [names[j] for j in np.argsort(-excess, kind="stable")[:5] if excess[j] > _STRAYS]
        return Judgement(values, tuple(f"{name!r} does not fit the rest of its row" for name in worst))


def _cells(table: Table, names: list[str]) -> Floats:
    """A category that the real rows do not list is missing."""
    table = table.with_target_column().select(names)
    return np.where(~table.numeric & (table.values < 0), np.nan, table.values.astype(np.float64))


def _objections(models: list["Model"], cells: Floats) -> Bools:
    """Columns x rows."""
    found = np.zeros(cells.shape[::-1], dtype=bool)
    for model in models:
        found[model.column] |= model.objects(cells)
    return found


def _shares(rows: Bools, count: int, rng: Generator) -> Floats:
    """The share of these rows, and then resamples of it."""
    return np.r_[rows.mean(), rng.binomial(len(rows), rows.mean(), count - 1) / len(rows)]
