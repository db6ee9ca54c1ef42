"""The share of a release's rows that cannot be real."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Judgement, RecipientMetric, Samples, broken_rules

_STRAYS = 0.01
_MOST_REMARKS = 3


@dataclass(frozen=True, kw_only=True)
class BrokenRules(RecipientMetric):
    """The share of released rows that break a rule of the real ones, such as leaving before they arrive.

    The rules are those of the schema and those that `pettk inspect` finds. One that over 1% of the held-out rows break
    is no rule, and does not count.
    """

    name = "broken-rules"
    better = "lower"
    limits = (0.0, 1.0)
    default = True
    weak = _STRAYS
    effort = (0.002, 0.002)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        found = broken_rules(samples.train, samples.release, samples.holdout)
        broken = {words: released for words, (released, real) in found.items() if real.mean() <= _STRAYS}
        rows = len(samples.release)
        share = np.logical_or.reduce([np.zeros(rows, dtype=bool), *broken.values()]).mean()
        # The figure rests on the released rows, so these are what is resampled.
        values = np.r_[share, rng.binomial(rows, share, len(samples.weights) - 1) / rows]
        worst = sorted((words for words in broken if broken[words].mean() > _STRAYS), key=lambda w: -broken[w].sum())
        return Judgement(
            values, tuple(f"impossible rows break the rule that {words}" for words in worst[:_MOST_REMARKS])
        )
