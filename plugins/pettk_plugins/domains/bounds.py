"""The bounds of a numeric column: an interval between public points that holds many people and little empty space.

The exponential mechanism first chooses a window of a coarse grid: 1, 2, 5, 10 and so on, or certain years. It then
narrows that window on finer grids, as often as the noise allows. An interval scores the people inside it, less a toll
for its width, so that a few outliers never pay for the space out to them.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from pettk.api import Column, Floats, Ints
from pettk_plugins.domains.queries import Queries

_STEPS = np.array([float(f"{lead}e{power}") for power in range(-12, 19) for lead in (1, 2, 5)])
_YEARS = (1000, 1800, 1900, 1920, 1940, 1960, 1980, 2000, 2010, 2020, 2030, 2050, 2100, 3000, 10000)
_DAYS = (np.array(_YEARS) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
_DAYS[-1] -= 1
_MINUTES = 24 * 60
_POINTS = 48
"""The most steps of a finer grid."""
_LEAST_SCALE = 3.0
"""However small the noise is, tolls are set as if its scale were this many people."""
_ZOOMS = (14, 50, 150)
"""The people, in scales of the noise, that it takes to narrow the window once, twice and three times."""


class Use(Enum):
    """What the bounds are for."""

    MODEL = "they scale a model's features, so they should be tight"
    NOISE = "noise is in proportion to them, and yet means should hold"
    SYNTHESIS = "they must hold tails and point masses, and empty space costs little"


@dataclass(frozen=True)
class Window:
    """Values whose size lies from `low` to `high`, in a column's ticks, and that have one of these signs."""

    low: float
    high: float
    signs: tuple[int, ...]

    @property
    def ends(self) -> tuple[float, float]:
        if len(self.signs) == 2:
            return -self.high, self.high
        return (self.low, self.high) if self.signs == (1,) else (-self.high, -self.low)


@dataclass(frozen=True)
class Layout:
    """What is public of a numeric column. Values are counted in ticks: its last decimal place, or a time's minute."""

    kind: str
    ticks: float
    """How many ticks make 1."""
    whole: bool
    """Whether values lie on whole ticks."""

    @classmethod
    def of(cls, column: Column) -> "Layout":
        if column.date_format:
            clock = column.date_format.startswith(("%H", "%I"))
            return cls("clock" if clock else "date", 1 if column.decimals == 0 and not clock else _MINUTES, True)
        whole = column.decimals is not None and column.decimals <= 12
        return cls("number", 10.0 ** (column.decimals or 0) if whole else 1, whole)

    def in_ticks(self, values: Floats) -> Floats:
        """The values that are present, sorted."""
        with np.errstate(over="ignore"):
            ticks = np.sort(values[~np.isnan(values)].astype(np.float64)) * self.ticks
        return np.rint(ticks) if self.whole else ticks

    def grid(self) -> tuple[Floats, Floats]:
        """The coarse points, and for each the log odds against a window that ends there."""
        if self.kind == "clock":
            return np.array([0, _MINUTES - 1.0]), np.zeros(2)
        if self.kind == "date":
            return _DAYS * self.ticks, np.clip(np.abs(np.array(_YEARS) - 2010) / 40, 0, 5)
        points = np.append(0, _STEPS[_STEPS >= 1] if self.whole else _STEPS)
        digits = np.log10(np.maximum(points, _STEPS[0]) / self.ticks)
        odds = 1.5 * np.maximum(np.abs(digits - 1) - 2, 0)
        if self.whole and self.ticks == 1:
            odds[1] -= 3  # Flags of 0 and 1.
        return points, odds


def choose_window(layout: Layout, ticks: Floats, queries: Queries, rho: float, likely: Window | None = None) -> Window:
    """The coarse window that holds the values, zeros apart. One that is `likely` has a head start."""
    points, odds = layout.grid()
    low, high = np.triu_indices(len(points), 1)
    nats = odds[high] + 1.2 * (high - low)
    if layout.kind == "number":
        up, down = (_inside(sizes, points, low, high) for sizes in (ticks[ticks > 0], -ticks[ticks < 0][::-1]))
        signs = [(1,), (-1, 1), (-1,)]
        counts, nats = np.concatenate([up, up + down, down]), np.concatenate([nats, nats + 4, nats + 5])
    else:
        signs, counts = [(1,)], _inside(ticks, points, low, high)
    if likely:
        at = np.flatnonzero((points[low] == likely.low) & (points[high] == likely.high))
        nats[signs.index(likely.signs) * len(low) + at] = nats.min() - 7
    sign, at = divmod(queries.choose(counts, nats * max(queries.scale(rho), _LEAST_SCALE), rho), len(low))
    return Window(float(points[low[at]]), float(points[high[at]]), signs[sign])


def find_bounds(
    layout: Layout, values: Floats, people: float, queries: Queries, rho: float, use: Use, likely: Window | None
) -> tuple[tuple[float, float], bool]:
    """The bounds, and whether many cells are missing. `values` has one cell of each of about that many `people`."""
    ticks, counting = layout.in_ticks(values), 0.12 * rho
    zeros = np.count_nonzero(ticks == 0) if layout.kind == "number" else 0
    noisy = queries.histogram(np.array([len(values) - len(ticks), zeros]), counting)
    missing, zeros = np.where(noisy > max(3 * queries.sigma(counting), _LEAST_SCALE), noisy, 0)
    people, rho = max(people - missing - zeros, 0), rho - counting
    zooms = int(np.searchsorted(_ZOOMS, people / queries.scale(rho)))
    first = rho * (0.5 if zooms else 1)
    low, high = choose_window(layout, ticks, queries, first, likely).ends
    if zeros and not zooms:
        low, high = min(low, 0), max(high, 0)
    for _ in range(zooms):
        low, high = _narrowed(layout, ticks, (low, high), people, queries, (rho - first) / zooms, use)
    return (float(f"{low / layout.ticks:.15g}") + 0.0, float(f"{high / layout.ticks:.15g}") + 0.0), bool(missing)


def _narrowed(
    layout: Layout, ticks: Floats, ends: tuple[float, float], people: float, queries: Queries, rho: float, use: Use
) -> tuple[float, float]:
    """An interval within `ends`, or one that reaches out to a pile of zeros. It is chosen on a finer grid."""
    width = ends[1] - ends[0]
    step = _STEPS[np.searchsorted(_STEPS[:-1], max(width / _POINTS, layout.whole))]
    inside = step * np.arange(math.floor(ends[0] / step) + 1, math.ceil(ends[1] / step))
    points = np.unique([*ends, *inside[(inside > ends[0]) & (inside < ends[1])], *[0] * (layout.kind == "number")])
    low, high = np.triu_indices(len(points), 1)
    counts, shares = _inside(ticks, points, low, high), (points[high] - points[low]) / width
    scale = max(queries.scale(rho), _LEAST_SCALE)
    # Wide intervals are many more than narrow ones, which a toll of two scales for each factor of e evens out.
    tolls = min(5 * scale, 0.1 * people) * np.log(shares)
    if use is Use.MODEL:
        tolls += 0.5 * people * np.sqrt(shares)
    elif use is Use.NOISE:
        tolls += min(25 * scale, 0.4 * people) * np.sqrt(shares)
    if layout.whole and width <= 20:
        tolls += min(2.5 * scale, 0.02 * people) * (points[high] - points[low])  # A step that no one holds would show.
    at = queries.choose(counts, tolls, rho)
    return float(points[low[at]]), float(points[high[at]])


def _inside(ticks: Floats, points: Floats, low: Ints, high: Ints) -> Ints:
    """For each pair of points, how many of the sorted `ticks` lie from the one to the other."""
    return np.searchsorted(ticks, points, "right")[high] - np.searchsorted(ticks, points, "left")[low]
