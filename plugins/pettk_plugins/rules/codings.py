"""How a column is made from what a synthesizer drew in its place. A coding holds names and numbers, and no real row."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Ints
from pettk_plugins.rules.cells import NamedColumns, codes_of, last_digit
from pettk_plugins.rules.kinds import Formula, Near, RowRule

_TURNS = 200


def part(name: str, what: str) -> str:
    """The name of a column that stands for some part of another. No column of a file has a line break in its name."""
    return f"{name}\n({what})"


@dataclass(frozen=True, eq=False)
class Coding:
    """By default, the column is drawn as it is."""

    name: str

    @property
    def sources(self) -> tuple[str, ...]:
        """The columns that must be made before it."""
        return ()

    @property
    def parts(self) -> tuple[str, ...]:
        """The synthesizer's columns that it is made from. The first says whether a cell is missing."""
        return (self.name,)

    def decode(self, parts: list[Floats], shown: NamedColumns, latent: NamedColumns) -> Floats:
        """`shown` has the sources as they are released. In `latent` and `parts`, no cell is missing."""
        return parts[0]


@dataclass(frozen=True, eq=False)
class Derived(Coding):
    """Worked out. Where its sources do not always tell it, it is drawn as well, for the other rows."""

    rule: RowRule
    drawn: bool

    @property
    def sources(self) -> tuple[str, ...]:
        return self.rule.names[:-1]

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.name,) * self.drawn

    def decode(self, parts: list[Floats], shown: NamedColumns, latent: NamedColumns) -> Floats:
        cells = self.rule.derive(shown)
        return np.where(np.isnan(cells), parts[0], cells) if parts else cells


@dataclass(frozen=True, eq=False)
class Relative(Coding):
    """What a formula leaves over is drawn, such as the length of a stay in place of the day of discharge."""

    rule: Near
    least: float = -np.inf
    most: float = np.inf

    @property
    def sources(self) -> tuple[str, ...]:
        return self.rule.names[:-1]

    def decode(self, parts: list[Floats], shown: NamedColumns, latent: NamedColumns) -> Floats:
        return self.rule.plus(parts[0].clip(self.least, self.most), latent)


@dataclass(frozen=True, eq=False)
class Placed(Coding):
    """Its rank within its group is drawn. The groups are another column's values, or the stretches between gaps."""

    by: str | None
    keys: Floats
    """The values of `by`, rising, or the numbers of the stretches."""
    shares: tuple[Floats, ...]
    knots: tuple[Floats, ...]
    """For each key, the group's quantiles at those shares. Each is a blurred mean over several people."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.by,) if self.by else ()

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.name,) if self.by else (self.name, part(self.name, "stretch"))

    def decode(self, parts: list[Floats], shown: NamedColumns, latent: NamedColumns) -> Floats:
        keys = latent.values[self.by] if self.by else parts[1]
        groups = np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, keys)
        cells = np.empty(len(keys))
        for group in np.unique(groups).tolist():
            cells[groups == group] = np.interp(parts[0][groups == group], self.shares[group], self.knots[group])
        return latent.cells(self.name, cells)


@dataclass(frozen=True, eq=False)
class Calendar(Coding):
    """A date's week and weekday are drawn, and a timestamp's minute of the day."""

    timed: bool

    @property
    def parts(self) -> tuple[str, ...]:
        return self.name, part(self.name, "weekday"), *[part(self.name, "time")] * self.timed

    def decode(self, parts: list[Floats], shown: NamedColumns, latent: NamedColumns) -> Floats:
        minutes = parts[2].clip(0, 1439) if self.timed else 0
        return latent.cells(self.name, parts[0].round() * 7 - 3 + parts[1] + minutes / 1440)


@dataclass(frozen=True, eq=False)
class Composition:
    """Parts that add up to a number. They are all drawn and then scaled; of flags, which one is set is drawn."""

    names: tuple[str, ...]
    total: float
    one_hot: bool

    @property
    def which(self) -> str:
        return part(self.names[0], "which")

    def restore(self, made: NamedColumns, rng: Generator) -> None:
        if self.one_hot:
            codes = made.values[self.which]
            codes = codes if made.columns[self.which].nullable else filled(codes, rng)
            shares = np.where(np.isnan(codes), np.nan, codes_of(codes) == np.arange(len(self.names))[:, None])
        else:
            drawn = np.array([made.numbers(name) for name in self.names])
            shares = np.array([filled(cells, rng) for cells in drawn]).clip(0)
            empty = shares.sum(axis=0) == 0
            # A row of nothing but zeros has no proportions, so it takes another row's.
            shares[:, empty] = 1 if empty.all() else shares[:, rng.choice(np.flatnonzero(~empty), empty.sum())]
            shares *= self.total / shares.sum(axis=0)
            if unit := max(last_digit(made.columns[name]) for name in self.names):
                shares = _apportioned(shares / unit, rng) * unit
            shares[np.isnan(drawn)] = np.nan
        made.values |= {name: made.cells(name, cells) for name, cells in zip(self.names, shares, strict=True)}


@dataclass(frozen=True, eq=False)
class Scale:
    """A total of many items. Items that a synthesizer ties too loosely would give too narrow a total.

    So the total is drawn too, and items change places until the totals are spread as the drawn ones are.
    """

    rule: Formula

    @property
    def total(self) -> str:
        return part(self.rule.name, "drawn")

    def restore(self, made: NamedColumns, labels: Ints, rng: Generator) -> None:
        totals, drawn = self.rule.derive(made), made.values[self.total]
        known, drawn = np.flatnonzero(~np.isnan(totals)), drawn[~np.isnan(drawn)]
        if len(known) < 2 or len(drawn) < 2:
            return
        wanted = np.full(len(totals), np.nan)
        ranked = known[np.lexsort((rng.random(len(known)), totals[known]))]
        wanted[ranked] = np.quantile(drawn, (np.arange(len(known)) + 0.5) / len(known))
        items = self.rule.names[:-1]
        for turn in rng.permutation(max(_TURNS, 2 * len(items))):
            if np.nanstd(totals) >= 0.99 * drawn.std():
                break
            name, order = items[turn % len(items)], np.lexsort((rng.random(len(labels)), labels))
            first, second = order[: len(order) // 2 * 2].reshape(-1, 2).T
            others = np.arange(len(labels))
            others[first], others[second] = second, first
            cells = made.values[name]
            trial = self.rule.derive(NamedColumns(made.columns, made.values | {name: cells[others]}))
            gains = np.square(totals - wanted) - np.square(trial - wanted)
            better = gains + gains[others] > 0
            made.values[name], totals = np.where(better, cells[others], cells), np.where(better, trial, totals)


def _apportioned(shares: Floats, rng: Generator) -> Ints:
    """Whole numbers with the same sum in each row, each rounded up or down with no bias."""
    return np.diff(np.floor(shares.cumsum(axis=0).round(6) + rng.random(shares.shape[1])), axis=0, prepend=0)


def filled(cells: Floats, rng: Generator) -> Floats:
    """With other rows' values in the missing cells, or 0 if there are none."""
    missing = np.isnan(cells)
    if not missing.any():
        return cells
    cells = cells.copy()
    cells[missing] = 0 if missing.all() else rng.choice(cells[~missing], missing.sum())
    return cells
