"""What the charts share: their look, which reads without colour, and their way into a page."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from pettk.base import Estimate
from pettk.results.records import Record

INK, MUTED, FAINT = "#1b2430", "#5b6573", "#dde1e7"
WIDTH = 9.0

_COLOURS = ("#0072b2", "#d55e00", "#00875f", "#a0488c", "#a87400", "#3a3f9e", "#6b4c35", "#2b8fa3")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h")
_DASHES = ("-", "--", "-.", ":", (0, (6, 2, 1, 2, 1, 2)))
_STYLE = {
    # Text stays text, so the browser draws every script with its own fonts, and it can be searched.
    "svg.fonttype": "none",
    "font.size": 9,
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


def headline(results: Record) -> str:
    """The utility metric to show: the one that ranked the cells, or else the first that was measured."""
    return results.run.headline or next((name for cell in results.cells for name in cell.utility), "utility")


def utility_title(results: Record) -> str:
    tested = " (on released data)" if results.run.test_on == "released" else ""
    return headline(results).replace("-", " ").capitalize() + tested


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


def svg(draw: Callable[[Figure], None], *, height: float, title: str) -> Markup:
    """A figure as an inline element. Matplotlib escapes the text in it."""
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
    return Markup(f'<svg viewBox="0 0 {WIDTH * 72:g} {height * 72:g}" role="img" aria-label="{escape(title)}">{body}')
