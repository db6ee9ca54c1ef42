import numpy as np
import pytest
from scipy import stats


def _epsilon_lower_bound(first, second, delta=0.0):
    """At 99.8% confidence, from scores that are higher for `first`. Half picks the threshold and half tests it."""

    def bounds(ours, theirs, thresholds):
        hits, alarms = (len(s) - np.searchsorted(np.sort(s), thresholds) for s in (ours, theirs))
        least = np.nan_to_num(stats.beta.ppf(0.001, hits, len(ours) - hits + 1))
        most = np.nan_to_num(stats.beta.isf(0.001, alarms + 1, len(theirs) - alarms), nan=1)
        return np.log(np.maximum(least - delta, 1e-300) / most)

    thresholds = np.quantile(first[::2], 1 - np.geomspace(1e-3, 1, 40), method="lower")
    best = thresholds[bounds(first[::2], second[::2], thresholds).argmax()]
    return bounds(first[1::2], second[1::2], best)


@pytest.fixture(scope="session")
def epsilon_lower_bound():
    """What the audits of every family share: the ε that outputs on two neighbouring inputs show."""
    return _epsilon_lower_bound
