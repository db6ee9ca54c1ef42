"""The answer for a terminal: the decision first, then one line for each choice."""

import math
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table

from pettk.api import CAVEATS, Results, Risk, listed
from pettk_plugins.reports.answer import Answer
from pettk_plugins.reports.remarks import coefficient
from pettk_plugins.reports.terminal.console import plain_table, say
from pettk_plugins.reports.verdicts import headline, ranked, risks, verdict

_LINES = 45
_FEWEST_ROWS = 8
_MARGIN = 10


def print_answer(console: Console, results: Results, *, verbose: bool = False) -> None:
    """Unless `verbose`, the table is cut to what fits on one screen with the rest."""
    answer = Answer(results)
    with console.capture() as head:
        _print_decision(console, answer)
    with console.capture() as foot:
        _print_legend(console, results)
    sys.stdout.write(head.get())
    order = ranked(results)
    room = len(order) if verbose else max(_LINES - (head.get() + foot.get()).count("\n") - 4, _FEWEST_ROWS)
    if order:
        console.print("", _table(results, order if len(order) <= room + 1 else order[:room]))
    if len(order) > room + 1:
        console.print(f"and {len(order) - room} more", style="dim")
    for formula, terms in (answer.cell.coefficients if answer.cell else {}).items():
        console.print()
        say(console, f"{formula}, in the first round:")
        table = plain_table("coefficient", "real rows", "released")
        for term, pair in terms.items():
            table.add_row(term, *map(coefficient, pair))
        console.print(table)
    sys.stdout.write(foot.get())


def _print_decision(console: Console, answer: Answer) -> None:
    data, run, cell = answer.results.data, answer.results.run, answer.cell

    def item(label: str, *sentences: str | None) -> None:
        if text := " ".join(filter(None, sentences)):
            say(console, f"{label:{_MARGIN}}{text}", indent=" " * _MARGIN)

    say(console, ("Recommended: " if answer.recommended else "") + answer.title, "bold")
    about = f"target {data.target!r}" if data.target else "no target"
    item(
        "Table", f"{data.name + ', ' if data.name else ''}{data.rows:,} rows, {about}; ranked by {listed(run.ranking)}."
    )
    for alarm in answer.alarms():
        say(console, alarm, "bold red")
    if not answer.recommended:
        closest = answer.index
        item(
            "Why",
            answer.results.recommendation.reason
            if cell is None or closest is None
            else f"The closest is {cell.label}, but {verdict(answer.results, closest).why}.",
        )
    if cell:
        item("Cost", answer.cost(cell), *answer.weaknesses(cell)[:1])
        item("Risk", answer.attacker(cell), answer.outsider(cell))
        item("Assumed", answer.assumed(cell))
        item("Groups", *cell.warnings[:2])
        caveats = [one if one in CAVEATS else "see --verbose" for one in cell.guarantee.caveats]
        item("Promise", answer.promised(cell), f"Caveats: {', '.join(dict.fromkeys(caveats))}." * bool(caveats))
    item("Others", answer.runner_up())
    item("Not run", answer.not_run())
    steps, code = answer.next_step()
    item("Next", *steps)
    if code:
        console.print(code, style="cyan", soft_wrap=True)


def _table(results: Results, order: Sequence[int]) -> Table:
    metric, shown = headline(results), [results.cells[index] for index in order]
    sides = list(dict.fromkeys(side for cell in results.cells for side in risks(results, cell)))
    labels = [cell.label.replace(" with ", ", ") + "*" * (cell.tested_on == "released") for cell in shown]
    figures = (
        Column(header, justify="right", no_wrap=True) for header in (metric, *(f"{side} risk" for side in sides))
    )
    table = plain_table(Column("#", no_wrap=True), "choice", *figures, "verdict")
    for index, cell, label in zip(order, shown, labels, strict=True):
        found, figure = risks(results, cell), cell.figure(metric)
        table.add_row(
            str(index),
            label,
            f"{figure.value:z.3f}" if figure else "-",
            *(_risk(found[side]) if side in found and cell.status == "ok" else "" for side in sides),
            _briefly(results, index),
            style="bold green" if index == results.recommendation.cell else None,
        )
    return table


def _risk(risk: Risk | None) -> str:
    return f"{risk.value:.2f} <{math.ceil(risk.high * 100 - 1e-9) / 100:.2f}" if risk else "unknown"


def _briefly(results: Results, index: int) -> str:
    cell, found = results.cells[index], verdict(results, index)
    if found.rank != 3:
        said = found.word.lower()
    elif cell.baseline and results.run.share != "model":
        said = "baseline"
    elif cell.assumption(results.run) and "quasi-identifiers" in found.why:
        said = "over the limit"
    elif cell.table_exposure and cell.table_exposure.copies_rows and results.run.share != "model":
        said = "COPIES ROWS"
    else:
        first = results.recommendation.objections(index)[0]
        said = next((short for word, short in _REASONS.items() if word in first), "ruled out")
    return said + " !" * bool(cell.warnings)


_REASONS = {
    "unknown": "not measured",
    "TPR": "exposes a few",
    "inference": "aids inference",
    "its risk may": "over the limit",
    "not clearly better": "no use",
    "may keep": "keeps too little",
    "confirmed": "not confirmed",
    "guarantee": "no guarantee",
    "no table": "no table",
}


def _print_legend(console: Console, results: Results) -> None:
    legend = "Risk runs from 0 (a guess) to 1 (certain); after < is the upper end of its 95% interval."
    legend += " !: a subgroup is hit harder." * any(cell.warnings for cell in results.cells)
    say(console, f"{legend} --verbose prints every figure and reason, and --out FOLDER writes a report.", "dim")
