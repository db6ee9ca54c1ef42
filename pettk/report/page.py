"""Results to HTML: the report, and the short table that a notebook shows."""

import base64
import hashlib
import inspect
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from pettk.base import CAVEATS, PettkError
from pettk.base.parameters import format_value
from pettk.components.registry import registry
from pettk.report import frontier
from pettk.report.drawing import headline, svg, utility_title
from pettk.report.roc import Curves
from pettk.report.sweeps import sweeps
from pettk.results.records import Cell, Record
from pettk.risk.records import Risk

_MOST_SWEEPS = 6


def render(results: Record) -> str:
    """The whole report. It refers to no other file and no address."""
    cells = results.cells
    script = _asset("sort.js")
    plotted = frontier.points(results)
    swept, curves = list(sweeps(results)), Curves.of(results)
    caveats = dict.fromkeys(caveat for cell in cells if cell.status == "ok" for caveat in cell.guarantee.caveats)
    attacks = dict.fromkeys(name for cell in cells for name in cell.attacks)
    return _template("report.html").render(
        _context(results),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        plotted=plotted,
        all_numbered=len(plotted) <= frontier.MOST_NUMBERED,
        frontier_chart=_frontier_chart(results) if any(cell.utility for cell in cells) else None,
        sweep_charts=[
            svg(sweep.draw, height=sweep.height, title=f"Utility and risk against {sweep.symbol}, chart {number}")
            for number, sweep in enumerate(swept[:_MOST_SWEEPS], 1)
        ],
        series_left_out=sum(len(sweep.series) for sweep in swept[_MOST_SWEEPS:]),
        roc_chart=svg(curves.draw, height=curves.height, title="ROC curves of the attacks") if curves.shown else None,
        roc_shown=len(curves.shown),
        caveats={caveat: CAVEATS[caveat] for caveat in caveats if caveat in CAVEATS},
        attacks={name: _about(name) for name in attacks},
    )


def render_summary(results: Record) -> str:
    """The recommendation and a plain table, which take on the style of the notebook."""
    return _template("summary.html").render(_context(results))


def _context(results: Record) -> dict[str, Any]:
    cells = results.cells
    return {
        "data": results.data,
        "run": results.run,
        "cells": cells,
        "advice": results.recommendation,
        "metric": headline(results),
        "utility_title": utility_title(results),
        "violated": [i for i, cell in enumerate(cells) if cell.dp_check and cell.dp_check.violated],
        "broken": [i for i, cell in enumerate(cells) if cell.status == "failed" or cell.errors],
        "released": results.run.test_on == "released" or any(cell.tested_on == "released" for cell in cells),
        "worst_tpr": partial(_worst_tpr, results),
    }


def _worst_tpr(results: Record, cell: Cell) -> Risk | None:
    found = [exposure.tpr_at_1pct_fpr for exposure in cell.exposures(results.run.share).values() if exposure]
    return max(filter(None, found), key=lambda risk: risk.high, default=None)


def _frontier_chart(results: Record) -> Markup:
    def draw(figure: Figure) -> None:
        frontier.draw_frontier(results, figure.add_subplot())

    return svg(draw, height=frontier.SIZE[1], title="Utility against risk for each cell")


def _about(attack: str) -> str:
    """The first line of the attack's help, if its plugin is installed where the report is built."""
    try:
        component = registry().find("attacks", attack.partition(" ")[0]).component
    except PettkError:
        return ""
    return (inspect.getdoc(component) or "").partition("\n")[0]


def _figure(value: float) -> str:
    """Three decimals for a share; a count needs fewer. Never "-0.000"."""
    return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 20 else f"{value:z.3f}"


def _asset(name: str) -> Markup:
    return Markup((files("pettk.report") / "templates" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pettk.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _figure, "setting": format_value, "thousands": "{:,}".format}
    return environment


def _template(name: str) -> Any:
    return _environment().get_template(name)
