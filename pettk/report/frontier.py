"""The chart of utility against risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pettk.base import Estimate
from pettk.report.drawing import INK, MUTED, WIDTH, as_written, headline, look, reach, shortened, tidy, utility_title
from pettk.results.records import Cell, Record

SIZE = (WIDTH, 4.6)
MOST_NUMBERED = 40

_TICKS = (0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)
_OFFSETS = [(x * far, y * far) for far in (1, 2) for x, y in ((9, 7), (-9, 7), (9, -8), (-9, -8), (0, 10), (0, -11))]

Points = dict[int, tuple[Estimate, Estimate]]


def points(results: Record) -> Points:
    """Risk and utility, for each cell that has both."""
    metric = headline(results)
    return {i: (c.risk, c.utility[metric]) for i, c in enumerate(results.cells) if c.risk and metric in c.utility}


def draw_frontier(results: Record, ax: Axes) -> None:
    """Where no cell has a known risk, utility alone is drawn, and the axis says so."""
    tidy(ax)
    found = points(results)
    if not found:
        _draw_utility(results, ax)
        return
    advice = results.recommendation
    keys = _draw_cells(results, found, ax)
    edge = [found[i] for i in advice.frontier if i in found]
    risks, utilities = [risk.value for risk, _ in edge], [utility.value for _, utility in edge]
    keys += ax.step(risks, utilities, where="post", color=INK, linewidth=1, zorder=2, label="frontier")
    keys += _draw_majority(results, ax.axhline)
    widest = max(risk.high for risk, _ in found.values())
    if advice.limits:
        limit = advice.limits.max_risk
        widest = max(widest, limit)
        ax.axvspan(0, limit, color="#eef3f1", zorder=0, linewidth=0)
        keys.append(ax.axvline(limit, color=INK, linestyle="--", linewidth=1, label=f"risk limit, {limit:g}"))
    if advice.cell in found:
        x, y = (estimate.value for estimate in found[advice.cell])
        ring: dict[str, Any] = {"marker": "o", "markersize": 16, "fillstyle": "none", "markeredgewidth": 1.6}
        keys += ax.plot(x, y, linestyle="", color=INK, zorder=5, label="recommended", **ring)
    # The cells that matter crowd near 0, so the axis is stretched there.
    ax.set_xscale("function", functions=(lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x)))
    ax.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
    ax.set_xlim(-0.0005 * max(widest, 0.05), min(max(widest * 1.1, 0.05), 1.04))
    ax.set_xlabel("Risk: membership advantage (lower is safer; square-root scale)")
    ax.set_ylabel(f"{utility_title(results)} (higher is better)", parse_math=False)
    labels = [str(key.get_label()) for key in keys]
    as_written(ax.legend(keys, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, labelspacing=0.9))
    first = [i for i in (advice.cell, advice.closest, *advice.frontier) if i in found]
    numbered = dict.fromkeys([*first, *(found if len(found) <= MOST_NUMBERED else ())])
    _number(ax, found, [i for i in numbered if i is not None][:MOST_NUMBERED], advice.cell)


def _family(cell: Cell) -> str:
    return "no PET" if cell.baseline else shortened(cell.pet.partition(":")[0], 24)


def _draw_cells(results: Record, found: Points, ax: Axes) -> list[Line2D]:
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
        out = np.array([bool(results.recommendation.objections(i)) for i in members])
        ax.plot(x[out], y[out], markerfacecolor="white", markeredgewidth=1.2, zorder=3, **style)
        keys += ax.plot(x[~out], y[~out], zorder=4, label=family, **style)
    keys.append(Line2D([], [], marker="o", linestyle="", color=MUTED, fillstyle="none", label="hollow: ruled out"))
    return keys


def _draw_majority(results: Record, line: Any) -> list[Line2D]:
    majority = results.run.majority.get(headline(results))
    return [] if majority is None else [line(majority, color=MUTED, linestyle=":", label="majority class")]


def _number(ax: Axes, found: Points, indexes: Sequence[int], recommended: int | None) -> None:
    """Each cell's number, on the side of its marker where there is most room."""
    ax.autoscale_view()
    assert ax.figure
    figure = ax.figure.figure
    figure.draw_without_rendering()
    in_points = 72 / figure.dpi
    places = {i: ax.transData.transform((x.value, y.value)) * in_points for i, (x, y) in found.items()}
    taken = list(places.values())
    left = ax.bbox.x0 * in_points + 6
    for index in indexes:
        offsets = np.array(_OFFSETS) * (1.5 if index == recommended else 1)
        spots = places[index] + offsets
        room = np.linalg.norm((spots[:, None] - np.array(taken)) / (1.2, 1), axis=2).min(axis=1)
        best = int(np.where(spots[:, 0] < left, 0, np.minimum(room, 9)).argmax())
        taken.append(spots[best])
        ax.annotate(
            str(index),
            (found[index][0].value, found[index][1].value),
            tuple(offsets[best]),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=8,
            fontweight="bold" if index == recommended else "normal",
            arrowprops={"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0} if best >= len(offsets) // 2 else None,
            zorder=6,
        )


def _draw_utility(results: Record, ax: Axes) -> None:
    metric = headline(results)
    measured = [(i, cell) for i, cell in enumerate(results.cells) if metric in cell.utility]
    shown = sorted(measured, key=lambda pair: pair[1].utility[metric].value)[-25:]
    utilities = [cell.utility[metric] for _, cell in shown]
    if shown:
        values = [utility.value for utility in utilities]
        ax.errorbar(values, range(len(shown)), xerr=reach(utilities), fmt="o", color=INK, markersize=4, elinewidth=1)
    ax.set_yticks(range(len(shown)), [shortened(f"{i}: {cell.label}", 60) for i, cell in shown], parse_math=False)
    ax.set_ylim(-0.7, max(len(shown), 1) - 0.3)
    if keys := _draw_majority(results, ax.axvline):
        ax.legend(handles=keys, loc="lower right")
    some = f"; the best {len(shown)} of {len(measured)} cells" if len(shown) < len(measured) else ""
    ax.set_xlabel(f"{utility_title(results)}{some}. Risk is unknown.", parse_math=False)
