"""Every figure of a run, and the plan of one, for a terminal."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from rich.console import Console
from rich.table import Column, Table

from pettk.api import AttackMetric, Cell, DataSummary, Estimate, Preview, Results, Risk, RunSummary, installed
from pettk_plugins.reports import remarks
from pettk_plugins.reports.names import marks
from pettk_plugins.reports.terminal.console import (
    FIGURE_WIDTH,
    figure_column,
    heading,
    plain_table,
    say,
    with_margin,
)
from pettk_plugins.reports.verdicts import at_least, group_metrics, verdict

Figures = Mapping[str, Estimate | float | str | None]

_EXPOSURE = {
    "risk": "The risk of all that is handed over.",
    "model risk": "The risk through the model alone.",
    "table risk": "The risk through the published table alone.",
    "unique rows": "The risk among the rows that have no duplicate.",
    "TPR at 1% FPR": "Members found at 1% false alarms; a guess finds 0.01.",
    "inference": "How much more often a member's hidden value is guessed.",
    "DP ceiling": "The most risk that the guarantee allows.",
    "ε at least": "What the attacks prove of ε; a low bound proves nothing.",
}


def print_details(console: Console, results: Results) -> None:
    """All that the short answer leaves out."""
    cells = {number: cell for number, cell in enumerate(results.cells) if cell.status == "ok"}
    console.print()
    _print_setting(console, results.data, results.run)
    metrics = {kind.name: (kind.__doc__ or "").partition("\n")[0] for kind in installed("metrics")}
    _print_figures(console, "Utility", cells, lambda cell: cell.utility, metrics)
    _print_figures(console, "Attacks: membership advantage, where 0 is a guess", cells, _attack_figures, {})
    _print_figures(console, "What an average hides", cells, _exposure_figures, _EXPOSURE)
    _print_figures(console, "Knowing only the quasi-identifiers", cells, lambda cell: cell.linkage, metrics)
    for column in dict.fromkeys(column for cell in cells.values() for column in cell.subgroups):
        _print_figures(console, f"By {column}", cells, partial(_group_figures, results, column), {})
    _print_remarks(console, "Caveats", results.cells, remarks.caveats)
    _print_remarks(console, "Notes", results.cells, remarks.notes)
    _print_remarks(console, "Alarms", results.cells, remarks.alarms, style="bold red")
    heading(console, "Verdicts")
    for number, cell in enumerate(results.cells):
        found = verdict(results, number)
        frontier = " It is on the frontier." * (number in results.recommendation.frontier)
        stated = f" Guarantee: {cell.guarantee.in_full}." * (cell.guarantee.kind != "none")
        say(console, f"#{number} {cell.label}{marks(cell)}. {found.word}: {found.why}.{stated}{frontier}", indent="  ")
    heading(console, "Recommendation")
    say(console, results.recommendation.reason)
    for note in results.recommendation.notes:
        say(console, f"- {note}", indent="  ")


def print_preview(console: Console, preview: Preview) -> None:
    _print_setting(console, preview.data, preview.run)
    table = plain_table("#", "PET", "model", "state")
    for number, cell in enumerate(preview.cells):
        state = f"{cell.tasks} tasks to run" if cell.tasks else ": ".join(filter(None, (cell.status, cell.reason)))
        table.add_row(str(number), cell.pet_label, cell.model_label, state)
    console.print("", table, "")
    say(console, "Attacks, where they apply: " + (", ".join(preview.attacks) or "none"))
    say(console, "Metrics: " + ", ".join(preview.metrics))
    cached = sum(cell.status == "cached" for cell in preview.cells)
    say(console, f"{len(preview.cells)} cells, {cached} of them cached; {preview.tasks} tasks to run.")
    say(console, preview.forecast.words)


def _print_setting(console: Console, data: DataSummary, run: RunSummary) -> None:
    shape = f"{data.rows:,} rows, {len(data.columns):,} features, " + (
        f"target {data.target!r}" if data.target else "no target"
    )
    say(console, f"{data.name or 'Table'}: {shape}", "bold")
    positive = f"positive class {run.positive!r}" if run.positive is not None else "macro averages"
    if data.classes:
        say(
            console, f"{len(data.classes)} classes, {positive}; the majority class scores {data.majority_accuracy:.3f}."
        )
    tested = "real held-out rows" if run.test_on == "real" else "RELEASED rows where marked *, which can flatter a PET"
    rounds = f"{run.repeats} round{'s' * (run.repeats > 1)}"
    say(console, f"{rounds} on {run.train_fraction:.0%} of the rows, tested on {tested}. Intervals are 95%.")
    if data.dropped:
        say(console, "Set aside: " + ", ".join(f"{name} ({why})" for name, why in data.dropped.items()), indent="  ")


def _pet(cell: Cell) -> str:
    return cell.pet_label + marks(cell)


def _group_figures(results: Results, column: str, cell: Cell) -> Figures:
    found: dict[str, Estimate | None] = {}
    for name, group in cell.subgroups.get(column, {}).items():
        found |= {f"{name}: {metric}": group.utility[metric] for metric in group_metrics(results, group)}
        found |= {
            f"{name}: risk": group.risk,
            f"{name}: kept": group.kept if group.kept and group.kept.value < 1 else None,
        }
    return _bounded(cell, found)


def _attack_figures(cell: Cell) -> Figures:
    """Each attack's advantage, or all its figures where the user chose the metrics."""
    usual = {
        metric.name: metric for metric in installed("metrics") if issubclass(metric, AttackMetric) and metric.default
    }
    main = next((name for name, metric in usual.items() if metric.headline), "")
    if all(found.keys() <= usual.keys() and main in found for found in cell.attacks.values()):
        return {attack: found[main] for attack, found in cell.attacks.items()}
    return {f"{attack} {name}": figure for attack, found in cell.attacks.items() for name, figure in found.items()}


def _exposure_figures(cell: Cell) -> Figures:
    """The worse of the model and the table."""
    sides = [exposure for exposure in cell.exposures(None).values() if exposure]

    def worst(name: str) -> Estimate | None:
        return max(filter(None, (getattr(side, name) for side in sides)), key=lambda found: found.value, default=None)

    check, unique = cell.dp_check, worst("unique_rows")
    figures = (
        cell.risk,
        cell.model_risk,
        cell.table_risk,
        None if unique in (cell.model_risk, cell.table_risk) else unique,
        worst("tpr_at_1pct_fpr"),
        worst("inference"),
        check.advantage_ceiling if check else None,
        check.epsilon_lower_bound if check else None,
    )
    return _bounded(cell, dict(zip(_EXPOSURE, figures, strict=True)))


def _bounded(cell: Cell, figures: Figures) -> Figures:
    """Each risk of a screened cell is only a lower bound."""
    return {name: at_least(one) if cell.screened and isinstance(one, Risk) else one for name, one in figures.items()}


def _print_figures(
    console: Console,
    title: str,
    cells: Mapping[int, Cell],
    figures: Callable[[Cell], Figures],
    meanings: Mapping[str, str],
) -> None:
    """Cells across and figures down where there are few cells, and the other way round where there are many."""
    found = {number: figures(cell) for number, cell in cells.items()}
    listed = dict.fromkeys(name for values in found.values() for name in values)
    names = [name for name in listed if any(values.get(name) is not None for values in found.values())]
    if not names:
        return
    heading(console, title)
    if len(cells) <= (console.width - 20) // 19:
        headers = (f"#{number} {_pet(cell)} {cell.model_label}" for number, cell in cells.items())
        table = plain_table("", *(Column(textwrap.fill(header, 17), justify="right") for header in headers))
        for name in names:
            table.add_row(name, *(with_margin(values.get(name)) for values in found.values()))
        console.print(table)
    else:
        size = max((console.width - 4) // (FIGURE_WIDTH + 2), 1)
        for start in range(0, len(names), size):
            console.print(_by_cell(cells, found, names[start : start + size]))
    for name in names:
        if meaning := meanings.get(name) or meanings.get(name.partition(" ")[0]):
            say(console, f"{name}: {meaning}", "dim", indent="  ")


def _by_cell(cells: Mapping[int, Cell], found: Mapping[int, Figures], names: Sequence[str]) -> Table:
    table = plain_table("#", *map(figure_column, names))
    for number, values in found.items():
        if any(values.get(name) is not None for name in names):
            table.add_row(f"{number}{marks(cells[number])}", *(with_margin(values.get(name)) for name in names))
    return table


def _print_remarks(
    console: Console, title: str, cells: Sequence[Cell], of: Callable[[Cell], Iterable[str]], style: str = ""
) -> None:
    numbers: dict[str, list[int]] = {}
    for number, cell in enumerate(cells):
        for remark in of(cell):
            numbers.setdefault(remark, []).append(number)
    if numbers:
        heading(console, title, style)
    for remark, found in numbers.items():
        say(console, f"#{', '.join(map(str, found))}: {remark}", style, indent="  ")
