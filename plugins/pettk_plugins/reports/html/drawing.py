"""What the charts share: their look, which reads without colour, and their way into a page."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from pettk.api import Estimate, Floats, Results
from pettk_plugins.reports.verdicts import headline

INK, MUTED, FAINT, BAND, PAPER = "#1b2430", "#5b6573", "#dde1e7", "#eef3f1", "#ffffff"
WIDTH = 4.4
"""In inches. A chart this narrow can be read on a phone, and grows on a wider page."""
RING = 7.0
"""The radius of the ring round the recommended choice, in points."""
ARROW = Path(
    [(-1, -0.55), (-1, 0.55), (-1, 0), (1, 0), (0.3, 0.55), (1, 0), (0.3, -0.55)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
"""The marker of a risk that is only a lower bound."""

_BREAK = Path([(-1, -0.6), (0.6, 1), (-0.6, -1), (1, 0.6)], [Path.MOVETO, Path.LINETO] * 2)
_COLOURS = ("#0072b2", "#d55e00", "#00875f", "#a0488c", "#a87400", "#3a3f9e", "#6b4c35", "#2b8fa3")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h")
_DASHES = ("-", "--", "-.", ":", (0, (6, 2, 1, 2, 1, 2)))
_STYLE = {
    # Text stays text, so the browser draws every script with its own fonts, and it can be searched.
    "svg.fonttype": "none",
    "font.size": 9.5,
    "xtick.color": INK,
    "ytick.color": INK,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.unicode_minus": False,
}


def look(number: int) -> dict[str, Any]:
    """A colour, marker and dash for the n-th series. The marker alone tells neighbours apart."""
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[number % len(_DASHES)],
    }


def utility_title(results: Results) -> str:
    metric = headline(results)
    return f"{metric} ({results.run.better.get(metric, 'higher')} is better)"


def reach(estimates: Sequence[Estimate]) -> list[list[float]]:
    """Intervals as `errorbar` takes them."""
    return [[max(e.value - e.low, 0) for e in estimates], [max(e.high - e.value, 0) for e in estimates]]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def tidy(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", color=MUTED, length=3)
    ax.grid(color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)


def as_written(legend: Legend) -> None:
    """A name with two dollar signs is not a formula."""
    for text in legend.get_texts():
        text.set_parse_math(False)


def svg(draw: Callable[[Figure], None], *, height: float, title: str, links: Mapping[str, str] | None = None) -> Markup:
    """A figure as an inline element. Matplotlib escapes the text in it. `links` has a title for each link."""
    stream = io.StringIO()
    # The salt keeps identifiers apart between figures, and the same from run to run.
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(WIDTH, height), layout="constrained")
        draw(figure)
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    drawn = stream.getvalue()
    body = drawn[drawn.index(">", drawn.index("<svg")) + 1 :]
    body = re.sub(r'<g id="[\w.]+_\d+"', "<g", body)
    body = re.sub(r"<defs>\s*<style.*?</style>\s*</defs>", "", body, flags=re.DOTALL)
    # The page's style sheet then sets the colours, for a light or a dark screen.
    named = {"ink": INK, "muted": MUTED, "line": FAINT, "tint": BAND, "paper": PAPER}
    for name, colour in (named | {f"series{n}": one for n, one in enumerate(_COLOURS)}).items():
        body = re.sub(rf'((?:"|; )(?:fill|stroke): ){colour}', rf"\1var(--{name})", body)
    body = re.sub(
        r'<a xlink:href="([^"]*)"[^>]*>',
        lambda link: f'<a href="{link[1]}" tabindex="-1"><title>{escape((links or {}).get(link[1], ""))}</title>',
        body,
    )
    box = f"0 0 {WIDTH * 72:g} {height * 72:g}"
    return Markup(f'<svg viewBox="{box}" role="img" aria-label="{escape(title)}">{body}')


def legend_below(figure: Figure, keys: Sequence[Any], columns: int) -> None:
    labels = [str(key.get_label()) for key in keys]
    layout: dict[str, Any] = {"ncols": columns, "frameon": False, "columnspacing": 1, "handletextpad": 0.5}
    as_written(figure.legend(keys, labels, loc="outside lower center", **layout))


def ring(ax: Axes, x: float, y: float) -> list[Line2D]:
    style: dict[str, Any] = {"marker": "o", "markersize": 2 * RING, "fillstyle": "none", "markeredgewidth": 1.5}
    return ax.plot(x, y, linestyle="", color=INK, zorder=3, label="recommended", **style)


def goal_line(results: Results, ax: Axes, level: float, colour: str = INK) -> Line2D:
    label = f"goal: {(results.run.min_utility or 0) * 100:g}% kept"
    return ax.axhline(level, color=colour, linestyle=(0, (5, 2, 1, 2)), linewidth=1, zorder=2, label=label)


def fit_axis(ax: Axes, which: str, best: float, knee: float, worst: float) -> None:
    """Runs an axis from the `best` figure to the `worst`, and squeezes what lies past the `knee` into a quarter of it.

    The choices that matter crowd together, and one that learnt only noise can lie far from them.
    """
    sign = 1 if worst >= best else -1
    span = abs(knee - best) or abs(worst - best) or 0.02 * max(abs(best), 1)
    knee = best + sign * span
    factor = min(span / 3 / (sign * (worst - knee)), 1) if sign * (worst - knee) > 0 else 1

    def bent(values: Floats, by: float) -> Floats:
        return np.where(sign * (values - knee) > 0, knee + (values - knee) * by, values)

    end = float(bent(np.array(worst), factor)) if sign * (worst - knee) > 0 else knee
    ends = bent(np.array([best, end]) + np.array([-0.06, 0.06]) * (end - best), 1 / factor)
    ticks = list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*sorted(ends)))
    if factor < 1:
        getattr(ax, f"set_{which}scale")("function", functions=(partial(bent, by=factor), partial(bent, by=1 / factor)))
        at, frame = ((knee, 0), ax.get_xaxis_transform()) if which == "x" else ((0, knee), ax.get_yaxis_transform())
        ax.plot(*at, marker=_BREAK, color=INK, fillstyle="none", markersize=8, transform=frame, clip_on=False)
        near = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*sorted((best, knee)))
        ticks = [tick for tick in near if sign * (tick - knee) <= 1e-9 * span]
        for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*sorted((knee, worst)))[::sign]:
            if sign * (tick - knee) > 0 and np.ptp(bent(np.array([tick, ticks[-(sign > 0)]]), factor)) > 0.14 * span:
                ticks = sorted([*ticks, tick])
    ticks = [round(tick, 12) + 0 for tick in ticks if min(ends) <= tick <= max(ends)]
    getattr(ax, f"set_{which}ticks")(ticks, [f"{tick:.4g}" for tick in ticks])
    getattr(ax, f"set_{which}lim")(*sorted(ends))
