"""The bounds that a written schema proposes: round, nobody's value, and not stretched by a few outliers."""

import math
from collections.abc import Callable
from itertools import count

import numpy as np

from pettk.api import Column, Floats, Quorum

_MARGIN = 0.05


def round_bounds(column: Column, values: Floats, quorum: Quorum) -> tuple[float, float]:
    low, high = quorum.ends(values)
    if math.isnan(low) or (column.date_format or "").startswith(("%H", "%I")):
        return 0.0, 1.0
    margin = _MARGIN * (high - low)
    place, point = (_months if column.date_format else _steps)(column, low, high)
    present = values[~np.isnan(values)]

    def outwards(end: float, direction: int) -> float:
        # The end of a scale, which a large share of the rows reach and few pass, needs no margin.
        if low < high and point(round(place(end))) == end and (present == end).mean() > _MARGIN:
            return end
        start = direction * math.ceil(direction * place(end + direction * margin))
        points = map(point, count(start, direction))
        return next(one for one in points if direction * (one - end) > 0 and not (present == one).any())

    lowest = outwards(low, -1)
    return (max(lowest, 0.0) if low >= 0 and not column.date_format else lowest), outwards(high, 1)


def _steps(column: Column, low: float, high: float) -> tuple[Callable[[float], float], Callable[[int], float]]:
    """A value's place on a grid of 1, 2 or 5 times a power of ten, and the value at a place."""
    finest = 1e-300 if column.decimals is None else 10.0**-column.decimals
    most = max((high - low or abs(high) or 4) / 4, abs(high) * 1e-12, finest)
    power = 10.0 ** math.floor(math.log10(most))
    step = power * max(factor for factor in (1, 2, 5) if factor * power <= most * 1.000001)
    return lambda value: value / step, lambda place: float(f"{place * step:.14g}")


def _months(column: Column, low: float, high: float) -> tuple[Callable[[float], float], Callable[[int], float]]:
    """Likewise for the first days of months, or of years if the dates span several."""
    months = 12 if high - low > 1000 else 1
    return (
        lambda days: days / (365.2425 / 12 * months),
        lambda place: float(np.datetime64(place * months, "M").astype("datetime64[D]").astype(np.int64)),
    )
