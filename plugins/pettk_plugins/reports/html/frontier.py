"""The chart of utility against risk."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pettk.api import Cell, Estimate, Results
from pettk_plugins.reports.html.drawing import (
    BAND,
    INK,
    MUTED,
    PAPER,
    as_written,
    legend_below,
    look,
    reach,
    shortened,
    squeeze_the_useless,
    tidy,
    utility_title,
)
from pettk_plugins.reports.verdicts import headline

SIZE = (9.0, 4.6)
MOST_NUMBERED = 40

_TICKS = (0, 0.02, 0.1, 0.2, 0.4, 0.6, 1)
_OFFSETS = np.array(
    [
        (far * 1.2 * np.cos(turn), far * np.sin(turn))
        for far in (10, 15, 21, 28, 36, 46)
        for turn in np.arange(16) * np.pi / 8
    ]
)
_LABEL = np.array([13.5, 12.5])
"""The room that a number of two digits takes, in points."""

_WHAT = {"model": "the model", "table": "the table", None: "all that is handed over"}

Points = dict[int, tuple[Estimate, Estimate]]


def points(results: Results) -> Points:
    """The risk of what would be handed over, and the utility, for each cell that has both."""
    metric = headline(results)
    found = ((cell.risk_of(results.run.share), cell.figure(metric)) for cell in results.cells)
    return {index: (risk, utility) for index, (risk, utility) in enumerate(found) if risk and utility}


def draw_frontier(results: Results, ax: Axes, *, narrow: bool = False) -> None:
    """Where no cell has a known risk, utility alone is drawn, and the axis says so."""
    tidy(ax)
    found = points(results)
    if not found:
        _draw_utility(results, ax)
        return
    advice = results.recommendation
    keys = _draw_cells(results, found, ax)
    edge = [found[i] for i in results.frontier(headline(results))]
    risks, utilities = [risk.value for risk, _ in edge], [utility.value for _, utility in edge]
    keys += ax.step(risks, utilities, where="post", color=INK, linewidth=1, zorder=2, label="frontier")
    keys += _draw_majority(results, ax.axhline)
    widest = max(risk.high for risk, _ in found.values())
    if advice.limits:
        limit = advice.limits.max_risk
        widest = max(widest, limit)
        ax.axvspan(0, limit, color=BAND, zorder=0, linewidth=0)
        keys.append(ax.axvline(limit, color=INK, linestyle="--", linewidth=1, label="risk limit"))
    if advice.cell in found:
        x, y = (estimate.value for estimate in found[advice.cell])
        ring: dict[str, Any] = {"marker": "o", "markersize": 16, "fillstyle": "none", "markeredgewidth": 1.6}
        keys += ax.plot(x, y, linestyle="", color=INK, zorder=5, label="recommended", **ring)
    # The cells that matter crowd near 0, so the axis is stretched there.
    ax.set_xscale("function", functions=(lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x)))
    ax.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
    ax.set_xlim(-0.0005 * max(widest, 0.05), min(max(widest * 1.1, 0.05), 1.04))
    ax.set_xlabel(f"Risk of {_WHAT[results.run.share]} (lower is safer)")
    squeeze_the_useless(results, ax)
    ax.set_ylabel(utility_title(results), parse_math=False)
    labels = [str(key.get_label()) for key in keys]
    if narrow:
        legend_below(cast(Figure, ax.figure), keys, 3)
    else:
        as_written(ax.legend(keys, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, labelspacing=0.9))
    first = [i for i in (advice.cell, advice.closest, *advice.frontier) if i in found]
    numbered = dict.fromkeys([*first, *(found if len(found) <= MOST_NUMBERED else ())])
    _number(ax, found, [i for i in numbered if i is not None][:MOST_NUMBERED], advice.cell)


def _family(cell: Cell) -> str:
    return "no PET" if cell.baseline else shortened(cell.pet.partition(":")[0], 12)


def _draw_cells(results: Results, found: Points, ax: Axes) -> list[Line2D]:
    """One marker shape a family: filled where the cell qualifies, and hollow where it is ruled out."""
    families: dict[str, list[int]] = {}
    for index in found:
        families.setdefault(_family(results.cells[index]), []).append(index)
    crowded = len(found) > MOST_NUMBERED
    keys = []
    for number, (family, members) in enumerate(families.items()):
        style = {**look(number), "linestyle": "", "markersize": 4.5 if crowded else 6.5}
        risks, utilities = ([found[i][side] for i in members] for side in (0, 1))
        x, y = np.array([risk.value for risk in risks]), np.array([utility.value for utility in utilities])
        bars: dict[str, Any] = {"ecolor": style["color"], "elinewidth": 0.8, "alpha": 0.15 if crowded else 0.45}
        ax.errorbar(x, y, xerr=reach(risks), yerr=reach(utilities), fmt="none", zorder=1, **bars)
        for index, point in zip(members, zip(x, y, strict=True), strict=True):
            face = PAPER if results.recommendation.objections(index) else style["color"]
            ax.plot(*point, markerfacecolor=face, markeredgewidth=1.2, zorder=4, url=f"#cell-{index}", **style)
        keys.append(Line2D([], [], label=family, **style))
    keys.append(Line2D([], [], marker="o", linestyle="", color=MUTED, fillstyle="none", label="ruled out"))
    return keys


def _draw_majority(results: Results, line: Any) -> list[Line2D]:
    majority = results.run.majority.get(headline(results))
    return [] if majority is None else [line(majority, color=MUTED, linestyle=":", label="a guess")]


def _number(ax: Axes, found: Points, indexes: Sequence[int], recommended: int | None) -> None:
    """Each cell's number at the nearest free place, with a line to its marker. One that finds no place is left out."""
    ax.autoscale_view()
    assert ax.figure
    figure = ax.figure.figure
    figure.draw_without_rendering()
    in_points = 72 / figure.dpi
    places = {i: ax.transData.transform((x.value, y.value)) * in_points for i, (x, y) in found.items()}
    markers, labels = np.array(list(places.values())), np.empty((0, 2))
    low, high = ax.bbox.p0 * in_points + _LABEL / 2, ax.bbox.p1 * in_points - _LABEL / 4
    for index in indexes:
        spots = places[index] + _OFFSETS
        free = ((spots > low) & (spots < high)).all(axis=1)
        free &= (np.abs(spots[:, None] - markers) > _LABEL / 2 + 3).any(axis=2).all(axis=1)
        free &= (np.abs(spots[:, None] - labels) > _LABEL).any(axis=2).all(axis=1)
        if recommended is not None and recommended in places:
            free &= np.linalg.norm(spots - places[recommended], axis=1) > 15
        if not free.any():
            continue
        best = int(free.argmax())
        labels = np.vstack([labels, spots[best]])
        ax.annotate(
            str(index),
            (found[index][0].value, found[index][1].value),
            tuple(_OFFSETS[best]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=9,
            url=f"#cell-{index}",
            fontweight="bold" if index == recommended else "normal",
            arrowprops={"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "color": MUTED},
            zorder=6,
        )


def _draw_utility(results: Results, ax: Axes) -> None:
    metric = headline(results)
    measured = [(i, cell) for i, cell in enumerate(results.cells) if metric in cell.utility]
    shown = sorted(measured, key=lambda pair: pair[1].utility[metric].value)[-20:]
    utilities = [cell.utility[metric] for _, cell in shown]
    if shown:
        values = [utility.value for utility in utilities]
        ax.errorbar(values, range(len(shown)), xerr=reach(utilities), fmt="o", color=INK, markersize=4, elinewidth=1)
    ax.set_yticks(range(len(shown)), [shortened(f"{i}: {cell.label}", 24) for i, cell in shown], parse_math=False)
    ax.set_ylim(-0.7, max(len(shown), 1) - 0.3)
    if keys := _draw_majority(results, ax.axvline):
        ax.legend(handles=keys, loc="lower right")
    some = f"; the best {len(shown)} of {len(measured)} cells" if len(shown) < len(measured) else ""
    ax.set_xlabel(f"{metric}{some}.\nRisk is unknown.", parse_math=False)
