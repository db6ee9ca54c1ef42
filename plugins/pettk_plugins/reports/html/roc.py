"""The attacks' ROC curves on log axes, where the few rows that an attacker is sure of can be seen."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from pettk.api import Cell, Results
from pettk_plugins.reports.html.drawing import MUTED, legend_below, look, shortened, tidy

HEIGHT = 3.7
_MOST_CELLS = 4
_MOST_ATTACKS = 4


def worth_drawing(results: Results) -> list[int]:
    """The cells that a reader is likeliest to ask about."""
    advice, cells = results.recommendation, results.cells
    attacked = [i for i, cell in enumerate(cells) if cell.roc]
    riskiest = sorted(attacked, key=lambda i: -risk.value if (risk := cells[i].risk) else 0)
    wanted = [
        advice.cell,
        advice.closest,
        *(i for i in attacked if (check := cells[i].dp_check) and check.violated),
        *[i for i in riskiest if cells[i].baseline][:1],
        *[i for i in riskiest if not cells[i].baseline][:1],
    ]
    return [i for i in dict.fromkeys(wanted) if i is not None and cells[i].roc][:_MOST_CELLS]


def draw_curves(cell: Cell, figure: Figure) -> None:
    """The attacks whose curves lie highest."""
    curves = sorted(cell.roc.items(), key=lambda named: -np.log(np.maximum(named[1].tpr, 1e-6)).mean())[:_MOST_ATTACKS]
    lowest = min([0.01, *(rate for _, curve in curves for rate in curve.fpr if rate > 0)])
    ax = figure.add_subplot()
    tidy(ax)
    keys = ax.loglog([lowest, 1], [lowest, 1], color=MUTED, linewidth=2.5, alpha=0.4, label="a guess")
    for number, (name, curve) in enumerate(curves):
        style = {**look(number), "markersize": 3.5, "linewidth": 1.1, "markevery": (number, 6)}
        keys += ax.plot(curve.fpr, curve.tpr, label=shortened(name, 16), **style)
    ax.set(xlim=(lowest, 1), ylim=(lowest, 1.05), xlabel="Other people wrongly flagged", ylabel="Members found")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate * 100:g}%"))
        axis.set_minor_locator(NullLocator())
    legend_below(figure, keys, 3)
