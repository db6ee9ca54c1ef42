"""Why each choice won or lost, with the figure that decided it."""

import math
from dataclasses import dataclass

from pettk.api import Cell, Results, Risk, Subgroup


@dataclass(frozen=True)
class Verdict:
    rank: int
    """For sorting: the recommended choice is 0."""
    word: str
    why: str


def headline(results: Results) -> str:
    """The metric to show: the one that ranked the cells, or else the first that was measured."""
    return results.run.headline or next((name for cell in results.cells for name in cell.utility), "utility")


def baseline_of(results: Results, cell: Cell) -> Cell | None:
    """The same model without a PET."""
    alike = (other for other in results.cells if (other.model, other.model_params) == (cell.model, cell.model_params))
    return next((other for other in alike if other.baseline and other is not cell), None)


def risks(results: Results, cell: Cell) -> dict[str, Risk | None]:
    """The risk of each thing that would be handed over, by "model" and "table"."""
    share = results.run.share
    if share == "table":
        return {"table": cell.risk_of(share)}
    found = {"model": cell.model_risk or (None if cell.table_risk else cell.risk)}
    return found | ({"table": cell.table_risk} if cell.publishes and share is None else {})


def verdict(results: Results, index: int) -> Verdict:
    advice, cell, metric = results.recommendation, results.cells[index], headline(results)
    if cell.status != "ok":
        return Verdict(4, cell.status.capitalize(), cell.reason or "")
    own = cell.figure(metric)
    if objections := advice.objections(index):
        useful = cell.utility.get(named := results.run.usefulness or metric)
        guess = results.run.majority.get(named)
        figures = f" ({named} may be {useful.low:.3f}, against {guess:.3f})" if useful and guess is not None else ""
        why = "; ".join(one + figures * one.startswith("it is not clearly") for one in objections)
        return Verdict(3, "Closest, but ruled out" if index == advice.closest else "Ruled out", why)
    winner = None if advice.cell is None else results.cells[advice.cell]
    names = [name for name in results.run.ranking[1:] if name in cell.utility and winner and name in winner.utility]
    value, top = (_mean(one, [metric, *names]) for one in (cell, winner))
    metric = f"mean of {' and '.join([metric, *names])}" if names else metric
    if index == advice.cell:
        if results.run.kind == "audit":
            return Verdict(0, "Within the limits", f"its risk is at most {cell.risk.high:.3f}" if cell.risk else "")
        best = "is the safest that keeps enough" if results.run.min_utility else "is the best within the limits"
        return Verdict(0, "Recommended", f"at {'a ' * bool(names)}{metric} {value:.3f}, it {best}" if own else "")
    against = "" if value is None or top is None else f"its {metric} of {value:.3f} is {{}} the winner's {top:.3f}"
    if index in advice.ties:
        return Verdict(1, "Ties", against.replace("{}", "within chance of"))
    return Verdict(2, "Qualifies" if advice.ruled_out else "", against.replace("{}", "clearly worse than"))


def _mean(cell: Cell | None, metrics: list[str]) -> float | None:
    figures = [figure.value for metric in metrics if cell and (figure := cell.figure(metric))]
    return sum(figures) / len(figures) if len(figures) == len(metrics) else None


def ranked(results: Results) -> list[int]:
    """The cells from the recommended one down: by verdict, then by utility."""
    metric = headline(results)

    def place(index: int) -> tuple[int, bool, float]:
        figure = results.cells[index].figure(metric)
        value = results.run.oriented(metric, figure).value if figure else -math.inf
        value += sum(found.value for name in results.run.ranking[1:] if (found := results.cells[index].figure(name)))
        return verdict(results, index).rank, index != results.recommendation.closest, -value

    return sorted(range(len(results.cells)), key=place)


def group_metrics(results: Results, group: Subgroup) -> list[str]:
    """The metrics to show for a subgroup: those that can draw a warning."""
    return [name for name in dict.fromkeys((headline(results), *results.run.watched)) if name in group.utility]
