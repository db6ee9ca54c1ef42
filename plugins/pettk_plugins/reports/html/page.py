"""Results to HTML: the report, and the short table that a notebook shows."""

import base64
import hashlib
import math
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from matplotlib.figure import Figure

from pettk.api import CAVEATS, AttackMetric, Cell, Results, format_value, installed
from pettk_plugins.reports import names, rivals
from pettk_plugins.reports.answer import Answer, odds
from pettk_plugins.reports.html import frontier, roc
from pettk_plugins.reports.html.drawing import svg
from pettk_plugins.reports.html.likeness import column_bars, pair_bars
from pettk_plugins.reports.html.sweeps import sweeps
from pettk_plugins.reports.html.text import Typesetter
from pettk_plugins.reports.names import meaning
from pettk_plugins.reports.reidentification import by_column, singled_out
from pettk_plugins.reports.remarks import CHOSEN, MATCHES_EXPECTED, coefficient, matches
from pettk_plugins.reports.terms import terms_for
from pettk_plugins.reports.verdicts import (
    at_least,
    baseline_of,
    group_metrics,
    headline,
    measure,
    ranked,
    risks,
    score,
    verdict,
)

_MOST_SWEEPS = 6


def render(results: Results) -> str:
    """The whole report. It refers to no other file and no address."""
    cells, answer = results.cells, Answer(results)
    script, swept = _asset("sort.js"), list(sweeps(results))
    caveats = dict.fromkeys(caveat for cell in cells if cell.status == "ok" for caveat in cell.guarantee.caveats)
    # Where a model is recommended, the pictures are of the best table.
    order = [answer.index, rivals.best_table(results), *ranked(results)]
    tables = (cells[i] for i in order if i is not None and cells[i].pooled)
    pictured = next(tables, None) if results.run.share != "model" else None
    real, released = results.data.pooled, pictured and pictured.pooled
    links = {f"#cell-{index}": f"{index}: {cell.label}" for index, cell in enumerate(cells)}
    chart, drawn = _frontier_chart(results, links)
    return _template("report.html").render(
        _context(results),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        plotted=frontier.points(results),
        frontier_chart=chart,
        drawn=drawn,
        sweep_charts=[
            svg(one.draw, height=one.height, title=f"Utility and risk against {one.symbol}, chart {at}", links=links)
            for at, one in enumerate(swept[:_MOST_SWEEPS], 1)
        ],
        series_left_out=sum(len(sweep.series) for sweep in swept[_MOST_SWEEPS:]),
        roc_charts={
            index: svg(partial(roc.draw_curves, cells[index]), height=roc.HEIGHT, title=f"Attacks, chart {index}")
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
        terms=terms_for(audit=answer.audit),
        by_name=sorted(range(len(cells)), key=lambda index: _by_name(cells[index])),
        inf=math.inf,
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
        "measure": measure(results),
        "score": partial(score, results),
        "odds": odds,
        "results": results,
        "audit": results.run.kind == "audit",
        "names": names,
        "rivals": rivals,
        "typesetter": Typesetter(results),
        "at_least": at_least,
        "matches": matches,
        "chosen": CHOSEN,
        "matches_expected": MATCHES_EXPECTED,
    }


def _frontier_chart(results: Results, links: dict[str, str]) -> tuple[Markup | None, list[int]]:
    """With the cells that it shows."""
    drawn: list[int] = []
    if results.run.kind == "audit" or not any(cell.utility for cell in results.cells):
        return None, drawn

    def draw(figure: Figure) -> None:
        drawn.extend(frontier.draw_frontier(results, figure.add_subplot(), narrow=True))

    return svg(draw, height=5.6, title="Utility against risk for each choice", links=links), drawn


def _by_name(cell: Cell) -> tuple[str, list[tuple[str, float, str]], str]:
    """A setting sorts as a number."""
    settings = [
        (key, value, "") if isinstance(value, int | float) else (key, 0, str(value))
        for key, value in cell.pet_params.items()
    ]
    return "" if cell.baseline else cell.pet, settings, cell.label


def _figure(value: float) -> str:
    """Three decimals for a share; a count needs fewer. Never "-0.000"."""
    return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 20 else f"{value:z.3f}"


@pass_context
def _typeset(context: Context, value: Any) -> Any:
    return context["typesetter"].prose(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _asset(name: str) -> Markup:
    return Markup((files("pettk_plugins.reports.html") / "templates" / name).read_text(encoding="utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pettk_plugins.reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        finalize=_typeset,
    )
    environment.filters |= {"figure": _figure, "setting": format_value, "thousands": "{:,}".format}
    environment.filters["sentence"] = names.sentence
    return environment


def _template(name: str) -> Any:
    return _environment().get_template(name)
