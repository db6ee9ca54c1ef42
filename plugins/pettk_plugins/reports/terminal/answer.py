"""The answer for a terminal: the decision first, then one line for each choice."""

import math
import sys
from collections.abc import Sequence
from operator import attrgetter

from rich.console import Console
from rich.table import Column, Table

from pettk.api import CAVEATS, Cell, Results, Risk
from pettk_plugins.reports import rivals
from pettk_plugins.reports.answer import Answer
from pettk_plugins.reports.names import marks
from pettk_plugins.reports.remarks import coefficient
from pettk_plugins.reports.terminal.console import plain_table, say
from pettk_plugins.reports.verdicts import (
    RULED_OUT,
    at_least,
    first_of_each,
    leaks,
    measure,
    ranked,
    risks,
    rules,
    score,
    setting,
    verdict,
)

_LINES = 45
_FEWEST_ROWS = 4
_MARGIN = 10


def print_answer(console: Console, results: Results, *, verbose: bool = False) -> None:
    """Unless `verbose`, the table is cut to what fits on one screen with the rest."""
    answer = Answer(results)
    with console.capture() as head:
        _print_decision(console, answer)
    with console.capture() as foot:
        _print_legend(console, results)
    sys.stdout.write(head.get())
    order, room = ranked(results), _LINES - (head.get() + foot.get()).count("\n") - 2

    def fits(rows: Sequence[int]) -> bool:
        return len(rows) <= room and len(console.render_lines(_table(results, rows))) <= room

    sort = attrgetter("pet") if results.run.kind == "search" else setting
    shown = order if verbose or fits(order) else first_of_each(results, order, sort)[:_LINES]
    while not verbose and len(shown) > _FEWEST_ROWS and not fits(shown):
        shown = shown[:-1]
    if shown:
        console.print("", _table(results, shown))
    if len(shown) < len(order):
        console.print(f"and {len(order) - len(shown)} more", style="dim")
    for formula, terms in (answer.cell.coefficients if answer.cell else {}).items():
        console.print()
        say(console, f"{formula}, in the first round:")
        table = plain_table("coefficient", "real rows", "released")
        for term, pair in terms.items():
            table.add_row(term, *map(coefficient, pair))
        console.print(table)
    sys.stdout.write(foot.get())


def _print_decision(console: Console, answer: Answer) -> None:
    results, data, cell = answer.results, answer.results.data, answer.cell

    def item(label: str, *sentences: str) -> None:
        if text := answer.plain(*sentences):
            say(console, f"{label:{_MARGIN}}{text}", indent=" " * _MARGIN)

    say(console, ("Recommended: " if answer.recommended else "") + answer.title, "bold")
    about = f"target {data.target!r}" if data.target else "no target"
    table = f"{data.name + ', ' if data.name else ''}{data.rows:,} rows, {about}."
    item("Data", table, f"Ranked by {answer.ranked_by}.")
    for alarm in answer.alarms():
        say(console, alarm, "bold red")
    item("Why", *answer.why()[:3])
    if cell:
        item("What", answer.handed_over(cell) * answer.recommended)
        item("Cost", answer.cost(cell), *answer.weaknesses(cell)[:1])
        item("Risk", answer.attacker(cell), answer.outsider(cell))
        item("Untested", *answer.unmeasured(cell))
        item("Assumed", answer.assumed(cell))
        item("Groups", *cell.warnings[:2])
        caveats = [one if one in CAVEATS else "see --verbose" for one in cell.guarantee.caveats]
        item("Promise", answer.promised(cell), f"Caveats: {', '.join(dict.fromkeys(caveats))}." * bool(caveats))
    item("Others", *answer.others(1))
    item("A table", rivals.table_instead(results))
    item("Rough", *rivals.rough(results, cell))
    item("Not run", rivals.not_run(results))
    for at, step in enumerate(answer.next_steps()):
        item("" if at else "Next", step.words)
        if step.command:
            console.print(step.command, style="cyan", soft_wrap=True)


def _table(results: Results, order: Sequence[int]) -> Table:
    metric, shown = measure(results), [results.cells[index] for index in order]
    sides = list(dict.fromkeys(side for cell in results.cells for side in risks(results, cell)))
    labels = [cell.label.replace(" with ", ", ") + marks(cell) for cell in shown]
    figures = (
        Column(header, justify="right", no_wrap=True) for header in (metric, *(f"{side} risk" for side in sides))
    )
    table = plain_table(Column("#", no_wrap=True), "choice", *figures, "verdict")
    for index, cell, label in zip(order, shown, labels, strict=True):
        found, figure = risks(results, cell), score(results, cell)
        table.add_row(
            str(index),
            label,
            "-" if figure is None else f"{figure:z.3f}",
            *(_risk(cell, found[side]) if side in found and cell.status == "ok" else "" for side in sides),
            _briefly(results, index),
            style="bold green" if index == results.recommendation.cell else None,
        )
    return table


def _risk(cell: Cell, risk: Risk | None) -> str:
    if risk is None:
        return "unknown"
    return at_least(risk) if cell.screened else f"{risk.value:.2f} <{math.ceil(risk.high * 100 - 1e-9) / 100:.2f}"


def _briefly(results: Results, index: int) -> str:
    cell, found, broken = results.cells[index], verdict(results, index), rules(results, index)
    said = found.word.lower()
    if found.rank == RULED_OUT:
        first = next((rule for rule in ("baseline", "copies", *broken) if rule in broken), "")
        unproven = first in ("risk", "tpr", "inference") and not (cell.screened or leaks(results, cell))
        said = "may be too risky" if unproven else _BRIEFLY.get(first, "ruled out")
    return said + " !" * bool(cell.warnings)


_BRIEFLY = {
    "baseline": "baseline",
    "copies": "COPIES ROWS",
    "disproved": "DISPROVED",
    "risk": "over the limit",
    "linkage": "over the limit",
    "tpr": "exposes a few",
    "inference": "aids inference",
    "unmeasured": "not measured",
    "no-utility": "not measured",
    "useless": "no use",
    "unfit": "breaks rules",
    "goal": "keeps too little",
    "unconfirmed": "not confirmed",
    "screened": "two rounds only",
    "sample": "sample only",
    "guarantee": "no guarantee",
    "epsilon": "ε too large",
    "no-table": "no table",
}


def _print_legend(console: Console, results: Results) -> None:
    legend = "Risk runs from 0 (a guess) to 1 (certain); after < is the upper end of its 95% interval."
    legend += " !: a group is hit harder." * any(cell.warnings for cell in results.cells)
    say(console, f"{legend} --verbose prints every figure and reason, and --out FOLDER writes a report.", "dim")
