"""The lost relations that the recipient's note names. They come from the real rows, and no attack reads them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pettk.api import Incompatible, RecipientMetric, Samples, Table, hookimpl

_FOLDS = 5


@hookimpl
def pettk_losses(real: Table, release: Table, metrics: Sequence[RecipientMetric], rng: Generator) -> list[str]:
    """The remarks that stand with each fold of the people held out in turn, so that no one person makes one.

    Numbers are clipped to the release's range, so that no outlier hides one either. Half a fold is left out
    altogether, which blurs the point at which a relation counts as clear.
    """
    low, high = (np.where(real.numeric, end.reduce(release.values), np.nan) for end in (np.fmin, np.fmax))
    values = np.where(real.values < low, low, np.where(real.values > high, high, real.values))
    real, found = replace(real, values=values, linked=()), []
    folds = rng.integers(2 * _FOLDS + 1, size=real.persons.max() + 1)[real.persons] // 2

    def remarks(metric: RecipientMetric, fold: int) -> Sequence[str]:
        train, holdout = real.take((folds != fold) & (folds < _FOLDS)), real.take(folds == fold)
        samples = Samples(train=train, release=release, holdout=holdout, weights=np.ones((1, len(holdout))), seed=0)
        return metric.judge(samples, rng).remarks

    for metric in metrics:
        with suppress(Incompatible):
            first, *others = (remarks(metric, fold) for fold in range(_FOLDS))
            found += [remark for remark in first if all(remark in other for other in others)]
    return found
