"""Results as people read them: the HTML report, its main chart, the terminal's answer, and CSV files."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pettk.api import Findings, Rule, Table, hookimpl

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from rich.console import Console

    from pettk.api import Audit, Inspection, Preview, Results


@hookimpl
def pettk_cells(results: "Results", text: bool) -> "DataFrame | str":
    from pettk_plugins.reports.frame import cells_csv, cells_frame

    return cells_csv(results) if text else cells_frame(results)


@hookimpl
def pettk_findings(findings: Findings, title: str) -> dict[str, str]:
    from pettk_plugins.reports.findings import texts

    return texts(findings, title)


@hookimpl
def pettk_page(results: "Results", brief: bool) -> str:
    from pettk_plugins.reports.html.page import render, render_summary

    return render_summary(results) if brief else render(results)


@hookimpl
def pettk_chart(results: "Results", ax: "Axes | None") -> "Axes":
    from pettk_plugins.reports.html.frontier import SIZE, draw_frontier

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    draw_frontier(results, ax)
    return ax


@hookimpl
def pettk_print(found: Any, console: "Console", verbose: bool) -> bool:
    from pettk_plugins.reports.terminal import catalogue, claims

    if isinstance(found, dict):
        catalogue.print_listing(console, found)
    elif isinstance(found, list):
        catalogue.print_descriptions(console, found)
    elif isinstance(found, Findings):
        claims.print_claims(console, found.claims)
    else:
        _print_figures(found, console, verbose)
    return True


def _print_figures(found: "Results | Audit | Preview | Inspection", console: "Console", verbose: bool) -> None:
    from pettk.api import Audit, Inspection, Preview
    from pettk_plugins.reports.terminal import answer, audit, inspection, results

    if isinstance(found, Preview):
        results.print_preview(console, found)
    elif isinstance(found, Inspection):
        inspection.print_inspection(console, found)
    elif isinstance(found, Audit):
        audit.print_audit(console, found)
    else:
        answer.print_answer(console, found, verbose=verbose)
        if verbose:
            results.print_details(console, found)


@hookimpl
def pettk_write_schema(table: Table, rules: Sequence[Rule], stated: Mapping[str, Any], seen: Mapping[str, Any]) -> str:
    from pettk_plugins.reports.schema import schema_text

    return schema_text(table, rules, stated, seen)
