"""The charts of utility and risk against a PET's dial."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, NullLocator

from pettk.api import Cell, Dial, Results
from pettk_plugins.reports.html.drawing import (
    INK,
    MUTED,
    legend_below,
    look,
    reach,
    shortened,
    squeeze_the_useless,
    tidy,
)
from pettk_plugins.reports.verdicts import headline

_MOST_SERIES = 4


@dataclass(frozen=True)
class Sweep:
    """Series of cells that differ in one parameter only, by the label of what they share."""

    results: Results
    dial: Dial
    series: dict[str, list[Cell]]

    @property
    def symbol(self) -> str:
        return self.dial.symbol or self.dial.parameter

    @property
    def height(self) -> float:
        return 4.2 + 0.2 * (len(self.series) + 3)

    def draw(self, figure: Figure) -> None:
        metric = headline(self.results)
        utility, risk = figure.subplots(2, 1, sharex=True)
        utility.set_xscale("log")
        keys = []
        for number, (label, cells) in enumerate(self.series.items()):
            style = {**look(number), "markersize": 4.5, "linewidth": 1.2}
            keys.append(Line2D([], [], label=shortened(label, 44), **style))
            # Set a little apart, so that intervals at one setting do not hide each other.
            shift = self._spread() ** (0.008 * (number - (len(self.series) - 1) / 2))
            for ax, figures in (
                (utility, [c.figure(metric) for c in cells]),
                (risk, [c.risk_of(self.results.run.share) for c in cells]),
            ):
                known = [
                    (c.pet_params[self.dial.parameter] * shift, f) for c, f in zip(cells, figures, strict=True) if f
                ]
                if known:
                    x, found = zip(*known, strict=True)
                    ax.errorbar(x, [one.value for one in found], yerr=reach(found), elinewidth=0.7, **style)
        models = {cell.model_label for cells in self.series.values() for cell in cells}
        baselines = [c for c in self.results.cells if c.baseline and c.model_label in models and metric in c.utility]
        if baselines:
            best = max(baselines, key=lambda cell: cell.utility[metric].value)
            label = shortened("no PET" + f", {best.model_label or best.model}" * (self.results.run.task != "none"), 44)
            keys.append(utility.axhline(best.utility[metric].value, color=MUTED, linewidth=1.5, label=label))
        if (majority := self.results.run.majority.get(metric)) is not None:
            keys.append(utility.axhline(majority, color=MUTED, linestyle=":", label="a guess"))
        squeeze_the_useless(self.results, utility)
        if not risk.has_data():
            risk.text(0.5, 0.5, "Risk is unknown", transform=risk.transAxes, ha="center")
            risk.set_yticks([])
        elif limits := self.results.recommendation.limits:
            keys.append(risk.axhline(limits.max_risk, color=INK, linestyle="--", linewidth=1, label="risk limit"))
        risk.set_ylim(bottom=-0.02 * risk.get_ylim()[1])
        for ax, title in ((utility, metric), (risk, "Risk")):
            tidy(ax)
            ax.set(xlabel=f"{self.symbol} ({self.dial.safer} is more private)" * (ax is risk), ylabel=title)
            ax.set_xticks(self._ticks())
            ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            ax.xaxis.set_minor_locator(NullLocator())
        legend_below(figure, keys, 1)

    def _settings(self) -> list[float]:
        return sorted({cell.pet_params[self.dial.parameter] for cells in self.series.values() for cell in cells})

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


def sweeps(results: Results) -> Iterator[Sweep]:
    """One chart for every few series. A parameter that has one value throughout gets none."""
    dials = [(cell, cell.dial) for cell in results.cells if cell.dial]
    for (parameter, safer), dial in {(dial.parameter, dial.safer): dial for _, dial in dials}.items():
        series: dict[str, list[Cell]] = {}
        for cell in (cell for cell, own in dials if (own.parameter, own.safer) == (parameter, safer)):
            value = cell.pet_params.get(parameter)
            if cell.status == "ok" and isinstance(value, int | float) and value > 0:
                words = [word for word in (cell.pet_label or cell.pet).split() if not word.startswith(f"{parameter}=")]
                series.setdefault(replace(cell, pet_label=" ".join(words)).label, []).append(cell)
        if len({cell.pet_params[parameter] for cells in series.values() for cell in cells}) < 2:
            continue
        for cells in series.values():
            cells.sort(key=lambda cell: cell.pet_params[parameter])
        labels = list(series)
        for start in range(0, len(labels), _MOST_SERIES):
            yield Sweep(results, dial, {label: series[label] for label in labels[start : start + _MOST_SERIES]})
