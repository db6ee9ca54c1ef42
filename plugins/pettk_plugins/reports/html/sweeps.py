"""The charts of utility and risk against a PET's dial."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import FormatStrFormatter, NullLocator
from matplotlib.transforms import Affine2D

from pettk.api import Cell, Dial, Estimate, Results, best_baseline
from pettk_plugins.reports.html.drawing import (
    ARROW,
    INK,
    MUTED,
    PAPER,
    fit_axis,
    goal_line,
    legend_below,
    look,
    reach,
    ring,
    shortened,
    tidy,
)
from pettk_plugins.reports.verdicts import goal, headline, ranked

_MOST_SERIES = 4
_UPWARDS: dict[str, Any] = {"marker": MarkerStyle(ARROW, "none", Affine2D().rotate_deg(90)), "markersize": 9}


@dataclass(frozen=True)
class Sweep:
    """Series of cells that differ in one parameter only, by the label of what they share."""

    results: Results
    dial: Dial
    series: dict[str, list[int]]

    @property
    def symbol(self) -> str:
        return self.dial.symbol or self.dial.parameter

    @property
    def height(self) -> float:
        return 4.2 + 0.2 * (len(self.series) + 4)

    @property
    def _cells(self) -> list[Cell]:
        return [self.results.cells[index] for indexes in self.series.values() for index in indexes]

    def draw(self, figure: Figure) -> None:
        results, metric = self.results, headline(self.results)
        utility, risk = figure.subplots(2, 1, sharex=True)
        utility.set_xscale("log")
        keys, rings = [], []
        for number, (label, indexes) in enumerate(self.series.items()):
            style = {**look(number), "markersize": 4.5, "linewidth": 1.2}
            keys.append(Line2D([], [], label=shortened(label, 44), **style))
            # Set a little apart, so that intervals at one setting do not hide each other.
            shift = self._spread() ** (0.008 * (number - (len(self.series) - 1) / 2))
            cells = {index: results.cells[index] for index in indexes}
            rings += self._curve(utility, {i: cell.figure(metric) for i, cell in cells.items()}, shift, style, {})
            risks = {index: cell.risk_of(results.run.share) for index, cell in cells.items()}
            self._curve(risk, risks, shift, style, _UPWARDS)
        keys += [*rings, *self._utility_lines(utility), *self._risk_lines(risk)]
        unit = next((cell.guarantee.unit for cell in self._cells if _is_epsilon(cell, self.dial)), None)
        scale = f"{self.symbol}{f' for one {unit} replaced' if unit else ''} ({self.dial.safer} is more private)"
        for ax, title in ((utility, metric), (risk, "Risk")):
            tidy(ax)
            ax.set(xlabel=scale * (ax is risk), ylabel=title)
            ax.set_xticks(self._ticks())
            ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            ax.xaxis.set_minor_locator(NullLocator())
        legend_below(figure, keys, 1)

    def _curve(
        self,
        ax: Axes,
        figures: Mapping[int, Estimate | None],
        shift: float,
        style: dict[str, Any],
        rough: dict[str, Any],
    ) -> list[Line2D]:
        """Each point links to its cell. Returns the ring, if one of them is the recommended cell."""
        cells, rings = self.results.cells, []
        known = {index: (_place(cells[index], self.dial) * shift, one) for index, one in figures.items() if one}
        joined = [(x, one.value) for index, (x, one) in known.items() if not (rough and cells[index].screened)]
        ax.plot([x for x, _ in joined], [y for _, y in joined], **style)[0].set_marker("")
        for index, (x, found) in known.items():
            own: dict[str, Any] = (
                style | {"linestyle": ""} | ({"markerfacecolor": PAPER} | rough if cells[index].screened else {})
            )
            if not cells[index].screened:
                ax.errorbar(x, found.value, yerr=reach([found]), fmt="none", ecolor=style["color"], elinewidth=0.7)
            ax.plot(x, found.value, url=f"#cell-{index}", zorder=4, **own)
            if index == self.results.recommendation.cell:
                rings = ring(ax, x, found.value)
                rings[0].set_label(f"recommended: {self.symbol}={_place(cells[index], self.dial):g} (choice {index})")
        return rings

    def _utility_lines(self, ax: Axes) -> list[Line2D]:
        results, metric, keys = self.results, headline(self.results), []
        if (best := best_baseline(results.cells, results.run, metric)) and (plain := best.figure(metric)):
            keys.append(ax.axhline(plain.value, color=MUTED, linewidth=1.5, label=shortened(best.label, 44)))
        # A goal is a share of the same model's unprotected figure, so each model has its own.
        goals = [goal(results, results.cells[indexes[0]]) for indexes in self.series.values()]
        for number, needed in enumerate(goals):
            if needed is not None and needed not in goals[:number]:
                key = goal_line(results, ax, needed, look(number)["color"] if len({*goals}) > 1 else INK)
                keys += [key] * (number == 0)
        if (guess := results.run.majority.get(metric)) is not None and ax.has_data():
            keys.append(ax.axhline(guess, color=MUTED, linestyle=":", label="a guess"))
            best_end, worst_end = sorted(ax.dataLim.intervaly, reverse=results.run.better.get(metric) != "lower")
            if abs(worst_end - guess) > abs(best_end - guess) > 0:
                fit_axis(ax, "y", best_end, guess, worst_end)
        return keys

    def _risk_lines(self, ax: Axes) -> list[Line2D]:
        keys, attacked = [], [cell for cell in self._cells if cell.risk_of(self.results.run.share)]
        if not attacked:
            ax.text(0.5, 0.5, "Risk is unknown", transform=ax.transAxes, ha="center")
            ax.set_yticks([])
        elif limits := self.results.recommendation.limits:
            keys.append(ax.axhline(limits.max_risk, color=INK, linestyle="--", linewidth=1, label="risk limit"))
        if any(cell.screened for cell in attacked):
            keys.append(Line2D([], [], linestyle="", color=MUTED, label="risk is at least this", **_UPWARDS))
        ax.set_ylim(-0.06 * ax.get_ylim()[1], 1.06 * ax.get_ylim()[1])
        return keys

    def _settings(self) -> list[float]:
        return sorted({_place(cell, self.dial) for cell in self._cells})

    def _ticks(self) -> list[float]:
        """Settings that are far enough apart for their labels."""
        ticks: list[float] = []
        for setting in self._settings():
            if not ticks or setting / ticks[-1] > self._spread() ** (1 / 7):
                ticks.append(setting)
        return ticks

    def _spread(self) -> float:
        settings = self._settings()
        return float(np.maximum(settings[-1] / settings[0], 1.5))


def _is_epsilon(cell: Cell, dial: Dial) -> bool:
    return dial.symbol == "ε" and cell.guarantee.kind == "dp" and bool(cell.guarantee.epsilon)


def _place(cell: Cell, dial: Dial) -> float:
    """An ε stands on the scale that all PETs share."""
    value = cell.guarantee.for_replaced_row()[0] if _is_epsilon(cell, dial) else cell.pet_params[dial.parameter]
    return float(f"{value:.4g}")


def sweeps(results: Results) -> Iterator[Sweep]:
    """One chart for every few series, the best placed first. A search's winner gets a chart of its own.

    A series needs two settings. Of the models that learn from one PET's tables, the best placed stands for all.
    """
    found: dict[tuple[str, str], dict[str, list[int]]] = {}
    dials: dict[tuple[str, str], Dial] = {}
    models: dict[str, str] = {}
    for index in ranked(results):
        cell = results.cells[index]
        value = cell.pet_params.get(cell.dial.parameter) if cell.dial else None
        if cell.dial and cell.status == "ok" and isinstance(value, int | float) and value > 0:
            key: tuple[str, str] = cell.dial.parameter, cell.dial.safer
            pet = " ".join(word for word in (cell.pet_label or cell.pet).split() if not word.startswith(f"{key[0]}="))
            if not cell.publishes or models.setdefault(pet, cell.model_label) == cell.model_label:
                dials[key] = cell.dial
                found.setdefault(key, {}).setdefault(replace(cell, pet_label=pet).label, []).append(index)
    for key, series in found.items():
        places = {index: _place(results.cells[index], dials[key]) for one in series.values() for index in one}
        swept = [(label, sorted(one, key=places.__getitem__)) for label, one in series.items() if len(one) > 1]
        if results.run.kind == "search" and swept and results.recommendation.cell in swept[0][1]:
            yield Sweep(results, dials[key], dict([swept.pop(0)]))
        for start in range(0, len(swept), _MOST_SERIES):
            yield Sweep(results, dials[key], dict(swept[start : start + _MOST_SERIES]))
