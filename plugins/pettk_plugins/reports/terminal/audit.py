"""An audit for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from pettk.api import AttackMetric, Audit, Estimate, installed
from pettk_plugins.reports.answer import Answer
from pettk_plugins.reports.remarks import CHOSEN, MATCHES_EXPECTED, QUERIES_ONLY
from pettk_plugins.reports.terminal.console import figure_column, plain_table, say
from pettk_plugins.reports.terminal.inspection import print_reidentification

_SHOWN = 40


def print_audit(console: Console, found: Audit) -> None:
    answer = Answer(found.results)
    say(console, answer.title, "bold" if answer.recommended else "bold red")
    say(console, answer.audited())
    if digest := found.results.run.audited_sha256:
        console.print(f"SHA-256: {digest}", soft_wrap=True)
    for why in answer.why():
        say(console, f"- {answer.plain(why)}", indent="  ")
    console.print()
    metrics = [metric for metric in installed("metrics") if issubclass(metric, AttackMetric) and metric.default]
    metrics = [metric for metric in metrics if metric.chance is not None]
    metrics.sort(key=lambda metric: not metric.headline)
    table = plain_table("attack", *(figure_column(metric.name, 16) for metric in metrics))
    for name, figures in found.attacks.items():
        table.add_row(name, *(_figure(figures.get(metric.name)) for metric in metrics))
    table.add_row("by chance", *(f"{one.chance:.2f}" for one in metrics), style="dim")
    console.print(table)
    for name, reason in found.skipped.items():
        console.print(f"{name} {'FAILED' if name in found.errors else 'gave no figure'}: {reason}")

    if not found.fair_control:
        console.print(
            "THE HELD-OUT ROWS ARE NO CONTROL: they seem to have gone into the release, so every figure here "
            "understates the leak.",
            style="bold red",
        )
    if found.risk:
        console.print(f"Risk: {_figure(found.risk)}", style="bold")
    else:
        console.print("Risk: unknown, since no attack on membership ran", style="bold")
    if (check := found.dp_check) and check.epsilon_lower_bound is not None:
        console.print(
            f"{'FALSE GUARANTEE' if check.violated else 'Guarantee not disproved'}: it states "
            f"{found.guarantee.in_full}, and for one {found.guarantee.unit} replaced the attacks show "
            f"ε >= {check.epsilon_lower_bound:.3g}.",
            style="bold red" if check.violated else "",
        )
    if exposure := found.exposure:
        for title, risk in (
            ("Among rows that have no duplicate", exposure.unique_rows),
            ("Members found at 1% false alarms", exposure.tpr_at_1pct_fpr),
            ("Hidden value guessed more often for members", exposure.inference),
        ):
            if risk:
                console.print(f"{title}: {_figure(risk)}")
        if found.risk and not exposure.strong:
            console.print("No strong attack ran, so a low risk is no evidence of privacy.", style="bold yellow")
        if exposure.queries_only:
            console.print(QUERIES_ONLY, style="yellow")
        if exposure.copies_rows is not None:
            console.print()
            console.print(_copies(found, exposure.copies_rows), style="bold red" if found.copied_rows else "")
        if found.copied_rows or 0 < len(found.matched_rows) <= 5:
            console.print(f"Training rows, counted from 0: {_numbers(found.matched_rows)}")
        if exposure.most_exposed:
            console.print(f"Most exposed training rows, counted from 0: {_numbers(exposure.most_exposed)}")
    if shared := found.shared_combinations:
        console.print(
            "Released rows with the quasi-identifiers of exactly one real row: "
            f"{shared['train']:,} training, {shared['holdout']:,} held-out"
        )
    for trait in found.results.cells[-1].exposed:
        console.print(trait.words)
    print_reidentification(console, found.reidentification, "training")
    if found.utility:
        table = plain_table("worth", "", *["the real rows"] * bool(found.real_utility))
        for name, figure in found.utility.items():
            table.add_row(name, _figure(figure), *[_figure(found.real_utility.get(name))] * bool(found.real_utility))
        console.print("", table)
    console.print(
        f"\nRisk is how well an attacker tells training rows from held-out ones: 0 is a guess, 1 is certain. {CHOSEN} "
        "Brackets are 95% intervals. A low risk is evidence, not a guarantee.",
        style="dim",
    )


def _copies(found: Audit, significant: bool) -> str:
    count = len(found.matched_rows)
    if not count:
        return "No copies found: the release equals no training row, and is not unusually near any."
    matches = f"{count:,} training row{'s' * (count != 1)}, where chance explains {found.matched_by_chance:,.0f}"
    if not found.fair_control:
        return f"The release matches {count:,} of the training rows."
    if found.exposure and found.exposure.matches_expected and not significant:
        return f"The release matches {matches}. {MATCHES_EXPECTED}"
    if significant:
        return f"THE RELEASE COPIES ROWS: it matches {matches}."
    if found.copied_rows:
        return f"The release may copy rows: it matches {matches}. That is too few to be sure."
    return f"No sign of copying: the release matches {matches}."


def _figure(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return "{:.2f} [{:.2f}, {:.2f}]".format(*(round(x, 2) + 0 for x in (estimate.value, estimate.low, estimate.high)))


def _numbers(rows: Sequence[int]) -> str:
    more = f" and {len(rows) - _SHOWN:,} more (see --format json)" if len(rows) > _SHOWN else ""
    return ", ".join(map(str, rows[:_SHOWN])) + more
