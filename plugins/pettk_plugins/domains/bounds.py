"""The bounds of a numeric column: an interval between public points that holds many people and little empty space.

The exponential mechanism makes up to three kinds of choice, as many as the noise allows: a window of a coarse grid
(1, 2, 5, 10 and so on, or certain years), the bulk of the values on a finer grid, and how far the tails reach. An
interval scores the people inside it, less a toll for its width, so that a few outliers never pay for the space out to
them. A toll in *nats* is so many scales of the noise: it acts as the log odds of a prior.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from pettk.api import Column, Floats, Ints
from pettk_plugins.domains.queries import Queries

_STEPS = np.array([float(f"{lead}e{power}") for power in range(-12, 19) for lead in (1, 2, 5)])
_YEARS = (1000, 1800, 1900, 1920, 1940, 1960, 1980, 2000, 2010, 2020, 2030, 2050, 2100, 10000)
_DAYS = (np.array(_YEARS) - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(float)
_DAYS[-1] -= 1
_MINUTES = 24 * 60
_POINTS = 48
"""The most steps of a finer grid."""
_LEAST_SCALE = 5.0
"""However small the noise is, tolls are set as if its scale were this many people."""
_TO_NARROW, _TO_EXPLORE = 14, 50
"""The people, in scales of the noise, that it takes to find the bulk within the window, and to do so in steps."""
_COUNTING = 0.1
"""The share of a column's budget that counts its missing cells and its zeros."""
_HIDDEN = 20
"""From this scale of the noise, the PET's own noise hides a value that stands alone at a bound."""
_TO_PILE = 14
"""The most toll in nats for reaching zero, or the end of the window."""

Ends = tuple[float, float]


class Use(Enum):
    """What the bounds are for."""

    MODEL = "they scale a model's features, so they should be tight"
    NOISE = "noise is in proportion to them, and yet means should hold"
    SYNTHESIS = "they must hold tails and point masses, and empty space costs little"


@dataclass(frozen=True)
class Found:
    """What the queries showed of a column. All of it may be published."""

    bounds: Ends
    landing: Ends
    """Where values below and above the bounds go: among others, since they would stand alone at a tail's end."""
    missing: bool
    """Whether many cells are missing."""

    def clip(self, cells: Floats) -> Floats:
        low, high = np.array(self.bounds, dtype=cells.dtype)
        return np.where(cells < low, self.landing[0], np.where(cells > high, self.landing[1], cells))


@dataclass(frozen=True)
class Window:
    """Values whose size lies from `low` to `high`, in a column's ticks, and that have one of these signs."""

    low: float
    high: float
    signs: tuple[int, ...]

    @property
    def ends(self) -> Ends:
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

    @property
    def limits(self) -> Ends:
        """The ticks beyond which nothing can be written."""
        points = self.grid()[0]
        return (-points[-1] if self.kind == "number" else points[0]), points[-1]

    def short(self, width: float) -> bool:
        """Whether that is a scale of a few steps, such as a rating, on which a step that no one holds would show."""
        return self.whole and width <= 12

    def in_ticks(self, values: Floats) -> Floats:
        """The values that are present, sorted."""
        with np.errstate(over="ignore"):
            ticks = np.sort(values[~np.isnan(values)].astype(np.float64)) * self.ticks
        return np.rint(ticks) if self.whole else ticks

    def in_units(self, ends: Ends) -> Ends:
        low, high = (float(f"{end / self.ticks:.15g}") + 0.0 for end in ends)
        return low, high

    def grid(self) -> tuple[Floats, Floats]:
        """The coarse points, and for each the log odds against a window that ends there."""
        if self.kind == "clock":
            return np.array([0, _MINUTES - 1.0]), np.zeros(2)
        if self.kind == "date":
            # The last day of 9999 is the usual code for "no end".
            return _DAYS * self.ticks, np.append(np.clip(np.abs(np.array(_YEARS[:-1]) - 2010) / 40, 0, 5), 2)
        points = np.append(0, _STEPS[_STEPS >= 1] if self.whole else _STEPS)
        digits = np.log10(np.maximum(points, _STEPS[0]) / self.ticks)
        return points, 1.5 * np.maximum(np.abs(digits - 1) - 2, 0)


_INTEGERS = Layout("number", 1, whole=True)


def choose_window(
    layout: Layout, ticks: Floats, people: float, queries: Queries, rho: float, likely: Window | None = None
) -> Window:
    """The coarse window that holds the values of about so many `people`, zeros apart. A `likely` one starts ahead."""
    points, odds = layout.grid()
    low, high = np.triu_indices(len(points), 1)
    signal = people / queries.scale(rho)
    # The tolls of the right window must not eat up its lead.
    nats = odds[high] + np.clip(signal / 20, 0.8, 1.5) * (high - low)
    if layout == _INTEGERS:
        # A column in which few but zeros show is most likely a flag, and ones go with zeros more often than with twos.
        nats[high == 1] -= max(4 - signal / 2, 0)
        nats[low == 1] += 3 * (high[low == 1] == 2)
    if layout.kind == "number":
        up, down = (_inside(sizes, points, low, high) for sizes in (ticks[ticks > 0], -ticks[ticks < 0][::-1]))
        signs = [(1,), (-1, 1), (-1,)]
        counts, nats = np.concatenate([up, up + down, down]), np.concatenate([nats, nats + 6, nats + 6])
    else:
        signs, counts = [(1,)], _inside(ticks, points, low, high)
    if likely:
        same = np.flatnonzero((points[low] == likely.low) & (points[high] == likely.high))
        nats[signs.index(likely.signs) * len(low) + same] = nats.min() - 7
    sign, at = divmod(queries.choose(counts, nats * max(queries.scale(rho), _LEAST_SCALE), rho), len(low))
    return Window(float(points[low[at]]), float(points[high[at]]), signs[sign])


def find_bounds(
    layout: Layout, values: Floats, people: float, queries: Queries, rho: float, use: Use, likely: Window | None
) -> Found:
    """`values` has one cell of each of about that many `people`. This spends at most `rho`."""
    ticks, counting = layout.in_ticks(values), _COUNTING * rho
    zeros = np.count_nonzero(ticks == 0) if layout.kind == "number" else 0
    noisy = queries.histogram(np.array([len(values) - len(ticks), zeros]), counting)
    missing, zeros = np.where(noisy > max(3 * queries.sigma(counting), _LEAST_SCALE), noisy, 0)
    people, rho = max(people - missing - zeros, 0), rho - counting
    signal, tails = people / queries.scale(rho), use is not Use.MODEL
    if signal < _TO_NARROW * (2 if tails else 1):
        low, high = choose_window(layout, ticks, people, queries, rho, likely).ends
        if zeros:
            # Amounts that are often zero have long tails, of which this much noise shows only the start.
            room = use is Use.SYNTHESIS and not layout.short(high)
            low, high = min(low, 0), max(2 * high if room else high, 0)
        bounds = layout.in_units((low, high))
        return Found(bounds, bounds, bool(missing))

    def cost(wanted: float, most: float) -> float:
        """What it takes for the people to be `wanted` scales of the noise, and a little more, up to a share."""
        return rho * min((wanted / signal) ** 2 + 0.05, most)

    search, left = _Search(layout, ticks, people, queries), rho - cost(60, 0.4)
    within = window = choose_window(layout, ticks, people, queries, rho - left, likely).ends
    # Values that lie close together far from zero, such as years, take several steps to close in on.
    for _ in range(3 * (signal > _TO_EXPLORE)):
        (low, high), left = search.bulk(within, cost(20, 0.1)), left - cost(20, 0.1)
        if (width := high - low) > (within[1] - within[0]) / 5:
            break
        within = max(low - width, min(within[0], low)), min(high + width, max(within[1], high))
    narrowing = min(cost(120, 1), 0.45 * left) if tails else left
    bounds = landing = search.bulk(within, narrowing)
    if tails:
        bounds, landing = search.with_tails(bounds, window, left - narrowing, room=use is Use.SYNTHESIS)
    elif layout.whole and bounds[1] - bounds[0] == 1:
        # Most people hold one value. The others must not be clipped onto it, on whichever side they lie.
        bounds = landing = max(bounds[0] - 1, min(window[0], bounds[0])), min(bounds[1] + 1, max(window[1], bounds[1]))
    return Found(layout.in_units(bounds), layout.in_units(landing), bool(missing))


@dataclass(frozen=True, eq=False)
class _Search:
    """A column's sorted `ticks`, of which about `people` are not zero."""

    layout: Layout
    ticks: Floats
    people: float
    queries: Queries

    def bulk(self, ends: Ends, rho: float) -> Ends:
        """Where the values are dense: an interval within `ends`, or one that reaches out to a pile of zeros."""
        step = self._step(width := ends[1] - ends[0])
        inside = step * np.arange(math.floor(ends[0] / step), math.ceil(ends[1] / step))
        inside = inside[(inside > ends[0]) & (inside < ends[1])]
        points = np.unique([*ends, *inside, *[0] * (self.layout.kind == "number")])
        low, high = np.triu_indices(len(points), 1)
        shares = (points[high] - points[low]) / width
        # The first toll leaves out about 2% at each end of a bell. The second makes up for there being many more
        # wide intervals than narrow ones.
        tolls = 0.45 * self.people * np.sqrt(shares)
        tolls += min(3 * self.queries.scale(rho), 0.06 * self.people) * np.log(np.maximum(shares, 1 / _POINTS))
        at = self.queries.choose(_inside(self.ticks, points, low, high), tolls, rho)
        return float(points[low[at]]), float(points[high[at]])

    def with_tails(self, bulk: Ends, window: Ends, rho: float, *, room: bool) -> tuple[Ends, Ends]:
        """Bounds that reach as far beyond the `bulk` as people show through the noise; and the `Found.landing`.

        With `room`, a tail goes on as far again, for the people who are too few to show.
        """
        width = bulk[1] - bulk[0]
        sides = [self._reaches(edge, way, width, end) for edge, way, end in zip(bulk, (-1, 1), window, strict=True)]
        (lows, low_nats), (highs, high_nats) = sides
        counts = np.searchsorted(self.ticks, highs, "right") - np.searchsorted(self.ticks, lows, "left")[:, None]
        tolls = (low_nats[:, None] + high_nats) * max(self.queries.scale(rho), _LEAST_SCALE)
        chosen = divmod(self.queries.choose(counts.ravel(), tolls.ravel(), rho), len(highs))
        ends, landing = [], []
        for (points, nats), at, edge, end in zip(sides, chosen, bulk, window, strict=True):
            reach = float(points[at])
            pile = nats[at] == _TO_PILE or (self.layout.kind == "number" and edge != 0 and edge * reach <= 0)
            landing.append(reach if pile else float(points[max(at - 1, 0)]))
            if room and not (pile or self.layout.short(width)):
                further = float(np.clip(2 * reach - edge, *self.layout.limits))
                reach = 0.0 if self.layout.kind == "number" and further * reach < 0 else further
            # A short tail that ends near a round number, as marks out of 100 do, most likely ends there.
            ends.append(end if abs(reach - edge) < 2 * width and (end - landing[-1]) * (reach - end) >= 0 else reach)
        landing = ends if self.queries.scale(rho) > _HIDDEN else landing
        return (ends[0], ends[1]), (landing[0], landing[1])

    def _reaches(self, edge: float, way: int, width: float, end: float) -> tuple[Floats, Floats]:
        """Points ever further down (-1) or up (1) from an `edge` of the bulk, and the toll in nats for each.

        The window's `end` is among them, since it may have reached across a gap to a pile, such as a code for "never".
        """
        gaps = width / 6 * (2 ** np.arange(0.5, 23, 0.5) - 1)
        steps = self._step(width + 2 * gaps)
        points = [edge, *way * steps * np.ceil((way * edge + gaps) / steps), *[end] * (way * (end - edge) > width)]
        if inwards := self.layout.kind == "number" and edge * way <= 0:
            points = [point for point in points if abs(point) >= abs(edge) / 20] + [0, way * self.layout.ticks]
        rising = way * np.unique(way * np.clip(points, *self.layout.limits))
        places = np.arange(len(rising))
        nats = (3 if self.layout.short(width) else 1) * places + 1.5 * (places > 0)
        pile = (rising == end) | (inwards & (rising == 0))
        return rising, np.where(pile, np.minimum(nats, _TO_PILE), nats) + 5 * (inwards & (rising * way > 0))

    def _step(self, widths: Floats | float) -> Floats:
        """The round step of a grid over each of these widths."""
        return _STEPS[np.searchsorted(_STEPS[:-1], np.maximum(widths / _POINTS, self.layout.whole))]


def _inside(ticks: Floats, points: Floats, low: Ints, high: Ints) -> Ints:
    """For each pair of points, how many of the sorted `ticks` lie from the one to the other."""
    return np.searchsorted(ticks, points, "right")[high] - np.searchsorted(ticks, points, "left")[low]
