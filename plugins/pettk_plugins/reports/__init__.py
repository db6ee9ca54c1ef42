"""Results as people read them: the HTML report, its main chart, and the terminal's tables."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pettk.api import Rule, Table, hookimpl

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from rich.console import Console

    from pettk.api import Audit, Inspection, Preview, Results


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
def pettk_print(found: "Results | Audit | Preview | Inspection", console: "Console", verbose: bool) -> bool:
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
    return True


@hookimpl
def pettk_write_schema(table: Table, rules: Sequence[Rule], stated: Mapping[str, Any], seen: Mapping[str, Any]) -> str:
    from pettk_plugins.reports.schema import schema_text

    return schema_text(table, rules, stated, seen)
