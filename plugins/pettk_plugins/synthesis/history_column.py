"""One column of a history: the rules that tie it to other cells, and a `Conditional` for what they leave open."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from pettk.api import Bools, Column, Floats, Ints
from pettk_kernels.histories import same
from pettk_plugins.synthesis.conditional import FLAG, NUMBER, Conditional, Feature, Key, Known, Learner, taken
from pettk_plugins.synthesis.person_weights import FEW, PersonWeights

LEFT: Key = ("place", "rows left")
PHASE: Key = ("phase", "")
"""A number from -0.5 to 0.5 for each history, such as how near the birthday is. No tree reads it."""
_ROOM: Key = ("place", "time for each row left")

_RATES = (1, 1 / 365.25, 1 / 30.4375, 1 / 7, 1 / 12, 1 / 24, 12, 24, 1440)
"""How fast one measure of time runs beside another."""
_TRIES = 10
_MOST_LEVELS = 24


def _holds(broken: Bools, weighting: PersonWeights) -> bool:
    """Whether a rule has no exception, or only slips in a few people's rows."""
    return bool(broken.mean() <= 0.01) and len(weighting.take(broken)) < FEW


def _step(column: Column) -> float:
    """The least difference that a file shows, or 0."""
    if column.date_format and not column.integer:
        return 1 / 86400 if "%S" in column.date_format else 1 / 1440
    return 0.0 if column.decimals is None else 10.0**-column.decimals


@dataclass(frozen=True, eq=False)
class Domain:
    """What any row may hold in a column, wherever in a history it stands."""

    column: Column
    pool: Floats
    """Draws from its smooth distribution, rising, none of them missing."""
    gaps: bool
    grid: Floats | None
    """Its values, if each is common, as the first days of months are."""
    closed: Ints
    """The weekdays that it avoids."""

    @classmethod
    def fit(cls, column: Column, cells: Floats, weighting: PersonWeights, learner: Learner) -> Self:
        pool, present = np.sort(learner.variable(column, cells, weighting)[0].pool), ~np.isnan(cells)
        grid, closed, behind = None, np.zeros(0, dtype=np.int64), weighting.take(present)
        if column.numeric and present.any():
            distinct, codes = np.unique(cells[present], return_inverse=True)
            common = behind.holders(codes) >= FEW
            grid = distinct[common] if common[codes].mean() >= 0.98 else None
            if "%d" in (column.date_format or "") and len(distinct) >= 50 <= len(behind):
                days = np.floor(cells[present]) % 7
                closed = np.flatnonzero([_holds(days == day, behind) for day in range(7)])
        return cls(column, pool[~np.isnan(pool)], bool(np.isnan(pool).any()) and not present.all(), grid, closed)

    def rounded(self, values: Floats) -> Floats:
        return values if self.column.decimals is None else values.round(self.column.decimals)

    def snapped(self, values: Floats) -> Floats:
        if self.grid is None:
            return self.rounded(values)
        return np.where(
            np.isnan(values), np.nan, self.grid[np.searchsorted(self.grid[1:] + self.grid[:-1], 2 * values)]
        )


@dataclass(frozen=True)
class _Clock:
    """The column is `origin` + `rate` x (`now` - `start`), as an age is."""

    origin: Key | None
    now: Key
    start: Key
    rate: float
    shift: float = 0.0

    def of(self, known: Known) -> Floats:
        elapsed = self.rate * (known[self.now].values - known[self.start].values) + self.shift
        return elapsed + known[self.origin].values if self.origin else elapsed

    @classmethod
    def find(cls, column: Column, cells: Floats, known: Known, time: str | None, who: PersonWeights) -> Self | None:
        now, step = ("now", time or ""), _step(column)
        if now not in known:
            return None
        dates = [key for key, one in known.items() if key[0] in ("above", "now") and one.column.date_format]
        pairs = [(("first", column.name), ("first", now[1])), (None, ("previous", now[1]))]
        pairs = [pair for pair in pairs if pair[1] in known] + [(None, key) for key in dates if key != now]
        for origin, start in pairs:
            elapsed = known[now].values - known[start].values
            change = cells - known[origin].values if origin else cells
            both = ~np.isnan(elapsed + change)
            if both.sum() < 0.9 * (~np.isnan(cells)).sum() or len(who.take(both & (change != 0))) < 2 * FEW:
                continue
            elapsed, change, behind = elapsed[both], change[both], who.take(both)
            for rate in (*_RATES, *(-rate for rate in _RATES)):
                miss, run = change - rate * elapsed, np.abs(rate * elapsed)
                if run.max() > 1.5 * step and _holds(np.abs(miss) > 1.01 * step + 0.002 * run + 1e-6, behind):
                    # An age from a date of birth is rounded down.
                    down = origin is None and miss.mean() < -step / 4
                    return cls(origin, now, start, rate, -0.499 * step * down)
        return None


@dataclass(frozen=True, eq=False)
class _Copy:
    """The column often repeats another cell, such as its own in the row before."""

    source: Key
    codes: Floats | None
    """For a source with other categories: each one's code here."""

    def of(self, known: Known) -> Floats:
        values = known[self.source].values
        return values if self.codes is None else self.codes[np.nan_to_num(values, nan=-1).astype(np.int64)]

    @classmethod
    def find(cls, column: Column, cells: Floats, known: Known, people: int, rng: Generator) -> Self | None:
        counts = np.unique(cells, return_counts=True)[1]
        # Among many values, trees see only the bin, so they miss even a few exact repeats.
        most = min(3 / people**0.5, 0.2) if counts.max() < len(cells) / 4 else 0.2
        best, two, order = None, len(counts) <= 2, rng.permutation(len(cells))
        for key, (other, _) in known.items():
            if key != ("previous", column.name) and (key[0] != "above" or other.kind != column.kind or two):
                continue
            place = {name: code for code, name in enumerate(column.categories)}
            codes = np.array([*(place.get(name, np.nan) for name in other.categories), np.nan])
            values = (found := cls(key, None if column.numeric else codes)).of(known)
            share = same(cells, values).mean()
            # Trees follow a column of two values by themselves, unless it never changes.
            if (excess := 1.0 if share == 1 else (share - same(cells[order], values).mean()) * (not two)) > most:
                best, most = found, excess
        return best


@dataclass(frozen=True, kw_only=True, eq=False)
class HistoryColumn:
    domain: Domain
    is_time: bool = False
    free: Conditional | None = None
    """Of the value, or of its distance from `base`; or beside a clock, of whether it is missing."""
    clock: _Clock | None = None
    base: Key | None = None
    floors: dict[Key, float] = field(default_factory=dict)
    """The cells that it is never below, each with the least distance."""
    ceilings: dict[Key, float] = field(default_factory=dict)
    copy: tuple[_Copy, Conditional] | None = None
    lasting: tuple[float, ...] = ()
    """The values that never give way to another."""
    hour: Conditional | None = None

    @classmethod
    def fit(
        cls, domain: Domain, cells: Floats, known: Known, time: str | None, who: PersonWeights, learner: Learner
    ) -> "HistoryColumn":
        column, rng = domain.column, learner.rng
        model = cls(domain=domain, is_time=column.name == time)
        if column.numeric and (clock := _Clock.find(column, cells, known, time, who)):
            return replace(model, clock=clock, free=learner.fit(FLAG, np.isnan(cells) * 1.0, known, who))
        if column.numeric and len(domain.pool):
            model = model._with_limits(cells, known, who, rng)
        if before := known.get(("previous", column.name)):
            model = replace(model, lasting=_lasting(before.values, cells, who))
        if not (model.is_time or model.base) and (copy := _Copy.find(column, cells, known, len(who), rng)):
            copied = same(cells, copy.of(known))
            model = replace(model, copy=(copy, learner.fit(FLAG, copied * 1.0, known, who)))
            if len(others := who.take(~copied)) >= FEW:
                cells, known, who = cells[~copied], taken(known, np.flatnonzero(~copied)), others
        known = model._with_room(known, len(cells))
        if column.date_format and not column.integer and len(domain.pool) and np.ptp(domain.pool) > 2:
            fresh = np.flatnonzero(model._on_another_day(cells, known, np.arange(len(cells))))
            if len(behind := who.take(fresh)) >= FEW:
                minutes = (cells[fresh] % 1 * 1440).round(2)
                model = replace(
                    model,
                    hour=learner.fit(
                        replace(NUMBER, decimals=2 if (minutes % 1).any() else 0), minutes, taken(known, fresh), behind
                    ),
                )
        if model.base is None:
            return replace(model, free=learner.fit(column, cells, known, who))
        distance = domain.rounded(cells - known[model.base].values).round(9)
        rows = np.flatnonzero(~np.isnan(known[model.base].values))
        steps = replace(NUMBER, decimals=column.decimals)
        return replace(model, free=learner.fit(steps, distance[rows], taken(known, rows), who.take(rows)))

    def _with_limits(self, cells: Floats, known: Known, who: PersonWeights, rng: Generator) -> "HistoryColumn":
        """The cells that it always lies above or below, where chance would often have it otherwise."""
        column, own = self.domain.column, ("previous", self.domain.column.name)
        floors, ceilings, spreads, shuffled = dict[Key, float](), dict[Key, float](), {}, rng.permutation(cells)
        for key, (other, values) in known.items():
            dated = bool(column.date_format and other.date_format)
            alike = other.numeric and bool(column.date_format) == bool(other.date_format)
            if key != own and not (alike and (key[0] in ("above", "now") or (key[0] == "previous" and dated))):
                continue
            gaps = cells - values
            for sign, limits in ((1, floors), (-1, ceilings)):
                if not _holds(sign * gaps < 0, who):
                    continue
                if key == own:
                    telling = (self.is_time and sign > 0) or len(who.take(sign * gaps > 0)) >= 3 * FEW
                else:
                    telling = (sign * (shuffled - values) < 0).mean() >= max(0.02, 8 / len(who))
                if not telling:
                    continue
                limits[key] = _step(column) * _holds(gaps == 0, who)
                present = gaps[~np.isnan(gaps)]
                if (key == own or dated) and len(who.take(~np.isnan(gaps))) >= FEW:
                    spread, covers = float(present.std()), len(present) >= 0.9 * (~np.isnan(cells)).sum()
                    if self.is_time and key == own:
                        spreads[key] = 0.0
                    elif covers and spread < np.nanstd(cells):
                        spreads[key] = spread
        return replace(self, floors=floors, ceilings=ceilings, base=min(spreads, key=spreads.__getitem__, default=None))

    def _limits(self, known: Known, count: int) -> tuple[Floats, Floats]:
        ends = self.domain.pool[[0, -1]] if self.base or self.is_time else (-np.inf, np.inf)
        low, high = np.full(count, ends[0]), np.full(count, ends[1])
        for key, least in self.floors.items():
            low = np.fmax(low, known[key].values + least)
        for key, least in self.ceilings.items():
            high = np.fmin(high, known[key].values - least)
        return low, high

    def _with_room(self, known: Known, count: int) -> Known:
        if not (self.is_time and LEFT in known and len(self.domain.pool)):
            return known
        low, high = self._limits(known, count)
        return {**known, _ROOM: Feature(NUMBER, (high - low) / (known[LEFT].values + 1))}

    def _on_another_day(self, values: Floats, known: Known, rows: Ints) -> Bools:
        """Whether a moment has a time of day of its own, and does not just follow soon after its base."""
        day = np.floor(known[self.base].values[rows]) if self.base else np.nan
        return (np.floor(values) != day) & ~np.isnan(values)

    @property
    def shortest_gap(self) -> float:
        """Between two rows' times."""
        if self.free is None or self.base != ("previous", self.domain.column.name):
            return 0.0
        return max(self.free.least, 0.0)

    def draw(self, known: Known, count: int, rng: Generator, gap: float = 0.0) -> tuple[Floats, Bools]:
        """The values, and where the time has run out. Each row that is still to come needs a `gap`."""
        assert self.free is not None
        rows: Ints = np.arange(count)
        domain, over = self.domain, np.zeros(count, dtype=bool)
        if self.clock:
            phase = known[PHASE].values * _step(domain.column) if self.clock.origin else 0
            values = domain.rounded(self.clock.of(known) + phase)
            return np.where(self.free.draw(known, rows, rng) == 1, np.nan, values), over
        if not len(domain.pool):
            return np.full(count, np.nan), over
        known, values = self._with_room(known, count), np.full(count, np.nan)
        low, end = self._limits(known, count)
        if self.is_time and (last := known.get(("previous", domain.column.name))):
            low = np.fmax(low, last.values + gap * (self.hour is None))
        left = known[LEFT].values if self.is_time and LEFT in known else np.zeros(count)
        high, source = np.maximum(end - left * np.nan_to_num(gap), low), np.full(count, np.nan)
        if self.copy:
            source = self.copy[0].of(known)
            copied = (self.copy[1].draw(known, rows, rng) == 1) & (domain.gaps | ~np.isnan(source))
            values[copied], rows = source[copied], rows[~copied]
        for _ in range(_TRIES):
            if not len(rows):
                break
            values[rows] = drawn = self._once(known, rows, rng)
            wrong = (drawn < low[rows] - 1e-9) | (drawn > high[rows] + 1e-9) | (drawn == source[rows])
            rows = rows[wrong | np.isin(np.floor(drawn) % 7, domain.closed) | (np.isnan(drawn) & (not domain.gaps))]
        if len(rows):
            values[rows] = self._forced(values[rows], low[rows], high[rows], left[rows], rng)
            rows = self._into_calendar(values, known, rows, low, end, rng)
        if self.lasting:
            before = known["previous", domain.column.name].values
            values = np.where(np.isin(before, self.lasting), before, values)
        if self.is_time and ("previous", domain.column.name) in known:
            over = (values > end + 1e-9) | (values < low - 1e-9)
            over[rows] = True
        return values, over

    def _into_calendar(
        self, values: Floats, known: Known, rows: Ints, low: Floats, high: Floats, rng: Generator
    ) -> Ints:
        """Move these rows' dates to a usual weekday and hour nearby. It gives the rows for which there is none."""
        if not (self.hour or len(self.domain.closed)):
            return rows[:0]
        for shift in (0, 1, -1, 2, -2, 3, -3):
            moved = values[rows] + shift
            moved = np.floor(moved) + self.hour.draw(known, rows, rng).clip(0, 1439.99) / 1440 if self.hour else moved
            fits = (moved >= low[rows]) & (moved <= np.maximum(high, low + 4)[rows])
            fits &= ~np.isin(np.floor(moved) % 7, self.domain.closed)
            values[rows[fits]], rows = moved[fits], rows[~fits]
        return rows

    def _once(self, known: Known, rows: Ints, rng: Generator) -> Floats:
        assert self.free is not None
        values = self.free.draw(known, rows, rng)
        if self.base:
            base = known[self.base].values[rows]
            values = np.where(
                np.isnan(base + 0 * values), rng.choice(self.domain.pool, len(rows)) + 0 * values, base + values
            )
            values = self.domain.snapped(values)
        if self.hour:
            moments = np.floor(values) + self.hour.draw(known, rows, rng).clip(0, 1439.99) / 1440
            values = np.where(self._on_another_day(values, known, rows) & ~np.isnan(moments), moments, values)
        return values

    def _forced(self, values: Floats, low: Floats, high: Floats, left: Floats, rng: Generator) -> Floats:
        """For rows whose draws all broke a rule. A time takes its share of what is left."""
        domain = self.domain
        values = np.where(np.isnan(values), rng.choice(domain.pool, len(values)), values)
        if not domain.column.numeric:
            return values
        if self.is_time:
            share = rng.uniform(0.5, 1, len(values)) / (left + 1)
            values = np.where(values > high, low + (high - low) * share, values)
        values = values.clip(low, high)
        snapped = domain.snapped(values)
        return np.where((snapped >= low - 1e-9) & (snapped <= high + 1e-9), snapped, domain.rounded(values))


def _lasting(before: Floats, cells: Floats, who: PersonWeights) -> tuple[float, ...]:
    distinct = np.unique(before[~np.isnan(before)]).tolist()
    if len(distinct) > _MOST_LEVELS:
        return ()
    held = (value for value in distinct if (cells[before == value] == value).all())
    return tuple(value for value in held if len(who.take(before == value)) >= 2 * FEW)


def final_values(cells: Floats, left: Floats, who: PersonWeights) -> list[float]:
    """The values that no row follows, such as a death, where chance would often have one follow."""
    distinct = np.unique(cells[~np.isnan(cells)]).tolist()
    if len(distinct) > _MOST_LEVELS:
        return []
    holders = {value: (cells == value, who.take(cells == value)) for value in distinct}
    followed = (who.mass * (left > 0)).sum() / len(who)
    return [
        value
        for value, (rows, behind) in holders.items()
        if len(behind) * followed >= FEW and _holds(left[rows] > 0, behind)
    ]
