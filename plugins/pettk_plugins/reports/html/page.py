"""Results to HTML: the report, and the short table that a notebook shows."""

import base64
import hashlib
import re
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from pettk.api import CAVEATS, AttackMetric, Results, format_value, installed
from pettk_plugins.reports.answer import Answer, odds
from pettk_plugins.reports.html import frontier, roc
from pettk_plugins.reports.html.drawing import svg
from pettk_plugins.reports.html.likeness import column_bars, pair_bars
from pettk_plugins.reports.html.sweeps import sweeps
from pettk_plugins.reports.reidentification import by_column, singled_out
from pettk_plugins.reports.remarks import MATCHES_EXPECTED, coefficient
from pettk_plugins.reports.terms import TERMS, meaning
from pettk_plugins.reports.verdicts import baseline_of, group_metrics, headline, ranked, risks, verdict

_MOST_SWEEPS = 6
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff"
_RUN = re.compile(rf"[{_RIGHT_TO_LEFT}](?:[{_RIGHT_TO_LEFT}\d _-]*[{_RIGHT_TO_LEFT}])?")
_STEERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


def render(results: Results) -> str:
    """The whole report. It refers to no other file and no address."""
    cells, answer = results.cells, Answer(results)
    script, swept = _asset("sort.js"), list(sweeps(results))
    caveats = dict.fromkeys(caveat for cell in cells if cell.status == "ok" for caveat in cell.guarantee.caveats)
    # Where a model is recommended, the pictures are of the best table.
    pictured = (
        next((cells[i] for i in ranked(results) if cells[i].pooled), None) if results.run.share != "model" else None
    )
    real, released = results.data.pooled, pictured and pictured.pooled
    return _template("report.html").render(
        _context(results),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        plotted=frontier.points(results),
        frontier_chart=_frontier_chart(results)
        if any(cell.utility for cell in cells) and results.run.kind != "audit"
        else None,
        sweep_charts=[
            svg(sweep.draw, height=sweep.height, title=f"Utility and risk against {sweep.symbol}, chart {number}")
            for number, sweep in enumerate(swept[:_MOST_SWEEPS], 1)
        ],
        series_left_out=sum(len(sweep.series) for sweep in swept[_MOST_SWEEPS:]),
        roc_charts={
            index: svg(partial(roc.draw_curves, cells[index]), height=roc.HEIGHT, title=f"Attacks on choice {index}")
            for index in roc.worth_drawing(results)
        },
        pictured=pictured,
        coefficient=coefficient,
        column_bars=column_bars(real, released) if real and released else {},
        pair_bars=pair_bars(real, released) if real and released else {},
        exposures=answer.cell.exposures(results.run.share) if answer.cell else {},
        caveats={caveat: CAVEATS[caveat] for caveat in caveats if caveat in CAVEATS},
        attacks={name: meaning("attacks", name) for cell in cells for name in cell.attacks},
        metrics={name: meaning("metrics", name) for cell in cells for name in cell.utility},
        shown_metric=next(
            (one.name for one in installed("metrics") if issubclass(one, AttackMetric) and one.headline), ""
        ),
        terms=TERMS,
        singled_out=singled_out,
        by_column=by_column,
        linkage={name: meaning("metrics", name) for cell in cells for name in cell.linkage},
    )


def render_summary(results: Results) -> str:
    """The recommendation and a plain table, which take on the style of the notebook."""
    return _template("summary.html").render(_context(results))


def _context(results: Results) -> dict[str, Any]:
    return {
        "data": results.data,
        "run": results.run,
        "cells": results.cells,
        "advice": results.recommendation,
        "answer": Answer(results),
        "order": ranked(results),
        "metric": headline(results),
        "verdict": partial(verdict, results),
        "risks": partial(risks, results),
        "baseline_of": partial(baseline_of, results),
        "group_metrics": partial(group_metrics, results),
        "odds": odds,
        "matches_expected": MATCHES_EXPECTED,
    }


def _frontier_chart(results: Results) -> Markup:
    def draw(figure: Figure) -> None:
        frontier.draw_frontier(results, figure.add_subplot(), narrow=True)

    links = {f"#cell-{index}": f"{index}: {cell.label}" for index, cell in enumerate(results.cells)}
    return svg(draw, height=4.8, title="Utility against risk for each choice", links=links)


def _figure(value: float) -> str:
    """Three decimals for a share; a count needs fewer. Never "-0.000"."""
    return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 20 else f"{value:z.3f}"


def _isolated(value: Any) -> Any:
    """Text in which a right-to-left name cannot reorder the words round it."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return Markup(_RUN.sub(r"<bdi>\g<0></bdi>", str(escape(_STEERING.sub("", value)))))


def _asset(name: str) -> Markup:
    return Markup((files("pettk_plugins.reports.html") / "templates" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pettk_plugins.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        finalize=_isolated,
    )
    environment.filters |= {"figure": _figure, "setting": format_value, "thousands": "{:,}".format}
    return environment


def _template(name: str) -> Any:
    return _environment().get_template(name)
