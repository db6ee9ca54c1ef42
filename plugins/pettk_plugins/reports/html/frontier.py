"""The chart of utility against risk."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pettk.api import Cell, Estimate, Results, best_baseline
from pettk_plugins.reports.html.drawing import (
    ARROW,
    BAND,
    INK,
    MUTED,
    PAPER,
    RING,
    as_written,
    fit_axis,
    goal_line,
    legend_below,
    look,
    reach,
    ring,
    shortened,
    tidy,
    utility_title,
)
from pettk_plugins.reports.html.numbering import numbered
from pettk_plugins.reports.names import SAMPLED
from pettk_plugins.reports.rivals import best_table
from pettk_plugins.reports.verdicts import first_of_each, goal, headline, passed, ranked

SIZE = (9.0, 4.6)

_MOST_MARKS = 30
_MARK, _ARROW = 6.5, 9.0
_WHAT = {"model": "the model", "table": "the table", None: "all that is handed over"}

Points = dict[int, tuple[Estimate, Estimate]]


def points(results: Results) -> Points:
    """The risk of what would be handed over, and the utility, for each cell that has both."""
    metric = headline(results)
    found = ((cell.risk_of(results.run.share), cell.figure(metric)) for cell in results.cells)
    return {index: (risk, utility) for index, (risk, utility) in enumerate(found) if risk and utility}


def draw_frontier(results: Results, ax: Axes, *, narrow: bool = False) -> list[int]:
    """Returns the cells that found room for a mark with a number. A wide chart has dots for other known risks.

    Where no cell has a known risk, utility alone is drawn, and the axis says so.
    """
    tidy(ax)
    found = points(results)
    if not found:
        _draw_utility(results, ax)
        return []
    advice, wanted = results.recommendation, _wanted(results, found)
    families = list(dict.fromkeys(_family(results.cells[index]) for index in sorted(wanted)))
    keys = [Line2D([], [], label=family, **_look(number)) for number, family in enumerate(families)]
    keys += _keys(results, wanted)
    edge = [found[i] for i in results.frontier(headline(results))]
    risks, utilities = [risk.value for risk, _ in edge], [utility.value for _, utility in edge]
    keys += ax.step(risks, utilities, where="post", color=MUTED, linewidth=0.8, zorder=2, label="frontier")
    if advice.limits:
        ax.axvspan(0, advice.limits.max_risk, color=BAND, zorder=0, linewidth=0)
        keys.append(ax.axvline(advice.limits.max_risk, color=INK, linestyle="--", linewidth=1, label="risk limit"))
    if (needed := goal(results, results.cells[wanted[0]])) is not None:
        keys.append(goal_line(results, ax, needed))
    if advice.cell in found:
        keys += ring(ax, *(estimate.value for estimate in found[advice.cell]))
    _fit(results, ax, [found[index] for index in (wanted if narrow else dict.fromkeys([*wanted, *found]))], needed)
    if min(ax.get_ylim()) < results.run.majority.get(headline(results), -np.inf) < max(ax.get_ylim()):
        keys += _draw_majority(results, ax.axhline)
    ax.set_xlabel(f"Risk of {_WHAT[results.run.share]} (lower is safer)")
    ax.set_ylabel(utility_title(results), parse_math=False)
    labels = [str(key.get_label()) for key in keys]
    if narrow:
        legend_below(cast(Figure, ax.figure), keys, 3)
    else:
        as_written(ax.legend(keys, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, labelspacing=0.9))
    drawn = _number(results, ax, {index: found[index] for index in wanted})
    for index in drawn:
        _draw_cell(results, ax, index, *found[index], _look(families.index(_family(results.cells[index]))))
    rest = [(x.value, y.value) for i, (x, y) in found.items() if i not in drawn and not results.cells[i].screened]
    if rest and not narrow:
        ax.plot(*zip(*rest, strict=True), ".", color=MUTED, markersize=2.5, alpha=0.6, zorder=1)
    return drawn


def _wanted(results: Results, found: Points) -> list[int]:
    """The cells in the order in which they get room. Each PET's best comes before any PET's second best."""
    advice, cells = results.recommendation, results.cells
    order = first_of_each(results, [index for index in ranked(results) if index in found])
    plain = best_baseline(cells, results.run, headline(results))
    first = [advice.cell, advice.closest, best_table(results), *(i for i in order if i in advice.ties)]
    first += [index for index in order if cells[index] is plain]
    leaders = {cells[index].pet: index for index in order[::-1]}.values()
    first += [index for index in order if index in leaders]
    if results.run.kind == "search":
        # Its sweeps have every setting. Here each PET has its best, and its best that was ruled out.
        order = first_of_each(results, [index for index in order if not passed(results, index)], attrgetter("pet"))
    first += [index for index in order if index in advice.frontier]
    return [index for index in dict.fromkeys([*first, *order]) if index is not None and index in found][:_MOST_MARKS]


def _fit(results: Results, ax: Axes, shown: Sequence[tuple[Estimate, Estimate]], needed: float | None) -> None:
    """Most of each axis goes to the first cell and to the better part of the others."""
    limits, (risk, utility) = results.recommendation.limits, shown[0]
    limit, risks = limits.max_risk if limits else 0, [one.value for one, _ in shown]
    reaches = [risk.value if risk.high == 1 else risk.high, min(1.25 * limit, 1)]
    knee = max(*reaches, float(np.quantile(risks, 0.6, method="lower")))
    fit_axis(ax, "x", 0, knee, max(knee, *risks))
    sign = -1 if results.run.better.get(headline(results)) == "lower" else 1
    values, kept = [sign * one.value for _, one in shown], [sign * utility.low, sign * utility.high]
    kept += [] if needed is None else [sign * needed]
    knee = min(*kept, float(np.quantile(values, 0.3, method="higher")))
    fit_axis(ax, "y", *(sign * end for end in (max(*values, *kept), knee, min(knee, *values))))


def _family(cell: Cell) -> str:
    return "no PET" if cell.baseline else shortened(cell.pet.partition(":")[0], 12)


def _look(number: int) -> dict[str, Any]:
    return {**look(number), "linestyle": "", "markersize": _MARK}


def _keys(results: Results, wanted: Sequence[int]) -> list[Line2D]:
    style: dict[str, Any] = {"linestyle": "", "color": MUTED, "fillstyle": "none"}
    keys = [Line2D([], [], marker="o", label="ruled out", **style)]
    screened = any(results.cells[index].screened for index in wanted)
    return keys + [Line2D([], [], marker=ARROW, markersize=_ARROW, label="risk is at least", **style)] * screened


def _draw_cell(
    results: Results, ax: Axes, index: int, risk: Estimate, utility: Estimate, style: dict[str, Any]
) -> None:
    """Filled where the cell meets every rule, and hollow where it is ruled out. An arrow has no bars."""
    if results.cells[index].screened:
        style = style | {"marker": ARROW, "markersize": _ARROW, "fillstyle": "none"}
    else:
        style = style | {"markerfacecolor": style["color"] if passed(results, index) else PAPER}
        bars: dict[str, Any] = {"ecolor": style["color"], "elinewidth": 0.8, "alpha": 0.35}
        ax.errorbar(risk.value, utility.value, xerr=reach([risk]), yerr=reach([utility]), fmt="none", zorder=1, **bars)
    ax.plot(risk.value, utility.value, markeredgewidth=1.2, zorder=4, url=f"#cell-{index}", **style)


def _draw_majority(results: Results, line: Any) -> list[Line2D]:
    majority = results.run.majority.get(headline(results))
    return [] if majority is None else [line(majority, color=MUTED, linestyle=":", label="a guess")]


def _number(results: Results, ax: Axes, found: Points) -> list[int]:
    assert ax.figure
    figure, chosen = ax.figure.figure, results.recommendation.cell
    figure.draw_without_rendering()
    in_points = 72 / figure.dpi
    places = {i: ax.transData.transform((x.value, y.value)) * in_points for i, (x, y) in found.items()}
    texts = {index: f"{index}{SAMPLED * bool(results.cells[index].sample)}" for index in found}
    radii = {i: RING if i == chosen else (_ARROW if results.cells[i].screened else _MARK) / 2 for i in found}
    spots = numbered(places, texts, radii, ax.bbox.get_points() * in_points)
    for index, spot in spots.items():
        ax.annotate(
            texts[index],
            (found[index][0].value, found[index][1].value),
            tuple(spot - places[index]),
            textcoords="offset points",
            ha="center",
            va="center_baseline",
            fontsize=9,
            url=f"#cell-{index}",
            fontweight="bold" if index == chosen else "normal",
            zorder=6,
            in_layout=False,
        )
    return list(spots)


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
