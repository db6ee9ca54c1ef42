"""The step `cap`: top and bottom coding."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Column, Floats, Guarantee, InputError, Prepared, Step, Table, listed, param


@dataclass(frozen=True, kw_only=True)
class Cap(Step):
    """Caps the tails of numbers: a value beyond a round limit becomes that limit.

    Top and bottom coding. Each limit has at least `share` of the people, and --rare-below of them, at or beyond it.
    Dates and the weight are left alone. The side file states the limits. They follow the rows, so no DP PET takes it.
    """

    name = "cap"
    order = 15

    share: float = param(0.01, "The least share of people at or beyond each limit.", above=0, at_most=0.25)
    column: str | None = param(None, "The one column to cap, in place of all numbers.")
    low: float | None = param(None, "For that column, a lower limit of your own.")
    high: float | None = param(None, "For that column, an upper limit of your own. With either, none is chosen.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column is None and (self.low, self.high) != (None, None):
            raise InputError("cap: low and high are limits for one column; name it, as in column=age high=89")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError(f"cap: low={self.low:g} is not below high={self.high:g}; give a lower one")

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return guarantee.kind != "dp"

    def check(self, table: Table, set_aside: Mapping[str, str], *, private: bool) -> None:
        if not self._positions(table):
            what = f"column {self.column!r}" if self.column else "this table"
            raise InputError(f"cap works on numbers, and {what} holds none; leave the step out, or name another column")

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        values, limits, count = train.values.copy(), dict[str, dict[str, float]](), 0
        for j in self._positions(train):
            cells, ends = values[:, j], {"low": self.low, "high": self.high}
            if self.low is None and self.high is None:
                ends = {side: self._limit(train, j, sign) for side, sign in (("low", -1), ("high", 1))}
            for (side, end), sign in zip(ends.items(), (-1, 1), strict=True):
                if end is not None and (beyond := sign * cells > sign * end).any():
                    cells[beyond], count = end, count + int(beyond.sum())
                    limits.setdefault(train.columns[j].name, {})[side] = end
        return Prepared(replace(train, values=values).narrowed(), details={"cells-capped": count}, state=limits)

    def states(self, release: Table, prepared: Prepared) -> Mapping[str, Any]:
        words = {"low": "or less", "high": "or more"}
        said = [
            f"{at:.15g} {words[side]} in {name!r}" for name, ends in prepared.state.items() for side, at in ends.items()
        ]
        note = f"These tails were capped before the table was protected: {listed(said, most=20)}." if said else ""
        return {"capped": prepared.state, "note": [note]} if said else {}

    def _positions(self, table: Table) -> list[int]:
        names = [self.column] if self.column else [name for name in table.names if name != table.weight]
        return [j for j in map(table.index, names) if table.columns[j].numeric and not table.columns[j].date_format]

    def _limit(self, table: Table, j: int, sign: int) -> float | None:
        """A round number with enough people beyond it, and at most twice as many. None if that would pool them all."""
        present = ~np.isnan(table.values[:, j])
        cells, people = sign * table.values[present, j].astype(np.float64), table.persons[present]
        order = np.argsort(-cells)
        farthest: Floats = -np.sort(-cells[order][np.unique(people[order], return_index=True)[1]])
        few = max(math.ceil(self.share * len(farthest)), table.rare_below)
        if len(farthest) < 4 * few:
            return None
        # Stop short of a value that many hold, such as the 0 of a count, so that the tail stays apart from it.
        outer, inner = farthest[few - 1], farthest[2 * few - 1]
        if inner < outer and inner == farthest[len(farthest) // 2]:
            inner = farthest[farthest > inner].min()
        return None if outer == farthest[-1] else sign * _roundest(inner, outer, table.columns[j]) + 0.0


def _roundest(low: float, high: float, column: Column) -> float:
    """The highest of the numbers from `low` to `high` that have the fewest digits."""
    finest = 15 if column.decimals is None else column.decimals
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high), 1))), finest + 1):
        if (found := round(math.floor(high * 10.0**digits) / 10.0**digits, digits)) >= low:
            return found
    return float(high)
