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
from matplotlib.ticker import MaxNLocator

from pettk.api import Estimate, Floats, Results
from pettk_plugins.reports.verdicts import headline

INK, MUTED, FAINT, BAND, PAPER = "#1b2430", "#5b6573", "#dde1e7", "#eef3f1", "#ffffff"
WIDTH = 4.4
"""In inches. A chart this narrow can be read on a phone, and grows on a wider page."""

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


def squeeze_the_useless(results: Results, ax: Axes) -> None:
    """Shrinks the part of a utility axis that is worse than a guess, where it would crowd out the rest.

    R² has no lower limit, so one cell that learnt only noise can lie far below all the others.
    """
    metric = headline(results)
    if (guess := results.run.majority.get(metric)) is None:
        return
    sign = -1 if results.run.better.get(metric) == "lower" else 1
    worst, best = sorted(sign * (end - guess) for end in ax.dataLim.intervaly)
    if not 0 < best < -worst:
        return
    unit = best / 8

    def bent(values: Floats, bend: np.ufunc) -> Floats:
        gain = sign * (values - guess)
        return guess + sign * (np.maximum(gain, 0) - unit * bend(np.maximum(-gain, 0) / unit))

    ax.set_yscale("function", functions=(partial(bent, bend=np.log1p), partial(bent, bend=np.expm1)))
    ticks = MaxNLocator(3).tick_values(*sorted((guess, guess + sign * best)))
    ticks = [*ticks, float(f"{guess + sign * worst:.2g}")]
    ax.set_yticks(ticks, [f"{tick:.3g}" for tick in ticks])
    ax.set_ylim(*sorted((guess + sign * 1.3 * worst, guess + sign * 1.12 * best)))
