"""What a PET promises, with the caveats that limit the promise."""

import math
from dataclasses import dataclass, replace
from typing import Literal

CAVEATS = {
    "bounds-from-data": "Bounds, categories, classes or formats were read from the rows, and the guarantee does not "
    "cover them. Declare them in a schema to lift this.",
    "kinds-from-data": "The layout is taken as public: the names and kinds of the columns, which were left out, which "
    "names the person, how numbers, dates and labels are written, and how many rows have a target. It follows what the "
    "rows show, and a schema can declare it.",
    "labels-unprotected": "The labels are used as they are; the guarantee covers the features only.",
    "epsilon-per-value": "ε covers one value, not one row: a row's ε is up to that times the number of columns.",
    "floating-point-noise": "The noise is drawn in floating point, whose last bits can leak more than ε allows.",
    "row-count-public": "The number of rows, or with --group of people, is treated as public.",
    "rows-not-people": "The guarantee is per row. For a person with m rows, ε is m times as large, and a group of k"
    " rows may hold only k / m people.",
    "quasi-identifiers-only": "Only the quasi-identifiers are generalised; other columns are released as they are.",
    "no-formal-bound": "k-anonymity puts no bound on what an attacker learns, and two releases can undo each other.",
}


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """DP(ε, δ), k-anonymity(k, l, t) or none. Whatever shows a guarantee shows its caveats."""

    kind: Literal["dp", "k-anonymity", "none"] = "none"
    epsilon: float | None = None
    delta: float | None = None
    neighbours: Literal["replace", "add-remove"] | None = None
    """Which tables count as neighbours: those with one unit replaced, or with one unit added or removed."""
    k: int | None = None
    l: int | None = None
    """Distinct l-diversity of the sensitive column, or else of the target. A missing cell counts as no value."""
    t: float | None = None
    """t-closeness of that column to the release's own distribution, by the earth mover's distance."""
    caveats: tuple[str, ...] = ()
    """Keys of `CAVEATS`, or a plugin's own sentences."""
    note: str | None = None
    """One more sentence for the reader, such as why there is no guarantee."""
    unit: Literal["row", "person"] = "row"
    """What ε, k and l count. "person" is only for a table with `people`, all of whose rows the PET has allowed for."""
    exact: bool = False
    """Whether no floating-point artefact of the noise can reach the output. If not, an export carries the caveat."""
    partial: bool = False
    """Whether ε covers only a part of a row, and so puts no ceiling on the risk. Two of `CAVEATS` imply it."""
    rho: float | None = None
    """If given, it is also ρ-zCDP for the same neighbours, which lets a step share the budget at a lower cost."""

    def __post_init__(self) -> None:
        if self.kind == "dp" and (self.epsilon is None or self.delta is None or self.neighbours is None):
            raise ValueError("a DP guarantee states epsilon, delta and neighbours")
        if self.kind == "k-anonymity" and self.k is None:
            raise ValueError("a k-anonymity guarantee states k")
        if not all(0 <= value < math.inf for value in (self.epsilon, self.delta, self.t) if value is not None):
            raise ValueError("epsilon, delta and t are finite and not negative; without a bound, the kind is none")
        if isinstance(self.caveats, str):
            raise ValueError("the caveats of a guarantee are a tuple of strings, not one string")
        if {"labels-unprotected", "epsilon-per-value"}.intersection(self.caveats):
            object.__setattr__(self, "partial", True)

    def for_replaced_row(self) -> tuple[float, float]:
        """The (ε, δ) that holds when one row is replaced, which is what splits of a fixed size test."""
        if self.epsilon is None or self.delta is None:
            raise ValueError("only a DP guarantee has an ε")
        if self.neighbours == "replace":
            return self.epsilon, self.delta
        return 2 * self.epsilon, min(1.0, (1 + math.exp(min(self.epsilon, 700))) * self.delta)

    @property
    def summary(self) -> str:
        """The guarantee in a few characters, without its caveats. Its ε and δ are for its own `neighbours`."""
        unit = " per person" if self.unit == "person" else " per row" * ("rows-not-people" in self.caveats)
        if self.kind == "dp":
            return f"DP ε={self.epsilon:.4g}" + (f" δ={self.delta:.2g}" if self.delta else "") + unit
        if self.kind == "k-anonymity":
            stated = {"k": self.k, "l": self.l, "t": self.t}
            return " ".join(f"{key}={value:g}" for key, value in stated.items() if value) + unit
        return "none"

    @property
    def comparable(self) -> "Guarantee":
        """The same promise for one unit replaced. That is the scale on which pettk shows and compares every ε."""
        if self.neighbours != "add-remove":
            return self
        epsilon, delta = self.for_replaced_row()
        return replace(self, epsilon=epsilon, delta=delta, neighbours="replace", rho=None)

    @property
    def in_full(self) -> str:
        """The summary on the common scale, and the method's own figures where those differ."""
        own = f" (for one {self.unit} replaced; for one added or removed, {self.summary.removeprefix('DP ')})"
        return self.comparable.summary + own * (self.neighbours == "add-remove")

    def with_caveats(self, *caveats: str) -> "Guarantee":
        """With these caveats too, each named once."""
        return replace(self, caveats=tuple(dict.fromkeys((*self.caveats, *caveats))))

    def explained(self) -> list[str]:
        """The caveats as sentences."""
        return [CAVEATS.get(caveat, caveat) for caveat in self.caveats]


def for_group(epsilon: float, delta: float, rows: int) -> tuple[float, float]:
    """Group privacy: the (ε, δ) that holds when this many rows change together."""
    return rows * epsilon, min(1.0, rows * math.exp(min((rows - 1) * epsilon, 600)) * delta)
