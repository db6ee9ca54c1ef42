"""The attacks' ROC curves on log axes, where the few rows that an attacker is sure of can be seen."""

import math
import textwrap
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from pettk.report.drawing import MUTED, look, tidy
from pettk.results.records import Record

_MOST_PANELS = 6
_COLUMNS = 3


@dataclass(frozen=True)
class Curves:
    """One panel for each of the cells that a reader is likeliest to ask about."""

    results: Record
    shown: tuple[int, ...]

    @classmethod
    def of(cls, results: Record) -> "Curves":
        advice, cells = results.recommendation, results.cells
        attacked = [i for i, cell in enumerate(cells) if cell.roc]
        riskiest = sorted(attacked, key=lambda i: -risk.value if (risk := cells[i].risk) else 0)
        wanted = [
            advice.cell,
            advice.closest,
            *[i for i in riskiest if cells[i].baseline][:1],
            *(i for i in attacked if (check := cells[i].dp_check) and check.violated),
            *[i for i in riskiest if not cells[i].baseline][:1],
            *reversed(advice.frontier),
            *attacked,
        ]
        return cls(results, tuple([i for i in dict.fromkeys(wanted) if i is not None and cells[i].roc][:_MOST_PANELS]))

    @property
    def height(self) -> float:
        return 2.7 * math.ceil(len(self.shown) / _COLUMNS) + 0.7

    def draw(self, figure: Figure) -> None:
        cells = self.results.cells
        attacks = list(dict.fromkeys(name for i in self.shown for name in cells[i].roc))
        styles = {name: {**look(number), "markersize": 3.5, "linewidth": 1.1} for number, name in enumerate(attacks)}
        rates = [rate for i in self.shown for curve in cells[i].roc.values() for rate in curve.fpr if rate > 0]
        lowest = min([*rates, 0.01])
        columns = min(max(len(self.shown), 2), _COLUMNS)
        for place, index in enumerate(self.shown):
            ax = figure.add_subplot(math.ceil(len(self.shown) / columns), columns, place + 1)
            tidy(ax)
            ax.loglog([lowest, 1], [lowest, 1], color=MUTED, linewidth=2.5, alpha=0.3)
            for name, curve in cells[index].roc.items():
                ax.plot(curve.fpr, curve.tpr, markevery=(attacks.index(name) % 6, 6), **styles[name])
            ax.set(xlim=(lowest, 1), ylim=(lowest, 1.05), xlabel="False-positive rate")
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate * 100:g}%"))
                axis.set_minor_locator(NullLocator())
            if place % columns == 0:
                ax.set_ylabel("True-positive rate")
            chosen = " (recommended)" if index == self.results.recommendation.cell else ""
            title = textwrap.fill(f"{index}: {cells[index].label}{chosen}", 38, max_lines=3, break_on_hyphens=False)
            ax.set_title(title, loc="left", fontsize=8.5, fontweight="bold" if chosen else "normal")
        keys = [Line2D([], [], **styles[name]) for name in attacks]
        keys.append(Line2D([], [], color=MUTED, linewidth=2.5, alpha=0.3))
        figure.legend(keys, [*attacks, "chance"], loc="outside lower center", ncols=5, frameon=False, handlelength=3.5)
