"""What an average hides: each subgroup's figures, and warnings where one pays or risks clearly more."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from pettk.base import Draws, Estimate
from pettk.risk.records import Risk

_MUCH_MORE = 0.05
"""A group's loss must pass everyone's by this share of the unprotected figure."""
_FEWER_KEPT = 0.1


@dataclass(frozen=True, kw_only=True)
class Subgroup:
    """One group's figures in one cell."""

    rows: int
    utility: dict[str, Estimate] = field(default_factory=dict)
    loss: dict[str, Estimate] = field(default_factory=dict)
    """How much worse each metric is than for the same group without a PET."""
    risk: Risk | None = None
    kept: Estimate | None = None
    """The share of its training rows that are in the release. None where released rows stand for no real ones."""
    draws: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Trait:
    """What the most exposed people have in common."""

    column: str
    value: str
    share: float
    """Of the most exposed."""
    usual_share: float
    """Of everyone."""

    @property
    def words(self) -> str:
        return (
            f"{self.share:.0%} of the most exposed people have {self.column} {self.value!r}, against "
            f"{self.usual_share:.0%} of everyone."
        )


Subgroups: TypeAlias = dict[str, dict[str, Subgroup]]


@dataclass(frozen=True, kw_only=True)
class Yardstick:
    """What a cell's groups are held against."""

    metrics: Mapping[str, float]
    """Those that can draw a warning, each with 1 if higher is better and -1 if not."""
    max_risk: float
    cells: int
    """All the cells of a run share one 5% chance of a false warning."""


def compared(own: Subgroups, plain: Subgroups, signs: Mapping[str, float]) -> Subgroups:
    """With each group's loss against `plain`, the groups of the same model without a PET."""

    def with_loss(group: Subgroup, base: Subgroup | None) -> Subgroup:
        shared = [name for name in group.utility if base and name in base.draws]
        losses = {name: _loss(base.draws[name], group.draws[name], signs[name]) for name in shared if base}
        found = {name: estimate for name, draws in losses.items() if (estimate := draws.estimate())}
        return replace(group, loss=found, draws=group.draws | {f"loss/{name}": losses[name] for name in found})

    return {
        column: {name: with_loss(group, plain.get(column, {}).get(name)) for name, group in groups.items()}
        for column, groups in own.items()
    }


def group_alerts(
    groups: Subgroups, draws: Mapping[str, Draws], plain: Mapping[str, Draws], yardstick: Yardstick
) -> Iterator[str]:
    """`draws` are the cell's figures for everyone, and `plain` those of its baseline."""
    tests = sum(map(len, groups.values())) * (len(yardstick.metrics) + 2) * yardstick.cells
    level = 1 - 2 * 0.05 / max(tests, 1)

    def lowest(figure: Draws) -> float:
        estimate = figure.estimate(level=level)
        return estimate.low if estimate else -math.inf

    for column, named in groups.items():
        for name, group in named.items():
            who, own = f"Rows with {column} {name!r}", group.draws
            for metric, sign in yardstick.metrics.items():
                if metric in group.loss and metric in draws and metric in plain:
                    # For a class, "everyone" is the other classes: the overall recall is that of one class alone.
                    rest = [other.draws.get(f"loss/{metric}") for other in named.values() if other is not group]
                    everyone = _loss(plain[metric], draws[metric], sign)
                    everyone = _mean(rest) or everyone if own.get("class") else everyone
                    excess = own[f"loss/{metric}"] - everyone
                    large = min(excess.value, group.loss[metric].value) > _MUCH_MORE * abs(plain[metric].value)
                    if large and lowest(excess) > 0:
                        others = "the other classes lose" if own.get("class") and any(rest) else "everyone loses"
                        after, lost = group.utility[metric].value, group.loss[metric].value
                        yield (
                            f"{who} lose much more than others: their {metric} goes from {after + sign * lost:.2f} to "
                            f"{after:.2f}, a loss of {lost:.2f}, where {others} {max(everyone.value, 0):.2f}."
                        )
            over = group.risk and "risk" in draws and group.risk.low > yardstick.max_risk
            if (
                group.risk
                and over
                and min(lowest(own["risk"]) - yardstick.max_risk, lowest(own["risk"] - draws["risk"])) > 0
            ):
                yield (
                    f"{who} have a risk of {group.risk.value:.2f}, over the limit of {yardstick.max_risk:g} and "
                    f"above everyone's {max(draws['risk'].value, 0):.2f}."
                )
            if (kept := group.kept) and (gap := draws["kept"] - own["kept"]).value > _FEWER_KEPT and lowest(gap) > 0:
                usual = draws["kept"].value
                yield f"{who} are left out more: {kept.value:.0%} are kept, against {usual:.0%} of all rows."


def _loss(plain: Draws, protected: Draws, sign: float) -> Draws:
    return plain.combine(protected, lambda before, after: sign * (before - after))


def _mean(figures: Sequence[Draws | None]) -> Draws | None:
    found = [figure for figure in figures if figure]
    if not found:
        return None
    rounds, resamples = (np.mean([getattr(one, part) for one in found], axis=0) for part in ("rounds", "resamples"))
    return replace(found[0], rounds=rounds, resamples=resamples)
