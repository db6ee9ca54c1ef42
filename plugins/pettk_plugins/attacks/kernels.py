"""From costs, which are negative log likelihoods, to the kernels of a density estimate."""

import numpy as np

from pettk.api import Floats, compiled
from pettk_plugins.attacks.searching import Runs

_FLOOR = -40
"""The least log of a kernel. Much smaller numbers are slow to work with."""
_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_LOG_2 = np.float32(np.log(2))


def to_kernels(runs: Runs, costs: Floats, copies: Floats) -> tuple[Floats, Floats]:
    """Turn `costs` into exp(least - cost) in place, where `least` is the lowest cost of the same query.

    For each run it returns `least`, and the sum of all that query's kernels with each row counted `copies` times.
    """
    queries, starts = runs[:, 0].astype(np.int64), runs[:, 3].astype(np.int64)
    least, sums = np.empty(queries.max() + 1, dtype=np.float32), np.empty(len(runs), dtype=np.float32)
    least[queries] = np.inf
    np.minimum.at(least, queries, np.minimum.reduceat(costs, starts))
    _exponentiate(runs, least[queries], copies, costs, sums)
    totals = np.empty_like(least)
    totals[queries] = 0
    np.add.at(totals, queries, sums)
    return least[queries], totals[queries]


@compiled(reads="uint64[:,:] float32[:] float32[:]", writes="float32[:] float32[:]")
def _exponentiate(runs: Runs, least: Floats, copies: Floats, costs: Floats, sums: Floats) -> None:
    """exp(x) is a power of two, times a short series for what is left of x. Unlike a call, this works on vectors."""
    for run in range(len(runs)):
        lowest, first, size, start = least[run], runs[run, 1], runs[run, 2], runs[run, 3]
        total = np.float32(0)
        for i in range(size):
            x = max(lowest - costs[start + i], np.float32(_FLOOR))
            twos = np.rint(x * (np.float32(1) / _LOG_2))
            rest = x - twos * _LOG_2
            a, b, c, d, e, f, g = _SERIES
            series = g + rest * (f + rest * (e + rest * (d + rest * (c + rest * (b + rest * a)))))
            kernel = series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
            costs[start + i] = kernel
            total += kernel * copies[first + i]
        sums[run] = total
